use std::collections::BTreeSet;

use craft_test_support::{Certificates, eventually, free_port};
use tokio::sync::oneshot;

use super::*;

/// Publishes, fails once and handles, which takes every kind of command.
async fn round_trip(bus: &Bus) {
    let group = GROUP.retries(0).redelivery_delays(&[Duration::from_millis(10)]);
    let fail_once = async |event: Event<shop::Item>| {
        if event.attempt() == 1 { Err("no".into()) } else { Ok(()) }
    };
    let seen = listen_with(bus, group, fail_once).await;
    shop::Added.publish(bus, &item(0)).delay(Duration::from_millis(1)).await.unwrap();
    seen.at_least(2).await;
    bus.shutdown().await.unwrap();
}

async fn connect_error(url: &str) -> String {
    let error = Bus::connect("shop", url).await.unwrap_err();
    format!("{error} {error:?}")
}

#[tokio::test]
async fn an_acl_user_and_a_database_number_work_and_wrong_ones_fail_at_connect() {
    let acl = "user default on >other ~* +@all\nuser app on >p@ss/word ~craft:* +@all -@dangerous";
    let redis = RedisServer::start_with(acl).await;
    let url =
        |login: &str, database: u32| format!("redis://{login}127.0.0.1:{}/{database}", redis.port);
    round_trip(&connect(&url("app:p%40ss%2Fword@", 3)).await).await;
    for (database, events) in [(3, 1), (0, 0)] {
        let bus = connect(&url(":other@", database)).await;
        let seen = listen(&bus, Group::new("second")).await;
        bus.drain().await.unwrap();
        assert_eq!(seen.all().len(), events);
    }

    let wrong = connect_error(&url("app:hunter2@", 0)).await;
    assert!(wrong.contains("WRONGPASS") && !wrong.contains("hunter2"), "{wrong}");
    assert!(connect_error(&url("", 0)).await.contains("NOAUTH"));
    assert!(connect_error(&url(":other@", 99)).await.contains("out of range"));
    let nobody = connect_error(&format!("redis://:hunter2@127.0.0.1:{}", free_port())).await;
    assert!(nobody.contains("refused") && !nobody.contains("hunter2"), "{nobody}");
}

#[tokio::test]
async fn tls_works_with_a_private_ca_and_a_client_certificate() {
    let (files, port) = (Certificates::generate(), free_port());
    let [ca, server_cert, server_key, cert, key] =
        ["ca.crt", "server.crt", "server.key", "client.crt", "client.key"]
            .map(|file| files.path(file));
    let config = format!(
        "tls-port {port}\ntls-ca-cert-file {ca}\ntls-cert-file {server_cert}\ntls-key-file {server_key}"
    );
    let redis = RedisServer::start_with(&config).await;
    redis.run::<()>("PING").await;
    let url = format!("rediss://127.0.0.1:{port}");
    round_trip(&connect(&format!("{url}?ca={ca}&cert={cert}&key={key}")).await).await;

    assert!(connect_error(&format!("{url}?cert={cert}&key={key}")).await.contains("UnknownIssuer"));
    assert!(connect_error(&format!("{url}?ca={ca}")).await.contains("cannot reach"));
    assert!(connect_error(&format!("{url}?ca={key}")).await.contains("no certificate"));
}

/// Publishes without a pause while `disturb` runs, and sees that every confirmed event is handled.
async fn nothing_is_lost_during(url: &str, disturb: impl Future<Output = ()>) {
    let (bus, publisher) = (connect(url).await, connect(url).await);
    let seen = listen(&bus, GROUP.lease(LEASE * 3)).await;
    let (done, mut disturbed) = oneshot::channel();
    let publishing = tokio::spawn(async move {
        let (mut confirmed, mut afterwards) = (BTreeSet::new(), 0);
        for first in (0..).step_by(10) {
            let batch = (first..first + 10).map(|n| shop::Added.message(&item(n)));
            if publisher.publish_all(batch).await.is_ok() {
                confirmed.extend(first..first + 10);
                afterwards +=
                    usize::from(disturbed.try_recv() != Err(oneshot::error::TryRecvError::Empty));
            }
            if afterwards == 50 {
                break;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        confirmed
    });
    seen.at_least(100).await;
    disturb.await;
    done.send(()).unwrap();
    let confirmed = publishing.await.unwrap();
    seen.until(|seen| seen.iter().any(|event| Some(&event.number) == confirmed.last())).await;
    eventually("it is drained", async || bus.drain().await.is_ok()).await;
    let lost = Vec::from_iter(&confirmed - &BTreeSet::from_iter(numbers(&seen.all())));
    assert_eq!(lost, [0; 0]);
}

async fn sentinel_set() -> (RedisServer, RedisServer, RedisServer, String) {
    let primary = RedisServer::start_with("repl-diskless-sync-delay 0").await;
    let replica = RedisServer::start_with(&format!("replicaof 127.0.0.1 {}", primary.port)).await;
    eventually("it replicates", async || {
        replica.run::<String>("INFO replication").await.contains("status:up")
    })
    .await;
    let watch = format!(
        "sentinel monitor main 127.0.0.1 {} 1\nsentinel down-after-milliseconds main 3000",
        primary.port
    );
    let sentinel = RedisServer::start_with(&watch).await;
    eventually("Sentinel knows the replica", async || {
        format!("{:?}", sentinel.run::<::redis::Value>("SENTINEL REPLICAS main").await)
            .contains("\"ok\"")
    })
    .await;
    // The first Sentinel is down.
    let url = format!(
        "redis+sentinel://127.0.0.1:{}?master=main&node=127.0.0.1:{}",
        free_port(),
        sentinel.port
    );
    (primary, replica, sentinel, url)
}

async fn promoted(sentinel: &RedisServer, replica: &RedisServer) {
    let primary =
        async || sentinel.run::<(String, u16)>("SENTINEL GET-MASTER-ADDR-BY-NAME main").await.1;
    eventually("the replica is promoted", async || primary().await == replica.port).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn sentinel_replaces_a_killed_primary() {
    let (mut primary, replica, sentinel, url) = sentinel_set().await;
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
    let (_primary, replica, sentinel, url) = sentinel_set().await;
    nothing_is_lost_during(&url, async {
        eventually("it fails over", async || {
            sentinel.try_run::<()>(("SENTINEL", "FAILOVER", "main")).await.is_ok()
        })
        .await;
        promoted(&sentinel, &replica).await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_slot_moves_under_load() {
    let buses = [free_port(), free_port()];
    let start = async |port| {
        RedisServer::start_with(&format!("cluster-enabled yes\ncluster-port {port}")).await
    };
    let (from, to) = (start(buses[0]).await, start(buses[1]).await);
    from.run::<()>("CLUSTER ADDSLOTSRANGE 1 16383").await;
    to.run::<()>("CLUSTER ADDSLOTS 0").await;
    from.run::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {}", to.port, buses[1])).await;
    for node in [&from, &to] {
        eventually("the cluster is up", async || {
            node.run::<String>("CLUSTER INFO").await.contains("state:ok")
        })
        .await;
    }
    let (from_id, to_id): (String, String) =
        (from.run("CLUSTER MYID").await, to.run("CLUSTER MYID").await);
    let slot: u16 = from.run(&format!("CLUSTER KEYSLOT {STREAM}")).await;

    nothing_is_lost_during(&to.url(), async {
        to.run::<()>(&format!("CLUSTER SETSLOT {slot} IMPORTING {from_id}")).await;
        from.run::<()>(&format!("CLUSTER SETSLOT {slot} MIGRATING {to_id}")).await;
        while let Some(key) =
            from.run::<Vec<String>>(&format!("CLUSTER GETKEYSINSLOT {slot} 1")).await.pop()
        {
            from.run::<()>(&format!("MIGRATE 127.0.0.1 {} {key} 0 10000", to.port)).await;
        }
        // Halfway, publishes follow the ASK replies.
        add(&connect(&from.url()).await, 1 << 30..(1 << 30) + 3).await;
        for node in [&to, &from] {
            node.run::<()>(&format!("CLUSTER SETSLOT {slot} NODE {to_id}")).await;
        }
    })
    .await;
    assert!(to.run::<usize>(&format!("XLEN {STREAM}")).await > 100);
}

#[tokio::test]
async fn on_a_cluster_a_publish_waits_for_the_replicas_that_are_online() {
    let buses = [free_port(), free_port()];
    let config =
        |port| format!("cluster-enabled yes\ncluster-port {port}\nrepl-diskless-sync-delay 0");
    let primary = RedisServer::start_with(&config(buses[0])).await;
    let mut replica = RedisServer::start_with(&config(buses[1])).await;
    primary.run::<()>("CLUSTER ADDSLOTSRANGE 0 16383").await;
    primary.run::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {}", replica.port, buses[1])).await;
    let follow = ("CLUSTER", "REPLICATE", primary.run::<String>("CLUSTER MYID").await);
    eventually("it follows", async || replica.try_run::<()>(&follow).await.is_ok()).await;
    eventually("it is online", async || {
        let (info, cluster): (String, String) =
            (primary.run("INFO").await, primary.run("CLUSTER INFO").await);
        info.contains("state=online") && cluster.contains("state:ok")
    })
    .await;

    let bus = connect(&format!("{}?timeout=3s", primary.url())).await;
    add(&bus, 0..1).await;
    replica.process.signal("STOP");
    let error = shop::Added.publish(&bus, &item(1)).await.unwrap_err();
    assert!(error.to_string().contains("fewer than 1 replica"), "{error}");
    replica.process.kill();
    add(&bus, 2..3).await;
}
