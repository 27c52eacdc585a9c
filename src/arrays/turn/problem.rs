//! The facts of a corner turn that solver and replay share, and what a scheme means.
//!
//! Every shape and region here is in the output's order of axes.

use itertools::izip;
use serde::{Deserialize, Serialize};

use super::scratch::Scratch;
use crate::{
    arrays::{
        ArrayJob, Layout,
        timing::{Parts, Rounds},
    },
    base::{error::Result, format::plural},
    input::Document,
};

/// Each pass but the last needs scratch of the array's size.
pub const MAX_PASSES: usize = 4;

/// An array that must pass through memory in other blocks than it is stored in.
#[derive(Clone)]
pub struct Turn {
    /// Its input is the array as stored.
    pub job: ArrayJob,
    pub shape: Vec<u64>,
    /// The bytes of one element.
    pub itemsize: u64,
    pub source: Side,
    /// The last pass's blocks are made of its grains.
    pub target: Side,
    /// A multiple of the target's grain that suits the last pass, from which blocks grow too.
    pub coarse_grain: Option<Vec<u64>>,
}

/// How the input or the output lies on disk.
#[derive(Clone, Debug)]
pub struct Side {
    pub chunked: bool,
    /// The least box that moves alone: a chunk, cut down to the array, or one element.
    pub grain: Vec<u64>,
    /// The axes, from the slowest to the fastest.
    pub order: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Scheme {
    pub passes: Vec<Stage>,
}

/// The decisions for one pass.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Stage {
    /// The box that is held in memory.
    pub block: Vec<u64>,
    /// 1, or 2 to overlap the disk with the processor.
    pub buffers: u64,
    /// How much is copied at a time between a block and scratch, or transposed into a block.
    #[serde(default = "default_piece_bytes")]
    pub piece_bytes: u64,
}

fn default_piece_bytes() -> u64 {
    8 << 20
}

impl Turn {
    pub fn elements(&self) -> u64 {
        self.shape.iter().product()
    }

    /// Whether elements change places within a block. Moving an axis of length 1 changes nothing.
    pub fn transposes(&self) -> bool {
        !self.source.order.iter().filter(|&&axis| self.shape[axis] > 1).is_sorted()
    }

    /// The block that spans the array. No block has a side of 0, though an array may.
    pub fn largest_block(&self) -> Vec<u64> {
        self.shape.iter().map(|&length| length.max(1)).collect()
    }

    /// The elements of a block, none if the array is empty.
    pub fn volume(&self, block: &[u64]) -> u64 {
        izip!(block, &self.shape).map(|(&side, &length)| side.min(length)).product()
    }

    /// How many blocks tile each axis.
    pub fn grid(&self, block: &[u64]) -> Vec<u64> {
        izip!(&self.shape, block).map(|(length, &side)| length.div_ceil(side)).collect()
    }

    /// The passes of a scheme, with their blocks cut down to the array.
    pub fn stages(&self, scheme: &Scheme) -> Vec<Stage> {
        let cut = |stage: &Stage| Stage { block: smaller(&stage.block, &self.largest_block()), ..*stage };
        scheme.passes.iter().map(cut).collect()
    }

    /// The elements of a pass's piece.
    pub fn piece(&self, stage: &Stage) -> u64 {
        (stage.piece_bytes / self.itemsize).max(1)
    }

    /// The elements that are sure to move in one request and to fit a piece.
    pub fn request(&self, stage: &Stage) -> u64 {
        self.piece(stage).min(self.job.request_bytes() / self.itemsize)
    }

    /// The grid on which a lone pass that transposes cuts its blocks, to read them piece by piece.
    pub fn input_slices(&self, stage: &Stage) -> Vec<u64> {
        let most = if self.source.chunked { self.piece(stage) } else { self.request(stage) };
        self.slices(&stage.block, &self.source.grain, &self.source.order, most)
    }

    /// How finely a pass is cut. Scratch moves in pieces, and so does an input that a lone pass transposes.
    pub fn rounds(&self, stage: &Stage, reads_scratch: bool, writes_scratch: bool) -> Rounds {
        let blocks = Parts::tiling(&self.shape, &stage.block);
        let pieces = blocks * Parts::along(self.volume(&stage.block), self.piece(stage));
        let reads = match () {
            () if reads_scratch => pieces,
            () if writes_scratch || !self.transposes() => blocks,
            () => blocks * Parts::tiling(&stage.block, &self.input_slices(stage)),
        };
        Rounds { blocks, ..Rounds::new(stage.buffers, reads, if writes_scratch { pieces } else { blocks }) }
    }

    /// The rounds of a pass that reads the cells of these blocks. A read takes only equal cells that lie side by side,
    /// so blocks that cut one another need more reads than their pieces would.
    pub fn rounds_after(&self, written: &[u64], reader: &Stage, mut rounds: Rounds) -> Rounds {
        let runs = |(&length, &written, &read): (&u64, &u64, &u64)| {
            let last = length.saturating_sub(1);
            let in_common = last / (written / num_integer::gcd(written, read)).saturating_mul(read);
            // Each cut within a written block leaves a short cell on either side of it.
            let (blocks, within) = (1 + last / read, last / read - in_common);
            (blocks + 2 * within).min(1 + last / written + within) as f64
        };
        let groups: f64 = izip!(&self.shape, written, &reader.block).map(runs).product();
        // Whole rows are read singly.
        let is_row = izip!(written, &reader.block).all(|(written, read)| written <= read)
            && Scratch::row(self, written) == self.volume(written);
        let rows = if is_row { Parts::tiling(&self.shape, written).count } else { 0.0 };
        rounds.reads.count = rounds.reads.count.max(groups).max(rows);
        rounds
    }

    /// A grid that cuts any box of `sides` down to `most` elements, or to `grain`. It cuts the slowest axes of
    /// `order` first and leaves the others whole.
    pub fn slices(&self, sides: &[u64], grain: &[u64], order: &[usize], most: u64) -> Vec<u64> {
        let fitted = fit(sides, grain, order, most);
        izip!(fitted, sides, &self.shape)
            .map(|(cut, &side, &length)| if cut < side { cut } else { length.max(1) })
            .collect()
    }
}

impl Side {
    pub fn new(layout: &Layout, order: Vec<usize>) -> Self {
        let mut grain = vec![1; order.len()];
        for (&axis, chunk, &length) in izip!(&order, layout.grain(), &layout.shape) {
            grain[axis] = chunk.min(length.max(1));
        }
        Self { chunked: layout.chunks.is_some(), grain, order }
    }

    /// Something given for each axis, in the order in which this side stores the axes.
    pub fn as_stored<T: Clone>(&self, each: &[T]) -> Vec<T> {
        self.order.iter().map(|&axis| each[axis].clone()).collect()
    }
}

impl Scheme {
    pub fn admit(&self, problem: &Turn, document: &Document) -> Result<()> {
        if !(1..=MAX_PASSES).contains(&self.passes.len()) {
            let message = format!("a scheme has from 1 to {MAX_PASSES} passes, not {}", self.passes.len());
            return Err(document.error("scheme.passes", message));
        }
        let rank = problem.shape.len();
        for (index, stage) in self.passes.iter().enumerate() {
            let refuse = |key: &str, why: &str| Err(document.error(&format!("scheme.passes.{index}.{key}"), why));
            if stage.block.len() != rank {
                return refuse("block", &format!("a block has {}, like the array", plural(rank as u64, "side")));
            } else if stage.block.contains(&0) {
                return refuse("block", "a block must be at least 1 long on every axis");
            } else if !(1..=2).contains(&stage.buffers) {
                return refuse("buffers", "must be 1 or 2");
            } else if stage.piece_bytes == 0 {
                return refuse("piece_bytes", "must be at least 1");
            } else if index + 1 < self.passes.len() && Scratch::bytes(problem, &stage.block).is_none() {
                return refuse("block", "these blocks would take scratch past the limit of 4 EiB");
            }
        }
        Ok(())
    }
}

/// The smaller of two boxes on each axis.
pub fn smaller(one: &[u64], other: &[u64]) -> Vec<u64> {
    izip!(one, other).map(|(&one, &other)| one.min(other)).collect()
}

/// Cuts a box into even parts of at most `most` elements, as far as whole grains allow, slowest axes first.
pub fn fit(sides: &[u64], grain: &[u64], order: &[usize], most: u64) -> Vec<u64> {
    let (mut sides, mut volume) = (sides.to_vec(), sides.iter().product::<u64>());
    for &axis in order {
        if volume <= most {
            break;
        }
        let (across, grains) = (volume / sides[axis], sides[axis].div_ceil(grain[axis]));
        let parts = grains.div_ceil((most / across / grain[axis]).max(1));
        sides[axis] = sides[axis].min(grains.div_ceil(parts) * grain[axis]);
        volume = across * sides[axis];
    }
    sides
}
