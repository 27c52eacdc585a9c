//! An array that is yet to be written, whatever its format.
//!
//! [`Planned`] holds the facts, which are all that a plan sees. A run has its [`ArrayTarget`] start the array somewhere
//! within a [`StagedOutput`](super::StagedOutput), which gives an [`ArrayWriter`].

use std::{any::Any, fmt::Debug, path::Path, sync::Arc};

use super::{
    Codecs, Compression, Conversion, Dtype, IoPool, Layout, Location, Losses, MemoryNeeds, Metadata, View, Zarr,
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
