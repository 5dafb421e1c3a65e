//! JetStream and core NATS against real servers, with the plain client on the other side.

mod conformance;
