//! One batch: take the turn, read rows, send them, and record what became of each.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use chrono::Utc;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::row::{self, HOLDER, Row};
use super::send::{Failed, Sent, send};
use super::turn::{RENEW_EVERY, Turn};
use super::{Outbox, set_aside};
use crate::Timestamp;
use crate::sql::{self, Database, SqlError, Value};
use crate::transport::TransportError;
use crate::wire::printable;

/// Bounds how long a busy key keeps newer rows of other keys waiting.
const SEND_FOR: Duration = Duration::from_millis(250);
/// An outage leaves rows in place for this long. Then they are set aside, in case that it is only
/// their topic that is down.
const OUTAGE: Duration = Duration::from_secs(30);
const DATABASE_PATIENCE: Duration = Duration::from_secs(30);

pub(super) enum Progress {
    /// Rows were dealt with, and there may be more.
    Moved,
    /// Nothing can be sent before this time, if ever.
    Idle(Option<Timestamp>),
    /// Another relay has the turn.
    Busy,
    /// The broker confirmed nothing.
    Stalled(TransportError),
}

enum Start {
    Rows(Vec<Row>),
    Over(Progress),
}

/// What one relay remembers from round to round.
pub(super) struct Rounds<'a, DB: Database> {
    outbox: &'a Outbox<DB>,
    owner: String,
    failing_since: Option<Instant>,
    patience: Duration,
    /// Whether the last round left rows behind, as far as it knows.
    expects_rows: bool,
}

impl<'a, DB: Database> Rounds<'a, DB> {
    pub fn new(outbox: &'a Outbox<DB>) -> Self {
        let owner = uuid::Uuid::now_v7().to_string();
        Self {
            outbox,
            owner,
            failing_since: None,
            patience: DATABASE_PATIENCE,
            expects_rows: false,
        }
    }

    pub async fn next(&mut self, stop: &CancellationToken) -> Result<Progress, SqlError> {
        let (outbox, owner) = (self.outbox, self.owner.clone());
        let mut turn = Turn::new(&outbox.pool, &owner);
        let start = start(outbox, &mut turn, std::mem::take(&mut self.expects_rows));
        let rows = match stop.run_until_cancelled(self.in_time(start)).await.transpose()? {
            Some(Start::Rows(rows)) => rows,
            Some(Start::Over(progress)) => {
                self.failing_since.take_if(|_| matches!(progress, Progress::Idle(_)));
                return Ok(progress);
            }
            None => return Ok(Progress::Busy),
        };
        self.expects_rows = rows.len() > 1;
        let mut sent = self.send_in_turn(&mut turn, rows, stop).await?;

        let outage = sent.failed.iter().map(|row| &row.error).find(|e| !e.is_permanent()).cloned();
        let stays = |row: &Failed| row.failures == 0 && !row.error.is_permanent();
        let since = self.failing_since.unwrap_or_else(Instant::now);
        self.failing_since = sent.failed.iter().any(stays).then_some(since);
        if since.elapsed() < OUTAGE {
            sent.failed.retain(|row| !stays(row));
        }
        self.in_time(record::<DB>(&mut turn, &sent)).await?;
        Ok(match outage {
            Some(error) if sent.confirmed.is_empty() => Progress::Stalled(error),
            _ => Progress::Moved,
        })
    }

    async fn send_in_turn(
        &mut self,
        turn: &mut Turn<'_, DB>,
        rows: Vec<Row>,
        stop: &CancellationToken,
    ) -> Result<Sent, SqlError> {
        let outbox = self.outbox;
        let mut sending = pin!(send(&outbox.bus, rows, Instant::now() + SEND_FOR, stop));
        loop {
            if let Ok(sent) = timeout(RENEW_EVERY, &mut sending).await {
                return Ok(sent);
            }
            if !self.in_time(turn.take()).await? {
                return Err(SqlError::Stalled("another relay has taken over".into()));
            }
        }
    }

    /// Gives up on a connection that has gone silent. A step that is merely long, such as the
    /// release of millions of rows, gets more time when it is tried again.
    async fn in_time<T>(
        &mut self,
        step: impl Future<Output = Result<T, SqlError>>,
    ) -> Result<T, SqlError> {
        let patience = self.patience;
        timeout(patience, step).await.unwrap_or_else(|_| {
            self.patience = (patience * 2).min(Duration::from_hours(1));
            Err(SqlError::Stalled(format!("the database did not answer within {patience:?}")))
        })
    }
}

async fn start<DB: Database>(
    outbox: &Outbox<DB>,
    turn: &mut Turn<'_, DB>,
    expects_rows: bool,
) -> Result<Start, SqlError> {
    // A look needs no turn, so an idle relay writes nothing.
    if !expects_rows {
        let next = next_work::<DB>(turn.reader().await?).await?;
        if next.is_none_or(|at| at > Utc::now()) {
            turn.commit().await?;
            return Ok(Start::Over(Progress::Idle(next)));
        }
        turn.pause().await?;
    }
    if !turn.take().await? {
        turn.commit().await?;
        return Ok(Start::Over(Progress::Busy));
    }
    let format = outbox.bus.context.format;
    let rows = row::fetch::<DB>(turn.reader().await?, Utc::now(), format).await?;
    turn.pause().await?;
    Ok(Start::Rows(rows))
}

/// From when there is a row to send.
async fn next_work<DB: Database>(
    connection: &mut DB::Connection,
) -> Result<Option<Timestamp>, SqlError> {
    const LOOK: &str = "SELECT \
        coalesce((SELECT seq FROM craft_outbox WHERE due_at IS NULL AND held_by IS NULL \
            ORDER BY seq LIMIT 1), 0), \
        (SELECT due_at FROM craft_outbox WHERE due_at IS NOT NULL AND held_by IS NULL \
            ORDER BY due_at LIMIT 1)";
    let row = sql::one::<DB>(connection, LOOK, &[]).await?;
    Ok(if DB::int(&row, 0)? == 0 { DB::time(&row, 1)? } else { Some(Timestamp::UNIX_EPOCH) })
}

async fn record<DB: Database>(turn: &mut Turn<'_, DB>, sent: &Sent) -> Result<(), SqlError> {
    let connection = turn.writer().await?;
    let among = DB::AMONG;
    // In this order, so that rows held behind one that has just recovered are released too.
    let steps = [
        (format!("UPDATE craft_outbox SET held_by = {HOLDER} WHERE seq {among}"), &sent.held),
        (format!("DELETE FROM craft_outbox WHERE seq {among}"), &sent.confirmed),
        (set_aside::release::<DB>(), &sent.recovered),
    ];
    for (statement, seqs) in steps.iter().filter(|(_, seqs)| !seqs.is_empty()) {
        sql::run::<DB>(connection, statement, &[Value::Ints(seqs)]).await?;
    }
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for row in &sent.failed {
        alike.entry((printable(&row.error), retry_delay(row))).or_default().push(row.seq);
    }
    let set_aside = format!(
        "UPDATE craft_outbox SET error = $2, due_at = $3, failures = failures + 1 WHERE seq {among}"
    );
    for ((error, delay), seqs) in &alike {
        let values =
            [Value::Ints(seqs), Value::Text(error), Value::Time(Some(Utc::now() + *delay))];
        sql::run::<DB>(connection, &set_aside, &values).await?;
    }
    turn.end().await?;
    let new = || sent.failed.iter().filter(|row| row.failures == 0);
    if let Some(first) = new().next() {
        let (events, error) = (new().count(), printable(&first.error));
        tracing::warn!(events, error, "set aside outbox events; see `Outbox::set_aside`");
    }
    Ok(())
}

/// Even a refusal is tried again: a wrong password or a missing topic gets mended.
fn retry_delay(row: &Failed) -> Duration {
    match row.error.is_permanent() {
        true => Duration::from_secs(10 << row.failures.clamp(0, 6)).min(Duration::from_mins(10)),
        false => Duration::from_secs(5),
    }
}
