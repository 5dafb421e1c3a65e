#![cfg(target_os = "linux")]

use std::process::Command;

use super::*;

/// Has Redis repeat the stream's last entry.
async fn repeat_last(redis: &RedisServer, times: usize) {
    let script = "local fields = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1][2] \
                  for _ = 1, ARGV[1] do redis.call('XADD', KEYS[1], '*', unpack(fields)) end";
    redis.try_run::<()>(("EVAL", script, 1, STREAM, times)).await.unwrap();
}

/// How many events a fresh process handled, and its peak resident MB.
fn drain(redis: &RedisServer) -> (usize, usize) {
    let output = Command::new(env!("CARGO_BIN_EXE_drain")).arg(redis.url()).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let (handled, kib) = printed.trim().split_once(' ').expect("it drains");
    println!("{handled} events: {kib} KiB");
    (handled.parse().unwrap(), kib.parse::<usize>().unwrap() * 1024 / 1_000_000)
}

#[tokio::test]
async fn a_million_small_events_drain_in_under_64_mb() {
    let (redis, bus) = server_and_bus().await;
    add(&bus, 0..1).await;
    repeat_last(&redis, 999_999).await;
    let (handled, megabytes) = drain(&redis);
    assert!(handled == 1_000_000 && megabytes < 64, "{handled} events in {megabytes} MB");
}

#[tokio::test]
async fn large_events_after_small_ones_stay_bounded_too() {
    let (redis, bus) = server_and_bus().await;
    add(&bus, 0..5000).await;
    shop::Added.publish(&bus, &shop::Item { note: "x".repeat(1 << 20), ..item(0) }).await.unwrap();
    repeat_last(&redis, 199).await;
    let (handled, megabytes) = drain(&redis);
    assert!(handled == 5200 && megabytes < 128, "{handled} events in {megabytes} MB");
}
