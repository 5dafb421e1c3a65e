//! Finds the stream that carries a subject, makes one if that was asked for, and reads from it.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::config::NewStream;
use super::link::{Fault, Link, found};
use super::message;
use crate::Timestamp;
use crate::transport::{GroupSpec, Record, TransportError};

#[derive(Deserialize)]
pub(super) struct StreamInfo {
    /// As JSON, so that an update keeps the fields of newer servers.
    pub config: Value,
    pub created: Timestamp,
    pub state: StreamState,
    /// The time on the stream's leader.
    #[serde(rename = "ts")]
    pub now: Timestamp,
}

#[derive(Deserialize)]
pub(super) struct StreamState {
    pub last_seq: u64,
    /// Those that match the request's `subjects_filter`, with their counts.
    #[serde(default)]
    pub subjects: BTreeMap<String, u64>,
}

/// A message as its stream holds it.
#[derive(Deserialize)]
pub(super) struct Stored {
    pub subject: String,
    pub seq: u64,
    #[serde(default, rename = "hdrs", deserialize_with = "base64")]
    pub headers: Bytes,
    #[serde(default, deserialize_with = "base64")]
    pub data: Bytes,
    pub time: Timestamp,
}

fn base64<'de, D: Deserializer<'de>>(text: D) -> Result<Bytes, D::Error> {
    let bytes = BASE64_STANDARD.decode(String::deserialize(text)?);
    bytes.map(Bytes::from).map_err(serde::de::Error::custom)
}

impl Stored {
    pub fn stored_at(&self) -> i64 {
        self.time.timestamp_nanos_opt().unwrap_or_default()
    }

    pub fn record(&self, stream: &str) -> Record {
        let text = String::from_utf8_lossy(&self.headers);
        let lines = text.lines().skip(1).filter_map(|line| line.split_once(':'));
        let headers = lines.map(|(name, value)| (name, value.trim()));
        let id = || message::stored_id(stream, self.seq, self.stored_at());
        let record = message::read((&*self.subject).into(), headers, self.data.clone(), id);
        Record { timestamp: Some(self.time), ..record }
    }
}

impl Link {
    /// The name of the stream that carries `subject`.
    pub async fn stream_of(&self, subject: &str) -> Result<Option<String>, Fault> {
        #[derive(Deserialize)]
        struct Names {
            streams: Option<Vec<String>>,
        }
        let names: Names = self.api("STREAM.NAMES", &json!({ "subject": subject })).await?;
        Ok(names.streams.and_then(|mut names| names.pop()))
    }

    pub async fn stream_info(&self, stream: &str) -> Result<Option<StreamInfo>, Fault> {
        let info = self.api(&format!("STREAM.INFO.{stream}"), &Value::Null).await;
        found(info, Fault::STREAM_NOT_FOUND)
    }

    /// Asks the stream's leader for one message, so that the answer is never stale.
    pub async fn stored(&self, stream: &str, which: &Value) -> Result<Option<Stored>, Fault> {
        #[derive(Deserialize)]
        struct Reply {
            message: Stored,
        }
        let reply = self.api::<Reply>(&format!("STREAM.MSG.GET.{stream}"), which).await;
        Ok(found(reply, Fault::NO_MESSAGE_FOUND)?.map(|reply| reply.message))
    }

    /// The first message of `subject` that follows the sequence number `after`.
    pub async fn stored_after(
        &self,
        stream: &str,
        subject: &str,
        after: u64,
    ) -> Result<Option<Stored>, Fault> {
        self.stored(stream, &json!({ "seq": after.saturating_add(1), "next_by_subj": subject }))
            .await
    }

    /// The stream of each subject, after adding those that have none, if that was asked for.
    pub async fn carry(&self, subjects: &[&str]) -> Result<Vec<String>, TransportError> {
        // An update has no compare-and-set, so it may lose to that of another process.
        for _ in 0..16 {
            let (mut streams, mut missing) = (Vec::new(), Vec::new());
            for &subject in subjects {
                match self.stream_of(subject).await? {
                    Some(stream) => streams.push(stream),
                    None => missing.push(subject),
                }
            }
            if missing.is_empty() {
                return Ok(streams);
            }
            let new = self.config.create.as_ref().ok_or_else(|| uncarried(&missing))?;
            (self.add_subjects(new, &missing).await)
                .map_err(|fault| fault.during(format!("cannot set up the stream {}", new.name)))?;
        }
        Err(TransportError::transient("other processes keep changing the stream's subjects"))
    }

    async fn add_subjects(&self, new: &NewStream, subjects: &[&str]) -> Result<(), Fault> {
        let (verb, mut config) = match self.stream_info(&new.name).await? {
            Some(info) => ("UPDATE", info.config),
            None => ("CREATE", json!({ "name": new.name, "num_replicas": new.replicas })),
        };
        let mut all = strings(&config["subjects"]);
        all.extend(subjects.iter().map(ToString::to_string));
        all.sort();
        all.dedup();
        config["subjects"] = all.into();
        let done = self.api::<Value>(&format!("STREAM.{verb}.{}", new.name), &config).await;
        found(done, Fault::STREAM_NAME_IN_USE).map(drop)
    }

    /// The one stream that a group reads, and the largest dead letter that can be stored.
    pub async fn streams_for(&self, group: &GroupSpec) -> Result<(String, usize), TransportError> {
        let topics = Vec::from_iter(group.topics.iter().map(|topic| &*topic.name));
        let letters = group.topics.iter().map(|topic| &*topic.dead_letter_topic);
        // Before anything is created.
        let mut homes = BTreeMap::<_, Vec<_>>::new();
        for &topic in &topics {
            let new = self.config.create.as_ref().map(|new| new.name.clone());
            if let Some(stream) = self.stream_of(topic).await?.or(new) {
                homes.entry(stream).or_default().push(topic);
            }
        }
        if homes.len() > 1 {
            let homes = homes.iter().map(|(stream, topics)| format!("{topics:?} in {stream}"));
            return Err(TransportError::permanent(format!(
                "a durable reads one stream, but its subjects span several: {}; use a group for \
                 each stream, or put the subjects into one",
                Vec::from_iter(homes).join(", ")
            )));
        }

        let subjects = Vec::from_iter(topics.iter().copied().chain(letters));
        let mut streams = self.carry(&subjects).await?;
        let mut limit = usize::MAX;
        for (stream, subject) in streams.iter().zip(&subjects).skip(topics.len()) {
            let config =
                self.stream_info(stream).await?.ok_or_else(|| uncarried(&[subject]))?.config;
            if config["retention"] == "interest" || config["no_ack"] == true {
                return Err(TransportError::permanent(format!(
                    "the stream {stream} would drop the dead letters on {subject} or never \
                     confirm them, as it has interest retention or no_ack; move that subject to \
                     a stream with limits retention"
                )));
            }
            let max = config["max_msg_size"].as_u64().filter(|max| *max > 0);
            limit = max.map_or(limit, |max| limit.min(max as usize));
        }
        Ok((streams.swap_remove(0), limit))
    }
}

pub(super) fn uncarried(subjects: &[&str]) -> TransportError {
    let subjects = subjects.join(",");
    TransportError::permanent(format!(
        "no stream carries {subjects}; add to a stream's subjects (`nats stream edit`), make a \
         stream (`nats stream add --subjects {subjects}`), or put ?create=true on the URL"
    ))
}

/// The strings of a JSON array.
pub(super) fn strings(array: &Value) -> Vec<String> {
    let items = array.as_array().into_iter().flatten();
    items.filter_map(|item| item.as_str().map(Into::into)).collect()
}
