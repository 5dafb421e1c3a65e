//! Tells the broker the outcomes, many in one call.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::pump::Pump;
use super::trouble::Activity;

/// How long outcomes gather while more are on their way.
const LINGER: Duration = Duration::from_millis(1);

pub(super) async fn run(pump: Arc<Pump>) {
    loop {
        pump.wake_settler.notified().await;
        if pump.state().lanes.active > 0 {
            tokio::time::sleep(LINGER).await;
        }
        let batch = std::mem::take(&mut pump.state().unsettled);
        if batch.outcomes.is_empty() {
            continue;
        }
        pump.troubles.persist(Activity::Settle, || pump.feed.settle(&batch.outcomes)).await;
        pump.shared.settled_batches.fetch_add(1, Ordering::SeqCst);
        let mut state = pump.state();
        state.held -= batch.outcomes.len();
        state.held_bytes -= batch.bytes;
        pump.offer_room(&mut state);
        if state.held == 0 {
            pump.changed.notify_waiters();
            pump.shared.emptied.notify_waiters();
        }
    }
}
