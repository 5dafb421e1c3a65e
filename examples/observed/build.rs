//! Generates the types and descriptors of the design.

fn main() -> Result<(), craft_codegen::Error> {
    craft_codegen::build("../../design")
}
