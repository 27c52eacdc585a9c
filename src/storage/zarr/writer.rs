//! Zarr as a target: an object for each chunk or shard, in C order, and the metadata last.

use std::{
    io,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use super::{Version, Zarr, shard_writer::ShardWriter, v2, v3};
use crate::{
    base::error::{Error, Result},
    storage::{
        ArrayTarget, ArrayWriter, Codecs, Compression, IoPool, Layout, Losses, MemoryNeeds, Planned, Region, View,
        bytes::{WriteAt, WriteStore},
        chunked::for_each_chunk,
        dense::DenseBlock,
        json,
        outgoing::{Converter, Outgoing},
    },
};

impl ArrayTarget for Zarr {
    fn create<'a>(&'a self, array: &'a Planned, staged: &Path) -> Result<Box<dyn ArrayWriter + 'a>> {
        Ok(Box::new(Writer {
            zarr: self,
            array,
            store: array.path.stage(staged)?,
            shards: self.sharding.as_ref().map(ShardWriter::new),
            converter: Converter::new(array.conversion.clone()),
            objects: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
        }))
    }

    fn memory_needs(&self, layout: &Layout) -> MemoryNeeds {
        self.codecs.memory_needs(layout.grain_bytes(), true)
    }

    fn codecs(&self) -> Option<&Codecs> {
        Some(&self.codecs)
    }

    fn recompressed(&self, array: &Planned, compression: &Compression) -> Result<Arc<dyn ArrayTarget>, String> {
        let codecs = compression.codecs(&array.dtype, self.version)?;
        if codecs.is_empty() || compression.is_auto() {
            return Err("name zstd, gzip or blosc here".into());
        }
        codecs.check_size(array.layout.grain_bytes())?;
        Ok(Arc::new(Self { codecs, ..self.clone() }))
    }
}

struct Writer<'a> {
    zarr: &'a Zarr,
    array: &'a Planned,
    store: Box<dyn WriteStore>,
    shards: Option<ShardWriter<'a>>,
    converter: Converter,
    /// What has been put in the store.
    objects: AtomicU64,
    bytes: AtomicU64,
}

impl Writer<'_> {
    /// Returns the bytes stored.
    fn write_chunk(&self, index: &[u64], bounds: Region, view: View, pool: &IoPool) -> Result<u64> {
        let mut chunk = Outgoing { view, converter: &self.converter, fill: self.zarr.fill() };
        if !self.zarr.writes_empty_chunks && chunk.is_all_fill() {
            return Ok(0);
        }
        let (key, size) = (self.zarr.key_of(index), self.array.layout.grain_bytes());
        if self.zarr.codecs.is_empty() {
            let mut write = |file: &dyn WriteAt, offset| {
                DenseBlock { offset, bounds: bounds.clone() }.write(file, &bounds, &mut chunk, pool)
            };
            if let Some(shards) = &self.shards {
                return self.append(shards, &key, index, size, &mut write);
            }
            self.store.put_in_parts(&key, size, &mut |file| write(file, 0))?;
            return Ok(self.count(size));
        }
        let mut workspace = pool.workspace();
        workspace.iter_mut().for_each(|buffer| buffer.align_with(0));
        let turn = pool.codec_permit();
        let encoded = if let Some(elements) = chunk.contiguous(&bounds) {
            self.zarr.codecs.encode_from(elements, &mut workspace)
        } else {
            chunk.copy_to(&bounds, &mut workspace[0][..size as usize]);
            self.zarr.codecs.encode(&mut workspace, size as usize)
        };
        drop(turn);
        let encoded = encoded.map_err(|why| Error::Stopped(format!("{}: {why}", self.array.path.display())))?;
        match &self.shards {
            Some(shards) => {
                self.append(shards, &key, index, encoded.len() as u64, &mut |file, at| file.write_at(at, encoded))
            }
            None => self.put(&key, encoded),
        }
    }

    fn append(
        &self,
        shards: &ShardWriter,
        key: &str,
        index: &[u64],
        size: u64,
        write: &mut dyn FnMut(&dyn WriteAt, u64) -> io::Result<()>,
    ) -> Result<u64> {
        if shards.append(&*self.store, key, index, size, write)? {
            self.count(shards.index_bytes());
        }
        self.bytes.fetch_add(size, Ordering::Relaxed);
        Ok(size)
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
            let size = self.write_chunk(index, bounds, part, pool)?;
            if let Some(shards) = self.shards.as_ref().filter(|_| self.array.path.is_remote()) {
                shards.close_if_complete(&*self.store, &self.zarr.key_of(index), index, size, &self.array.layout)?;
            }
            Ok(size)
        })
    }

    fn seal(&self) -> Result<()> {
        self.store.flush()?;
        self.shards.iter().try_for_each(|shards| shards.seal_all(&*self.store))
    }

    fn write_metadata(&self) -> Result<()> {
        self.seal()?;
        let files = match self.zarr.version {
            Version::Two => v2::metadata(self.zarr, self.array),
            Version::Three => v3::metadata(self.zarr, self.array),
        };
        for (key, contents) in &files {
            let text = json::text(contents);
            self.store.put_metadata(key, text.as_bytes())?;
            self.count(text.len() as u64);
        }
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        self.store.sync()
    }

    fn is_intact(&self) -> bool {
        let (mut objects, mut bytes) = self.store.sent();
        let listed = self.store.list(&mut |_, size| {
            objects += 1;
            bytes += size;
        });
        listed.is_ok() && objects == self.objects.load(Ordering::Relaxed) && bytes == self.bytes.load(Ordering::Relaxed)
    }

    fn losses(&self) -> Losses {
        self.converter.losses()
    }
}
