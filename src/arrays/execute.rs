//! Carries out a stream of steps on real files, and publishes the output.

mod lanes;

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering},
    time::Instant,
};

use lanes::Lanes;

use super::{
    Array, Buffer, Layout, Setting, footprint, lengths,
    preflight::check_address_space,
    steps::{Step, Store},
};
use crate::{
    base::{
        budget::{Budget, Progress},
        error::{Error, Result},
        exact::{ratio, whole},
        memory::PeakMemory,
        metrics::Metrics,
        threads,
    },
    kind::{Execution, RunOptions},
    storage::{Crew, Draft, OpenArray, Workspaces, interrupted},
};

const MEMORY_SAMPLES: u64 = 256;

/// Runs the steps, which are made twice: once to be counted.
///
/// `kernel` gets each task with its buffers, in order, inside a rayon pool of the machine's cores.
pub fn run<T: Send, S: Iterator<Item = Step<T>>>(
    setting: &Setting,
    scratch: &[Layout],
    steps: impl Fn() -> S,
    kernel: impl FnMut(T, &mut [Buffer]) -> Result<()> + Send,
    options: &RunOptions,
    budget: &Budget,
) -> Result<Execution> {
    let started = Instant::now();
    let peak = PeakMemory::above(budget.memory_in_use);

    setting.inputs.iter().try_for_each(|input| input.watch(budget))?;
    let place = setting.place(options)?;
    let draft = Draft::begin(place.folder())?;
    let plan = Plan::count(setting, steps(), budget)?;
    let scratch_bytes = scratch.iter().map(|layout| u128::from(layout.bytes())).sum();
    let scratch_folder = options.scratch.as_deref().unwrap_or(place.folder());
    setting.check_files_fit(place.folder(), scratch_folder, scratch_bytes, plan.peak)?;

    let built = Disk::open_all(setting, scratch, &draft, &plan, options, budget).and_then(|disk| {
        disk.carry_out(steps(), &plan, kernel, &peak, budget)?;
        disk.finish(setting)
    });
    // These come first, since either explains a failure better than the failure does.
    setting.inputs.iter().try_for_each(|input| input.check_unchanged(budget))?;
    if !draft.is_intact() {
        return Err(tampered(&draft));
    }
    let finished = built?;
    if !finished.output.holds_what_was_written() {
        return Err(tampered(&draft));
    }
    if budget.is_interrupted() {
        return Err(interrupted());
    }
    let mut notes = finished.notes;
    notes.extend(draft.undecided.iter().map(|other| {
        format!("{} is another run's unfinished output; delete it if that run has ended", other.display())
    }));
    // Checked again, since the place may have changed hands during a long run.
    draft.publish(&setting.place(options)?)?;

    let mut measured = Metrics::default().with("seconds", ratio(started.elapsed().as_nanos(), 1_000_000_000));
    if let Some(peak) = peak.bytes() {
        measured = measured.with("peak_memory_bytes", whole(peak));
    }
    let measured = measured.with("bytes_read", whole(finished.bytes_read));
    Ok(Execution { measured: measured.with("bytes_written", whole(finished.bytes_written)), notes })
}

fn tampered(draft: &Draft) -> Error {
    let folder = draft.folder().display();
    Error::Stopped(format!("{folder}: another program changed or removed the unfinished output; nothing was written"))
}

/// What the steps add up to.
struct Plan {
    /// The reads, computations and writes.
    steps: u64,
    /// The memory of the largest pass, with the reserve.
    peak: u128,
    /// How many threads compute.
    cores: usize,
}

impl Plan {
    fn count<T>(setting: &Setting, steps: impl Iterator<Item = Step<T>>, budget: &Budget) -> Result<Self> {
        let mut plan = Self { steps: 0, peak: 0, cores: setting.compute_threads() };
        for step in steps {
            if budget.is_interrupted() {
                return Err(interrupted());
            }
            let Step::Pass(pass) = step else {
                plan.steps += 1;
                continue;
            };
            let buffers: u128 = pass.buffers.iter().map(|&bytes| footprint(bytes.into())).sum();
            plan.peak = plan.peak.max(buffers + u128::from(pass.private + setting.reserve()));
        }
        Ok(plan)
    }
}

/// The open files of a run, and the count of what they moved.
struct Disk<'a> {
    arrays: &'a [Array],
    inputs: Vec<OpenArray<'a>>,
    output: OpenArray<'a>,
    scratch: Vec<OpenArray<'a>>,
    readers: Crew,
    writers: Crew,
    bytes_read: AtomicU64,
    bytes_written: AtomicU64,
    output_elements: AtomicU64,
}

/// What is left of a run when its steps are done.
struct Finished<'a> {
    output: OpenArray<'a>,
    bytes_read: u64,
    bytes_written: u64,
    notes: Vec<String>,
}

impl<'a> Disk<'a> {
    fn open_all(
        setting: &'a Setting,
        scratch: &'a [Layout],
        draft: &Draft,
        plan: &Plan,
        options: &RunOptions,
        budget: &Budget,
    ) -> Result<Self> {
        let coders = setting.workspaces(plan.cores as u64) as usize;
        check_address_space(plan.peak, Crew::threads_of_pair(coders) + plan.cores + 1)?;
        let workspaces = Workspaces::new(coders, setting.workspace_buffer)?;
        let scratch_folder = options.scratch.as_deref().unwrap_or(draft.folder());
        Ok(Self {
            arrays: &setting.inputs,
            inputs: setting.stored_inputs()?.into_iter().map(OpenArray::open).collect::<Result<_>>()?,
            output: OpenArray::create(&setting.output.stored, &draft.path())?,
            scratch: scratch.iter().map(|layout| OpenArray::scratch(layout, scratch_folder)).collect::<Result<_>>()?,
            readers: Crew::new(workspaces.clone(), budget.interrupt.clone())?,
            writers: Crew::new(workspaces, budget.interrupt.clone())?,
            bytes_read: AtomicU64::new(0),
            bytes_written: AtomicU64::new(0),
            output_elements: AtomicU64::new(0),
        })
    }

    fn carry_out<T: Send>(
        &self,
        steps: impl Iterator<Item = Step<T>>,
        plan: &Plan,
        mut kernel: impl FnMut(T, &mut [Buffer]) -> Result<()> + Send,
        peak: &PeakMemory,
        budget: &Budget,
    ) -> Result<()> {
        let done = AtomicU64::new(0);
        let advance = || {
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            if done.is_multiple_of(plan.steps.div_ceil(MEMORY_SAMPLES)) {
                peak.sample();
            }
            budget.report(Progress::Run { done: done as f64 / plan.steps as f64 });
        };
        let lanes = Lanes { disk: self, cores: &threads::pool(plan.cores)?, budget, advance: &advance };
        let mut steps = steps.peekable();
        while let Some(Step::Pass(pass)) = steps.next() {
            let own_steps = std::iter::from_fn(|| steps.next_if(|step| !matches!(step, Step::Pass(_))));
            lanes.run(&pass, own_steps, &mut kernel)?;
        }
        match done.into_inner() {
            done if done == plan.steps => Ok(()),
            done => Err(Error::Bug(format!("the run did {done} of its {} steps", plan.steps))),
        }
    }

    /// Checks that all of the output was written, and seals it.
    fn finish(self, setting: &Setting) -> Result<Finished<'a>> {
        let (written, elements) = (self.output_elements.into_inner(), setting.output.layout.elements());
        if written != elements {
            return Err(Error::Bug(format!("the run wrote {written} of the output's {elements} elements")));
        }
        // Freed first, or the sync would write out what is left of them.
        drop(self.scratch);
        self.output.seal(&setting.output.stored)?;
        let empty = self.arrays.iter().zip(&self.inputs).filter(|(_, open)| open.found_no_chunk());
        let note = |key| format!("not one chunk of `{key}` was found, so all of it was read as its fill value");
        Ok(Finished {
            notes: empty.map(|(array, _)| note(&array.key)).collect(),
            output: self.output,
            bytes_read: self.bytes_read.into_inner(),
            bytes_written: self.bytes_written.into_inner(),
        })
    }

    fn open(&self, store: Store) -> &OpenArray<'_> {
        match store {
            Store::Input(index) => &self.inputs[index],
            Store::Output => &self.output,
            Store::Scratch(index) => &self.scratch[index],
        }
    }

    fn read(&self, store: Store, region: &[Range<u64>], buffer: &mut Buffer) -> Result<()> {
        self.bytes_read.fetch_add(self.open(store).read(region, buffer, &self.readers)?, Ordering::Relaxed);
        if let Store::Input(index) = store
            && let Array { dtype, stored: Some(stored), .. } = &self.arrays[index]
            && *dtype != stored.dtype
        {
            dtype.swap_bytes(&mut buffer[..(lengths(region).iter().product::<u64>() * dtype.size()) as usize]);
        }
        Ok(())
    }

    fn write(&self, store: Store, region: &[Range<u64>], buffer: &mut Buffer) -> Result<()> {
        self.bytes_written.fetch_add(self.open(store).write(region, buffer, &self.writers)?, Ordering::Relaxed);
        if store == Store::Output {
            self.output_elements.fetch_add(lengths(region).iter().product(), Ordering::Relaxed);
        }
        Ok(())
    }
}
