//! `padding`: the fewest extra bytes with which a loop's working set stays in a set-associative cache.
//!
//! All the arrays take one padded shape, and lie in one allocation with gaps between them. A box of
//! each must be in the cache at once, wherever the loop has moved the boxes. `docs/padding.md` has the
//! model and the rules.
//!
//! [`model`] calculates how many lines a box puts in each set. [`shapes`] lists the shapes by cost, and
//! [`gaps`] packs the arrays of one shape. [`replay`] runs a cache, and counts the same quantities again
//! on purpose.

mod baselines;
mod declarations;
mod describe;
mod diagnose;
mod gaps;
mod milp;
mod model;
mod problem;
mod replay;
mod search;
mod shapes;
#[cfg(test)]
mod tests;

use std::time::Duration;

#[cfg(feature = "arrays")]
pub use problem::Cache;
pub use problem::Problem;
use problem::Scheme;

use crate::{
    base::{
        budget::Budget,
        error::Result,
        metrics::{Claim, Metrics},
    },
    engine::{Answer, program::Program},
    input::Document,
    kind::{IntegerProgram, Kind, Objective},
    report::{Code, Figure, Line, Table},
    sim::{Halt, Log},
};

impl Kind for Problem {
    const NAME: &'static str = "padding";
    const STARTER: &'static str = include_str!("../../../problems/padding/column-strip.yaml");
    const DEFAULT_TIME_LIMIT: Option<Duration> = Some(Duration::from_secs(10));

    type Fields = problem::Fields;
    type Machine = problem::Machine;
    type Scheme = Scheme;

    fn load(document: &Document) -> Result<Self> {
        Self::read(document)
    }

    fn resolved(&self) -> serde_json::Value {
        let mut fields = serde_json::json!(self.fields());
        fields["machine"] = serde_json::json!({ "cache": self.cache });
        fields
    }

    fn objective(&self) -> Objective {
        Objective { name: "extra_bytes", unit: "bytes", metric: "extra_bytes" }
    }

    fn family(&self) -> String {
        "One allocation, with less than a cache way of padding on each axis but the slowest, and of gap between arrays."
            .into()
    }

    fn search(&self, budget: &Budget) -> Result<Answer<Scheme>> {
        Ok(diagnose::explain(self, search::search(self, gaps::Wanted::Least, budget), budget))
    }

    fn claim(&self, scheme: &Scheme) -> Claim {
        model::Model::new(self).claim(scheme)
    }

    fn baselines(&self) -> Metrics {
        baselines::extra_bytes(self)
    }

    fn baseline_faults(&self, _budget: &Budget) -> Vec<(&'static str, String)> {
        baselines::faults(self)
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

    fn code(&self, scheme: &Scheme) -> Vec<Code> {
        declarations::all(self, scheme)
    }

    fn tables(&self, _scheme: &Scheme, _budget: &Budget) -> (Vec<Table>, Vec<Figure>) {
        (vec![baselines::misses(self)], Vec::new())
    }

    fn figures(&self, scheme: &Scheme, metrics: &Metrics) -> Vec<Figure> {
        describe::figures(self, scheme, metrics)
    }
}

impl IntegerProgram for Problem {
    fn milp(&self, budget: &Budget) -> Result<Answer<Scheme>> {
        Ok(diagnose::explain(self, milp::solve(self, budget)?, budget))
    }

    fn program(&self) -> Result<Program> {
        milp::export(self)
    }
}
