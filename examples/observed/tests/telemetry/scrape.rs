use std::process::{Command, Stdio};

use craft_test_support::{Process, RedisServer, eventually, free_port};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::sum;

async fn get(address: &str, path: &str) -> String {
    let mut response = String::new();
    if let Ok(mut stream) = TcpStream::connect(address).await {
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        stream.read_to_string(&mut response).await.unwrap();
    }
    response
}

#[tokio::test]
async fn the_example_serves_metrics_and_health_and_stops_on_sigterm() {
    let (mut redis, address) = (RedisServer::start().await, format!("127.0.0.1:{}", free_port()));
    let mut command = Command::new(env!("CARGO_BIN_EXE_observed"));
    let command = command.env("CRAFT_URL", redis.url()).env("LISTEN", &address);
    let mut service = Process::spawn(command.stdout(Stdio::null()));

    let mut text = String::new();
    eventually("both orders are done with", async || {
        text = get(&address, "/metrics").await;
        sum(&text, "dlq_total", &[]) == 1.0 && text.contains("messaging_group_lag{")
    })
    .await;
    let ledger = [r#"group="order-ledger""#, r#"topic="orders.Placed""#];
    assert_eq!(sum(&text, "events_published_total", &ledger[1..]), 2.0);
    assert_eq!(sum(&text, "events_processed_total", &ledger), 1.0);
    assert_eq!(sum(&text, "processing_duration_seconds_bucket", &[r#"le="60""#]), 2.0);
    assert!(
        text.contains("messaging_group_pending{") && text.contains("messaging_group_in_flight{")
    );
    assert!(get(&address, "/health").await.contains("200 OK"));

    redis.process.kill();
    eventually("health says why it is not ready", async || {
        let response = get(&address, "/health").await;
        response.contains("503") && response.contains("cannot reach Redis")
    })
    .await;
    redis.restart().await;
    eventually("it is ready again", async || get(&address, "/health").await.contains("200 OK"))
        .await;
    service.signal("TERM");
    assert!(service.exited().await.success());
}
