//! Reads a record by walking its fields and filling each one whose key is next. Keys in the order
//! of the design, as craft and Go write them, take one walk and one comparison each.

use std::fmt;
use std::marker::PhantomData;

use serde_core::Deserializer;
use serde_core::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, Visitor};

use super::record::FieldSet;
use super::{Field, Kind, Presence, Record, Seed, VisitMut, Wire, parse};

/// [`Wire::read`] for a record.
#[inline]
pub fn read<'de, R: Record, D: Deserializer<'de>>(deserializer: D) -> Result<R, D::Error> {
    deserializer.deserialize_map(Object(PhantomData))
}

struct Object<R>(PhantomData<R>);

impl<'de, R: Record> Visitor<'de> for Object<R> {
    type Value = R;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<R, A::Error> {
        let mut record = R::blank();
        let mut reader = Reader {
            map,
            fields: R::FIELDS,
            position: 0,
            next: None,
            filled: FieldSet::default(),
            filled_count: 0,
            outcome: Ok(()),
        };
        reader.outcome = reader.advance(0);
        while reader.next.is_some() {
            reader.position = 0;
            record.visit_mut(&mut reader);
        }
        reader.outcome?;
        if reader.filled_count < R::FIELDS.len() {
            let mut absent =
                Absent { fields: R::FIELDS, position: 0, filled: &reader.filled, missing: None };
            record.visit_mut(&mut absent);
            if let Some(key) = absent.missing {
                return Err(Error::missing_field(key));
            }
        }
        Ok(record)
    }
}

struct Reader<'de, A: MapAccess<'de>> {
    map: A,
    fields: &'static [Field<'static>],
    /// The field that the walk is at.
    position: usize,
    /// The field whose value comes next; none at the end of the object, or after an error.
    next: Option<usize>,
    filled: FieldSet,
    filled_count: usize,
    outcome: Result<(), A::Error>,
}

impl<'de, A: MapAccess<'de>> Reader<'de, A> {
    /// Moves to the next known key, which is `likely` that of the field with this index.
    fn advance(&mut self, likely: usize) -> Result<(), A::Error> {
        let fields = self.fields;
        while let Some(known) = self.map.next_key_seed(Key { fields, likely })? {
            match known {
                Some(index) if self.filled.contains(index) => {
                    return Err(Error::duplicate_field(fields[index].0));
                }
                Some(index) => {
                    self.filled.insert(index);
                    self.filled_count += 1;
                    self.next = Some(index);
                    break;
                }
                None => drop(self.map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn fill<T: Wire>(&mut self, index: usize, value: &mut T) -> Result<(), A::Error> {
        let presence = self.fields[index].1;
        *value = match presence {
            Presence::Defaulted(default) => {
                match self.map.next_value_seed(Seed::<Option<T>>(PhantomData))? {
                    Some(given) => given,
                    None => parse(default).map_err(Error::custom)?,
                }
            }
            _ => self.map.next_value_seed(Seed(PhantomData))?,
        };
        if T::KIND == Kind::Raw && presence == Presence::Nullable && value.is_null() {
            *value = T::blank();
        }
        self.advance(index + 1)
    }
}

impl<'de, A: MapAccess<'de>> VisitMut for Reader<'de, A> {
    #[inline]
    fn field<T: Wire>(&mut self, value: &mut T) {
        if self.next == Some(self.position) {
            self.next = None;
            if let Err(error) = self.fill(self.position, value) {
                self.outcome = Err(error);
            }
        }
        self.position += 1;
    }
}

/// Gives absent fields their defaults, and notes the first that must not be absent.
struct Absent<'a> {
    fields: &'static [Field<'static>],
    position: usize,
    filled: &'a FieldSet,
    missing: Option<&'static str>,
}

impl VisitMut for Absent<'_> {
    #[inline]
    fn field<T: Wire>(&mut self, value: &mut T) {
        let Field(key, presence, _) = self.fields[self.position];
        if !self.filled.contains(self.position) {
            match presence {
                Presence::Optional => {}
                Presence::Defaulted(json) if let Ok(default) = parse(json) => *value = default,
                _ => self.missing = self.missing.or(Some(key)),
            }
        }
        self.position += 1;
    }
}

/// Reads a key as the index of its field.
struct Key {
    fields: &'static [Field<'static>],
    likely: usize,
}

impl<'de> DeserializeSeed<'de> for Key {
    type Value = Option<usize>;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_identifier(self)
    }
}

impl Visitor<'_> for Key {
    type Value = Option<usize>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    #[inline]
    fn visit_str<E: Error>(self, key: &str) -> Result<Self::Value, E> {
        let is_named = |field: &Field<'_>| field.0 == key;
        let (before, after) = self.fields.split_at(self.likely);
        let later = after.iter().position(is_named).map(|index| self.likely + index);
        Ok(later.or_else(|| before.iter().position(is_named)))
    }
}
