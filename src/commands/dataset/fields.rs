//! A dataset's problem, cut down to what applies to one of its variables.

use serde_json::{Map, Value};

use crate::arrays::OutputFields;

/// The keys of the encoding that have a value for each axis.
const CUTS: [&str; 2] = ["chunks", "shards"];
/// The keys that a variable which is only carried along keeps, besides those of the output.
const FOR_A_COPY: [&str; 4] = ["input", "machine", "memory", "compression_ratio"];

pub type Fields = Map<String, Value>;

/// The dimensions that the mappings under these keys name, at any depth, each with the key at the top.
pub fn named_dimensions(fields: &Fields, keys: &[&str]) -> Vec<(String, String)> {
    let mut named = Vec::new();
    for (top, value) in fields {
        let mut alone = Fields::from_iter([(top.clone(), value.clone())]);
        each_mapping(&mut alone, keys, &mut |by_name| {
            named.extend(by_name.keys().map(|name| (top.clone(), name.clone())))
        });
    }
    named
}

pub fn dimensions_cut(fields: &Fields) -> Vec<(String, String)> {
    named_dimensions(fields, &CUTS)
}

fn each_mapping(fields: &mut Fields, keys: &[&str], visit: &mut dyn FnMut(&mut Fields)) {
    for (key, value) in fields {
        match value {
            Value::Object(by_name) if keys.contains(&key.as_str()) => visit(by_name),
            Value::Object(inner) if key != "machine" => each_mapping(inner, keys, visit),
            _ => {}
        }
    }
}

/// Drops from each mapping the dimensions that a variable lacks.
pub fn keep_dimensions(fields: &mut Fields, keys: &[&str], dimensions: &[String]) {
    each_mapping(fields, &[keys, &CUTS].concat(), &mut |by_name| by_name.retain(|name, _| dimensions.contains(name)));
}

/// The lists of `chunks` and `shards`, each with its length.
pub fn listed_cuts(fields: &Fields) -> impl Iterator<Item = (&'static str, usize)> {
    CUTS.into_iter().filter_map(|key| Some((key, fields.get(key)?.as_array()?.len())))
}

/// Drops `chunks` and `shards` where they say nothing of a variable with this many axes.
pub fn keep_cuts(fields: &mut Fields, rank: usize) {
    fields.retain(|key, value| match value {
        _ if !CUTS.contains(&key.as_str()) => true,
        Value::Object(by_name) => !by_name.is_empty(),
        Value::Array(sides) => sides.len() == rank && rank > 0,
        _ => rank > 0,
    });
}

pub fn as_one_chunk(fields: &mut Fields) {
    fields.shift_remove("shards");
    fields.insert("chunks".into(), "-1".into());
}

pub fn for_a_copy(fields: &mut Fields) {
    fields.retain(|key, _| FOR_A_COPY.contains(&key.as_str()) || OutputFields::KEYS.contains(&key.as_str()));
}
