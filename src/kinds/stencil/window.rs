//! The shape of the rolling window.
//!
//! A *plane* is one index of the streamed axis. For each array of each fused step, the window has a
//! *ring* of the few planes that are still to be read. A tile is cut into *strips*, each with rings
//! and halos of its own, so that a strip stays in one core's cache through all the fused steps and
//! no core waits for another. A long tile that is too narrow for that is one strip, of which the window has a copy
//! for each core. Each slab is then cut along the stream into *stretches*, one for each copy.

use itertools::Itertools;

use super::{
    problem::Problem,
    program::Value,
    scheme::Tiling,
    segment::Segment,
    stage::{LINE, MAX_AXES, Sides},
};
use crate::arrays::Boundary;

/// A plane of fewer points is not worth a call of a stage, and goes in a batch with others.
const THIN_PLANE: u128 = 1024;
const BATCH_POINTS: u128 = 8192;
/// The stretches share a batch's points, down to this many each.
const LEAST_BATCH_POINTS: u128 = 2 * THIN_PLANE;
/// A tile has no more stretches than it has this many points.
const STRETCH_POINTS: u128 = 1 << 16;
/// Rows at least this long are padded to whole cache lines.
const LONG_ROW: u64 = 128;
/// Cutting a row costs about as much as a halo of this many points, whatever the kernel.
const ROW_OVERHEAD: u64 = 32;
/// Upper bounds on the bytes that keep track of a ring in the pass and in a strip, of one of its planes, of a
/// stage's operand, and of a tap.
const LEVEL_RECORD: u128 = 512;
const RING_RECORD: u128 = 128;
const PLANE_RECORD: u128 = 32;
const OPERAND_RECORD: u128 = 16;
const TAP_RECORD: u128 = 64;

#[derive(Clone, Copy, Debug)]
pub struct WindowShape {
    /// A strip's sides, without halos. This and `plane` are 1 on the streamed axis.
    pub strip: Sides,
    /// The sides of a ring's plane: a strip with its halos.
    pub plane: Sides,
    /// How many strips a full tile has.
    pub strips: u64,
    /// How many copies of its strip the window has. With several strips it is 1.
    pub stretches: u64,
    /// The planes that a ring takes at once.
    pub batch: u64,
    /// The planes that stream through, of which no ring needs more.
    length: u64,
    /// The positions of the front, from the first plane that is fed to the last that is emitted.
    pub fronts: u64,
    /// A strip's memory holds planes of fill values, the rings' planes, the stages' states, and a workspace.
    pub ring_planes: u64,
    pub workspace_start: u128,
    pub strip_points: u128,
    /// The points of a strip's stored edge, for each position of the front.
    pub edge_points: u128,
}

/// The different fill values of a segment's arrays, if planes of them stand for those past the stream's ends.
pub fn fills(problem: &Problem, segment: &Segment, stream: usize) -> Vec<f64> {
    let members =
        segment.sources.iter().chain(&segment.results).filter(|_| problem.boundaries[stream] == Boundary::Constant);
    members.map(|member| fill_of(problem, member.value)).unique_by(|fill| fill.to_bits()).collect()
}

pub fn fill_of(problem: &Problem, value: Value) -> f64 {
    match value {
        Value::Field(_) => problem.fill,
        Value::Stage(stage) => problem.program.nodes[stage].fill,
    }
}

impl WindowShape {
    /// Halves the strips until they fit the cache and share out evenly among the cores, for as long
    /// as their halos stay small beside them. The axis of stored edges is not cut.
    pub fn new(problem: &Problem, segment: &Segment, tiling: Tiling) -> Self {
        let (halo, cores) = (segment.halo(tiling.fused), problem.job.cores());
        let overhead = |axis: usize| {
            if Some(axis) == tiling.across().next_back() { halo[axis].max(ROW_OVERHEAD) } else { halo[axis] }
        };
        let sizes = Sizes::new(problem, segment, tiling);
        let mut strip = [1; MAX_AXES];
        tiling.across().for_each(|axis| strip[axis] = tiling.tile[axis]);
        loop {
            let window = sizes.window(strip);
            let spills =
                window.strip_points.saturating_mul(problem.itemsize().into()) > problem.figures().strip_cache.0.into();
            let is_uneven = !window.strips.is_multiple_of(cores) && window.strips < 4 * cores;
            let least_ratio = match () {
                () if is_uneven => 2,
                () if spills && window.plane_points() >= 2 * THIN_PLANE => 8,
                () => return window,
            };
            let ratio = |axis: usize| strip[axis].div_ceil(2).checked_div(overhead(axis)).unwrap_or(u64::MAX);
            let can_be_cut = |&axis: &usize| strip[axis] > 1 && Some(axis) != tiling.edge_axis();
            match tiling.across().filter(can_be_cut).rev().max_by_key(|&axis| ratio(axis)) {
                Some(axis) if ratio(axis) >= least_ratio => strip[axis] = strip[axis].div_ceil(2),
                _ => return window,
            }
        }
    }

    /// How many cores can work at once.
    pub fn shares(&self) -> u64 {
        self.strips * self.stretches
    }

    pub fn plane_points(&self) -> u128 {
        self.plane.iter().fold(1, |points, &side| points.saturating_mul(side.into()))
    }

    /// The planes set aside for a ring that keeps so many.
    pub fn ring(&self, kept: u64) -> u64 {
        (kept + if self.batch > 1 { self.batch } else { 0 }).min(self.length)
    }

    /// The size of the one buffer that holds every strip.
    pub fn bytes(&self, problem: &Problem) -> u64 {
        let points = self.strip_points.saturating_mul(self.shares().into());
        points.saturating_mul(problem.itemsize().into()).try_into().unwrap_or(u64::MAX)
    }

    /// The points of all the strips' stored edges, for each position of the front.
    pub fn edge_row(&self) -> u128 {
        self.edge_points.saturating_mul(self.strips.into())
    }

    pub fn edge_bytes(&self, problem: &Problem) -> u128 {
        self.edge_row().saturating_mul(u128::from(self.fronts) * u128::from(problem.itemsize()))
    }

    /// The bytes that the kernel allocates beside its buffers.
    pub fn records(&self, problem: &Problem, segment: &Segment, fused: u64) -> u64 {
        let nodes = &problem.program.nodes[segment.stages.clone()];
        let rings = u128::from(fused) * nodes.len() as u128 + segment.sources.len() as u128 + 1;
        let operands = u128::from(fused) * nodes.iter().map(|node| node.operands.len() as u128).sum::<u128>();
        let taps: u128 = nodes.iter().map(|node| node.stage.taps().len() as u128).sum();
        let planes = if self.batch > 1 { 0 } else { u128::from(self.ring_planes) };
        let each_strip = (RING_RECORD * rings + PLANE_RECORD * planes).saturating_mul(self.shares().into());
        let each_core = TAP_RECORD * taps * u128::from(problem.job.cores().min(self.shares()) + 1);
        let once = LEVEL_RECORD * rings + OPERAND_RECORD * operands + u128::from(problem.program.bytes);
        each_strip.saturating_add(each_core + once).try_into().unwrap_or(u64::MAX)
    }
}

/// What a window's size depends on, apart from its strips.
struct Sizes<'a> {
    problem: &'a Problem,
    segment: &'a Segment,
    tiling: Tiling<'a>,
    kept: Vec<(u64, u64)>,
    fill_planes: u64,
    state_planes: u64,
    edge_width: u128,
}

impl<'a> Sizes<'a> {
    fn new(problem: &'a Problem, segment: &'a Segment, tiling: Tiling<'a>) -> Self {
        let nodes = &problem.program.nodes[segment.stages.clone()];
        let edge = tiling.edge_axis().into_iter().flat_map(|axis| segment.kept(axis, tiling.fused));
        Self {
            problem,
            segment,
            tiling,
            kept: segment.kept(tiling.stream, tiling.fused).collect(),
            fill_planes: fills(problem, segment, tiling.stream).len() as u64,
            state_planes: tiling.fused * nodes.iter().map(|node| node.stage.state_planes(tiling.stream)).sum::<u64>(),
            edge_width: edge.map(|(kept, count)| u128::from(kept * count)).sum(),
        }
    }

    /// For a tile of one strip, whose planes have so many points.
    fn stretches(&self, points: u128) -> u64 {
        let Self { problem, segment, tiling, .. } = *self;
        if tiling.edges.is_some() || problem.own_rate.is_some() {
            return 1;
        }
        let (length, halo) = (problem.shape[tiling.stream], segment.halo(tiling.fused)[tiling.stream]);
        let by_size = (points * u128::from(length) / STRETCH_POINTS).min(problem.job.cores().into()) as u64;
        by_size.min(length / (4 * halo).max(1)).max(1)
    }

    fn window(&self, strip: Sides) -> WindowShape {
        let Self { problem, segment, tiling, .. } = *self;
        let (shape, stream, halo, widest) = (&problem.shape, tiling.stream, segment.halo(tiling.fused), segment.widest);
        let (mut plane, mut strips) = ([1; MAX_AXES], 1);
        for axis in tiling.across() {
            let runs_on = problem.wraps(axis) && strip[axis] < shape[axis];
            let below = if Some(axis) == tiling.edge_axis() && !runs_on { widest[axis] } else { halo[axis] };
            let with_halos = below + strip[axis] + halo[axis];
            plane[axis] = if runs_on { with_halos } else { with_halos.min(shape[axis].max(1) + 2 * widest[axis]) };
            strips *= tiling.tile[axis].div_ceil(strip[axis]);
        }
        let line = LINE as u64 / problem.itemsize();
        if let Some(row) = tiling.across().next_back().filter(|&row| plane[row] >= LONG_ROW) {
            plane[row] = plane[row].next_multiple_of(line);
        }
        let overrun = if problem.wraps(stream) { halo[stream] } else { 0 };
        let mut window = WindowShape {
            strip,
            plane,
            strips,
            stretches: 1,
            batch: 1,
            length: shape[stream] + 2 * overrun,
            fronts: shape[stream] + halo[stream] + overrun,
            ring_planes: 0,
            workspace_start: 0,
            strip_points: 0,
            edge_points: 0,
        };
        let points = window.plane_points();
        if points < THIN_PLANE {
            if strips == 1 {
                window.stretches = self.stretches(points);
            }
            window.batch = ((BATCH_POINTS / u128::from(window.stretches)).max(LEAST_BATCH_POINTS) / points) as u64;
        }
        // Rings that take one plane at a time share the planes that are in flight.
        let in_flight = if window.batch > 1 { 0 } else { segment.in_flight };
        window.ring_planes = in_flight + self.kept.iter().map(|&(kept, count)| window.ring(kept) * count).sum::<u64>();

        let in_lines = |points: u128| points.min(u64::MAX.into()).next_multiple_of(line.into());
        let run = points.saturating_mul(window.batch.into()).try_into().unwrap_or(u64::MAX);
        let workspace =
            problem.program.nodes[segment.stages.clone()].iter().map(|node| node.stage.workspace(run)).max();
        let planes = self.fill_planes + window.ring_planes + self.state_planes;
        window.workspace_start = in_lines(points.saturating_mul(planes.into()));
        window.strip_points = window.workspace_start + in_lines(workspace.unwrap_or(0).into());
        if let Some(axis) = tiling.edge_axis() {
            window.edge_points = (points / u128::from(plane[axis])).saturating_mul(self.edge_width);
        }
        window
    }
}
