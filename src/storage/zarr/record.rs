//! Says that outcore wrote all of a group, and which files that was. An attribute would show in xarray.

use std::{io, path::Path};

use serde_json::json;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::{
    base::error::{Error, Result},
    storage::{Location, output::claim::MARKER},
};

pub const RECORD: &str = ".outcore";

/// The number of files, and a digest of their names and sizes that is the same in any order and in any copy.
#[derive(Default)]
pub struct Record {
    files: u64,
    sum: u64,
}

impl Record {
    pub fn of_folder(top: &Path) -> io::Result<Self> {
        let mut record = Self::default();
        for entry in WalkDir::new(top).min_depth(1) {
            let entry = entry?;
            if !entry.file_type().is_dir() {
                record.add(entry.path().strip_prefix(top).expect("the walk starts there"), entry.metadata()?.len());
            }
        }
        Ok(record)
    }

    fn add(&mut self, path: &Path, size: u64) {
        if path != Path::new(RECORD) && path != Path::new(MARKER) && !path.ends_with(".DS_Store") {
            let digest = Sha256::digest(format!("{size} {}", path.display()));
            self.sum = self.sum.wrapping_add(u64::from_be_bytes(*digest.first_chunk().expect("a digest has 32 bytes")));
            self.files += 1;
        }
    }

    /// Adds the objects of a prefix, but for those that a file in `staged` will replace.
    fn with_objects(mut self, top: &Location, staged: Option<&Path>) -> Result<Self> {
        top.list(&mut |found| {
            if !staged.is_some_and(|staged| staged.join(found.key).is_file()) {
                self.add(Path::new(found.key), found.size);
            }
            Ok(())
        })?;
        Ok(self)
    }

    pub fn text(&self) -> String {
        format!("{}\n", json!({"version": 1, "files": self.files, "digest": format!("{:016x}", self.sum)}))
    }
}

/// If a group is staged, adds to its record the chunks that went straight to the bucket.
pub fn complete_record(staged: &Path, output: &Location) -> Result<()> {
    let file = staged.join(RECORD);
    if !file.is_file() {
        return Ok(());
    }
    let record = Record::of_folder(staged).map_err(|cause| Error::io(staged, cause))?;
    Location::from(file).put(record.with_objects(output, Some(staged))?.text().as_bytes())
}

/// Succeeds if a group is just as outcore wrote it. The error says what it is instead.
pub fn check_as_written(top: &Location) -> Result<(), String> {
    let found = || match top.local() {
        Some(folder) => Record::of_folder(folder).ok(),
        None => Record::default().with_objects(top, None).ok(),
    };
    match top.join(RECORD).read() {
        Ok(Some(written)) if found().is_some_and(|found| found.text().as_bytes() == written) => Ok(()),
        Ok(Some(_)) => Err("a Zarr group that has changed since outcore wrote it".into()),
        _ => Err("a Zarr group that outcore did not write whole".into()),
    }
}
