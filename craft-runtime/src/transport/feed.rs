//! What passes between the engine and one group's reader at a broker.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use bytestring::ByteString;

use super::{Capabilities, Listeners, Record, TransportError};

/// One replica's reader of one or more topics of a group.
///
/// A feed holds each delivery from [`fetch`](Self::fetch) until it is settled. The engine runs one
/// `fetch` at a time and calls the other methods beside it. It repeats a failed call with backoff,
/// so each must return within a bounded time, heal its own connection and be safe to repeat.
#[async_trait]
pub trait Feed: Send + Sync + 'static {
    /// The group's name.
    fn group(&self) -> &str;

    /// The topics that it delivers. A record of any other is dead-lettered.
    fn topics(&self) -> Vec<ByteString>;

    /// The lease that the broker applies, if that may not be the group's.
    fn lease(&self) -> Option<Duration> {
        None
    }

    /// What it can do, if that is not what its transport declares.
    fn capabilities(&self) -> Option<Capabilities> {
        None
    }

    /// Waits for events, and gives those of a topic in order. It may return none, and should do so
    /// soon after it has recovered from an error. The future is dropped at shutdown.
    async fn fetch(&self, budget: Budget) -> Result<Vec<Delivery>, TransportError>;

    /// Tells the broker how these deliveries ended, and stops holding them.
    async fn settle(&self, outcomes: &[(Receipt, Outcome)]) -> Result<(), TransportError>;

    /// Stores these marks where they outlive the process, and keeps holding the deliveries.
    async fn mark(&self, marks: &[(Receipt, Mark)]) -> Result<(), TransportError>;

    /// Renews the lease of everything held; called six times a lease, also when nothing is.
    /// Gives every held delivery that now belongs to another replica.
    async fn renew(&self) -> Result<Vec<Receipt>, TransportError>;

    /// Ends when [`renew`](Self::renew) has lost deliveries to report, so that it is called early.
    async fn losing(&self) {
        std::future::pending().await
    }

    /// Those of these deliveries that now belong to another replica. Asked before a dead letter
    /// is written.
    async fn lost(&self, _receipts: &[Receipt]) -> Result<Vec<Receipt>, TransportError> {
        Ok(Vec::new())
    }

    /// What the group's other live replicas handle on `topic`, as of now.
    async fn peer_listeners(&self, _topic: &str) -> Result<Listeners, TransportError> {
        Ok(Vec::new())
    }

    /// Whether the whole group has read and settled every event of these topics.
    async fn is_drained(&self) -> Result<bool, TransportError>;

    /// Where the broker keeps this delivery's event, for spans.
    fn position(&self, _receipt: Receipt) -> Option<String> {
        None
    }

    /// Fails while a part of its topics cannot be read, although `fetch` goes on with the rest.
    /// Asked as often as [`renew`](Self::renew), for the log and the group's health.
    fn reads_all(&self) -> Result<(), TransportError> {
        Ok(())
    }

    /// Whether it waits for another replica of an ordered group to go.
    fn is_standing_by(&self) -> bool {
        false
    }

    /// No more fetches will come: gives back what was read ahead.
    async fn stop_fetching(&self) -> Result<(), TransportError> {
        Ok(())
    }

    /// Leaves the group, and gives back whatever is still held without spending an attempt.
    async fn close(&self) -> Result<(), TransportError>;
}

/// How much one fetch should bring at most. One event may pass `bytes`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Budget {
    /// How many events; at least 1.
    pub count: usize,
    /// How many bytes.
    pub bytes: usize,
}

/// Names one delivery. A feed never gives one out twice, not even for the same event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Receipt(pub u64);

/// A record that a feed now holds.
#[derive(Debug)]
#[non_exhaustive]
pub struct Delivery {
    /// What to settle it by.
    pub receipt: Receipt,
    /// The record; of an unreadable entry, as much as could be read.
    pub record: Arc<Record>,
    /// The attempt of its last [`Mark`] or [`Outcome::Release`], or 1.
    pub attempt: u32,
    /// How its last delivery ended.
    pub history: History,
    /// What is left of its delay. Only an ordered group, or one that redelivers locally, gets an
    /// event before it is due.
    pub wait: Duration,
    /// Whether the broker drops the event if this delivery is not settled in time. The engine then
    /// writes its dead letter at once, and does not run it.
    pub is_last: bool,
    /// Set if the broker's entry is not a record.
    pub defect: Option<Box<Defect>>,
}

impl Delivery {
    /// A first delivery.
    pub fn new(receipt: Receipt, record: Arc<Record>) -> Self {
        let (history, wait) = (History::Clean, Duration::ZERO);
        Self { receipt, record, attempt: 1, history, wait, is_last: false, defect: None }
    }
}

/// How an event's last delivery ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum History {
    /// There was none, or it was released.
    Clean,
    /// Its holder died, or may have. The event may not even have started.
    Interrupted,
    /// Its holder died while the event was marked as running alone.
    Crashed,
}

/// A broker's entry that cannot be read as a record.
#[derive(Debug)]
pub struct Defect {
    /// What is wrong with it.
    pub error: String,
    /// Its parts other than the body, by name, to be kept in the dead letter.
    pub fields: Vec<(Bytes, Bytes)>,
}

/// How a delivery ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// The event was handled or skipped.
    Ack,
    /// The event's dead letter is confirmed. To most brokers that is an ack.
    Reject,
    /// The event must be delivered again, to any replica. Ignored if the lease was lost.
    Release {
        /// The attempt that the next delivery has.
        attempt: u32,
        /// How long until then.
        delay: Duration,
    },
    /// The lease was lost: forget the delivery.
    Abandon,
}

/// What the next holder must know if this process dies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    /// The attempt that runs now, or after `delay`.
    pub attempt: u32,
    /// Whether it runs alone, so that a crash is its own.
    pub alone: bool,
    /// How long it waits in this process first. While it waits, its history is clean.
    pub delay: Duration,
}
