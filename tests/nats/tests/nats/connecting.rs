//! URLs, credentials, TLS and the client's own options.

use craft_runtime::prelude::*;
use craft_runtime::transport::nats::JetStream;
use craft_test_support::{Certificates, Logs, NatsServer, free_port};
use nkeys::KeyPair;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::fixture::*;

async fn server(config: &str) -> NatsServer {
    NatsServer::start_with(&format!("jetstream {{ store_dir: data }}\n{config}")).await
}

/// An event goes all the way, and so does a mark.
async fn works(bus: Bus) {
    let first_fails = |event: Event<serde_json::Value>| async move {
        if event.attempt() == 1 { Err("not yet".into()) } else { Err(Failure::permanent("no")) }
    };
    Placed.subscribe(&bus, LEDGER, first_fails).unwrap();
    bus.start().await.unwrap();
    Placed.publish(&bus, &json!(1)).await.unwrap();
    bus.drain().await.unwrap();
    assert_eq!(bus.dead_letters(Placed::TOPIC).await.unwrap()[0].attempts, 2);
    bus.shutdown().await.unwrap();
}

async fn connect(url: String) -> Result<Bus, craft_runtime::Error> {
    Bus::connect("shop", &url).await
}

#[tokio::test]
async fn a_wrong_url_is_refused_with_the_cure_and_without_the_password() {
    let cases = [
        ("nats+js://127.0.0.1", "nats+core://"),
        ("nats://", "host:port"),
        ("nats://127.0.0.1:port", "host:port"),
        ("nats://127.0.0.1/stream", "host:port"),
        ("nats://user:secret/1@127.0.0.1", "percent-encode"),
        ("nats://user:secret?1@127.0.0.1", "percent-encode"),
        ("nats://user:1?secret@127.0.0.1", "percent-encode"),
        ("nats://user:secret#1@127.0.0.1", "percent-encode"),
        ("nats://127.0.0.1?craete=true", "create, stream"),
        ("nats://127.0.0.1?create=yes", "true or false"),
        ("nats://127.0.0.1?replicas=3", "add create=true"),
        ("nats://127.0.0.1?create=true&replicas=7", "1 to 5"),
        ("nats://127.0.0.1?timeout=0s", "a time such as"),
        ("nats://127.0.0.1?ca=ca.crt", "with TLS"),
        ("nats+tls://127.0.0.1?ca=missing.crt", "`ca`"),
        ("nats://127.0.0.1?creds=Cargo.toml", "user JWT"),
        ("nats+core://127.0.0.1?create=true", "for another scheme"),
    ];
    for (url, word) in cases {
        let result = connect(url.into()).await;
        assert!(matches!(result, Err(craft_runtime::Error::Url(_))), "{url}");
        assert!(!format!("{result:?}").contains("secret"));
        assert_says(result, &[word]);
    }
}

#[tokio::test]
async fn a_server_without_jetstream_is_refused_with_both_cures() {
    let server = NatsServer::start_with("").await;
    assert_says(connect(server.url()).await, &["nats-server -js", "nats+core://"]);
}

#[tokio::test]
async fn a_server_older_than_2_10_is_refused() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("nats://{}", listener.local_addr().unwrap());
    let greet = async {
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.write_all(b"INFO {\"version\":\"2.9.10\",\"jetstream\":true}\r\n").await.unwrap();
        socket.read_u8().await.unwrap();
        socket.write_all(b"PONG\r\n").await.unwrap();
        socket
    };
    assert_says(tokio::join!(connect(url), greet).0, &["2.9.10 is too old", "2.10"]);
}

#[tokio::test]
async fn any_server_of_the_list_will_do() {
    let (server, nobody) = (NatsServer::start().await, free_port());
    let error = connect(format!("nats://user:secret@127.0.0.1:{nobody}")).await.unwrap_err();
    assert!(!error.to_string().contains("secret"));
    assert_says(Err::<(), _>(error), &[&format!("127.0.0.1:{nobody}")]);
    let url = format!("nats://127.0.0.1:{nobody},127.0.0.1:{}/?create=true", server.port);
    works(connect(url).await.unwrap()).await;
}

#[tokio::test]
async fn a_password_or_a_token_logs_in_and_stays_out_of_errors_and_logs() {
    let logs = Logs::capture();
    let cases = [
        ("user: shop, password: \"secret@/\"", "shop:secret%40%2F", "shop:secret"),
        ("token: secret1", "secret1", "secret2"),
    ];
    for (authorization, right, wrong) in cases {
        let server = server(&format!("authorization {{ {authorization} }}")).await;
        let url = |login| format!("nats://{login}@127.0.0.1:{}?create=true", server.port);
        works(connect(url(right)).await.unwrap()).await;
        let refused = connect(url(wrong)).await;
        assert!(!format!("{refused:?}").contains("secret"));
        assert_says(refused, &["check the credentials"]);
    }
    assert!(!logs.text().contains("secret"));
}

#[tokio::test]
async fn an_nkey_logs_in_from_a_file_as_an_editor_saves_it() {
    let (user, folder) = (KeyPair::new_user(), tempfile::tempdir().unwrap());
    let server =
        server(&format!("authorization {{ users: [{{ nkey: {} }}] }}", user.public_key())).await;
    let path = folder.path().join("user.nk");
    std::fs::write(&path, format!("\u{feff}{}\r\n\r\n", user.seed().unwrap())).unwrap();
    works(connect(format!("{}?create=true&nkey={}", server.url(), path.display())).await.unwrap())
        .await;
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, mut nats: serde_json::Value) -> String {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
    nats["version"] = 2.into();
    for limit in ["subs", "data", "payload"] {
        nats[limit] = (-1).into();
    }
    let claims = json!({ "iss": issuer.public_key(), "sub": subject.public_key(), "nats": nats });
    let parts = [json!({ "typ": "JWT", "alg": "ed25519-nkey" }), claims];
    let signed = parts.map(|part| BASE64.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

#[tokio::test]
async fn a_credentials_file_logs_in() {
    let (operator, account, user) =
        (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_user());
    let limits = json!({ "conn": -1, "subs": -1, "data": -1, "payload": -1 });
    let server = NatsServer::start_with(&format!(
        "operator: {}\nresolver: MEMORY\nresolver_preload {{ {}: {} }}",
        jwt(&operator, &operator, json!({ "type": "operator" })),
        account.public_key(),
        jwt(&operator, &account, json!({ "type": "account", "limits": limits })),
    ))
    .await;
    let block =
        |name, text| format!("-----BEGIN {name}-----\r\n{text}\r\n------END {name}------\r\n");
    let text = block("NATS USER JWT", jwt(&account, &user, json!({ "type": "user" })))
        + &block("USER NKEY SEED", user.seed().unwrap());
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();

    let url = format!("nats+core://127.0.0.1:{}", server.port);
    assert_says(connect(url.clone()).await, &["check the credentials"]);
    let bus = connect(format!("{url}?creds={}", file.path().display())).await.unwrap();
    Placed.publish(&bus, &json!(1)).await.unwrap();
}

#[tokio::test]
async fn tls_verifies_both_sides() {
    let files = Certificates::generate();
    let [ca, cert, key] = ["ca.crt", "server.crt", "server.key"].map(|name| files.path(name));
    for first in [false, true] {
        let server = server(&format!(
            "tls {{ ca_file: {ca:?}, cert_file: {cert:?}, key_file: {key:?}, verify: true, \
             timeout: 10, handshake_first: {first} }}"
        ))
        .await;
        let url = format!("nats+tls://127.0.0.1:{}?create=true&tls_first={first}", server.port);
        let own = format!("cert={}&key={}", files.path("client.crt"), files.path("client.key"));
        works(connect(format!("{url}&ca={ca}&{own}")).await.unwrap()).await;
        assert_says(connect(format!("{url}&{own}")).await, &["certificate"]);
        assert_says(connect(format!("{url}&ca={ca}")).await, &["cannot connect"]);
    }
    let plain = NatsServer::start().await;
    assert_says(
        connect(format!("nats+tls://127.0.0.1:{}?ca={ca}", plain.port)).await,
        &["cannot connect"],
    );
}

#[tokio::test]
async fn the_permissions_in_the_manual_suffice_and_client_options_apply() {
    let server = server(
        r#"authorization { users: [{ user: shop, password: secret, permissions {
            publish: ["orders.>", "$JS.API.>", "$JS.ACK.>", "$KV.craft-CRAFT.>"]
            subscribe: ["replies.>"]
        } }] }"#,
    )
    .await;
    let url = server.url() + "?create=true";
    let transport = JetStream::connect_with(&url, |options| {
        options.user_and_password("shop".into(), "secret".into()).custom_inbox_prefix("replies")
    });
    works(Bus::builder("shop").transport(transport.await.unwrap())).await;
}

#[tokio::test]
async fn a_domain_is_addressed_by_name() {
    let server = NatsServer::start_with("jetstream { store_dir: data, domain: hub }").await;
    works(connect(server.url() + "?create=true&domain=hub").await.unwrap()).await;
    assert_says(connect(server.url() + "?domain=other").await, &["in this domain"]);
}
