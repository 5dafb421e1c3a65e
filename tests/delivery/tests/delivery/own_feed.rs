//! What the engine does about a mistake in a transport of the user's.

use std::sync::Arc;

use craft_runtime::transport::{
    Budget, ByteString, Capabilities, Delivery, Feed, GroupSpec, Mark, Memory, Outcome, Receipt,
    Subscriber, TransportError, async_trait,
};

use crate::*;

/// Leaves its broker's prefix on the topic of each record.
struct Prefixed<T>(T);

#[async_trait]
impl Subscriber for Prefixed<Memory> {
    fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }

    async fn subscribe(&self, groups: &[GroupSpec]) -> Result<Vec<Arc<dyn Feed>>, TransportError> {
        let feeds = self.0.subscribe(groups).await?;
        Ok(feeds.into_iter().map(|feed| Arc::new(Prefixed(feed)) as _).collect())
    }
}

#[async_trait]
impl Feed for Prefixed<Arc<dyn Feed>> {
    fn group(&self) -> &str {
        self.0.group()
    }

    fn topics(&self) -> Vec<ByteString> {
        self.0.topics()
    }

    async fn fetch(&self, budget: Budget) -> Result<Vec<Delivery>, TransportError> {
        let mut batch = self.0.fetch(budget).await?;
        for record in batch.iter_mut().map(|delivery| Arc::make_mut(&mut delivery.record)) {
            record.topic = format!("prefix.{}", record.topic).into();
        }
        Ok(batch)
    }

    async fn settle(&self, outcomes: &[(Receipt, Outcome)]) -> Result<(), TransportError> {
        self.0.settle(outcomes).await
    }

    async fn mark(&self, marks: &[(Receipt, Mark)]) -> Result<(), TransportError> {
        self.0.mark(marks).await
    }

    async fn renew(&self) -> Result<Vec<Receipt>, TransportError> {
        self.0.renew().await
    }

    async fn is_drained(&self) -> Result<bool, TransportError> {
        self.0.is_drained().await
    }

    async fn close(&self) -> Result<(), TransportError> {
        self.0.close().await
    }
}

#[tokio::test]
async fn a_topic_that_the_feed_did_not_declare_is_dead_lettered_with_the_cause() {
    let broker = Memory::new();
    let bus = Bus::builder("shop").halves(broker.clone(), Prefixed(broker.clone()));
    let seen = listen(&bus, GROUP).await;
    add(&bus, 0..1).await;
    bus.drain().await.unwrap();
    assert!(seen.all().is_empty());
    let operator = Bus::builder("shop").transport(broker);
    let letters = operator.dead_letters("prefix.shop.Added").await.unwrap();
    assert!(letters[0].error.contains("not among its feed's"), "{}", letters[0].error);
}
