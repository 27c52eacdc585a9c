//! The facts that solver and replay share: the problem, the scheme, and the prices of the processor's work.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    axes::{Axes, Axis, Matrix},
    operand::Operand,
};
use crate::{
    arrays::{
        ArrayJob, Layout, Number,
        steps::Store,
        timing::{Parts, Rounds},
    },
    base::error::Result,
    input::Document,
};

/// What keeps the processor busy, in the time of one float32 operation at the library's full speed.
pub struct Prices {
    /// A multiply-add, for each four bytes of the output's type.
    pub multiply_add: u128,
    /// The rest are the machine's `matmul` figures.
    pub element: u128,
    pub product: u128,
    pub request: u128,
    pub byte: u128,
}

/// A product to compute within a memory cap.
#[derive(Clone, Debug)]
pub struct Problem {
    /// Its inputs are the left operand and, unless the product is symmetric, the right.
    pub job: ArrayJob,
    pub shape: Axes<u64>,
    pub operands: [Operand; 2],
    /// The rows and the columns, less the one that each vector lacks.
    pub output_axes: Vec<Axis>,
    pub summed_in: Number,
    /// Whether it is one array times its own transpose.
    pub is_symmetric: bool,
    /// The fields that say what to multiply, as the file gave them.
    pub given: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Scheme {
    /// The sides of a block product. The last block of an axis may be short.
    pub block: Axes<u64>,
    /// The loops over the blocks, outermost first.
    pub order: [Axis; 3],
    /// Buffers for each of the two matrices that stream.
    pub buffers: u64,
    /// Whether only the upper half of the output is computed, and then mirrored.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub symmetric: bool,
}

impl Scheme {
    /// One that computes the upper half of the output, in square blocks.
    pub fn symmetric(side: u64, inner: u64, buffers: u64) -> Self {
        let order = [Axis::Rows, Axis::Columns, Axis::Inner];
        Self { block: Axes { rows: side, inner, columns: side }, order, buffers, symmetric: true }
    }
}

impl Problem {
    pub fn store(&self, matrix: Matrix) -> Store {
        match matrix {
            Matrix::Left => Store::Input(0),
            Matrix::Right => Store::Input(usize::from(!self.is_symmetric)),
            Matrix::Output => Store::Output,
        }
    }

    pub fn layout(&self, matrix: Matrix) -> &Layout {
        self.job.layout(self.store(matrix))
    }

    /// The product's axis that each axis of a matrix's file is.
    pub fn stored_axes(&self, matrix: Matrix) -> &[Axis] {
        match matrix {
            Matrix::Output => &self.output_axes,
            operand => &self.operands[operand as usize].axes,
        }
    }

    /// A value for each axis of a matrix's file.
    pub fn as_stored<T>(&self, matrix: Matrix, value: impl FnMut(Axis) -> T) -> Vec<T> {
        self.stored_axes(matrix).iter().copied().map(value).collect()
    }

    /// The side of a matrix's chunks along an axis, or 1 if it has no chunks or no such axis.
    pub fn grain(&self, matrix: Matrix, axis: Axis) -> u64 {
        let position = self.stored_axes(matrix).iter().position(|&own| own == axis);
        position.zip(self.layout(matrix).chunks.as_ref()).map_or(1, |(position, chunks)| chunks[position])
    }

    /// Whether an operand's elements must be converted before they are multiplied.
    pub fn converts(&self, operand: Matrix) -> bool {
        let operand = &self.operands[operand as usize];
        operand.number != self.summed_in || operand.packing.is_some()
    }

    /// A file of partial sums.
    pub fn scratch_layout(&self) -> Layout {
        let output = self.layout(Matrix::Output);
        Layout::flat(output.shape.clone(), output.itemsize)
    }

    /// The bytes of an element of each matrix.
    pub fn itemsizes(&self) -> [u64; 3] {
        Matrix::ALL.map(|matrix| self.layout(matrix).itemsize)
    }

    /// Whether the output has no elements, so that there is nothing to do.
    pub fn is_empty(&self) -> bool {
        self.shape.area(Matrix::Output) == 0
    }

    pub fn prices(&self) -> Prices {
        let figures = self.job.machine.matmul;
        Prices {
            multiply_add: 2,
            element: figures.element.0.into(),
            product: figures.product.0.into(),
            request: figures.request.0.into(),
            byte: figures.byte.0.into(),
        }
    }

    /// The units of [`Prices`] that the whole machine gets through in a second.
    pub fn work_per_second(&self) -> u128 {
        2 * u128::from(self.job.machine.core.matmul.0) * u128::from(self.job.cores())
    }

    /// How finely a scheme cuts each of its passes: into block products, and blocks of the output.
    pub fn rounds(&self, scheme: &Scheme) -> Rounds {
        let along = |axis| Parts::along(self.shape[axis], scheme.block[axis]);
        let (inner, mut outputs) = (along(Axis::Inner), along(Axis::Rows) * along(Axis::Columns));
        if scheme.symmetric {
            let half = (outputs.count + along(Axis::Rows).count) / 2.0;
            outputs = Parts { count: half, share: (outputs.share * outputs.count / half).min(1.0) };
        }
        let short_blocks = self.short_blocks(scheme);
        if scheme.stays(Matrix::Output) {
            let stalls = [1.0, outputs.count];
            return Rounds { stalls, short_blocks, ..Rounds::new(scheme.buffers, outputs * inner, outputs) };
        }
        // Partial sums that go to scratch end a pass each time that the inner loop moves on.
        let innermost = along(scheme.order[2]);
        let products = if scheme.order[0] == Axis::Inner || inner.count == 1.0 { outputs } else { innermost };
        let stalls = [products.count / innermost.count, 1.0];
        Rounds { stalls, short_blocks, ..Rounds::new(scheme.buffers, products, products) }
    }

    /// The share of the products that are short on an axis of an outer loop, and their share of the output.
    fn short_blocks(&self, scheme: &Scheme) -> [f64; 2] {
        let mut full = [1.0; 2];
        for &axis in scheme.order[..2].iter().filter(|&&axis| axis != Axis::Inner) {
            let (length, side) = (self.shape[axis], scheme.block[axis]);
            if side < length {
                full[0] *= (length / side) as f64 / length.div_ceil(side) as f64;
                full[1] *= (length - length % side) as f64 / length as f64;
            }
        }
        full.map(|share| 1.0 - share)
    }

    /// The sides of a scheme's first and largest block product.
    pub fn largest(&self, block: Axes<u64>) -> Axes<u64> {
        Axes::from_fn(|axis| if self.is_empty() { 0 } else { block[axis].min(self.shape[axis]) })
    }
}

impl Scheme {
    pub fn admit(&self, problem: &Problem, document: &Document) -> Result<()> {
        let Axes { rows, inner, columns } = self.block;
        if [rows, inner, columns].contains(&0) {
            Err(document.error("scheme.block", "a block is at least 1 long on every axis"))
        } else if !self.order.iter().all_unique() {
            Err(document.error("scheme.order", "name each of rows, inner and columns once"))
        } else if !(1..=2).contains(&self.buffers) {
            Err(document.error("scheme.buffers", "must be 1 or 2"))
        } else if self.symmetric && !problem.is_symmetric {
            Err(document.error("scheme.symmetric", "the product is not of one array and its own transpose"))
        } else if self.symmetric && rows != columns {
            Err(document.error("scheme.block", "a symmetric scheme's blocks have as many rows as columns"))
        } else if self.symmetric && self.order != [Axis::Rows, Axis::Columns, Axis::Inner] {
            Err(document.error("scheme.order", "a symmetric scheme's order is [rows, columns, inner]"))
        } else {
            Ok(())
        }
    }

    /// Whether a matrix keeps its block all through the innermost loop.
    pub fn stays(&self, matrix: Matrix) -> bool {
        matrix.absent_axis() == self.order[2]
    }

    pub fn buffers_of(&self, matrix: Matrix) -> u64 {
        if self.stays(matrix) { 1 } else { self.buffers }
    }
}
