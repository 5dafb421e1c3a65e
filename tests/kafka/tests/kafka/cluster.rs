//! A cluster for one test, and the plain client library beside craft.

use std::sync::mpsc;
use std::time::Duration;

use craft_runtime::Bus;
use craft_test_support::eventually;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::OwnedMessage;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{DefaultProducerContext, FutureProducer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use tokio::sync::{Mutex, MutexGuard};

/// The mock takes nearly a whole session to rebalance, so sessions are short on it.
pub const SESSION: Duration = Duration::from_secs(3);
pub const PATIENCE: Duration = Duration::from_secs(30);

type Mock = MockCluster<'static, DefaultProducerContext>;
type Order = Box<dyn FnOnce(&Mock) + Send>;

pub struct Cluster {
    pub servers: String,
    backing: Backing,
}

enum Backing {
    /// A mock cannot leave its thread, which ends with this channel.
    Mock(mpsc::Sender<Order>),
    /// Tests use the same names, so they take turns.
    Real { _turn: MutexGuard<'static, ()> },
}

impl Cluster {
    /// With these topics, empty, and their dead-letter topics.
    pub async fn with(topics: &[&str], partitions: i32) -> Self {
        static TURN: Mutex<()> = Mutex::const_new(());
        let Ok(servers) = std::env::var("CRAFT_TEST_KAFKA") else {
            return Self::mock(topics, partitions);
        };
        let cluster = Self { servers, backing: Backing::Real { _turn: TURN.lock().await } };
        let admin: AdminClient<_> = cluster.client().create().unwrap();
        for topic in with_dead_letters(topics) {
            admin.delete_topics(&[&topic], &AdminOptions::new()).await.unwrap();
            let new = NewTopic::new(&topic, partitions, TopicReplication::Fixed(-1));
            eventually("the topic is made anew", async || {
                admin.create_topics([&new], &AdminOptions::new()).await.unwrap()[0].is_ok()
            })
            .await;
            eventually("the new topic has leaders", async || {
                let ask = |n| admin.inner().fetch_watermarks(&topic, n, PATIENCE) == Ok((0, 0));
                (0..partitions).all(ask)
            })
            .await;
        }
        cluster
    }

    /// Always a mock of three brokers, for a test that breaks it.
    pub fn mock(topics: &[&str], partitions: i32) -> Self {
        Self::mock_of(3, topics, partitions)
    }

    pub fn mock_of(brokers: i32, topics: &[&str], partitions: i32) -> Self {
        // As craft does, but the mock comes first: OpenSSL must not free itself at exit.
        openssl_sys::init();
        let ((orders, inbox), (started, address)) = (mpsc::channel::<Order>(), mpsc::channel());
        let topics = with_dead_letters(topics);
        std::thread::spawn(move || {
            let mock = MockCluster::new(brokers).unwrap();
            topics.iter().for_each(|topic| mock.create_topic(topic, partitions, brokers).unwrap());
            started.send(mock.bootstrap_servers()).unwrap();
            inbox.iter().for_each(|order| order(&mock));
        });
        Self { servers: address.recv().unwrap(), backing: Backing::Mock(orders) }
    }

    pub fn control(&self, order: impl FnOnce(&Mock) + Send + 'static) {
        let Backing::Mock(orders) = &self.backing else { panic!("only a mock takes orders") };
        let (done, waiting) = mpsc::channel();
        let order = move |mock: &Mock| {
            order(mock);
            done.send(()).unwrap();
        };
        orders.send(Box::new(order)).unwrap();
        waiting.recv().unwrap();
    }

    pub fn url(&self) -> String {
        let session = match self.backing {
            Backing::Mock(_) => SESSION.as_millis(),
            Backing::Real { .. } => 6000,
        };
        format!("kafka://{}?consumer.session.timeout.ms={session}", self.servers)
    }

    pub async fn bus(&self) -> Bus {
        self.bus_with("").await
    }

    pub async fn bus_with(&self, options: &str) -> Bus {
        Bus::connect("tests", &format!("{}&{options}", self.url())).await.unwrap()
    }

    pub fn client(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", &self.servers).clone()
    }

    pub fn producer(&self) -> FutureProducer {
        self.client().create().unwrap()
    }

    /// The first `count` records of a topic, as the plain client reads them.
    pub fn records(&self, topic: &str, count: usize) -> Vec<OwnedMessage> {
        let consumer = self.consumer("plain-reader");
        let (metadata, mut all) =
            (consumer.fetch_metadata(Some(topic), PATIENCE).unwrap(), TopicPartitionList::new());
        all.add_partition_range(topic, 0, metadata.topics()[0].partitions().len() as i32 - 1);
        all.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&all).unwrap();
        let next = |_| consumer.poll(PATIENCE).expect("a record comes").unwrap().detach();
        (0..count).map(next).collect()
    }

    pub fn consumer(&self, group: &str) -> BaseConsumer {
        self.client().set("group.id", group).set("enable.auto.commit", "false").create().unwrap()
    }

    /// A group's committed offset, with its metadata.
    pub fn committed(&self, group: &str, topic: &str, partition: i32) -> Option<(i64, String)> {
        let mut list = TopicPartitionList::new();
        list.add_partition(topic, partition);
        let list = self.consumer(group).committed_offsets(list, PATIENCE).unwrap();
        let found = list.find_partition(topic, partition)?;
        let Offset::Offset(offset) = found.offset() else { return None };
        Some((offset, found.metadata().into()))
    }

    pub async fn commit_reaches(&self, group: &str, topic: &str, partition: i32, offset: i64) {
        eventually(&format!("the commit is at {offset}"), async || {
            self.committed(group, topic, partition).is_some_and(|(at, _)| at == offset)
        })
        .await;
    }
}

fn with_dead_letters(topics: &[&str]) -> Vec<String> {
    topics.iter().flat_map(|topic| [topic.to_string(), format!("{topic}.dlq")]).collect()
}
