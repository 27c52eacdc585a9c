//! A job's unfinished output, which many processes fill and one publishes.
//!
//! A chunk or shard appears there in one step, and so is whole however many copies of a part run, and however they end.
//! The metadata comes last.

mod bucket;
mod folder;

use std::path::PathBuf;

pub use bucket::InBucket;
pub use folder::InFolder;
use serde::{Deserialize, Serialize};

use crate::{
    base::error::Result,
    storage::{Hierarchy, Location, Place, Planned, StagedOutput},
};

/// Checks where the output goes. Its argument says whether what is there may be replaced.
pub type CheckPlace<'a> = &'a dyn Fn(bool) -> Result<Place>;

/// All that an output is made of.
pub struct OutputParts<'a> {
    /// Each with its path within the group, if there is one.
    pub arrays: Vec<(&'a str, &'a Planned)>,
    pub group: Option<&'a Hierarchy>,
    pub place: CheckPlace<'a>,
    pub force: bool,
}

/// Some of the output's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct FileCount {
    pub files: u64,
    pub bytes: u64,
}

pub trait JobOutput {
    /// Starts it, unless that has been done.
    fn begin(&self, output: &OutputParts) -> Result<()>;

    /// A local folder for one part's own files.
    fn draft(&self) -> Result<StagedOutput>;

    /// What a part passes to [`Planned::open_for_part`].
    fn path_for_part(&self, _array: &Planned, draft: &StagedOutput) -> PathBuf {
        draft.path()
    }

    /// Puts what a part wrote in the output, so that it outlasts a crash. `member` is its path within a dataset.
    /// Returns what [`Self::publish`] is to find of it.
    fn commit(&self, array: &Planned, member: &str, draft: &StagedOutput) -> Result<FileCount>;

    /// Whether [`Self::publish`] has got as far as to put the output in its place.
    fn is_published(&self, place: &Location) -> Result<bool>;

    /// Adds the metadata, and makes the output appear. After a crash it can be called again.
    fn publish(&self, output: &OutputParts, written: FileCount) -> Result<()>;

    /// Removes whatever has not been published.
    fn remove(&self) -> Result<()>;
}
