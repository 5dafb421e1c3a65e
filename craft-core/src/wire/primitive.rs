//! The built-in types that have no parts.

use std::borrow::Cow;
use std::fmt;

use serde_core::de::{Error, Visitor};
use serde_core::{Deserialize, Deserializer, Serialize, Serializer};

use super::{ByteForm, Kind, Wire};
use crate::report::Report;
use crate::rules::{Atom, Rules, is_in_range, parse_datetime};
use crate::time_text::with_time_text;
use crate::{DateTime, Json, RawJson, inspect};

/// The methods of a type that serde already writes and reads as the design language does.
macro_rules! as_serde_does {
    ($expected:expr) => {
        #[inline]
        fn blank() -> Self {
            Self::default()
        }

        #[inline]
        fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            self.serialize(serializer)
        }

        #[inline]
        fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            Self::deserialize(deserializer)
        }

        fn inspect(json: &str, rules: Rules<'_>, report: &mut Report) {
            inspect::leaf::<Self>(json, $expected, rules, report);
        }
    };
}

/// A type that is one [`Atom`]. A float also says when it is finite.
macro_rules! atomic {
    ($type:ty, $expected:expr, |$value:ident| $atom:expr, { $($constants:item)* } $(, finite: $finite:expr)?) => {
        impl Wire for $type {
            $($constants)*
            as_serde_does!($expected);

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn check(&self, rules: Rules<'_>, report: &mut Report) {
                let $value = self;
                $(if !$finite {
                    return report.add("finite", "must be a finite number");
                })?
                report.atom($atom, rules);
            }

            #[inline]
            fn atom(&self) -> Option<Atom<'_>> {
                let $value = self;
                Some($atom)
            }
        }
    };
}

macro_rules! integer {
    ($type:ty, $name:literal $(, $byte:item)?) => {
        atomic!($type, concat!("a whole number that fits ", $name), |n| Atom::Int((*n).into()), {
            const KIND: Kind = Kind::Integer;
            const ALWAYS_VALID: bool = true;
            $($byte)?
        });
    };
}

integer!(i8, "int8");
integer!(i16, "int16");
integer!(i32, "int32");
integer!(i64, "int64");
integer!(u16, "uint16");
integer!(u32, "uint32");
integer!(u64, "uint64");
integer!(
    u8,
    "uint8",
    const BYTE: Option<ByteForm<Self>> =
        Some(ByteForm { from_bytes: |bytes| bytes, to_bytes: |bytes| Cow::Borrowed(bytes) });
);
atomic!(bool, "true or false", |b| Atom::Bool(*b), {
    const ALWAYS_VALID: bool = true;
});
atomic!(String, "a string", |text| Atom::Text(text), {
    const ALWAYS_VALID: bool = true;
});
atomic!(f32, "a number that fits float32", |x| Atom::Float32(*x), {}, finite: x.is_finite());
atomic!(f64, "a number that fits float64", |x| Atom::Float(*x), {}, finite: x.is_finite());

impl Wire for RawJson {
    const KIND: Kind = Kind::Raw;
    as_serde_does!("JSON");

    fn check(&self, _: Rules<'_>, report: &mut Report) {
        report.identify(Atom::Opaque(self.as_str()));
    }

    fn is_null(&self) -> bool {
        self.as_str() == "null"
    }
}

impl Wire for Json {
    as_serde_does!("JSON with numbers that fit float64, valid Unicode and at most 127 levels");

    fn check(&self, _: Rules<'_>, report: &mut Report) {
        fn fits(json: &Json, levels: usize) -> bool {
            match json {
                Json::Array(items) => levels > 0 && items.iter().all(|v| fits(v, levels - 1)),
                Json::Object(map) => levels > 0 && map.values().all(|v| fits(v, levels - 1)),
                _ => true,
            }
        }
        if !fits(self, report.levels_left()) {
            report.too_deep();
        } else if report.is_identifying() {
            report.identify(Atom::Opaque(&self.to_string()));
        }
    }

    fn is_null(&self) -> bool {
        self.is_null()
    }
}

const DATETIME: &str = "an RFC 3339 date and time in the years 0001 to 9999";

impl Wire for DateTime {
    fn blank() -> Self {
        Self::UNIX_EPOCH
    }

    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        with_time_text(*self, |text| serializer.serialize_str(text))
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Rfc3339;

        impl Visitor<'_> for Rfc3339 {
            type Value = DateTime;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(DATETIME)
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<DateTime, E> {
                parse_datetime(text).ok_or_else(|| E::custom(format_args!("expected {DATETIME}")))
            }
        }

        deserializer.deserialize_str(Rfc3339)
    }

    #[inline]
    fn check(&self, _: Rules<'_>, report: &mut Report) {
        if report.is_identifying() {
            report.identify(Atom::Opaque(&self.to_rfc3339()));
        }
        if !is_in_range(self) {
            report.add("type", format_args!("must be {DATETIME}"));
        }
    }

    fn inspect(json: &str, rules: Rules<'_>, report: &mut Report) {
        inspect::leaf::<Self>(json, DATETIME, rules, report);
    }
}
