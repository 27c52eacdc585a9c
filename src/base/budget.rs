//! What the caller gives a piece of work: its limits, a way to cancel it, and a listener for its progress.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use super::error::{Error, Result};

/// A report from work that takes a while.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress {
    /// A search has a scheme. Both figures are in the objective's unit.
    #[non_exhaustive]
    Search {
        /// The best objective so far.
        best: f64,
        /// The proved lower bound.
        bound: f64,
    },
    /// A replay has begun.
    Replay,
    /// A run has got further.
    #[non_exhaustive]
    Run {
        /// The share of its steps that are done, from 0 to 1.
        done: f64,
    },
}

/// Called with each report of progress, and the unit of the objective.
pub type Listener = Arc<dyn Fn(Progress, &'static str) + Send + Sync>;

/// The default has no limit and no listener.
#[derive(Clone, Default)]
pub struct Budget {
    pub deadline: Option<Instant>,
    /// A limit that, unlike the deadline, stops at the same place every time. Each engine says what a step is.
    pub max_steps: Option<u64>,
    pub seed: u64,
    /// The caller's cancel flag, which the library only reads.
    pub interrupt: Arc<AtomicBool>,
    /// Set when one of two engines has failed, so that the other stops too.
    pub abandoned: Arc<AtomicBool>,
    pub listener: Option<Listener>,
    /// The objective's unit, for the listener.
    pub unit: &'static str,
    /// Resident bytes that are the caller's own, and so no part of a run's peak.
    pub memory_in_use: u64,
}

impl Budget {
    /// Whether to stop, having taken `steps`. This reads the clock, so a hot loop asks now and then.
    pub fn is_spent(&self, steps: u64) -> bool {
        self.max_steps.is_some_and(|most| steps >= most)
            || self.is_interrupted()
            || self.time_left().is_some_and(|left| left.is_zero())
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed) || self.abandoned.load(Ordering::Relaxed)
    }

    pub fn check_interrupt(&self) -> Result<()> {
        if self.is_interrupted() { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// A budget whose progress, from 0 to 1, is reported as one stretch of the whole run's.
    pub fn share(&self, start: f64, length: f64) -> Self {
        let scaled = |listener: Listener| -> Listener {
            Arc::new(move |progress, unit| match progress {
                Progress::Run { done } => listener(Progress::Run { done: (start + done * length).min(1.0) }, unit),
                other => listener(other, unit),
            })
        };
        Self { listener: self.listener.clone().map(scaled), ..self.clone() }
    }

    /// Cheap enough to call hundreds of times a second: the listener decides what to show.
    pub fn report(&self, progress: Progress) {
        if let Some(listener) = &self.listener {
            listener(progress, self.unit);
        }
    }
}
