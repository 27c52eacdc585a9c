//! In a job, each pass is a stage. A part is a box of its blocks or, if the scheme streams, of its tiles.

use std::ops::Range;

use itertools::izip;

use super::{
    execute::execute,
    problem::{Problem, Scheme},
    replay::follow,
    steps::Plan,
};
use crate::{
    arrays::{
        ArrayJob, Divisible, Grid, ScratchUse,
        execute::{Assignment, Run},
        parts::replay::Walk,
    },
    base::{budget::Budget, error::Result, metrics::Metrics},
    kind::{Execution, Verified},
    sim::{Halt, Log},
};

impl Divisible for Problem {
    fn job(&self) -> &ArrayJob {
        &self.job
    }

    fn grids(&self, scheme: &Scheme) -> Vec<Grid> {
        let turn = self.turn();
        let plan = Plan::new(self, scheme, &turn);
        if let Some(stream) = &scheme.stream {
            let mut grid = Grid::of_blocks(&self.shape(1), &stream.tile);
            grid.keep_whole(&output_files(self));
            grid.blocks = plan.fewest_steps() / 2;
            return vec![grid];
        }
        let mut grids = plan.turn.grids();
        let last = grids.last_mut().expect("a scheme has a pass");
        let Some(count) = scheme.levels else {
            last.keep_whole(&plan.turn.tile);
            last.keep_whole(&times(&output_files(self), &self.binning().each(|axis| axis.grain())));
            return grids;
        };
        let first_file = plan.turn.scratch.len();
        add_levels(self, last, 0..count, first_file);
        for ((levels, pass), file) in scheme.later_passes().zip(first_file + 1..) {
            let mut grid = Grid::of_blocks(&self.shape(levels.start), &pass.block);
            add_levels(self, &mut grid, levels, file);
            grids.push(grid);
        }
        grids
    }

    fn replay_parts(&self, scheme: &Scheme, parts: &Walk, log: &mut Log) -> Result<Metrics, Halt> {
        let turn = self.turn();
        let plan = Plan::new(self, scheme, &turn);
        log.expect(plan.fewest_steps() * (1 + self.rank() as u128))?;
        follow(&plan, parts.steps(|part| plan.steps_in(Some(part))), log)
    }

    fn execute_part(verified: Verified<'_, Self>, assignment: &Assignment, budget: &Budget) -> Result<Execution> {
        let (problem, scheme) = verified.into_parts();
        execute(problem, scheme, Run::Part(assignment), budget)
    }
}

/// The box of results that one file of the output holds, with a side for each axis of the input.
fn output_files(problem: &Problem) -> Vec<u64> {
    let mut sides = vec![1; problem.rank()];
    izip!(&problem.kept, problem.job.output.layout.file_sides()).for_each(|(&axis, side)| sides[axis] = side);
    sides
}

/// Has a stage write these levels of a pyramid, and leave the next in a scratch file.
fn add_levels(problem: &Problem, grid: &mut Grid, levels: Range<usize>, file: usize) {
    let mut shrinkage = vec![1; problem.rank()];
    for level in levels.clone() {
        grid.keep_whole(&times(&problem.job.output.arrays()[level].file_sides(), &shrinkage));
        if let Some(binning) = problem.binnings.get(level) {
            shrinkage = times(&shrinkage, &binning.each(|axis| axis.widest));
        }
    }
    if levels.end < problem.levels() {
        grid.keep_whole(&shrinkage);
        grid.scratch.push(ScratchUse {
            file,
            shape: problem.shape(levels.end),
            divisors: shrinkage,
            is_private: false,
        });
    }
}

fn times(sides: &[u64], factors: &[u64]) -> Vec<u64> {
    izip!(sides, factors).map(|(side, &factor)| side.saturating_mul(factor)).collect()
}
