//! A group's durable: made if it is missing, and otherwise verified, not reshaped.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::consumer::{DeliverPolicy, IntoConsumerConfig, pull};
use bytestring::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::link::{Fault, Link, found};
use super::streams::strings;
use crate::transport::{GroupSpec, TransportError};
use crate::{Start, Timestamp};

/// Changes the settings of a durable that is about to be created.
pub(super) type Adjust = Arc<dyn Fn(&mut pull::Config) + Send + Sync>;

const UNLIMITED: i64 = -1;
/// In a durable's metadata: the filter to which `Group::allow_narrowing` has cut it.
const NARROWED: &str = "craft.narrowed";

#[derive(Clone, Deserialize)]
pub(super) struct DurableInfo {
    /// As JSON, so that an update keeps the fields of newer servers.
    pub config: Value,
    pub created: Timestamp,
    pub delivered: Position,
    pub ack_floor: Position,
    pub num_ack_pending: usize,
    pub num_pending: u64,
    /// The time on the durable's leader.
    #[serde(rename = "ts")]
    pub now: Timestamp,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Position {
    pub consumer_seq: u64,
    pub stream_seq: u64,
}

impl DurableInfo {
    /// Empty if it takes the whole stream.
    pub fn filter(&self) -> BTreeSet<String> {
        let single = self.config["filter_subject"].as_str().filter(|subject| !subject.is_empty());
        strings(&self.config["filter_subjects"]).into_iter().chain(single.map(Into::into)).collect()
    }

    /// Those of these topics that it does not deliver.
    pub fn lacks<'a>(&self, topics: &'a [ByteString]) -> Vec<&'a str> {
        let filter = self.filter();
        let is_read = |topic: &str| filter.is_empty() || filter.iter().any(|it| covers(it, topic));
        topics.iter().map(|topic| &**topic).filter(|topic| !is_read(topic)).collect()
    }

    pub fn is_narrowed_on_purpose(&self) -> bool {
        self.config["metadata"][NARROWED] == as_text(&self.filter())
    }

    /// Its settings, with these subjects added to the filter.
    pub fn widened(&self, subjects: &[&str]) -> Value {
        let (mut config, mut filter) = (self.config.clone(), self.filter());
        filter.extend(subjects.iter().map(ToString::to_string));
        set_filter(&mut config, &filter);
        config
    }

    /// How long the server waits for an ack. Each step of a backoff replaces `ack_wait`.
    pub fn ack_wait(&self) -> Duration {
        let steps = self.config["backoff"].as_array().into_iter().flatten();
        let nanos = steps.chain([&self.config["ack_wait"]]).filter_map(Value::as_u64).min();
        Duration::from_nanos(nanos.unwrap_or_default()).max(Duration::from_millis(10))
    }

    /// The sequence number up to which the group has settled everything.
    pub fn settled(&self) -> u64 {
        let before_start = self.limit("opt_start_seq").map_or(0, |start| start - 1);
        match self.num_ack_pending {
            0 => self.delivered.stream_seq,
            _ => self.ack_floor.stream_seq.max(before_start),
        }
    }

    /// A limit, if it is set.
    pub fn limit(&self, name: &str) -> Option<u64> {
        limit(&self.config, name)
    }
}

fn covers(pattern: &str, subject: &str) -> bool {
    let mut words = subject.split('.');
    let matched = pattern
        .split('.')
        .all(|it| words.next().is_some_and(|word| matches!(it, "*" | ">") || it == word));
    matched && (pattern.rsplit('.').next() == Some(">") || words.next().is_none())
}

fn as_text(filter: &BTreeSet<String>) -> String {
    Vec::from_iter(filter.iter().map(String::as_str)).join(" ")
}

fn limit(config: &Value, name: &str) -> Option<u64> {
    config[name].as_u64().filter(|limit| *limit > 0)
}

#[derive(Clone)]
pub(super) struct Durable {
    pub link: Arc<Link>,
    pub stream: String,
    pub name: String,
}

impl Durable {
    /// `None` if it or its stream is gone.
    pub async fn info(&self) -> Result<Option<DurableInfo>, Fault> {
        let path = format!("CONSUMER.INFO.{}.{}", self.stream, self.name);
        let info = found(self.link.api(&path, &Value::Null).await, Fault::CONSUMER_NOT_FOUND);
        Ok(found(info, Fault::STREAM_NOT_FOUND)?.flatten())
    }

    /// `None` if another replica was quicker.
    pub async fn create(&self, config: &Value) -> Result<Option<DurableInfo>, Fault> {
        found(self.write("create", config).await, Fault::CONSUMER_EXISTS)
    }

    pub async fn update(&self, config: &Value) -> Result<DurableInfo, Fault> {
        self.write("update", config).await
    }

    /// One that is gone already is no error.
    pub async fn delete(&self) -> Result<(), Fault> {
        let path = format!("CONSUMER.DELETE.{}.{}", self.stream, self.name);
        found(self.link.api::<Value>(&path, &Value::Null).await, Fault::CONSUMER_NOT_FOUND)
            .map(drop)
    }

    async fn write(&self, action: &str, config: &Value) -> Result<DurableInfo, Fault> {
        let request = json!({ "stream_name": self.stream, "config": config, "action": action });
        self.link.api(&format!("CONSUMER.CREATE.{}.{}", self.stream, self.name), &request).await
    }

    /// The change that would make the durable serve this group, or why there is none.
    pub async fn review(
        &self,
        group: &GroupSpec,
        adjust: Option<&Adjust>,
    ) -> Result<Change, TransportError> {
        let plan = BTreeSet::from_iter(group.topics.iter().map(|topic| topic.name.to_string()));
        let Some(info) = self.info().await? else {
            let config = self.new_config(group, &plan, adjust)?;
            self.verify(&config, group)?;
            return Ok(Change::Create(config));
        };
        self.verify(&info.config, group)?;
        let (filter, mut config) = (info.filter(), info.config.clone());
        let narrows = filter.is_empty() || !filter.is_subset(&plan);
        if narrows && !group.settings.allow_narrowing {
            let filter = match filter.is_empty() {
                true => format!("all of the stream {}", self.stream),
                false => format!("{filter:?}"),
            };
            return Err(TransportError::permanent(format!(
                "its durable reads {filter}, but this service listens to {plan:?}, so the rest \
                 would reach nobody; restore the listeners, use another group name, or drop them \
                 on purpose with `Group::allow_narrowing()`"
            )));
        }
        if filter != plan {
            set_filter(&mut config, &plan);
        }
        if narrows {
            config["metadata"][NARROWED] = as_text(&plan).into();
        }
        // Events that wait for a redelivery count against it, and would stall the group.
        config["max_ack_pending"] = UNLIMITED.into();
        Ok(if config == info.config { Change::None(info) } else { Change::Update(info, config) })
    }

    /// `None` if another replica has created the durable since the review.
    pub async fn apply(&self, change: Change) -> Result<Option<DurableInfo>, Fault> {
        let (old, config) = match change {
            Change::None(info) => return Ok(Some(info)),
            Change::Create(config) => return self.create(&config).await,
            Change::Update(old, config) => (old, config),
        };
        let (group, new) = (&*self.name, self.update(&config).await?);
        let (from, to) = (old.filter(), new.filter());
        if from != to {
            let widened = !from.is_empty() && from.is_subset(&to);
            let how = if widened { "widened" } else { "narrowed" };
            tracing::info!(group, ?from, ?to, "{how} the durable's filter");
        }
        if let Some(limit) = old.limit("max_ack_pending") {
            tracing::info!(group, limit, "lifted the durable's max_ack_pending");
        }
        Ok(Some(new))
    }

    fn new_config(
        &self,
        group: &GroupSpec,
        plan: &BTreeSet<String>,
        adjust: Option<&Adjust>,
    ) -> Result<Value, TransportError> {
        let mut config = pull::Config {
            deliver_policy: match group.start {
                Start::Oldest => DeliverPolicy::All,
                Start::New => DeliverPolicy::New,
            },
            ack_wait: group.lease,
            durable_name: Some(self.name.clone()),
            ..pull::Config::default()
        };
        if let Some(adjust) = adjust {
            adjust(&mut config);
        }
        (config.name, config.durable_name) = (Some(self.name.clone()), Some(self.name.clone()));
        config.max_ack_pending = UNLIMITED;
        let mut config = serde_json::to_value(config.into_consumer_config())
            .map_err(TransportError::permanent)?;
        set_filter(&mut config, plan);
        Ok(config)
    }

    /// Refuses settings under which events would be lost, held up or out of order.
    fn verify(&self, config: &Value, group: &GroupSpec) -> Result<(), TransportError> {
        let Self { stream, name, .. } = self;
        let steps = config["backoff"].as_array().map_or(&[][..], Vec::as_slice);
        let replace = format!("remove it (`nats consumer rm {stream} {name}`) or rename the group");
        let edit = |flag| format!("lift that (`nats consumer edit {stream} {name} {flag}=-1`)");
        let (fault, cure) = if config["deliver_subject"].as_str().is_some_and(|to| !to.is_empty()) {
            ("is a push consumer".into(), replace)
        } else if config["ack_policy"] != "explicit" {
            ("does not ack explicitly".into(), replace)
        } else if config["headers_only"] == true {
            ("delivers headers only".into(), replace)
        } else if let Some(limit) = limit(config, "max_deliver") {
            let fault = format!("has max_deliver {limit}, after which the server drops an event");
            (fault, edit("--max-deliver") + " and set `Group::max_deliveries` instead")
        } else if limit(config, "max_ack_pending") == Some(1) {
            let fault = "has max_ack_pending 1, so one failing event would stall it";
            (fault.into(), edit("--max-pending") + " and keep order with `Group::ordered()`")
        } else if group.ordered && steps.iter().any(|step| *step != steps[0]) {
            let fault = "has a backoff, under which later events would overtake those that an \
                         ordered group's reader left behind";
            (fault.into(), replace)
        } else {
            return Ok(());
        };
        Err(TransportError::permanent(format!("its durable {fault}; {cure}")))
    }
}

pub(super) enum Change {
    None(DurableInfo),
    Create(Value),
    Update(DurableInfo, Value),
}

/// One subject goes where servers and clients from before 2.10 expect it.
fn set_filter(config: &mut Value, subjects: &BTreeSet<String>) {
    let Some(config) = config.as_object_mut() else { return };
    if let Some(Value::Object(metadata)) = config.get_mut("metadata") {
        metadata.remove(NARROWED);
    }
    config.retain(|name, _| !name.starts_with("filter_subject"));
    match Vec::from_iter(subjects)[..] {
        [only] => config.insert("filter_subject".into(), json!(only)),
        _ => config.insert("filter_subjects".into(), json!(subjects)),
    };
}

/// The settings of a durable, to start again after the sequence number `after`.
pub(super) fn resuming(config: &Value, after: u64) -> Value {
    let mut config = config.clone();
    if let Some(fields) = config.as_object_mut() {
        fields.remove("opt_start_time");
        fields.insert("deliver_policy".into(), "by_start_sequence".into());
        fields.insert("opt_start_seq".into(), (after + 1).into());
    }
    config
}
