//! The anytime search: local search lowers the cost, and an exact search of each small busy period raises the bound.
//!
//! They take turns of a fixed number of steps, so the clock decides only where the search stops. A step is a move of
//! the local search, or about as much work in the exact one.

pub mod deadlines;
mod exact;
mod local;
mod periods;
mod profile;

use std::{
    cmp::min_by_key,
    time::{Duration, Instant},
};

use deadlines::Feasibility;
use local::Local;
use periods::Periods;

use super::{
    baselines, diagnose,
    model::Model,
    problem::{Problem, Scheme},
};
use crate::{
    base::{
        budget::{Budget, Progress},
        exact::approx,
    },
    engine::Answer,
};

/// Moves in the first turn, besides one for each job. Each turn is twice as long as the last, up to the longest.
const FIRST_TURN: u64 = 300;
const LONGEST_TURN: u64 = 1 << 24;
/// Reading the problem, the replays and writing the result take about this many times the search's own set-up.
const WRAP_UP: u32 = 12;
const LONGEST_WRAP_UP: Duration = Duration::from_secs(2);

/// Counts steps against a budget.
pub struct Steps {
    budget: Budget,
    taken: u64,
}

impl Steps {
    pub fn new(budget: Budget) -> Self {
        Self { budget, taken: 0 }
    }

    /// Counts `steps`, and returns whether the budget allows them.
    fn take(&mut self, steps: u64) -> bool {
        let allowed = !self.are_spent();
        self.taken += steps;
        allowed
    }

    fn are_spent(&self) -> bool {
        self.budget.is_spent(self.taken)
    }
}

pub fn search(problem: &Problem, budget: &Budget) -> Answer<Scheme> {
    let began = Instant::now();
    let model = Model::new(problem);
    let baseline = baselines::best(&model);
    // A baseline that meets every `max_wait` may be far worse than a late timetable will be once it is mended.
    let mut local = Local::new(&model, baselines::backfill(&model), budget.seed);
    let mut periods = Periods::new(&model);
    let mut bound = periods.raise_bound(&mut local, &mut Steps::new(budget.clone()), 0);
    let wrap_up = LONGEST_WRAP_UP.min(WRAP_UP * began.elapsed());
    let deadline = budget.deadline.map(|deadline| deadline.checked_sub(wrap_up).unwrap_or(began));
    let mut steps = Steps::new(Budget { deadline, ..budget.clone() });

    local.rebuild(&mut steps);
    let mut turn = FIRST_TURN + model.jobs.len() as u64;
    while (local.first_late().is_some() || bound < local.cost()) && !steps.are_spent() {
        local.improve(&mut steps, turn);
        if let Some(late) = local.first_late() {
            let rivals = deadlines::rivals(&model, local.timetable(), late);
            let few = model.with_jobs(rivals.iter().map(|&index| model.jobs[index]));
            match deadlines::feasibility(&few, &mut steps, turn) {
                Feasibility::Possible(timetable) => local.rebuild_around(&rivals, timetable, &mut steps),
                Feasibility::Impossible => return Answer::Infeasible(diagnose::reasons(problem, few, &mut steps)),
                Feasibility::Unknown => {}
            }
        }
        if local.first_late().is_none() {
            local.take_better_parts(&baseline);
            bound = bound.max(periods.raise_bound(&mut local, &mut steps, turn));
            let [best, bound] = [local.cost(), bound].map(|cost| approx(&model.response(problem, cost)));
            budget.report(Progress::Search { best, bound });
        }
        turn = LONGEST_TURN.min(2 * turn);
    }
    local.take_better_parts(&baseline);
    let best = min_by_key(local.timetable(), &baseline, |timetable| (model.lateness(timetable), model.cost(timetable)));
    if model.lateness(best) == 0 { model.answer(problem, best, bound) } else { Answer::Unknown }
}
