//! The facts that solver and replay share: the problem and the scheme.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    base::{
        error::Result,
        exact::{PICOS_PER_SECOND, Picos, seconds},
        format::plural,
    },
    input::{
        Bytes, Count, Document, OneOrMany, Seconds, Shaped,
        cluster::{Cluster, DEFAULT_MACHINE},
    },
};

pub const MAX_AXES: usize = 4;
pub const WORD_BYTES: u128 = 8;
pub const MAX_RANKS: u64 = 1 << 32;
const MAX_SCALING_ROWS: usize = 64;
// Together these keep every count of bytes or picoseconds within 128 bits.
const MAX_SIDE: u64 = 1 << 40;
const MAX_POINTS: u128 = 1 << 60;
const MAX_SERIAL_TIME: Picos = 1_000_000_000_000 * PICOS_PER_SECOND;

/// A regular grid to split among ranks.
#[derive(Clone, Debug)]
pub struct Problem {
    pub axes: Vec<Axis>,
    pub stencil: Stencil,
    /// Words a point.
    pub variables: u64,
    pub ranks: u64,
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

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Goal {
    /// Seconds a step.
    #[default]
    Time,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Scheme {
    /// Ranks along each axis.
    pub grid: Vec<u64>,
    #[serde(default = "every_step")]
    pub steps_per_exchange: u64,
    /// Whether the points that need no halo are computed while the messages are in flight.
    #[serde(default)]
    pub overlap: bool,
}

fn every_step() -> u64 {
    1
}

/// A regular grid split among ranks, which swap halos with their neighbours.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    /// Points along each axis.
    #[schemars(length(min = 1, max = MAX_AXES))]
    shape: Vec<Count<1, MAX_SIDE>>,
    /// The stencil's reach in points, for all axes or for each. It may be 0 on some.
    depth: OneOrMany<Count<0, 4096>>,
    #[serde(default)]
    stencil: Stencil,
    /// 8-byte words a point. Default: 1.
    variables: Option<Count<1, 4096>>,
    /// Whether the domain wraps around, for all axes or for each. Default: false.
    periodic: Option<OneOrMany<bool>>,
    /// How many ranks share the domain.
    ranks: Count<1, MAX_RANKS>,
    /// The time of one step at one point, for all its variables.
    point_time: Seconds,
    /// For each rank. Default: the machine's.
    memory: Option<Bytes>,
    /// Rank counts for a table of strong and scaled speed-up.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = MAX_SCALING_ROWS))]
    scaling: Option<Vec<Count<1, MAX_RANKS>>>,
    #[serde(default)]
    objective: Goal,
}

impl Problem {
    pub fn read(document: &Document) -> Result<Self> {
        let fields: Fields = document.fields()?;
        let machine: Cluster = document.machine(DEFAULT_MACHINE)?;
        let count = fields.shape.len();
        if !(1..=MAX_AXES).contains(&count) {
            return Err(document.error("shape", format!("expected 1 to {MAX_AXES} axes, found {count}")));
        }
        let mismatch =
            |key| document.error(key, format!("expected one value, or a list of {count}: one for each axis"));
        let depths = fields.depth.for_each_of(count).ok_or_else(|| mismatch("depth"))?;
        let periodic = fields.periodic.unwrap_or(Shaped::Scalar(false));
        let periodic = periodic.for_each_of(count).ok_or_else(|| mismatch("periodic"))?;
        if depths.iter().all(|depth| depth.0 == 0) {
            return Err(document.error("depth", "must be at least 1 on some axis, or there is no halo"));
        }
        if fields.point_time.picos() == 0 {
            return Err(document.error("point_time", "must be at least 1 ps"));
        }
        if fields.memory.unwrap_or(machine.memory).0 == 0 {
            let key = if fields.memory.is_some() { "memory" } else { "machine.memory" };
            return Err(document.error(key, "must be at least 1 byte"));
        }
        if let Some(rows) = fields.scaling.as_ref().map(Vec::len).filter(|rows| !(1..=MAX_SCALING_ROWS).contains(rows))
        {
            let why = format!("expected 1 to {MAX_SCALING_ROWS} rank counts, found {rows}");
            return Err(document.error("scaling", why));
        }
        let axes = itertools::izip!(fields.shape, depths, periodic);
        let problem = Self {
            axes: axes.map(|(Count(points), Count(depth), periodic)| Axis { points, depth, periodic }).collect(),
            stencil: fields.stencil,
            variables: fields.variables.map_or(1, |variables| variables.0),
            ranks: fields.ranks.0,
            point_time: fields.point_time.picos(),
            memory: fields.memory.unwrap_or(machine.memory).0,
            scaling: fields.scaling.into_iter().flatten().map(|ranks| ranks.0).collect(),
            machine,
        };
        if let Some((key, why)) = problem.excess() {
            return Err(document.error(key, format!("the domain {why}")));
        }
        for (row, &ranks) in problem.scaling.iter().enumerate() {
            if let Some((_, why)) = problem.grown(ranks).excess() {
                return Err(document.error(&format!("scaling.{row}"), format!("grown {ranks} times, the domain {why}")));
            }
        }
        Ok(problem)
    }

    /// The limit that the domain is past, and the key to blame.
    fn excess(&self) -> Option<(&'static str, &'static str)> {
        if self.axes.iter().any(|axis| axis.points > MAX_SIDE) {
            Some(("shape", "is past the limit of 2^40 points on an axis"))
        } else if self.points() > MAX_POINTS {
            Some(("shape", "is past the limit of 2^60 points"))
        } else if self.points().saturating_mul(self.point_time) > MAX_SERIAL_TIME {
            Some(("point_time", "is past the limit of 1e12 s for a step on one rank"))
        } else {
            None
        }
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

    pub fn fields(&self) -> Fields {
        Fields {
            shape: self.shape().into_iter().map(Count).collect(),
            depth: Shaped::List(self.axes.iter().map(|axis| Count(axis.depth)).collect()),
            stencil: self.stencil,
            variables: Some(Count(self.variables)),
            periodic: Some(Shaped::List(self.axes.iter().map(|axis| axis.periodic).collect())),
            ranks: Count(self.ranks),
            point_time: Seconds(seconds(self.point_time)),
            memory: Some(Bytes(self.memory)),
            scaling: (!self.scaling.is_empty()).then(|| self.scaling.iter().copied().map(Count).collect()),
            objective: Goal::Time,
        }
    }
}

impl Scheme {
    pub fn admit(&self, problem: &Problem, document: &Document) -> Result<()> {
        if self.grid.len() != problem.axes.len() {
            let counts = plural(problem.axes.len() as u64, "count");
            let why = format!("expected {counts}, one for each axis of `shape`, found {}", self.grid.len());
            return Err(document.error("scheme.grid", why));
        }
        if self.steps_per_exchange == 0 {
            return Err(document.error("scheme.steps_per_exchange", "must be at least 1, not 0"));
        }
        Ok(())
    }
}
