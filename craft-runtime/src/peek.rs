use std::sync::Arc;

use crate::transport::Record;
use crate::{Format, Message, wire};

/// Reads a record that no group has been given. One with a `ce-id` is bare, whatever `usual` is.
pub(crate) fn peek(record: Record, usual: Format) -> Result<Message, String> {
    let format = if wire::bare::has_id(&record) { Format::Bare } else { usual };
    format.read(&record).map(|contents| Message::new(Arc::new(record), contents, 1, ""))
}
