//! At-most-once delivery on `nats+core://`.

use craft_runtime::prelude::*;
use craft_runtime::testing::Seen;
use craft_runtime::{Disposition, Refusal};
use craft_test_support::{Logs, eventually};
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::fixture::async_nats::HeaderMap;
use crate::fixture::*;

fn url(nats: &Nats) -> String {
    format!("nats+core://127.0.0.1:{}?timeout=2s", nats.server.port)
}

async fn bus(nats: &Nats) -> Bus {
    Bus::connect("shop", &url(nats)).await.unwrap()
}

#[tokio::test]
async fn a_bus_that_needs_more_than_at_most_once_is_refused() {
    let nats = Nats::empty().await;
    for disposition in [Disposition::Redeliver, Disposition::Reject] {
        let bus = Bus::builder("shop").require(disposition).connect(&url(&nats)).await.unwrap();
        let error = Placed.subscribe(&bus, LEDGER, |_| async { Ok(()) }).unwrap_err();
        assert_eq!(error.refusal, Refusal::MissingDisposition(disposition));
    }
    let ordered = Placed.subscribe(&bus(&nats).await, LEDGER.ordered(), |_| async { Ok(()) });
    assert_eq!(ordered.unwrap_err().refusal, Refusal::Unordered);
}

#[tokio::test]
async fn a_failure_is_retried_in_place_and_then_logged_and_announced() {
    let (nats, logs) = (Nats::empty().await, Logs::capture());
    let mut letters = nats.client.subscribe("orders.Placed.dlq").await.unwrap();
    nats.stream_names().await;
    let (bus, runs) = (bus(&nats).await, Seen::new());
    let record = runs.clone();
    let fail = move |_| async move { Err(format!("run {}", record.push(())).into()) };
    Placed.subscribe(&bus, LEDGER.retries(2), fail).unwrap();
    bus.start().await.unwrap();
    Placed.publish(&bus, &json!(7)).await.unwrap();
    bus.drain().await.unwrap();

    assert_eq!(runs.all().len(), 3);
    assert!(logs.text().contains("run 3"));
    let letter: Value = serde_json::from_slice(&letters.next().await.unwrap().payload).unwrap();
    assert_eq!((&letter["event"], &letter["error"]), (&json!(7), &json!("run 3")));
    assert_eq!(nats.stream_names().await, [""; 0]);
}

#[tokio::test]
async fn a_craftgo_replica_shares_the_queue_group_and_the_format() {
    let nats = Nats::empty().await;
    let theirs = nats.client.queue_subscribe("orders.Placed", "ledger".into()).await.unwrap();
    nats.stream_names().await;
    let bus = bus(&nats).await;
    let ours = listen(&bus, LEDGER).await;
    bus.publish_all((0..100).map(|n| Placed.message(&n.into()).key("k"))).await.unwrap();
    bus.drain().await.unwrap();
    let mut all = numbers(&ours.all());
    assert!((1..100).contains(&all.len()));
    for message in theirs.take(100 - all.len()).collect::<Vec<_>>().await {
        assert_eq!(message.headers.unwrap().get("Craftgo-Key").unwrap().as_str(), "k");
        all.push(serde_json::from_slice(&message.payload).unwrap());
    }
    all.sort();
    assert_eq!(all, Vec::from_iter(0..100));

    let (count, mut headers) = (ours.all().len(), HeaderMap::new());
    headers.insert("Craftgo-Key", "theirs");
    nats.client.publish_with_headers("orders.Placed", headers, "1".into()).await.unwrap();
    assert_eq!(ours.at_least(count + 1).await[count].key(), Some("theirs"));
}

#[tokio::test]
async fn an_outage_fails_publishes_shows_in_health_and_passes() {
    let mut nats = Nats::empty().await;
    let bus = bus(&nats).await;
    let seen = listen(&bus, LEDGER).await;
    nats.server.process.kill();
    assert!(Placed.publish(&bus, &json!(1)).await.is_err());
    eventually("health tells", async || !bus.health().is_ready()).await;
    nats.server.restart().await;
    eventually("health recovers", async || bus.health().is_ready()).await;
    Placed.publish(&bus, &json!(2)).await.unwrap();
    seen.until(|seen| numbers(seen).contains(&2)).await;
    bus.shutdown().await.unwrap();
}
