//! `cargo check` of a crate that holds only a design, with its dependencies already built.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Outcome, median, scratch, synthetic};

pub fn run() -> Outcome {
    let folder = scratch("compile")?;
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let (core, codegen) = (checkout.join("craft-core"), checkout.join("craft-codegen"));
    let manifest = format!(
        "[package]\nname = \"contracts\"\nedition = \"2024\"\n[workspace]\n\
         [dependencies]\ncraft-core.path = {core:?}\n[build-dependencies]\ncraft-codegen.path = {codegen:?}\n"
    );
    fs::create_dir_all(folder.join("src"))?;
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::write(folder.join("build.rs"), include_str!("../build.rs"))?;
    fs::write(folder.join("src/lib.rs"), "craft_core::include_design!();\n")?;
    let check = || -> Outcome {
        let mut cargo = Command::new(env!("CARGO"));
        let status = cargo
            .args(["check", "-q"])
            .env("CARGO_INCREMENTAL", "0")
            .current_dir(&folder)
            .status()?;
        if status.success() { Ok(()) } else { Err("cargo check failed".into()) }
    };
    for types in [10, 1_000] {
        let change_design = || -> Outcome {
            let _ = fs::remove_dir_all(folder.join("design"));
            Ok(synthetic::write(&folder.join("design"), types, 200)?)
        };
        change_design()?;
        check()?;
        let time = median(3, || change_design().and_then(|()| check()))?;
        println!("{types:>5} types: {time:.2?} for the build script and the check");
    }
    Ok(())
}
