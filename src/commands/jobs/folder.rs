//! A job's folder, on a disk or in an object store. Nothing in it is ever changed in place, and nothing is locked.
//!
//! | Name | Holds |
//! |---|---|
//! | `plan.json` | the [`Plan`] |
//! | `receipts/STAGE/PART.json` | a [`Receipt`], once all that the part wrote would outlast a crash |
//! | `receipts/STAGE.complete` | nothing; it spares workers the listing of that stage's receipts |
//! | `receipts/publishing` | nothing; see [`InBucket`] |
//! | `scratch/STAGE/ARRAY-FILE/` | the pieces of a scratch file |
//! | `finished.json` | what the job came to, once the output is published |

use std::{
    fs,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use itertools::Itertools;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{
    plan::Plan,
    receipt::Receipt,
    status::{StageStatus, Status},
};
use crate::{
    arrays::locate_name,
    base::{
        error::{Error, Result},
        output::{DRAFT_PREFIX, json as pretty},
    },
    input::Document,
    kind::Options,
    storage::{InBucket, InFolder, JobOutput, Location, StagedOutput, Url},
};

const PLAN: &str = "plan.json";
const FINISHED: &str = "finished.json";
const RECEIPTS: &str = "receipts";
const SCRATCH: &str = "scratch";

#[derive(Clone)]
pub struct JobFolder {
    pub top: Location,
    /// Holds the clients of object stores, which all that the job reads and writes share.
    connections: Arc<Document>,
}

impl JobFolder {
    /// A problem may say how to reach an object store.
    pub fn at(written: &Path, problem: Option<&Document>, options: &Options) -> Result<Self> {
        let mut connections =
            problem.map_or_else(|| Document::from_value("job", &json!({})), |problem| Ok(problem.variant()))?;
        connections.interrupt = options.interrupt.clone();
        if written.to_str().is_some_and(Url::names_a_web_server) {
            return Err(Error::Input("a web server is only read: keep a job in a folder, or in a bucket".into()));
        }
        Ok(Self { top: locate_name(&connections, "job", written)?, connections: connections.into() })
    }

    /// A document with these fields, whose messages name this folder.
    pub fn document(&self, fields: &impl Serialize) -> Result<Document> {
        let mut document = Document::from_value(&self.top.display().to_string(), fields)?;
        (document.clients, document.interrupt) = (self.connections.clients.clone(), self.connections.interrupt.clone());
        Ok(document)
    }

    pub fn refuse(&self, why: impl std::fmt::Display) -> Error {
        Error::Input(format!("{}: {why}", self.top.display()))
    }

    /// Its name from anywhere, with no link in it. It need not exist yet.
    pub fn absolute(&self) -> Result<PathBuf> {
        let Some(path) = self.top.local() else { return Ok(self.top.to_path_buf()) };
        let path = std::path::absolute(path).map_err(|cause| self.refuse(cause))?;
        let existing = path.ancestors().find_map(|above| Some((above, above.canonicalize().ok()?)));
        let (written, real) = existing.ok_or_else(|| self.refuse("there is no such folder"))?;
        let rest = path.strip_prefix(written).expect("it is an ancestor");
        if !real.is_dir() || rest.components().any(|part| part == Component::ParentDir) {
            return Err(self.refuse("this cannot be a folder"));
        }
        Ok(real.components().chain(rest.components()).collect())
    }

    /// How the plan names a local path: from this folder if that is local too, so that both can move together.
    pub fn name_of(&self, absolute: &Path) -> Result<PathBuf> {
        Ok(if self.top.is_remote() { absolute.into() } else { relative(&self.absolute()?, absolute) })
    }

    /// The reverse of [`Self::name_of`].
    pub fn resolve(&self, name: &Path) -> Result<PathBuf> {
        let mut path = self.absolute()?;
        for part in name.components() {
            match part {
                Component::ParentDir => _ = path.pop(),
                name => path.push(name),
            }
        }
        Ok(path)
    }

    pub fn plan_if_any(&self) -> Result<Option<Plan>> {
        self.absolute()?;
        let file = self.top.join(PLAN);
        let parse =
            |text: Vec<u8>| Plan::from_text(&text).map_err(|why| Error::Input(format!("{}: {why}", file.display())));
        file.read()?.map(parse).transpose()
    }

    pub fn plan(&self) -> Result<Plan> {
        self.plan_if_any()?.ok_or_else(|| self.refuse("there is no job here; `outcore job new` makes one"))
    }

    /// Refuses a folder that holds anything but a job, since a job removes what it takes for its own.
    pub fn check_free(&self) -> Result<()> {
        let listed = self.top.list(&mut |found| match found.key.starts_with(DRAFT_PREFIX) {
            true => Ok(()),
            false => Err(self.refuse(format!("a new job needs an empty folder, and this holds {}", found.key))),
        });
        // Another process may have just made the same job.
        listed.or_else(|refusal| self.plan_if_any()?.map(drop).ok_or(refusal))
    }

    /// Returns whether this was the first.
    pub fn put_plan(&self, plan: &Plan) -> Result<bool> {
        self.top.join(PLAN).put_if_absent(plan.to_text().as_bytes())
    }

    fn receipt_file(&self, stage: usize, part: u64) -> Location {
        self.top.join(format!("{RECEIPTS}/{stage}/{part}.json"))
    }

    pub fn receipt(&self, stage: usize, part: u64) -> Result<Option<Receipt>> {
        read(&self.receipt_file(stage, part))
    }

    pub fn put_receipt(&self, stage: usize, part: u64, receipt: &Receipt) -> Result<()> {
        self.receipt_file(stage, part).put(pretty(receipt).as_bytes())
    }

    pub fn finished(&self) -> Result<Option<Receipt>> {
        read(&self.top.join(FINISHED))
    }

    pub fn put_finished(&self, totals: &Receipt) -> Result<()> {
        self.top.join(FINISHED).put(pretty(totals).as_bytes())
    }

    /// The receipt is read first, since finishing writes `finished.json` before it removes the receipts.
    pub fn is_done(&self, stage: usize, part: u64) -> Result<bool> {
        Ok(self.receipt(stage, part)?.is_some() || self.finished()?.is_some())
    }

    fn missing(&self, plan: &Plan, stage: usize) -> Result<Vec<u64>> {
        let mut is_done = vec![false; plan.stages[stage].parts as usize];
        self.top.join(format!("{RECEIPTS}/{stage}")).list(&mut |found| {
            let part = found.key.strip_suffix(".json").and_then(|part| part.parse::<usize>().ok());
            part.and_then(|part| is_done.get_mut(part)).into_iter().for_each(|is_done| *is_done = true);
            Ok(())
        })?;
        Ok(is_done.into_iter().positions(|is_done| !is_done).map(|part| part as u64).collect())
    }

    pub fn status(&self, plan: &Plan) -> Result<Status> {
        let mut missing: Vec<_> = (0..plan.stages.len()).map(|stage| self.missing(plan, stage)).try_collect()?;
        let finished = self.finished()?.is_some();
        if finished {
            missing.iter_mut().for_each(Vec::clear);
        }
        let stages = plan.stages.iter().zip(&missing);
        let stages =
            stages.map(|(stage, missing)| StageStatus { parts: stage.parts, done: stage.parts - missing.len() as u64 });
        Ok(Status { stages: stages.collect(), finished, missing })
    }

    /// Refuses to go past a stage that has parts left.
    pub fn check_complete(&self, plan: &Plan, stage: usize) -> Result<()> {
        let mark = self.top.join(format!("{RECEIPTS}/{stage}.complete"));
        if mark.read()?.is_some() {
            return Ok(());
        }
        match self.missing(plan, stage)?[..] {
            [] => mark.put(b""),
            ref missing => Err(self.unfinished(plan, stage, missing)),
        }
    }

    pub fn unfinished(&self, plan: &Plan, stage: usize, missing: &[u64]) -> Error {
        let (left, parts) = (missing.len(), plan.stages[stage].parts);
        self.refuse(format!(
            "stage {stage} is unfinished: it lacks {left} of its {parts} parts, the first being {}",
            missing[0]
        ))
    }

    pub fn scratch(&self, stage: usize, array: usize, file: usize) -> Location {
        self.top.join(format!("{SCRATCH}/{stage}/{array}-{file}"))
    }

    /// A local folder in which a part writes its pieces of scratch.
    pub fn scratch_draft(&self) -> Result<StagedOutput> {
        let folder = self.top.local().map_or_else(std::env::temp_dir, |top| top.join(SCRATCH));
        fs::create_dir_all(&folder).map_err(|cause| Error::io(&folder, cause))?;
        StagedOutput::begin(&folder)
    }

    pub fn output(&self, plan: &Plan) -> Result<Box<dyn JobOutput>> {
        let settings = self.document(&json!({"storage": plan.problem.get("storage")}))?;
        let output = locate_name(&settings, "output", &plan.unfinished_output)?;
        if !output.is_remote() {
            return Ok(Box::new(InFolder { folder: self.resolve(&output)? }));
        }
        let token = format!("an unfinished job of outcore, {}\n", plan.id);
        Ok(Box::new(InBucket { output, token, publishing: self.top.join(format!("{RECEIPTS}/publishing")) }))
    }

    /// Removes all but the plan and the record of the job's end.
    pub fn clear(&self, plan: &Plan) -> Result<()> {
        [RECEIPTS, SCRATCH].into_iter().try_for_each(|name| self.top.join(name).delete_all())?;
        self.output(plan)?.remove()?;
        // What a kill left of a small file that was being put.
        self.top.list(&mut |found| {
            if found.key.starts_with(DRAFT_PREFIX) { self.top.join(found.key).delete() } else { Ok(()) }
        })
    }
}

fn read<T: DeserializeOwned>(file: &Location) -> Result<Option<T>> {
    let parse =
        |text: Vec<u8>| serde_json::from_slice(&text).map_err(|why| Error::Input(format!("{}: {why}", file.display())));
    file.read()?.map(parse).transpose()
}

/// The way from one folder to a path. Both are absolute, and have no links.
fn relative(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(to.components().skip(shared)).collect()
}
