//! The JSON envelope of foi-messaging-go.

use std::borrow::Cow;

use bytestring::ByteString;
use serde::Deserialize;
use serde_json::error::Category;
use serde_json::value::RawValue;

use super::{Contents, time};
use crate::transport::Record;

/// What Go writes for a time that was never set.
const ZERO_TIME: &str = "0001-01-01T00:00:00Z";

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow, default)]
    event_id: Cow<'a, str>,
    #[serde(borrow, default)]
    event_type: Cow<'a, str>,
    #[serde(borrow, default)]
    timestamp: Cow<'a, str>,
    #[serde(borrow, default)]
    schema_version: Cow<'a, str>,
    #[serde(borrow, default)]
    correlation_id: Cow<'a, str>,
    #[serde(borrow, default)]
    source: Cow<'a, str>,
    #[serde(borrow)]
    payload: Option<&'a RawValue>,
}

pub(super) fn write(contents: &Contents<&str>, record: &mut Record) {
    let timestamp = time::format(contents.timestamp);
    let fields = [
        (r#"{"event_id":"#, contents.id),
        (r#","event_type":"#, contents.event_type),
        (r#","timestamp":"#, &timestamp),
        (r#","schema_version":"#, contents.version),
        (r#","correlation_id":"#, contents.correlation_id),
        (r#","source":"#, contents.source),
    ];
    let head: usize = fields.iter().map(|(key, value)| key.len() + value.len() + 2).sum();
    let tail = [r#","payload":"#, contents.payload, "}"];
    let mut body = Vec::with_capacity(head + tail.map(str::len).iter().sum::<usize>());
    for (key, value) in fields {
        body.extend_from_slice(key.as_bytes());
        serde_json::to_writer(&mut body, value).expect("a Vec takes any string");
    }
    // Spliced in: a `RawValue` would parse the payload once more.
    tail.iter().for_each(|part| body.extend_from_slice(part.as_bytes()));
    record.body = body.into();
}

pub(super) fn read(body: &ByteString) -> Result<Contents, String> {
    let envelope: Envelope = serde_json::from_str(body).map_err(|error| {
        // serde's own text would quote the value.
        let fault = match error.classify() {
            Category::Data => "a value of the wrong type, or a repeated key,",
            _ => "invalid JSON",
        };
        format!("the envelope has {fault} at line {}, column {}", error.line(), error.column())
    })?;
    let required = |name: &str, text: Cow<str>| match text {
        _ if text.is_empty() => Err(format!("the envelope has no `{name}`")),
        Cow::Borrowed(text) => Ok(body.slice_ref(text)),
        Cow::Owned(text) => Ok(text.into()),
    };
    Ok(Contents {
        id: required("event_id", envelope.event_id)?,
        event_type: required("event_type", envelope.event_type)?,
        timestamp: time::parse(&envelope.timestamp)
            .filter(|_| envelope.timestamp != ZERO_TIME)
            .ok_or("the envelope has no `timestamp` in RFC 3339")?,
        version: required("schema_version", envelope.schema_version)?,
        correlation_id: required("correlation_id", envelope.correlation_id)?,
        source: required("source", envelope.source)?,
        payload: (envelope.payload)
            .map_or(ByteString::from_static("null"), |raw| body.slice_ref(raw.get())),
    })
}
