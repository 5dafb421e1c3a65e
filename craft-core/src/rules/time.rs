//! Dates and times of RFC 3339.

use chrono::{Datelike, Timelike};

use crate::DateTime;

/// The instant that `text` names, in any year.
pub(crate) fn parse_datetime(text: &str) -> Option<DateTime> {
    // chrono also takes a space for the `T`, and U+2212 for the minus of an offset.
    if !text.is_ascii() || text.as_bytes().get(10) == Some(&b' ') {
        return None;
    }
    let instant = chrono::DateTime::parse_from_rfc3339(text).ok()?.to_utc();
    is_real_second(&instant).then_some(instant)
}

/// A leap second can only end a UTC day.
fn is_real_second(instant: &DateTime) -> bool {
    let time = instant.naive_utc();
    time.nanosecond() < 1_000_000_000 || time.num_seconds_from_midnight() == 86_399
}

/// Whether a `datetime` can hold `instant`.
pub(crate) fn is_in_range(instant: &DateTime) -> bool {
    (1..=9999).contains(&instant.naive_utc().year()) && is_real_second(instant)
}

pub(super) fn is_datetime(text: &str) -> bool {
    parse_datetime(text).is_some()
}

pub(super) fn is_date(text: &str) -> bool {
    text.len() == 10 && is_datetime(&[text, "T00:00:00Z"].concat())
}

pub(super) fn is_time(text: &str) -> bool {
    is_datetime(&["2000-01-01T", text].concat())
}
