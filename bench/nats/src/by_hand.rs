//! async-nats as its documentation shows it.

use std::time::{Duration, Instant};

use craft_runtime::Timestamp;
use craft_runtime::transport::nats::async_nats::jetstream::consumer::pull;
use craft_runtime::transport::nats::async_nats::{self, HeaderMap, jetstream};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{BATCH, DURABLE, NOTE, Run, STREAM, SUBJECT};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Order {
    order_id: String,
    customer: String,
    note: String,
    total: i64,
}

/// Those that craft sends, so that the server does the same work.
fn headers() -> HeaderMap {
    let (mut headers, id) = (HeaderMap::new(), Uuid::now_v7().to_string());
    headers.insert("content-codec", "json");
    headers.insert("ce-specversion", "1.0");
    headers.insert("ce-id", &*id);
    headers.insert("ce-type", SUBJECT);
    headers.insert("ce-source", "bench");
    headers.insert("ce-time", Timestamp::from(std::time::SystemTime::now()).to_rfc3339());
    headers.insert("ce-schemaversion", "1.0.0");
    headers.insert("ce-correlationid", Uuid::now_v7().to_string());
    headers.insert("Nats-Msg-Id", id);
    headers
}

/// Sends a batch, and then awaits its acks.
pub async fn publish(run: &Run, with_headers: bool) -> Duration {
    let context = jetstream::new(async_nats::connect(&run.url).await.unwrap());
    let started = Instant::now();
    for first in (0..run.events).step_by(BATCH as usize) {
        let mut acks = Vec::new();
        for n in first..run.events.min(first + BATCH) {
            let order = Order {
                order_id: format!("order-{n}"),
                customer: "customer-7".into(),
                note: NOTE.into(),
                total: n as i64,
            };
            let payload = serde_json::to_vec(&order).unwrap().into();
            acks.push(match with_headers {
                true => context.publish_with_headers(SUBJECT, headers(), payload).await.unwrap(),
                false => context.publish(SUBJECT, payload).await.unwrap(),
            });
        }
        for ack in acks {
            ack.await.unwrap();
        }
    }
    started.elapsed()
}

/// The sum of the totals. `tuned` pulls as much at a time as craft does.
pub async fn consume(run: &Run, tuned: bool) -> u64 {
    let client = async_nats::connect(&run.url).await.unwrap();
    let config = pull::Config {
        durable_name: Some(DURABLE.into()),
        max_ack_pending: if tuned { -1 } else { 0 },
        ..Default::default()
    };
    let context = jetstream::new(client.clone());
    let consumer = context.create_consumer_on_stream(config, STREAM).await.unwrap();
    let messages = match tuned {
        true => consumer.stream().max_messages_per_batch(2000).messages().await,
        false => consumer.messages().await,
    };
    let (mut messages, mut sum) = (messages.unwrap().take(run.events as usize), 0);
    while let Some(message) = messages.next().await {
        let message = message.unwrap();
        sum += serde_json::from_slice::<Order>(&message.payload).unwrap().total as u64;
        message.ack().await.unwrap();
    }
    client.flush().await.unwrap();
    sum
}
