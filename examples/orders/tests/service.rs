//! The example as a whole: its plan, and what it prints on each transport.

use std::process::Command;

use craft_runtime::Bus;
use craft_test_support::RedisServer;

#[test]
fn the_plan_is_as_agreed() {
    let bus = Bus::memory("orders");
    orders::register(&bus).unwrap();
    insta::assert_json_snapshot!("orders", bus.plan());
}

#[tokio::test]
async fn it_shows_a_retry_and_a_dead_letter_in_memory_and_on_redis() {
    let redis = RedisServer::start().await;
    for url in ["memory://", &redis.url()] {
        let run =
            Command::new(env!("CARGO_BIN_EXE_orders")).env("CRAFT_URL", url).output().unwrap();
        let printed = String::from_utf8(run.stdout).unwrap();
        assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
        for line in [
            "\"name\": \"order-receipts\"",
            "refused order-4: invalid orders.Placed payload: total",
            "craft will retry",
            "receipts: mailed order-1",
            "receipts: mailed order-3",
            "dead letter from order-ledger (permanent): an empty order cannot be booked",
        ] {
            assert_eq!(printed.matches(line).count(), 1, "{line:?} in:\n{printed}");
        }
    }
}
