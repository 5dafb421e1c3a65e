use chrono::{DateTime, SecondsFormat};

use crate::Timestamp;

/// RFC 3339 as Go writes it: UTC, `Z`, and no trailing zeros in the fraction.
pub(crate) fn format(time: Timestamp) -> String {
    let mut text = time.to_rfc3339_opts(SecondsFormat::Nanos, true);
    text.truncate(text.trim_end_matches(['Z', '0']).trim_end_matches('.').len());
    text.push('Z');
    text
}

pub(crate) fn parse(text: &str) -> Option<Timestamp> {
    Some(DateTime::parse_from_rfc3339(text).ok()?.to_utc())
}
