use std::time::Duration;

use bytestring::ByteString;

use crate::Reason;
use crate::transport::{Delivery, Outcome};

/// A delivery on its way through a pump.
pub(super) struct Job {
    pub delivery: Delivery,
    /// Its index among the pump's topics.
    pub topic: usize,
    /// The hash of its key, if it must wait for earlier events with that key.
    pub lane: Option<u64>,
    pub size: usize,
    /// Which of the pump's fetches brought it.
    pub batch: u64,
}

/// What a worker decided for a job.
pub(super) enum Step {
    Settle(Outcome),
    Reject(Rejection),
    /// Keep it in this process, and run it after this long.
    Wait(Duration),
}

pub(super) struct Rejection {
    pub reason: Reason,
    pub error: String,
    /// Unknown for an event that could not be read.
    pub event_id: Option<ByteString>,
}

impl Job {
    /// Gives the event back as it came, without spending an attempt.
    pub fn hand_back(&self) -> Outcome {
        Outcome::Release { attempt: self.delivery.attempt, delay: self.delivery.wait }
    }
}

impl Step {
    pub fn reject(reason: Reason, error: impl ToString, event_id: Option<&str>) -> Self {
        let (error, event_id) = (error.to_string(), event_id.map(Into::into));
        Self::Reject(Rejection { reason, error, event_id })
    }
}
