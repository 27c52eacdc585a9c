//! The file system as a store: a folder, whose files are its objects.

pub mod file;
mod file_system;

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use file_system::{FileSystem, if_found};
use walkdir::WalkDir;

use self::file::DiskFile;
use super::{Growing, Object, ReadStore, WriteAt, WriteStore};
use crate::{
    base::error::{Error, Result},
    storage::{
        corrupt,
        io_pool::STAGING_BYTES,
        stamp::{changed, is_at},
        system,
    },
};

pub struct Folder {
    path: PathBuf,
    /// Held open, to tell whether `path` still leads to it.
    handle: File,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into(), handle: File::open(path).map_err(|cause| Error::io(path, cause))? })
    }

    /// Makes a folder, which must not exist yet.
    pub fn create(path: &Path) -> Result<Self> {
        fs::create_dir(path).map_err(|cause| Error::io(path, cause))?;
        Self::open(path)
    }

    fn check_in_place(&self) -> Result<()> {
        if is_at(&self.handle, &self.path) { Ok(()) } else { Err(changed(&self.path)) }
    }

    fn create_file(&self, key: &str, fill: impl FnOnce(&DiskFile) -> io::Result<()>) -> Result<()> {
        let path = self.path.join(key);
        let file = DiskFile::create(&path).or_else(|_| self.make_parents(&path).and_then(|()| DiskFile::create(&path)));
        file.and_then(|file| fill(&file)).map_err(|cause| Error::io(&path, cause))
    }

    /// Makes the folders above `path`, but never this one: if that is gone, so is all that was written to it.
    fn make_parents(&self, path: &Path) -> io::Result<()> {
        let Some(parent) = path.parent().filter(|&parent| parent != self.path) else { return Ok(()) };
        self.make_parents(parent)?;
        match fs::create_dir(parent) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            made => made,
        }
    }
}

impl ReadStore for Folder {
    fn get(&self, key: &str) -> Result<Option<Object>> {
        let path = self.path.join(key);
        let size = match path.metadata() {
            Ok(found) if found.is_file() => found.len(),
            Ok(_) => return Err(corrupt(&path, "this chunk is not a file")),
            // A link that leads nowhere is lost data, not a key that was never written.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
                // Once this folder or one above it is moved, every key looks missing.
                return self.check_in_place().map(|()| None);
            }
            Err(cause) => return Err(Error::io(&path, cause)),
        };
        let file = DiskFile::open(&path).map_err(|cause| Error::io(&path, cause))?;
        Ok(Some(Object { path, size, bytes: Arc::new(file) }))
    }
}

impl WriteStore for Folder {
    fn put(&self, key: &str, bytes: &[u8]) -> Result<()> {
        self.create_file(key, |file| file.write_at(0, bytes))
    }

    fn put_in_parts(&self, key: &str, size: u64, fill: &mut dyn FnMut(&dyn WriteAt) -> io::Result<()>) -> Result<()> {
        self.create_file(key, |file| {
            // A file that is written in one piece gains nothing from it.
            if size > STAGING_BYTES {
                system::preallocate(file.cached(), size)?;
            }
            fill(file)
        })
    }

    fn open_growing(&self, key: &str) -> Result<(PathBuf, Arc<dyn Growing>)> {
        let path = self.path.join(key);
        let open = || DiskFile::open_or_create(&path);
        let file = open().or_else(|_| self.make_parents(&path).and_then(|()| open()));
        let file = file.map_err(|cause| Error::io(&path, cause))?;
        Ok((path, Arc::new(file)))
    }

    fn list(&self, visit: &mut dyn FnMut(&str, u64)) -> Result<()> {
        for entry in WalkDir::new(&self.path) {
            let entry = entry.map_err(|cause| Error::io(&self.path, cause))?;
            if entry.file_type().is_file() {
                let size = entry.metadata().map_err(|cause| Error::io(entry.path(), cause))?.len();
                let key = entry.path().strip_prefix(&self.path).expect("the walk starts at this folder");
                visit(&key.to_string_lossy(), size);
            }
        }
        self.check_in_place()
    }

    fn sync(&self) -> Result<()> {
        system::sync_folder(&self.path).map_err(|cause| Error::io(&self.path, cause))
    }
}
