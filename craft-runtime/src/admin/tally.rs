use std::collections::BTreeMap;

use crate::Timestamp;

/// What a replay or a purge has done so far; in a dry run, what it would have.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// Dead letters replayed, or purged.
    pub letters: u64,
    /// When the newest of them was dead-lettered. Give it to
    /// [`Filter::until`](super::Filter::until) after a dry run, to spare those that came since.
    pub newest: Option<Timestamp>,
    /// Dead letters that a replay kept, because they hold a broker entry that was never an event.
    pub unreadable: u64,
    /// Dead letters that a replay kept, by group, because that group no longer reads the topic.
    pub without_group: BTreeMap<String, u64>,
    /// Records on the dead-letter topic that are no dead letters.
    pub strays: u64,
}

impl Tally {
    pub(super) fn count(&mut self, dead_lettered_at: Timestamp) {
        self.letters += 1;
        self.newest = self.newest.max(Some(dead_lettered_at));
    }
}

/// Told the tally after each page.
pub(super) type Progress<'a> = Box<dyn FnMut(&Tally) + Send + 'a>;
