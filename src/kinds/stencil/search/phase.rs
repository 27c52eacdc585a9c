//! The best pass for one run of stages: best first over the tilings, by a lower bound on their time.
//!
//! Thicker slabs never take longer and never need less memory, so for each tiling and number of
//! buffers only the thickest that fits is costed.

use std::{cmp::Reverse, collections::BinaryHeap};

use itertools::Itertools;

use super::{
    super::{
        family,
        model::{Model, Passes, Tiled, Work},
        scheme::{Phase, Tiling},
    },
    bound::{Bounds, least_bytes},
};
use crate::base::{budget::Budget, exact::Picos};

/// The order of schemes: a tie in time goes to the one that spares the disk, and then to less memory.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub time: Picos,
    disk: Picos,
    memory: u128,
}

impl Rank {
    fn of(tiled: &Tiled, work: &Work, slab: u64, buffers: u64) -> Self {
        let totals = tiled.totals(work, slab, buffers);
        Self { time: totals.time, disk: tiled.model.costs.disk(&totals.traffic), memory: totals.buffer_bytes }
    }

    /// One phase after another.
    pub fn then(self, next: Self) -> Self {
        let (time, disk) = (self.time.saturating_add(next.time), self.disk.saturating_add(next.disk));
        Self { time, disk, memory: self.memory.max(next.memory) }
    }
}

#[derive(Clone)]
pub struct Found {
    pub best: Option<(Rank, Phase)>,
    /// No phase takes less time than this.
    pub bound: Picos,
    /// Whether the budget ran out first.
    pub is_stopped: bool,
}

/// Leaves out what takes longer than `limit`. Each tiling that is costed counts in `costed`.
pub fn search(model: &Model, limit: Picos, budget: &Budget, costed: &mut u64) -> Found {
    let (room, tiles, fusions) = (u128::from(model.problem.job.room()), all_tiles(model), all_fusions(model));
    let (bounds, mut candidates) = (Bounds::new(model, &fusions), Vec::new());
    for (stream, tile) in &tiles {
        if budget.is_spent(0) {
            return Found { best: None, bound: 0, is_stopped: true };
        }
        for edges in family::edges(model, *stream, tile) {
            let tilings = fusions.iter().map(|&(fused, _)| Tiling { stream: *stream, tile, fused, edges });
            let may_fit = |&tiling: &Tiling| family::holds_halos(model, tiling) && least_bytes(model, tiling) <= room;
            candidates.extend(bounds.of(&tilings.take_while(may_fit).collect_vec()));
        }
    }

    let order =
        candidates.iter().enumerate().map(|(index, candidate)| Reverse((candidate.time, candidate.disk, index)));
    let mut queue: BinaryHeap<_> = order.collect();
    let mut best: Option<(Rank, Tiled, u64, u64)> = None;
    let (mut bound, mut is_stopped) = (Picos::MAX, false);
    while let Some(Reverse((time, disk, index))) = queue.pop() {
        let least = best.as_ref().map(|best| best.0);
        let is_beaten = time > limit || least.is_some_and(|least| (least.time, least.disk) < (time, disk));
        if is_beaten || budget.is_spent(*costed) {
            (bound, is_stopped) = (time, !is_beaten);
            break;
        }
        *costed += 1;
        let tiled = model.tiled(candidates[index].tiling, candidates[index].passes);
        if let Some((rank, slab, buffers)) = best_slabs(&tiled, room, least.map_or(Picos::MAX, |least| least.time))
            && least.is_none_or(|least| rank < least)
        {
            best = Some((rank, tiled, slab, buffers));
        }
    }
    let best = best.map(|(rank, tiled, slab, buffers)| {
        (rank, tiled.tiling.phase(model.segment.stages.clone(), slab, with_spare_buffers(&tiled, slab, buffers, room)))
    });
    Found { bound: best.as_ref().map_or(bound, |(rank, _)| bound.min(rank.time)), best, is_stopped }
}

fn all_tiles(model: &Model) -> Vec<(usize, Vec<u64>)> {
    let along = |stream| family::tiles(model, stream).into_iter().map(move |tile| (stream, tile));
    (0..model.problem.shape.len()).flat_map(along).collect()
}

fn all_fusions(model: &Model) -> Vec<(u64, Vec<Passes>)> {
    family::fusions(model).into_iter().map(|fused| (fused, model.passes(fused))).collect()
}

/// The best slab and number of buffers, unless they take longer than `limit`. More than two buffers save no time.
fn best_slabs(tiled: &Tiled, room: u128, limit: Picos) -> Option<(Rank, u64, u64)> {
    let (problem, tiling) = (tiled.model.problem, tiled.tiling);
    let fits =
        |slab: u64, buffers: u64| family::allows(tiled, slab, buffers) && tiled.buffer_bytes(slab, buffers) <= room;
    let work = fits(1, 1).then(|| tiled.work())?;
    if work.least_time(tiled.passes) > limit {
        return None;
    }
    let slabs = family::slabs(problem.shape[tiling.stream]);
    let plane_bytes: u128 =
        tiling.across().map(|axis| tiling.tile[axis]).chain([problem.itemsize()]).map(u128::from).product();
    let with_buffers = |buffers: u64| {
        let (&thickest, thinner) = slabs[..slabs.partition_point(|&slab| fits(slab, buffers))].split_last()?;
        let rank = |slab| Rank::of(tiled, &work, slab, buffers);
        let least = Some(rank(thickest)).filter(|rank| rank.time <= limit)?;
        // The thinnest slabs that cost nothing and still fill a request.
        let is_too_thin =
            |&slab: &u64| u128::from(slab) * plane_bytes < problem.job.request_bytes().into() || rank(slab) > least;
        let thinnest = thinner.get(thinner.partition_point(is_too_thin));
        Some(thinnest.map_or((least, thickest, buffers), |&slab| (rank(slab), slab, buffers)))
    };
    [1, 2].into_iter().filter_map(with_buffers).min()
}

/// Spare buffers ride out a disk that is slow now and then, which the model does not see.
fn with_spare_buffers(tiled: &Tiled, slab: u64, buffers: u64, room: u128) -> u64 {
    let most = room.min(tiled.buffer_bytes(slab, buffers) + family::SPARE_BYTES);
    let more = (buffers..=family::MOST_BUFFERS).rfind(|&more| tiled.buffer_bytes(slab, more) <= most);
    more.filter(|_| buffers > 1).unwrap_or(buffers)
}

pub fn least_buffer_bytes(model: &Model) -> u128 {
    let (fusions, mut least) = (all_fusions(model), u128::MAX);
    // From the smallest tiles up, so that most of the rest are passed over.
    for (stream, tile) in all_tiles(model).iter().rev() {
        for edges in family::edges(model, *stream, tile) {
            for (fused, passes) in &fusions {
                let tiling = Tiling { stream: *stream, tile, fused: *fused, edges };
                if !family::holds_halos(model, tiling) || least_bytes(model, tiling) >= least {
                    break;
                }
                let tiled = model.tiled(tiling, passes);
                if family::allows(&tiled, 1, 1) {
                    least = least.min(tiled.buffer_bytes(1, 1));
                }
            }
        }
    }
    least
}
