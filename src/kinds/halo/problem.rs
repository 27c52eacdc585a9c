//! The facts that solver and replay share: the problem and the scheme.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    base::{error::Result, exact::Picos, format::plural},
    input::{Document, ElementType, cluster::Cluster},
};

pub const MAX_AXES: usize = 4;
pub const MAX_RANKS: u64 = 1 << 32;

/// A regular grid to split among ranks.
#[derive(Clone, Debug)]
pub struct Problem {
    pub axes: Vec<Axis>,
    pub stencil: Stencil,
    /// The type of each variable at a point.
    pub variables: Vec<ElementType>,
    /// The size of all the variables at a point.
    pub point_bytes: u128,
    pub ranks: u64,
    /// `None` if the problem does not speak of nodes. Each rank then has its own.
    pub ranks_per_node: Option<u64>,
    pub point_time: Picos,
    /// In bytes, for each rank.
    pub memory: u64,
    /// The rank counts of the scaling table.
    pub scaling: Vec<u64>,
    pub machine: Cluster,
}

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub points: u64,
    /// The stencil's reach along this axis.
    pub depth: u64,
    pub periodic: bool,
    /// Whether it must not be cut.
    pub whole: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Stencil {
    /// A point needs its neighbours along each axis.
    #[default]
    Star,
    /// A point needs its diagonal neighbours too.
    Box,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Scheme {
    /// Ranks along each axis.
    pub grid: Vec<u64>,
    /// Ranks along each axis of a node's block of the grid. Without it, a node has one rank.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_grid: Option<Vec<u64>>,
    #[serde(default = "every_step")]
    pub steps_per_exchange: u64,
    /// Whether the points that need no halo are computed while the messages are in flight.
    #[serde(default)]
    pub overlap: bool,
}

fn every_step() -> u64 {
    1
}

impl Problem {
    /// The ranks on each node. Fewer ranks than a node takes all share one.
    pub fn ranks_on_node(&self) -> u64 {
        self.ranks_per_node.unwrap_or(1).min(self.ranks)
    }

    pub fn nodes(&self) -> u64 {
        self.ranks / self.ranks_on_node()
    }

    pub fn points(&self) -> u128 {
        self.axes.iter().fold(1, |points, axis| points.saturating_mul(axis.points.into()))
    }

    pub fn shape(&self) -> Vec<u64> {
        self.axes.iter().map(|axis| axis.points).collect()
    }

    pub fn with_ranks(&self, ranks: u64) -> Self {
        Self { ranks, ..self.clone() }
    }

    /// A whole domain for each of `ranks` ranks, end to end along the first axis.
    pub fn grown(&self, ranks: u64) -> Self {
        let mut grown = self.with_ranks(ranks);
        grown.axes[0].points = grown.axes[0].points.saturating_mul(ranks);
        grown
    }

    /// A scheme that exchanges at every step with no overlap. It has a node grid if the problem has nodes.
    pub fn plain_scheme(&self, grid: &[u64], node_grid: &[u64]) -> Scheme {
        let node_grid = self.ranks_per_node.map(|_| node_grid.to_vec());
        Scheme { grid: grid.to_vec(), node_grid, steps_per_exchange: 1, overlap: false }
    }
}

impl Scheme {
    pub fn node_grid(&self) -> &[u64] {
        self.node_grid.as_deref().unwrap_or_else(|| &[1; MAX_AXES][..self.grid.len()])
    }

    pub fn admit(&self, problem: &Problem, document: &Document) -> Result<()> {
        for (key, counts) in [("scheme.grid", Some(&self.grid)), ("scheme.node_grid", self.node_grid.as_ref())] {
            if let Some(found) = counts.map(Vec::len).filter(|&found| found != problem.axes.len()) {
                let counts = plural(problem.axes.len() as u64, "count");
                return Err(
                    document.error(key, format!("expected {counts}, one for each axis of `shape`, found {found}"))
                );
            }
        }
        if self.node_grid.is_none() && problem.ranks_on_node() > 1 {
            return Err(document.error("scheme", "the key `node_grid` is missing, and the problem's ranks share nodes"));
        }
        if self.steps_per_exchange == 0 {
            return Err(document.error("scheme.steps_per_exchange", "must be at least 1, not 0"));
        }
        Ok(())
    }
}
