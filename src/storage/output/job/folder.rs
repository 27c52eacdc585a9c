//! On a disk, a job's output is built in a hidden folder beside its place. A part writes its chunks or shards in a draft
//! of its own, and then renames them into the output.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{FileCount, JobOutput, OutputParts};
use crate::{
    base::error::{Error, Result},
    storage::{Location, Planned, StagedOutput, output::staged, system},
};

/// Holds the output's inode, from when its files have been counted. That tells whether it has been published since.
const COUNTED: &str = "counted";
/// One flush of the file system is quicker than one for each of more folders than this.
const FEW_FOLDERS: usize = 8;

pub struct InFolder {
    pub folder: PathBuf,
}

impl FileCount {
    fn under(folder: &Path) -> Result<Self> {
        let mut count = Self::default();
        Location::from(folder).list(&mut |found| {
            count.files += 1;
            count.bytes += found.size;
            Ok(())
        })?;
        Ok(count)
    }
}

impl InFolder {
    fn partial(&self) -> PathBuf {
        self.folder.join("partial")
    }

    fn failed(&self) -> impl Fn(io::Error) -> Error {
        |cause| Error::io(&self.folder, cause)
    }

    fn move_in(&self, draft: &Path, member: &str) -> io::Result<()> {
        system::sync_folder(draft)?;
        let (mut to, mut changed) = (self.folder.clone(), Vec::new());
        // One at a time, so that a late copy of a part never makes the job's own folder again.
        for name in Path::new("partial").join(member).iter() {
            changed.push(to.clone());
            to.push(name);
            fs::create_dir(&to)
                .or_else(|cause| if cause.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(cause) })?;
        }
        merge(draft, &to, &mut changed)?;
        if changed.len() > FEW_FOLDERS {
            return system::sync_folder(&self.partial());
        }
        changed.iter().try_for_each(|folder| File::open(folder)?.sync_all())
    }

    fn counted_inode(&self) -> Option<u64> {
        fs::read_to_string(self.folder.join(COUNTED)).ok()?.parse().ok()
    }

    fn check(&self, written: FileCount) -> Result<()> {
        let found = if self.partial().is_dir() { FileCount::under(&self.partial())? } else { FileCount::default() };
        if found == written {
            return Ok(());
        }
        Err(Error::Stopped(format!(
            "{}: the parts wrote {} files of {} bytes in all, and there are {} of {}; something has changed the \
             unfinished output, so start the job anew",
            self.partial().display(),
            written.files,
            written.bytes,
            found.files,
            found.bytes
        )))
    }

    fn add_metadata(&self, member: &str, array: &Planned) -> Result<()> {
        let draft = self.draft()?;
        array.open_for_part(&self.path_for_part(array, &draft))?.write_metadata()?;
        self.commit(array, member, &draft)?;
        array.target.group().map_or(Ok(()), |group| group.finish(&self.partial().join(member)))
    }
}

impl JobOutput for InFolder {
    fn begin(&self, output: &OutputParts) -> Result<()> {
        fs::create_dir_all(&self.folder).map_err(self.failed())?;
        if let [(_, array)] = output.arrays[..]
            && array.is_one_file()
            && !self.partial().exists()
        {
            let draft = self.draft()?;
            array.create(&draft.path())?.sync()?;
            match tempfile::TempPath::try_from_path(draft.path())
                .map_err(self.failed())?
                .persist_noclobber(self.partial())
            {
                Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(self.failed()(failure.error));
                }
                _ => {}
            }
        }
        self.folder.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all()).map_err(self.failed())
    }

    fn draft(&self) -> Result<StagedOutput> {
        if !self.folder.is_dir() {
            let folder = self.folder.display();
            return Err(Error::Input(format!("{folder}: the job's unfinished output is gone; start the job anew")));
        }
        StagedOutput::begin(&self.folder)
    }

    fn path_for_part(&self, array: &Planned, draft: &StagedOutput) -> PathBuf {
        if array.is_one_file() { self.partial() } else { draft.path() }
    }

    fn commit(&self, array: &Planned, member: &str, draft: &StagedOutput) -> Result<FileCount> {
        if array.is_one_file() {
            return array.open_for_part(&self.partial())?.sync().map(|()| FileCount::default());
        }
        let count = FileCount::under(&draft.path())?;
        if count.files > 0 {
            self.move_in(&draft.path(), member).map_err(self.failed())?;
        }
        Ok(count)
    }

    fn is_published(&self, place: &Location) -> Result<bool> {
        Ok(self.counted_inode().is_some_and(|inode| fs::metadata(&**place).is_ok_and(|found| found.ino() == inode)))
    }

    fn publish(&self, output: &OutputParts, written: FileCount) -> Result<()> {
        let OutputParts { arrays, group, .. } = output;
        let (partial, place) = (self.partial(), (output.place)(output.force)?);
        if self.counted_inode().is_none() {
            drop(self.draft()?);
            self.check(written)?;
            if group.is_some() || !arrays[0].1.is_one_file() {
                fs::create_dir_all(&partial).map_err(self.failed())?;
            }
            let inode = fs::metadata(&partial).map_err(self.failed())?.ino();
            Location::from(self.folder.join(COUNTED)).put(inode.to_string().as_bytes())?;
        }
        if fs::metadata(&partial).ok().map(|found| found.ino()) != self.counted_inode() {
            return Err(Error::Stopped(format!("{}: another program moved the unfinished output", partial.display())));
        }
        group.map_or(Ok(()), |group| group.begin(&partial))?;
        arrays.iter().try_for_each(|(member, array)| self.add_metadata(member, array))?;
        group.map_or(Ok(()), |group| group.finish(&partial))?;
        staged::publish(&partial, &place)
    }

    fn remove(&self) -> Result<()> {
        Location::from(self.folder.clone()).delete_all()
    }
}

/// Renames all that is in one folder into another, and adds to `changed` each folder that gains an entry.
fn merge(from: &Path, to: &Path, changed: &mut Vec<PathBuf>) -> io::Result<()> {
    changed.push(to.into());
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        let (from, to) = (from.join(&name), to.join(&name));
        match fs::rename(&from, &to) {
            Err(cause) if matches!(cause.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists) => {
                merge(&from, &to, changed)?
            }
            renamed => renamed?,
        }
    }
    Ok(())
}
