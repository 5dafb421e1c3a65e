use crate::PayloadError;

/// The descriptor of one event. The generator implements it; it holds no bus.
pub trait Contract: 'static {
    /// What the event carries.
    type Payload: Send + Sync + 'static;

    /// The event's name on the wire, such as `orders.Placed`.
    const CONTRACT: &'static str;
    /// Where the event travels.
    const TOPIC: &'static str;
    /// The schema version, such as `1.2.0`.
    const VERSION: &'static str;
    /// The first number of [`VERSION`](Self::VERSION). A listener takes every version with its major.
    const MAJOR: u32;

    /// Validates `payload` and appends its JSON to `out`.
    fn encode(payload: &Self::Payload, out: &mut Vec<u8>) -> Result<(), PayloadError>;

    /// Reads a payload from JSON and validates it.
    fn decode(json: &str) -> Result<Self::Payload, PayloadError>;
}
