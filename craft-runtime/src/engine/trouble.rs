//! Keeps track of calls to the broker that fail, for `health` and for a log that does not flood.

use std::sync::Mutex;

use bytestring::ByteString;
use tokio::time::sleep;

use crate::backoff::Backoff;
use crate::sync::lock;
use crate::throttle::LogThrottle;
use crate::transport::TransportError;

#[derive(Clone, Copy)]
pub(super) enum Activity {
    Fetch,
    ReadAll,
    Settle,
    Mark,
    Renew,
    AskPeers,
    DeadLetter,
}

impl Activity {
    fn describe(self) -> &'static str {
        match self {
            Self::Fetch => "fetch events",
            Self::ReadAll => "read all of its events",
            Self::Settle => "settle events",
            Self::Mark => "record an attempt",
            Self::Renew => "renew the lease",
            Self::AskPeers => "look up the other replicas",
            Self::DeadLetter => "write dead letters",
        }
    }
}

pub(super) struct Troubles {
    group: &'static str,
    topics: String,
    activities: Mutex<[Trouble; Activity::DeadLetter as usize + 1]>,
}

#[derive(Default)]
struct Trouble {
    current: Option<String>,
    throttle: LogThrottle,
    /// Only a failure that was logged has its end logged.
    announced: bool,
}

impl Troubles {
    pub fn new(group: &'static str, topics: &[ByteString]) -> Self {
        let topics = topics.iter().map(|topic| &**topic).collect::<Vec<_>>().join(",");
        Self { group, topics, activities: Mutex::default() }
    }

    pub fn current(&self) -> Option<String> {
        lock(&self.activities).iter().find_map(|trouble| trouble.current.clone())
    }

    /// Takes note of how a call ended.
    pub fn observe<T>(&self, activity: Activity, result: Result<T, TransportError>) -> Option<T> {
        let (group, topic, what) = (self.group, &*self.topics, activity.describe());
        let trouble = &mut lock(&self.activities)[activity as usize];
        trouble.current = result.as_ref().err().map(|error| format!("cannot {what}: {error}"));
        match &trouble.current {
            None if std::mem::take(&mut trouble.announced) => {
                tracing::info!(group, topic, "can {what} again");
            }
            Some(text) if trouble.throttle.allows() => {
                trouble.announced = true;
                tracing::warn!(group, topic, "{text}; will keep trying");
            }
            _ => {}
        }
        result.ok()
    }

    /// Repeats a call, with backoff, until it passes.
    pub async fn persist<T, F>(&self, activity: Activity, call: impl Fn() -> F) -> T
    where
        F: Future<Output = Result<T, TransportError>>,
    {
        let mut backoff = Backoff::for_outage();
        loop {
            match self.observe(activity, call().await) {
                Some(value) => return value,
                None => sleep(backoff.next()).await,
            }
        }
    }
}
