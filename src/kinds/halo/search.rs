//! Every grid, and for each a branch and bound over the steps per exchange.

use std::{cmp::Ordering, ops::ControlFlow};

use super::{
    grids,
    model::{Model, Split},
    problem::{Problem, Scheme},
};
use crate::{
    base::{
        budget::Budget,
        exact::{Picos, seconds},
    },
    engine::Answer,
};

/// An infeasible answer has no reasons yet. A step of the budget is one grid, or one range of s on a grid.
pub fn search(problem: &Problem, budget: &Budget) -> Answer<Scheme> {
    let model = Model::new(problem);
    let mut search = Search { budget, scored: 0, best: None };
    let ending = grids::each(problem.ranks, &model.most_ranks(), |grid| {
        search.spend()?;
        if !search.is_open(Pace { time: model.largest_block_time(grid), steps: 1 }) {
            return ControlFlow::Continue(());
        }
        let split = model.split(grid);
        // One step stands apart from the bound, since a star then needs no corners.
        search.branch(grid, &split, Span::new(&split, 1, 1))?;
        search.branch(grid, &split, Span::new(&split, 2, split.most_steps))
    });
    match (ending, search.best.map(Candidate::scheme)) {
        (ControlFlow::Continue(()), Some(scheme)) => Answer::Optimal(scheme),
        (ControlFlow::Continue(()), None) => Answer::Infeasible(Vec::new()),
        (ControlFlow::Break(()), Some(scheme)) => {
            let largest_share = problem.points().div_ceil(problem.ranks.into());
            Answer::Feasible { scheme, bound: seconds(largest_share * problem.point_time) }
        }
        (ControlFlow::Break(()), None) => Answer::Unknown,
    }
}

struct Search<'a> {
    budget: &'a Budget,
    scored: u64,
    best: Option<Candidate>,
}

/// The fields are in the order of the tie-breaks.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    pace: Pace,
    sent_bytes: u128,
    steps: u64,
    overlap: bool,
    grid: Vec<u64>,
}

/// A range of steps per exchange, with a pace that none of them beats.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Span {
    least: Pace,
    first: u64,
    last: u64,
}

impl Span {
    /// `None` if it holds no scheme. Memory only grows with the steps.
    fn new(split: &Split, first: u64, last: u64) -> Option<Self> {
        let least = || Pace { time: split.least_round(first, last), steps: first };
        (first <= last && split.fits(first)).then(|| Self { least: least(), first, last })
    }
}

impl Search<'_> {
    fn branch(&mut self, grid: &[u64], split: &Split, span: Option<Span>) -> ControlFlow<()> {
        let Some(Span { least, first, last }) = span else { return ControlFlow::Continue(()) };
        self.spend()?;
        if !self.is_open(least) {
            return ControlFlow::Continue(());
        }
        if first == last {
            self.score(grid, split, first);
            return ControlFlow::Continue(());
        }
        // The bound is as loose as the span's ratio, so halve that.
        let middle = (((first as f64) * (last as f64)).sqrt() as u64).clamp(first, last - 1);
        let mut halves = [Span::new(split, first, middle), Span::new(split, middle + 1, last)];
        // Taken in rising order, every s up to the best would improve on the last, and be scored.
        halves.sort();
        halves.into_iter().try_for_each(|half| self.branch(grid, split, half))
    }

    fn score(&mut self, grid: &[u64], split: &Split, steps: u64) {
        let round = split.round(steps);
        let pace = Pace { time: round.overlapped, steps };
        if self.is_open(pace) {
            let (sent_bytes, overlap) = (split.sent_bytes(steps), round.overlapped < round.plain);
            let candidate = Candidate { pace, sent_bytes, steps, overlap, grid: grid.to_vec() };
            self.best = self.best.take().into_iter().chain([candidate]).min();
        }
    }

    /// Whether a scheme of this pace could win, if only on a tie-break.
    fn is_open(&self, pace: Pace) -> bool {
        self.best.as_ref().is_none_or(|best| pace <= best.pace)
    }

    fn spend(&mut self) -> ControlFlow<()> {
        let is_due = self.scored.is_multiple_of(1024) || Some(self.scored) == self.budget.max_steps;
        if is_due && self.budget.is_spent(self.scored) {
            return ControlFlow::Break(());
        }
        self.scored += 1;
        ControlFlow::Continue(())
    }
}

impl Candidate {
    fn scheme(self) -> Scheme {
        Scheme { grid: self.grid, steps_per_exchange: self.steps, overlap: self.overlap }
    }
}

/// A time over a number of steps, compared exactly.
#[derive(Clone, Copy)]
struct Pace {
    time: Picos,
    steps: u64,
}

impl Ord for Pace {
    fn cmp(&self, other: &Self) -> Ordering {
        // The 192 bits of a product, high part first.
        let times = |time: Picos, steps: u64| {
            let (low, high) = time.carrying_mul(steps.into(), 0);
            (high, low)
        };
        times(self.time, other.steps).cmp(&times(other.time, self.steps))
    }
}

impl PartialOrd for Pace {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Pace {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Pace {}
