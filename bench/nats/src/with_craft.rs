//! craft with its default settings.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use craft_runtime::prelude::*;
use tokio::sync::Notify;

use crate::{BATCH, DURABLE, NOTE, Run};

craft_runtime::include_design!();

pub async fn publish(run: &Run) -> Duration {
    let bus = Bus::connect("bench", &run.url).await.unwrap();
    let started = Instant::now();
    for first in (0..run.events).step_by(BATCH as usize) {
        let batch = (first..run.events.min(first + BATCH)).map(|n| {
            orders::Placed.message(&orders::OrderPlaced {
                order_id: format!("order-{n}"),
                customer: "customer-7".into(),
                note: NOTE.into(),
                total: n as i64,
            })
        });
        bus.publish_all(batch).await.unwrap();
    }
    started.elapsed()
}

/// The sum of the totals, and the bus, which is still sending its last acks.
pub async fn consume(run: &Run) -> (u64, Option<Bus>) {
    let bus = Bus::connect("bench", &run.url).await.unwrap();
    let state = Arc::new((AtomicU64::new(run.events), AtomicU64::new(0), Notify::new()));
    let shared = state.clone();
    let handler = move |order: Event<orders::OrderPlaced>| async move {
        let (left, sum, done) = &*shared;
        sum.fetch_add(order.total as u64, Relaxed);
        if left.fetch_sub(1, Relaxed) == 1 {
            done.notify_one();
        }
        Ok(())
    };
    orders::Placed.subscribe(&bus, Group::new(DURABLE), handler).unwrap();
    bus.start().await.unwrap();
    state.2.notified().await;
    (state.1.load(Relaxed), Some(bus))
}
