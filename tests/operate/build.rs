//! Generates the design for the tests of the kit.

fn main() -> Result<(), craft_codegen::Error> {
    craft_codegen::build("design")
}
