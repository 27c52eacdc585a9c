//! The sequence of programs: one for each case, from the lowest floor up, until the floors pass the best scheme.
//!
//! The solver's floats never decide between two schemes. A program asks for a scheme that is better
//! than the best so far or nearly as good. The answer is checked and ranked exactly, then forbidden, and
//! the program is solved again until it has no answer left.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    super::{model::Model, problem::Scheme},
    bounds::{Best, Bounds, Case},
    formulation::Formulation,
    track::Track,
};
use crate::{
    base::{
        budget::{Budget, Progress},
        error::Result,
        exact::{Exact, approx},
    },
    engine::{Answer, program::Outcome},
};

/// The most tracks in the queue at once, so that wide ranges take no more memory.
const BATCH_TRACKS: usize = 1 << 16;
/// The most values of p or q in one program. The solver's time grows much faster than their number.
const MAX_SIZES: usize = 24;

pub struct Sequence<'a> {
    model: &'a Model<'a>,
    bounds: &'a Bounds<'a>,
    budget: &'a Budget,
    programs: u64,
    best: Option<Best<'a>>,
}

/// Cases by their priority. Among equals the newest is first, which reaches a scheme soonest.
#[derive(Default)]
struct Queue {
    cases: BTreeMap<([u64; 2], Reverse<u64>), Case>,
    arrivals: u64,
}

impl Queue {
    fn push(&mut self, case: Case) {
        self.arrivals += 1;
        self.cases.insert((case.priority(), Reverse(self.arrivals)), case);
    }

    fn pop(&mut self) -> Option<Case> {
        self.cases.pop_first().map(|(_, case)| case)
    }
}

impl<'a> Sequence<'a> {
    pub fn new(model: &'a Model<'a>, bounds: &'a Bounds<'a>, budget: &'a Budget) -> Self {
        Self { model, bounds, budget, programs: 0, best: None }
    }

    pub fn run(&mut self) -> Result<Answer<Scheme>> {
        let mut tracks = Track::all(self.model).peekable();
        while tracks.peek().is_some() {
            if self.budget.is_spent(self.programs) {
                return Ok(self.stop(0.0));
            }
            let mut queue = Queue::default();
            let batch = tracks.by_ref().take(BATCH_TRACKS).filter_map(|track| self.bounds.whole(track));
            batch.filter(|case| case.floor <= self.cutoff()).for_each(|case| queue.push(case));
            while let Some(case) = queue.pop().filter(|case| case.floor <= self.cutoff()) {
                // Nothing is known of the tracks in a later batch.
                let floor = if tracks.peek().is_none() { case.floor } else { 0.0 };
                if self.budget.is_spent(self.programs) || !self.visit(&case, &mut queue)? {
                    return Ok(self.stop(floor));
                }
                if let Some(Best { objective: best, .. }) = self.best {
                    self.budget.report(Progress::Search { best, bound: floor.min(best) });
                }
            }
        }
        Ok(self.best.map_or(Answer::Infeasible(Vec::new()), |best| Answer::Optimal(best.candidate.scheme)))
    }

    pub fn cutoff(&self) -> f64 {
        self.best.map_or(f64::INFINITY, |best| best.cutoff)
    }

    /// The answer when the budget runs out, and no scheme that is left is under `floor`.
    fn stop(&self, floor: f64) -> Answer<Scheme> {
        let floor = Exact::from_float((floor - self.bounds.tolerance(floor)).max(0.0)).unwrap_or_default();
        self.best.map_or(Answer::Unknown, |Best { candidate: best, .. }| Answer::Feasible {
            scheme: best.scheme,
            bound: floor.min(best.objective()),
        })
    }

    /// Drops a case, queues it again narrowed or halved, or solves it. Returns false if the budget ran out.
    fn visit(&mut self, case: &Case, queue: &mut Queue) -> Result<bool> {
        match self.bounds.narrow(case, self.best.as_ref()) {
            Some(narrower) if narrower.priority() > case.priority() => queue.push(narrower),
            Some(narrower) => match self.bounds.halves(&narrower, MAX_SIZES) {
                Some(halves) => halves.into_iter().for_each(|half| queue.push(half)),
                None => return self.solve_case(narrower),
            },
            None => {}
        }
        Ok(true)
    }

    /// Ranks every scheme of `case` that comes under the cut-off. Returns false if the budget ran out first.
    fn solve_case(&mut self, case: Case) -> Result<bool> {
        let mut formulation = Formulation::new(self.model, self.bounds, &[case]);
        let mut cutoff = f64::INFINITY;
        while !self.budget.is_spent(self.programs) {
            if self.cutoff() < cutoff {
                cutoff = self.cutoff();
                formulation.cut_off(cutoff);
            }
            self.programs += 1;
            let solution = match formulation.program.solve(self.budget)? {
                Outcome::Optimal(solution) | Outcome::Feasible(solution) => solution,
                Outcome::Infeasible => return Ok(true),
                Outcome::Stopped => break,
            };
            let candidate = self.model.candidate(formulation.scheme(&solution));
            if candidate.broken_rule().is_none() && self.best.is_none_or(|best| candidate.rank(&best.candidate).is_lt())
            {
                let objective = approx(&candidate.objective());
                self.best = Some(Best { candidate, objective, cutoff: objective + self.bounds.tolerance(objective) });
            }
            formulation.exclude(candidate.scheme.block_tiles);
        }
        Ok(false)
    }
}
