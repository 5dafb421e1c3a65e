//! The testing kit says what the engine would do, and does not wait for it.

use std::time::Duration;

use craft_runtime::prelude::*;
use craft_runtime::testing::{Outcome, Seen, TestBus, TestEvent, event, json_event};
use craft_runtime::{Disposition, Format, Reason, middleware};

craft_runtime::include_design!();

const HOUR: Duration = Duration::from_hours(1);
/// A test that sat through these pauses would never end.
const LEDGER: Group = Group::new("ledger").retry_backoff(HOUR, HOUR);

fn order() -> orders::OrderPlaced {
    orders::OrderPlaced { order_id: "order-7".into(), total: 4200 }
}

fn placed() -> TestEvent<orders::Placed> {
    event(orders::Placed, &order())
}

fn service(group: Group, verdict: fn() -> Result<(), Failure>) -> TestBus {
    let bus = TestBus::new("billing");
    orders::Placed.subscribe(&bus, group, async move |_| verdict()).unwrap();
    bus
}

#[tokio::test]
async fn each_verdict_has_its_outcome() {
    let back = |attempt, delay| Outcome::HandedBack { attempt, delay };
    let cases: [(fn() -> _, _, _); 8] = [
        (|| Ok(()), Outcome::Processed, 1),
        (|| Err(Failure::discard("a test order")), Outcome::Skipped, 1),
        (|| Err(Failure::permanent("empty")), Outcome::DeadLettered(Reason::Permanent), 1),
        (|| Err(Failure::retryable("slow")), back(2, Duration::from_secs(10)), 4),
        (|| panic!("a bug"), back(2, Duration::from_secs(10)), 4),
        (|| Err(Failure::redeliver_after(HOUR)), back(1, HOUR), 1),
        (|| Err(Failure::redeliver_after(Duration::ZERO)), back(1, Duration::ZERO), 1),
        (|| Err(Failure::unavailable("the database is down")), Outcome::Paused, 1),
    ];
    for group in [LEDGER, LEDGER.ordered()] {
        for (verdict, outcome, runs) in cases {
            let result = service(group, verdict).dispatch(placed()).await;
            assert_eq!((result.outcome(), result.of(group).runs), (outcome, runs));
            assert_eq!(result.of(group).error.is_none(), outcome == Outcome::Processed);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_attempt_picks_the_delay_and_the_last_one_dead_letters() {
    let bus = service(LEDGER, || Err(Failure::retryable("slow")));
    let fourth = bus.dispatch(placed().attempt(4)).await;
    assert_eq!(fourth.outcome(), Outcome::HandedBack { attempt: 5, delay: HOUR });
    assert_eq!(fourth.dead_letters, []);

    let last = bus.dispatch(placed().attempt(5).id("e-1").key("k").header("tenant", "north")).await;
    assert_eq!(last.outcome(), Outcome::DeadLettered(Reason::MaxAttemptsExceeded));
    let letter = &last.dead_letters[0];
    assert_eq!((&*letter.group, letter.attempts, &*letter.error), ("ledger", 5, "slow"));
    let kept = letter.message().unwrap();
    assert_eq!((kept.id(), kept.key(), kept.header("tenant")), ("e-1", Some("k"), Some("north")));
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_hangs_meets_its_timeout() {
    let bus = TestBus::new("billing");
    orders::Placed.subscribe(&bus, LEDGER, |_| std::future::pending()).unwrap();
    let outcome = bus.dispatch(placed()).await.outcome();
    assert!(matches!(outcome, Outcome::HandedBack { attempt: 2, .. }), "{outcome:?}");
}

#[tokio::test]
async fn a_bad_payload_is_dead_lettered_in_either_format() {
    for format in [Format::Envelope, Format::Bare] {
        let bus = TestBus::with(Bus::builder("billing").format(format));
        orders::Placed.subscribe(&bus, LEDGER, async |_| Ok(())).unwrap();
        for json in [r#"{"orderId": "order-7", "total": -1}"#, "{not json", ""] {
            let result = bus.dispatch(json_event(orders::Placed, json)).await;
            assert_eq!(result.outcome(), Outcome::DeadLettered(Reason::DeserializationFailed));
        }
    }
}

#[tokio::test]
async fn middleware_runs_once_and_can_change_the_outcome() {
    let seen = Seen::new();
    let noted = seen.clone();
    let strict = middleware::from_fn(move |message, next| async move {
        noted.push(next.listener().group());
        next.run(message).await.map_err(|failure| failure.with_disposition(Disposition::Reject))
    });
    let bus = TestBus::with(Bus::builder("billing").middleware(strict));
    orders::Placed.subscribe(&bus, LEDGER, async |_| Err(Failure::retryable("slow"))).unwrap();
    assert_eq!(bus.dispatch(placed()).await.outcome(), Outcome::DeadLettered(Reason::Permanent));
    assert_eq!(seen.all(), ["ledger"]);
}

#[tokio::test]
async fn a_replay_is_skipped_by_the_other_groups() {
    let (bus, audit) = (service(LEDGER, || Ok(())), Group::new("audit"));
    bus.subscribe_raw(orders::Placed::TOPIC, audit, async |_| Ok(())).unwrap();
    assert_eq!(bus.dispatch(placed()).await.outcome(), Outcome::Processed);
    let result = bus.dispatch(placed().replayed_to(LEDGER)).await;
    assert_eq!(result.of(LEDGER).outcome, Outcome::Processed);
    assert_eq!((result.of(audit).outcome, result.of(audit).runs), (Outcome::Skipped, 0));
}

#[tokio::test]
#[should_panic(expected = "no group reads the topic \"orders.Placed\"")]
async fn dispatching_to_nobody_is_a_mistake() {
    TestBus::new("billing").dispatch(placed()).await;
}

#[tokio::test]
async fn a_chain_of_services_keeps_ids_across_formats() {
    let shop = TestBus::with(Bus::builder("shop").format(Format::Bare));
    let (billing, seen) = (TestBus::new("billing"), Seen::new());
    let noted = seen.clone();
    let note = async move |order| {
        noted.push(order);
        Ok(())
    };
    orders::Placed.subscribe(&billing, LEDGER, note).unwrap();

    let sent = orders::Placed.publish(&shop, &order()).key("k").dedup_id("d").await.unwrap();
    orders::Booked.publish(&shop, &orders::OrderBooked { order_id: "a".into() }).await.unwrap();
    assert_eq!(shop.feed(&[&billing]).await.len(), 1);
    assert!(shop.feed(&[&billing]).await.is_empty());
    billing.dispatch(&shop.published(orders::Placed)[0]).await;

    assert_eq!((seen.all().len(), shop.all_published().len()), (2, 2));
    for got in seen.all() {
        assert_eq!((got.id(), got.source(), got.key()), (sent.id(), "shop", Some("k")));
        assert_eq!((got.message().dedup_id(), &*got), (Some("d"), &order()));
    }
}

#[tokio::test]
async fn a_started_test_bus_is_a_working_bus() {
    let bus = service(LEDGER, || Err(Failure::permanent("empty")));
    bus.start().await.unwrap();
    bus.set_broker_down(true);
    orders::Placed.publish(&bus, &order()).await.unwrap_err();
    bus.set_broker_down(false);
    orders::Placed.publish(&bus, &order()).await.unwrap();
    bus.drain().await.unwrap();
    assert_eq!(bus.dead_letters(orders::Placed::TOPIC).await.unwrap().len(), 1);
    assert_eq!(bus.all_published().len(), 1);
}
