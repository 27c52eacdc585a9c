//! WfFormat, the JSON in which WfCommons records workflows.
//!
//! Version 1.4 has one list of tasks, which name each other and list their own files. From 1.5 on, a specification
//! has the graph and the files, an execution has the measurements, and both go by ids.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Number;

use super::{
    Edge, Fault, Graph, MAX_EDGES, MAX_TASKS, Task, assemble,
    attributes::{self, Reader},
    check_name, find,
    json::{self, AtMost},
    quoted, too_many, weight,
};

const VERSIONS: [&str; 3] = ["1.4", "1.5", "1.6"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    schema_version: String,
}

#[derive(Deserialize)]
struct Instance<W> {
    workflow: W,
}

#[derive(Deserialize)]
struct Tasks {
    tasks: AtMost<Record, MAX_TASKS>,
    #[serde(default)]
    files: Vec<File>,
}

#[derive(Deserialize)]
struct Workflow {
    specification: Tasks,
    execution: Option<Tasks>,
}

/// A task in any list of any version.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    id: Option<String>,
    name: Option<String>,
    parents: AtMost<String, MAX_EDGES>,
    children: AtMost<String, MAX_EDGES>,
    input_files: Vec<String>,
    output_files: Vec<String>,
    files: Vec<File>,
    runtime_in_seconds: Option<Number>,
    #[serde(alias = "cores")]
    core_count: Option<f64>,
    memory_in_bytes: Option<Number>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    id: Option<String>,
    name: Option<String>,
    path: Option<String>,
    link: Option<String>,
    size_in_bytes: Number,
}

/// The tasks by the names that a scheme will use, and the size of each file.
type Contents = (IndexMap<String, Record>, HashMap<String, Number>);

pub fn parse(text: &str, reader: &mut Reader) -> Result<Graph, Fault> {
    let Header { schema_version } = json::read(text)?;
    let (records, sizes) = match schema_version.as_str() {
        "1.4" => one_list(json::read::<Instance<_>>(text)?.workflow),
        version if VERSIONS.contains(&version) => two_lists(json::read::<Instance<_>>(text)?.workflow),
        other => Err(format!("WfFormat {} cannot be read, only {}", quoted(other), VERSIONS.join(", "))),
    }
    .map_err(|why| Fault::new(None, why))?;

    let task = |(name, record): (&String, &Record)| match task(name, record) {
        Ok(task) => Ok((name.clone(), task)),
        Err(why) => Err(Fault::new(None, format!("task {}: {why}", quoted(name)))),
    };
    let tasks = records.iter().map(task).try_collect()?;
    let parents = parents(&records, &tasks)?;
    let edges = edges(&records, parents, &sizes, reader).map_err(|why| Fault::new(None, why))?;
    assemble(tasks, edges.into_iter().map(|edge| (edge, None)).collect())
}

/// Version 1.4. Tasks go by their names, unless those repeat.
fn one_list(Tasks { tasks: AtMost(mut records), .. }: Tasks) -> Result<Contents, String> {
    let mut sizes = HashMap::new();
    for record in &mut records {
        for file in record.files.drain(..) {
            let name = file.path.unwrap_or_default() + &file.name.ok_or("a file has no `name`")?;
            if file.link.is_some_and(|link| link.eq_ignore_ascii_case("input")) {
                sizes.entry(name.clone()).or_insert(file.size_in_bytes);
                record.input_files.push(name);
            } else {
                sizes.insert(name.clone(), file.size_in_bytes);
                record.output_files.push(name);
            }
        }
    }
    let by_name = records.iter().map(|record| &record.name).all_unique();
    Ok((keyed(records, if by_name { "name" } else { "id" })?, sizes))
}

/// Version 1.5 and later.
fn two_lists(Workflow { specification, execution }: Workflow) -> Result<Contents, String> {
    let execution = execution.ok_or("the workflow has no `execution`, and so no run times")?;
    let mut records = keyed(specification.tasks.0, "id")?;
    for (id, run) in keyed(execution.tasks.0, "id")? {
        let record =
            records.get_mut(&id).ok_or_else(|| format!("task {} is not in the `specification`", quoted(&id)))?;
        record.runtime_in_seconds = run.runtime_in_seconds;
        record.core_count = run.core_count;
        record.memory_in_bytes = run.memory_in_bytes;
    }
    let size = |file: File| file.id.map(|id| (id, file.size_in_bytes)).ok_or("a file has no `id`");
    Ok((records, specification.files.into_iter().map(size).try_collect()?))
}

fn keyed(records: Vec<Record>, key: &str) -> Result<IndexMap<String, Record>, String> {
    let mut keyed = IndexMap::new();
    for record in records {
        let value = if key == "id" { &record.id } else { &record.name };
        let value = value.clone().ok_or_else(|| format!("task {} of the list has no `{key}`", keyed.len()))?;
        check_name(&value)?;
        if keyed.insert(value.clone(), record).is_some() {
            return Err(format!("the task {} is repeated", quoted(&value)));
        }
    }
    Ok(keyed)
}

fn task(name: &str, record: &Record) -> Result<Task, String> {
    let time = record.runtime_in_seconds.as_ref().ok_or("it has no `runtimeInSeconds`")?;
    let time = weight(&time.to_string()).map_err(|why| format!("`runtimeInSeconds`: {why}"))?;
    let memory = record.memory_in_bytes.as_ref().map(|bytes| attributes::size(&bytes.to_string())).transpose();
    Ok(Task {
        // The count may be fractional, and a task holds whole processors.
        cores: record.core_count.map_or(1, |cores| (cores.ceil() as usize).max(1)),
        memory: memory.map_err(|why| format!("`memoryInBytes`: {why}"))?.unwrap_or(0),
        // An id such as `ID0000001` says nothing without the name.
        label: record.name.clone().filter(|label| !name.contains(label)),
        ..Task::new(vec![time])
    })
}

/// The parents of each task, each with no size so far. Either end may declare an edge.
fn parents(records: &IndexMap<String, Record>, tasks: &IndexMap<String, Task>) -> Result<Vec<Sizes>, Fault> {
    let by_id: HashMap<_, _> =
        records.values().zip(0..).filter_map(|(record, task)| Some((record.id.as_ref()?, task))).collect();
    let mut parents = vec![Sizes::new(); tasks.len()];
    let mut edges = 0;
    for (task, (name, record)) in records.iter().enumerate() {
        let resolve = |other: &String| match tasks.get_index_of(other).or(by_id.get(other).copied()) {
            Some(other) => Ok(other),
            None => find(tasks, other).map_err(|why| Fault::new(None, format!("task {}: {why}", quoted(name)))),
        };
        let up = record.parents.0.iter().map(|parent| Ok((resolve(parent)?, task)));
        for edge in up.chain(record.children.0.iter().map(|child| Ok((task, resolve(child)?)))) {
            let (from, to) = edge?;
            edges += usize::from(parents[to].insert(from, None).is_none());
            if edges > MAX_EDGES {
                return Err(too_many(None, "edges", MAX_EDGES));
            }
        }
    }
    Ok(parents)
}

/// For each parent of a task, the size of the files that pass between them, if there are any.
type Sizes = IndexMap<usize, Option<u64>>;

fn edges(
    records: &IndexMap<String, Record>,
    parents: Vec<Sizes>,
    sizes: &HashMap<String, Number>,
    reader: &mut Reader,
) -> Result<Vec<Edge>, String> {
    let written =
        records.values().zip(0..).flat_map(|(record, task)| record.output_files.iter().map(move |file| (file, task)));
    let writers: HashMap<&String, Vec<usize>> = written.unique().into_group_map();
    let mut edges = Vec::new();
    for (to, ((name, record), mut parents)) in records.iter().zip(parents).enumerate() {
        for file in record.input_files.iter().unique() {
            let Some(writers) = writers.get(file).filter(|writers| writers[..] != [to]) else { continue };
            // One name can have thousands of writers, so go through the shorter list.
            let senders = if writers.len() < parents.len() {
                writers.iter().copied().filter(|writer| parents.contains_key(writer)).collect_vec()
            } else {
                parents.keys().copied().filter(|parent| writers.binary_search(parent).is_ok()).collect_vec()
            };
            let file_of_task = || format!("the file {} of task {}", quoted(file), quoted(name));
            if senders.is_empty() {
                reader.note("parents", || {
                    format!("{} costs nothing, since none of its parents writes it", file_of_task())
                });
                continue;
            }
            let size = sizes.get(file).ok_or_else(|| format!("{} is not among the `files`", file_of_task()))?;
            let size = attributes::size(&size.to_string()).map_err(|why| format!("{}: {why}", file_of_task()))?;
            for sender in senders {
                parents[&sender] = Some(parents[&sender].unwrap_or(0).saturating_add(size));
            }
        }
        for (from, size) in parents {
            let time = size.map(|size| reader.transfers.time(size)).transpose();
            edges.push(Edge {
                from,
                to,
                time: time.map_err(|why| format!("task {}: {why}", quoted(name)))?.unwrap_or(0),
            });
        }
    }
    Ok(edges)
}
