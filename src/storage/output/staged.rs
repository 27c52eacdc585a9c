//! A hidden folder beside an output, in which the output is built before it is published.
//!
//! Its owner holds a lock on a file in it, which the system drops however the owner ends. But on NFS or Lustre a
//! lock may hold on one machine only, or not at all. So the folder's name says which machine made it. A run clears
//! only unlocked folders of its own machine, and only once it has seen its own lock hold.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use rustix::{
    fs::{CWD, RenameFlags, renameat_with},
    io::Errno,
};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::claim::OutputClaim;
use crate::{
    base::error::{Error, Result},
    storage::{Place, stamp::is_at, system},
};

const PREFIX: &str = ".outcore-draft-";
const LOCK: &str = "lock";

/// Dropping it removes all that is in it.
pub struct StagedOutput {
    // Dropped first, while the lock is still held.
    folder: TempDir,
    lock: File,
    /// The other staged outputs in the same folder whose runs may or may not be alive.
    undecided: Vec<PathBuf>,
    /// For an output in a bucket, whose chunks do not wait here.
    claimed: Option<(OutputClaim, Place)>,
}

impl Drop for StagedOutput {
    fn drop(&mut self) {
        // If this fails, the marker is still there, and tells the next run what it has found.
        self.claimed.iter().for_each(|(claim, _)| drop(claim.abandon()));
    }
}

impl StagedOutput {
    /// Starts one for a place, and claims that place if it is in a bucket.
    pub fn begin_for(place: Place) -> Result<Self> {
        let mut staged = Self::begin(place.folder())?;
        if place.path.is_remote() {
            let token = format!("an unfinished run of outcore, {:032x}\n", fastrand::u128(..));
            staged.claimed = Some((OutputClaim::take(&place, &token)?, place));
        }
        Ok(staged)
    }

    /// Starts one in `folder`, and clears those of runs that are known to be dead.
    pub fn begin(folder: &Path) -> Result<Self> {
        let prefix = own_prefix();
        // Another run may clear it in the instant before it is locked.
        let start = |_| Self::start(folder, &prefix);
        let started = Self::start(folder, &prefix).or_else(start).or_else(start);
        let mut staged = started.map_err(|cause| Error::io(folder, cause))?;

        let locks_hold = is_locked(staged.folder());
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name(), entry.path());
            let starts_with = |prefix: &str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
            let is_own = staged.folder().file_name() == Some(&name);
            if is_own || !starts_with(PREFIX) || !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                continue;
            }
            if locks_hold && starts_with(&prefix) {
                clear_if_unlocked(&path);
            } else {
                staged.undecided.push(path);
            }
        }
        Ok(staged)
    }

    fn start(beside: &Path, prefix: &str) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(prefix).tempdir_in(beside)?;
        let staged = Self { lock: lock_file(folder.path())?, folder, undecided: Vec::new(), claimed: None };
        // Any other failure means a file system without locks, on which nothing is cleared.
        if matches!(staged.lock.try_lock(), Err(TryLockError::WouldBlock)) || !staged.is_intact() {
            return Err(io::Error::other("another run cleared the unfinished output"));
        }
        Ok(staged)
    }

    /// Whether the folder is still the one that this run made.
    pub fn is_intact(&self) -> bool {
        is_at(&self.lock, &self.folder().join(LOCK))
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let note = |other: &PathBuf| {
            format!("{} is another run's unfinished output; delete it if that run has ended", other.display())
        };
        self.undecided.iter().map(note)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Where to build the output.
    pub fn path(&self) -> PathBuf {
        self.folder().join("partial")
    }

    /// Moves the output to its place in one step. An array that it replaces is removed with this folder.
    ///
    /// On a disk the place is checked again, since something else may have been put there during a long run.
    pub fn publish(mut self, check_place: impl FnOnce() -> Result<Place>) -> Result<()> {
        let Some((claim, place)) = &self.claimed else { return publish(&self.path(), &check_place()?) };
        claim.publish(&self.path(), place)?;
        self.claimed = None;
        Ok(())
    }
}

/// Moves an output to its place in one step. An array that it replaces is left at `built`, or removed.
pub(super) fn publish(built: &Path, place: &Place) -> Result<()> {
    place.group.iter().try_for_each(|group| group.establish())?;
    let flags = if place.taken { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
    let renamed = match renameat_with(CWD, built, CWD, &*place.path, flags) {
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => rename_plainly(built, place),
        renamed => renamed.map_err(io::Error::from),
    };
    // A new group is a new entry in the folder above it, too.
    let mut folders = Path::ancestors(&place.path).skip(1).take_while(|folder| folder.starts_with(place.folder()));
    let synced = renamed.and_then(|()| folders.try_for_each(|folder| File::open(folder)?.sync_all()));
    synced.map_err(|cause| Error::io(&place.path, cause))?;
    place.group.iter().try_for_each(|group| group.list(&place.path))
}

/// For file systems, such as NFS, that cannot exchange two names.
fn rename_plainly(built: &Path, place: &Place) -> io::Result<()> {
    if !place.taken || (Path::is_file(&place.path) && built.is_file()) {
        return fs::rename(built, &*place.path);
    }
    // Set aside where no later run would clear it, in case this one dies between the two renames.
    let aside = tempfile::Builder::new().prefix("replaced-by-outcore-").tempdir_in(place.folder())?;
    let earlier = aside.path().join("earlier");
    fs::rename(&*place.path, &earlier)?;
    fs::rename(built, &*place.path).inspect_err(|_| {
        if fs::rename(&earlier, &*place.path).is_err() {
            drop(aside.keep());
        }
    })
}

/// How the names of this machine's folders start. If the machine has no name, a random one stands in.
fn own_prefix() -> String {
    let domain = system::lock_domain().unwrap_or_else(|| fastrand::u64(..).to_string());
    let digest = Sha256::digest(domain);
    format!("{PREFIX}{:02x}-", digest[..8].iter().format(""))
}

fn lock_file(staged: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(staged.join(LOCK))
}

fn is_locked(staged: &Path) -> bool {
    lock_file(staged).is_ok_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock)))
}

fn clear_if_unlocked(staged: &Path) {
    if let Ok(lock) = lock_file(staged)
        && lock.try_lock().is_ok()
    {
        fs::remove_dir_all(staged).ok();
    }
}
