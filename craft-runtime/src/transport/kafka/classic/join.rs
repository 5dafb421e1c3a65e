//! Making a group's consumer, and starting its threads. All of it blocks.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use tokio_util::sync::DropGuard;

use super::member::Member;
use super::rebalance::{GroupConsumer, Rebalancer};
use super::{committer, poller};
use crate::transport::TransportError;
use crate::transport::kafka::client::{Reporter, failed, spawn};
use crate::transport::kafka::config::{Config, Role};
use crate::transport::kafka::topics::{self, Offsets};
use crate::{Group, Start};

/// What a broker allows as a session timeout by default.
const MIN_SESSION: Duration = Duration::from_secs(6);
const MAX_SESSION: Duration = Duration::from_mins(30);

pub(super) fn join(
    config: &Config,
    group: &Group,
    member: &Arc<Member>,
    alive: DropGuard,
) -> Result<Weak<GroupConsumer>, TransportError> {
    let fail = |error| failed(format!("cannot join the group {}", group.name), &error);
    // Order would break if the next owner began while a handler still ran here.
    let grace = if group.ordered { group.timeout.max(group.lease) } else { group.lease };
    let grace = grace.min(Duration::from_hours(23));
    let context = Rebalancer {
        member: member.clone(),
        grace,
        starts: OnceLock::new(),
        reporter: Reporter::default(),
        _alive: alive,
    };
    let consumer: Arc<GroupConsumer> =
        Arc::new(settings(config, group, grace).create_with_context(context).map_err(fail)?);
    if group.start == Start::New {
        let all = topics::partitions(consumer.client(), &member.topics, member.timeout)?;
        let starts = start_at_the_end(&consumer, all, member.timeout).map_err(fail)?;
        consumer.context().starts.get_or_init(|| starts);
    }
    let names: Vec<&str> = member.topics.iter().map(|topic| &**topic).collect();
    consumer.subscribe(&names).map_err(fail)?;
    for work in [poller::run, committer::run] {
        let (member, consumer) = (member.clone(), consumer.clone());
        spawn(move || work(&member, &consumer))?;
    }
    Ok(Arc::downgrade(&consumer))
}

fn settings(config: &Config, group: &Group, grace: Duration) -> ClientConfig {
    let chosen = config.property(Role::Consumer, "session.timeout.ms");
    let session = (chosen.and_then(|ms| ms.parse().ok()).map(Duration::from_millis))
        .unwrap_or(group.lease.clamp(MIN_SESSION, MAX_SESSION));
    // A rebalance lasts until every member has heard of it, and holds up commits meanwhile.
    let heartbeat = (session / 10).min(Duration::from_secs(1));
    let max_poll = grace.max(session) + Duration::from_mins(5);
    let [session, heartbeat, max_poll] =
        [session, heartbeat, max_poll].map(|time| time.as_millis().max(1).to_string());
    let mut defaults = vec![
        ("group.id", group.name),
        ("enable.auto.commit", "false"),
        ("enable.auto.offset.store", "false"),
        // Only when retention has passed the group. `latest` would skip what is left, too.
        ("auto.offset.reset", "earliest"),
        ("max.poll.interval.ms", &max_poll),
        ("queued.max.messages.kbytes", "16384"),
        ("fetch.queue.backoff.ms", "10"),
        ("fetch.wait.max.ms", "100"),
    ];
    // Under KIP-848 the broker decides these.
    if config.property(Role::Consumer, "group.protocol") != Some("consumer") {
        defaults.extend([
            ("partition.assignment.strategy", "cooperative-sticky"),
            ("session.timeout.ms", &session),
            ("heartbeat.interval.ms", &heartbeat),
        ]);
    }
    config.client(Role::Consumer, &defaults)
}

/// Fixes the start of each topic that the group has never read, before `Bus::start` returns.
fn start_at_the_end(
    consumer: &GroupConsumer,
    all: TopicPartitionList,
    timeout: Duration,
) -> KafkaResult<Offsets> {
    let mut starts = topics::bounds(consumer, &all, Offset::End, timeout)?;
    let committed = topics::offsets(&topics::committed(consumer, &all, timeout)?)?;
    starts.retain(|(topic, _), _| committed.keys().all(|(known, _)| known != topic));
    let mut list = TopicPartitionList::new();
    for ((topic, partition), offset) in &starts {
        list.add_partition_offset(topic, *partition, Offset::Offset(*offset))?;
    }
    // The broker refuses this while the group has members. Then the first owner commits it.
    if !starts.is_empty() && consumer.commit(&list, CommitMode::Sync).is_err() {
        tracing::debug!("the group's start is committed once its partitions are assigned");
    }
    Ok(starts)
}
