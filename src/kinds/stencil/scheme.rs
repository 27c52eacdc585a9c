//! The decisions of a scheme, as they are written and as one phase after another.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{problem::Problem, route::Route, segment::Segment, window::WindowShape};
use crate::{
    arrays::{
        steps::Store,
        timing::{Parts, Rounds},
    },
    base::{error::Result, format::plural},
    input::Document,
};

pub const MAX_FUSED_STEPS: u64 = 1024;
const MAX_BUFFERS: u64 = 8;
/// The bytes of one tile's stored edge.
pub const MAX_EDGE_BYTES: u128 = 1 << 62;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Scheme {
    /// The axis along which each tile is streamed, counted from 0.
    pub stream_axis: usize,
    /// A tile's side on each axis. On the streamed axis it is the thickness of a slab, which is one
    /// transfer; to or from a chunked array that is rounded up to whole chunks.
    pub tile: Vec<u64>,
    /// The steps of one pass. The last pass before a snapshot or the end takes what is left.
    pub fused_steps: u64,
    /// The slabs that can be in flight each way. With more than one, the disk and the kernel overlap.
    pub buffers: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edges: Option<Edges>,
    /// The later phases of a step that takes several passes. The fields above are then those of the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub splits: Vec<Split>,
}

/// Along one axis, each tile hands its edge to the next, in place of halos that overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Edges {
    pub axis: usize,
    pub through: Through,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Through {
    Memory,
    Scratch,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Split {
    /// The stage with which this phase begins, counted from 0.
    first_stage: usize,
    stream_axis: usize,
    tile: Vec<u64>,
    buffers: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    edges: Option<Edges>,
}

/// The stages that share a pass, and the decisions for that pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Phase {
    pub stages: Range<usize>,
    pub stream: usize,
    pub tile: Vec<u64>,
    pub fused: u64,
    pub buffers: u64,
    pub edges: Option<Edges>,
}

/// The decisions that fix the window and the kernel's work, whatever the slabs and the buffers.
#[derive(Clone, Copy, Debug)]
pub struct Tiling<'a> {
    pub stream: usize,
    /// Its side on the streamed axis is not used.
    pub tile: &'a [u64],
    pub fused: u64,
    pub edges: Option<Edges>,
}

impl Tiling<'_> {
    /// The axes other than the streamed one.
    pub fn across(self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        let stream = self.stream;
        (0..self.tile.len()).filter(move |&axis| axis != stream)
    }

    pub fn edge_axis(self) -> Option<usize> {
        self.edges.map(|edges| edges.axis)
    }

    pub fn edges_go(self, through: Through) -> bool {
        self.edges.is_some_and(|edges| edges.through == through)
    }

    /// How finely a pass is cut: into the thickest slabs that it reads, and the thickest that it writes.
    pub fn rounds(self, problem: &Problem, segment: &Segment, route: &Route, slab: u64, buffers: u64) -> Rounds {
        let along = |axis: usize, side: u64| Parts::along(problem.shape[axis], side);
        let tiles = self.across().fold(Parts::ONE, |tiles, axis| tiles * along(axis, self.tile[axis]));
        let thickest = |stores: &mut dyn Iterator<Item = Store>| {
            let streamed = stores.filter(|&store| !problem.is_broadcast(store, self.stream));
            streamed.map(|store| slab.next_multiple_of(problem.grain(store, self.stream))).max().unwrap_or(slab)
        };
        let read = thickest(&mut route.sources.iter().map(|&(_, store)| store));
        let written = thickest(&mut route.sinks.iter().map(|&(_, store)| store));
        // A plane is emitted a halo after it is read.
        let is_staggered = !segment.halo(route.fused())[self.stream].is_multiple_of(read.min(written));
        Rounds {
            is_staggered,
            ..Rounds::new(buffers, tiles * along(self.stream, read), tiles * along(self.stream, written))
        }
    }

    pub fn phase(self, stages: Range<usize>, slab: u64, buffers: u64) -> Phase {
        let mut tile = self.tile.to_vec();
        tile[self.stream] = slab;
        Phase { stages, stream: self.stream, tile, fused: self.fused, buffers, edges: self.edges }
    }
}

impl Phase {
    pub fn tiling(&self) -> Tiling<'_> {
        Tiling { stream: self.stream, tile: &self.tile, fused: self.fused, edges: self.edges }
    }

    pub fn slab(&self) -> u64 {
        self.tile[self.stream]
    }
}

impl Scheme {
    /// There must be at least one phase.
    pub fn of(phases: &[Phase]) -> Self {
        let Phase { stream, tile, fused, buffers, edges, .. } = phases[0].clone();
        let split = |phase: &Phase| Split {
            first_stage: phase.stages.start,
            stream_axis: phase.stream,
            tile: phase.tile.clone(),
            buffers: phase.buffers,
            edges: phase.edges,
        };
        let splits = phases[1..].iter().map(split).collect();
        Self { stream_axis: stream, tile, fused_steps: fused, buffers, edges, splits }
    }

    pub fn phases(&self, problem: &Problem) -> Vec<Phase> {
        let Self { stream_axis, tile, fused_steps: fused, buffers, edges, splits } = self.clone();
        let all = [vec![Split { first_stage: 0, stream_axis, tile, buffers, edges }], splits].concat();
        let ends = self.splits.iter().map(|split| split.first_stage).chain([problem.program.nodes.len()]);
        let phase = |(Split { first_stage, stream_axis, tile, buffers, edges }, end)| Phase {
            stages: first_stage..end,
            stream: stream_axis,
            tile,
            fused,
            buffers,
            edges,
        };
        all.into_iter().zip(ends).map(phase).collect()
    }

    /// Refuses values for which the steps are not defined.
    pub fn admit(&self, problem: &Problem, document: &Document) -> Result<()> {
        let most = if self.splits.is_empty() { problem.period().min(MAX_FUSED_STEPS) } else { 1 };
        within(self.fused_steps, 1, most).map_err(|why| document.error("scheme.fused_steps", why))?;
        let (stages, mut before) = (problem.program.nodes.len(), 0);
        for (index, split) in self.splits.iter().enumerate() {
            if !(before + 1..stages).contains(&split.first_stage) {
                let why = format!("must be after {before}, and a step has {}", plural(stages as u64, "stage"));
                return Err(document.error(&format!("scheme.splits.{index}.first_stage"), why));
            }
            before = split.first_stage;
        }
        for (index, phase) in self.phases(problem).iter().enumerate() {
            let place = if index == 0 { "scheme".into() } else { format!("scheme.splits.{}", index - 1) };
            admit_phase(phase, problem).map_err(|(key, why)| document.error(&format!("{place}.{key}"), why))?;
        }
        Ok(())
    }
}

fn within(value: u64, least: u64, most: u64) -> Result<(), String> {
    (least..=most).contains(&value).then_some(()).ok_or_else(|| format!("must be from {least} to {most}, not {value}"))
}

/// An error is a key and what is wrong with it.
fn admit_phase(phase: &Phase, problem: &Problem) -> Result<(), (String, String)> {
    let shape = &problem.shape;
    if phase.tile.len() != shape.len() {
        let noun = if shape.len() == 1 { "axis" } else { "axes" };
        return Err(("tile".into(), format!("the array has {} {noun}: give a side for each", shape.len())));
    }
    within(phase.stream as u64, 0, shape.len() as u64 - 1).map_err(|why| ("stream_axis".into(), why))?;
    within(phase.buffers, 1, MAX_BUFFERS).map_err(|why| ("buffers".into(), why))?;
    let segment = Segment::new(problem, phase.stages.clone());
    for (axis, (&side, &length)) in phase.tile.iter().zip(shape).enumerate() {
        let (key, halo) = (format!("tile.{axis}"), segment.halo(phase.fused)[axis]);
        within(side, 1, length.max(1)).map_err(|why| (key.clone(), why))?;
        if problem.wraps(axis) && axis != phase.stream && side < length && halo > length {
            return Err((
                key,
                format!("a halo of {halo} wraps more than once round this axis: leave it whole, at {length}"),
            ));
        }
    }
    let Some(Edges { axis, .. }) = phase.edges else { return Ok(()) };
    let why = if axis >= shape.len() || axis == phase.stream || phase.tile[axis] >= shape[axis] {
        "must be an axis that is cut into tiles, and not the streamed one".into()
    } else if segment.widest[axis] == 0 {
        "nothing reaches along this axis, so a tile has no edge to store".into()
    } else if phase.tile[axis] < segment.widest[axis] {
        format!("a tile must be at least as wide on this axis as one step reaches, which is {}", segment.widest[axis])
    } else if WindowShape::new(problem, &segment, phase.tiling()).edge_bytes(problem) > MAX_EDGE_BYTES {
        "an edge is past the limit of 4 EiB".into()
    } else {
        return Ok(());
    };
    Err(("edges.axis".into(), why))
}
