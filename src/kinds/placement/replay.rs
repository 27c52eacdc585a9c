//! Runs a scheme's tasks and messages as events.
//!
//! Each processor works through its list. A task that ends sends a message down each of its edges,
//! and the next task of a list begins once its processor is free and its last message is in.

use std::ops::Range;

use itertools::Itertools;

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

const WAITS_SHOWN: usize = 6;
/// A message's label holds two names. Each is shortened on its own, so that the end of both shows.
const MESSAGE_NAME_WIDTH: usize = 34;

/// What happened in a replay that broke no rule.
pub struct Run {
    pub tasks: Vec<TaskRun>,
    /// Edges that crossed from one machine to another.
    pub messages: u64,
}

/// One task's time on its processor.
#[derive(Clone, Default)]
pub struct TaskRun {
    pub processor: usize,
    pub during: Range<Tick>,
    /// The task whose message or whose end it waited for last, unless it waited for its stated start.
    pub held_by: Option<usize>,
}

impl Run {
    pub fn makespan(&self) -> Tick {
        self.tasks.iter().map(|ran| ran.during.end).max().unwrap_or(0)
    }

    pub fn metrics(&self) -> Metrics {
        let busy = self.tasks.iter().map(|ran| ran.during.end - ran.during.start).sum();
        Metrics::default()
            .with("makespan_seconds", seconds(self.makespan()))
            .with("busy_seconds", seconds(busy))
            .with("messages", whole(self.messages))
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Arrival { edge: usize },
    End { task: usize },
}

/// When something that a task needs was there, and the task that it came from.
type Release = Option<(Tick, usize)>;

#[derive(Default)]
struct Processor {
    list: Vec<usize>,
    /// How many tasks of the list have begun.
    begun: usize,
    running: bool,
    freed: Release,
}

struct Replay<'a> {
    problem: &'a Problem,
    graph: &'a Graph,
    log: &'a mut Log,
    queue: Queue<Event>,
    processors: Vec<Processor>,
    stated_start: Vec<Option<Tick>>,
    inputs_awaited: Vec<usize>,
    last_input: Vec<Release>,
    ended: Vec<bool>,
    run: Run,
}

/// The run of an admitted scheme, if it breaks no rule.
pub fn unlogged(problem: &Problem, scheme: &Scheme) -> Option<Run> {
    replay(problem, scheme, &mut Log::new(u64::MAX, None)).ok()
}

pub fn replay(problem: &Problem, scheme: &Scheme, log: &mut Log) -> Result<Run, Halt> {
    let (graph, count) = (&problem.graph, problem.graph.tasks.len());
    let mut replay = Replay {
        problem,
        graph,
        log,
        queue: Queue::default(),
        processors: Vec::new(),
        stated_start: graph.tasks.keys().map(|name| scheme.start.get(name).map(|start| start.picos())).collect(),
        inputs_awaited: graph.inputs.iter().map(Vec::len).collect(),
        last_input: vec![None; count],
        ended: vec![false; count],
        run: Run { tasks: vec![TaskRun::default(); count], messages: 0 },
    };
    replay.assign(scheme)?;
    replay.log.expect((count + graph.edges.len()) as u128)?;
    (0..replay.processors.len()).for_each(|processor| replay.try_next(processor));
    while let Some((now, event)) = replay.queue.pop() {
        replay.log.event()?;
        match event {
            Event::End { task } => replay.end(task, now),
            Event::Arrival { edge } => replay.arrive(edge, now),
        }
    }
    replay.check_all_ended();
    if replay.log.violations.is_empty() { Ok(replay.run) } else { Err(Halt::Broken) }
}

impl Replay<'_> {
    /// Gives each processor its list. Halts if a task is missing or repeated.
    fn assign(&mut self, scheme: &Scheme) -> Result<(), Halt> {
        let mut processor_of = vec![None; self.graph.tasks.len()];
        let mut each_once = true;
        for (processor, names) in scheme.order.iter().enumerate() {
            let list = names.iter().map(|name| self.graph.find(name).expect("the scheme was admitted")).collect_vec();
            for (&task, name) in list.iter().zip(names) {
                if let Some(first) = processor_of[task].replace(processor) {
                    each_once = false;
                    self.log.violation("repeated-task", None, || {
                        if first == processor {
                            format!("`{name}` is listed twice on processor {first}")
                        } else {
                            format!("`{name}` is listed on processor {first}, and again on processor {processor}")
                        }
                    });
                }
                if !self.graph.tasks[task].may_run_on(processor) {
                    self.log.violation("pin", None, || {
                        let pin = self.graph.tasks[task].pin.iter().flatten().join(" or ");
                        format!("`{name}` is on processor {processor}, but is pinned to {pin}")
                    });
                }
                self.run.tasks[task].processor = processor;
            }
            self.processors.push(Processor { list, ..Processor::default() });
        }
        for task in processor_of.iter().positions(Option::is_none) {
            each_once = false;
            self.log.violation("missing-task", None, || format!("`{}` is on no processor", self.graph.name(task)));
        }
        if each_once { Ok(()) } else { Err(Halt::Broken) }
    }

    /// Begins a processor's next task, if nothing holds it back.
    fn try_next(&mut self, processor: usize) {
        let state = &mut self.processors[processor];
        let Some(&task) = state.list.get(state.begun) else { return };
        if state.running || self.inputs_awaited[task] > 0 {
            return;
        }
        (state.running, state.begun) = (true, state.begun + 1);
        let (freed, input) = (state.freed, self.last_input[task]);
        let release = [freed, input].into_iter().flatten().max_by_key(|&(at, _)| at);
        let start = self.stated_start[task].unwrap_or(release.map_or(0, |(at, _)| at));

        // A task that starts too soon still runs as stated, so that the fault is not passed on to others.
        let name = |task| self.graph.name(task);
        let too_soon = |at: Tick| format!("`{}` starts at {}, {} before", name(task), time(start), time(at - start));
        if let Some((at, other)) = freed.filter(|&(at, _)| at > start) {
            let message = || format!("{} `{}` ends on processor {processor}", too_soon(at), name(other));
            self.log.violation("overlap", Some(start), message);
        }
        if let Some((at, other)) = input.filter(|&(at, _)| at > start) {
            let message = || format!("{} its input from `{}` arrives", too_soon(at), name(other));
            self.log.violation("early-start", Some(start), message);
        }

        let during = start..start + self.graph.tasks[task].time_on(processor);
        self.queue.push(during.end, Event::End { task });
        self.log.mark(|| Mark::Span {
            lane: lane(processor),
            activity: Activity::Compute,
            label: name(task).into(),
            during: during.clone(),
        });
        let held_by = release.filter(|&(at, _)| at == start).map(|(_, other)| other);
        self.run.tasks[task] = TaskRun { processor, during, held_by };
    }

    fn end(&mut self, task: usize, now: Tick) {
        let (graph, here) = (self.graph, self.run.tasks[task].processor);
        self.ended[task] = true;
        for &edge in &graph.outputs[task] {
            let receiver = graph.edges[edge].to;
            let there = self.run.tasks[receiver].processor;
            let mut arrival = now;
            if self.problem.machine_of[here] != self.problem.machine_of[there] {
                arrival += graph.edges[edge].time;
                self.run.messages += 1;
                self.log.mark(|| Mark::Message {
                    from: lane(here),
                    to: lane(there),
                    label: [task, receiver].map(|task| shorten(graph.name(task), MESSAGE_NAME_WIDTH)).join(" → "),
                    during: now..arrival,
                });
            }
            self.queue.push(arrival, Event::Arrival { edge });
        }
        self.processors[here].running = false;
        self.processors[here].freed = Some((now, task));
        self.try_next(here);
    }

    fn arrive(&mut self, edge: usize, now: Tick) {
        let edge = &self.graph.edges[edge];
        self.inputs_awaited[edge.to] -= 1;
        self.last_input[edge.to] = self.last_input[edge.to].max(Some((now, edge.from)));
        self.try_next(self.run.tasks[edge.to].processor);
    }

    /// Reports a deadlock if tasks remain when no event does.
    fn check_all_ended(&mut self) {
        let Some(task) = self.ended.iter().position(|ended| !ended) else { return };
        let next_of = |task: usize| {
            let state = &self.processors[self.run.tasks[task].processor];
            state.list[state.begun]
        };
        let awaited_by = |task: usize| {
            let mut senders = self.graph.inputs[task].iter().map(|&edge| self.graph.edges[edge].from);
            senders.find(|&sender| !self.ended[sender]).expect("a task that has not begun lacks an input")
        };
        // Following one wait for each processor is sure to end inside the cycle of waits.
        let walk = std::iter::successors(Some(next_of(task)), |&task| Some(next_of(awaited_by(task))));
        let circle = walk.skip(self.processors.len()).take(WAITS_SHOWN).unique().map(|task| {
            let awaited = awaited_by(task);
            let [name, awaited_name, blocker] = [task, awaited, next_of(awaited)].map(|task| self.graph.name(task));
            let behind = if awaited_name == blocker { String::new() } else { format!(" behind `{blocker}`") };
            let there = self.run.tasks[awaited].processor;
            format!("`{name}` needs `{awaited_name}`, which waits{behind} on processor {there}")
        });
        self.log.violation("deadlock", None, || itertools::join(circle, "; "));
    }
}

fn lane(processor: usize) -> String {
    format!("processor {processor}")
}

fn time(at: Tick) -> String {
    duration(approx(&seconds(at)))
}
