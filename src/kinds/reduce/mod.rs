//! `reduce`: a statistic over windows, groups or whole axes of an array, within a memory cap.
//!
//! Most statistics *stream*: a tile of the output has accumulators, and its input is added to them slab by slab. A
//! median needs each window whole, so it goes through the passes of a [corner turn](arrays::turn), the last of which
//! reduces its blocks. A pyramid goes the same way, and makes as many levels from each block as fit.
//! `docs/reduce.md` has the model and the rules.
//!
//! [`model`] and [`search`] calculate. [`steps`] and [`replay`] count the same quantities again on purpose, and
//! [`execute`] does the steps on real files, with the arithmetic of [`kernel`].

mod bins;
mod dataset;
mod describe;
mod execute;
mod fields;
mod kernel;
mod model;
mod parts;
mod problem;
mod pyramid;
mod replay;
mod search;
mod statistic;
mod steps;
#[cfg(test)]
mod tests;
mod trial;

pub use problem::Problem;
use problem::Scheme;

use crate::{
    arrays::{self, ArrayJob, ArrayKind, Machine, Run, model::Costs, turn::MAX_PASSES},
    base::{
        budget::Budget,
        error::Result,
        exact::seconds,
        metrics::{Claim, Metrics},
    },
    engine::Answer,
    input::{Choice, Document},
    kind::{Caps, Execution, Kind, MemoryCapped, Objective, Verified},
    report::{Figure, Line},
    sim::{Halt, Log},
};

impl Kind for Problem {
    const NAME: &'static str = "reduce";
    const STARTER: &'static str = include_str!("../../../problems/reduce/daily-means.yaml");

    type Fields = arrays::WithOutput<fields::Fields>;
    type Machine = Machine;
    type Scheme = Scheme;

    fn load(document: &Document) -> Result<Self> {
        let problem = trial::fit_host(fields::read(document)?, document)?;
        arrays::choose_in_flight(problem, |problem| &mut problem.job, document)
    }

    fn resolved(&self) -> serde_json::Value {
        let mut fields = serde_json::json!(*self.fields);
        self.job.resolved().into_iter().for_each(|(key, value)| fields[key] = value);
        fields
    }

    fn notes(&self) -> Vec<String> {
        self.job.notes()
    }

    fn host_fields(&self) -> Option<serde_json::Value> {
        self.job.host_fields()
    }

    fn choices(&self) -> Vec<Choice> {
        self.job.choices()
    }

    fn objective(&self) -> Objective {
        arrays::OBJECTIVE
    }

    fn family(&self) -> String {
        let turns = format!("to {MAX_PASSES} passes of a corner turn, the last of which reduces its blocks");
        let boxes = "Boxes grow step by step from the chunks and the window, and have one or two buffers.";
        match self.accumulator_bytes() {
            _ if self.is_pyramid() => {
                format!("Up {turns} to some levels, and then passes for the other levels. {boxes}")
            }
            Some(_) => format!("One pass that adds slabs to a tile of accumulators, or up {turns}. {boxes}"),
            None => format!("Up {turns}. {boxes}"),
        }
    }

    fn search(&self, budget: &Budget) -> Result<Answer<Scheme>> {
        Ok(search::search(self, budget))
    }

    fn claim(&self, scheme: &Scheme) -> Claim {
        let claim = model::totals(self, scheme).claim(&self.job);
        match scheme.stream.as_ref().zip(scheme.split) {
            Some((stream, split)) => model::split::claim(self, stream, split, claim),
            None => claim,
        }
    }

    fn baselines(&self) -> Metrics {
        Metrics::default().with("floor", seconds(Costs::new(&self.job).floor()))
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

    fn figures(&self, scheme: &Scheme, _metrics: &Metrics) -> Vec<Figure> {
        vec![describe::blocks(self, scheme)]
    }
}

impl ArrayKind for Problem {
    fn job(&self) -> &ArrayJob {
        &self.job
    }

    fn execute(verified: Verified<'_, Self>, run: Run, budget: &Budget) -> Result<Execution> {
        let (problem, scheme) = verified.into_parts();
        execute::execute(problem, scheme, run, budget)
    }
}

impl MemoryCapped for Problem {
    fn caps(&self) -> Result<Caps<Scheme>> {
        Ok(search::caps(self))
    }

    fn with_memory(&self, bytes: u64) -> Self {
        self.under(bytes)
    }
}
