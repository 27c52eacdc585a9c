//! The schemes that the search covers.
//!
//! An array has far too many block shapes to try, so blocks come from *growth sequences*. In one, each block
//! lengthens one axis of the block before it, by a half or less or by one chunk. That gives about two blocks for each
//! doubling of the volume, however many axes there are. No sequence depends on the cap, so more memory never hurts.

use itertools::{Itertools, iproduct, izip};
use num_integer::Integer;

use super::{
    model::Role,
    problem::{Problem, Side, Stage, smaller},
    scratch::Scratch,
};

/// An array has no more block shapes than elements. Up to this many, all are tried.
const SMALL: u64 = 256;

type Block = Vec<u64>;

pub fn is_small(problem: &Problem) -> bool {
    problem.volume(&problem.largest_block()) <= SMALL && problem.elements() > 0
}

/// The blocks of at most `most` elements that a pass may have, with those nearest the machine's preferred size first.
pub fn blocks(problem: &Problem, role: Role, most: u64) -> Vec<Block> {
    let (source, target) = (&problem.source, &problem.target);
    let shared = smaller(&source.grain, &target.grain);
    let sizes_up_to = |side: &Side| {
        let top = if side.chunked { side.grain.clone() } else { problem.largest_block() };
        BlockSizes::starting_at(shared.clone()).grow(&top, &vec![1; top.len()], &side.order).within(problem, most)
    };
    let blocks = match role {
        _ if problem.elements() == 0 => vec![problem.largest_block()],
        _ if is_small(problem) => problem.shape.iter().map(|&length| 1..=length).multi_cartesian_product().collect(),
        Role::Only => [of_side(problem, target, source, most), of_side(problem, source, target, most)].concat(),
        // Parts of a chunk too large to hold are read in turn, each at the cost of the whole.
        Role::First => [of_side(problem, source, target, most), sizes_up_to(source)].concat(),
        Role::Middle => spanning(&sizes_up_to(source), &sizes_up_to(target)),
        Role::Last => of_side(problem, target, source, most),
    };
    let writable = |block: &Block| {
        if role.writes_scratch() {
            Scratch::bytes(problem, block).is_some()
        } else {
            izip!(block, &target.grain, &problem.shape).all(|(side, chunk, length)| side % chunk == 0 || side >= length)
        }
    };
    let mut blocks =
        blocks.into_iter().filter(|block| problem.volume(block) <= most && writable(block)).unique().collect_vec();
    let preferred = problem.job.machine.rechunk.preferred_block.0;
    blocks.sort_by_cached_key(|block| distance(problem.volume(block) * problem.itemsize, preferred));
    blocks
}

/// The ways to do a pass with a block: overlapped first, and then with about eight pieces to the block.
pub fn stages<'a>(problem: &Problem, block: &'a [u64]) -> impl Iterator<Item = Stage> + use<'a> {
    let mut pieces = problem.job.machine.rechunk.pieces.map(|piece| piece.0.max(1));
    pieces.sort_by_key(|&piece| distance(piece.saturating_mul(8), problem.volume(block) * problem.itemsize));
    iproduct!([2, 1], pieces).map(|(buffers, piece_bytes)| Stage { block: block.to_vec(), buffers, piece_bytes })
}

/// A side's chunks merged toward the other side's, as far as `most` elements allow.
pub fn merged(problem: &Problem, own: &Side, other: &Side, most: u64) -> Option<Block> {
    let sizes = if own.chunked { toward(problem, own, other) } else { runs(problem, own) };
    sizes.within(problem, most).pop()
}

/// The blocks that are made of whole grains of one side, and suit the other.
fn of_side(problem: &Problem, own: &Side, other: &Side, most: u64) -> Vec<Block> {
    let suiting = toward(problem, own, other).within(problem, most);
    if own.chunked { suiting } else { spanning(&suiting, &runs(problem, own).within(problem, most)) }
}

/// From one side's grain to a box that covers the other's, then evenly to their least common
/// multiple, on which nothing is read twice, and then to the whole array.
fn toward(problem: &Problem, own: &Side, other: &Side) -> BlockSizes {
    let whole = problem.largest_block();
    let each = |combine: fn(u64, u64) -> u64| {
        izip!(&own.grain, &other.grain, &whole)
            .map(|(&own, &other, &length)| combine(own, other).min(length))
            .collect_vec()
    };
    let covering = each(|own, other| other.next_multiple_of(own));
    let common = each(|own, other| (own / own.gcd(&other)).saturating_mul(other));
    BlockSizes::starting_at(own.grain.clone())
        .grow(&covering, &own.grain, &other.order)
        .grow_evenly(&common, &own.grain, &other.grain)
        .grow(&whole, &common, &other.order)
}

/// The boxes that are contiguous in a flat file.
fn runs(problem: &Problem, side: &Side) -> BlockSizes {
    BlockSizes::starting_at(side.grain.clone()).grow(&problem.largest_block(), &side.grain, &side.order)
}

/// The least box around each pair of a block of one sequence and a block of the other.
fn spanning(one: &[Block], other: &[Block]) -> Vec<Block> {
    iproduct!(one, other).map(|(one, other)| izip!(one, other).map(|(&a, &b)| a.max(b)).collect()).collect()
}

/// How far apart two sizes are, as a ratio in 1024ths.
fn distance(one: u64, other: u64) -> u128 {
    u128::from(one.max(other)) * 1024 / u128::from(one.min(other).max(1))
}

struct BlockSizes(Vec<Block>);

impl BlockSizes {
    fn starting_at(first: Block) -> Self {
        Self(vec![first])
    }

    /// Lengthens each axis to `goal` in turn, the fastest of `order` first.
    fn grow(self, goal: &[u64], grain: &[u64], order: &[usize]) -> Self {
        self.take(order.iter().rev().flat_map(|&axis| sides(goal[axis], grain[axis]).map(move |side| (axis, side))))
    }

    /// Lengthens all axes to `goal` together, so that each spans about as many of `unit` as the others.
    fn grow_evenly(self, goal: &[u64], grain: &[u64], unit: &[u64]) -> Self {
        let growths =
            (0..goal.len()).rev().flat_map(|axis| sides(goal[axis], grain[axis]).map(move |side| (axis, side)));
        self.take(growths.sorted_by_key(|&(axis, side)| side / unit[axis]))
    }

    fn take(mut self, growths: impl Iterator<Item = (usize, u64)>) -> Self {
        for (axis, side) in growths {
            if let Some(last) = self.0.last().filter(|last| last[axis] < side) {
                self.0.push([&last[..axis], &[side], &last[axis + 1..]].concat());
            }
        }
        self
    }

    fn within(mut self, problem: &Problem, most: u64) -> Vec<Block> {
        self.0.retain(|block| problem.volume(block) <= most);
        self.0
    }
}

/// In rising order, the least multiples of `grain` that cut `length` into ..., 24, 16, 12, 8, 7, ..., 2 and 1 parts.
fn sides(length: u64, grain: u64) -> impl Iterator<Item = u64> {
    let grains = length.div_ceil(grain);
    let many = (3..=grains.ilog2() + 1).rev().flat_map(|power| [3 << (power - 1), 1 << power]);
    many.chain((1..8).rev()).map(move |parts| length.min(grains.div_ceil(parts) * grain))
}
