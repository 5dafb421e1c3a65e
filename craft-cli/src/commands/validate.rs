use std::path::PathBuf;
use std::process::ExitCode;

use crate::terminal::{note, say};
use crate::{Outcome, input};

#[derive(clap::Args)]
pub struct Args {
    /// The contract's name, such as orders.Placed; orders.Placed@2 picks a major
    contract: String,
    /// The JSON payload [default: standard input]
    file: Option<PathBuf>,
    /// The design's folder
    #[arg(long, value_name = "DIR", default_value = "design")]
    design: PathBuf,
}

impl Args {
    pub fn run(self) -> Outcome {
        let design = input::design_option(&self.design)?;
        let contract = design.contract(&self.contract)?;
        let Err(error) = contract.validate(&input::text(self.file.as_deref())?) else {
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
