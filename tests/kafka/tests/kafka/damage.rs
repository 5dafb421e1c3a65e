//! A batch that librdkafka cannot read. It stays at some, and would go past others.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use craft_runtime::Timestamp;
use craft_runtime::admin::{Scope, Since};
use craft_runtime::prelude::*;
use craft_runtime::transport::KafkaOptions;
use craft_test_support::eventually;

use crate::gate::Gate;
use crate::ticks::{TOPIC, Tick, group, listen, once_each, reason, runs, succeed};

/// The timestamp by which the gate finds the batch to damage.
const STAMP: i64 = 1_700_000_123_456;
/// Places in a batch's header.
const MAGIC_AT: usize = 16;
const CODEC_AT: usize = 22;
const STAMP_AT: usize = 27;

async fn holds_its_partition_until_it_is_mended(place: usize, byte: u8, options: &str) {
    let mended = Arc::new(AtomicBool::new(false));
    let is_mended = mended.clone();
    let damage = move |_, reply: &mut [u8]| {
        let stamp = reply.windows(8).position(|window| window == STAMP.to_be_bytes());
        if let Some(at) = stamp.filter(|_| !is_mended.load(Ordering::SeqCst)) {
            reply[at - STAMP_AT + place] = byte;
        }
    };
    let gate = Gate { rewrite: Some(Arc::new(damage)), ..Gate::default() };
    let (cluster, address) = gate.open(&[]).await;
    let url = format!("kafka://{address}?create=true&partitions=2&{options}");
    let bus = Bus::connect("tests", &url).await.unwrap();
    let [first, second] = [0, 1].map(|partition| KafkaOptions::new().partition(partition));
    let stamped = first.timestamp(Timestamp::from_timestamp_millis(STAMP).unwrap());
    for (number, options) in (0..).zip([first, stamped, first]) {
        Tick.publish(&bus, &number).option(options).await.unwrap();
    }

    let seen = listen(&bus, group("damage"), succeed).await;
    let says_why = async || reason(&bus).contains("--reset-offsets");
    eventually("health gives the cure", says_why).await;
    Tick.publish(&bus, &3).option(second).await.unwrap();
    cluster.commit_reaches("damage", TOPIC, 1, 1).await;
    assert_eq!(runs(&seen.all()), [(0, 1), (3, 1)]);
    assert_eq!(cluster.committed("damage", TOPIC, 0).unwrap().0, 1);
    eventually("health still gives it", says_why).await;

    let admin = bus.admin();
    assert_eq!(admin.groups(&Scope::group("damage")).await.unwrap().len(), 1);
    let mut stored = admin.read(TOPIC, Since::Oldest).await.unwrap();
    let error = loop {
        match stored.next().await {
            Ok(page) => assert!(page.is_some(), "the reader passed over the batch"),
            Err(error) => break error.to_string(),
        }
    };
    assert!(error.contains("a batch cannot be read"), "{error}");

    mended.store(true, Ordering::SeqCst);
    assert_eq!(runs(&seen.at_least(4).await), once_each(0..4));
    eventually("the bus is ready again", async || bus.health().is_ready()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_that_cannot_be_decompressed_is_not_passed() {
    const GZIP: u8 = 1;
    holds_its_partition_until_it_is_mended(CODEC_AT, GZIP, "").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_of_an_unknown_format_is_not_passed() {
    holds_its_partition_until_it_is_mended(MAGIC_AT, 9, "").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_with_a_wrong_checksum_is_not_passed() {
    holds_its_partition_until_it_is_mended(STAMP_AT, 1, "check.crcs=true").await;
}
