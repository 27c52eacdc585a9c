//! One job by itself: its states from slice to slice, and its least cost from each at given prices.

use std::ops::{Range, RangeInclusive};

use super::SCALE;
use crate::kinds::gang::model::Job;

/// Where a job stands between two slices.
///
/// A start or a stop commits the job for some slices: to move in and do its least work, or to move out. `left` and
/// `running` tell how it will stand after those.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JobState {
    /// Slices of work.
    pub left: u16,
    pub committed: u16,
    pub running: bool,
}

impl JobState {
    pub fn new(job: &Job) -> Self {
        Self { left: job.time as u16, committed: 0, running: false }
    }

    pub fn has_ended(self) -> bool {
        self.left == 0 && self.committed == 0
    }

    pub fn has_started(self, job: &Job) -> bool {
        u64::from(self.left) < job.time
    }

    /// The state after a slice in which the job goes on as it is, or starts or stops if it is to `switch`, and whether
    /// it holds its processors in that slice. A job that is committed or has ended cannot switch.
    pub fn next(self, job: &Job, swap: u16, switch: bool) -> (Self, bool) {
        match (self.running, switch) {
            _ if self.committed > 0 => (Self { committed: self.committed - 1, ..self }, true),
            _ if self.left == 0 => (self, false),
            (true, false) => (Self { left: self.left - 1, ..self }, true),
            (true, true) => (Self { committed: swap.saturating_sub(1), running: false, ..self }, swap > 0),
            (false, false) => (self, false),
            (false, true) => {
                let work = self.left.min(job.least_work as u16);
                let moving_in = if self.has_started(job) { swap } else { 0 };
                (Self { left: self.left - work, committed: moving_in + work - 1, running: true }, true)
            }
        }
    }
}

/// A job's least cost from each state that has no commitment, by dynamic programming from the horizon back.
pub struct CostToGo {
    job: Job,
    swap: usize,
    horizon: usize,
    window: RangeInclusive<usize>,
    /// By slice, and then by the work left. The rows go on past the horizon for as long as a commitment can.
    waiting: Vec<f64>,
    running: Vec<f64>,
    /// Sums of the prices before each slice: for being in the workload, and for that and holding processors.
    resident: Vec<f64>,
    holding: Vec<f64>,
    /// Where the cheapest runs ended when they were last traced.
    pub end: usize,
}

impl CostToGo {
    pub fn new(job: &Job, swap: usize, horizon: usize) -> Self {
        let rows = horizon + swap + job.least_work as usize + 1;
        let table = vec![0.0; rows * (job.time as usize + 1)];
        let sums = vec![0.0; rows];
        let (waiting, resident) = (table.clone(), sums.clone());
        Self { job: *job, swap, horizon, window: 0..=0, waiting, running: table, resident, holding: sums, end: 0 }
    }

    fn columns(&self) -> usize {
        self.job.time as usize + 1
    }

    /// The first slice from which the prices make no difference.
    fn last_priced(&self) -> usize {
        self.horizon.min(*self.window.end())
    }

    pub fn may_hold(&self, slice: usize) -> bool {
        (self.job.submit as usize..*self.window.end()).contains(&slice)
    }

    /// Lets the job end only in `window`.
    pub fn confine(&mut self, window: RangeInclusive<usize>) {
        self.window = window;
        for slice in self.last_priced()..self.holding.len() {
            for left in 0..self.columns() {
                let cell = slice * self.columns() + left;
                self.waiting[cell] = self.unpriced(slice, left, false);
                self.running[cell] = self.unpriced(slice, left, true);
            }
        }
    }

    /// The cost where slices are free, so that the job runs straight to its end.
    fn unpriced(&self, slice: usize, left: usize, running: bool) -> f64 {
        let is_new = left == self.job.time as usize;
        if is_new && slice as u64 > self.job.latest_start {
            return f64::INFINITY;
        }
        let end = slice + left + if running || is_new { 0 } else { self.swap };
        self.ending(if left == 0 { end } else { end.max(*self.window.start()) })
    }

    fn ending(&self, end: usize) -> f64 {
        if !self.window.contains(&end) {
            return f64::INFINITY;
        }
        (end as f64 - self.job.submit as f64) * self.job.weight as f64 * SCALE
    }

    pub fn reprice(&mut self, holding: &[f64], resident: &[f64]) {
        for slice in 1..self.holding.len() {
            let price = |prices: &[f64]| prices.get(slice - 1).copied().unwrap_or(0.0);
            self.resident[slice] = self.resident[slice - 1] + price(resident);
            self.holding[slice] = self.holding[slice - 1] + price(resident) + price(holding);
        }
        (self.job.submit as usize..self.last_priced()).rev().for_each(|slice| self.fill_row(slice));
    }

    fn fill_row(&mut self, slice: usize) {
        let (columns, swap) = (self.columns(), self.swap);
        let (time, least_work) = (self.job.time as usize, self.job.least_work as usize);
        let row = |slice: usize| slice * columns;
        let held = |slices: usize| self.holding[slice + slices] - self.holding[slice];
        self.running[row(slice)] = self.ending(slice);
        self.waiting[row(slice) + time] = if slice as u64 > self.job.latest_start {
            f64::INFINITY
        } else {
            let start = held(least_work) + self.running[row(slice + least_work) + time - least_work];
            lesser(start, self.waiting[row(slice + 1) + time])
        };

        // The amounts of work that a job which has started can have left.
        let least = time.saturating_sub(slice - self.job.submit as usize).max(1);
        let most = time - least_work;
        if least > most {
            return;
        }
        let stay = self.resident[slice + 1] - self.resident[slice];
        let (now, later) = self.waiting.split_at_mut(row(slice + 1));
        let now = &mut now[row(slice)..];
        for left in least..least_work.min(most + 1) {
            now[left] = lesser(stay + later[left], held(swap + left) + self.running[row(slice + swap + left)]);
        }
        let from = least.max(least_work).min(most + 1);
        let (resume, resumed) =
            (held(swap + least_work), &self.running[row(slice + swap + least_work) + from - least_work..]);
        for ((cost, later), resumed) in now[from..most + 1].iter_mut().zip(&later[from..]).zip(resumed) {
            *cost = lesser(stay + later, resume + resumed);
        }

        let (work, stop, stopped) = (held(1), held(swap), &self.waiting[row(slice + swap) + least..]);
        let (now, later) = self.running.split_at_mut(row(slice + 1));
        let now = &mut now[row(slice) + least..row(slice) + most + 1];
        for ((cost, later), stopped) in now.iter_mut().zip(&later[least - 1..]).zip(stopped) {
            *cost = lesser(work + later, stop + stopped);
        }
    }

    /// The least that the job still pays in prices, plus its whole weighted response.
    pub fn cost(&self, slice: usize, state: JobState) -> f64 {
        let slice = slice.max(self.job.submit as usize);
        let (free, left) = (slice + usize::from(state.committed), usize::from(state.left));
        let table = if state.running { &self.running } else { &self.waiting };
        let rest = table.get(free * self.columns() + left).copied();
        let sum = |slice: usize| self.holding[slice.min(self.horizon)];
        sum(free) - sum(slice) + rest.unwrap_or_else(|| self.unpriced(free, left, state.running))
    }

    /// Adds 1 for each slice that the cheapest runs hold, and returns the priced slices in which the job is resident.
    pub fn trace(&mut self, held: &mut [f64]) -> Range<usize> {
        let (mut slice, mut state) = (self.job.submit as usize, JobState::new(&self.job));
        let mut first = slice;
        while !state.has_ended() && slice < self.horizon {
            let (mut next, mut holds) = state.next(&self.job, self.swap as u16, false);
            if state.committed == 0 {
                let sums = if holds { &self.holding } else { &self.resident };
                let price = if state.has_started(&self.job) { sums[slice + 1] - sums[slice] } else { 0.0 };
                if price + self.cost(slice + 1, next) > self.cost(slice, state) {
                    (next, holds) = state.next(&self.job, self.swap as u16, true);
                }
            }
            held[slice] += f64::from(holds);
            first += usize::from(!next.has_started(&self.job));
            (slice, state) = (slice + 1, next);
        }
        self.end = (slice + usize::from(state.committed + state.left)).max(*self.window.start());
        first..slice
    }
}

/// One instruction, where `f64::min` takes several to handle NaN.
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}
