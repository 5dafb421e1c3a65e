//! Runs rounds for as long as there is work, and waits for more.

use std::convert::Infallible;
use std::time::Duration;

use chrono::Utc;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Outbox;
use super::round::{Progress, Rounds};
use crate::backoff::Backoff;
use crate::sql::{Database, SqlError};
use crate::sync::lock;
use crate::throttle::LogThrottle;
use crate::wire::printable;

/// Without notifications, the pause between looks doubles from the first to the last.
const FIRST_POLL: Duration = Duration::from_millis(1);
const LAST_POLL: Duration = Duration::from_millis(100);
/// With them, this finds what a lost one would have announced.
const SAFETY_POLL: Duration = Duration::from_secs(1);

impl<DB: Database> Outbox<DB> {
    /// Sends stored events until the bus shuts down, and deletes each once the broker has
    /// confirmed it. Any number of relays may run, in any number of processes.
    ///
    /// It outlasts outages of the broker and of the database, which [`Bus::health`] reports. It
    /// fails only if the table is missing when it starts, or the pool is closed.
    ///
    /// [`Bus::health`]: crate::Bus::health
    pub async fn relay(&self) -> Result<(), SqlError> {
        let relays = self.bus.relays();
        let _running = relays.enter(&self.health).await;
        let notified = Notify::new();
        let result = tokio::select! {
            result = self.send_until(&relays.stop, &notified) => result,
            never = self.listen(&notified) => match never {},
            never = self.watch_backlog() => match never {},
        };
        // The result of a spawned task is easily dropped.
        result.inspect_err(|error| tracing::error!(%error, "the outbox relay has stopped"))
    }

    /// Sends what can be sent now, and returns: for a short-lived program, or a test. Events
    /// that are delayed or set aside stay. Fails if the broker or the database is down.
    pub async fn flush(&self) -> Result<(), SqlError> {
        let (mut rounds, never) = (Rounds::new(self), CancellationToken::new());
        loop {
            match rounds.next(&never).await? {
                Progress::Moved => {}
                Progress::Idle(_) => return Ok(()),
                Progress::Busy => sleep(LAST_POLL / 10).await,
                Progress::Stalled(error) => return Err(SqlError::Stalled(error.to_string())),
            }
        }
    }

    async fn send_until(
        &self,
        stop: &CancellationToken,
        notified: &Notify,
    ) -> Result<(), SqlError> {
        let wake = if self.notifies { notified } else { &*self.added };
        let mut rounds = Rounds::new(self);
        let (mut backoff, mut poll) = (Backoff::for_outage(), FIRST_POLL);
        let (mut found_table, mut throttle) = (false, LogThrottle::default());
        while !stop.is_cancelled() {
            let round = rounds.next(stop).await;
            found_table |= round.is_ok();
            let pause = match round {
                Ok(Progress::Moved) => Ok(Duration::ZERO),
                Ok(Progress::Busy) => Ok(poll),
                Ok(Progress::Idle(next)) => {
                    let pause = if self.notifies { SAFETY_POLL } else { poll };
                    let due_in = next.map(|at| (at - Utc::now()).to_std().unwrap_or_default());
                    Ok(due_in.map_or(pause, |due_in| due_in.min(pause)))
                }
                Ok(Progress::Stalled(error)) => Err(printable(error)),
                Err(error @ SqlError::MissingTable(_)) if !found_table => return Err(error),
                Err(error) if self.pool.is_closed() => return Err(error),
                Err(error) => Err(printable(error)),
            };
            self.report(pause.as_ref().err(), &mut throttle);
            let Ok(pause) = pause else {
                stop.run_until_cancelled(sleep(backoff.next())).await;
                continue;
            };
            backoff = Backoff::for_outage();
            let wait = stop.run_until_cancelled(timeout(pause, wake.notified()));
            let in_vain = !pause.is_zero() && matches!(wait.await, Some(Err(_)));
            poll = if in_vain { (poll * 2).min(LAST_POLL) } else { FIRST_POLL };
        }
        Ok(())
    }

    fn report(&self, trouble: Option<&String>, throttle: &mut LogThrottle) {
        let mut health = lock(&self.health);
        (health.relaying, health.reason) = (trouble.is_none(), trouble.cloned());
        if let Some(error) = trouble
            && throttle.allows()
        {
            tracing::warn!(error, "cannot relay the outbox; will keep trying");
        }
    }

    async fn listen(&self, notified: &Notify) -> Infallible {
        if !self.notifies {
            return std::future::pending().await;
        }
        let mut warned = false;
        loop {
            if let Err(error) = DB::listen(&self.pool, notified).await
                && !std::mem::replace(&mut warned, true)
            {
                tracing::warn!(%error, "cannot listen for outbox commits; polling until that works");
            }
            sleep(SAFETY_POLL).await;
        }
    }
}
