//! One file per command, each with its `Args` and their `run`.

mod check;
mod completions;
mod dlq;
mod generate;
mod groups;
mod publish;
mod tail;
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
    /// Validate JSON payloads against a contract, and publish them
    Publish(publish::Args),
    /// Follow a topic, without joining a group
    Tail(tail::Args),
    /// Show groups with their lag; rewind or delete one
    Groups(groups::Args),
    /// List, show, replay or purge dead letters
    Dlq(dlq::Args),
    /// Print the completion script for a shell
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Check(args) => args.run(),
            Self::Gen(args) => args.run(),
            Self::Validate(args) => args.run(),
            Self::Publish(args) => args.run(),
            Self::Tail(args) => args.run(),
            Self::Groups(args) => args.run(),
            Self::Dlq(args) => args.run(),
            Self::Completions(args) => args.run(),
        }
    }
}
