use std::convert::identity;

use futures_util::future::BoxFuture;
use sqlx::postgres::{PgListener, PgPoolOptions};
use sqlx::{PgPool, Postgres, Row};
use tokio::sync::Notify;

use super::{Database, Dialect, plumbing};
use crate::Timestamp;

const CHANNEL: &str = "craft_outbox";

impl Database for Postgres {
    const OUTBOX_SCHEMA: &'static str = include_str!("../../schema/postgres/outbox.sql");
    const INBOX_SCHEMA: &'static str = include_str!("../../schema/postgres/inbox.sql");
}

impl Dialect for Postgres {
    // A queue is often empty when it is analysed or a plan is cached, so the planner is left no
    // choice but the indexes. The idle timeout takes the turn from a relay that has frozen.
    const BEGIN: &'static str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
        SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; \
        SET LOCAL enable_sort = off; SET LOCAL jit = off; SET LOCAL statement_timeout = 0; \
        SET LOCAL idle_in_transaction_session_timeout = '10s'";
    const BEGIN_READING: &'static str = Self::BEGIN;
    // The first half of each lock's key is "crft" in ASCII.
    const BEGIN_MIGRATION: &'static str = "BEGIN; SELECT pg_advisory_xact_lock(1668441716, 0)";
    const TAKE_TURN: &'static str =
        "SELECT 1 WHERE pg_try_advisory_xact_lock(1668441716, 'craft_outbox'::regclass::oid::int)";
    const END_TURN: Option<&'static str> = None;
    const AMONG: &'static str = "= ANY($1)";
    const SKIP_LOCKED: &'static str = "FOR UPDATE SKIP LOCKED";
    const NOTIFIES: bool = true;

    fn notifying(insert: String) -> String {
        format!("WITH added AS ({insert}) SELECT pg_notify('{CHANNEL}', '')")
    }

    fn listen<'a>(pool: &'a PgPool, wake: &'a Notify) -> BoxFuture<'a, sqlx::Result<()>> {
        Box::pin(async move {
            // A connection of its own, so that a small pool is not used up.
            let options = PgPoolOptions::new().max_connections(1);
            let own = options.connect_lazy_with((*pool.connect_options()).clone());
            let mut listener = PgListener::connect_with(&own).await?;
            listener.eager_reconnect(false);
            listener.listen(CHANNEL).await?;
            // For what was committed while nobody listened.
            wake.notify_one();
            while listener.try_recv().await?.is_some() {
                wake.notify_one();
            }
            Ok(())
        })
    }

    fn within_bytes(query: String, order: &str, bytes: usize) -> String {
        let size = "octet_length(body) + octet_length(headers) + coalesce(octet_length(key), 0)";
        format!(
            "SELECT * FROM (SELECT *, sum({size}) OVER (ORDER BY {order} ROWS UNBOUNDED PRECEDING) \
             - ({size}) AS bytes_before FROM ({query}) AS page) AS sized \
             WHERE bytes_before < {bytes} ORDER BY {order}"
        )
    }

    fn time(row: &Self::Row, column: usize) -> sqlx::Result<Option<Timestamp>> {
        row.try_get(column)
    }

    plumbing!(identity, identity);
}
