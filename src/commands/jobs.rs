//! Jobs: runs that go on after a kill, and runs that many workers share. `docs/jobs.md` describes them.
//!
//! A [`Job`] is a kind itself, so `solve`, `verify` and `batch` work on a problem with `workers` as on any other. Its
//! plan goes into a [`folder`], from which any process can do a part, or finish the job.

mod finish;
mod folder;
mod kind;
mod load;
mod members;
mod open;
mod plan;
mod receipt;
mod schedule;
mod slurm;
mod start;
mod status;
#[cfg(test)]
mod tests;
mod work;

use std::{path::Path, time::Instant};

pub use finish::Finished;
use folder::JobFolder;
pub use kind::Job;
pub use load::{is_wanted, load, with_workers};
pub use members::{Arrays, Member};
use open::OpenJob;
pub use status::Status;
pub use work::Worked;

use super::AnyProblem;
use crate::{
    base::{error::Result, exact::seconds_since},
    input::Document,
    kind::Options,
    report::Outcome,
};

/// Loads a problem, with whatever the caller has to supply to it.
pub type Load<'a> = &'a dyn Fn(&Document) -> Result<Box<dyn AnyProblem>>;

pub struct Request<'a> {
    pub document: &'a Document,
    /// A scheme file, to take in place of the best scheme.
    pub scheme: Option<&'a Document>,
    /// A path, or a URL.
    pub folder: &'a Path,
    pub force: bool,
    pub load: Load<'a>,
}

/// Solves, replays and writes the plan. If the folder has this problem's plan already, that one is replayed.
pub fn plan(request: &Request, options: &Options) -> Result<Outcome> {
    let (outcome, job) = OpenJob::plan(request, options)?;
    match job {
        Some(job) => Ok(with_stages(outcome, &job.status()?)),
        None => Ok(outcome),
    }
}

/// Plans, does here each part that is not done, and finishes.
pub fn run(request: &Request, options: &Options) -> Result<Outcome> {
    let (mut outcome, job) = OpenJob::plan(request, options)?;
    let Some(job) = job else { return Ok(outcome) };
    let (started, budget) = (Instant::now(), options.budget(job.problem()));
    job.work_through(&budget)?;
    let finished = job.finish(request.force, &budget)?;

    outcome.measured = Some(finished.measured.with("seconds", seconds_since(started)));
    outcome.notes.extend(finished.notes);
    outcome.command = "outcore run problem.yaml --job DIR".into();
    Ok(with_stages(outcome, &finished.status))
}

/// Here and below, `problem` says how to reach a folder in an object store. Without it the environment does.
pub fn status(folder: &Path, problem: Option<&Document>) -> Result<Status> {
    let folder = JobFolder::at(folder, problem, &Options::default())?;
    folder.status(&folder.plan()?)
}

/// Does one part, unless it is done.
pub fn work(
    folder: &Path,
    problem: Option<&Document>,
    stage: usize,
    part: u64,
    load: Load,
    options: &Options,
) -> Result<Worked> {
    work::one_part(JobFolder::at(folder, problem, options)?, stage, part, load, options)
}

/// Publishes the output, and removes all else but the job's record.
pub fn finish(folder: &Path, force: bool, load: Load, options: &Options) -> Result<Finished> {
    finish::job(JobFolder::at(folder, None, options)?, force, load, options)
}

/// The plan in a folder, if there is one.
pub fn plan_in(folder: &Path, problem: &Document) -> Result<Option<plan::Plan>> {
    JobFolder::at(folder, Some(problem), &Options::default())?.plan_if_any()
}

/// Removes a job's unfinished output, and its whole folder. A folder with no plan is left alone.
pub fn discard(folder: &Path, problem: &Document) -> Result<()> {
    let folder = JobFolder::at(folder, Some(problem), &Options::default())?;
    let Some(plan) = folder.plan_if_any()? else { return Ok(()) };
    folder.clear(&plan)?;
    folder.top.delete_all()
}

/// A script that submits what is left of a job to Slurm. `program` is how the nodes can start outcore.
pub fn slurm(folder: &Path, program: &Path) -> Result<String> {
    let folder = JobFolder::at(folder, None, &Options::default())?;
    let plan = folder.plan()?;
    Ok(slurm::script(&plan, &folder.status(&plan)?, &folder.absolute()?, program))
}

fn with_stages(outcome: Outcome, status: &Status) -> Outcome {
    Outcome { tables: vec![status.table()], ..outcome }
}
