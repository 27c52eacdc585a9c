//! What each buffer and each file holds, and the rules on attaching, adding and releasing.
//!
//! A sum is known by its depth: it holds the products of the inner axis from 0 to there, once each.
//! Only the product that starts at that depth may be added to it, and the output takes only sums of
//! full depth, each block once. So every block product reaches the output exactly once.

use std::ops::Range;

use super::{
    super::{
        axes::{Axes, Axis, Matrix},
        problem::{Problem, Scheme},
        steps::{Access, Product},
    },
    depths::Depths,
};
use crate::arrays::steps::{Step, Store};

/// A broken rule, and what happened.
pub type Fault = (&'static str, String);

type Block = [Range<u64>; 2];

#[derive(Clone, PartialEq)]
enum Held {
    Nothing,
    /// An operand's block, attached read-only.
    Operand(Matrix, Block),
    /// An output's block that is attached and has yet to be released.
    Sum {
        block: Block,
        depth: u64,
    },
}

pub struct Blocks {
    shape: Axes<u64>,
    sides: Axes<u64>,
    /// Whether the output's blocks are numbered column by column. Numbering them as the loops do keeps the runs few.
    by_columns: bool,
    buffers: Vec<Held>,
    scratch: Vec<Depths>,
    output: Depths,
}

impl Blocks {
    pub fn new(problem: &Problem, scheme: &Scheme, scratch_files: usize) -> Self {
        Self {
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
            let operand = Matrix::ALL[input];
            Held::Operand(operand, self.block(operand, region)?)
        } else {
            let block = self.block(Matrix::Output, region)?;
            let depth =
                if let Store::Scratch(file) = from { self.scratch[file].get(self.number(&block)) } else { None };
            let unwritten = || ("write-only", format!("{} is read from a file with no partial sum of it", sum(&block)));
            Held::Sum { depth: depth.ok_or_else(unwritten)?, block }
        };
        self.attach(buffer, held)
    }

    fn multiply(&mut self, Product { spans, access }: &Product, buffers: &[usize]) -> Result<(), Fault> {
        let &[left, right, output] = buffers else {
            return Err(("attached", format!("a product takes 3 buffers, and one is given {}", buffers.len())));
        };
        for (operand, buffer) in [(Matrix::Left, left), (Matrix::Right, right)] {
            let block = self.block(operand, &spans.of(operand))?;
            // An operand with no elements needs no memory.
            if self.shape.inner > 0 && self.buffers[buffer] != Held::Operand(operand, block) {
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
        self.attach(output, Held::Sum { block, depth: inner.end })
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

    /// A region that is one of the scheme's blocks, and so overlaps no other.
    fn block(&self, matrix: Matrix, region: &[Range<u64>]) -> Result<Block, Fault> {
        let on_grid = |axis: Axis, span: &Range<u64>| {
            let (side, extent) = (self.sides[axis], self.shape[axis]);
            let starts =
                span.start.is_multiple_of(side) && (span.start < extent || span.start == 0 && axis == Axis::Inner);
            starts && span.end == span.start.saturating_add(side).min(extent)
        };
        match (region, matrix.axes()) {
            ([down, across], [rows, columns]) if on_grid(rows, down) && on_grid(columns, across) => {
                Ok([down.clone(), across.clone()])
            }
            _ => Err(("block", format!("{} is not a block of the scheme", name(matrix, region)))),
        }
    }

    fn count(&self, axis: Axis) -> u64 {
        self.shape[axis].div_ceil(self.sides[axis])
    }

    fn number(&self, [rows, columns]: &Block) -> u64 {
        let (row, column) = (rows.start / self.sides.rows, columns.start / self.sides.columns);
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
