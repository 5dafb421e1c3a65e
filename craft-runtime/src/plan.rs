use serde::{Deserialize, Serialize};

use crate::Listener;
use crate::registry::Registry;

/// What a service listens to, in craftgo's JSON shape and a fixed order: a thing to snapshot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// The groups, by name.
    pub groups: Vec<PlannedGroup>,
}

/// One group of a [`Plan`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlannedGroup {
    /// The group's name.
    pub name: String,
    /// Its listeners, by event and then by name.
    pub consumers: Vec<PlannedConsumer>,
}

/// One listener of a [`Plan`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlannedConsumer {
    /// The contract, or `*` for a raw listener.
    pub event: String,
    /// The listener's name, which is `event` unless it was given one.
    pub consumer: String,
    /// The major version, when above 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub major: Option<u32>,
    /// The topic of a raw listener.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic: Option<String>,
}

impl Plan {
    pub(crate) fn of(registry: &Registry) -> Self {
        let groups = registry.groups.iter().map(|(name, routes)| {
            let subscriptions = routes.topics.values().flatten();
            let mut consumers: Vec<_> = subscriptions.map(|each| row(&each.listener)).collect();
            consumers.sort();
            PlannedGroup { name: (*name).into(), consumers }
        });
        Self { groups: groups.collect() }
    }
}

fn row(listener: &Listener) -> PlannedConsumer {
    PlannedConsumer {
        event: listener.contract().unwrap_or("*").into(),
        consumer: listener.name().into(),
        major: listener.kind.as_ref().map(|kind| kind.major).filter(|&major| major > 1),
        topic: listener.kind.is_none().then(|| listener.topic().into()),
    }
}
