//! The metadata of Zarr version 2.

use serde_json::{Map, Value, json};

use super::{DIMENSIONS, Version, Zarr, names_from, types};
use crate::storage::{
    Codecs, Dtype, Location, Metadata, Planned, Stored,
    json::{self, field},
};

pub const FILE: &str = ".zarray";
pub const ATTRIBUTES: &str = ".zattrs";
pub const GROUP: &str = ".zgroup";
pub const CONSOLIDATED: &str = ".zmetadata";

pub fn read(folder: &Location) -> Result<Stored, String> {
    parse(folder, &json::read(&folder.join(FILE))?)
}

pub fn parse(folder: &Location, metadata: &Value) -> Result<Stored, String> {
    if metadata["zarr_format"] != 2 {
        return Err(format!("{FILE} does not say `\"zarr_format\": 2`"));
    }
    let shape: Vec<u64> = field(metadata, "shape")?;
    let dtype = Dtype::from_descr(&metadata["dtype"])?;
    let order = match metadata["order"].as_str() {
        Some("C") => (0..shape.len()).collect(),
        Some("F") => (0..shape.len()).rev().collect(),
        _ => return Err("the metadata's `order` is neither C nor F".into()),
    };
    let mut codecs = Codecs::default();
    let filters: Option<Vec<Value>> = field(metadata, "filters")?;
    for codec in filters.iter().flatten().chain([&metadata["compressor"]]).filter(|codec| !codec.is_null()) {
        codecs.push(codec["id"].as_str().unwrap_or_default(), codec, codec, &dtype)?;
    }
    let mut attributes = Map::new();
    if json::is_there(&folder.join(ATTRIBUTES))? {
        let Value::Object(found) = json::read(&folder.join(ATTRIBUTES))? else {
            return Err(format!("{ATTRIBUTES} is not a JSON object"));
        };
        attributes = found;
    }
    let dimension_names = attributes.get(DIMENSIONS).and_then(Value::as_array).map(|listed| names_from(listed));
    // xarray takes `fill_value` for `_FillValue`. In an array that it cannot open, for want of dimension names,
    // that is an ordinary value, most often zero.
    let fill_is_missing = dimension_names.is_some() && !metadata["fill_value"].is_null();
    let fill = Some(types::fill(&metadata["fill_value"], &dtype, Version::Two)?);
    let zarr = Zarr {
        version: Version::Two,
        prefixed: false,
        separator: types::separator(&metadata["dimension_separator"], ".")?,
        order,
        codecs,
        sharding: None,
        writes_empty_chunks: false,
        fill_value: metadata["fill_value"].clone(),
        metadata: Metadata { dimension_names, attributes, fill, fill_is_missing }.into(),
    };
    zarr.stored(folder, shape, field(metadata, "chunks")?, dtype)
}

/// The files of an output, with the one that makes it an array last.
pub fn metadata(zarr: &Zarr, planned: &Planned) -> Vec<(&'static str, Value)> {
    let mut attributes = zarr.metadata.attributes.clone();
    attributes.extend(zarr.metadata.dimension_names.clone().map(|names| (DIMENSIONS.into(), names.into())));
    let mut codecs = zarr.codecs.metadata();
    let array = json!({
        "zarr_format": 2,
        "shape": planned.layout.shape,
        "chunks": planned.layout.chunks,
        "dtype": planned.dtype.descr(),
        "fill_value": zarr.fill_value,
        "order": "C",
        "compressor": codecs.pop(),
        "filters": (!codecs.is_empty()).then_some(codecs),
        "dimension_separator": zarr.separator,
    });
    vec![(ATTRIBUTES, attributes.into()), (FILE, array)]
}
