//! The schemes that the search covers.

use std::iter;

use itertools::{Itertools, iproduct, izip};

use super::problem::{Axis, Problem};
use crate::arrays::{
    Boundary,
    turn::growth::{Block, BlockSizes, distance, toward},
};

/// Smaller calls are mostly overhead. Larger ones leave the cache and are slow to interrupt, so they are tried only
/// where a halo adds a quarter or more.
const SMALL_CALL_BYTES: u64 = 256 << 10;
const LARGE_CALL_BYTES: u64 = 16 << 20;
const PREFERRED_CALL_BYTES: u64 = 2 << 20;

pub fn sentence(problem: &Problem) -> &'static str {
    if problem.can_turn() {
        "One pass, or rechunk's corner turn, over blocks that grow step by step from the output's chunks."
    } else {
        "One pass over blocks that grow step by step from the output's chunks, with halos read or kept along one axis."
    }
}

/// Boxes of whole chunks of the output. They grow toward the input's chunks, or evenly where there are halos: with
/// one axis left thin to roll along, and with the fastest axis taken whole first, or not.
pub fn blocks(problem: &Problem) -> Vec<Block> {
    let (turn, shape) = (problem.turn(), problem.shape());
    let (grain, order) = (&turn.target.grain, &turn.target.order);
    let unit = izip!(&problem.axes, &turn.source.grain).map(|(axis, &chunk)| chunk.max(axis.depth)).collect_vec();
    let covering = izip!(&unit, grain, &shape).map(|(unit, &grain, &length)| unit.next_multiple_of(grain).min(length));
    let covering = covering.collect_vec();
    let whole_on = |is_chosen: &dyn Fn(usize) -> bool| {
        order.iter().map(|&axis| if is_chosen(axis) { shape[axis] } else { covering[axis] }).collect_vec()
    };
    let padded = order.iter().copied().filter(|&axis| problem.axes[axis].depth > 0).collect_vec();
    let thin = padded.iter().copied().map(Some).chain([None]);
    let even = iproduct!(thin, [None, order.last().copied()]).map(|(thin, first)| {
        BlockSizes::starting_at(grain.clone())
            .grow(&covering, grain, order)
            .grow(&whole_on(&|axis| Some(axis) == first), grain, order)
            .grow_evenly(&whole_on(&|axis| padded.contains(&axis) && Some(axis) != thin), grain, &unit)
            .grow(&shape, grain, order)
    });
    let sequences = iter::once(toward(&shape, &turn.target, &turn.source)).chain(even);
    sequences.flat_map(|sizes| sizes.within(u64::MAX)).unique().collect()
}

/// The axes along which a block's two neighbours hold all of its halo, after none.
pub fn rolling_axes(problem: &Problem, block: &[u64]) -> Vec<Option<usize>> {
    let can_roll = |(axis, &side): (&Axis, &u64)| {
        (1..=side).contains(&axis.depth) && side < axis.length && axis.boundary != Boundary::Wrap
    };
    iter::once(None).chain(izip!(&problem.axes, block).positions(can_roll).map(Some)).collect()
}

/// A block cut into as many calls as there are cores, and then halved again and again. The preferred size comes first.
pub fn calls(problem: &Problem, block: &[u64]) -> Vec<Vec<u64>> {
    let points = |sides: &[u64]| sides.iter().copied().fold(1, u64::saturating_mul);
    let bytes = |call: &[u64]| points(&problem.padded(call)).saturating_mul(problem.job.inputs[0].layout.itemsize);
    let for_cores = prime_factors(problem.job.cores());
    let first = for_cores.fold(block.to_vec(), |call, parts| cut(problem, &call, parts).unwrap_or(call));
    let halved = |call: &Vec<u64>| cut(problem, call, 2).filter(|_| bytes(call) > SMALL_CALL_BYTES);
    let mut calls = iter::successors(Some(first), halved).collect_vec();
    let is_too_large = |call: &&Vec<u64>| {
        bytes(call) > LARGE_CALL_BYTES && points(&problem.padded(call)) - points(call) < points(call) / 4
    };
    let too_large = calls.iter().take_while(is_too_large).count();
    calls.drain(..too_large.min(calls.len() - 1));
    calls.sort_by_key(|call| distance(bytes(call), PREFERRED_CALL_BYTES));
    calls
}

/// Cuts the axis on which that adds the least halo, or else the slowest.
fn cut(problem: &Problem, sides: &[u64], parts: u64) -> Option<Vec<u64>> {
    let cuttable = (0..sides.len()).rev().filter(|&axis| !problem.axes[axis].is_whole && sides[axis] > 1);
    let depths_in_side = |axis: usize| (u128::from(sides[axis]) << 8).checked_div(problem.axes[axis].depth.into());
    let axis = cuttable.max_by_key(|&axis| depths_in_side(axis).unwrap_or(u128::MAX))?;
    let mut sides = sides.to_vec();
    sides[axis] = sides[axis].div_ceil(parts);
    Some(sides)
}

fn prime_factors(mut number: u64) -> impl Iterator<Item = u64> {
    iter::from_fn(move || {
        let factor = (2..=number).find(|&factor| number.is_multiple_of(factor))?;
        number /= factor;
        Some(factor)
    })
}
