//! Field types for what problem files often hold: a bounded count, and a value with a short and a
//! long form. Use these in place of `#[serde(untagged)]`, which loses both the line and the cause.

use std::{borrow::Cow, fmt, marker::PhantomData};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{
        self, MapAccess, SeqAccess, Visitor,
        value::{MapAccessDeserializer, SeqAccessDeserializer},
    },
};

use super::typed::Node;

/// A whole number from `LEAST` to `MOST`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Count<const LEAST: u64, const MOST: u64>(pub u64);

impl<'de, const LEAST: u64, const MOST: u64> Deserialize<'de> for Count<LEAST, MOST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        within(u64::deserialize(deserializer)?, LEAST, MOST).map(Self).map_err(de::Error::custom)
    }
}

fn within(count: u64, least: u64, most: u64) -> Result<u64, String> {
    match count {
        _ if count < least => Err(format!("must be at least {least}, not {count}")),
        _ if count > most => Err(format!("{count} is past the limit of {most}")),
        _ => Ok(count),
    }
}

impl<const LEAST: u64, const MOST: u64> JsonSchema for Count<LEAST, MOST> {
    fn schema_name() -> Cow<'static, str> {
        format!("Count{LEAST}To{MOST}").into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "integer", "minimum": LEAST, "maximum": MOST})
    }
}

/// A field that may be written as a scalar, a list or a mapping. [`Never`] stands for a form that is not allowed.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Shaped<S, L, M> {
    Scalar(S),
    List(L),
    Mapping(M),
}

/// One value for all, or a list with one for each.
pub type OneOrMany<T> = Shaped<T, Vec<T>, Never>;

impl<T: Clone> OneOrMany<T> {
    /// The values as written.
    pub fn as_slice(&self) -> &[T] {
        match self {
            Self::Scalar(one) => std::slice::from_ref(one),
            Self::List(many) => many,
            Self::Mapping(never) => match *never {},
        }
    }

    /// A value for each of `count` things, unless the list has another length.
    pub fn for_each_of(&self, count: usize) -> Option<Vec<T>> {
        match self {
            Self::Scalar(one) => Some(vec![one.clone(); count]),
            Self::List(many) => (many.len() == count).then(|| many.clone()),
            Self::Mapping(never) => match *never {},
        }
    }
}

impl<'de, S: Deserialize<'de>, L: Deserialize<'de>, M: Deserialize<'de>> Deserialize<'de> for Shaped<S, L, M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ByShape(PhantomData))
    }
}

struct ByShape<T>(PhantomData<T>);

impl<'de, S: Deserialize<'de>, L: Deserialize<'de>, M: Deserialize<'de>> Visitor<'de> for ByShape<Shaped<S, L, M>> {
    type Value = Shaped<S, L, M>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        S::deserialize(Node(&text.into())).map(Shaped::Scalar).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        L::deserialize(SeqAccessDeserializer::new(items)).map(Shaped::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
        M::deserialize(MapAccessDeserializer::new(entries)).map(Shaped::Mapping)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Never {}

impl<'de> Deserialize<'de> for Never {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let found = Shaped::<de::IgnoredAny, de::IgnoredAny, de::IgnoredAny>::deserialize(deserializer)?;
        Err(de::Error::custom(match found {
            Shaped::Scalar(_) => "a single value is not allowed here",
            Shaped::List(_) => "a list is not allowed here",
            Shaped::Mapping(_) => "a mapping is not allowed here",
        }))
    }
}

impl JsonSchema for Never {
    fn schema_name() -> Cow<'static, str> {
        "Never".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        false.into()
    }
}
