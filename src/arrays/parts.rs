//! How a scheme is cut for a job: into *stages* that follow one another, and each of those into independent *parts*.
//!
//! A kind says where each stage may be cut, in a [`Grid`], and gives the steps of any [`Part`]. The rest is the same
//! for all kinds: [`search`] chooses the cuts, and [`replay`] checks them. `docs/jobs.md` has the rules.

mod any;
mod files;
mod grid;
pub mod model;
pub mod replay;
pub mod search;

pub use any::AnyArray;
pub use grid::{Grid, ScratchUse};

use super::ArrayKind;
use crate::{
    base::metrics::Metrics,
    kind::MemoryCapped,
    sim::{Halt, Log},
};

pub const MAX_PARTS: u64 = 100_000;
pub const MAX_STAGES: usize = 10_000;

/// A kind whose schemes can be cut into parts.
pub trait Divisible: ArrayKind + MemoryCapped + Clone {
    /// One for each stage. It may stop once there are more than [`MAX_STAGES`].
    fn grids(&self, scheme: &Self::Scheme) -> Vec<Grid>;

    /// The kind's own replay, on the steps of all the parts.
    fn replay_parts(&self, scheme: &Self::Scheme, parts: &replay::Walk, log: &mut Log) -> Result<Metrics, Halt>;

    /// Variants of a scheme that do more work, and so can be cut into up to about this many parts.
    fn with_more_parts(&self, _scheme: &Self::Scheme, _parts: u64) -> Vec<Self::Scheme> {
        Vec::new()
    }

    /// The same problem with a narrower family, whose schemes can be cut in more places than this one.
    fn easier_to_cut(&self, _scheme: &Self::Scheme) -> Option<Self> {
        None
    }
}
