//! In a job, each pass is a stage. A part is a box of its blocks or, if the scheme streams, of its tiles.

use std::ops::Range;

use itertools::{Itertools, izip};

use super::{
    problem::{Problem, Scheme, Split},
    replay::follow,
    steps::Plan,
};
use crate::{
    arrays::{Divisible, Grid, ScratchUse, parts::replay::Walk},
    base::metrics::Metrics,
    sim::{Halt, Log},
};

impl Divisible for Problem {
    fn grids(&self, scheme: &Scheme) -> Vec<Grid> {
        let turn = self.turn();
        let plan = Plan::new(self, scheme, &turn);
        if let Some(stream) = &scheme.stream {
            let mut grid = Grid::of_blocks(&self.shape(1), &stream.tile);
            grid.keep_whole(&output_files(self));
            grid.blocks = plan.fewest_steps() / 2;
            let Some(split) = scheme.split else { return vec![grid] };
            let sums = split.scratch(self);
            let scratch = ScratchUse {
                file: 0,
                shape: sums.shape.clone(),
                divisors: vec![1; sums.shape.len()],
                is_private: false,
            };
            let adding = Grid {
                blocks: grid.blocks,
                size: self.input().bytes() as f64 + sums.bytes().max(1) as f64,
                scratch: vec![scratch],
                ..Grid::of_blocks(&sums.shape, &[&[1], &stream.tile[..]].concat())
            };
            return vec![adding, Grid { size: sums.bytes().max(1) as f64, ..grid }];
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

    /// Splits a stream on the axis along which a tile takes the most chunks, into ever fewer stretches.
    fn with_more_parts(&self, scheme: &Scheme, parts: u64) -> Vec<Scheme> {
        let Some(stream) = &scheme.stream else { return Vec::new() };
        let chunks = izip!(0..self.rank(), &self.binning().0, &stream.tile, self.input().grain()).map(
            |(index, axis, &tile, chunk)| (tile.saturating_mul(axis.widest).min(axis.extent) / chunk, index, chunk),
        );
        let Some((_, axis, chunk)) = chunks.rev().max_by_key(|axis| axis.0) else { return Vec::new() };
        let grid = &Divisible::grids(self, scheme)[0];
        let counts = std::iter::successors(Some(parts.div_ceil(grid.boxes(&grid.unit))), |count| Some(count / 2));
        let lengths = counts.take_while(|&count| count > 1).map(|count| self.binning().0[axis].extent.div_ceil(count));
        let splits = lengths.map(|length| Split { axis, length: length.max(1).next_multiple_of(chunk) }).dedup();
        let splits = splits.filter(|split| split.scratch(self).checked().is_ok());
        splits.map(|split| Scheme { split: Some(split), ..scheme.clone() }).collect()
    }

    fn replay_parts(&self, scheme: &Scheme, parts: &Walk, log: &mut Log) -> Result<Metrics, Halt> {
        let turn = self.turn();
        let plan = Plan::new(self, scheme, &turn);
        log.expect(plan.fewest_steps() * (1 + self.rank() as u128))?;
        follow(&plan, parts.steps(|part| plan.steps_in(Some(part))), log)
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
