//! Drains `shop.Added` with default settings, and prints the count and the peak resident KiB.

use std::sync::atomic::{AtomicUsize, Ordering};

use craft_delivery_tests::shop;
use craft_runtime::prelude::*;

static HANDLED: AtomicUsize = AtomicUsize::new(0);

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<(), Failure> {
    let bus = Bus::connect("drain", &std::env::args().nth(1).ok_or("give it a URL")?).await?;
    shop::Added.subscribe(&bus, Group::new("drain"), async |_| {
        HANDLED.fetch_add(1, Ordering::Relaxed);
        Ok(())
    })?;
    bus.start().await?;
    bus.drain().await?;
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    println!("{} {}", HANDLED.load(Ordering::Relaxed), peak.trim_end_matches("kB").trim());
    Ok(())
}
