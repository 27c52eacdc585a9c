//! What happened when, kept for pictures and traces.

mod overview;

use std::ops::Range;

use self::overview::Overview;
use super::Tick;

/// What one tick of a replay is.
#[derive(Clone, Copy, Debug, Default)]
pub enum Clock {
    #[default]
    Picoseconds,
    /// A slot of a rotating disk, with its length where the machine gives one.
    Slots { seconds: Option<f64> },
}

/// What a lane is doing, which decides its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Read,
    Write,
    Compute,
    Send,
}

impl Activity {
    pub const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Compute, Self::Send];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Compute => "compute",
            Self::Send => "send",
        }
    }
}

#[derive(Clone, Debug)]
pub enum Mark {
    /// A lane, such as `disk` or `node 3`, is busy.
    Span { lane: String, activity: Activity, label: String, during: Range<Tick> },
    /// Data leaves one lane and arrives at another.
    Message { from: String, to: String, label: String, during: Range<Tick> },
    /// A gauge, such as `memory`, changes. `unit` is `bytes` or another plural noun.
    Level { gauge: String, unit: &'static str, at: Tick, value: u128 },
}

impl Mark {
    pub fn during(&self) -> Range<Tick> {
        match self {
            Self::Span { during, .. } | Self::Message { during, .. } => during.start..during.end.max(during.start),
            Self::Level { at, .. } => *at..*at,
        }
    }

    pub(super) fn later_by(mut self, ticks: Tick) -> Self {
        match &mut self {
            Self::Span { during, .. } | Self::Message { during, .. } => {
                *during = during.start.saturating_add(ticks)..during.end.saturating_add(ticks)
            }
            Self::Level { at, .. } => *at = at.saturating_add(ticks),
        }
        self
    }

    /// How long before or after a moment this is.
    pub fn distance(&self, moment: Tick) -> Tick {
        let Range { start, end } = self.during();
        start.saturating_sub(moment).max(moment.saturating_sub(end))
    }
}

/// The marks nearest to one moment, and an overview of all of them, so that a long replay needs no more memory.
#[derive(Debug)]
pub struct Timeline {
    pub clock: Clock,
    /// Whether a picture colours the spans by their labels, and not by their activities.
    pub is_coloured_by_name: bool,
    /// In the order in which they were made.
    pub marks: Vec<Mark>,
    /// How many marks did not fit.
    pub dropped: u64,
    pub overview: Overview,
    focus: Tick,
    /// Every mark that is nearer than this to the focus is kept.
    reach: Option<Tick>,
    capacity: usize,
}

impl Timeline {
    /// A timeline that keeps the start of the replay.
    pub fn new(capacity: usize) -> Self {
        Self {
            clock: Clock::default(),
            is_coloured_by_name: false,
            marks: Vec::new(),
            dropped: 0,
            overview: Overview::default(),
            focus: 0,
            reach: None,
            capacity,
        }
    }

    /// An empty timeline like this one, that will keep the marks around `focus`.
    pub fn around(&self, focus: Tick) -> Self {
        Self { focus, ..Self::new(self.capacity) }
    }

    /// The time in which no mark is missing.
    pub fn kept(&self) -> Range<Tick> {
        let reach = self.reach.unwrap_or(Tick::MAX);
        self.focus.saturating_sub(reach)..self.focus.saturating_add(reach).min(self.overview.end)
    }

    pub(super) fn record(&mut self, mark: Mark) {
        self.overview.add(&mark);
        if self.reach.is_some_and(|reach| mark.distance(self.focus) >= reach) {
            self.dropped += 1;
            return;
        }
        self.marks.push(mark);
        if self.marks.len() > self.capacity {
            self.narrow();
        }
    }

    /// Drops the farthest quarter of the marks, so that it is seldom called.
    #[cold]
    fn narrow(&mut self) {
        let (focus, before, keep) = (self.focus, self.marks.len(), self.capacity - self.capacity / 4);
        let mut distances: Vec<_> = self.marks.iter().map(|mark| mark.distance(focus)).collect();
        let (nearer, &mut reach, _) = distances.select_nth_unstable(keep);
        let mut ties = 0..nearer.iter().filter(|&&distance| distance == reach).count();
        self.marks
            .retain(|mark| mark.distance(focus) < reach || mark.distance(focus) == reach && ties.next().is_some());
        self.dropped += (before - self.marks.len()) as u64;
        self.reach = Some(reach);
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn span(during: Range<Tick>) -> Mark {
        Mark::Span { lane: "disk".into(), activity: Activity::Write, label: String::new(), during }
    }

    #[rstest]
    fn the_marks_around_the_focus_are_kept_in_whatever_order_they_come(
        #[values(0, 7000, 9999)] focus: Tick,
        #[values(1, 7919)] stride: Tick,
    ) {
        let mut timeline = Timeline::new(100).around(focus);
        (0..10_000).map(|index| index * stride % 10_000).for_each(|at| timeline.record(span(at..at + 1)));

        assert!((75..=100).contains(&timeline.marks.len()));
        assert_eq!(timeline.marks.len() as u64 + timeline.dropped, 10_000);
        let kept = timeline.kept();
        assert!(kept.contains(&focus) && kept.end - kept.start >= 70, "{kept:?}");
        assert!(kept.into_iter().all(|at| timeline.marks.iter().any(|mark| mark.during().start == at)));
    }

    #[test]
    fn marks_at_one_moment_neither_overflow_nor_empty_it() {
        let mut timeline = Timeline::new(100);
        (0..1000).for_each(|_| timeline.record(span(0..0)));
        assert_eq!((timeline.marks.len(), timeline.dropped), (75, 925));
    }

    #[test]
    fn the_overview_counts_the_marks_that_were_dropped() {
        let mut timeline = Timeline::new(10);
        for at in (0..1000).map(|index| index * 1000) {
            timeline.record(span(at..at + 300));
            let value = if at == 500_000 { 99 } else { 5 };
            timeline.record(Mark::Level { gauge: "memory".into(), unit: "bytes", at, value });
        }
        let overview = &timeline.overview;
        assert_eq!(overview.end, 999_300);
        assert_eq!(overview.lanes["disk"].busy(Activity::Write), 300_000.0);
        let peaks = overview.gauges["memory"].peaks();
        let high: Vec<_> = overview.periods().zip(peaks).filter(|&(_, peak)| peak != 5).collect();
        assert!(matches!(&high[..], [(period, 99)] if period.contains(&500_000)), "{high:?}");
    }
}
