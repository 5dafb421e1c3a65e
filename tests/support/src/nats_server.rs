use std::fs::{self, File};
use std::process::Command;

use tempfile::TempDir;

use crate::{Process, eventually, free_port};

/// A NATS server of one test's own. `CRAFT_TEST_NATS` names another program than `nats-server`.
pub struct NatsServer {
    /// Its port on 127.0.0.1.
    pub port: u16,
    /// The running server.
    pub process: Process,
    folder: TempDir,
}

impl NatsServer {
    /// Starts one with JetStream.
    pub async fn start() -> Self {
        Self::start_with("jetstream { store_dir: data }").await
    }

    /// Starts one with this configuration, in a folder of its own.
    pub async fn start_with(config: &str) -> Self {
        let (port, folder) = (free_port(), TempDir::new().unwrap());
        let config = format!("listen: 127.0.0.1:{port}\n{config}\n");
        fs::write(folder.path().join("nats.conf"), config).unwrap();
        let mut server = Self { port, process: spawn(&folder), folder };
        server.ready().await;
        server
    }

    /// Starts a cluster of three with JetStream, named `n0` to `n2`. It has yet to elect a leader.
    pub async fn cluster() -> Vec<Self> {
        let ports = [free_port(), free_port(), free_port()];
        let routes = ports.map(|port| format!("\"nats://127.0.0.1:{port}\"")).join(",");
        let mut servers = Vec::new();
        for (index, port) in ports.into_iter().enumerate() {
            let config = format!(
                "server_name: n{index}\njetstream {{ store_dir: data }}\n\
                 cluster {{ name: test, listen: 127.0.0.1:{port}, routes: [{routes}] }}"
            );
            servers.push(Self::start_with(&config).await);
        }
        servers
    }

    /// Kills it if it runs, and starts it again on the same port and files.
    pub async fn restart(&mut self) {
        self.process.kill();
        self.process = spawn(&self.folder);
        self.ready().await;
    }

    async fn ready(&mut self) {
        eventually("NATS is ready", async || {
            let log = self.log();
            assert!(self.process.status().is_none(), "NATS has exited:\n{log}");
            log.contains("Server is ready")
        })
        .await;
    }

    /// What it has logged since it last started.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// Its URL for JetStream, without options.
    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }
}

fn spawn(folder: &TempDir) -> Process {
    let program = std::env::var("CRAFT_TEST_NATS").unwrap_or_else(|_| "nats-server".into());
    let log = File::create(folder.path().join("log")).unwrap();
    let mut command = Command::new(program);
    command.args(["-c", "nats.conf"]).current_dir(folder);
    Process::spawn(command.stderr(log.try_clone().unwrap()).stdout(log))
}
