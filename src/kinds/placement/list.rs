//! List scheduling: tasks are placed one by one, each in the first idle time that is long enough.

use std::ops::Range;

use super::model::{BACKWARD, Direction, Link, Model, Schedule, Time};

/// When a task's inputs would all be on each machine, found in one pass over them.
pub struct Arrivals {
    /// The last end among the inputs on each machine.
    local: Vec<Time>,
    /// The latest arrival over the network, and the machine that sends it.
    latest: (Time, usize),
    /// The latest from any other machine.
    runner_up: Time,
}

impl Arrivals {
    pub fn new(model: &Model) -> Self {
        Self { local: vec![0; model.machine_of.last().map_or(0, |last| last + 1)], latest: (0, 0), runner_up: 0 }
    }

    pub fn gather(&mut self, model: &Model, inputs: &[Link], processor: &[usize], end: &[Time]) {
        self.local.fill(0);
        (self.latest, self.runner_up) = ((0, 0), 0);
        for link in inputs {
            let (machine, arrival) = (model.machine_of[processor[link.task]], end[link.task] + link.cost);
            self.local[machine] = self.local[machine].max(end[link.task]);
            if machine != self.latest.1 {
                self.runner_up = self.runner_up.max(arrival.min(self.latest.0));
            }
            if arrival > self.latest.0 {
                self.latest = (arrival, machine);
            }
        }
    }

    pub fn on(&self, machine: usize) -> Time {
        self.local[machine].max(if machine == self.latest.1 { self.runner_up } else { self.latest.0 })
    }
}

/// A processor's idle time.
#[derive(Clone, Default)]
pub struct IdleTime {
    /// In order of time.
    gaps: Vec<Range<Time>>,
    /// An upper bound on the gaps' lengths.
    longest_gap: Time,
    pub free_from: Time,
}

impl IdleTime {
    /// The earliest start, from `ready` on, of an idle time of this length.
    pub fn fit(&self, ready: Time, length: Time) -> Time {
        if ready >= self.free_from || length > self.longest_gap {
            return ready.max(self.free_from);
        }
        let late_enough = &self.gaps[self.gaps.partition_point(|gap| gap.end < ready + length)..];
        late_enough.iter().find(|gap| gap.end - gap.start >= length).map_or(self.free_from, |gap| gap.start.max(ready))
    }

    /// Marks as busy a time that [`Self::fit`] found.
    fn reserve(&mut self, Range { start, end }: Range<Time>) {
        if start >= self.free_from {
            self.gaps.extend((start > self.free_from).then_some(self.free_from..start));
            self.longest_gap = self.longest_gap.max(start - self.free_from);
            self.free_from = end;
        } else {
            let index = self.gaps.partition_point(|gap| gap.end < end);
            let rest = [self.gaps[index].start..start, end..self.gaps[index].end];
            self.gaps.splice(index..=index, rest.into_iter().filter(|gap| !gap.is_empty()));
        }
    }
}

/// A schedule that is built task by task. Going backward, its time is counted from the end of the job.
pub struct PartialSchedule<'a> {
    model: &'a Model<'a>,
    direction: Direction,
    pub idle: Vec<IdleTime>,
    pub processor: Vec<usize>,
    pub end: Vec<Time>,
    placed: Vec<usize>,
    arrivals: Arrivals,
}

impl<'a> PartialSchedule<'a> {
    pub fn new(model: &'a Model, direction: Direction) -> Self {
        Self {
            model,
            direction,
            idle: vec![IdleTime::default(); model.processors()],
            processor: vec![0; model.tasks()],
            end: vec![0; model.tasks()],
            placed: Vec::with_capacity(model.tasks()),
            arrivals: Arrivals::new(model),
        }
    }

    /// Places a task on the processor of least `cost` among `choices`. Its inputs must be placed already, and
    /// `cost` must be at least the task's end there.
    pub fn place(
        &mut self,
        task: usize,
        choices: &[usize],
        mut cost: impl FnMut(usize, &IdleTime, Range<Time>) -> Time,
    ) {
        let model = self.model;
        self.arrivals.gather(model, &model.inputs[self.direction][task], &self.processor, &self.end);
        let mut best = (Time::MAX, 0, 0..0);
        for &processor in choices {
            let (ready, length) = (self.arrivals.on(model.machine_of[processor]), model.time(task, processor));
            if ready + length < best.0 {
                let idle = &self.idle[processor];
                let start = idle.fit(ready, length);
                let cost = cost(processor, idle, start..start + length);
                if cost < best.0 {
                    best = (cost, processor, start..start + length);
                }
            }
        }
        let (_, processor, span) = best;
        (self.processor[task], self.end[task]) = (processor, span.end);
        self.idle[processor].reserve(span);
        self.placed.push(task);
    }

    /// The schedule, once every task is placed.
    pub fn finish(self) -> Schedule {
        let Self { model, direction, processor, end, placed: mut sequence, .. } = self;
        // Tasks of no length may tie, and the sort is stable, so they stay after their inputs.
        sequence.sort_by_cached_key(|&task| 2 * end[task] - model.time(task, processor[task]));
        if direction == BACKWARD {
            sequence.reverse();
        }
        model.schedule(sequence, processor)
    }
}

/// Takes the tasks in this sequence, and gives each the processor on which it ends soonest.
pub fn earliest_finish(model: &Model, direction: Direction, sequence: &[usize]) -> Schedule {
    let mut partial = PartialSchedule::new(model, direction);
    sequence.iter().for_each(|&task| partial.place(task, model.allowed(task), |_, _, span| span.end));
    partial.finish()
}
