//! The commands that take one problem.

use std::{
    collections::HashSet,
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Args;

use super::{
    flags::{Format, Replay, Search, Source},
    progress, signals, terminal,
};
#[cfg(feature = "arrays")]
use crate::commands::jobs::{self, Request};
use crate::{
    base::{
        error::{Error, Result},
        output::{check_not_an_input, json, write_whole},
    },
    commands::{AnyProblem, kinds},
    engine::lp,
    input::Document,
    kind::{Options, RunOptions},
    report::{Outcome, html, text, trace},
};

/// How long `solve` has after a signal to give its best scheme so far.
const BEST_SO_FAR_TIME: Duration = Duration::from_millis(800);

#[derive(Args)]
pub struct Solve {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    search: Search,
    #[command(flatten)]
    replay: Replay,
    /// Write the scheme to this file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    records: Records,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    source: Source,
    /// A scheme file, or the JSON result of `solve`
    scheme: PathBuf,
    #[command(flatten)]
    replay: Replay,
    #[command(flatten)]
    records: Records,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    planning: Planning,
    /// Keep scratch files here [default: beside the output]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    /// Keep the plan and the scratch here, so that after a kill the same command goes on where it stopped
    #[cfg(feature = "arrays")]
    #[arg(long, value_name = "DIR", conflicts_with = "scratch")]
    job: Option<PathBuf>,
}

/// The arguments that `run` and `job new` share.
#[derive(Args)]
pub struct Planning {
    #[command(flatten)]
    source: Source,
    /// Run this scheme in place of the best one
    #[arg(long, value_name = "FILE")]
    scheme: Option<PathBuf>,
    /// Replace the output array if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    records: Records,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
pub struct Frontier {
    #[command(flatten)]
    source: Source,
    /// How many caps to try, for the kinds whose steps are not all listed
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=1000))]
    points: u16,
    /// Write the staircase as one HTML page
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    source: Source,
    /// The file to write, in CPLEX LP format
    #[arg(long, value_name = "FILE")]
    lp: PathBuf,
    #[command(flatten)]
    format: Format,
}

/// The files that record a result and its replay.
#[derive(Args)]
struct Records {
    /// Write the result as one HTML page
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Write the replay in the Trace Event format, for Perfetto
    #[arg(long, value_name = "FILE.json")]
    trace: Option<PathBuf>,
}

impl Records {
    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.report.iter().chain(&self.trace)
    }

    /// Sets the options so that the replay keeps the timeline that these files show.
    fn keep(&self, options: Options) -> Options {
        let for_report = self.report.is_some().then_some(html::TIMELINE_MARKS);
        let for_trace = self.trace.is_some().then_some(trace::TIMELINE_MARKS);
        Options { timeline_marks: for_report.max(for_trace), ..options }
    }

    fn write(&self, outcome: &Outcome) -> Result<()> {
        if let Some(path) = &self.report {
            write_whole(path, |out| out.write_all(html::outcome(outcome).as_bytes()))?;
        }
        self.trace.iter().try_for_each(|path| write_whole(path, |out| trace::write(outcome, out)))
    }
}

pub fn solve(args: &Solve) -> Result<u8> {
    let problem = load(&args.source, None, args.records.paths().chain(&args.out))?;
    let options = progress::interactive(args.records.keep(args.search.options(&args.replay)));
    signals::allow(BEST_SO_FAR_TIME);
    let outcome = problem.solve(&Options { best_so_far: true, ..options })?;
    signals::never_exit_early();
    terminal::show(args.format, &outcome, text::outcome)?;
    if let Some(path) = &args.out {
        let as_json = path.extension().is_some_and(|extension| extension == "json");
        if let Some(text) = if as_json { outcome.scheme_file().as_ref().map(json) } else { outcome.scheme_yaml() } {
            write_whole(path, |out| out.write_all(text.as_bytes()))?;
        }
    }
    args.records.write(&outcome).map(|()| outcome.exit_code())
}

pub fn verify(args: &Verify) -> Result<u8> {
    let problem = load(&args.source, Some(&args.scheme), args.records.paths())?;
    let scheme = Document::open(&args.scheme)?;
    let outcome = problem.verify(&scheme, &progress::interactive(args.records.keep(args.replay.options())))?;
    conclude(&outcome, args.format, &args.records)
}

#[cfg(feature = "arrays")]
impl Planning {
    pub fn as_job(&self, folder: &Path, command: fn(&Request, &Options) -> Result<Outcome>) -> Result<u8> {
        let document = open(&self.source, self.scheme.as_deref())?;
        if self.records.paths().next().is_some() {
            load_checked(&document, &self.source, self.scheme.as_deref(), self.records.paths())?;
        }
        let scheme = self.scheme.as_deref().map(Document::open).transpose()?;
        let request = Request {
            document: &document,
            scheme: scheme.as_ref(),
            folder,
            force: self.force,
            load: &super::jobs::load,
        };
        let outcome = command(&request, &progress::interactive(self.records.keep(Options::default())))?;
        conclude(&outcome, self.format, &self.records)
    }
}

pub fn run(run: &Run) -> Result<u8> {
    let args = &run.planning;
    #[cfg(feature = "arrays")]
    if let Some(folder) = &run.job {
        return args.as_job(folder, jobs::run);
    }
    let problem = load(&args.source, args.scheme.as_deref(), args.records.paths())?;
    let scheme = args.scheme.as_deref().map(Document::open).transpose()?;
    let run = RunOptions { scratch: run.scratch.clone(), force: args.force, ..RunOptions::default() };
    let outcome = problem.run(scheme.as_ref(), &progress::interactive(args.records.keep(Options::default())), &run)?;
    conclude(&outcome, args.format, &args.records)
}

pub fn frontier(args: &Frontier) -> Result<u8> {
    let problem = load(&args.source, None, &args.report)?;
    let frontier = problem.frontier(args.points.into(), &progress::interactive(Options::default()))?;
    signals::never_exit_early();
    terminal::show(args.format, &frontier, text::frontier)?;
    if let Some(path) = &args.report {
        write_whole(path, |out| out.write_all(html::frontier(&frontier, args.points.into()).as_bytes()))?;
    }
    Ok(frontier.points.is_empty().into())
}

pub fn export(args: &Export) -> Result<u8> {
    let program = load(&args.source, None, [&args.lp])?.program()?;
    signals::never_exit_early();
    write_whole(&args.lp, |out| lp::write(&program, &mut UntilSignal(out)))?;
    let written = serde_json::json!({ "lp": args.lp.to_string_lossy() });
    terminal::show(args.format, &written, |_| String::new()).map(|()| 0)
}

/// Loads the problem, having made sure that no output would land on an input or on another output.
fn load<'a>(
    source: &Source,
    scheme: Option<&Path>,
    outputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<Box<dyn AnyProblem>> {
    load_checked(&open(source, scheme)?, source, scheme, outputs)
}

fn open(source: &Source, scheme: Option<&Path>) -> Result<Document> {
    if scheme.is_some_and(|scheme| scheme == Path::new("-") && source.problem == scheme) {
        return Err(Error::Input("the problem and the scheme cannot both come from standard input".into()));
    }
    source.open()
}

fn load_checked<'a>(
    document: &Document,
    source: &Source,
    scheme: Option<&Path>,
    outputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<Box<dyn AnyProblem>> {
    let problem = kinds::load(document)?;
    let mut inputs = document.named_files();
    inputs.extend([Some(source.problem.as_path()), scheme].into_iter().flatten().map(Path::to_owned));
    let mut places = HashSet::new();
    let array = document.raw("output").and_then(|output| output.as_str()).map(|path| place(&document.path(path)));
    for output in outputs {
        check_not_an_input(output, &inputs)?;
        if array.as_ref().is_some_and(|array| output.ancestors().any(|above| place(above) == *array)) {
            let why = "this is the problem's `output`, or inside it, and writing there would destroy it";
            return Err(Error::Input(format!("{}: {why}", output.display())));
        }
        // A missing folder is reported now, not after an hour's run.
        Path::new(".")
            .join(output)
            .parent()
            .map(std::fs::metadata)
            .transpose()
            .map_err(|cause| Error::io(output, cause))?;
        if !places.insert(place(output)) {
            return Err(Error::Input(format!("{}: two outputs cannot share this file", output.display())));
        }
    }
    Ok(problem)
}

/// Where a file is or will be, however its path is spelled.
fn place(path: &Path) -> PathBuf {
    let in_folder = || Some(Path::new(".").join(path.parent()?).canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or(path.into())
}

fn conclude(outcome: &Outcome, format: Format, records: &Records) -> Result<u8> {
    signals::never_exit_early();
    terminal::show(format, outcome, text::outcome)?;
    records.write(outcome).map(|()| outcome.exit_code())
}

/// Fails after a signal, for a file that may take seconds to write.
struct UntilSignal<W>(W);

impl<W: Write> Write for UntilSignal<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if signals::is_interrupted() { Err(io::Error::other(Error::Cancelled)) } else { self.0.write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
