//! `stencil`: steps of a kernel over arrays that are larger than memory.
//!
//! A [`formula`] or a filter becomes a [`program`] of [stages](stage). The arrays stream along one axis through a
//! rolling [`window`], so nothing is read twice along it. The window keeps a few planes of each stage of several fused
//! steps, which therefore share one pass over the disk. Where a whole cross-section does not fit, the other axes are
//! cut into tiles, whose halos overlap or are handed on as stored edges. `docs/stencil.md` has the model and the rules.
//!
//! [`model`] holds the solver's formulas, and [`search`] minimises them over the [`family`]. [`steps`]
//! and [`replay`] count the same quantities again on purpose, and [`execute`] runs those very steps.

mod describe;
mod execute;
mod family;
mod fields;
mod formula;
mod kernel;
mod kernel_cost;
mod model;
mod parts;
mod problem;
mod program;
mod replay;
mod route;
mod scheme;
mod search;
mod segment;
mod stage;
mod steps;
#[cfg(test)]
mod tests;
mod trial;
mod window;

pub use execute::kernel_rate;
pub use problem::Problem;
use scheme::Scheme;

use crate::{
    arrays::{ArrayJob, ArrayKind, DatasetKind, Machine, OBJECTIVE, Run, WithOutput, choose_in_flight},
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
    const NAME: &'static str = "stencil";
    const STARTER: &'static str = include_str!("../../../problems/stencil/heat.yaml");

    type Fields = WithOutput<problem::Fields>;
    type Machine = Machine;
    type Scheme = Scheme;

    fn load(document: &Document) -> Result<Self> {
        choose_in_flight(trial::fit_host(Self::read(document)?, document)?, |problem| &mut problem.job, document)
    }

    fn resolved(&self) -> serde_json::Value {
        self.written()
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
        family::SENTENCE.into()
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
        describe::figures(self, scheme)
    }
}

impl ArrayKind for Problem {
    fn job(&self) -> &ArrayJob {
        &self.job
    }

    fn check_computable(&self) -> Result<()> {
        if self.own_rate.is_some() { Err(stage::Unknown::cannot_run()) } else { Ok(()) }
    }

    fn execute(verified: Verified<'_, Self>, run: Run, budget: &Budget) -> Result<Execution> {
        let (problem, scheme) = verified.into_parts();
        execute::execute(problem, scheme, run, budget)
    }
}

impl MemoryCapped for Problem {
    fn caps(&self) -> Result<Caps<Scheme>> {
        let unlimited = Self { job: self.job.with_memory(u64::MAX), ..self.clone() };
        Ok(match search::search(&unlimited, &Budget::default()) {
            Answer::Infeasible(reasons) => Caps::Infeasible(reasons),
            answer => {
                let most = answer.scheme().map_or(0, |best| model::totals(&unlimited, best).buffer_bytes);
                Caps::Between {
                    least: self.job.cap_for(search::least_buffer_bytes(self)),
                    most: self.job.cap_for(most),
                }
            }
        })
    }

    fn with_memory(&self, bytes: u64) -> Self {
        Self { job: self.job.with_memory(bytes), ..self.clone() }
    }
}

impl DatasetKind for Problem {
    const DIMENSION_KEYS: &[&str] = &["size", "sigma", "order", "depth", "ball", "boundary"];
}
