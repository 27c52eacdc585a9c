//! A batch's folder, in which outcore replaces only what it wrote itself.
//!
//! ```text
//! summary.csv, index.html
//! cases/NAME.json, cases/NAME.html
//! .outcore/NAME                  the case's receipt
//! .outcore/NAME.html             the digest of the case's latest page
//! .outcore/summary.csv/DIGEST    an empty file for each version of the summary that is ours
//! .outcore/drafts/               files that are being written
//! ```
//!
//! A file's digest is recorded before the file is renamed into place, so a run that is killed leaves
//! no file of ours that looks like someone else's. Cases need no sync: a file that a crash has
//! damaged no longer matches its digest, and is made again.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Read, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::base::{
    error::{Error, Result},
    output,
};

pub const SUMMARY: &str = "summary.csv";
pub const INDEX: &str = "index.html";
pub const CASES: &str = "cases";
const STATE: &str = ".outcore";
const DRAFTS: &str = "drafts";
/// A draft is written in well under this, so an older one belongs to a run that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

pub struct Folder {
    root: PathBuf,
}

/// Whether a folder is where some batch keeps its results.
pub fn holds_results(folder: &Path) -> bool {
    folder.ends_with(CASES) && folder.with_file_name(STATE).is_dir()
}

impl Folder {
    pub fn open(root: &Path) -> Result<Self> {
        let folder = Self { root: root.to_owned() };
        if let Some(file) = [root, &root.join(CASES)].into_iter().find(|path| path.exists() && !path.is_dir()) {
            return Err(Error::Input(format!("{}: this is a file, and a batch needs a folder here", file.display())));
        }
        [SUMMARY, INDEX].into_iter().try_for_each(|name| folder.check_ours(name))?;
        for path in [folder.state(DRAFTS), folder.state(SUMMARY), folder.state(INDEX), root.join(CASES)] {
            fs::create_dir_all(&path).map_err(|cause| Error::io(&path, cause))?;
        }
        for draft in fs::read_dir(folder.state(DRAFTS)).into_iter().flatten().flatten() {
            let age = draft.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
            if age > Some(ABANDONED_AFTER) {
                fs::remove_file(draft.path()).ok();
            }
        }
        Ok(folder)
    }

    pub fn state(&self, name: &str) -> PathBuf {
        self.root.join(STATE).join(name)
    }

    pub fn case_file(&self, name: &str, extension: &str) -> PathBuf {
        self.root.join(CASES).join(format!("{name}.{extension}"))
    }

    /// Writes a small file atomically.
    pub fn put(&self, path: &Path, contents: &[u8]) -> Result<()> {
        let draft = self.draft(|out| out.write_all(contents));
        draft.and_then(|draft| Ok(draft.persist(path).map(drop)?)).map_err(|cause| Error::io(path, cause))
    }

    /// Puts a case's page in place. Its digest is recorded apart from the receipt, which a run without
    /// `--reports` may replace at the same moment.
    pub fn put_page(&self, name: &str, page: &[u8]) -> Result<()> {
        self.put(&self.page_record(name), digest(page).as_bytes())?;
        self.put(&self.case_file(name, "html"), page)
    }

    /// Whether a case has had a page from [`Self::put_page`], and no other file has taken its place.
    pub fn wrote_page(&self, name: &str) -> bool {
        let Ok(recorded) = fs::read_to_string(self.page_record(name)) else { return false };
        match File::open(self.case_file(name, "html")).and_then(digest_of) {
            Ok(found) => found == recorded,
            Err(cause) => cause.kind() == io::ErrorKind::NotFound,
        }
    }

    fn page_record(&self, name: &str) -> PathBuf {
        self.state(&format!("{name}.html"))
    }

    /// Writes [`SUMMARY`] or [`INDEX`] atomically.
    pub fn publish(&self, name: &str, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<()> {
        let path = self.root.join(name);
        let draft = self.draft(write).map_err(|cause| Error::io(&path, cause))?;
        self.check_ours(name)?;
        let replace = || {
            draft.as_file().sync_data()?;
            File::create(self.state(name).join(digest_of(File::open(draft.path())?)?))?;
            draft.persist(&path).map(drop).map_err(io::Error::from)
        };
        replace().map_err(|cause| Error::io(&path, cause))
    }

    fn draft(&self, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> io::Result<NamedTempFile> {
        output::draft_in(&self.state(DRAFTS), write)
    }

    /// Refuses a summary that someone else wrote, or has since edited.
    fn check_ours(&self, name: &str) -> Result<()> {
        let path = self.root.join(name);
        let is_ours = || file_digest(&path).is_some_and(|digest| self.state(name).join(digest).exists());
        if path.symlink_metadata().is_err() || is_ours() { Ok(()) } else { Err(not_ours(&path)) }
    }
}

pub fn not_ours(path: &Path) -> Error {
    Error::Input(format!(
        "{}: outcore did not write this, and will not replace it; move it or choose another --out",
        path.display()
    ))
}

pub fn digest(bytes: &[u8]) -> String {
    digest_of(bytes).expect("reading a slice cannot fail")
}

pub fn file_digest(path: &Path) -> Option<String> {
    File::open(path).and_then(digest_of).ok()
}

pub fn digest_of(mut source: impl Read) -> io::Result<String> {
    let (mut hasher, mut buffer) = (Sha256::new(), [0; 8192]);
    while let length @ 1.. = source.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
