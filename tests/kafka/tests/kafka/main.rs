//! The Kafka transport, on librdkafka's mock cluster or on the broker in `CRAFT_TEST_KAFKA`.

mod cluster;
mod conformance;
