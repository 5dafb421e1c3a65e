//! Delayed events wait in a sorted set beside their stream. Every connected process releases
//! those that are due, so that needs neither their publisher nor a craft listener.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::time::Duration;

use redis::cmd;
use tokio::sync::Notify;

use super::config::Config;
use super::link::{Link, Refusal};
use super::raw::{Raw, Token};
use super::script::Lua;
use super::{dial, replication};
use crate::sync::lock;
use crate::transport::TransportError;

static RELEASE: LazyLock<Lua> = LazyLock::new(|| Lua::new(include_str!("delayed.lua")));
/// How often to look for what other processes have delayed.
const POLL: Duration = Duration::from_secs(1);
/// WAIT covers only its connection's writes, and adding a member that is there already is none.
const ADD_ANEW: &[u8] =
    b"redis.call('SREM', KEYS[1], ARGV[1]) redis.call('SADD', KEYS[1], ARGV[1])";

/// On a Cluster: the streams that the replicas of the index are known to have in it.
pub(super) type Announced = Mutex<HashSet<String>>;

pub(super) fn key(config: &Config, stream: &str) -> String {
    config.side_key(stream, "delayed")
}

/// The set of all streams that have ever had a delayed event.
fn index(config: &Config) -> String {
    format!("{}:{{delayed}}:streams", config.prefix)
}

/// Must pass before an event is delayed on `stream`.
pub(super) async fn announce(link: &Arc<Link>, stream: &str) -> Result<(), Refusal> {
    let index = index(&link.config);
    if link.query(&index, cmd("SADD").arg(&index).arg(stream).take()).await? {
        lock(&link.announced).remove(stream);
    }
    // Elsewhere the index shares its server with the event, whose wait for replicas covers both.
    if link.is_cluster() && !lock(&link.announced).contains(stream) {
        replicate(link, &index, stream).await?;
        lock(&link.announced).insert(stream.into());
    }
    Ok(())
}

async fn replicate(link: &Arc<Link>, index: &str, stream: &str) -> Result<(), TransportError> {
    let address = link.address_of(index).await?;
    let broken = |error| dial::unreachable(&address, error);
    let mut raw = Raw::open(&link.config, &address).await?;
    raw.queue(&[b"EVAL", ADD_ANEW, b"1", index.as_bytes(), stream.as_bytes()]);
    raw.flush(Duration::ZERO).await.map_err(broken)?;
    if let Token::Error(reply) = raw.reply().await.map_err(broken)? {
        return Err(link.refusal(&address, index, &reply).error);
    }
    replication::wait(link, &address, &mut raw).await
}

/// Runs for as long as the link is in use.
pub(super) async fn release_when_due(link: Weak<Link>, delayed: Arc<Notify>) {
    let (mut wait, mut failing) = (POLL, false);
    loop {
        let _ = tokio::time::timeout(wait, delayed.notified()).await;
        let Some(link) = link.upgrade() else { return };
        let released = release(&link).await;
        // An outage is reported by whatever else it hits.
        let lasting = released.as_ref().err().filter(|error| error.is_permanent());
        if let Some(error) = lasting.filter(|_| !failing) {
            tracing::warn!(%error, "cannot release delayed events; will keep trying");
        }
        failing = lasting.is_some();
        wait = released.unwrap_or(POLL);
    }
}

/// Gives the time until there may be more to do. One stream's failure holds up no other.
async fn release(link: &Link) -> Result<Duration, TransportError> {
    let index = index(&link.config);
    let streams: Vec<String> = link.query(&index, cmd("SMEMBERS").arg(&index).take()).await?;
    let mut wait = Ok(POLL);
    for stream in &streams {
        let keys = (2, stream, key(&link.config, stream));
        let next = RELEASE.call::<i64>(link, stream, keys).await;
        let next = next.map(|millis| millis.try_into().map_or(POLL, Duration::from_millis));
        wait = wait.and_then(|wait| Ok(wait.min(next?)));
    }
    wait
}
