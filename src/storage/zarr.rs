//! Zarr arrays, versions 2 and 3: how their chunks are named and encoded, and what they say of themselves.

mod consolidated;
mod group;
mod hierarchy;
mod listing;
mod multiscale;
pub mod ome;
mod outline;
mod plan;
mod reader;
mod record;
mod shard;
mod shard_writer;
mod stack;
mod types;
mod v2;
mod v3;
mod writer;

use std::{path::Path, sync::Arc};

pub use group::Group;
pub use hierarchy::Hierarchy;
use itertools::Itertools;

pub(super) use listing::list;
pub use multiscale::Multiscale;
pub use plan::Encoding;
pub(super) use record::complete_record;
use serde_json::Value;
use shard::Sharding;
use walkdir::WalkDir;

use super::{Codecs, Dtype, Layout, Location, Metadata, Stored, bytes::Listed, json, location::cause};
use crate::base::error::Error;

/// Where xarray keeps the dimension names of a Zarr 2 array.
pub(super) const DIMENSIONS: &str = "_ARRAY_DIMENSIONS";
const MAX_LISTED: usize = 20;
/// The metadata that an array or a group may have, in the order in which it is published.
pub(super) const NODE_FILES: [&str; 5] = [v2::ATTRIBUTES, v2::FILE, v2::GROUP, v3::FILE, v2::CONSOLIDATED];

#[derive(Clone, Debug)]
pub struct Zarr {
    version: Version,
    /// Whether chunk keys start with `c`.
    prefixed: bool,
    separator: &'static str,
    /// The axes within a chunk, from the slowest to the fastest.
    order: Vec<usize>,
    codecs: Codecs,
    sharding: Option<Sharding>,
    /// Whether an output stores chunks that hold only the fill value.
    writes_empty_chunks: bool,
    /// The fill value as the metadata spells it.
    fill_value: Value,
    metadata: Arc<Metadata>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Version {
    Two = 2,
    Three = 3,
}

/// What a folder is to Zarr.
#[derive(PartialEq)]
enum Node {
    Array(Version),
    Group(Version),
    Other,
}

/// Has a store fetch the metadata of these folders at once.
fn prefetch(folders: &[Location]) {
    let Some(first) = folders.first().filter(|first| first.is_remote()) else { return };
    let names = folders.iter().flat_map(|folder| NODE_FILES[..4].iter().map(|name| Path::join(folder, name)));
    first.store().prefetch(&names.collect_vec(), true);
}

/// Fails if the store does not say whether the metadata is there.
fn find_node(folder: &Location) -> Result<Node, String> {
    prefetch(std::slice::from_ref(folder));
    let has = |name| folder.join(name).is_file().map_err(|error| format!("{name}: {}", cause(error)));
    Ok(if has(v3::FILE)? {
        let is_group = outline::look_up(&folder.join(v3::FILE), "node_type").is_some_and(|found| found == "group");
        if is_group { Node::Group(Version::Three) } else { Node::Array(Version::Three) }
    } else if has(v2::FILE)? {
        Node::Array(Version::Two)
    } else if has(v2::GROUP)? {
        Node::Group(Version::Two)
    } else {
        Node::Other
    })
}

/// For a folder that is only near an input or an output, and to which the user may have no access.
fn node(folder: &Location) -> Node {
    find_node(folder).unwrap_or(Node::Other)
}

/// Whether a folder is a Zarr array or group.
pub fn is_node(folder: &Location) -> Result<bool, String> {
    Ok(find_node(folder)? != Node::Other)
}

pub fn inspect(folder: &Location) -> Result<Stored, String> {
    match find_node(folder)? {
        Node::Array(Version::Two) => v2::read(folder),
        Node::Array(Version::Three) => v3::read(folder),
        Node::Group(_) => Err(format!("this is a Zarr group, not an array; {}", list_arrays(folder))),
        Node::Other => Err("this folder is not a Zarr array: it has neither zarr.json nor .zarray".into()),
    }
}

fn list_arrays(group: &Location) -> String {
    let nodes = listing::nodes(group).flatten();
    let arrays = nodes.filter(|(_, node)| matches!(node, Node::Array(_))).take(MAX_LISTED + 1);
    let arrays = arrays.map(|(folder, _)| folder.display().to_string()).collect_vec();
    match arrays.len() {
        0 => "it holds no arrays".into(),
        1..=MAX_LISTED => format!("name one of its arrays: {}", arrays.join(", ")),
        _ => format!("name one of its arrays: {}, and more", arrays[..MAX_LISTED].join(", ")),
    }
}

/// Succeeds if a folder holds a Zarr array and nothing else, or a group as outcore wrote it. The error says what it is instead.
pub fn check_replaceable(folder: &Location) -> Result<(), String> {
    match node(folder) {
        Node::Array(Version::Two) => {}
        Node::Array(Version::Three)
            if json::read(&folder.join(v3::FILE)).is_ok_and(|found| found["node_type"] == "array") => {}
        Node::Group(_) => return record::check_as_written(folder),
        _ => return Err("a folder that is not a Zarr array".into()),
    }
    let belongs = |name: &str| {
        [v3::FILE, v2::FILE, v2::ATTRIBUTES, ".DS_Store"].contains(&name)
            || name.strip_prefix('c').unwrap_or(name).chars().all(|c| c == '.' || c.is_ascii_digit())
    };
    let refusal = |stranger: &Path| format!("a folder that also holds {}", stranger.display());
    if let Some(folder) = folder.local() {
        let mut entries = WalkDir::new(folder).min_depth(1).into_iter().flatten();
        let stranger = entries.find(|entry| !entry.file_name().to_str().is_some_and(belongs));
        return stranger.map_or(Ok(()), |stranger| Err(refusal(stranger.path())));
    }
    let check = &mut |Listed { key, .. }: Listed| match key.split('/').all(belongs) {
        true => Ok(()),
        false => Err(Error::Input(refusal(&folder.join(key)))),
    };
    folder.list(check).map_err(cause)
}

impl Zarr {
    /// Whether a folder is a Zarr group or would be made one, so that an array in it needs no `.zarr` in its name.
    pub fn is_group(folder: &Location) -> bool {
        Group::at(folder, Version::Three).is_some()
    }

    /// 2 or 3.
    pub fn format(&self) -> u64 {
        self.version as u64
    }

    pub(super) fn holds_group(folder: &Location) -> bool {
        matches!(node(folder), Node::Group(_))
    }

    fn layout(&self, shape: Vec<u64>, mut chunks: Vec<u64>, dtype: &Dtype) -> Result<Layout, String> {
        // Some writers give an empty axis empty chunks.
        chunks.iter_mut().zip(&shape).filter(|(_, length)| **length == 0).for_each(|(chunk, _)| *chunk = 1.max(*chunk));
        let compressed = !self.codecs.is_empty();
        let shards = self.sharding.as_ref().map(|sharding| sharding.shard(&chunks));
        Layout { chunks: Some(chunks), shards, compressed, ..Layout::flat(shape, dtype.size()) }.checked()
    }

    fn stored(self, path: &Location, shape: Vec<u64>, chunks: Vec<u64>, dtype: Dtype) -> Result<Stored, String> {
        Ok(Stored::new(path, self.layout(shape, chunks, &dtype)?, dtype, self.metadata.clone(), self))
    }

    fn fill(&self) -> &[u8] {
        self.metadata.fill.as_ref().expect("every Zarr array has one")
    }

    /// The key of the object that holds a chunk: its own, or its shard.
    fn key_of(&self, chunk: &[u64]) -> String {
        let index = self.sharding.as_ref().map_or_else(|| chunk.to_vec(), |sharding| sharding.shard_of(chunk));
        let key = self.prefixed.then(|| "c".to_owned()).into_iter().chain(index.iter().map(u64::to_string));
        let key = key.collect_vec().join(self.separator);
        if key.is_empty() { "0".into() } else { key }
    }
}

/// Dimension names as the metadata lists them. Whatever is not text leaves its axis without a name.
fn names_from(listed: &[Value]) -> Vec<Option<String>> {
    listed.iter().map(|name| name.as_str().map(Into::into)).collect()
}
