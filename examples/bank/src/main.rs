//! Moves money between accounts exactly once. A teller debits one account and adds an event to
//! the outbox in one transaction; a relay publishes it; the ledger credits the other account and
//! claims the event in its inbox in one transaction. Any of them can be killed at any moment.

mod books;

use anyhow::{Context, Result, bail};
use craft_runtime::Bus;
use sqlx::PgPool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};

use books::Books;

craft_runtime::include_design!();

const USAGE: &str = "usage:
  bank                    everything in one process, on SQLite and memory
  bank open               create the tables and the accounts
  bank teller ID COUNT    make transfers until teller ID has committed COUNT
  bank relay              publish the outbox
  bank ledger             credit the transfers
  bank audit              check the books
With a command, set DATABASE_URL to a PostgreSQL and CRAFT_URL to a Redis.";

#[tokio::main]
async fn main() -> Result<()> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => without_servers().await,
        ["open"] => connect().await?.open_accounts().await,
        ["teller", id, count] => connect().await?.make_transfers(id.parse()?, count.parse()?).await,
        ["relay"] => {
            let books = connect().await?;
            let relay = async { anyhow::Ok(books.outbox.relay().await?) };
            tokio::try_join!(relay, async { Ok(books.bus.run().await?) }).map(drop)
        }
        ["ledger"] => {
            let books = connect().await?;
            books.subscribe_ledger()?;
            Ok(books.bus.run().await?)
        }
        ["audit"] => connect().await?.audit().await,
        _ => bail!(USAGE),
    }
}

async fn connect() -> Result<Books<sqlx::Postgres>> {
    let url = |name| std::env::var(name).context(USAGE);
    let bus = Bus::connect("bank", &url("CRAFT_URL")?).await?;
    Ok(Books::new(bus, PgPool::connect(&url("DATABASE_URL")?).await?))
}

async fn without_servers() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let options = (SqliteConnectOptions::new().filename(folder.path().join("bank.db")))
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal);
    // SQLite has one writer at a time, and a pool is a fairer queue than its lock.
    let pool = SqlitePoolOptions::new().max_connections(1).connect_with(options).await?;
    let books = Books::new(Bus::memory("bank"), pool);
    books.open_accounts().await?;
    books.subscribe_ledger()?;
    books.bus.start().await?;
    let outbox = books.outbox.clone();
    let relay = tokio::spawn(async move { outbox.relay().await });

    books.make_transfers(0, 500).await?;
    books.outbox.flush().await?;
    books.bus.drain().await?;
    books.bus.shutdown().await?;
    relay.await??;
    books.audit().await
}
