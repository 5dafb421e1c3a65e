//! librdkafka's mock cluster, behind a proxy that adds what an operator needs and the mock lacks:
//! ListGroups, DescribeGroups, DeleteGroups, ListOffsets by time, and commits from outside a group.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::{Arc, Mutex, mpsc};
use std::time::SystemTime;

use bytes::{Buf, BufMut};
use rdkafka::mocking::MockCluster;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

const PRODUCE: i16 = 0;
const LIST_OFFSETS: i16 = 2;
const METADATA: i16 = 3;
const OFFSET_COMMIT: i16 = 8;
const OFFSET_FETCH: i16 = 9;
const FIND_COORDINATOR: i16 = 10;
const JOIN_GROUP: i16 = 11;
const HEARTBEAT: i16 = 12;
const LEAVE_GROUP: i16 = 13;
const SYNC_GROUP: i16 = 14;
const DESCRIBE_GROUPS: i16 = 15;
const LIST_GROUPS: i16 = 16;
const API_VERSIONS: i16 = 18;
const DELETE_GROUPS: i16 = 42;

/// Each request with its highest version here: one of fixed layout, where the proxy reads it.
#[rustfmt::skip]
const VERSIONS: [(i16, i16); 16] = [
    (PRODUCE, 7), (1, 11), (LIST_OFFSETS, 1), (METADATA, 8), (OFFSET_COMMIT, 7), (OFFSET_FETCH, 5),
    (FIND_COORDINATOR, 2), (JOIN_GROUP, 5), (HEARTBEAT, 3), (LEAVE_GROUP, 1), (SYNC_GROUP, 3),
    (DESCRIBE_GROUPS, 0), (LIST_GROUPS, 0), (API_VERSIONS, 0), (22, 1), (DELETE_GROUPS, 0),
];

type Partition = (String, i32);

pub struct KafkaMock {
    port: u16,
    /// The mock cannot leave its thread, which ends with this channel.
    _alive: mpsc::Sender<()>,
}

#[derive(Default)]
struct State {
    /// The members of each group, by the port that they connect from.
    groups: BTreeMap<String, BTreeSet<u16>>,
    /// What each group has committed, with its metadata.
    offsets: BTreeMap<String, BTreeMap<Partition, (i64, String)>>,
    /// When each batch was stored, and its first offset, by topic and partition.
    batches: BTreeMap<Partition, Vec<(i64, i64)>>,
}

impl KafkaMock {
    pub async fn start(topics: &[&str]) -> Self {
        let ((alive, dropped), (started, address)) = (mpsc::channel::<()>(), mpsc::channel());
        let topics: Vec<_> = topics.iter().map(ToString::to_string).collect();
        std::thread::spawn(move || {
            let mock = MockCluster::new(1).unwrap();
            topics.iter().for_each(|topic| mock.create_topic(topic, 3, 1).unwrap());
            started.send(mock.bootstrap_servers()).unwrap();
            let _ = dropped.recv();
        });
        let mock: String = address.recv().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, state) = (listener.local_addr().unwrap().port(), Arc::<Mutex<State>>::default());
        tokio::spawn(async move {
            while let Ok((client, peer)) = listener.accept().await {
                let (mock, state) = (mock.clone(), state.clone());
                tokio::spawn(async move {
                    let _ = serve(client, &mock, &state).await;
                    state.lock().unwrap().leave(peer.port());
                });
            }
        });
        Self { port, _alive: alive }
    }

    /// The mock takes nearly a whole session to rebalance, so sessions are short.
    pub fn url(&self) -> String {
        format!("kafka://127.0.0.1:{}?consumer.session.timeout.ms=3000", self.port)
    }
}

async fn serve(mut client: TcpStream, mock: &str, state: &Mutex<State>) -> io::Result<()> {
    let mut mock = TcpStream::connect(mock).await?;
    let (member, own_port) = (client.peer_addr()?.port(), client.local_addr()?.port());
    let address = |port: u16| [&b"127.0.0.1\0\0"[..], &port.to_be_bytes()].concat();
    let (mock_address, own_address) = (address(mock.peer_addr()?.port()), address(own_port));
    loop {
        let request = receive(&mut client).await?;
        let mut rest = &request[..];
        let (api, _version, correlation) = (rest.get_i16(), rest.get_i16(), rest.get_i32());
        let _client_id = text(&mut rest);
        let answer = state.lock().unwrap().answer(api, member, rest);
        let response = match answer {
            Some(body) => [&correlation.to_be_bytes()[..], &body].concat(),
            None => {
                send(&mut mock, &request).await?;
                let mut response = receive(&mut mock).await?;
                if api == PRODUCE {
                    state.lock().unwrap().note_batches(&response[4..]);
                }
                if matches!(api, METADATA | FIND_COORDINATOR)
                    && let Some(at) = response.windows(13).position(|bytes| bytes == mock_address)
                {
                    response[at..at + 13].copy_from_slice(&own_address);
                }
                response
            }
        };
        send(&mut client, &response).await?;
    }
}

impl State {
    /// `None` for a request that is the mock's to answer.
    fn answer(&mut self, api: i16, member: u16, mut rest: &[u8]) -> Option<Vec<u8>> {
        let mut out = Vec::new();
        match api {
            API_VERSIONS => {
                // UNSUPPORTED_VERSION, to the version that has a body.
                out.put_i16(if rest.is_empty() { 0 } else { 35 });
                out.put_i32(VERSIONS.len() as i32);
                out.extend(
                    VERSIONS
                        .iter()
                        .flat_map(|&(api, max)| [api, 0, max])
                        .flat_map(i16::to_be_bytes),
                );
            }
            LIST_GROUPS => {
                out.put_i16(0);
                out.put_i32(self.groups.len() as i32);
                self.groups.keys().for_each(|name| put_texts(&mut out, &[name, "consumer"]));
            }
            DESCRIBE_GROUPS => {
                for _ in 0..copy_count(&mut rest, &mut out) {
                    let name = text(&mut rest);
                    let members = self.groups.get(&name).cloned().unwrap_or_default();
                    let state = if members.is_empty() { "Empty" } else { "Stable" };
                    out.put_i16(0);
                    put_texts(&mut out, &[&name, state, "consumer", ""]);
                    out.put_i32(members.len() as i32);
                    for member in members {
                        put_texts(&mut out, &[&member.to_string(), "craft", "127.0.0.1"]);
                        out.put_i64(0);
                    }
                }
            }
            DELETE_GROUPS => {
                out.put_i32(0);
                for _ in 0..copy_count(&mut rest, &mut out) {
                    let name = text(&mut rest);
                    put_texts(&mut out, &[&name]);
                    out.put_i16(0);
                    self.groups.remove(&name);
                    self.offsets.remove(&name);
                }
            }
            LIST_OFFSETS => return self.offsets_by_time(&rest[4..]),
            OFFSET_COMMIT => {
                let (group, _generation) = (text(&mut rest), rest.get_i32());
                let _member_and_instance = (text(&mut rest), text(&mut rest));
                let offsets = self.offsets.entry(group).or_default();
                out.put_i32(0);
                each_partition(&mut rest, &mut out, |partition, rest, out| {
                    let (offset, _epoch) = (rest.get_i64(), rest.get_i32());
                    offsets.insert(partition, (offset, text(rest)));
                    out.put_i16(0);
                });
            }
            OFFSET_FETCH => {
                let offsets = self.offsets.entry(text(&mut rest)).or_default();
                out.put_i32(0);
                each_partition(&mut rest, &mut out, |partition, _, out| {
                    let (offset, note) =
                        offsets.get(&partition).cloned().unwrap_or((-1, "".into()));
                    out.put_i64(offset);
                    out.put_i32(-1);
                    put_texts(out, &[&note]);
                    out.put_i16(0);
                });
                out.put_i16(0);
            }
            JOIN_GROUP => {
                self.groups.entry(text(&mut rest)).or_default().insert(member);
                return None;
            }
            LEAVE_GROUP => {
                self.leave(member);
                return None;
            }
            _ => return None,
        }
        Some(out)
    }

    fn leave(&mut self, member: u16) {
        self.groups.values_mut().for_each(|members| members.retain(|known| *known != member));
    }

    fn offsets_by_time(&self, mut request: &[u8]) -> Option<Vec<u8>> {
        let (mut out, mut by_time) = (Vec::new(), true);
        each_partition(&mut request, &mut out, |partition, request, out| {
            let time = request.get_i64();
            by_time &= time >= 0;
            let mut batches = self.batches.get(&partition).into_iter().flatten();
            let (stored, offset) = batches.find(|(stored, _)| *stored >= time).unwrap_or(&(-1, -1));
            out.put_i16(0);
            out.put_i64(*stored);
            out.put_i64(*offset);
        });
        by_time.then_some(out)
    }

    fn note_batches(&mut self, mut response: &[u8]) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
        for _ in 0..response.get_i32() {
            let topic = text(&mut response);
            for _ in 0..response.get_i32() {
                let (partition, _error) = (response.get_i32(), response.get_i16());
                let batches = self.batches.entry((topic.clone(), partition)).or_default();
                batches.push((now, response.get_i64()));
                response.advance(16);
            }
        }
    }
}

async fn receive(socket: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; socket.read_u32().await? as usize];
    socket.read_exact(&mut frame).await.map(|_| frame)
}

async fn send(socket: &mut TcpStream, frame: &[u8]) -> io::Result<()> {
    socket.set_nodelay(true)?;
    socket.write_all(&[&(frame.len() as u32).to_be_bytes()[..], frame].concat()).await
}

fn text(bytes: &mut &[u8]) -> String {
    let length = bytes.get_i16().max(0) as usize;
    String::from_utf8(bytes.copy_to_bytes(length).to_vec()).unwrap()
}

fn put_texts(out: &mut Vec<u8>, texts: &[&str]) {
    for text in texts {
        out.put_i16(text.len() as i16);
        out.put_slice(text.as_bytes());
    }
}

/// The length of an array, which the answer has too.
fn copy_count(request: &mut &[u8], out: &mut Vec<u8>) -> i32 {
    let count = request.get_i32();
    out.put_i32(count);
    count
}

/// Walks a request's topics and partitions, and lays out the answer alike.
fn each_partition(
    request: &mut &[u8],
    out: &mut Vec<u8>,
    mut answer: impl FnMut(Partition, &mut &[u8], &mut Vec<u8>),
) {
    for _ in 0..copy_count(request, out) {
        let topic = text(request);
        put_texts(out, &[&topic]);
        for _ in 0..copy_count(request, out) {
            let partition = request.get_i32();
            out.put_i32(partition);
            answer((topic.clone(), partition), request, out);
        }
    }
}
