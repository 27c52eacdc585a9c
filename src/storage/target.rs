//! An array that is yet to be written, whatever its format.
//!
//! [`Planned`] holds the facts, which are all that a plan sees. A run has its [`ArrayTarget`] start the array somewhere
//! within a [`StagedOutput`](super::StagedOutput), which gives an [`ArrayWriter`].

use std::{any::Any, fmt::Debug, path::Path, sync::Arc};

use super::{
    Codecs, Compression, Conversion, Dtype, Hierarchy, IoPool, Layout, Location, Losses, MemoryNeeds, Metadata, View,
    Zarr,
};
use crate::base::error::Result;

#[derive(Clone, Debug)]
pub struct Planned {
    /// Where it will be once it is published.
    pub path: Location,
    pub layout: Layout,
    pub dtype: Dtype,
    pub metadata: Arc<Metadata>,
    /// From the type of the views that are written, if that is not `dtype`.
    pub conversion: Option<Conversion>,
    pub target: Arc<dyn ArrayTarget>,
}

pub trait ArrayTarget: Any + Debug + Send + Sync {
    /// Starts the array at `staged`, where nothing is yet.
    fn create<'a>(&'a self, array: &'a Planned, staged: &Path) -> Result<Box<dyn ArrayWriter + 'a>>;

    /// Opens an array that is one file, and that [`Self::create`] has made, to write more of it.
    fn reopen<'a>(&'a self, _array: &'a Planned, _staged: &Path) -> Option<Result<Box<dyn ArrayWriter + 'a>>> {
        None
    }

    /// The group around its arrays, if it is several.
    fn group(&self) -> Option<&Hierarchy> {
        None
    }

    fn memory_needs(&self, _layout: &Layout) -> MemoryNeeds {
        MemoryNeeds::default()
    }

    /// Those of its chunks, if it has any.
    fn codecs(&self) -> Option<&Codecs> {
        None
    }

    /// The same with another compressor.
    fn recompressed(&self, _array: &Planned, _compression: &Compression) -> Result<Arc<dyn ArrayTarget>, String> {
        Err("only Zarr has a compressor".into())
    }
}

/// Several threads call [`Self::write`] at once. The other methods follow, in order, when all writes are done.
pub trait ArrayWriter: Sync {
    /// Stores a view, which covers whole chunks and is left as it was. Returns how many stored bytes that made.
    fn write(&self, view: View, pool: &IoPool) -> Result<u64>;

    /// Completes the files that grow as they are written, which are shards. Writing the metadata does that too.
    fn seal(&self) -> Result<()> {
        Ok(())
    }

    /// Until this is done, no reader takes the files for an array.
    fn write_metadata(&self) -> Result<()>;

    /// Waits until all that was written would outlast a crash.
    fn sync(&self) -> Result<()>;

    /// Whether the files are still the ones that this writer made, at the sizes that it gave them.
    fn is_intact(&self) -> bool;

    /// What the conversion could not keep.
    fn losses(&self) -> Losses;
}

impl Planned {
    pub fn create(&self, staged: &Path) -> Result<Box<dyn ArrayWriter + '_>> {
        self.target.create(self, staged)
    }

    /// Whether the parts of a job fill one file, where otherwise each writes files of its own.
    pub fn is_one_file(&self) -> bool {
        self.layout.chunks.is_none()
    }

    /// Opens that one file, or starts an array for a part's own.
    pub fn open_for_part(&self, path: &Path) -> Result<Box<dyn ArrayWriter + '_>> {
        self.target.reopen(self, path).unwrap_or_else(|| self.create(path))
    }

    pub fn memory_needs(&self) -> MemoryNeeds {
        self.target.memory_needs(&self.layout).with(&self.metadata)
    }

    /// An array that is compressed, with another compressor.
    pub fn recompressed(&self, compression: &Compression) -> Result<Self, String> {
        Ok(Self { target: self.target.recompressed(self, compression)?, ..self.clone() })
    }

    pub fn zarr(&self) -> Option<&Zarr> {
        (&*self.target as &dyn Any).downcast_ref()
    }
}
