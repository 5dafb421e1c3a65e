use std::time::Duration;

use serde::Serialize;

/// How a bus is doing, for a readiness probe. Taking it costs no round trip.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Health {
    /// Every registered group, by name.
    pub groups: Vec<GroupHealth>,
}

/// How one group is doing in this process.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GroupHealth {
    /// The group's name.
    pub name: String,
    /// Whether it takes and settles events, or stands by ready to.
    pub consuming: bool,
    /// Why it does not.
    pub reason: Option<String>,
    /// Whether another replica reads every topic of this ordered group.
    pub standing_by: bool,
    /// Events that were fetched and are not settled yet.
    pub in_flight: usize,
    /// For how long its oldest running handler has run.
    pub oldest_running: Option<Duration>,
}

impl Health {
    /// Whether every group is consuming.
    pub fn is_ready(&self) -> bool {
        self.groups.iter().all(|group| group.consuming)
    }
}

impl GroupHealth {
    pub(crate) fn idle(name: &str, reason: Option<String>) -> Self {
        Self {
            name: name.into(),
            consuming: reason.is_none(),
            reason,
            standing_by: false,
            in_flight: 0,
            oldest_running: None,
        }
    }
}
