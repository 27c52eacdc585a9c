//! What a Zarr output takes from the input that it is made from.

use std::{path::Path, sync::Arc};

use serde_json::{Map, Value};

use super::{
    DIMENSIONS, Group, Version, Zarr,
    codec::Codecs,
    json,
    packing::{self, FILL_VALUE},
    types,
};
use crate::storage::{Dtype, Layout, Metadata, Planned, Stored, layout::permuted};

/// How an output's values relate to its input's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    /// They are the same elements.
    Copied,
    /// They are computed from the elements as stored.
    Computed,
    /// They are computed from unpacked values, so the packing no longer applies.
    Decoded,
    /// They are another quantity, on other axes.
    Unrelated,
}

/// Attributes that describe the very values that are stored, by which readers mask or label them.
const OF_STORED_VALUES: [&str; 8] = [
    "valid_min",
    "valid_max",
    "valid_range",
    "actual_range",
    "flag_values",
    "flag_masks",
    "flag_meanings",
    "_Unsigned",
];

impl Values {
    /// Whether an attribute of the input would be false of the output.
    fn outdate(self, key: &str, value: &Value) -> bool {
        let describes_stored = OF_STORED_VALUES.contains(&key) || (key == "dtype" && value == "bool");
        describes_stored && matches!(self, Self::Computed | Self::Decoded)
    }

    fn use_up(self, key: &str) -> bool {
        self == Self::Decoded && packing::ATTRIBUTES.contains(&key)
    }
}

impl Metadata {
    /// The attributes that an output with such values leaves out, other than those that decoding has applied.
    pub fn outdated_attributes(&self, values: Values) -> Vec<&str> {
        let outdated = self.attributes.iter().filter(|(key, value)| values.outdate(key, value) && !values.use_up(key));
        outdated.map(|(key, _)| key.as_str()).collect()
    }
}

impl Zarr {
    /// An array that is yet to be written. Its axis `i` is the axis `axes[i]` of `input`.
    pub fn derive(
        path: &Path,
        layout: Layout,
        dtype: Dtype,
        input: Option<&Stored>,
        axes: &[usize],
        values: Values,
    ) -> Result<Planned, String> {
        let like = input.and_then(Stored::zarr);
        let group = path.parent().and_then(|folder| Group::at(folder, Version::Three));
        let version = like.map(|like| like.version).or(group.as_ref().map(|group| group.version));
        let version = version.unwrap_or(Version::Three);
        if version == Version::Three && types::data_type(&dtype, &Value::Null).is_none() {
            return Err(format!("Zarr 3 has no form for this element type, {}: write a .npy file", dtype.descr()));
        }
        let source = like.filter(|_| values != Values::Unrelated);
        let facts = input.filter(|_| values != Values::Unrelated).map(|input| &input.metadata);
        let mut attributes = facts.map_or_else(Map::new, |facts| facts.attributes.clone());
        let mut fill_value = source.map_or_else(|| types::zero(&dtype), |source| source.fill_value.clone());
        attributes.retain(|key, value| !values.outdate(key, value) && !values.use_up(key));
        match values {
            Values::Decoded => fill_value = "NaN".into(),
            Values::Computed => {
                if let Value::Bool(truth) = fill_value {
                    fill_value = f64::from(truth).into();
                }
                if let Some(fill) =
                    attributes.get(FILL_VALUE).and_then(Value::as_f64).filter(|_| version == Version::Three)
                {
                    attributes[FILL_VALUE] = packing::encoded_float(fill);
                }
            }
            Values::Copied | Values::Unrelated => {}
        }
        let rank = layout.shape.len();
        let names = facts.and_then(|facts| facts.dimension_names.as_ref()).filter(|names| names.len() == rank);
        // xarray opens no group in which an array lacks names, or in which one name has two lengths.
        let names = names.filter(|names| group.is_none() || !names.iter().all(Option::is_none) || rank == 0);
        let makes_names = names.is_none() && (source.is_none() || group.is_some());
        let owner = group.and(path.file_name()).map_or(String::new(), |name| format!("{}_", name.display()));
        let made = makes_names.then(|| (0..rank).map(|axis| format!("{owner}dim_{axis}").into()).collect());
        let dimension_names = names.map(|names| permuted(names, axes)).or(made);
        let is_nan = json::float(&fill_value).is_some_and(f64::is_nan);
        if version == Version::Two && makes_names && !is_nan {
            // Beside dimension names, xarray would read the fill value as missing data.
            fill_value = Value::Null;
        } else if dimension_names.is_none() && version == Version::Two {
            attributes.shift_remove(DIMENSIONS);
        }
        let fill_is_missing = version == Version::Two && dimension_names.is_some() && !fill_value.is_null();
        let fill = Some(types::fill(&fill_value, &dtype, version)?);
        let metadata = Arc::new(Metadata { dimension_names, attributes, fill, fill_is_missing });
        let zarr = Self {
            version,
            prefixed: version == Version::Three,
            separator: like.filter(|_| version == Version::Two).map_or("/", |like| like.separator),
            order: (0..rank).collect(),
            codecs: like.map_or_else(Codecs::default, |like| like.codecs.for_output(&dtype)),
            sharding: None,
            fill_value,
            metadata: metadata.clone(),
        };
        zarr.codecs.check_size(layout.grain_bytes())?;
        let layout = zarr.layout(layout.shape.clone(), layout.grain(), &dtype)?;
        Ok(Planned { path: path.into(), layout, dtype, metadata, target: Arc::new(zarr) })
    }
}
