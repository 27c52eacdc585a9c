//! What a job's plan records of an input, to tell on any machine, and with any later release, whether it has changed.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::{Location, Stamp};
use crate::base::error::{Error, Result};

/// Up to this size an input is known by its bytes, so that it may be copied, or saved again.
const MOST_READ_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Fingerprint {
    pub files: u64,
    digest: String,
}

impl Fingerprint {
    /// Covers these files, and all that is under these folders: by their contents, or else by their sizes and times.
    /// Objects in a store are known by their versions, and are not counted.
    pub fn of(paths: &[Location], is_interrupted: &dyn Fn() -> bool) -> Result<Self> {
        let mut bytes = 0;
        let by_times = Self::sum(paths, is_interrupted, &mut |_, found| {
            bytes += found.len();
            let times = [found.mtime(), found.mtime_nsec(), found.ctime(), found.ctime_nsec()];
            Ok(format!("{} {times:?}", found.len()).into())
        })?;
        let mut own = match bytes {
            ..=MOST_READ_BYTES => {
                Self::sum(paths, is_interrupted, &mut |path, _| fs::read(path).map_err(|cause| Error::io(path, cause)))?
            }
            _ => by_times,
        };
        let remote = paths.iter().filter(|path| path.is_remote());
        let stamps = remote.map(|path| Stamp::of_contents(path, is_interrupted)).collect::<Result<Vec<_>>>()?;
        if !stamps.is_empty() {
            own.digest += &format!("-{:016x}", stamps.into_iter().sum::<Stamp>().value());
        }
        Ok(own)
    }

    /// A sum, since a folder lists its entries in no fixed order.
    fn sum(
        paths: &[Location],
        is_interrupted: &dyn Fn() -> bool,
        describe: &mut dyn FnMut(&Path, &fs::Metadata) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let (mut files, mut sum) = (0, 0u128);
        for (index, location) in paths.iter().enumerate() {
            let Some(top) = location.local() else { continue };
            // What cannot be listed is left out, and so differs from what could be.
            for entry in WalkDir::new(top).follow_links(true).into_iter().flatten() {
                if is_interrupted() {
                    return Err(Error::Cancelled);
                }
                let Some(found) = fs::metadata(entry.path()).ok().filter(fs::Metadata::is_file) else { continue };
                let name = entry.path().strip_prefix(top).expect("the walk starts there").display();
                let digest = Sha256::new().chain_update(format!("{index} {name}\n"));
                let digest = digest.chain_update(describe(entry.path(), &found)?).finalize();
                sum = sum.wrapping_add(u128::from_be_bytes(*digest.first_chunk().expect("a digest has 32 bytes")));
                files += 1;
            }
        }
        Ok(Self { files, digest: format!("{sum:032x}") })
    }
}
