//! `matmul`: the product of two matrices that do not fit in memory, after Zhang and Leiss.
//!
//! Three loops run over the blocks of the rows, the inner axis and the columns. The matrix that the
//! innermost loop does not index keeps its block in memory, while blocks of the other two stream
//! past. Unless that matrix is the output, partial sums wait in scratch from one inner block to the
//! next. A symmetric product, such as XᵀX, may compute the upper half and mirror it.
//! `docs/matmul.md` has the costs and the rules.
//!
//! [`model`] holds the solver's formulas, on which [`search`] stands. [`steps`] and [`replay`] know
//! only the loops, and count the same quantities again on purpose.

mod axes;
mod baselines;
mod block_sizes;
mod describe;
mod execute;
mod fields;
mod kernel;
mod model;
mod operand;
mod parts;
mod problem;
mod replay;
mod search;
mod steps;
#[cfg(test)]
mod tests;
mod trial;

pub use kernel::kernel_rate;
pub use problem::Problem;
use problem::Scheme;

use crate::{
    arrays::{self, ArrayJob, ArrayKind, Machine, Run},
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
    const NAME: &'static str = "matmul";
    const STARTER: &'static str = include_str!("../../../problems/matmul/square.yaml");

    type Fields = arrays::WithOutput<fields::Fields>;
    type Machine = Machine;
    type Scheme = Scheme;

    fn load(document: &Document) -> Result<Self> {
        let problem = trial::fit_host(fields::read(document)?, document)?;
        arrays::choose_in_flight(problem, |problem| &mut problem.job, document)
    }

    fn resolved(&self) -> serde_json::Value {
        serde_json::Value::Object(self.given.clone().into_iter().chain(self.job.resolved()).collect())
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
        let symmetric =
            if self.is_symmetric { " The output is computed whole, or half of it and mirrored." } else { "" };
        format!(
            "Block products with the loops in any order, one or two buffers for the blocks that stream, and block \
             sides of eight sizes to each doubling.{symmetric}"
        )
    }

    fn search(&self, budget: &Budget) -> Result<Answer<Scheme>> {
        Ok(search::search(self, budget))
    }

    fn claim(&self, scheme: &Scheme) -> Claim {
        model::Model::new(self).claim(scheme)
    }

    fn baselines(&self) -> Metrics {
        baselines::baselines(self)
    }

    fn admit(&self, scheme: &Scheme, document: &Document) -> Result<()> {
        scheme.admit(self, document)
    }

    fn replay(&self, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
        log.expect(steps::at_least(self, scheme))?;
        replay::replay(self, scheme, steps::steps(self, scheme), log)
    }

    fn describe(&self, scheme: &Scheme, metrics: &Metrics) -> Vec<Line> {
        describe::summary(self, scheme, metrics)
    }

    fn figures(&self, scheme: &Scheme, metrics: &Metrics) -> Vec<Figure> {
        describe::figures(self, scheme, metrics)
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
        Self { job: self.job.with_memory(bytes), ..self.clone() }
    }
}
