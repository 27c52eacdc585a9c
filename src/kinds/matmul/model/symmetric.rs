//! The formulas for a scheme that computes the blocks on and above the diagonal, and mirrors them.

use super::{
    super::{
        axes::{Axes, Matrix},
        problem::Scheme,
    },
    Model, Which, blocks,
};
use crate::arrays::model::Load;

impl Model<'_> {
    /// Its only pass. With p blocks to a side, each panel of the operand meets itself and p - 1 others.
    pub(super) fn symmetric_pass(&self, scheme: &Scheme) -> Load {
        let shape = self.problem.shape;
        let sides = Axes::from_fn(|axis| scheme.block[axis].min(shape[axis]).max(1));
        let transfer = |matrix, which: Which| {
            self.transfer(matrix, &self.problem.as_stored(matrix, |axis| which.cuts(0, shape[axis], sides[axis])))
        };
        let reads = transfer(Matrix::Left, Which::All) * blocks(shape.rows, sides.rows).into();
        let writes = transfer(Matrix::Output, Which::All);
        let stalls = writes + if scheme.buffers == 1 { reads } else { transfer(Matrix::Left, Which::First) };
        self.load(self.symmetric_multiplying(sides), reads + writes, stalls)
    }

    /// The work of all its block products.
    pub fn symmetric_multiplying(&self, sides: Axes<u64>) -> u128 {
        let shape = self.problem.shape;
        let [panels, depth] = [blocks(shape.rows, sides.rows), blocks(shape.inner, sides.inner)].map(u128::from);
        let [extent, side] = [shape.rows, sides.rows].map(u128::from);
        let on_diagonal = extent / side * side * side + (extent % side).pow(2);
        let computed = (extent * extent + on_diagonal) / 2;
        // The output's blocks count once for each product, and once more for their mirror images.
        let elements = (panels + 1) * shape.area(Matrix::Left) + (depth + 1) * computed;
        self.work(self.symmetric_multiply_adds(), elements, panels * (panels + 1) / 2 * depth)
    }

    pub(super) fn symmetric_multiply_adds(&self) -> u128 {
        let shape = self.problem.shape;
        (shape.area(Matrix::Output) + u128::from(shape.rows)) / 2 * u128::from(shape.inner)
    }
}
