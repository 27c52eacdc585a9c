//! The task graph, whichever format it came from: no cycle and no repeated edge.

mod attributes;
mod dot;
mod json;
mod node_link;
mod stg;
mod task_memory;
#[cfg(test)]
mod tests;
mod transfers;
mod wfformat;

use std::{cmp::Reverse, collections::BinaryHeap, path::Path, str::FromStr};

use indexmap::IndexMap;
use itertools::Itertools;

use self::attributes::Reader;
pub use self::{task_memory::TaskMemory, transfers::Transfers};
use crate::{
    base::{
        error::{Error, Result},
        exact::{PICOS_PER_SECOND, Picos},
        format::shorten,
    },
    input::{Seconds, alternatives, read_text_with},
};

pub const MAX_TASKS: usize = 20_000;
pub const MAX_EDGES: usize = 500_000;
/// A scheme names each task twice, and must fit the limit on a YAML file.
pub const MAX_NAME_BYTES: usize = 160;
/// The longest time that a file can state.
pub const MAX_SECONDS: u64 = 1_000_000_000_000;
pub const MAX_FILE_BYTES: u64 = 64 << 20;
const CYCLE_TASKS_SHOWN: usize = 12;

#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    /// In file order, which numbers them.
    pub tasks: IndexMap<String, Task>,
    pub edges: Vec<Edge>,
    /// The numbers of the edges into each task.
    pub inputs: Vec<Vec<usize>>,
    /// The numbers of the edges out of each task.
    pub outputs: Vec<Vec<usize>>,
    /// The tasks, each after its inputs and otherwise in file order.
    pub order: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    /// One time for all processors, or one for each.
    pub times: Vec<Picos>,
    /// The processors allowed, in rising order and never none.
    pub pin: Option<Vec<usize>>,
    /// How many processors of one machine it holds while it runs, and how many bytes there.
    pub cores: usize,
    pub memory: u64,
    /// What people are shown in place of its name.
    pub label: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    /// The cost between machines.
    pub time: Picos,
}

/// What is wrong with the edge of this number.
#[derive(Debug)]
pub struct EdgeFault {
    pub edge: usize,
    pub message: String,
}

impl Task {
    /// A task of one core and no memory, which may run anywhere.
    pub fn new(times: Vec<Picos>) -> Self {
        Self { times, pin: None, cores: 1, memory: 0, label: None }
    }

    pub fn time_on(&self, processor: usize) -> Picos {
        if let [time] = self.times[..] { time } else { self.times[processor] }
    }

    pub fn may_run_on(&self, processor: usize) -> bool {
        self.pin.as_ref().is_none_or(|pin| pin.binary_search(&processor).is_ok())
    }
}

impl Graph {
    pub fn new(tasks: IndexMap<String, Task>, edges: Vec<Edge>) -> Result<Self, EdgeFault> {
        let (mut inputs, mut outputs) = (vec![Vec::new(); tasks.len()], vec![Vec::new(); tasks.len()]);
        for (number, edge) in edges.iter().enumerate() {
            inputs[edge.to].push(number);
            outputs[edge.from].push(number);
        }
        let mut graph = Self { tasks, edges, inputs, outputs, order: Vec::new() };
        graph.refuse_repeats()?;
        graph.order = graph.sorted_by(|task| task);
        if graph.order.len() < graph.tasks.len() { Err(graph.cycle()) } else { Ok(graph) }
    }

    pub fn name(&self, task: usize) -> &str {
        self.tasks.get_index(task).expect("a task's number").0
    }

    pub fn label(&self, task: usize) -> &str {
        self.tasks[task].label.as_deref().unwrap_or(self.name(task))
    }

    pub fn find(&self, name: &str) -> Result<usize, String> {
        find(&self.tasks, name)
    }

    /// The tasks, each after its inputs and otherwise by rising key. Those behind a cycle are left out.
    pub fn sorted_by<K: Ord>(&self, key: impl Fn(usize) -> K) -> Vec<usize> {
        let mut awaited = self.inputs.iter().map(Vec::len).collect_vec();
        let entry = |task| Reverse((key(task), task));
        let mut ready: BinaryHeap<_> = awaited.iter().positions(|&inputs| inputs == 0).map(entry).collect();
        let mut order = Vec::with_capacity(awaited.len());
        while let Some(Reverse((_, task))) = ready.pop() {
            order.push(task);
            for next in self.outputs[task].iter().map(|&edge| self.edges[edge].to) {
                awaited[next] -= 1;
                if awaited[next] == 0 {
                    ready.push(entry(next));
                }
            }
        }
        order
    }

    fn refuse_repeats(&self) -> Result<(), EdgeFault> {
        let mut last_source = vec![None; self.tasks.len()];
        for &edge in self.outputs.iter().flatten() {
            let Edge { from, to, .. } = self.edges[edge];
            if last_source[to].replace(from) == Some(from) {
                let message = format!("the edge `{}` -> `{}` is repeated", self.name(from), self.name(to));
                return Err(EdgeFault { edge, message });
            }
        }
        Ok(())
    }

    /// Names a cycle. Each task missing from `order` has an input that is missing too, so following inputs finds one.
    fn cycle(&self) -> EdgeFault {
        let mut stuck = vec![true; self.tasks.len()];
        self.order.iter().for_each(|&task| stuck[task] = false);
        let mut task = stuck.iter().position(|&stuck| stuck).expect("a task was left out");
        let mut walked = IndexMap::new();
        while !walked.contains_key(&task) {
            let edge = *self.inputs[task].iter().find(|&&edge| stuck[self.edges[edge].from]).expect("a stuck input");
            walked.insert(task, edge);
            task = self.edges[edge].from;
        }
        let cycle = &walked[walked.get_index_of(&task).expect("it was met twice")..];
        let mut names = cycle.keys().rev().take(CYCLE_TASKS_SHOWN).map(|&task| format!("`{}`", self.name(task)));
        let more = if cycle.len() > CYCLE_TASKS_SHOWN { " -> … -> " } else { " -> " };
        let first = names.next().expect("a cycle has a task");
        let path = [first.clone()].into_iter().chain(names).join(" -> ");
        let edge = *cycle.values().max().expect("a cycle has an edge");
        EdgeFault { edge, message: format!("the edges form a cycle: {path}{more}{first}") }
    }
}

pub fn find(tasks: &IndexMap<String, Task>, name: &str) -> Result<usize, String> {
    tasks.get_index_of(name).ok_or_else(|| {
        let names = tasks.keys().map(String::as_str).collect_vec();
        format!("there is no task {}; {}", quoted(name), alternatives(name, "tasks", &names))
    })
}

pub fn check_name(name: &str) -> Result<(), String> {
    if name.len() > MAX_NAME_BYTES {
        return Err(format!("the name {} is longer than the limit of {MAX_NAME_BYTES} bytes", quoted(name)));
    }
    Ok(())
}

/// A name or another piece of a file, short enough for a message.
fn quoted(text: &str) -> String {
    format!("`{}`", shorten(text, 60))
}

/// A line of a graph file. The JSON readers know it only for a fault in the syntax.
type Line = Option<usize>;

/// What is wrong with a graph file, and on which line.
#[derive(Debug, PartialEq)]
struct Fault {
    line: Line,
    message: String,
}

impl Fault {
    fn new(line: impl Into<Line>, message: impl Into<String>) -> Self {
        Self { line: line.into(), message: message.into() }
    }
}

/// Reads a graph file of any format. Also returns notes on the values that it ignored.
pub fn open(path: &Path, transfers: Transfers) -> Result<(Graph, Vec<String>)> {
    let located = |Fault { line, message }| match line {
        Some(line) => format!("{}:{line}: {message}", path.display()),
        None => format!("{}: {message}", path.display()),
    };
    let text = read_text_with(path, MAX_FILE_BYTES, dot::charset)?;
    let mut reader = Reader::new(transfers);
    let graph = parse(&text, &mut reader).map_err(|fault| Error::Input(located(fault)))?;
    Ok((graph, reader.notes().map(located).collect()))
}

/// Tells the formats apart by their text: STG starts with a number, JSON with a brace, and DOT with neither.
fn parse(text: &str, reader: &mut Reader) -> Result<Graph, Fault> {
    let text = &with_newlines(text);
    match text.lines().map(str::trim_start).find(|line| !line.is_empty() && !line.starts_with('#')) {
        None => Err(Fault::new(1, "the file holds no graph")),
        Some(first) if first.starts_with(|c: char| c.is_ascii_digit()) => stg::parse(text),
        Some(first) if first.starts_with('{') => json::parse(text, reader),
        Some(_) => dot::parse(text, reader),
    }
}

/// The text with every line ending as `\n`.
fn with_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// A graph from a file, where each edge comes with its line.
fn assemble(mut tasks: IndexMap<String, Task>, edges: Vec<(Edge, Line)>) -> Result<Graph, Fault> {
    if tasks.is_empty() {
        return Err(Fault::new(None, "the graph has no tasks"));
    }
    tidy_labels(&mut tasks);
    let (edges, lines): (Vec<_>, Vec<_>) = edges.into_iter().unzip();
    Graph::new(tasks, edges).map_err(|fault| Fault::new(lines[fault.edge], fault.message))
}

/// Drops a label that says nothing new, and adds the task's name to one that would show for several tasks.
fn tidy_labels(tasks: &mut IndexMap<String, Task>) {
    for (name, task) in tasks.iter_mut() {
        let label = task.label.take().filter(|label| !label.is_empty() && label != name);
        task.label = label.map(|label| shorten(&label, MAX_NAME_BYTES));
    }
    let uses = tasks.iter().map(|(name, task)| task.label.as_ref().unwrap_or(name).clone()).counts();
    for (name, task) in tasks {
        if let Some(label) = task.label.as_mut().filter(|label| uses[label.as_str()] > 1) {
            *label = format!("{label} ({name})");
        }
    }
}

fn weight(text: &str) -> Result<Picos, String> {
    match plain_weight(text) {
        Some(time) => Ok(time),
        None => quantity(text).map(|time: Seconds| time.picos()),
    }
}

/// A value as a problem file would give it. Its error quotes no more than a short piece of the text.
fn quantity<T: FromStr<Err = String>>(text: &str) -> Result<T, String> {
    if text.len() > MAX_NAME_BYTES { Err(format!("expected a number, found {}", quoted(text))) } else { text.parse() }
}

/// Parses a weight with no unit in plain integers, since exact ratios would take seconds over a large file.
fn plain_weight(text: &str) -> Option<Picos> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (units, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let append = |number: Picos, digit: char| number.checked_mul(10)?.checked_add(digit.to_digit(10)?.into());
    let digits = units.chars().chain(fraction.chars()).try_fold(0, append).filter(|_| !units.is_empty())?;
    let shift = i32::from(exponent.parse::<i8>().ok()?) - i32::from(u8::try_from(fraction.len()).ok()?) + 12;
    let scale = Picos::checked_pow(10, shift.unsigned_abs())?;
    let time = if shift < 0 { digits.checked_add(scale / 2)? / scale } else { digits.checked_mul(scale)? };
    (time < Picos::from(MAX_SECONDS) * PICOS_PER_SECOND).then_some(time)
}

fn too_many(line: impl Into<Line>, things: &str, limit: usize) -> Fault {
    Fault::new(line, format!("the graph has more than the limit of {limit} {things}"))
}
