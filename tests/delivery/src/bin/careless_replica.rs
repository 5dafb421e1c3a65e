//! A replica that acks each event before handling it, to show that the fault test notices.

use std::sync::Arc;

use craft_runtime::transport::{
    Budget, ByteString, Capabilities, Delivery, Feed, GroupSpec, Mark, Outcome, Receipt, Redis,
    Subscriber, TransportError, async_trait,
};

struct AckFirst<T>(T);

#[async_trait]
impl Subscriber for AckFirst<Redis> {
    fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }

    async fn subscribe(&self, groups: &[GroupSpec]) -> Result<Vec<Arc<dyn Feed>>, TransportError> {
        let feeds = self.0.subscribe(groups).await?;
        Ok(feeds.into_iter().map(|feed| Arc::new(AckFirst(feed)) as _).collect())
    }
}

#[async_trait]
impl Feed for AckFirst<Arc<dyn Feed>> {
    fn group(&self) -> &str {
        self.0.group()
    }

    fn topics(&self) -> Vec<ByteString> {
        self.0.topics()
    }

    async fn fetch(&self, budget: Budget) -> Result<Vec<Delivery>, TransportError> {
        let batch = self.0.fetch(budget).await?;
        let acks: Vec<_> = batch.iter().map(|delivery| (delivery.receipt, Outcome::Ack)).collect();
        while self.0.settle(&acks).await.is_err() {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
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

fn main() {
    craft_test_support::fault::replica(async |builder, url| {
        let redis = Redis::connect(url).await?;
        Ok(builder.halves(redis.clone(), AckFirst(redis)))
    });
}
