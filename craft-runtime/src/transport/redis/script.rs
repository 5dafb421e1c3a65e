//! Calls `group.lua` for one replica in one group of one stream.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use redis::{FromRedisValue, Script, ToRedisArgs, cmd};

use super::link::{Link, Remedy};
use crate::transport::{GroupSpec, TransportError};

pub(super) const NO_ARGUMENTS: Option<u32> = None;
const SOURCE: &str = include_str!("group.lua");
static HASH: LazyLock<String> = LazyLock::new(|| Script::new(SOURCE).get_hash().into());

pub(super) struct Member {
    pub link: Arc<Link>,
    pub stream: String,
    pub group: &'static str,
    pub consumer: String,
    pub lease: Duration,
    side_keys: [String; 3],
    /// Tells this process from an earlier one of the same name.
    token: u64,
}

impl Member {
    pub fn new(link: Arc<Link>, group: &GroupSpec, topic: &str) -> Self {
        let stream = link.config.stream(topic);
        // Under the prefix, for ACLs; and in the stream's Cluster slot, by its hash tag or by one.
        let tag = stream.split_once('{').and_then(|(_, rest)| rest.find('}'));
        let base = match tag {
            Some(1..) => stream.clone(),
            _ => format!("{}:{{{stream}}}", link.config.prefix),
        };
        Self {
            side_keys: ["due", "replicas", "leader"]
                .map(|key| format!("{base}:{key}:{}", group.name)),
            link,
            stream,
            group: group.name,
            consumer: group.consumer.clone(),
            lease: group.lease,
            // Not `fastrand`: two replicas must differ even if a test seeds it.
            token: uuid::Uuid::now_v7().as_u64_pair().1,
        }
    }

    pub async fn call<T: FromRedisValue>(
        &self,
        operation: &str,
        arguments: impl ToRedisArgs + Sync,
    ) -> Result<T, TransportError> {
        let run = |verb, script: &str| {
            let mut command = cmd(verb);
            command.arg(script).arg(4).arg(&self.stream).arg(&self.side_keys);
            command.arg((operation, self.group, &self.consumer, self.token, millis(self.lease)));
            self.link.query(&self.stream, command.arg(&arguments).take())
        };
        Ok(match run("EVALSHA", &HASH).await {
            Err(refusal) if refusal.remedy == Remedy::LoadScript => run("EVAL", SOURCE).await,
            reply => reply,
        }?)
    }
}

/// Rounded up, so that nothing happens early.
pub(super) fn millis(time: Duration) -> u64 {
    time.as_micros().div_ceil(1000).min(1 << 50) as u64
}
