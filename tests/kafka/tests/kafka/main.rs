//! The Kafka transport, on librdkafka's mock cluster or on the broker in `CRAFT_TEST_KAFKA`.

mod cluster;
mod conformance;
mod connecting;
mod damage;
mod faults;
mod gate;
mod groups;
mod interop;
mod publishing;
mod share;
mod ticks;
