use std::fs::{self, File};
use std::process::Command;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, FromRedisValue, RedisResult, ToRedisArgs};
use tempfile::TempDir;

use crate::{Process, eventually, free_port};

/// A Redis of one test's own. `CRAFT_TEST_REDIS` names another program than `redis-server`.
pub struct RedisServer {
    /// Its port on 127.0.0.1.
    pub port: u16,
    /// The running server.
    pub process: Process,
    folder: TempDir,
    sentinel: bool,
}

impl RedisServer {
    /// Starts one that keeps nothing on disk.
    pub async fn start() -> Self {
        Self::start_with("").await
    }

    /// Starts one with these further lines of configuration.
    pub async fn start_with(config: &str) -> Self {
        let (port, folder) = (free_port(), TempDir::new().unwrap());
        let sentinel = config.starts_with("sentinel");
        let base = if sentinel { "" } else { "save \"\"\n" };
        let config = format!("bind 127.0.0.1\nport {port}\n{base}{config}\n");
        fs::write(folder.path().join("redis.conf"), config).unwrap();
        let mut server = Self { port, process: spawn(&folder, sentinel), folder, sentinel };
        server.listening().await;
        server
    }

    /// Starts a Cluster whose nodes have these slots: the first and the last, or `""` for none.
    pub async fn start_cluster<const NODES: usize>(slots: [&str; NODES]) -> [Self; NODES] {
        let mut nodes: Vec<Self> = Vec::new();
        for (slots, epoch) in slots.into_iter().zip(1..) {
            let bus = free_port();
            let config =
                format!("cluster-enabled yes\ncluster-port {bus}\nrepl-diskless-sync-delay 0");
            let node = Self::start_with(&config).await;
            node.run::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {epoch}")).await;
            if !slots.is_empty() {
                node.run::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}")).await;
            }
            for earlier in &nodes {
                earlier.run::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", node.port)).await;
            }
            nodes.push(node);
        }
        for node in &nodes {
            eventually("the Cluster is up", async || {
                let known: String = node.run("CLUSTER NODES").await;
                known.matches("master").count() == NODES
                    && node.run::<String>("CLUSTER INFO").await.contains("state:ok")
            })
            .await;
        }
        nodes.try_into().ok().unwrap()
    }

    /// Waits until it is an online replica of `primary`.
    pub async fn replicates(&self, primary: &Self) {
        let online = format!("port={},state=online", self.port);
        eventually("it replicates", async || {
            primary.run::<String>("INFO replication").await.contains(&online)
                && self.run::<String>("INFO replication").await.contains("status:up")
        })
        .await;
    }

    /// Kills it if it runs, and starts it again on the same port and files.
    pub async fn restart(&mut self) {
        self.process.kill();
        self.process = spawn(&self.folder, self.sentinel);
        self.listening().await;
    }

    async fn listening(&mut self) {
        eventually("Redis listens", async || {
            let log = || fs::read_to_string(self.folder.path().join("log")).unwrap();
            assert!(self.process.status().is_none(), "Redis has exited:\n{}", log());
            tokio::net::TcpStream::connect(("127.0.0.1", self.port)).await.is_ok()
        })
        .await;
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// A plain connection.
    pub async fn connection(&self) -> RedisResult<MultiplexedConnection> {
        let patient =
            AsyncConnectionConfig::new().set_response_timeout(None).set_connection_timeout(None);
        Client::open(self.url())?.get_multiplexed_async_connection_with_config(&patient).await
    }

    /// Runs a command given as words, which must pass.
    pub async fn run<T: FromRedisValue>(&self, words: &str) -> T {
        self.try_run(words.split(' ').collect::<Vec<_>>())
            .await
            .unwrap_or_else(|e| panic!("{words}: {e}"))
    }

    /// Runs a command given as arguments.
    pub async fn try_run<T: FromRedisValue>(&self, arguments: impl ToRedisArgs) -> RedisResult<T> {
        redis::Cmd::new().arg(arguments).query_async(&mut self.connection().await?).await
    }

    /// How many entries of a stream are pending in a group.
    pub async fn pending(&self, stream: &str, group: &str) -> usize {
        let summary: Vec<redis::Value> = self.run(&format!("XPENDING {stream} {group}")).await;
        usize::from_redis_value_ref(&summary[0]).unwrap()
    }
}

fn spawn(folder: &TempDir, sentinel: bool) -> Process {
    let program = std::env::var("CRAFT_TEST_REDIS").unwrap_or_else(|_| "redis-server".into());
    let log = File::create(folder.path().join("log")).unwrap();
    let mut command = Command::new(program);
    command.arg(folder.path().join("redis.conf")).args(sentinel.then_some("--sentinel"));
    Process::spawn(command.current_dir(folder).stderr(log.try_clone().unwrap()).stdout(log))
}
