//! Carries out a stream of steps on real files, and publishes the output.

mod lanes;

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering},
    thread,
    time::Instant,
};

use lanes::Lanes;

use super::{
    Array, Buffer, Layout, Setting, lengths,
    steps::{Step, Store},
};
use crate::{
    engine::{Budget, Progress},
    error::Result,
    exact::{ratio, whole},
    kinds::{Execution, RunOptions},
    metrics::Metrics,
    storage::{Crew, Draft, OpenArray, Place, Workspaces, interrupted, system},
};

/// Runs the steps, which are made twice: once to be counted, for the progress bar.
///
/// `kernel` gets each task with its buffers, in order, inside a rayon pool of the machine's cores.
pub fn run<T: Send, S: Iterator<Item = Step<T>>>(
    setting: &Setting,
    scratch: &[Layout],
    steps: impl Fn() -> S,
    mut kernel: impl FnMut(T, &mut [Buffer]) -> Result<()> + Send,
    options: &RunOptions,
    budget: &Budget,
) -> Result<Execution> {
    let started = Instant::now();
    system::share_one_heap();
    // A limit on the size of files is then an error to clean up after, like a full disk.
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };

    let place = setting.place(options)?;
    let draft = Draft::begin(place.folder())?;
    let scratch_bytes = scratch.iter().map(|layout| u128::from(layout.bytes())).sum();
    let named_scratch = options.scratch.as_deref();
    Place::check_space(&[
        (place.folder(), setting.output_space()),
        (named_scratch.unwrap_or(place.folder()), scratch_bytes),
    ])?;

    let cores = thread::available_parallelism().map_or(1, |host| host.get() as u64).min(setting.cores());
    let workspaces = Workspaces::new(setting.workspaces(cores) as usize, setting.workspace_buffer)?;
    let scratch_folder = named_scratch.unwrap_or(draft.folder());
    let disk = Disk {
        arrays: &setting.inputs,
        inputs: setting.stored_inputs()?.into_iter().map(OpenArray::open).collect::<Result<_>>()?,
        output: OpenArray::create(&setting.output.stored, &draft.path())?,
        scratch: scratch.iter().map(|layout| OpenArray::scratch(layout, scratch_folder)).collect::<Result<_>>()?,
        readers: Crew::new(workspaces.clone(), budget.interrupt.clone())?,
        writers: Crew::new(workspaces, budget.interrupt.clone())?,
        bytes_read: AtomicU64::new(0),
        bytes_written: AtomicU64::new(0),
    };

    let total = steps().filter(|step| !matches!(step, Step::Pass(_))).take_while(|_| !budget.is_interrupted()).count();
    let done = AtomicU64::new(0);
    let advance = || {
        budget.report(Progress::Run { done: (done.fetch_add(1, Ordering::Relaxed) + 1) as f64 / total as f64 });
    };
    let lanes = Lanes { disk: &disk, cores: &Crew::threads(cores as usize)?, budget, advance: &advance };
    let mut steps = steps().peekable();
    while let Some(Step::Pass(pass)) = steps.next() {
        let own_steps = std::iter::from_fn(|| steps.next_if(|step| !matches!(step, Step::Pass(_))));
        lanes.run(&pass, own_steps, &mut kernel)?;
    }

    let Disk { output, bytes_read, bytes_written, scratch, .. } = disk;
    // Freed first, or the sync would write out what is left of them.
    drop(scratch);
    output.seal(&setting.output.stored)?;
    if budget.is_interrupted() {
        return Err(interrupted());
    }
    // Checked again, since the place may have changed hands during a long run.
    draft.publish(&setting.place(options)?)?;
    let measured = Metrics::default().with("seconds", ratio(started.elapsed().as_nanos(), 1_000_000_000));
    let measured = system::peak_resident_bytes()
        .into_iter()
        .fold(measured, |all, peak| all.with("peak_memory_bytes", whole(peak)));
    let measured = measured
        .with("bytes_read", whole(bytes_read.into_inner()))
        .with("bytes_written", whole(bytes_written.into_inner()));
    Ok(Execution { measured, notes: Vec::new() })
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
}

impl Disk<'_> {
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
        Ok(())
    }
}
