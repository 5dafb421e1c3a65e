//! A replica that acks each event before handling it, to show that the fault test notices.

use craft_delivery_tests::{Mistake, Tampered};
use craft_runtime::transport::Redis;

fn main() {
    craft_test_support::fault::replica(async |builder, url| {
        let redis = Redis::connect(url).await?;
        Ok(builder.halves(redis.clone(), Tampered(redis, Mistake::AcksFirst)))
    });
}
