//! The event of the benchmark, and the check that each was handled.

use std::time::{Duration, Instant};

use craft_runtime::plain_contract;
use serde::{Deserialize, Serialize};

pub const TOPIC: &str = "bench.Placed";

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub number: u32,
    pub order_id: String,
    customer: String,
    total: i64,
    lines: Vec<Line>,
}

#[derive(Serialize, Deserialize)]
struct Line {
    sku: String,
    quantity: u32,
}

impl Order {
    pub fn new(number: u32) -> Self {
        let line = |n| Line { sku: format!("SKU-{:06}", (number + n) % 5000), quantity: n };
        Self {
            number,
            order_id: format!("order-{number:08}"),
            customer: format!("customer-{}@example.com", number % 1000),
            total: i64::from(number) * 7,
            lines: (1..4).map(line).collect(),
        }
    }
}

plain_contract!(pub Placed(Order), TOPIC, TOPIC, 1);

/// Times from the first event to the last, which leaves out joining the group.
pub struct Tally {
    seen: Vec<bool>,
    left: u32,
    first: Option<Instant>,
}

impl Tally {
    pub fn new(events: u32) -> Self {
        Self { seen: vec![false; events as usize], left: events, first: None }
    }

    /// The time taken, once every event has come exactly once.
    pub fn add(&mut self, order: &Order) -> Option<Duration> {
        assert!(!std::mem::replace(&mut self.seen[order.number as usize], true), "a repeat");
        let first = self.first.get_or_insert_with(Instant::now);
        self.left -= 1;
        (self.left == 0).then(|| first.elapsed())
    }
}
