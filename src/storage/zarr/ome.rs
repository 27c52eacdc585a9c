//! OME-Zarr's attributes. Version 0.4 goes with Zarr 2, and 0.5, which gathers them under `ome`, with Zarr 3.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::Version;
use crate::storage::{Contents, Dataset, dataset::child};

const KEYS: [&str; 8] =
    ["multiscales", "omero", "labels", "image-label", "plate", "well", "bioformats2raw.layout", "series"];
/// In 0.4 each of these states the version itself.
const VERSIONED: [&str; 5] = ["multiscales", "omero", "image-label", "plate", "well"];

pub(super) fn multiscales(attributes: &Map<String, Value>) -> &[Value] {
    let found = attributes.get("ome").map_or(attributes.get("multiscales"), |ome| ome.get("multiscales"));
    found.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub fn is_ome(dataset: &Dataset) -> bool {
    dataset.groups.values().flat_map(multiscales).any(|image| image["datasets"].is_array())
}

/// The path of the first level of each image, other than those of labels.
pub fn finest_levels(dataset: &Dataset) -> Vec<String> {
    let images = dataset.groups.iter().filter(|(group, _)| !group.split('/').any(|part| part == "labels"));
    let finest = |(group, attributes): (&String, _)| {
        Some(child(group, multiscales(attributes).first()?["datasets"][0]["path"].as_str()?))
    };
    images.filter_map(finest).collect()
}

/// Names the axes of each level as its image does. Version 0.4 leaves the arrays without names, and 0.5 needs them.
pub fn name_axes(dataset: &mut Dataset) {
    for (group, attributes) in &dataset.groups {
        for image in multiscales(attributes) {
            let axes = image["axes"].as_array().into_iter().flatten();
            let names: Vec<_> = axes.map(|axis| axis.as_str().or(axis["name"].as_str()).map(String::from)).collect();
            for level in image["datasets"].as_array().into_iter().flatten().filter_map(|level| level["path"].as_str()) {
                let Some(variable) = dataset.variables.get_mut(&child(group, level)) else { continue };
                if let Contents::Array(array) = &mut variable.contents
                    && names.len() == variable.shape.len()
                {
                    Arc::make_mut(&mut array.metadata).dimension_names = Some(names.clone());
                    variable.metadata = array.metadata.clone();
                }
            }
        }
    }
}

/// Makes plain groups of an image's.
pub fn drop_description(dataset: &mut Dataset) {
    for attributes in dataset.groups.values_mut() {
        attributes.retain(|key, _| key != "ome" && !KEYS.contains(&key.as_str()));
    }
}

/// Puts a group's attributes in the form that goes with a version of Zarr.
pub(super) fn convert(attributes: &mut Map<String, Value>, to: Version) -> Result<(), String> {
    match (attributes.get("ome").and_then(Value::as_object).cloned(), to) {
        (Some(mut ome), Version::Two) => {
            if let Some(version) = ome.shift_remove("version").filter(|version| version != "0.5") {
                return Err(format!("OME-Zarr {version} has no form in Zarr 2"));
            }
            for_each_versioned(&mut ome, |entry| drop(entry.insert("version".into(), "0.4".into())));
            attributes.shift_remove("ome");
            attributes.extend(ome);
        }
        (None, Version::Three) => {
            let mut versions = multiscales(attributes).iter().filter_map(|image| image["version"].as_str());
            if let Some(old) = versions.find(|version| *version < "0.4") {
                return Err(format!(
                    "OME-Zarr {old} cannot go to Zarr 3: keep Zarr 2, or bring the image to 0.4 first"
                ));
            }
            let mut ome: Map<_, _> = KEYS.iter().filter_map(|key| attributes.shift_remove_entry(*key)).collect();
            for_each_versioned(&mut ome, |entry| drop(entry.shift_remove("version")));
            if !ome.is_empty() {
                ome.shift_insert(0, "version".into(), "0.5".into());
                attributes.insert("ome".into(), ome.into());
            }
        }
        _ => {}
    }
    Ok(())
}

fn for_each_versioned(ome: &mut Map<String, Value>, mut edit: impl FnMut(&mut Map<String, Value>)) {
    for (_, value) in ome.iter_mut().filter(|(key, _)| VERSIONED.contains(&key.as_str())) {
        match value {
            Value::Array(entries) => entries.iter_mut().filter_map(Value::as_object_mut).for_each(&mut edit),
            Value::Object(entry) => edit(entry),
            _ => {}
        }
    }
}
