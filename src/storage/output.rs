//! How an output gets to its place whole, or not at all.

pub(super) mod claim;
mod job;
mod place;
mod staged;

pub use job::{FileCount, InBucket, InFolder, JobOutput, OutputParts};
pub use place::Place;
pub use staged::StagedOutput;
