//! The facts that solver and replay share: the problem, and what a scheme means.
//!
//! The input is *level* 0 and the output level 1. Every box has a side for each axis of the input, dropped or not.

use std::sync::Arc;

use itertools::{Itertools, izip};
use num_integer::Integer;
use serde::{Deserialize, Serialize};

use super::{
    bins::Binning,
    fields::Fields,
    statistic::{Statistic, Types},
};
use crate::{
    arrays::{
        ArrayJob, Layout, Region,
        turn::{self, Side, Stage, Turn, smaller},
    },
    base::{error::Result, format::plural},
    input::Document,
};

/// A lane holds this many windows side by side, so that it is filled from whole cache lines, within these sizes.
const WINDOWS_IN_A_LANE: u64 = 64;
const LANE_WORDS: [u64; 2] = [1 << 12, 1 << 18];

#[derive(Clone)]
pub struct Problem {
    pub job: ArrayJob,
    pub statistic: Statistic,
    pub types: Types,
    /// From each level to the next.
    pub binnings: Vec<Binning>,
    /// The axes that the output has.
    pub kept: Vec<usize>,
    pub fields: Arc<Fields>,
}

/// It has either `stream` or `passes`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Scheme {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stream: Option<Stream>,
    /// A corner turn, whose last pass reduces its blocks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passes: Vec<Stage>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Stream {
    /// The box of the output that has accumulators.
    pub tile: Vec<u64>,
    /// The box of the input that is read at a time.
    pub slab: Vec<u64>,
    /// 1, or 2 to overlap the disk with the processor.
    pub buffers: u64,
}

impl Problem {
    pub fn under(&self, memory: u64) -> Self {
        Self { job: self.job.with_memory(memory), ..self.clone() }
    }

    pub fn input(&self) -> &Layout {
        &self.job.inputs[0].layout
    }

    pub fn rank(&self) -> usize {
        self.input().shape.len()
    }

    /// From the input to the first level of results.
    pub fn binning(&self) -> &Binning {
        &self.binnings[0]
    }

    pub fn shape(&self, level: usize) -> Vec<u64> {
        match level {
            0 => self.input().shape.clone(),
            _ => self.binnings[level - 1].each(|axis| axis.bins),
        }
    }

    /// The box that spans a level. No box has a side of 0, though an array may.
    pub fn largest_box(&self, level: usize) -> Vec<u64> {
        self.shape(level).into_iter().map(|length| length.max(1)).collect()
    }

    /// The elements of a box of a level, none if that is empty.
    pub fn volume(&self, level: usize, sides: &[u64]) -> u64 {
        smaller(sides, &self.shape(level)).iter().product()
    }

    pub fn itemsize(&self, level: usize) -> u64 {
        if level == 0 { self.input().itemsize } else { self.job.output.layout.itemsize }
    }

    /// The least box of the output that is written alone.
    pub fn output_grain(&self) -> Vec<u64> {
        let mut grain = vec![1; self.rank()];
        izip!(&self.kept, self.job.output.layout.grain()).for_each(|(&axis, side)| grain[axis] = side);
        smaller(&grain, &self.largest_box(1))
    }

    /// Something given for each axis, without the axes that the output drops.
    pub fn as_stored<T: Clone>(&self, each: &[T]) -> Vec<T> {
        self.kept.iter().map(|&axis| each[axis].clone()).collect()
    }

    /// The box of results that a region of the stored output is.
    pub fn results_in(&self, stored: &Region) -> Region {
        let mut region = vec![0..1; self.rank()];
        izip!(&self.kept, stored).for_each(|(&axis, range)| region[axis] = range.clone());
        region
    }

    /// The bytes of one accumulator, if the statistic can stream.
    pub fn accumulator_bytes(&self) -> Option<u64> {
        self.computed().words().map(|words| words * self.types.word())
    }

    /// The statistic that the kernel takes. With no values to put in order, one that streams gives the same.
    pub fn computed(&self) -> Statistic {
        match self.statistic {
            ordered if self.can_turn() || ordered.words().is_some() => ordered,
            Statistic::Mode => Statistic::Min,
            _ => Statistic::Mean,
        }
    }

    pub fn can_turn(&self) -> bool {
        self.binnings.first().is_none_or(|binning| binning.elements_in_use() > 0)
    }

    /// A stream with its tile cut down to the output, and its slab in whole chunks.
    pub fn normal(&self, stream: &Stream) -> Stream {
        let slab = izip!(smaller(&stream.slab, &self.largest_box(0)), self.input().grain());
        let slab = slab.map(|(side, chunk)| side.next_multiple_of(chunk)).collect();
        Stream { tile: smaller(&stream.tile, &self.largest_box(1)), slab, buffers: stream.buffers }
    }

    /// A box that any slab of a stream fits in.
    pub fn largest_slab(&self, stream: &Stream) -> Vec<u64> {
        izip!(&self.binning().0, &stream.tile, &stream.slab)
            .map(|(axis, tile, &slab)| slab.min(axis.extent).min(tile * axis.widest))
            .collect()
    }

    /// The corner turn that brings whole windows into memory.
    pub fn turn(&self) -> Turn {
        let binning = self.binning();
        let mut turn = self.turn_of(binning.each(|axis| axis.extent), &binning.each(|axis| axis.grain()));
        turn.coarse_grain = Some(self.input_tile(&turn.target.grain));
        turn
    }

    fn turn_of(&self, shape: Vec<u64>, grain: &[u64]) -> Turn {
        let order = (0..self.rank()).collect_vec();
        let in_use = Layout { shape: shape.clone(), ..self.input().clone() };
        Turn {
            job: self.job.clone(),
            shape,
            itemsize: in_use.itemsize,
            source: Side::new(&in_use, order.clone()),
            target: Side { chunked: true, grain: grain.into(), order },
            coarse_grain: None,
        }
    }

    /// The least box of the input that is made of whole blocks, and whose results are whole chunks.
    pub fn input_tile(&self, block: &[u64]) -> Vec<u64> {
        izip!(&self.binning().0, block, self.output_grain())
            .map(|(axis, &side, chunk)| common_multiple(side, chunk.saturating_mul(axis.grain()), axis.extent))
            .collect()
    }

    /// The lanes in which windows are put in order, and the bytes of each.
    pub fn lanes(&self) -> [u64; 2] {
        let Some(binning) = self.binnings.first().filter(|_| self.computed().words().is_none()) else { return [0, 0] };
        let (window, [least, most]) = (binning.largest_window(), LANE_WORDS);
        let words = window.saturating_mul(WINDOWS_IN_A_LANE).clamp(least, most).max(window);
        [self.job.cores().min(self.shape(1).iter().product()), words.saturating_mul(self.types.word())]
    }

    pub fn lane_bytes(&self) -> u64 {
        self.lanes().into_iter().fold(1, u64::saturating_mul)
    }
}

/// The least common multiple of two sides, cut down to an axis.
fn common_multiple(one: u64, other: u64, length: u64) -> u64 {
    (one / one.gcd(&other)).saturating_mul(other).min(length.max(1))
}

impl Scheme {
    pub fn turn(&self) -> turn::Scheme {
        turn::Scheme { passes: self.passes.clone() }
    }

    pub fn admit(&self, problem: &Problem, document: &Document) -> Result<()> {
        match &self.stream {
            Some(_) if !self.passes.is_empty() => Err(document.error("scheme", "give `stream` or `passes`, not both")),
            Some(_) if problem.accumulator_bytes().is_none() => {
                Err(document.error("scheme.stream", "this problem needs whole windows in memory: give `passes`"))
            }
            Some(Stream { tile, slab, buffers }) => {
                admit_box(problem, document, "scheme.stream.tile", tile)?;
                admit_box(problem, document, "scheme.stream.slab", slab)?;
                admit_buffers(document, "scheme.stream.buffers", *buffers)
            }
            None if !problem.can_turn() => Err(document.error("scheme", "there are no values to turn: give `stream`")),
            None => self.turn().admit(&problem.turn(), document),
        }
    }
}

fn admit_box(problem: &Problem, document: &Document, key: &str, sides: &[u64]) -> Result<()> {
    if sides.len() == problem.rank() && !sides.contains(&0) {
        return Ok(());
    }
    Err(document.error(key, format!("give {} of at least 1, like the input", plural(problem.rank() as u64, "side"))))
}

fn admit_buffers(document: &Document, key: &str, buffers: u64) -> Result<()> {
    if (1..=2).contains(&buffers) { Ok(()) } else { Err(document.error(key, "must be 1 or 2")) }
}
