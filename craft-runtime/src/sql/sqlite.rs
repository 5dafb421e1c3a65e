use sqlx::{Row, Sqlite};

use super::{Database, Dialect, plumbing};
use crate::Timestamp;

impl Database for Sqlite {
    const OUTBOX_SCHEMA: &'static str = include_str!("../../schema/sqlite/outbox.sql");
    const INBOX_SCHEMA: &'static str = include_str!("../../schema/sqlite/inbox.sql");
}

impl Dialect for Sqlite {
    const BEGIN: &'static str = "BEGIN IMMEDIATE";
    const BEGIN_READING: &'static str = "BEGIN";
    const BEGIN_MIGRATION: &'static str = Self::BEGIN;
    // A lease, since a transaction would lock the application out while the broker is slow.
    const TAKE_TURN: &'static str = "INSERT INTO craft_outbox_turn VALUES (1, $1, $3) \
        ON CONFLICT DO UPDATE SET owner = $1, expires_at = $3 \
        WHERE owner = $1 OR expires_at NOT BETWEEN $2 AND $3 + ($3 - $2) RETURNING 1";
    const END_TURN: Option<&'static str> = Some("DELETE FROM craft_outbox_turn WHERE owner = $1");
    const AMONG: &'static str = "IN (SELECT value FROM json_each($1))";
    const SKIP_LOCKED: &'static str = "";
    const NOTIFIES: bool = false;

    fn time(row: &Self::Row, column: usize) -> sqlx::Result<Option<Timestamp>> {
        Ok(row.try_get::<Option<i64>, _>(column)?.and_then(Timestamp::from_timestamp_micros))
    }

    plumbing!(|ints| serde_json::Value::from(ints).to_string(), |time: Timestamp| time
        .timestamp_micros());
}
