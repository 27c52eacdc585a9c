//! One array's problem, whatever its kind. Its schemes pass as JSON, so that jobs are written, and compiled, once.

use serde_json::{Value, json};

use super::{Divisible, Grid, replay::Walk};
use crate::{
    arrays::{ArrayJob, ArrayKind, Run, execute::Assignment},
    base::{
        budget::Budget,
        error::Result,
        metrics::{Claim, Metrics},
    },
    engine::Answer,
    input::Document,
    kind::{Execution, Kind, Verified},
    report::Line,
    sim::{Halt, Log},
};

/// Each scheme must have come from [`Self::search`] or [`Self::read_scheme`].
pub trait AnyArray: Send + Sync {
    fn job(&self) -> &ArrayJob;
    fn with_memory(&self, bytes: u64) -> Box<dyn AnyArray>;
    fn easier_to_cut(&self, scheme: &Value) -> Option<Box<dyn AnyArray>>;
    fn with_more_parts(&self, scheme: &Value, parts: u64) -> Vec<Value>;
    fn search(&self, budget: &Budget) -> Result<Answer<Value>>;
    fn read_scheme(&self, file: &Document) -> Result<Value>;
    fn claim(&self, scheme: &Value) -> Claim;
    fn describe(&self, scheme: &Value, metrics: &Metrics) -> Vec<Line>;
    fn grids(&self, scheme: &Value) -> Vec<Grid>;
    fn replay_parts(&self, scheme: &Value, parts: &Walk, log: &mut Log) -> Result<Metrics, Halt>;
    /// The scheme must be that of a job's plan.
    fn execute_part(&self, scheme: &Value, assignment: &Assignment, budget: &Budget) -> Result<Execution>;
}

fn typed<K: Kind>(scheme: &Value) -> K::Scheme {
    serde_json::from_value(scheme.clone()).expect("it was made from a scheme of this kind")
}

impl<K: Divisible> AnyArray for K {
    fn job(&self) -> &ArrayJob {
        ArrayKind::job(self)
    }

    fn with_memory(&self, bytes: u64) -> Box<dyn AnyArray> {
        Box::new(crate::kind::MemoryCapped::with_memory(self, bytes))
    }

    fn easier_to_cut(&self, scheme: &Value) -> Option<Box<dyn AnyArray>> {
        Some(Box::new(Divisible::easier_to_cut(self, &typed::<K>(scheme))?))
    }

    fn with_more_parts(&self, scheme: &Value, parts: u64) -> Vec<Value> {
        Divisible::with_more_parts(self, &typed::<K>(scheme), parts).iter().map(|scheme| json!(scheme)).collect()
    }

    fn search(&self, budget: &Budget) -> Result<Answer<Value>> {
        Ok(Kind::search(self, budget)?.map(|scheme| json!(scheme)))
    }

    fn read_scheme(&self, file: &Document) -> Result<Value> {
        Kind::read_scheme(self, file).map(|scheme| json!(scheme))
    }

    fn claim(&self, scheme: &Value) -> Claim {
        Kind::claim(self, &typed::<K>(scheme))
    }

    fn describe(&self, scheme: &Value, metrics: &Metrics) -> Vec<Line> {
        Kind::describe(self, &typed::<K>(scheme), metrics)
    }

    fn grids(&self, scheme: &Value) -> Vec<Grid> {
        Divisible::grids(self, &typed::<K>(scheme))
    }

    fn replay_parts(&self, scheme: &Value, parts: &Walk, log: &mut Log) -> Result<Metrics, Halt> {
        Divisible::replay_parts(self, &typed::<K>(scheme), parts, log)
    }

    fn execute_part(&self, scheme: &Value, assignment: &Assignment, budget: &Budget) -> Result<Execution> {
        K::execute(Verified::by_job_plan(self, &typed::<K>(scheme)), Run::Part(assignment), budget)
    }
}
