//! Local search: perturb the best schedule, then improve it with sweeps in which every task may move.
//!
//! A sweep rebuilds a schedule task by task. The part ahead is still the old schedule, so the longest
//! path through a task on any processor is known exactly, and the task takes the shortest. Without
//! noise a sweep never lengthens the schedule of a simple model. Sweeps go forward and backward in turn.

use std::{collections::VecDeque, ops::RangeInclusive};

use fastrand::Rng;
use itertools::Itertools;

use super::{
    super::{
        baselines,
        list::{self, Arrivals, PartialSchedule, Slot},
        model::{BACKWARD, Direction, FORWARD, Model, Time, opposite},
        schedule::Schedule,
    },
    state::{Job, State},
};

/// The denominator of the fractions here, which keeps the arithmetic in integers.
const SCALE: Time = 256;
/// One round in this many anneals all tasks, and the others move a few.
const ANNEAL_EVERY: u64 = 8;

const FEWEST_WALKERS: usize = 2;
const MOST_WALKERS: usize = 16;

/// Local searches that all start a turn from the best schedule. Only one's result can be kept, so there are few
/// while it improves, and more when it does not.
pub struct Walkers<'a> {
    walkers: Vec<Local<'a>>,
    active: usize,
    /// The rounds so far. All walkers take the same rounds, so that they end a turn together.
    rounds: u64,
    /// Sweeps that were granted and not yet taken. A long round leaves it negative.
    credit: i64,
    last_makespan: Time,
}

impl<'a> Walkers<'a> {
    pub fn new(model: &'a Model, seed: u64) -> Self {
        let work: Time = (0..model.tasks()).map(|task| model.least_time(task)).sum();
        let costs: Time = model.inputs[FORWARD].iter().flatten().map(|link| link.cost).sum();
        let mean_time = work as f64 / model.tasks() as f64;
        let mean_cost = costs as f64 / model.graph.edges.len().max(1) as f64;
        let mut seeds = Rng::with_seed(seed);
        let walkers = (0..MOST_WALKERS).map(|_| Local { model, random: seeds.fork(), mean_time, mean_cost }).collect();
        Self { walkers, active: FEWEST_WALKERS, rounds: 0, credit: 0, last_makespan: Time::MAX }
    }

    /// The jobs of a turn, which on average take `sweeps` in all. `makespan` is the best so far.
    pub fn jobs(&mut self, makespan: Time, sweeps: u64) -> Vec<Job<'_>> {
        self.credit += sweeps as i64;
        if self.credit <= 0 {
            return Vec::new();
        }
        let active = if makespan < self.last_makespan { self.active / 2 } else { self.active * 2 };
        self.active = active.clamp(FEWEST_WALKERS, MOST_WALKERS);
        self.last_makespan = makespan;
        let (first, mut steps) = (self.rounds + 1, 0);
        while self.credit > 0 {
            self.rounds += 1;
            steps += 1 + sweeps_in(self.rounds);
            self.credit -= self.active as i64 * (1 + sweeps_in(self.rounds) as i64);
        }
        let last = self.rounds;
        let walkers = self.walkers[..self.active].iter_mut();
        walkers.map(|walker| Job::new(steps, move |state| walker.run(state, first..=last))).collect()
    }
}

/// Each doubling of an annealing's length is half as common.
fn sweeps_in(round: u64) -> u64 {
    match round {
        1 | 2 => 6,
        _ if round.is_multiple_of(ANNEAL_EVERY) => 4 << (round / ANNEAL_EVERY).trailing_zeros(),
        _ => 2,
    }
}

struct Local<'a> {
    model: &'a Model<'a>,
    random: Rng,
    mean_time: f64,
    mean_cost: f64,
}

impl Local<'_> {
    fn run(&mut self, state: &mut State, rounds: RangeInclusive<u64>) {
        for round in rounds {
            if state.step() {
                self.round(state, round);
            }
        }
    }

    fn round(&mut self, state: &mut State, round: u64) {
        let (best, direction) = (&state.best, self.random.usize(..2));
        let (start, temperature) = match round {
            1 => (baselines::heft(self.model, BACKWARD), 0.0),
            2 => (best.clone(), 0.0),
            _ if round.is_multiple_of(ANNEAL_EVERY) => {
                let start = if self.random.u8(..4) == 0 {
                    list::earliest_finish(self.model, direction, &self.by_level(best, direction, 4.0))
                } else {
                    best.clone()
                };
                // The temperature is from 1/16 to 8 times `scale`.
                let scale = self.mean_time + self.mean_cost * self.random.f64().powi(2);
                (start, scale * 8.0 / f64::from(1 << self.random.u8(..8)))
            }
            _ => (self.with_group_moved(best, direction), 0.0),
        };
        self.anneal(state, start, direction, sweeps_in(round), temperature);
    }

    /// Sweeps with noise that falls from `temperature` to nothing, a little before the end. So does a penalty on
    /// each task's own time, which keeps tasks from taking a slow processor only because it is free.
    fn anneal(
        &mut self,
        state: &mut State,
        mut current: Schedule,
        mut direction: Direction,
        sweeps: u64,
        temperature: f64,
    ) {
        state.offer(&current);
        let time_penalty = f64::from((1u8 << self.random.u8(..5)) / 2) * SCALE as f64;
        for sweep in 0..sweeps {
            if !state.step() {
                return;
            }
            let left = (1.0 - 1.2 * sweep as f64 / sweeps as f64).max(0.0);
            direction = opposite(direction);
            current = self.sweep(&current, direction, (temperature * left) as Time, (time_penalty * left) as Time);
            state.offer(&current);
        }
    }

    /// Moves a critical task and some that are joined to it to another processor, maybe in exchange for
    /// others. A sweep never finds this move, since a task that moves alone pays for all the edges that it cuts.
    fn with_group_moved(&mut self, old: &Schedule, direction: Direction) -> Schedule {
        let model = self.model;
        let [end, level] = [FORWARD, BACKWARD].map(|way| model.ends(way, &sequence_in(old, way), &old.processor));
        let path = |task: usize| end[task] + level[task] - model.duration(task, &old.processor);
        let critical = (0..model.tasks()).filter(|&task| path(task) >= old.makespan).collect_vec();
        let task = self.random.choice(critical).expect("some task ends last");
        let from = old.processor[task];
        let neighbours = model.inputs.iter().flat_map(|inputs| &inputs[task]).map(|link| old.processor[link.task]);
        let near = self.random.choice(neighbours.filter(|&there| there != from).collect_vec());
        let to = near.filter(|_| self.random.bool()).unwrap_or_else(|| self.random.usize(..model.processors()));

        let mut processor = old.processor.clone();
        self.move_group(&mut processor, task, to);
        let other =
            self.random.choice((0..model.tasks()).filter(|&other| self.is_at(old.processor[other], to)).collect_vec());
        if let Some(other) = other.filter(|_| self.random.bool()) {
            self.move_group(&mut processor, other, from);
        }
        let mut partial = PartialSchedule::new(model, direction);
        if model.is_simple {
            let moved = model.schedule(old.sequence.clone(), processor);
            for task in self.by_level(&moved, direction, 0.25) {
                partial.place(task, &moved.processor[task..=task], |slot| slot.span.end);
            }
        } else {
            for task in self.by_level(old, direction, 2.0) {
                partial.place(task, model.allowed_on(task, model.machine_of[processor[task]]), |slot| slot.span.end);
            }
        }
        partial.finish()
    }

    /// Whether two processors are the same place to a move. Unless the model is simple, tasks move between machines.
    fn is_at(&self, one: usize, other: usize) -> bool {
        if self.model.is_simple { one == other } else { self.model.machine_of[one] == self.model.machine_of[other] }
    }

    /// Moves a task with some of its ancestors, its descendants or both that share its processor.
    fn move_group(&mut self, processor: &mut [usize], first: usize, to: usize) {
        let (from, inputs) = (processor[first], &self.model.inputs);
        let ways = [&inputs[..1], &inputs[1..], &inputs[..]][self.random.usize(..3)];
        let least = 1 << self.random.u32(..self.model.tasks().max(2).ilog2());
        let (mut room, mut group) = (self.random.usize(least..2 * least), VecDeque::from([first]));
        while let Some(task) = group.pop_front().filter(|_| room > 0) {
            let may_move = match self.model.is_simple {
                true => self.model.allows(task, to),
                false => !self.model.allowed_on(task, self.model.machine_of[to]).is_empty(),
            };
            if self.is_at(processor[task], from) && !self.is_at(from, to) && may_move {
                (processor[task], room) = (to, room - 1);
                group.extend(ways.iter().flat_map(|inputs| &inputs[task]).map(|link| link.task));
            }
        }
    }

    /// The tasks by falling distance from the end of `schedule`, give or take `jitter` tasks' time, each
    /// after its inputs.
    fn by_level(&mut self, schedule: &Schedule, direction: Direction, jitter: f64) -> Vec<usize> {
        let mut sequence = sequence_in(schedule, opposite(direction));
        let mut level = self.model.ends(opposite(direction), &sequence, &schedule.processor);
        let noise = (jitter * self.mean_time * self.random.f64()) as Time;
        for &task in &sequence {
            let onward = self.model.inputs[opposite(direction)][task].iter().map(|link| level[link.task]).max();
            level[task] = onward.unwrap_or(0).max(level[task] + noise * Time::from(self.random.u8(..)) / SCALE);
        }
        sequence.reverse();
        sequence.sort_by_key(|&task| -level[task]);
        sequence
    }

    fn sweep(&mut self, old: &Schedule, direction: Direction, noise: Time, time_penalty: Time) -> Schedule {
        let (model, back) = (self.model, opposite(direction));
        // The longest path from each task's start to the end of the old schedule.
        let level = model.ends(back, &sequence_in(old, back), &old.processor);
        let mut sequence = sequence_in(old, direction);
        // Any blend of earliest and latest starts keeps the old orders, and each blend offers other slots.
        let end = model.ends(direction, &sequence, &old.processor);
        let blend = Time::from(self.random.u8(..));
        sequence.sort_by_cached_key(|&task| {
            blend * (end[task] - model.duration(task, &old.processor)) - (SCALE - blend) * level[task]
        });

        // The level of the next old task on each processor, and of the one after each task.
        let (mut upcoming, mut after) = (vec![0; model.processors()], vec![0; model.tasks()]);
        for &task in sequence.iter().rev() {
            after[task] = std::mem::replace(&mut upcoming[old.processor[task]], level[task]);
        }
        // With cores and memory the paths are only estimates, so some sweeps just close up the gaps on each machine.
        let keeps_machines = !model.is_simple && noise == 0 && self.random.bool();
        let (mut partial, mut onward) = (PartialSchedule::new(model, direction), Arrivals::new(model));
        for &task in &sequence {
            upcoming[old.processor[task]] = after[task];
            onward.gather(model, &model.inputs[back][task], &old.processor, &level);
            let machine = model.machine_of[old.processor[task]];
            let choices = if keeps_machines { model.allowed_on(task, machine) } else { model.allowed(task) };
            partial.place(task, choices, |&Slot { here, ref span, is_last }| {
                // In a gap, the task delays nothing on its processor.
                let queued = if is_last { upcoming[here] } else { 0 };
                let path = span.end + onward.on(model.machine_of[here]).max(queued);
                let draw = Time::from(self.random.u8(..));
                SCALE * path + noise.max(1) * draw + time_penalty * (span.end - span.start)
            });
        }
        partial.finish()
    }
}

fn sequence_in(schedule: &Schedule, direction: Direction) -> Vec<usize> {
    if direction == FORWARD { schedule.sequence.clone() } else { schedule.sequence.iter().rev().copied().collect_vec() }
}
