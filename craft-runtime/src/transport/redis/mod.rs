//! Redis Streams, in the entry format of foi-messaging-go.

mod admin;
mod append;
mod cluster;
mod config;
mod cursor;
mod dedup;
mod delayed;
mod dial;
mod entry;
mod feed;
mod fetch;
mod link;
mod publisher;
mod raw;
mod reader;
mod replication;
mod script;
mod sentinel;
mod stream_id;
#[cfg(feature = "redis-tls")]
mod tls;

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::try_join_all;
use redis::InfoDict;
use tokio::time::{Instant, sleep};

use super::{
    Capabilities, Feed, GroupSpec, Operator, Publisher, Record, Redelivery, Subscriber, TopicSpec,
    TransportError,
};
use crate::Error;
use crate::backoff::Backoff;
use config::Config;
use feed::RedisFeed;
use link::Link;
use publisher::Writer;

/// The Redis Streams transport, which `Bus::connect` makes for `redis://`, `rediss://` and
/// `redis+sentinel://`. Clones share their connections.
#[derive(Clone)]
pub struct Redis {
    link: Arc<Link>,
    writer: Arc<Writer>,
}

impl Redis {
    /// Connects, and fails at once on a wrong address or password or a server older than 7.0.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        let link = Arc::new(Link::new(Config::parse(url)?));
        let server = link.connect_to_any().await?;
        let is_cluster = match link.query_if_allowed(&server, &["INFO"]).await? {
            Some(info) => {
                check_server(&info)?;
                info.get("cluster_enabled") == Some(1)
            }
            None => link.query_if_allowed::<()>(&server, &["CLUSTER", "SLOTS"]).await?.is_some(),
        };
        if is_cluster {
            link.note_cluster();
        }
        Ok(Self { writer: Arc::new(Writer::new(link.clone())), link })
    }

    /// Keeps trying for the timeout, since a group's script is refused while its slot moves.
    async fn join(
        &self,
        group: &GroupSpec,
        topic: &TopicSpec,
    ) -> Result<RedisFeed, TransportError> {
        let (mut backoff, started) = (Backoff::for_outage(), Instant::now());
        loop {
            let joined = RedisFeed::join(self.link.clone(), group, topic).await;
            let left = self.link.config.timeout.saturating_sub(started.elapsed());
            match joined {
                Err(error) if !error.is_permanent() && !left.is_zero() => {
                    sleep(backoff.next().min(left)).await;
                }
                joined => return joined,
            }
        }
    }
}

fn check_server(info: &InfoDict) -> Result<(), TransportError> {
    let text = |name| info.get::<String>(name).unwrap_or_default();
    let version = text("redis_version");
    if crate::wire::major(&version).is_some_and(|major| major < 7) {
        return Err(TransportError::permanent(format!(
            "Redis {version} is too old; use 7.0 or later"
        )));
    }
    if text("redis_mode") == "sentinel" || text("server_mode") == "sentinel" {
        let cure = "this server is a Sentinel; use redis+sentinel://host:port?master=NAME";
        return Err(TransportError::permanent(cure));
    }
    let policy = text("maxmemory_policy");
    if !matches!(&*policy, "" | "noeviction") && text("maxmemory") != "0" {
        tracing::warn!(policy, "Redis may evict craft's keys; set maxmemory-policy to noeviction");
    }
    Ok(())
}

#[async_trait]
impl Publisher for Redis {
    fn system(&self) -> &'static str {
        "redis"
    }

    fn destination(&self, topic: &str) -> String {
        self.link.config.stream(topic)
    }

    fn check(&self, event: &Record) -> Result<(), TransportError> {
        if self.link.config.prefix == "foi" && !is_foi_event_type(&event.event_type) {
            return Err(TransportError::permanent(format!(
                "foi-messaging-go would dead-letter the event type {:?}; give the event two or \
                 three lower-case words, as in @contract(\"orders.placed\")",
                event.event_type
            )));
        }
        Ok(())
    }

    fn can_delay(&self) -> bool {
        true
    }

    async fn publish(&self, records: Vec<Record>) -> Vec<(usize, TransportError)> {
        self.writer.publish(records).await
    }
}

fn is_foi_event_type(name: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
    };
    (2..=3).contains(&name.split('.').count()) && name.split('.').all(is_word)
}

#[async_trait]
impl Subscriber for Redis {
    fn capabilities(&self) -> Capabilities {
        Capabilities { redelivery: Redelivery::Broker, ordered: true, knows_peers: true }
    }

    async fn subscribe(&self, groups: &[GroupSpec]) -> Result<Vec<Arc<dyn Feed>>, TransportError> {
        let pairs = groups.iter().flat_map(|group| group.topics.iter().map(move |t| (group, t)));
        let joining: Vec<_> = pairs.map(|(group, topic)| self.join(group, topic)).collect();
        let feeds = try_join_all(joining).await?;
        Ok(feeds.into_iter().map(|feed| Arc::new(feed) as _).collect())
    }

    fn operator(&self) -> Option<&dyn Operator> {
        Some(self)
    }
}
