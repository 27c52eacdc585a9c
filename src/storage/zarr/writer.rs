//! Zarr as a target: an object for each chunk, in C order, and the metadata last.

use std::{
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
};

use super::{Version, Zarr, json, v2, v3};
use crate::{
    base::error::{Error, Result},
    storage::{
        ArrayTarget, ArrayWriter, IoPool, Layout, MemoryNeeds, Planned, Region, View,
        bytes::{WriteStore, local::Folder},
        chunked::for_each_chunk,
        dense::DenseBlock,
    },
};

impl ArrayTarget for Zarr {
    fn create<'a>(&'a self, array: &'a Planned, staged: &Path) -> Result<Box<dyn ArrayWriter + 'a>> {
        let store = Box::new(Folder::create(staged)?);
        Ok(Box::new(Writer { zarr: self, array, store, objects: AtomicU64::new(0), bytes: AtomicU64::new(0) }))
    }

    fn memory_needs(&self, layout: &Layout) -> MemoryNeeds {
        self.codecs.memory_needs(layout.grain_bytes(), true)
    }
}

struct Writer<'a> {
    zarr: &'a Zarr,
    array: &'a Planned,
    store: Box<dyn WriteStore>,
    /// What has been put in the store.
    objects: AtomicU64,
    bytes: AtomicU64,
}

impl Writer<'_> {
    /// Returns the bytes stored.
    fn write_chunk(&self, index: &[u64], bounds: Region, mut view: View, pool: &IoPool) -> Result<u64> {
        let (key, size, padding) = (self.zarr.key_of(index), self.array.layout.grain_bytes(), self.zarr.fill());
        if self.zarr.codecs.is_empty() {
            let block = DenseBlock { offset: 0, bounds };
            self.store
                .put_in_parts(&key, size, &mut |file| block.write(file, &block.bounds, &mut view, padding, pool))?;
            return Ok(self.count(size));
        }
        let mut workspace = pool.workspace();
        workspace.iter_mut().for_each(|buffer| buffer.align_with(0));
        view.copy_to(&bounds, &mut workspace[0][..size as usize], padding);
        let encoded = self.zarr.codecs.encode(&mut workspace, size as usize);
        self.put(&key, encoded.map_err(|why| Error::Stopped(format!("{}: {why}", self.array.path.display())))?)
    }

    fn put(&self, key: &str, bytes: &[u8]) -> Result<u64> {
        self.store.put(key, bytes)?;
        Ok(self.count(bytes.len() as u64))
    }

    fn count(&self, bytes: u64) -> u64 {
        self.objects.fetch_add(1, Ordering::Relaxed);
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
        bytes
    }
}

impl ArrayWriter for Writer<'_> {
    fn write(&self, view: View, pool: &IoPool) -> Result<u64> {
        for_each_chunk(&self.array.layout, view, pool, |index, bounds, part| {
            self.write_chunk(index, bounds, part, pool)
        })
    }

    fn write_metadata(&self) -> Result<()> {
        let files = match self.zarr.version {
            Version::Two => v2::metadata(self.zarr, self.array),
            Version::Three => v3::metadata(self.zarr, self.array),
        };
        files.iter().try_for_each(|(key, contents)| self.put(key, json::text(contents).as_bytes()).map(drop))
    }

    fn sync(&self) -> Result<()> {
        self.store.sync()
    }

    fn is_intact(&self) -> bool {
        let (mut objects, mut bytes) = (0, 0);
        let listed = self.store.list(&mut |_, size| {
            objects += 1;
            bytes += size;
        });
        listed.is_ok() && objects == self.objects.load(Ordering::Relaxed) && bytes == self.bytes.load(Ordering::Relaxed)
    }
}
