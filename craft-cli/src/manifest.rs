//! Looks at the user's Cargo.toml.

use std::path::Path;

use toml_edit::DocumentMut;

/// The path to `craft_core` in the crate that `folder` is part of, going by its dependencies.
pub fn core_path(folder: &Path) -> Option<String> {
    let folder = std::path::absolute(folder).ok()?;
    let text =
        folder.ancestors().find_map(|dir| std::fs::read_to_string(dir.join("Cargo.toml")).ok())?;
    let manifest: DocumentMut = text.parse().ok()?;
    let dependencies = manifest.get("dependencies")?.as_table_like()?;
    let name_of = |package: &str| {
        let (name, _) = dependencies.iter().find(|(name, dependency)| {
            dependency.get("package").and_then(|renamed| renamed.as_str()).unwrap_or(name)
                == package
        })?;
        Some(name.replace('-', "_"))
    };
    name_of("craft-runtime").map(|name| name + "::craft_core").or_else(|| name_of("craft-core"))
}
