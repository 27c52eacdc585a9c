//! Every grid, and for each a branch and bound over the steps per exchange.

use std::{cmp::Ordering, ops::ControlFlow};

use super::{
    grids,
    model::{GridModel, Model},
    problem::{Problem, Scheme},
};
use crate::{
    base::{
        budget::Budget,
        exact::{Picos, seconds},
    },
    engine::Answer,
};

/// The caller adds the reasons to an infeasible answer.
/// A step of the budget is one grid, or one range of s on a grid.
pub fn search(problem: &Problem, budget: &Budget) -> Answer<Scheme> {
    let model = Model::new(problem);
    let mut search = Search { budget, scored: 0, best: None };
    let ending = grids::each(problem.ranks, &model.most_ranks(), |grid| {
        search.spend()?;
        if !search.could_win(StepTime { time: model.largest_block_time(grid), steps: 1 }) {
            return ControlFlow::Continue(());
        }
        let grid_model = model.on_grid(grid);
        // The bound on a range holds only from s = 2, because at s = 1 a star needs no corners.
        search.branch(grid, &grid_model, StepRange::new(&grid_model, 1, 1))?;
        search.branch(grid, &grid_model, StepRange::new(&grid_model, 2, grid_model.most_steps))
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
    step_time: StepTime,
    sent_bytes: u128,
    steps: u64,
    overlap: bool,
    grid: Vec<u64>,
}

/// A range of steps per exchange, with a lower bound on its time a step.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct StepRange {
    least: StepTime,
    first: u64,
    last: u64,
}

impl StepRange {
    /// `None` if the range is empty or does not fit. Memory grows with s, so `first` decides that.
    fn new(grid_model: &GridModel, first: u64, last: u64) -> Option<Self> {
        let least = || StepTime { time: grid_model.least_round(first, last), steps: first };
        (first <= last && grid_model.fits(first)).then(|| Self { least: least(), first, last })
    }
}

impl Search<'_> {
    fn branch(&mut self, grid: &[u64], grid_model: &GridModel, range: Option<StepRange>) -> ControlFlow<()> {
        let Some(StepRange { least, first, last }) = range else { return ControlFlow::Continue(()) };
        self.spend()?;
        if !self.could_win(least) {
            return ControlFlow::Continue(());
        }
        if first == last {
            self.score(grid, grid_model, first);
            return ControlFlow::Continue(());
        }
        // The bound loosens with last / first, so split at the geometric mean.
        let middle = (((first as f64) * (last as f64)).sqrt() as u64).clamp(first, last - 1);
        let mut halves = [StepRange::new(grid_model, first, middle), StepRange::new(grid_model, middle + 1, last)];
        // The more promising half first. In order of s, each s up to the best would beat the one before and be scored.
        halves.sort();
        halves.into_iter().try_for_each(|half| self.branch(grid, grid_model, half))
    }

    fn score(&mut self, grid: &[u64], grid_model: &GridModel, steps: u64) {
        let round = grid_model.round(steps);
        let step_time = StepTime { time: round.overlapped, steps };
        if self.could_win(step_time) {
            let (sent_bytes, overlap) = (grid_model.sent_bytes(steps), round.overlapped < round.plain);
            let candidate = Candidate { step_time, sent_bytes, steps, overlap, grid: grid.to_vec() };
            self.best = self.best.take().into_iter().chain([candidate]).min();
        }
    }

    /// Whether a scheme with this time could win, if only on a tie-break.
    fn could_win(&self, step_time: StepTime) -> bool {
        self.best.as_ref().is_none_or(|best| step_time <= best.step_time)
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
struct StepTime {
    time: Picos,
    steps: u64,
}

impl Ord for StepTime {
    fn cmp(&self, other: &Self) -> Ordering {
        // The 192 bits of a product, high part first.
        let times = |time: Picos, steps: u64| {
            let (low, high) = time.carrying_mul(steps.into(), 0);
            (high, low)
        };
        times(self.time, other.steps).cmp(&times(other.time, self.steps))
    }
}

impl PartialOrd for StepTime {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for StepTime {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for StepTime {}
