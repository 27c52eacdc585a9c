//! The XML of an OME-TIFF, which says what plane of which image each page is.

use std::collections::BTreeMap;

use itertools::Itertools;
use roxmltree::{Document, Node};
use serde_json::Value;

use super::stack::Stack;
use crate::storage::formats::header::product;

const CORRUPT: &str = "the OME description is corrupt";

/// A stack for each image that has planes in this file. `samples` has the samples of a pixel of each page.
pub fn stacks(description: &str, samples: &[u64], notes: &mut Vec<String>) -> Result<Vec<Stack>, String> {
    let description = description.trim_start_matches('\u{feff}').trim();
    if !description.contains("openmicroscopy.org/Schemas/OME") || !description.starts_with('<') {
        return Ok(Vec::new());
    }
    let document = Document::parse(description).map_err(|cause| format!("{CORRUPT}: {cause}"))?;
    let images = children(document.root_element(), "Image").flat_map(|image| children(image, "Pixels"));
    let stacks: Vec<_> = images.map(|pixels| stack(pixels, samples, notes)).try_collect()?;
    Ok(stacks.into_iter().flatten().collect())
}

fn stack(pixels: Node, samples: &[u64], notes: &mut Vec<String>) -> Result<Option<Stack>, String> {
    let entries = children(pixels, "TiffData").filter(|entry| is_in_this_file(*entry)).collect_vec();
    let Some(&first) = entries.first() else { return Ok(None) };
    let samples_per_pixel = *samples.get(integer(first, "IFD")?.unwrap_or(0) as usize).unwrap_or(&1);
    let names = match pixels.attribute("DimensionOrder").and_then(|order| order.strip_prefix("XY")) {
        Some(order) if order.chars().sorted().eq("CTZ".chars()) => order.chars().rev().collect_vec(),
        _ => return Err(format!("{CORRUPT}: it has a bad DimensionOrder")),
    };
    let length = |&name: &char| {
        let length = integer(pixels, &format!("Size{name}"))?.unwrap_or(1).max(1);
        Ok::<_, String>(if name == 'C' { length.div_ceil(samples_per_pixel) } else { length })
    };
    let lengths: Vec<u64> = names.iter().map(length).try_collect()?;
    let pages = pages_of_planes(&entries, &names, &lengths, samples.len() as u64)?;

    // An image may be spread over files, or cut short. What this file has of it is most often a box.
    let held = |axis: usize| {
        let stride = product(&lengths[axis + 1..]);
        pages.keys().map(|plane| plane / stride % lengths[axis]).unique().count() as u64
    };
    let names = names.iter().map(|name| name.to_ascii_lowercase().to_string()).collect_vec();
    let axes = names.iter().enumerate().map(|(axis, name)| (name.as_str(), held(axis)));
    let mut stack = Stack::new(axes, pages.values().copied().collect());
    let (count, declared) = (pages.len() as u64, product(&lengths));
    if count == 0 {
        return Ok(None);
    } else if stack.planes() != count {
        stack = Stack::new([("page", count)], stack.pages);
    }
    if count < declared {
        notes.push(format!("this file holds {count} of the {declared} planes of its OME image"));
    }
    describe(&mut stack, pixels);
    Ok(Some(stack))
}

/// The page of each plane, by the plane's place in C order.
fn pages_of_planes(
    entries: &[Node],
    names: &[char],
    lengths: &[u64],
    pages: u64,
) -> Result<BTreeMap<u64, usize>, String> {
    let mut found = BTreeMap::new();
    let mut unclaimed = pages;
    for &entry in entries {
        let mut plane = 0u64;
        for (name, &length) in names.iter().zip(lengths) {
            let start = integer(entry, &format!("First{name}"))?.unwrap_or(0);
            if start >= length {
                return Err(format!("{CORRUPT}: a plane is outside its image"));
            }
            plane = plane.saturating_mul(length).saturating_add(start);
        }
        let (page, left) = (integer(entry, "IFD")?, product(lengths) - plane);
        // An entry with neither a page nor a count is for all the pages.
        let count = integer(entry, "PlaneCount")?.unwrap_or(if page.is_some() { 1 } else { pages }).min(left);
        let page = page.unwrap_or(0);
        if page.saturating_add(count) > pages || count > unclaimed {
            return Err(format!("the file is truncated: its OME description needs more than its {pages} pages"));
        }
        unclaimed -= count;
        found.extend((0..count).map(|step| (plane + step, (page + step) as usize)));
    }
    Ok(found)
}

fn describe(stack: &mut Stack, pixels: Node) {
    let steps = [
        ("t", "TimeIncrement", "s"),
        ("z", "PhysicalSizeZ", "µm"),
        ("y", "PhysicalSizeY", "µm"),
        ("x", "PhysicalSizeX", "µm"),
    ];
    for (axis, key, default_unit) in steps {
        let step = pixels.attribute(key).and_then(|text| text.trim().parse().ok());
        stack.set_step(axis, step, pixels.attribute(format!("{key}Unit").as_str()).unwrap_or(default_unit));
    }
    let names: Option<Vec<Value>> =
        children(pixels, "Channel").map(|channel| channel.attribute("Name").map(Value::from)).collect();
    let channels = stack.axes.iter().find(|(name, _)| name == "c").map_or(1, |(_, length)| *length);
    if let Some(names) = names.filter(|names| names.len() as u64 == channels) {
        stack.attributes.insert("channel_names".into(), names.into());
    }
}

fn is_in_this_file(entry: Node) -> bool {
    let own = entry.document().root_element().attribute("UUID");
    children(entry, "UUID").next().is_none_or(|uuid| uuid.text().map(str::trim) == own)
}

fn children<'a, 'input>(node: Node<'a, 'input>, name: &'static str) -> impl Iterator<Item = Node<'a, 'input>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

fn integer(node: Node, key: &str) -> Result<Option<u64>, String> {
    node.attribute(key)
        .map(|text| text.trim().parse().map_err(|_| format!("{CORRUPT}: it has a bad {key}")))
        .transpose()
}
