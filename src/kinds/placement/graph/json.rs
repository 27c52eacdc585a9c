//! What the JSON formats share: telling them apart, lists of a limited length, and faults.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned, IgnoredAny, SeqAccess, Visitor},
};

use super::{Fault, Graph, attributes::Reader, node_link, wfformat};
use crate::base::format::shorten;

#[derive(Deserialize)]
struct Keys {
    workflow: Option<IgnoredAny>,
    nodes: Option<IgnoredAny>,
}

pub fn parse(text: &str, reader: &mut Reader) -> Result<Graph, Fault> {
    match read(text)? {
        Keys { workflow: Some(_), .. } => wfformat::parse(text, reader),
        Keys { nodes: Some(_), .. } => node_link::parse(text, reader),
        _ => Err(Fault::new(1, "a JSON graph needs the key `workflow` (WfFormat) or `nodes` (node-link)")),
    }
}

pub fn read<T: DeserializeOwned>(text: &str) -> Result<T, Fault> {
    serde_json::from_str(text).map_err(|error| Fault::new(error.line(), shorten(&error.to_string(), 200)))
}

/// A list that is refused as soon as it has more than `MOST` items.
pub struct AtMost<T, const MOST: usize>(pub Vec<T>);

impl<T, const MOST: usize> Default for AtMost<T, MOST> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>, const MOST: usize> Deserialize<'de> for AtMost<T, MOST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T, const MOST: usize>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>, const MOST: usize> Visitor<'de> for Items<T, MOST> {
            type Value = AtMost<T, MOST>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a list")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
                let mut items = Vec::new();
                while let Some(item) = list.next_element()? {
                    if items.len() == MOST {
                        return Err(de::Error::custom(format!("the list is longer than the limit of {MOST}")));
                    }
                    items.push(item);
                }
                Ok(AtMost(items))
            }
        }

        deserializer.deserialize_seq(Items(PhantomData))
    }
}
