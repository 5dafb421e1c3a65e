//! The event bus for contracts that craft generates.

pub use craft_core;
