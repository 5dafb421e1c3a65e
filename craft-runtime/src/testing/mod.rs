//! Help for tests.

pub mod conformance;
mod seen;

pub use seen::Seen;
