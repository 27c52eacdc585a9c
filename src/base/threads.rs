//! Starts threads. A limit on processes or on address space can refuse one, which is an error and no panic.

use std::{
    fmt::Display,
    panic::resume_unwind,
    thread::{self, Scope, ScopedJoinHandle},
};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::base::error::{Error, Result};

/// How many threads can compute at once on this host.
pub fn host_cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, T>> {
    thread::Builder::new().spawn_scoped(scope, work).map_err(cannot_start)
}

/// Waits for a thread's result, and passes its panic on.
pub fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

pub fn pool(count: usize) -> Result<ThreadPool> {
    ThreadPoolBuilder::new().num_threads(count).build().map_err(cannot_start)
}

pub fn cannot_start(cause: impl Display) -> Error {
    Error::Stopped(format!("cannot start a thread: {cause}; see the limits of `ulimit -v` and `ulimit -u`"))
}
