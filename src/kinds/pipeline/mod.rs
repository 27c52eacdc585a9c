//! `pipeline`: the fewest nodes and buffers that lose none of an endless stream.
//!
//! An input node deals units to N processing nodes, whole and in rotation or in equal shares with
//! corner turns between the stages, and an output node collects the results. Every step takes its
//! units in order and waits only for data, an empty buffer and its own last job.
//! `docs/pipeline.md` has the model and the rules.
//!
//! [`model`], [`recurrence`] and [`maxplus`] calculate the steady state, which [`search`] uses.
//! [`replay`] moves the buffers one by one, and counts the same quantities again on purpose.

mod baseline;
mod describe;
mod diagnose;
mod maxplus;
mod model;
mod problem;
mod recurrence;
mod replay;
mod search;
#[cfg(test)]
mod tests;

use model::Stream;
pub use problem::Problem;
use problem::{Mode, Scheme};
use search::Search;

use crate::{
    base::{
        budget::Budget,
        error::Result,
        exact::{seconds, whole},
        metrics::{Claim, Metrics},
    },
    engine::Answer,
    input::{Document, cluster::Cluster},
    kind::{Caps, Kind, MemoryCapped, Objective},
    report::{Figure, Line, Table},
    sim::{Halt, Log},
};

impl Kind for Problem {
    const NAME: &'static str = "pipeline";
    const STARTER: &'static str = include_str!("../../../problems/pipeline/bursty-camera.yaml");

    type Fields = problem::Fields;
    type Machine = Cluster;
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
        Objective { name: "nodes", unit: "nodes", metric: "nodes" }
    }

    fn family(&self) -> String {
        let modes = match self.mode {
            Some(Mode::Local) => "Local",
            Some(Mode::Distributed) => "Distributed",
            None => "Local and distributed",
        };
        format!("{modes} pipelines of 1 to {} nodes in a fixed rotation, with any buffer counts.", self.max_nodes)
    }

    fn search(&self, budget: &Budget) -> Result<Answer<Scheme>> {
        let mut search = Search::new(budget);
        Ok(match search.best(self) {
            Answer::Infeasible(_) => Answer::Infeasible(diagnose::reasons(self, &mut search)),
            answer => answer,
        })
    }

    fn claim(&self, scheme: &Scheme) -> Claim {
        let stream = Stream::new(self);
        let model = stream.model(scheme.mode, scheme.nodes);
        let steady =
            recurrence::steady_state(&model, &scheme.buffers, None).expect("the search's schemes lose nothing");
        let mut shares = model.busy_shares();
        shares.sort();
        Claim::default()
            .exactly("nodes", whole(scheme.nodes))
            .exactly("buffer_bytes", whole(model.total_bytes(&scheme.buffers)))
            .exactly("peak_memory_bytes", whole(model.peak_bytes(&scheme.buffers)))
            .exactly("worst_delay_seconds", seconds(steady.delay as u128))
            .exactly("least_busy_share", shares[0].clone())
            .exactly("most_busy_share", shares[shares.len() - 1].clone())
    }

    fn baselines(&self) -> Metrics {
        Metrics::default().with("mean-load", Stream::new(self).mean_load())
    }

    fn baseline_faults(&self, budget: &Budget) -> Vec<(&'static str, String)> {
        Vec::from_iter(baseline::Trial::new(self, budget).fault.map(|fault| ("mean-load", fault.into())))
    }

    fn admit(&self, scheme: &Scheme, document: &Document) -> Result<()> {
        self.admit_scheme(scheme, document)
    }

    fn replay(&self, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
        replay::replay(self, scheme, log)
    }

    fn describe(&self, scheme: &Scheme, metrics: &Metrics) -> Vec<Line> {
        describe::summary(self, scheme, metrics)
    }

    fn tables(&self, scheme: &Scheme, budget: &Budget) -> (Vec<Table>, Vec<Figure>) {
        (describe::tables(self, scheme, budget), Vec::new())
    }

    fn figures(&self, scheme: &Scheme, metrics: &Metrics) -> Vec<Figure> {
        describe::figures(self, scheme, metrics)
    }
}

impl MemoryCapped for Problem {
    fn caps(&self) -> Result<Caps<Scheme>> {
        let (budget, unlimited) = (Budget::default(), Self { memory: diagnose::ANY_MEMORY, ..self.clone() });
        let least = diagnose::least_memory(self, &mut Search::new(&budget)).ok().flatten();
        Ok(match (unlimited.search(&budget)?, least) {
            (Answer::Optimal(best), Some(least)) => Caps::Between {
                least,
                most: Stream::new(self).model(best.mode, best.nodes).peak_bytes(&best.buffers) as u64,
            },
            (Answer::Infeasible(reasons), _) => Caps::Infeasible(reasons),
            _ => unreachable!("a search with no limit ends in a proof, and what is feasible has a least memory"),
        })
    }

    fn with_memory(&self, memory: u64) -> Self {
        Self { memory, ..self.clone() }
    }
}
