//! A page of a topic, by position: one partition after another. It blocks.

use rdkafka::Offset;

use super::admin::reader::{NO_GROUP, Position, Reader};
use super::config::Config;
use super::topics::Offsets;
use crate::transport::{Record, TransportError};

pub(super) fn parse_position(text: &str) -> Result<Position, TransportError> {
    let numbers = text.split_once('-').and_then(|(partition, offset)| {
        partition.parse().ok().zip(offset.parse().ok().filter(|offset| *offset >= 0))
    });
    numbers.ok_or_else(|| {
        TransportError::permanent(format!("{text:?} is no position; write PARTITION-OFFSET"))
    })
}

pub(super) fn read(
    config: &Config,
    topic: &str,
    after: Option<Position>,
    limit: usize,
) -> Result<Vec<(String, Record)>, TransportError> {
    let mut reader = Reader::new(config, NO_GROUP)?;
    let all = reader.partitions(&[topic])?;
    let (starts, ends) =
        (reader.bounds(&all, Offset::Beginning)?, reader.bounds(&all, Offset::End)?);
    let mut page = Vec::new();
    for (key, oldest) in starts {
        let start = match after {
            _ if page.len() >= limit => break,
            Some((last, _)) if key.1 < last => continue,
            Some((last, offset)) if key.1 == last => oldest.max(offset.saturating_add(1)),
            _ => oldest,
        };
        reader.begin(topic, &Offsets::from([(key, start)]), Some(&ends))?;
        while page.len() < limit && !reader.is_at_end() {
            page.extend(reader.page()?);
        }
    }
    let named = |((partition, offset), record)| (format!("{partition}-{offset}"), record);
    Ok(page.into_iter().take(limit).map(named).collect())
}
