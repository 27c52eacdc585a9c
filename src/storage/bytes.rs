//! Stored bytes, apart from what they mean: objects that are read by range, and stores that hold them by key.
//!
//! Reads land in the caller's buffer, so a store takes nothing of the memory cap. [`local`] is the file system.

pub mod local;
#[cfg(feature = "object-stores")]
pub mod remote;

use std::{
    ffi::OsString,
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
};

use super::{Stamp, corrupt};
use crate::base::error::{Error, Result};

/// The most that one request puts. A larger object goes in parts of this size.
pub const UPLOAD_BYTES: u64 = 8 << 20;

/// A file system or a bucket, in which everything has a full name. [`Location`](super::Location) describes the methods.
pub trait Store: Send + Sync {
    /// How all its names start.
    fn root(&self) -> &Path;

    fn can_list(&self) -> bool {
        true
    }

    fn start_run(&self, _interrupt: Arc<AtomicBool>, _in_flight: usize) {}

    /// Looks up many names at once, which will soon be asked for one by one. Small objects are read too.
    fn prefetch(&self, _names: &[PathBuf], _are_small: bool) {}

    /// Drops what it remembers of a name and of all below it.
    fn forget(&self, _name: &Path) {}

    fn is_file(&self, name: &Path) -> io::Result<bool>;

    fn open(&self, name: &Path) -> io::Result<Object>;

    fn read(&self, name: &Path) -> io::Result<Option<Vec<u8>>>;

    fn put(&self, name: &Path, write: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>) -> Result<()>;

    fn put_file(&self, name: &Path, file: &Path) -> Result<()>;

    fn put_if_absent(&self, name: &Path, bytes: &[u8]) -> io::Result<bool>;

    fn list(&self, folder: &Path, visit: &mut dyn FnMut(Listed) -> Result<()>) -> Result<()>;

    /// The names of the folders just below, and perhaps of the files.
    fn children(&self, folder: &Path, with_files: bool) -> Result<Vec<OsString>>;

    fn delete(&self, names: &[PathBuf]) -> io::Result<()>;

    fn read_folder(&self, folder: &Path) -> Result<Box<dyn ReadStore>>;

    fn write_folder(&self, folder: &Path, staged: &Path) -> Result<Box<dyn WriteStore>>;

    /// Covers a file, or a folder and its Zarr metadata.
    fn stamp_metadata(&self, name: &Path) -> Stamp;

    /// Covers a file, or all that is under a folder.
    fn stamp_contents(&self, name: &Path, is_interrupted: &dyn Fn() -> bool) -> Result<Stamp>;
}

/// An object that a listing found.
pub struct Listed<'a> {
    /// Its name from the listed folder on.
    pub key: &'a str,
    pub size: u64,
}

pub trait ReadAt: Send + Sync {
    /// Fills `into`, or fails with [`io::ErrorKind::UnexpectedEof`].
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()>;

    /// The same, for a few bytes of an index whose neighbours will be wanted too, and are worth caching.
    fn read_index_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()>;
}

/// Threads may write different ranges at once.
pub trait WriteAt: Send + Sync {
    fn write_at(&self, offset: u64, from: &[u8]) -> io::Result<()>;
}

/// An object that is built by many writes, and whose size is not known beforehand.
pub trait Growing: ReadAt + WriteAt {
    fn size(&self) -> io::Result<u64>;

    fn grow_to(&self, size: u64) -> io::Result<()>;
}

/// Objects by key, which is a relative path with `/` between its parts.
pub trait ReadStore: Send + Sync {
    /// `None` means that the key does not exist. Any other failure to get it is an error.
    fn get(&self, key: &str) -> Result<Option<Object>>;

    /// The same, for an object of which only parts will be read.
    fn get_for_ranges(&self, key: &str) -> Result<Option<Object>> {
        self.get(key)
    }
}

/// A key is written once. All is staged in a local folder, unless the store sends it on to its place in a bucket.
pub trait WriteStore: Send + Sync {
    fn put(&self, key: &str, bytes: &[u8]) -> Result<()>;

    /// This stays staged until the output is published.
    fn put_metadata(&self, key: &str, bytes: &[u8]) -> Result<()> {
        self.put(key, bytes)
    }

    /// Stores an object of `size` bytes, which `fill` writes in parts.
    fn put_in_parts(&self, key: &str, size: u64, fill: &mut dyn FnMut(&dyn WriteAt) -> io::Result<()>) -> Result<()>;

    /// Opens an object that is empty the first time, and that may be opened again until [`Self::sync`].
    /// The path is for messages.
    fn open_growing(&self, key: &str) -> Result<(PathBuf, Arc<dyn Growing>)>;

    /// Says that such an object is complete.
    fn close(&self, _key: &str) -> Result<()> {
        Ok(())
    }

    /// Calls `visit` with the key and the size of each staged object, in no particular order.
    fn list(&self, visit: &mut dyn FnMut(&str, u64)) -> Result<()>;

    /// How many objects were sent on, and their bytes.
    fn sent(&self) -> (u64, u64) {
        (0, 0)
    }

    /// Waits until those have arrived.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// Waits until all that was put would outlast a crash.
    fn sync(&self) -> Result<()>;
}

/// An open file or object. Its errors name it.
#[derive(Clone)]
pub struct Object {
    pub path: PathBuf,
    pub size: u64,
    pub bytes: Arc<dyn ReadAt>,
}

impl Object {
    pub fn read(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        self.bytes.read_at(offset, into).map_err(|cause| self.unreadable(cause))
    }

    pub fn read_index(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        self.bytes.read_index_at(offset, into).map_err(|cause| self.unreadable(cause))
    }

    /// A file that ends early is bad input. Any other failure to read is the system's.
    fn unreadable(&self, cause: io::Error) -> Error {
        match cause.kind() {
            io::ErrorKind::UnexpectedEof => corrupt(&self.path, "the file is truncated"),
            _ => Error::io(&self.path, cause),
        }
    }
}

/// Reads an object's metadata in order.
pub struct ObjectReader {
    object: Object,
    position: u64,
}

impl ObjectReader {
    pub fn size(&self) -> u64 {
        self.object.size
    }
}

impl From<Object> for ObjectReader {
    fn from(object: Object) -> Self {
        Self { object, position: 0 }
    }
}

impl Read for ObjectReader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.size().saturating_sub(self.position).min(into.len() as u64) as usize;
        self.object.bytes.read_index_at(self.position, &mut into[..length])?;
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for ObjectReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.size().checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
