//! A tree to typed values. The type that is asked for decides what a scalar's text means.

use std::fmt;

use itertools::Itertools;
use serde::de::{
    self, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Unexpected, Visitor,
    value::MapAccessDeserializer,
};
use serde_json::Value;

use super::{
    spelling::{same_word, unknown_key, unknown_word},
    units,
};

/// What is wrong, and under which keys and list positions.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub path: Vec<String>,
    pub message: String,
    /// The valid keys, if the fault is that the last key of `path` is unknown.
    pub valid_keys: Option<&'static [&'static str]>,
}

impl Fault {
    fn under(mut self, step: impl ToString) -> Self {
        self.path.insert(0, step.to_string());
        self
    }
}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { path: Vec::new(), message: message.to_string(), valid_keys: None }
    }

    fn unknown_field(key: &str, valid: &'static [&'static str]) -> Self {
        Self { valid_keys: Some(valid), ..Self::custom(unknown_key(key, valid)) }
    }

    fn unknown_variant(word: &str, valid: &'static [&'static str]) -> Self {
        Self::custom(unknown_word(word, valid))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format!("the key `{key}` is missing"))
    }

    fn invalid_type(found: Unexpected, expected: &dyn de::Expected) -> Self {
        let found = match found {
            Unexpected::Unit => "no value".into(),
            Unexpected::Seq => "a list".into(),
            Unexpected::Map => "a mapping".into(),
            Unexpected::Str(text) => format!("`{text}`"),
            other => other.to_string(),
        };
        // Serde names Rust's types, which mean little to a user.
        let expected = match expected.to_string() {
            name if name.starts_with("struct ") || name == "a map" => "a mapping".into(),
            name if name.starts_with("enum ") || name == "a string" => "text".into(),
            name if name == "a sequence" => "a list".into(),
            name if ["u32", "u64", "usize", "i64"].contains(&name.as_str()) => "a whole number".into(),
            name if name == "f64" => "a number".into(),
            name => name.replace("an array of length", "a list of"),
        };
        Self::custom(format!("expected {expected}, found {found}"))
    }

    fn invalid_length(length: usize, expected: &dyn de::Expected) -> Self {
        Self::invalid_type(Unexpected::Other(&format!("a list of {length}")), expected)
    }
}

/// Reads a mapping that is not from a file. An error is the key at fault, and what is wrong there.
pub fn from_tree<T: de::DeserializeOwned>(tree: &Value) -> Result<T, (String, String)> {
    T::deserialize(Node(tree)).map_err(|fault| (fault.path.into_iter().next().unwrap_or_default(), fault.message))
}

#[derive(Clone, Copy)]
pub struct Node<'a>(pub &'a Value);

macro_rules! scalars {
    ($($method:ident)* => $parse:expr, $visit:ident) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            match self.0 {
                Value::String(text) => visitor.$visit($parse(text).map_err(<Fault as de::Error>::custom)?),
                _ => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Node<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.0 {
            Value::String(text) => visitor.visit_str(text),
            Value::Array(items) => {
                let mut reader = Items(items.iter().enumerate());
                let value = visitor.visit_seq(&mut reader)?;
                match reader.0.next() {
                    None => Ok(value),
                    Some((read, _)) => {
                        Err(de::Error::invalid_length(items.len(), &format!("a list of {read}").as_str()))
                    }
                }
            }
            Value::Object(map) => visitor.visit_map(Entries::new(map.iter())),
            _ => visitor.visit_unit(),
        }
    }

    scalars!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 => units::parse_count, visit_u64);
    scalars!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 => units::parse_integer, visit_i64);
    scalars!(deserialize_f32 deserialize_f64 => units::parse_float, visit_f64);
    scalars!(deserialize_bool => parse_bool, visit_bool);

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Fault> {
        match self.0 {
            Value::Object(map) => visitor.visit_map(Entries::new(map.iter())),
            // Serde would take a list as the fields in order.
            Value::Array(_) => Err(de::Error::invalid_type(Unexpected::Seq, &visitor)),
            Value::String(text) => visitor.visit_str(text),
            _ => visitor.visit_unit(),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match self.0 {
            Value::String(word) => {
                let known = variants.iter().copied().find(|variant| same_word(variant, word));
                visitor.visit_enum(known.unwrap_or(word).into_deserializer())
            }
            Value::Object(map) if map.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Entries::new(map.iter())))
            }
            _ => Err(de::Error::custom(format!("expected one of {}", variants.iter().join(", ")))),
        }
    }

    serde::forward_to_deserialize_any! {
        i128 u128 char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map identifier
        ignored_any
    }
}

fn parse_bool(text: &str) -> Result<bool, String> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err(format!("expected true or false, found `{text}`")),
    }
}

struct Items<I>(I);

impl<'de, 'a, I: Iterator<Item = (usize, &'a Value)>> SeqAccess<'de> for Items<I> {
    type Error = Fault;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Fault> {
        self.0.next().map(|(index, item)| seed.deserialize(Node(item)).map_err(|fault| fault.under(index))).transpose()
    }
}

pub struct Entries<'a, I> {
    rest: I,
    current: Option<(&'a String, &'a Value)>,
}

impl<I> Entries<'_, I> {
    pub fn new(entries: I) -> Self {
        Self { rest: entries, current: None }
    }
}

impl<'de, 'a, I: Iterator<Item = (&'a String, &'a Value)>> MapAccess<'de> for Entries<'a, I> {
    type Error = Fault;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Fault> {
        self.current = self.rest.next();
        let read =
            |(key, _): (&String, _)| seed.deserialize(Node(&key.as_str().into())).map_err(|fault| fault.under(key));
        self.current.map(read).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Fault> {
        let (key, value) = self.current.expect("serde reads a key before its value");
        seed.deserialize(Node(value)).map_err(|fault| fault.under(key))
    }
}
