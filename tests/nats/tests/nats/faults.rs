use std::time::Duration;

use craft_test_support::fault::{Broker, GROUPS, Plan};
use craft_test_support::{NatsServer, Proxy, eventually};

use crate::fixture::async_nats::jetstream::{self, Context, stream};
use crate::fixture::{async_nats, stream_config};

const STREAM: &str = "FAULT";

/// The server does more for each event than Redis, so a run has fewer.
fn plan() -> Plan {
    let plan = Plan::new(env!("CARGO_BIN_EXE_nats_replica"));
    Plan { events: plan.events / 4, ..plan }
}

async fn create_stream(server: &NatsServer, num_replicas: usize) -> Context {
    let mut context = jetstream::new(async_nats::connect(server.url()).await.unwrap());
    context.set_timeout(Duration::from_secs(2));
    let config = stream::Config { num_replicas, ..stream_config(STREAM, &["fault.>"]) };
    eventually("the stream is made", async || context.create_stream(&config).await.is_ok()).await;
    context
}

async fn assert_nothing_is_pending(context: &Context) {
    for group in GROUPS {
        eventually("nothing is pending", async || {
            let durable = context.get_consumer_from_stream(group, STREAM).await;
            durable.is_ok_and(|durable: jetstream::consumer::PullConsumer| {
                (durable.cached_info().num_ack_pending, durable.cached_info().num_pending) == (0, 0)
            })
        })
        .await;
    }
}

struct OneServer {
    server: NatsServer,
    proxy: Proxy,
    context: Context,
}

impl OneServer {
    async fn start() -> Self {
        let server = NatsServer::start().await;
        Self {
            context: create_stream(&server, 1).await,
            proxy: Proxy::to(server.port).await,
            server,
        }
    }
}

impl Broker for OneServer {
    fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.proxy.port)
    }

    async fn disrupt(&mut self, round: usize) {
        if round.is_multiple_of(2) { self.proxy.cut() } else { self.server.restart().await }
    }
}

struct Cluster {
    servers: Vec<NatsServer>,
    context: Context,
}

impl Cluster {
    /// Which server leads the stream, or a group's durable, once all three are up to date.
    async fn leader(&self, group: Option<&str>) -> usize {
        let look = async || {
            let stream = self.context.get_stream(STREAM).await.ok()?;
            let mut cluster = stream.cached_info().cluster.clone()?;
            cluster.replicas.iter().all(|peer| peer.current).then_some(())?;
            if let Some(group) = group {
                cluster = stream.consumer_info(group).await.ok()?.cluster?;
            }
            cluster.leader?.strip_prefix('n')?.parse().ok()
        };
        let mut leader = None;
        eventually("there is a leader", async || {
            leader = look().await;
            leader.is_some()
        })
        .await;
        leader.unwrap()
    }
}

impl Broker for Cluster {
    fn url(&self) -> String {
        Vec::from_iter(self.servers.iter().map(NatsServer::url)).join(",")
    }

    async fn disrupt(&mut self, round: usize) {
        let group = [None, Some(GROUPS[0]), None, Some(GROUPS[1])][round % 4];
        let leader = self.leader(group).await;
        self.servers[leader].restart().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_confirmed_event_is_lost_on_one_server() {
    let mut nats = OneServer::start().await;
    let tally = plan().run(&mut nats).await;
    assert_eq!(tally.lost, 0);
    assert!(tally.dead > 0);
    assert_nothing_is_pending(&nats.context).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_confirmed_event_is_lost_in_a_cluster_whose_leaders_are_killed() {
    let servers = NatsServer::cluster().await;
    let mut cluster = Cluster { context: create_stream(&servers[0], 3).await, servers };
    let tally = Plan { rounds: plan().rounds * 2 / 3, ..plan() }.run(&mut cluster).await;
    assert_eq!(tally.lost, 0);
    assert!(tally.dead > 0);
    assert_nothing_is_pending(&cluster.context).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn without_faults_nothing_is_handled_twice() {
    let plan = Plan { rounds: 0, lease: Duration::from_secs(30), ..plan() };
    let tally = plan.run(&mut OneServer::start().await).await;
    assert_eq!((tally.lost, tally.repeated, tally.dead), (0, 0, 0));
}
