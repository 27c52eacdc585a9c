//! A job has one stage, and a part is a box of the output. Partial sums never leave their part.

use super::{
    axes::Matrix,
    execute::execute,
    problem::{Problem, Scheme},
    replay::replay,
    steps,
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
        let output = self.layout(Matrix::Output);
        let mut grid = Grid::of_blocks(&output.shape, &self.as_stored(Matrix::Output, |axis| scheme.block[axis]));
        let mut files = output.file_sides();
        grid.keep_whole(&files);
        grid.blocks = steps::products(self, scheme);
        if scheme.symmetric && files.len() == 2 {
            files.reverse();
            grid.keep_whole(&files);
            grid.is_triangular = true;
        }
        // A cut through the innermost loop has the block that stays read again.
        grid.repeated =
            self.as_stored(Matrix::Output, |axis| if axis == scheme.order[2] { scheme.block[axis] } else { 0 });
        for file in 0..steps::scratch(self, scheme).len() {
            let divisors = vec![1; output.shape.len()];
            grid.scratch.push(ScratchUse { file, shape: output.shape.clone(), divisors, is_private: true });
        }
        vec![grid]
    }

    fn replay_parts(&self, scheme: &Scheme, parts: &Walk, log: &mut Log) -> Result<Metrics, Halt> {
        log.expect(steps::products(self, scheme))?;
        replay(self, scheme, parts.steps(|part| steps::steps_in(self, scheme, Some(part))), log)
    }

    fn execute_part(verified: Verified<'_, Self>, assignment: &Assignment, budget: &Budget) -> Result<Execution> {
        let (problem, scheme) = verified.into_parts();
        execute(problem, scheme, Run::Part(assignment), budget)
    }
}
