//! Stores records in their streams, and waits until the server has confirmed each.

use std::sync::Mutex;
use std::time::Duration;

use bytestring::ByteString;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::link::{Fault, Link, parse};
use super::message;
use crate::sync::lock;
use crate::transport::{Record, TransportError};

/// Between tries, while a stream has no leader.
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
pub(super) struct Confirmation {
    pub seq: u64,
}

#[derive(Default)]
pub(super) struct Writer {
    /// The topics that are known to have a stream, where craft creates them.
    carried: Mutex<FxHashSet<ByteString>>,
}

impl Writer {
    pub async fn publish(&self, link: &Link, records: &[Record]) -> Vec<(usize, TransportError)> {
        if let Err(error) = self.create_streams(link, records).await {
            return (0..records.len()).map(|index| (index, error.clone())).collect();
        }
        let deadline = Instant::now() + link.config.timeout;
        let (mut round, mut failures) = (Vec::from_iter(0..records.len()), Vec::new());
        loop {
            let max_payload = link.client.max_payload();
            let make =
                |n: usize| message::write(&records[round[n]], max_payload).map_err(Fault::Other);
            let replies = link.request_all(round.len(), make).await;
            let mut faults = Vec::new();
            for (&index, reply) in round.iter().zip(replies) {
                match reply.and_then(|reply| parse::<Confirmation>(&reply)) {
                    Ok(_) if faults.is_empty() => {}
                    result => faults.push((index, result.err())),
                }
            }
            round = triage(link, records, faults, Instant::now() < deadline, &mut failures).await;
            if round.is_empty() {
                return failures;
            }
            sleep(PAUSE).await;
        }
    }

    async fn create_streams(&self, link: &Link, records: &[Record]) -> Result<(), TransportError> {
        if link.config.create.is_none() {
            return Ok(());
        }
        let new: FxHashSet<_> = {
            let carried = lock(&self.carried);
            let topics = records.iter().map(|record| &record.topic);
            topics
                .filter(|topic| !carried.contains(*topic) && message::check_subject(topic).is_ok())
                .collect()
        };
        if !new.is_empty() {
            link.carry(&Vec::from_iter(new.iter().map(|topic| &***topic))).await?;
            lock(&self.carried).extend(new.into_iter().cloned());
        }
        Ok(())
    }
}

/// Takes the results from the first fault on. Gives the records to send again: those that reached
/// no stream although one carries them, unless that would change their topic's order.
async fn triage(
    link: &Link,
    records: &[Record],
    results: Vec<(usize, Option<Fault>)>,
    may_retry: bool,
    failures: &mut Vec<(usize, TransportError)>,
) -> Vec<usize> {
    let (mut again, mut overtaken) = (Vec::new(), FxHashSet::default());
    let mut lookups = FxHashMap::default();
    let mut answers = true;
    for (index, fault) in results.into_iter().rev() {
        let topic = &*records[index].topic;
        // A plain subscriber of the subject turns "no responders" into silence.
        if matches!(fault, Some(Fault::NoResponders | Fault::Silence))
            && answers
            && link.is_connected()
            && !lookups.contains_key(topic)
        {
            let refusal = link.carry(&[topic]).await.err();
            answers = refusal.as_ref().is_none_or(TransportError::is_permanent);
            lookups.insert(topic, refusal.filter(TransportError::is_permanent));
        }
        match (fault, lookups.get(topic)) {
            (Some(_), Some(Some(refusal))) => failures.push((index, refusal.clone())),
            (Some(Fault::NoResponders), _) if may_retry && !overtaken.contains(topic) => {
                again.push(index);
            }
            (fault, _) => {
                overtaken.insert(topic);
                failures.extend(fault.map(|fault| (index, fault.during(format!("on {topic}")))));
            }
        }
    }
    again.reverse();
    again
}
