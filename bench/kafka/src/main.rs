//! What craft costs on top of rdkafka used by hand: `cargo run --release`.
//!
//! The broker is librdkafka's mock, in this process, so only the ratios mean anything.

mod by_hand;
mod order;
mod with_craft;

use std::time::Duration;

use rdkafka::mocking::MockCluster;

use order::TOPIC;

const ROUNDS: usize = 5;
const BATCH: u32 = 500;
const EVENTS: u32 = 200_000;
const SINGLE_EVENTS: u32 = 3_000;
/// The mock keeps 5 MiB of each.
const PARTITIONS: i32 = 24;

/// An empty broker.
fn broker() -> MockCluster<'static, rdkafka::producer::DefaultProducerContext> {
    let mock = MockCluster::new(1).unwrap();
    mock.create_topic(TOPIC, PARTITIONS, 1).unwrap();
    mock.create_topic(&format!("{TOPIC}.dlq"), 1, 1).unwrap();
    mock
}

#[derive(Default)]
struct Rates {
    craft: Vec<f64>,
    by_hand: Vec<f64>,
}

impl Rates {
    fn add(&mut self, is_craft: bool, events: u32, took: Duration) {
        let side = if is_craft { &mut self.craft } else { &mut self.by_hand };
        side.push(f64::from(events) / took.as_secs_f64());
    }

    fn print(self, name: &str) {
        let [craft, by_hand] = [self.craft, self.by_hand].map(|mut rates| {
            rates.sort_by(f64::total_cmp);
            rates[rates.len() / 2]
        });
        println!("{name:<24} {craft:>10.0} {by_hand:>10.0} {:>7.2}", craft / by_hand);
    }
}

async fn publish(is_craft: bool, servers: &str, events: u32, batch: u32) -> Duration {
    let took = match is_craft {
        true => with_craft::publish(servers, events, batch).await,
        false => by_hand::publish(servers, events, batch).await,
    };
    // One more for the warm-up.
    assert_eq!(by_hand::stored(servers), i64::from(events) + 1);
    took
}

#[tokio::main]
async fn main() {
    let [mut single, mut batched, mut consumed, mut payloads] = [(); 4].map(|()| Rates::default());
    for round in 0..ROUNDS {
        let sides = [round % 2 == 0, round % 2 == 1];
        for is_craft in sides {
            let mock = broker();
            let took = publish(is_craft, &mock.bootstrap_servers(), SINGLE_EVENTS, 1).await;
            single.add(is_craft, SINGLE_EVENTS, took);
        }
        let mocks = sides.map(|_| broker());
        for (is_craft, mock) in sides.into_iter().zip(&mocks) {
            let took = publish(is_craft, &mock.bootstrap_servers(), EVENTS, BATCH).await;
            batched.add(is_craft, EVENTS, took);
        }
        // Both read the same records.
        let servers = mocks[0].bootstrap_servers();
        for is_craft in sides {
            let took = match is_craft {
                true => with_craft::consume(&servers, EVENTS + 1).await,
                false => by_hand::consume(&servers, EVENTS + 1, true).await,
            };
            consumed.add(is_craft, EVENTS, took);
        }
        payloads.add(false, EVENTS, by_hand::consume(&servers, EVENTS + 1, false).await);
    }
    println!("{:<24} {:>10} {:>10} {:>7}", "median events/s", "craft", "by hand", "ratio");
    single.print("publish, one at a time");
    batched.print("publish, batches of 500");
    payloads.craft = consumed.craft.clone();
    consumed.print("consume");
    payloads.print("  peer ignores headers");
}
