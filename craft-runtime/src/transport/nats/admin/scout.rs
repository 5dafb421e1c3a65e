//! Looks around a stream without touching a group's durable.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::Timestamp;
use crate::publish::new_id;
use crate::transport::nats::durable::{Durable, DurableInfo};
use crate::transport::nats::link::{Fault, Link};
use crate::transport::nats::streams::StreamInfo;

/// The server removes a scout that nobody has used for this long.
const IDLE: Duration = Duration::from_secs(10);

/// A consumer of any client.
#[derive(Deserialize)]
pub(super) struct Consumer {
    pub name: String,
    /// Open pull requests.
    pub num_waiting: u32,
    #[serde(default)]
    pub push_bound: bool,
    #[serde(flatten)]
    pub info: DurableInfo,
}

/// A passing consumer of these subjects, or of all for none, that starts after `after`.
/// It acks nothing, so only a stream with limits retention may have one.
pub(super) async fn scout(
    link: &Arc<Link>,
    stream: &str,
    subjects: &[String],
    after: u64,
) -> Result<(Durable, DurableInfo), Fault> {
    let name = format!("craft-scout-{}", new_id(chrono::Utc::now()));
    let mut config = json!({
        "name": name,
        "ack_policy": "none",
        "ack_wait": IDLE.as_nanos() as u64,
        "deliver_policy": "by_start_sequence",
        "opt_start_seq": after + 1,
        "inactive_threshold": IDLE.as_nanos() as u64,
        "mem_storage": true,
        "num_replicas": 1,
    });
    match subjects {
        [only] => config["filter_subject"] = json!(only),
        _ => config["filter_subjects"] = json!(subjects),
    }
    let scout = Durable { link: link.clone(), stream: stream.into(), name };
    let info = scout.create(&config).await?.ok_or(Fault::NoResponders)?;
    Ok((scout, info))
}

pub(super) async fn stream_info(link: &Link, stream: &str) -> Result<StreamInfo, Fault> {
    link.stream_info(stream).await?.ok_or(Fault::NoResponders)
}

/// Whether events stay after they are acked.
pub(super) fn keeps_events(stream: &StreamInfo) -> bool {
    stream.config["retention"] == "limits"
}

/// The sequence number after which the stream has only what was stored at `time` or later.
pub(super) async fn sequence_before(
    link: &Link,
    stream: &str,
    time: Timestamp,
) -> Result<u64, Fault> {
    let (mut low, mut high) = (0, stream_info(link, stream).await?.state.last_seq);
    while low < high {
        let middle = low.midpoint(high);
        match link.stored_after(stream, ">", middle).await? {
            Some(next) if next.time < time => low = next.seq,
            _ => high = middle,
        }
    }
    Ok(low)
}

/// Every item of a list that the server gives in pages.
pub(super) async fn all_pages<T: serde::de::DeserializeOwned>(
    link: &Link,
    path: &str,
    mut request: Value,
) -> Result<Vec<T>, Fault> {
    #[derive(Deserialize)]
    struct Page<T> {
        total: usize,
        #[serde(alias = "streams")]
        consumers: Option<Vec<T>>,
    }
    let mut all = Vec::new();
    loop {
        request["offset"] = all.len().into();
        let page: Page<T> = link.api(path, &request).await?;
        let (before, items) = (all.len(), page.consumers.unwrap_or_default());
        all.extend(items);
        if all.len() >= page.total || all.len() == before {
            return Ok(all);
        }
    }
}

pub(super) async fn consumers(link: &Link, stream: &str) -> Result<Vec<Consumer>, Fault> {
    all_pages(link, &format!("CONSUMER.LIST.{stream}"), json!({})).await
}
