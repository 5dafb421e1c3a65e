//! The arguments of a command that holds JSON against a contract.

use std::error::Error;
use std::path::PathBuf;

use craft_codegen::Design;

use crate::input;

#[derive(clap::Args)]
pub struct PayloadSource {
    /// The contract's name, such as orders.Placed; orders.Placed@2 picks a major
    pub contract: String,
    /// The JSON payload [default: standard input]
    file: Option<PathBuf>,
    /// The design's folder
    #[arg(long, value_name = "DIR", default_value = "design")]
    design: PathBuf,
}

impl PayloadSource {
    pub fn design(&self) -> Result<Design, Box<dyn Error>> {
        input::design_option(&self.design)
    }

    pub fn text(&self) -> Result<String, Box<dyn Error>> {
        input::text(self.file.as_deref())
    }
}
