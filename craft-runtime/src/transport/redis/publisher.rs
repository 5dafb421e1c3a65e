//! Appends records to their streams: in pipelines, shared between tasks that publish at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::join_all;
use futures_util::stream::{FuturesOrdered, StreamExt};
use redis::{Pipeline, Value, cmd, pipe};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{Instant, sleep};

use super::config::{Address, Config};
use super::link::{Link, Refusal, Remedy, Server};
use super::{delayed, entry};
use crate::engine::Backoff;
use crate::transport::{Record, TransportError};

/// Small enough that Redis works on one pipeline while the next is built.
const CHUNK_RECORDS: usize = 128;
const CHUNK_BYTES: usize = 256 << 10;
const CHUNKS_IN_FLIGHT: usize = 4;
const MAX_COALESCED: usize = 4096;
/// WAIT holds up the shared connection, so it is asked for little at a time.
const WAIT_MILLIS: u32 = 100;

type Failures = Vec<(usize, TransportError)>;
type Request = (Record, oneshot::Sender<Option<TransportError>>);

pub(super) struct Writer {
    link: Arc<Link>,
    publishing: AtomicUsize,
    /// Tells the releaser that there is a new delayed event.
    delayed: Arc<Notify>,
    coalescer: mpsc::UnboundedSender<Request>,
}

impl Writer {
    pub fn new(link: Arc<Link>) -> Self {
        let (coalescer, requests) = mpsc::unbounded_channel();
        tokio::spawn(coalesce(link.clone(), requests));
        let delayed = Arc::new(Notify::new());
        tokio::spawn(delayed::release_when_due(Arc::downgrade(&link), delayed.clone()));
        Self { link, publishing: AtomicUsize::new(0), delayed, coalescer }
    }

    pub async fn publish(&self, mut records: Vec<Record>) -> Failures {
        if records.iter().any(|record| record.deliver_at.is_some()) {
            let failures = append_all(&self.link, &records).await;
            self.delayed.notify_one();
            return failures;
        }
        let others = self.publishing.fetch_add(1, Ordering::Relaxed);
        let _counted = Counted(&self.publishing);
        let Some(record) = (others > 0 && records.len() == 1).then(|| records.pop()).flatten()
        else {
            return append_all(&self.link, &records).await;
        };
        let (reply, answer) = oneshot::channel();
        let _ = self.coalescer.send((record, reply));
        let gone =
            |_| Some(TransportError::permanent("the runtime that connected the bus is gone"));
        answer.await.unwrap_or_else(gone).map(|error| (0, error)).into_iter().collect()
    }
}

struct Counted<'a>(&'a AtomicUsize);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Sends all single publishes that are waiting as one batch, with no timer.
async fn coalesce(link: Arc<Link>, mut requests: mpsc::UnboundedReceiver<Request>) {
    let mut waiting = Vec::new();
    while requests.recv_many(&mut waiting, MAX_COALESCED).await > 0 {
        let (records, replies): (Vec<_>, Vec<_>) = waiting.drain(..).unzip();
        let link = link.clone();
        // Not awaited here, so that no publish waits out the timeout of those before it.
        tokio::spawn(async move {
            let mut errors = vec![None; records.len()];
            for (index, error) in append_all(&link, &records).await {
                errors[index] = Some(error);
            }
            replies.into_iter().zip(errors).for_each(|(reply, error)| drop(reply.send(error)));
        });
        tokio::task::yield_now().await;
    }
}

async fn append_all(link: &Link, records: &[Record]) -> Failures {
    let mut indices: Vec<_> = (0..records.len()).collect();
    if records.iter().all(|record| record.topic == records[0].topic) {
        return append(link, records, indices).await;
    }
    indices.sort_by_key(|&index| &records[index].topic);
    let topics = indices.chunk_by(|&a, &b| records[a].topic == records[b].topic);
    let appends: Vec<_> = topics.map(|indices| append(link, records, indices.to_vec())).collect();
    join_all(appends).await.concat()
}

/// Appends records of one topic, through reconnects and redirects, until Redis has made no
/// progress for the timeout. A record that is sent again may be stored twice, under one id.
async fn append(link: &Link, records: &[Record], mut unsent: Vec<usize>) -> Failures {
    let Some(&first) = unsent.first() else { return Vec::new() };
    let stream = link.config.stream(&records[first].topic);
    let (mut backoff, mut progressed) = (Backoff::for_outage(), Instant::now());
    let (mut asked, mut redirected) = (None, false);
    loop {
        let before = unsent.len();
        let Err(refusal) = send(link, &stream, asked.take(), records, &mut unsent).await else {
            return Vec::new();
        };
        if unsent.len() < before {
            progressed = Instant::now();
        }
        let left = link.config.timeout.saturating_sub(progressed.elapsed());
        match refusal.remedy {
            Remedy::Ask(address) if !left.is_zero() => asked = Some(address),
            Remedy::Moved if !std::mem::replace(&mut redirected, true) => {}
            Remedy::Moved | Remedy::Retry if !left.is_zero() => {
                sleep(backoff.next().min(left)).await
            }
            _ => return unsent.into_iter().map(|index| (index, refusal.error.clone())).collect(),
        }
    }
}

/// Sends until the first error, and leaves in `unsent` what is not confirmed.
async fn send(
    link: &Link,
    stream: &str,
    asked: Option<Address>,
    records: &[Record],
    unsent: &mut Vec<usize>,
) -> Result<(), Refusal> {
    if unsent.iter().any(|&index| records[index].deliver_at.is_some()) {
        delayed::announce(link, stream).await?;
    }
    let asking = asked.is_some();
    let server = &match asked {
        Some(address) => link.server_at(address).await?,
        None => link.server_for(stream).await?,
    };
    let (mut rest, mut in_flight) = (&unsent[..], FuturesOrdered::new());
    let (mut failed, mut first_refusal) = (Vec::new(), None);
    loop {
        while first_refusal.is_none() && !rest.is_empty() && in_flight.len() < CHUNKS_IN_FLIGHT {
            let chunk;
            (chunk, rest) = rest.split_at(chunk_len(records, rest));
            in_flight.push_back(async move {
                let commands = pipeline(&link.config, stream, asking, records, chunk);
                (chunk, link.send(server, &commands).await)
            });
        }
        match in_flight.next().await {
            None => break,
            Some((chunk, Err(refusal))) => {
                failed.extend(chunk);
                first_refusal.get_or_insert(refusal);
            }
            Some((chunk, Ok(replies))) => {
                let replies = replies.chunks(1 + usize::from(asking)).map(<[_]>::last);
                for (&index, reply) in chunk.iter().zip(replies) {
                    if let Some(Value::ServerError(error)) = reply {
                        failed.push(index);
                        let (code, detail) = (error.code(), error.details().unwrap_or_default());
                        first_refusal.get_or_insert_with(|| {
                            link.refusal(&server.address, stream, code, detail)
                        });
                    }
                }
            }
        }
    }
    failed.extend(rest);
    drop(in_flight);
    if failed.len() < unsent.len() {
        await_replicas(link, server).await?;
    }
    *unsent = failed;
    first_refusal.map_or(Ok(()), Err)
}

fn chunk_len(records: &[Record], indices: &[usize]) -> usize {
    let mut bytes = 0;
    let fits = |&&index: &&usize| {
        let had_room = bytes < CHUNK_BYTES;
        bytes += records[index].body.len();
        had_room
    };
    indices.iter().take(CHUNK_RECORDS).take_while(fits).count()
}

fn pipeline(
    config: &Config,
    stream: &str,
    asking: bool,
    records: &[Record],
    chunk: &[usize],
) -> Pipeline {
    let mut commands = Pipeline::with_capacity(chunk.len());
    let mut writer = entry::Writer::new();
    for &index in chunk {
        if asking {
            commands.add_command(cmd("ASKING"));
        }
        let record = &records[index];
        commands.add_command(match record.deliver_at {
            None => writer.xadd(stream, record),
            Some(time) => writer.delay(&delayed::key(config, stream), time, record),
        });
    }
    commands
}

/// Redis replicates after it replies, so a failover would lose what only the old primary has.
/// Waits for the URL's `replicas`; under Sentinel, by default, for every healthy one.
async fn await_replicas(link: &Link, server: &Server) -> Result<(), Refusal> {
    let config = &link.config;
    let mut started = None;
    loop {
        let mut wanted = config.replicas;
        if let Some(sentinel) = &config.sentinel
            && let Some(view) = link.failover.recent(config, sentinel).await
        {
            if view.primary != server.address {
                link.give_up_on(server);
                return Err(TransportError::transient("Sentinel has named another primary").into());
            }
            // In a failover the promoted replica looks unhealthy, and must not be done without.
            let promoted = usize::from(view.promoting);
            wanted = wanted.or(Some(view.healthy_replicas + promoted));
        }
        let Some(wanted @ 1..) = wanted else { return Ok(()) };
        let replies = link.send(server, pipe().cmd("WAIT").arg(wanted).arg(WAIT_MILLIS)).await?;
        match replies[..] {
            [Value::Int(acked)] if acked >= wanted as i64 => return Ok(()),
            [Value::Int(_)]
                if started.get_or_insert_with(Instant::now).elapsed() < config.timeout => {}
            [Value::ServerError(ref error)] => {
                let detail = error.details().unwrap_or_default();
                let error = link.refusal(&server.address, "", error.code(), detail).error;
                return Err(TransportError::transient(error).into());
            }
            _ => {
                let error = format!("fewer than {wanted} replica(s) of Redis confirmed the event");
                return Err(TransportError::transient(error).into());
            }
        }
    }
}
