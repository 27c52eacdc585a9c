//! The solver's formula for when each task ends, and the scheme and the claim that follow from it.

use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    graph::MAX_SECONDS,
    memory::MemoryUse,
    model::{BACKWARD, Direction, FORWARD, Link, Model, Time},
    problem::Scheme,
};
use crate::{
    base::{
        exact::{PICOS_PER_SECOND, Picos, whole},
        metrics::Claim,
    },
    engine::Answer,
    input::Seconds,
};

/// An assignment and an order, with every task as early as they allow.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    /// The assignment, laid out as [`Model::total_cores`] says.
    pub processor: Vec<usize>,
    /// All tasks, each after its inputs and after those that precede it on its processors.
    pub sequence: Vec<usize>,
    pub makespan: Time,
}

/// Gives tasks their times one by one, each after all the earlier ones on its processors.
pub struct Timetable<'a> {
    model: &'a Model<'a>,
    direction: Direction,
    pub end: Vec<Time>,
    free: Vec<Time>,
    memory: MemoryUse,
}

impl<'a> Timetable<'a> {
    pub fn new(model: &'a Model, direction: Direction) -> Self {
        let end = vec![0; model.tasks()];
        Self { model, direction, end, free: vec![0; model.processors()], memory: MemoryUse::new(model) }
    }

    /// Starts a task as soon as it has its inputs, its processors and its memory.
    pub fn add(&mut self, task: usize, processor: &[usize]) {
        let model = self.model;
        let machine = model.machine_of[processor[task]];
        let arrival = |link: &Link| {
            let is_remote = model.machine_of[processor[link.task]] != machine;
            self.end[link.task] + if is_remote { link.cost } else { 0 }
        };
        let has_inputs = model.inputs[self.direction][task].iter().map(arrival).max().unwrap_or(0);
        let ready = model.places(task).map(|place| self.free[processor[place]]).fold(has_inputs, Time::max);
        let length = model.duration(task, processor);
        let bytes = model.memory(task, length);
        let start = self.memory.fit(machine, ready, length, bytes);
        self.memory.reserve(machine, start..start + length, bytes);
        self.end[task] = start + length;
        model.places(task).for_each(|place| self.free[processor[place]] = start + length);
    }
}

impl Model<'_> {
    /// When each task ends, if they are taken in this sequence and start as early as they can.
    pub fn ends(&self, direction: Direction, sequence: &[usize], processor: &[usize]) -> Vec<Time> {
        let mut timetable = Timetable::new(self, direction);
        sequence.iter().for_each(|&task| timetable.add(task, processor));
        timetable.end
    }

    pub fn schedule(&self, sequence: Vec<usize>, processor: Vec<usize>) -> Schedule {
        let makespan = self.ends(FORWARD, &sequence, &processor).into_iter().max().unwrap_or(0);
        Schedule { processor, sequence, makespan }
    }

    /// The answer of an engine that has found `best` and proved `bound`.
    pub fn answer(&self, best: &Schedule, bound: Time) -> Answer<Scheme> {
        let scheme = self.scheme(best);
        if bound >= best.makespan {
            Answer::Optimal(scheme)
        } else {
            Answer::Feasible { scheme, bound: self.seconds(bound) }
        }
    }

    pub fn scheme(&self, schedule: &Schedule) -> Scheme {
        let mut order = vec![Vec::new(); self.processors()];
        for &task in &schedule.sequence {
            for place in self.places(task) {
                order[schedule.processor[place]].push(self.graph.name(task).to_owned());
            }
        }
        Scheme { order, start: self.starts(schedule) }
    }

    fn starts(&self, Schedule { processor, sequence, .. }: &Schedule) -> IndexMap<String, Seconds> {
        let end = self.ends(FORWARD, sequence, processor);
        let start = |task: usize| (self.graph.name(task), end[task] - self.duration(task, processor));
        // Unless tasks compete for memory the orders decide the starts, so leave out any that would not read back.
        // `<<` is YAML's merge key.
        let latest = (Picos::from(MAX_SECONDS) * PICOS_PER_SECOND / self.tick) as Time;
        let is_kept = |&(name, start): &(&str, Time)| self.memory_limit.is_some() || (name != "<<" && start <= latest);
        let kept = (0..self.tasks()).map(start).filter(is_kept);
        kept.map(|(name, start)| (name.to_owned(), Seconds(self.seconds(start)))).collect()
    }

    /// What the formulas say of a scheme that an engine found.
    pub fn claim(&self, scheme: &Scheme) -> Claim {
        let (sequence, processor) = self.sequence_and_assignment(scheme);
        let duration = |task: usize| self.duration(task, &processor);
        let stated_end =
            |task: usize| (scheme.start[self.graph.name(task)].picos() / self.tick) as Time + duration(task);
        let end = match self.memory_limit {
            Some(_) => (0..self.tasks()).map(stated_end).collect(),
            None => self.ends(FORWARD, &sequence, &processor),
        };
        let busy = (0..self.tasks()).map(|task| duration(task) * self.cores(task) as Time).sum();
        let machine = |task: usize| self.problem.machine_of[processor[task]];
        let messages = self.graph.edges.iter().filter(|edge| machine(edge.from) != machine(edge.to)).count();
        let claim = Claim::default()
            .exactly("makespan_seconds", self.seconds(end.iter().copied().max().unwrap_or(0)))
            .exactly("busy_seconds", self.seconds(busy))
            .exactly("messages", whole(messages));
        if self.problem.names_memory() {
            claim.exactly("peak_memory_bytes", whole(self.peak_memory(&processor, &end)))
        } else {
            claim
        }
    }

    /// The highest running sum of the changes in memory, machine by machine and in order of time.
    fn peak_memory(&self, processor: &[usize], end: &[Time]) -> i128 {
        let changes = (0..self.tasks()).flat_map(|task| {
            let machine = self.problem.machine_of[processor[task]];
            let bytes = i128::from(self.graph.tasks[task].memory);
            [(machine, end[task] - self.duration(task, processor), bytes), (machine, end[task], -bytes)]
        });
        let (mut held, mut peak) = (0, 0);
        for (_, _, change) in changes.sorted_unstable() {
            held += change;
            peak = peak.max(held);
        }
        peak
    }

    fn sequence_and_assignment(&self, scheme: &Scheme) -> (Vec<usize>, Vec<usize>) {
        let mut processor = vec![0; self.total_cores()];
        let mut unfilled = (0..self.tasks()).map(|task| self.places(task)).collect_vec();
        let mut followers = vec![Vec::new(); self.tasks()];
        let mut awaited = self.graph.inputs.iter().map(Vec::len).collect_vec();
        for (here, names) in scheme.order.iter().enumerate() {
            let tasks = names.iter().filter_map(|name| self.graph.tasks.get_index_of(name)).collect_vec();
            tasks.iter().filter_map(|&task| unfilled[task].next()).for_each(|place| processor[place] = here);
            for (&first, &second) in tasks.iter().tuple_windows() {
                followers[first].push(second);
                awaited[second] += 1;
            }
        }
        let mut ready = awaited.iter().positions(|&count| count == 0).collect_vec();
        let mut sequence = Vec::new();
        while let Some(task) = ready.pop() {
            sequence.push(task);
            for next in self.inputs[BACKWARD][task].iter().map(|link| link.task).chain(followers[task].drain(..)) {
                awaited[next] -= 1;
                ready.extend((awaited[next] == 0).then_some(next));
            }
        }
        (sequence, processor)
    }
}
