//! The contracts that the tests use.

craft_runtime::include_design!();
