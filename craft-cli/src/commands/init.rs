use std::path::PathBuf;
use std::process::ExitCode;

use craft_codegen::tools::init::{Origin, init};

use crate::terminal::say;
use crate::{Outcome, installation};

#[derive(clap::Args)]
pub struct Args {
    /// The folder of the crate; it is made if there is none
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Depend on the checkout of craft in this folder [default: craft from where this command came from]
    #[arg(long, value_name = "DIR", group = "origin")]
    craft_path: Option<PathBuf>,
    /// Depend on craft in this git repository
    #[arg(long, value_name = "URL", group = "origin")]
    craft_git: Option<String>,
    /// Depend on this version of craft from the registry
    #[arg(long, value_name = "VERSION", group = "origin")]
    craft_version: Option<String>,
}

impl Args {
    pub fn run(self) -> Outcome {
        let chosen = self.craft_path.map(Origin::Path).or(self.craft_git.map(Origin::Git));
        let chosen = chosen.or(self.craft_version.map(Origin::Version));
        let origin = chosen.map_or_else(installation::origin, Ok)?;
        let done = init(&self.dir, &origin)?;
        for file in &done.created {
            say(&format!("created {}", self.dir.join(file).display()))?;
        }
        for note in &done.notes {
            say(&format!("note: {note}"))?;
        }
        if !done.created.is_empty() {
            let example = done.example.map(|name| format!(" --example {name}")).unwrap_or_default();
            say(&format!("in {}, try `cargo run{example}` and `cargo test`", self.dir.display()))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
