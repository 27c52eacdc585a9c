//! `placement`: a task graph on processors, so that the last task ends soonest.
//!
//! A task runs once, without a break, when all its inputs have arrived. It holds its cores and its
//! memory on one machine. An edge costs its time between machines and nothing inside one, and transfers
//! overlap work and each other.
//! `docs/placement.md` has the formats and the rules.
//!
//! [`model`] and [`schedule`] hold the solver's formulas, which [`baselines`], [`search`] and [`milp`] use.
//! [`replay`] runs tasks and messages as events, and works out the same times independently.

mod baselines;
mod bound;
mod describe;
mod diagnose;
mod fields;
mod graph;
mod list;
mod memory;
mod milp;
mod model;
mod problem;
mod replay;
mod schedule;
mod search;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use model::Model;
pub use problem::Problem;
use problem::Scheme;
use schedule::Schedule;

use crate::{
    base::{
        budget::Budget,
        error::{Error, Result},
        exact::{Exact, seconds},
        metrics::{Claim, Metrics},
    },
    engine::{Answer, program::Program},
    input::{Document, cluster::Cluster},
    kind::{IntegerProgram, Kind, Objective},
    report::{Figure, Line},
    sim::{Halt, Log},
};

impl Kind for Problem {
    const NAME: &'static str = "placement";
    const STARTER: &'static str = include_str!("../../../problems/placement/starter.yaml");
    const DEFAULT_TIME_LIMIT: Option<Duration> = Some(Duration::from_secs(10));

    type Fields = fields::Fields;
    type Machine = Cluster;
    type Scheme = Scheme;

    fn load(document: &Document) -> Result<Self> {
        fields::read(document)
    }

    fn resolved(&self) -> serde_json::Value {
        self.written.clone()
    }

    fn objective(&self) -> Objective {
        Objective { name: "makespan", unit: "seconds", metric: "makespan_seconds" }
    }

    fn family(&self) -> String {
        "Every assignment and order of the tasks, each run once and without a break, on links that are not contended; \
         `milp` may miss the best by 1e-5 of the best baseline."
            .into()
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn search(&self, budget: &Budget) -> Result<Answer<Scheme>> {
        if let Some(answer) = self.infeasible() {
            return Ok(answer);
        }
        let began = Instant::now();
        let model = Model::new(self);
        let Some(start) = self.best_baseline(&model, budget) else { return Ok(Answer::Unknown) };
        // The replays that follow the search take about as long as the baselines did.
        let deadline = budget.deadline.map(|deadline| deadline.checked_sub(began.elapsed()).unwrap_or(began));
        let (best, bound) = search::improve(&model, start, &Budget { deadline, ..budget.clone() });
        Ok(model.answer(&best, bound))
    }

    fn claim(&self, scheme: &Scheme) -> Claim {
        Model::new(self).claim(scheme)
    }

    fn baselines(&self) -> Metrics {
        if self.baseline_scores.get().is_none() {
            self.best_baseline(&Model::new(self), &Budget::default());
        }
        self.baseline_scores.get().cloned().expect("nothing interrupts the default budget")
    }

    fn admit(&self, scheme: &Scheme, document: &Document) -> Result<()> {
        scheme.admit(self, document)
    }

    fn replay(&self, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
        Ok(replay::replay(self, scheme, log)?.metrics())
    }

    fn describe(&self, scheme: &Scheme, _: &Metrics) -> Vec<Line> {
        describe::summary(self, scheme)
    }

    fn figures(&self, scheme: &Scheme, _: &Metrics) -> Vec<Figure> {
        describe::figures(self, scheme)
    }
}

impl IntegerProgram for Problem {
    fn milp(&self, budget: &Budget) -> Result<Answer<Scheme>> {
        self.infeasible().map_or_else(|| milp::solve(&Model::new(self), budget), Ok)
    }

    fn milp_tolerance(&self) -> Exact {
        if self.infeasible().is_some() { Exact::default() } else { milp::tolerance(&Model::new(self)) }
    }

    fn program(&self) -> Result<Program> {
        match diagnose::obstacles(self).first() {
            Some(reason) => {
                Err(Error::Input(format!("an infeasible problem has no program to export: {}", reason.message)))
            }
            None => milp::program(&Model::new(self)),
        }
    }
}

impl Problem {
    /// The answer, if some task fits no machine. Such a problem has no [`Model`].
    fn infeasible(&self) -> Option<Answer<Scheme>> {
        let reasons = diagnose::obstacles(self);
        (!reasons.is_empty()).then_some(Answer::Infeasible(reasons))
    }

    /// The best baseline, unless the budget is interrupted first. It also stores the replay's score of each, so that
    /// little is left to do when an interrupt comes later.
    fn best_baseline(&self, model: &Model, budget: &Budget) -> Option<Schedule> {
        let mut scores = Metrics::default();
        let mut schedules = Vec::new();
        for (name, schedule) in baselines::all(model) {
            if budget.is_interrupted() {
                return None;
            }
            let run = replay::unlogged(self, &model.scheme(&schedule)).expect("a baseline breaks no rule");
            scores = scores.with(name, seconds(run.makespan()));
            schedules.push(schedule);
        }
        self.baseline_scores.get_or_init(|| scores);
        schedules.into_iter().min_by_key(|schedule| schedule.makespan)
    }
}
