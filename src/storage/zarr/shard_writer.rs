//! Builds shards a chunk at a time, in any order and with nothing held in memory.
//!
//! A shard starts as an index in which every chunk is missing. Each chunk is appended, and entered in the index.
//! The index gets its checksum last, and no reader accepts the shard before that.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    io,
    sync::Mutex,
};

use super::shard::{ENTRY, INDEX_PIECE, Sharding, index_checksum};
use crate::{
    base::error::{Error, Result},
    storage::{
        Layout,
        bytes::{Growing, Object, WriteAt, WriteStore},
        codec::checksum::Checksum,
    },
};

/// Enough that threads with different shards seldom share a lock.
const LOCKS: usize = 32;
/// Shards that are begun while so many are unfinished stay staged until the end.
const MOST_TRACKED: usize = 8192;

pub struct ShardWriter<'a> {
    sharding: &'a Sharding,
    /// One is held while a shard grows.
    locks: [Mutex<()>; LOCKS],
    hasher: RandomState,
    /// For each unfinished shard on its way to a bucket: the chunks that are done, and the bytes that they took.
    progress: Mutex<HashMap<String, (u64, u64)>>,
}

impl<'a> ShardWriter<'a> {
    pub fn new(sharding: &'a Sharding) -> Self {
        Self {
            sharding,
            locks: [const { Mutex::new(()) }; LOCKS],
            hasher: RandomState::new(),
            progress: Mutex::default(),
        }
    }

    /// The bytes of a shard before its first chunk.
    pub fn index_bytes(&self) -> u64 {
        self.sharding.entries() * ENTRY + Checksum::BYTES as u64
    }

    /// Adds a chunk of `size` bytes, which `write` puts at the offset that it is given. Returns whether that began the shard.
    pub fn append(
        &self,
        store: &dyn WriteStore,
        key: &str,
        chunk: &[u64],
        size: u64,
        write: &mut dyn FnMut(&dyn WriteAt, u64) -> io::Result<()>,
    ) -> Result<bool> {
        let (path, shard) = store.open_growing(key)?;
        let mut append = || {
            let offset = self.make_room(key, &*shard, size)?;
            write(&*shard, offset)?;
            let entry = [offset, size].map(u64::to_le_bytes);
            shard.write_at(self.sharding.position(chunk) * ENTRY, entry.as_flattened())?;
            io::Result::Ok(offset == self.index_bytes())
        };
        append().map_err(|cause| Error::io(&path, cause))
    }

    /// Returns where the room starts.
    fn make_room(&self, key: &str, shard: &dyn Growing, size: u64) -> io::Result<u64> {
        let _turn = self.locks[self.hasher.hash_one(key) as usize % LOCKS].lock().expect("no holder panics");
        if shard.size()? == 0 {
            let missing = [u8::MAX; INDEX_PIECE];
            for at in (0..self.index_bytes()).step_by(INDEX_PIECE) {
                shard.write_at(at, &missing[..INDEX_PIECE.min((self.index_bytes() - at) as usize)])?;
            }
        }
        let end = shard.size()?;
        shard.grow_to(end + size).map(|()| end)
    }

    /// Counts a chunk that took `size` bytes, or none if it was empty. After a shard's last, seals and closes it.
    pub fn close_if_complete(
        &self,
        store: &dyn WriteStore,
        key: &str,
        chunk: &[u64],
        size: u64,
        layout: &Layout,
    ) -> Result<()> {
        let chunks = layout.shape.iter().zip(layout.grain()).map(|(length, side)| length.div_ceil(side));
        let expected = self.sharding.chunks_within(&self.sharding.shard_of(chunk), chunks);
        let mut progress = self.progress.lock().expect("no holder panics");
        let (done, bytes) = progress.remove(key).unwrap_or_default();
        let (done, bytes) = (done + 1, bytes + size);
        if done < expected && progress.len() < MOST_TRACKED {
            progress.insert(key.into(), (done, bytes));
        }
        drop(progress);
        if done == expected && bytes > 0 {
            self.seal(store, key, self.index_bytes() + bytes)?;
            store.close(key)?;
        }
        Ok(())
    }

    /// Writes the checksum of every staged shard. Nothing else may be staged yet.
    pub fn seal_all(&self, store: &dyn WriteStore) -> Result<()> {
        let mut sealed = Ok(());
        store.list(&mut |key, size| {
            if sealed.is_ok() {
                sealed = self.seal(store, key, size);
            }
        })?;
        sealed
    }

    fn seal(&self, store: &dyn WriteStore, key: &str, size: u64) -> Result<()> {
        let length = self.sharding.entries() * ENTRY;
        let (path, shard) = store.open_growing(key)?;
        let sum = index_checksum(&Object { path: path.clone(), size, bytes: shard.clone() }, 0, length)?;
        shard.write_at(length, &sum.to_le_bytes()).map_err(|cause| Error::io(&path, cause))
    }
}
