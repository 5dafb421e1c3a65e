//! Counts what waits, for health and metrics.

use std::convert::Infallible;
use std::time::Duration;

use chrono::Utc;
use tokio::time::{Instant, sleep, timeout};

use super::Outbox;
use crate::OutboxBacklog;
use crate::sql::{self, Database, SqlError, Value};
use crate::sync::lock;

const COUNT_EVERY: Duration = Duration::from_secs(1);
const MAX_COUNT_PAUSE: Duration = Duration::from_mins(1);

impl<DB: Database> Outbox<DB> {
    /// Counts the stored events now, which reads the whole table. A running relay keeps a recent
    /// count in [`Bus::health`](crate::Bus::health).
    pub async fn backlog(&self) -> Result<OutboxBacklog, SqlError> {
        const COUNT: &str = "SELECT count(*), \
            count(*) FILTER (WHERE error IS NULL AND due_at > $1), count(error), count(held_by), \
            min(CASE WHEN error IS NOT NULL OR due_at IS NULL THEN created_at \
                WHEN due_at <= $1 THEN due_at END) \
            FROM craft_outbox";
        let mut connection = self.pool.acquire().await?;
        let now = Utc::now();
        let row = sql::one::<DB>(&mut connection, COUNT, &[Value::Time(Some(now))]).await?;
        let count = |column| DB::int(&row, column).map(i64::unsigned_abs);
        Ok(OutboxBacklog {
            waiting: count(0)? - count(1)?,
            delayed: count(1)?,
            set_aside: count(2)?,
            held: count(3)?,
            oldest_age: DB::time(&row, 4)?.map(|at| (now - at).to_std().unwrap_or_default()),
        })
    }

    pub(super) async fn watch_backlog(&self) -> Infallible {
        loop {
            let started = Instant::now();
            // The relay reports trouble with the database.
            let backlog = timeout(MAX_COUNT_PAUSE, self.backlog()).await.ok().and_then(Result::ok);
            lock(&self.health).backlog = backlog;
            // Counting a large table takes at most a fiftieth of the time.
            let pause = match backlog {
                Some(_) => (started.elapsed() * 50).clamp(COUNT_EVERY, MAX_COUNT_PAUSE),
                None => COUNT_EVERY,
            };
            if backlog.is_some_and(|backlog| backlog.held > 0) {
                let _ = timeout(MAX_COUNT_PAUSE, self.release_orphans()).await;
            }
            sleep(pause).await;
        }
    }
}
