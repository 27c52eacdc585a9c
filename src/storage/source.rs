//! An array that can be read, whatever its format.
//!
//! [`Stored`] holds the facts, which are all that a plan sees. Its [`ArraySource`] is opened only by a run, and gives
//! an [`ArrayReader`], which fills boxes. A format with chunks need only locate them: see [`super::chunked`].

use std::{
    any::Any,
    fmt::Debug,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::{Map, Value};

use super::{Buffer, Dtype, IoPool, Layout, Location, Packing, Region, Stamp, View, Zarr, json, volume, zarr};
use crate::base::error::Result;

const MAX_LOADED: u64 = 32 << 20;

#[derive(Clone, Debug)]
pub struct Stored {
    /// The file or folder that holds it.
    pub path: Location,
    pub layout: Layout,
    pub dtype: Dtype,
    pub metadata: Arc<Metadata>,
    pub source: Arc<dyn ArraySource>,
    /// The state of the metadata's files when they were read.
    pub stamp: Stamp,
}

/// What an array says of itself, in terms that all formats share.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    /// If there are any, an axis may still lack one.
    pub dimension_names: Option<Vec<Option<String>>>,
    pub attributes: Map<String, Value>,
    /// The element that stands wherever none was written, if the format has one.
    pub fill: Option<Vec<u8>>,
    /// Whether that element marks missing data, in place of the attribute `_FillValue`.
    pub fill_is_missing: bool,
}

/// What reading or writing an array takes of the memory cap, besides the scheme's buffers.
#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryNeeds {
    /// For the whole run, such as for an index of chunks. The plan adds the [`Metadata`].
    pub resident: u64,
    /// Each of the two buffers in which a chunk is decoded or encoded.
    pub workspace_buffer: u64,
    /// What a library allocates for itself while it works on one chunk.
    pub library: u64,
}

pub trait ArraySource: Any + Debug + Send + Sync {
    fn open<'a>(&'a self, array: &'a Stored) -> Result<Box<dyn ArrayReader + 'a>>;

    fn memory_needs(&self, _layout: &Layout) -> MemoryNeeds {
        MemoryNeeds::default()
    }

    /// The files and folders that hold it, which a run must not write to. `path` is the array's.
    fn paths(&self, path: &Path) -> Vec<PathBuf> {
        vec![path.into()]
    }

    /// A stamp that changes if the facts may have. `path` is the array's.
    fn stamp_metadata(&self, path: &Location) -> Stamp {
        Stamp::of_metadata(path)
    }

    /// A stamp that changes if any element may have.
    fn stamp_contents(&self, path: &Location, is_interrupted: &dyn Fn() -> bool) -> Result<Stamp> {
        path.store().forget(path);
        Stamp::of_contents(path, is_interrupted)
    }
}

/// Several threads call it at once, each with a view of its own.
pub trait ArrayReader: Sync {
    /// Fills a view with its box of the array, and returns how many stored bytes that took.
    fn read(&self, view: View, pool: &IoPool) -> Result<u64>;

    /// Where a region starts in a file, if a buffer that is aligned with that could be filled without a copy.
    fn file_offset(&self, _region: &Region) -> Option<u64> {
        None
    }

    /// Whether the array has chunks, and none that was asked for was there.
    fn found_no_chunk(&self) -> bool {
        false
    }

    /// Fills the start of a buffer with a region, and leaves the rest of the buffer undefined.
    fn read_into(&self, buffer: &mut Buffer, region: &Region, itemsize: u64, pool: &IoPool) -> Result<u64> {
        buffer.align_with(self.file_offset(region).unwrap_or(0));
        self.read(View::new(buffer, region, itemsize), pool)
    }
}

impl Stored {
    pub fn new(
        path: &Location,
        layout: Layout,
        dtype: Dtype,
        metadata: Arc<Metadata>,
        source: impl ArraySource,
    ) -> Self {
        let stamp = source.stamp_metadata(path);
        Self { path: path.clone(), layout, dtype, metadata, source: Arc::new(source), stamp }
    }

    /// Reads the metadata of a Zarr array, and none of its elements.
    pub fn of_zarr(path: &Location) -> Result<Self, String> {
        let before = Stamp::of_metadata(path);
        let mut found = zarr::inspect(path).map_err(|why| format!("{}: {why}", path.display()))?;
        if Stamp::of_metadata(path) != before {
            // The facts may be of the old files and the stamp of the new, so it must match neither.
            found.stamp = Stamp::default();
        }
        Ok(found)
    }

    pub fn open(&self) -> Result<Box<dyn ArrayReader + '_>> {
        self.source.open(self)
    }

    /// Reads a few elements on this thread while a job is planned, such as those of a coordinate.
    pub fn load(&self, region: &Region) -> Result<Vec<u8>, String> {
        let size = volume(region) * self.layout.itemsize;
        if size.max(self.layout.grain_bytes()) > MAX_LOADED {
            return Err(format!("{}: a coordinate or its chunk is past the limit of 32 MiB", self.path.display()));
        }
        self.load_sample(region)
    }

    /// The same from chunks of any size.
    pub fn load_sample(&self, region: &Region) -> Result<Vec<u8>, String> {
        let mut bytes = vec![0; (volume(region) * self.layout.itemsize) as usize];
        let pool = IoPool::on_this_thread(self.source.memory_needs(&self.layout).workspace_buffer);
        let read = pool.and_then(|pool| self.open()?.read(View::new(&mut bytes, region, self.layout.itemsize), &pool));
        read.map(|_| bytes).map_err(|cause| cause.to_string())
    }

    /// All the elements, which must be whole numbers, in an integer type or not.
    pub fn load_integers(&self) -> Result<Vec<i64>, String> {
        let stored = self.dtype.number().ok_or_else(|| format!("these are {}, not whole numbers", self.dtype))?;
        let packing = self.packing()?;
        if packing.as_ref().is_some_and(Packing::rescales) {
            return Err("these values are scaled, and whole numbers are needed".into());
        }
        let (read_as, missing) = packing.map_or((stored, Vec::new()), |packing| (packing.read_as, packing.missing));
        let dtype = Dtype::of(read_as).in_order(self.dtype.big_endian);
        let whole = |(index, element)| match dtype.load(element) {
            value if missing.contains(&value.float()) => Err(format!("the value at {index} is missing")),
            value if value.float().fract() == 0.0 && i64::try_from(value.int()).is_ok() => Ok(value.int() as i64),
            value => Err(format!("the value at {index} is {}, not a whole number that fits int64", value.float())),
        };
        self.load(&self.layout.whole())?.chunks(dtype.size() as usize).enumerate().map(whole).collect()
    }

    pub fn memory_needs(&self) -> MemoryNeeds {
        self.source.memory_needs(&self.layout).with(&self.metadata)
    }

    /// What only Zarr knows, for an output that takes after it.
    pub fn zarr(&self) -> Option<&Zarr> {
        (&*self.source as &dyn Any).downcast_ref()
    }
}

impl MemoryNeeds {
    /// Adds an upper estimate of the memory that metadata takes, which attributes can make large.
    pub(super) fn with(self, metadata: &Metadata) -> Self {
        let attributes: usize = metadata.attributes.iter().map(|(key, value)| key.len() + json::weight(value)).sum();
        let bytes = attributes + metadata.fill.as_ref().map_or(0, Vec::len);
        Self { resident: self.resident + Buffer::footprint(bytes as u128) as u64, ..self }
    }
}
