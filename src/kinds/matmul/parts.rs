//! A job has one stage, and a part is a box of the output. Partial sums never leave their part.

use num_integer::Integer;

use super::{
    axes::{Axes, Axis, Matrix},
    problem::{Problem, Scheme},
    replay::replay,
    steps,
};
use crate::{
    arrays::{Divisible, Grid, ScratchUse, parts::replay::Walk},
    base::metrics::Metrics,
    sim::{Halt, Log},
};

impl Divisible for Problem {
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
        // A cut through the innermost loop has the block that stays read again. So much of the loop moves as many bytes.
        let [one, other, _] = scheme.order.map(|axis| u128::from(scheme.block[axis].min(self.shape[axis]).max(1)));
        let length = (one * other / (one + other)) as u64;
        grid.repeated = self.as_stored(Matrix::Output, |axis| if axis == scheme.order[2] { length } else { 0 });
        for file in 0..steps::scratch(self, scheme).len() {
            let divisors = vec![1; output.shape.len()];
            grid.scratch.push(ScratchUse { file, shape: output.shape.clone(), divisors, is_private: true });
        }
        vec![grid]
    }

    /// With less memory the search would rather shorten the inner side, so the output's blocks are halved here.
    fn with_more_parts(&self, scheme: &Scheme, parts: u64) -> Vec<Scheme> {
        let halved = |block: Axes<u64>, axis: Axis| {
            let grain = self.grain(Matrix::Output, axis);
            block[axis].min(self.shape[axis]).div_ceil(2).max(1).next_multiple_of(grain)
        };
        let smaller = |scheme: &Scheme| {
            let block = scheme.block;
            let (rows, columns) =
                (halved(block, Axis::Rows).min(block.rows), halved(block, Axis::Columns).min(block.columns));
            let block = match () {
                () if scheme.symmetric => {
                    let side = rows.next_multiple_of(
                        self.grain(Matrix::Output, Axis::Rows).lcm(&self.grain(Matrix::Output, Axis::Columns)),
                    );
                    Axes { rows: side, columns: side, ..block }
                }
                () if rows < block.rows && (block.rows >= block.columns || columns == block.columns) => {
                    Axes { rows, ..block }
                }
                () => Axes { columns, ..block },
            };
            let is_of_use = block.area(Matrix::Output) < scheme.block.area(Matrix::Output)
                && steps::counts(self, scheme).area(Matrix::Output) < 2 * u128::from(parts);
            is_of_use.then_some(Scheme { block, ..*scheme })
        };
        std::iter::successors(smaller(scheme), smaller).collect()
    }

    fn replay_parts(&self, scheme: &Scheme, parts: &Walk, log: &mut Log) -> Result<Metrics, Halt> {
        log.expect(steps::products(self, scheme))?;
        replay(self, scheme, parts.steps(|part| steps::steps_in(self, scheme, Some(part))), log)
    }
}
