//! Contracts whose payload is a number, written by hand so that the suite needs no generator.

use crate::{Contract, PayloadError};

fn not_json(_: serde_json::Error) -> PayloadError {
    PayloadError::Malformed("not the JSON of this contract".into())
}

macro_rules! contract {
    ($name:ident, $payload:ty, $contract:literal, $topic:expr, $major:literal, $version:literal) => {
        #[derive(Clone, Copy)]
        pub(super) struct $name;

        impl Contract for $name {
            type Payload = $payload;
            const CONTRACT: &'static str = $contract;
            const TOPIC: &'static str = super::TOPICS[$topic];
            const VERSION: &'static str = $version;
            const MAJOR: u32 = $major;

            fn encode(payload: &$payload, out: &mut Vec<u8>) -> Result<(), PayloadError> {
                serde_json::to_writer(out, payload).map_err(not_json)
            }

            fn decode(json: &str) -> Result<$payload, PayloadError> {
                serde_json::from_str(json).map_err(not_json)
            }
        }
    };
}

contract!(Tick, u32, "conformance.own", 0, 1, "1.0.0");
contract!(MisshapenTick, String, "conformance.own", 0, 1, "1.0.0");
contract!(Opened, u32, "conformance.opened", 1, 1, "1.0.0");
contract!(OpenedLater, u32, "conformance.opened", 1, 1, "1.4.2");
contract!(OpenedV2, u32, "conformance.opened", 1, 2, "2.0.0");
contract!(Closed, u32, "conformance.closed", 1, 1, "1.0.0");
