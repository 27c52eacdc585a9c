//! The best pass for one run of stages: best first over the tilings, by a lower bound on their time.
//!
//! Thinner slabs never keep any part of the machine less busy, so a tiling's slabs are costed from the thickest that
//! fits, until that alone rules them out.

use std::{cmp::Reverse, collections::BinaryHeap};

use itertools::Itertools;

use super::{
    super::{
        family,
        model::{Model, Passes, Tiled},
        scheme::{Phase, Tiling},
    },
    bound::{Bounds, least_bytes},
};
use crate::{
    arrays::model::Totals,
    base::{budget::Budget, exact::Picos},
};

/// The order of schemes: a tie in time goes to the one that moves fewer bytes, and then to less memory.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub time: Picos,
    bytes: u128,
    memory: u128,
}

impl Rank {
    fn of(totals: &Totals) -> Self {
        Self { time: totals.time, bytes: totals.traffic.bytes(), memory: totals.buffer_bytes }
    }

    /// One phase after another.
    pub fn then(self, next: Self) -> Self {
        let (time, bytes) = (self.time.saturating_add(next.time), self.bytes.saturating_add(next.bytes));
        Self { time, bytes, memory: self.memory.max(next.memory) }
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

    let order = candidates.iter().enumerate().map(|(index, candidate)| Reverse((candidate.time, index)));
    let mut queue: BinaryHeap<_> = order.collect();
    let mut best: Option<(Rank, Tiled, u64, u64)> = None;
    let (mut bound, mut is_stopped) = (Picos::MAX, false);
    while let Some(Reverse((time, index))) = queue.pop() {
        let least = best.as_ref().map(|best| best.0);
        let is_beaten = time > limit || least.is_some_and(|least| least.time < time);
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
    let best = best
        .map(|(rank, tiled, slab, buffers)| (rank, tiled.tiling.phase(model.segment.stages.clone(), slab, buffers)));
    Found { bound: best.as_ref().map_or(bound, |(rank, _)| bound.min(rank.time)), best, is_stopped }
}

fn all_tiles(model: &Model) -> Vec<(usize, Vec<u64>)> {
    let along = |stream| family::tiles(model, stream).into_iter().map(move |tile| (stream, tile));
    (0..model.problem.shape.len()).flat_map(along).collect()
}

fn all_fusions(model: &Model) -> Vec<(u64, Vec<Passes>)> {
    family::fusions(model).into_iter().map(|fused| (fused, model.passes(fused))).collect()
}

/// The best slab and number of buffers, unless they take longer than `limit`.
fn best_slabs(tiled: &Tiled, room: u128, mut limit: Picos) -> Option<(Rank, u64, u64)> {
    let work = (family::allows(tiled) && tiled.buffer_bytes(1, 1) <= room).then(|| tiled.work())?;
    if work.least_time(tiled.passes) > limit {
        return None;
    }
    let slabs = family::slabs(tiled.model.problem.shape[tiled.tiling.stream]);
    let fitting = slabs.partition_point(|&slab| tiled.buffer_bytes(slab, 1) <= room);
    let mut best = None;
    for &slab in slabs[..fitting].iter().rev() {
        let slabbed = tiled.slabbed(&work, slab);
        if slabbed.least_time() > limit {
            break;
        }
        for buffers in family::BUFFERS.into_iter().take_while(|&buffers| slabbed.buffer_bytes(buffers) <= room) {
            let own = (Rank::of(&slabbed.totals(buffers)), slab, buffers);
            if own.0.time <= limit && best.is_none_or(|best| own < best) {
                (limit, best) = (own.0.time, Some(own));
            }
        }
    }
    best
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
                if family::allows(&tiled) {
                    least = least.min(tiled.buffer_bytes(1, 1));
                }
            }
        }
    }
    least
}
