//! Where an output may go, and what it may replace.

use std::{
    fs::{self, File},
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
};

use walkdir::WalkDir;

use super::claim::MARKER;
use crate::{
    base::{
        error::{Error, Result},
        format,
    },
    storage::{
        Location, Planned, Zarr, npy,
        zarr::{self, Group},
    },
};

const INSIDE_AN_INPUT: &str = "this is an input, or inside one, and inputs are never written";

/// An output's path with no link in it, found safe to write.
pub struct Place {
    pub path: Location,
    /// Whether an array or a claim is there, to be replaced.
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
        if output.is_remote() {
            let taken = check_prefix(output, inputs, force)?;
            let group = group(output).map_err(|why| refuse(&why))?;
            return Ok(Self { path: output.clone(), taken, group, folder: std::env::temp_dir() });
        }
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
                return Err(refuse(INSIDE_AN_INPUT));
            }
            if taken && force && depends_on(input, &path) {
                return Err(refuse(&format!("this holds the input {}, so it cannot be replaced", input.display())));
            }
        }
        if taken {
            let found = path.as_path().into();
            may_replace(&found, check_replaceable(&path), force).map_err(|why| refuse(&why))?;
        }
        let folder = path.parent().ok_or_else(no_folder)?;
        let group = group(&path.as_path().into()).map_err(|why| refuse(&why))?;
        // Missing folders are made only as Zarr groups.
        let folder = if is_absent { group.as_ref().and(Some(&*existing)).ok_or_else(no_folder)? } else { folder };
        Ok(Self { folder: folder.into(), path: path.into(), taken, group })
    }

    /// An output in a bucket is staged in this folder, if one is given.
    pub fn with_scratch(self, scratch: Option<&Path>) -> Self {
        match scratch {
            Some(folder) if self.path.is_remote() => Self { folder: folder.into(), ..self },
            _ => self,
        }
    }

    /// Where the output is staged: the nearest folder above it that exists or, for a bucket, a temporary one.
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

/// Whether something is at an output's prefix in a bucket. Fails unless it may be replaced.
fn check_prefix(output: &Location, inputs: &[&Path], force: bool) -> Result<bool> {
    let refuse = |why: &str| Err(Error::Input(format!("{}: {why}", output.display())));
    if inputs.iter().any(|input| output.starts_with(input)) {
        return refuse(INSIDE_AN_INPUT);
    } else if let Some(input) = inputs.iter().find(|input| input.starts_with(&**output)) {
        return refuse(&format!("this holds the input {}, so it cannot be replaced", input.display()));
    } else if output.parent().is_none() {
        return refuse("this is a whole bucket: add a name, such as /output.zarr");
    }
    output.store().forget(output);
    let mut is_empty = true;
    let listed = output.list(&mut |_| {
        is_empty = false;
        Err(Error::Cancelled)
    });
    if is_empty {
        listed?;
    }
    if output.is_file()? {
        return refuse(
            "this exists and is one object; only an array, or a group as outcore wrote it, is ever replaced",
        );
    } else if is_empty {
        return Ok(false);
    }
    match output.join(MARKER).is_file()? {
        true if force => Ok(true),
        true => refuse("another run has claimed this; if that run has ended, pass --force to take it over"),
        false => {
            may_replace(output, zarr::check_replaceable(output), force).map_or_else(|why| refuse(&why), |()| Ok(true))
        }
    }
}

fn may_replace(output: &Location, is_replaceable: Result<(), String>, force: bool) -> Result<(), String> {
    is_replaceable.map_err(|what| {
        format!("this exists and is {what}; only an array, or a group as outcore wrote it, is ever replaced")
    })?;
    if force {
        return Ok(());
    }
    let what = if Zarr::holds_group(output) { "group" } else { "array" };
    Err(format!("this {what} exists; pass --force to replace it"))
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
