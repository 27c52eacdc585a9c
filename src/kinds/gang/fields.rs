//! A problem file's fields, and their validation.

use std::collections::HashMap;

use indexmap::IndexMap;
use num_traits::ToPrimitive;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    problem::{Class, Job, MAX_JOBS, MAX_PROCESSORS, Problem, unknown},
    swf::{self, Trace},
};
use crate::{
    base::{
        error::{Error, Result},
        exact::{Exact, ratio, whole},
    },
    input::{
        Count, Decimal, Document, Seconds,
        cluster::{Cluster, DEFAULT_MACHINE},
    },
};

const MAX_SLICES: u64 = 4_000_000_000;
const MAX_CLASSES: usize = 256;
const MAX_WEIGHT: u64 = 10_000;
const WEIGHT_STEPS: u64 = 1000;
const DEFAULT_CLASS: &str = "default";

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    /// The size of the machine. With a `trace`, by default that of its header.
    processors: Option<Count<1, MAX_PROCESSORS>>,
    /// The scheduler's unit of time. Other times are rounded to it.
    slice: Seconds,
    /// The time to move a job out, and again to move it in.
    #[serde(default = "no_time")]
    swap: Seconds,
    /// The most processors that the jobs which have started and not ended may need.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_workload: Option<Count<1, { u64::MAX }>>,
    /// Each class's name, with its weight and its rules.
    #[serde(default)]
    classes: IndexMap<String, ClassField>,
    /// Each job's name, with what it needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    jobs: Option<IndexMap<String, JobField>>,
    /// A file in the Standard Workload Format, in place of `jobs`.
    #[serde(skip_serializing_if = "Option::is_none")]
    trace: Option<String>,
    #[serde(default)]
    objective: Goal,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Goal {
    /// The mean time from a job's submission to its end, weighted by class.
    #[default]
    Response,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ClassField {
    /// What the response of its jobs counts for.
    weight: Decimal,
    /// Whether its jobs may be moved out.
    preempt: bool,
    /// How long a job works before it may be moved out, for each of its processors.
    do_not_disturb: Seconds,
    /// The longest time from a job's submission to its first start.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_wait: Option<Seconds>,
    /// The numbers of a trace's queues that belong to the class.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    queues: Vec<u64>,
}

impl Default for ClassField {
    fn default() -> Self {
        Self { weight: Decimal(whole(1)), preempt: true, do_not_disturb: no_time(), max_wait: None, queues: Vec::new() }
    }
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct JobField {
    /// How many it needs, all at once.
    processors: Count<1, MAX_PROCESSORS>,
    /// How long it runs if nothing disturbs it.
    time: Seconds,
    /// When it is submitted.
    #[serde(default = "no_time")]
    submit: Seconds,
    /// One of `classes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("type" = ["string", "number"]))]
    class: Option<String>,
}

fn no_time() -> Seconds {
    Seconds(whole(0))
}

pub fn read(document: &Document) -> Result<Problem> {
    let mut fields: Fields = document.fields()?;
    // No figure of it is used, but a wrong name should not pass.
    document.machine::<Cluster>(DEFAULT_MACHINE)?;
    if !(ratio(1, 1_000_000)..=whole(1_000_000)).contains(&fields.slice.0) {
        return Err(document.error("slice", "must be from 1 µs to 1e6 s"));
    }
    let classes = fields.classes(document)?;
    let queues = fields.class_of_each_queue(document)?;
    let trace = match (&fields.jobs, &fields.trace) {
        (Some(_), Some(_)) => return Err(document.error("trace", "give either `jobs` or `trace`")),
        (None, None) => return Err(document.error_at::<&str>(&[], "the key `jobs` or `trace` is missing")),
        (_, path) => path.as_ref().map(|path| swf::open(&document.input_path(path))).transpose()?,
    };
    let processors = fields.machine_size(trace.as_ref(), document)?;
    fields.processors = Some(Count(processors));

    let mut problem = Problem {
        processors,
        swap: whole_slices(&fields.swap, &fields.slice).map_err(|why| document.error("swap", why))?,
        slice: fields.slice.clone(),
        max_workload: fields.max_workload.map(|most| most.0),
        classes,
        jobs: IndexMap::new(),
        notes: Vec::new(),
        written: serde_json::json!(fields),
    };
    if let Some(jobs) = &fields.jobs {
        add_listed(&mut problem, jobs, document)?;
    }
    if let Some(trace) = trace {
        add_traced(&mut problem, trace, &queues)?;
    }
    Ok(problem)
}

impl Fields {
    fn machine_size(&self, trace: Option<&Trace>, document: &Document) -> Result<u64> {
        let refuse = |why: String| Err(document.error_at::<&str>(&[], format!("the key `processors` is missing{why}")));
        match (self.processors, trace.map(|trace| trace.processors)) {
            (Some(Count(processors)), _) | (_, Some(Some(processors @ ..=MAX_PROCESSORS))) => Ok(processors),
            (_, Some(Some(more))) => refuse(format!(", and the trace's {more} are past the limit of {MAX_PROCESSORS}")),
            (_, Some(None)) => refuse(", and the trace's header has no `MaxProcs` or `MaxNodes`".into()),
            (_, None) => refuse(String::new()),
        }
    }

    /// The listed classes in their order, and the default one.
    fn classes(&self, document: &Document) -> Result<IndexMap<String, Class>> {
        if self.classes.len() > MAX_CLASSES {
            return Err(document.error("classes", format!("there are more than the limit of {MAX_CLASSES}")));
        }
        let default = ClassField::default();
        let unlisted = (!self.classes.contains_key(DEFAULT_CLASS)).then_some((DEFAULT_CLASS, &default));
        let mut classes = IndexMap::new();
        for (name, field) in self.classes.iter().map(|(name, field)| (name.as_str(), field)).chain(unlisted) {
            let steps = &field.weight.0 * whole(WEIGHT_STEPS);
            if !steps.is_integer() || field.weight.is_zero() || field.weight.0 > whole(MAX_WEIGHT) {
                let why = format!("must be from 0.001 to {MAX_WEIGHT}, in steps of 0.001");
                return Err(document.error_at(&["classes", name, "weight"], why));
            }
            let class = Class {
                weight: rounded_down(&steps),
                preempt: field.preempt,
                do_not_disturb: &field.do_not_disturb.0 / &self.slice.0,
                max_wait: field.max_wait.as_ref().map(|wait| rounded_down(&(&wait.0 / &self.slice.0))),
            };
            classes.insert(name.to_owned(), class);
        }
        Ok(classes)
    }

    fn class_of_each_queue(&self, document: &Document) -> Result<HashMap<u64, usize>> {
        let mut classes = HashMap::new();
        for (class, (name, field)) in self.classes.iter().enumerate() {
            for &queue in &field.queues {
                if let Some(other) = classes.insert(queue, class).filter(|&other| other != class) {
                    let why = format!("queue {queue} already belongs to `{}`", self.classes.keys()[other]);
                    return Err(document.error_at(&["classes", name, "queues"], why));
                }
            }
        }
        Ok(classes)
    }
}

fn add_listed(problem: &mut Problem, jobs: &IndexMap<String, JobField>, document: &Document) -> Result<()> {
    if !(1..=MAX_JOBS).contains(&jobs.len()) {
        return Err(document.error("jobs", format!("there must be 1 to {MAX_JOBS} jobs, not {}", jobs.len())));
    }
    for (name, field) in jobs {
        let refuse = |(key, why): Fault| document.error_at(&["jobs", name, key], why);
        let class = field.class.as_deref().unwrap_or(DEFAULT_CLASS);
        let Some(class) = problem.classes.get_index_of(class) else {
            return Err(refuse(("class", unknown(["class", "classes"], class, &problem.classes))));
        };
        let job = job(problem, field.processors.0, &field.time, &field.submit, class).map_err(refuse)?;
        problem.jobs.insert(name.clone(), job);
    }
    Ok(())
}

fn add_traced(problem: &mut Problem, trace: Trace, queues: &HashMap<u64, usize>) -> Result<()> {
    let default = problem.classes.get_index_of(DEFAULT_CLASS).expect("there is always a default class");
    for traced in &trace.jobs {
        let class = traced.queue.and_then(|queue| queues.get(&queue).copied()).unwrap_or(default);
        let refuse = |(key, why): Fault| {
            Error::Input(format!("{}:{}: job {}: {key}: {why}", trace.name, traced.line, traced.number))
        };
        let job = job(problem, traced.processors, &traced.time, &traced.submit, class).map_err(refuse)?;
        problem.jobs.insert(traced.number.to_string(), job);
    }
    problem.notes = trace.notes;
    for (class, name) in problem.classes.keys().enumerate() {
        if class != default && problem.jobs.values().all(|job| job.class != class) {
            problem.notes.push(format!("No job of the trace is in the `queues` of the class `{name}`."));
        }
    }
    Ok(())
}

/// The key of a job that is wrong, and why.
type Fault = (&'static str, String);

fn job(problem: &Problem, processors: u64, time: &Seconds, submit: &Seconds, class: usize) -> Result<Job, Fault> {
    if processors > problem.processors {
        let why = format!("the job needs {processors}, and the machine has only {}", problem.processors);
        return Err(("processors", why));
    }
    if time.is_zero() {
        return Err(("time", "must be more than 0".into()));
    }
    let slices = |key, time| whole_slices(time, &problem.slice).map_err(|why| (key, why));
    Ok(Job { processors, time: slices("time", time)?, submit: slices("submit", submit)?, class })
}

/// Rounds up.
fn whole_slices(time: &Seconds, slice: &Seconds) -> Result<u64, String> {
    match rounded_down(&(&time.0 / &slice.0).ceil()) {
        slices @ ..=MAX_SLICES => Ok(slices),
        slices => Err(format!("{slices} slices are past the limit of {MAX_SLICES}: use a longer `slice`")),
    }
}

fn rounded_down(value: &Exact) -> u64 {
    value.to_integer().to_u64().expect("the longest time is 1e18 of the shortest slice")
}
