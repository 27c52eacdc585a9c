//! Reads a problem as a job: one with `workers`, or one that a job's command asks for.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Job;
use crate::{
    base::error::{Error, Result},
    commands::{AnyProblem, kinds::JOB, problem::Loaded},
    engine::program::Program,
    input::{Count, Document},
    kind::{Options, RunOptions},
    report::{Frontier, Outcome, Subject},
};

const WORKERS: &str = "workers";
const MAX_WORKERS: u64 = 100_000;

/// How a kind reads a problem for one process.
type ReadAlone = Arc<dyn Fn(&Document) -> Result<Box<dyn AnyProblem>> + Send + Sync>;

/// Marks a document whose problem is to be a job, even without `workers`.
struct AsJob;

pub(super) fn as_job(document: &Document) -> Document {
    let mut marked = document.same_problem();
    marked.supply(WORKERS, AsJob);
    marked
}

pub fn is_wanted(document: &Document) -> bool {
    document.raw(WORKERS).is_some() || document.supplied::<AsJob>(WORKERS).is_some()
}

pub fn with_workers(mut schema: Value) -> Value {
    schema["properties"][WORKERS] = json!({
        "description": "How many workers share the job. `memory` and `cores` are each worker's. Default: 1.",
        "type": "integer",
        "minimum": 1,
        "maximum": MAX_WORKERS,
    });
    schema
}

pub fn load(document: &Document, read_alone: ReadAlone) -> Result<Box<dyn AnyProblem>> {
    let mut document = document.same_problem();
    document.supply(WORKERS, read_alone);
    Ok(Box::new(WithWorkers { job: Loaded::read(&document, &JOB)?, document }))
}

fn alone(document: &Document) -> Result<Box<dyn AnyProblem>> {
    let read_alone = document.supplied::<ReadAlone>(WORKERS).expect("`load` has supplied it");
    let mut own = document.same_problem();
    own.take(WORKERS);
    read_alone(&own)
}

pub(super) fn read(document: &Document) -> Result<Job> {
    let workers = document.field::<Option<Count<1, MAX_WORKERS>>>(WORKERS)?.map_or(1, |count| count.0);
    let arrays = alone(document)?.arrays().expect("only a kind with arrays is read as a job");
    let is_one_file = |job: &crate::arrays::ArrayJob| job.planned().is_one_file() && job.output.is_named();
    if workers > 1 && arrays.members.iter().any(|member| is_one_file(member.array.job())) {
        return Err(document.error("output", "several workers need a Zarr output: end its name in .zarr"));
    }
    Ok(Job { workers, arrays })
}

struct WithWorkers {
    job: Loaded<Job>,
    document: Document,
}

impl AnyProblem for WithWorkers {
    fn subject(&self) -> Subject {
        self.job.subject()
    }

    fn solve(&self, options: &Options) -> Result<Outcome> {
        self.job.solve(options)
    }

    fn verify(&self, scheme: &Document, options: &Options) -> Result<Outcome> {
        self.job.verify(scheme, options)
    }

    /// Without a job's folder there is nothing for workers to share.
    fn run(&self, scheme: Option<&Document>, options: &Options, run: &RunOptions) -> Result<Outcome> {
        let mut outcome = alone(&self.document)?.run(scheme, options, run)?;
        if self.job.problem().workers > 1 {
            outcome.notes.push("this was a plain run by one process; `job new` makes a job for `workers`".into());
        }
        Ok(outcome)
    }

    fn frontier(&self, _points: usize, _options: &Options) -> Result<Frontier> {
        Err(self.document.error(WORKERS, "`frontier` is for one process; for a job, `vary` the memory in a `batch`"))
    }

    fn program(&self) -> Result<Program> {
        Err(Error::Input(format!("`{}` has no integer program to export", self.subject().kind)))
    }

    fn job(&self) -> Option<&Job> {
        Some(self.job.problem())
    }
}
