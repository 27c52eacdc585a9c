//! `apply`: a function of the caller's own, on blocks that are padded by a halo or whole along some axes.
//!
//! No file can hold a function, so this kind is not in the list, and only the Python package poses it. A scheme is one
//! pass of padded blocks, or a corner turn whose last pass calls the function. Each block is cut into *calls*, which
//! the cores share. `docs/python.md` has the model and the rules.
//!
//! [`model`] holds the solver's formulas, and [`search`] minimises them over the [`family`]. [`steps`] and [`replay`]
//! count the same quantities again on purpose, and [`execute`] runs those very steps.

mod execute;
mod family;
mod fields;
mod function;
mod model;
mod parts;
mod problem;
mod replay;
mod search;
mod steps;
#[cfg(test)]
mod tests;

pub use function::{FUNCTION, Function, Kernel};
pub use problem::Problem;
use problem::Scheme;

use crate::{
    arrays::{ArrayJob, ArrayKind, DatasetKind, Machine, OBJECTIVE, Run, WithOutput, choose_in_flight, turn},
    base::{
        budget::Budget,
        error::Result,
        format,
        metrics::{Claim, Metrics},
    },
    engine::Answer,
    input::{Choice, Document},
    kind::{Caps, Execution, Kind, MemoryCapped, Objective, Verified},
    report::Line,
    sim::{Halt, Log},
};

impl Kind for Problem {
    const NAME: &'static str = "apply";
    const STARTER: &'static str = "";

    type Fields = WithOutput<fields::Fields>;
    type Machine = Machine;
    type Scheme = Scheme;

    fn load(document: &Document) -> Result<Self> {
        choose_in_flight(fields::read(document)?, |problem| &mut problem.job, document)
    }

    fn resolved(&self) -> serde_json::Value {
        self.written.clone().into_iter().chain(self.job.resolved()).filter(|(_, value)| !value.is_null()).collect()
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
        OBJECTIVE
    }

    fn family(&self) -> String {
        family::sentence(self).into()
    }

    fn search(&self, budget: &Budget) -> Result<Answer<Scheme>> {
        Ok(search::search(self, budget))
    }

    fn claim(&self, scheme: &Scheme) -> Claim {
        model::totals(self, scheme).claim(&self.job)
    }

    fn baselines(&self) -> Metrics {
        model::baselines(self)
    }

    fn replay(&self, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
        replay::replay(self, scheme, log)
    }

    fn describe(&self, scheme: &Scheme, metrics: &Metrics) -> Vec<Line> {
        let mut lines = turn::describe::summary(&self.turn(), &scheme.turn());
        lines.extend(scheme.rolling.map(|axis| Line::new("", format!("neighbours along axis {axis} stay in memory"))));
        let (rate, workspace) = (format::number(self.rate as f64 / 1e6, 3), format::number(self.workspace, 3));
        lines.push(Line::new("calls", format!("on {}, with the halo", format::shape(&self.padded(&scheme.call)))));
        lines.push(Line::new(
            "function",
            format!("{rate} million points a second, and {workspace} blocks of workspace"),
        ));
        lines.extend(self.job.describe(metrics));
        lines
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
    const DIMENSION_KEYS: &[&str] = &["depth", "boundary"];
}
