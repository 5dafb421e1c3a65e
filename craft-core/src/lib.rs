//! Event contracts, and the value rules behind the code that craft generates.

mod contract;

pub use contract::{Contract, PayloadError};
