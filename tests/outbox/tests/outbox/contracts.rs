//! Contracts whose payload is any JSON but `null`, kept as text so that its bytes can be compared.

use craft_runtime::{Contract, ContractExt, Outgoing, PayloadError};

macro_rules! contract {
    ($name:ident, $contract:literal, $topic:literal, $major:literal) => {
        #[derive(Clone, Copy)]
        pub struct $name;

        impl Contract for $name {
            type Payload = String;
            const CONTRACT: &'static str = $contract;
            const TOPIC: &'static str = $topic;
            const VERSION: &'static str = concat!($major, ".0.0");
            const MAJOR: u32 = $major;

            fn encode(json: &String, out: &mut Vec<u8>) -> Result<(), PayloadError> {
                if json == "null" {
                    return Err(PayloadError::Malformed("must not be null".into()));
                }
                out.extend(json.bytes());
                Ok(())
            }

            fn decode(json: &str) -> Result<String, PayloadError> {
                Ok(json.into())
            }
        }
    };
}

contract!(Noted, "notes.noted", "notes", 1);
contract!(NotedV2, "notes.noted", "notes", 2);
contract!(Erased, "notes.erased", "notes", 1);
contract!(Filed, "files.filed", "files", 1);

/// An event whose payload is `number`.
pub fn note(number: u32) -> Outgoing {
    Noted.message(&number.to_string())
}
