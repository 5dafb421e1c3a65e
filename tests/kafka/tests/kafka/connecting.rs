//! URLs, credentials, TLS, and topics that are missing.

use craft_runtime::Error;
use craft_runtime::prelude::*;
use craft_runtime::transport::Kafka;
use craft_test_support::{Certificates, free_port};
use rdkafka::consumer::Consumer;

use crate::cluster::{Cluster, PATIENCE};
use crate::gate::{Gate, mutual_tls};
use crate::ticks::{TOPIC, Tick, group, listen, once_each, publish, runs, succeed};

async fn refusal(url: &str) -> String {
    let Err(error) = Bus::connect("tests", url).await else { panic!("{url} was accepted") };
    let text = format!("{error} {error:?}");
    assert!(!text.contains("s3cr"), "{text}");
    text
}

async fn round_trip(bus: &Bus) {
    let seen = listen(bus, group("trip"), succeed).await;
    publish(bus, 0..10).await;
    assert_eq!(runs(&seen.at_least(10).await), once_each(0..10));
    bus.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_wrong_url_is_refused_with_its_cure_and_without_its_password() {
    let host = format!("127.0.0.1:{}", free_port());
    for (url, cure) in [
        ("kafka://", "host:port"),
        ("kafkas://HOST", "kafka+tls://"),
        ("kafka://HOST/topic", "no path"),
        ("kafka://HOST,", "host:port"),
        ("kafka://user:s3cr/et@HOST", "percent-encode"),
        ("kafka://user:s3cr?et@HOST", "percent-encode"),
        ("kafka://user:s3cr#et@HOST", "percent-encode"),
        ("kafka://HOST?craete=true", "unknown option `craete`"),
        ("kafka://HOST?create=yes", "true or false"),
        ("kafka://HOST?partitions=3", "create=true"),
        ("kafka://HOST?timeout=5", "such as 5s"),
        ("kafka://HOST?mechanism=md5", "scram-sha-512"),
        ("kafka://HOST?ca=ca.crt", "kafka+tls://"),
        ("kafka://HOST?linger.ms=s3cret", "`linger.ms` cannot have this value"),
        ("kafka://HOST?acks=1", "craft sets `acks`"),
        ("kafka://HOST?producer.topic.request.required.acks=0", "craft sets `acks`"),
        ("kafka://HOST?consumer.enable.auto.commit=true", "craft sets"),
        ("kafka+tls://HOST?ca=/no/such/ca.crt", "ssl.ca.location"),
        ("kafka://user:s3cret@HOST?timeout=3s", "Connection refused"),
    ] {
        let text = refusal(&url.replace("HOST", &host)).await;
        assert!(text.contains(cure), "{url}: {text}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_password_is_checked_at_connect() {
    let gate = Gate { login: Some(("svc", "s3cret/@?")), ..Gate::default() };
    let (_cluster, address) = gate.open(&[TOPIC]).await;
    let wrong = refusal(&format!("kafka://svc:s3crap@{address}")).await;
    assert!(wrong.contains("denied") && wrong.contains("check the user"), "{wrong}");
    let scram = refusal(&format!("kafka://svc:s3cret@{address}?mechanism=scram-sha-512")).await;
    assert!(scram.contains("SCRAM-SHA-512") && scram.contains("PLAIN"), "{scram}");
    let none = refusal(&format!("kafka://{address}?timeout=2s")).await;
    assert!(none.contains("cannot connect to Kafka"), "{none}");

    let apart = [("sasl.username", "svc"), ("sasl.password", "s3cret/@?")];
    Kafka::connect_with(&format!("kafka://{address}"), &apart).await.unwrap();
    let url = format!("kafka://svc:s3cret%2F%40%3F@{address}");
    round_trip(&Bus::connect("tests", &url).await.unwrap()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn tls_checks_both_certificates() {
    let (files, others) = (Certificates::generate(), Certificates::generate());
    let gate = Gate { tls: mutual_tls(&files), login: Some(("svc", "s3cret")), rewrite: None };
    let (_cluster, address) = gate.open(&[TOPIC]).await;
    let url = |ca: &Certificates| {
        format!("kafka+tls://svc:s3cret@{address}?timeout=5s&ca={}", ca.path("ca.crt"))
    };
    let identity = format!("&cert={}&key={}", files.path("client.crt"), files.path("client.key"));
    let stranger = refusal(&(url(&others) + &identity)).await;
    assert!(stranger.contains("certificate verify failed"), "{stranger}");
    assert!(refusal(&url(&files)).await.contains("cannot connect to Kafka"));
    round_trip(&Bus::connect("tests", &(url(&files) + &identity)).await.unwrap()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_topic_is_refused_by_name_and_not_created() {
    let cluster = Cluster::mock(&[], 1);
    let bus = cluster.bus().await;
    Tick.subscribe(&bus, group("early"), succeed).unwrap();
    let both = bus.start().await.unwrap_err().to_string();
    assert!(both.contains("no topic craft-test.Tick, nor craft-test.Tick.dlq"), "{both}");
    let unsent = Tick.publish(&bus, &1).await.unwrap_err().to_string();
    assert!(unsent.contains("no topic craft-test.Tick;") && unsent.contains("create=true"));
    assert_eq!(bus.dead_letters(TOPIC).await.unwrap(), []);
    assert!(cluster.consumer("g").fetch_metadata(None, PATIENCE).unwrap().topics().is_empty());

    cluster.control(|mock| mock.create_topic(TOPIC, 1, 1).unwrap());
    let Err(Error::Transport(one)) = bus.start().await else { panic!("it started") };
    assert!(one.is_permanent() && one.to_string().contains("no topic craft-test.Tick.dlq;"));
    cluster.control(|mock| mock.create_topic("craft-test.Tick.dlq", 1, 1).unwrap());
    bus.start().await.unwrap();
    Tick.publish(&bus, &1).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn topics_are_created_when_asked() {
    let (cluster, address) = Gate::default().open(&[]).await;
    let url = format!("kafka://{address}?create=true");
    publish(&Bus::connect("tests", &format!("{url}&partitions=5")).await.unwrap(), 0..10).await;
    let bus = Bus::connect("tests", &url).await.unwrap();
    let seen = listen(&bus, group("made"), succeed).await;
    assert_eq!(runs(&seen.at_least(10).await), once_each(0..10));

    let metadata = cluster.consumer("g").fetch_metadata(None, PATIENCE).unwrap();
    let mut made: Vec<_> =
        metadata.topics().iter().map(|topic| (topic.name(), topic.partitions().len())).collect();
    made.sort();
    assert_eq!(made, [(TOPIC, 5), ("craft-test.Tick.dlq", 2)]);
}
