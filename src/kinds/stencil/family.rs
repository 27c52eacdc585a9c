//! The schemes that the search covers.

use itertools::Itertools;
use num_integer::Integer;

use super::{
    model::{Model, Tiling, across},
    problem::{MAX_FUSED_STEPS, Problem},
};

/// The model lets the disk and the kernel overlap in full, which is nearly true only of a pass of many slabs.
pub const LEAST_OVERLAPPED_SLABS: u64 = 16;
pub const MOST_BUFFERS: u64 = 4;
/// The most that buffers beyond two each way may take, since they save no time in the model.
pub const SPARE_BYTES: u128 = 64 << 20;

pub const SENTENCE: &str = "Tiles streamed along any one axis through a rolling window: tiles from repeated halving that are \
    no thinner than their halos, slabs of a power of two planes, up to 1024 fused steps, and one buffer each way, or up to four in \
    a pass of at least 16 slabs.";

/// Every count up to 16 and then four to each doubling, each lowered as far as it can be without adding a pass.
pub fn fusions(steps: u64) -> Vec<u64> {
    let next = |&fused: &u64| Some(fused + if fused < 16 { 1 } else { 1 << (fused.ilog2() - 2) });
    let ladder = std::iter::successors(Some(1), next).take_while(|&fused| fused <= MAX_FUSED_STEPS);
    ladder.map(|fused| steps.div_ceil(steps.div_ceil(fused))).dedup().collect()
}

/// The whole cross-section, and what comes of halving again and again the side that is longest
/// beside the kernel's depth. The last few axes may be kept whole, for longer runs in a file.
pub fn tiles(problem: &Problem, stream: usize) -> Vec<Vec<u64>> {
    let (shape, depth) = (problem.shape(), &problem.kernel.depth);
    let (input, output) = (problem.input().grain(), problem.output().grain());
    // A tile writes whole chunks, and reads whole ones too for as long as it can.
    let half = |axis: usize, side: u64| {
        let units = [u128::from(input[axis]).lcm(&output[axis].into()), output[axis].into()];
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

/// Whether every side that is cut is at least as long as its halo.
pub fn holds_halos(problem: &Problem, tiling: Tiling) -> bool {
    let holds = |axis: usize| tiling.tile[axis] >= problem.shape()[axis].min(tiling.fused * problem.kernel.depth[axis]);
    across(tiling).all(holds)
}

/// The thicknesses of a slab, in rising order. A thicker slab is a union of thinner ones.
pub fn slabs(length: u64) -> Vec<u64> {
    (0..=length.next_power_of_two().ilog2()).map(|power| length.min(1 << power)).collect()
}

/// Whether slabs this thick are many enough for this many buffers.
pub fn can_overlap(model: &Model, tiling: Tiling, slab: u64, buffers: u64) -> bool {
    let mut stores = model.passes(tiling.fused).flat_map(|passes| [passes.from, passes.to]);
    buffers == 1 || stores.all(|store| model.slabs(tiling, store, slab) >= LEAST_OVERLAPPED_SLABS)
}
