//! The anytime search: local search lowers the best makespan, and branch and bound raises the bound.
//!
//! It goes in turns. A turn is a list of jobs, which run on all cores and learn of each other's results only when
//! the turn ends. Neither the list nor a job's work depends on the cores or the clock, so the clock decides only where
//! the search stops. A step is a sweep of the local search, or about one node's worth of work in a tree.

mod chronological;
mod forest;
mod local;
mod node;
mod packing;
mod sequencing;
mod small;
mod state;
mod tree;
mod windows;

use chronological::Modes;
use forest::{Ending, Explore, Forest};
use local::Walkers;
use small::Small;
use state::{Job, State};
use tree::{Strategy, Tree};

use super::{
    bound,
    model::{Model, Time},
    schedule::Schedule,
};
use crate::base::{budget::Budget, threads};

/// Steps for each tree in the first turn. Each turn is twice as long as the last, up to the longest.
const FIRST_TURN: u64 = 200;
const LONGEST_TURN: u64 = 3200;
/// For this many steps the main tree of assignments restarts too. Its first branches are made before it knows which
/// tasks fail most, and a split would have every subtree explore below them.
const WARM_UP: u64 = 8000;
/// The most steps that one attempt to raise the bound may take.
const LONGEST_PROBE: u64 = 1 << 19;
/// With no tree, a turn has about this many sweeps divided by the number of tasks.
const TASKS_SWEPT_PER_TURN: u64 = 50_000;

/// The best schedule that the budget allows, starting from `start`, and a makespan that no schedule beats.
pub fn improve(model: &Model, start: Schedule, budget: &Budget) -> (Schedule, Time) {
    let mut state = State::new(model, start, bound::lower_bound(model), budget);
    state.threads = threads::host_cores();
    search(&mut state);
    (state.best, state.bound)
}

fn search(state: &mut State) {
    let model = state.model;
    let mut walkers = Walkers::new(model, state.budget.seed);
    if let Some(small) = &Small::new(model) {
        if model.is_simple {
            let [main, packing] = [Strategy::LongestFirst, Strategy::Packing].map(|way| Tree::new(small, way));
            prove(state, &mut walkers, main, Some(packing));
        } else if let Some(modes) = &Modes::new(small) {
            prove(state, &mut walkers, chronological::Tree::new(modes), None);
        }
    }
    while !state.is_over() {
        let sweeps = TASKS_SWEPT_PER_TURN.div_ceil(model.tasks() as u64);
        state.take_turn(walkers.jobs(state.best.makespan, sweeps));
    }
}

/// Explores the tree `main` once through, after its warm-up. The tree `restarted` begins again each time that the
/// effort has doubled, and that is also when to try to raise the bound.
fn prove<T: Explore>(state: &mut State, walkers: &mut Walkers, main: T, restarted: Option<T>) {
    let mut probe = restarted.as_ref().unwrap_or(&main).clone();
    let mut main = Forest::new(main);
    let mut restarted = restarted.map(Forest::new);
    let (mut spent, mut next_restart) = (0, 0);
    while !state.is_over() {
        let turn = LONGEST_TURN.min(spent + FIRST_TURN);
        // A node's cost grows faster with the tasks than a sweep's, so this keeps their times alike.
        let mut jobs = walkers.jobs(state.best.makespan, (turn * state.model.tasks() as u64).div_ceil(32));
        if spent >= next_restart {
            let until_next = spent + FIRST_TURN;
            next_restart += until_next;
            if let Some(restarted) = &mut restarted {
                restarted.restart(until_next);
                if spent < WARM_UP {
                    main.restart(until_next);
                }
            }
            let (probe, steps) = (&mut probe, LONGEST_PROBE.min(until_next / 4));
            jobs.insert(0, Job::new(steps, move |state| raise_bound(probe, state, steps)));
        }
        jobs.extend(restarted.iter_mut().chain([&mut main]).flat_map(|forest| forest.jobs(turn)));
        state.take_turn(jobs);
        spent += turn;
        if restarted.iter().chain([&main]).any(Forest::is_exhausted) {
            state.bound = state.best.makespan;
        }
    }
}

/// Bisects for the latest deadline that a short search can refute.
fn raise_bound(probe: &mut impl Explore, state: &mut State, steps: u64) {
    const PROBES: u64 = 6;
    let mut too_hard = state.best.makespan;
    for _ in 0..PROBES {
        let deadline = (state.bound + too_hard.min(state.best.makespan)) / 2;
        probe.restart(steps / PROBES);
        match probe.explore(state, deadline, steps / PROBES) {
            Ending::Exhausted => state.bound = state.bound.max(state.best.makespan.min(deadline + 1)),
            Ending::Paused => too_hard = deadline,
        }
    }
}

#[cfg(test)]
mod tests;
