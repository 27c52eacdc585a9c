//! What each buffer and each file holds, and the rules on attaching, adding and releasing.
//!
//! A sum is known by its depth: it holds the products of the inner axis from 0 to there, once each.
//! Only the product that starts at that depth may be added to it, and the output takes only sums of
//! full depth, each block once. So every block product reaches the output exactly once. In a
//! symmetric scheme, the product that completes a sum off the diagonal also makes its mirror image.

use std::ops::Range;

use super::{
    super::{
        axes::{Axes, Axis, Matrix},
        problem::{Problem, Scheme},
        steps::{Access, Product},
    },
    depths::Depths,
};
use crate::arrays::{
    Region,
    steps::{Step, Store},
};

/// A broken rule, and what happened.
pub type Fault = (&'static str, String);

type Block = [Range<u64>; 2];

#[derive(Clone, PartialEq)]
enum Held {
    Nothing,
    /// An operand's block as it is stored, attached read-only.
    Operand(Store, Region),
    /// An output's block that is attached and has yet to be released.
    Sum {
        block: Block,
        depth: u64,
    },
}

pub struct Blocks<'a> {
    problem: &'a Problem,
    symmetric: bool,
    shape: Axes<u64>,
    sides: Axes<u64>,
    /// Whether the output's blocks are numbered column by column. Numbering them as the loops do keeps the runs few.
    by_columns: bool,
    buffers: Vec<Held>,
    scratch: Vec<Depths>,
    output: Depths,
}

impl<'a> Blocks<'a> {
    pub fn new(problem: &'a Problem, scheme: &Scheme, scratch_files: usize) -> Self {
        Self {
            problem,
            symmetric: scheme.symmetric,
            shape: problem.shape,
            sides: scheme.block,
            by_columns: scheme.order.iter().find(|&&axis| axis != Axis::Inner) == Some(&Axis::Columns),
            buffers: Vec::new(),
            scratch: vec![Depths::default(); scratch_files],
            output: Depths::default(),
        }
    }

    /// Follows a step whose buffers, files and regions are known to exist.
    pub fn step(&mut self, step: &Step<Product>) -> Result<(), Fault> {
        match step {
            Step::Pass(pass) => {
                self.release_all()?;
                self.buffers = vec![Held::Nothing; pass.buffers.len()];
                Ok(())
            }
            Step::Read { from, region, buffer } => self.read(*from, region, *buffer),
            Step::Compute { task, buffers } => self.multiply(task, buffers),
            Step::Write { buffer, to, region } => self.write(*buffer, *to, region),
        }
    }

    pub fn finish(&mut self) -> Result<(), Fault> {
        self.release_all()?;
        let (written, all) = (self.output.first_unwritten(), self.count(Axis::Rows) * self.count(Axis::Columns));
        if written < all {
            return Err(("complete", format!("block {} of the output's {all} was never written", written + 1)));
        }
        Ok(())
    }

    fn read(&mut self, from: Store, region: &[Range<u64>], buffer: usize) -> Result<(), Fault> {
        let held = if let Store::Input(input) = from {
            // The one input of a symmetric product is both operands.
            let is_right_block = self.problem.is_symmetric && self.block(Matrix::Right, region).is_ok();
            if !is_right_block {
                self.block(Matrix::OPERANDS[input], region)?;
            }
            Held::Operand(from, region.into())
        } else {
            let block = self.block(Matrix::Output, region)?;
            let depth =
                if let Store::Scratch(file) = from { self.scratch[file].get(self.number(&block)) } else { None };
            let unwritten = || ("write-only", format!("{} is read from a file with no partial sum of it", sum(&block)));
            Held::Sum { depth: depth.ok_or_else(unwritten)?, block }
        };
        self.attach(buffer, held)
    }

    fn multiply(&mut self, product: &Product, buffers: &[usize]) -> Result<(), Fault> {
        let Product { spans, access } = product;
        let wanted = if self.symmetric { 4 } else { 3 };
        if buffers.len() != wanted {
            return Err(("attached", format!("a product takes {wanted} buffers, and one is given {}", buffers.len())));
        }
        let is_half = self.symmetric && product.is_on_diagonal();
        let (left, right, output) = (buffers[0], if is_half { buffers[0] } else { buffers[1] }, buffers[2]);
        for (operand, buffer) in [(Matrix::Left, left), (Matrix::Right, right)] {
            self.check_grid(operand, &spans.of(operand))?;
            // An operand with no elements needs no memory.
            if self.shape.inner > 0 && !self.holds(buffer, operand, spans) {
                return Err(not_attached(&name(operand, &spans.of(operand)), buffer));
            }
        }

        let (block, inner) = (spans.of(Matrix::Output), &spans.inner);
        let depth = match access {
            Access::WriteOnly => 0,
            Access::ReadWrite if inner.start == 0 => {
                return Err(("write-only", format!("the first product of {} reads what its buffer held", sum(&block))));
            }
            Access::ReadWrite => self.take_sum(output, &block)?,
        };
        if inner.start != depth {
            let message =
                format!("the product over {inner:?} is added to {}, which is summed over 0..{depth}", sum(&block));
            return Err(("added-once", message));
        }
        if self.symmetric && !is_half && inner.end == self.shape.inner {
            let block = [spans.columns.clone(), spans.rows.clone()];
            self.attach(buffers[3], Held::Sum { block, depth: inner.end })?;
        }
        self.attach(output, Held::Sum { block, depth: inner.end })
    }

    fn holds(&self, buffer: usize, operand: Matrix, spans: &Axes<Range<u64>>) -> bool {
        let Held::Operand(store, region) = &self.buffers[buffer] else { return false };
        let needed = self.problem.stored_axes(operand).iter().map(|&axis| &spans[axis]);
        *store == self.problem.store(operand) && needed.eq(region)
    }

    fn write(&mut self, buffer: usize, to: Store, region: &[Range<u64>]) -> Result<(), Fault> {
        let block = self.block(Matrix::Output, region)?;
        let (depth, number) = (self.take_sum(buffer, &block)?, self.number(&block));
        let file = match to {
            Store::Scratch(file) => &mut self.scratch[file],
            _ if depth == self.shape.inner => &mut self.output,
            _ => {
                let message = format!("{} is written when summed over 0..{depth} of {}", sum(&block), self.shape.inner);
                return Err(("added-once", message));
            }
        };
        if file.get(number) >= Some(depth) {
            return Err(("added-once", format!("{} is summed over 0..{depth} a second time", sum(&block))));
        }
        file.set(number, depth);
        Ok(())
    }

    /// Replaces what a buffer holds. That breaks a rule if it held a sum that was not yet written.
    fn attach(&mut self, buffer: usize, held: Held) -> Result<(), Fault> {
        match std::mem::replace(&mut self.buffers[buffer], held) {
            Held::Sum { block, .. } => {
                Err(("released", format!("{} is dropped from buffer {buffer} without being written", sum(&block))))
            }
            Held::Nothing | Held::Operand(..) => Ok(()),
        }
    }

    fn release_all(&mut self) -> Result<(), Fault> {
        (0..self.buffers.len()).try_for_each(|buffer| self.attach(buffer, Held::Nothing))
    }

    /// Takes the sum of this block out of a buffer, and returns its depth.
    fn take_sum(&mut self, buffer: usize, wanted: &Block) -> Result<u64, Fault> {
        match std::mem::replace(&mut self.buffers[buffer], Held::Nothing) {
            Held::Sum { block, depth } if block == *wanted => Ok(depth),
            _ => Err(not_attached(&sum(wanted), buffer)),
        }
    }

    /// The rows and columns of a region of a matrix's file, which must be one of the scheme's blocks.
    fn block(&self, matrix: Matrix, region: &[Range<u64>]) -> Result<Block, Fault> {
        let stored = self.problem.stored_axes(matrix);
        let span = |axis| stored.iter().position(|&own| own == axis).map_or(0..1, |position| region[position].clone());
        let block = matrix.axes().map(span);
        self.check_grid(matrix, &block).map(|()| block)
    }

    /// Blocks of the scheme overlap no other.
    fn check_grid(&self, matrix: Matrix, block: &Block) -> Result<(), Fault> {
        let on_grid = |axis: Axis, span: &Range<u64>| {
            let (side, extent) = (self.sides[axis], self.shape[axis]);
            let starts =
                span.start.is_multiple_of(side) && (span.start < extent || span.start == 0 && axis == Axis::Inner);
            starts && span.end == span.start.saturating_add(side).min(extent)
        };
        if matrix.axes().into_iter().zip(block).all(|(axis, span)| on_grid(axis, span)) {
            Ok(())
        } else {
            Err(("block", format!("{} is not a block of the scheme", name(matrix, block))))
        }
    }

    fn count(&self, axis: Axis) -> u64 {
        self.shape[axis].div_ceil(self.sides[axis])
    }

    fn number(&self, [rows, columns]: &Block) -> u64 {
        let (row, column) = (rows.start / self.sides.rows, columns.start / self.sides.columns);
        if self.symmetric {
            // Row by row, each block from the diagonal on is followed by its mirror image.
            let (near, far, count) = (row.min(column), row.max(column), self.count(Axis::Rows));
            let earlier_rows = count * count - (count - near) * (count - near);
            return earlier_rows + 2 * (far - near) - u64::from(row < column);
        }
        if self.by_columns { column * self.count(Axis::Rows) + row } else { row * self.count(Axis::Columns) + column }
    }
}

/// Refuses a write to an operand, or a read of the output.
pub fn check_direction(step: &Step<Product>) -> Result<(), Fault> {
    match step {
        Step::Write { to: Store::Input(_), region, .. } => {
            Err(("read-only", format!("{region:?} of an operand is written")))
        }
        Step::Read { from: Store::Output, region, .. } => {
            Err(("write-only", format!("{} is read", name(Matrix::Output, region))))
        }
        _ => Ok(()),
    }
}

fn name(matrix: Matrix, region: &[Range<u64>]) -> String {
    format!("{}{region:?}", matrix.name())
}

fn sum(block: &Block) -> String {
    name(Matrix::Output, block)
}

fn not_attached(block: &str, buffer: usize) -> Fault {
    ("attached", format!("{block} is needed, and buffer {buffer} does not hold it"))
}
