use std::time::Duration;

use craft_runtime::Telemetry;
use craft_runtime::prelude::*;
use craft_test_support::{RedisServer, eventually};
use opentelemetry_sdk::metrics::SdkMeterProvider;
use prometheus::{Registry, TextEncoder};

use crate::{order, orders, sum};

#[tokio::test]
async fn every_delivery_counts_as_exactly_one_of_processed_failed_and_skipped() {
    let (redis, registry) = (RedisServer::start().await, Registry::new());
    let exporter = opentelemetry_prometheus::exporter().with_registry(registry.clone());
    let meters = SdkMeterProvider::builder().with_reader(exporter.build().unwrap()).build();
    let scrape = || TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
    let telemetry = Telemetry::new().metrics(&meters);
    let bus = Bus::builder("shop").telemetry(telemetry).connect(&redis.url()).await.unwrap();
    let group = Group::new("g").retries(1).max_deliveries(2).redelivery_delays(&[Duration::ZERO]);
    orders::Placed
        .subscribe(&bus, group, async |order| match order.total {
            1 => Err(Failure::discard("no")),
            2 => Err(Failure::permanent("no")),
            3 => Err("no".into()),
            _ => Ok(()),
        })
        .unwrap();

    bus.publish_all((0..4).map(|total| orders::Placed.message(&order(total)))).await.unwrap();
    orders::Placed.publish(&bus, &order(-1)).await.unwrap_err();
    redis.run::<()>("XADD craft:orders.Placed * corrupt entry").await;
    let foreign = r#"{"event_id":"1","event_type":"from.the.wire","timestamp":"2027-01-01T00:00:00Z","schema_version":"1.0.0","correlation_id":"1","source":"s"}"#;
    redis
        .run::<()>(&format!(
            "XADD craft:orders.Placed * _watermill_message_uuid 1 payload {foreign}"
        ))
        .await;
    redis.run::<()>("SET craft:orders.Placed.dlq in-the-way").await;
    redis.run::<()>("SET craft:orders.Booked in-the-way").await;
    orders::Booked.publish(&bus, &orders::OrderBooked { order_id: "a".into() }).await.unwrap_err();
    bus.start().await.unwrap();
    eventually("a dead letter fails", async || {
        sum(&scrape(), "dlq_publish_failures_total", &[]) > 0.0
    })
    .await;
    redis.run::<()>("DEL craft:orders.Placed.dlq").await;
    bus.drain().await.unwrap();

    let text = scrape();
    let typed = r#"event_type="orders.Placed""#;
    for (name, labels, expected) in [
        ("events_published_total", &[typed][..], 4),
        ("publish_failures_total", &[typed, r#"stage="validation""#], 1),
        ("publish_failures_total", &[r#"stage="transport""#], 1),
        ("events_received_total", &[], 7),
        ("processing_duration_seconds_count", &[], 7),
        ("queue_latency_seconds_count", &[], 6),
        ("events_processed_total", &[typed, r#"group="g""#], 1),
        ("events_skipped_total", &[r#"reason="discard""#], 1),
        ("events_skipped_total", &[r#"reason="no_handler""#], 1),
        ("events_failed_total", &[], 4),
        ("events_failed_total", &[typed, r#"error_category="permanent""#], 1),
        ("events_failed_total", &[typed, r#"error_category="retryable""#], 1),
        ("events_failed_total", &[typed, r#"error_category="max_attempts""#], 1),
        ("events_failed_total", &[r#"error_category="deserialization""#], 1),
        ("retries_total", &[typed], 2),
        ("dlq_total", &[], 3),
        ("dlq_total", &[r#"reason="max_attempts_exceeded""#], 1),
    ] {
        assert_eq!(sum(&text, name, labels), f64::from(expected), "{name} {labels:?} in:\n{text}");
    }
    assert!(!text.contains("from.the.wire") && !text.contains("secret-id"));
}
