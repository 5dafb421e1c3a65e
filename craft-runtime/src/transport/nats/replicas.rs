//! Which replicas of a group live, and what each listens to.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::bucket::{Bucket, GroupKeys, word};
use crate::sync::lock;
use crate::transport::{GroupSpec, Listeners, TransportError};

#[derive(Serialize, Deserialize)]
pub(super) struct Replica {
    pub consumer: String,
    pub lease_ms: u64,
    pub topics: BTreeMap<String, Listeners>,
}

pub(super) struct Replicas {
    bucket: Bucket,
    pattern: String,
    own: [(String, Replica); 1],
    /// Since when this replica has reached the bucket without a break, and when it last did.
    contact: Mutex<(Instant, Instant)>,
}

impl Replicas {
    pub fn new(bucket: &Bucket, group: &GroupSpec, lease: Duration) -> Self {
        let topics = group.topics.iter().map(|it| (it.name.to_string(), it.listeners.clone()));
        let own = Replica {
            consumer: group.consumer.clone(),
            lease_ms: lease.as_millis() as u64,
            topics: topics.collect(),
        };
        let prefix = GroupKeys::of(group.name).replicas;
        Self {
            bucket: bucket.clone(),
            pattern: format!("{prefix}.*"),
            own: [(format!("{prefix}.{}", word(&group.consumer)), own)],
            contact: Mutex::new((Instant::now(), Instant::now())),
        }
    }

    fn lease(&self) -> Duration {
        Duration::from_millis(self.own[0].1.lease_ms)
    }

    pub async fn announce(&self) -> Result<(), TransportError> {
        self.bucket.put(&self.own).await?;
        let mut contact = lock(&self.contact);
        let unbroken = contact.1.elapsed() < self.lease() / 2;
        *contact = (if unbroken { contact.0 } else { Instant::now() }, Instant::now());
        Ok(())
    }

    pub async fn leave(&self) -> Result<(), TransportError> {
        self.bucket.purge(&self.own[0].0, None).await
    }

    /// After an outage every replica looks dead, until each has had a lease to say otherwise.
    pub fn can_judge(&self) -> bool {
        let (since, last) = *lock(&self.contact);
        last - since > self.lease() && last.elapsed() < self.lease() / 2
    }

    /// The other live replicas. Removes the entries of dead ones.
    pub async fn others(&self) -> Result<Vec<Replica>, TransportError> {
        let (mut keys, bucket) = self.bucket.keys(&self.pattern).await?;
        keys.retain(|key| *key != self.own[0].0);
        let entries = try_join_all(keys.iter().map(|key| self.bucket.get(key))).await?;
        let mut live = Vec::new();
        for (key, stored) in keys.iter().zip(entries) {
            let Some(stored) = stored else { continue };
            let Ok(replica) = serde_json::from_slice::<Replica>(&stored.data) else { continue };
            let silence = (bucket.now - stored.time).to_std().unwrap_or_default();
            if silence > Duration::from_millis(replica.lease_ms) && self.can_judge() {
                self.bucket.purge(key, Some(stored.seq)).await?;
            } else {
                live.push(replica);
            }
        }
        Ok(live)
    }
}
