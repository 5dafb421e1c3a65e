//! Where this command came from, so that a new service gets the same craft.

use std::collections::HashMap;
use std::path::Path;

use craft_codegen::tools::init::Origin;
use serde::de::IgnoredAny;

pub fn origin() -> Result<Origin, &'static str> {
    if let Some(commit) = installed_commit() {
        return Ok(commit);
    }
    let built_in = Path::new(env!("CARGO_MANIFEST_DIR")).parent();
    // Cargo's cache has git/checkouts/REPOSITORY/COMMIT, and deletes it when it sees fit.
    let cache = built_in.and_then(|checkout| checkout.ancestors().nth(2));
    match built_in {
        _ if cache.is_some_and(|folder| folder.ends_with("git/checkouts")) => {
            Err("this command was built from git, but Cargo has no record here of the repository; \
                 name it with --craft-git URL")
        }
        Some(checkout) if checkout.join("craft-runtime").is_dir() => {
            Ok(Origin::Path(checkout.to_owned()))
        }
        _ => Ok(Origin::Version(env!("CARGO_PKG_VERSION").to_owned())),
    }
}

/// What `cargo install --git` has noted beside the `bin` folder, under a key such as
/// `craft-cli 0.1.0 (git+URL?branch=main#COMMIT)`.
fn installed_commit() -> Option<Origin> {
    #[derive(serde::Deserialize)]
    struct Record {
        installs: HashMap<String, IgnoredAny>,
    }

    const START: &str = concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION"), " (git+");
    let program = std::env::current_exe().and_then(std::fs::canonicalize).ok()?;
    let record = std::fs::read(program.ancestors().nth(2)?.join(".crates2.json")).ok()?;
    let Record { installs } = serde_json::from_slice(&record).ok()?;
    let source = installs.keys().find_map(|key| key.strip_prefix(START)?.strip_suffix(')'))?;
    let (url, revision) = source.rsplit_once('#')?;
    let url = url.split_once('?').map_or(url, |(url, _)| url);
    Some(Origin::Commit { url: without_token(url), revision: revision.to_owned() })
}

/// A manifest gets committed. Over HTTP a token can stand in for the user, whom only SSH needs.
fn without_token(url: &str) -> String {
    match url.split_once("://") {
        Some((scheme @ ("http" | "https"), rest)) => {
            let authority = rest.split('/').next().unwrap_or(rest);
            format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
        }
        _ => url.to_owned(),
    }
}
