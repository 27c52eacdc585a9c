//! `gang`: parallel jobs that share a machine in space and in time, with the least weighted response.
//!
//! A job holds all its processors throughout a run, and pays a swap to be moved out and another to be moved in. Its
//! class may protect it from that, and may limit its wait. `docs/gang.md` has the formats and the rules.
//!
//! [`model`] holds the solver's formulas, on which [`baselines`], [`search`] and [`milp`] stand.
//! [`replay`] takes the starts and ends of the runs as events, and counts the same figures again on purpose.

mod baselines;
mod bound;
mod describe;
mod diagnose;
mod fields;
mod milp;
mod model;
mod problem;
mod replay;
mod search;
mod swf;
#[cfg(test)]
mod tests;

use std::time::Duration;

use model::Model;
pub use problem::Problem;
use problem::{RESPONSE, Scheme};

use crate::{
    base::{
        budget::Budget,
        error::Result,
        exact::Exact,
        metrics::{Claim, Metrics},
    },
    engine::{Answer, program::Program},
    input::{Document, cluster::Cluster},
    kind::{IntegerProgram, Kind, Objective},
    report::{Figure, Line, Table},
    sim::{Halt, Log},
};

impl Kind for Problem {
    const NAME: &'static str = "gang";
    const STARTER: &'static str = include_str!("../../../problems/gang/starter.yaml");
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

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn objective(&self) -> Objective {
        Objective { name: "response", unit: "seconds", metric: RESPONSE }
    }

    fn family(&self) -> String {
        "Every timetable in whole slices, with each job's time and submission known in advance.".into()
    }

    fn search(&self, budget: &Budget) -> Result<Answer<Scheme>> {
        Ok(diagnose::too_wide(self).unwrap_or_else(|| search::search(self, budget)))
    }

    fn claim(&self, scheme: &Scheme) -> Claim {
        model::claim(self, scheme)
    }

    fn baselines(&self) -> Metrics {
        let model = Model::new(self);
        let mut scores = Metrics::default();
        for (name, timetable) in baselines::all(&model) {
            let counted = replay::unlogged(self, &model.scheme(self, &timetable));
            if let Some(response) = counted.as_ref().and_then(|counted| counted.get(RESPONSE)) {
                scores = scores.with(name, response.clone());
            }
        }
        scores
    }

    fn admit(&self, scheme: &Scheme, document: &Document) -> Result<()> {
        scheme.admit(self, document)
    }

    fn replay(&self, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
        replay::replay(self, scheme, log)
    }

    fn describe(&self, scheme: &Scheme, metrics: &Metrics) -> Vec<Line> {
        describe::summary(self, scheme, metrics)
    }

    fn tables(&self, scheme: &Scheme, _: &Budget) -> (Vec<Table>, Vec<Figure>) {
        (vec![describe::classes(self, scheme)], Vec::new())
    }

    fn figures(&self, scheme: &Scheme, metrics: &Metrics) -> Vec<Figure> {
        // The runs of a rejected scheme may not fit the machine.
        Vec::from_iter(metrics.get(RESPONSE).map(|_| describe::matrix(self, scheme)))
    }
}

impl IntegerProgram for Problem {
    fn milp(&self, budget: &Budget) -> Result<Answer<Scheme>> {
        diagnose::too_wide(self).map_or_else(|| milp::solve(self, budget), Ok)
    }

    fn milp_tolerance(&self) -> Exact {
        milp::tolerance(self)
    }

    fn program(&self) -> Result<Program> {
        milp::program(self)
    }
}
