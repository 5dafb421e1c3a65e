//! Where a feed's next events come from: first what is pending under its name, then what is due or
//! was left by a dead replica, then the stream.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use redis::{Value, cmd};
use tokio::time::{Instant, sleep_until};

use super::feed::{ALONE, Entry, EntryId, RedisFeed};
use super::link::{Refusal, Remedy};
use super::reader::{Item, Reader};
use super::script::{NO_ARGUMENTS, millis};
use super::{dial, entry};
use crate::Start;
use crate::sync::lock;
use crate::transport::{Budget, Defect, Delivery, History, Receipt, Record, TransportError};

const MAX_BLOCK: Duration = Duration::from_secs(5);
const MAX_SWEEP_PERIOD: Duration = Duration::from_secs(2);
const RECOVERY_PAGE: usize = 1000;
/// From this batch size on, the next read is sent as soon as a reply has been taken whole.
/// Sent earlier, it would hold up the rest of that reply, which Redis writes between commands.
const READ_AHEAD_FROM: usize = 100;

pub(super) struct Fetcher {
    reader: Option<Reader>,
    recovery: Option<Recovery>,
    /// A request on a broken connection may still reach Redis later, so recovery recurs.
    recovered_at: Instant,
}

/// A walk through the pending list, for entries that this replica should hold and does not: those
/// of a reply that never arrived and, for the new reader of an ordered group, all of them.
#[derive(Default)]
struct Recovery {
    after: Option<String>,
    /// Entries under this replica's name are from an earlier process.
    inherited: bool,
}

/// Id, delivery count, whether its holder died, milliseconds to wait, and fields.
type Claimed = (Vec<u8>, u64, bool, u64, Vec<Value>);

impl Fetcher {
    pub fn new() -> Self {
        let recovery = Some(Recovery { after: None, inherited: true });
        Self { reader: None, recovery, recovered_at: Instant::now() }
    }

    pub async fn fetch(
        &mut self,
        feed: &RedisFeed,
        budget: Budget,
    ) -> Result<Vec<Delivery>, TransportError> {
        let refusal = match self.try_fetch(feed, budget).await {
            Ok(deliveries) => return Ok(deliveries),
            Err(refusal) => refusal,
        };
        self.start_over().await;
        match refusal.remedy {
            Remedy::Moved => {}
            Remedy::CreateGroup => {
                // From the oldest entry whatever the group's start: those since are not handled.
                if feed.create_group(Start::Oldest, true).await? {
                    let (group, topic) = (feed.member.group, &*feed.topic);
                    tracing::warn!(
                        group,
                        topic,
                        "the group was gone from Redis, and is created anew"
                    );
                }
            }
            _ => return Err(refusal.error),
        }
        Ok(Vec::new())
    }

    pub async fn close(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.close().await;
        }
    }

    async fn start_over(&mut self) {
        self.close().await;
        self.recovery.get_or_insert_default().after = None;
    }

    async fn try_fetch(
        &mut self,
        feed: &RedisFeed,
        budget: Budget,
    ) -> Result<Vec<Delivery>, Refusal> {
        let period = (feed.member.lease / 6).min(MAX_SWEEP_PERIOD);
        if feed.ordered && !self.lead(feed).await? {
            tokio::time::sleep(period / 4).await;
            return Ok(Vec::new());
        }
        // Only between replies: entries that are still in the socket look just as stray.
        let recovery_due = self.recovered_at.elapsed() > feed.member.lease;
        if self.recovery.is_some()
            || (recovery_due && self.reader.as_ref().is_none_or(Reader::is_idle))
        {
            return self.recover(feed, budget).await;
        }
        let sweep_at = lock(&feed.state).sweep_at;
        if sweep_at <= Instant::now() {
            return Ok(sweep(feed, budget, period).await?);
        }
        let link = &feed.member.link;
        let reader = match &mut self.reader {
            Some(reader) => reader,
            empty => {
                let address = link.address_of(&feed.member.stream).await?;
                empty.insert(Reader::open(&link.config, address).await?)
            }
        };
        match read(feed, reader, budget, sweep_at, !recovery_due).await {
            Ok(Ok(deliveries)) => Ok(deliveries),
            Ok(Err(reply)) => Err(link.refusal(&reader.address, &feed.member.stream, &reply)),
            Err(error) => Err(dial::unreachable(&reader.address, error).into()),
        }
    }

    /// Whether this replica is the one reader, or can become it.
    async fn lead(&mut self, feed: &RedisFeed) -> Result<bool, TransportError> {
        let (asked, lease) = (Instant::now(), feed.member.lease);
        if feed.may_read() {
            return Ok(true);
        }
        self.start_over().await;
        let leads: bool = feed.member.call("lead", NO_ARGUMENTS).await?;
        let mut state = lock(&feed.state);
        if !leads || state.leads_until.is_none_or(|until| until < Instant::now()) {
            state.lose_the_lead();
        }
        state.leads_until = leads.then(|| asked + lease);
        Ok(leads)
    }

    async fn recover(
        &mut self,
        feed: &RedisFeed,
        budget: Budget,
    ) -> Result<Vec<Delivery>, Refusal> {
        let (member, recovery) = (&feed.member, self.recovery.get_or_insert_default());
        // Taken before the list is, so that an entry settled in between is in one of the two.
        let held: HashSet<EntryId> = lock(&feed.state).own_ids().cloned().collect();
        let from = recovery.after.as_ref().map_or(String::from("-"), |id| format!("({id}"));
        let count = RECOVERY_PAGE.min(budget.count + held.len());
        let mut list = cmd("XPENDING");
        list.arg((&member.stream, member.group, from, "+", count));
        list.arg((!feed.ordered).then_some(&member.consumer));
        let page: Vec<(String, Value, Value, Value)> =
            member.link.query(&member.stream, list).await?;
        let Some((last, ..)) = page.last() else {
            (self.recovery, self.recovered_at) = (None, Instant::now());
            return Ok(Vec::new());
        };
        let ids: Vec<_> =
            page.iter().map(|(id, ..)| id).filter(|id| !held.contains(id.as_bytes())).collect();
        let arguments = (budget.count, budget.bytes, recovery.inherited, &ids);
        let (claimed, deleted, passed): (_, _, usize) = member.call("adopt", arguments).await?;
        let reached = if passed < ids.len() { ids[passed.saturating_sub(1)] } else { last };
        recovery.after = Some(reached.clone());
        Ok(hold_claimed(feed, claimed, deleted))
    }
}

async fn sweep(
    feed: &RedisFeed,
    budget: Budget,
    period: Duration,
) -> Result<Vec<Delivery>, TransportError> {
    // Set first, so that a release during the call can bring it forward.
    lock(&feed.state).sweep_at = Instant::now() + period;
    let (claimed, deleted, more_in): (_, _, i64) =
        feed.member.call("sweep", (budget.count, budget.bytes)).await?;
    if let Ok(more_in) = u64::try_from(more_in) {
        let mut state = lock(&feed.state);
        state.sweep_at = state.sweep_at.min(Instant::now() + Duration::from_millis(more_in));
    }
    Ok(hold_claimed(feed, claimed, deleted))
}

/// New entries, or none once it is time for something else; or the server's error.
///
/// A read stays under way between calls. What it brings meanwhile is pending under this replica's
/// name, so it is renewed, and given back at shutdown, like everything else.
async fn read(
    feed: &RedisFeed,
    reader: &mut Reader,
    budget: Budget,
    until: Instant,
    may_read_ahead: bool,
) -> io::Result<Result<Vec<Delivery>, String>> {
    if reader.is_idle() {
        ask(feed, reader, budget).await?;
    }
    let (mut entries, mut bytes) = (Vec::new(), 0);
    while !reader.is_idle() && entries.len() < budget.count && bytes < budget.bytes {
        match reader.next()? {
            Some(Item::Batch(count)) => entries.reserve(count.min(budget.count)),
            Some(Item::Refused(error)) => return Ok(Err(error)),
            Some(Item::Entry { id, entry }) => {
                bytes += entry.bytes.len();
                entries.push((
                    EntryId::from_slice(&entry.bytes[id]),
                    delivery(entry::read(&feed.topic, &entry)),
                ));
            }
            None if !entries.is_empty() => reader.fill().await?,
            None => tokio::select! {
                biased;
                filled = reader.fill() => filled?,
                () = feed.replan.notified() => break,
                () = sleep_until(until) => break,
            },
        }
    }
    if may_read_ahead && reader.is_idle() && entries.len() >= READ_AHEAD_FROM && feed.may_read() {
        ask(feed, reader, budget).await?;
    }
    Ok(Ok(hold(feed, entries)))
}

async fn ask(feed: &RedisFeed, reader: &mut Reader, budget: Budget) -> io::Result<()> {
    let member = &feed.member;
    let block = (member.lease / 6).min(MAX_BLOCK);
    let mut command = cmd("XREADGROUP");
    command.arg(("GROUP", member.group, &member.consumer, "COUNT", budget.count));
    command.arg(("BLOCK", millis(block), "STREAMS", &member.stream, ">"));
    reader.send(&command, block).await
}

/// A delivery that has no receipt yet.
fn delivery((record, defect): (Record, Option<Box<Defect>>)) -> Delivery {
    Delivery { defect, ..Delivery::new(Receipt(0), Arc::new(record)) }
}

fn hold(feed: &RedisFeed, entries: Vec<(EntryId, Delivery)>) -> Vec<Delivery> {
    let mut state = lock(&feed.state);
    if feed.ordered && state.leads_until.is_none() {
        // The lead was lost meanwhile, and the new reader takes these over.
        return Vec::new();
    }
    let hold = |(id, delivery)| Delivery {
        receipt: state.held.hold(Entry { id, lost: false, settling: false }),
        ..delivery
    };
    entries.into_iter().map(hold).collect()
}

fn hold_claimed(feed: &RedisFeed, claimed: Vec<Claimed>, deleted: usize) -> Vec<Delivery> {
    feed.report_deleted(deleted);
    let entries = claimed.into_iter().map(|(id, count, interrupted, wait, fields)| {
        let history = match (count >= ALONE, interrupted) {
            (true, _) => History::Crashed,
            (false, true) => History::Interrupted,
            (false, false) => History::Clean,
        };
        let (attempt, wait) = ((count % ALONE).max(1) as u32, Duration::from_millis(wait));
        (
            id.into(),
            Delivery {
                attempt,
                history,
                wait,
                ..delivery(entry::read_values(&feed.topic, fields))
            },
        )
    });
    hold(feed, entries.collect())
}
