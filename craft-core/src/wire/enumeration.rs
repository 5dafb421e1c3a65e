//! Reads the wire value of an enum and looks it up.

use std::fmt;

use serde_core::de::{Error, Visitor};
use serde_core::{Deserialize, Deserializer};

const UNKNOWN: &str = "not one of the enum's values";

/// Reads an enum that travels as a string, without copying the string.
#[inline]
pub fn read_text_enum<'de, T, D: Deserializer<'de>>(
    deserializer: D,
    from_wire: impl FnOnce(&str) -> Option<T>,
) -> Result<T, D::Error> {
    struct Lookup<F>(F);

    impl<T, F: FnOnce(&str) -> Option<T>> Visitor<'_> for Lookup<F> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
            self.0(text).ok_or_else(|| E::custom(UNKNOWN))
        }
    }

    deserializer.deserialize_str(Lookup(from_wire))
}

/// Reads an enum that travels as a number.
#[inline]
pub fn read_number_enum<'de, T, D: Deserializer<'de>>(
    deserializer: D,
    from_wire: impl FnOnce(i64) -> Option<T>,
) -> Result<T, D::Error> {
    from_wire(i64::deserialize(deserializer)?).ok_or_else(|| Error::custom(UNKNOWN))
}
