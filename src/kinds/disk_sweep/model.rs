//! The solver's formulas: whether a scheme is in the family, and what it costs.
//!
//! The letters are the report's. The replay works every one of these quantities out again, on
//! purpose and by other means.

use std::cmp::Ordering;

use itertools::Itertools;
use num_rational::Ratio;
use num_traits::{FromPrimitive, Num};

use super::{
    acceptable::{Mode, is_acceptable},
    problem::{Direction, Goal, Problem, Scheme},
};
use crate::base::{
    exact::{Exact, approx, ratio, whole},
    metrics::Claim,
};

/// Floats that differ by less than this are compared again in exact arithmetic.
const FLOAT_TOLERANCE: f64 = 1e-9;

/// The rules of the family, in the order in which they are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rule {
    TrackFit,
    BlockFit,
    Depth,
    EdgeFit,
    EdgeAddress,
    Collision,
    KernelOverrun,
    Memory,
    DiskCapacity,
    MaxLatency,
}

impl Rule {
    pub const ALL: [Self; 10] = [
        Self::TrackFit,
        Self::BlockFit,
        Self::Depth,
        Self::EdgeFit,
        Self::EdgeAddress,
        Self::Collision,
        Self::KernelOverrun,
        Self::Memory,
        Self::DiskCapacity,
        Self::MaxLatency,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::TrackFit => "track-fit",
            Self::BlockFit => "block-fit",
            Self::Depth => "depth",
            Self::EdgeFit => "edge-fit",
            Self::EdgeAddress => "edge-address",
            Self::Collision => "collision",
            Self::KernelOverrun => "kernel-overrun",
            Self::Memory => "memory",
            Self::DiskCapacity => "disk-capacity",
            Self::MaxLatency => "max-latency",
        }
    }
}

/// The sweeps of a pattern that are alike for every formula.
#[derive(Clone, Copy, Debug)]
pub struct Sweep {
    pub direction: Direction,
    pub mode: Mode,
    /// Whether the next sweep is transposed.
    pub before_turn: bool,
    /// How many of the pattern's sweeps are like this.
    pub repeats: u64,
}

impl Sweep {
    /// Orders a `[rows, columns]` pair as `[across, along]`.
    pub fn orient<T: Copy>(&self, [rows, columns]: [T; 2]) -> [T; 2] {
        match self.direction {
            Direction::Rows => [rows, columns],
            Direction::Columns => [columns, rows],
        }
    }
}

/// A problem's constants, worked out once.
pub struct Model<'a> {
    pub problem: &'a Problem,
    /// M and N.
    pub tiles: [u64; 2],
    pub sweeps: Vec<Sweep>,
    pub mixed: bool,
    /// Nv·a², the words of a tile.
    pub tile_words: u64,
    /// a·Nv·d, the words of an edge that is one tile long.
    pub edge_words: u64,
    /// S.
    pub segment_words: u64,
    /// Z.
    pub track_segments: u64,
    /// H.
    pub switch_segments: u64,
    kernel_time: f64,
    max_latency: f64,
}

impl<'a> Model<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let pattern = &problem.sweeps.0;
        let windows =
            || pattern.iter().circular_tuple_windows().map(|(&last, &this, &next)| (this, last != this, next != this));
        let repeats = windows().counts();
        let sweep = |alike @ (direction, turned, before_turn)| Sweep {
            direction,
            mode: if turned { Mode::Transposed } else { Mode::Normal },
            before_turn,
            repeats: repeats[&alike] as u64,
        };
        let (a, disk) = (problem.machine.tile.0, &problem.machine.disk);
        Self {
            problem,
            tiles: problem.tiles(),
            sweeps: windows().unique().map(sweep).collect(),
            mixed: problem.sweeps.is_mixed(),
            tile_words: problem.variables * a * a,
            edge_words: a * problem.variables * problem.depth,
            segment_words: disk.segment_words.0,
            track_segments: disk.track_segments.0,
            switch_segments: disk.switch_segments.0,
            kernel_time: approx(&problem.kernel_time),
            max_latency: problem.max_latency.as_ref().map_or(f64::INFINITY, approx),
        }
    }

    /// The largest b that passes `track-fit`, if any does.
    pub fn slot_segments(&self, period: u64, t: u64, k: u64) -> Option<u64> {
        let (slots, z) = (k * period - 1, self.track_segments);
        let with_room = (z * t).saturating_sub(self.switch_segments * (t - 1)) / slots;
        // A larger b leaves the joins no room, and will do only if they fall between slots.
        (with_room + 1..=z * t / slots).rev().find(|b| z % b == 0).or((with_room > 0).then_some(with_room))
    }

    /// S(b − H), the words that a slot of `b` segments can carry.
    pub fn slot_words(&self, b: u64) -> u64 {
        self.segment_words * b.saturating_sub(self.switch_segments)
    }

    /// The tight block sizes along an axis, rising: no smaller size gives as few blocks.
    pub fn tight_sizes(&self, axis: usize) -> Vec<u64> {
        let tiles = self.tiles[axis];
        let fewer_blocks = |&size: &u64| (size < tiles).then(|| tiles.div_ceil(tiles.div_ceil(size) - 1));
        std::iter::successors(Some(1), fewer_blocks).collect()
    }

    pub fn candidate(&self, scheme: Scheme) -> Candidate<'_> {
        let blocks = [0, 1].map(|axis| self.tiles[axis].div_ceil(scheme.block_tiles[axis]));
        Candidate {
            model: self,
            scheme,
            blocks,
            groups: blocks.map(|blocks| (blocks + 2).div_ceil(scheme.group_edges)),
        }
    }
}

/// A scheme laid over a problem's mesh. If its block overfills its slot, only [`Candidate::passes`] may be called.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    model: &'a Model<'a>,
    pub scheme: Scheme,
    /// m and n.
    pub blocks: [u64; 2],
    /// l_m and l_n.
    pub groups: [u64; 2],
}

/// The report's three terms of internal latency.
pub struct Latency<N> {
    /// L_D, the dead area at the end of a logical track.
    pub dead_area: N,
    /// L_R, the wait from the end of one line to the start of the next.
    pub line_change: N,
    /// L_RL, the part of the last line that lies outside the mesh.
    pub last_line: N,
}

impl<N: Num> Latency<N> {
    pub fn total(self) -> N {
        self.dead_area + self.line_change + self.last_line
    }
}

impl Candidate<'_> {
    /// The first rule of the family that the scheme breaks.
    pub fn broken_rule(&self) -> Option<Rule> {
        Rule::ALL.into_iter().find(|&rule| !self.passes(rule))
    }

    pub fn passes(&self, rule: Rule) -> bool {
        let Self { model, scheme, .. } = *self;
        let Scheme { period_slots: period, joined_tracks: t, group_edges: k, slot_segments: b, block_tiles } = scheme;
        let problem = model.problem;
        let room = model.slot_words(b);
        let mut sweeps = model.sweeps.iter();
        match rule {
            Rule::TrackFit => model.slot_segments(period, t, k) == Some(b),
            Rule::BlockFit => block_tiles[0] * block_tiles[1] <= room / model.tile_words,
            Rule::Depth => sweeps.all(|sweep| {
                let [across, along] = sweep.orient(block_tiles).map(|tiles| tiles * problem.machine.tile.0);
                problem.depth <= across && problem.depth * period <= (period - 2) * along
            }),
            Rule::EdgeFit => sweeps.all(|sweep| model.edge_words * sweep.orient(block_tiles)[1] <= room / k),
            Rule::EdgeAddress if model.mixed => {
                let (e, w) = (self.edge_segments(), b.saturating_sub(model.switch_segments) / k);
                e <= w && k / 2 * w >= e + model.switch_segments
            }
            Rule::EdgeAddress => true,
            Rule::Collision => sweeps.all(|sweep| {
                let l = sweep.orient(self.groups)[1];
                l <= 2 * period && is_acceptable(period, k, l, sweep.mode)
            }),
            Rule::KernelOverrun => {
                let real_period = self.real_period();
                let gap = to_float(real_period) / model.kernel_time - 1.0;
                if gap.abs() > FLOAT_TOLERANCE { gap > 0.0 } else { to_exact(real_period) >= problem.kernel_time }
            }
            Rule::Memory => self.memory_bytes() <= problem.memory,
            Rule::DiskCapacity => self.tracks() <= problem.machine.disk.tracks.0,
            Rule::MaxLatency => problem.max_latency.as_ref().is_none_or(|limit| {
                let gap = model.max_latency - self.latency::<f64>().total();
                if gap.abs() > FLOAT_TOLERANCE { gap > 0.0 } else { self.latency::<Exact>().total() <= *limit }
            }),
        }
    }

    /// K, the slots of a logical track.
    pub fn slots(&self) -> u64 {
        self.scheme.group_edges * self.scheme.period_slots - 1
    }

    fn block_words(&self) -> u64 {
        self.model.tile_words * self.scheme.block_tiles[0] * self.scheme.block_tiles[1]
    }

    /// e, the segments of a single edge in a mixed pattern.
    fn edge_segments(&self) -> u64 {
        let [p, q] = self.scheme.block_tiles;
        (self.model.edge_words * p.max(q)).div_ceil(self.model.segment_words)
    }

    /// T_R, the time from one block to the next over the time to read one.
    pub fn real_period(&self) -> Ratio<i128> {
        let period_words = self.scheme.period_slots * self.scheme.slot_segments * self.model.segment_words;
        Ratio::new_raw(period_words.into(), self.block_words().into())
    }

    /// B, G and the kept edge with the kernel's scratch, in words.
    pub fn buffer_words(&self, sweep: &Sweep) -> [u64; 3] {
        let Model { segment_words: s, edge_words, problem, .. } = *self.model;
        let (k, tile) = (self.scheme.group_edges, problem.machine.tile.0.pow(2));
        let [across, along] = sweep.orient(self.scheme.block_tiles);
        let group =
            if self.model.mixed { s * k * self.edge_segments() } else { (edge_words * along * k).next_multiple_of(s) };
        let kept = (edge_words * across).next_multiple_of(tile) + self.model.tile_words;
        [self.block_words().next_multiple_of(s), group, kept]
    }

    /// An upper bound on the peak.
    pub fn memory_bytes(&self) -> u64 {
        let (period, k) = (self.scheme.period_slots, self.scheme.group_edges);
        let words = |sweep: &Sweep| {
            let [block, group, kept] = self.buffer_words(sweep);
            kept + match sweep.mode {
                Mode::Transposed => {
                    2 * block + 3 * group + (2 * k + 3) * self.model.segment_words * self.edge_segments()
                }
                // The next line's first group is read while this line still holds everything.
                Mode::Normal if k == 4 && sweep.orient(self.groups)[1] > period + 2 => 4 * group + 2 * block,
                Mode::Normal => 3 * group + block + group.max(block),
            }
        };
        self.model.sweeps.iter().map(words).max().unwrap_or(0).saturating_mul(self.model.problem.machine.word.0)
    }

    /// An upper bound on the disk tracks used.
    pub fn tracks(&self) -> u64 {
        let ([m, n], [l_m, l_n], period) = (self.blocks, self.groups, self.scheme.period_slots);
        let blocks = (m * (l_n / period + 1)).min(n * (l_m / period + 1));
        let edges = (l_m * l_n.div_ceil(period)).min(l_n * l_m.div_ceil(period));
        self.scheme.joined_tracks * (blocks + 4 * edges)
    }

    /// Revolutions a sweep, with the wait between sweeps.
    pub fn time(&self) -> Ratio<i128> {
        let (period, slots) = (i128::from(self.scheme.period_slots), i128::from(self.slots()));
        let sweep_slots = |sweep: &Sweep| {
            let (lines, l) = (sweep.orient(self.blocks)[0] as i64, sweep.orient(self.groups)[1] as i64);
            let drift = (lines - 2 + i64::from(sweep.before_turn)) * period as i64 + l;
            let laps = lines * l + num_integer::div_ceil(drift, slots as i64);
            i128::from(sweep.repeats) * (i128::from(laps) * slots + 2 * period - 1)
        };
        let cycle: i128 = self.model.sweeps.iter().map(sweep_slots).sum();
        Ratio::new_raw(i128::from(self.scheme.joined_tracks) * cycle, slots * self.model.problem.sweeps.0.len() as i128)
    }

    /// The mean over the pattern's sweeps: in floats for a quick comparison, or exactly.
    pub fn latency<N: Num + FromPrimitive + Clone>(&self) -> Latency<N> {
        let n = |value: u64| N::from_u64(value).expect("floats and ratios hold any u64");
        let Scheme { period_slots: period, group_edges: k, slot_segments: b, block_tiles, .. } = self.scheme;
        let track = self.model.track_segments * self.scheme.joined_tracks;
        let (mut line_change, mut last_line) = (N::zero(), N::zero());
        for sweep in &self.model.sweeps {
            let ([across, along], [width, length]) = (sweep.orient(block_tiles), sweep.orient(self.model.tiles));
            let (lines, l) = (sweep.orient(self.blocks)[0], sweep.orient(self.groups)[1]);
            let useful_slots = n(period * length) / n(along);
            let slot_share =
                n(b * sweep.repeats) / (n(l * track + period * b) * n(self.model.problem.sweeps.0.len() as u64));
            line_change = line_change + slot_share.clone() * (n(period * (l * k + 1) - l) - useful_slots.clone());
            last_line = last_line + slot_share * useful_slots * n(across * lines - width) / n(across * lines);
        }
        Latency { dead_area: n(track - b * self.slots()) / n(track), line_change, last_line }
    }

    /// The problem's objective, in its own unit.
    pub fn objective(&self) -> Exact {
        match self.model.problem.objective {
            Goal::Time => to_exact(self.time()),
            Goal::Latency => self.latency::<Exact>().total(),
            Goal::Match => to_exact(self.real_period()) - &self.model.problem.kernel_time,
            Goal::Memory => whole(self.memory_bytes()),
        }
    }

    /// Compares the objective alone, exactly.
    pub fn compare(&self, other: &Self, goal: Goal) -> Ordering {
        match goal {
            Goal::Time => self.time().cmp(&other.time()),
            Goal::Match => self.real_period().cmp(&other.real_period()),
            Goal::Memory => self.memory_bytes().cmp(&other.memory_bytes()),
            Goal::Latency => {
                let gap = self.latency::<f64>().total() - other.latency::<f64>().total();
                if gap.abs() > FLOAT_TOLERANCE {
                    return gap.total_cmp(&0.0);
                }
                self.latency::<Exact>().total().cmp(&other.latency::<Exact>().total())
            }
        }
    }

    /// The order of preference: the objective, then time, then memory, then the least (T, t, k, p, q).
    pub fn rank(&self, other: &Self) -> Ordering {
        let decisions =
            |scheme: &Scheme| (scheme.period_slots, scheme.joined_tracks, scheme.group_edges, scheme.block_tiles);
        self.compare(other, self.model.problem.objective)
            .then_with(|| self.compare(other, Goal::Time))
            .then_with(|| self.compare(other, Goal::Memory))
            .then_with(|| decisions(&self.scheme).cmp(&decisions(&other.scheme)))
    }

    pub fn claim(&self) -> Claim {
        let Model { problem, tiles: [m, n], tile_words, segment_words, track_segments, .. } = *self.model;
        let (time, real_period) = (to_exact(self.time()), to_exact(self.real_period()));
        let mesh_revolutions = whole(tile_words) * ratio(m * n, segment_words * track_segments);
        let latency = self.latency::<Exact>();
        let claim = Claim::default()
            .exactly("time_revolutions", time.clone())
            .exactly("busy_share", &problem.kernel_time * mesh_revolutions / &time)
            .exactly("real_period", real_period.clone())
            .exactly("match", real_period - &problem.kernel_time)
            .exactly("latency", self.latency::<Exact>().total())
            .exactly("latency_dead_area", latency.dead_area)
            .exactly("latency_line_change", latency.line_change)
            .exactly("latency_last_line", latency.last_line)
            .at_most("peak_memory_bytes", whole(self.memory_bytes()))
            .at_most("tracks", whole(self.tracks()));
        match &problem.machine.disk.revolution {
            Some(revolution) => claim.exactly("time_seconds", time * &revolution.0),
            None => claim,
        }
    }
}

pub fn to_exact(value: Ratio<i128>) -> Exact {
    ratio(*value.numer(), *value.denom())
}

pub fn to_float(value: Ratio<i128>) -> f64 {
    *value.numer() as f64 / *value.denom() as f64
}
