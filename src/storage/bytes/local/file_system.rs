//! The [`Store`] of every path.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use walkdir::WalkDir;

use super::{Folder, file::DiskFile};
use crate::{
    base::{
        error::{Error, Result},
        output::{draft_in, write_whole},
    },
    storage::{
        Stamp,
        bytes::{Listed, Object, ReadStore, Store, WriteStore},
    },
};

pub struct FileSystem;

impl Store for FileSystem {
    fn root(&self) -> &Path {
        Path::new("")
    }

    fn is_file(&self, name: &Path) -> io::Result<bool> {
        Ok(name.is_file())
    }

    fn open(&self, name: &Path) -> io::Result<Object> {
        let file = DiskFile::open(name)?;
        Ok(Object { path: name.into(), size: file.cached().metadata()?.len(), bytes: Arc::new(file) })
    }

    fn read(&self, name: &Path) -> io::Result<Option<Vec<u8>>> {
        if_found(fs::read(name))
    }

    fn put(&self, name: &Path, write: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        make_folder(folder_of(name)).map_err(|cause| Error::io(name, cause))?;
        write_whole(name, |out| write(out))?;
        sync_entry(name).map_err(|cause| Error::io(name, cause))
    }

    fn put_file(&self, name: &Path, file: &Path) -> Result<()> {
        let rename = || {
            make_folder(folder_of(name))?;
            File::open(file)?.sync_data()?;
            fs::rename(file, name)?;
            sync_entry(name)
        };
        match rename() {
            Err(cause) if cause.kind() == ErrorKind::CrossesDevices => {
                self.put(name, &mut |out| io::copy(&mut File::open(file)?, out).map(drop))?;
                fs::remove_file(file).map_err(|cause| Error::io(file, cause))
            }
            renamed => renamed.map_err(|cause| Error::io(name, cause)),
        }
    }

    fn put_if_absent(&self, name: &Path, bytes: &[u8]) -> io::Result<bool> {
        make_folder(folder_of(name))?;
        let draft = draft_in(folder_of(name), |out| out.write_all(bytes))?;
        draft.as_file().sync_data()?;
        match draft.persist_noclobber(name) {
            Ok(_) => sync_entry(name).map(|()| true),
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(failure) => Err(failure.error),
        }
    }

    fn list(&self, folder: &Path, visit: &mut dyn FnMut(Listed) -> Result<()>) -> Result<()> {
        for entry in WalkDir::new(folder).min_depth(1) {
            // What another program removes meanwhile is not listed.
            let found = entry.map_err(io::Error::from).and_then(|entry| Ok((entry.path().symlink_metadata()?, entry)));
            let Some((facts, entry)) = if_found(found).map_err(|cause| Error::io(folder, cause))? else { continue };
            if facts.is_file() {
                let key = entry.path().strip_prefix(folder).expect("the walk starts at this folder");
                visit(Listed { key: &key.to_string_lossy(), size: facts.len() })?;
            }
        }
        Ok(())
    }

    fn children(&self, folder: &Path, with_files: bool) -> Result<Vec<OsString>> {
        children(folder, with_files).map_err(|cause| Error::io(folder, cause))
    }

    fn delete(&self, names: &[PathBuf]) -> io::Result<()> {
        names.iter().try_for_each(|name| if_found(fs::remove_file(name)).map(drop))
    }

    fn read_folder(&self, folder: &Path) -> Result<Box<dyn ReadStore>> {
        Ok(Box::new(Folder::open(folder)?))
    }

    fn write_folder(&self, _folder: &Path, staged: &Path) -> Result<Box<dyn WriteStore>> {
        Ok(Box::new(Folder::create(staged)?))
    }

    fn stamp_metadata(&self, name: &Path) -> Stamp {
        Stamp::of_metadata_files(name)
    }

    fn stamp_contents(&self, name: &Path, is_interrupted: &dyn Fn() -> bool) -> Result<Stamp> {
        Stamp::of_files(name, is_interrupted)
    }
}

/// Follows links, and refuses one that leads nowhere, or back to a folder that holds it.
fn children(folder: &Path, with_files: bool) -> io::Result<Vec<OsString>> {
    let mut names = Vec::new();
    for entry in WalkDir::new(folder).min_depth(1).max_depth(1).follow_links(true) {
        let entry = entry?;
        if entry.path_is_symlink() {
            let target = fs::canonicalize(entry.path())?;
            if folder.ancestors().flat_map(fs::canonicalize).any(|above| above == target) {
                return Err(io::Error::other(format!("the link {} makes a loop", entry.path().display())));
            }
        }
        if with_files || entry.file_type().is_dir() {
            names.push(entry.file_name().into());
        }
    }
    Ok(names)
}

pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn folder_of(name: &Path) -> &Path {
    name.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

/// Makes a name outlast a crash.
fn sync_entry(name: &Path) -> io::Result<()> {
    File::open(folder_of(name))?.sync_all()
}

/// Makes a folder and those above it, so that they outlast a crash.
fn make_folder(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    make_folder(folder_of(folder))?;
    fs::create_dir_all(folder)?;
    sync_entry(folder)
}
