//! The code generated from `design/`, which uses every feature of the language.

craft_core::include_design!();

/// The Rust in the manual is compiled and run against `design/orders.craft`, which it shows.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/language.md")]
#[doc = include_str!("../../../docs/generating.md")]
#[doc = include_str!("../../../docs/evolving.md")]
struct Manual;
