//! Redis Streams, in the entry format of foi-messaging-go.

mod admin;
mod append;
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
use redis::{InfoDict, cmd};

use super::{
    Capabilities, Feed, GroupSpec, Operator, Publisher, Record, Redelivery, Subscriber,
    TransportError,
};
use crate::Error;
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
        let mut connection = link.connect_to_any().await?;
        // An ACL may forbid INFO, and then there is nothing to check.
        if let Ok(info) = cmd("INFO").query_async(&mut connection).await {
            check_server(&info)?;
            if info.get("cluster_enabled") == Some(1) {
                link.census.get_or_init(Default::default);
            }
        }
        Ok(Self { writer: Arc::new(Writer::new(link.clone())), link })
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
    if policy.starts_with("allkeys") && text("maxmemory") != "0" {
        tracing::warn!(policy, "Redis may evict whole streams; set maxmemory-policy to noeviction");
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
        let joining: Vec<_> =
            pairs.map(|(group, topic)| RedisFeed::join(self.link.clone(), group, topic)).collect();
        let feeds = try_join_all(joining).await?;
        Ok(feeds.into_iter().map(|feed| Arc::new(feed) as _).collect())
    }

    fn operator(&self) -> Option<&dyn Operator> {
        Some(self)
    }
}
