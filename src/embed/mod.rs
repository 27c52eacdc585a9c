//! What the Python package needs of the engine. None of it is a promise: it may change in any release.

use std::{
    path::{self, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use anstream::adapter::strip_str;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    arrays::{DEFAULT_MACHINE, OpenedArray},
    base::{
        error::{Error, Result},
        exact::approx,
        memory, threads,
    },
    commands::{AnyProblem, kinds},
    engine::Engine,
    input::{Count, Document, Seconds},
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
const ENGINES: [(&str, Engine); 3] = [("search", Engine::Search), ("milp", Engine::Milp), ("both", Engine::Both)];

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
    /// What a run has written.
    pub output: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    command: Command,
    problem: Given,
    scheme: Option<Given>,
    /// The command's flags, as [`Settings`].
    settings: Value,
    /// Whether the report is to show the replay.
    timeline: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Command {
    Solve,
    Verify,
    Frontier,
    Run,
}

/// The path of a file, or its fields.
#[derive(Deserialize)]
#[serde(untagged)]
enum Given {
    File(PathBuf),
    Fields(Value),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    engine: Option<String>,
    time_limit: Option<Seconds>,
    seed: Option<u64>,
    max_steps: Option<u64>,
    max_events: Option<u64>,
    points: Option<Count<1, 1000>>,
    scratch: Option<String>,
    #[serde(default)]
    force: bool,
}

impl Given {
    fn open(&self, name: &str) -> Result<Document> {
        match self {
            Self::File(path) => Document::open(path),
            Self::Fields(fields) => Document::from_value(name, fields),
        }
    }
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
        reply
    }

    fn work(&self, options: Options) -> Result<Reply> {
        let Request { command, settings, timeline, .. } = &self.request;
        let flags = Document::from_value("problem", settings)?;
        let settings: Settings = flags.fields()?;
        let engine = settings.engine.map(|_| flags.choice("engine", &ENGINES, |engine| engine.0)).transpose()?;
        let options = Options {
            engine: engine.map(|engine| engine.1),
            time_limit: settings.time_limit.map(|Seconds(seconds)| Duration::from_secs_f64(approx(&seconds))),
            seed: settings.seed.unwrap_or(options.seed),
            max_steps: settings.max_steps,
            max_events: settings.max_events.unwrap_or(options.max_events),
            timeline_marks: timeline.then_some(html::TIMELINE_MARKS),
            ..options
        };
        let mut document = self.problem()?;
        document.interrupt = options.interrupt.clone();
        let (problem, scheme) = (self.load(&document)?, self.scheme(&document)?);
        // Found now, since another thread may change the current folder.
        let output = document.raw("output").and_then(Value::as_str).map(|path| path::absolute(document.path(path)));
        let outcome = match command {
            Command::Solve => problem.solve(&options)?,
            Command::Verify => {
                problem.verify(&scheme.ok_or_else(|| Error::Input("`verify` needs a scheme".into()))?, &options)?
            }
            Command::Run => {
                let scratch = settings.scratch.map(PathBuf::from);
                let run = RunOptions { scratch, force: settings.force, ..RunOptions::default() };
                problem.run(scheme.as_ref(), &options, &run)?
            }
            Command::Frontier => {
                let points = settings.points.ok_or_else(|| flags.error("points", "give a number"))?.0 as usize;
                let frontier = problem.frontier(points, &options)?;
                return Ok(Reply::of(&frontier, &text::frontier(&frontier), html::frontier(&frontier, points)));
            }
        };
        let output = output.and_then(Result::ok).filter(|_| outcome.measured.is_some());
        Ok(Reply { output, ..Reply::of(&outcome, &text::outcome(&outcome), html::outcome(&outcome)) })
    }

    fn problem(&self) -> Result<Document> {
        let mut document = self.request.problem.open("problem")?;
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
        Ok(document)
    }

    fn load(&self, document: &Document) -> Result<Box<dyn AnyProblem>> {
        let Some(function) = &self.function else { return kinds::load(document) };
        let mut document = document.same_problem();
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
    fn of(result: &impl serde::Serialize, coloured: &str, html: String) -> Self {
        let json = serde_json::to_string(result).expect("a result is JSON");
        Self { json, text: strip_str(coloured).to_string(), html, output: None }
    }
}
