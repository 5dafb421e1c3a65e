//! A server with the plain client beside it, and contracts whose payload is any JSON.

use std::time::Duration;

use craft_runtime::plain_contract;
use craft_runtime::prelude::*;
use craft_runtime::testing::Seen;
pub use craft_runtime::transport::nats::async_nats;
use craft_test_support::NatsServer;
use serde_json::{Value, json};

use async_nats::jetstream::{self, consumer, stream};

plain_contract!(pub Placed(Value), "orders.Placed", "orders.Placed", 1);
plain_contract!(pub PlacedV2(Value), "orders.Placed", "orders.Placed", 2);
plain_contract!(pub Shipped(Value), "orders.Shipped", "orders.Shipped", 1);
plain_contract!(pub Paid(Value), "payments.Paid", "payments.Paid", 1);

pub const STREAM: &str = "ORDERS";
pub const LEASE: Duration = Duration::from_secs(3);
/// A group that fails fast.
pub const LEDGER: Group =
    Group::new("ledger").lease(LEASE).retries(0).redelivery_delays(&[Duration::from_millis(50)]);

pub struct Nats {
    pub server: NatsServer,
    pub client: async_nats::Client,
    pub context: jetstream::Context,
}

impl Nats {
    /// Without any stream.
    pub async fn empty() -> Self {
        let server = NatsServer::start().await;
        let client = async_nats::connect(server.url()).await.unwrap();
        Self { server, context: jetstream::new(client.clone()), client }
    }

    /// With a stream for `orders.>`.
    pub async fn start() -> Self {
        let nats = Self::empty().await;
        nats.context.create_stream(stream_config(STREAM, &["orders.>"])).await.unwrap();
        nats
    }

    pub async fn bus(&self) -> Bus {
        self.bus_with("").await
    }

    pub async fn bus_with(&self, query: &str) -> Bus {
        Bus::connect("shop", &format!("{}?{query}", self.server.url())).await.unwrap()
    }

    pub async fn stream(&self) -> stream::Stream {
        self.context.get_stream(STREAM).await.unwrap()
    }

    pub async fn stream_names(&self) -> Vec<String> {
        let reply: Value = self.context.request("STREAM.NAMES", &json!({})).await.unwrap();
        serde_json::from_value(reply["streams"].clone()).unwrap_or_default()
    }

    /// The durable of the group `ledger`.
    pub async fn durable(&self) -> consumer::Info {
        self.stream().await.consumer_info("ledger").await.unwrap()
    }

    /// Deletes the durable of `ledger`. The server may then fail to remove its folder, if that is
    /// being written to.
    pub async fn delete_durable(&self) {
        if let Err(error) = self.stream().await.delete_consumer("ledger").await {
            assert!(error.to_string().contains("directory not empty"), "{error}");
        }
    }

    /// Creates the durable of `ledger` as craftgo does, with these further settings.
    pub async fn create_durable(&self, settings: Value) {
        let mut config = json!({
            "name": "ledger", "durable_name": "ledger", "deliver_policy": "all",
            "ack_policy": "explicit", "ack_wait": 30_000_000_000_u64,
        });
        config.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        let request = json!({ "stream_name": STREAM, "config": config });
        let path = format!("CONSUMER.CREATE.{STREAM}.ledger");
        let reply: Value = self.context.request(path, &request).await.unwrap();
        assert_eq!(reply["error"], Value::Null);
    }

    /// Publishes one `Placed` for each number.
    pub async fn place(&self, numbers: std::ops::Range<u64>) {
        let events = numbers.map(|n| Placed.message(&n.into()));
        self.bus().await.publish_all(events).await.unwrap();
    }
}

pub fn stream_config(name: &str, subjects: &[&str]) -> stream::Config {
    let subjects = subjects.iter().map(ToString::to_string).collect();
    stream::Config { name: name.into(), subjects, ..Default::default() }
}

/// Subscribes a handler that keeps each event.
pub fn record<C: Contract<Payload = Value>>(
    contract: C,
    bus: &Bus,
    group: Group,
) -> Seen<Event<Value>> {
    let seen = Seen::new();
    let record = seen.clone();
    let keep = move |event| async move {
        record.push(event);
        Ok(())
    };
    contract.subscribe(bus, group, keep).unwrap();
    seen
}

/// Subscribes to `Placed`, and starts the bus.
pub async fn listen(bus: &Bus, group: Group) -> Seen<Event<Value>> {
    let seen = record(Placed, bus, group);
    bus.start().await.unwrap();
    seen
}

/// Starts a bus that rejects every `Placed`.
pub async fn reject_all(bus: &Bus, group: Group) {
    Placed.subscribe(bus, group, |_| async { Err(Failure::permanent("no")) }).unwrap();
    bus.start().await.unwrap();
}

pub fn numbers(events: &[Event<Value>]) -> Vec<u64> {
    events.iter().map(|event| event.as_u64().unwrap()).collect()
}

#[track_caller]
pub fn assert_says<T>(result: Result<T, impl ToString>, words: &[&str]) {
    let Err(error) = result else { panic!("it passed, and should have said {words:?}") };
    let text = error.to_string();
    assert!(words.iter().all(|word| text.contains(word)), "{text:?} lacks one of {words:?}");
}
