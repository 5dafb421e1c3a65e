//! Finds the listener for an event, by its type and major version.

use std::sync::Arc;

use bytestring::ByteString;
use rustc_hash::FxHashMap;
use tokio::sync::Mutex;

use super::job::Job;
use super::pump::Pump;
use super::trouble::Activity;
use crate::Subscription;
use crate::bus::Context;
use crate::registry::GroupRoutes;
use crate::telemetry::TopicObserver;
use crate::transport::Listeners;
use crate::wire::{self, Contents};

pub(super) struct Router {
    pub topic: ByteString,
    pub observer: TopicObserver,
    raw: Option<Arc<Subscription>>,
    /// By contract, one for each major.
    typed: FxHashMap<String, Vec<(u64, Arc<Subscription>)>>,
    /// What the other replicas handle, as known after the fetch with this number.
    peers: Mutex<(u64, Listeners)>,
}

impl Router {
    pub fn new(bus: &Context, routes: &GroupRoutes, topic: &ByteString) -> Self {
        let (mut raw, mut typed) = (None, FxHashMap::<_, Vec<_>>::default());
        for subscription in routes.topics[topic].iter().cloned() {
            match subscription.listener.kind.clone() {
                Some(kind) => {
                    typed.entry(kind.contract).or_default().push((kind.major.into(), subscription));
                }
                None => raw = Some(subscription),
            }
        }
        let contracts: Vec<_> = typed.keys().map(String::as_str).collect();
        let observer = bus.observer.topic(bus, routes.settings.name, topic, &contracts);
        Self { topic: topic.clone(), observer, raw, typed, peers: Mutex::default() }
    }

    pub fn is_raw(&self) -> bool {
        self.raw.is_some()
    }

    /// The listener, if this replica has one. Fills in the type and version of a bare message that
    /// lacks them, and refuses it if that would be a guess.
    pub fn route(&self, event: &mut Contents) -> Result<Option<&Arc<Subscription>>, &'static str> {
        let mut wanted = wire::major(&event.version);
        if !event.version.is_empty() && wanted.is_none() {
            return Err("the event's schema version is not of the form 1.2.3");
        }
        if let Some(raw) = &self.raw {
            return Ok(Some(raw));
        }
        if event.event_type.is_empty() {
            event.event_type = only(self.typed.keys())
                .ok_or("the event names no type, and its topic has several contracts")?
                .as_str()
                .into();
        }
        let majors = self.typed.get(&*event.event_type).map_or(&[][..], Vec::as_slice);
        if event.version.is_empty() {
            let major = only(majors.iter()).map_or(1, |(major, _)| *major);
            event.version = format!("{major}.0.0").into();
            wanted = Some(major);
        }
        Ok(majors.iter().find(|(major, _)| Some(*major) == wanted).map(|(_, found)| found))
    }

    /// Whether another live replica of the group handles this event. The answer is never older
    /// than the event's fetch, so it misses no replica that had started by then.
    pub async fn peer_handles(&self, pump: &Pump, job: &Job, event: &Contents) -> bool {
        let mut peers = self.peers.lock().await;
        if peers.0 < job.batch {
            let batch = pump.state().batches;
            let ask = || pump.feed.peer_listeners(&self.topic);
            *peers = (batch, pump.troubles.persist(Activity::AskPeers, ask).await);
        }
        peers.1.iter().any(|listener| {
            listener.as_ref().is_none_or(|kind| {
                kind.contract == *event.event_type
                    && wire::major(&event.version) == Some(kind.major.into())
            })
        })
    }

    /// Makes the next `peer_handles` ask again.
    pub async fn forget_peers(&self) {
        self.peers.lock().await.0 = 0;
    }
}

fn only<I: ExactSizeIterator>(mut items: I) -> Option<I::Item> {
    if items.len() == 1 { items.next() } else { None }
}
