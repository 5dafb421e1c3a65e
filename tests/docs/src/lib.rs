//! The Rust examples of the README and the manual, as doctests.

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));
