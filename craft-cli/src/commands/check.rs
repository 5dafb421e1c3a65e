use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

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
        let noun = if events == 1 { "event" } else { "events" };
        writeln!(io::stdout(), "{} is valid: {events} {noun}", self.dir.display())?;
        Ok(ExitCode::SUCCESS)
    }
}
