//! The timetable: a scheme as a lazy sequence of transfers and kernels, in order of time.
//!
//! The letters are the report's: T slots a period, k edges a group, K = kT − 1 slots a lap.

use std::fmt;

use itertools::Itertools;

use super::problem::{Direction, Problem, Scheme};
use crate::{
    report::{Plot, RingSlot},
    sim::{Activity, Queue, Tick},
};

/// More slots than this could not be told apart in a picture.
const RING_SLOTS: usize = 2000;

/// Upper edges face the next line, and lower edges the previous one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Upper,
    Lower,
}

/// A line reads the upper edges of the line before it, and the lower edges of the line after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    WriteBlock,
    WriteGroup(Side),
    ReadBlock,
    ReadGroup(Side),
    /// One edge, from the `place`-th place of its slot.
    ReadEdge {
        side: Side,
        place: u64,
    },
    Kernel {
        slots: u64,
    },
}

/// One transfer or one kernel. Lines, blocks and groups count from 1, and sweeps from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub slot: Tick,
    pub action: Action,
    pub sweep: usize,
    /// The line that the step serves.
    pub line: u64,
    /// The block of that line, or the group if a whole group moves.
    pub index: u64,
}

/// The mesh as one sweep sees it.
#[derive(Clone, Copy, Debug)]
pub struct Sweep {
    pub direction: Direction,
    /// Whether the sweep before went the other way.
    pub transposed: bool,
    pub lines: u64,
    /// Blocks in a line.
    pub blocks: u64,
    /// Groups on each side of a line.
    pub groups: u64,
    /// A block's tiles along the line.
    pub along: u64,
    /// A block's tiles across the line.
    pub across: u64,
}

impl Sweep {
    /// The sweep of this number, as the pattern repeats.
    pub fn new(problem: &Problem, scheme: &Scheme, number: usize) -> Self {
        let pattern = &problem.sweeps.0;
        let direction = pattern[number % pattern.len()];
        let [across, along] = orient(direction, scheme.block_tiles);
        let [mesh_across, mesh_along] = orient(direction, problem.tiles());
        let blocks = mesh_along.div_ceil(along);
        Self {
            direction,
            transposed: direction != pattern[(number + pattern.len() - 1) % pattern.len()],
            lines: mesh_across.div_ceil(across),
            blocks,
            groups: (blocks + 2).div_ceil(scheme.group_edges),
            along,
            across,
        }
    }

    /// The line whose edges of this side `line` needs, unless the mesh ends there.
    pub fn neighbour(&self, line: u64, side: Side) -> Option<u64> {
        match side {
            Side::Upper => (line > 1).then(|| line - 1),
            Side::Lower => (line < self.lines).then(|| line + 1),
        }
    }
}

/// Turns `[rows, columns]` into `[across, along]`, and back.
pub fn orient(direction: Direction, [first, second]: [u64; 2]) -> [u64; 2] {
    match direction {
        Direction::Rows => [first, second],
        Direction::Columns => [second, first],
    }
}

/// K, the slots around a logical track.
pub fn lap_slots(scheme: &Scheme) -> u64 {
    scheme.group_edges * scheme.period_slots - 1
}

/// One sweep's timetable.
struct Timetable {
    number: usize,
    sweep: Sweep,
    /// The slot in which the first block is read.
    start: Tick,
    period: u64,
    group_edges: u64,
    lap: Tick,
}

impl Timetable {
    fn first(problem: &Problem, scheme: &Scheme) -> Self {
        Self {
            number: 0,
            sweep: Sweep::new(problem, scheme, 0),
            start: Tick::from(2 * scheme.period_slots + 2),
            period: scheme.period_slots,
            group_edges: scheme.group_edges,
            lap: lap_slots(scheme).into(),
        }
    }

    /// The timetable of the next sweep, which may use the disk from the slot `free` on.
    fn then(&self, sweep: Sweep, free: Tick) -> Self {
        let period = Tick::from(self.period);
        let lead_in = if sweep.transposed { period + 2 } else { 2 };
        // The first block was written here, and comes under the heads again once a lap.
        let written = self.start + 2 * period - 1;
        let start = written + (free + lead_in - written).next_multiple_of(self.lap);
        Self { number: self.number + 1, sweep, start, ..*self }
    }

    fn line_start(&self, line: u64) -> Tick {
        self.start + Tick::from(line - 1) * (Tick::from(self.sweep.groups) * self.lap + Tick::from(self.period))
    }

    /// The first step of each of a line's actions.
    fn first_steps(&self, line: u64) -> impl Iterator<Item = Step> + use<> {
        let (start, period, k) = (self.line_start(line), Tick::from(self.period), self.group_edges);
        let periods = |count: u64| Tick::from(count) * period;
        let read = |side| {
            self.sweep.neighbour(line, side).map(|_| match (self.sweep.transposed, side) {
                (false, Side::Upper) => (Action::ReadGroup(side), start - 3 * period - 2),
                (false, Side::Lower) => (Action::ReadGroup(side), start - 2),
                (true, Side::Upper) => (Action::ReadEdge { side, place: line % k }, start - 2 - periods(line % k + 1)),
                (true, Side::Lower) => {
                    (Action::ReadEdge { side, place: (line + k / 2) % k }, start + period - 2 - periods((line + 1) % k))
                }
            })
        };
        let own = [
            (Action::ReadBlock, start),
            (Action::Kernel { slots: self.period }, start + period - 1),
            (Action::WriteBlock, start + 2 * period - 1),
            (Action::WriteGroup(Side::Upper), start + periods(k) - 4),
            (Action::WriteGroup(Side::Lower), start + periods(k + 1) - 4),
        ];
        let sweep = self.number;
        let actions = own.into_iter().chain(read(Side::Upper)).chain(read(Side::Lower));
        actions.map(move |(action, slot)| Step { slot, action, sweep, line, index: 1 })
    }

    /// The same action on the line's next block or group.
    fn successor(&self, step: &Step) -> Option<Step> {
        let (count, stride) = match step.action {
            Action::ReadGroup(_) | Action::WriteGroup(_) => (self.sweep.groups, self.group_edges * self.period),
            _ => (self.sweep.blocks, self.period),
        };
        (step.index < count).then(|| Step { slot: step.slot + Tick::from(stride), index: step.index + 1, ..*step })
    }
}

/// The steps of sweep after sweep, without end. Only the next step of each action is kept, for the
/// two lines that can be under way at once.
pub struct Steps<'a> {
    problem: &'a Problem,
    scheme: &'a Scheme,
    timetable: Timetable,
    waiting: Queue<(Action, u64, u64)>,
    /// The slot after the latest step's.
    free: Tick,
}

impl<'a> Steps<'a> {
    pub fn new(problem: &'a Problem, scheme: &'a Scheme) -> Self {
        let timetable = Timetable::first(problem, scheme);
        let mut steps = Self { problem, scheme, timetable, waiting: Queue::default(), free: 0 };
        steps.open(1);
        steps
    }

    fn open(&mut self, line: u64) {
        self.timetable.first_steps(line).for_each(|step| self.hold(step));
    }

    fn hold(&mut self, step: Step) {
        self.waiting.push(step.slot, (step.action, step.line, step.index));
    }
}

impl Iterator for Steps<'_> {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        let Some((slot, (action, line, index))) = self.waiting.pop() else {
            let sweep = Sweep::new(self.problem, self.scheme, self.timetable.number + 1);
            self.timetable = self.timetable.then(sweep, self.free);
            self.open(1);
            return self.next();
        };
        let step = Step { slot, action, sweep: self.timetable.number, line, index };
        if let Some(successor) = self.timetable.successor(&step) {
            self.hold(successor);
        }
        // A line's first step never comes before the previous line's first block read, so it can be queued now.
        if action == Action::ReadBlock && index == 1 && line < self.timetable.sweep.lines {
            self.open(line + 1);
        }
        self.free = slot + 1;
        Some(step)
    }
}

/// The slots that a middle line of the first sweep uses in its first lap of the logical track.
pub fn ring(problem: &Problem, scheme: &Scheme) -> Plot {
    let timetable = &Timetable::first(problem, scheme);
    let line = timetable.sweep.lines.div_ceil(2);
    // The lap opens with the read that comes just ahead of the line's first block.
    let from = timetable.line_start(line) - 2;
    let by_slot = timetable
        .first_steps(line)
        .filter(|step| step.action.activity() != Activity::Compute)
        .map(|first| std::iter::successors(Some(first), |step| timetable.successor(step)))
        .map(|steps| steps.skip_while(|step| step.slot < from))
        .kmerge()
        .take_while(|step| step.slot < from + timetable.lap)
        .chunk_by(|step| step.slot);
    let used = by_slot.into_iter().take(RING_SLOTS).map(|(slot, steps)| {
        let steps = steps.collect_vec();
        let label = steps.iter().map(Step::label).join("; ");
        RingSlot { slot: (slot % timetable.lap) as u64, activity: steps[0].action.activity(), label }
    });
    let slots = lap_slots(scheme);
    let segments = (problem.machine.disk.track_segments.0 * scheme.joined_tracks) as f64;
    let dead = (1.0 - slots as f64 * scheme.slot_segments as f64 / segments).max(0.0);
    Plot::Ring { slots, dead, used: used.collect() }
}

impl Action {
    pub fn activity(self) -> Activity {
        match self {
            Self::WriteBlock | Self::WriteGroup(_) => Activity::Write,
            Self::ReadBlock | Self::ReadGroup(_) | Self::ReadEdge { .. } => Activity::Read,
            Self::Kernel { .. } => Activity::Compute,
        }
    }
}

impl Step {
    /// The slot after the step's last.
    pub fn end(&self) -> Tick {
        match self.action {
            Action::Kernel { slots } => self.slot + Tick::from(slots),
            _ => self.slot + 1,
        }
    }

    /// For a picture: `read block 3 of line 2`.
    pub fn label(&self) -> String {
        let verb = match self.action.activity() {
            Activity::Read => "read",
            Activity::Write => "write",
            _ => "update",
        };
        format!("{verb} {}", self.subject())
    }

    /// For a message: `slot 57 (sweep 1)`.
    pub fn when(&self) -> String {
        format!("slot {} (sweep {})", self.slot, self.sweep + 1)
    }

    fn subject(&self) -> String {
        let Self { line, index, .. } = *self;
        let owner = |side| if side == Side::Upper { line.saturating_sub(1) } else { line + 1 };
        match self.action {
            Action::WriteGroup(side) => format!("line {line}'s {side} group {index}"),
            Action::ReadGroup(side) => format!("line {}'s {side} group {index}", owner(side)),
            Action::ReadEdge { side, .. } => format!("line {}'s edge for block {index} of line {line}", owner(side)),
            _ => format!("block {index} of line {line}"),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let noun = match self.action.activity() {
            Activity::Read => "read of",
            Activity::Write => "write of",
            _ => "kernel on",
        };
        write!(f, "the {noun} {}", self.subject())
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Self::Upper { "upper" } else { "lower" })
    }
}
