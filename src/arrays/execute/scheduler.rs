//! Overlaps the reads, the computations and the writes of one pass.
//!
//! Each buffer is handed from one step that uses it to the next, so a step waits for exactly the
//! steps that it depends on. Reads, computations and writes each have a queue, whose steps start in
//! order, so the earliest unfinished step can always go on. After a failure the queued steps are dropped,
//! which closes their channels and so wakes every step that waits for their buffers.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::OnceLock,
    thread,
};

use crossbeam_channel::{Receiver, Sender, bounded};
use rayon::ThreadPool;

use super::OpenArrays;
use crate::{
    arrays::{
        Buffer,
        steps::{Pass, Step},
    },
    base::{
        budget::Budget,
        error::{Error, Result},
        threads,
    },
};

/// How many steps a queue may have waiting.
const LOOK_AHEAD: usize = 256;
/// How many buffers the waiting computations may name. Each takes a channel of about 1 KiB, out of the reserve.
const MOST_HANDOVERS: usize = 2048;

pub struct Scheduler<'a> {
    pub arrays: &'a OpenArrays<'a>,
    pub cores: &'a ThreadPool,
    pub budget: &'a Budget,
    /// Called as each step ends.
    pub advance: &'a (dyn Fn() + Sync),
}

/// A step, where its buffers will come from, and where they go after it.
struct QueuedStep<T> {
    step: Step<T>,
    from: Vec<Receiver<Buffer>>,
    to: Vec<Sender<Buffer>>,
}

impl Scheduler<'_> {
    pub fn run<T: Send>(
        &self,
        pass: &Pass,
        steps: impl Iterator<Item = Step<T>>,
        kernel: &mut (impl FnMut(T, &mut [Buffer]) -> Result<()> + Send),
    ) -> Result<()> {
        let mut latest = Vec::new();
        for &bytes in &pass.buffers {
            let (to, from) = bounded(1);
            to.send(Buffer::new(bytes)?).ok();
            latest.push(from);
        }
        let computations_ahead = (MOST_HANDOVERS / pass.buffers.len().max(1)).clamp(1, LOOK_AHEAD);
        let first_failure = OnceLock::new();
        let failure = &first_failure;
        let mut compute = |step, buffers: &mut [Buffer]| match step {
            Step::Compute { task, .. } => kernel(task, buffers),
            _ => unreachable!("only computations are sent here"),
        };
        thread::scope(|scope| {
            let [(reads, to_read), (computations, to_compute), (writes, to_write)] =
                [LOOK_AHEAD, computations_ahead, LOOK_AHEAD].map(bounded);
            // Several transfers at once keep the disk and the codecs busy when each is one chunk.
            for (queue, pool) in [(to_read, &self.arrays.readers), (to_write, &self.arrays.writers)] {
                for queue in std::iter::repeat_n(queue, pool.concurrency()) {
                    threads::spawn(scope, move || {
                        self.serve(&queue, failure, |step, buffers| self.transfer(step, buffers))
                    })?;
                }
            }
            threads::spawn(scope, move || self.cores.install(|| self.serve(&to_compute, failure, &mut compute)))?;

            for step in steps.take_while(|_| failure.get().is_none()) {
                let hand_over = |&buffer: &usize| {
                    let (to, next) = bounded(1);
                    (std::mem::replace(&mut latest[buffer], next), to)
                };
                let (from, to) = step.buffers().iter().map(hand_over).unzip();
                let queue = match step {
                    Step::Read { .. } => &reads,
                    Step::Write { .. } => &writes,
                    _ => &computations,
                };
                queue.send(QueuedStep { step, from, to }).ok();
            }
            Ok(())
        })?;
        first_failure.into_inner().map_or(Ok(()), Err)
    }

    fn transfer<T>(&self, step: Step<T>, buffers: &mut [Buffer]) -> Result<()> {
        match step {
            Step::Read { from, region, .. } => self.arrays.read(from, &region, &mut buffers[0]),
            Step::Write { to, region, .. } => self.arrays.write(to, &region, &mut buffers[0]),
            Step::Pass(_) | Step::Compute { .. } => unreachable!("only transfers are sent here"),
        }
    }

    fn serve<T>(
        &self,
        queue: &Receiver<QueuedStep<T>>,
        failure: &OnceLock<Error>,
        mut perform: impl FnMut(Step<T>, &mut [Buffer]) -> Result<()>,
    ) {
        for QueuedStep { step, from, to } in queue.iter().filter(|_| failure.get().is_none()) {
            let Ok(mut buffers) = from.iter().map(Receiver::recv).collect::<Result<Vec<_>, _>>() else { continue };
            let store = step.store();
            let attempt = || self.budget.check_interrupt().and_then(|()| perform(step, &mut buffers));
            match catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic))) {
                Ok(()) => {
                    to.iter().zip(buffers).for_each(|(next, buffer)| drop(next.send(buffer)));
                    (self.advance)();
                    store.into_iter().for_each(|store| self.arrays.count_transfer(store));
                }
                Err(error) => drop(failure.set(error)),
            }
        }
    }
}
