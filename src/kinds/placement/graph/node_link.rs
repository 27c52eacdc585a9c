//! The node-link JSON of networkx, with the same attributes as a DOT file.

use std::{borrow::Cow, fmt};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::Value;

use super::{
    Edge, Fault, Graph, MAX_EDGES, MAX_TASKS, assemble,
    attributes::{self, Attribute, Reader},
    check_name, find,
    json::{self, AtMost},
    quoted,
};

#[derive(Deserialize)]
struct File {
    directed: Option<bool>,
    nodes: AtMost<Item, MAX_TASKS>,
    /// networkx used to write `links`.
    #[serde(alias = "links")]
    edges: AtMost<Item, MAX_EDGES>,
}

/// A node or an edge: those of its keys that mean something here, with their values as text.
struct Item(Vec<(String, String)>);

pub fn parse(text: &str, reader: &mut Reader) -> Result<Graph, Fault> {
    let File { directed, nodes, edges } = json::read(text)?;
    if directed == Some(false) {
        return Err(Fault::new(None, "a task graph is directed, but `directed` is false: use a `DiGraph`"));
    }
    let mut tasks = IndexMap::new();
    for (index, node) in nodes.0.iter().enumerate() {
        let refuse = |why| Fault::new(None, format!("node {index}: {why}"));
        let name = node.get("id").and_then(|name| check_name(name).map(|()| name)).map_err(refuse)?;
        let task = reader.node(&node.attributes(), &|| quoted(name))?.into_task(name, None)?;
        if tasks.insert(name.to_owned(), task).is_some() {
            return Err(refuse(format!("the id {} is repeated", quoted(name))));
        }
    }
    let edge = |(index, edge): (usize, Item)| {
        let refuse = |why| Fault::new(None, format!("edge {index}: {why}"));
        let (source, target) = (edge.get("source").map_err(refuse)?, edge.get("target").map_err(refuse)?);
        let (from, to) = (find(&tasks, source).map_err(refuse)?, find(&tasks, target).map_err(refuse)?);
        let cost = reader.edge(&edge.attributes(), &|| format!("{} -> {}", quoted(source), quoted(target)))?;
        Ok((Edge { from, to, time: cost.map_or(0, |cost| cost.time) }, None))
    };
    let edges = edges.0.into_iter().enumerate().map(edge).try_collect()?;
    assemble(tasks, edges)
}

impl Item {
    fn get(&self, key: &str) -> Result<&str, String> {
        let found = self.0.iter().rfind(|(other, _)| other == key);
        found.map(|(_, value)| value.as_str()).ok_or_else(|| format!("the key `{key}` is missing"))
    }

    fn attributes(&self) -> Vec<Attribute<'_>> {
        self.0
            .iter()
            .map(|(key, value)| Attribute { line: None, key: Cow::from(key), value: Cow::from(value) })
            .collect()
    }
}

/// A value as text. networkx writes a tuple, such as a Dask key, as a list, and here it gets its Python form back.
fn text(value: Value) -> String {
    let item = |item| match item {
        Value::String(string) => format!("'{string}'"),
        other => text(other),
    };
    match value {
        Value::String(string) => string,
        Value::Array(items) if items.len() == 1 => format!("({},)", items.into_iter().map(item).join("")),
        Value::Array(items) => format!("({})", items.into_iter().map(item).join(", ")),
        other => other.to_string(),
    }
}

impl<'de> Deserialize<'de> for Item {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries;

        impl<'de> Visitor<'de> for Entries {
            type Value = Item;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a node or an edge, as an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Item, A::Error> {
                let mut entries = Vec::with_capacity(3);
                while let Some(key) = object.next_key::<String>()? {
                    if ["id", "source", "target"].contains(&key.as_str()) || attributes::is_known(&key) {
                        entries.extend(object.next_value::<Option<Value>>()?.map(|value| (key, text(value))));
                    } else {
                        object.next_value::<IgnoredAny>()?;
                    }
                }
                Ok(Item(entries))
            }
        }

        deserializer.deserialize_map(Entries)
    }
}
