//! The payload alone, as craftgo sends it, with the rest in CloudEvents binary-mode headers.

use bytestring::ByteString;

use super::{Contents, Head, time};
use crate::transport::Record;

pub(super) const CODEC: &str = "content-codec";
const ID: &str = "ce-id";
const TYPE: &str = "ce-type";
const SOURCE: &str = "ce-source";
const TIME: &str = "ce-time";
const VERSION: &str = "ce-schemaversion";
const CORRELATION_ID: &str = "ce-correlationid";

pub(super) fn write_headers(head: &Head<&str>, record: &mut Record) {
    let headers = [
        (CODEC, ByteString::from_static("json")),
        ("ce-specversion", ByteString::from_static("1.0")),
        (ID, head.id.into()),
        (TYPE, head.event_type.into()),
        (SOURCE, head.source.into()),
        (TIME, time::format(head.timestamp).into()),
        (VERSION, head.version.into()),
        (CORRELATION_ID, head.correlation_id.into()),
    ];
    record.headers.extend(headers.map(|(name, value)| (ByteString::from_static(name), value)));
}

pub(crate) fn has_id(record: &Record) -> bool {
    record.header(ID).is_some()
}

/// The contract that the headers name, or nothing.
pub(crate) fn event_type(record: &Record) -> ByteString {
    record.header(TYPE).cloned().unwrap_or_default()
}

/// A copy whose headers hold the id, type and time that only its broker knew. A dead letter has
/// an id and a time of its own, so without them a replay would be another event.
pub(crate) fn pinned(record: &Record) -> Record {
    let time = record.timestamp.map(time::format).unwrap_or_default().into();
    let mut pinned = record.clone();
    for (name, value) in [(ID, &record.id), (TYPE, &record.event_type), (TIME, &time)] {
        if !value.is_empty() && record.header(name).is_none_or(|known| known.is_empty()) {
            pinned.headers.push((ByteString::from_static(name), value.clone()));
        }
    }
    pinned
}

pub(super) fn read(payload: ByteString, record: &Record) -> Contents {
    let header = |name| record.header(name).map(|value| &**value).filter(|value| !value.is_empty());
    let id = header(ID).unwrap_or(&record.id);
    let head = Head {
        id,
        event_type: header(TYPE).unwrap_or(&record.event_type),
        timestamp: (header(TIME).and_then(time::parse))
            .or(record.timestamp)
            .unwrap_or_else(chrono::Utc::now),
        version: header(VERSION).unwrap_or_default(),
        correlation_id: header(CORRELATION_ID).unwrap_or(id),
        source: header(SOURCE).unwrap_or_default(),
    };
    Contents::new(&head, payload)
}
