//! Who listens to what, across services.

mod mermaid;
mod plan;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

pub use plan::Plan;

use crate::Design;
use crate::model::Event;
use crate::text::printable;
use plan::Listener;

/// The services of some plans, their groups, and the events of a design.
#[derive(Debug)]
pub struct Graph {
    /// The design's events, then whatever else is listened to.
    sources: Vec<Source>,
    /// For each service, its groups with the indices of the sources that they listen to.
    services: BTreeMap<String, BTreeMap<String, BTreeSet<usize>>>,
    problems: Vec<Problem>,
}

#[derive(Debug)]
struct Source {
    label: String,
    state: State,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum State {
    Heard,
    Unheard,
    Deprecated,
    Unknown,
}

/// Something that the plans show to be wrong or doubtful.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// Whether events go astray because of it. Otherwise it is a warning.
    pub is_error: bool,
    /// What it is.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", if self.is_error { "error" } else { "warning" }, self.message)
    }
}

fn label(contract: &str, major: u32) -> String {
    if major > 1 { format!("{contract}@{major}") } else { contract.to_owned() }
}

impl Listener {
    fn label(&self) -> String {
        match &self.topic {
            Some(topic) => format!("topic {topic}"),
            None => label(&self.event, self.major.unwrap_or(1)),
        }
    }
}

impl Graph {
    /// Joins `plans` with `design`. Plans of one service count as one.
    pub fn new(design: &Design, plans: &[Plan]) -> Self {
        let events = &design.model.events;
        let mut graph =
            Self { sources: Vec::new(), services: BTreeMap::new(), problems: Vec::new() };
        // What each listener hears, by its label.
        let mut audible: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, event) in events.iter().enumerate() {
            let label = label(&event.contract, event.major);
            audible.entry(format!("topic {}", event.topic)).or_default().push(index);
            audible.entry(label.clone()).or_default().push(index);
            graph.sources.push(Source { label, state: State::Unheard });
        }
        let mut listeners: BTreeMap<&str, BTreeMap<&str, BTreeSet<&Listener>>> = BTreeMap::new();
        for plan in plans {
            graph.services.entry(plan.service.clone()).or_default();
            for group in &plan.groups {
                listeners
                    .entry(&group.name)
                    .or_default()
                    .entry(&plan.service)
                    .or_default()
                    .extend(&group.consumers);
            }
        }
        for (group, services) in &listeners {
            graph.refuse_split(group, services);
            for (service, listeners) in services {
                let mut heard = BTreeSet::new();
                for listener in listeners {
                    let sources = audible.entry(listener.label()).or_insert_with_key(|label| {
                        graph.sources.push(Source { label: label.clone(), state: State::Unknown });
                        vec![graph.sources.len() - 1]
                    });
                    for &source in &*sources {
                        graph.listen(
                            &format!("`{service}` (group `{group}`)"),
                            listener,
                            source,
                            events.get(source),
                        );
                        heard.insert(source);
                    }
                }
                graph
                    .services
                    .entry((*service).to_owned())
                    .or_default()
                    .insert((*group).to_owned(), heard);
            }
        }
        for index in 0..events.len() {
            if let Source { label, state: State::Unheard } = &graph.sources[index] {
                graph.report(false, format!("nobody listens to `{label}`"));
            }
        }
        graph.problems.sort_by_key(|problem| !problem.is_error);
        graph
    }

    fn listen(&mut self, who: &str, listener: &Listener, source: usize, event: Option<&Event>) {
        let Source { label, state } = &mut self.sources[source];
        let Some(event) = event else {
            // A raw listener may well read a topic of dead letters.
            let message = format!("{who} listens to `{label}`, which the design does not have");
            return self.report(listener.topic.is_none(), message);
        };
        *state = if event.docs.deprecated.is_some() { State::Deprecated } else { State::Heard };
        if let Some(note) = event.docs.deprecated.as_ref().filter(|_| listener.topic.is_none()) {
            let colon = if note.is_empty() { "" } else { ": " };
            let message = format!("{who} listens to `{label}`, which is deprecated{colon}{note}");
            self.report(false, message);
        }
    }

    /// Replicas of a group divide its events, so all of them must handle the same ones.
    fn refuse_split(&mut self, group: &str, services: &BTreeMap<&str, BTreeSet<&Listener>>) {
        let mut services = services.iter();
        let Some((first, expected)) = services.next() else {
            return;
        };
        for (other, listeners) in services {
            if let Some(odd) = expected.symmetric_difference(listeners).next() {
                let only = if expected.contains(odd) { first } else { other };
                self.report(true, format!(
                    "`{first}` and `{other}` use the group `{group}` with different listeners: only `{only}` \
                     listens to `{}`; give each service a group of its own",
                    odd.label()
                ));
            }
        }
    }

    fn report(&mut self, is_error: bool, message: String) {
        self.problems.push(Problem { is_error, message: printable(&message) });
    }

    /// What is wrong or doubtful, the errors first.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }
}
