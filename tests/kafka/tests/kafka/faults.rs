//! The fault test: replicas die by SIGKILL, leave and join, while brokers fail and leaders move.

use std::time::Duration;

use craft_test_support::fault::{Broker, Plan, TOPIC};

use crate::cluster::Cluster;

/// The mock keeps 5 MiB of each, and must drop nothing.
const PARTITIONS: i32 = 24;

impl Broker for Cluster {
    fn url(&self) -> String {
        Cluster::url(self)
    }

    async fn disrupt(&mut self, round: usize) {
        let (victim, heir) = (round as i32 % 3 + 1, (round as i32 + 1) % 3 + 1);
        self.control(move |mock| {
            mock.broker_down(victim).unwrap();
            for partition in (round as i32 % 2..PARTITIONS).step_by(2) {
                mock.partition_leader(TOPIC, partition, Some(heir)).unwrap();
            }
        });
        tokio::time::sleep(Duration::from_secs(1)).await;
        self.control(move |mock| mock.broker_up(victim).unwrap());
        // The groups are to work between two faults, and the mock is slow to rebalance.
        tokio::time::sleep(crate::cluster::SESSION * 2).await;
    }
}

fn plan() -> Plan {
    let plan = Plan::new(env!("CARGO_BIN_EXE_kafka-replica"));
    Plan { events: plan.events / 4, ..plan }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_confirmed_event_is_lost_whatever_fails() {
    let tally = plan().run(&mut Cluster::mock(&[TOPIC], PARTITIONS)).await;
    assert_eq!(tally.lost, 0);
    assert!(tally.dead > 0);
}
