//! Asks Sentinel where the primary is, and how many replicas follow it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{RedisResult, pipe};
use tokio::time::{Instant, timeout};

use super::config::{Address, Config, Sentinel};
use super::dial;
use super::link::Link;
use crate::sync::lock;
use crate::transport::TransportError;

const FRESH_FOR: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct View {
    pub primary: Address,
    pub replicas_to_await: usize,
}

#[derive(Default)]
pub(super) struct Watch {
    asking: tokio::sync::Mutex<Asking>,
    /// The last view, with when a newer one was last sent for.
    view: Mutex<Option<(Instant, View)>>,
}

#[derive(Default)]
struct Asking {
    /// The index of the Sentinel to ask first.
    node: usize,
    connection: Option<MultiplexedConnection>,
    /// The last answer, with when it came.
    answer: Option<(Instant, Result<View, TransportError>)>,
}

/// The last view, at once. One that is older than a second is replaced in the background.
pub(super) fn recent_view(link: &Arc<Link>) -> Option<View> {
    let mut known = lock(&link.failover.view);
    let (asked_at, view) = known.as_mut()?;
    if asked_at.elapsed() > FRESH_FOR {
        *asked_at = Instant::now();
        let link = link.clone();
        tokio::spawn(async move {
            link.failover.ask(&link.config, link.config.sentinel.as_ref()?).await.ok()
        });
    }
    Some(view.clone())
}

impl Watch {
    /// Callers that wait at the same time share one answer.
    pub async fn ask(&self, config: &Config, sentinel: &Sentinel) -> Result<View, TransportError> {
        let arrived = Instant::now();
        let mut asking = self.asking.lock().await;
        if let Some((_, answer)) = asking.answer.as_ref().filter(|(at, _)| *at > arrived) {
            return answer.clone();
        }
        let answer = asking.ask_any(config, sentinel).await;
        asking.answer = Some((Instant::now(), answer.clone()));
        answer.inspect(|view| *lock(&self.view) = Some((Instant::now(), view.clone())))
    }
}

impl Asking {
    async fn ask_any(
        &mut self,
        config: &Config,
        sentinel: &Sentinel,
    ) -> Result<View, TransportError> {
        // One more try than there are Sentinels, since a kept connection may have gone stale.
        let mut tries = config.nodes.len() + usize::from(self.connection.is_some());
        let patience = config.timeout / config.nodes.len() as u32;
        // An answer says more than another Sentinel's silence.
        let mut refusal = None;
        loop {
            tries -= 1;
            let address = &config.nodes[self.node];
            let answer = timeout(patience, self.ask_one(config, address, sentinel)).await;
            match answer.unwrap_or_else(|silence| Err(dial::unreachable(address, silence))) {
                Ok(view) => return Ok(view),
                Err(error) if tries == 0 => return Err(refusal.unwrap_or(error)),
                Err(error) => refusal = refusal.or(error.is_permanent().then_some(error)),
            }
            self.node = (self.node + 1) % config.nodes.len();
        }
    }

    async fn ask_one(
        &mut self,
        config: &Config,
        address: &Address,
        sentinel: &Sentinel,
    ) -> Result<View, TransportError> {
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
    let healthy = replicas.iter().filter(is_healthy).count();
    // A replica may be the new primary already: in a failover, or beyond a partition.
    let is_old = (fact(&primary, "ip"), fact(&primary, "port")) == (host.clone(), port.to_string());
    let promoting = is_old && fact(&primary, "flags").contains("failover_in_progress");
    let cut_off = healthy == 0
        && !replicas.is_empty()
        && ask("CKQUORUM")
            .exec_async(connection)
            .await
            .is_err_and(|error| error.code() == Some("NOQUORUM"));
    Ok(Some(View {
        primary: Address::new(&host, port),
        replicas_to_await: healthy + usize::from(promoting || cut_off),
    }))
}
