//! The output of a problem, as it is planned before anything is written.

use std::path::{Path, PathBuf};

use super::Array;
use crate::{
    base::error::Result,
    input::Document,
    storage::{Dtype, Layout, Planned, Values, Zarr},
};

/// The size of the chunks that a Zarr output gets when nothing suggests any.
const DEFAULT_CHUNK_BYTES: u64 = 4 << 20;

pub struct Wanted<'a> {
    /// The problem's `output`.
    pub path: Option<&'a str>,
    /// The problem's `chunks`.
    pub chunks: Option<Vec<u64>>,
    pub shape: Vec<u64>,
    pub dtype: Dtype,
    /// The input that gives the format's version, the compressor, the attributes and the default chunks.
    pub like: &'a Array,
    /// The output's axis `i` is the axis `axes[i]` of `like`.
    pub axes: Option<&'a [usize]>,
    pub values: Values,
}

#[derive(Clone, Debug)]
pub struct Target {
    pub layout: Layout,
    /// The path as the problem gives it. Without one, the output can only be planned.
    pub(super) written: Option<String>,
    pub(super) planned: Planned,
    /// What the output lacks of its input.
    pub notes: Vec<String>,
}

impl Target {
    pub fn plan(document: &Document, wanted: Wanted) -> Result<Self> {
        let Wanted { path: written, chunks, shape, dtype, like, axes, values } = wanted;
        let path: PathBuf = written.map(|written| document.path(written).components().collect()).unwrap_or_default();
        let chunked = match written {
            Some(_) => names_zarr(&path).map_err(|why| document.error("output", why))?,
            None => chunks.is_some() || like.layout.chunks.is_some(),
        };
        if chunks.is_some() && !chunked {
            return Err(document.error("chunks", "a .npy output has no chunks: drop them, or end `output` in .zarr"));
        }
        let key = if chunks.is_some() { "chunks" } else { "output" };
        let refuse = |why| document.error(key, why);
        let flat = Layout::flat(shape, dtype.size()).checked().map_err(refuse)?;
        let planned = if chunked {
            let axes = axes.map_or_else(|| (0..flat.shape.len()).collect(), <[usize]>::to_vec);
            let inherited = like.layout.chunks.as_ref().filter(|own| own.len() == axes.len());
            let inherited = inherited.map(|own| axes.iter().map(|&axis| own[axis]).collect());
            let chunks = chunks.or(inherited).unwrap_or_else(|| default_chunks(&flat));
            let layout = Layout { chunks: Some(chunks), ..flat }.checked().map_err(refuse)?;
            Zarr::derive(&path, layout, dtype, like.stored.as_ref(), &axes, values).map_err(refuse)?
        } else {
            Planned::npy(path, flat, dtype)
        };
        let notes = losses(document, like, &planned, values);
        Ok(Self { layout: planned.layout.clone(), written: written.map(Into::into), planned, notes })
    }
}

fn losses(document: &Document, input: &Array, output: &Planned, values: Values) -> Vec<String> {
    let Some(source) = &input.stored else { return Vec::new() };
    let (key, mut notes) = (&input.key, Vec::new());
    if output.zarr().is_none() {
        let is_packed = input.packing(document).is_ok_and(|found| found.is_some_and(|found| found.changes_values()));
        if is_packed && values == Values::Copied {
            notes.push(format!("`{key}` is packed or masked, and a .npy file has no attributes to say so"));
        }
        return notes;
    }
    if source.zarr().is_some_and(Zarr::is_sharded) {
        notes.push(format!("`{key}` has shards, and the output has none: each chunk is a file"));
    }
    let outdated = source.metadata.outdated_attributes(values);
    if !outdated.is_empty() {
        notes.push(format!("these attributes no longer hold, and the output drops them: {}", outdated.join(", ")));
    }
    notes
}

/// Whether a path names a Zarr array rather than a `.npy` file.
fn names_zarr(path: &Path) -> Result<bool, &'static str> {
    let ends_in = |path: &Path, extension| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
    match path.parent() {
        _ if ends_in(path, "npy") => Ok(false),
        _ if ends_in(path, "zarr") => Ok(true),
        Some(folder) if ends_in(folder, "zarr") || Zarr::is_group(folder) => Ok(true),
        _ => Err("the name must end in .npy or .zarr, or be inside a Zarr group"),
    }
}

/// Whole lines, then whole planes and so on, as far as they fit.
fn default_chunks(layout: &Layout) -> Vec<u64> {
    let mut room = DEFAULT_CHUNK_BYTES / layout.itemsize;
    let mut chunks = layout.shape.clone();
    for length in chunks.iter_mut().rev() {
        // Equal pieces leave the least padding in the last one.
        *length = length.div_ceil(length.div_ceil(room.max(1)).max(1)).max(1);
        room /= *length;
    }
    chunks
}
