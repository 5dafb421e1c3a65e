//! The idempotent producer. A batch is queued whole, and waits once for all its reports.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, Message};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::client::{Reporter, blocking, failed, refused};
use super::config::{Config, Role};
use super::record::{self, KafkaOptions};
use super::topics;
use crate::sync::lock;
use crate::transport::{Record, TransportError};

const DEFAULTS: [(&str, &str); 8] = [
    ("enable.idempotence", "true"),
    ("acks", "all"),
    ("partitioner", "murmur2_random"),
    ("allow.auto.create.topics", "false"),
    ("compression.type", "lz4"),
    // A broker that has no state for this producer cannot notice a gap. If it refuses one batch
    // and stores the next, librdkafka reports both as stored.
    ("max.in.flight.requests.per.connection", "1"),
    // Records still gather while a request is in flight.
    ("linger.ms", "0"),
    ("message.timeout.ms", "30000"),
];

type Client = Arc<ThreadedProducer<Reports>>;

pub(super) struct Writer {
    config: Arc<Config>,
    producer: Mutex<Client>,
    /// The topics that were found to exist.
    known: Mutex<HashSet<String>>,
}

#[derive(Default)]
struct Reports(Reporter);

#[derive(Default)]
struct Batch {
    unreported: AtomicUsize,
    failures: Mutex<Vec<(usize, TransportError)>>,
    reported: Notify,
}

impl Writer {
    pub async fn connect(config: Arc<Config>) -> Result<Self, TransportError> {
        let (producer, timeout) = (producer(&config)?, config.timeout);
        let mut errors = producer.context().0.last.subscribe();
        let client = producer.clone();
        let answered = blocking(move || Ok(client.client().fetch_cluster_id(timeout).is_some()));
        let is_final =
            |last: &Option<(Code, _)>| matches!(last, Some((Code::Authentication | Code::SSL, _)));
        let connected = tokio::select! {
            answered = answered => answered?,
            _ = errors.wait_for(is_final) => false,
        };
        if connected {
            return Ok(Self { config, producer: Mutex::new(producer), known: Mutex::default() });
        }
        let what = format!("cannot connect to Kafka at {}", config.servers);
        Err(match errors.borrow().clone() {
            Some((Code::SSL, why)) => TransportError::permanent(format!(
                "{what}: {why}; check that it speaks TLS, and `ca`, `cert` and `key`"
            )),
            Some((code, why)) => refused(format!("{what}: {why}"), code),
            None => TransportError::transient(format!("{what}: no answer in {timeout:?}")),
        })
    }

    /// The producer. One that met a fatal error sends nothing ever again, so it is replaced.
    fn producer(&self) -> Result<Client, TransportError> {
        let mut current = lock(&self.producer);
        if let Some((code, reason)) = current.client().fatal_error() {
            tracing::warn!(%code, reason, "replacing the Kafka producer after a fatal error");
            *current = producer(&self.config)?;
        }
        Ok(current.clone())
    }

    /// Makes sure that these topics exist, or names all that do not.
    pub async fn require(&self, topics: BTreeSet<&str>) -> Result<(), TransportError> {
        let (producer, timeout) = (self.producer()?, self.config.timeout);
        let names: Vec<_> = topics.iter().map(ToString::to_string).collect();
        let missing = blocking(move || {
            let mut missing = Vec::new();
            for name in names {
                if topics::partition_count(producer.client(), &name, timeout)?.is_none() {
                    missing.push(name);
                }
            }
            Ok(missing)
        });
        match (missing.await?, self.config.create) {
            (missing, _) if missing.is_empty() => {}
            (missing, Some(count)) => topics::create(&self.config, missing, count).await?,
            (missing, None) => return Err(topics::missing(&missing)),
        }
        lock(&self.known).extend(topics.into_iter().map(Into::into));
        Ok(())
    }

    /// The topics that cannot be written to. librdkafka would wait 30 seconds for them to appear.
    async fn unusable<'a>(&self, records: &'a [Record]) -> HashMap<&'a str, TransportError> {
        let mut topics: BTreeSet<&str> = records.iter().map(|record| &*record.topic).collect();
        topics.retain(|topic| !lock(&self.known).contains(*topic));
        let checks = topics.into_iter().map(async |topic| {
            self.require([topic].into()).await.err().map(|error| (topic, error))
        });
        futures_util::future::join_all(checks).await.into_iter().flatten().collect()
    }

    pub async fn publish(&self, records: &[Record]) -> Vec<(usize, TransportError)> {
        let unusable = self.unusable(records).await;
        let producer = self.producer();
        let batch = Arc::new(Batch { unreported: records.len().into(), ..Batch::default() });
        let mut jammed = None;
        for (index, record) in records.iter().enumerate() {
            let sent = match (&producer, jammed.as_ref().or(unusable.get(&*record.topic))) {
                (Err(error), _) | (_, Some(error)) => Err(error.clone()),
                (Ok(producer), None) => {
                    let sent = self.send(producer, record, (batch.clone(), index)).await;
                    sent.map_err(|error| {
                        let full = error.rdkafka_error_code() == Some(Code::QueueFull);
                        let error = unpublished(&record.topic, &error);
                        jammed = full.then(|| error.clone());
                        error
                    })
                }
            };
            if sent.is_err() {
                batch.report(index, sent);
            }
            if index % 1024 == 1023 {
                tokio::task::yield_now().await;
            }
        }
        if !records.is_empty() {
            batch.reported.notified().await;
        }
        let mut failures = std::mem::take(&mut *lock(&batch.failures));
        failures.sort_by_key(|(index, _)| *index);
        failures
    }

    /// Queues a record, once there is room.
    async fn send(
        &self,
        producer: &Client,
        record: &Record,
        ticket: (Arc<Batch>, usize),
    ) -> Result<(), KafkaError> {
        let options = record.option::<KafkaOptions>().copied().unwrap_or_default();
        let mut outgoing = BaseRecord {
            topic: &record.topic,
            partition: options.partition,
            payload: Some(&*record.body),
            key: record.key.as_deref().filter(|key| !key.is_empty()),
            timestamp: options.timestamp.map(|time| time.timestamp_millis()),
            headers: Some(record::headers(record)),
            delivery_opaque: Box::new(ticket),
        };
        let mut full_since = None;
        while let Err((error, unsent)) = producer.send(outgoing) {
            let waited = full_since.get_or_insert_with(Instant::now).elapsed();
            if error.rdkafka_error_code() != Some(Code::QueueFull) || waited > self.config.timeout {
                return Err(error);
            }
            outgoing = unsent;
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Ok(())
    }
}

fn producer(config: &Config) -> Result<Client, TransportError> {
    let made = config.client(Role::Producer, &DEFAULTS).create_with_context(Reports::default());
    made.map(Arc::new).map_err(|error| failed("cannot make a Kafka producer", &error))
}

fn unpublished(topic: &str, error: &KafkaError) -> TransportError {
    let what = format!("Kafka did not confirm the write to {topic}");
    match error.rdkafka_error_code() {
        // The next publish has a new producer.
        Some(Code::Fatal) => TransportError::transient(format!("{what}: the producer failed")),
        _ => failed(what, error),
    }
}

impl Batch {
    fn report(&self, index: usize, result: Result<(), TransportError>) {
        if let Err(error) = result {
            lock(&self.failures).push((index, error));
        }
        if self.unreported.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.reported.notify_one();
        }
    }
}

impl ClientContext for Reports {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, text: &str) {
        self.0.log(level, facility, text);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.0.error(error, reason);
    }
}

impl ProducerContext for Reports {
    type DeliveryOpaque = Box<(Arc<Batch>, usize)>;

    fn delivery(&self, result: &DeliveryResult<'_>, ticket: Self::DeliveryOpaque) {
        let failure = result.as_ref().err().map(|(error, sent)| unpublished(sent.topic(), error));
        ticket.0.report(ticket.1, failure.map_or(Ok(()), Err));
    }
}
