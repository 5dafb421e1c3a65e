//! Events with one key keep their order.

use craft_runtime::transport::TransportError;
use tokio::task::JoinSet;

use crate::broker::Broker;
use crate::contracts::note;
use crate::database::{Engine, Site, spawn_relay};

const KEYS: u32 = 5;

fn assert_once_each_and_keys_in_order(broker: &Broker, count: u32) {
    let mut numbers = broker.numbers();
    numbers.sort_by_key(|number| number % KEYS);
    let mut expected = Vec::from_iter(0..count);
    expected.sort_by_key(|number| number % KEYS);
    assert_eq!(numbers, expected);
}

pub async fn several_relays_send_each_event_once_and_each_key_in_order<DB: Engine>(site: Site<DB>) {
    let broker = Broker::default();
    let mut producers = JoinSet::new();
    for key in 0..KEYS {
        let (outbox, pool) = (site.outbox(&broker.bus()).await, site.pool.clone());
        spawn_relay(&outbox);
        producers.spawn(async move {
            for number in (key..500).step_by(KEYS as usize) {
                let mut transaction = pool.begin().await.unwrap();
                outbox.add(&mut transaction, note(number).key(key)).await.unwrap();
                transaction.commit().await.unwrap();
            }
        });
    }
    producers.join_all().await;
    site.emptied().await;
    assert_once_each_and_keys_in_order(&broker, 500);
}

pub async fn no_event_overtakes_one_that_failed<DB: Engine>(site: Site<DB>) {
    let broker = Broker::default();
    let mut random = fastrand::Rng::with_seed(7);
    broker.fail(move |_| match random.u8(..20) {
        0 => Some(TransportError::permanent("refused")),
        1 | 2 => Some(TransportError::transient("timed out")),
        _ => None,
    });
    let outbox = site.outbox(&broker.bus()).await;
    spawn_relay(&outbox);
    spawn_relay(&outbox);
    for start in (0..400).step_by(40) {
        site.commit(&outbox, (start..start + 40).map(|n| note(n).key(n % KEYS))).await;
        outbox.retry_set_aside().await.unwrap();
    }
    craft_test_support::eventually("every event is through", async || {
        outbox.retry_set_aside().await.unwrap();
        outbox.backlog().await.unwrap().waiting == 0
    })
    .await;
    assert_once_each_and_keys_in_order(&broker, 400);
}
