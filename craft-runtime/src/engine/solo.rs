//! Lets a suspect run with no other handler of the bus beside it, so that a crash is its own.

use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

#[derive(Default)]
pub(super) struct Solo {
    stage: RwLock<()>,
    suspects_waiting: AtomicUsize,
}

/// Leave to run. A worker keeps a shared one from job to job, until a suspect waits.
pub(super) enum Turn<'a> {
    Shared { _guard: RwLockReadGuard<'a, ()> },
    Alone { _guard: RwLockWriteGuard<'a, ()> },
}

impl Solo {
    /// Whether a turn that served the last job can serve an ordinary one now.
    pub fn still_serves(&self, turn: &Turn) -> bool {
        matches!(turn, Turn::Shared { .. }) && self.suspects_waiting.load(Ordering::Relaxed) == 0
    }

    pub async fn turn(&self, alone: bool) -> Turn<'_> {
        if !alone {
            return Turn::Shared { _guard: self.stage.read().await };
        }
        // Only shutdown cancels this wait, and then the count no longer matters.
        self.suspects_waiting.fetch_add(1, Ordering::Relaxed);
        let guard = self.stage.write().await;
        self.suspects_waiting.fetch_sub(1, Ordering::Relaxed);
        Turn::Alone { _guard: guard }
    }
}
