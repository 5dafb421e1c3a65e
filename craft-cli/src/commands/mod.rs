//! One file per command, each with its `Args` and their `run`.

mod check;
mod generate;
mod validate;

use crate::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Report every mistake in a design
    Check(check::Args),
    /// Generate Rust from a design, to commit it
    Gen(generate::Args),
    /// Check a JSON payload against a contract
    Validate(validate::Args),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Check(args) => args.run(),
            Self::Gen(args) => args.run(),
            Self::Validate(args) => args.run(),
        }
    }
}
