//! The service's logic, tested with `craft_runtime::testing`: no server and no waiting.

use std::time::Duration;

use ::orders::{LEDGER, RECEIPTS, book, orders, register};
use craft_runtime::Reason;
use craft_runtime::prelude::*;
use craft_runtime::testing::{Outcome, TestBus, event, json_event};

fn order(total: i64) -> orders::OrderPlaced {
    orders::OrderPlaced { order_id: "order-7".into(), total }
}

fn service() -> TestBus {
    let bus = TestBus::new("orders");
    register(&bus).unwrap();
    bus
}

#[tokio::test]
async fn booking_an_order_announces_it() {
    let bus = TestBus::new("orders");
    let placed = event(orders::Placed, &order(4200)).correlation_id("checkout-1");
    placed.call(|order| book(bus.bus(), order)).await.unwrap();

    let booked = bus.published(orders::Booked);
    assert_eq!(booked.len(), 1);
    assert_eq!(booked[0].order_id, order(4200).order_id);
    assert_eq!((booked[0].key(), booked[0].correlation_id()), (Some("order-7"), "checkout-1"));
}

#[tokio::test]
async fn an_empty_order_becomes_a_dead_letter() {
    let bus = service();
    let result = bus.dispatch(event(orders::Placed, &order(0))).await;
    assert_eq!(result.outcome(), Outcome::DeadLettered(Reason::Permanent));
    assert_eq!(result.dead_letters[0].error, "an empty order cannot be booked");
    assert!(bus.published(orders::Booked).is_empty());
}

#[tokio::test]
async fn a_negative_total_is_never_booked() {
    let invalid = json_event(orders::Placed, r#"{"orderId": "order-7", "total": -5}"#);
    let result = service().dispatch(invalid).await;
    assert_eq!(result.outcome(), Outcome::DeadLettered(Reason::DeserializationFailed));
}

#[tokio::test]
async fn an_order_that_cannot_be_announced_comes_again_until_its_last_attempt() {
    let bus = service();
    bus.set_broker_down(true);
    let first = bus.dispatch(event(orders::Placed, &order(4200))).await;
    assert_eq!(first.outcome(), Outcome::HandedBack { attempt: 2, delay: Duration::from_secs(10) });
    let last = bus.dispatch(event(orders::Placed, &order(4200)).attempt(5)).await;
    assert_eq!(last.outcome(), Outcome::DeadLettered(Reason::MaxAttemptsExceeded));
}

#[tokio::test]
async fn an_order_from_the_shop_ends_in_a_receipt() {
    let (shop, service) = (TestBus::new("shop"), service());
    orders::Placed.publish(&shop, &order(990)).await.unwrap();

    let bookings = shop.feed(&[&service]).await;
    assert_eq!(bookings[0].of(LEDGER).outcome, Outcome::Processed);
    let receipts = service.feed(&[&service]).await;
    let mailing = receipts[0].of(RECEIPTS);
    assert_eq!((mailing.outcome, mailing.runs), (Outcome::Processed, 2));
}
