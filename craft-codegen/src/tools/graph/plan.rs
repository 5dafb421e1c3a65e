//! Reads the plan of a service.

use std::path::Path;

use serde::Deserialize;

use crate::Error;
use crate::source::{Source, read_limited};
use crate::text::printable;

/// What one service listens to.
#[derive(Debug, Clone)]
pub struct Plan {
    pub(super) service: String,
    pub(super) groups: Vec<Group>,
}

#[derive(Debug, Clone, Deserialize)]
pub(super) struct Group {
    pub name: String,
    pub consumers: Vec<Listener>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub(super) struct Listener {
    pub event: String,
    /// Absent up to 1.
    pub major: Option<u32>,
    /// Present for a raw listener.
    pub topic: Option<String>,
}

impl Plan {
    /// Reads a JSON file, or an insta snapshot of one, that is named after its service.
    ///
    /// `billing.json`, `billing.plan.json`, `billing/plan.json`, `plan__billing.snap` and
    /// `billing__tests__plan.snap` are all of the service `billing`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct File {
            groups: Vec<Group>,
        }

        let path = path.as_ref();
        let text = Source::new(path.to_owned(), &read_limited(path)?)?.text;
        // Blank lines in place of a snapshot's header keep the line numbers in errors right.
        let header = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n"));
        let json = header
            .map_or(text.clone(), |(header, json)| "\n".repeat(header.lines().count() + 2) + json);
        let file: File = serde_json::from_str(&json).map_err(|error| Error::Plan {
            path: path.to_owned(),
            cause: printable(&format!("{error}; give the JSON of `bus.plan()`")),
        })?;
        Ok(Self { service: service_name(path), groups: file.groups })
    }

    /// The name of the service.
    pub fn service(&self) -> &str {
        &self.service
    }
}

fn service_name(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let folders = std::path::absolute(path).unwrap_or_default();
    let folders = folders.iter().rev().skip(1).map(|folder| folder.to_string_lossy());
    let says_nothing = |name: &str| {
        matches!(name, "" | "plan" | "plans" | "src" | "test" | "tests" | "testdata" | "snapshots")
    };
    let without_suffix = |name: &str| {
        let bare = name.strip_suffix("plan").and_then(|rest| rest.strip_suffix(['.', '-', '_']));
        bare.unwrap_or(name).to_owned()
    };
    let mut candidates = stem.rsplit("__").map(without_suffix).chain(folders.map(String::from));
    candidates.find(|name| !says_nothing(name)).unwrap_or_else(|| stem.to_string())
}
