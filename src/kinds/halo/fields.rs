//! A problem as it is written: its fields, their defaults and their limits.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::problem::{Axis, MAX_AXES, MAX_RANKS, Problem, Stencil};
use crate::{
    base::{
        error::Result,
        exact::{PICOS_PER_SECOND, Picos, seconds},
    },
    input::{
        Bytes, Count, Document, ElementType, OneOrMany, Seconds, Shaped,
        cluster::{Cluster, DEFAULT_MACHINE},
    },
};

const MAX_RANKS_PER_NODE: u64 = 4096;
const MAX_SCALING_ROWS: usize = 64;
// Together these keep every count of bytes or picoseconds within 128 bits.
const MAX_VARIABLES: u64 = 4096;
const MAX_SIDE: u64 = 1 << 40;
const MAX_POINTS: u128 = 1 << 60;
const MAX_SERIAL_TIME: Picos = 1_000_000_000_000 * PICOS_PER_SECOND;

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
    /// Values at each point. Default: 1, or as many as `dtype` lists.
    variables: Option<Count<1, MAX_VARIABLES>>,
    /// The type of all the variables, or of each. Default: float64.
    #[serde(skip_serializing_if = "Option::is_none")]
    dtype: Option<OneOrMany<ElementType>>,
    /// Whether the domain wraps around, for all axes or for each. Default: false.
    periodic: Option<OneOrMany<bool>>,
    /// The axes that must not be cut, counted from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    whole: Option<OneOrMany<u64>>,
    /// How many ranks share the domain.
    ranks: Count<1, MAX_RANKS>,
    /// How many ranks share a node, with its memory and its network link. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    ranks_per_node: Option<Count<1, MAX_RANKS_PER_NODE>>,
    /// The time of one step at one point, for all its variables.
    point_time: Seconds,
    /// For each rank. Default: the machine's, divided by `ranks_per_node`.
    memory: Option<Bytes>,
    /// Rank counts for a table of strong and scaled speed-up.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = MAX_SCALING_ROWS))]
    scaling: Option<Vec<Count<1, MAX_RANKS>>>,
    #[serde(default)]
    objective: Goal,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Goal {
    /// Seconds a step.
    #[default]
    Time,
}

impl Fields {
    fn axes(&self, document: &Document) -> Result<Vec<Axis>> {
        let count = self.shape.len();
        if !(1..=MAX_AXES).contains(&count) {
            return Err(document.error("shape", format!("expected 1 to {MAX_AXES} axes, found {count}")));
        }
        let mismatch =
            |key| document.error(key, format!("expected one value, or a list of {count}: one for each axis"));
        let depths = self.depth.for_each_of(count).ok_or_else(|| mismatch("depth"))?;
        let periodic = self.periodic.as_ref().unwrap_or(&Shaped::Scalar(false));
        let periodic = periodic.for_each_of(count).ok_or_else(|| mismatch("periodic"))?;
        if depths.iter().all(|depth| depth.0 == 0) {
            return Err(document.error("depth", "must be at least 1 on some axis, or there is no halo"));
        }
        let whole = self.whole.as_ref().map_or(&[][..], OneOrMany::as_slice);
        if let Some(axis) = whole.iter().find(|&&axis| axis >= count as u64) {
            let why = format!("there is no axis {axis}; those of `shape` count from 0 to {}", count - 1);
            return Err(document.error("whole", why));
        }
        // `[0, 0, 1]` may be meant as a flag for each axis.
        if let Some(axis) = whole.iter().duplicates().next() {
            return Err(
                document.error("whole", format!("axis {axis} is listed twice; list the axes' numbers, as in [2]"))
            );
        }
        let axis = |index: usize| Axis {
            points: self.shape[index].0,
            depth: depths[index].0,
            periodic: periodic[index],
            whole: whole.contains(&(index as u64)),
        };
        Ok((0..count).map(axis).collect())
    }

    fn variables(&self, document: &Document) -> Result<Vec<ElementType>> {
        let dtype = self.dtype.as_ref().unwrap_or(&Shaped::Scalar(ElementType::Float64));
        let count = self.variables.map_or(dtype.as_slice().len().max(1), |count| count.0 as usize);
        dtype.for_each_of(count).ok_or_else(|| {
            document.error("dtype", format!("expected one type, or a list of {count}: one for each variable"))
        })
    }

    fn memory(&self, machine: &Cluster, document: &Document) -> Result<u64> {
        let share = machine.memory.0 / self.ranks_per_node.map_or(1, |ranks| ranks.0);
        match self.memory {
            Some(Bytes(0)) => Err(document.error("memory", "must be at least 1 byte")),
            Some(Bytes(memory)) => Ok(memory),
            None if share == 0 => Err(document.error("machine.memory", "must be at least 1 byte for each rank")),
            None => Ok(share),
        }
    }
}

impl Problem {
    pub fn read(document: &Document) -> Result<Self> {
        document.limit_length("dtype", MAX_VARIABLES as usize, "types")?;
        let fields: Fields = document.fields()?;
        let machine: Cluster = document.machine(DEFAULT_MACHINE)?;
        let axes = fields.axes(document)?;
        if fields.point_time.picos() == 0 {
            return Err(document.error("point_time", "must be at least 1 ps"));
        }
        if let Some(rows) = fields.scaling.as_ref().map(Vec::len).filter(|rows| !(1..=MAX_SCALING_ROWS).contains(rows))
        {
            let why = format!("expected 1 to {MAX_SCALING_ROWS} rank counts, found {rows}");
            return Err(document.error("scaling", why));
        }
        let variables = fields.variables(document)?;
        let problem = Self {
            axes,
            stencil: fields.stencil,
            point_bytes: variables.iter().map(|dtype| u128::from(dtype.itemsize())).sum(),
            variables,
            ranks: fields.ranks.0,
            ranks_per_node: fields.ranks_per_node.map(|ranks| ranks.0),
            point_time: fields.point_time.picos(),
            memory: fields.memory(&machine, document)?,
            scaling: fields.scaling.into_iter().flatten().map(|ranks| ranks.0).collect(),
            machine,
        };
        if let Some((key, why)) = problem.excess() {
            return Err(document.error(key, format!("the domain {why}")));
        }
        problem.check_full_nodes().map_err(|why| document.error("ranks", why))?;
        for (row, &ranks) in problem.scaling.iter().enumerate() {
            let (grown, key) = (problem.grown(ranks), format!("scaling.{row}"));
            if let Some((_, why)) = grown.excess() {
                return Err(document.error(&key, format!("grown {ranks} times, the domain {why}")));
            }
            grown.check_full_nodes().map_err(|why| document.error(&key, why))?;
        }
        Ok(problem)
    }

    fn check_full_nodes(&self) -> Result<(), String> {
        let (ranks, per_node) = (self.ranks, self.ranks_on_node());
        if ranks.is_multiple_of(per_node) {
            return Ok(());
        }
        let (below, above) = (self.nodes() * per_node, ranks.next_multiple_of(per_node));
        Err(format!(
            "{ranks} ranks do not fill nodes of {per_node}; the nearest counts that do are {below} and {above}"
        ))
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

    pub fn fields(&self) -> Fields {
        let whole = self.axes.iter().positions(|axis| axis.whole).map(|axis| axis as u64).collect_vec();
        Fields {
            shape: self.shape().into_iter().map(Count).collect(),
            depth: Shaped::List(self.axes.iter().map(|axis| Count(axis.depth)).collect()),
            stencil: self.stencil,
            variables: Some(Count(self.variables.len() as u64)),
            dtype: match self.variables.iter().all_equal_value() {
                Ok(ElementType::Float64) => None,
                Ok(&dtype) => Some(Shaped::Scalar(dtype)),
                Err(_) => Some(Shaped::List(self.variables.clone())),
            },
            periodic: Some(Shaped::List(self.axes.iter().map(|axis| axis.periodic).collect())),
            whole: (!whole.is_empty()).then_some(Shaped::List(whole)),
            ranks: Count(self.ranks),
            ranks_per_node: self.ranks_per_node.map(Count),
            point_time: Seconds(seconds(self.point_time)),
            memory: Some(Bytes(self.memory)),
            scaling: (!self.scaling.is_empty()).then(|| self.scaling.iter().copied().map(Count).collect()),
            objective: Goal::Time,
        }
    }
}
