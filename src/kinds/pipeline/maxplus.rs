//! The steady state of a periodic max-plus recurrence.
//!
//! Each time in such a recurrence is the latest of some earlier times, each plus a constant. A
//! stream that starts empty can only fall further behind from one period to the next, so its worst
//! period is the least solution of the recurrence folded onto a single period. That solution is a
//! longest-path problem, which Bellman-Ford sweeps solve. If there is none, some circuit of waits
//! takes longer than the arrivals allow it, and shows up as a loop of causes, however small the excess.

use std::ops::Add;

/// Picoseconds from the start of the period. An earlier period's times may be negative.
pub type Time = i128;

const NO_CAUSE: u32 = u32::MAX;

/// A time, with the entry of the [`Timetable`] that decided it.
#[derive(Clone, Copy)]
pub struct Moment {
    pub time: Time,
    cause: u32,
}

impl Moment {
    /// Earlier than anything, and safe to add to.
    pub const LONG_AGO: Self = Self::fixed(Time::MIN / 2);

    pub const fn fixed(time: Time) -> Self {
        Self { time, cause: NO_CAUSE }
    }

    pub fn max(self, other: Self) -> Self {
        if other.time > self.time { other } else { self }
    }
}

impl Add<Time> for Moment {
    type Output = Self;

    fn add(self, duration: Time) -> Self {
        Self { time: self.time + duration, ..self }
    }
}

/// A distance back in the stream: the time of its whole periods, and the units left over.
#[derive(Clone, Copy)]
pub struct Lag {
    periods: Time,
    units: usize,
}

/// The latest known time of each event, for each unit of one period.
pub struct Timetable {
    units: usize,
    events: usize,
    period: Time,
    /// These grow during the first sweep, which most failures do not finish.
    times: Vec<Time>,
    causes: Vec<u32>,
    /// A counter that rises whenever a unit is worked out, and its value when each was last worked out and delayed.
    visits: u64,
    visited_at: Vec<u64>,
    delayed_at: Vec<u64>,
    changed: bool,
}

impl Timetable {
    pub fn new(units: usize, events: usize, period: Time) -> Self {
        let (visited_at, delayed_at) = (vec![0; units], vec![0; units]);
        Self {
            units,
            events,
            period,
            times: Vec::new(),
            causes: Vec::new(),
            visits: 0,
            visited_at,
            delayed_at,
            changed: false,
        }
    }

    /// Notes that the times of `unit` are about to be worked out. The first sweep takes the units in order.
    pub fn visit(&mut self, unit: usize) {
        let entries = self.times.len().max((unit + 1) * self.events);
        self.times.resize(entries, Moment::LONG_AGO.time);
        self.causes.resize(entries, NO_CAUSE);
        self.visits += 1;
        self.visited_at[unit] = self.visits;
    }

    /// Whether the unit that came `lag` before `unit` has been delayed since `unit` was worked out.
    pub fn delayed_since_visit(&self, unit: usize, lag: Lag) -> bool {
        let is_itself = lag.units == 0 && lag.periods == 0;
        !is_itself && self.delayed_at[(unit + self.units - lag.units) % self.units] >= self.visited_at[unit]
    }

    pub fn lag(&self, units: u64) -> Lag {
        let period = self.units as u64;
        Lag { periods: Time::from(units / period) * self.period, units: (units % period) as usize }
    }

    pub fn time(&self, unit: usize, event: usize) -> Time {
        self.times[unit * self.events + event]
    }

    /// When `event` happened to the unit that came `lag` before `unit`.
    #[inline]
    pub fn before(&self, unit: usize, lag: Lag, event: usize) -> Moment {
        let (unit, ago) = match unit.checked_sub(lag.units) {
            Some(unit) => (unit, lag.periods),
            None => (unit + self.units - lag.units, lag.periods + self.period),
        };
        let entry = unit * self.events + event;
        self.times.get(entry).map_or(Moment::LONG_AGO, |time| Moment { time: time - ago, cause: entry as u32 })
    }

    /// Records that `event` happens no earlier than `moment`.
    #[inline]
    pub fn delay(&mut self, unit: usize, event: usize, moment: Moment) {
        let entry = unit * self.events + event;
        if moment.time > self.times[entry] {
            (self.times[entry], self.causes[entry], self.changed) = (moment.time, moment.cause, true);
            self.delayed_at[unit] = self.visits;
        }
    }

    /// Whether nothing was delayed since this was last asked.
    pub fn has_settled(&mut self) -> bool {
        !std::mem::take(&mut self.changed)
    }

    /// Whether the causes form a loop. Its events would then be later in every period, without end.
    pub fn diverges(&self) -> bool {
        let mut reached_from = vec![NO_CAUSE; self.causes.len()];
        (0..self.causes.len() as u32).any(|start| {
            let mut entry = start;
            while entry != NO_CAUSE && reached_from[entry as usize] == NO_CAUSE {
                reached_from[entry as usize] = start;
                entry = self.causes[entry as usize];
            }
            entry != NO_CAUSE && reached_from[entry as usize] == start
        })
    }
}
