use craft_operate_tests::{Broker, accept};

use crate::craft;

const COMMANDS: [&str; 6] = [
    "dlq list",
    "dlq list --json",
    "dlq replay",
    "dlq purge --yes",
    "tail --no-follow",
    "groups --topic",
];

#[tokio::test]
async fn a_wrong_topic_does_not_pass_for_a_quiet_one() {
    let broker = Broker::redis().await;
    broker.publish(0..1).await;
    broker.consume("ledger", accept).await;
    for command in COMMANDS {
        let on = |topic| craft(&broker, &format!("{command} {topic}"));
        on("orders.Placed@2").fails(1, "travels on `orders.Placed.v2`");
        on("orders.Placed@1").fails(1, "travels on `orders.Placed`");
        on("orders.Plcaed").fails(1, "did you mean `orders.Placed`?");
        on("other").fails(1, "`other` has no event, dead letter or group; `craft groups`");
        assert!(!on("orders.Placed").fails(0, "").contains("no group"));
    }
    craft(&broker, "dlq show orders.Plcaed").fails(1, "did you mean `orders.Placed`?");
}

#[tokio::test]
async fn a_topic_may_have_a_name_like_a_major() {
    let broker = Broker::redis().await;
    let design = tempfile::TempDir::new().unwrap();
    let text = r#"package a type P {} @topic("odd@2") event E { payload P }"#;
    std::fs::write(design.path().join("a.craft"), text).unwrap();
    let publish = format!("publish a.E --design {}", design.path().display());
    crate::run_at(&broker.url, &publish, "{}").ok();
    assert_eq!(craft(&broker, "tail odd@2 --no-follow --json").json().len(), 1);
}

#[tokio::test]
async fn a_group_or_an_event_is_enough_to_make_a_topic_known() {
    let (unread, empty) = (Broker::redis().await, Broker::redis().await);
    unread.publish(0..1).await;
    empty.consume("ledger", accept).await;
    for command in COMMANDS {
        craft(&unread, &format!("{command} orders.Placed")).ok();
        craft(&empty, &format!("{command} orders.Placed")).ok();
    }
    craft(&empty, "tail orders.Placed.dlq --no-follow").ok();
    craft(&empty, "tail orders.Plcaed -n 0").fails(0, "did you mean `orders.Placed`?");
}
