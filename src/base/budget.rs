//! How long an engine may go on, and whom it tells how it is doing.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

/// News from work that takes a while.
#[derive(Clone, Copy, Debug)]
pub enum Progress {
    /// An anytime search's best objective so far, and its proved lower bound.
    Search { best: f64, bound: f64 },
    /// A replay has begun.
    Replay,
    /// A run's share of the work done, from 0 to 1.
    Run { done: f64 },
}

/// Hears the news, and the unit of the objective.
pub type Listener = Arc<dyn Fn(Progress, &'static str) + Send + Sync>;

/// The default has no limit and tells no one.
#[derive(Clone, Default)]
pub struct Budget {
    pub deadline: Option<Instant>,
    /// A limit that, unlike the deadline, stops at the same place every time. Each engine says what a step is.
    pub max_steps: Option<u64>,
    pub seed: u64,
    /// Set by Ctrl-C.
    pub interrupt: Arc<AtomicBool>,
    /// Set when one of two engines has failed, so that the other stops too.
    pub abandoned: Arc<AtomicBool>,
    pub listener: Option<Listener>,
    /// The objective's unit, for the listener.
    pub unit: &'static str,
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

    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// Cheap enough to call hundreds of times a second: the listener decides what to show.
    pub fn report(&self, progress: Progress) {
        if let Some(listener) = &self.listener {
            listener(progress, self.unit);
        }
    }
}
