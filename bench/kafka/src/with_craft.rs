//! craft, with its defaults.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use craft_runtime::prelude::*;

use crate::order::{Order, Placed, Tally};

async fn bus(servers: &str) -> Bus {
    Bus::connect("bench", &format!("kafka://{servers}")).await.unwrap()
}

pub async fn publish(servers: &str, events: u32, batch: u32) -> Duration {
    let bus = bus(servers).await;
    let event = |number| {
        let order = Order::new(number);
        Placed.message(&order).key(&order.order_id)
    };
    bus.publish(event(events)).await.unwrap();
    let started = Instant::now();
    for first in (0..events).step_by(batch as usize) {
        bus.publish_all((first..first + batch).map(event)).await.unwrap();
    }
    started.elapsed()
}

pub async fn consume(servers: &str, events: u32) -> Duration {
    let (bus, (done, mut result)) = (bus(servers).await, tokio::sync::mpsc::unbounded_channel());
    let state = Arc::new((Mutex::new(Tally::new(events)), done));
    let handler = move |order: Event<Order>| async move {
        if let Some(took) = state.0.lock().unwrap().add(&order) {
            state.1.send(took).unwrap();
        }
        Ok(())
    };
    Placed.subscribe(&bus, Group::new("craft"), handler).unwrap();
    bus.start().await.unwrap();
    let took = result.recv().await.unwrap();
    bus.drain().await.unwrap();
    bus.shutdown().await.unwrap();
    took
}
