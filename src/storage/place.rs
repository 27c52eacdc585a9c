//! Where an output may go, and what it may replace.

use std::{
    fs::{self, File},
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
};

use walkdir::WalkDir;

use super::{
    Location, Planned, StagedOutput, Zarr, npy,
    zarr::{self, Group},
};
use crate::base::{
    error::{Error, Result},
    format,
};

/// An output's path with no link in it, found safe to write.
pub struct Place {
    pub path: Location,
    /// Whether an array is there, to be replaced.
    pub taken: bool,
    /// The Zarr group that the output joins, which may be yet to be made.
    pub(super) group: Option<Group>,
    folder: PathBuf,
}

impl Place {
    pub fn check(planned: &Planned, inputs: &[&Path], force: bool) -> Result<Self> {
        let group =
            |path: &Location| planned.zarr().map_or(Ok(None), |zarr| Group::to_join(path, zarr, &planned.layout.shape));
        Self::resolve(&planned.path, inputs, force, group)
    }

    /// The place of a whole Zarr group.
    pub fn check_group(output: &Location, inputs: &[&Path], force: bool) -> Result<Self> {
        Self::resolve(output, inputs, force, |path| match path.parent() {
            Some(folder) if zarr::is_node(&folder)? => {
                Err("a dataset cannot be written inside another Zarr store".into())
            }
            _ => Ok(None),
        })
    }

    fn resolve(
        output: &Location,
        inputs: &[&Path],
        force: bool,
        group: impl Fn(&Location) -> Result<Option<Group>, String>,
    ) -> Result<Self> {
        let refuse = |why: &str| Error::Input(format!("{}: {why}", output.display()));
        let absolute = std::path::absolute(&**output).map_err(|cause| refuse(&cause.to_string()))?;
        let (folder, name) = absolute.parent().zip(absolute.file_name()).ok_or_else(|| refuse("this names no file"))?;
        let no_folder = || refuse("the folder for this output does not exist");
        let existing = folder.ancestors().find(|above| above.symlink_metadata().is_ok()).ok_or_else(no_folder)?;
        let absent = folder.strip_prefix(existing).expect("it is an ancestor");
        let existing = fs::canonicalize(existing).ok().filter(|folder| folder.is_dir()).ok_or_else(no_folder)?;
        if absent.components().any(|part| part == Component::ParentDir) {
            return Err(no_folder());
        }
        let is_absent = !absent.as_os_str().is_empty();
        let path = existing.join(absent).join(name);
        let taken = path.symlink_metadata().is_ok();
        let path = fs::canonicalize(&path).unwrap_or(path);

        for input in inputs {
            if fs::canonicalize(input).is_ok_and(|input| path.starts_with(input)) || same_file(&path, input) {
                return Err(refuse("this is an input, or inside one, and inputs are never written"));
            }
            if taken && force && depends_on(input, &path) {
                return Err(refuse(&format!("this holds the input {}, so it cannot be replaced", input.display())));
            }
        }
        if taken {
            check_replaceable(&path).map_err(|what| {
                refuse(&format!(
                    "this exists and is {what}; only an array, or a group as outcore wrote it, is ever replaced"
                ))
            })?;
            if !force {
                let what = if Zarr::holds_group(&path.as_path().into()) { "group" } else { "array" };
                return Err(refuse(&format!("this {what} exists; pass --force to replace it")));
            }
        }
        let folder = path.parent().ok_or_else(no_folder)?;
        let group = group(&path.as_path().into()).map_err(|why| refuse(&why))?;
        // Missing folders are made only as Zarr groups.
        let folder = if is_absent { group.as_ref().and(Some(&*existing)).ok_or_else(no_folder)? } else { folder };
        Ok(Self { folder: folder.into(), path: path.into(), taken, group })
    }

    /// The nearest folder above the output that exists.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Refuses a scratch folder that is missing or is inside an input.
    pub fn check_scratch(folder: &Path, inputs: &[&Path]) -> Result<()> {
        let refuse = |why| Err(Error::Input(format!("--scratch {}: {why}", folder.display())));
        match fs::canonicalize(folder) {
            Ok(folder) if inputs.iter().flat_map(fs::canonicalize).any(|input| folder.starts_with(input)) => {
                refuse("this is inside an input, and inputs are never written")
            }
            Ok(folder) if folder.is_dir() => Ok(()),
            _ => refuse("there is no such folder"),
        }
    }

    /// Refuses an output that would not fit.
    pub fn check_room_for(&self, bytes: u128) -> Result<()> {
        let check = || Self::check_space(&[(self.folder(), bytes)]);
        // Staging an output clears those of dead runs, which may be what fills the disk.
        check().or_else(|_| StagedOutput::begin(self.folder()).and_then(|_| check()))
    }

    /// Refuses to start what would not fit. Folders on one file system share its space.
    pub fn check_space(needs: &[(&Path, u128)]) -> Result<()> {
        let device = |folder: &Path| fs::metadata(folder).map(|found| found.dev()).ok();
        for &(folder, _) in needs {
            let need: u128 = needs.iter().filter(|(other, _)| device(other) == device(folder)).map(|need| need.1).sum();
            let space = rustix::fs::statvfs(folder).map_err(|cause| Error::io(folder, cause))?;
            let free = u128::from(space.f_bavail) * u128::from(space.f_frsize);
            if need > free {
                let (need, free) = (format::bytes_needed(need), format::bytes(free as f64));
                return Err(Error::Stopped(format!(
                    "{}: not enough space: the run needs {need} here, and {free} is free",
                    folder.display()
                )));
            }
        }
        Ok(())
    }
}

fn same_file(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
    identity(a).is_some() && identity(a) == identity(b)
}

/// Whether an input is reached through `place`, or has links that lead into it.
fn depends_on(input: &Path, place: &Path) -> bool {
    let leads_there = |path: &Path| fs::canonicalize(path).is_ok_and(|path| path.starts_with(place));
    let mut links = WalkDir::new(input).into_iter().flatten().filter(|entry| entry.path_is_symlink());
    input.ancestors().any(leads_there) || links.any(|link| leads_there(link.path()))
}

/// Succeeds if `path` is an array and nothing more, or a group of ours. The error says what it is instead.
fn check_replaceable(path: &Path) -> Result<(), String> {
    if path.is_dir() {
        return zarr::check_replaceable(&path.into());
    }
    let magic = || {
        let mut magic = [0; npy::MAGIC.len()];
        File::open(path)?.read_exact(&mut magic).map(|()| magic)
    };
    if path.is_file() && magic().is_ok_and(|magic| magic == *npy::MAGIC) {
        Ok(())
    } else {
        Err("not a .npy file".into())
    }
}
