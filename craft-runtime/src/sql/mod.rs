//! What the outbox and the inbox need of a database, so that their logic is written once.

#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;

use futures_util::TryStreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use sqlx::{Pool, SqlSafeStr, SqlStr};
use tokio::sync::Notify;

use crate::{PublishError, Timestamp};

/// A database that can hold an outbox and an inbox: `sqlx::Postgres` or `sqlx::Sqlite`.
pub trait Database: Dialect {
    /// The SQL that creates the outbox's table, for your own migrations. It can run twice.
    const OUTBOX_SCHEMA: &'static str;
    /// The SQL that creates the inbox's table, for your own migrations. It can run twice.
    const INBOX_SCHEMA: &'static str;
}

/// Why an outbox or an inbox failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SqlError {
    /// The event cannot be published. Nothing was stored, and the transaction can go on.
    #[error(transparent)]
    Refused(#[from] PublishError),
    /// The event has an option of a broker's client. Nothing was stored.
    #[error("an outbox cannot store `.option(..)`; remove it, or publish the event directly")]
    UnstorableOption,
    /// The table was never created, or is not on the connection's search path.
    #[error("{0}; call `migrate()` first, or add craft's schema to your migrations")]
    MissingTable(String),
    /// The relay cannot go on for now. The events stay in the outbox.
    #[error("{0}")]
    Stalled(String),
    /// The database refused, or could not be reached.
    #[error(transparent)]
    Database(sqlx::Error),
}

impl From<sqlx::Error> for SqlError {
    fn from(error: sqlx::Error) -> Self {
        match error.as_database_error() {
            Some(cause)
                if cause.code().is_some_and(|code| code == "42P01")
                    || cause.message().starts_with("no such table") =>
            {
                Self::MissingTable(cause.message().into())
            }
            _ => Self::Database(error),
        }
    }
}

/// A statement's parameter.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Int(i64),
    /// For [`Dialect::AMONG`].
    Ints(&'a [i64]),
    Text(&'a str),
    Bytes(Option<&'a [u8]>),
    Time(Option<Timestamp>),
}

/// Where databases differ. Public only because [`Database`] is; it cannot be named from outside.
pub trait Dialect: sqlx::Database {
    /// Starts a transaction that will write.
    const BEGIN: &'static str;
    /// Starts a transaction of the relay that only reads.
    const BEGIN_READING: &'static str;
    /// Starts the transaction of a migration, which waits for any other.
    const BEGIN_MIGRATION: &'static str;
    /// Follows a column, and tests whether it is in the list `$1`.
    const AMONG: &'static str;
    /// Follows a query whose rows are to be deleted, unless somebody else is at them.
    const SKIP_LOCKED: &'static str;
    /// Takes or renews the relays' turn for the owner `$1`, at the time `$2` and until the time
    /// `$3`. Gives a row if that worked.
    const TAKE_TURN: &'static str;
    /// Ends the turn of `$1`. Without it, a turn lasts as long as its transaction.
    const END_TURN: Option<&'static str>;
    /// Whether a commit can wake a relay in another process.
    const NOTIFIES: bool;

    /// Makes an insert wake the relays when it commits.
    fn notifying(insert: String) -> String {
        insert
    }

    /// Passes notifications on to `wake`, until the connection fails.
    fn listen<'a>(_pool: &'a Pool<Self>, _wake: &'a Notify) -> BoxFuture<'a, sqlx::Result<()>> {
        Box::pin(std::future::pending())
    }

    /// Cuts an ordered query of outbox rows after about this many bytes, if the database would
    /// otherwise send them all.
    fn within_bytes(query: String, _order: &str, _bytes: usize) -> String {
        query
    }

    /// Runs one statement, and streams its rows.
    fn rows<'a>(
        connection: &'a mut Self::Connection,
        sql: SqlStr,
        values: &[Value<'_>],
    ) -> BoxStream<'a, sqlx::Result<Self::Row>>;

    /// Runs several statements.
    fn script<'a>(
        connection: &'a mut Self::Connection,
        sql: &'static str,
    ) -> BoxFuture<'a, sqlx::Result<()>>;

    fn int(row: &Self::Row, column: usize) -> sqlx::Result<i64>;
    fn text(row: &Self::Row, column: usize) -> sqlx::Result<&str>;
    fn bytes(row: &Self::Row, column: usize) -> sqlx::Result<Option<&[u8]>>;
    fn time(row: &Self::Row, column: usize) -> sqlx::Result<Option<Timestamp>>;
}

/// The methods of [`Dialect`] that read alike for every database, but that sqlx's bounds keep from
/// being generic. `$ints` and `$time` turn those values into what the database takes.
macro_rules! plumbing {
    ($ints:expr, $time:expr) => {
        fn rows<'a>(
            connection: &'a mut Self::Connection,
            sql: sqlx::SqlStr,
            values: &[super::Value<'_>],
        ) -> futures_util::stream::BoxStream<'a, sqlx::Result<Self::Row>> {
            let query = values.iter().fold(sqlx::query(sql), |query, value| match *value {
                super::Value::Int(int) => query.bind(int),
                super::Value::Ints(ints) => query.bind($ints(ints)),
                super::Value::Text(text) => query.bind(text),
                super::Value::Bytes(bytes) => query.bind(bytes),
                super::Value::Time(time) => query.bind(time.map($time)),
            });
            query.fetch(connection)
        }

        fn script<'a>(
            connection: &'a mut Self::Connection,
            sql: &'static str,
        ) -> futures_util::future::BoxFuture<'a, sqlx::Result<()>> {
            let done = sqlx::Executor::execute(connection, sqlx::raw_sql(sql));
            Box::pin(async { done.await.map(drop) })
        }

        fn int(row: &Self::Row, column: usize) -> sqlx::Result<i64> {
            row.try_get(column)
        }

        fn text(row: &Self::Row, column: usize) -> sqlx::Result<&str> {
            row.try_get(column)
        }

        fn bytes(row: &Self::Row, column: usize) -> sqlx::Result<Option<&[u8]>> {
            row.try_get(column)
        }
    };
}
use plumbing;

/// Runs a statement of craft's own making, and gives all its rows. Users' text goes in `values`.
pub(crate) async fn run<DB: Dialect>(
    connection: &mut DB::Connection,
    sql: &str,
    values: &[Value<'_>],
) -> Result<Vec<DB::Row>, SqlError> {
    let sql = sqlx::AssertSqlSafe(sql).into_sql_str();
    Ok(DB::rows(connection, sql, values).try_collect().await?)
}

/// Runs a statement that gives exactly one row.
pub(crate) async fn one<DB: Dialect>(
    connection: &mut DB::Connection,
    sql: &str,
    values: &[Value<'_>],
) -> Result<DB::Row, SqlError> {
    Ok(run::<DB>(connection, sql, values).await?.pop().ok_or(sqlx::Error::RowNotFound)?)
}

/// Runs `schema` unless `probe` shows that it has run: even a `CREATE INDEX` that does nothing
/// needs the table's owner, and waits for every open transaction that has written to it.
pub(crate) async fn migrate<DB: Dialect>(
    pool: &Pool<DB>,
    probe: &str,
    schema: &'static str,
) -> Result<(), SqlError> {
    let mut connection = pool.acquire().await?;
    match run::<DB>(&mut connection, probe, &[]).await {
        Err(SqlError::MissingTable(_)) => drop(connection),
        other => return other.map(drop),
    }
    let mut transaction = pool.begin_with(DB::BEGIN_MIGRATION).await?;
    DB::script(&mut transaction, schema).await?;
    Ok(transaction.commit().await?)
}
