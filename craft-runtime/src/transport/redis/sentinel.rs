//! Asks Sentinel where the primary is, and how many replicas follow it.

use std::collections::HashMap;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{RedisResult, pipe};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::config::{Address, Config, Sentinel};
use super::dial;
use crate::transport::TransportError;

const FRESH_FOR: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct View {
    pub primary: Address,
    /// Those that are up and follow the primary.
    pub healthy_replicas: usize,
    /// A failover has begun, and `primary` is still the old one.
    pub promoting: bool,
}

#[derive(Default)]
pub(super) struct Watch(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// The index of the Sentinel to ask first.
    node: usize,
    connection: Option<MultiplexedConnection>,
    view: Option<(Instant, View)>,
}

impl Watch {
    pub async fn ask(&self, config: &Config, sentinel: &Sentinel) -> Result<View, TransportError> {
        self.0.lock().await.refresh(config, sentinel).await
    }

    /// A view from the last second; or the last one, while no Sentinel answers.
    pub async fn recent(&self, config: &Config, sentinel: &Sentinel) -> Option<View> {
        let mut known = self.0.lock().await;
        if known.view.as_ref().is_none_or(|(at, _)| at.elapsed() > FRESH_FOR) {
            let _ = known.refresh(config, sentinel).await;
            known.view.iter_mut().for_each(|(at, _)| *at = Instant::now());
        }
        known.view.as_ref().map(|(_, view)| view.clone())
    }
}

impl Known {
    async fn refresh(
        &mut self,
        config: &Config,
        sentinel: &Sentinel,
    ) -> Result<View, TransportError> {
        // One more try than there are Sentinels, since a kept connection may have gone stale.
        let mut tries = config.nodes.len() + usize::from(self.connection.is_some());
        // An answer says more than another Sentinel's silence.
        let mut refusal = None;
        loop {
            tries -= 1;
            match self.ask_one(config, sentinel).await {
                Ok(view) => return Ok(self.view.insert((Instant::now(), view)).1.clone()),
                Err(error) if tries == 0 => return Err(refusal.unwrap_or(error)),
                Err(error) => refusal = refusal.or(error.is_permanent().then_some(error)),
            }
            self.node = (self.node + 1) % config.nodes.len();
        }
    }

    async fn ask_one(
        &mut self,
        config: &Config,
        sentinel: &Sentinel,
    ) -> Result<View, TransportError> {
        let address = &config.nodes[self.node];
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => dial::connection(config, address, &sentinel.login).await?,
        };
        let view = query(&mut connection, &sentinel.master).await;
        let view = view.map_err(|error| dial::failed(address, &error))?.ok_or_else(|| {
            let master = &sentinel.master;
            TransportError::permanent(format!(
                "the Sentinel at {address} knows no master {master:?}"
            ))
        })?;
        self.connection = Some(connection);
        Ok(view)
    }
}

async fn query(connection: &mut MultiplexedConnection, master: &str) -> RedisResult<Option<View>> {
    type Facts = HashMap<String, String>;
    let ask = |what: &str| redis::cmd("SENTINEL").arg(what).arg(master).take();
    let Some((host, port)): Option<(String, u16)> =
        ask("GET-MASTER-ADDR-BY-NAME").query_async(connection).await?
    else {
        return Ok(None);
    };
    let (primary, replicas): (Facts, Vec<Facts>) = pipe()
        .add_command(ask("MASTER"))
        .add_command(ask("REPLICAS"))
        .query_async(connection)
        .await?;
    let fact = |facts: &Facts, name: &str| facts.get(name).cloned().unwrap_or_default();
    let is_healthy = |replica: &&Facts| {
        fact(replica, "flags") == "slave" && fact(replica, "master-link-status") == "ok"
    };
    Ok(Some(View {
        primary: Address::new(&host, port),
        healthy_replicas: replicas.iter().filter(is_healthy).count(),
        promoting: fact(&primary, "flags").contains("failover_in_progress")
            && (fact(&primary, "ip"), fact(&primary, "port")) == (host, port.to_string()),
    }))
}
