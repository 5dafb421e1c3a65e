//! Designs to test with.

pub mod project;
pub mod random_design;
pub mod sampler;

use std::fs;
use std::path::{Path, PathBuf};

use craft_codegen::{Design, Error};
use tempfile::TempDir;

pub const OWN_DESIGN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/design");

pub fn corpus() -> PathBuf {
    fs::canonicalize(std::env::var_os("CRAFT_CORPUS").expect("CRAFT_CORPUS")).unwrap()
}

/// The real designs.
pub fn corpus_roots() -> [PathBuf; 3] {
    ["brokers", "matrix", "taskflow"].map(|name| corpus().join("craftgo-designs").join(name))
}

pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

/// A folder with the files of `text`, which lines of `---` divide: a.craft, b.craft and so on.
pub fn folder(text: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, file) in ('a'..).zip(text.split("\n---\n")) {
        write(folder.path().join(format!("{name}.craft")), file);
    }
    folder
}

pub fn load(text: &str) -> Result<Design, Error> {
    Design::load(folder(text).path())
}

/// What `craft check` says about the design in `folder`, with paths from there.
pub fn report(folder: &Path) -> String {
    let report = match Design::load(folder) {
        Ok(design) => design.warnings().map(ToString::to_string).unwrap_or_default(),
        Err(error) => error.to_string(),
    };
    report.replace(&format!("{}/", folder.display()), "")
}
