//! `plan.json`: all that a worker needs to know of a job. It is a stored format, which `docs/jobs.md` describes.

use std::path::PathBuf;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::Job;
use crate::{
    base::{
        budget::Budget,
        error::{Error, Result},
        output::json as pretty,
    },
    input::Document,
    storage::Fingerprint,
};

pub const VERSION: u64 = 1;
const CHECKSUM: &str = "checksum";
/// Before each part, a worker looks at every file of an input only if it has no more than this.
const FEW_FILES: u64 = 2_000;

#[derive(Clone, Deserialize, Serialize)]
pub struct Plan {
    pub version: u64,
    /// Tells its unfinished output from any other.
    pub id: String,
    /// The problem as it was written.
    pub problem: Map<String, Value>,
    /// Fields to lay over it, whose values might otherwise differ from one machine to the next.
    pub pinned: Map<String, Value>,
    /// What the problem's paths are relative to.
    pub problem_folder: PathBuf,
    /// Where the output is built: a hidden folder or, in a bucket, its own URL.
    pub unfinished_output: PathBuf,
    pub force: bool,
    pub inputs: IndexMap<String, Input>,
    pub scheme: Value,
    pub workers: u64,
    pub memory_bytes: u64,
    pub cores: u64,
    pub stages: Vec<Stage>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Input {
    outline: String,
    #[serde(flatten)]
    fingerprint: Fingerprint,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Stage {
    pub parts: u64,
    pub longest_part_seconds: f64,
}

/// How closely to look at the inputs.
#[derive(Clone, Copy, PartialEq)]
pub enum Scrutiny {
    Quick,
    EveryFile,
}

impl Plan {
    pub fn to_text(&self) -> String {
        let mut fields = json!(self);
        fields[CHECKSUM] = checksum(&fields).into();
        pretty(&fields)
    }

    /// Only a plan that passed its replay is ever written, so one with the right checksum is safe to run.
    pub fn from_text(text: &[u8]) -> Result<Self, String> {
        let mut fields: Map<String, Value> = serde_json::from_slice(text).map_err(|cause| cause.to_string())?;
        match fields.get("version") {
            Some(version) if *version == VERSION => {}
            Some(version) => return Err(format!("this release reads jobs of version {VERSION}, not {version}")),
            None => return Err("this is not a job's plan".into()),
        }
        let (written, fields) = (fields.shift_remove(CHECKSUM), Value::Object(fields));
        if written != Some(checksum(&fields).into()) {
            return Err("the plan has been changed since it was replayed; start the job anew".into());
        }
        serde_json::from_value(fields).map_err(|cause| cause.to_string())
    }

    /// The first key at the top in which a problem differs from the plan's.
    pub fn first_difference<'a>(&'a self, problem: &'a Map<String, Value>) -> Option<&'a String> {
        self.problem.keys().chain(problem.keys()).find(|&key| self.problem.get(key) != problem.get(key))
    }

    pub fn check_inputs(&self, job: &Job, problem: &Document, scrutiny: Scrutiny, budget: &Budget) -> Result<()> {
        for member in &job.arrays.members {
            for source in member.array.job().sources()? {
                let is_same = match self.inputs.get(&member.about(&source.key)) {
                    Some(input) if input.outline != source.outline() => false,
                    Some(input)
                        if scrutiny == Scrutiny::Quick
                            && input.fingerprint.files + source.remote_objects() > FEW_FILES =>
                    {
                        true
                    }
                    Some(input) => input.fingerprint == source.fingerprint(problem, budget)?,
                    None => false,
                };
                if !is_same {
                    let why = "this input has changed since the job was planned; start the job anew";
                    return Err(Error::Input(member.about(&format!("{}: {why}", source.path.display()))));
                }
            }
        }
        Ok(())
    }
}

pub fn record_inputs(job: &Job, problem: &Document, budget: &Budget) -> Result<IndexMap<String, Input>> {
    let mut inputs = IndexMap::new();
    for member in &job.arrays.members {
        for source in member.array.job().sources()? {
            let input = Input { outline: source.outline(), fingerprint: source.fingerprint(problem, budget)? };
            inputs.insert(member.about(&source.key), input);
        }
    }
    Ok(inputs)
}

fn checksum(fields: &Value) -> String {
    format!("{:02x}", Sha256::digest(fields.to_string()).iter().format(""))
}
