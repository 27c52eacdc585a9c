//! A Zarr group as a dataset: its groups, its arrays, and the values of its strings of any length.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{Node, Version, Zarr, consolidated::Consolidated, find_node, outline, prefetch, v2, v3};
use crate::storage::{
    Buffer, Contents, Dataset, Location, Stamp, Stored, Variable, chunked::ChunkLocator, dataset::MAX_STRINGS,
    formats::IsWanted, json, layout::cells, location::cause, tiles,
};

const STRING_CODEC: &str = "vlen-utf8";
/// How many folders have their metadata fetched from a store together.
const FETCHED_AT_ONCE: usize = 32;
const MAX_STRING_BYTES: u64 = 32 << 20;

pub fn list(top: &Location, wanted: IsWanted) -> Result<Dataset, String> {
    let mut dataset = Dataset::default();
    for found in nodes(top) {
        let (folder, node) = found?;
        let path = folder.strip_prefix(&**top).expect("the walk starts there").to_string_lossy().into_owned();
        match node {
            Node::Group(version) => {
                let attributes = attributes(&folder, version).map_err(|why| format!("/{path}: {why}"))?;
                dataset.groups.insert(path, attributes);
            }
            Node::Array(version) if wanted(&path) => {
                dataset.variables.insert(path, variable(&folder, version).unwrap_or_else(Variable::unknown));
            }
            Node::Array(_) | Node::Other => {}
        }
    }
    Ok(dataset)
}

/// A group and each folder in it or in a group below it, depth first and in order of their names.
pub(super) fn nodes(top: &Location) -> impl Iterator<Item = Result<(Location, Node), String>> {
    let mut pending = vec![top.clone()];
    // A web server cannot be listed, so the top group's consolidated metadata stands in.
    let mut consolidated: Option<BTreeSet<String>> = None;
    std::iter::from_fn(move || {
        prefetch(&pending[pending.len().saturating_sub(1) / FETCHED_AT_ONCE * FETCHED_AT_ONCE..]);
        let folder = pending.pop()?;
        let mut visit = || {
            let node = find_node(&folder)?;
            let Node::Group(version) = node else { return Ok(node) };
            if folder.store().can_list() {
                pending.extend(folder.folders().map_err(cause)?.into_iter().rev());
                return Ok(node);
            }
            if consolidated.is_none() {
                consolidated = Consolidated::of(&folder, version).members().map_err(|cause| cause.to_string())?;
            }
            let members = consolidated.as_ref().ok_or(
                "a web server cannot be listed, and this group has no consolidated metadata: name one of its arrays",
            )?;
            let members = members.iter().filter(|path| path.split('/').all(|name| !["", ".", ".."].contains(&name)));
            pending.extend(
                members.map(|path| top.join(path)).filter(|member| member.parent().as_ref() == Some(&folder)).rev(),
            );
            Ok(node)
        };
        let node: Result<Node, String> = visit();
        let name = folder.strip_prefix(&**top).expect("the walk starts there").display();
        Some(node.map(|node| (folder.clone(), node)).map_err(|why| format!("/{name}: {why}")))
    })
}

fn attributes(group: &Location, version: Version) -> Result<Map<String, Value>, String> {
    let found = match version {
        Version::Two if !json::is_there(&group.join(v2::ATTRIBUTES))? => Value::Null,
        Version::Two => json::read(&group.join(v2::ATTRIBUTES))?,
        // With its consolidated metadata, the whole file may be too large to parse.
        Version::Three => match outline::look_up(&group.join(v3::FILE), "attributes") {
            Some(found) => found,
            None => json::read(&group.join(v3::FILE))?["attributes"].take(),
        },
    };
    match found {
        Value::Null => Ok(Map::new()),
        Value::Object(attributes) => Ok(attributes),
        _ => Err("the group's attributes are not a JSON object".into()),
    }
}

fn variable(folder: &Location, version: Version) -> Result<Variable, String> {
    let stamp = Stamp::of_metadata(folder);
    let (file, parse): (_, fn(&Location, &Value) -> _) = match version {
        Version::Two => (v2::FILE, v2::parse),
        Version::Three => (v3::FILE, v3::parse),
    };
    let mut metadata = json::read(&folder.join(file))?;
    let string_fill = take_strings(&mut metadata);
    let array = Stored { stamp, ..parse(folder, &metadata)? };
    let Some(fill) = string_fill else { return Ok(array.into()) };
    let strings = Contents::Strings(strings(&array, &fill)?);
    let mut facts = (*array.metadata).clone();
    (facts.fill, facts.fill_is_missing) = (None, false);
    Ok(Variable::new(array.layout.shape, facts.into(), strings))
}

/// Turns the metadata of strings into that of bytes in the same chunks, and returns their fill value.
fn take_strings(metadata: &mut Value) -> Option<String> {
    let is_string_codec = |codec: &Value| codec["id"] == STRING_CODEC || json::named(codec).0 == STRING_CODEC;
    let chains = ["/filters", "/codecs", "/codecs/0/configuration/codecs"];
    let chain = chains.into_iter().find(|at| metadata.pointer(at).is_some_and(|chain| is_string_codec(&chain[0])))?;
    metadata.pointer_mut(chain)?.as_array_mut()?.remove(0);
    metadata[if chain == "/filters" { "dtype" } else { "data_type" }] = "uint8".into();
    Some(std::mem::replace(&mut metadata["fill_value"], 0.into()).as_str().unwrap_or_default().into())
}

fn strings(array: &Stored, fill: &str) -> Result<Vec<String>, String> {
    let (layout, zarr): (_, &Zarr) = (&array.layout, array.zarr().expect("it was read as Zarr"));
    if layout.elements().max(layout.grain_bytes()) > MAX_STRINGS {
        return Err(format!("it is past the limit of {MAX_STRINGS} strings"));
    } else if layout.elements() * fill.len() as u64 > MAX_STRING_BYTES || !zarr.order.is_sorted() {
        return Err("strings in Fortran order, or with a long fill value, are not supported".into());
    }
    let mut all = vec![fill.to_owned(); layout.elements() as usize];
    let chunks = zarr.chunks(&array.path).map_err(|cause| cause.to_string())?;
    let buffer = || Buffer::new(MAX_STRING_BYTES).map_err(|cause| cause.to_string());
    let mut workspace = [buffer()?, buffer()?];
    let mut room = MAX_STRING_BYTES as usize;
    for (index, bounds) in cells(&layout.whole(), layout.grain()) {
        let Some(chunk) = chunks.locate(&index, bounds).map_err(|cause| cause.to_string())? else { continue };
        let corrupt = |why: &str| format!("the chunk {index:?} is corrupt, or the strings pass 32 MiB: {why}");
        let size = (chunk.extent.end - chunk.extent.start) as usize;
        let stored = workspace[0][..room].get_mut(..size).ok_or_else(|| corrupt("it is too long"))?;
        chunk.object.read_index(chunk.extent.start, stored).map_err(|cause| cause.to_string())?;
        let bytes = chunk.codecs.decode_within(&mut workspace, size, room).map_err(|why| corrupt(&why))?;
        room -= bytes.len();

        // The count of the strings, and then each after its length.
        let mut rest = bytes.get(4..).unwrap_or_default();
        for element in tiles(chunk.bounds, vec![1; index.len()]) {
            let text = next_string(&mut rest).ok_or_else(|| corrupt("it does not hold all its strings in UTF-8"))?;
            let mut axes = element.iter().zip(&layout.shape);
            let place = axes.try_fold(0, |at, (own, &length)| (own.start < length).then(|| at * length + own.start));
            if let Some(place) = place {
                all[place as usize] = text.into();
            }
        }
    }
    Ok(all)
}

fn next_string<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let length = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
    str::from_utf8(bytes.split_off(..length as usize)?).ok()
}
