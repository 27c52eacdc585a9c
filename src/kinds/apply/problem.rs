//! The facts that solver and replay share: the problem, and what a scheme means.

use std::sync::Arc;

use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::function::Kernel;
use crate::arrays::{
    ArrayJob, Boundary, Region, per_second,
    turn::{self, Side, Stage, Turn},
};

#[derive(Clone)]
pub struct Problem {
    pub job: ArrayJob,
    pub axes: Vec<Axis>,
    pub kernel: Arc<dyn Kernel>,
    /// The points of padded blocks that one core computes in a second.
    pub rate: u64,
    /// What the function allocates, as a multiple of its blocks' bytes.
    pub workspace: f64,
    /// The memory of a call, for each point of its padded block.
    pub point_bytes: u64,
    /// The kind's own fields.
    pub written: serde_json::Map<String, serde_json::Value>,
}

/// An axis of the inputs. One that is whole has no halo.
#[derive(Clone, Copy, Serialize)]
pub struct Axis {
    pub length: u64,
    pub depth: u64,
    pub boundary: Boundary,
    pub is_whole: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Scheme {
    /// More than one make a corner turn. The last calls the function.
    pub passes: Vec<Stage>,
    /// The box that one call computes.
    pub call: Vec<u64>,
    /// The axis along which blocks follow one another, and take their halos from their neighbours in memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rolling: Option<usize>,
}

impl Problem {
    pub fn under(&self, memory: u64) -> Self {
        Self { job: self.job.with_memory(memory), ..self.clone() }
    }

    pub fn shape(&self) -> Vec<u64> {
        self.axes.iter().map(|axis| axis.length).collect()
    }

    pub fn padded(&self, sides: &[u64]) -> Vec<u64> {
        izip!(&self.axes, sides).map(|(axis, side)| side + 2 * axis.depth).collect()
    }

    /// The region of the output that a region of the inputs gives.
    pub fn results_of(&self, region: &Region) -> Region {
        let axes = izip!(&self.axes, region, &self.job.output.layout.shape);
        axes.map(|(axis, range, &length)| if axis.is_whole { 0..length } else { range.clone() }).collect()
    }

    /// The price of a point of a padded block, in bytes that a core copies in that time. Its own copies are part of it.
    pub fn point_price(&self) -> u128 {
        let layouts = self.job.inputs.iter().map(|input| &input.layout).chain([&self.job.output.layout]);
        let copied: u64 = layouts.map(|layout| layout.itemsize).sum();
        per_second(&self.job.machine.core.copy).div_ceil(self.rate.into()) + u128::from(copied)
    }

    pub fn can_turn(&self) -> bool {
        self.job.inputs.len() == 1 && self.axes.iter().any(|axis| axis.is_whole)
    }

    /// The corner turn from the first input's chunks to blocks that give whole chunks of the output.
    pub fn turn(&self) -> Turn {
        let (input, order) = (&self.job.inputs[0].layout, (0..self.axes.len()).collect_vec());
        let grain = izip!(&self.axes, self.job.output.layout.grain())
            .map(|(axis, chunk)| if axis.is_whole { axis.length } else { chunk.min(axis.length) });
        Turn {
            job: self.job.clone(),
            shape: self.shape(),
            itemsize: input.itemsize,
            source: Side::new(input, order.clone()),
            target: Side { chunked: true, grain: grain.collect(), order },
            coarse_grain: None,
        }
    }
}

impl Scheme {
    pub fn last(&self) -> &Stage {
        self.passes.last().expect("a scheme has a pass")
    }

    pub fn turn(&self) -> turn::Scheme {
        turn::Scheme { passes: self.passes.clone() }
    }

    /// How far past a block it reads along an axis.
    pub fn halo_read(&self, problem: &Problem, axis: usize) -> u64 {
        if self.rolling == Some(axis) { 0 } else { problem.axes[axis].depth }
    }
}
