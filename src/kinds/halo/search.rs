//! Every grid with every node grid, and for each a branch and bound over the steps per exchange.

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
/// A step of the budget is one grid, or one range of s on a grid and a node grid.
pub fn search(problem: &Problem, budget: &Budget) -> Answer<Scheme> {
    let model = Model::new(problem);
    let mut search = Search { problem, budget, scored: 0, best: None };
    let ending = grids::each(problem.ranks, &model.most_ranks(), |grid| {
        search.spend()?;
        if !search.could_win(StepTime { time: model.largest_block_time(grid), steps: 1 }) {
            return ControlFlow::Continue(());
        }
        grids::each_dividing(problem.ranks_on_node(), grid, |node_grid| {
            let grids = Grids { grid, node_grid, model: model.on_grid(grid, node_grid) };
            // The bound on a range holds only from s = 2, because at s = 1 a star needs no corners.
            search.branch(&grids, StepRange::new(&grids.model, 1, 1))?;
            search.branch(&grids, StepRange::new(&grids.model, 2, grids.model.most_steps))
        })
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
    problem: &'a Problem,
    budget: &'a Budget,
    scored: u64,
    best: Option<Candidate>,
}

/// The part of a scheme that is fixed while the steps per exchange are searched.
struct Grids<'a> {
    grid: &'a [u64],
    node_grid: &'a [u64],
    model: GridModel<'a>,
}

/// The fields are in the order of the tie-breaks.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    step_time: StepTime,
    network_bytes: u128,
    sent_bytes: u128,
    steps: u64,
    overlap: bool,
    grid: Vec<u64>,
    node_grid: Option<Vec<u64>>,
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
    fn branch(&mut self, grids: &Grids, range: Option<StepRange>) -> ControlFlow<()> {
        let Some(StepRange { least, first, last }) = range else { return ControlFlow::Continue(()) };
        self.spend()?;
        if !self.could_win(least) {
            return ControlFlow::Continue(());
        }
        if first == last {
            self.score(grids, first);
            return ControlFlow::Continue(());
        }
        // The bound loosens with last / first, so split at the geometric mean.
        let middle = (((first as f64) * (last as f64)).sqrt() as u64).clamp(first, last - 1);
        let mut halves = [StepRange::new(&grids.model, first, middle), StepRange::new(&grids.model, middle + 1, last)];
        // The more promising half first. In order of s, each s up to the best would beat the one before and be scored.
        halves.sort();
        halves.into_iter().try_for_each(|half| self.branch(grids, half))
    }

    fn score(&mut self, grids: &Grids, steps: u64) {
        let round = grids.model.round(steps);
        let step_time = StepTime { time: round.overlapped, steps };
        if self.could_win(step_time) {
            let Scheme { grid, node_grid, .. } = self.problem.plain_scheme(grids.grid, grids.node_grid);
            let candidate = Candidate {
                step_time,
                network_bytes: grids.model.network_bytes(steps),
                sent_bytes: grids.model.sent_bytes(steps),
                steps,
                overlap: round.overlapped < round.plain,
                grid,
                node_grid,
            };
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
        Scheme { grid: self.grid, node_grid: self.node_grid, steps_per_exchange: self.steps, overlap: self.overlap }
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
