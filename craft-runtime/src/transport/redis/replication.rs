//! Redis replicates after it replies, so a failover would lose what only the old primary has.
//! A publish waits for the URL's `replicas`; by default, under Sentinel and on a Cluster, for every
//! healthy one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use redis::{InfoDict, cmd, pipe};
use tokio::time::Instant;

use super::config::Address;
use super::link::Link;
use super::raw::{Raw, Token, split_error};
use super::{dial, sentinel};
use crate::sync::lock;
use crate::transport::TransportError;

/// How many replicas there are is looked at again after this long.
const STEP: Duration = Duration::from_millis(100);

const FRESH_FOR: Duration = Duration::from_secs(1);

/// On a Cluster: how many replicas each primary has online, and when it said so.
pub(super) type Census = OnceLock<Mutex<HashMap<Address, (Instant, usize)>>>;

pub(super) fn is_awaited(link: &Link) -> bool {
    link.config.sentinel.is_some() || link.config.replicas.is_some() || link.census.get().is_some()
}

async fn online_replicas(link: &Link, address: &Address) -> Result<usize, TransportError> {
    let Some(census) = link.census.get() else { return Ok(0) };
    if let Some((_, count)) = lock(census).get(address).filter(|(at, _)| at.elapsed() < FRESH_FOR) {
        return Ok(*count);
    }
    let server = link.server_at(address.clone()).await?;
    let reply =
        link.send(&server, pipe().add_command(cmd("INFO").arg("replication").take())).await?;
    let info: InfoDict =
        redis::from_redis_value_ref(&reply[0]).map_err(|e| dial::unreachable(address, e))?;
    let replicas = (0..).map_while(|index| info.get::<String>(&format!("slave{index}")));
    let count = replicas.filter(|replica| replica.contains("state=online")).count();
    lock(census).insert(address.clone(), (Instant::now(), count));
    Ok(count)
}

/// Waits until the replicas have all that was written on `raw`.
pub(super) async fn wait(
    link: &Arc<Link>,
    address: &Address,
    raw: &mut Raw,
) -> Result<(), TransportError> {
    let (started, broken) = (Instant::now(), |error| dial::unreachable(address, error));
    loop {
        let view = sentinel::recent_view(link);
        if view.as_ref().is_some_and(|view| view.primary != *address) {
            return Err(TransportError::transient("Sentinel has named another primary"));
        }
        let wanted = match link.config.replicas.or(view.map(|view| view.replicas_to_await)) {
            Some(wanted) => wanted,
            None => online_replicas(link, address).await?,
        };
        if wanted == 0 {
            return Ok(());
        }
        raw.queue(&[
            b"WAIT",
            wanted.to_string().as_bytes(),
            STEP.as_millis().to_string().as_bytes(),
        ]);
        raw.flush(STEP).await.map_err(broken)?;
        let error = match raw.reply().await.map_err(broken)? {
            Token::Integer(acked) if acked >= wanted as i64 => return Ok(()),
            Token::Integer(_) if started.elapsed() < link.config.timeout => continue,
            Token::Error(reply) => {
                let (code, detail) = split_error(&reply);
                dial::refused(address, code, detail).to_string()
            }
            _ => format!("fewer than {wanted} replica(s) of Redis confirmed the event"),
        };
        return Err(TransportError::transient(error));
    }
}
