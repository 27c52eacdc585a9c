//! What all the strips of a tile have in common: every array of every fused step, and its place in a strip's memory.

use std::{collections::HashMap, ops::Range};

use itertools::Itertools;

use super::super::{
    problem::Problem,
    program::Value,
    segment::{Member, Signed, Span},
    stage::{Grid, MAX_AXES, Real, Sides, Stage, Tap},
    steps::{PhasePlan, Route},
    window::{fill_of, fills},
};
use crate::arrays::Boundary;

pub struct Pipeline<'a, T> {
    pub grid: Grid,
    pub boundaries: [Boundary; MAX_AXES],
    /// The widest halo of the pass, and that of one step.
    pub halo: Signed,
    pub step_halo: Signed,
    pub batch: i64,
    /// A strip's memory begins with a plane of each of these, to stand for those past the stream's ends.
    pub fills: Vec<T>,
    /// The planes that follow, which the rings share if they take one plane at a time, and the entries that list them.
    pub shared_slots: Range<usize>,
    pub entries: usize,
    pub workspace: usize,
    /// The axis of stored edges, and the points of a strip's edge for each position of the front.
    pub edge: Option<(usize, usize)>,
    pub stages: Vec<BoundStage<'a>>,
    /// The sources, and then the results in the order in which they are computed.
    pub levels: Vec<Level<T>>,
    /// The level of each sink, and the levels that are freed once the sinks have taken their planes.
    pub sinks: Vec<usize>,
    pub freed_last: Vec<usize>,
}

pub struct BoundStage<'a> {
    pub stage: &'a dyn Stage,
    /// The taps in order, in groups whose addresses are quick to find.
    pub taps: Vec<PlaneTaps>,
    /// How far it reaches along the stream.
    pub reach: i64,
}

/// The same taps in each of some planes that follow one another.
pub struct PlaneTaps {
    pub operand: usize,
    /// The offsets along the stream, and those within a plane.
    pub along: Range<i64>,
    pub across: Vec<isize>,
}

impl PlaneTaps {
    fn join(self, next: Self) -> Result<Self, (Self, Self)> {
        if (self.operand, self.along.end, &self.across) == (next.operand, next.along.start, &next.across) {
            Ok(Self { along: self.along.start..next.along.end, ..self })
        } else {
            Err((self, next))
        }
    }
}

pub enum Origin {
    Source,
    /// One of the pipeline's stages, with the levels of its operands and the start of its state.
    Stage {
        stage: usize,
        step: u64,
        operands: Vec<usize>,
        state: usize,
    },
}

/// One array of one step.
pub struct Level<T> {
    pub origin: Origin,
    pub span: Span,
    /// How far past the array's edges it is padded, with what, and where a plane of that is.
    pub pad: Signed,
    pub fill: T,
    pub fill_plane: usize,
    /// Where its ring begins and how many planes it has: in a strip's memory if it takes batches, and
    /// otherwise in the strip's table of slots.
    pub start: usize,
    pub capacity: i64,
    /// Where its part of a stored edge begins.
    pub edge_start: usize,
    /// The levels of which it is the last reader.
    pub frees: Vec<usize>,
}

impl<T> Level<T> {
    /// Serves the readers of a copy too. Its ring grows by no more than the copy's would have taken.
    fn stand_in_for(&mut self, copy: &Self) {
        self.span.low = std::array::from_fn(|axis| self.span.low[axis].min(copy.span.low[axis]));
        self.pad = std::array::from_fn(|axis| self.pad[axis].max(copy.pad[axis]));
    }

    /// A plane's place in the table of slots, where `capacity` is a power of two.
    pub fn entry(&self, plane: i64) -> usize {
        self.start + (plane & (self.capacity - 1)) as usize
    }
}

fn signed(sides: Sides) -> Signed {
    sides.map(|side| side as i64)
}

impl<'a, T: Real> Pipeline<'a, T> {
    pub fn new(problem: &'a Problem, plan: &PhasePlan, route: &Route) -> Self {
        let PhasePlan { phase, segment, window, .. } = plan;
        let (stream, sides) = (phase.stream, window.plane.map(|side| side as usize));
        let mut strides: [usize; MAX_AXES] = std::array::from_fn(|axis| sides[axis + 1..].iter().product());
        strides[stream] = sides.iter().product();
        let lengths = std::array::from_fn(|axis| problem.shape.get(axis).map_or(1, |&length| length as i64));

        let within_plane = |tap: &Tap| -> isize {
            (0..MAX_AXES)
                .filter(|&axis| axis != stream)
                .map(|axis| tap.offset[axis] as isize * strides[axis] as isize)
                .sum()
        };
        let shares_plane = |a: &Tap, b: &Tap| (a.operand, a.offset[stream]) == (b.operand, b.offset[stream]);
        let bind = |taps: &[Tap]| PlaneTaps {
            operand: taps[0].operand,
            along: i64::from(taps[0].offset[stream])..i64::from(taps[0].offset[stream]) + 1,
            across: taps.iter().map(within_plane).collect(),
        };
        let stages = problem.program.nodes[phase.stages.clone()].iter().map(|node| BoundStage {
            stage: &*node.stage,
            taps: node.stage.taps().chunk_by(shares_plane).map(bind).coalesce(PlaneTaps::join).collect(),
            reach: node.operands.iter().map(|(_, reach)| reach[stream] as i64).max().unwrap_or(0),
        });
        let fills = fills(problem, segment, stream);
        let mut pipeline = Self {
            grid: Grid { stream, lengths, sides, strides },
            boundaries: problem.boundaries,
            halo: signed(segment.halo(route.fused())),
            step_halo: signed(segment.widest),
            batch: window.batch as i64,
            fills: fills.iter().map(|&fill| T::from_f64(problem.types.as_computed(fill))).collect(),
            shared_slots: fills.len()..fills.len() + window.ring_planes as usize,
            entries: 0,
            workspace: window.workspace_start as usize,
            edge: phase.tiling().edge_axis().map(|axis| (axis, window.edge_points as usize)),
            stages: stages.collect(),
            levels: Vec::new(),
            sinks: Vec::new(),
            freed_last: Vec::new(),
        };
        pipeline.unroll(problem, plan, route, &fills);
        pipeline.place_rings(plan);
        pipeline.choose_when_to_free();
        pipeline
    }

    fn unroll(&mut self, problem: &Problem, plan: &PhasePlan, route: &Route, fills: &[f64]) {
        let (segment, plane, stream) = (&plan.segment, self.grid.plane(), self.grid.stream);
        let level = |member: &Member, origin, span| {
            let next_reach = member.next().map_or([0; MAX_AXES], |next| segment.sources[next].reach);
            let fill = fill_of(problem, member.value);
            Level {
                origin,
                span,
                pad: std::array::from_fn(|axis| member.reach[axis].max(next_reach[axis]) as i64),
                fill: T::from_f64(problem.types.as_computed(fill)),
                fill_plane: plane * fills.iter().position(|other| other.to_bits() == fill.to_bits()).unwrap_or(0),
                start: 0,
                capacity: 0,
                edge_start: 0,
                frees: Vec::new(),
            }
        };
        let mut latest: HashMap<Value, usize> = HashMap::new();
        for source in &segment.sources {
            latest.insert(source.value, self.levels.len());
            self.levels.push(level(source, Origin::Source, segment.source_span(source, route.fused())));
        }
        let mut state = self.shared_slots.end * plane;
        for step in route.steps.clone() {
            let nodes = &problem.program.nodes[segment.stages.clone()];
            for (stage, (node, result)) in nodes.iter().zip(&segment.results).enumerate() {
                let operands: Vec<_> = node.operands.iter().map(|(operand, _)| latest[operand]).collect();
                let original = operands.first().copied().filter(|_| node.stage.is_copy());
                let span = segment.result_span(result, route.steps.end - 1 - step);
                let own = level(result, Origin::Stage { stage, step, operands, state }, span);
                match original
                    .filter(|&original| self.levels[original].fill.integer_decode() == own.fill.integer_decode())
                {
                    Some(original) => {
                        self.levels[original].stand_in_for(&own);
                        latest.insert(result.value, original);
                    }
                    None => {
                        latest.insert(result.value, self.levels.len());
                        self.levels.push(own);
                    }
                }
                state += node.stage.state_planes(stream) as usize * plane;
            }
            for result in &segment.results {
                if let Some(next) = result.next() {
                    latest.insert(segment.sources[next].value, latest[&result.value]);
                }
            }
        }
        self.sinks = route.sinks.iter().map(|&(stage, _)| latest[&Value::Stage(stage)]).collect();
    }

    fn place_rings(&mut self, plan: &PhasePlan) {
        let (plane, is_batched) = (self.grid.plane(), self.batch > 1);
        let (mut start, mut edge_start) = (if is_batched { self.shared_slots.start * plane } else { 0 }, 0);
        for level in &mut self.levels {
            let planes = plan.window.ring(level.span.kept(self.grid.stream)) as usize;
            let capacity = if is_batched { planes } else { (planes + 1).next_power_of_two() };
            (level.start, level.capacity, level.edge_start) = (start, capacity as i64, edge_start);
            start += if is_batched { capacity * plane } else { capacity };
            edge_start +=
                self.edge.map_or(0, |(axis, _)| level.span.kept(axis) as usize * (plane / self.grid.sides[axis]));
        }
        if is_batched {
            self.shared_slots = 0..0;
        } else {
            self.entries = start;
        }
    }

    fn choose_when_to_free(&mut self) {
        let mut last_readers: Vec<usize> = (0..self.levels.len()).collect();
        for (reader, level) in self.levels.iter().enumerate() {
            if let Origin::Stage { operands, .. } = &level.origin {
                operands.iter().for_each(|&operand| last_readers[operand] = reader);
            }
        }
        for (level, reader) in last_readers.into_iter().enumerate() {
            if self.sinks.contains(&level) { &mut self.freed_last } else { &mut self.levels[reader].frees }.push(level);
        }
    }
}
