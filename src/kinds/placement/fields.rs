//! A problem file's fields, and their validation.

use std::sync::OnceLock;

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    graph::{self, Edge, Graph, MAX_TASKS, Task, TaskMemory, Transfers},
    problem::{MAX_PROCESSORS, MAX_TOTAL_CORES, Problem},
};
use crate::{
    base::{error::Result, exact::Picos, format::plural},
    input::{
        Bytes, Count, Document, OneOrMany, Seconds, Shaped,
        cluster::{Cluster, DEFAULT_MACHINE},
    },
};

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    /// The processors of each machine. A number N means N machines of one.
    processors: OneOrMany<Count<1, MAX_PROCESSORS>>,
    /// Each task's name, with its time, a list with a time for each processor, or `{time, pin, cores, memory}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    tasks: Option<IndexMap<String, Option<TaskField>>>,
    /// Which task needs the result of which.
    #[serde(skip_serializing_if = "Option::is_none")]
    edges: Option<Vec<EdgeField>>,
    /// A DOT, STG, WfFormat or node-link file, in place of `tasks` and `edges`. Its weights are seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    graph: Option<String>,
    #[serde(default)]
    objective: Goal,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Goal {
    /// The time at which the last task ends.
    #[default]
    Makespan,
}

type TaskField = Shaped<Seconds, Vec<Seconds>, DetailedTask>;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DetailedTask {
    /// One time, or a list with a time for each processor.
    time: OneOrMany<Seconds>,
    /// The processor that must run the task, or a list of those that may. Processors count from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pin: Option<OneOrMany<u64>>,
    /// How many processors of one machine the task holds while it runs. By default 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    cores: Option<Count<1, { u32::MAX as u64 }>>,
    /// The memory that it holds there, out of `machine.memory`. By default none.
    #[serde(skip_serializing_if = "Option::is_none")]
    memory: Option<TaskMemory>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EdgeField {
    #[schemars(extend("type" = ["string", "number"]))]
    from: String,
    #[schemars(extend("type" = ["string", "number"]))]
    to: String,
    /// The data sent, which costs the network's latency + size / bandwidth between machines.
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<Bytes>,
    /// The cost between machines, in place of `size`. An edge with neither costs nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<Seconds>,
}

pub fn read(document: &Document) -> Result<Problem> {
    document.limit_length("tasks", MAX_TASKS, "tasks")?;
    document.limit_length("tasks.*", MAX_PROCESSORS as usize, "times")?;
    document.limit_length("tasks.*.time", MAX_PROCESSORS as usize, "times")?;
    let fields: Fields = document.fields()?;
    let machine: Cluster = document.machine(DEFAULT_MACHINE)?;
    let machine_of = machines(&fields.processors).map_err(|why| document.error("processors", why))?;
    let transfers = Transfers::new(&machine.network);
    let (graph, notes) = match (&fields.graph, &fields.tasks, &fields.edges) {
        (Some(path), None, None) => graph::open(&document.input_path(path), transfers)?,
        (Some(_), ..) => return Err(document.error("graph", "give either `graph`, or `tasks` and `edges`")),
        (None, None, _) => return Err(document.error_at::<&str>(&[], "the key `tasks` or `graph` is missing")),
        (None, Some(tasks), edges) => {
            let edges = edges.as_deref().unwrap_or_default();
            (inline(document, tasks, edges, machine_of.len(), &transfers)?, Vec::new())
        }
    };
    if graph.tasks.values().map(|task| task.cores).fold(0, usize::saturating_add) > MAX_TOTAL_CORES {
        let key = if fields.graph.is_some() { "graph" } else { "tasks" };
        return Err(document.error(key, format!("the tasks' cores add up to more than the limit of {MAX_TOTAL_CORES}")));
    }
    let mut written = serde_json::json!(fields);
    written["machine"] = serde_json::json!(machine);
    Ok(Problem { graph, machine_of, memory: machine.memory.0, written, notes, baseline_scores: OnceLock::new() })
}

/// The machine of each processor.
fn machines(processors: &OneOrMany<Count<1, MAX_PROCESSORS>>) -> Result<Vec<usize>, String> {
    let sizes = match processors {
        Shaped::Scalar(Count(machines)) => return Ok((0..*machines as usize).collect()),
        sizes => listed(sizes).iter().map(|size| size.0 as usize),
    };
    match sizes.clone().sum::<usize>() as u64 {
        0 => Err("there must be at least one machine".into()),
        1..=MAX_PROCESSORS => Ok(sizes.enumerate().flat_map(|(machine, size)| vec![machine; size]).collect()),
        total => Err(format!("{total} processors are past the limit of {MAX_PROCESSORS}")),
    }
}

fn inline(
    document: &Document,
    tasks: &IndexMap<String, Option<TaskField>>,
    edges: &[EdgeField],
    processors: usize,
    transfers: &Transfers,
) -> Result<Graph> {
    if tasks.is_empty() {
        return Err(document.error("tasks", format!("there must be 1 to {MAX_TASKS} tasks, not 0")));
    }
    let named = |(name, field): (&String, &Option<TaskField>)| {
        let task = graph::check_name(name).and_then(|()| task(field.as_ref(), processors));
        Ok((name.clone(), task.map_err(|why| document.error_at(&["tasks", name], why))?))
    };
    let tasks: IndexMap<String, Task> = tasks.iter().map(named).collect::<Result<_>>()?;
    let refuse = |index: usize, why: String| document.error(&format!("edges.{index}"), why);
    let edge = |field: &EdgeField| {
        Ok(Edge {
            from: graph::find(&tasks, &field.from)?,
            to: graph::find(&tasks, &field.to)?,
            time: edge_time(field, transfers)?,
        })
    };
    let edges =
        edges.iter().enumerate().map(|(index, field)| edge(field).map_err(|why| refuse(index, why))).try_collect()?;
    Graph::new(tasks, edges).map_err(|fault| refuse(fault.edge, fault.message))
}

fn task(field: Option<&TaskField>, processors: usize) -> Result<Task, String> {
    let (times, is_list, details) = match field.ok_or("the task has no time")? {
        Shaped::Scalar(time) => (std::slice::from_ref(time), false, None),
        Shaped::List(times) => (&times[..], true, None),
        Shaped::Mapping(details) => (listed(&details.time), matches!(details.time, Shaped::List(_)), Some(details)),
    };
    if is_list && times.len() != processors {
        return Err(format!("{} for {}", plural(times.len() as u64, "time"), plural(processors as u64, "processor")));
    }
    let pin = details.and_then(|details| details.pin.as_ref()).map(listed).map(|pin| match pin.iter().max() {
        None => Err("`pin` allows no processor".to_owned()),
        Some(&last) if last >= processors as u64 => {
            Err(format!("`pin` names processor {last}, but they count from 0 to {}", processors - 1))
        }
        Some(_) => Ok(pin.iter().map(|&processor| processor as usize).sorted().dedup().collect()),
    });
    Ok(Task {
        pin: pin.transpose()?,
        cores: details.and_then(|details| details.cores.as_ref()).map_or(1, |cores| cores.0 as usize),
        memory: details.and_then(|details| details.memory).map_or(0, |TaskMemory(Bytes(bytes))| bytes),
        ..Task::new(times.iter().map(Seconds::picos).collect())
    })
}

fn edge_time(field: &EdgeField, transfers: &Transfers) -> Result<Picos, String> {
    match (&field.size, &field.time) {
        (Some(_), Some(_)) => Err("give either `size` or `time`".into()),
        (None, time) => Ok(time.as_ref().map_or(0, Seconds::picos)),
        (Some(Bytes(size)), None) => transfers.time(*size),
    }
}

fn listed<T>(values: &OneOrMany<T>) -> &[T] {
    match values {
        Shaped::Scalar(one) => std::slice::from_ref(one),
        Shaped::List(many) => many,
        Shaped::Mapping(never) => match *never {},
    }
}
