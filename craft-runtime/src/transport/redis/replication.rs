//! Redis replicates after it replies, so a failover would lose what only the old primary has.
//! A publish waits for the URL's `replicas`; by default, under Sentinel and on a Cluster, for every
//! healthy one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis::InfoDict;
use tokio::time::Instant;

use super::config::Address;
use super::link::Link;
use super::raw::{Raw, Token};
use super::{cluster, dial, sentinel};
use crate::sync::lock;
use crate::transport::TransportError;

/// How many replicas there are is looked at again after this long.
const STEP: Duration = Duration::from_millis(100);

const FRESH_FOR: Duration = Duration::from_secs(1);

/// The last [`count`] of each primary, and when it was asked for.
pub(super) type Census = Mutex<HashMap<Address, (Instant, Option<usize>)>>;

pub(super) fn is_awaited(link: &Link) -> bool {
    link.config.sentinel.is_some() || link.config.replicas.is_some() || link.is_cluster()
}

/// How many replicas to wait for by the primary's own account; `None` if an ACL forbids asking.
async fn count(link: &Link, address: &Address) -> Result<Option<usize>, TransportError> {
    let known = lock(&link.census).get(address).copied();
    if let Some((_, count)) = known.filter(|(at, _)| at.elapsed() < FRESH_FOR) {
        return Ok(count);
    }
    // A primary that wakes from a stall answers what it was sent, and then drops it to follow another.
    let demoted =
        || TransportError::transient(format!("Redis at {address} is no primary any more"));
    let (asked, server) = (Instant::now(), link.server_at(address.clone()).await?);
    let info = link.query_if_allowed(&server, &["INFO", "replication"]).await?;
    let mut count = info.map(|info| online_replicas(&info).ok_or_else(demoted)).transpose()?;
    if link.is_cluster()
        && let Some(nodes) = link.query_if_allowed::<String>(&server, &["CLUSTER", "NODES"]).await?
    {
        count = Some(cluster::replicas_to_await(&nodes, count).ok_or_else(demoted)?);
    }
    lock(&link.census).insert(address.clone(), (asked, count));
    Ok(count)
}

/// `None` if the server is itself a replica.
fn online_replicas(info: &InfoDict) -> Option<usize> {
    let replicas = (0..).map_while(|index| info.get::<String>(&format!("slave{index}")));
    let online = replicas.filter(|replica| replica.contains("state=online")).count();
    (info.get::<String>("role")? == "master").then_some(online)
}

async fn wanted(link: &Arc<Link>, address: &Address) -> Result<usize, TransportError> {
    let view = sentinel::recent_view(link).await;
    if view.as_ref().is_some_and(|view| view.primary != *address) {
        return Err(TransportError::transient("Sentinel has named another primary"));
    }
    Ok(match (link.config.replicas, view) {
        (Some(fixed), _) => fixed,
        (None, Some(view)) if view.unlisted == 0 => view.replicas_to_await(None),
        (None, Some(view)) => view.replicas_to_await(count(link, address).await?),
        (None, None) => count(link, address).await?.unwrap_or(0),
    })
}

/// Waits until the replicas have all that was written on `raw`.
pub(super) async fn wait(
    link: &Arc<Link>,
    address: &Address,
    raw: &mut Raw,
) -> Result<(), TransportError> {
    let (started, broken) = (Instant::now(), |error| dial::unreachable(address, error));
    let mut awaited = 0;
    loop {
        let wanted = wanted(link, address).await?;
        // The replica that has left may be the new primary, so the event is sent again.
        if wanted < awaited {
            return Err(unconfirmed(awaited));
        }
        if wanted == 0 {
            return Ok(());
        }
        awaited = wanted;
        raw.queue(&[
            b"WAIT",
            wanted.to_string().as_bytes(),
            STEP.as_millis().to_string().as_bytes(),
        ]);
        raw.flush(STEP).await.map_err(broken)?;
        match raw.reply().await.map_err(broken)? {
            Token::Integer(acked) if acked >= wanted as i64 => return Ok(()),
            Token::Integer(_) if started.elapsed() < link.config.timeout => {}
            Token::Error(reply) => {
                return Err(link.refusal(address, "", &reply).error);
            }
            _ => return Err(unconfirmed(wanted)),
        }
    }
}

fn unconfirmed(wanted: usize) -> TransportError {
    TransportError::transient(format!(
        "fewer than {wanted} replica(s) of Redis confirmed the event \
         (a replica is down or slow, or the primary is cut off; see `replicas` in the URL)"
    ))
}
