//! The commands of a job.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};

use super::{commands::Planning, flags::Format, progress, signals, terminal};
use crate::{
    base::{
        error::{Error, Result},
        format,
    },
    commands::{
        AnyProblem,
        jobs::{self, Finished, Status, Worked},
        kinds,
    },
    input::Document,
    kind::Options,
    report::text,
};

#[derive(Subcommand)]
pub enum Command {
    /// Solve, replay, and write the plan into a folder
    #[command(after_help = "Example:\n  outcore job new rechunk.yaml /shared/job --set workers=64")]
    New(New),
    /// Do one part
    #[command(after_help = "Example:\n  outcore job work /shared/job --stage 0 --part 17")]
    Work(Work),
    /// Show how many parts of each stage are done
    #[command(after_help = "Example:\n  outcore job status /shared/job")]
    Status(Shown),
    /// Publish the output, and remove the scratch
    #[command(after_help = "Example:\n  outcore job finish /shared/job")]
    Finish(Finish),
    /// Print a script that submits the job to Slurm
    #[command(after_help = "Example:\n  outcore job slurm /shared/job | bash")]
    Slurm(Shown),
}

#[derive(Args)]
pub struct New {
    #[command(flatten)]
    planning: Planning,
    /// The job's folder, which all workers can reach
    dir: PathBuf,
}

#[derive(Args)]
pub struct Shown {
    /// The job's folder
    dir: PathBuf,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
pub struct Work {
    #[command(flatten)]
    job: Shown,
    /// The stage, counted from 0
    #[arg(long, value_name = "S")]
    stage: usize,
    /// The part of that stage, counted from 0
    #[arg(long, value_name = "I")]
    part: u64,
}

#[derive(Args)]
pub struct Finish {
    #[command(flatten)]
    job: Shown,
    /// Replace the output array if it exists
    #[arg(long)]
    force: bool,
}

pub fn run(command: Command) -> Result<u8> {
    let options = || progress::interactive(Options::default());
    match command {
        Command::New(New { planning, dir }) => return planning.as_job(&dir, jobs::plan),
        Command::Work(Work { job, stage, part }) => {
            let worked = jobs::work(&job.dir, None, stage, part, &load, &options())?;
            signals::never_exit_early();
            terminal::show(job.format, &worked, worked_text)
        }
        Command::Status(job) => terminal::show(job.format, &jobs::status(&job.dir, None)?, status_text),
        Command::Finish(Finish { job, force }) => {
            let finished = jobs::finish(&job.dir, force, &load, &options())?;
            signals::never_exit_early();
            terminal::show(job.format, &finished, finished_text)
        }
        Command::Slurm(job) => {
            let script = jobs::slurm(&job.dir, &program()?)?;
            terminal::show(job.format, &serde_json::json!({ "script": script }), |_| script.clone())
        }
    }
    .map(|()| 0)
}

pub fn load(document: &Document) -> Result<Box<dyn AnyProblem>> {
    let mut document = document.same_problem();
    document.hold(super::HOST_BYTES.get().copied().unwrap_or(0));
    kinds::load(&document)
}

/// Inside an interpreter, the running program is not outcore, which must then be on the nodes' `PATH`.
fn program() -> Result<PathBuf> {
    match super::HOST_BYTES.get() {
        Some(_) => Ok("outcore".into()),
        None => std::env::current_exe().map_err(|cause| Error::io(Path::new("outcore"), cause)),
    }
}

fn worked_text(Worked { stage, part, measured }: &Worked) -> String {
    match measured {
        Some(receipt) => {
            format!("stage {stage}, part {part}: done in {}\n", format::quantity(receipt.seconds, "seconds"))
        }
        None => format!("stage {stage}, part {part}: was done already\n"),
    }
}

fn status_text(status: &Status) -> String {
    let heading = ["stage", "parts", "done"].map(String::from).to_vec();
    let rows = status
        .stages
        .iter()
        .zip(0..)
        .map(|(stage, index)| [index, stage.parts, stage.done].map(|count| count.to_string()).to_vec());
    let state = match status.missing.iter().map(Vec::len).sum() {
        _ if status.finished => "finished".into(),
        0 => "every part is done; `outcore job finish` publishes the output".into(),
        left => format!("{} to do", format::plural(left as u64, "part")),
    };
    format!("{state}\n\n{}", text::columns([heading].into_iter().chain(rows).collect()))
}

fn finished_text(finished: &Finished) -> String {
    let notes = finished.notes.iter().map(|note| format!("note: {}\n", format::printable(note)));
    status_text(&finished.status) + &notes.collect::<String>()
}
