//! A path or a URL, and the [`Store`] that it is in.

use std::{
    fmt, fs,
    io::{self, BufReader, Write},
    ops::Deref,
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
};

use super::bytes::{
    Listed, Object, ObjectReader, ReadStore, Store, WriteStore,
    local::{FileSystem, if_found},
};
use crate::base::error::{Error, Result};

/// The most objects that S3 removes in one request.
const DELETED_AT_ONCE: usize = 1000;

/// It dereferences to its name, such as `s3://bucket/a.zarr`, which holds no secret. Only [`Self::local`] gives a
/// path for the file system.
#[derive(Clone, Default)]
pub struct Location {
    name: PathBuf,
    remote: Option<Arc<dyn Store>>,
}

impl Location {
    #[cfg(feature = "object-stores")]
    pub(super) fn remote(name: PathBuf, store: Arc<dyn Store>) -> Self {
        Self { name, remote: Some(store) }
    }

    pub fn local(&self) -> Option<&Path> {
        self.remote.is_none().then_some(&self.name)
    }

    pub fn is_remote(&self) -> bool {
        self.remote.is_some()
    }

    pub(super) fn store(&self) -> &dyn Store {
        self.remote.as_deref().unwrap_or(&FileSystem)
    }

    /// Another name in the same store.
    pub(super) fn with_name(&self, name: impl Into<PathBuf>) -> Self {
        Self { name: name.into(), remote: self.remote.clone() }
    }

    pub fn join(&self, key: impl AsRef<Path>) -> Self {
        self.with_name(self.name.join(key))
    }

    /// A bucket has none.
    pub fn parent(&self) -> Option<Self> {
        self.name.parent().filter(|parent| parent.starts_with(self.store().root())).map(|parent| self.with_name(parent))
    }

    /// Itself, and then each folder above it.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), Self::parent)
    }

    /// Without `.` and repeated or final slashes.
    pub fn normalized(self) -> Self {
        if self.is_remote() { self } else { self.name.components().collect::<PathBuf>().into() }
    }

    /// Tells all the stores of its problem which flag ends their waiting, and how many requests may be in flight.
    pub fn start_run(&self, interrupt: &Arc<AtomicBool>, in_flight: usize) {
        self.store().start_run(interrupt.clone(), in_flight);
    }

    fn failed(&self) -> impl Fn(io::Error) -> Error {
        |cause| Error::io(&self.name, cause)
    }

    /// Whether a plain file or an object has this name. A store may give again an answer that it gave before.
    pub fn is_file(&self) -> Result<bool> {
        self.store().is_file(&self.name).map_err(self.failed())
    }

    /// For reading by range.
    pub fn open(&self) -> Result<Object> {
        self.store().open(&self.name).map_err(self.failed())
    }

    /// For reading metadata in order.
    pub(super) fn reader(&self) -> io::Result<BufReader<ObjectReader>> {
        Ok(BufReader::new(self.store().open(&self.name)?.into()))
    }

    /// All of a small object as it is now, or `None` if there is none.
    pub fn read(&self) -> Result<Option<Vec<u8>>> {
        self.store().read(&self.name).map_err(self.failed())
    }

    /// Stores an object in one step, in place of any other, with the folders above it. It outlasts a crash.
    pub fn put(&self, bytes: &[u8]) -> Result<()> {
        self.put_with(&mut |out| out.write_all(bytes))
    }

    /// The same, for what `write` writes.
    pub fn put_with(&self, write: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.store().put(&self.name, write)
    }

    /// The same, by moving a local file here.
    pub fn put_file(&self, file: &Path) -> Result<()> {
        self.store().put_file(&self.name, file)
    }

    /// Like [`Self::put`], unless the name is taken. Of several callers at once, just one gets `true`.
    pub fn put_if_absent(&self, bytes: &[u8]) -> Result<bool> {
        self.store().put_if_absent(&self.name, bytes).map_err(self.failed())
    }

    /// Visits each object at any depth below, in no particular order, until `visit` fails. Nothing need be there.
    pub fn list(&self, visit: &mut dyn FnMut(Listed) -> Result<()>) -> Result<()> {
        self.store().list(&self.name, visit)
    }

    /// The folders just below, in order of their names.
    pub(super) fn folders(&self) -> Result<Vec<Self>> {
        let mut names = self.store().children(&self.name, false)?;
        names.sort();
        Ok(names.into_iter().map(|name| self.join(name)).collect())
    }

    /// Removes an object, if it is there.
    pub fn delete(&self) -> Result<()> {
        self.store().delete(std::slice::from_ref(&self.name)).map_err(self.failed())
    }

    /// Removes a folder and all below it, if it is there.
    pub fn delete_all(&self) -> Result<()> {
        match self.local() {
            Some(folder) => if_found(fs::remove_dir_all(folder)).map(drop).map_err(self.failed()),
            None => self.delete_where(|_| true),
        }
    }

    /// Removes the objects below that have such keys.
    pub(super) fn delete_where(&self, is_chosen: impl Fn(&str) -> bool) -> Result<()> {
        let delete = |names: Vec<PathBuf>| self.store().delete(&names).map_err(self.failed());
        let mut names = Vec::new();
        self.list(&mut |found| {
            names.extend(is_chosen(found.key).then(|| self.name.join(found.key)));
            if names.len() == DELETED_AT_ONCE { delete(std::mem::take(&mut names)) } else { Ok(()) }
        })?;
        delete(names)
    }

    /// The objects below, by key.
    pub fn folder(&self) -> Result<Box<dyn ReadStore>> {
        self.store().read_folder(&self.name)
    }

    /// Starts the objects of an array that will be published here. `staged` is a local folder, which is made now.
    pub fn stage(&self, staged: &Path) -> Result<Box<dyn WriteStore>> {
        self.store().write_folder(&self.name, staged)
    }
}

impl From<PathBuf> for Location {
    fn from(path: PathBuf) -> Self {
        Self { name: path, remote: None }
    }
}

impl From<&Path> for Location {
    fn from(path: &Path) -> Self {
        path.to_path_buf().into()
    }
}

impl Deref for Location {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.name
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.name.fmt(f)
    }
}

/// Why something failed, for a message that already says where.
pub(super) fn cause(error: Error) -> String {
    match error {
        Error::Io { source, .. } => source.to_string(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_a_store_of_objects() {
        let folder = tempfile::tempdir().unwrap();
        let top = Location::from(folder.path()).join("job");
        let keys = || {
            let mut keys = Vec::new();
            top.list(&mut |found| {
                keys.push((found.key.to_owned(), found.size));
                Ok(())
            })
            .unwrap();
            keys.sort();
            keys
        };
        assert_eq!(keys(), []);
        assert_eq!(top.join("a/b").read().unwrap(), None);

        assert!(top.join("a/b").put_if_absent(b"first").unwrap());
        assert!(!top.join("a/b").put_if_absent(b"second").unwrap());
        assert_eq!(top.join("a/b").read().unwrap().unwrap(), b"first");
        top.join("a/b").put(b"third!").unwrap();
        std::fs::write(folder.path().join("moved"), "1").unwrap();
        top.join("c/d/e").put_file(&folder.path().join("moved")).unwrap();
        assert_eq!(keys(), [("a/b".into(), 6), ("c/d/e".into(), 1)]);

        for _ in 0..2 {
            top.join("a/b").delete().unwrap();
            top.join("c").delete_all().unwrap();
        }
        assert_eq!(keys(), []);
    }
}
