//! `rechunk`: the corner turn. An array is copied into other chunks, and perhaps another order of
//! axes, within a memory cap.
//!
//! The passes, their search and their replay are in [`arrays::turn`], and `docs/rechunk.md` has the model and the rules.

mod execute;
mod parts;
mod problem;
mod search;
#[cfg(test)]
pub mod tests;

pub use problem::Problem;

use serde_json::{Map, Value};

use crate::{
    arrays::{
        self, ArrayJob, ArrayKind, DatasetKind, Machine, Run, Treatment, VariableFacts,
        turn::{MAX_PASSES, Scheme, describe, family, model, replay},
    },
    base::{
        budget::Budget,
        error::Result,
        metrics::{Claim, Metrics},
    },
    engine::Answer,
    input::{Choice, Document},
    kind::{Caps, Execution, Kind, MemoryCapped, Objective, Verified},
    report::{Figure, Line},
    sim::{Halt, Log},
};

impl Kind for Problem {
    const NAME: &'static str = "rechunk";
    const STARTER: &'static str = include_str!("../../../problems/rechunk/maps-to-series.yaml");

    type Fields = arrays::WithOutput<problem::Fields>;
    type Machine = Machine;
    type Scheme = Scheme;

    fn load(document: &Document) -> Result<Self> {
        arrays::choose_in_flight(Self::read(document)?, |problem| &mut problem.turn.job, document)
    }

    fn resolved(&self) -> serde_json::Value {
        let mut fields = serde_json::Map::new();
        fields.insert("input".into(), serde_json::json!(self.input));
        fields.insert("axes".into(), serde_json::json!(self.axes));
        fields.extend(self.job.resolved());
        fields.into()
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
        let blocks = if family::is_small(self) {
            "blocks of any shape"
        } else {
            "blocks that grow step by step from the input's chunks and the output's"
        };
        format!("Up to {MAX_PASSES} passes over {blocks}, with one or two buffers and four sizes of piece.")
    }

    fn search(&self, budget: &Budget) -> Result<Answer<Scheme>> {
        Ok(search::search(self, budget))
    }

    fn claim(&self, scheme: &Scheme) -> Claim {
        model::Model::new(self).totals(scheme).claim(&self.job)
    }

    fn baselines(&self) -> Metrics {
        model::Model::new(self).baselines()
    }

    fn admit(&self, scheme: &Scheme, document: &Document) -> Result<()> {
        scheme.admit(self, document)
    }

    fn replay(&self, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
        replay::replay(self, scheme, log)
    }

    fn describe(&self, scheme: &Scheme, metrics: &Metrics) -> Vec<Line> {
        [describe::summary(self, scheme), self.job.describe(metrics)].concat()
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

impl DatasetKind for Problem {
    const SELECTS_VARIABLES: bool = true;

    /// `axes` orders the dimensions of each variable that has no others.
    fn treat(variable: &VariableFacts, fields: &mut Map<String, Value>) -> Treatment {
        if let Some(Value::Array(axes)) = fields.get_mut("axes")
            && axes.iter().all(|axis| axis.as_str().is_some_and(|name| name.parse::<i64>().is_err()))
        {
            axes.retain(|axis| variable.dimensions.iter().any(|name| axis == name));
            if axes.len() < variable.dimensions.len().max(1) {
                fields.shift_remove("axes");
            }
        }
        Treatment::Work
    }
}
