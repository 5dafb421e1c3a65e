use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use craft_codegen::tools::export::{AsyncApi, WireFormat, json_schema, json_schemas};

use crate::{Outcome, input};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Print an AsyncAPI 3.0 document
    Asyncapi {
        /// The design's folder
        #[arg(default_value = "design")]
        dir: PathBuf,
        /// The form of the messages
        #[arg(long, value_enum, default_value = "envelope")]
        format: Format,
        /// The title of the document
        #[arg(long, default_value = "Events")]
        title: String,
        /// The version of the document
        #[arg(long, value_name = "VERSION", default_value = "1.0.0")]
        api_version: String,
    },
    /// Print JSON Schema 2020-12, with each payload under $defs
    Jsonschema {
        /// The design's folder
        #[arg(default_value = "design")]
        dir: PathBuf,
        /// Print the schema of this contract alone; orders.Placed@2 picks a major
        #[arg(long)]
        contract: Option<String>,
    },
}

#[derive(Clone, clap::ValueEnum)]
pub enum Format {
    /// The payload inside an envelope, as on Redis
    Envelope,
    /// The payload by itself, with headers, as on NATS and Kafka
    Bare,
}

impl Args {
    pub fn run(self) -> Outcome {
        let document = match self {
            Self::Asyncapi { dir, format, title, api_version } => {
                let format = match format {
                    Format::Envelope => WireFormat::Envelope,
                    Format::Bare => WireFormat::Bare,
                };
                AsyncApi { title, version: api_version, format }.export(&input::design(&dir)?)
            }
            Self::Jsonschema { dir, contract: None } => json_schemas(&input::design(&dir)?),
            Self::Jsonschema { dir, contract: Some(name) } => {
                json_schema(input::design(&dir)?.contract(&name)?)
            }
        };
        writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&document)?)?;
        Ok(ExitCode::SUCCESS)
    }
}
