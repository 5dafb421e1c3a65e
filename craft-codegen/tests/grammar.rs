//! The parser is committed, so that no user has to build the parser generator.

use std::fs;

const PARSER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/syntax/grammar.rs");

#[test]
fn the_parser_is_that_of_the_grammar() {
    let input = quote::quote! {
        #[grammar = "syntax/grammar.pest"]
        struct Grammar;
    };
    let code = pest_generator::derive_parser(input, false);
    let expected = format!(
        "// @generated from grammar.pest by tests/grammar.rs.\npub struct Grammar;\n{code}\n"
    );
    if !fs::read_to_string(PARSER).unwrap().lines().eq(expected.lines()) {
        fs::write(PARSER, expected).unwrap();
        panic!("{PARSER} was out of date; it is rewritten, so run the tests again");
    }
}
