//! The solver's formulas: what a stream, or the last pass of a turn, moves, computes and holds.

pub mod levels;
pub mod split;

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
};

use itertools::{Itertools, izip};
use levels::IntoLevels;

use super::{
    bins::Axis,
    problem::{COPY, Problem, Scheme, Stream},
};
use crate::arrays::{
    footprint,
    model::{Costs, Cuts, Load, Rounds, Totals, Traffic, picos},
    steps::Store,
    turn::{self, Stage, model::Ending},
};
use crate::base::exact::Picos;

pub fn totals(problem: &Problem, scheme: &Scheme) -> Totals {
    let turning = |ending: &dyn Ending| turn::model::Model::ending_in(&problem.turn(), ending).totals(&scheme.turn());
    let first = match (&scheme.stream, scheme.levels) {
        (Some(stream), _) => Streaming::new(problem).totals(&problem.normal(stream)),
        (None, Some(count)) => turning(&IntoLevels { problem, levels: 0..count }),
        (None, None) => turning(&IntoTiles(problem)),
    };
    let costs = Costs::new(&problem.job);
    scheme.later_passes().fold(first, |so_far, (levels, pass)| {
        so_far.then(IntoLevels { problem, levels }.after_scratch(&costs, &pass.block, pass.buffers))
    })
}

/// The work of making a level from the one before, in sixteenths of a byte copied.
pub fn work(problem: &Problem, level: usize) -> u128 {
    taking_values(problem, level) + giving_results(problem, level)
}

fn taking_values(problem: &Problem, level: usize) -> u128 {
    let values = u128::from(problem.binnings[level - 1].elements_in_use()) * u128::from(problem.itemsize(level - 1));
    values * problem.effort()
}

fn giving_results(problem: &Problem, level: usize) -> u128 {
    COPY * u128::from(problem.shape(level).iter().product::<u64>()) * u128::from(problem.itemsize(level))
}

/// The footprint of a buffer for a box of a level.
pub fn room_for(problem: &Problem, level: usize, sides: &[u64]) -> u128 {
    footprint(u128::from(problem.volume(level, sides)) * u128::from(problem.itemsize(level)))
}

/// The time that the cores take for some work.
pub fn computing(problem: &Problem, work: u128) -> Picos {
    picos(work, problem.work_per_second())
}

fn writing(problem: &Problem, costs: &Costs, tile: &[u64]) -> Traffic {
    costs.write(Store::Output, &problem.job.output.layout, &problem.as_stored(&Cuts::grid(&problem.shape(1), tile)))
}

/// The end of a turn that reduces its blocks into tiles of the output.
pub struct IntoTiles<'a>(pub &'a Problem);

impl IntoTiles<'_> {
    fn tile(&self, block: &[u64]) -> Vec<u64> {
        self.0.binning().shrink(&self.0.input_tile(block))
    }
}

impl Ending for IntoTiles<'_> {
    fn writing(&self, costs: &Costs, block: &[u64]) -> Traffic {
        writing(self.0, costs, &self.tile(block))
    }

    fn computing(&self) -> Picos {
        computing(self.0, work(self.0, 1))
    }

    fn buffer_bytes(&self, stage: &Stage) -> u128 {
        u128::from(stage.buffers) * room_for(self.0, 1, &self.tile(&stage.block))
            + footprint(self.0.lane_bytes().into())
    }

    fn rounds(&self, plain: Rounds, block: &[u64]) -> Rounds {
        self.0.rounds_into_tiles(plain, block)
    }
}

pub struct Streaming<'a> {
    problem: &'a Problem,
    costs: Costs<'a>,
    /// For each side of a tile on the grouped axis, since finding them takes a walk along the labels.
    grouped: RefCell<HashMap<u64, Stretches>>,
}

/// The stretches of one axis, over all tiles.
struct Stretches {
    /// The chunks that each touches, added up.
    chunks: u64,
    /// How many there are of each length.
    lengths: BTreeMap<u64, u64>,
}

impl<'a> Streaming<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        Self { problem, costs: Costs::new(&problem.job), grouped: RefCell::default() }
    }

    pub fn totals(&self, stream: &Stream) -> Totals {
        let problem = self.problem;
        let input = problem.input();
        let axes = izip!(&problem.binning().0, input.grain(), &stream.tile, &stream.slab);
        let cuts = axes.map(|(axis, chunk, &tile, &slab)| self.cuts(axis, chunk, tile, slab)).collect_vec();
        let traffic = self.costs.read(Store::Input(0), input, &cuts) + writing(problem, &self.costs, &stream.tile);
        let [filling, emptying] = [taking_values, giving_results].map(|work| computing(problem, work(problem, 1)));
        let load = Load { traffic, filling, emptying, memory: self.buffer_bytes(stream), ..Load::default() };
        self.costs.one_pass(&load, &problem.rounds_of(stream))
    }

    pub fn buffer_bytes(&self, stream: &Stream) -> u128 {
        let problem = self.problem;
        let accumulator = problem.accumulator_bytes().expect("only such a statistic streams");
        let moving = room_for(problem, 0, &problem.largest_slab(stream)) + room_for(problem, 1, &stream.tile);
        footprint(u128::from(problem.volume(1, &stream.tile)) * u128::from(accumulator))
            + u128::from(stream.buffers) * moving
    }

    /// Intervals that cost what the slabs along an axis do. Slabs cut no chunk, so there only the stretches matter.
    /// In a flat file only the lengths do.
    fn cuts(&self, axis: &Axis, chunk: u64, tile: u64, slab: u64) -> Cuts {
        let in_slabs = |cuts: Cuts, (&length, &count): (&u64, &u64)| {
            cuts.and(0, slab, 0, count * (length / slab)).and(0, length % slab, 0, count)
        };
        let is_chunked = self.problem.input().chunks.is_some();
        if let Some(groups) = &axis.groups {
            let mut known = self.grouped.borrow_mut();
            let stretches = known.entry(tile).or_insert_with(|| Stretches::of(&groups.bin_of, tile, chunk));
            return match is_chunked {
                true => Cuts::default().and(0, 1, 0, stretches.chunks),
                false => stretches.lengths.iter().fold(Cuts::default(), in_slabs),
            };
        }
        let (span, extent) = (tile * axis.widest, axis.extent);
        match is_chunked {
            true => Cuts::tiles(extent, span),
            false => [(&span, &(extent / span)), (&(extent % span), &1)].into_iter().fold(Cuts::default(), in_slabs),
        }
    }
}

impl Stretches {
    fn of(bin_of: &[u32], tile: u64, chunk: u64) -> Self {
        let mut stretches = Self { chunks: 0, lengths: BTreeMap::new() };
        let mut start = 0;
        for run in bin_of.chunk_by(|&one, &next| one == next || u64::from(one) / tile == u64::from(next) / tile) {
            let end = start + run.len() as u64;
            stretches.chunks += end.div_ceil(chunk) - start / chunk;
            *stretches.lengths.entry(end - start).or_default() += 1;
            start = end;
        }
        stretches
    }
}
