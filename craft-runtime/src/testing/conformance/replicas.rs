//! How the replicas of one group work together.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::sleep;

use super::Harness;
use super::contracts::{Closed, Opened, OpenedV2, Tick};
use super::harness::numbers;
use crate::testing::Seen;
use crate::{ContractExt, Event, Failure};

pub async fn slow_replicas_split_a_backlog_evenly(harness: &Harness) {
    harness.publish(0..100, 0).await;
    let seen = Seen::new();
    let buses = [harness.bus().await, harness.bus().await];
    for (replica, bus) in buses.iter().enumerate() {
        let record = seen.clone();
        Tick.subscribe(bus, harness.group("fair"), move |tick| async move {
            sleep(Duration::from_millis(200)).await;
            record.push((*tick, replica));
            Ok(())
        })
        .unwrap();
        bus.start().await.unwrap();
    }
    let seen = seen.at_least(100).await;
    let first = seen.iter().filter(|(_, replica)| *replica == 0).count();
    assert!((45..=55).contains(&first), "the first replica handled {first} of 100");
}

pub async fn a_failing_event_holds_back_its_key_alone(harness: &Harness) {
    let (bus, handled) = (harness.bus().await, Seen::new());
    let (group, record) = (harness.group("keys").ordered().retries(0), handled.clone());
    Tick.subscribe(&bus, group.max_deliveries(1000), move |tick| async move {
        // Tick 0 passes only after all of the other key have.
        if *tick == 0 && record.all().len() < 50 {
            return Err("not yet".into());
        }
        record.push(*tick);
        Ok(())
    })
    .unwrap();
    bus.start().await.unwrap();
    harness.publish(0..100, 2).await;
    let odd_then_even = (1..100).step_by(2).chain((0..100).step_by(2));
    assert_eq!(handled.at_least(100).await, Vec::from_iter(odd_then_even));
}

pub async fn order_survives_failures_and_the_death_of_the_reader(harness: &Harness) {
    const COUNT: u32 = 600;
    const KEYS: u32 = 6;
    let group = harness.group("ordered").ordered().concurrency(4).retries(0).max_deliveries(10);
    let handled = Seen::new();
    let mut replicas = Vec::new();
    for replica in 0..3 {
        let record = handled.clone();
        let handler = move |tick: Event<u32>| async move {
            sleep(Duration::from_millis(2)).await;
            if tick.is_multiple_of(17) && tick.attempt() < 3 {
                return Err(Failure::retryable("not yet"));
            }
            record.push((*tick, replica));
            Ok(())
        };
        let subscribe = move |bus: &_, _| Tick.subscribe(bus, group, handler).unwrap();
        replicas.push(harness.mortal(subscribe).await);
    }
    harness.publish(0..COUNT, KEYS).await;
    let reader = handled.at_least(200).await.last().unwrap().1;
    replicas.remove(reader).kill().await;
    let all = |seen: &[(u32, _)]| BTreeSet::from_iter(numbers(seen)).len() == COUNT as usize;

    // What the dead replica had not acked comes again, so a key may step back; it never skips.
    let mut next = Vec::from_iter(0..KEYS);
    for (tick, _) in handled.until(all).await {
        let expected = &mut next[(tick % KEYS) as usize];
        assert!(tick <= *expected, "{tick} was handled before {expected}");
        *expected = tick + KEYS;
    }
}

pub async fn a_rolling_deploy_skips_nothing(harness: &Harness) {
    let (group, opened, closed) = (harness.group("deploy"), Seen::new(), Seen::new());
    let note = |seen: &Seen<(u32, u32)>| {
        let seen = seen.clone();
        move |event: Event<u32>| async move {
            seen.push((*event, event.attempt()));
            Ok(())
        }
    };
    let replicas = [harness.bus().await, harness.bus().await, harness.bus().await];
    for bus in &replicas {
        Opened.subscribe(bus, group.max_deliveries(1), note(&opened)).unwrap();
    }
    Closed.subscribe(&replicas[2], group.max_deliveries(1), note(&closed)).unwrap();
    for bus in &replicas {
        bus.start().await.unwrap();
    }
    for n in 0..30 {
        // Nobody listens to the last one.
        let batch = [Opened.message(&n), Closed.message(&n), OpenedV2.message(&n)];
        replicas[0].publish_all(batch).await.unwrap();
    }
    replicas[0].drain().await.unwrap();
    assert_eq!(numbers(&opened.all()), Vec::from_iter(0..30));
    assert_eq!(numbers(&closed.all()), Vec::from_iter(0..30));
    assert!(closed.all().iter().all(|(_, attempt)| *attempt == 1));
}
