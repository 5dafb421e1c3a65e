//! Replays dead letters beside `publish_all` of the same events, and reports the replay's memory.
//!
//! `cargo run --release [-- redis|nats]`. Each round has a server of its own, and each replay a
//! process of its own, so that the peak is the replay's. The peak is read from Linux's `/proc`.

use std::process::Command;
use std::time::Instant;

use craft_runtime::admin::{Admin, Filter, Scope};
use craft_runtime::{Bus, Failure, Group, Outgoing};
use craft_test_support::{NatsServer, RedisServer};

const TOPIC: &str = "orders.Placed";
const SIZES: [u64; 2] = [20_000, 100_000];
const ROUNDS: usize = 3;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if let [_, url] = &arguments[..] {
        return replay(url).await;
    }
    println!("broker  letters  publish_all/s  replay/s  ratio  replay peak");
    for broker in ["redis", "nats"] {
        if arguments.first().is_some_and(|only| only != broker) {
            continue;
        }
        for size in SIZES {
            let mut rounds = Vec::new();
            for _ in 0..ROUNDS {
                rounds.push(match broker {
                    "redis" => round(&RedisServer::start().await.url(), size).await?,
                    _ => {
                        let server = NatsServer::start().await;
                        round(&format!("{}?create=true", server.url()), size).await?
                    }
                });
            }
            let [publish, replay, peak] = [0, 1, 2].map(|figure| {
                rounds.sort_by(|a, b| a[figure].total_cmp(&b[figure]));
                rounds[ROUNDS / 2][figure]
            });
            let ratio = replay / publish;
            println!("{broker:6} {size:8} {publish:14.0} {replay:9.0} {ratio:6.2} {peak:8.1} MiB");
        }
    }
    Ok(())
}

/// Events published a second, dead letters replayed a second, and the replay's peak in MiB.
async fn round(url: &str, size: u64) -> Result<[f64; 3], Failure> {
    let bus = Bus::connect("bench", url).await?;
    let order = serde_json::json!({ "orderId": "order-7", "total": 4200, "note": "n".repeat(180) });
    let payload = serde_json::value::to_raw_value(&order)?;
    let event = |n| Outgoing::unchecked(TOPIC, TOPIC, "1.0.0", &payload).key(n % 1000);
    let started = Instant::now();
    bus.publish_all((0..size).map(event)).await?;
    let publish_rate = size as f64 / started.elapsed().as_secs_f64();

    let reject = async |_| Err(Failure::permanent("the ledger is closed"));
    bus.subscribe_raw(TOPIC, Group::new("ledger"), reject)?;
    bus.start().await?;
    bus.drain().await?;
    bus.shutdown().await?;

    let child = Command::new(std::env::current_exe()?).args(["replay", url]).output()?;
    assert!(child.status.success(), "{}", String::from_utf8_lossy(&child.stderr));
    let (seconds, peak): (f64, f64) = serde_json::from_slice(&child.stdout)?;
    let after = bus.admin().groups(&Scope::default()).await?.remove(0);
    assert_eq!((after.backlog.lag, after.dead_letters), (size, 0));
    Ok([publish_rate, size as f64 / seconds, peak])
}

async fn replay(url: &str) -> Result<(), Failure> {
    let admin = Admin::connect(url).await?;
    let started = Instant::now();
    admin.replay(TOPIC, Filter::all()).await?;
    let seconds = started.elapsed().as_secs_f64();
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    let kibibytes: f64 = peak.trim_end_matches("kB").trim().parse()?;
    println!("[{seconds}, {}]", kibibytes / 1024.0);
    Ok(())
}
