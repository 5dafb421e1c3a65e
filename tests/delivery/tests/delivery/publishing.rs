use craft_runtime::transport::{Publisher, Record, TransportError, async_trait};
use craft_runtime::{MAX_EVENT_BYTES, PublishAllError, PublishError};
use craft_test_support::RedisServer;

use crate::*;

#[tokio::test]
async fn an_invalid_event_is_refused_and_nothing_of_its_batch_is_sent() {
    let bus = Bus::memory("shop");
    let seen = listen(&bus, GROUP).await;
    let invalid = shop::Item { price: -77, ..item(1) };
    let error = shop::Added.publish(&bus, &invalid).await.unwrap_err().to_string();
    assert!(
        error.contains("shop.Added") && error.contains("price") && !error.contains("77"),
        "{error}"
    );

    let batch = [shop::Added.message(&item(0)), shop::Restocked.message(&vec![item(0), invalid])];
    let Err(PublishAllError::Refused { index: 1, error }) = bus.publish_all(batch).await else {
        panic!()
    };
    assert!(error.to_string().contains("[1].price"), "{error}");

    let reserved = shop::Added.publish(&bus, &item(0)).header("Craftgo-Key", "k").await;
    assert!(matches!(reserved, Err(PublishError::ReservedHeader(_))));
    let huge = shop::Item { note: "x".repeat(MAX_EVENT_BYTES), ..item(0) };
    assert!(matches!(shop::Added.publish(&bus, &huge).await, Err(PublishError::TooLarge(_))));
    bus.drain().await.unwrap();
    assert!(seen.all().is_empty());
}

#[tokio::test]
async fn a_partial_failure_names_the_unconfirmed_indices() {
    let redis = RedisServer::start().await;
    redis.run::<()>("SET craft:shop.Restocked in-the-way").await;
    let bus = Bus::connect("shop", &redis.url()).await.unwrap();
    let batch = (0..5).map(|n| match n % 2 {
        0 => shop::Added.message(&item(n)),
        _ => shop::Restocked.message(&vec![item(n)]),
    });
    let Err(PublishAllError::Partial { unconfirmed, events, error }) = bus.publish_all(batch).await
    else {
        panic!()
    };
    assert_eq!((unconfirmed, events.len()), (vec![1, 3], 5));
    assert!(error.to_string().contains("WRONGTYPE"));
    let seen = listen(&bus, GROUP).await.at_least(3).await;
    assert_eq!(Vec::from_iter(seen.iter().map(Event::id)), [0, 2, 4].map(|n| events[n].id()));
}

#[tokio::test]
async fn tasks_that_publish_at_once_each_get_their_own_result() {
    let redis = RedisServer::start().await;
    redis.run::<()>("SET craft:shop.Restocked in-the-way").await;
    let bus = Bus::connect("shop", &redis.url()).await.unwrap();
    let mut tasks = tokio::task::JoinSet::new();
    for bus in std::iter::repeat_n(bus, 32) {
        tasks.spawn(async move {
            for n in 0..20 {
                shop::Added.publish(&bus, &item(n)).await.unwrap();
                shop::Restocked.publish(&bus, &vec![]).await.unwrap_err();
            }
        });
    }
    tasks.join_all().await;
    assert_eq!(redis.run::<usize>("XLEN craft:shop.Added").await, 640);
}

#[tokio::test]
async fn the_correlation_id_comes_from_the_option_else_the_handled_event_else_is_new() {
    let bus = Bus::memory("shop");
    let publisher = bus.clone();
    let seen = listen_with(&bus, GROUP, async move |event| {
        if event.number == 0 {
            shop::Added.publish(&publisher, &item(1)).await?;
            shop::Added.publish(&publisher, &item(2)).correlation_id("chosen").await?;
        }
        Ok(())
    })
    .await;
    add(&bus, 0..1).await;
    let seen = seen.at_least(3).await;
    let ids = Vec::from_iter(seen.iter().map(Event::correlation_id));
    assert_eq!((ids[0].len(), &ids[0][14..15]), (36, "7"));
    assert_ne!(ids[0], seen[0].id());
    assert_eq!(ids[1..], [ids[0], "chosen"]);
}

#[tokio::test]
async fn a_publishing_half_of_ones_own_is_enough() {
    struct Topics(Seen<String>);

    #[async_trait]
    impl Publisher for Topics {
        async fn publish(&self, records: Vec<Record>) -> Vec<(usize, TransportError)> {
            records.iter().for_each(|record| _ = self.0.push(record.topic.to_string()));
            Vec::new()
        }
    }

    let topics = Seen::new();
    let bus = Bus::builder("shop").publisher(Topics(topics.clone()));
    shop::AddedAgain.publish(&bus, &item(0)).await.unwrap();
    let delayed =
        shop::Added.publish(&bus, &item(0)).delay(std::time::Duration::from_secs(1)).await;
    assert!(matches!(delayed, Err(PublishError::CannotDelay)));
    assert_eq!(topics.all(), ["shop.Added.v2"]);
}
