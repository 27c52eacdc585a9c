//! Plans a new job, or resumes the one that its folder holds.

use std::path::PathBuf;

use itertools::Itertools;
use serde_json::{Map, Value};

use super::{
    Job, Request,
    folder::JobFolder,
    load::as_job,
    open::{OpenJob, job_of, problem_file, scheme_file},
    plan::{self, Plan, Scrutiny, Stage, record_inputs},
    schedule::Schedule,
};
use crate::{
    arrays::check_space,
    base::{
        budget::Budget,
        error::{Error, Result},
        memory,
        secrets::without_secrets,
    },
    input::Document,
    kind::{Kind, Options},
    report::{Outcome, Verdict},
    storage::Place,
};

/// Their defaults come from the machine that plans, or from files that may change.
const PINNED: [&str; 3] = ["memory", "machine", "compression_ratio"];

impl OpenJob {
    /// There is no job if the problem is infeasible, or its scheme is rejected.
    pub fn plan(request: &Request, options: &Options) -> Result<(Outcome, Option<Self>)> {
        let options = &Options { max_events: u64::MAX, ..options.clone() };
        let folder = JobFolder::at(request.folder, Some(request.document), options)?;
        let (outcome, job) = match folder.plan_if_any()? {
            Some(plan) => Self::resume(folder, plan, request, options)?,
            None => Self::start(folder, request, options)?,
        };
        if let Some(job) = &job {
            let status = job.status()?;
            if !status.finished && status.stages.iter().all(|stage| stage.done == 0) {
                job.with_output_parts(request.force, &|parts| job.folder.output(&job.plan)?.begin(parts))?;
            }
        }
        memory::release_freed();
        Ok((outcome, job))
    }

    fn resume(folder: JobFolder, plan: Plan, request: &Request, options: &Options) -> Result<(Outcome, Option<Self>)> {
        let place = folder.top.display().to_string();
        if let Some(key) = plan.first_difference(&written(request.document)) {
            let why = format!("this has changed since the job in {place} was planned; start anew, in an empty folder");
            return Err(request.document.error_at(&[key], why));
        }
        if problem_folder(request.document)? != folder.resolve(&plan.problem_folder)? {
            return Err(folder.refuse("this job is of a problem in another folder, whose paths mean other files"));
        }
        let job = Self::open(folder, plan, request.load)?;
        job.check_inputs(Scrutiny::EveryFile, &options.budget(job.problem()))?;
        let stored = scheme_file(&job.folder, &job.plan)?;
        let outcome = job.loaded.verify(request.scheme.unwrap_or(&stored), options)?;
        if outcome.scheme != job.plan.scheme {
            return Err(job.folder.refuse("this job was planned with another scheme"));
        }
        let has_passed = outcome.verdict() == Some(Verdict::Passed);
        Ok((outcome, has_passed.then_some(job)))
    }

    fn start(folder: JobFolder, request: &Request, options: &Options) -> Result<(Outcome, Option<Self>)> {
        folder.check_free()?;
        let (problem, problem_folder) = (written(request.document), problem_folder(request.document)?);
        if let Some((key, _)) =
            problem.iter().find(|(_, value)| without_secrets(&value.to_string()) != value.to_string())
        {
            return Err(request
                .document
                .error_at(&[key], "a job stores its problem, so a URL in it can have no query"));
        }
        let pinned = pinned(request, &folder, options)?;
        // Loaded again as the workers will load it, since the size of a problem's text counts against its cap.
        let document = problem_file(&folder, [&problem, &pinned], &problem_folder, request.scheme)?;
        let loaded = (request.load)(&document)?;
        let job = job_of(&*loaded)?;
        let inputs = record_inputs(job, &document, &options.budget(job))?;
        let outcome = match request.scheme {
            Some(scheme) => loaded.verify(scheme, options)?,
            None => loaded.solve(options)?,
        };
        if outcome.verdict() != Some(Verdict::Passed) {
            return Ok((outcome, None));
        }

        let place = job.place(request.force)?;
        check_fit(job, &outcome, &place, &folder, &options.budget(job))?;
        let id = format!("{:016x}", fastrand::u64(..));
        let unfinished_output = match place.path.is_remote() {
            true => place.path.to_path_buf(),
            false => folder.name_of(&place.folder().join(format!(".outcore-job-{id}")))?,
        };
        let first = job.arrays.jobs().first().map(|job| (job.memory, job.cores()));
        let (memory_bytes, cores) = first.ok_or_else(|| folder.refuse("the dataset has no array to make a job of"))?;
        let plan = Plan {
            version: plan::VERSION,
            id,
            problem,
            pinned,
            problem_folder: folder.name_of(&problem_folder)?,
            unfinished_output,
            force: request.force,
            inputs,
            scheme: outcome.scheme.clone(),
            workers: job.workers,
            memory_bytes,
            cores,
            stages: Vec::new(),
        };
        let mut job = Self::with(folder, plan, document, loaded)?;
        job.plan.stages = stages(&job.schedule());
        if job.folder.put_plan(&job.plan)? {
            return Ok((outcome, Some(job)));
        }
        let plan = job.folder.plan()?;
        Self::resume(job.folder, plan, request, options)
    }
}

/// Loads the problem as it was given, refuses what can be refused before planning, and returns the fields to pin.
fn pinned(request: &Request, folder: &JobFolder, options: &Options) -> Result<Map<String, Value>> {
    let loaded = (request.load)(&as_job(request.document))?;
    let job = job_of(&*loaded)?;
    let (output, own) = (job.place(request.force)?.path, folder.absolute()?);
    if own.starts_with(&*output) || output.starts_with(&own) {
        return Err(folder.refuse("a job's folder and its output cannot hold one another"));
    }
    let sources: Vec<_> = job.arrays.jobs().into_iter().map(|job| job.sources()).try_collect()?;
    let paths = sources.iter().flatten().flat_map(|source| source.paths()).chain(request.document.named_files());
    if paths.map(|path| path.canonicalize().unwrap_or(path)).any(|input| own.starts_with(input)) {
        return Err(folder.refuse("this is inside an input, and inputs are never written"));
    }
    options.check_interrupt()?;
    let resolved = job.resolved();
    Ok(PINNED.into_iter().filter_map(|key| Some((key.into(), resolved.get(key)?.clone()))).collect())
}

/// Refuses an output or scratch that would not fit its disk.
fn check_fit(job: &Job, outcome: &Outcome, place: &Place, folder: &JobFolder, budget: &Budget) -> Result<()> {
    let scratch_bytes = outcome.verification.as_ref().and_then(|replay| replay.metrics.approx("scratch_bytes"));
    let own = folder.absolute()?;
    let scratch = match own.ancestors().find(|above| above.is_dir()).filter(|_| !folder.top.is_remote()) {
        Some(existing) => (existing, scratch_bytes.unwrap_or(0.0) as u128),
        None => (place.folder(), 0),
    };
    check_space(&job.arrays.jobs(), place.folder(), scratch, budget)
}

fn stages(schedule: &Schedule) -> Vec<Stage> {
    let stages = schedule.estimates().into_iter().enumerate().map(|(stage, arrays)| Stage {
        parts: schedule.parts(stage).count() as u64,
        longest_part_seconds: arrays.iter().map(|array| array.longest_part).fold(0.0, f64::max),
    });
    stages.collect()
}

fn written(document: &Document) -> Map<String, Value> {
    std::mem::take(document.variant().fields_mut())
}

fn problem_folder(document: &Document) -> Result<PathBuf> {
    let folder = document.path(".");
    folder.canonicalize().map_err(|cause| Error::io(&folder, cause))
}
