//! What only Redis has: Go's dead letters, side keys, trimming and Cluster.

use std::time::Duration;

use craft_operate_tests::{Broker, TOPIC, accept, order, reject, totals};
use craft_runtime::admin::{AdminError, Filter, Scope, Since};
use craft_runtime::{Failure, Group, Message, Reason, Timestamp};
use craft_test_support::{RedisServer, eventually};
use serde_json::Value;

async fn start() -> (RedisServer, Broker) {
    let server = RedisServer::start().await;
    let broker = Broker::at(server.url());
    (server, broker)
}

/// Stores the entries that were captured from the Go library.
async fn load_corpus(server: &RedisServer) {
    let folder = std::env::var("CRAFT_CORPUS").expect("CRAFT_CORPUS names the corpus");
    let json = std::fs::read(format!("{folder}/foi-entries.json")).unwrap();
    let corpus: Value = serde_json::from_slice(&json).unwrap();
    let text = |value: &Value| value.as_str().unwrap().as_bytes().to_vec();
    let byte = |pair| u8::from_str_radix(str::from_utf8(pair).unwrap(), 16).unwrap();
    for sample in corpus["samples"].as_array().unwrap() {
        let mut command = vec![b"XADD".to_vec(), text(&sample["stream"]), text(&sample["id"])];
        for field in sample["fields"].as_array().unwrap() {
            let hex = field["hex"].as_str().unwrap().as_bytes();
            command.extend([text(&field["name"]), hex.chunks(2).map(byte).collect()]);
        }
        server.try_run::<String>(command).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs CRAFT_CORPUS"]
async fn dead_letters_of_go_services_are_read_and_replayed() {
    let server = RedisServer::start().await;
    load_corpus(&server).await;
    let bus = Broker::at(format!("{}?prefix=foi", server.url())).bus().await;
    let letters = bus.dead_letters("documents").await.unwrap();
    let reasons: Vec<_> = letters.iter().map(|letter| letter.reason).collect();
    let unreadable = Reason::DeserializationFailed;
    assert_eq!(reasons, [Reason::Permanent, unreadable, unreadable]);
    assert_eq!(letters[1].event, b"{not json");
    let id = "01a2d59b-04b2-7797-8112-9cb83cee2bd1";
    assert_eq!(letters[0].message().unwrap().id(), id);

    let admin = bus.admin();
    let mut tail = admin.tail("documents", Since::Now).await.unwrap();
    assert_eq!(admin.replay("documents", Filter::all().id(id)).await.unwrap().letters, 1);
    let replay = tail.next().await.unwrap().unwrap().remove(0).event.unwrap();
    assert_eq!(
        (replay.id(), replay.event_type(), replay.is_replay()),
        (id, "document.created", true)
    );

    let tally = admin.replay("documents", Filter::all()).await.unwrap();
    assert_eq!((tally.letters, tally.unreadable), (1, 1));
    assert_eq!(bus.dead_letters("documents").await.unwrap(), letters[2..]);
}

#[tokio::test]
async fn a_replay_that_redis_refuses_removes_nothing() {
    let (server, broker) = start().await;
    broker.publish(0..20).await;
    broker.consume("ledger", reject).await;
    server.run::<()>("CONFIG SET maxmemory 1").await;
    let admin = broker.admin().await;
    let error = admin.replay(TOPIC, Filter::all()).await.unwrap_err();
    assert!(matches!(&error, AdminError::Incomplete { done, .. } if done.letters == 0), "{error}");
    assert_eq!(broker.dead_totals().await.len(), 20);
    // Purging is a way out of a full Redis.
    assert_eq!(admin.purge(TOPIC, Filter::all()).await.unwrap().letters, 20);
}

#[tokio::test]
async fn strays_and_unreadable_entries_are_kept_until_they_are_purged() {
    let (server, broker) = start().await;
    server.run::<String>(&format!("XADD craft:{TOPIC}.dlq * note by-hand")).await;
    server.run::<String>(&format!("XADD craft:{TOPIC} * payload {{}} note by-hand")).await;
    broker.publish(0..1).await;
    broker.consume("ledger", reject).await;

    let admin = broker.admin().await;
    let tally = admin.replay(TOPIC, Filter::all()).await.unwrap();
    assert_eq!((tally.letters, tally.unreadable, tally.strays), (1, 1, 1));
    let length = async || server.run::<u32>(&format!("XLEN craft:{TOPIC}.dlq")).await;
    admin.purge(TOPIC, Filter::all()).await.unwrap();
    assert_eq!(length().await, 1);
    admin.purge(TOPIC, Filter::all()).strays_too(true).await.unwrap();
    assert_eq!(length().await, 0);
}

#[tokio::test]
async fn deleting_a_group_leaves_only_the_stream() {
    let (server, broker) = start().await;
    broker.publish(0..1).await;
    let later = |_: &Message| Err(Failure::redeliver_after(Duration::from_hours(1)));
    let (bus, seen) = broker.replica("ledger", later).await;
    seen.at_least(1).await;
    bus.shutdown().await.unwrap();
    let status = broker.status("ledger").await;
    assert_eq!((status.backlog.replicas, status.backlog.pending), (Some(0), Some(1)));
    bus.admin().delete_group(&status.group).await.unwrap();
    assert_eq!(server.run::<Vec<String>>("KEYS *").await, [format!("craft:{TOPIC}")]);
}

#[tokio::test]
async fn a_live_group_is_rewound_with_what_waits_for_a_redelivery() {
    let (server, broker) = start().await;
    broker.publish(0..3).await;
    let runs = craft_runtime::testing::Seen::new();
    let later_at_first = move |_: &Message| match runs.push(()) {
        1 => Err(Failure::redeliver_after(Duration::from_hours(1))),
        _ => Ok(()),
    };
    let (bus, seen) = broker.replica("ledger", later_at_first).await;
    seen.at_least(3).await;
    let stream = format!("craft:{TOPIC}");
    eventually("two are acked", async || server.pending(&stream, "ledger").await == 1).await;
    let group = broker.status("ledger").await.group;
    assert_eq!(bus.admin().seek(&group, Timestamp::UNIX_EPOCH).await.unwrap(), 3);
    // A read that is blocked wakes on its own only after a while.
    assert_eq!(totals(&seen.at_least(6).await), [0, 0, 1, 1, 2, 2]);
    bus.drain().await.unwrap();
}

#[tokio::test]
async fn lag_is_right_after_a_trim_and_a_consumer_of_another_library_counts() {
    let (server, broker) = start().await;
    broker.publish(0..5000).await;
    server.run::<()>(&format!("XGROUP CREATE craft:{TOPIC} go 0")).await;
    server.run::<()>(&format!("XREADGROUP GROUP go peer COUNT 10 STREAMS craft:{TOPIC} >")).await;
    server.run::<()>(&format!("XTRIM craft:{TOPIC} MAXLEN 4000")).await;
    let backlog = broker.status("go").await.backlog;
    assert_eq!((backlog.lag, backlog.pending, backlog.replicas), (4000, Some(10), Some(1)));
}

#[tokio::test]
async fn a_tail_outlasts_a_restart() {
    let (mut server, broker) = start().await;
    let mut tail = broker.admin().await.tail(TOPIC, Since::Now).await.unwrap();
    broker.publish(0..1).await;
    tail.next().await.unwrap();
    let restart = async {
        server.restart().await;
        broker.publish(1..2).await;
    };
    let (entries, ()) = tokio::join!(tail.next(), restart);
    assert_eq!(totals(&[entries.unwrap().unwrap().remove(0).event.unwrap()]), [1]);
}

#[tokio::test]
async fn groups_are_found_on_every_node_of_a_cluster() {
    let mut nodes = Vec::new();
    for slots in ["0 8191", "8192 16383"] {
        let bus_port = craft_test_support::free_port();
        let config = format!("cluster-enabled yes\ncluster-port {bus_port}");
        let node = RedisServer::start_with(&config).await;
        node.run::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}")).await;
        nodes.push((node, bus_port));
    }
    nodes[0]
        .0
        .run::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {}", nodes[1].0.port, nodes[1].1))
        .await;
    for (node, _) in &nodes {
        let is_up = async || node.run::<String>("CLUSTER INFO").await.contains("cluster_state:ok");
        eventually("the cluster is up", is_up).await;
    }
    let broker = Broker::at(nodes[0].0.url());
    let bus = broker.bus().await;
    for topic in ["a", "b", "c", "d"] {
        bus.subscribe_raw(topic, Group::new("audit"), async |event| accept(&event)).unwrap();
    }
    bus.start().await.unwrap();
    for (node, _) in &nodes {
        assert!(node.run::<u32>("DBSIZE").await > 0);
    }
    let admin = broker.admin().await;
    assert_eq!(admin.groups(&Scope::default()).await.unwrap().len(), 4);

    bus.publish(order(1)).await.unwrap();
    broker.consume("ledger", reject).await;
    assert_eq!(admin.replay(TOPIC, Filter::all()).await.unwrap().letters, 1);
    assert_eq!(totals(&broker.consume("ledger", accept).await), [1]);
}
