//! The steps of one pass, tile after tile.

use std::{iter, ops::Range, sync::Arc};

use super::{
    super::{problem::Problem, scheme::Through},
    Advance, PhasePlan, Route, Task,
    reader::Reader,
};
use crate::arrays::{
    Region,
    steps::{Pass, Step, Store},
};

/// The buffer that holds the window. The sinks' slabs follow it, then the stored edge, and then the sources' slabs.
const WINDOW: usize = 0;

pub struct Sweep<'a> {
    problem: &'a Problem,
    plan: &'a PhasePlan,
    phase: usize,
    route: Arc<Route>,
    /// The box that the tiles cover: the whole array, or a part of a job.
    region: Region,
    buffers: Vec<u64>,
    readers: Vec<Reader<'a>>,
    /// The thickness of the slabs that are filled, and how many have been.
    thickness: i64,
    slabs: u64,
    edge_buffers: Range<usize>,
    /// The positions of the front for which one of those has room.
    edge_thickness: i64,
    /// Where a tile's front begins and ends, and where it is.
    fronts: Range<i64>,
    front: i64,
    tile: Option<Region>,
}

impl<'a> Sweep<'a> {
    pub fn new(problem: &'a Problem, plan: &'a PhasePlan, index: usize, route: Route, region: Region) -> Self {
        let PhasePlan { phase, segment, window, .. } = plan;
        let (stream, length, count) = (phase.stream, problem.shape[phase.stream], phase.buffers as usize);
        let grain = route.sinks.iter().map(|&(_, store)| problem.grain(store, stream)).max().unwrap_or(1);
        let thickness = phase.slab().next_multiple_of(grain).min(length);
        let halo = segment.halo(route.fused())[stream] as i64;
        let first_fed = region[stream].start as i64 - halo;
        let fronts = if problem.wraps(stream) { first_fed } else { first_fed.max(0) } - halo..region[stream].end as i64;

        let mut buffers = vec![window.bytes(problem)];
        let slab_points: u64 = phase.tiling().across().map(|axis| phase.tile[axis]).chain([thickness]).product();
        for _ in 0..count {
            buffers
                .extend(route.sinks.iter().map(|&(_, store)| slab_points.saturating_mul(problem.itemsize_in(store))));
        }
        let (edge_count, edge_thickness) = match phase.edges.map(|edges| edges.through) {
            Some(Through::Memory) => (1, fronts.end - fronts.start),
            Some(Through::Scratch) => (2 * count, phase.slab() as i64),
            None => (0, 0),
        };
        let edge_buffers = buffers.len()..buffers.len() + edge_count;
        buffers
            .extend(iter::repeat_n(window.edge_row() as u64 * edge_thickness as u64 * problem.itemsize(), edge_count));
        let mut readers = Vec::new();
        for (&source, member) in route.sources.iter().zip(&segment.sources) {
            let reader =
                Reader::new(problem, phase, source, segment.widened(&member.halo, route.fused() - 1), buffers.len());
            buffers.extend((0..count).flat_map(|_| reader.buffer_bytes()));
            readers.push(reader);
        }
        Self {
            problem,
            plan,
            phase: index,
            route: Arc::new(route),
            region,
            buffers,
            readers,
            thickness: thickness as i64,
            slabs: 0,
            edge_buffers,
            edge_thickness,
            front: fronts.end,
            fronts,
            tile: None,
        }
    }

    pub fn pass(&self) -> Pass {
        let PhasePlan { phase, segment, window, .. } = self.plan;
        let private = window.records(self.problem, segment, phase.fused);
        Pass { buffers: self.buffers.clone(), private, overlapped: phase.buffers > 1 }
    }

    /// Moves to the next tile: in C order, but with the axis of stored edges varying fastest.
    fn open(&mut self) -> Option<Step<Task>> {
        let (region, phase) = (&self.region, &self.plan.phase);
        let side = |axis: usize, start: u64| {
            start..if axis == phase.stream { region[axis].end } else { region[axis].end.min(start + phase.tile[axis]) }
        };
        let tile = match self.tile.clone() {
            None => (0..region.len()).map(|axis| side(axis, region[axis].start)).collect(),
            Some(mut tile) => {
                let edge = phase.tiling().edge_axis();
                let mut fastest_first =
                    edge.into_iter().chain((0..region.len()).rev().filter(|&axis| Some(axis) != edge));
                fastest_first.find(|&axis| {
                    let has_next = tile[axis].end < region[axis].end;
                    tile[axis] = side(axis, if has_next { tile[axis].end } else { region[axis].start });
                    has_next
                })?;
                tile
            }
        };
        (self.front, self.tile) = (self.fronts.start, Some(Region::clone(&tile)));
        self.readers.iter_mut().for_each(|reader| reader.begin_tile(&tile));
        let task = Task::Open { tile, phase: self.phase, route: self.route.clone() };
        Some(Step::Compute { task, buffers: vec![WINDOW] })
    }

    /// The part of the stored edge that the front is in, and its buffer. A part always has the same buffer, so
    /// that a tile's read of it waits for the last tile's write.
    fn edge(&self) -> Option<(Range<i64>, usize)> {
        let index = (self.front - self.fronts.start).checked_div(self.edge_thickness)?;
        let start = self.fronts.start + index * self.edge_thickness;
        let buffer = self.edge_buffers.start + index as usize % self.edge_buffers.len();
        Some((start..self.fronts.end.min(start + self.edge_thickness), buffer))
    }

    /// Where a part of the stored edge lies in scratch, if it goes through there.
    fn edge_in_scratch(&self, part: &Range<i64>) -> Option<(Store, Region)> {
        let rows = (part.start - self.fronts.start) as u64..(part.end - self.fronts.start) as u64;
        Some((Store::Scratch(self.plan.edge_file?), vec![rows, 0..self.plan.window.edge_row() as u64]))
    }

    /// Goes on until a slab that is being fed is used up, or the one that is being filled is full.
    pub fn next_steps(&mut self) -> Option<Vec<Step<Task>>> {
        if self.front == self.fronts.end {
            return Some(vec![self.open()?]);
        }
        let (mut slab, mut steps, phase, edge) = (self.tile.clone()?, Vec::new(), &self.plan.phase, self.edge());
        let edge_axis = phase.tiling().edge_axis();
        let takes_edge = edge_axis.is_some_and(|axis| slab[axis].start > 0);
        let gives_edge = edge_axis.is_some_and(|axis| slab[axis].end < self.problem.shape[axis]);
        for reader in &mut self.readers {
            if reader.lasts_until().is_some_and(|until| until <= self.front) {
                steps.extend(reader.read(&slab));
            }
        }
        if let Some((part, buffer)) = edge.as_ref().filter(|(part, _)| takes_edge && part.start == self.front) {
            steps.extend(self.edge_in_scratch(part).map(|(from, region)| Step::Read { from, region, buffer: *buffer }));
        }

        let first = slab[phase.stream].start as i64;
        let slab_start = first + (self.front - first).max(0) / self.thickness * self.thickness;
        let slab_end = self.fronts.end.min(slab_start + self.thickness);
        slab[phase.stream] = slab_start as u64..slab_end as u64;
        let limits = self.readers.iter().filter_map(Reader::lasts_until).chain(edge.as_ref().map(|(part, _)| part.end));
        let fronts = self.front..limits.fold(slab_end, i64::min);
        self.front = fronts.end;

        let first_sink = 1 + (self.slabs % phase.buffers) as usize * self.route.sinks.len();
        let sinks = first_sink..first_sink + self.route.sinks.len();
        let mut buffers: Vec<_> =
            iter::once(WINDOW).chain(sinks.clone()).chain(edge.as_ref().map(|edge| edge.1)).collect();
        let mut pieces = Vec::new();
        for reader in &self.readers {
            pieces.extend(reader.pieces.iter().map(|(piece, _)| (reader.value, piece.clone())));
            buffers.extend(reader.pieces.iter().map(|&(_, buffer)| buffer));
        }
        let advance = Advance { fronts, pieces, slab: slab.clone(), edge: edge.as_ref().map(|edge| edge.0.clone()) };
        steps.push(Step::Compute { task: Task::Advance(advance), buffers });

        if let Some((part, buffer)) = edge.filter(|(part, _)| gives_edge && part.end == self.front) {
            steps.extend(self.edge_in_scratch(&part).map(|(to, region)| Step::Write { buffer, to, region }));
        }
        if self.front == slab_end {
            steps.extend(self.route.sinks.iter().zip(sinks).map(|(&(stage, to), buffer)| {
                let place = self.problem.place_in_output(stage, self.route.steps.end).filter(|_| to == Store::Output);
                Step::Write { buffer, to, region: place.into_iter().flatten().chain(slab.clone()).collect() }
            }));
            self.slabs += 1;
        }
        Some(steps)
    }
}
