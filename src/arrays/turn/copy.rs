//! The two copies of a corner turn, each on all cores.

use std::ops::Range;

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::{
    scratch::Scratch,
    steps::{Order, Plan, Task},
};
use crate::arrays::copy_box;

/// A copy smaller than this is not worth handing to another thread.
const SHARE_BYTES: usize = 256 << 10;

pub fn copy(plan: &Plan, task: Task, from: &[u8], to: &mut [u8]) {
    let itemsize = plan.problem.itemsize as usize;
    let strides = |sides: &[usize], order| {
        let side = if order == Order::Input { &plan.problem.source } else { &plan.problem.target };
        dense_strides(sides, &side.order, itemsize)
    };
    let share = share(task.elements() as usize * itemsize);
    match task {
        Task::Pack { block, order, scratch, segment } => {
            let source = Source { bytes: from, strides: strides(&sides(&block), order), block: &block, itemsize };
            let (to, share) = (&mut to[..(segment.end - segment.start) as usize * itemsize], share.div_ceil(itemsize));
            to.par_chunks_mut(share * itemsize).enumerate().for_each(|(index, part)| {
                source.pack(&plan.scratch[scratch], segment.start + (index * share) as u64, part);
            });
        }
        Task::Place { cells, cell, order, block } => {
            // Each axis of the box becomes two: from cell to cell, and within a cell.
            let cell = cell.iter().map(|&side| side as usize).collect_vec();
            let counts = izip!(sides(&cells), &cell).map(|(length, side)| length / side).collect_vec();
            let cell_strides =
                dense_strides(&counts, &plan.problem.target.order, cell.iter().product::<usize>() * itemsize);
            let in_block = strides(&sides(&block), Order::Output);
            let to_strides = izip!(&cell, &in_block).map(|(side, stride)| side * stride).chain(in_block.clone());
            let strided = Strided {
                from: [cell_strides, strides(&cell, order)].concat(),
                to: to_strides.collect(),
                itemsize,
                share,
            };
            strided.copy([counts, cell].concat(), from, &mut to[offset(&block, &in_block, &cells)..]);
        }
    }
}

/// A block that is being packed.
struct Source<'a> {
    bytes: &'a [u8],
    block: &'a [Range<u64>],
    strides: Vec<usize>,
    itemsize: usize,
}

impl Source<'_> {
    /// Fills `to` with the block's row from the element `at` on. It may start and end within a cell.
    fn pack(&self, scratch: &Scratch, mut at: u64, mut to: &mut [u8]) {
        let order = (0..self.block.len()).collect_vec();
        while !to.is_empty() {
            let Some((cell, into_cell)) = scratch.cell_at(self.block, at) else { return to.fill(0) };
            let (mut shape, into_cell) = (sides(&cell), into_cell as usize * self.itemsize);
            let packed = dense_strides(&shape, &order, self.itemsize);
            // The largest box that starts here and is contiguous in the cell: some whole layers of one axis.
            let mut start = offset(self.block, &self.strides, &cell);
            for (side, &layer, stride) in izip!(&mut shape, &packed, &self.strides) {
                let index = into_cell / layer % *side;
                start += index * stride;
                if into_cell.is_multiple_of(layer) && layer <= to.len() {
                    *side = (*side - index).min(to.len() / layer);
                    break;
                }
                *side = 1;
            }
            let elements = shape.iter().product::<usize>();
            let (filled, rest) = to.split_at_mut(elements * self.itemsize);
            copy_box(&shape, self.itemsize, &self.bytes[start..], &self.strides, filled, &packed);
            (at, to) = (at + elements as u64, rest);
        }
    }
}

/// The strides of a copy, and the bytes of it that one thread takes.
struct Strided {
    from: Vec<usize>,
    to: Vec<usize>,
    itemsize: usize,
    share: usize,
}

impl Strided {
    /// Halves the box along the destination's slowest axis, which parts the destination in two.
    fn copy(&self, mut shape: Vec<usize>, from: &[u8], to: &mut [u8]) {
        let slowest = (0..shape.len()).filter(|&axis| shape[axis] > 1).max_by_key(|&axis| self.to[axis]);
        let Some(axis) = slowest.filter(|_| shape.iter().product::<usize>() * self.itemsize > self.share) else {
            return copy_box(&shape, self.itemsize, from, &self.from, to, &self.to);
        };
        let (mut rest, half) = (shape.clone(), shape[axis] / 2);
        (shape[axis], rest[axis]) = (half, rest[axis] - half);
        let (near, far) = to.split_at_mut(half * self.to[axis]);
        rayon::join(|| self.copy(shape, from, near), || self.copy(rest, &from[half * self.from[axis]..], far));
    }
}

/// Two parts for each thread, so that one which the disk's threads hold up does not keep the rest waiting.
fn share(bytes: usize) -> usize {
    bytes.div_ceil(2 * rayon::current_num_threads()).max(SHARE_BYTES)
}

fn sides(region: &[Range<u64>]) -> Vec<usize> {
    region.iter().map(|range| (range.end - range.start) as usize).collect()
}

/// The strides in bytes of a dense box whose axes lie in `order`, from the slowest to the fastest.
fn dense_strides(sides: &[usize], order: &[usize], mut stride: usize) -> Vec<usize> {
    let mut strides = vec![0; sides.len()];
    for &axis in order.iter().rev() {
        strides[axis] = stride;
        stride *= sides[axis];
    }
    strides
}

/// The byte at which one box starts in the buffer of another.
fn offset(outer: &[Range<u64>], strides: &[usize], inner: &[Range<u64>]) -> usize {
    izip!(outer, strides, inner).map(|(outer, stride, inner)| (inner.start - outer.start) as usize * stride).sum()
}
