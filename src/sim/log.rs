//! What a replay writes down as it goes: events, violations, margins and the timeline.

use std::{
    iter::Sum,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use serde::Serialize;

use super::{Clock, Mark, Tick, Timeline};
use crate::base::exact::Exact;

/// A rule that is broken once is usually broken many times, and the first few cases are enough.
const VIOLATIONS_PER_RULE: usize = 3;
/// A replay looks whether it should stop once in this many events.
const EVENTS_PER_POLL: u64 = 64;

/// A rule that a scheme broke.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// The rule's stable kebab-case name.
    pub rule: &'static str,
    /// What happened, where and when.
    pub message: String,
    #[serde(skip)]
    pub(crate) at: Option<Tick>,
}

impl Violation {
    /// The time of the earliest violation that has one.
    pub(crate) fn first_moment(violations: &[Self]) -> Option<Tick> {
        violations.iter().filter_map(|violation| violation.at).min()
    }
}

/// How close a scheme came to breaking a rule, which holds while `need` is at most `limit`.
#[derive(Clone, Debug)]
pub struct Margin {
    pub rule: &'static str,
    pub need: Exact,
    pub limit: Exact,
    /// `bytes`, `seconds`, another plural noun, or empty for a ratio.
    pub unit: &'static str,
}

/// Why a replay ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// It would pass `--max-events`.
    EventLimit,
    /// It was cancelled, or ran out of time: see [`Stop`].
    Interrupted,
    /// After a logged violation there is nothing left to count.
    Broken,
}

/// When a replay gives up, however few its events.
#[derive(Clone, Debug)]
pub enum Stop {
    Never,
    OnFlag(Arc<AtomicBool>),
    At(Instant),
}

impl Stop {
    fn has_come(&self) -> bool {
        match self {
            Self::Never => false,
            Self::OnFlag(flag) => flag.load(Ordering::Relaxed),
            Self::At(deadline) => Instant::now() >= *deadline,
        }
    }
}

/// What one pass over arrays came to.
#[derive(Clone, Copy, Debug, Default)]
pub struct PassCount {
    pub time: Tick,
    pub stored_bytes_read: u128,
    pub stored_bytes_written: u128,
}

impl Sum for PassCount {
    fn sum<I: Iterator<Item = Self>>(passes: I) -> Self {
        passes.fold(Self::default(), |all, pass| Self {
            time: all.time.saturating_add(pass.time),
            stored_bytes_read: all.stored_bytes_read.saturating_add(pass.stored_bytes_read),
            stored_bytes_written: all.stored_bytes_written.saturating_add(pass.stored_bytes_written),
        })
    }
}

#[derive(Debug)]
pub struct Log {
    max_events: u64,
    stop: Stop,
    /// The name and the start of the part that is being replayed, if the replay has several.
    part: Option<(String, Tick)>,
    pub events: u64,
    pub violations: Vec<Violation>,
    pub margins: Vec<Margin>,
    pub timeline: Option<Timeline>,
    /// Each pass that has ended, if the caller wants them.
    pub passes: Option<Vec<PassCount>>,
}

impl Log {
    pub fn new(max_events: u64, timeline: Option<Timeline>) -> Self {
        Self {
            max_events,
            stop: Stop::Never,
            part: None,
            events: 0,
            violations: Vec::new(),
            margins: Vec::new(),
            timeline,
            passes: None,
        }
    }

    pub fn stopping(self, stop: Stop) -> Self {
        Self { stop, ..self }
    }

    /// Starts a part whose own clock begins at `start`. Its violations will carry its name.
    pub fn begin_part(&mut self, name: &str, start: Tick) {
        self.part = Some((name.into(), start));
    }

    /// Counts one event.
    #[inline]
    pub fn event(&mut self) -> Result<(), Halt> {
        self.expect(1)?;
        self.events += 1;
        if self.events.is_multiple_of(EVENTS_PER_POLL) && self.stop.has_come() {
            Err(Halt::Interrupted)
        } else {
            Ok(())
        }
    }

    /// Gives up at once if at least `events` more are sure to come and would pass the limit.
    #[inline]
    pub fn expect(&self, events: u128) -> Result<(), Halt> {
        let left = u128::from(self.max_events - self.events);
        if events > left { Err(Halt::EventLimit) } else { Ok(()) }
    }

    /// Records a broken rule; `at` places it on the timeline. The replay may go on.
    #[cold]
    pub fn violation(&mut self, rule: &'static str, at: Option<Tick>, message: impl FnOnce() -> String) {
        if self.violations.iter().filter(|seen| seen.rule == rule).count() < VIOLATIONS_PER_RULE {
            self.violations.push(match &self.part {
                Some((name, start)) => Violation {
                    rule,
                    message: format!("`{name}`: {}", message()),
                    at: at.map(|at| at.saturating_add(*start)),
                },
                None => Violation { rule, message: message(), at },
            });
        }
    }

    /// Records how close a rule came to its limit, keeping each rule's closest call. Returns whether it holds.
    pub fn margin(&mut self, rule: &'static str, need: Exact, limit: Exact, unit: &'static str) -> bool {
        let holds = need <= limit;
        let margin = Margin { rule, need, limit, unit };
        match self.margins.iter_mut().find(|seen| seen.rule == rule && seen.unit == unit) {
            Some(seen) if &margin.limit - &margin.need < &seen.limit - &seen.need => *seen = margin,
            Some(_) => {}
            None => self.margins.push(margin),
        }
        holds
    }

    /// Says what a tick is, where it is not a picosecond.
    pub fn clock(&mut self, clock: Clock) {
        if let Some(timeline) = &mut self.timeline {
            timeline.clock = clock;
        }
    }

    /// Says that the spans' labels tell them apart better than their activities do.
    pub fn colour_by_name(&mut self) {
        if let Some(timeline) = &mut self.timeline {
            timeline.is_coloured_by_name = true;
        }
    }

    /// Adds to the timeline. The mark is made only if a report or a trace will show it.
    #[inline]
    pub fn mark(&mut self, mark: impl FnOnce() -> Mark) {
        if let Some(timeline) = &mut self.timeline {
            timeline.record(mark().later_by(self.part.as_ref().map_or(0, |(_, start)| *start)));
        }
    }

    /// A log for a second replay, if the timeline has dropped marks and should keep those around a violation.
    /// One replay cannot do that: a rule such as `memory` names its moment only at the end.
    pub fn second_pass(&self) -> Option<Self> {
        let timeline = self.timeline.as_ref().filter(|timeline| timeline.dropped > 0)?;
        let timeline = timeline.around(Violation::first_moment(&self.violations)?);
        Some(Self::new(self.max_events, Some(timeline)).stopping(self.stop.clone()))
    }
}
