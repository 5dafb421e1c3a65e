use chrono::DateTime;
pub(crate) use craft_core::generated::with_time_text as with_text;

use crate::Timestamp;

pub(crate) fn format(time: Timestamp) -> String {
    with_text(time, str::to_owned)
}

pub(crate) fn parse(text: &str) -> Option<Timestamp> {
    Some(DateTime::parse_from_rfc3339(text).ok()?.to_utc())
}
