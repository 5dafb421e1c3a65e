//! Reads stored records outside any group, partition by partition. All of it blocks.

use std::time::{Duration, Instant};

use bytestring::ByteString;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};

use super::client::{Reporter, failed, refused};
use super::config::{Config, Role};
use super::ffi::Message;
use super::{record, topics};
use crate::transport::{Record, TransportError};

/// librdkafka assigns no partition without a group's name. The group is never joined.
const SETTINGS: [(&str, &str); 7] = [
    ("group.id", "craft-reader"),
    ("enable.auto.commit", "false"),
    ("enable.partition.eof", "true"),
    ("auto.offset.reset", "earliest"),
    ("fetch.wait.max.ms", "10"),
    ("fetch.queue.backoff.ms", "10"),
    ("queued.min.messages", "1000"),
];

pub(super) fn parse_position(text: &str) -> Result<(i32, i64), TransportError> {
    let numbers = text.split_once('-').and_then(|(partition, offset)| {
        partition.parse().ok().zip(offset.parse().ok().filter(|offset| *offset >= 0))
    });
    numbers.ok_or_else(|| {
        TransportError::permanent(format!("{text:?} is no position; write PARTITION-OFFSET"))
    })
}

pub(super) fn read(
    config: &Config,
    topic: &ByteString,
    after: Option<(i32, i64)>,
    limit: usize,
) -> Result<Vec<(String, Record)>, TransportError> {
    let what = format!("cannot read {topic}");
    let fail = |error| failed(&what, &error);
    let settings = config.client(Role::Consumer, &SETTINGS);
    let consumer: BaseConsumer<_> =
        settings.create_with_context(Reporter::default()).map_err(fail)?;
    let all = topics::partitions(consumer.client(), &[topic], config.timeout)?;
    let bounds = |which| topics::bounds(&consumer, &all, which, config.timeout).map_err(fail);
    let (starts, ends) = (bounds(Offset::Beginning)?, bounds(Offset::End)?);

    let mut page = Vec::new();
    for (key @ (_, partition), &end) in &ends {
        let oldest = starts.get(key).copied().unwrap_or(0);
        let start = match after {
            Some((last, _)) if *partition < last => continue,
            Some((last, offset)) if *partition == last => oldest.max(offset.saturating_add(1)),
            _ => oldest,
        };
        if start >= end || page.len() >= limit {
            continue;
        }
        let mut one = TopicPartitionList::new();
        one.add_partition_offset(topic, *partition, Offset::Offset(start)).map_err(fail)?;
        consumer.assign(&one).map_err(fail)?;
        let mut heard = Instant::now();
        while page.len() < limit {
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => {
                    let message = Message::of(&message);
                    let position = format!("{partition}-{}", message.offset());
                    page.push((position, record::read(topic, message)));
                    if message.offset() + 1 >= end {
                        break;
                    }
                    heard = Instant::now();
                }
                Some(Err(KafkaError::PartitionEOF(ended))) if ended == *partition => break,
                Some(Err(
                    error @ KafkaError::MessageConsumption(Code::TopicAuthorizationFailed),
                )) => {
                    return Err(fail(error));
                }
                _ if heard.elapsed() > config.timeout => {
                    return Err(refused(&what, Code::OperationTimedOut));
                }
                _ => {}
            }
        }
    }
    Ok(page)
}
