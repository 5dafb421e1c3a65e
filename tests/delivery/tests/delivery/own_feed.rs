//! What the engine does about a mistake in a transport of the user's.

use craft_delivery_tests::{Mistake, Tampered};
use craft_runtime::transport::Memory;

use crate::*;

#[tokio::test]
async fn a_topic_that_the_feed_did_not_declare_is_dead_lettered_with_the_cause() {
    let broker = Memory::new();
    let bus = Bus::builder("shop")
        .halves(broker.clone(), Tampered(broker.clone(), Mistake::PrefixesTopics));
    let seen = listen(&bus, GROUP).await;
    add(&bus, 0..1).await;
    bus.drain().await.unwrap();
    assert!(seen.all().is_empty());
    let operator = Bus::builder("shop").transport(broker);
    let letters = operator.dead_letters("prefix.shop.Added").await.unwrap();
    assert!(letters[0].error.contains("not among its feed's"), "{}", letters[0].error);
}
