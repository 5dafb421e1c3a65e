//! The other contenders, each with its best at-least-once settings.

pub mod by_hand;
pub mod ruststream;
pub mod sea_streamer;
