//! Bounds on the block and the objective for one track, from the rules that are monotone in p and q.
//!
//! A larger block needs more room and more memory, and never more tracks or more time. So for each
//! length along the lines, the widths that those rules allow form a range, and no objective is better
//! than at one of its ends. Collisions and the last line's waste are left out: these are only bounds.

use std::ops::RangeInclusive;

use super::{
    super::{
        acceptable::Mode,
        model::{Candidate, Model, Sweep, to_float},
        problem::Goal,
    },
    track::Track,
};
use crate::base::exact::approx;

/// The solver's tolerances are 1e-7 and finer. Floats closer than this count as a tie.
const TOLERANCE: f64 = 1e-6;

/// A part of the family: one track, with a range of blocks.
#[derive(Clone)]
pub struct Case {
    pub track: Track,
    /// The ranges of p and q.
    pub sizes: [RangeInclusive<u64>; 2],
    /// No scheme of the case has a lower objective, but for rounding. Never negative.
    pub floor: f64,
    /// An estimate from below of the time of the schemes at the floor. It only orders cases.
    pub least_time: f64,
}

/// The best scheme so far.
#[derive(Clone, Copy)]
pub struct Best<'a> {
    pub candidate: Candidate<'a>,
    pub objective: f64,
    /// An objective above this is surely worse.
    pub cutoff: f64,
}

pub struct Bounds<'a> {
    model: &'a Model<'a>,
    /// The tight values of p and q.
    tight: [Vec<u64>; 2],
    kernel_time: f64,
    max_latency: Option<f64>,
}

impl<'a> Bounds<'a> {
    pub fn new(model: &'a Model<'a>) -> Self {
        Self {
            model,
            tight: [0, 1].map(|axis| model.tight_sizes(axis)),
            kernel_time: approx(&model.problem.kernel_time),
            max_latency: model.problem.max_latency.as_ref().map(approx),
        }
    }

    /// A margin around a value of the objective that is wider than any rounding error.
    pub fn tolerance(&self, value: f64) -> f64 {
        let scale = match self.model.problem.objective {
            Goal::Time | Goal::Memory => value,
            Goal::Latency => 1.0,
            Goal::Match => value + self.kernel_time,
        };
        TOLERANCE * scale
    }

    /// The values of p or q that `case` leaves.
    pub fn sizes(&self, case: &Case, axis: usize) -> &[u64] {
        let (sizes, range) = (&self.tight[axis], &case.sizes[axis]);
        let sizes = &sizes[..sizes.partition_point(|size| size <= range.end())];
        &sizes[sizes.partition_point(|size| size < range.start())..]
    }

    /// All of a track, with a rough floor that takes no time to work out.
    pub fn whole(&self, track: Track) -> Option<Case> {
        let model = self.model;
        let mut case = Case { track, sizes: [0, 1].map(|axis| self.side(track, axis)), floor: 0.0, least_time: 0.0 };
        let smallest = [*self.sizes(&case, 0).first()?, *self.sizes(&case, 1).first()?];
        let area = track.block_tiles(model);
        if smallest[0] * smallest[1] > area {
            return None;
        }
        // A lap of the logical track brings at most k blocks.
        case.least_time = (track.joined * model.tiles[0] * model.tiles[1]) as f64 / (area * track.group_edges) as f64;
        case.floor = match model.problem.objective {
            Goal::Time => case.least_time,
            Goal::Latency => track.dead_share(model),
            Goal::Match => (track.period_tiles(model) / area as f64 - self.kernel_time).max(0.0),
            Goal::Memory => self.least_memory(&model.candidate(track.scheme(smallest))) as f64,
        };
        Some(case)
    }

    /// The sizes along an axis that the rules on one side of a block allow.
    fn side(&self, track: Track, axis: usize) -> RangeInclusive<u64> {
        let model = self.model;
        let mut least = model.problem.depth.div_ceil(model.problem.machine.tile.0);
        let mut most = track.slot_tiles(model);
        if model.sweeps.iter().any(|sweep| sweep.orient([0, 1])[1] == axis) {
            let longest_line = 2 * track.period * track.group_edges - 2;
            least = track.reach_tiles(model).max(model.tiles[axis].div_ceil(longest_line));
            most = most.min(track.edge_tiles(model));
        }
        if model.mixed {
            most = most.min(track.place_segments(model) * model.segment_words / model.edge_words);
        }
        least..=most
    }

    /// The part of `case` that might beat `best`, with a tighter floor.
    pub fn narrow(&self, case: &Case, best: Option<&Best>) -> Option<Case> {
        let (model, track, sweep) = (self.model, case.track, self.model.sweeps[0]);
        let [widths, lengths] = sweep.orient([0, 1]).map(|axis| self.sizes(case, axis));
        let area = track.block_tiles(model);
        let most_memory = match best {
            Some(best) if model.problem.objective == Goal::Memory => best.candidate.memory_bytes(),
            _ => model.problem.memory,
        };
        let strip = |&length: &u64| {
            let candidate = |width: u64| model.candidate(track.scheme(sweep.orient([width, length])));
            let widths = leading(widths, |width| width * length <= area);
            let too_small = leading(widths, |width| candidate(width).tracks() > model.problem.machine.disk.tracks.0);
            let widths =
                leading(&widths[too_small.len()..], |width| self.least_memory(&candidate(width)) <= most_memory);
            let ends = [candidate(*widths.first()?), candidate(*widths.last()?)];
            let floor = self.floor(track, &ends)?;
            if best.is_some_and(|best| floor > best.cutoff || self.loses_any_tie(&ends, &best.candidate)) {
                return None;
            }
            let sizes = [0, 1].map(|axis| ends[0].scheme.block_tiles[axis]..=ends[1].scheme.block_tiles[axis]);
            let least_time = to_float(ends[1].time());
            Some(Case { track, sizes, floor: floor.max(case.floor), least_time })
        };
        lengths.iter().filter_map(strip).reduce(Case::join)
    }

    /// The two halves of a case that has more than `most` values of p or of q.
    pub fn halves(&self, case: &Case, most: usize) -> Option<[Case; 2]> {
        let axis = usize::from(self.sizes(case, 1).len() > self.sizes(case, 0).len());
        let sizes = self.sizes(case, axis);
        (sizes.len() > most).then(|| {
            let middle = sizes[sizes.len() / 2];
            [*case.sizes[axis].start()..=middle - 1, middle..=*case.sizes[axis].end()].map(|range| {
                let mut half = case.clone();
                half.sizes[axis] = range;
                half
            })
        })
    }

    /// The least objective of the blocks from `small` to `large`, unless all have too much latency.
    fn floor(&self, track: Track, ends @ [small, large]: &[Candidate; 2]) -> Option<f64> {
        let may_pass = self.max_latency.is_none_or(|limit| self.least_latency(track, ends) <= limit + TOLERANCE);
        may_pass.then(|| match self.model.problem.objective {
            Goal::Time => to_float(large.time()),
            Goal::Latency => self.least_latency(track, ends),
            Goal::Match => to_float(large.real_period()) - self.kernel_time,
            Goal::Memory => self.least_memory(small) as f64,
        })
    }

    /// Whether the blocks from `small` to `large` can at most equal `best`, and would then lose the tie.
    ///
    /// Thousands of schemes may match the kernel exactly, or need the same memory.
    fn loses_any_tie(&self, [small, large]: &[Candidate; 2], best: &Candidate) -> bool {
        let memory = || self.least_memory(small).cmp(&best.memory_bytes());
        let objective = match self.model.problem.objective {
            Goal::Latency => return false,
            Goal::Memory => memory(),
            goal => large.compare(best, goal),
        };
        objective.then_with(|| large.compare(best, Goal::Time)).then_with(memory).is_gt()
    }

    /// The memory without the extra buffer of long lines at k = 4, so that it never falls as the block grows.
    fn least_memory(&self, candidate: &Candidate) -> u64 {
        let k = candidate.scheme.group_edges;
        let words = |sweep: &Sweep| {
            let [block, group, kept] = candidate.buffer_words(sweep);
            kept + match sweep.mode {
                Mode::Normal => 3 * group + block + group.max(block),
                Mode::Transposed => 2 * block + (5 * k + 3) * (group / k),
            }
        };
        self.model.sweeps.iter().map(words).max().unwrap_or(0).saturating_mul(self.model.problem.machine.word.0)
    }

    /// The latency of the longest lines, if the last line wasted nothing.
    fn least_latency(&self, track: Track, [small, large]: &[Candidate; 2]) -> f64 {
        let model = self.model;
        let useful_share = |sweep: &Sweep| {
            let [_, axis] = sweep.orient([0, 1]);
            let groups = small.groups[axis];
            // A shorter line may be fuller, but it cannot beat a full line of more groups.
            let blocks = if groups == large.groups[axis] {
                model.tiles[axis] as f64 / small.scheme.block_tiles[axis] as f64
            } else {
                (groups * track.group_edges - 2) as f64
            };
            sweep.repeats as f64 * track.period_share(model, groups) * (blocks - track.dead_share(model))
        };
        1.0 - model.sweeps.iter().map(useful_share).sum::<f64>() / model.problem.sweeps.0.len() as f64
    }
}

impl Case {
    /// The order in which cases are taken. Among equal floors the quickest is first, so that its scheme
    /// wins the tie against the others before they need a program.
    pub fn priority(&self) -> [u64; 2] {
        // Floats with no sign order as their bits do.
        [self.floor, self.least_time].map(|bound| bound.abs().to_bits())
    }

    /// The least case that holds two of the same track.
    fn join(self, other: Self) -> Self {
        let hull = |axis: usize| {
            let (ours, theirs) = (&self.sizes[axis], &other.sizes[axis]);
            *ours.start().min(theirs.start())..=*ours.end().max(theirs.end())
        };
        // The time that matters is that of the part with the lower floor.
        let first = std::cmp::min_by_key(&self, &other, |case| case.priority());
        Self { sizes: [0, 1].map(hull), ..*first }
    }
}

/// The sizes before the first that fails a monotone test. It is usually all or none, so the ends are tried first.
fn leading(sizes: &[u64], holds: impl Fn(u64) -> bool) -> &[u64] {
    match sizes {
        [first, ..] if !holds(*first) => &[],
        [.., last] if holds(*last) => sizes,
        _ => &sizes[..sizes.partition_point(|&size| holds(size))],
    }
}
