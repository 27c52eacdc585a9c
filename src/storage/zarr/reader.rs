//! Zarr as a source: a chunk is an object of its own, or a part of a shard.

use super::{Zarr, shard::Shards};
use crate::{
    base::error::Result,
    storage::{
        ArrayReader, ArraySource, Layout, Location, MemoryNeeds, Region, Stored,
        bytes::ReadStore,
        chunked::{ChunkLocator, ChunkReader, StoredChunk},
    },
};

impl ArraySource for Zarr {
    fn open<'a>(&'a self, array: &'a Stored) -> Result<Box<dyn ArrayReader + 'a>> {
        Ok(Box::new(ChunkReader::new(self.chunks(&array.path)?, &array.layout)))
    }

    fn memory_needs(&self, layout: &Layout) -> MemoryNeeds {
        self.codecs.memory_needs(layout.grain_bytes(), false)
    }
}

impl Zarr {
    pub(super) fn chunks(&self, folder: &Location) -> Result<impl ChunkLocator + use<'_>> {
        Ok(Chunks { zarr: self, store: folder.folder()?, shards: Shards::default() })
    }
}

struct Chunks<'a> {
    zarr: &'a Zarr,
    store: Box<dyn ReadStore>,
    shards: Shards,
}

impl ChunkLocator for Chunks<'_> {
    fn locate(&self, index: &[u64], bounds: Region) -> Result<Option<StoredChunk<'_>>> {
        let Zarr { sharding, codecs, order, .. } = self.zarr;
        let key = self.zarr.key_of(index);
        let found = if sharding.is_some() { self.store.get_for_ranges(&key) } else { self.store.get(&key) };
        let Some(object) = found? else { return Ok(None) };
        let extent = match sharding {
            Some(sharding) => self.shards.look_up(sharding, &object, index)?,
            None => Some(0..object.size),
        };
        Ok(extent.map(|extent| StoredChunk { object, extent, codecs, bounds, order }))
    }

    fn fill(&self) -> &[u8] {
        self.zarr.fill()
    }
}
