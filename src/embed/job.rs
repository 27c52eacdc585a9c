//! The calls that a job takes, whose parts an executor of the caller's hands out.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Reply;
use crate::{
    arrays::default_memory,
    base::{error::Result, threads},
    commands::jobs,
    input::{Document, Seconds},
    kind::Options,
    report::Outcome,
};

/// What an executor has, for each field that the problem leaves out.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Defaults {
    workers: Option<u64>,
    memory: Option<u64>,
    cores: Option<u64>,
}

impl Defaults {
    /// A job that exists keeps its own, so that it can go on with another executor or none. They change no value.
    pub fn fill_in(&self, document: &mut Document, job: Option<&Path>) -> Result<()> {
        let text = |number: u64| Value::from(number.to_string());
        let own = [
            ("workers", self.workers.map(text)),
            ("memory", self.memory.map(text)),
            ("machine", self.cores.map(|cores| json!({"cores": text(cores)}))),
        ];
        let plan = job.map(|folder| jobs::plan_in(folder, document)).transpose()?.flatten();
        for (key, value) in own {
            if let Some(value) = plan.as_ref().map_or(value, |plan| plan.problem.get(key).cloned()) {
                document.fields_mut().entry(key).or_insert(value);
            }
        }
        Ok(())
    }
}

/// This host's cores, and the cap that a problem has if it gives none.
pub fn host() -> (usize, u64) {
    (threads::host_cores(), default_memory())
}

/// Does what is left of a job. Its measured time includes `worked`, which the executor took.
pub fn run(request: &jobs::Request, options: &Options, worked: Option<Seconds>) -> Result<Outcome> {
    let mut outcome = jobs::run(request, options)?;
    if let (Some(measured), Some(Seconds(worked))) = (&mut outcome.measured, worked) {
        let own = measured.get("seconds").expect("a run is timed");
        *measured = measured.clone().with("seconds", own + worked);
    }
    Ok(outcome)
}

/// The parts of each stage that are not done, and how many workers the plan is for.
pub fn status(folder: &Path, document: &Document) -> Result<Reply> {
    let workers = jobs::plan_in(folder, document)?.map(|plan| plan.workers);
    Ok(Reply::bare(&json!({"missing": jobs::status(folder, Some(document))?.missing, "workers": workers})))
}
