//! Share groups, on the mock with its defaults: a lock of 30 seconds and 5 deliveries.

use std::sync::Arc;
use std::time::{Duration, Instant};

use craft_runtime::prelude::*;
use craft_runtime::testing::Seen;
use craft_runtime::{Reason, Start};
use craft_test_support::eventually;

use crate::cluster::Cluster;
use crate::gate::{Gate, replace};
use crate::ticks::{TOPIC, Tick, listen, once_each, publish, reason, runs, succeed};

const DELAY: Duration = Duration::from_millis(300);
const JOBS: Group = Group::new("jobs")
    .share()
    .start(Start::New)
    .max_deliveries(4)
    .timeout(Duration::from_secs(10))
    .redelivery_delays(&[DELAY])
    .retries(0)
    .concurrency(4);
/// Published until the group gets one, since the broker fixes its start only once it has joined.
const PROBE: u32 = u32::MAX;

/// A joined replica, and the ticks other than probes that it gets.
async fn worker<F>(
    bus: &Bus,
    outcome: impl FnOnce(Event<u32>) -> F + Clone + Send + Sync + 'static,
) -> Seen<Event<u32>>
where
    F: Future<Output = Result<(), Failure>> + Send + 'static,
{
    let ticks = Seen::new();
    let record = ticks.clone();
    let all = listen(bus, JOBS, move |tick| async move {
        if *tick == PROBE {
            return Ok(());
        }
        record.push(tick.clone());
        outcome(tick).await
    });
    let all = all.await;
    eventually("the replica has joined", async || {
        Tick.publish(bus, &PROBE).await.unwrap();
        tokio::time::sleep(Duration::from_millis(200)).await;
        !all.all().is_empty()
    })
    .await;
    ticks
}

#[tokio::test(flavor = "multi_thread")]
async fn the_dispositions_are_accept_release_and_reject() {
    let cluster = Cluster::mock(&[TOPIC], 1);
    let bus = cluster.bus().await;
    let seen = worker(&bus, async |tick| match (*tick, tick.attempt()) {
        (1, 1) | (2, _) => Err("not yet".into()),
        (3, _) => Err(Failure::permanent("never")),
        _ => Ok(()),
    });
    let (seen, started) = (seen.await, Instant::now());
    publish(&bus, 0..4).await;
    seen.at_least(8).await;
    assert!(started.elapsed() >= DELAY * 3);
    bus.shutdown().await.unwrap();

    let expected = [(0, 1), (1, 1), (1, 2), (2, 1), (2, 2), (2, 3), (2, 4), (3, 1)];
    assert_eq!(runs(&seen.all()), expected);
    // Whatever was not accepted or rejected would come before this.
    let next = cluster.bus().await;
    assert!(worker(&next, succeed).await.all().is_empty());
    let letters = next.dead_letters(TOPIC).await.unwrap();
    let ends: Vec<_> = letters.iter().map(|it| (&it.event[..], it.reason, it.attempts)).collect();
    assert_eq!(ends, [(&b"3"[..], Reason::Permanent, 1), (b"2", Reason::MaxAttemptsExceeded, 4)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_dead_letter_is_written_before_the_broker_drops_the_event() {
    let cluster = Cluster::mock(&[TOPIC], 1);
    let bus = cluster.bus().await;
    // It spends no attempt of craft's, but the broker counts every delivery.
    let seen = worker(&bus, async |_| Err(Failure::redeliver_after(Duration::ZERO))).await;
    publish(&bus, 7..8).await;
    eventually("it is written", async || !bus.dead_letters(TOPIC).await.unwrap().is_empty()).await;
    let [letter] = &bus.dead_letters(TOPIC).await.unwrap()[..] else { panic!("not one letter") };
    assert!(letter.error.contains("delivery limit"), "{}", letter.error);
    assert_eq!((&letter.event[..], letter.attempts, seen.all().len()), (&b"7"[..], 4, 4));
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_shutdown_leaves_goes_to_the_next_replica() {
    let cluster = Cluster::mock(&[TOPIC], 1);
    let builder = Bus::builder("tests").shutdown_timeout(Duration::from_millis(100));
    let first = builder.connect(&cluster.url()).await.unwrap();
    let stuck = worker(&first, |_| std::future::pending()).await;
    publish(&first, 0..50).await;
    stuck.at_least(1).await;
    first.shutdown().await.unwrap_err();

    let second = cluster.bus().await;
    let seen = listen(&second, JOBS, succeed).await;
    let is_tick = |tick: &&Event<u32>| ***tick != PROBE;
    let all = seen.until(|ticks| ticks.iter().filter(is_tick).count() == 50).await;
    assert!(runs(&all).iter().take(50).map(|(n, _)| *n).eq(0..50));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_event_does_not_start_once_its_lock_has_expired() {
    let cluster = Cluster::mock(&[TOPIC], 1);
    let bus = cluster.bus_with("share_lock=11s&linger.ms=50").await;
    let seen = worker(&bus, async |tick| {
        tokio::time::sleep(Duration::from_secs(if tick.attempt() == 1 { 7 } else { 0 })).await;
        Ok(())
    });
    let seen = seen.await;
    bus.publish_all((0..3).map(|n| Tick.message(&n).key("one"))).await.unwrap();
    assert_eq!(runs(&seen.at_least(3).await), [(0, 1), (1, 1), (2, 2)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_share_group_and_a_classic_one_live_on_one_bus() {
    let (cluster, classic) = (Cluster::mock(&[TOPIC], 1), Seen::new());
    let (bus, record) = (cluster.bus().await, classic.clone());
    Tick.subscribe(&bus, crate::ticks::group("classic"), move |tick| async move {
        record.push(*tick);
        Ok(())
    })
    .unwrap();
    let shared = worker(&bus, succeed).await;
    publish(&bus, 0..500).await;
    assert_eq!(runs(&shared.at_least(500).await), once_each(0..500));
    classic.until(|numbers| numbers.contains(&499)).await;
    eventually("drain says that it cannot tell", async || {
        bus.drain().await.is_err_and(|error| error.to_string().contains("share group jobs"))
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn settings_that_it_cannot_honour_are_refused_together() {
    let cluster = Cluster::mock(&[TOPIC], 1);
    let start = async |group: Group, options: &str| {
        let bus = cluster.bus_with(options).await;
        Tick.subscribe(&bus, group, succeed).unwrap();
        bus.start().await.map_err(|error| error.to_string())
    };
    let refusal = start(Group::new("jobs").share().ordered(), "").await.unwrap_err();
    for cure in ["`ordered()`", "max_deliveries(4)", "`timeout` (300s)", "start(Start::New)"] {
        assert!(refusal.contains(cure), "{refusal}");
    }
    let patient = JOBS.max_deliveries(9).timeout(Duration::from_secs(50)).start(Start::Oldest);
    start(patient, "share_deliveries=10&share_lock=1m&share_start=earliest").await.unwrap();
    let foreign = start(JOBS, "isolation.level=read_committed").await.unwrap_err();
    assert!(foreign.contains("`isolation.level` is not applicable"), "{foreign}");
}

#[tokio::test(flavor = "multi_thread")]
async fn health_shows_an_outage_and_the_group_goes_on_after_it() {
    let cluster = Cluster::mock(&[TOPIC], 1);
    let bus = cluster.bus_with("timeout=4s").await;
    let seen = worker(&bus, succeed).await;
    // Past the time after which a replica without a partition is reported.
    tokio::time::sleep(Duration::from_secs(12)).await;
    cluster.control(|mock| mock.broker_down(-1).unwrap());
    eventually("health shows it", async || !bus.health().is_ready()).await;
    cluster.control(|mock| mock.broker_up(-1).unwrap());
    publish(&bus, 0..10).await;
    assert!(runs(&seen.at_least(10).await).iter().map(|(n, _)| *n).eq(0..10));
    eventually("the bus is ready again", async || bus.health().is_ready()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn health_shows_a_broker_without_share_groups() {
    // Takes ShareGroupHeartbeat, key 76, off the list of what the broker speaks.
    let rewrite = |_, reply: &mut [u8]| replace(reply, b"\0\x4c\0\x01\0\x01", b"\0\x4c\0\0\0\0");
    let gate = Gate { rewrite: Some(Arc::new(rewrite)), ..Gate::default() };
    let (_cluster, address) = gate.open(&[TOPIC]).await;
    let bus = Bus::connect("tests", &format!("kafka://{address}?timeout=4s")).await.unwrap();
    listen(&bus, JOBS, succeed).await;
    eventually("health says why", async || reason(&bus).contains("Kafka 4.2")).await;
}
