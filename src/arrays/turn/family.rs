//! The schemes that the search covers.

use itertools::{Itertools, iproduct, izip};

use super::{
    growth::{Block, BlockSizes, distance, toward},
    model::Role,
    problem::{Side, Stage, Turn, smaller},
    scratch::Scratch,
};

/// An array has no more block shapes than elements. Up to this many, all are tried.
const SMALL: u64 = 256;

pub fn is_small(problem: &Turn) -> bool {
    problem.volume(&problem.largest_block()) <= SMALL && problem.elements() > 0
}

/// The blocks of at most `most` elements that a pass may have, with those nearest the machine's preferred size first.
pub fn blocks(problem: &Turn, role: Role, most: u64) -> Vec<Block> {
    let target = &problem.target;
    let coarse = problem.coarse_grain.iter().map(|grain| Side { grain: grain.clone(), ..target.clone() });
    let blocks = [target.clone()].into_iter().chain(coarse).flat_map(|target| grown(problem, &target, role, most));
    let writable = |block: &Block| {
        if role.writes_scratch() {
            Scratch::bytes(problem, block).is_some()
        } else {
            izip!(block, &target.grain, &problem.shape).all(|(side, chunk, length)| side % chunk == 0 || side >= length)
        }
    };
    let mut blocks = blocks.filter(|block| problem.volume(block) <= most && writable(block)).unique().collect_vec();
    let preferred = problem.job.machine.rechunk.preferred_block.0;
    blocks.sort_by_cached_key(|block| distance(problem.volume(block) * problem.itemsize, preferred));
    blocks
}

fn grown(problem: &Turn, target: &Side, role: Role, most: u64) -> Vec<Block> {
    let source = &problem.source;
    let shared = smaller(&source.grain, &target.grain);
    let sizes_up_to = |side: &Side| {
        let top = if side.chunked { side.grain.clone() } else { problem.largest_block() };
        BlockSizes::starting_at(shared.clone()).grow(&top, &vec![1; top.len()], &side.order).within(most)
    };
    match role {
        _ if problem.elements() == 0 => vec![problem.largest_block()],
        _ if is_small(problem) => problem.shape.iter().map(|&length| 1..=length).multi_cartesian_product().collect(),
        Role::Only => [of_side(problem, target, source, most), of_side(problem, source, target, most)].concat(),
        // Parts of a chunk too large to hold are read in turn, each at the cost of the whole.
        Role::First => [of_side(problem, source, target, most), sizes_up_to(source)].concat(),
        Role::Middle => spanning(&sizes_up_to(source), &sizes_up_to(target)),
        Role::Last => of_side(problem, target, source, most),
    }
}

/// The ways to do a pass with a block: overlapped first, and then with about eight pieces to the block.
pub fn stages<'a>(problem: &Turn, block: &'a [u64]) -> impl Iterator<Item = Stage> + use<'a> {
    let mut pieces = problem.job.machine.rechunk.pieces.map(|piece| piece.0.max(1));
    pieces.sort_by_key(|&piece| distance(piece.saturating_mul(8), problem.volume(block) * problem.itemsize));
    iproduct!([2, 1], pieces).map(|(buffers, piece_bytes)| Stage { block: block.to_vec(), buffers, piece_bytes })
}

/// A side's chunks merged toward the other side's, as far as `most` elements allow.
pub fn merged(problem: &Turn, own: &Side, other: &Side, most: u64) -> Option<Block> {
    let sizes = if own.chunked { toward(&problem.largest_block(), own, other) } else { runs(problem, own) };
    sizes.within(most).pop()
}

/// The blocks that are made of whole grains of one side, and suit the other.
fn of_side(problem: &Turn, own: &Side, other: &Side, most: u64) -> Vec<Block> {
    let suiting = toward(&problem.largest_block(), own, other).within(most);
    if own.chunked { suiting } else { spanning(&suiting, &runs(problem, own).within(most)) }
}

/// The boxes that are contiguous in a flat file.
fn runs(problem: &Turn, side: &Side) -> BlockSizes {
    BlockSizes::starting_at(side.grain.clone()).grow(&problem.largest_block(), &side.grain, &side.order)
}

/// The least box around each pair of a block of one sequence and a block of the other.
fn spanning(one: &[Block], other: &[Block]) -> Vec<Block> {
    iproduct!(one, other).map(|(one, other)| izip!(one, other).map(|(&a, &b)| a.max(b)).collect()).collect()
}
