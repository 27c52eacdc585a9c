//! `disk-sweep`: a mesh streamed through a rotating disk, after Bernott (1969).
//!
//! The mesh is cut into blocks, which are skewed around a head-per-track disk so that each comes
//! under the heads just when the kernel wants it. The edges that neighbouring lines of blocks need
//! are stored a second time, in groups. `docs/disk-sweep.md` has the timetable and the rules.
//!
//! [`model`] holds the solver's formulas, which [`search`] and [`milp`] both use. [`steps`] and
//! [`replay`] know only the timetable, and count the same quantities again on purpose.

mod acceptable;
mod describe;
mod diagnose;
mod milp;
mod model;
mod problem;
mod replay;
mod search;
mod steps;
pub mod survey;
#[cfg(test)]
mod tests;

use problem::{Goal, Scheme};
pub use problem::{MAX_GROUP_EDGES, MAX_PERIOD_SLOTS, Problem};

use crate::{
    base::{
        budget::Budget,
        error::Result,
        metrics::{Claim, Metrics},
    },
    engine::{Answer, Engine, program::Program},
    input::Document,
    kind::{Caps, IntegerProgram, Kind, MemoryCapped, Objective},
    report::{Figure, Line},
    sim::{Halt, Log},
};

impl Kind for Problem {
    const NAME: &'static str = "disk-sweep";
    const STARTER: &'static str = include_str!("../../../problems/disk-sweep/shallow-water.yaml");
    const DEFAULT_ENGINE: Engine = Engine::Both;

    type Fields = problem::Fields;
    type Machine = problem::Machine;
    type Scheme = Scheme;

    fn load(document: &Document) -> Result<Self> {
        Self::read(document)
    }

    fn resolved(&self) -> serde_json::Value {
        let mut fields = serde_json::json!(self.fields());
        fields["machine"] = serde_json::json!(self.machine);
        fields
    }

    fn objective(&self) -> Objective {
        let (name, unit, metric) = match self.objective {
            Goal::Time => ("time", "revolutions", "time_revolutions"),
            Goal::Latency => ("latency", "ratio", "latency"),
            Goal::Match => ("match", "ratio", "match"),
            Goal::Memory => ("memory", "bytes", "peak_memory_bytes"),
        };
        Objective { name, unit, metric }
    }

    fn family(&self) -> String {
        let [period, tracks, edges] = self.ranges.bounds().map(|(least, most)| format!("{least} to {most}"));
        format!(
            "Bernott's skewed layouts with periods of {period} slots, {tracks} joined tracks, groups of {edges} edges, \
             the largest slot that fits and tight blocks."
        )
    }

    fn search(&self, budget: &Budget) -> Result<Answer<Scheme>> {
        Ok(diagnose::explain(self, search::search(self, budget), budget))
    }

    fn claim(&self, scheme: &Scheme) -> Claim {
        model::Model::new(self).candidate(*scheme).claim()
    }

    fn admit(&self, scheme: &Scheme, document: &Document) -> Result<()> {
        scheme.admit(document)
    }

    fn replay(&self, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
        replay::replay(self, scheme, log)
    }

    fn describe(&self, scheme: &Scheme, metrics: &Metrics) -> Vec<Line> {
        describe::summary(self, scheme, metrics)
    }

    fn figures(&self, scheme: &Scheme, metrics: &Metrics) -> Vec<Figure> {
        describe::figures(self, scheme, metrics)
    }
}

impl MemoryCapped for Problem {
    fn caps(&self) -> Result<Caps<Scheme>> {
        let unlimited = Self { memory: u64::MAX, ..self.clone() };
        let steps = search::frontier(&unlimited);
        Ok(if steps.is_empty() {
            Caps::Infeasible(diagnose::reasons(&unlimited, &Budget::default()))
        } else {
            Caps::Steps(steps)
        })
    }

    fn with_memory(&self, memory: u64) -> Self {
        Self { memory, ..self.clone() }
    }
}

impl IntegerProgram for Problem {
    fn milp(&self, budget: &Budget) -> Result<Answer<Scheme>> {
        Ok(diagnose::explain(self, milp::solve(self, budget)?, budget))
    }

    fn program(&self) -> Result<Program> {
        milp::program(self)
    }
}
