use std::collections::HashMap;

use craft_test_support::{eventually, free_port};
use tokio::time::sleep;

use super::deployments::{connect_error, is_unconfirmed, nothing_is_lost_during};
use super::*;

const BRISK_WATCH: &str = "sentinel down-after-milliseconds main 3000";

type Facts = HashMap<String, String>;

struct Set<const SENTINELS: usize> {
    primary: RedisServer,
    replica: RedisServer,
    sentinels: [RedisServer; SENTINELS],
    /// It names a Sentinel that is down, and the first.
    url: String,
}

impl<const SENTINELS: usize> Set<SENTINELS> {
    async fn start(config: &str) -> Self {
        let primary = RedisServer::start_with("repl-diskless-sync-delay 0").await;
        let replica = replica_of(&primary, "").await;
        let mut sentinels = Vec::new();
        for _ in 0..SENTINELS {
            sentinels.push(watch(&primary, config).await);
        }
        let first = &sentinels[0];
        replica_is(first, "slave").await;
        eventually("the Sentinels have met", async || {
            first.run::<Vec<Facts>>("SENTINEL SENTINELS main").await.len() == SENTINELS - 1
        })
        .await;
        let url = format!("{}&node=127.0.0.1:{}", url(free_port()), first.port);
        Self { primary, replica, sentinels: sentinels.try_into().ok().unwrap(), url }
    }
}

fn url(port: u16) -> String {
    format!("redis+sentinel://127.0.0.1:{port}?master=main")
}

async fn watch(primary: &RedisServer, config: &str) -> RedisServer {
    let monitor = format!("sentinel monitor main 127.0.0.1 {} 1", primary.port);
    RedisServer::start_with(&format!("{monitor}\n{config}")).await
}

async fn replica_of(primary: &RedisServer, config: &str) -> RedisServer {
    let config = format!("replicaof 127.0.0.1 {}\n{config}", primary.port);
    let replica = RedisServer::start_with(&config).await;
    replica.replicates(primary).await;
    replica
}

async fn replica_is(sentinel: &RedisServer, flags: &str) {
    let fits =
        |facts: &Facts| facts["flags"].ends_with(flags) && facts["master-link-status"] == "ok";
    eventually(flags, async || {
        sentinel.run::<Vec<Facts>>("SENTINEL REPLICAS main").await.iter().any(fits)
    })
    .await;
}

async fn fail_over(sentinel: &RedisServer, replica: &RedisServer) {
    eventually("it fails over", async || {
        sentinel.try_run::<()>(("SENTINEL", "FAILOVER", "main")).await.is_ok()
    })
    .await;
    promoted(sentinel, replica).await;
}

async fn promoted(sentinel: &RedisServer, replica: &RedisServer) {
    let primary =
        async || sentinel.run::<(String, u16)>("SENTINEL GET-MASTER-ADDR-BY-NAME main").await.1;
    eventually("the replica is promoted", async || primary().await == replica.port).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn sentinel_replaces_a_killed_primary() {
    let Set { mut primary, replica, sentinels: [sentinel], url } = Set::start(BRISK_WATCH).await;
    assert!(connect_error(&sentinel.url()).await.contains("redis+sentinel://"));
    assert!(connect_error(&url.replace("main", "typo")).await.contains("knows no master"));
    nothing_is_lost_during(&url, async {
        primary.process.kill();
        promoted(&sentinel, &replica).await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failover_from_a_primary_that_still_takes_writes_loses_nothing() {
    let Set { primary: _primary, replica, sentinels: [sentinel], url } =
        Set::start(BRISK_WATCH).await;
    nothing_is_lost_during(&url, fail_over(&sentinel, &replica)).await;
}

#[tokio::test]
async fn a_primary_that_refuses_writes_is_left_once_it_is_replaced() {
    let set = Set::<1>::start("").await;
    let bus = connect(&set.url).await;
    add(&bus, 0..1).await;
    set.primary.run::<()>("CONFIG SET min-replicas-to-write 2").await;
    fail_over(&set.sentinels[0], &set.replica).await;
    add(&bus, 1..2).await;
}

#[tokio::test]
async fn a_lost_replica_is_done_without_unless_most_sentinels_are_lost_with_it() {
    let mut set = Set::<3>::start("").await;
    let [first, second, third] = &mut set.sentinels;
    set.replica.process.kill();
    second.process.kill();
    replica_is(first, "disconnected").await;
    add(&connect(&set.url).await, 0..1).await;

    // To the first, this is a partition that resets connections.
    third.process.kill();
    eventually("it misses both", async || {
        let others: Vec<Facts> = first.run("SENTINEL SENTINELS main").await;
        others.iter().all(|other| other["last-ok-ping-reply"].parse::<u32>().unwrap() > 2000)
    })
    .await;
    let bus = connect(&format!("{}&timeout=2s", set.url)).await;
    is_unconfirmed(shop::Added.publish(&bus, &item(1))).await;
}

#[tokio::test]
async fn a_sentinel_login_is_named_when_wrong_and_may_be_restricted() {
    let mut set = Set::<1>::start("").await;
    let allowed = "+ping +sentinel|get-master-addr-by-name +sentinel|master +sentinel|replicas";
    set.sentinels[0].run::<()>(&format!("ACL SETUSER app on >right {allowed}")).await;
    let url =
        |password| format!("{}&timeout=2s&sentinel_user=app&sentinel_password={password}", set.url);
    let error = connect_error(&url("hunter2")).await;
    assert!(error.contains("sentinel_password") && !error.contains("hunter2"), "{error}");
    add(&connect(&url("right")).await, 0..1).await;

    // This user cannot tell a lost replica from a partition.
    set.replica.process.kill();
    replica_is(&set.sentinels[0], "disconnected").await;
    is_unconfirmed(shop::Added.publish(&connect(&url("right")).await, &item(1))).await;
}

#[tokio::test]
async fn a_replica_that_is_not_announced_is_awaited_while_it_is_online() {
    let primary = RedisServer::start_with("repl-diskless-sync-delay 0").await;
    let mut replica = replica_of(&primary, "replica-announced no").await;
    let sentinel = watch(&primary, "").await;
    eventually("Sentinel counts it and lists it no more", async || {
        sentinel.run::<Facts>("SENTINEL MASTER main").await["num-slaves"] == "1"
            && sentinel.run::<Vec<Facts>>("SENTINEL REPLICAS main").await.is_empty()
    })
    .await;
    let bus = connect(&format!("{}&timeout=3s", url(sentinel.port))).await;
    replica.process.signal("STOP");
    is_unconfirmed(shop::Added.publish(&bus, &item(0))).await;
    replica.process.kill();
    add(&bus, 1..2).await;
}

#[tokio::test]
async fn an_idle_publisher_asks_again_and_one_that_gets_no_answer_goes_on() {
    let primary = RedisServer::start_with("repl-diskless-sync-delay 0").await;
    let mut sentinel = watch(&primary, "").await;
    let bus = connect(&format!("{}&timeout=3s", url(sentinel.port))).await;
    // Longer than craft trusts what a Sentinel has said.
    let idle = || sleep(Duration::from_millis(2100));
    let (replica, ()) = tokio::join!(replica_of(&primary, ""), idle());
    sentinel.run::<()>("SENTINEL RESET main").await;
    replica_is(&sentinel, "slave").await;
    replica.process.signal("STOP");
    is_unconfirmed(shop::Added.publish(&bus, &item(0))).await;

    replica.process.signal("CONT");
    add(&bus, 1..2).await;
    sentinel.process.kill();
    idle().await;
    add(&bus, 2..3).await;
}
