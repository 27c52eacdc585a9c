//! The solver's view of a problem in which every task fits some machine.
//!
//! Turning every edge around gives a problem with the same makespans, so most of the solver is
//! written once and runs in either [`Direction`].

use std::{collections::HashMap, ops::Range, sync::Arc};

use itertools::Itertools;
use num_integer::Integer;

use super::{graph::Graph, problem::Problem};
use crate::base::exact::{Exact, Picos, seconds};

/// A time in ticks. A tick is the greatest common divisor of the problem's times, so makespans differ by whole ticks.
pub type Time = i128;

/// An index into whatever is kept for both directions.
pub type Direction = usize;
pub const FORWARD: Direction = 0;
pub const BACKWARD: Direction = 1;

pub const fn opposite(direction: Direction) -> Direction {
    1 - direction
}

/// An edge, seen from one of its ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    pub task: usize,
    pub cost: Time,
}

pub struct Model<'a> {
    pub problem: &'a Problem,
    pub graph: &'a Graph,
    pub tick: Picos,
    /// The machine of each processor. Where machines make no difference, they all count as one.
    pub machine_of: Vec<usize>,
    /// What each task waits for: its predecessors going forward, and its successors going backward.
    pub inputs: [Vec<Vec<Link>>; 2],
    /// A machine's memory, unless it is enough for any tasks that its processors can run at once.
    pub memory_limit: Option<u64>,
    /// Whether a task needs one processor and nothing else: none has several cores, and memory is never short.
    pub is_simple: bool,
    times: Vec<Vec<Time>>,
    least_times: Vec<Time>,
    allowed: Vec<Arc<[usize]>>,
    /// Where each task's further cores are in an assignment, and at the end the assignment's length.
    further_cores: Vec<usize>,
}

impl<'a> Model<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let graph = &problem.graph;
        let memory_limit = memory_can_run_out(problem).then_some(problem.memory);
        let is_simple = memory_limit.is_none() && graph.tasks.values().all(|task| task.cores == 1);
        let is_free = problem.machine_of.iter().all_equal() || graph.edges.iter().all(|edge| edge.time == 0);
        let machine_of = if is_free && is_simple { vec![0; problem.processors()] } else { problem.machine_of.clone() };
        let cost = |edge: usize| if is_free { 0 } else { graph.edges[edge].time };
        let all_times = graph.tasks.values().flat_map(|task| task.times.iter().copied());
        let divisor = |tick: Picos, time: Picos| if time.is_multiple_of(tick) { tick } else { tick.gcd(&time) };
        let tick = all_times.chain((0..graph.edges.len()).map(cost)).fold(0, divisor).max(1);
        let ticks = |time: Picos| (time / tick) as Time;

        let inputs = [(&graph.inputs, FORWARD), (&graph.outputs, BACKWARD)].map(|(edges, direction)| {
            let end = |edge: usize| if direction == FORWARD { graph.edges[edge].from } else { graph.edges[edge].to };
            let link = |&edge: &usize| Link { task: end(edge), cost: ticks(cost(edge)) };
            edges.iter().map(|edges| edges.iter().map(link).collect()).collect()
        });
        let mut further_cores = vec![graph.tasks.len()];
        for (index, task) in graph.tasks.values().enumerate() {
            further_cores.push(further_cores[index] + task.cores - 1);
        }
        let mut model = Self {
            problem,
            graph,
            tick,
            machine_of,
            inputs,
            memory_limit,
            is_simple,
            times: graph.tasks.values().map(|task| task.times.iter().copied().map(ticks).collect()).collect(),
            least_times: Vec::new(),
            allowed: usable_processors(problem),
            further_cores,
        };
        model.least_times = (0..model.tasks()).map(|task| model.find_least_time(task)).collect();
        model
    }

    pub fn tasks(&self) -> usize {
        self.times.len()
    }

    pub fn processors(&self) -> usize {
        self.machine_of.len()
    }

    pub fn machines(&self) -> usize {
        self.machine_of.last().map_or(0, |last| last + 1)
    }

    pub fn processors_of(&self, machine: usize) -> Range<usize> {
        let first_of = |machine: usize| self.machine_of.partition_point(|&other| other < machine);
        first_of(machine)..first_of(machine + 1)
    }

    /// The most processors in one machine.
    pub fn widest_machine(&self) -> usize {
        widest(&self.machine_of)
    }

    pub fn cores(&self, task: usize) -> usize {
        1 + self.further_cores[task + 1] - self.further_cores[task]
    }

    /// The cores of all tasks, which is the length of an *assignment*. That lists a processor for each core: first
    /// one for each task, so that `processor[task]` is on the task's machine, and then those of the further cores.
    pub fn total_cores(&self) -> usize {
        self.further_cores[self.tasks()]
    }

    /// The places of a task's processors in an assignment.
    pub fn places(&self, task: usize) -> impl Iterator<Item = usize> + use<> {
        std::iter::once(task).chain(self.further_cores[task]..self.further_cores[task + 1])
    }

    /// The memory that a task takes from [`Self::memory_limit`] if it runs this long. One of no length takes none.
    pub fn memory(&self, task: usize, length: Time) -> u64 {
        if self.memory_limit.is_some() && length > 0 { self.graph.tasks[task].memory } else { 0 }
    }

    pub fn time(&self, task: usize, processor: usize) -> Time {
        if let [time] = self.times[task][..] { time } else { self.times[task][processor] }
    }

    /// How long a task runs under an assignment: the longest of its processors' times.
    pub fn duration(&self, task: usize, processor: &[usize]) -> Time {
        match self.times[task][..] {
            [time] => time,
            ref times => self.places(task).map(|place| times[processor[place]]).max().unwrap_or(0),
        }
    }

    pub fn least_time(&self, task: usize) -> Time {
        self.least_times[task]
    }

    fn find_least_time(&self, task: usize) -> Time {
        if let [time] = self.times[task][..] {
            return time;
        }
        let on_machine = |processors: &[usize]| {
            processors.iter().map(|&here| self.time(task, here)).k_smallest(self.cores(task)).next_back()
        };
        self.by_machine(self.allowed(task)).filter_map(on_machine).min().unwrap_or(0)
    }

    /// The sum of a task's times on the processors that it may use.
    pub fn total_time(&self, task: usize) -> Time {
        match self.times[task][..] {
            [time] => time * self.allowed(task).len() as Time,
            _ => self.allowed(task).iter().map(|&processor| self.time(task, processor)).sum(),
        }
    }

    /// The processors that a task may use, in rising order: those of its pin, on machines where they are enough.
    pub fn allowed(&self, task: usize) -> &[usize] {
        &self.allowed[task]
    }

    pub fn allows(&self, task: usize, processor: usize) -> bool {
        self.allowed(task).binary_search(&processor).is_ok()
    }

    pub fn allowed_on(&self, task: usize, machine: usize) -> &[usize] {
        let allowed = self.allowed(task);
        let first_of = |machine: usize| allowed.partition_point(|&here| self.machine_of[here] < machine);
        &allowed[first_of(machine)..first_of(machine + 1)]
    }

    /// Splits processors in rising order by their machines.
    pub fn by_machine<'b>(&self, processors: &'b [usize]) -> impl Iterator<Item = &'b [usize]> {
        processors.chunk_by(|&one, &other| self.machine_of[one] == self.machine_of[other])
    }

    /// The tasks, each after its inputs.
    pub fn order(&self, direction: Direction) -> impl DoubleEndedIterator<Item = usize> + use<'a> {
        let order = &self.graph.order;
        (0..order.len()).map(move |step| order[if direction == FORWARD { step } else { order.len() - 1 - step }])
    }

    pub fn seconds(&self, time: Time) -> Exact {
        seconds(time as Picos * self.tick)
    }
}

fn widest(machine_of: &[usize]) -> usize {
    machine_of.iter().dedup_with_count().map(|(size, _)| size).max().unwrap_or(1)
}

/// False if the largest tasks fit a machine together, or if no task takes more than its cores' share of one.
fn memory_can_run_out(problem: &Problem) -> bool {
    let width = widest(&problem.machine_of);
    let limit = u128::from(problem.memory);
    let tasks = problem.graph.tasks.values();
    tasks.clone().map(|task| u128::from(task.memory)).k_largest(width).sum::<u128>() > limit
        && tasks.clone().any(|task| u128::from(task.memory) * width as u128 > limit * task.cores as u128)
}

/// The lists of [`Model::allowed`]. Tasks with the same pin and cores share one.
fn usable_processors(problem: &Problem) -> Vec<Arc<[usize]>> {
    let everywhere = (0..problem.processors()).collect_vec();
    let mut lists = HashMap::new();
    let mut usable = Vec::new();
    for task in problem.graph.tasks.values() {
        let list = lists.entry((&task.pin, task.cores)).or_insert_with(|| {
            let pin = task.pin.as_ref().unwrap_or(&everywhere);
            let machines = pin.chunk_by(|&one, &other| problem.machine_of[one] == problem.machine_of[other]);
            machines.filter(|processors| processors.len() >= task.cores).flatten().copied().collect()
        });
        usable.push(Arc::clone(list));
    }
    usable
}
