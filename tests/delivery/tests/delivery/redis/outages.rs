use craft_test_support::{Logs, Proxy, eventually, free_port};
use tokio::time::{Instant, sleep};

use super::*;

async fn unready_because(bus: &Bus, cause: &str) {
    let reason = || bus.health().groups.remove(0).reason.unwrap_or_default();
    eventually(cause, async || reason().contains(cause)).await;
}

/// Publishes one more event, and waits until it is handled and the group is healthy.
async fn works(bus: &Bus, seen: &Seen<Event<shop::Item>>, number: u32) {
    eventually("it publishes", async || shop::Added.publish(bus, &item(number)).await.is_ok())
        .await;
    seen.until(|events| numbers(events).contains(&number)).await;
    eventually("it is ready", async || bus.health().is_ready()).await;
}

#[tokio::test]
async fn a_restart_heals_with_a_quiet_log_and_publish_fails_in_bounded_time() {
    let (logs, mut redis) = (Logs::capture(), RedisServer::start().await);
    let bus = connect(&format!("{}?timeout=2s", redis.url())).await;
    let seen = listen(&bus, BRISK).await;
    works(&bus, &seen, 0).await;
    redis.process.kill();
    unready_because(&bus, "cannot reach Redis").await;
    let started = Instant::now();
    shop::Added.publish(&bus, &item(1)).await.unwrap_err();
    assert!(started.elapsed() < Duration::from_secs(10));

    redis.restart().await;
    works(&bus, &seen, 2).await;
    assert!(logs.text().lines().count() <= 8, "{}", logs.text());
}

#[tokio::test]
async fn the_first_publish_after_a_restart_passes() {
    let (mut redis, bus) = server_and_bus().await;
    add(&bus, 0..1).await;
    redis.restart().await;
    add(&bus, 1..2).await;
    assert_eq!(redis.run::<usize>(&format!("XLEN {STREAM}")).await, 1);
}

#[tokio::test]
async fn a_lost_group_is_created_anew_from_the_oldest_entry() {
    let (redis, bus) = server_and_bus().await;
    let seen = listen(&bus, GROUP.start(craft_runtime::Start::New)).await;
    let damage = [
        "FLUSHALL",
        &format!("XGROUP DESTROY {STREAM} g"),
        &format!("DEL {STREAM}"),
        "SCRIPT FLUSH",
    ];
    for (command, number) in damage.into_iter().zip(0..) {
        redis.run::<()>(command).await;
        works(&bus, &seen, number).await;
    }
}

#[tokio::test]
async fn a_demoted_primary_is_dropped_and_dialled_again() {
    let (redis, other) = (RedisServer::start().await, free_port());
    let bus = connect(&format!("{}?timeout=1s", redis.url())).await;
    let seen = listen(&bus, BRISK).await;
    redis.run::<()>(&format!("REPLICAOF 127.0.0.1 {other}")).await;
    unready_because(&bus, "READONLY").await;
    redis.run::<()>("CONFIG RESETSTAT").await;
    let error = shop::Added.publish(&bus, &item(0)).await.unwrap_err();
    assert!(error.to_string().contains("READONLY"), "{error}");
    let stats: ::redis::InfoDict = redis.run("INFO stats").await;
    assert!((3..200).contains(&stats.get::<u32>("total_connections_received").unwrap()));

    redis.run::<()>("REPLICAOF NO ONE").await;
    works(&bus, &seen, 1).await;
}

#[tokio::test]
async fn out_of_memory_refuses_publishes_and_dead_letters_while_consuming_goes_on() {
    let (redis, bus) = server_and_bus().await;
    add(&bus, 0..100).await;
    redis.run::<()>("CONFIG SET maxmemory 1").await;
    let group = BRISK.retries(0).redelivery_delays(&[Duration::from_millis(10)]);
    let seen = listen_with(&bus, group, async |event| match (event.number, event.attempt()) {
        (0, _) => Err(Failure::permanent("no")),
        (1, 1) => Err("not yet".into()),
        _ => Ok(()),
    })
    .await;
    seen.at_least(101).await;
    assert!(shop::Added.publish(&bus, &item(0)).await.unwrap_err().to_string().contains("OOM"));
    unready_because(&bus, "cannot write dead letters").await;
    eventually("only the original is pending", async || redis.pending(STREAM, "g").await == 1)
        .await;

    redis.run::<()>("CONFIG SET maxmemory 0").await;
    bus.drain().await.unwrap();
    assert_eq!((bus.dead_letters("shop.Added").await.unwrap().len(), seen.all().len()), (1, 101));
}

#[tokio::test]
async fn a_server_that_is_loading_is_waited_for() {
    let slow =
        "key-load-delay 20000\nloading-process-events-interval-bytes 1024\nrdbcompression no";
    let mut redis = RedisServer::start_with(slow).await;
    let bus = connect(&redis.url()).await;
    let seen = listen(&bus, BRISK).await;
    for key in 0..200 {
        redis.run::<()>(&format!("SET {key} {}", "x".repeat(2000))).await;
    }
    redis.run::<()>("SAVE").await;
    redis.restart().await;
    unready_because(&bus, "LOADING").await;
    works(&bus, &seen, 0).await;
}

#[tokio::test]
async fn connections_that_go_silent_are_replaced() {
    let redis = RedisServer::start().await;
    let proxy = Proxy::to(redis.port).await;
    let bus = connect(&format!("redis://127.0.0.1:{}?timeout=1s", proxy.port)).await;
    let seen = listen(&bus, GROUP.lease(LEASE * 12)).await;
    works(&bus, &seen, 0).await;
    proxy.silence();
    // This one is delivered into the silence.
    add(&connect(&redis.url()).await, 1..2).await;
    works(&bus, &seen, 2).await;
    assert_eq!(seen.until(|seen| numbers(seen).contains(&1)).await[1].attempt(), 1);
}

#[tokio::test]
async fn an_idle_read_blocks_without_error_and_holds_up_no_publish() {
    let (logs, (_redis, bus)) = (Logs::capture(), server_and_bus().await);
    let seen = listen(&bus, GROUP).await;
    // Longer than one blocking read, and than the client's own default timeout.
    sleep(Duration::from_secs(6)).await;
    let started = Instant::now();
    shop::Restocked.publish(&bus, &vec![]).await.unwrap();
    assert!(started.elapsed() < Duration::from_secs(3));
    works(&bus, &seen, 0).await;
    assert_eq!(logs.text(), "");
}

#[tokio::test]
async fn shutdown_ends_while_redis_is_frozen_and_says_what_is_unsettled() {
    let (redis, bus) = server_and_bus().await;
    let (frozen, gate) = tokio::sync::watch::channel(false);
    let seen =
        listen_with(&bus, GROUP, async move |_| Ok(drop(gate.clone().wait_for(|f| *f).await?)))
            .await;
    add(&bus, 0..1).await;
    seen.at_least(1).await;
    redis.process.signal("STOP");
    frozen.send(true).unwrap();
    let stopped = bus.shutdown().await;
    assert!(matches!(stopped, Err(craft_runtime::Error::ShutdownIncomplete { unsettled: 1, .. })));
}
