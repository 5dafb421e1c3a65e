//! rdkafka as its at-least-once example uses it, with craft's client settings and headers.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, StreamConsumer};
use rdkafka::message::{Header, Headers, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, Message};

use crate::PARTITIONS;
use crate::order::{Order, TOPIC, Tally};

fn config(servers: &str, settings: &[(&str, &str)]) -> ClientConfig {
    let all = settings.iter().copied().chain([("bootstrap.servers", servers)]);
    all.map(|(name, value)| (name.into(), value.into())).collect()
}

pub async fn publish(servers: &str, events: u32, batch: u32) -> Duration {
    let settings = [
        ("enable.idempotence", "true"),
        ("partitioner", "murmur2_random"),
        ("compression.type", "lz4"),
        ("max.in.flight.requests.per.connection", "1"),
        ("linger.ms", "0"),
    ];
    let producer: FutureProducer = config(servers, &settings).create().unwrap();
    let send = |number| {
        let order = Order::new(number);
        let [id, correlation] = [(); 2].map(|()| uuid::Uuid::now_v7().to_string());
        let headers = [
            ("content-codec", "json"),
            ("ce_specversion", "1.0"),
            ("ce_id", &id),
            ("ce_type", TOPIC),
            ("ce_source", "bench"),
            ("ce_time", &chrono::Utc::now().to_rfc3339()),
            ("ce_schemaversion", "1.0.0"),
            ("ce_correlationid", &correlation),
            ("craftgo-event", TOPIC),
            ("craftgo-key", &order.order_id),
        ]
        .into_iter()
        .fold(OwnedHeaders::new(), |all, (key, v)| all.insert(Header { key, value: Some(v) }));
        let body = serde_json::to_vec(&order).unwrap();
        let record = FutureRecord::to(TOPIC).key(&order.order_id).payload(&body).headers(headers);
        producer.send_result(record).unwrap()
    };
    send(events).await.unwrap().unwrap();
    let started = Instant::now();
    for first in (0..events).step_by(batch as usize) {
        for report in join_all((first..first + batch).map(send)).await {
            report.unwrap().unwrap();
        }
    }
    started.elapsed()
}

/// librdkafka parses headers only for a consumer that asks for them.
pub async fn consume(servers: &str, events: u32, reads_headers: bool) -> Duration {
    let settings = [
        ("group.id", if reads_headers { "headers" } else { "payloads" }),
        ("enable.auto.offset.store", "false"),
        ("auto.offset.reset", "earliest"),
        ("queued.max.messages.kbytes", "16384"),
        ("fetch.queue.backoff.ms", "10"),
        ("fetch.wait.max.ms", "100"),
    ];
    let consumer: StreamConsumer = config(servers, &settings).create().unwrap();
    consumer.subscribe(&[TOPIC]).unwrap();
    let mut tally = Tally::new(events);
    loop {
        let message = consumer.recv().await.unwrap();
        if reads_headers {
            let mut headers = message.headers().unwrap().iter();
            let contract = headers.find(|header| header.key == "craftgo-event").unwrap();
            assert_eq!(contract.value, Some(TOPIC.as_bytes()));
        }
        let took = tally.add(&serde_json::from_slice(message.payload().unwrap()).unwrap());
        consumer.store_offset_from_message(&message).unwrap();
        if let Some(took) = took {
            consumer.commit_consumer_state(CommitMode::Sync).unwrap();
            return took;
        }
    }
}

/// How many records the topic holds.
pub fn stored(servers: &str) -> i64 {
    let consumer: BaseConsumer = config(servers, &[]).create().unwrap();
    let bounds = |partition| consumer.fetch_watermarks(TOPIC, partition, Duration::from_secs(10));
    (0..PARTITIONS).map(|partition| bounds(partition).unwrap()).map(|(low, high)| high - low).sum()
}
