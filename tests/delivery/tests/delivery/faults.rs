use std::time::Duration;

use craft_test_support::fault::{Broker, GROUPS, Plan, TOPIC};
use craft_test_support::{Proxy, RedisServer};

struct DurableRedis {
    server: RedisServer,
    proxy: Proxy,
}

impl DurableRedis {
    async fn start() -> Self {
        let server = RedisServer::start_with("appendonly yes\nappendfsync always").await;
        Self { proxy: Proxy::to(server.port).await, server }
    }
}

impl Broker for DurableRedis {
    fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.proxy.port)
    }

    async fn disrupt(&mut self, round: usize) {
        if round.is_multiple_of(2) { self.proxy.cut() } else { self.server.restart().await }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_confirmed_event_is_lost_whatever_fails() {
    let mut redis = DurableRedis::start().await;
    let tally = Plan::new(env!("CARGO_BIN_EXE_replica")).run(&mut redis).await;
    assert_eq!(tally.lost, 0);
    assert!(tally.dead > 0);
    for group in GROUPS {
        assert_eq!(redis.server.pending(&format!("craft:{TOPIC}"), group).await, 0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn without_faults_nothing_is_handled_twice() {
    let plan = Plan::new(env!("CARGO_BIN_EXE_replica"));
    let plan = Plan { events: plan.events / 4, rounds: 0, lease: Duration::from_secs(30), ..plan };
    let tally = plan.run(&mut DurableRedis::start().await).await;
    assert_eq!((tally.lost, tally.repeated, tally.dead), (0, 0, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_fault_test_fails_when_events_are_acked_before_they_are_handled() {
    let plan =
        Plan { events: 20_000, rounds: 4, ..Plan::new(env!("CARGO_BIN_EXE_careless_replica")) };
    assert!(plan.run(&mut DurableRedis::start().await).await.lost > 0);
}
