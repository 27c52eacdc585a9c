//! What the caller decides about a solve, a replay and a run.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use super::Kind;
use crate::{
    base::{
        budget::{Budget, Listener, Progress},
        error::{Error, Result},
    },
    engine::Engine,
};

/// The settings of a solve and its replay. Start from the default and set fields.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// By default `Both` for `disk-sweep`, and `Search` elsewhere.
    pub engine: Option<Engine>,
    /// By default 10 s for `placement`, `padding` and `gang`, and none elsewhere.
    pub time_limit: Option<Duration>,
    /// A limit on the search that stops at the same place every time.
    pub max_steps: Option<u64>,
    /// Seeds the local search of `placement` and `gang`.
    pub seed: u64,
    /// A replay that would take more events is skipped.
    pub max_events: u64,
    /// How much of the replay to keep for a report or a trace.
    pub(crate) timeline_marks: Option<usize>,
    pub(crate) interrupt: Arc<AtomicBool>,
    /// Whether an interrupted search gives its best scheme, in place of an error.
    pub(crate) best_so_far: bool,
    pub(crate) listener: Option<Listener>,
    pub(crate) memory_in_use: u64,
}

pub const DEFAULT_MAX_EVENTS: u64 = 10_000_000;

impl Default for Options {
    fn default() -> Self {
        Self {
            engine: None,
            time_limit: None,
            max_steps: None,
            seed: 0,
            max_events: DEFAULT_MAX_EVENTS,
            timeline_marks: None,
            interrupt: Arc::default(),
            best_so_far: false,
            listener: None,
            memory_in_use: 0,
        }
    }
}

impl Options {
    /// Makes a call end with [`Error::Cancelled`], and leave no file, soon after `flag` is set. outcore never sets it.
    pub fn cancel_on(&mut self, flag: Arc<AtomicBool>) {
        self.interrupt = flag;
    }

    /// Has `listener` told of progress, from any thread and up to thousands of times a second.
    pub fn on_progress(&mut self, listener: impl Fn(Progress) + Send + Sync + 'static) {
        self.listener = Some(Arc::new(move |progress, _| listener(progress)));
    }

    /// A budget that starts now.
    pub(crate) fn budget<K: Kind>(&self, problem: &K) -> Budget {
        Budget {
            deadline: self.time_limit.or(K::DEFAULT_TIME_LIMIT).and_then(|limit| Instant::now().checked_add(limit)),
            max_steps: self.max_steps,
            seed: self.seed,
            interrupt: self.interrupt.clone(),
            abandoned: Arc::default(),
            listener: self.listener.clone(),
            unit: problem.objective().unit,
            memory_in_use: self.memory_in_use,
        }
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }

    pub(crate) fn check_interrupt(&self) -> Result<()> {
        if self.is_interrupted() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// The flags that ask for this search, each after a space.
    pub(crate) fn search_flags<K: Kind>(&self) -> String {
        let flags = [
            Some(format!(" --engine {}", crate::report::text::name(&self.engine.unwrap_or(K::DEFAULT_ENGINE)))),
            self.time_limit.or(K::DEFAULT_TIME_LIMIT).map(|limit| format!(" --time-limit {}s", limit.as_secs_f64())),
            self.max_steps.map(|steps| format!(" --max-steps {steps}")),
            (self.seed != 0).then(|| format!(" --seed {}", self.seed)),
        ];
        flags.into_iter().flatten().collect()
    }

    /// The flags that ask for this replay, each after a space.
    pub(crate) fn replay_flags(&self) -> String {
        if self.max_events == DEFAULT_MAX_EVENTS { String::new() } else { format!(" --max-events {}", self.max_events) }
    }
}

/// The settings of a run. Start from the default and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// The folder for scratch files. By default they go beside the output.
    pub scratch: Option<PathBuf>,
    /// Whether an output that exists may be replaced.
    pub force: bool,
    /// For one array of a dataset: its place in the staged group, which the caller publishes.
    pub(crate) member_of_group: Option<PathBuf>,
    /// The scratch to find room for, once there is a scheme.
    pub(crate) scratch_bytes: u128,
}
