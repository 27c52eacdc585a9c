//! Tells whether an input's files have changed, from what the file system says of them and without reading them.
//!
//! Every write, rename or replacement moves a file's change time, which no program can set back. Times are only
//! compared with earlier readings of themselves, so a file server's clock need not agree with ours.

use std::{
    fs::{self, File, Metadata},
    hash::{DefaultHasher, Hash, Hasher},
    iter::Sum,
    os::unix::fs::MetadataExt,
    path::Path,
};

use walkdir::WalkDir;

use super::Location;
use crate::base::error::{Error, Result};

/// The files of a Zarr array from which a plan is made.
pub(super) const METADATA_FILES: [&str; 3] = ["zarr.json", ".zarray", ".zattrs"];

/// A digest of some files' names, sizes and times. It takes the same memory for any number of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp(u64);

impl Stamp {
    pub(super) fn value(self) -> u64 {
        self.0
    }

    /// Covers one version of an object in a store. A job's plan records it, so no release or compiler may change it.
    #[cfg(feature = "object-stores")]
    pub(super) fn of_object(name: &Path, size: u64, version: &str) -> Self {
        use sha2::{Digest, Sha256};

        let digest = Sha256::digest(format!("{size} {version}\n{}", name.display()));
        Self(u64::from_be_bytes(*digest.first_chunk().expect("a digest has 32 bytes")))
    }

    fn of(facts: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        facts.hash(&mut hasher);
        Self(hasher.finish())
    }

    /// Covers a file, or a folder and its Zarr metadata.
    pub fn of_metadata(location: &Location) -> Self {
        location.store().stamp_metadata(location)
    }

    /// Covers a file, or all that is under a folder.
    pub fn of_contents(location: &Location, is_interrupted: impl Fn() -> bool) -> Result<Self> {
        location.store().stamp_contents(location, &is_interrupted)
    }

    pub(super) fn of_metadata_files(path: &Path) -> Self {
        let mut stamp = Self(identity(path).unwrap_or(0));
        for path in METADATA_FILES.map(|name| path.join(name)).iter().map(AsRef::as_ref).chain([path]) {
            stamp.add(path, fs::metadata(path).ok());
        }
        stamp
    }

    pub(super) fn of_files(path: &Path, is_interrupted: &dyn Fn() -> bool) -> Result<Self> {
        let mut stamp = Self::default();
        for entry in WalkDir::new(path).follow_links(true) {
            if is_interrupted() {
                return Err(Error::Cancelled);
            }
            match entry {
                Ok(entry) => stamp.add(entry.path(), fs::metadata(entry.path()).ok()),
                Err(failure) => stamp.add(failure.path().unwrap_or(path), None),
            }
        }
        Ok(stamp)
    }

    /// A sum, since a folder lists its entries in no fixed order.
    fn add(&mut self, path: &Path, found: Option<Metadata>) {
        let facts =
            found.map(|found| (found.len(), found.mtime(), found.mtime_nsec(), found.ctime(), found.ctime_nsec()));
        self.0 = self.0.wrapping_add(Self::of((path, facts)).0);
    }
}

/// Covers all that the parts do.
impl Sum for Stamp {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        Self(parts.fold(0, |sum, part| sum.wrapping_add(part.0)))
    }
}

/// The inode that a path leads to now.
fn identity(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().map(|found| found.ino())
}

/// Whether a path still leads to an open file or folder.
pub(super) fn is_at(open: &File, path: &Path) -> bool {
    open.metadata().is_ok_and(|open| Some(open.ino()) == identity(path))
}

pub fn changed(input: &Path) -> Error {
    Error::Stopped(format!("{}: this input was changed or moved during the run; nothing was written", input.display()))
}

#[cfg(all(test, feature = "object-stores"))]
mod tests {
    use super::*;

    /// The value is the start of what `printf '12 abc\ns3://data/a.npy' | sha256sum` prints.
    #[test]
    fn the_stamp_of_an_object_is_the_same_in_every_build() {
        assert_eq!(Stamp::of_object("s3://data/a.npy".as_ref(), 12, "abc").value(), 0xb599_b4f1_5ad8_28b5);
    }
}
