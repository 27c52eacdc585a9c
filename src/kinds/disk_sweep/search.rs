//! Exact enumeration of the family.
//!
//! T, t and k fix the slot, and the slot caps a block's area. For each slot the search walks the
//! tight blocks under that cap, unless a bound on the objective shows that none of them can win.

use std::collections::BTreeMap;

use itertools::iproduct;

use super::{
    model::{Candidate, Model, Rule, to_float},
    problem::{Goal, Problem, Scheme},
};
use crate::{
    base::{
        budget::Budget,
        exact::{Exact, approx, whole},
    },
    engine::Answer,
};

/// A slot is skipped only if its bound is worse by this share, which is far above the rounding error.
const BOUND_TOLERANCE: f64 = 1e-9;
/// A search that has been stopped looks at no more slots than this for its lower bound.
const MAX_SLOTS_BOUNDED: usize = 1 << 18;
/// After this many blocks the search looks at its budget, however few slots they came from.
const BLOCKS_PER_CHECK: u64 = 1 << 14;

/// The best scheme. An empty family gives `Infeasible` with no reasons. A step is one choice of T, t and k.
pub fn search(problem: &Problem, budget: &Budget) -> Answer<Scheme> {
    let model = Model::new(problem);
    let enumeration = Enumeration::new(&model);
    let mut best: Option<Candidate> = None;
    let mut cutoff = f64::INFINITY;
    let mut blocks_seen = 0;
    for (step, slot) in enumeration.slots().enumerate() {
        let due = budget.max_steps.is_some() || step % 64 == 0 || blocks_seen > BLOCKS_PER_CHECK;
        if due {
            blocks_seen = 0;
        }
        if due && budget.is_spent(step as u64) {
            let unproved = |best: Candidate| Answer::Feasible {
                scheme: best.scheme,
                bound: enumeration.floor(step).min(best.objective()),
            };
            return best.map_or(Answer::Unknown, unproved);
        }
        if enumeration.bound(slot, problem.objective) > cutoff {
            continue;
        }
        for candidate in enumeration.blocks(slot) {
            blocks_seen += 1;
            if estimate(&candidate, problem.objective) <= cutoff
                && is_feasible(&candidate)
                && best.is_none_or(|best| candidate.rank(&best).is_lt())
            {
                best = Some(candidate);
                cutoff = estimate(&candidate, problem.objective) * (1.0 + BOUND_TOLERANCE) + BOUND_TOLERANCE;
            }
        }
    }
    best.map_or(Answer::Infeasible(Vec::new()), |best| Answer::Optimal(best.scheme))
}

/// Every scheme that beats all those with less memory, and the memory that it needs.
pub fn frontier(problem: &Problem) -> Vec<(u64, Scheme)> {
    let model = Model::new(problem);
    let (enumeration, goal) = (Enumeration::new(&model), problem.objective);
    let mut steps = BTreeMap::<u64, Candidate>::new();
    for candidate in enumeration.slots().flat_map(|slot| enumeration.blocks(slot)) {
        let memory = candidate.memory_bytes();
        let improves = steps.range(..=memory).next_back().is_none_or(|(&less, step)| {
            if less == memory { candidate.rank(step).is_lt() } else { candidate.compare(step, goal).is_lt() }
        });
        if improves && is_feasible(&candidate) {
            steps.retain(|&more, step| more < memory || step.compare(&candidate, goal).is_lt());
            steps.insert(memory, candidate);
        }
    }
    steps.into_iter().map(|(memory, candidate)| (memory, candidate.scheme)).collect()
}

/// The rules that [`Enumeration`] has not already checked, cheapest first.
fn is_feasible(candidate: &Candidate) -> bool {
    use Rule::*;
    [DiskCapacity, EdgeFit, Depth, EdgeAddress, KernelOverrun, Memory, Collision, MaxLatency]
        .into_iter()
        .all(|rule| candidate.passes(rule))
}

/// The objective as a float. For `match` it is T_R, which orders schemes alike.
fn estimate(candidate: &Candidate, goal: Goal) -> f64 {
    match goal {
        Goal::Time => to_float(candidate.time()),
        Goal::Latency => candidate.latency::<f64>().total(),
        Goal::Match => to_float(candidate.real_period()),
        Goal::Memory => candidate.memory_bytes() as f64,
    }
}

/// A choice of T, t and k with the largest b that fits.
#[derive(Clone, Copy)]
pub struct Slot {
    period: u64,
    t: u64,
    k: u64,
    b: u64,
}

/// The schemes that pass `track-fit` and `block-fit`, less some that plainly break another rule.
pub struct Enumeration<'a> {
    model: &'a Model<'a>,
    sizes: [Vec<u64>; 2],
    kernel_time: f64,
}

impl<'a> Enumeration<'a> {
    pub fn new(model: &'a Model<'a>) -> Self {
        Self {
            model,
            sizes: [0, 1].map(|axis| model.tight_sizes(axis)),
            kernel_time: approx(&model.problem.kernel_time),
        }
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        let model = self.model;
        let [periods, joined, edges] = model.problem.ranges.bounds().map(|(least, most)| least..=most);
        // Blocks take at least one logical track, and edges four.
        let joined = joined.take_while(|t| 5 * t <= model.problem.machine.disk.tracks.0);
        iproduct!(periods, joined).flat_map(move |(period, t)| {
            // More slots are shorter slots, and each must hold a tile and a group of the shortest edges.
            let roomy = move |&k: &u64| {
                let most = model.slot_words(model.track_segments * t / (k * period - 1));
                most >= model.tile_words.max(k * model.edge_words)
            };
            let slot = move |k| Some(Slot { period, t, k, b: model.slot_segments(period, t, k)? });
            edges.clone().take_while(roomy).filter_map(slot)
        })
    }

    pub fn blocks(&self, slot: Slot) -> impl Iterator<Item = Candidate<'a>> {
        let Slot { period, t, k, b } = slot;
        let ([rows, columns], most) = (&self.sizes, self.largest_area(slot));
        // A slot position holds one block on each logical track, so small blocks overfill the disk.
        let places = (k * period) * (self.model.problem.machine.disk.tracks.0 / t);
        let least = (self.model.tiles[0] * self.model.tiles[1]) / places.max(1);
        let fitting = move |&p: &u64| {
            let wide_enough = &columns[columns.partition_point(|q| p * q < least)..];
            wide_enough.iter().take_while(move |&q| p * q <= most).map(move |&q| [p, q])
        };
        let scheme = move |block_tiles| Scheme {
            period_slots: period,
            joined_tracks: t,
            group_edges: k,
            slot_segments: b,
            block_tiles,
        };
        rows.iter()
            .take_while(move |&&p| p <= most && least <= most)
            .flat_map(fitting)
            .map(move |block| self.model.candidate(scheme(block)))
    }

    /// The most tiles in a block that passes `block-fit` and may pass `kernel-overrun`.
    fn largest_area(&self, slot: Slot) -> u64 {
        let fitting = self.model.slot_words(slot.b) / self.model.tile_words;
        fitting.min((self.period_tiles(slot) / self.kernel_time * (1.0 + BOUND_TOLERANCE)) as u64)
    }

    /// The tiles that pass under the heads in one period: T_R times a block's area.
    fn period_tiles(&self, slot: Slot) -> f64 {
        (slot.period * slot.b * self.model.segment_words) as f64 / self.model.tile_words as f64
    }

    /// A lower bound on the objective over the slots from number `first` on.
    fn floor(&self, first: usize) -> Exact {
        let problem = self.model.problem;
        let mut left = self.slots().skip(first);
        let least = left
            .by_ref()
            .take(MAX_SLOTS_BOUNDED)
            .map(|slot| self.bound(slot, problem.objective))
            .fold(f64::MAX, f64::min);
        let least = if left.next().is_some() { 0.0 } else { least * (1.0 - BOUND_TOLERANCE) - BOUND_TOLERANCE };
        let offset = if problem.objective == Goal::Match { problem.kernel_time.clone() } else { whole(0) };
        (Exact::from_float(least).unwrap_or_default() - offset).max(whole(0))
    }

    /// No block in this slot has a lower [`estimate`].
    fn bound(&self, slot: Slot, goal: Goal) -> f64 {
        let area = self.largest_area(slot) as f64;
        match goal {
            // A lap of the logical track brings at most k blocks.
            Goal::Time => slot.t as f64 * (self.model.tiles[0] * self.model.tiles[1]) as f64 / (area * slot.k as f64),
            Goal::Latency => {
                1.0 - (slot.b * (slot.k * slot.period - 1)) as f64 / (self.model.track_segments * slot.t) as f64
            }
            Goal::Match => self.period_tiles(slot) / area,
            Goal::Memory => (4 * slot.k * self.model.edge_words * self.model.problem.machine.word.0) as f64,
        }
    }
}
