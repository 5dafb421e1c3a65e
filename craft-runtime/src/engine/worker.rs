//! Runs the jobs of one topic, one after another, each once nothing stands in its way.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::attempt::{self, Ending};
use super::job::{Job, Step};
use super::pump::Pump;
use super::solo::Turn;
use super::trouble::Activity;
use crate::Reason;
use crate::backoff::Backoff;
use crate::telemetry::Tally;
use crate::transport::{Delivery, History, Mark, Outcome};

/// Handlers that never wait would otherwise keep the fetcher and the lease from running.
const YIELD_EVERY: Duration = Duration::from_micros(250);

struct Worker<'a> {
    pump: &'a Pump,
    slot: usize,
    turn: Option<Turn<'a>>,
    /// When the last job ended, or the last wait.
    now: Instant,
}

#[derive(PartialEq)]
enum Start {
    Now,
    InItsTurn,
    /// The lease is in doubt, or the group is paused.
    HeldUp,
}

pub(super) async fn run(pump: Arc<Pump>, slot: usize, mut job: Job) {
    let mut worker = Worker { pump: &pump, slot, turn: None, now: Instant::now() };
    let (topic, mut yielded) = (job.topic, worker.now);
    loop {
        let started = worker.now;
        let step = match std::mem::take(&mut job.delivery.wait) {
            Duration::ZERO => worker.observe(&mut job).await,
            wait => Step::Wait(wait),
        };
        worker.turn.take_if(|turn| !pump.shared.solo.still_serves(turn));
        // Freed after the lock is.
        let record = job.delivery.record.clone();
        let next = {
            let mut state = pump.state();
            state.prefetch.job_took(worker.now - started);
            pump.advance(&mut state, job, step);
            let next = state.lanes.take(topic);
            if next.is_none() {
                state.workers.dismiss(topic, slot);
                if state.stopping {
                    pump.changed.notify_waiters();
                }
            }
            pump.offer_room(&mut state);
            next
        };
        drop(record);
        let Some(next) = next else { return };
        job = next;
        if worker.now - yielded > YIELD_EVERY {
            tokio::task::yield_now().await;
            yielded = Instant::now();
            worker.now = yielded;
        }
    }
}

impl Worker<'_> {
    async fn observe(&mut self, job: &mut Job) -> Step {
        let (observer, started) = (&self.pump.routers[job.topic].observer, self.now);
        let Delivery { receipt, record, attempt, .. } = &job.delivery;
        job.observation = observer.begin(&*self.pump.feed, *receipt, record, *attempt);
        job.tally = Tally::HandedBack;
        let step = self.deliver(job).await;
        self.now = Instant::now();
        let tally = match &step {
            Step::Reject(rejection) => Tally::Rejected(rejection.reason),
            _ => job.tally,
        };
        observer.end(&job.observation, tally, self.now - started);
        step
    }

    async fn deliver(&mut self, job: &mut Job) -> Step {
        let (pump, delivery) = (self.pump, &job.delivery);
        let (group, alone) = (&pump.group, delivery.history != History::Clean);
        if delivery.history == History::Crashed && delivery.attempt >= group.max_deliveries {
            let error = "the process died while this event was being handled";
            return Step::reject(Reason::MaxAttemptsExceeded, error, None);
        }
        let attempt = match alone {
            true => delivery.attempt.saturating_add(1).min(group.max_deliveries),
            false => delivery.attempt,
        };
        let mut probe = None;
        let mut probes = Backoff::new(group.first_backoff, group.max_backoff);
        loop {
            if let Err(outcome) = self.enter(job, alone, probe.is_some()).await {
                return Step::Settle(outcome);
            }
            job.delivery.attempt = attempt;
            let ending = match alone {
                true => Box::pin(run_alone(pump, job)).await,
                false => attempt::run(pump, job).await,
            };
            let failure = match ending {
                Ending::Step(step) => return step,
                Ending::Unavailable(failure) => failure,
            };
            self.step_aside();
            probe = probe.or_else(|| pump.pause.begin(group.name, &failure));
            if probe.is_some() {
                let pause = probes.next().max(Duration::from_millis(1));
                // `enter` finds whatever this does.
                let _ = Box::pin(pump.pause_before_run(job, pause)).await;
                self.now = Instant::now();
            }
        }
    }

    /// Waits until the job may start, or says what becomes of it instead.
    async fn enter(&mut self, job: &Job, alone: bool, probing: bool) -> Result<(), Outcome> {
        if alone {
            self.turn = None;
        }
        if self.try_start(job, probing)? == Start::Now {
            return Ok(());
        }
        let pump = self.pump;
        loop {
            let (changed, resumed) = (pump.changed.notified(), pump.pause.resumed.notified());
            let held_up = match self.try_start(job, probing)? {
                Start::Now => return Ok(()),
                start => start == Start::HeldUp,
            };
            self.turn = None;
            tokio::select! {
                biased;
                turn = pump.shared.solo.turn(alone), if !held_up => self.turn = Some(turn),
                () = changed, if held_up => {}
                () = resumed, if held_up => {}
                () = pump.until(|state| state.stopping) => {}
            }
            self.now = Instant::now();
        }
    }

    fn try_start(&self, job: &Job, probing: bool) -> Result<Start, Outcome> {
        let mut state = self.pump.state();
        state.may_run(job)?;
        let start = match &self.turn {
            _ if self.now > state.lease_until => Start::HeldUp,
            _ if !probing && self.pump.pause.is_paused() => Start::HeldUp,
            None => Start::InItsTurn,
            Some(_) => Start::Now,
        };
        state.workers.since[self.slot] = (start == Start::Now).then_some(self.now);
        Ok(start)
    }

    fn step_aside(&mut self) {
        self.turn = None;
        self.pump.state().workers.since[self.slot] = None;
    }
}

/// Runs a suspect under a durable mark, which is gone again before any other handler starts.
async fn run_alone(pump: &Pump, job: &mut Job) -> Ending {
    let mark = Mark { attempt: job.delivery.attempt, alone: true, delay: Duration::ZERO };
    if !attempt::mark(pump, job, mark).await {
        return Ending::Step(Step::Settle(job.hand_back()));
    }
    // The mark may have waited out an outage.
    let ending = match pump.pause_before_run(job, Duration::ZERO).await {
        Ok(()) => attempt::run(pump, job).await,
        Err(outcome) => Ending::Step(Step::Settle(outcome)),
    };
    match &ending {
        Ending::Step(Step::Settle(outcome)) => {
            let outcomes = [(job.delivery.receipt, *outcome)];
            let settle = pump.troubles.persist(Activity::Settle, || pump.feed.settle(&outcomes));
            pump.cancel.run_until_cancelled(settle).await;
        }
        // Waiting has left a mark of its own.
        Ending::Step(Step::Wait(_)) => {}
        _ => drop(attempt::mark(pump, job, Mark { alone: false, ..mark }).await),
    }
    ending
}
