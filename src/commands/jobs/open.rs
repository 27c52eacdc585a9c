//! A job with its problem loaded: planned just now, or read from its folder.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::{
    Job, Load, Status,
    folder::JobFolder,
    load::as_job,
    plan::{Plan, Scrutiny},
    schedule::Schedule,
};
use crate::{
    base::{
        budget::Budget,
        error::{Error, Result},
    },
    commands::AnyProblem,
    input::{Document, WrittenChoices},
    kind::{Kind, RunOptions},
    storage::{OutputParts, Place},
};

pub struct OpenJob {
    pub folder: JobFolder,
    pub plan: Plan,
    document: Document,
    pub loaded: Box<dyn AnyProblem>,
    scheme: Value,
}

pub fn job_of(loaded: &dyn AnyProblem) -> Result<&Job> {
    let lacks = || Error::Input(format!("`{}` has no jobs: it is planned and replayed only", loaded.subject().kind));
    loaded.job().ok_or_else(lacks)
}

impl OpenJob {
    pub fn problem(&self) -> &Job {
        self.loaded.job().expect("it was loaded as a job")
    }

    pub fn schedule(&self) -> Schedule<'_> {
        Schedule::new(self.problem(), &self.scheme)
    }

    pub fn status(&self) -> Result<Status> {
        self.folder.status(&self.plan)
    }

    pub fn check_inputs(&self, scrutiny: Scrutiny, budget: &Budget) -> Result<()> {
        self.plan.check_inputs(self.problem(), &self.document, scrutiny, budget)
    }

    pub fn with_output_parts(&self, force: bool, act: &dyn Fn(&OutputParts) -> Result<()>) -> Result<()> {
        let (job, arrays) = (self.problem(), &self.problem().arrays);
        act(&OutputParts {
            arrays: arrays.members.iter().map(|member| (member.name(), member.array.job().planned())).collect(),
            group: arrays.group.as_ref().map(|group| &group.hierarchy),
            place: &|force| job.place(force),
            force: force || self.plan.force,
        })
    }

    pub fn open(folder: JobFolder, plan: Plan, load: Load) -> Result<Self> {
        let file = scheme_file(&folder, &plan)?;
        let problem_folder = folder.resolve(&plan.problem_folder)?;
        let document = problem_file(&folder, [&plan.problem, &plan.pinned], &problem_folder, Some(&file))?;
        let loaded = load(&document)?;
        Self::with(folder, plan, document, loaded)
    }

    pub fn with(folder: JobFolder, plan: Plan, document: Document, loaded: Box<dyn AnyProblem>) -> Result<Self> {
        let (job, mut file) = (job_of(&*loaded)?, scheme_file(&folder, &plan)?);
        job.choices().iter().for_each(|choice| _ = choice.take_from(&mut file));
        // An input of another shape is the likeliest reason why a scheme no longer makes sense.
        let scheme = job.read_scheme(&file).or_else(|misfit| {
            plan.check_inputs(job, &document, Scrutiny::EveryFile, &Budget::default()).and(Err(misfit))
        })?;
        Ok(Self { folder, plan, document, loaded, scheme })
    }
}

impl Job {
    /// Where the output goes, once it is known to be safe there.
    pub fn place(&self, force: bool) -> Result<Place> {
        let options = RunOptions { force, ..RunOptions::default() };
        match &self.arrays.group {
            Some(group) => group.place(&options),
            None => self.arrays.jobs()[0].place(&options),
        }
    }
}

/// The problem that these layers of fields make, with the choices of a scheme file.
pub fn problem_file(
    folder: &JobFolder,
    layers: [&Map<String, Value>; 2],
    relative_to: &Path,
    scheme: Option<&Document>,
) -> Result<Document> {
    let fields: Map<_, _> = layers.into_iter().flat_map(Map::clone).collect();
    let mut document = folder.document(&fields)?.relative_to(relative_to);
    scheme.into_iter().for_each(|scheme| WrittenChoices::supply(scheme, &mut document));
    document.supply("scratch", folder.top.clone());
    Ok(as_job(&document))
}

pub fn scheme_file(folder: &JobFolder, plan: &Plan) -> Result<Document> {
    folder.document(&json!({"kind": plan.problem.get("kind"), "scheme": plan.scheme}))
}
