use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::broadcast;
use tokio::task::{JoinHandle, JoinSet};

/// A TCP proxy on 127.0.0.1 whose connections a test can break. New ones always work.
pub struct Proxy {
    /// The port that it listens on.
    pub port: u16,
    faults: broadcast::Sender<Fault>,
    task: JoinHandle<()>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Cut,
    Silence,
}

impl Proxy {
    /// Starts one in front of this port of 127.0.0.1.
    pub async fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, faults) = (listener.local_addr().unwrap().port(), broadcast::Sender::new(16));
        let sender = faults.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(relay(client, target, sender.subscribe()));
            }
        });
        Self { port, faults, task }
    }

    /// Closes every open connection.
    pub fn cut(&self) {
        let _ = self.faults.send(Fault::Cut);
    }

    /// Stops moving bytes on every open connection, and closes neither end.
    pub fn silence(&self) {
        let _ = self.faults.send(Fault::Silence);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn relay(mut client: TcpStream, target: u16, mut faults: broadcast::Receiver<Fault>) {
    let Ok(mut server) = TcpStream::connect(("127.0.0.1", target)).await else { return };
    let _ = (client.set_nodelay(true), server.set_nodelay(true));
    let fault = tokio::select! {
        biased;
        fault = faults.recv() => fault,
        _ = copy_bidirectional(&mut client, &mut server) => return,
    };
    if fault == Ok(Fault::Silence) {
        std::future::pending::<()>().await;
    }
}
