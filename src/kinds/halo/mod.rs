//! `halo`: which process grid, and how often to exchange.
//!
//! A regular grid is split among ranks. Each sends its neighbours a halo deep enough for s steps,
//! then computes those steps on a shrinking box. The objective is the slowest rank's time for all
//! that, over s. Ranks may share a node, which holds a block of the grid and has one network link.
//! `docs/halo.md` has the timetable and the rules.
//!
//! [`model`] calculates that time from the few ranks that can be the slowest. [`steps`] and
//! [`replay`] run every rank and count the same quantities, as a check on it.

mod baselines;
mod decomposition;
mod describe;
mod diagnose;
mod fields;
mod grids;
mod model;
mod problem;
mod rank_order;
mod replay;
mod scaling;
mod search;
mod steps;
#[cfg(test)]
mod tests;

pub use problem::Problem;
use problem::Scheme;

use crate::{
    base::{
        budget::Budget,
        error::Result,
        metrics::{Claim, Metrics},
    },
    engine::Answer,
    input::{Document, cluster::Cluster},
    kind::{Caps, Kind, MemoryCapped, Objective},
    report::{Figure, Line, Table},
    sim::{Halt, Log},
};

impl Kind for Problem {
    const NAME: &'static str = "halo";
    const STARTER: &'static str = include_str!("../../../problems/halo/weather.yaml");

    type Fields = fields::Fields;
    type Machine = Cluster;
    type Scheme = Scheme;

    fn load(document: &Document) -> Result<Self> {
        Self::read(document)
    }

    fn resolved(&self) -> serde_json::Value {
        let mut fields = serde_json::json!(self.fields());
        fields["machine"] = serde_json::json!(self.machine);
        if self.ranks_per_node.is_some() {
            fields["machine"]["intranode"] = serde_json::json!(self.machine.intranode);
        }
        fields
    }

    fn objective(&self) -> Objective {
        Objective { name: "time", unit: "seconds", metric: "time_seconds" }
    }

    fn family(&self) -> String {
        let uncut = if self.axes.iter().any(|axis| axis.whole) { " that leaves the `whole` axes uncut" } else { "" };
        let nodes = if self.ranks_on_node() > 1 { "every way to tile it with one block for each node, " } else { "" };
        format!(
            "Every Cartesian grid of evenly split blocks{uncut}, with {nodes}every number of steps per exchange that \
             the blocks and the memory allow, with and without overlap."
        )
    }

    fn search(&self, budget: &Budget) -> Result<Answer<Scheme>> {
        Ok(match search::search(self, budget) {
            Answer::Infeasible(_) => Answer::Infeasible(diagnose::reasons(self)),
            answer => answer,
        })
    }

    fn claim(&self, scheme: &Scheme) -> Claim {
        model::Model::new(self).claim(scheme)
    }

    fn baselines(&self) -> Metrics {
        baselines::times(self)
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

    fn tables(&self, scheme: &Scheme, budget: &Budget) -> (Vec<Table>, Vec<Figure>) {
        let (mut tables, figures): (Vec<_>, _) = scaling::study(self, budget).into_iter().unzip();
        tables.extend(rank_order::table(self, scheme));
        (tables, figures)
    }

    fn figures(&self, scheme: &Scheme, _metrics: &Metrics) -> Vec<Figure> {
        describe::figures(self, scheme)
    }
}

impl MemoryCapped for Problem {
    fn caps(&self) -> Result<Caps<Scheme>> {
        Ok(diagnose::caps(self))
    }

    fn with_memory(&self, memory: u64) -> Self {
        Self { memory, ..self.clone() }
    }
}
