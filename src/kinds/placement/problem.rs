//! The facts that solver and replay share: the problem and the scheme.

use std::sync::OnceLock;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::graph::Graph;
use crate::{
    base::{error::Result, format::plural, metrics::Metrics},
    input::{Document, Seconds},
};

pub const MAX_PROCESSORS: u64 = 1024;
/// The cores of all tasks together. A scheme names a task once for each.
pub const MAX_TOTAL_CORES: usize = 200_000;

/// A task graph and the processors that run it.
#[derive(Clone, Debug)]
pub struct Problem {
    pub graph: Graph,
    /// The machine of each processor, in rising order.
    pub machine_of: Vec<usize>,
    /// The bytes of each machine.
    pub memory: u64,
    /// The fields as they were given, with the defaults filled in.
    pub written: serde_json::Value,
    /// The values of a graph file that were ignored.
    pub notes: Vec<String>,
    /// The makespan of each baseline, once it has been worked out.
    pub baseline_scores: OnceLock<Metrics>,
}

impl Problem {
    pub fn processors(&self) -> usize {
        self.machine_of.len()
    }

    pub fn machines(&self) -> usize {
        self.machine_of.last().map_or(0, |last| last + 1)
    }

    pub fn names_memory(&self) -> bool {
        self.graph.tasks.values().any(|task| task.memory > 0)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Scheme {
    /// The tasks of each processor, in order. A task is listed once for each of its cores. Processors past the end of
    /// the list are idle.
    pub order: Vec<Vec<String>>,
    /// A task without a start begins as early as it can.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub start: IndexMap<String, Seconds>,
}

impl Scheme {
    /// Refuses a task or a processor that the problem does not have.
    pub fn admit(&self, problem: &Problem, document: &Document) -> Result<()> {
        if self.order.len() > problem.processors() {
            let processors = plural(problem.processors() as u64, "processor");
            return Err(document.error("scheme.order", format!("{} lists for {processors}", self.order.len())));
        }
        for (processor, names) in self.order.iter().enumerate() {
            for (place, name) in names.iter().enumerate() {
                let refuse = |why| document.error(&format!("scheme.order.{processor}.{place}"), why);
                problem.graph.find(name).map_err(refuse)?;
            }
        }
        for name in self.start.keys() {
            problem.graph.find(name).map_err(|why| document.error_at(&["scheme", "start", name], why))?;
        }
        Ok(())
    }
}
