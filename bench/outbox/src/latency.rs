//! From the start of a commit to the start of the handler, with everything idle in between.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use craft_runtime::prelude::*;
use tokio::sync::mpsc;

use crate::{Rig, bench, quantile, sample};

const EVENTS: usize = 1000;

pub async fn commit_to_handler(rig: &Rig) -> Result<()> {
    let (bus, outbox) = rig.outbox().await?;
    let (handled, mut arrivals) = mpsc::unbounded_channel();
    bench::Sampled.subscribe(
        &bus,
        Group::new("timer"),
        async move |event: Event<bench::Sample>| Ok(handled.send((event.number, Instant::now()))?),
    )?;
    bus.start().await?;
    // An outbox of its own, so that only PostgreSQL can wake the relay.
    let (relay_bus, relay) = rig.outbox().await?;
    let relay = tokio::spawn(async move { relay.relay().await });

    let mut millis = Vec::new();
    for number in 0..EVENTS {
        tokio::time::sleep(Duration::from_millis(10)).await;
        let mut transaction = rig.pool.begin().await?;
        outbox.add(&mut transaction, sample(number)).await?;
        let started = Instant::now();
        transaction.commit().await?;
        let (arrived, at) = arrivals.recv().await.expect("the handler holds a sender");
        ensure!(arrived == number as i64, "event {arrived} came instead of {number}");
        millis.push((at - started).as_secs_f64() * 1000.0);
    }
    let [p50, p99] = [0.5, 0.99].map(|share| quantile(&mut millis, share));
    println!("{:<28}{p50:>9.2} ms at p50, {p99:.2} ms at p99", "commit to handler");
    bus.shutdown().await?;
    relay_bus.shutdown().await?;
    Ok(relay.await??)
}
