//! Remembers a bounded amount of metadata, since formats read it a few bytes at a time and each request is slow.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard},
};

use bytes::Bytes;
use indexmap::IndexMap;
use object_store::ObjectMeta;

/// Metadata is fetched in blocks of this size.
pub const BLOCK_BYTES: u64 = 64 << 10;
const MOST_BYTES: usize = 2 << 20;
const MOST_BLOCKS: usize = 1024;
const MOST_NAMES: usize = 2048;

/// One state of an object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Version {
    pub size: u64,
    /// Its ETag, or else its time.
    pub tag: String,
}

impl Version {
    /// Some stores answer for a folder with an empty object.
    pub fn is_file(&self) -> bool {
        self.size > 0
    }
}

impl From<&ObjectMeta> for Version {
    fn from(found: &ObjectMeta) -> Self {
        let tag = found.e_tag.as_ref().map_or_else(|| found.last_modified.to_string(), |tag| tag.replace('"', ""));
        Self { size: found.size, tag }
    }
}

/// An object's name and version, and the number of a block in it.
pub type BlockId = (PathBuf, Version, u64);

#[derive(Default)]
pub struct Cache {
    /// `None` for a name that had no object.
    versions: Mutex<BTreeMap<PathBuf, Option<Version>>>,
    /// The one that was used last comes last.
    blocks: Mutex<IndexMap<BlockId, Bytes>>,
}

impl Cache {
    fn versions(&self) -> MutexGuard<'_, BTreeMap<PathBuf, Option<Version>>> {
        self.versions.lock().expect("no holder panics")
    }

    pub fn version(&self, name: &Path) -> Option<Option<Version>> {
        self.versions().get(name).cloned()
    }

    pub fn keep_version(&self, name: &Path, version: Option<Version>) {
        let mut versions = self.versions();
        if versions.len() == MOST_NAMES {
            versions.clear();
        }
        versions.insert(name.into(), version);
    }

    /// Forgets the versions of a name and of all below it. Blocks never go stale.
    pub fn forget(&self, top: &Path) {
        let mut versions = self.versions();
        let names = versions.range(top.to_path_buf()..).map(|(name, _)| name);
        let below: Vec<_> = names.take_while(|name| name.starts_with(top)).cloned().collect();
        below.iter().for_each(|name| drop(versions.remove(name)));
    }

    pub fn block(&self, id: &BlockId) -> Option<Bytes> {
        let mut blocks = self.blocks.lock().expect("no holder panics");
        let (index, last) = (blocks.get_index_of(id)?, blocks.len() - 1);
        blocks.move_index(index, last);
        Some(blocks[last].clone())
    }

    pub fn keep_block(&self, id: BlockId, bytes: Bytes) {
        let mut blocks = self.blocks.lock().expect("no holder panics");
        blocks.insert(id, bytes);
        while blocks.len() > MOST_BLOCKS || blocks.values().map(Bytes::len).sum::<usize>() > MOST_BYTES {
            blocks.shift_remove_index(0);
        }
    }
}
