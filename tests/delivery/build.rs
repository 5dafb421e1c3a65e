//! Generates the contracts that the tests use.

fn main() -> Result<(), craft_codegen::Error> {
    craft_codegen::build("design")
}
