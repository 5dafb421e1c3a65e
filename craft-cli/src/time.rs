//! Times as an operator types and reads them.

use std::time::{Duration, SystemTime};

use chrono::{DateTime, SecondsFormat};
use craft_runtime::Timestamp;

/// RFC 3339, or a span such as `90m`, which means that long ago.
pub fn parse(text: &str) -> Result<Timestamp, String> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text.trim()) {
        return Ok(time.to_utc());
    }
    let span = humantime::parse_duration(text.trim().trim_end_matches("ago")).map_err(|_| {
        "give a time with its zone, such as 2027-01-02T09:30:00Z, or a span back from now, such as 90m"
    })?;
    let before_1970 = span > SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Ok(if before_1970 { Timestamp::UNIX_EPOCH } else { (SystemTime::now() - span).into() })
}

/// To the millisecond.
pub fn short(time: Timestamp) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// Its two largest units, such as `3h 20m`.
pub fn age(age: Duration) -> String {
    let text = humantime::format_duration(Duration::from_secs(age.as_secs())).to_string();
    text.split(' ').take(2).collect::<Vec<_>>().join(" ")
}
