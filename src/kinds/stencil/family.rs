//! The schemes that the search covers.

use std::cmp::Reverse;

use itertools::Itertools;
use num_integer::Integer;

use super::{
    model::{Model, Tiled},
    problem::Problem,
    program::Value,
    scheme::{Edges, MAX_EDGE_BYTES, MAX_FUSED_STEPS, Through, Tiling},
};
use crate::arrays::steps::Store;

pub const BUFFERS: [u64; 5] = [1, 2, 3, 4, 8];
const MOST_SPLITS: usize = 4;

pub const SENTENCE: &str = "Tiles from repeated halving, streamed along any one axis through a rolling window, with halos \
    no deeper than they are or with stored edges along one axis; slabs of a power of two planes; up to 1024 fused steps, or each \
    step split into up to five passes; and 1, 2, 3, 4 or 8 buffers each way.";

/// The stages at which a phase may begin or end: those after the stages that reach furthest, and a step's two ends.
pub fn phase_ends(problem: &Problem) -> Vec<usize> {
    let nodes = &problem.program.nodes;
    let reach =
        |stage: usize| nodes[stage].operands.iter().map(|(_, reach)| reach.iter().sum::<u64>()).max().unwrap_or(0);
    let mut reaching = (0..nodes.len()).filter(|&stage| reach(stage) > 0).collect_vec();
    // What follows the last of them needs no halo, and gains nothing from a pass of its own.
    reaching.pop();
    let furthest = reaching.into_iter().sorted_by_key(|&stage| Reverse(reach(stage))).take(MOST_SPLITS);
    furthest.map(|stage| stage + 1).chain([0, nodes.len()]).sorted().collect()
}

/// Every count up to 16 and then four to each doubling, each lowered as far as it can be without adding a pass.
pub fn fusions(model: &Model) -> Vec<u64> {
    let steps =
        if model.segment.stages.len() == model.problem.program.nodes.len() { model.problem.period() } else { 1 };
    let next = |&fused: &u64| Some(fused + if fused < 16 { 1 } else { 1 << (fused.ilog2() - 2) });
    let counts = std::iter::successors(Some(1), next).take_while(|&fused| fused <= MAX_FUSED_STEPS);
    counts.map(|fused| steps.div_ceil(steps.div_ceil(fused))).dedup().collect()
}

/// The whole cross-section, and what comes of halving again and again the side that is longest
/// beside one step's reach. The last few axes may be kept whole, for longer runs in a file.
pub fn tiles(model: &Model, stream: usize) -> Vec<Vec<u64>> {
    let Model { problem, segment, .. } = model;
    let (shape, depth, main) = (&problem.shape, &segment.widest, problem.main_field);
    let reads_input = segment.sources.iter().any(|source| source.value == Value::Field(main));
    let writes_output = problem.program.outputs.iter().any(|stage| segment.stages.contains(stage));
    // A tile writes whole chunks, and reads whole ones too for as long as it can.
    let half = |axis: usize, side: u64| {
        let input = if reads_input { problem.grain(Store::Input(main), axis) } else { 1 };
        let output = if writes_output { problem.grain(Store::Output, axis) } else { 1 };
        let units = [u128::from(input).lcm(&output.into()), output.into()];
        let halves = units.map(|unit| u128::from(side.div_ceil(2).max(depth[axis])).next_multiple_of(unit));
        halves.into_iter().find(|&half| half < side.into()).map(|half| half as u64)
    };
    let across = (0..shape.len()).filter(|&axis| axis != stream).collect_vec();
    let chain = |cut: usize| {
        let (across, half) = (&across, &half);
        std::iter::successors(Some(shape.to_vec()), move |tile| {
            let halves = across[..cut].iter().rev().filter_map(|&axis| Some((axis, half(axis, tile[axis])?)));
            let (axis, side) =
                halves.max_by_key(|&(axis, _)| tile[axis].checked_div(depth[axis]).unwrap_or(u64::MAX))?;
            let mut tile = tile.clone();
            tile[axis] = side;
            Some(tile)
        })
    };
    (0..=across.len()).flat_map(chain).unique().collect()
}

/// No stored edges, and each way of storing them along the first axis on which tiles would overlap.
pub fn edges(model: &Model, stream: usize, tile: &[u64]) -> impl Iterator<Item = Option<Edges>> + use<> {
    let overlaps =
        |&axis: &usize| axis != stream && tile[axis] < model.problem.shape[axis] && model.segment.widest[axis] > 0;
    let ways = |axis| [Through::Memory, Through::Scratch].map(|through| Some(Edges { axis, through }));
    std::iter::once(None)
        .chain((0..tile.len()).find(overlaps).filter(|_| model.problem.may_store_edges).into_iter().flat_map(ways))
}

/// Whether every side that is cut is at least as long as its halo. With stored edges only the axis need be.
pub fn holds_halos(model: &Model, tiling: Tiling) -> bool {
    let (shape, halo) = (&model.problem.shape, model.segment.halo(tiling.fused));
    tiling.across().all(|axis| match Some(axis) == tiling.edge_axis() {
        true => halo[axis] <= shape[axis],
        false => tiling.tile[axis] >= shape[axis].min(halo[axis]),
    })
}

/// The thicknesses of a slab, in rising order. A thicker slab is a union of thinner ones.
pub fn slabs(length: u64) -> Vec<u64> {
    (0..=length.next_power_of_two().ilog2()).map(|power| length.min(1 << power)).collect()
}

/// Whether a stored edge is within its limit.
pub fn allows(tiled: &Tiled) -> bool {
    tiled.window.edge_bytes(tiled.model.problem) <= MAX_EDGE_BYTES
}
