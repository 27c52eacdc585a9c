//! The facts that solver and replay share: the problem, in whole slices, and the scheme.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{
    base::{
        error::Result,
        exact::{Exact, approx},
        format::duration,
    },
    input::{Document, Seconds, alternatives},
};

pub const MAX_PROCESSORS: u64 = 10_000_000;
pub const MAX_JOBS: usize = 50_000;
/// The objective's metric.
pub const RESPONSE: &str = "response_seconds";

/// A machine, its rules and its jobs.
#[derive(Clone, Debug)]
pub struct Problem {
    pub processors: u64,
    pub slice: Seconds,
    pub swap: u64,
    pub max_workload: Option<u64>,
    pub classes: IndexMap<String, Class>,
    /// In file order, which numbers them. There is at least one.
    pub jobs: IndexMap<String, Job>,
    /// What was left out of a trace.
    pub notes: Vec<String>,
    /// The fields as they were given, with the defaults filled in.
    pub written: serde_json::Value,
}

#[derive(Clone, Debug)]
pub struct Class {
    /// In thousandths.
    pub weight: u64,
    pub preempt: bool,
    /// In slices for each processor of a job, and not yet rounded.
    pub do_not_disturb: Exact,
    pub max_wait: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub processors: u64,
    pub time: u64,
    pub submit: u64,
    pub class: usize,
}

impl Problem {
    pub fn name(&self, job: usize) -> &str {
        self.jobs.get_index(job).expect("a job's number").0
    }

    /// A number of slices as a time in words.
    pub fn duration(&self, slices: u64) -> String {
        duration(slices as f64 * approx(&self.slice.0))
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Scheme {
    /// Each job's runs, as [start, end) in slices.
    pub runs: IndexMap<String, Vec<[u64; 2]>>,
}

impl Scheme {
    /// Refuses a job that the problem does not have, and a run that goes backward.
    pub fn admit(&self, problem: &Problem, document: &Document) -> Result<()> {
        for (name, runs) in &self.runs {
            let refuse = |why: String| Err(document.error_at(&["scheme", "runs", name], why));
            if !problem.jobs.contains_key(name) {
                return refuse(unknown(["job", "jobs"], name, &problem.jobs));
            }
            if let Some([start, end]) = runs.iter().find(|[start, end]| end < start) {
                return refuse(format!("the run [{start}, {end}] ends before it starts: write [start, end]"));
            }
        }
        Ok(())
    }

    /// A job's runs, in order of their starts.
    pub fn runs_of(&self, name: &str) -> Vec<[u64; 2]> {
        let mut runs = self.runs.get(name).cloned().unwrap_or_default();
        runs.sort_unstable();
        runs
    }
}

/// The message for a name that is not among the `known`.
pub fn unknown<T>([what, plural]: [&str; 2], name: &str, known: &IndexMap<String, T>) -> String {
    let names: Vec<_> = known.keys().map(String::as_str).collect();
    format!("there is no {what} `{name}`; {}", alternatives(name, plural, &names))
}
