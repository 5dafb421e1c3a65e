//! Renews the lease of everything held, so that it measures whether the process lives.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tokio::time::{Instant, sleep, timeout};

use super::pump::Pump;
use super::trouble::Activity;
use crate::backoff::Backoff;
use crate::transport::Receipt;

const RENEWALS_PER_LEASE: u32 = 6;

pub(super) async fn run(pump: Arc<Pump>) {
    let period = pump.group.lease / RENEWALS_PER_LEASE;
    loop {
        let _ = timeout(period, pump.feed.losing()).await;
        pump.troubles.observe(Activity::ReadAll, pump.feed.reads_all());
        let mut backoff = Backoff::for_outage();
        loop {
            let asked = Instant::now();
            match pump.troubles.observe(Activity::Renew, pump.feed.renew().await) {
                Some(lost) => break renewed(&pump, asked, lost.into_iter().collect()),
                None => sleep(backoff.next().min(period)).await,
            }
        }
    }
}

fn renewed(pump: &Pump, asked: Instant, lost: FxHashSet<Receipt>) {
    let mut state = pump.state();
    let newly_lost = lost.difference(&state.lost).count();
    let ran_out = Instant::now() > state.lease_until;
    if newly_lost > 0 || ran_out {
        pump.changed.notify_waiters();
    }
    (state.lost, state.lease_until) = (lost, asked + pump.group.lease);
    drop(state);
    let (group, events) = (pump.group.name, newly_lost);
    if events > 0 && ran_out {
        tracing::warn!(
            group,
            events,
            "lost the lease of events that this replica held; they are delivered again"
        );
    } else if events > 0 {
        // As in a rebalance on Kafka.
        tracing::info!(group, events, "events that this replica held now belong to another");
    }
}
