use std::process::ExitCode;

use crate::Outcome;
use crate::payload_source::PayloadSource;
use crate::terminal::{note, say};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: PayloadSource,
}

impl Args {
    pub fn run(self) -> Outcome {
        let design = self.input.design()?;
        let contract = design.contract(&self.input.contract)?;
        let Err(error) = contract.validate(&self.input.text()?) else {
            say(&format!("valid {} {}", contract.name(), contract.version()))?;
            return Ok(ExitCode::SUCCESS);
        };
        if error.violations().is_empty() {
            return Err(error.into());
        }
        for violation in error.violations() {
            note(&format!("error: {violation}"))?;
        }
        Ok(ExitCode::FAILURE)
    }
}
