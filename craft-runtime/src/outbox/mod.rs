//! Publishes events if, and only if, a database transaction commits.
//!
//! [`Outbox::add`] stores an event in the application's own transaction, and [`Outbox::relay`]
//! sends what is stored. Events with one key reach the broker in the order in which they were
//! added, provided that the earlier one's transaction had committed by then or is the same.

mod backlog;
mod relay;
mod round;
mod row;
mod send;
mod set_aside;
mod turn;

use std::fmt;
use std::sync::{Arc, Mutex};

use sqlx::Pool;
use tokio::sync::Notify;

pub use crate::sql::{Database, SqlError};
pub use set_aside::SetAside;

use crate::transport::Record;
use crate::{Bus, OutboxHealth, Outgoing, Published, sql};

/// Events that wait in the table `craft_outbox` for their broker. Cheap to clone.
pub struct Outbox<DB: Database> {
    bus: Bus,
    pool: Pool<DB>,
    notifies: bool,
    /// Tells a relay that polls that a commit is near.
    added: Arc<Notify>,
    health: Arc<Mutex<OutboxHealth>>,
}

impl<DB: Database> Outbox<DB> {
    /// An outbox in this database, for events that go to this bus.
    pub fn new(bus: &Bus, pool: Pool<DB>) -> Self {
        let (added, health) = Default::default();
        Self { bus: bus.clone(), pool, notifies: DB::NOTIFIES, added, health }
    }

    /// Neither sends PostgreSQL's notifications nor listens for them; the relay polls, as it does
    /// on SQLite. For a pooler in transaction mode, and for very many concurrent commits, which
    /// `NOTIFY` makes take turns.
    #[must_use]
    pub fn without_notifications(self) -> Self {
        Self { notifies: false, ..self }
    }

    /// Creates the table unless it is there. Replicas may do that at the same time.
    pub async fn migrate(&self) -> Result<(), SqlError> {
        sql::migrate(&self.pool, "SELECT 1 FROM craft_outbox LIMIT 0", DB::OUTBOX_SCHEMA).await
    }

    /// Validates `event`, gives it its id and time, and stores it. It is published once the
    /// transaction commits, and never if that rolls back.
    pub async fn add(
        &self,
        transaction: &mut DB::Connection,
        event: Outgoing,
    ) -> Result<Published, SqlError> {
        let (record, published) = self.prepare(event)?;
        self.insert(transaction, &[record]).await?;
        Ok(published)
    }

    /// Like [`add`](Self::add), in order and without a round trip for each event. Nothing is
    /// stored if one of them is invalid.
    pub fn add_all<'a, I: IntoIterator<Item = Outgoing>>(
        &'a self,
        transaction: &'a mut DB::Connection,
        events: I,
    ) -> impl Future<Output = Result<Vec<Published>, SqlError>> + Send + use<'a, DB, I> {
        // Outside the future, so that it is `Send` whatever the iterator is.
        let prepared: Result<(Vec<_>, Vec<_>), _> =
            events.into_iter().map(|event| self.prepare(event)).collect();
        async move {
            let (records, published) = prepared?;
            self.insert(transaction, &records).await?;
            Ok(published)
        }
    }

    fn prepare(&self, event: Outgoing) -> Result<(Record, Published), SqlError> {
        let (record, published) = event.into_record(&self.bus.context)?;
        match record.options.is_empty() {
            true => Ok((record, published)),
            false => Err(SqlError::UnstorableOption),
        }
    }

    async fn insert(
        &self,
        transaction: &mut DB::Connection,
        records: &[Record],
    ) -> Result<(), SqlError> {
        row::insert::<DB>(transaction, records, self.bus.context.format, self.notifies).await?;
        self.added.notify_one();
        Ok(())
    }
}

impl<DB: Database> Clone for Outbox<DB> {
    fn clone(&self) -> Self {
        Self {
            bus: self.bus.clone(),
            pool: self.pool.clone(),
            notifies: self.notifies,
            added: self.added.clone(),
            health: self.health.clone(),
        }
    }
}

impl<DB: Database> fmt::Debug for Outbox<DB> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outbox").field("bus", &self.bus).finish_non_exhaustive()
    }
}
