use std::path::PathBuf;
use std::process::ExitCode;

use crate::terminal::{count, say};
use crate::{Outcome, input};

#[derive(clap::Args)]
pub struct Args {
    /// The design's folder
    #[arg(default_value = "design")]
    dir: PathBuf,
}

impl Args {
    pub fn run(self) -> Outcome {
        let events = input::design(&self.dir)?.contracts().len();
        say(&format!("{} is valid: {}", self.dir.display(), count(events as u64, "event")))?;
        Ok(ExitCode::SUCCESS)
    }
}
