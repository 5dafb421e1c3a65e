//! What an operator and a test author do, through the public API and the `craft` binary.

mod broker;
mod every_broker;
mod kafka_mock;
mod redis;
