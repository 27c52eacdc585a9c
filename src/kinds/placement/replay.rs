//! Runs a scheme's tasks and messages as events.
//!
//! Each processor works through its list. A task that ends sends a message down each of its edges. A task begins
//! once it is next on all its processors, they are free, its last message is in, and its machine has the memory.

mod assignment;
mod deadlock;
mod memory;

use std::ops::Range;

use self::memory::Memory;
use super::{
    graph::Graph,
    problem::{Problem, Scheme},
};
use crate::{
    base::{
        exact::{approx, seconds, whole},
        format::{duration, shorten},
        metrics::Metrics,
    },
    sim::{Activity, Halt, Log, Mark, Queue, Tick},
};

/// A message's label holds two names. Each is shortened on its own, so that the end of both shows.
const MESSAGE_NAME_WIDTH: usize = 34;

/// What happened in a replay that broke no rule.
pub struct Run {
    pub tasks: Vec<TaskRun>,
    /// Edges that crossed from one machine to another.
    pub messages: u64,
    /// The most that one machine held at a time, if any task has memory.
    pub peak_memory: Option<u128>,
}

/// One task's time on its processors.
#[derive(Clone, Default)]
pub struct TaskRun {
    /// In rising order.
    pub processors: Vec<usize>,
    pub during: Range<Tick>,
    /// The task whose message or whose end it waited for last, unless it waited for its stated start.
    pub held_by: Option<usize>,
}

impl Run {
    pub fn makespan(&self) -> Tick {
        self.tasks.iter().map(|ran| ran.during.end).max().unwrap_or(0)
    }

    pub fn metrics(&self) -> Metrics {
        let busy = self.tasks.iter().map(|ran| (ran.during.end - ran.during.start) * ran.processors.len() as Tick);
        let metrics = Metrics::default()
            .with("makespan_seconds", seconds(self.makespan()))
            .with("busy_seconds", seconds(busy.sum()))
            .with("messages", whole(self.messages));
        match self.peak_memory {
            Some(peak) => metrics.with("peak_memory_bytes", whole(peak)),
            None => metrics,
        }
    }
}

/// The events of one instant happen in this order, so memory is given back before any is taken.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Arrival {
        edge: usize,
    },
    End {
        task: usize,
    },
    /// A task takes its memory at its stated start, whether or not there is room.
    Take {
        task: usize,
    },
    /// A machine begins those of its waiting tasks that it has room for.
    Admit {
        machine: usize,
    },
}

/// When something that a task needs was there, and the task that it came from.
type Release = Option<(Tick, usize)>;

struct Processor {
    list: Vec<usize>,
    /// How many tasks of the list have ended.
    done: usize,
}

/// What a task still waits for.
#[derive(Clone, Default)]
struct Progress {
    inputs_awaited: usize,
    processors_awaited: usize,
    last_input: Release,
    /// The last of its processors to be free: when, after which task, and which one.
    last_freed: Option<(Tick, usize, usize)>,
    has_ended: bool,
}

struct Replay<'a> {
    problem: &'a Problem,
    graph: &'a Graph,
    log: &'a mut Log,
    queue: Queue<Event>,
    processors: Vec<Processor>,
    /// That of each machine.
    memory: Vec<Memory>,
    stated_start: Vec<Option<Tick>>,
    progress: Vec<Progress>,
    run: Run,
}

/// The run of an admitted scheme, if it breaks no rule.
pub fn unlogged(problem: &Problem, scheme: &Scheme) -> Option<Run> {
    replay(problem, scheme, &mut Log::new(u64::MAX, None)).ok()
}

pub fn replay(problem: &Problem, scheme: &Scheme, log: &mut Log) -> Result<Run, Halt> {
    let graph = &problem.graph;
    let find = |name: &String| graph.find(name).expect("the scheme was admitted");
    let lists: Vec<Vec<usize>> = scheme.order.iter().map(|names| names.iter().map(find).collect()).collect();
    let held = assignment::processors_of_tasks(problem, &lists, log)?;
    log.expect((graph.tasks.len() + graph.edges.len()) as u128)?;
    log.colour_by_name();

    let progress = |(inputs, held): (&Vec<usize>, &Vec<usize>)| Progress {
        inputs_awaited: inputs.len(),
        processors_awaited: held.len(),
        ..Progress::default()
    };
    let progress = graph.inputs.iter().zip(&held).map(progress).collect();
    let tasks = held.into_iter().map(|processors| TaskRun { processors, ..TaskRun::default() }).collect();
    let mut replay = Replay {
        problem,
        graph,
        log,
        queue: Queue::default(),
        processors: lists.into_iter().map(|list| Processor { list, done: 0 }).collect(),
        memory: vec![Memory::default(); problem.machines()],
        stated_start: graph.tasks.keys().map(|name| scheme.start.get(name).map(|start| start.picos())).collect(),
        progress,
        run: Run { tasks, messages: 0, peak_memory: None },
    };
    (0..replay.processors.len()).for_each(|processor| replay.offer(processor, None));
    while let Some((now, event)) = replay.queue.pop() {
        replay.log.event()?;
        match event {
            Event::Arrival { edge } => replay.arrive(edge, now),
            Event::End { task } => replay.end(task, now),
            Event::Take { task } => replay.take_memory(task, now),
            Event::Admit { machine } => replay.admit(machine, now),
        }
    }
    replay.check_all_ended();
    replay.record_peak_memory();
    if replay.log.violations.is_empty() { Ok(replay.run) } else { Err(Halt::Broken) }
}

impl Replay<'_> {
    fn machine(&self, task: usize) -> usize {
        self.problem.machine_of[self.run.tasks[task].processors[0]]
    }

    fn length(&self, task: usize) -> Tick {
        let times = self.run.tasks[task].processors.iter().map(|&here| self.graph.tasks[task].time_on(here));
        times.max().expect("a task has a processor")
    }

    /// Gives a free processor to the next task of its list.
    fn offer(&mut self, processor: usize, freed: Release) {
        let Processor { list, done } = &self.processors[processor];
        let Some(&task) = list.get(*done) else { return };
        let progress = &mut self.progress[task];
        progress.processors_awaited -= 1;
        progress.last_freed = progress.last_freed.max(freed.map(|(at, other)| (at, other, processor)));
        self.try_to_begin(task);
    }

    fn arrive(&mut self, edge: usize, now: Tick) {
        let edge = &self.graph.edges[edge];
        let progress = &mut self.progress[edge.to];
        progress.inputs_awaited -= 1;
        progress.last_input = progress.last_input.max(Some((now, edge.from)));
        self.try_to_begin(edge.to);
    }

    /// The last of a task's processors and inputs to come.
    fn release(&self, task: usize) -> Release {
        let Progress { last_input, last_freed, .. } = self.progress[task];
        [last_freed.map(|(at, other, _)| (at, other)), last_input].into_iter().flatten().max_by_key(|&(at, _)| at)
    }

    /// If a task has its processors and its inputs, begins it or has it wait for memory.
    fn try_to_begin(&mut self, task: usize) {
        if self.progress[task].inputs_awaited + self.progress[task].processors_awaited > 0 {
            return;
        }
        let ready = self.release(task).map_or(0, |(at, _)| at);
        match (self.stated_start[task], self.bytes(task)) {
            (stated, 0) => self.begin(task, stated.unwrap_or(ready)),
            (Some(start), _) => {
                self.begin(task, start);
                self.queue.push(start, Event::Take { task });
            }
            (None, _) => self.wait_for_memory(task, ready),
        }
    }

    /// A task that starts too soon still runs as stated, so that the fault is not passed on to others.
    fn begin(&mut self, task: usize, start: Tick) {
        let Progress { last_input, last_freed, .. } = self.progress[task];
        let name = |task| self.graph.name(task);
        let too_soon = |at: Tick| format!("`{}` starts at {}, {} before", name(task), time(start), time(at - start));
        if let Some((at, other, processor)) = last_freed.filter(|&(at, ..)| at > start) {
            let message = || format!("{} `{}` ends on processor {processor}", too_soon(at), name(other));
            self.log.violation("overlap", Some(start), message);
        }
        if let Some((at, other)) = last_input.filter(|&(at, _)| at > start) {
            let message = || format!("{} its input from `{}` arrives", too_soon(at), name(other));
            self.log.violation("early-start", Some(start), message);
        }

        let during = start..start + self.length(task);
        self.queue.push(during.end, Event::End { task });
        for &processor in &self.run.tasks[task].processors {
            self.log.mark(|| Mark::Span {
                lane: lane(processor),
                activity: Activity::Compute,
                label: self.graph.label(task).into(),
                during: during.clone(),
            });
        }
        self.run.tasks[task].held_by = self.release(task).filter(|&(at, _)| at == start).map(|(_, other)| other);
        self.run.tasks[task].during = during;
    }

    fn end(&mut self, task: usize, now: Tick) {
        let graph = self.graph;
        self.progress[task].has_ended = true;
        self.give_back_memory(task, now);
        for &edge in &graph.outputs[task] {
            let ends = [task, graph.edges[edge].to];
            let mut arrival = now;
            if self.machine(ends[0]) != self.machine(ends[1]) {
                arrival += graph.edges[edge].time;
                self.run.messages += 1;
                self.log.mark(|| {
                    let [from, to] = ends.map(|task| lane(self.run.tasks[task].processors[0]));
                    let label = ends.map(|task| shorten(graph.label(task), MESSAGE_NAME_WIDTH)).join(" → ");
                    Mark::Message { from, to, label, during: now..arrival }
                });
            }
            self.queue.push(arrival, Event::Arrival { edge });
        }
        for core in 0..self.run.tasks[task].processors.len() {
            let processor = self.run.tasks[task].processors[core];
            self.processors[processor].done += 1;
            self.offer(processor, Some((now, task)));
        }
    }
}

fn lane(processor: usize) -> String {
    format!("processor {processor}")
}

fn time(at: Tick) -> String {
    duration(approx(&seconds(at)))
}
