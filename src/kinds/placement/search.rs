//! The anytime search: local search lowers the best makespan, and branch and bound raises the bound.
//!
//! They take turns of a fixed number of steps, so the clock decides only where the search stops.
//! A step is a sweep of the local search or a node of the tree.

mod local;
mod small;
mod tree;
mod windows;

use local::Local;
use small::Small;
use tree::{Ending, Tree};

use super::{
    bound,
    model::{Model, Schedule, Time},
};
use crate::base::{
    budget::{Budget, Progress},
    exact::approx,
};

/// Nodes in the first turn of the tree. Each turn is twice as long as the last, up to the longest.
const FIRST_TURN: u64 = 200;
const LONGEST_TURN: u64 = 1 << 22;

/// What is known so far, and what has been spent.
struct State<'a> {
    model: &'a Model<'a>,
    budget: Budget,
    steps: u64,
    best: Schedule,
    /// No makespan is less.
    bound: Time,
}

impl State<'_> {
    fn is_over(&self) -> bool {
        self.bound >= self.best.makespan || self.budget.is_spent(self.steps)
    }

    /// Takes one step, unless the search is over.
    fn step(&mut self) -> bool {
        let goes_on = !self.is_over();
        self.steps += u64::from(goes_on);
        if (self.steps * self.model.tasks() as u64) % 4096 < self.model.tasks() as u64 {
            let [best, bound] = [self.best.makespan, self.bound].map(|time| approx(&self.model.seconds(time)));
            self.budget.report(Progress::Search { best, bound });
        }
        goes_on
    }

    /// Keeps a schedule that is at least as good as the best. Accepting ties lets the local search cross plateaus.
    fn offer(&mut self, schedule: &Schedule) {
        if schedule.makespan <= self.best.makespan {
            self.best.clone_from(schedule);
        }
    }
}

/// The best schedule that the budget allows, starting from `start`, and a makespan that no schedule beats.
pub fn improve(model: &Model, start: Schedule, budget: &Budget) -> (Schedule, Time) {
    let mut state = State { model, budget: budget.clone(), steps: 0, best: start, bound: bound::lower_bound(model) };
    let mut local = Local::new(model, budget.seed);
    match Small::new(model) {
        Some(small) => prove(&small, &mut local, &mut state),
        None => local.run(&mut state, u64::MAX),
    }
    (state.best, state.bound)
}

fn prove(small: &Small, local: &mut Local, state: &mut State) {
    let (mut tree, mut probe) = (Tree::new(small), Tree::new(small));
    let mut turn = FIRST_TURN;
    while !state.is_over() {
        // A node's cost grows faster with the tasks than a sweep's, so this keeps their times alike.
        local.run(state, turn * small.tasks as u64 / 32);
        raise_bound(&mut probe, state, turn / 8);
        if tree.explore(state, Time::MAX, turn) == Ending::Exhausted {
            state.bound = state.best.makespan;
        }
        turn = LONGEST_TURN.min(2 * turn);
    }
}

/// Bisects for the latest deadline that a short search can refute.
fn raise_bound(probe: &mut Tree, state: &mut State, nodes: u64) {
    const PROBES: u64 = 6;
    let mut too_hard = state.best.makespan;
    for _ in 0..PROBES {
        let deadline = (state.bound + too_hard.min(state.best.makespan)) / 2;
        probe.restart();
        match probe.explore(state, deadline, nodes / PROBES) {
            Ending::Exhausted => state.bound = state.bound.max(state.best.makespan.min(deadline + 1)),
            Ending::Paused => too_hard = deadline,
        }
    }
}

#[cfg(test)]
mod tests;
