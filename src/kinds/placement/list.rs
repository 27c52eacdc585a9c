//! List scheduling: tasks are placed one by one, each in the first idle time that is long enough.

use std::ops::Range;

use itertools::Itertools;

use super::{
    memory::MemoryUse,
    model::{BACKWARD, Direction, Link, Model, Time},
    schedule::Schedule,
};

/// How many times a search for several idle processors may skip ahead, before it gives up on the gaps.
const MOST_SKIPS: usize = 12;
/// How many of a task's different times on one machine are tried.
const MOST_LENGTHS: usize = 4;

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
        Self { local: vec![0; model.machines()], latest: (0, 0), runner_up: 0 }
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
struct IdleTime {
    /// In order of time.
    gaps: Vec<Range<Time>>,
    /// An upper bound on the gaps' lengths.
    longest_gap: Time,
    free_from: Time,
}

impl IdleTime {
    /// The earliest start, from `ready` on, of an idle time of this length.
    fn fit(&self, ready: Time, length: Time) -> Time {
        if ready >= self.free_from || length > self.longest_gap {
            return ready.max(self.free_from);
        }
        let late_enough = &self.gaps[self.gaps.partition_point(|gap| gap.end < ready + length)..];
        late_enough.iter().find(|gap| gap.end - gap.start >= length).map_or(self.free_from, |gap| gap.start.max(ready))
    }

    /// When the idle time began that holds this start.
    fn idle_since(&self, start: Time) -> Time {
        if start >= self.free_from {
            return self.free_from;
        }
        self.gaps[self.gaps.partition_point(|gap| gap.end < start)].start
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

/// A place and a time at which a task could run.
pub struct Slot {
    /// The processor, or for a task that may need more than that, one of the machine's.
    pub here: usize,
    pub span: Range<Time>,
    /// Whether it is known to come after all the tasks placed on that processor.
    pub is_last: bool,
}

/// A schedule that is built task by task. Going backward, its time is counted from the end of the job.
pub struct PartialSchedule<'a> {
    model: &'a Model<'a>,
    direction: Direction,
    idle: Vec<IdleTime>,
    memory: MemoryUse,
    processor: Vec<usize>,
    end: Vec<Time>,
    placed: Vec<usize>,
    arrivals: Arrivals,
    /// Scratch space.
    starts: Vec<Time>,
}

impl<'a> PartialSchedule<'a> {
    pub fn new(model: &'a Model, direction: Direction) -> Self {
        Self {
            model,
            direction,
            idle: vec![IdleTime::default(); model.processors()],
            memory: MemoryUse::new(model),
            processor: vec![0; model.total_cores()],
            end: vec![0; model.tasks()],
            placed: Vec::with_capacity(model.tasks()),
            arrivals: Arrivals::new(model),
            starts: Vec::new(),
        }
    }

    /// Places a task in the slot of least `cost` on the processors `choices`. Its inputs must be placed already, and
    /// a slot's cost must be at least its end.
    pub fn place(&mut self, task: usize, choices: &[usize], cost: impl FnMut(&Slot) -> Time) {
        let model = self.model;
        self.arrivals.gather(model, &model.inputs[self.direction][task], &self.processor, &self.end);
        if model.is_simple {
            self.place_on_processor(task, choices, cost);
        } else {
            self.place_on_machine(task, choices, cost);
        }
        self.placed.push(task);
    }

    fn place_on_processor(&mut self, task: usize, choices: &[usize], mut cost: impl FnMut(&Slot) -> Time) {
        let model = self.model;
        let (mut least, mut best) = (Time::MAX, (0, 0..0));
        for &here in choices {
            let (ready, length) = (self.arrivals.on(model.machine_of[here]), model.time(task, here));
            if ready + length < least {
                let start = self.idle[here].fit(ready, length);
                let slot = Slot { here, span: start..start + length, is_last: start >= self.idle[here].free_from };
                let cost = cost(&slot);
                if cost < least {
                    (least, best) = (cost, (here, slot.span));
                }
            }
        }
        let (here, span) = best;
        (self.processor[task], self.end[task]) = (here, span.end);
        self.idle[here].reserve(span);
    }

    /// Picks a machine and a time, and then the processors there that would be left idle for the shortest time before.
    fn place_on_machine(&mut self, task: usize, choices: &[usize], mut cost: impl FnMut(&Slot) -> Time) {
        let model = self.model;
        let (mut least, mut best) = (Time::MAX, (choices, 0..0));
        for processors in model.by_machine(choices) {
            let ready = self.arrivals.on(model.machine_of[processors[0]]);
            if ready + model.least_time(task) >= least {
                continue;
            }
            for length in lengths(model, task, processors) {
                let start = self.fit_on_machine(task, processors, ready, length);
                let slot = Slot { here: processors[0], span: start..start + length, is_last: false };
                let cost = cost(&slot);
                if cost < least {
                    (least, best) = (cost, (processors, slot.span));
                }
            }
        }
        let (processors, Range { start, end }) = best;
        let fits =
            |&&here: &&usize| model.time(task, here) <= end - start && self.idle[here].fit(start, end - start) == start;
        let chosen = processors.iter().filter(fits).sorted_by_cached_key(|&&here| -self.idle[here].idle_since(start));
        model.places(task).zip(chosen).for_each(|(place, &here)| self.processor[place] = here);

        let length = model.duration(task, &self.processor);
        self.end[task] = start + length;
        model.places(task).for_each(|place| self.idle[self.processor[place]].reserve(start..start + length));
        self.memory.reserve(model.machine_of[processors[0]], start..start + length, model.memory(task, length));
    }

    /// An early start at which enough of one machine's `processors` are idle for `length`, and it has the memory.
    fn fit_on_machine(&mut self, task: usize, processors: &[usize], ready: Time, length: Time) -> Time {
        let model = self.model;
        let (machine, bytes) = (model.machine_of[processors[0]], model.memory(task, length));
        let mut start = ready;
        for skips in 0.. {
            let quick_enough = processors.iter().filter(|&&here| model.time(task, here) <= length);
            let fit =
                |idle: &IdleTime| if skips == MOST_SKIPS { idle.free_from.max(start) } else { idle.fit(start, length) };
            self.starts.clear();
            self.starts.extend(quick_enough.map(|&here| fit(&self.idle[here])));
            let has_cores = *self.starts.select_nth_unstable(model.cores(task) - 1).1;
            let has_memory = self.memory.fit(machine, has_cores, length, bytes);
            if has_memory == start {
                break;
            }
            start = has_memory;
        }
        start
    }

    /// The schedule, once every task is placed.
    pub fn finish(self) -> Schedule {
        let Self { model, direction, processor, end, placed: mut sequence, .. } = self;
        // In order of their forward starts. Tasks of no length may tie, and a stable sort keeps them after their inputs.
        let start = |task: usize| end[task] - model.duration(task, &processor);
        if direction == BACKWARD {
            sequence.sort_by_cached_key(|&task| (end[task], start(task)));
            sequence.reverse();
        } else {
            sequence.sort_by_cached_key(|&task| (start(task), end[task]));
        }
        model.schedule(sequence, processor)
    }
}

/// Times in which a task can run on some of these processors: the least, and a few more if the processors differ.
fn lengths(model: &Model, task: usize, processors: &[usize]) -> impl Iterator<Item = Time> + use<> {
    let times = processors.iter().map(|&here| model.time(task, here));
    let (least, mut others) = match times.clone().all_equal_value() {
        Ok(time) => (time, Vec::new()),
        Err(_) => {
            let mut possible = times.sorted_unstable().skip(model.cores(task) - 1).dedup();
            (possible.next().expect("the processors are enough"), possible.collect())
        }
    };
    others.reverse();
    let stride = others.len().div_ceil(MOST_LENGTHS - 1).max(1);
    std::iter::once(least).chain(others.into_iter().step_by(stride))
}

/// Takes the tasks in this sequence, and gives each the processor on which it ends soonest.
pub fn earliest_finish(model: &Model, direction: Direction, sequence: &[usize]) -> Schedule {
    let mut partial = PartialSchedule::new(model, direction);
    sequence.iter().for_each(|&task| partial.place(task, model.allowed(task), |slot| slot.span.end));
    partial.finish()
}
