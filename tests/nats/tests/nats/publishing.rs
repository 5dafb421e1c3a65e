//! Confirmation, deduplication, and what NATS cannot carry.

use craft_runtime::prelude::*;
use craft_runtime::{Format, PublishAllError};
use serde_json::json;

use crate::fixture::async_nats::jetstream::message::PublishMessage;
use crate::fixture::async_nats::jetstream::stream::{Config, DiscardPolicy};
use crate::fixture::*;

async fn stored(nats: &Nats) -> u64 {
    nats.stream().await.cached_info().state.messages
}

#[tokio::test]
async fn publish_reports_what_the_stream_did_not_store() {
    let nats = Nats::empty().await;
    let config = stream_config(STREAM, &["orders.>"]);
    let small = Config { max_messages: 2, discard: DiscardPolicy::New, ..config };
    nats.context.create_stream(small).await.unwrap();
    let (bus, one) = (nats.bus().await, json!(1));
    let batch =
        [Placed.message(&one), Paid.message(&one), Placed.message(&one), Placed.message(&one)];
    let Err(PublishAllError::Partial { unconfirmed, error, .. }) = bus.publish_all(batch).await
    else {
        panic!("not a partial failure")
    };
    assert_eq!(unconfirmed, [1, 3]);
    assert!(error.is_permanent());
    assert_says(Placed.publish(&bus, &one).await, &["orders.Placed", "maximum messages exceeded"]);
    assert_eq!(stored(&nats).await, 2);
}

#[tokio::test]
async fn publish_fails_in_time_when_the_server_is_silent() {
    let nats = Nats::start().await;
    let bus = nats.bus_with("timeout=2s").await;
    nats.server.process.signal("STOP");
    // A process takes a moment to stop.
    let second = std::time::Duration::from_secs(1);
    while tokio::time::timeout(second, nats.stream_names()).await.is_ok() {}
    assert_says(Placed.publish(&bus, &json!(1)).await, &["did not answer in time"]);
    let batch = (0..10_000).map(|n| Placed.message(&n.into()));
    assert_says(bus.publish_all(batch).await, &["10000 of 10000"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_larger_than_the_window_keeps_its_order() {
    let nats = Nats::start().await;
    nats.place(0..10_000).await;
    let seen = listen(&nats.bus().await, Group::new("ledger")).await;
    assert_eq!(numbers(&seen.at_least(10_000).await), Vec::from_iter(0..10_000));
}

#[tokio::test]
async fn a_dedup_id_counts_within_one_contract_and_major() {
    for format in [Format::Bare, Format::Envelope] {
        let nats = Nats::start().await;
        let bus = Bus::builder("shop").format(format).connect(&nats.server.url()).await.unwrap();
        let seen = listen(&bus, LEDGER).await;
        for n in [json!(1), json!(2)] {
            let batch = [Placed.message(&n), PlacedV2.message(&n), Shipped.message(&n)];
            bus.publish_all(batch.map(|event| event.dedup_id("order-7"))).await.unwrap();
        }
        assert_eq!(stored(&nats).await, 3);
        bus.drain().await.unwrap();
        let [event] = &seen.all()[..] else { panic!("not one event") };
        assert_eq!((event.as_u64(), event.message().dedup_id()), (Some(1), Some("order-7")));
    }
}

#[tokio::test]
async fn without_a_dedup_id_the_event_id_counts() {
    let nats = Nats::start().await;
    let bus = nats.bus().await;
    let seen = listen(&bus, LEDGER).await;
    let published = Placed.publish(&bus, &json!(1)).await.unwrap();
    let again = PublishMessage::build().message_id(published.id());
    assert!(
        nats.context.send_publish(Placed::TOPIC, again).await.unwrap().await.unwrap().duplicate
    );
    assert_eq!(seen.at_least(1).await[0].message().dedup_id(), None);
}

#[tokio::test]
async fn dead_letters_are_not_taken_for_repeats_of_their_event() {
    let nats = Nats::start().await;
    let bus = nats.bus().await;
    Placed
        .subscribe(&bus, Group::new("audit"), |_| async { Err(Failure::permanent("no")) })
        .unwrap();
    reject_all(&bus, LEDGER).await;
    let option = PublishMessage::build().expected_last_sequence(0);
    bus.publish(Placed.message(&json!(1)).dedup_id("order-7").option(option)).await.unwrap();
    bus.drain().await.unwrap();
    let letters = bus.dead_letters(Placed::TOPIC).await.unwrap();
    assert_eq!(
        Vec::from_iter(letters.iter().map(|it| it.dedup_id.as_deref())),
        [Some("order-7"); 2]
    );
}

#[tokio::test]
async fn the_clients_own_options_apply_to_one_publish() {
    let nats = Nats::start().await;
    let bus = nats.bus().await;
    let first =
        || Placed.message(&json!(1)).option(PublishMessage::build().expected_last_sequence(0));
    bus.publish(first()).await.unwrap();
    assert_says(bus.publish(first()).await, &["wrong last sequence"]);
    Placed.publish(&bus, &json!(2)).await.unwrap();
    assert_eq!(stored(&nats).await, 2);
}

#[tokio::test]
async fn what_would_not_arrive_unchanged_is_refused_before_anything_is_sent() {
    let nats = Nats::start().await;
    let (bus, event) = (nats.bus().await, || Placed.message(&json!(1)));
    let cases = [
        (event().key("secret\r\nNats-Rollup: all"), "this key"),
        (event().dedup_id(" secret"), "this dedup id"),
        (event().header("tenant", "secret\u{a0}"), "the header \"tenant\""),
        (event().header("a b", "secret"), "the header \"a b\""),
        (event().header("größe", "secret"), "ASCII"),
        (event().header("Nats-Rollup", "all"), "PublishMessage"),
        (event().header("big", "x".repeat(70_000)), "move the data to the payload"),
        (Placed.message(&json!("x".repeat(1 << 20))), "max_payload"),
    ];
    for (bad, word) in cases {
        let error = bus.publish_all([event(), bad]).await.unwrap_err();
        assert!(!error.to_string().contains("secret"));
        assert_says(Err::<(), _>(error), &["nothing was sent", word]);
    }
    assert_eq!(stored(&nats).await, 0);
}
