//! A scheme as a lazy sequence of reads, computations and writes.

mod levels;
mod split;

use std::{iter, ops::Range, sync::Arc};

use itertools::{Itertools, izip};

use super::problem::{Problem, Scheme, Stream};
use crate::arrays::{
    Layout, Region,
    steps::{Part, Pass, Step, Store},
    tiles,
    turn::{problem::Turn, steps as turning},
};

#[derive(Clone, Debug)]
pub enum Task {
    /// A copy of the corner turn.
    Copy(turning::Task),
    /// Starts the accumulators of a tile, in the step's one buffer.
    Clear { tile: Region },
    /// From a slab of the input, to the accumulators of a tile.
    Add { slab: Region, tile: Region },
    /// From the accumulators of one stretch of a tile, to those of all its stretches.
    Merge { tile: Region },
    /// From the accumulators of a tile, to its results.
    Finish { tile: Region },
    /// From a block of a level, to its results within a tile of the next. A third buffer has the lanes.
    Reduce { level: usize, block: Region, tile: Region },
}

type Steps<'a> = Box<dyn Iterator<Item = Step<Task>> + Send + 'a>;

pub struct Plan<'a> {
    pub problem: &'a Problem,
    pub scheme: &'a Scheme,
    /// It has no passes if the scheme streams.
    pub turn: turning::Plan<'a>,
}

impl<'a> Plan<'a> {
    pub fn new(problem: &'a Problem, scheme: &'a Scheme, turn: &'a Turn) -> Self {
        let mut turn = turning::Plan::new(turn, &scheme.turn());
        if let Some(last) = turn.stages.last().filter(|_| !problem.is_pyramid()) {
            turn.tile = problem.input_tile(&last.block);
        }
        Self { problem, scheme, turn }
    }

    pub fn layouts(&self) -> Vec<Layout> {
        let levels = self.levels_in_scratch().into_iter().map(|level| self.problem.in_scratch(level));
        let sums = self.scheme.split.map(|split| split.scratch(self.problem));
        self.turn.layouts().into_iter().chain(levels).chain(sums).collect()
    }

    /// The level in each scratch file after the turn's.
    pub fn levels_in_scratch(&self) -> Vec<usize> {
        self.scheme.later_passes().map(|(levels, _)| levels.start).collect()
    }

    pub fn steps(&self) -> Steps<'_> {
        self.steps_in(None)
    }

    /// The steps of one part of a job, whose stages are the passes, or else all of them.
    pub fn steps_in(&self, part: Option<&Part>) -> Steps<'_> {
        match (&self.scheme.stream, self.scheme.levels) {
            (Some(stream), _) => match self.scheme.split {
                Some(split) => self.split_stream(self.problem.normal(stream), split, part),
                None => self.stream(self.problem.normal(stream), part),
            },
            (None, Some(count)) => self.pyramid(count, part),
            (None, None) => self.turn_into_tiles(part),
        }
    }

    /// A number of steps that there are sure to be, found without walking them.
    pub fn fewest_steps(&self) -> u128 {
        let Some(stream) = &self.scheme.stream else { return self.turn.fewest_steps() };
        let (problem, stream) = (self.problem, self.problem.normal(stream));
        let slabs = problem.binning().elements_in_use().checked_div(problem.largest_slab(&stream).iter().product());
        let tiles = izip!(problem.shape(1), &stream.tile).map(|(length, &side)| length.div_ceil(side)).product::<u64>();
        2 * u128::from(slabs.unwrap_or(0)) + 3 * u128::from(tiles)
    }

    fn bytes(&self, level: usize, sides: &[u64]) -> u64 {
        self.problem.volume(level, sides) * self.problem.itemsize(level)
    }

    fn save(&self, buffer: usize, tile: &Region) -> Step<Task> {
        Step::Write { buffer, to: Store::Output, region: self.problem.as_stored(tile) }
    }

    /// The buffers are the slabs, the results and the accumulators.
    fn stream(&self, stream: Stream, part: Option<&Part>) -> Steps<'_> {
        let (problem, count) = (self.problem, stream.buffers as usize);
        let accumulator = problem.accumulator_bytes().expect("only such a statistic streams");
        let buffers = [
            vec![self.bytes(0, &problem.largest_slab(&stream)); count],
            vec![self.bytes(1, &stream.tile); count],
            vec![problem.volume(1, &stream.tile).saturating_mul(accumulator)],
        ];
        let pass = Pass { buffers: buffers.concat(), private: 0, overlapped: count > 1 };
        let sums = 2 * count;

        let mut stretches = Stretches::default();
        let region = part.map_or_else(|| whole(&problem.shape(1)), |part| part.region.clone());
        let each_tile = tiles(region, stream.tile.clone()).zip((count..sums).cycle());
        let steps = each_tile.flat_map(move |(tile, results)| {
            let clear = Step::Compute { task: Task::Clear { tile: tile.clone() }, buffers: vec![sums] };
            let finish = Step::Compute { task: Task::Finish { tile: tile.clone() }, buffers: vec![sums, results] };
            let save = self.save(results, &tile);
            let adds = slabs(problem, &stream, stretches.of(problem, &tile), tile, sums);
            iter::once(clear).chain(adds).chain([finish, save])
        });
        Box::new(iter::once(Step::Pass(pass)).chain(in_turn(steps, count)))
    }

    fn turn_into_tiles(&self, part: Option<&Part>) -> Steps<'_> {
        let (binning, sides) = (self.problem.binning(), &self.turn.tile);
        let count = self.turn.stages.last().map_or(1, |stage| stage.buffers as usize);
        let mut buffers = vec![self.problem.lane_bytes()];
        buffers.extend(iter::repeat_n(self.bytes(1, &binning.shrink(sides)), count));
        let mut tiles_done = 0;
        self.turn_ending_in(part, buffers, move |block, buffer, lanes| {
            let around = izip!(&block, sides, &binning.0).map(|(range, side, axis)| {
                let start = range.start / side * side;
                start..axis.extent.min(start + side)
            });
            let around = around.collect_vec();
            let is_last = izip!(&block, &around).all(|(block, around)| block.end == around.end);
            let (tile, results) = (binning.bins_of(&around), lanes + 1 + tiles_done % count);
            tiles_done += usize::from(is_last);
            let save = is_last.then(|| self.save(results, &tile));
            let task = Task::Reduce { level: 0, block, tile };
            iter::once(Step::Compute { task, buffers: vec![buffer, results, lanes] }).chain(save).collect()
        })
    }

    /// The turn, with further buffers in its last pass, and with `ending` in place of each write of a block. That gets
    /// the block, its buffer and the first of the further buffers.
    fn turn_ending_in<'s>(
        &'s self,
        part: Option<&Part>,
        further: Vec<u64>,
        mut ending: impl FnMut(Region, usize, usize) -> Vec<Step<Task>> + Send + 's,
    ) -> Steps<'s> {
        let mut passes_left = self.turn.stages.len() - part.map_or(0, |part| part.stage);
        let mut first_further = 0;
        Box::new(self.turn.steps_in(part).flat_map(move |step| match step {
            Step::Pass(mut pass) => {
                passes_left -= 1;
                if passes_left == 0 {
                    first_further = pass.buffers.len();
                    pass.buffers.extend(&further);
                }
                vec![Step::Pass(pass)]
            }
            Step::Write { buffer, to: Store::Output, region } => ending(region, buffer, first_further),
            Step::Write { buffer, to, region } => vec![Step::Write { buffer, to, region }],
            Step::Read { from, region, buffer } => vec![Step::Read { from, region, buffer }],
            Step::Compute { task, buffers } => vec![Step::Compute { task: Task::Copy(task), buffers }],
        }))
    }
}

/// Reads each slab of these stretches into buffer 0, and adds it to a tile's accumulators.
fn slabs(
    problem: &Problem,
    stream: &Stream,
    stretches: Vec<Ranges>,
    tile: Region,
    sums: usize,
) -> impl Iterator<Item = Step<Task>> + use<> {
    let axes = izip!(stretches, problem.input().grain(), &stream.slab);
    let slabs = axes.map(|(stretches, chunk, &slab)| pieces(stretches, chunk, slab)).collect_vec();
    slabs.into_iter().multi_cartesian_product().flat_map(move |slab| {
        let read = Step::Read { from: Store::Input(0), region: slab.clone(), buffer: 0 };
        [read, Step::Compute { task: Task::Add { slab, tile: tile.clone() }, buffers: vec![0, sums] }]
    })
}

/// Has the slabs take the first `count` buffers in turn, across tiles too.
fn in_turn(steps: impl Iterator<Item = Step<Task>>, count: usize) -> impl Iterator<Item = Step<Task>> {
    let mut slab = 0;
    steps.update(move |step| match step {
        Step::Read { buffer, .. } => *buffer = slab,
        Step::Compute { task: Task::Add { .. }, buffers } => {
            buffers[0] = slab;
            slab = (slab + 1) % count;
        }
        _ => {}
    })
}

/// The stretches of the last tile on each axis. Those of groups take a sort to find, and the next tile often has them too.
#[derive(Default)]
struct Stretches(Vec<(Range<u64>, Ranges)>);

type Ranges = Arc<[Range<u64>]>;

impl Stretches {
    fn of(&mut self, problem: &Problem, tile: &Region) -> Vec<Ranges> {
        self.0.resize(tile.len(), (0..0, Arc::default()));
        for (known, axis, bins) in izip!(&mut self.0, &problem.binning().0, tile) {
            if known.0 != *bins {
                *known = (bins.clone(), axis.stretches(bins).into());
            }
        }
        self.0.iter().map(|(_, stretches)| stretches.clone()).collect()
    }
}

/// Each stretch, cut every `slab` indices from the start of its first chunk.
fn pieces(stretches: Arc<[Range<u64>]>, chunk: u64, slab: u64) -> impl Iterator<Item = Range<u64>> + Clone {
    (0..stretches.len()).flat_map(move |index| {
        let Range { start, end } = stretches[index];
        (start - start % chunk..end).step_by(slab as usize).map(move |cut| cut.max(start)..end.min(cut + slab))
    })
}

fn whole(shape: &[u64]) -> Region {
    shape.iter().map(|&length| 0..length).collect()
}
