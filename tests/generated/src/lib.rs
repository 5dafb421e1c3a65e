//! The code generated from `design/`, which uses every feature of the language.

craft_core::include_design!();
