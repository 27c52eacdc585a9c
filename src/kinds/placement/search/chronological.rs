//! Branch and bound for tasks that need several cores or scarce memory. It adds the tasks in order of their starts.
//!
//! A branch picks a task whose inputs are placed, and a *mode* for it: a machine, and how many processors of each
//! class there. The task starts as soon as it can after all that is placed on those processors. Some optimal schedule
//! has every task as early as that, so a branch that would start its task before the last one is dropped: the same
//! schedule is met with the two in the right order.

use std::sync::Arc;

use itertools::Itertools;

use super::{
    super::{
        bound::{self, Resource},
        model::{BACKWARD, FORWARD, Link, Time},
    },
    forest::{Ending, Explore},
    small::{Set, Small, members},
    state::State,
};

/// Past these there is no hope of a proof, and the time is better spent on the local search.
const MAX_TASKS: usize = 64;
const MAX_MODES: usize = 1000;
/// A node here costs about this many times less than one of the other tree.
const NODES_PER_STEP: u64 = 8;

#[derive(Clone)]
struct Mode {
    /// Sets of interchangeable processors, and how many to take from each.
    shares: Vec<(Set, usize)>,
    /// One of the processors, which stands for the machine.
    here: usize,
    time: Time,
}

/// What the trees of one problem share.
pub struct Modes<'a> {
    small: &'a Small<'a>,
    of_task: Vec<Vec<Mode>>,
    predecessors: Vec<Set>,
    /// Each task's place in the graph's order, which breaks ties between tasks that start and end together.
    rank: Vec<usize>,
    tail: Vec<Time>,
    resources: Vec<Resource>,
}

impl<'a> Modes<'a> {
    pub fn new(small: &'a Small) -> Option<Self> {
        let model = small.model;
        if small.tasks > MAX_TASKS {
            return None;
        }
        let mut rank = vec![0; small.tasks];
        model.order(FORWARD).enumerate().for_each(|(place, task)| rank[task] = place);
        Some(Self {
            small,
            of_task: (0..small.tasks).map(|task| modes(small, task)).collect::<Option<_>>()?,
            predecessors: model.inputs[FORWARD]
                .iter()
                .map(|links| links.iter().map(|link| 1 << link.task).sum())
                .collect(),
            rank,
            tail: bound::heads(model, BACKWARD),
            resources: bound::resources(model),
        })
    }
}

/// Every way to give a task its cores, unless there are too many.
fn modes(small: &Small, task: usize) -> Option<Vec<Mode>> {
    let mut modes = Vec::new();
    for machine in small.machine.iter().dedup() {
        let mut untried = machine & small.allowed[task];
        // The modes so far, each with the number of cores that it still lacks.
        let mut partial = vec![(Mode { shares: Vec::new(), here: 0, time: 0 }, small.model.cores(task))];
        while let Some(here) = members(untried).next() {
            let class = small.alike[here] & machine;
            let time = small.times[task * small.processors.len() + here];
            untried &= !class;
            let extend = |(mode, lacking): &(Mode, usize), count: usize| {
                let shares = mode.shares.iter().copied().chain((count > 0).then_some((class, count))).collect();
                (Mode { shares, here, time: if count > 0 { mode.time.max(time) } else { mode.time } }, lacking - count)
            };
            let counts = |lacking: usize| {
                lacking.saturating_sub(untried.count_ones() as usize)..=lacking.min(class.count_ones() as usize)
            };
            partial = partial.iter().flat_map(|mode| counts(mode.1).map(move |count| extend(mode, count))).collect();
            if modes.len() + partial.len() > MAX_MODES {
                return None;
            }
        }
        modes.extend(partial.into_iter().filter(|&(_, lacking)| lacking == 0).map(|(mode, _)| mode));
    }
    Some(modes)
}

/// A task with its mode and its times.
#[derive(Clone, Copy, Default)]
struct Placement {
    task: usize,
    mode: usize,
    start: Time,
    end: Time,
}

/// The first tasks of a schedule.
#[derive(Clone)]
struct Prefix {
    /// In order of their starts.
    placements: Vec<Placement>,
    placed: Set,
    /// The processors and the end of each task that is placed.
    held: Vec<(Set, Time)>,
    /// The end of each processor's last task.
    free: Vec<Time>,
    /// The processors of the machines in use.
    opened: Set,
}

#[derive(Clone)]
pub struct Tree<'a> {
    modes: &'a Modes<'a>,
    /// The nodes still to be explored, from the top: each a prefix with, except at the root, one more task.
    stack: Vec<(Arc<Prefix>, Option<Placement>)>,
}

impl Explore for Tree<'_> {
    fn explore(&mut self, state: &mut State, deadline: Time, steps: u64) -> Ending {
        for count in 0..steps.saturating_mul(NODES_PER_STEP) {
            if self.stack.is_empty() || (count.is_multiple_of(NODES_PER_STEP) && !state.step()) {
                break;
            }
            self.visit(state, deadline.min(state.best.makespan - 1));
        }
        if self.stack.is_empty() { Ending::Exhausted } else { Ending::Paused }
    }

    fn restart(&mut self, _: u64) {
        *self = Self::new(self.modes);
    }

    fn split(&mut self) -> Option<Self> {
        (self.stack.len() > 1).then(|| Self { modes: self.modes, stack: vec![self.stack.remove(0)] })
    }

    fn most_subtrees(&self) -> usize {
        let branches: usize = self.modes.of_task.iter().map(Vec::len).sum();
        ((1 << 20) / (branches * self.modes.small.tasks)).max(1)
    }
}

impl<'a> Tree<'a> {
    pub fn new(modes: &'a Modes) -> Self {
        let small = modes.small;
        let root = Prefix {
            placements: Vec::new(),
            placed: 0,
            held: vec![(0, 0); small.tasks],
            free: vec![0; small.processors.len()],
            opened: 0,
        };
        Self { modes, stack: vec![(Arc::new(root), None)] }
    }

    fn visit(&mut self, state: &mut State, deadline: Time) {
        let Some((parent, placement)) = self.stack.pop() else { return };
        let mut prefix = Arc::unwrap_or_clone(parent);
        placement.into_iter().for_each(|placement| self.place(&mut prefix, placement));
        if prefix.placements.len() == self.modes.small.tasks {
            return self.offer(&prefix, state);
        }
        if !self.has_room(&prefix, deadline) {
            return;
        }
        let mut branches = self.branches(&prefix, deadline).unwrap_or_default();
        // The earliest start is tried first, and among equals the longest path.
        branches.sort_unstable_by_key(|branch| (-branch.start, branch.end + self.modes.tail[branch.task]));
        let prefix = Arc::new(prefix);
        self.stack.extend(branches.into_iter().map(|branch| (prefix.clone(), Some(branch))));
    }

    /// Takes the processors of each class that are free first.
    fn place(&self, prefix: &mut Prefix, placement: Placement) {
        let mode = &self.modes.of_task[placement.task][placement.mode];
        let mut held: Set = 0;
        for &(class, count) in &mode.shares {
            held |=
                members(class).k_smallest_by_key(count, |&here| prefix.free[here]).map(|here| 1 << here).sum::<Set>();
        }
        members(held).for_each(|here| prefix.free[here] = placement.end);
        prefix.held[placement.task] = (held, placement.end);
        prefix.placed |= 1 << placement.task;
        prefix.opened |= self.modes.small.machine[mode.here];
        prefix.placements.push(placement);
    }

    fn offer(&self, prefix: &Prefix, state: &mut State) {
        let Small { model, processors, .. } = self.modes.small;
        let mut processor = vec![0; model.total_cores()];
        for (task, &(held, _)) in prefix.held.iter().enumerate() {
            model.places(task).zip(members(held)).for_each(|(place, here)| processor[place] = processors[here]);
        }
        state.offer(&model.schedule(prefix.placements.iter().map(|placement| placement.task).collect(), processor));
    }

    /// Whether each resource has room, from the last start to the deadline, for all that is still to run.
    fn has_room(&self, prefix: &Prefix, deadline: Time) -> bool {
        let now = prefix.placements.last().map_or(0, |last| last.start);
        let time_left = |task: usize| match prefix.placed >> task & 1 {
            1 => (prefix.held[task].1 - now).max(0),
            _ => self.modes.small.model.least_time(task),
        };
        let times_left = (0..self.modes.small.tasks).map(time_left).collect_vec();
        prefix.placements.iter().all(|placement| placement.end + self.modes.tail[placement.task] <= deadline)
            && self.modes.resources.iter().all(|Resource { demand, capacity }| {
                demand.iter().zip(&times_left).map(|(demand, time)| demand * time).sum::<Time>()
                    <= capacity * (deadline - now)
            })
    }

    /// The ways to add one task, or nothing if no schedule that begins like this is needed.
    fn branches(&self, prefix: &Prefix, deadline: Time) -> Option<Vec<Placement>> {
        let Modes { small, of_task, predecessors, rank, tail, .. } = self.modes;
        let position = |placement: &Placement| (placement.start, placement.end, rank[placement.task]);
        let last = prefix.placements.last();
        let now = last.map_or(0, |last| last.start);
        let unplaced = !prefix.placed & Set::MAX >> (Set::BITS as usize - small.tasks);
        let mut branches = Vec::new();
        for task in members(unplaced).filter(|&task| predecessors[task] & unplaced == 0) {
            let is_first_twin = members(small.twins[task] & unplaced).all(|twin| rank[twin] >= rank[task]);
            let (mut can_be_in_time, mut could_have_run) = (false, true);
            for (index, mode) in of_task[task].iter().enumerate() {
                if !self.is_first_of_its_kind(prefix, mode.here) {
                    continue;
                }
                let start = self.earliest_start(prefix, task, mode);
                let branch = Placement { task, mode: index, start, end: start + mode.time };
                if start.max(now) + mode.time + tail[task] <= deadline {
                    can_be_in_time = true;
                    could_have_run &= start < now && branch.end <= now;
                    if is_first_twin && last.is_none_or(|last| position(last) < position(&branch)) {
                        branches.push(branch);
                    }
                }
            }
            // If in every mode the task could have ended by now, the schedules in which it did are no worse.
            if !can_be_in_time || could_have_run {
                return None;
            }
        }
        Some(branches)
    }

    /// Of the like machines that are not yet in use, only the first need be tried.
    fn is_first_of_its_kind(&self, prefix: &Prefix, here: usize) -> bool {
        let small = self.modes.small;
        let first = members(small.alike[here] & !prefix.opened).next();
        prefix.opened >> here & 1 == 1 || first.is_some_and(|first| small.machine[here] >> first & 1 == 1)
    }

    /// The time from which a task has its inputs, and from which no placed task needs its processors or its memory.
    fn earliest_start(&self, prefix: &Prefix, task: usize, mode: &Mode) -> Time {
        let small = self.modes.small;
        let (model, machine) = (small.model, small.machine[mode.here]);
        let arrival = |link: &Link| {
            let (held, end) = prefix.held[link.task];
            if held & machine == 0 { end + link.cost } else { end }
        };
        let mut start = model.inputs[FORWARD][task].iter().map(arrival).max().unwrap_or(0);
        for &(class, count) in &mode.shares {
            let free = || members(class).map(|here| prefix.free[here]);
            while free().filter(|&free| free <= start).count() < count {
                start = free().filter(|&free| free > start).min().expect("a class has enough processors");
            }
        }
        let Some(limit) = model.memory_limit else { return start };
        let room = u128::from(limit - model.memory(task, mode.time));
        loop {
            let unfinished = prefix.placements.iter().filter(|other| other.end > start);
            let neighbours = unfinished.filter(|other| prefix.held[other.task].0 & machine != 0);
            let held = |other: &Placement| u128::from(model.memory(other.task, other.end - other.start));
            if room == u128::from(limit) || neighbours.clone().map(held).sum::<u128>() <= room {
                return start;
            }
            start = neighbours.map(|other| other.end).min().expect("some task holds the memory");
        }
    }
}
