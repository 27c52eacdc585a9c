//! The threads that move data in one direction, and the fixed memory that they work in.

use std::{
    ops::{Deref, DerefMut},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use crossbeam_channel::{Receiver, Sender};
use rayon::ThreadPool;

use super::{Buffer, dtype::MAX_ITEM, interrupted};
use crate::base::{error::Result, threads};

/// An SSD needs several requests at once to reach its bandwidth. More than this gained nothing.
const IN_FLIGHT: usize = 4;
/// What cannot go straight between the disk and its buffer goes in slabs of this size.
pub(super) const STAGING_BYTES: u64 = MAX_ITEM;

pub struct Crew {
    threads: ThreadPool,
    pub(super) staging: Shelf<Buffer>,
    pub(super) workspaces: Workspaces,
    interrupt: Arc<AtomicBool>,
}

impl Crew {
    /// The memory of one crew, apart from its workspaces.
    pub const FOOTPRINT: u64 = IN_FLIGHT as u64 * Buffer::footprint(STAGING_BYTES as u128) as u64;

    pub fn new(workspaces: Workspaces, interrupt: Arc<AtomicBool>) -> Result<Self> {
        let staging = Shelf::new(IN_FLIGHT, || Buffer::new(STAGING_BYTES))?;
        Ok(Self { threads: threads::pool(IN_FLIGHT)?, staging, workspaces, interrupt })
    }

    /// How many jobs it does at once.
    pub fn size(&self) -> usize {
        IN_FLIGHT.max(self.workspaces.count)
    }

    /// The threads that a reading and a writing crew take, with one caller for each job that they do at once.
    pub fn threads_of_pair(workspaces: usize) -> usize {
        2 * (IN_FLIGHT + IN_FLIGHT.max(workspaces)) + workspaces
    }

    /// Does the jobs, starting them in order, and adds up the bytes that they moved.
    pub(super) fn share<J: Send>(
        &self,
        jobs: impl Iterator<Item = J> + Send,
        work: impl Fn(J) -> Result<u64> + Sync,
    ) -> Result<u64> {
        let mut jobs = jobs.peekable();
        match jobs.next() {
            None => Ok(0),
            Some(only) if jobs.peek().is_none() => work(only),
            Some(first) => self.share_among(&self.threads, std::iter::once(first).chain(jobs), work),
        }
    }

    /// Like [`Self::share`], for jobs that each need a workspace.
    pub(super) fn share_coding<J: Send>(
        &self,
        jobs: impl Iterator<Item = J> + Send,
        work: impl Fn(J) -> Result<u64> + Sync,
    ) -> Result<u64> {
        self.share_among(self.workspaces.threads.as_ref().expect("a run with codecs has a workspace"), jobs, work)
    }

    fn share_among<J: Send>(
        &self,
        threads: &ThreadPool,
        jobs: impl Iterator<Item = J> + Send,
        work: impl Fn(J) -> Result<u64> + Sync,
    ) -> Result<u64> {
        let mut jobs = jobs.fuse();
        // A thread is woken only if there is a job for it to start with.
        let first_jobs: Vec<J> = jobs.by_ref().take(threads.current_num_threads()).collect();
        let (jobs, moved, failure) = (Mutex::new(jobs), AtomicU64::new(0), OnceLock::new());
        let next = || jobs.lock().ok()?.next();
        let serve = |first| {
            for job in std::iter::once(first).chain(std::iter::from_fn(next)).take_while(|_| failure.get().is_none()) {
                let done = if self.interrupt.load(Ordering::Relaxed) { Err(interrupted()) } else { work(job) };
                match done {
                    Ok(bytes) => _ = moved.fetch_add(bytes, Ordering::Relaxed),
                    Err(error) => _ = failure.set(error),
                }
            }
        };
        threads.in_place_scope(|scope| first_jobs.into_iter().for_each(|job| scope.spawn(|_| serve(job))));
        failure.into_inner().map_or(Ok(moved.into_inner()), Err)
    }
}

/// Pairs of buffers, between which a chunk passes from codec to codec. The crews share them.
///
/// Codecs run only on the threads here, one for each workspace. `malloc` keeps what a library frees for the thread
/// that freed it, so any further thread that ran a codec would hold memory that the plan did not reserve.
#[derive(Clone)]
pub struct Workspaces {
    pub(super) buffers: Shelf<[Buffer; 2]>,
    threads: Option<Arc<ThreadPool>>,
    count: usize,
}

impl Workspaces {
    pub fn new(count: usize, bytes: u64) -> Result<Self> {
        let buffers = Shelf::new(count, || Ok([Buffer::new(bytes)?, Buffer::new(bytes)?]))?;
        let threads = if count == 0 { None } else { Some(Arc::new(threads::pool(count)?)) };
        Ok(Self { buffers, threads, count })
    }
}

/// A fixed number of things to borrow. A borrower waits when all are out.
pub(super) struct Shelf<T> {
    shelved: Receiver<T>,
    returns: Sender<T>,
}

impl<T> Shelf<T> {
    fn new(count: usize, make: impl Fn() -> Result<T>) -> Result<Self> {
        let (returns, shelved) = crossbeam_channel::bounded(count);
        for _ in 0..count {
            returns.send(make()?).expect("the shelf is open");
        }
        Ok(Self { shelved, returns })
    }

    pub fn borrow(&self) -> Loan<'_, T> {
        Loan { thing: self.shelved.recv().ok(), returns: &self.returns }
    }
}

impl<T> Clone for Shelf<T> {
    fn clone(&self) -> Self {
        Self { shelved: self.shelved.clone(), returns: self.returns.clone() }
    }
}

pub(super) struct Loan<'a, T> {
    thing: Option<T>,
    returns: &'a Sender<T>,
}

impl<T> Deref for Loan<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.thing.as_ref().expect("held until dropped")
    }
}

impl<T> DerefMut for Loan<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.thing.as_mut().expect("held until dropped")
    }
}

impl<T> Drop for Loan<'_, T> {
    fn drop(&mut self) {
        self.thing.take().map(|thing| self.returns.send(thing));
    }
}
