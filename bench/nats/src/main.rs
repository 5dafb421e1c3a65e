//! craft beside async-nats used by hand, on a JetStream server of its own with file storage.
//!
//! `cargo run --release [EVENTS [ROUNDS [CASE]]]`, after `scripts/servers/nats`.

mod by_hand;
mod with_craft;

use std::time::{Duration, Instant};

use craft_runtime::transport::nats::async_nats::{self, jetstream};
use craft_test_support::NatsServer;

const STREAM: &str = "ORDERS";
const SUBJECT: &str = "orders.Placed";
const DURABLE: &str = "bench";
const BATCH: u64 = 1000;
const NOTE: &str =
    "Leave the parcel with the neighbour on the second floor if nobody answers the door.";

/// The second of each list is the peer that the ratios refer to.
const PUBLISH: [&str; 3] = ["publish: craft", "publish: by hand", "publish: by hand, no headers"];
const CONSUME: [&str; 3] = ["consume: craft", "consume: by hand", "consume: by hand, tuned"];

/// What every case works on.
struct Run {
    url: String,
    context: jetstream::Context,
    events: u64,
}

impl Run {
    async fn new_stream(&self) {
        let _ = self.context.delete_stream(STREAM).await;
        let subjects = vec!["orders.>".into()];
        let config =
            jetstream::stream::Config { name: STREAM.into(), subjects, ..Default::default() };
        self.context.create_stream(config).await.unwrap();
    }

    async fn publish(&self, case: usize) -> f64 {
        self.new_stream().await;
        let time = match case {
            0 => with_craft::publish(self).await,
            _ => by_hand::publish(self, case == 1).await,
        };
        let stream = self.context.get_stream(STREAM).await.unwrap();
        assert_eq!(stream.cached_info().state.messages, self.events);
        self.events as f64 / time.as_secs_f64()
    }

    /// From the first request until the server has every ack.
    async fn consume(&self, case: usize) -> f64 {
        let stream = self.context.get_stream(STREAM).await.unwrap();
        let started = Instant::now();
        let (sum, bus) = match case {
            0 => with_craft::consume(self).await,
            _ => (by_hand::consume(self, case == 2).await, None),
        };
        let delivered = loop {
            let info = stream.consumer_info(DURABLE).await.unwrap();
            if info.num_ack_pending == 0 {
                break info.delivered.consumer_sequence;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        };
        let time = started.elapsed();
        if let Some(bus) = bus {
            bus.shutdown().await.unwrap();
        }
        assert_eq!((sum, delivered), ((0..self.events).sum(), self.events));
        stream.delete_consumer(DURABLE).await.unwrap();
        self.events as f64 / time.as_secs_f64()
    }
}

/// Runs the cases in turn, each round starting with another, and prints their medians.
async fn compare(names: &[&str], rounds: usize, only: &str, case: impl AsyncFn(usize) -> f64) {
    let mut rates = vec![Vec::new(); names.len()];
    for round in 0..rounds {
        for index in (0..names.len()).map(|n| (n + round) % names.len()) {
            if names[index].contains(only) {
                rates[index].push(case(index).await);
            }
        }
    }
    rates.iter_mut().for_each(|rates| rates.sort_by(f64::total_cmp));
    let median = |index: usize| rates[index].get(rates[index].len() / 2);
    for (index, name) in names.iter().enumerate() {
        let Some(rate) = median(index) else { continue };
        let ratio = median(1).map(|peer| format!("{:.2}x", rate / peer)).unwrap_or_default();
        println!("{name:<30} {rate:>9.0} events/s  {ratio}");
    }
}

#[tokio::main]
async fn main() {
    let number = |n, default| std::env::args().nth(n).map_or(default, |n| n.parse().unwrap());
    let (events, rounds) = (number(1, 150_000), number(2, 5) as usize);
    let only = std::env::args().nth(3).unwrap_or_default();
    let server = NatsServer::start().await;
    let client = async_nats::connect(server.url()).await.unwrap();
    println!("NATS {}, {events} events, median of {rounds}", client.server_info().version);
    let run = Run { url: server.url(), context: jetstream::new(client), events };

    compare(&PUBLISH, rounds, &only, async |case| run.publish(case).await).await;
    run.publish(0).await;
    compare(&CONSUME, rounds, &only, async |case| run.consume(case).await).await;
}
