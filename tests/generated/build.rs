//! Generates the design that uses every feature of the language.

fn main() -> Result<(), craft_codegen::Error> {
    craft_codegen::build("design")
}
