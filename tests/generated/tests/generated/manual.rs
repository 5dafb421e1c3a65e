//! The designs in the manual are valid and formatted. Its Rust runs as doctests of this package.

use craft_codegen::tools::fmt;

use crate::support::{folder, report};

const LANGUAGE: &str = include_str!("../../../../docs/language.md");
const GENERATING: &str = include_str!("../../../../docs/generating.md");
const EVOLVING: &str = include_str!("../../../../docs/evolving.md");

fn designs(page: &str) -> Vec<&str> {
    page.split("```craft\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

#[test]
fn each_design_is_valid_and_formatted() {
    let all = [LANGUAGE, GENERATING, EVOLVING].map(designs).concat();
    assert!(all.len() >= 3);
    for design in all {
        assert_eq!(report(folder(design).path()), "");
        assert_eq!(fmt::format("example", design.as_bytes()).unwrap(), design);
    }
}

#[test]
fn the_rust_examples_run_against_the_design_that_is_shown() {
    assert_eq!(designs(LANGUAGE)[0], include_str!("../../design/orders.craft"));
}
