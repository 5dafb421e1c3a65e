//! The contracts that the tests use, and a transport with a mistake in it.

mod tampered;

pub use tampered::{Mistake, Tampered};

craft_runtime::include_design!();
