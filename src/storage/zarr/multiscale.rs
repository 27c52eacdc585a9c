//! The description of an OME-Zarr image whose levels are yet to be written.

use itertools::{Itertools, izip};
use serde_json::{Map, Value, json};

use super::{Zarr, ome};
use crate::storage::{Dataset, Stored};

/// The names that axes without any get, from the last one back.
const NAMES: [&str; 5] = ["t", "c", "z", "y", "x"];

/// The axes of an image, and where its finest level lies on them.
pub struct Multiscale {
    axes: Vec<Value>,
    scale: Vec<f64>,
    translation: Vec<f64>,
    /// What holds for every level, from the image that the input is a level of.
    transformations: Option<Value>,
    display: Option<Value>,
}

impl Multiscale {
    /// From the OME-Zarr image that an array is a level of, or else from its own names and attributes.
    pub fn of(array: Option<&Stored>, names: &[Option<String>]) -> Result<Self, String> {
        let rank = names.len();
        if !(2..=NAMES.len()).contains(&rank) {
            return Err(format!("an OME-Zarr image has 2 to {} axes, not {rank}", NAMES.len()));
        }
        let image = array.and_then(Self::of_level).unwrap_or_else(|| Self::of_attributes(array, names));
        // Time, then a channel or anything else, then space.
        let place = |axis: &Value| match axis["type"].as_str() {
            Some("time") => 0,
            Some("space") => 2,
            _ => 1,
        };
        match image.axes.iter().map(place).collect_vec()[..] {
            [.., 2, 2] if image.axes.iter().map(place).is_sorted_by(|a, b| a < b || *b == 2) => Ok(image),
            _ => Err(format!(
                "OME-Zarr needs time first, then one axis of channels, then 2 or 3 of space, and these are {}; \
                 `axes` in a `rechunk` can reorder them",
                image.names().join(", ")
            )),
        }
    }

    fn of_level(array: &Stored) -> Option<Self> {
        let (folder, name) = (array.path.parent().filter(Zarr::is_group)?, array.path.file_name()?.to_str()?);
        let attributes = Dataset::open(&folder).ok()?.groups.swap_remove("")?;
        let (image, level) = ome::multiscales(&attributes).iter().find_map(|image| {
            Some((image, image["datasets"].as_array()?.iter().find(|level| level["path"] == name)?))
        })?;
        let rank = array.layout.shape.len();
        let numbers = |key: &str, default: f64| {
            let mut steps = level["coordinateTransformations"].as_array().into_iter().flatten();
            let found = steps.find_map(|step| serde_json::from_value::<Vec<f64>>(step[key].clone()).ok());
            found.filter(|found| found.len() == rank).unwrap_or_else(|| vec![default; rank])
        };
        let is_complete = |axes: &&Vec<Value>| axes.len() == rank && axes.iter().all(|axis| axis["name"].is_string());
        Some(Self {
            axes: image["axes"].as_array().filter(is_complete)?.clone(),
            scale: numbers("scale", 1.0),
            translation: numbers("translation", 0.0),
            transformations: image.get("coordinateTransformations").cloned(),
            display: attributes.get("ome").map_or(attributes.get("omero"), |ome| ome.get("omero")).cloned(),
        })
    }

    fn of_attributes(array: Option<&Stored>, names: &[Option<String>]) -> Self {
        let stated = |key: &str, name: &str| array?.metadata.attributes.get(key)?.get(name);
        let (mut axes, mut scale, mut spatial) = (Vec::new(), Vec::new(), 0);
        for (own, default) in izip!(names.iter().rev(), NAMES.iter().rev()) {
            let name = own.as_deref().filter(|name| !name.starts_with("dim_")).unwrap_or(default);
            let mut axis = json!({"name": name});
            match name.to_lowercase().as_str() {
                "t" | "time" => axis["type"] = "time".into(),
                "c" | "s" | "sample" | "channel" | "band" => axis["type"] = "channel".into(),
                _ if spatial < 3 => {
                    axis["type"] = "space".into();
                    spatial += 1;
                }
                _ => {}
            }
            if let Some(unit) = stated("physical_unit", name) {
                axis["unit"] = unit.clone();
            }
            axes.insert(0, axis);
            scale.insert(0, stated("physical_size", name).and_then(Value::as_f64).unwrap_or(1.0));
        }
        Self { translation: vec![0.0; axes.len()], axes, scale, transformations: None, display: None }
    }

    pub fn names(&self) -> Vec<&str> {
        self.axes.iter().filter_map(|axis| axis["name"].as_str()).collect()
    }

    /// The group's attributes in version 0.4. `factors` says for each level how many elements of the first make one of
    /// its own on each axis, and `is_centred` whether that one lies in their middle or at the first of them.
    pub fn attributes(&self, factors: &[Vec<f64>], is_centred: bool, method: &str) -> Map<String, Value> {
        let level = |(index, factors): (usize, &Vec<f64>)| {
            let scale = izip!(&self.scale, factors).map(|(step, factor)| step * factor).collect_vec();
            let shifted = |(start, step, factor): (&f64, &f64, &f64)| {
                if is_centred { start + step * (factor - 1.0) / 2.0 } else { *start }
            };
            let translation = izip!(&self.translation, &self.scale, factors).map(shifted).collect_vec();
            let steps = json!([{"type": "scale", "scale": scale}, {"type": "translation", "translation": translation}]);
            json!({"path": index.to_string(), "coordinateTransformations": steps})
        };
        let levels = factors.iter().enumerate().map(level).collect_vec();
        let mut image =
            json!({"version": "0.4", "name": "image", "type": method, "axes": self.axes, "datasets": levels});
        if let Some(transformations) = &self.transformations {
            image["coordinateTransformations"] = transformations.clone();
        }
        let display = self.display.clone().map(|display| ("omero".into(), display));
        [("multiscales".into(), json!([image]))].into_iter().chain(display).collect()
    }
}
