use std::path::PathBuf;

use craft_codegen::tools::fmt;

use crate::terminal::say;
use crate::{Outcome, input, passed, report};

#[derive(clap::Args)]
pub struct Args {
    /// The design's folder, or one file
    #[arg(default_value = "design")]
    dir: PathBuf,
    /// Write nothing, and fail if a file is not formatted
    #[arg(long)]
    check: bool,
}

impl Args {
    pub fn run(self) -> Outcome {
        let dir = input::folder(&self.dir, "DIR")?;
        let found = if self.check { fmt::check(dir)? } else { fmt::write(dir)? };
        let verb = if self.check { "not formatted:" } else { "formatted" };
        for path in &found.changed {
            say(&format!("{verb} {}", path.display()))?;
        }
        found.errors.iter().for_each(|error| report(error));
        passed(found.errors.is_empty() && (!self.check || found.changed.is_empty()))
    }
}
