//! How pages make up an array, as the descriptions of ImageJ and tifffile say.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::page::Geometry;
use crate::storage::formats::header::product;

/// The pages of one array, and the axes along which they lie.
#[derive(Default)]
pub struct Stack {
    /// The name and length of each axis before a page's own.
    pub axes: Vec<(String, u64)>,
    /// In C order over those axes. A lone page may stand for them all, which then follow it without directories.
    pub pages: Vec<usize>,
    pub attributes: Map<String, Value>,
}

impl Stack {
    /// Leaves out the axes of length 1.
    pub fn new<'a>(axes: impl IntoIterator<Item = (&'a str, u64)>, pages: Vec<usize>) -> Self {
        let axes = axes.into_iter().filter(|&(_, length)| length != 1).map(|(name, length)| (name.into(), length));
        Self { axes: axes.collect(), pages, attributes: Map::new() }
    }

    pub fn planes(&self) -> u64 {
        product(&self.axes.iter().map(|(_, length)| *length).collect::<Vec<_>>())
    }

    /// Records the step from one element to the next along an axis.
    pub fn set_step(&mut self, axis: &str, step: Option<f64>, unit: &str) {
        let Some(step) = step.filter(|step| step.is_finite() && *step > 0.0) else { return };
        for (key, value) in [("physical_size", Value::from(step)), ("physical_unit", unit_name(unit).into())] {
            self.attributes.entry(key).or_insert(Value::Null)[axis] = value;
        }
    }
}

/// The name that OME-Zarr has for a unit, or else the unit as it was written.
fn unit_name(unit: &str) -> &str {
    match unit {
        "µm" | "μm" | "um" | "micron" | "microns" | "\\u00B5m" | "\u{fffd}m" => "micrometer",
        "Å" | "\\u00C5" => "angstrom",
        "pm" => "picometer",
        "nm" => "nanometer",
        "mm" => "millimeter",
        "cm" => "centimeter",
        "m" => "meter",
        "ns" => "nanosecond",
        "µs" | "μs" | "us" => "microsecond",
        "ms" | "msec" => "millisecond",
        "s" | "sec" => "second",
        "min" => "minute",
        "h" | "hr" => "hour",
        other => other,
    }
}

/// Lines of `key=value`. The size of a pixel is in the page's own tags, along x and y.
pub fn imagej(description: &str, pixel: [Option<f64>; 2], pages: &[usize]) -> Result<Option<Stack>, String> {
    if !description.starts_with("ImageJ=") {
        return Ok(None);
    }
    let fields: HashMap<&str, &str> =
        description.lines().filter_map(|line| line.split_once('=')).map(|(key, value)| (key, value.trim())).collect();
    let count = |key: &str| {
        let count = fields.get(key).map_or(Some(1), |text| text.parse::<u64>().ok().filter(|&count| count > 0));
        count.ok_or_else(|| format!("the ImageJ description is corrupt: it has a bad `{key}`"))
    };
    let mut axes = [("t", count("frames")?), ("z", count("slices")?), ("c", count("channels")?)];
    if let Some(order) = fields.get("order") {
        axes.sort_by_key(|(name, _)| std::cmp::Reverse(order.find(name)));
    }
    let mut stack = Stack::new(axes, pages.to_vec());
    if stack.axes.is_empty() {
        // To ImageJ, a stack that says no more of itself is of slices.
        stack = Stack::new([("z", count("images")?.max(pages.len() as u64))], stack.pages);
    } else if count("images")? > stack.planes() {
        return Err("the ImageJ description is corrupt: it has more `images` than its axes hold".into());
    }
    let number = |key: &str| fields.get(key).and_then(|text| text.parse().ok());
    if let Some(unit) = fields.get("unit") {
        stack.set_step("z", number("spacing"), fields.get("zunit").unwrap_or(unit));
        stack.set_step("y", pixel[1], fields.get("yunit").unwrap_or(unit));
        stack.set_step("x", pixel[0], unit);
    }
    stack.set_step("t", number("finterval"), fields.get("tunit").unwrap_or(&"s"));
    Ok(Some(stack))
}

/// JSON with the `shape` of the array that was saved, if that accounts for all the pages.
pub fn tifffile(description: &str, geometry: &Geometry, pages: &[usize]) -> Option<Stack> {
    let fields: Value = serde_json::from_str(description).ok()?;
    let shape: Vec<u64> = serde_json::from_value(fields.get("shape")?.clone()).ok()?;
    let lengths = shape.strip_suffix(&geometry.shape[..])?;
    if product(lengths) != pages.len() as u64 && fields["truncated"] != true {
        return None;
    }
    let letters = fields["axes"].as_str().filter(|letters| letters.len() == shape.len()).unwrap_or_default();
    let name = |axis: usize| match letters.chars().nth(axis) {
        Some(letter) if !"IQXY".contains(letter) && letters.matches(letter).count() == 1 => {
            letter.to_ascii_lowercase().to_string()
        }
        _ if lengths.len() == 1 => "page".into(),
        _ => format!("page_{axis}"),
    };
    let axes = lengths.iter().enumerate().map(|(axis, &length)| (name(axis), length)).collect();
    Some(Stack { axes, pages: pages.to_vec(), ..Stack::default() })
}
