//! Arrays that belong to the program in which outcore is embedded, and are read by calling back into it.

use std::{
    fmt::{self, Debug},
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    ArrayReader, ArraySource, Contents, Dataset, Dtype, IoPool, Layout, Location, MemoryNeeds, Metadata, Region, Stamp,
    Stored, Variable, View, dataset::child, json, lengths, volume,
};
use crate::base::error::{Error, Result};

/// One call asks for about this much, or for one chunk if that is more.
const PIECE_BYTES: u64 = 1 << 20;
/// The owner may hold a piece as it is stored, as it is decoded, and in C order.
const COPIES_OF_A_PIECE: u64 = 3;

/// The owner of some arrays. Several threads call it at once.
pub trait Owner: Send + Sync {
    /// Hands `receive` a box of a variable, dense and in C order.
    fn read(&self, variable: &str, region: &Region, receive: &mut (dyn FnMut(&[u8]) + Send)) -> Result<()>;
}

/// A [`Dataset`], as its owner describes it.
#[derive(Deserialize)]
struct Listing {
    groups: IndexMap<String, Map<String, Value>>,
    variables: IndexMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    shape: Vec<u64>,
    /// As in the header of a `.npy` file.
    descr: Value,
    chunks: Option<Vec<u64>>,
    dims: Option<Vec<Option<String>>>,
    attributes: Map<String, Value>,
    fill: Option<Vec<u8>>,
    #[serde(default)]
    fill_is_missing: bool,
    /// All the elements, if they are strings of any length.
    strings: Option<Vec<String>>,
}

#[derive(Clone)]
struct Source {
    owner: Arc<dyn Owner>,
    variable: String,
    files: Arc<[PathBuf]>,
}

impl Dataset {
    /// `key` stands in for a path. `listing` is JSON as Python writes it. `files` are those that the owner reads,
    /// which a run must not write to.
    pub fn foreign(key: &str, listing: &str, files: &[PathBuf], owner: Arc<dyn Owner>) -> Result<Self, String> {
        let listing = json::parse(listing.as_bytes()).and_then(serde_json::from_value);
        let Listing { groups, variables } = listing.map_err(|cause| cause.to_string())?;
        let files: Arc<[PathBuf]> = files.into();
        let variable = |(name, entry): (String, Entry)| {
            let source = Source { owner: owner.clone(), variable: name.clone(), files: files.clone() };
            let path = format!("<{}>", child(key, &name).trim_end_matches('/'));
            (name, entry.into_variable(path.as_ref(), source))
        };
        Ok(Self { groups, variables: variables.into_iter().map(variable).collect(), notes: Vec::new() })
    }
}

impl Entry {
    fn into_variable(self, path: &Path, source: Source) -> Variable {
        let Self { shape, descr, chunks, dims, attributes, fill, fill_is_missing, strings } = self;
        let metadata = Arc::new(Metadata { dimension_names: dims, attributes, fill, fill_is_missing });
        let array = || {
            let dtype = Dtype::from_descr(&descr)?;
            let layout = Layout { compressed: chunks.is_some(), chunks, ..Layout::flat(shape.clone(), dtype.size()) };
            Ok(Stored::new(&path.into(), layout.checked()?, dtype, metadata.clone(), source))
        };
        let contents = match strings {
            Some(strings) => Contents::Strings(strings),
            None => array().map_or_else(Contents::Unreadable, |array| Contents::Array(array.into())),
        };
        Variable::new(shape, metadata, contents)
    }
}

impl Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the foreign array `{}`", self.variable)
    }
}

impl ArraySource for Source {
    fn open<'a>(&'a self, array: &'a Stored) -> Result<Box<dyn ArrayReader + 'a>> {
        Ok(Box::new(Reader { source: self, layout: &array.layout }))
    }

    fn memory_needs(&self, layout: &Layout) -> MemoryNeeds {
        let piece = PIECE_BYTES.min(layout.bytes()).max(layout.grain_bytes()).max(layout.itemsize);
        MemoryNeeds { library: piece.saturating_mul(COPIES_OF_A_PIECE), ..MemoryNeeds::default() }
    }

    fn paths(&self, _path: &Path) -> Vec<PathBuf> {
        self.files.to_vec()
    }

    // Only the owner could tell whether its array has changed.
    fn stamp_metadata(&self, _path: &Location) -> Stamp {
        Stamp::default()
    }

    fn stamp_contents(&self, _path: &Location, _is_interrupted: &dyn Fn() -> bool) -> Result<Stamp> {
        Ok(Stamp::default())
    }
}

struct Reader<'a> {
    source: &'a Source,
    layout: &'a Layout,
}

impl ArrayReader for Reader<'_> {
    fn read(&self, view: View, pool: &IoPool) -> Result<u64> {
        let grid = grid_of_pieces(self.layout, view.region());
        pool.share_coding(view.into_cells(grid), |(_, mut piece)| {
            let region = piece.region().clone();
            let (bytes, mut is_filled) = (volume(&region) * piece.itemsize(), false);
            self.source.owner.read(&self.source.variable, &region, &mut |elements| {
                is_filled = elements.len() as u64 == bytes;
                if is_filled {
                    piece.copy_from(&region, elements);
                }
            })?;
            let misfit = || Error::Bug(format!("{:?} did not give {bytes} bytes for {region:?}", self.source));
            is_filled.then_some(bytes).ok_or_else(misfit)
        })
    }
}

/// A grid of whole chunks that cuts a region into pieces, on its slowest axes first.
fn grid_of_pieces(layout: &Layout, region: &Region) -> Vec<u64> {
    let (mut grid, sides) = (layout.grain(), lengths(region));
    let mut piece: Vec<u64> = grid.iter().zip(&sides).map(|(&chunk, &side)| chunk.min(side).max(1)).collect();
    for axis in (0..grid.len()).rev() {
        let times = (PIECE_BYTES / (piece.iter().product::<u64>() * layout.itemsize)).max(1);
        if piece[axis] * times < sides[axis] {
            grid[axis] *= times;
            break;
        }
        (grid[axis], piece[axis]) = (layout.shape[axis].max(1), sides[axis].max(1));
    }
    grid
}
