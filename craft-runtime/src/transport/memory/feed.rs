//! One replica's reader of one topic of the in-process broker.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytestring::ByteString;
use tokio::time::{Instant, timeout_at};

use super::topic::{Backlog, Group, Pending, Topic};
use crate::sync::lock;
use crate::transport::held::Held;
use crate::transport::{
    Budget, Delivery, Feed, GroupSpec, History, Listeners, Mark, Outcome, Receipt, TopicSpec,
    TransportError,
};

/// How many settled events wait for a publish to free them, and how large each may be.
const MAX_SPENT: usize = 4096;
const MAX_SPENT_SIZE: usize = 2048;

pub(super) struct MemoryFeed {
    group_name: &'static str,
    topic: ByteString,
    ordered: bool,
    stored: Arc<Mutex<Topic>>,
    group: Arc<Group>,
    replica: u64,
    /// Each with the history that it would have if this replica died now.
    held: Mutex<Held<Pending>>,
}

impl MemoryFeed {
    pub fn join(stored: &Arc<Mutex<Topic>>, spec: &GroupSpec, topic: &TopicSpec) -> Self {
        let group = lock(stored).group(spec.name, spec.start);
        let mut backlog = lock(&group.backlog);
        backlog.joined += 1;
        let replica = backlog.joined;
        backlog.replicas.insert(replica, topic.listeners.clone());
        drop(backlog);
        let (group_name, topic, ordered) = (spec.name, topic.name.clone(), spec.ordered);
        Self {
            group_name,
            topic,
            ordered,
            stored: stored.clone(),
            group,
            replica,
            held: Mutex::default(),
        }
    }

    fn may_read(&self, backlog: &Backlog) -> bool {
        !self.ordered || backlog.replicas.keys().next() == Some(&self.replica)
    }

    /// What there is to deliver, and when a returned event is due.
    fn take(&self, budget: Budget) -> (Vec<Delivery>, Option<Instant>) {
        let mut backlog = lock(&self.group.backlog);
        if !self.may_read(&backlog) {
            return (Vec::new(), None);
        }
        let (now, mut bytes) = (Instant::now(), 0);
        let mut taken = Vec::with_capacity(budget.count.min(backlog.unread.len()));
        while taken.len() < budget.count
            && bytes < budget.bytes
            && let Some(pending) = backlog.next(now)
        {
            bytes += pending.stored.size;
            taken.push(pending);
        }
        backlog.held += taken.len();
        let due = backlog.returned.keys().next().and_then(|(due, _)| *due);
        let mut held = lock(&self.held);
        drop(backlog);
        let deliver = |pending: Pending| {
            let Pending { attempt, history, due, .. } = pending;
            let record = pending.stored.record.clone();
            let receipt = held.hold(Pending { history: History::Interrupted, ..pending });
            let wait = due.map_or(Duration::ZERO, |due| due - now);
            Delivery { attempt, history, wait, ..Delivery::new(receipt, record) }
        };
        (taken.into_iter().map(deliver).collect(), due)
    }

    fn leave(&self, history: Option<History>) {
        let mut backlog = lock(&self.group.backlog);
        backlog.replicas.remove(&self.replica);
        for (_, pending) in lock(&self.held).entries.drain() {
            backlog.held -= 1;
            let history = history.unwrap_or(pending.history);
            backlog.put_back(Pending { history, ..pending }, self.ordered);
        }
        self.group.changed.notify_waiters();
    }
}

fn due_after(delay: Duration) -> Option<Instant> {
    (!delay.is_zero()).then(|| Instant::now() + delay)
}

#[async_trait]
impl Feed for MemoryFeed {
    fn group(&self) -> &str {
        self.group_name
    }

    fn topics(&self) -> Vec<ByteString> {
        vec![self.topic.clone()]
    }

    async fn fetch(&self, budget: Budget) -> Result<Vec<Delivery>, TransportError> {
        loop {
            let changed = self.group.changed.notified();
            match self.take(budget) {
                (deliveries, _) if !deliveries.is_empty() => return Ok(deliveries),
                (_, Some(due)) => drop(timeout_at(due, changed).await),
                (_, None) => changed.await,
            }
        }
    }

    async fn settle(&self, outcomes: &[(Receipt, Outcome)]) -> Result<(), TransportError> {
        let settled: Vec<_> = {
            let mut held = lock(&self.held);
            outcomes.iter().filter_map(|(id, end)| Some((held.entries.remove(id)?, end))).collect()
        };
        let mut freed = Vec::new();
        let mut backlog = lock(&self.group.backlog);
        backlog.held -= settled.len();
        for (Pending { stored, .. }, outcome) in settled {
            if let Outcome::Release { attempt, delay } = *outcome {
                let due = due_after(delay);
                let pending = Pending { stored, attempt, history: History::Clean, due };
                backlog.put_back(pending, self.ordered);
                self.group.changed.notify_waiters();
            } else if stored.size <= MAX_SPENT_SIZE {
                backlog.spent.push_back(stored);
            } else {
                freed.push(stored);
            }
        }
        // No more than the backlog, so that an idle topic keeps none.
        let excess = backlog.spent.len().saturating_sub(backlog.unread.len().min(MAX_SPENT));
        freed.extend(backlog.spent.drain(..excess));
        // Publishers wait for the lock, so nothing is freed under it.
        drop(backlog);
        drop(freed);
        Ok(())
    }

    async fn mark(&self, marks: &[(Receipt, Mark)]) -> Result<(), TransportError> {
        let mut held = lock(&self.held);
        for (receipt, mark) in marks {
            if let Some(pending) = held.entries.get_mut(receipt) {
                pending.attempt = mark.attempt;
                pending.due = due_after(mark.delay);
                pending.history = match (mark.alone, pending.due) {
                    (true, _) => History::Crashed,
                    (false, Some(_)) => History::Clean,
                    (false, None) => History::Interrupted,
                };
            }
        }
        Ok(())
    }

    async fn renew(&self) -> Result<Vec<Receipt>, TransportError> {
        Ok(Vec::new())
    }

    async fn peer_listeners(&self, _topic: &str) -> Result<Listeners, TransportError> {
        let backlog = lock(&self.group.backlog);
        let peers = backlog.replicas.iter().filter(|(replica, _)| **replica != self.replica);
        Ok(peers.flat_map(|(_, listeners)| listeners.clone()).collect())
    }

    async fn is_drained(&self) -> Result<bool, TransportError> {
        if !lock(&self.stored).delayed.is_empty() {
            return Ok(false);
        }
        let backlog = lock(&self.group.backlog);
        Ok(backlog.unread.is_empty() && backlog.returned.is_empty() && backlog.held == 0)
    }

    fn is_standing_by(&self) -> bool {
        !self.may_read(&lock(&self.group.backlog))
    }

    async fn close(&self) -> Result<(), TransportError> {
        self.leave(Some(History::Clean));
        Ok(())
    }
}

/// A feed that goes without being closed, as when its runtime does, is a replica that died.
impl Drop for MemoryFeed {
    fn drop(&mut self) {
        self.leave(None);
    }
}
