//! Each tool from reading the design to having its result, on three sizes.

use std::fs;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use craft_codegen::tools::diff::Diff;
use craft_codegen::tools::export::{AsyncApi, WireFormat, json_schemas};
use craft_codegen::tools::graph::{Graph, Plan};
use craft_codegen::tools::{fmt, init};
use craft_codegen::{Design, Generator};
use serde_json::json;

use crate::{Outcome, median, scratch, synthetic};

const SIZES: [usize; 3] = [10, 1_000, 10_000];
const RUNS: usize = 3;
const PAYLOAD: &str = r#"{"id":"a","name":"n","count":1,"price":1.5,"state":"Open",
    "createdAt":"2030-01-31T12:00:00Z","tags":[],"labels":{}}"#;

/// The arguments of a command, and the same work through the library. Both run in the size's folder.
type Tool = (&'static str, fn() -> Outcome);

const TOOLS: [Tool; 9] = [
    ("check", || Ok(Design::load("design").map(drop)?)),
    ("gen --out out", || {
        Ok(Generator::new().generate(&Design::load("design")?)?.write("out").map(drop)?)
    }),
    ("validate p0.Event9 payload.json", || {
        Ok(Design::load("design")?.contract("p0.Event9")?.validate(PAYLOAD)?)
    }),
    ("diff design changed", || {
        keep(Diff::between(&Design::load("design")?, &Design::load("changed")?).to_string())
    }),
    ("export jsonschema", || keep(format!("{:#}", json_schemas(&Design::load("design")?)))),
    ("export asyncapi", || {
        let api = AsyncApi {
            title: "Events".into(),
            version: "1.0.0".into(),
            format: WireFormat::Envelope,
        };
        keep(format!("{:#}", api.export(&Design::load("design")?)))
    }),
    ("fmt --check", || Ok(fmt::check("design").map(drop)?)),
    ("graph service.json", || {
        keep(Graph::new(&Design::load("design")?, &[Plan::read("service.json")?]).to_mermaid())
    }),
    ("init", || Ok(init::init(".", &init::Origin::Version("0.1".into())).map(drop)?)),
];

fn keep(text: String) -> Outcome {
    black_box(text);
    Ok(())
}

pub fn run(craft: Option<PathBuf>) -> Outcome {
    let craft = craft.map(fs::canonicalize).transpose()?;
    let folders = SIZES.map(prepare).into_iter().collect::<Result<Vec<_>, _>>()?;
    println!(
        "{:<44}{:>10}{:>10}{:>10}  ratio",
        "milliseconds for types:", SIZES[0], SIZES[1], SIZES[2]
    );
    for (arguments, call) in TOOLS {
        row(&format!("library: {arguments}"), &folders, &call)?;
        if let Some(craft) = &craft {
            row(&format!("craft {arguments}"), &folders, &|| command(craft, arguments))?;
        }
    }
    Ok(())
}

fn row(name: &str, folders: &[PathBuf], work: &dyn Fn() -> Outcome) -> Outcome {
    let mut times = Vec::new();
    for folder in folders {
        std::env::set_current_dir(folder)?;
        times.push(median(RUNS, || forget_last_run().and_then(|()| work()))?.as_secs_f64() * 1e3);
    }
    println!(
        "{name:<44}{:>10.1}{:>10.1}{:>10.1}  {:.1}",
        times[0],
        times[1],
        times[2],
        times[2] / times[1]
    );
    Ok(())
}

/// So that `gen` and `init` have all their work to do each time.
fn forget_last_run() -> Outcome {
    for made in
        ["out", "src", "tests", "examples"].map(Path::new).into_iter().filter(|path| path.exists())
    {
        fs::remove_dir_all(made)?;
    }
    Ok(())
}

fn command(craft: &Path, arguments: &str) -> Outcome {
    let output = Command::new(craft).args(arguments.split(' ')).stdout(Stdio::null()).output()?;
    // A diff with breaking changes and files to format end with 1 too, but without an error.
    let complaint = String::from_utf8(output.stderr)?;
    if complaint.contains("error") { Err(complaint.into()) } else { Ok(()) }
}

fn prepare(types: usize) -> Result<PathBuf, Box<dyn std::error::Error>> {
    let folder = scratch(&types.to_string())?;
    synthetic::write(&folder.join("design"), types, 200)?;
    synthetic::write(&folder.join("changed"), types, 100)?;
    let design = Design::load(folder.join("design"))?;
    let group = |name| json!({ "name": name, "consumers": [{ "event": name, "consumer": name }] });
    let groups: Vec<_> = design.contracts().map(|contract| group(contract.name())).collect();
    fs::write(folder.join("service.json"), json!({ "groups": groups }).to_string())?;
    fs::write(folder.join("payload.json"), PAYLOAD)?;
    fs::write(folder.join("Cargo.toml"), "[package]\nname = \"service\"\n")?;
    Ok(folder)
}
