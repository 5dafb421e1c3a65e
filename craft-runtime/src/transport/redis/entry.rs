//! A stream entry as Watermill writes it: an id, MessagePack metadata and a payload.

use bytes::Bytes;
use bytestring::ByteString;
use redis::{Cmd, Value};
use rmp::decode::{read_map_len, read_nil, read_str_len};
use rmp::encode::{ByteBuf, write_map_len, write_str_len};

use crate::Timestamp;
use crate::transport::{Defect, Record};
use crate::wire::time;

const UUID: &[u8] = b"_watermill_message_uuid";
const METADATA: &[u8] = b"metadata";
const PAYLOAD: &[u8] = b"payload";
const PUBLISHED_AT: &str = "published_at";
const KEY: &str = "craft-key";
const DEDUP_ID: &str = "craft-dedup-id";

/// Writes the entries of one pipeline.
pub(super) struct Writer {
    published_at: String,
    metadata: ByteBuf,
}

impl Writer {
    pub fn new() -> Self {
        Self { published_at: time::format(chrono::Utc::now()), metadata: ByteBuf::new() }
    }

    pub fn xadd(&mut self, stream: &str, record: &Record) -> Cmd {
        write_metadata(&mut self.metadata, &self.published_at, record);
        let (id, metadata) = (record.id.as_ref(), self.metadata.as_slice());
        let arguments: [&[u8]; 9] =
            [b"XADD", stream.as_bytes(), b"*", UUID, id, METADATA, metadata, PAYLOAD, &record.body];
        let mut command = Cmd::with_capacity(9, arguments.iter().map(|each| each.len()).sum());
        command.arg(&arguments[..]).take()
    }

    /// Puts the entry in the sorted set `key`, in the form that `delayed.lua` reads.
    pub fn delay(&mut self, key: &str, until: Timestamp, record: &Record) -> Cmd {
        write_metadata(&mut self.metadata, &time::format(until), record);
        let mut member = ByteBuf::new();
        for text in [record.id.as_ref(), self.metadata.as_slice(), &record.body] {
            write_text(&mut member, text);
        }
        redis::cmd("ZADD").arg(key).arg(until.timestamp_millis() + 1).arg(member.as_slice()).take()
    }
}

fn write_metadata(map: &mut ByteBuf, published_at: &str, record: &Record) {
    let headers = (record.headers.iter().filter(|(name, _)| name != PUBLISHED_AT))
        .map(|(name, value)| (&**name, value.as_ref()));
    // Always a map with a key: nil would panic a Go consumer.
    let pairs = std::iter::once((PUBLISHED_AT, published_at.as_bytes()))
        .chain(record.key.as_ref().map(|key| (KEY, &key[..])))
        .chain(record.dedup_id.as_ref().map(|id| (DEDUP_ID, id.as_ref())))
        .chain(headers);
    map.as_mut_vec().clear();
    let _ = write_map_len(map, pairs.clone().count() as u32);
    for (name, value) in pairs {
        write_text(map, name.as_bytes());
        write_text(map, value);
    }
}

fn write_text(out: &mut ByteBuf, text: &[u8]) {
    let _ = write_str_len(out, text.len() as u32);
    out.as_mut_vec().extend_from_slice(text);
}

/// The fields of an entry as the `redis` crate gives them.
pub(super) fn pairs(fields: Vec<Value>) -> Vec<(Bytes, Bytes)> {
    let mut fields = fields.into_iter().map(|field| match field {
        Value::BulkString(bytes) => Bytes::from(bytes),
        _ => Bytes::new(),
    });
    std::iter::from_fn(|| fields.next().zip(fields.next())).collect()
}

pub(super) fn read(
    topic: &ByteString,
    mut fields: Vec<(Bytes, Bytes)>,
) -> (Record, Option<Box<Defect>>) {
    let mut record = Record { topic: topic.clone(), ..Record::default() };
    if let Some(payload) = fields.iter().position(|(name, _)| name == PAYLOAD) {
        record.body = fields.remove(payload).1;
    }
    let field = |wanted| fields.iter().find(|(name, _)| name == wanted).map(|(_, value)| value);
    let fault = match field(UUID).map(|id| id.clone().try_into()) {
        None => Some("has no `_watermill_message_uuid` field"),
        Some(Err(_)) => Some("has a `_watermill_message_uuid` that is not UTF-8"),
        Some(Ok(id)) => {
            record.id = id;
            let readable =
                field(METADATA).is_none_or(|map| read_metadata(map, &mut record).is_some());
            (!readable).then_some("has `metadata` that is not a MessagePack map of strings")
        }
    };
    let fault = fault.or(record.body.is_empty().then_some("has no `payload`"));
    let defect = fault.map(|fault| Defect { error: format!("the stream entry {fault}"), fields });
    (record, defect.map(Box::new))
}

fn read_metadata(map: &Bytes, record: &mut Record) -> Option<()> {
    let mut rest = &map[..];
    if rest.is_empty() || read_nil(&mut { rest }).is_ok() {
        return Some(());
    }
    for _ in 0..read_map_len(&mut rest).ok()? {
        let (name, value) = (read_text(&mut rest)?, map.slice_ref(read_text(&mut rest)?));
        match str::from_utf8(name).ok()? {
            KEY => record.key = Some(value).filter(|key| !key.is_empty()),
            DEDUP_ID => record.dedup_id = Some(value.try_into().ok()?),
            PUBLISHED_AT => {
                record
                    .headers
                    .push((ByteString::from_static(PUBLISHED_AT), value.try_into().ok()?));
            }
            _ => {
                record.headers.push((map.slice_ref(name).try_into().ok()?, value.try_into().ok()?))
            }
        }
    }
    Some(())
}

fn read_text<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = read_str_len(rest).ok()?;
    rest.split_off(..length as usize)
}
