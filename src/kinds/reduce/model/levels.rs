//! The formulas for a pass that writes levels of a pyramid.

use std::ops::Range;

use super::{computing, room_for, work};
use crate::{
    arrays::{
        footprint,
        model::{Costs, Cuts, Load, Totals, Traffic},
        steps::Store,
        turn::{Stage, model::Ending},
    },
    base::exact::Picos,
    kinds::reduce::problem::Problem,
};

/// The end of a pass that holds blocks of the first of some levels. It writes those levels, and puts the next in scratch.
pub struct IntoLevels<'a> {
    pub problem: &'a Problem,
    pub levels: Range<usize>,
}

impl IntoLevels<'_> {
    /// The whole pass, if its blocks come from scratch.
    pub fn after_scratch(&self, costs: &Costs, block: &[u64], buffers: u64) -> Totals {
        let (problem, first) = (self.problem, self.levels.start);
        let reading =
            costs.read(Store::Scratch(0), &problem.in_scratch(first), &Cuts::grid(&problem.shape(first), block));
        let load = Load {
            traffic: reading + self.writing(costs, block),
            emptying: self.computing(),
            memory: u128::from(buffers) * room_for(problem, first, block) + self.made_bytes(block, buffers),
            ..Load::default()
        };
        let scratch_bytes = problem.in_scratch(first).bytes().into();
        Totals { scratch_bytes, ..costs.one_pass(&load, &problem.rounds_from(first, block, buffers)) }
    }

    fn made_bytes(&self, block: &[u64], buffers: u64) -> u128 {
        let made = self.problem.boxes(&self.levels, block).into_iter().skip(1);
        let each: u128 = made.map(|(level, sides)| room_for(self.problem, level, &sides)).sum();
        u128::from(buffers) * each + footprint(self.problem.lane_bytes().into())
    }
}

impl Ending for IntoLevels<'_> {
    fn writing(&self, costs: &Costs, block: &[u64]) -> Traffic {
        let problem = self.problem;
        let write = |(level, sides): (usize, Vec<u64>)| {
            let cuts = Cuts::grid(&problem.shape(level), &sides);
            match self.levels.contains(&level) {
                true => costs.write(Store::Output, &problem.job.output.arrays()[level], &cuts),
                false => costs.write(Store::Scratch(0), &problem.in_scratch(level), &cuts),
            }
        };
        problem.boxes(&self.levels, block).into_iter().map(write).sum()
    }

    fn computing(&self) -> Picos {
        let problem = self.problem;
        computing(problem, problem.in_memory(&self.levels).skip(1).map(|level| work(problem, level)).sum())
    }

    fn buffer_bytes(&self, stage: &Stage) -> u128 {
        self.made_bytes(&stage.block, stage.buffers)
    }
}
