//! Relays take turns, one batch each, so that none sends what another is sending.
//!
//! Order does not rest on it. A relay that has lost its turn unawares still sends each key's rows
//! in order, so all that it adds is repeats.

use std::time::Duration;

use chrono::Utc;
use sqlx::{Pool, Transaction};

use crate::sql::{self, Database, SqlError, Value};

const LEASE: Duration = Duration::from_secs(5);
pub(super) const RENEW_EVERY: Duration = Duration::from_secs(1);

/// One relay's access to the table. It is a single transaction if that is what holds the turn,
/// and otherwise a short one for each step.
pub(super) struct Turn<'a, DB: Database> {
    pool: &'a Pool<DB>,
    owner: &'a str,
    transaction: Option<Transaction<'static, DB>>,
}

impl<'a, DB: Database> Turn<'a, DB> {
    pub fn new(pool: &'a Pool<DB>, owner: &'a str) -> Self {
        Self { pool, owner, transaction: None }
    }

    /// Takes or renews the turn, unless another relay has it.
    pub async fn take(&mut self) -> Result<bool, SqlError> {
        let now = Utc::now();
        let values =
            [Value::Text(self.owner), Value::Time(Some(now)), Value::Time(Some(now + LEASE))];
        let taken = !sql::run::<DB>(self.writer().await?, DB::TAKE_TURN, &values).await?.is_empty();
        self.pause().await?;
        Ok(taken)
    }

    pub async fn reader(&mut self) -> Result<&mut DB::Connection, SqlError> {
        self.connection(DB::BEGIN_READING).await
    }

    pub async fn writer(&mut self) -> Result<&mut DB::Connection, SqlError> {
        self.connection(DB::BEGIN).await
    }

    async fn connection(&mut self, begin: &'static str) -> Result<&mut DB::Connection, SqlError> {
        let transaction = match self.transaction.take() {
            Some(open) => open,
            None => self.pool.begin_with(begin).await?,
        };
        Ok(&mut **self.transaction.insert(transaction))
    }

    /// Ends a step, and lets go of the connection if the turn does not need it.
    pub async fn pause(&mut self) -> Result<(), SqlError> {
        if DB::END_TURN.is_some() { self.commit().await } else { Ok(()) }
    }

    /// Commits what was written, and lets the next relay in.
    pub async fn end(&mut self) -> Result<(), SqlError> {
        if let Some(end) = DB::END_TURN {
            let owner = [Value::Text(self.owner)];
            sql::run::<DB>(self.writer().await?, end, &owner).await?;
        }
        self.commit().await
    }

    pub async fn commit(&mut self) -> Result<(), SqlError> {
        match self.transaction.take() {
            Some(transaction) => Ok(transaction.commit().await?),
            None => Ok(()),
        }
    }
}
