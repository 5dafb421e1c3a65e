//! Keeps an eye on a group's durable, and brings it back where it was if it disappears or
//! loses a subject.

use chrono::TimeDelta;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::durable::{Durable, DurableInfo, resuming};
use super::feed::DurableFeed;
use super::link::Fault;
use crate::Timestamp;
use crate::transport::TransportError;

/// An older event that the durable does not count was passed over before its filter was widened.
const LAG: TimeDelta = TimeDelta::seconds(2);

pub(super) struct Watch(Mutex<LastSeen>);

struct LastSeen {
    durable: DurableInfo,
    stream_created: Timestamp,
}

impl Watch {
    pub async fn new(durable: &Durable, info: DurableInfo) -> Result<Self, Fault> {
        let stream = durable.link.stream_info(&durable.stream).await?.ok_or(Fault::NoResponders)?;
        Ok(Self(Mutex::new(LastSeen { durable: info, stream_created: stream.created })))
    }
}

impl DurableFeed {
    /// The durable's state now.
    pub async fn inspect(&self) -> Result<DurableInfo, TransportError> {
        let mut seen = self.watch.0.lock().await;
        let (info, was_gone) = match self.durable.info().await? {
            Some(info) if self.has_lost_subjects(&info) => self.restore(&mut seen, &info).await?,
            Some(info) => (info, false),
            None => {
                // Without the note of a narrowing, which may have been undone since.
                let config = seen.durable.widened(&seen.durable.lacks(&self.topics));
                (self.recreate(&mut seen, config, false).await?, true)
            }
        };
        // After a restart, the server gives the time at which it wrote the durable's file.
        let is_replaced = was_gone || (info.created - seen.durable.created).num_seconds() != 0;
        if is_replaced {
            self.holding().void_all();
        }
        // Another replica was quicker to create it. The next try must go back just as far.
        if self.has_lost_subjects(&info) {
            return Err(Fault::passing("the durable lacks a subject of this service").into());
        }
        let dropped = info.lacks(&self.topics);
        if !dropped.is_empty() && seen.durable.lacks(&self.topics).is_empty() {
            let group = &self.durable.name;
            tracing::warn!(group, ?dropped, "another version has dropped subjects of this replica");
        }
        // Until its first ack, a durable's floor is 0 and not the place where it started.
        let before = std::mem::replace(&mut seen.durable, info.clone());
        if !is_replaced && before.ack_floor.consumer_seq == 0 && info.ack_floor.stream_seq == 0 {
            seen.durable.ack_floor.stream_seq = before.settled();
        }
        Ok(info)
    }

    fn has_lost_subjects(&self, info: &DurableInfo) -> bool {
        !info.lacks(&self.topics).is_empty() && !info.is_narrowed_on_purpose()
    }

    /// Undoes an edit, or the update of a replica that started at the same time. The durable may
    /// have passed events of the lost subjects, so it is made anew. Says whether it was.
    async fn restore(
        &self,
        seen: &mut LastSeen,
        info: &DurableInfo,
    ) -> Result<(DurableInfo, bool), TransportError> {
        let (Durable { link, stream, name }, lost) = (&self.durable, info.lacks(&self.topics));
        tracing::warn!(group = name, ?lost, "the durable has lost subjects; putting them back");
        let config = info.widened(&lost);
        // Such a stream has not kept their events, and would drop all others with the durable.
        if link.stream_info(stream).await?.is_some_and(|it| it.config["retention"] == "interest") {
            return Ok((self.durable.update(&config).await?, false));
        }
        Ok((self.recreate(seen, config, true).await?, true))
    }

    async fn recreate(
        &self,
        seen: &mut LastSeen,
        config: Value,
        exists: bool,
    ) -> Result<DurableInfo, TransportError> {
        let Durable { link, stream, name } = &self.durable;
        let topics = Vec::from_iter(self.topics.iter().map(|topic| &**topic));
        if link.carry(&topics).await?.iter().any(|now| now != stream) {
            return Err(TransportError::permanent(format!(
                "the group's subjects have left the stream {stream}; restart the service"
            )));
        }
        let now = link.stream_info(stream).await?.ok_or(Fault::NoResponders)?;
        let settled = seen.durable.settled();
        let is_new = now.created != seen.stream_created || now.state.last_seq < settled;
        let after = if is_new { 0 } else { settled };
        // A work queue holds only what is unsettled, and must be read from its start.
        let config = match now.config["retention"] == "workqueue" {
            true => config,
            false => resuming(&config, after),
        };
        // Only now, so that another replica has no time to create it as it was.
        if exists {
            self.durable.delete().await?;
        } else {
            tracing::warn!(
                group = name,
                stream,
                after,
                "the durable was gone, and is created again"
            );
        }
        let made = self.durable.create(&config).await?;
        seen.stream_created = now.created;
        match made {
            Some(info) => Ok(info),
            None => Ok(self.durable.info().await?.ok_or(Fault::NoResponders)?),
        }
    }

    /// A durable learns of a new event a moment after its publisher, so the stream is asked too.
    pub async fn has_unread(&self, info: &DurableInfo) -> Result<bool, Fault> {
        let Durable { link, stream, .. } = &self.durable;
        if info.num_pending > 0 {
            return Ok(true);
        }
        for topic in &self.topics {
            let newest = link.stored(stream, &json!({ "last_by_subj": &**topic })).await?;
            if newest
                .is_some_and(|it| it.seq > info.delivered.stream_seq && info.now - it.time < LAG)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
