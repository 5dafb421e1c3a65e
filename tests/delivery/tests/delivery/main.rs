//! The engine, the memory transport and Redis, through the public API.

mod conformance;
mod faults;
