use std::time::Duration;

use crate::telemetry::{Observation, Tally};
use crate::transport::{Delivery, Outcome};
use crate::{Message, Reason};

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
    pub observation: Observation,
    /// How its current delivery counts, unless that ends in a rejection.
    pub tally: Tally,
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
    /// The event id and the correlation id; unknown for an event that could not be read.
    pub ids: Option<(String, String)>,
}

impl Job {
    /// Before a long wait: a small event would keep alive the whole buffer that it was read into.
    pub fn detach(&mut self) {
        if self.size < 32 << 10 {
            self.delivery.record = self.delivery.record.detached().into();
        }
    }

    pub fn ack(&mut self, tally: Tally) -> Step {
        self.tally = tally;
        Step::Settle(Outcome::Ack)
    }

    /// Gives the event back as it came, without spending an attempt.
    pub fn hand_back(&self) -> Outcome {
        Outcome::Release { attempt: self.delivery.attempt, delay: self.delivery.wait }
    }
}

impl Step {
    pub fn reject(reason: Reason, error: impl ToString, message: Option<&Message>) -> Self {
        let ids = message.map(|message| (message.id().into(), message.correlation_id().into()));
        Self::Reject(Rejection { reason, error: error.to_string(), ids })
    }
}

/// Logs an error of a job, with all that finds its event again.
macro_rules! log_failure {
    ($level:ident, $pump:expr, $job:expr, $ids:expr, $error:expr, $($rest:tt)*) => {{
        let (delivery, ids): (_, Option<(&str, &str)>) = (&$job.delivery, $ids);
        let record = &delivery.record;
        tracing::$level!(
            group = $pump.group.name,
            topic = &*record.topic,
            event_id = ids.map_or(&*record.id, |ids| ids.0),
            correlation_id = ids.map(|ids| ids.1),
            trace_id = $job.observation.trace_id().as_deref().or(record.trace_id()),
            attempt = delivery.attempt,
            error = $crate::wire::printable($error),
            payload = $pump.bus.log_payloads.then(|| String::from_utf8_lossy(&record.body)).as_deref(),
            $($rest)*
        )
    }};
}

pub(super) use log_failure;
