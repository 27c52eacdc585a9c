//! Keeps each file system's figures in the user's cache folder.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File},
    io::Write,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Mutex,
};

use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::{Effort, Figures};
use crate::base::{
    budget::Budget,
    error::{Error, Result},
    memory,
    output::{json, write_whole},
    threads,
};

/// Figures that could not be saved, by the name of their file. Each would otherwise be measured for every problem.
static UNSAVED: Mutex<BTreeMap<String, Figures>> = Mutex::new(BTreeMap::new());

/// The figures for the file system of `folder`, which are measured unless they were kept.
pub fn figures(folder: &Path, effort: Effort) -> Result<Figures> {
    let name = name_for(folder, effort)?;
    let file = cache_folder().map(|cache| cache.join(&name));
    let kept = || read(file.as_deref()?);
    if let Some(figures) = kept() {
        return Ok(figures);
    }
    // Both locks are held while measuring, so that other threads and processes wait for the result.
    let mut unsaved = UNSAVED.lock().expect("no holder panics");
    let _lock = file.as_deref().and_then(lock_beside);
    if let Some(figures) = kept().or_else(|| unsaved.get(&name).copied()) {
        return Ok(figures);
    }
    let figures = Figures::measure(folder, effort, &Budget::default(), 0.0).map_err(explained)?;
    memory::release_freed();
    if file.is_none_or(|file| write_whole(&file, |out| out.write_all(json(&figures).as_bytes())).is_err()) {
        unsaved.insert(name, figures);
    }
    Ok(figures)
}

fn explained(error: Error) -> Error {
    let explain = |why| format!("`machine: host` cannot measure the disk: {why}; name another machine");
    match error {
        Error::Input(why) => Error::Input(explain(why)),
        Error::Stopped(why) => Error::Stopped(explain(why)),
        other => other,
    }
}

fn cache_folder() -> Option<PathBuf> {
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(named.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("outcore"))
}

/// The nodes of a cluster share a home folder, and a device's number passes from one removable disk to the next.
fn name_for(folder: &Path, effort: Effort) -> Result<String> {
    let device = folder.metadata().map_err(|cause| Error::io(folder, cause))?.dev();
    let system = rustix::fs::statvfs(folder).map_err(|cause| Error::io(folder, std::io::Error::from(cause)))?;
    let machine = (sysinfo::System::host_name().ok(), threads::host_cores());
    let identity = (env!("CARGO_PKG_VERSION"), machine, device, system.f_fsid, effort.memory);
    Ok(format!("host-{:02x}.json", Sha256::digest(json(&identity))[..8].iter().format("")))
}

fn read(file: &Path) -> Option<Figures> {
    serde_json::from_slice(&fs::read(file).ok()?).ok().filter(Figures::are_possible)
}

/// Without a lock two processes may both measure, and the later one's file stays.
fn lock_beside(file: &Path) -> Option<File> {
    fs::create_dir_all(file.parent()?).ok()?;
    let lock = File::create(file.with_extension("lock")).ok()?;
    lock.lock().ok().map(|()| lock)
}
