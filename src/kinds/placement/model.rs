//! The solver's view of a problem, and its formula for when each task ends.
//!
//! Turning every edge around gives a problem with the same makespans, so most of the solver is
//! written once and runs in either [`Direction`].

use indexmap::IndexMap;
use itertools::Itertools;
use num_integer::Integer;

use super::{
    graph::{Graph, MAX_SECONDS},
    problem::{Problem, Scheme},
};
use crate::{
    base::{
        exact::{Exact, PICOS_PER_SECOND, Picos, seconds, whole},
        metrics::Claim,
    },
    engine::Answer,
    input::Seconds,
};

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
    problem: &'a Problem,
    pub graph: &'a Graph,
    tick: Picos,
    /// The machine of each processor. Where no edge costs anything, they all count as one.
    pub machine_of: Vec<usize>,
    /// What each task waits for: its predecessors going forward, and its successors going backward.
    pub inputs: [Vec<Vec<Link>>; 2],
    times: Vec<Vec<Time>>,
    every_processor: Vec<usize>,
}

/// An assignment and an order, with every task as early as they allow.
#[derive(Clone, Debug)]
pub struct Schedule {
    pub processor: Vec<usize>,
    /// All tasks, each after its inputs and after those that precede it on its processor.
    pub sequence: Vec<usize>,
    pub makespan: Time,
}

impl<'a> Model<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let graph = &problem.graph;
        let is_free = problem.machine_of.iter().all_equal() || graph.edges.iter().all(|edge| edge.time == 0);
        let machine_of = if is_free { vec![0; problem.processors()] } else { problem.machine_of.clone() };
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
        let times = graph.tasks.values().map(|task| task.times.iter().copied().map(ticks).collect()).collect();
        Self { problem, graph, tick, machine_of, inputs, times, every_processor: (0..problem.processors()).collect() }
    }

    pub fn tasks(&self) -> usize {
        self.times.len()
    }

    pub fn processors(&self) -> usize {
        self.machine_of.len()
    }

    pub fn time(&self, task: usize, processor: usize) -> Time {
        if let [time] = self.times[task][..] { time } else { self.times[task][processor] }
    }

    pub fn least_time(&self, task: usize) -> Time {
        match self.times[task][..] {
            [time] => time,
            _ => self.allowed(task).iter().map(|&processor| self.time(task, processor)).min().unwrap_or(0),
        }
    }

    /// The sum of a task's times on the processors that it may use.
    pub fn total_time(&self, task: usize) -> Time {
        match self.times[task][..] {
            [time] => time * self.allowed(task).len() as Time,
            _ => self.allowed(task).iter().map(|&processor| self.time(task, processor)).sum(),
        }
    }

    pub fn allowed(&self, task: usize) -> &[usize] {
        self.graph.tasks[task].pin.as_ref().unwrap_or(&self.every_processor)
    }

    /// The tasks, each after its inputs.
    pub fn order(&self, direction: Direction) -> impl DoubleEndedIterator<Item = usize> + use<'a> {
        let order = &self.graph.order;
        (0..order.len()).map(move |step| order[if direction == FORWARD { step } else { order.len() - 1 - step }])
    }

    pub fn seconds(&self, time: Time) -> Exact {
        seconds(time as Picos * self.tick)
    }

    /// The earliest that `task` has its inputs on `here`, given where and when they end.
    pub fn ready(&self, direction: Direction, task: usize, here: usize, processor: &[usize], end: &[Time]) -> Time {
        let arrival = |link: &Link| {
            let is_remote = self.machine_of[processor[link.task]] != self.machine_of[here];
            end[link.task] + if is_remote { link.cost } else { 0 }
        };
        self.inputs[direction][task].iter().map(arrival).max().unwrap_or(0)
    }

    /// When each task ends, if they are taken in this sequence and start as early as they can.
    pub fn ends(&self, direction: Direction, sequence: &[usize], processor: &[usize]) -> Vec<Time> {
        let (mut end, mut free) = (vec![0; self.tasks()], vec![0; self.processors()]);
        for &task in sequence {
            let here = processor[task];
            end[task] = self.ready(direction, task, here, processor, &end).max(free[here]) + self.time(task, here);
            free[here] = end[task];
        }
        end
    }

    pub fn schedule(&self, sequence: Vec<usize>, processor: Vec<usize>) -> Schedule {
        let makespan = self.ends(FORWARD, &sequence, &processor).into_iter().max().unwrap_or(0);
        Schedule { processor, sequence, makespan }
    }

    /// The answer of an engine that has found `best` and proved `bound`.
    pub fn answer(&self, best: &Schedule, bound: Time) -> Answer<Scheme> {
        let scheme = Scheme { start: self.starts(best), ..self.orders(best) };
        if bound >= best.makespan {
            Answer::Optimal(scheme)
        } else {
            Answer::Feasible { scheme, bound: self.seconds(bound) }
        }
    }

    /// A schedule as a scheme with no stated starts.
    pub fn orders(&self, schedule: &Schedule) -> Scheme {
        let mut order = vec![Vec::new(); self.processors()];
        for &task in &schedule.sequence {
            order[schedule.processor[task]].push(self.graph.name(task).to_owned());
        }
        Scheme { order, start: IndexMap::new() }
    }

    fn starts(&self, Schedule { processor, sequence, .. }: &Schedule) -> IndexMap<String, Seconds> {
        let end = self.ends(FORWARD, sequence, processor);
        let start = |task: usize| (self.graph.name(task), (end[task] - self.time(task, processor[task])) as Picos);
        // Starts are optional, so leave out any that would not read back: `<<` is YAML's merge key.
        let latest = Picos::from(MAX_SECONDS) * PICOS_PER_SECOND / self.tick;
        let readable = (0..self.tasks()).map(start).filter(|&(name, start)| name != "<<" && start <= latest);
        readable.map(|(name, start)| (name.to_owned(), Seconds(seconds(start * self.tick)))).collect()
    }

    /// What the formula says of a scheme that an engine found.
    pub fn claim(&self, scheme: &Scheme) -> Claim {
        let Schedule { processor, makespan, .. } = self.schedule_of(scheme);
        let busy = (0..self.tasks()).map(|task| self.time(task, processor[task])).sum();
        let machine = |task: usize| self.problem.machine_of[processor[task]];
        let messages = self.graph.edges.iter().filter(|edge| machine(edge.from) != machine(edge.to)).count();
        Claim::default()
            .exactly("makespan_seconds", self.seconds(makespan))
            .exactly("busy_seconds", self.seconds(busy))
            .exactly("messages", whole(messages))
    }

    fn schedule_of(&self, scheme: &Scheme) -> Schedule {
        let (mut processor, mut follower) = (vec![0; self.tasks()], vec![None; self.tasks()]);
        let mut awaited = self.graph.inputs.iter().map(Vec::len).collect_vec();
        for (here, names) in scheme.order.iter().enumerate() {
            let tasks = names.iter().filter_map(|name| self.graph.tasks.get_index_of(name)).collect_vec();
            tasks.iter().for_each(|&task| processor[task] = here);
            for (&first, &second) in tasks.iter().tuple_windows() {
                follower[first] = Some(second);
                awaited[second] += 1;
            }
        }
        let (mut ready, mut sequence) = (awaited.iter().positions(|&count| count == 0).collect_vec(), Vec::new());
        while let Some(task) = ready.pop() {
            sequence.push(task);
            for next in self.inputs[BACKWARD][task].iter().map(|link| link.task).chain(follower[task]) {
                awaited[next] -= 1;
                ready.extend((awaited[next] == 0).then_some(next));
            }
        }
        self.schedule(sequence, processor)
    }
}
