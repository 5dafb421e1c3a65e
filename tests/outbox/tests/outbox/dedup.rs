//! The deduplication middleware, on each of its stores, and `.caused_by()`.

use std::time::Duration;

use craft_runtime::middleware::Dedup;
use craft_runtime::testing::Seen;
use craft_runtime::transport::Redis;
use craft_runtime::{Bus, ContractExt, Event, Failure, Group};
use craft_test_support::{RedisServer, eventually};
use tokio::time::sleep;

use crate::contracts::{Filed, Noted, note};

const MOMENT: Duration = Duration::from_millis(5);
const LEASE: Duration = Duration::from_secs(2);
const READERS: Group =
    Group::new("readers").lease(LEASE).retry_backoff(MOMENT, MOMENT).redelivery_delays(&[MOMENT]);

/// A replica with a broker of its own, so that a test decides which gets an event.
async fn replica<F: Future<Output = Result<(), Failure>> + Send + 'static>(
    dedup: &Dedup,
    group: Group,
    handler: impl FnOnce(Event<String>) -> F + Clone + Send + Sync + 'static,
) -> Bus {
    let bus = Bus::builder("notary").middleware(dedup.clone()).memory();
    Noted.subscribe(&bus, group, handler).unwrap();
    bus.start().await.unwrap();
    bus
}

async fn recording(dedup: &Dedup, group: Group, seen: &Seen<String>) -> Bus {
    let seen = seen.clone();
    replica(dedup, group, async move |event| Ok(_ = seen.push(event.into_payload()))).await
}

async fn deliver(bus: &Bus, number: u32, dedup_id: impl ToString) {
    bus.publish(note(number).dedup_id(dedup_id)).await.unwrap();
    bus.drain().await.unwrap();
}

async fn on_redis(url: &str) -> Dedup {
    Dedup::redis(&Redis::connect(url).await.unwrap())
}

async fn a_repeat_is_skipped_in_its_group_alone(dedup: Dedup) {
    let seen = Seen::new();
    let bus = recording(&dedup, READERS, &seen).await;
    deliver(&bus, 1, "x").await;
    deliver(&bus, 2, "x").await;
    deliver(&bus, 3, "y").await;
    deliver(&recording(&dedup, READERS, &seen).await, 4, "x").await;
    deliver(&recording(&dedup, Group::new("others"), &seen).await, 5, "x").await;
    assert_eq!(seen.all(), ["1", "3", "5"]);
}

async fn only_success_marks_an_event(dedup: Dedup) {
    let runs = Seen::new();
    let sink = runs.clone();
    let group = READERS.timeout(Duration::from_secs(2));
    let bus = replica(&dedup, group, async move |_| match sink.push(()) {
        1 => Err(Failure::retryable("not yet")),
        2 => panic!("not yet"),
        3 => std::future::pending().await,
        4 => Err(Failure::permanent("not this one")),
        _ => Ok(()),
    })
    .await;
    for number in 0..3 {
        deliver(&bus, number, "x").await;
    }
    assert_eq!((runs.all().len(), bus.dead_letters("notes").await.unwrap().len()), (5, 1));
}

async fn a_running_event_keeps_other_replicas_out_past_its_lease(dedup: Dedup) {
    let seen = Seen::new();
    let sink = seen.clone();
    let slow = replica(&dedup, READERS, async move |_| {
        sink.push(String::from("slow"));
        sleep(LEASE * 2).await;
        Ok(())
    })
    .await;
    let other = recording(&dedup, READERS.max_deliveries(1), &seen).await;
    tokio::join!(deliver(&slow, 1, "x"), async {
        seen.at_least(1).await;
        deliver(&other, 2, "x").await;
    });
    assert_eq!(seen.all(), ["slow"]);
    assert!(other.dead_letters("notes").await.unwrap().is_empty());
}

async fn an_event_runs_again_after_a_crash_in_its_handler(dedup: Dedup) {
    let (seen, doomed) = (Seen::new(), dedup.clone());
    let sink = seen.clone();
    // Dropping a runtime ends its tasks where they stand, with no release.
    let crash = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let started = sink.clone();
            let bus = replica(&doomed, READERS, async move |_| {
                started.push(String::from("crashed"));
                std::future::pending().await
            });
            bus.await.publish(note(1).dedup_id("x")).await.unwrap();
            sink.at_least(1).await;
        });
    };
    tokio::task::spawn_blocking(crash).await.unwrap();
    deliver(&recording(&dedup, READERS, &seen).await, 2, "x").await;
    assert_eq!(seen.all(), ["crashed", "2"]);
}

async fn a_mark_expires(dedup: Dedup) {
    let seen = Seen::new();
    let bus = recording(&dedup.retention(Duration::from_millis(50)), READERS, &seen).await;
    eventually("the event runs again", async || {
        deliver(&bus, 1, "x").await;
        seen.all().len() > 1
    })
    .await;
}

async fn follow_ups_deduplicate_too(dedup: Dedup) {
    let bus = Bus::builder("notary").middleware(dedup).memory();
    let (publisher, runs, filed) = (bus.clone(), Seen::new(), Seen::new());
    let follow_up = async move |event: Event<String>| {
        for number in ["1", "2"] {
            Filed.publish(&publisher, &number.into()).caused_by(&event).await?;
        }
        if runs.push(()) < 6 { Err(Failure::retryable("after publishing")) } else { Ok(()) }
    };
    let sink = filed.clone();
    let file = async move |event: Event<String>| {
        Ok(_ = sink.push(format!("{} of {}", *event, event.correlation_id())))
    };
    Noted.subscribe(&bus, READERS, follow_up).unwrap();
    Filed.subscribe(&bus, Group::new("clerks"), file).unwrap();
    bus.start().await.unwrap();
    for workflow in ["a", "b"] {
        bus.publish(note(0).correlation_id(workflow)).await.unwrap();
        bus.drain().await.unwrap();
    }
    assert_eq!(filed.all(), ["1 of a", "2 of a", "1 of b", "2 of b"]);
}

macro_rules! on_each_store {
    ($($case:ident),+ $(,)?) => {$(
        mod $case {
            #[tokio::test]
            async fn in_memory() {
                super::$case(super::Dedup::memory()).await;
            }

            #[tokio::test]
            async fn on_redis() {
                let redis = super::RedisServer::start().await;
                super::$case(super::on_redis(&redis.url()).await).await;
            }
        }
    )+};
}

on_each_store!(
    a_repeat_is_skipped_in_its_group_alone,
    only_success_marks_an_event,
    a_running_event_keeps_other_replicas_out_past_its_lease,
    an_event_runs_again_after_a_crash_in_its_handler,
    a_mark_expires,
    follow_ups_deduplicate_too,
);

#[tokio::test]
async fn the_group_pauses_while_redis_is_down() {
    let (mut redis, seen) = (RedisServer::start().await, Seen::new());
    let bus = recording(&on_redis(&redis.url()).await, READERS.max_deliveries(1), &seen).await;
    redis.process.kill();
    bus.publish(note(1)).await.unwrap();
    eventually("the group pauses", async || !bus.health().is_ready()).await;
    assert!(seen.all().is_empty());
    redis.restart().await;
    bus.drain().await.unwrap();
    assert_eq!(seen.all(), ["1"]);
}

#[tokio::test]
async fn marks_spread_over_a_cluster_under_the_prefix() {
    let mut nodes = Vec::new();
    for slots in ["0 8191", "8192 16383"] {
        let port = craft_test_support::free_port();
        let node =
            RedisServer::start_with(&format!("cluster-enabled yes\ncluster-port {port}")).await;
        node.run::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}")).await;
        nodes.push((node, port));
    }
    let [(first, _), (second, bus_port)] = &nodes[..] else { unreachable!() };
    first.run::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {bus_port}", second.port)).await;
    for node in [first, second] {
        let formed = async || node.run::<String>("CLUSTER INFO").await.contains("state:ok");
        eventually("the cluster has formed", formed).await;
    }
    let (dedup, seen) = (on_redis(&format!("{}?prefix=shop", first.url())).await, Seen::new());
    let bus = recording(&dedup, READERS, &seen).await;
    for number in 0..80 {
        deliver(&bus, number, number % 40).await;
    }
    assert_eq!(seen.all().len(), 40);
    for node in [first, second] {
        assert!(!node.run::<Vec<String>>("KEYS shop:dedup:*").await.is_empty());
    }
}
