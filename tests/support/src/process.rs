use std::net::TcpListener;
use std::process::{Child, Command, ExitStatus};

/// A port that nothing listens on. It lies below the ephemeral range, so that no client takes it
/// while its server restarts.
pub fn free_port() -> u16 {
    let candidates = std::iter::repeat_with(|| fastrand::u16(10_000..32_000));
    candidates.into_iter().find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

/// A child process that is killed when dropped.
pub struct Process(Child);

impl Process {
    /// Starts it, or panics with how to install it.
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().unwrap_or_else(|error| {
            panic!(
                "cannot run {:?}: {error}; `scripts/test` installs the servers",
                command.get_program()
            )
        }))
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.0.id()
    }

    /// Sends a signal such as `TERM` or `STOP`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Sends SIGKILL, and waits until it is gone.
    pub fn kill(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }

    /// How it ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.0.try_wait().unwrap()
    }

    /// Waits for its end.
    pub async fn exited(&mut self) -> ExitStatus {
        crate::eventually("the process exits", async || self.status().is_some()).await;
        self.status().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
