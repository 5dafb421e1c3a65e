//! What only JetStream has: streams shared with other consumers, work queues and craftgo's events.

use craft_operate_tests::{Broker, TOPIC, accept, reject, totals};
use craft_runtime::Timestamp;
use craft_runtime::admin::{Filter, Scope, Since};
use craft_runtime::transport::nats::async_nats::{self, Client};
use craft_test_support::NatsServer;
use serde_json::{Value, json};

async fn api(client: &Client, path: &str, request: Value) -> Value {
    let body = if request.is_null() { String::new() } else { request.to_string() };
    let reply = client.request(format!("$JS.API.{path}"), body.into()).await.unwrap();
    let reply: Value = serde_json::from_slice(&reply.payload).unwrap();
    assert!(reply["error"].is_null(), "{reply}");
    reply
}

/// A server with one stream, `ORDERS`, for the topic and its dead letters.
async fn start(mut settings: Value) -> (NatsServer, Broker, Client) {
    let server = NatsServer::start().await;
    let client = async_nats::connect(server.url()).await.unwrap();
    (settings["name"], settings["subjects"]) = (json!("ORDERS"), json!(["orders.>"]));
    api(&client, "STREAM.CREATE.ORDERS", settings).await;
    let broker = Broker::at(server.url());
    (server, broker, client)
}

#[tokio::test]
async fn a_bare_event_without_an_id_keeps_the_one_that_it_was_given() {
    let (_server, broker, client) = start(json!({})).await;
    client.request(TOPIC, r#"{"total":7}"#.into()).await.unwrap();
    let first = broker.consume("ledger", reject).await.remove(0);
    let by_id = Filter::all().id(first.id());
    assert_eq!(broker.admin().await.replay(TOPIC, by_id).await.unwrap().letters, 1);
    let again = broker.consume("ledger", accept).await.remove(0);
    assert_eq!((again.id(), again.timestamp()), (first.id(), first.timestamp()));
}

#[tokio::test]
async fn a_work_queue_loses_nothing_to_a_reader() {
    let (_server, broker, _) = start(json!({ "retention": "workqueue" })).await;
    broker.publish(0..3).await;
    let admin = broker.admin().await;
    let entries = admin.read(TOPIC, Since::Oldest).await.unwrap().next().await.unwrap();
    assert_eq!(entries.unwrap().len(), 3);
    broker.consume("ledger", reject).await;
    let status = broker.stopped("ledger").await;
    assert_eq!(status.dead_letters, 3);
    let refusal = admin.seek(&status.group, Timestamp::UNIX_EPOCH).await.unwrap_err();
    assert!(refusal.to_string().contains("limits retention"), "{refusal}");
    assert_eq!(admin.replay(TOPIC, Filter::all()).await.unwrap().letters, 3);
    assert_eq!(totals(&broker.consume("ledger", accept).await), [0, 1, 2]);
}

#[tokio::test]
async fn purging_moves_no_consumer_of_the_whole_stream() {
    let (_server, broker, client) = start(json!({})).await;
    let config = json!({ "durable_name": "archive", "ack_policy": "explicit" });
    let create = json!({ "stream_name": "ORDERS", "config": config });
    api(&client, "CONSUMER.CREATE.ORDERS.archive", create).await;
    broker.publish(0..5).await;
    broker.consume("ledger", reject).await;
    let admin = broker.admin().await;
    assert_eq!(admin.purge(TOPIC, Filter::all().limit(2)).await.unwrap().letters, 2);
    assert_eq!(broker.dead_totals().await, [2, 3, 4]);
    let archive = admin.groups(&Scope::group("archive")).await.unwrap().remove(0);
    assert_eq!((archive.backlog.lag, &*archive.group.topics[0]), (8, "orders.>"));
}

#[tokio::test]
async fn a_stream_that_forbids_removing_says_so_and_keeps_its_letters() {
    let (_server, broker, _) = start(json!({ "deny_delete": true, "deny_purge": true })).await;
    broker.publish(0..2).await;
    broker.consume("ledger", reject).await;
    let error = broker.admin().await.purge(TOPIC, Filter::all()).await.unwrap_err();
    assert!(error.to_string().contains("cannot remove from the stream ORDERS"), "{error}");
    assert_eq!(broker.dead_totals().await, [0, 1]);
}

#[tokio::test]
async fn a_running_group_is_not_rewound() {
    let (_server, broker, _) = start(json!({})).await;
    broker.publish(0..1).await;
    let (bus, _) = broker.replica("ledger", accept).await;
    let group = broker.status("ledger").await.group;
    let refusal = bus.admin().seek(&group, Timestamp::UNIX_EPOCH).await.unwrap_err();
    assert!(refusal.to_string().contains("stop them first"), "{refusal}");
}

#[tokio::test]
async fn a_tail_outlasts_a_restart() {
    let (mut server, broker, _) = start(json!({})).await;
    let mut tail = broker.admin().await.tail(TOPIC, Since::Now).await.unwrap();
    broker.publish(0..1).await;
    tail.next().await.unwrap();
    server.restart().await;
    let (entries, _) = tokio::join!(tail.next(), broker.publish(1..2));
    assert_eq!(totals(&[entries.unwrap().unwrap().remove(0).event.unwrap()]), [1]);
}
