//! Plans a Zarr output: its version and codecs, and its metadata in the form in which xarray looks for it.

use std::sync::Arc;

use serde_json::Value;

use super::{DIMENSIONS, Group, Version, Zarr, shard::Sharding, types};
use crate::storage::{
    Codecs, Compression, Dtype, Layout, Location, Metadata, Planned, Stored,
    packing::{self, FILL_VALUE},
};

/// How to store an output. What is not given follows the input.
#[derive(Default)]
pub struct Encoding<'a> {
    pub version: Option<u64>,
    pub compression: Option<&'a Compression>,
    pub write_empty_chunks: bool,
    pub input: Option<&'a Stored>,
    /// Whether the output is another quantity than the input.
    pub is_unrelated: bool,
}

impl Zarr {
    pub fn plan(
        path: &Location,
        layout: Layout,
        dtype: Dtype,
        mut metadata: Metadata,
        encoding: &Encoding,
    ) -> Result<Planned, String> {
        let like = encoding.input.and_then(Stored::zarr);
        let group = path.parent().and_then(|folder| Group::at(&folder, Version::Three));
        let version = match encoding.version {
            Some(2) => Version::Two,
            None if layout.shards.is_none() => {
                let inherited = like.map(|like| like.version).or(group.as_ref().map(|group| group.version));
                inherited.unwrap_or(Version::Three)
            }
            _ => Version::Three,
        };
        if version == Version::Three && types::data_type(&dtype, &Value::Null).is_none() {
            return Err(format!("Zarr 3 has no form for this element type, {}: write a .npy file", dtype.descr()));
        }
        let same_version = like.filter(|like| like.version == version);

        if group.is_some() {
            // xarray opens no group in which an array lacks names, or in which one name has two lengths.
            name_axes(&mut metadata, &layout, &format!("{}_", path.file_name().unwrap_or_default().display()));
        } else if (like.is_none() || encoding.is_unrelated) && (version == Version::Three || same_version.is_some()) {
            name_axes(&mut metadata, &layout, "");
        }
        if like.is_some_and(|like| like.version == Version::Two) {
            metadata.attributes.shift_remove(DIMENSIONS);
        }

        let source = same_version.filter(|_| !encoding.is_unrelated);
        let has_fill = match version {
            Version::Two if metadata.dimension_names.is_some() => mask_by_fill_value(&mut metadata, &dtype),
            Version::Two => source.is_none_or(|source| !source.fill_value.is_null()),
            Version::Three => {
                mask_by_attribute(&mut metadata, &dtype);
                true
            }
        };
        let fill = metadata.fill.take().unwrap_or_else(|| vec![0; dtype.size() as usize]);
        let fill_value = match source.zip(encoding.input) {
            _ if !has_fill => Value::Null,
            Some((source, input)) if input.dtype == dtype && source.fill() == fill && !source.fill_value.is_null() => {
                source.fill_value.clone()
            }
            _ => types::fill_value(&fill, &dtype, version),
        };
        metadata.fill = Some(types::fill(&fill_value, &dtype, version)?);

        let zarr = Self {
            version,
            prefixed: version == Version::Three,
            separator: same_version.filter(|_| version == Version::Two).map_or("/", |like| like.separator),
            order: (0..layout.shape.len()).collect(),
            codecs: encoding.codecs(&dtype, version)?,
            sharding: layout.shards.as_ref().map(|shard| Sharding::to_write(shard, &layout.grain())).transpose()?,
            // Without a fill value, zarr-python 2 leaves a missing chunk undefined.
            writes_empty_chunks: encoding.write_empty_chunks || !has_fill,
            fill_value,
            metadata: Arc::new(metadata),
        };
        zarr.codecs.check_size(layout.grain_bytes())?;
        let (layout, metadata) = (zarr.layout(layout.shape.clone(), layout.grain(), &dtype)?, zarr.metadata.clone());
        Ok(Planned { path: path.clone(), layout, dtype, metadata, conversion: None, target: Arc::new(zarr) })
    }
}

impl Encoding<'_> {
    fn codecs(&self, dtype: &Dtype, version: Version) -> Result<Codecs, String> {
        match (self.compression, self.input.and_then(Stored::zarr)) {
            (Some(compression), _) => compression.codecs(dtype, version),
            (None, Some(like)) if like.version == version => Ok(like.codecs.for_output(dtype)),
            (None, Some(like)) => Ok(like.codecs.for_version(dtype, version)),
            (None, None) if self.input.is_some_and(|input| input.layout.compressed) => {
                Compression::ZSTD.codecs(dtype, version)
            }
            (None, None) => Ok(Codecs::default()),
        }
    }
}

/// Gives a name to each axis that has none.
fn name_axes(metadata: &mut Metadata, layout: &Layout, prefix: &str) {
    let names = metadata.dimension_names.get_or_insert_with(|| vec![None; layout.shape.len()]);
    for (axis, name) in names.iter_mut().enumerate() {
        name.get_or_insert_with(|| format!("{prefix}dim_{axis}"));
    }
}

/// In version 2, xarray masks the fill value. Returns whether the array can have one, and not lose values to it.
fn mask_by_fill_value(metadata: &mut Metadata, dtype: &Dtype) -> bool {
    if !metadata.fill_is_missing && dtype.number().is_some() {
        let marks = metadata.attributes.get(FILL_VALUE).map_or_else(Vec::new, packing::scalars);
        if let [mark] = marks[..]
            && let Some(mark) = dtype.hold(mark)
        {
            metadata.attributes.shift_remove(FILL_VALUE);
            metadata.fill = Some(dtype.element(mark));
            metadata.fill_is_missing = true;
        } else {
            metadata.fill_is_missing = metadata.fill.as_ref().is_some_and(|fill| dtype.load(fill).float().is_nan());
        }
    }
    metadata.fill_is_missing
}

/// In version 3, xarray masks the attribute `_FillValue`.
fn mask_by_attribute(metadata: &mut Metadata, dtype: &Dtype) {
    let is_masked = std::mem::take(&mut metadata.fill_is_missing) && dtype.number().is_some();
    if let Some(fill) = metadata.fill.as_ref().filter(|_| is_masked) {
        metadata.attributes.insert(FILL_VALUE.into(), packing::attribute(&[dtype.load(fill)]));
    }
    if let Some(attribute) = metadata.attributes.get_mut(FILL_VALUE).filter(|_| dtype.kind == 'f')
        && let [mark] = packing::scalars(attribute)[..]
    {
        *attribute = packing::encoded_float(mark.float());
    }
}
