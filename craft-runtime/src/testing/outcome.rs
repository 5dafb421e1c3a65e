use std::time::Duration;

use crate::{DeadLetter, Group, Reason};

/// How a delivery ended in one group.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The handler returned `Ok`.
    Processed,
    /// The handler discarded the event, the group has no listener for its type and major, or it
    /// is another group's replay.
    Skipped,
    /// The event became a dead letter.
    DeadLettered(Reason),
    /// The event went back to the broker.
    HandedBack {
        /// The attempt that its next delivery has.
        attempt: u32,
        /// How long until then.
        delay: Duration,
    },
    /// The handler said that a dependency is down, so the group would pause and probe.
    Paused,
}

/// What [`dispatch`](super::TestBus::dispatch) saw.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Dispatched {
    /// One for each group that reads the topic, by name.
    pub groups: Vec<GroupOutcome>,
    /// The dead letters of all groups, in the same order.
    pub dead_letters: Vec<DeadLetter>,
}

/// What one group made of a dispatched event.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupOutcome {
    /// The group's name.
    pub group: &'static str,
    /// How the delivery ended.
    pub outcome: Outcome,
    /// How often the listener ran with its middleware, retries in place included.
    pub runs: u32,
    /// The failure that its last run returned.
    pub error: Option<String>,
}

impl Dispatched {
    /// How the delivery ended.
    ///
    /// # Panics
    /// If it ended differently in different groups; ask for one with [`of`](Self::of).
    #[track_caller]
    pub fn outcome(&self) -> Outcome {
        match &self.groups[..] {
            [first, others @ ..] if others.iter().all(|o| o.outcome == first.outcome) => {
                first.outcome
            }
            groups => panic!("the groups differ, so ask for one with `of`: {groups:#?}"),
        }
    }

    /// What one group made of the event.
    ///
    /// # Panics
    /// If that group does not read the event's topic.
    #[track_caller]
    pub fn of(&self, group: Group) -> &GroupOutcome {
        match self.groups.iter().find(|each| each.group == group.name()) {
            Some(found) => found,
            None => panic!("group {:?} does not read the topic: {:#?}", group.name(), self.groups),
        }
    }
}
