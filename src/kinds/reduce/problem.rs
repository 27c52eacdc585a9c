//! The facts that solver and replay share: the problem, and what a scheme means.
//!
//! The input is *level* 0 and the output level 1, unless it is a pyramid, which has level 0 and any number more.
//! Every box has a side for each axis of the input, dropped or not.

mod scheme;

use std::{
    ops::{Range, RangeInclusive},
    sync::Arc,
};

use itertools::{Itertools, izip};
use num_integer::Integer;
pub use scheme::{LaterPass, Scheme, Split, Stream};

use super::{
    bins::Binning,
    fields::Fields,
    statistic::{Statistic, Types},
};
use crate::arrays::{
    ArrayJob, Layout, Region, per_second,
    timing::{Parts, Rounds},
    turn::{Side, Turn, smaller},
};
use crate::base::exact::approx;

/// The work of copying a byte. A statistic may take a fraction of that.
pub const COPY: u128 = 16;
const MOST_EFFORT: f64 = 1e9;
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
        self.computed().words().filter(|_| !self.is_pyramid()).map(|words| words * self.types.word())
    }

    /// The statistic that the kernel takes. With no values to put in order, one that streams gives the same.
    pub fn computed(&self) -> Statistic {
        match self.statistic {
            ordered if self.can_turn() || ordered.words().is_some() => ordered,
            Statistic::Mode => Statistic::Min,
            _ => Statistic::Mean,
        }
    }

    /// The price of a byte of a value, in sixteenths of a copy.
    pub fn effort(&self) -> u128 {
        let figures = &self.job.machine.reduce;
        let copies = if self.computed().words().is_some() { &figures.folding } else { &figures.ordering };
        (approx(&copies.0) * COPY as f64).round().clamp(1.0, MOST_EFFORT) as u128
    }

    /// The whole machine's rate, in sixteenths of a byte copied.
    pub fn work_per_second(&self) -> u128 {
        COPY * u128::from(self.job.cores()) * per_second(&self.job.machine.core.copy)
    }

    /// A stream reads slabs, and writes tiles.
    pub fn rounds_of(&self, stream: &Stream) -> Rounds {
        let tiles = Parts::tiling(&self.shape(1), &stream.tile);
        let span = izip!(&self.binning().0, &stream.tile).map(|(axis, tile)| axis.extent.min(tile * axis.widest));
        Rounds::new(stream.buffers, tiles * Parts::tiling(&span.collect_vec(), &stream.slab), tiles)
    }

    /// The last pass of a turn writes tiles in place of its blocks.
    pub fn rounds_into_tiles(&self, plain: Rounds, block: &[u64]) -> Rounds {
        let writes = Parts::tiling(&self.shape(1), &self.binning().shrink(&self.input_tile(block)));
        // Unless blocks are put together from pieces, they are to a tile what a stream's slabs are.
        let blocks = if plain.reads.share == plain.blocks.share { plain.blocks.coarser(writes) } else { plain.blocks };
        Rounds { blocks, writes, ..plain }
    }

    /// A later pass of a pyramid reads and writes blocks of a level.
    pub fn rounds_from(&self, level: usize, block: &[u64], buffers: u64) -> Rounds {
        let blocks = Parts::tiling(&self.shape(level), block);
        Rounds::new(buffers, blocks, blocks)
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
        if self.is_pyramid() {
            return self.turn_of(self.shape(0), &self.grain_of(&(0..1)));
        }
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

/// Pyramids. A pass writes a range of levels.
impl Problem {
    pub fn is_pyramid(&self) -> bool {
        self.fields.levels.is_some()
    }

    pub fn levels(&self) -> usize {
        self.binnings.len() + 1
    }

    /// The levels that a pass holds: its own, and the next if there is one.
    pub fn in_memory(&self, levels: &Range<usize>) -> RangeInclusive<usize> {
        levels.start..=levels.end.min(self.binnings.len())
    }

    /// Each of those levels, with what a block comes to there.
    pub fn boxes(&self, levels: &Range<usize>, block: &[u64]) -> Vec<(usize, Vec<u64>)> {
        let mut boxes = vec![(levels.start, smaller(block, &self.shape(levels.start)))];
        for level in self.in_memory(levels).skip(1) {
            boxes.push((level, self.binnings[level - 1].shrink(&boxes[boxes.len() - 1].1)));
        }
        boxes
    }

    /// The least block of a pass that comes to whole chunks on each of its levels, and cuts no window.
    pub fn grain_of(&self, levels: &Range<usize>) -> Vec<u64> {
        let mut grain = vec![1; self.rank()];
        for level in levels.clone().rev() {
            let window =
                self.binnings.get(level).map_or(vec![1; self.rank()], |binning| binning.each(|axis| axis.widest));
            grain = izip!(grain, window, self.job.output.arrays()[level].grain(), self.shape(level))
                .map(|(above, window, chunk, length)| common_multiple(above * window, chunk, length))
                .collect();
        }
        grain
    }

    /// The scratch file in which a level waits for its pass.
    pub fn in_scratch(&self, level: usize) -> Layout {
        Layout::flat(self.shape(level), self.itemsize(level))
    }
}

/// The least common multiple of two sides, cut down to an axis.
fn common_multiple(one: u64, other: u64, length: u64) -> u64 {
    (one / one.gcd(&other)).saturating_mul(other).min(length.max(1))
}
