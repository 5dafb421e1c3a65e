//! Both directions of foi-messaging-go's entry format.

use std::collections::BTreeMap;

use craft_runtime::Reason;
use serde_json::{Value, json};

use super::*;

type Fields = BTreeMap<String, Vec<u8>>;

#[tokio::test]
#[ignore = "needs CRAFT_CORPUS"]
async fn entries_that_go_wrote_are_read() {
    let path = std::env::var("CRAFT_CORPUS").unwrap() + "/foi-entries.json";
    let corpus: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let redis = RedisServer::start().await;
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    for sample in corpus["samples"].as_array().unwrap() {
        let field = |field: &Value| {
            let hex = text(&field["hex"]);
            let bytes = (0..hex.len())
                .step_by(2)
                .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap());
            (text(&field["name"]), Vec::from_iter(bytes))
        };
        let fields = Vec::from_iter(sample["fields"].as_array().unwrap().iter().map(field));
        redis
            .try_run::<()>(("XADD", text(&sample["stream"]), text(&sample["id"]), fields))
            .await
            .unwrap();
    }

    let (bus, seen) = (connect(&format!("{}?prefix=foi", redis.url())).await, Seen::new());
    let record = seen.clone();
    shop::DocumentCreated
        .subscribe(&bus, GROUP, async move |event| Ok(_ = record.push(event)))
        .unwrap();
    bus.start().await.unwrap();
    let [plain, traced] = &seen.at_least(2).await[..] else { panic!() };
    assert_eq!(
        (plain.id(), plain.source()),
        ("01a2d59b-04b1-73b0-98da-65c30c89ddb5", "documents.service")
    );
    assert_eq!((&*plain.note, plain.timestamp().timestamp_subsec_nanos()), ("a<b & é", 17_241_946));
    assert_eq!(
        (traced.correlation_id(), traced.header("tracestate")),
        ("request-7", Some("vendor=abc"))
    );
    assert!(traced.tags.is_empty() && traced.header("traceparent").is_some());

    let letters = bus.dead_letters("documents").await.unwrap();
    let unreadable = Reason::DeserializationFailed;
    assert_eq!(
        Vec::from_iter(letters.iter().map(|l| l.reason)),
        [Reason::Permanent, unreadable, unreadable]
    );
    assert_eq!(letters[1].event, b"{not json");
}

fn assert_go_time(time: &Value) {
    let (seconds, fraction) = time.as_str().unwrap().strip_suffix('Z').unwrap().split_at(19);
    assert!(
        seconds.as_bytes()[10] == b'T' && fraction.len() <= 10 && !fraction.ends_with(['0', '.']),
        "{time}"
    );
}

/// The JSON of the only entry of a stream, once its fields, metadata and key order are checked.
async fn only_entry(redis: &RedisServer, stream: &str, keys: &[&str]) -> (String, Value) {
    let [(_, fields)]: [(String, Fields); 1] = redis.run(&format!("XRANGE {stream} - +")).await;
    assert_eq!(Vec::from_iter(fields.keys()), ["_watermill_message_uuid", "metadata", "payload"]);
    let metadata: BTreeMap<String, String> = rmp_serde::from_slice(&fields["metadata"]).unwrap();
    assert_go_time(&json!(metadata["published_at"]));
    let [id, text] = ["_watermill_message_uuid", "payload"]
        .map(|name| String::from_utf8(fields[name].clone()).unwrap());
    assert!(
        keys.iter().map(|key| text.find(&format!("\"{key}\":")).unwrap()).is_sorted(),
        "{text}"
    );
    let json: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(json.as_object().unwrap().len(), keys.len());
    (id, json)
}

#[tokio::test]
async fn what_craft_writes_follows_the_rules_of_go() {
    let redis = RedisServer::start().await;
    let bus = connect(&format!("{}?prefix=foi", redis.url())).await;
    shop::DocumentCreated.subscribe(&bus, GROUP, async |_| Err(Failure::permanent("no"))).unwrap();
    bus.start().await.unwrap();
    let published = shop::DocumentCreated.publish(&bus, &shop::Document::default()).await.unwrap();
    bus.drain().await.unwrap();

    let keys = [
        "event_id",
        "event_type",
        "timestamp",
        "schema_version",
        "correlation_id",
        "source",
        "payload",
    ];
    let (id, envelope) = only_entry(&redis, "foi:documents", &keys).await;
    assert_eq!((&*id, &envelope["event_id"]), (published.id(), &json!(id)));
    assert_eq!(
        [&envelope["event_type"], &envelope["schema_version"]],
        ["document.created", "1.0.0"]
    );
    assert_go_time(&envelope["timestamp"]);

    let keys = "dead_lettered_at reason error delivery_attempts consumer_group consumer_name original_topic event";
    let (letter_id, letter) =
        only_entry(&redis, "foi:documents.dlq", &Vec::from_iter(keys.split(' '))).await;
    assert_ne!(letter_id, id);
    assert_eq!([&letter["reason"], &letter["original_topic"]], ["permanent", "documents"]);
    assert_eq!((&letter["event"], &letter["delivery_attempts"]), (&envelope, &json!(1)));
    assert_go_time(&letter["dead_lettered_at"]);

    let refused = shop::Added.publish(&bus, &item(0)).await.unwrap_err();
    assert!(refused.to_string().contains("@contract"), "{refused}");
}
