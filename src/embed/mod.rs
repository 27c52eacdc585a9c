//! What the Python package needs of the engine. None of it is a promise: it may change in any release.

mod job;
mod request;

use std::{
    ffi::OsString,
    path::{self, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use anstream::adapter::strip_str;
pub use job::host;
use serde_json::{Value, json};

use self::request::{Command, Given, Request};
use crate::{
    arrays::{DEFAULT_MACHINE, OpenedArray},
    base::{
        error::{Error, Result},
        memory, threads,
    },
    commands::{AnyProblem, jobs, kinds},
    input::Document,
    kind::{Options, RunOptions},
    kinds::apply::FUNCTION,
    report::{html, text},
    storage::Dataset,
};
pub use crate::{
    cli::command_line_in_host,
    kinds::apply::{Function, Kernel},
    storage::{Owner, Region},
};

/// What a main thread has, on which the command does the same work.
const STACK_BYTES: usize = 8 << 20;

/// One command on one problem.
pub struct Call {
    request: Request,
    arrays: Vec<Supplied>,
    function: Option<Arc<dyn Function>>,
}

/// Arrays of the caller's, in place of the field at `key`.
pub struct Supplied {
    /// A dotted key of the problem.
    pub key: String,
    /// Their shapes, types and attributes, as JSON.
    pub listing: String,
    /// The files that they are read from, as far as those are known.
    pub files: Vec<PathBuf>,
    /// Gives their elements.
    pub owner: Arc<dyn Owner>,
}

/// A result, in each of its forms.
pub struct Reply {
    /// What `--json` prints.
    pub json: String,
    /// What the terminal shows.
    pub text: String,
    /// What `--report` writes.
    pub html: String,
    /// What a run has written: an absolute path, or a URL.
    pub output: Option<OsString>,
}

impl Call {
    /// Reads a request in JSON. With a function, its problem is of the kind `apply`.
    pub fn new(request: &str, arrays: Vec<Supplied>, function: Option<Arc<dyn Function>>) -> Result<Self> {
        let request = serde_json::from_str(request).map_err(|cause| Error::Input(format!("problem: {cause}")))?;
        Ok(Self { request, arrays, function })
    }

    /// Does the work on a thread of its own, while `wait` runs on this one.
    ///
    /// `wait` gets a function that waits at most so long for the work to end, and says whether it has.
    pub fn make(&self, options: Options, wait: impl FnOnce(&(dyn Fn(Duration) -> bool + Sync))) -> Result<Reply> {
        let options = Options { memory_in_use: memory::resident_bytes().unwrap_or(0), ..options };
        let (working, ended) = crossbeam_channel::bounded::<()>(0);
        let reply = thread::scope(|scope| {
            let work = move || {
                let _until_the_end = working;
                self.work(options)
            };
            let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
            let worker = worker.map_err(threads::cannot_start)?;
            wait(&|time| ended.recv_timeout(time).is_err_and(|why| why.is_disconnected()));
            worker.join().unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
        });
        memory::release_freed();
        if matches!(self.request.command, Command::Run) {
            memory::release_code_pages();
        }
        reply
    }

    fn work(&self, options: Options) -> Result<Reply> {
        let command = &self.request.command;
        let (settings, options) = self.request.settings(options)?;
        let mut document = self.request.problem.open("problem")?;
        document.interrupt = options.interrupt.clone();
        let load = |document: &Document| self.load(document, &options);
        let folder = || self.request.job.as_deref().ok_or_else(|| Error::Input("job: this needs a folder".into()));
        match *command {
            Command::Status => return job::status(folder()?, &document),
            Command::Work { stage, part } => {
                return Ok(Reply::bare(&jobs::work(folder()?, Some(&document), stage, part, &load, &options)?));
            }
            Command::Discard => return jobs::discard(folder()?, &document).map(|()| Reply::bare(&json!({}))),
            _ => settings.defaults.fill_in(&mut document, self.request.job.as_deref())?,
        }

        let scheme = self.scheme(&document)?;
        // Found now, since another thread may change the current folder.
        let output = document.raw("output").and_then(Value::as_str).and_then(|written| match written.contains("://") {
            true => Some(written.into()),
            false => path::absolute(document.path(written)).ok().map(OsString::from),
        });
        let (document, scheme, force) = (&document, scheme.as_ref(), settings.force);
        let as_job = || folder().map(|folder| jobs::Request { document, scheme, folder, force, load: &load });
        let outcome = match command {
            Command::Solve => load(document)?.solve(&options)?,
            Command::Verify => {
                let scheme = scheme.ok_or_else(|| Error::Input("`verify` needs a scheme".into()))?;
                load(document)?.verify(scheme, &options)?
            }
            Command::Plan => jobs::plan(&as_job()?, &options)?,
            Command::Run if self.request.job.is_some() => job::run(&as_job()?, &options, settings.worked)?,
            Command::Run => {
                let run = RunOptions { scratch: settings.scratch.map(PathBuf::from), force, ..RunOptions::default() };
                load(document)?.run(scheme, &options, &run)?
            }
            Command::Frontier => {
                let flags = self.request.flags()?;
                let points = settings.points.ok_or_else(|| flags.error("points", "give a number"))?.0 as usize;
                let frontier = load(document)?.frontier(points, &options)?;
                return Ok(Reply::of(&frontier, &text::frontier(&frontier), html::frontier(&frontier, points)));
            }
            Command::Status | Command::Work { .. } | Command::Discard => unreachable!("these have returned"),
        };
        let output = output.filter(|_| outcome.measured.is_some());
        Ok(Reply { output, ..Reply::of(&outcome, &text::outcome(&outcome), html::outcome(&outcome)) })
    }

    fn supply_arrays(&self, document: &mut Document) -> Result<()> {
        for Supplied { key, listing, files, owner } in &self.arrays {
            let dataset =
                Dataset::foreign(key, listing, files, owner.clone()).map_err(|why| document.error(key, why))?;
            files.iter().for_each(|file| drop(document.depend_on(file.clone())));
            if dataset.is_array() {
                let (stored, notes) = dataset.into_array("".as_ref()).map_err(|why| document.error(key, why))?;
                document.supply(key, OpenedArray { stored, notes });
            } else {
                document.supply(key, dataset);
            }
        }
        Ok(())
    }

    /// The document is the caller's, or one from a job's plan.
    fn load(&self, document: &Document, options: &Options) -> Result<Box<dyn AnyProblem>> {
        let mut document = document.same_problem();
        document.interrupt = options.interrupt.clone();
        self.supply_arrays(&mut document)?;
        let Some(function) = &self.function else { return kinds::load(&document) };
        document.supply(FUNCTION, function.clone());
        let host = json!({"base": DEFAULT_MACHINE, "cores": threads::host_cores().to_string()});
        document.fields_mut().entry("machine").or_insert(host);
        // Whole axes may change their lengths, so the caller must have dropped their coordinates.
        let takes_datasets = document.raw("axes").is_none() || document.supplied::<Dataset>("input").is_some();
        kinds::load_function(&document, takes_datasets)
    }

    /// A scheme that is given by its fields need not repeat the problem's kind.
    fn scheme(&self, problem: &Document) -> Result<Option<Document>> {
        let Some(given) = &self.request.scheme else { return Ok(None) };
        let mut scheme = given.open("scheme")?;
        if let (Given::Fields(_), Some(kind)) = (given, problem.raw("kind")) {
            scheme.fields_mut().entry("kind").or_insert(kind.clone());
        }
        Ok(Some(scheme))
    }
}

impl Reply {
    fn bare(result: &impl serde::Serialize) -> Self {
        Self::of(result, "", String::new())
    }

    fn of(result: &impl serde::Serialize, coloured: &str, html: String) -> Self {
        let json = serde_json::to_string(result).expect("a result is JSON");
        Self { json, text: strip_str(coloured).to_string(), html, output: None }
    }
}
