//! The threads that move data in one direction, and the fixed memory that they work in.

use std::sync::{
    Arc, Mutex, OnceLock,
    atomic::{AtomicBool, AtomicU64, Ordering},
};

use rayon::ThreadPool;

use super::{
    Buffer,
    buffer_pool::{BufferPool, Guard},
    dtype::MAX_ITEMSIZE,
};
use crate::base::{
    error::{Error, Result},
    threads,
};

/// What cannot go straight between the disk and its buffer goes in pieces of this size.
pub(super) const STAGING_BYTES: u64 = MAX_ITEMSIZE;

pub struct IoPool {
    /// Without them, the caller does the jobs.
    threads: Option<ThreadPool>,
    staging: BufferPool<Buffer>,
    workspaces: Arc<Workspaces>,
    interrupt: Arc<AtomicBool>,
}

impl IoPool {
    /// `in_flight` is how many requests it makes of the disk at once, codecs aside.
    pub fn new(in_flight: usize, workspaces: Arc<Workspaces>, interrupt: Arc<AtomicBool>) -> Result<Self> {
        let staging = BufferPool::new(in_flight, || Buffer::new(STAGING_BYTES))?;
        Ok(Self { threads: Some(threads::pool(in_flight)?), staging, workspaces, interrupt })
    }

    /// A pool that starts no thread, with one workspace of this size.
    pub(super) fn on_this_thread(workspace_buffer: u64) -> Result<Self> {
        let buffers = BufferPool::new(1, || Ok([Buffer::new(workspace_buffer)?, Buffer::new(workspace_buffer)?]))?;
        let workspaces =
            Arc::new(Workspaces { buffers, permits: BufferPool::new(1, || Ok(()))?, threads: None, count: 1 });
        let staging = BufferPool::new(1, || Buffer::new(STAGING_BYTES))?;
        Ok(Self { threads: None, staging, workspaces, interrupt: Arc::default() })
    }

    /// The memory of one pool, apart from the workspaces.
    pub fn footprint(in_flight: u64) -> u64 {
        in_flight * Buffer::footprint(STAGING_BYTES.into()) as u64
    }

    /// The most jobs that it does at once.
    pub fn concurrency(&self) -> usize {
        self.threads.as_ref().map_or(1, ThreadPool::current_num_threads).max(self.workspaces.count)
    }

    pub(super) fn staging(&self) -> Guard<'_, Buffer> {
        self.staging.borrow()
    }

    /// Only for the jobs of [`Self::share_coding`].
    pub(super) fn workspace(&self) -> Guard<'_, [Buffer; 2]> {
        self.workspaces.buffers.borrow()
    }

    /// Held while a codec runs.
    pub(super) fn codec_permit(&self) -> Guard<'_, ()> {
        self.workspaces.permits.borrow()
    }

    /// Does the jobs, starting them in order, and adds up the bytes that they moved. A job may share out jobs of its
    /// own, as long as it holds no staging buffer or workspace.
    pub(super) fn share<J: Send>(
        &self,
        jobs: impl Iterator<Item = J> + Send,
        work: impl Fn(J) -> Result<u64> + Sync,
    ) -> Result<u64> {
        let mut jobs = jobs.peekable();
        match jobs.next() {
            None => Ok(0),
            Some(only) if jobs.peek().is_none() => work(only),
            Some(first) => self.share_among(self.threads.as_ref(), std::iter::once(first).chain(jobs), work),
        }
    }

    /// Like [`Self::share`], for jobs that each need a workspace.
    pub(super) fn share_coding<J: Send>(
        &self,
        jobs: impl Iterator<Item = J> + Send,
        work: impl Fn(J) -> Result<u64> + Sync,
    ) -> Result<u64> {
        assert!(self.workspaces.count > 0, "a run with codecs has a workspace");
        self.share_among(self.workspaces.threads.as_ref(), jobs, work)
    }

    fn share_among<J: Send>(
        &self,
        threads: Option<&ThreadPool>,
        jobs: impl Iterator<Item = J> + Send,
        work: impl Fn(J) -> Result<u64> + Sync,
    ) -> Result<u64> {
        let Some(threads) = threads else { return jobs.map(work).sum() };
        let mut jobs = jobs.fuse();
        // A thread is woken only if there is a job for it to start with.
        let first_jobs: Vec<J> = jobs.by_ref().take(threads.current_num_threads()).collect();
        let (jobs, moved, failure) = (Mutex::new(jobs), AtomicU64::new(0), OnceLock::new());
        let next = || jobs.lock().ok()?.next();
        let serve = |first| {
            for job in std::iter::once(first).chain(std::iter::from_fn(next)).take_while(|_| failure.get().is_none()) {
                let done = if self.interrupt.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { work(job) };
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

/// Pairs of buffers, between which a chunk passes from codec to codec. Reading and writing share them.
///
/// Codecs run only on the threads here, one for each workspace. `malloc` keeps what a library frees for the thread
/// that freed it, so any further thread that ran a codec would hold memory that the plan did not reserve.
pub struct Workspaces {
    buffers: BufferPool<[Buffer; 2]>,
    permits: BufferPool<()>,
    threads: Option<ThreadPool>,
    count: usize,
}

impl Workspaces {
    pub fn new(count: usize, bytes: u64) -> Result<Arc<Self>> {
        Self::with_waiting(count, 0, bytes)
    }

    /// With further ones, in which chunks arrive from a store. No more than `coding` are in the codecs at once.
    pub fn with_waiting(coding: usize, waiting: usize, bytes: u64) -> Result<Arc<Self>> {
        // Codecs that shared a core would evict each other's tables from its cache, which slows zstd by a fifth.
        let (count, permits) = (coding + waiting, BufferPool::new(coding.min(threads::host_cores()), || Ok(()))?);
        let buffers = BufferPool::new(count, || Ok([Buffer::new(bytes)?, Buffer::new(bytes)?]))?;
        let threads = if count == 0 { None } else { Some(threads::pool(count)?) };
        Ok(Arc::new(Self { buffers, permits, threads, count }))
    }
}
