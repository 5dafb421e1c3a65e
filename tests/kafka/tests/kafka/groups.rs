//! Classic groups: what is committed, and what rebalances and slow handlers do to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use craft_runtime::Start;
use craft_runtime::admin::Filter;
use craft_runtime::prelude::*;
use craft_runtime::testing::Seen;
use craft_test_support::eventually;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use rdkafka::types::{RDKafkaApiKey as Api, RDKafkaRespErr as Fault};
use rdkafka::{Offset, TopicPartitionList};
use tokio::sync::Barrier;
use tokio::time::sleep;

use crate::cluster::{Cluster, PATIENCE, SESSION};
use crate::gate::Gate;
use crate::ticks::{TOPIC, Tick, group, listen, once_each, publish, reason, runs, succeed};

const HOUR: Duration = Duration::from_hours(1);

#[tokio::test(flavor = "multi_thread")]
async fn the_commit_stops_at_the_lowest_unfinished_offset() {
    let (cluster, gate) = (Cluster::with(&[TOPIC], 1).await, Seen::new());
    let (bus, opened) = (cluster.bus().await, gate.clone());
    publish(&bus, 0..5).await;
    listen(&bus, group("gap").concurrency(5), move |tick| async move {
        if *tick == 2 {
            opened.at_least(1).await;
        }
        Ok(())
    })
    .await;
    eventually("all but one are noted as done", async || {
        let commit = cluster.committed("gap", TOPIC, 0);
        commit.is_some_and(|(offset, note)| offset == 2 && note.contains(" 1h1,2d"))
    })
    .await;
    gate.push(());
    cluster.commit_reaches("gap", TOPIC, 0, 5).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_offset_is_committed_before_its_dead_letter_is_confirmed() {
    let cluster = Cluster::mock(&[TOPIC], 1);
    let bus = cluster.bus_with("message.timeout.ms=1000").await;
    cluster.control(|mock| mock.partition_leader("craft-test.Tick.dlq", 0, None).unwrap());
    publish(&bus, 0..3).await;
    let verdict = async |tick: Event<u32>| match *tick {
        0 => Err(Failure::permanent("never")),
        _ => Ok(()),
    };
    listen(&bus, group("letter"), verdict).await.at_least(3).await;
    eventually("health says why", async || reason(&bus).contains("dead letters")).await;
    assert_eq!(cluster.committed("letter", TOPIC, 0).unwrap().0, 0);

    cluster.control(|mock| mock.partition_leader("craft-test.Tick.dlq", 0, Some(1)).unwrap());
    cluster.commit_reaches("letter", TOPIC, 0, 3).await;
    assert_eq!(bus.dead_letters(TOPIC).await.unwrap().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_done_behind_a_waiting_event_does_not_come_again() {
    let cluster = Cluster::with(&[TOPIC], 1).await;
    let (first, waiting) = (cluster.bus().await, group("behind").redelivery_delays(&[HOUR]));
    publish(&first, 0..2000).await;
    let flaky = async |tick: Event<u32>| match tick.is_multiple_of(20) {
        true => Err("not yet".into()),
        false => Ok(()),
    };
    listen(&first, waiting, flaky).await.at_least(2000).await;
    first.shutdown().await.unwrap();

    let second = cluster.bus().await;
    publish(&second, 2000..2001).await;
    let seen = listen(&second, waiting, succeed).await;
    assert_eq!(runs(&seen.at_least(1).await), [(2000, 1)]);
    assert_eq!(second.health().groups[0].in_flight.min(100), 100);
}

#[tokio::test(flavor = "multi_thread")]
async fn more_waiting_events_than_a_commit_can_note_are_repeated_not_lost() {
    let cluster = Cluster::with(&[TOPIC], 1).await;
    let waiting = group("many").concurrency(32).redelivery_delays(&[Duration::from_secs(8)]);
    let first = cluster.bus().await;
    publish(&first, 0..3000).await;
    let flaky = async |tick: Event<u32>| match tick.is_multiple_of(2) {
        true => Err("not yet".into()),
        false => Ok(()),
    };
    listen(&first, waiting.max_deliveries(100), flaky).await.at_least(3000).await;
    first.shutdown().await.unwrap();
    let (offset, note) = cluster.committed("many", TOPIC, 0).unwrap();
    assert!(offset == 0 && (3000..=4096).contains(&note.len()), "{offset} {note}");

    let second = cluster.bus().await;
    let seen = listen(&second, waiting, succeed).await;
    second.drain().await.unwrap();
    let failed = runs(&seen.all()).into_iter().map(|(n, _)| n).filter(|n| n % 2 == 0);
    assert!(failed.eq((0..3000).step_by(2)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_late_outcome_from_an_earlier_assignment_commits_nothing() {
    let (cluster, gate, calls) = (Cluster::mock(&[TOPIC], 1), Seen::new(), Seen::new());
    let (bus, opened) = (cluster.bus().await, gate.clone());

    bus.publish_all((0..2).map(|n| Tick.message(&n))).await.unwrap();
    let ended = calls.clone();
    // Each run of tick 0 ends when the test opens the gate for it.
    let seen = listen(&bus, group("stale").concurrency(4), move |tick| async move {
        if *tick == 0 {
            opened.at_least(tick.attempt() as usize).await;
            ended.push(());
        }
        Ok(())
    })
    .await;
    seen.at_least(2).await;
    let expelled = [Fault::RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID];
    cluster.control(move |mock| mock.request_errors(Api::Heartbeat, &expelled));
    eventually("health says why", async || reason(&bus).contains("lost its membership")).await;
    seen.until(|ticks| runs(ticks).contains(&(0, 2))).await;
    eventually("the bus is ready again", async || bus.health().is_ready()).await;

    gate.push(());
    calls.at_least(1).await;
    publish(&bus, 2..3).await;
    eventually("a later event is noted as done", async || {
        let (offset, note) = cluster.committed("stale", TOPIC, 0).unwrap();
        assert_eq!(offset, 0);
        note.contains("2d")
    })
    .await;
    gate.push(());
    cluster.commit_reaches("stale", TOPIC, 0, 3).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_handler_slower_than_the_poll_interval_keeps_its_membership() {
    // More than is read ahead, so that the partition is paused and resumed.
    const COUNT: u32 = 10_000;
    let cluster = Cluster::with(&[TOPIC], 1).await;
    let bus = cluster.bus_with("max.poll.interval.ms=6000").await;
    publish(&bus, 0..COUNT).await;
    let slow = async |tick: Event<u32>| {
        if *tick == 0 {
            sleep(Duration::from_secs(9)).await;
        }
        Ok(())
    };
    let seen = listen(&bus, group("slow"), slow).await;
    bus.drain().await.unwrap();
    assert!(seen.all().iter().map(|tick| (**tick, tick.attempt())).eq(once_each(0..COUNT)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pause_loses_nothing_of_partitions_that_were_fetched_and_not_yet_read() {
    const COUNT: u32 = 24_000;
    let (cluster, gate) = (Cluster::with(&[TOPIC], 4).await, Seen::new());
    let (bus, opened) = (cluster.bus().await, gate.clone());
    publish(&bus, 0..COUNT).await;
    let seen = listen(&bus, group("paused"), move |_| async move {
        opened.at_least(1).await;
        Ok(())
    })
    .await;
    seen.at_least(1).await;
    // Nothing shows the pause, which comes a quarter of a second after the read-ahead is full.
    sleep(Duration::from_secs(2)).await;
    gate.push(());
    bus.drain().await.unwrap();
    assert!(runs(&seen.all()) == once_each(0..COUNT));
}

#[tokio::test(flavor = "multi_thread")]
async fn one_partition_runs_many_keys_at_once() {
    let (cluster, all) = (Cluster::with(&[TOPIC], 1).await, Arc::new(Barrier::new(32)));
    let bus = cluster.bus().await;
    publish(&bus, 0..320).await;
    let seen = listen(&bus, group("wide").concurrency(32), move |tick| async move {
        if *tick < 32 {
            all.wait().await;
        }
        Ok(())
    });
    assert_eq!(runs(&seen.await.at_least(320).await), once_each(0..320));
    cluster.commit_reaches("wide", TOPIC, 0, 320).await;
}

/// Lets a replica join and another leave under load. Says whether each tick ran just once.
async fn hand_over_in_order(cluster: &Cluster, url: &str) -> bool {
    let (group, all) = (group("handover").ordered().concurrency(4), Seen::new());
    let replica = async || {
        let (bus, all) = (Bus::connect("tests", url).await.unwrap(), all.clone());
        let handler = move |tick| async move {
            sleep(Duration::from_millis(20)).await;
            all.push(tick);
            Ok(())
        };
        let seen = listen(&bus, group, handler).await;
        (bus, seen)
    };
    let (publisher, mut next) = (cluster.bus().await, 0);
    let mut publish_until_seen_by = async |seen: &Seen<_>| {
        while seen.all().len() < 20 {
            let numbers = next..next + 20;
            publisher.publish_all(numbers.map(|n| Tick.message(&n).key(n % 40))).await.unwrap();
            next += 20;
            assert!(next < 15_000, "the replica gets no partition");
            sleep(Duration::from_millis(100)).await;
        }
    };
    let (first, seen) = replica().await;
    publish_until_seen_by(&seen).await;
    let (second, seen) = replica().await;
    publish_until_seen_by(&seen).await;
    first.shutdown().await.unwrap();
    second.drain().await.unwrap();

    // A key may step back, but it never skips.
    let mut expected = Vec::from_iter(0..40);
    for tick in all.all() {
        let expected = &mut expected[*tick as usize % 40];
        assert!(*tick <= *expected, "{} was handled before {expected}", *tick);
        *expected = *tick + 40;
    }
    assert!(expected.iter().all(|following| *following >= next));
    runs(&all.all()) == once_each(0..next)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rebalance_loses_nothing_and_keeps_order() {
    let cluster = Cluster::with(&[TOPIC], 4).await;
    // It may repeat events: the mock refuses commits while members rejoin, the last one too.
    hand_over_in_order(&cluster, &cluster.url()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rebalance_under_kip_848_repeats_nothing_either() {
    let cluster = Cluster::mock(&[TOPIC], 4);
    let url = format!("kafka://{}?group.protocol=consumer", cluster.servers);
    assert!(hand_over_in_order(&cluster, &url).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replica_without_a_partition_stands_by() {
    let cluster = Cluster::with(&[TOPIC], 1).await;
    let buses = [cluster.bus().await, cluster.bus().await];
    for bus in &buses {
        listen(bus, group("spare"), succeed).await;
    }
    eventually("one of the two stands by", async || {
        let health = buses.each_ref().map(Bus::health);
        let standing_by = health.iter().filter(|health| health.groups[0].standing_by).count();
        standing_by == 1 && health.iter().all(|health| health.is_ready())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn health_shows_an_outage_and_the_group_goes_on_after_it() {
    let cluster = Cluster::mock(&[TOPIC], 2);
    let bus = cluster.bus_with("timeout=5s").await;
    let seen = listen(&bus, group("outage"), succeed).await;
    publish(&bus, 0..10).await;
    eventually("all is committed", async || bus.drain().await.is_ok()).await;
    cluster.control(|mock| mock.broker_down(-1).unwrap());
    eventually("health shows it", async || !bus.health().is_ready()).await;
    sleep(SESSION).await;
    cluster.control(|mock| mock.broker_up(-1).unwrap());
    publish(&bus, 10..20).await;
    let numbers = runs(&seen.at_least(20).await).into_iter().map(|(n, _)| n);
    assert!(numbers.eq(0..20));
    eventually("the bus is ready again", async || bus.health().is_ready()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_join_is_shown_with_its_cure() {
    let cluster = Cluster::mock(&[TOPIC], 1);
    let refusals = [Fault::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED; 100];
    cluster.control(move |mock| mock.request_errors(Api::JoinGroup, &refusals));
    let bus = cluster.bus().await;
    listen(&bus, group("denied"), succeed).await;
    eventually("health says why", async || reason(&bus).contains("ACLs")).await;
    cluster.control(|mock| mock.clear_request_errors(Api::JoinGroup));
    eventually("the bus is ready", async || bus.health().is_ready()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_start_holds_even_if_the_first_replica_never_joined() {
    let (cluster, new) = (Cluster::mock(&[TOPIC], 2), group("new").start(Start::New));
    let stalls = [Fault::RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS; 100];
    cluster.control(move |mock| mock.request_errors(Api::JoinGroup, &stalls));
    let first = cluster.bus().await;
    publish(&first, 0..10).await;
    listen(&first, new, succeed).await;
    first.shutdown().await.unwrap();
    cluster.control(|mock| mock.clear_request_errors(Api::JoinGroup));
    publish(&first, 10..20).await;

    let second = cluster.bus().await;
    let seen = listen(&second, new, succeed).await;
    second.drain().await.unwrap();
    assert_eq!(runs(&seen.all()), once_each(10..20));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_start_waits_for_a_coordinator_that_is_not_ready() {
    let cluster = Cluster::mock(&[TOPIC], 1);
    let bus = cluster.bus().await;
    publish(&bus, 0..10).await;
    let moving = [Fault::RD_KAFKA_RESP_ERR_NOT_COORDINATOR; 5];
    cluster.control(move |mock| mock.request_errors(Api::OffsetFetch, &moving));
    let seen = listen(&bus, group("first").start(Start::New), succeed).await;
    publish(&bus, 10..11).await;
    assert_eq!(runs(&seen.at_least(1).await), [(10, 1)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn it_resumes_where_another_client_committed() {
    let cluster = Cluster::with(&[TOPIC], 1).await;
    let (bus, mut list) = (cluster.bus().await, TopicPartitionList::new());
    publish(&bus, 0..10).await;
    list.add_partition_offset(TOPIC, 0, Offset::Offset(6)).unwrap();
    list.find_partition(TOPIC, 0).unwrap().set_metadata("kgo-8d1c");
    cluster.consumer("inherited").commit(&list, CommitMode::Sync).unwrap();
    let seen = listen(&bus, group("inherited"), succeed).await;
    bus.drain().await.unwrap();
    assert_eq!(runs(&seen.all()), once_each(6..10));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_past_the_end_of_the_log_skips_nothing() {
    let cluster = Cluster::with(&[TOPIC], 1).await;
    let (bus, mut list) = (cluster.bus().await, TopicPartitionList::new());
    publish(&bus, 0..10).await;
    list.add_partition_offset(TOPIC, 0, Offset::Offset(500)).unwrap();
    cluster.consumer("cut").commit(&list, CommitMode::Sync).unwrap();
    let seen = listen(&bus, group("cut"), succeed).await;
    assert_eq!(runs(&seen.at_least(10).await), once_each(0..10));
    cluster.commit_reaches("cut", TOPIC, 0, 10).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_topic_that_ends_in_a_transaction_drains() {
    let cluster = Cluster::with(&[TOPIC], 1).await;
    let producer: FutureProducer = cluster.client().set("transactional.id", "t").create().unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    producer.begin_transaction().unwrap();
    producer.send(FutureRecord::<(), _>::to(TOPIC).payload("7"), PATIENCE).await.unwrap();
    producer.commit_transaction(PATIENCE).unwrap();
    let bus = cluster.bus().await;
    let seen = listen(&bus, group("marker"), succeed).await;
    seen.at_least(1).await;
    tokio::time::timeout(PATIENCE, bus.drain()).await.unwrap().unwrap();
    assert_eq!(runs(&seen.all()), [(7, 1)]);

    // Other clients commit the marker's own offset, so this group never reads a record.
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(TOPIC, 0, Offset::Offset(1)).unwrap();
    cluster.consumer("at-marker").commit(&list, CommitMode::Sync).unwrap();
    let bus = cluster.bus().await;
    listen(&bus, group("at-marker"), succeed).await;
    cluster.commit_reaches("at-marker", TOPIC, 0, 2).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_consumer_that_fails_for_good_is_replaced() {
    const CONSUMER_GROUP_HEARTBEAT: i16 = 68;
    const ERROR_CODE_AT: usize = 10;
    let refusing = Arc::new(AtomicBool::new(false));
    let is_refusing = refusing.clone();
    let refuse_once = move |api, reply: &mut [u8]| {
        if api == CONSUMER_GROUP_HEARTBEAT && is_refusing.swap(false, Ordering::SeqCst) {
            reply[ERROR_CODE_AT] = Fault::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED as u8;
        }
    };
    let gate = Gate { rewrite: Some(Arc::new(refuse_once)), ..Gate::default() };
    let (_cluster, address) = gate.open(&[TOPIC]).await;
    let url = format!("kafka://{address}?group.protocol=consumer");
    let bus = Bus::connect("tests", &url).await.unwrap();
    let seen = listen(&bus, group("fatal").start(Start::New), succeed).await;
    publish(&bus, 0..10).await;
    bus.drain().await.unwrap();
    refusing.store(true, Ordering::SeqCst);
    eventually("health says why", async || reason(&bus).contains("ACLs")).await;
    publish(&bus, 10..20).await;
    let numbers = runs(&seen.at_least(20).await).into_iter().map(|(n, _)| n);
    assert!(numbers.eq(0..20));
    eventually("the bus is ready again", async || bus.health().is_ready()).await;
    bus.shutdown().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replica_whose_instance_id_is_taken_says_so() {
    let cluster = Cluster::mock(&[TOPIC], 1);
    let bus = cluster.bus_with("consumer.group.instance.id=one").await;
    publish(&bus, 0..1).await;
    listen(&bus, group("fenced"), succeed).await.at_least(1).await;
    let fence = [Fault::RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID];
    cluster.control(move |mock| mock.request_errors(Api::Heartbeat, &fence));
    eventually("health says why", async || reason(&bus).contains("`group.instance.id`")).await;
}

/// The mock cannot list groups, so nothing shows whether another would skip the replay.
#[tokio::test(flavor = "multi_thread")]
async fn a_replay_keeps_the_letters_of_a_missing_group_if_groups_cannot_be_listed() {
    let cluster = Cluster::mock(&[TOPIC], 1);
    let (bus, topic) = (cluster.bus().await, format!("{TOPIC}.dlq"));
    let letter = r#"{"dead_lettered_at":"2027-01-02T09:30:00Z","reason":"permanent","error":"",
        "delivery_attempts":1,"consumer_group":"gone","consumer_name":"c",
        "original_topic":"craft-test.Tick","event":7}"#;
    let record = FutureRecord::<(), _>::to(&topic).payload(letter);
    cluster.producer().send(record, PATIENCE).await.unwrap();
    let tally = bus.admin().replay(TOPIC, Filter::all()).await.unwrap();
    assert_eq!((tally.letters, tally.without_group["gone"]), (0, 1));
}
