//! The metadata of Zarr version 3.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::{Version, Zarr, names_from, shard::Sharding, types};
use crate::storage::{
    Codecs, Layout, Location, Metadata, Planned, Stored,
    json::{self, field, named},
    layout::permuted,
};

pub const FILE: &str = "zarr.json";
const KEYS: [&str; 11] = [
    "zarr_format",
    "node_type",
    "shape",
    "data_type",
    "chunk_grid",
    "chunk_key_encoding",
    "fill_value",
    "codecs",
    "attributes",
    "storage_transformers",
    "dimension_names",
];

pub fn read(folder: &Location) -> Result<Stored, String> {
    parse(folder, &json::read(&folder.join(FILE))?)
}

pub fn parse(folder: &Location, metadata: &Value) -> Result<Stored, String> {
    if metadata["zarr_format"] != 3 || metadata["node_type"] != "array" {
        return Err(format!("{FILE} does not describe an array of Zarr version 3"));
    }
    if metadata["storage_transformers"].as_array().is_some_and(|transformers| !transformers.is_empty()) {
        return Err("storage transformers are not supported".into());
    }
    let mut entries = metadata.as_object().into_iter().flatten();
    if let Some((key, _)) =
        entries.find(|(key, value)| !KEYS.contains(&key.as_str()) && value["must_understand"] != false)
    {
        return Err(format!("{FILE} has the unknown field `{key}`, which does not say `\"must_understand\": false`"));
    }
    let shape: Vec<u64> = field(metadata, "shape")?;
    let mut chunks: Vec<u64> = match named(&metadata["chunk_grid"]) {
        ("regular", grid) => field(grid, "chunk_shape")?,
        (other, _) => return Err(format!("the chunk grid `{other}` is not supported, only `regular`")),
    };
    let (prefixed, separator) = match named(&metadata["chunk_key_encoding"]) {
        ("default", keys) => (true, types::separator(&keys["separator"], "/")?),
        ("v2", keys) => (false, types::separator(&keys["separator"], ".")?),
        (other, _) => return Err(format!("the chunk key encoding `{other}` is not supported")),
    };

    let mut chain: Vec<Value> = field(metadata, "codecs")?;
    let mut order = (0..shape.len()).collect_vec();
    let mut sharding = None;
    if let [outer @ .., last] = &chain[..]
        && let ("sharding_indexed", inner) = named(last)
        && outer.iter().all(|codec| named(codec).0 == "transpose")
    {
        for codec in outer {
            order = transposed(&order, named(codec).1)?;
        }
        let found = Sharding::read(&chunks, &order, inner)?;
        chunks = found.chunks(&chunks);
        sharding = Some(found);
        chain = field(inner, "codecs")?;
    }
    let big_endian = chain.iter().map(named).any(|(name, bytes)| name == "bytes" && bytes["endian"] == "big");
    let dtype = types::from_data_type(&metadata["data_type"], big_endian)?;
    let mut codecs = Codecs::default();
    for codec in &chain {
        match named(codec) {
            ("bytes", _) => {}
            ("transpose", _) if !codecs.is_empty() => return Err("`transpose` after a filter is not supported".into()),
            ("transpose", configuration) => order = transposed(&order, configuration)?,
            ("sharding_indexed", _) => {
                return Err("shards within shards or within other codecs are not supported".into());
            }
            (name, configuration) => {
                codecs.push(name.trim_start_matches("numcodecs."), configuration, codec, &dtype)?
            }
        }
    }
    if big_endian && codecs.computes() {
        return Err("numeric filters on big-endian chunks are not supported".into());
    }
    let facts = Metadata {
        fill: Some(types::fill(&metadata["fill_value"], &dtype, Version::Three)?),
        fill_is_missing: false,
        attributes: field::<Option<Map<_, _>>>(metadata, "attributes")?.unwrap_or_default(),
        dimension_names: field::<Option<Vec<_>>>(metadata, "dimension_names")?.as_deref().map(names_from),
    };
    let zarr = Zarr {
        version: Version::Three,
        prefixed,
        separator,
        order,
        codecs,
        sharding,
        writes_empty_chunks: false,
        fill_value: metadata["fill_value"].clone(),
        metadata: facts.into(),
    };
    zarr.stored(folder, shape, chunks, dtype)
}

fn transposed(order: &[usize], configuration: &Value) -> Result<Vec<usize>, String> {
    let axes: Vec<usize> = field(configuration, "order")?;
    if !axes.iter().copied().sorted().eq(0..order.len()) {
        return Err("the order of `transpose` does not name each axis once".into());
    }
    Ok(permuted(order, &axes))
}

pub fn metadata(zarr: &Zarr, planned: &Planned) -> Vec<(&'static str, Value)> {
    let endian = if types::is_big_endian(&planned.dtype) { "big" } else { "little" };
    let mut codecs = vec![json!({"name": "bytes", "configuration": {"endian": endian}})];
    codecs.extend(zarr.codecs.metadata());
    let Layout { chunks, shards, .. } = &planned.layout;
    if shards.is_some() {
        let index_codecs = json!([{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}]);
        let sharding =
            json!({"chunk_shape": chunks, "codecs": codecs, "index_codecs": index_codecs, "index_location": "start"});
        codecs = vec![json!({"name": "sharding_indexed", "configuration": sharding})];
    }
    let mut array = json!({
        "zarr_format": 3,
        "node_type": "array",
        "shape": planned.layout.shape,
        "data_type": types::data_type(&planned.dtype, &zarr.fill_value).expect("checked when the output was planned"),
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shards.as_ref().or(chunks.as_ref())}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": zarr.separator}},
        "fill_value": zarr.fill_value,
        "codecs": codecs,
        "attributes": zarr.metadata.attributes,
    });
    if let Some(names) = &zarr.metadata.dimension_names {
        array["dimension_names"] = names.clone().into();
    }
    vec![(FILE, array)]
}
