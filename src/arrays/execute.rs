//! Carries out a stream of steps on real files, and publishes the output unless it or an input was changed meanwhile.

pub mod group;
mod open;
mod part;
mod scheduler;

use std::{
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
    time::Instant,
};

use open::OpenArrays;
pub use part::{Assignment, PartScratch, PartTotals, Run};
use scheduler::Scheduler;

use super::{
    ArrayJob, Buffer, Layout, footprint,
    preflight::check_address_space,
    steps::{Step, Store},
};
use crate::{
    base::{
        budget::{Budget, Progress},
        error::{Error, Result},
        exact::{seconds_since, whole},
        memory::{PeakMemory, release_code_pages},
        metrics::Metrics,
        threads,
    },
    kind::Execution,
    storage::{ArrayWriter, StagedOutput},
};

const MEMORY_SAMPLES: u64 = 256;
/// With this much to spare a run keeps its code mapped, which saves a dataset milliseconds for each small array.
const NEAR_CAP_BYTES: u128 = 8 << 20;

/// Runs the steps, which are made twice: once to be counted.
///
/// `kernel` gets each task with its buffers, in order, inside a rayon pool of the machine's cores.
pub fn run<T: Send, S: Iterator<Item = Step<T>>>(
    job: &ArrayJob,
    scratch: &[Layout],
    steps: impl Fn() -> S,
    kernel: impl FnMut(T, &mut [Buffer]) -> Result<()> + Send,
    run: Run,
    budget: &Budget,
) -> Result<Execution> {
    let options = match run {
        Run::Whole(options) => options,
        Run::Part(assignment) => return part::run(job, scratch, steps, kernel, assignment, budget),
    };
    let started = Instant::now();
    job.inputs.iter().try_for_each(|input| input.watch(budget))?;
    let build = |path: &Path, scratch_folder: &Path| build(job, scratch, steps, kernel, path, scratch_folder, budget);
    if let Some((path, scratch_folder)) = options.member_of_group.as_ref().zip(options.scratch.as_ref()) {
        // The group is synced as a whole, and then checks that its arrays are still as they are now.
        let (execution, output) = build(path, scratch_folder)?;
        return if output.is_intact() { Ok(execution) } else { Err(tampered(scratch_folder)) };
    }
    let staged = StagedOutput::begin_for(job.place(options)?)?;
    let built = build(&staged.path(), options.scratch.as_deref().unwrap_or(staged.folder()));
    let built = built.and_then(|(execution, output)| {
        // A sync can take minutes, so the files are looked at after it.
        let synced = output.sync();
        if output.is_intact() { synced.map(|()| execution) } else { Err(tampered(staged.folder())) }
    });
    let Execution { measured, mut notes } = check_before_publishing(&[job], &staged, built, budget)?;
    notes.extend(staged.notes());
    staged.publish(|| job.place(options))?;
    Ok(Execution { measured: measured.with("seconds", seconds_since(started)), notes })
}

/// Writes the whole output at `path`.
fn build<'a, T: Send, S: Iterator<Item = Step<T>>>(
    job: &'a ArrayJob,
    scratch: &'a [Layout],
    steps: impl Fn() -> S,
    kernel: impl FnMut(T, &mut [Buffer]) -> Result<()> + Send,
    path: &Path,
    scratch_folder: &Path,
    budget: &Budget,
) -> Result<(Execution, Box<dyn ArrayWriter + 'a>)> {
    let started = Instant::now();
    let peak = PeakMemory::above(budget.memory_in_use);
    let totals = StepTotals::count(job, steps(), budget)?;
    let scratch_bytes = scratch.iter().map(|layout| u128::from(layout.bytes())).sum();
    let folder = path.parent().expect("it is in a staged folder");
    job.check_files_fit(folder, scratch_folder, scratch_bytes, totals.peak, budget)?;
    check_address_space(totals.peak, OpenArrays::threads(job) + totals.cores + 1)?;

    let arrays =
        OpenArrays::open(job, path, scratch, scratch_folder, budget)?.freeing_scratch_after(&totals.scratch_transfers);
    carry_out(&arrays, steps(), &totals, kernel, &peak, budget)?;
    let finished = arrays.finish()?;

    let losses = finished.output.losses();
    let mut measured = Metrics::default().with("seconds", seconds_since(started));
    if let Some(peak) = peak.bytes() {
        measured = measured.with("peak_memory_bytes", whole(peak));
    }
    if job.output.planned.conversion.is_some() {
        measured = measured.with("clipped_values", whole(losses.clipped));
    }
    let measured =
        measured.with("bytes_read", whole(finished.bytes_read)).with("bytes_written", whole(finished.bytes_written));
    let notes = job.notes_on_run(losses, &finished.found);
    Ok((Execution { measured, notes }, finished.output))
}

/// If the work failed because an input or the staged output changed, that is the error to report.
fn check_before_publishing<T>(
    jobs: &[&ArrayJob],
    staged: &StagedOutput,
    built: Result<T>,
    budget: &Budget,
) -> Result<T> {
    jobs.iter().flat_map(|job| &job.inputs).try_for_each(|input| input.check_unchanged(budget))?;
    if !staged.is_intact() {
        return Err(tampered(staged.folder()));
    }
    let built = built?;
    budget.check_interrupt().map(|()| built)
}

fn tampered(folder: &Path) -> Error {
    let folder = folder.display();
    Error::Stopped(format!("{folder}: another program changed or removed the unfinished output; nothing was written"))
}

/// What the steps add up to.
#[derive(Default)]
struct StepTotals {
    /// The reads, computations and writes.
    steps: u64,
    /// The reads and writes of each scratch file.
    scratch_transfers: Vec<u64>,
    /// The memory of the largest pass, with the reserve.
    peak: u128,
    is_near_cap: bool,
    /// How many threads compute.
    cores: usize,
}

impl StepTotals {
    fn count<T>(job: &ArrayJob, steps: impl Iterator<Item = Step<T>>, budget: &Budget) -> Result<Self> {
        let mut totals = Self { cores: job.compute_threads(), ..Self::default() };
        for step in steps {
            budget.check_interrupt()?;
            if let Some(Store::Scratch(file)) = step.store() {
                totals.scratch_transfers.resize(totals.scratch_transfers.len().max(file + 1), 0);
                totals.scratch_transfers[file] += 1;
            }
            let Step::Pass(pass) = step else {
                totals.steps += 1;
                continue;
            };
            let buffers: u128 = pass.buffers.iter().map(|&bytes| footprint(bytes.into())).sum();
            totals.peak = totals.peak.max(buffers + u128::from(pass.private + job.reserve()));
        }
        Ok(Self { is_near_cap: totals.peak + NEAR_CAP_BYTES > job.memory.into(), ..totals })
    }
}

fn carry_out<T: Send>(
    arrays: &OpenArrays,
    steps: impl Iterator<Item = Step<T>>,
    totals: &StepTotals,
    mut kernel: impl FnMut(T, &mut [Buffer]) -> Result<()> + Send,
    peak: &PeakMemory,
    budget: &Budget,
) -> Result<()> {
    let done = AtomicU64::new(0);
    let advance = || {
        let done = done.fetch_add(1, Ordering::Relaxed) + 1;
        if done.is_multiple_of(totals.steps.div_ceil(MEMORY_SAMPLES)) {
            peak.sample();
        }
        budget.report(Progress::Run { done: done as f64 / totals.steps as f64 });
    };
    let scheduler = Scheduler { arrays, cores: &threads::pool(totals.cores)?, budget, advance: &advance };
    if totals.is_near_cap {
        // Opening the arrays has mapped megabytes of code that the steps do not use.
        release_code_pages();
    }
    let mut steps = steps.peekable();
    while let Some(Step::Pass(pass)) = steps.next() {
        let own_steps = std::iter::from_fn(|| steps.next_if(|step| !matches!(step, Step::Pass(_))));
        scheduler.run(&pass, own_steps, &mut kernel)?;
    }
    match done.into_inner() {
        done if done == totals.steps => Ok(()),
        done => Err(Error::Bug(format!("the run did {done} of its {} steps", totals.steps))),
    }
}
