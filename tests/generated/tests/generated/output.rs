//! Generated files: what they hold, and what writing them touches.

use std::fs;

use craft_codegen::{Design, Error, Generator, Output};
use tempfile::TempDir;

use crate::support::{OWN_DESIGN, load, write};

fn generate(text: &str) -> Output {
    Generator::new().generate(&load(text).unwrap()).unwrap()
}

#[test]
fn the_code_is_as_reviewed() {
    // Each process seeds its hash maps anew, so this also shows that their order plays no part.
    let output = Generator::new().generate(&Design::load(OWN_DESIGN).unwrap()).unwrap();
    for (name, text) in output.files() {
        insta::assert_snapshot!(name.trim_end_matches(".rs"), text);
    }
}

#[test]
fn writing_removes_its_own_stale_files_and_no_others() {
    let folder = TempDir::new().unwrap();
    let path = |name| folder.path().join(name);
    write(path("mine.rs"), "// by hand");
    generate("package a\n---\npackage b").write(&folder).unwrap();
    let smaller = generate("package a");
    assert_eq!(smaller.outdated(&folder).unwrap(), [path("b.rs"), path("mod.rs")]);
    assert!(path("b.rs").exists());
    assert_eq!(smaller.write(&folder).unwrap(), [path("b.rs"), path("mod.rs")]);
    assert!(!path("b.rs").exists() && path("mine.rs").exists());

    write(path("a.rs"), fs::read_to_string(path("a.rs")).unwrap().replace('\n', "\r\n"));
    assert!(smaller.write(&folder).unwrap().is_empty());
    let in_the_way = generate("package c\n---\npackage mine").write(&folder);
    assert!(matches!(in_the_way, Err(Error::ForeignFile(file)) if file == path("mine.rs")));
    assert_eq!(fs::read_to_string(path("mine.rs")).unwrap(), "// by hand");
    assert!(path("a.rs").exists() && !path("c.rs").exists());
}

#[test]
fn a_wrong_option_is_explained() {
    let design = load("package shop type Line { sku string }").unwrap();
    let cases = [
        (Generator::new().derive("shop.Lien", "Ord"), "did you mean `shop.Line`?"),
        (Generator::new().derive("shop.Line.sku", "Ord"), "takes no derive"),
        (Generator::new().derive("*", "Ord;"), "write it like `PartialOrd, Ord`"),
        (Generator::new().attribute("shop.Line.sk", "#[a]"), "did you mean `shop.Line.sku`?"),
        (Generator::new().attribute("shop", "inline"), "write it like `#[non_exhaustive]`"),
        (Generator::new().extern_package("shp", "a::b"), "did you mean `shop`?"),
        (Generator::new().extern_package("shop", "super::b"), "write it like `::contracts::money`"),
    ];
    for (generator, expected) in cases {
        let error = generator.generate(&design).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
