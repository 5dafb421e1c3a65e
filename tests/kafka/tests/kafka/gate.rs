//! A front for a mock broker, which adds what the mock lacks: TLS, SASL/PLAIN and CreateTopics.

use std::io;
use std::sync::Arc;

use craft_test_support::Certificates;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig, crypto};

use crate::cluster::Cluster;

const METADATA: i16 = 3;
const SASL_HANDSHAKE: i16 = 17;
const API_VERSIONS: i16 = 18;
const CREATE_TOPICS: i16 = 19;
const SASL_AUTHENTICATE: i16 = 36;

#[derive(Clone, Default)]
pub struct Gate {
    pub tls: Option<TlsAcceptor>,
    /// The user and the password that it demands.
    pub login: Option<(&'static str, &'static str)>,
    /// Changes every reply, given the key of its API.
    pub rewrite: Option<Rewrite>,
}

type Rewrite = Arc<dyn Fn(i16, &mut [u8]) + Send + Sync>;

/// Demands a client certificate.
pub fn mutual_tls(files: &Certificates) -> Option<TlsAcceptor> {
    let certificate = |name| CertificateDer::from_pem_file(files.path(name)).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate("ca.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_file(files.path("server.key")).unwrap();
    #[allow(deprecated, reason = "a test needs no post-quantum keys")]
    let provider = Arc::new(crypto::ring::default_provider());
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    let config = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients.build().unwrap())
        .with_single_cert(vec![certificate("server.crt")], key);
    Some(Arc::new(config.unwrap()).into())
}

impl Gate {
    /// Starts a mock with these topics behind it, and gives the gate's address.
    pub async fn open(self, topics: &[&str]) -> (Arc<Cluster>, String) {
        let cluster = Arc::new(Cluster::mock_of(1, topics, 1));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, behind) = (listener.local_addr().unwrap(), cluster.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (gate, cluster) = (self.clone(), behind.clone());
                tokio::spawn(async move {
                    client.set_nodelay(true)?;
                    match &gate.tls {
                        Some(tls) => {
                            gate.serve(tls.accept(client).await?, &cluster, address.port()).await
                        }
                        None => gate.serve(client, &cluster, address.port()).await,
                    }
                });
            }
        });
        (cluster, address.to_string())
    }

    async fn serve(
        &self,
        mut client: impl AsyncRead + AsyncWrite + Unpin,
        cluster: &Cluster,
        port: u16,
    ) -> io::Result<()> {
        let mut broker = TcpStream::connect(&cluster.servers).await?;
        broker.set_nodelay(true)?;
        let endpoint = |port: u16| [&b"127.0.0.1\0\0"[..], &port.to_be_bytes()].concat();
        let (hidden, shown) = (endpoint(broker.peer_addr()?.port()), endpoint(port));
        let mut admitted = self.login.is_none();
        loop {
            let request = receive(&mut client).await?;
            let (api, id) = (short(&request), &request[4..8]);
            let body = &request[10 + short(&request[8..]) as usize..];
            let reply = match api {
                SASL_HANDSHAKE if body.ends_with(b"PLAIN") => [id, b"\0\0\0\0\0\0"].concat(),
                SASL_HANDSHAKE => [id, b"\0\x21\0\0\0\x01\0\x05PLAIN"].concat(),
                SASL_AUTHENTICATE => {
                    let (user, password) = self.login.unwrap();
                    admitted = body[4..] == *format!("\0{user}\0{password}").as_bytes();
                    let verdict: &[u8] = if admitted { b"\0\0\0\0" } else { b"\0\x3a\0\x06denied" };
                    [id, verdict, &[0; 4]].concat()
                }
                _ if !admitted && api != API_VERSIONS => return Ok(()),
                CREATE_TOPICS => [id, &create_topics(body, cluster)].concat(),
                _ => {
                    send(&mut broker, &request).await?;
                    let mut reply = receive(&mut broker).await?;
                    if api == API_VERSIONS && short(&reply[4..]) == 0 {
                        let added = [SASL_HANDSHAKE, 0, 1, SASL_AUTHENTICATE, 0, 0];
                        let added = added.into_iter().chain([CREATE_TOPICS, 0, 4]);
                        reply.splice(10..10, added.flat_map(i16::to_be_bytes));
                        reply[9] += 3;
                    }
                    if api == METADATA {
                        elect_controller(&mut reply);
                    }
                    replace(&mut reply, &hidden, &shown);
                    self.rewrite.as_ref().inspect(|rewrite| rewrite(api, &mut reply));
                    reply
                }
            };
            send(&mut client, &reply).await?;
        }
    }
}

/// Version 4, for topics without assignments or settings. The broker's default is 2 partitions.
fn create_topics(request: &[u8], cluster: &Cluster) -> Vec<u8> {
    let (count, mut rest) = request.split_at(4);
    let mut reply = [&[0; 4], count].concat();
    for _ in 0..count[3] {
        let (name, settings) = rest.split_at(2 + short(rest) as usize);
        let topic = String::from_utf8(name[2..].into()).unwrap();
        let partitions = Some(short(&settings[2..])).filter(|count| *count != -1).unwrap_or(2);
        cluster.control(move |mock| mock.create_topic(&topic, partitions.into(), 1).unwrap());
        reply.extend([name, b"\0\0\xff\xff"].concat());
        rest = &settings[14..];
    }
    reply
}

/// The mock names none. Its id follows the cluster's, whose length plus one precedes it.
fn elect_controller(metadata: &mut [u8]) {
    let at = metadata.windows(11).position(|window| window == b"mockCluster").unwrap();
    metadata[at + usize::from(metadata[at - 1]) + 2] = 1;
}

fn short(bytes: &[u8]) -> i16 {
    i16::from_be_bytes([bytes[0], bytes[1]])
}

pub fn replace(bytes: &mut [u8], old: &[u8], new: &[u8]) {
    while let Some(at) = bytes.windows(old.len()).position(|window| window == old) {
        bytes[at..at + old.len()].copy_from_slice(new);
    }
}

async fn receive(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let size = from.read_u32().await?;
    // As a broker does, when a client opens with TLS that it does not speak.
    if size > 1 << 24 {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut frame = vec![0; size as usize];
    from.read_exact(&mut frame).await?;
    Ok(frame)
}

async fn send(to: &mut (impl AsyncWrite + Unpin), frame: &[u8]) -> io::Result<()> {
    to.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat()).await?;
    to.flush().await
}
