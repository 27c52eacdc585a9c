//! What the array kinds share: arrays, a machine, a memory cap, and a stream of
//! [`steps`] that is priced by [`model`], counted by [`replay`] and carried out by [`execute`].
//!
//! A contiguous run of a flat file is one request, and so is a chunk, which always moves whole and also costs the
//! opening of a file. Either is split if it is longer than `disk.largest_request`. [`timing`] has the prices.
//!
//! [`model`] states this in closed form and [`replay`] step by step. The repetition is deliberate.

mod array;
mod auto_compressor;
mod axes;
mod boundary;
mod chunking;
mod datasets;
pub mod decode;
mod describe;
pub mod execute;
pub mod host;
mod in_flight;
mod input_field;
mod job;
mod locate;
mod machine;
pub mod model;
mod output_fields;
pub mod parts;
mod preflight;
mod pyramid;
pub mod replay;
pub mod sample;
mod space;
mod stack;
pub mod steps;
mod target;
pub mod timing;
pub mod turn;

pub use array::{Array, OpenedArray};
pub use axes::{AxisName, Dims, PerAxis};
pub use boundary::Boundary;
pub use datasets::{DatasetKind, Treatment, VariableFacts};
pub use execute::Run;
pub use host::HostByDefault;
pub use in_flight::choose_in_flight;
pub use input_field::{ArrayField, Input};
pub use job::{ArrayJob, default_memory};
pub use locate::{locate, locate_name, locate_output};
pub use machine::{Core, DEFAULT_MACHINE, Disk, Machine, SharedStorage, StencilFigures, per_second};
pub use output_fields::{OutputFields, WithOutput};
pub use parts::{Divisible, Grid, ScratchUse};
pub use pyramid::Pyramid;
pub use space::check_space;
pub use target::{Target, TargetSpec};

pub use crate::storage::{
    Buffer, Dtype, Layout, Number, Packing, Region, Values, View, cells, copy_box, lengths, tiles, volume,
};
use crate::{
    base::{budget::Budget, error::Result},
    kind::{Execution, Kind, Objective, RunOptions, Verified},
};

/// A kind whose schemes can be carried out on real files, for `run`: an [`ArrayKind`], or a dataset of such problems.
pub trait Runnable: Kind {
    /// Refuses, before any planning, a job that could not be run.
    fn check_runnable(&self, options: &RunOptions, budget: &Budget) -> Result<()>;

    fn run(verified: Verified<'_, Self>, options: &RunOptions, budget: &Budget) -> Result<Execution>;
}

/// A kind that reads some arrays and writes one output.
pub trait ArrayKind: Kind {
    fn job(&self) -> &ArrayJob;

    /// Refuses a problem that can be planned and not computed.
    fn check_computable(&self) -> Result<()> {
        Ok(())
    }

    /// Carries out all of a scheme, or one part of a job.
    fn execute(verified: Verified<'_, Self>, run: Run, budget: &Budget) -> Result<Execution>;
}

impl<K: ArrayKind> Runnable for K {
    fn check_runnable(&self, options: &RunOptions, budget: &Budget) -> Result<()> {
        self.check_computable()?;
        self.job().check_runnable(options, budget)
    }

    fn run(verified: Verified<'_, Self>, options: &RunOptions, budget: &Budget) -> Result<Execution> {
        K::execute(verified, Run::Whole(options), budget)
    }
}

pub const OBJECTIVE: Objective = Objective { name: "time", unit: "seconds", metric: "time_seconds" };

/// What a problem's `objective` may say.
#[derive(Clone, Copy, Debug, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Goal {
    /// Seconds for the whole job.
    Time,
}

/// What a buffer of this size takes of the cap.
pub const fn footprint(bytes: u128) -> u128 {
    Buffer::footprint(bytes)
}

#[cfg(test)]
pub mod tests;
