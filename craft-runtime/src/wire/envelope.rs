//! The JSON envelope of foi-messaging-go.

use std::borrow::Cow;
use std::collections::BTreeMap;

use bytestring::ByteString;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{Contents, time};
use crate::Timestamp;
use crate::transport::Record;

/// What stands before each value, in the order that craft and Go write.
const KEYS: [&str; 7] = [
    r#"{"event_id":"#,
    r#","event_type":"#,
    r#","timestamp":"#,
    r#","schema_version":"#,
    r#","correlation_id":"#,
    r#","source":"#,
    r#","payload":"#,
];

pub(super) fn write(contents: &Contents<&str>, record: &mut Record) {
    let Contents { id, event_type, timestamp, version, correlation_id, source, payload } =
        *contents;
    let timestamp = time::format(timestamp);
    let texts = [id, event_type, &timestamp, version, correlation_id, source];
    let size: usize = KEYS.iter().chain(&texts).map(|text| text.len()).sum();
    let mut body = Vec::with_capacity(size + 2 * texts.len() + payload.len() + 1);
    for (key, text) in KEYS.into_iter().zip(texts) {
        body.extend_from_slice(key.as_bytes());
        // Without an early exit this is vectorised, and text that needs escapes is rare.
        if text
            .bytes()
            .fold(false, |found, byte| found | (byte < 0x20) | (byte == b'"') | (byte == b'\\'))
        {
            serde_json::to_writer(&mut body, text).expect("a Vec takes any string");
        } else {
            body.push(b'"');
            body.extend_from_slice(text.as_bytes());
            body.push(b'"');
        }
    }
    // Spliced in: a `RawValue` would parse the payload once more.
    body.extend_from_slice(KEYS[6].as_bytes());
    body.extend_from_slice(payload.as_bytes());
    body.push(b'}');
    record.body = body.into();
}

/// Reads an envelope that has the usual keys in the usual order, without scanning its payload,
/// which it takes to be all the rest. That holds if the rest then decodes as one JSON value.
pub(super) fn skim(body: &ByteString) -> Option<Contents> {
    let mut rest = &**body;
    let mut text = |key: usize| {
        let value = rest.strip_prefix(KEYS[key])?.strip_prefix('"')?;
        let (text, after) = value.split_at(memchr::memchr2(b'"', b'\\', value.as_bytes())?);
        rest = after.strip_prefix('"')?;
        Some(text).filter(|text| !text.is_empty())
    };
    Some(Contents {
        id: body.slice_ref(text(0)?),
        event_type: body.slice_ref(text(1)?),
        timestamp: read_time(text(2)?)?,
        version: body.slice_ref(text(3)?),
        correlation_id: body.slice_ref(text(4)?),
        source: body.slice_ref(text(5)?),
        payload: body.slice_ref(rest.strip_prefix(KEYS[6])?.strip_suffix('}')?),
    })
}

pub(super) fn read(body: &ByteString) -> Result<Contents, String> {
    let is_whole = |event: &Contents| serde_json::from_str::<IgnoredAny>(&event.payload).is_ok();
    if let Some(event) = skim(body).filter(is_whole) {
        return Ok(event);
    }
    let members: BTreeMap<Cow<str>, &RawValue> = serde_json::from_str(body).map_err(|error| {
        // serde's own text would quote the value.
        format!(
            "the envelope is no JSON object: see line {}, column {}",
            error.line(),
            error.column()
        )
    })?;
    // Go ignores the case of keys.
    let json = |name: &str| {
        members.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, raw)| raw.get())
    };
    let text = |name: &str| {
        let text = json(name).and_then(|json| serde_json::from_str::<String>(json).ok());
        let text = text.filter(|text| !text.is_empty()).map(ByteString::from);
        text.ok_or_else(|| format!("the envelope has no text in `{name}`"))
    };
    Ok(Contents {
        id: text("event_id")?,
        event_type: text("event_type")?,
        timestamp: read_time(&text("timestamp")?)
            .ok_or("the envelope's `timestamp` is not a time in RFC 3339")?,
        version: text("schema_version")?,
        correlation_id: text("correlation_id")?,
        source: text("source")?,
        payload: json("payload")
            .map_or(ByteString::from_static("null"), |json| body.slice_ref(json)),
    })
}

/// Refuses what Go writes for a time that was never set.
fn read_time(text: &str) -> Option<Timestamp> {
    time::parse(text).filter(|_| text != "0001-01-01T00:00:00Z")
}
