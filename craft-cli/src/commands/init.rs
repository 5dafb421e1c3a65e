use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use craft_codegen::tools::init::{Origin, init};

use crate::Outcome;

#[derive(clap::Args)]
pub struct Args {
    /// The folder of the crate; it is made if there is none
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Depend on the checkout of craft in this folder [default: the one that this command was built in]
    #[arg(long, value_name = "DIR", group = "origin")]
    craft_path: Option<PathBuf>,
    /// Depend on craft in this git repository
    #[arg(long, value_name = "URL", group = "origin")]
    craft_git: Option<String>,
    /// Depend on this version of craft from the registry [default without a checkout: this command's]
    #[arg(long, value_name = "VERSION", group = "origin")]
    craft_version: Option<String>,
}

/// The craft that this command belongs to.
fn own_origin() -> Origin {
    match Path::new(env!("CARGO_MANIFEST_DIR")).parent() {
        Some(checkout) if checkout.join("craft-runtime").is_dir() => {
            Origin::Path(checkout.to_owned())
        }
        _ => Origin::Version(env!("CARGO_PKG_VERSION").to_owned()),
    }
}

impl Args {
    pub fn run(self) -> Outcome {
        let chosen = self.craft_path.map(Origin::Path).or(self.craft_git.map(Origin::Git));
        let origin = chosen.or(self.craft_version.map(Origin::Version)).unwrap_or_else(own_origin);
        let done = init(&self.dir, &origin)?;
        let mut out = io::stdout().lock();
        for file in &done.created {
            writeln!(out, "created {}", self.dir.join(file).display())?;
        }
        for note in &done.notes {
            writeln!(out, "note: {note}")?;
        }
        if !done.created.is_empty() {
            let example = done.example.map(|name| format!(" --example {name}")).unwrap_or_default();
            writeln!(out, "in {}, try `cargo run{example}` and `cargo test`", self.dir.display())?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
