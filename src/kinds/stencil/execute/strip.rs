//! One strip of the window: as its front moves on, every array gains a plane, and the sinks take theirs.

mod borders;

use std::ops::Range;

use super::{
    super::{
        segment::Signed,
        stage::{Call, MAX_AXES, Place, Real, State},
    },
    pipeline::{Level, Origin, Pipeline, PlaneTaps},
    prefetch::Prefetch,
    slabs::Slabs,
};
use crate::{arrays::Boundary, base::error::Result};

/// A box whose sides may run past the array's ends.
pub type Extent = [Range<i64>; MAX_AXES];

pub struct Strip {
    /// The points that this strip emits.
    interior: Extent,
    /// The point at the beginning of a plane.
    corner: Signed,
    /// The axes on which the strip computes points past the array's ends, as `wrap` needs where the far
    /// side is in another strip. On the others it pads its planes with copies of their own points.
    runs_on: [bool; MAX_AXES],
    /// Whether a halo meets an edge of the array that needs such copies.
    needs_padding: bool,
    /// The axis on which the last tile's stored edge stands in for the lower halo.
    takes_edge: Option<usize>,
    rings: Vec<Ring>,
    /// Where each plane of each ring is in the strip's memory, and the places that are free.
    slots: Vec<usize>,
    free: Vec<usize>,
}

struct Ring {
    /// The planes that are yet to come, and the first that may still be read.
    planes: Range<i64>,
    needed: i64,
    /// The plane at the beginning of a ring that takes batches.
    oldest: i64,
    /// From the first point of a plane that the strip computes to the last.
    run: Range<usize>,
    /// The stage's own record of how far its state has got.
    state_plane: i64,
}

/// A strip's part of a stored edge: a row for each position of the front.
pub struct Edge<'a, T> {
    pub first_front: i64,
    pub points: &'a mut [T],
}

impl Strip {
    pub fn new<T: Real>(pipeline: &Pipeline<T>, interior: Extent, memory: &mut [T]) -> Self {
        let Pipeline { grid, halo, step_halo, .. } = pipeline;
        let runs_on = std::array::from_fn(|axis| {
            pipeline.boundaries[axis] == Boundary::Wrap
                && (axis == grid.stream || interior[axis] != (0..grid.lengths[axis]))
        });
        let takes_edge = pipeline.edge.map(|(axis, _)| axis).filter(|&axis| interior[axis].start > 0);
        let (mut corner, mut needs_padding) = ([0; MAX_AXES], false);
        for axis in (0..MAX_AXES).filter(|&axis| axis != grid.stream) {
            corner[axis] = interior[axis].start - if Some(axis) == takes_edge { step_halo[axis] } else { halo[axis] };
            if !runs_on[axis] {
                needs_padding |= corner[axis] < 0 || interior[axis].end + halo[axis] > grid.lengths[axis];
                corner[axis] = corner[axis].max(-step_halo[axis]);
            }
        }
        memory.chunks_exact_mut(grid.plane()).zip(&pipeline.fills).for_each(|(plane, &fill)| plane.fill(fill));
        let free = pipeline.shared_slots.clone().rev().map(|slot| slot * grid.plane()).collect();
        let slots = vec![0; pipeline.entries];
        let mut strip = Self { interior, corner, runs_on, needs_padding, takes_edge, rings: Vec::new(), slots, free };
        let ring = |level| {
            let extent = strip.extent(pipeline, level);
            let (planes, last) = (extent[grid.stream].clone(), extent.clone().map(|side| side.end - 1));
            let run = match extent.iter().any(Range::is_empty) {
                true => 0..0,
                false => strip.offset(pipeline, extent.map(|side| side.start))..strip.offset(pipeline, last) + 1,
            };
            Ring { needed: planes.start, oldest: planes.start, planes, run, state_plane: i64::MIN }
        };
        strip.rings = pipeline.levels.iter().map(ring).collect();
        strip
    }

    /// The same strip in other memory, starting afresh with the plane `first`.
    pub fn restarted<T: Real>(&self, pipeline: &Pipeline<T>, first: i64, memory: &mut [T]) -> Self {
        let mut interior = self.interior.clone();
        interior[pipeline.grid.stream].start = first;
        Self::new(pipeline, interior, memory)
    }

    /// The points of a level that the strip computes, or is fed.
    fn extent<T>(&self, pipeline: &Pipeline<T>, level: &Level<T>) -> Extent {
        std::array::from_fn(|axis| {
            let (side, halo) = (&self.interior[axis], level.span.halo[axis]);
            let (start, end) = (side.start + if Some(axis) == self.takes_edge { halo } else { -halo }, side.end + halo);
            if self.runs_on[axis] { start..end } else { start.max(0)..end.min(pipeline.grid.lengths[axis]) }
        })
    }

    /// A point's place within its plane.
    fn offset<T>(&self, pipeline: &Pipeline<T>, point: Signed) -> usize {
        let across = (0..MAX_AXES).filter(|&axis| axis != pipeline.grid.stream);
        across.map(|axis| (point[axis] - self.corner[axis]) as usize * pipeline.grid.strides[axis]).sum()
    }

    /// Where a plane of a ring begins in the strip's memory.
    #[inline]
    fn slot<T>(&self, pipeline: &Pipeline<T>, index: usize, plane: i64) -> usize {
        let level = &pipeline.levels[index];
        match pipeline.batch {
            1 => self.slots[level.entry(plane)],
            _ => level.start + (plane - self.rings[index].oldest) as usize * pipeline.grid.plane(),
        }
    }

    /// Each round moves every ring on by a batch, so what one stage writes is still in the cache when the next reads it.
    pub fn advance<T: Real>(
        &mut self,
        pipeline: &Pipeline<T>,
        memory: &mut [T],
        fronts: &Range<i64>,
        slabs: &mut Slabs<T>,
        mut edge: Option<Edge<T>>,
    ) -> Result<()> {
        let (stream, plane, sources) = (pipeline.grid.stream, pipeline.grid.plane(), slabs.loads.len());
        let emitted_start = self.offset(pipeline, self.interior.clone().map(|side| side.start));
        let first_emitted = self.interior[stream].start;
        let (mut front, mut starts) = (fronts.start, Vec::new());
        let mut prefetches = vec![Prefetch::default(); sources + pipeline.sinks.len()];
        while front < fronts.end && !slabs.budget.is_interrupted() {
            // Until the first plane is emitted, there may be positions at which no ring has anything to do.
            let (end, mut next_busy) = (fronts.end.min(front + pipeline.batch), first_emitted);
            for (index, level) in pipeline.levels.iter().enumerate() {
                let (coming, halo) = (self.rings[index].planes.clone(), level.span.halo[stream]);
                let planes = coming.start..coming.end.min(end + halo);
                if !planes.is_empty() {
                    self.make_room(pipeline, memory, index, &planes);
                    let (slot, run) = (self.slot(pipeline, index, planes.start), self.rings[index].run.clone());
                    if index < sources && !run.is_empty() {
                        let mut extent = self.extent(pipeline, level);
                        extent[stream] = planes.clone();
                        prefetches[index] = slabs.load(index, &extent, &mut memory[slot + run.start..]);
                    } else if !run.is_empty() {
                        self.compute(pipeline, memory, index, planes.clone(), &mut starts)?;
                        prefetches.iter_mut().for_each(Prefetch::fetch_some);
                    }
                    let points = &mut memory[slot..][..(planes.end - planes.start) as usize * plane];
                    if let Some(edge) = &mut edge {
                        self.swap_edges(pipeline, level, points, planes.start - halo, edge);
                    }
                    if self.needs_padding {
                        self.pad(pipeline, level, points);
                    }
                    self.rings[index].planes.start = planes.end;
                }
                if planes.end < coming.end {
                    next_busy = next_busy.min(coming.start.max(planes.end) - halo);
                }
                level.frees.iter().for_each(|&operand| self.release(pipeline, operand, end));
            }
            let mut extent = self.interior.clone();
            extent[stream] = front.max(first_emitted)..end;
            for (sink, &index) in pipeline.sinks.iter().enumerate().filter(|_| end > first_emitted) {
                let start = self.slot(pipeline, index, extent[stream].start) + emitted_start;
                prefetches[sources + sink] = slabs.save(sink, &extent, &memory[start..]);
            }
            pipeline.freed_last.iter().for_each(|&index| self.release(pipeline, index, end));
            front = end.max(next_busy);
        }
        Ok(())
    }

    /// A single plane takes the slot that was freed last, which is still in the nearest cache. A batch
    /// must follow the planes before it, so a ring that is full slides back.
    #[inline]
    fn make_room<T: Real>(&mut self, pipeline: &Pipeline<T>, memory: &mut [T], index: usize, planes: &Range<i64>) {
        let (level, ring) = (&pipeline.levels[index], &mut self.rings[index]);
        if pipeline.batch == 1 {
            self.slots[level.entry(planes.start)] =
                self.free.pop().expect("the window has room for the planes in flight");
        } else if planes.end - ring.oldest > level.capacity {
            let at = |plane: i64| level.start + (plane - ring.oldest) as usize * pipeline.grid.plane();
            memory.copy_within(at(ring.needed)..at(planes.start), level.start);
            ring.oldest = ring.needed;
        }
    }

    /// Frees the planes of a ring that nothing reads once the front has reached `front`.
    #[inline]
    fn release<T>(&mut self, pipeline: &Pipeline<T>, index: usize, front: i64) {
        let (level, ring) = (&pipeline.levels[index], &mut self.rings[index]);
        let needed = (front + level.span.low[pipeline.grid.stream]).clamp(ring.needed, ring.planes.start);
        if pipeline.batch == 1 {
            self.free.extend((ring.needed..needed).map(|plane| self.slots[level.entry(plane)]));
        }
        ring.needed = needed;
    }

    /// Planes whose operands all lie within the stream are one call. Each of the others is a call of its own.
    #[inline]
    fn compute<T: Real>(
        &mut self,
        pipeline: &Pipeline<T>,
        memory: &mut [T],
        index: usize,
        mut planes: Range<i64>,
        starts: &mut Vec<usize>,
    ) -> Result<()> {
        let Origin::Stage { stage, step, ref operands, state } = pipeline.levels[index].origin else {
            unreachable!("the sources come first")
        };
        let (grid, stage, run) = (&pipeline.grid, &pipeline.stages[stage], self.rings[index].run.clone());
        let (stream, length) = (grid.stream, grid.lengths[grid.stream]);
        let inner =
            if self.runs_on[stream] { planes.clone() } else { stage.reach..planes.end.min(length - stage.reach) };
        while !planes.is_empty() {
            let is_inner = inner.contains(&planes.start);
            let count = if is_inner { inner.end - planes.start } else { 1 } as usize;
            starts.clear();
            for PlaneTaps { operand, along, across } in &stage.taps {
                let (operand, read) = (operands[*operand], planes.start + along.start..planes.start + along.end);
                let (level, slots) = (&pipeline.levels[operand], &self.slots[..]);
                if let (&[offset], true, 1) = (&across[..], is_inner, pipeline.batch) {
                    let first = run.start.wrapping_add_signed(offset);
                    starts.extend(read.map(|plane| slots[level.entry(plane)].wrapping_add(first)));
                    continue;
                }
                for plane in read {
                    let plane = if is_inner { Some(plane) } else { pipeline.boundaries[stream].source(plane, length) };
                    let first = run.start + plane.map_or(level.fill_plane, |plane| self.slot(pipeline, operand, plane));
                    starts.extend(across.iter().map(|&offset| first.wrapping_add_signed(offset)));
                }
            }
            let (start, mut corner) = (self.slot(pipeline, index, planes.start), self.corner);
            corner[stream] = planes.start;
            let call = Call {
                memory,
                target: start + run.start..start + (count - 1) * grid.plane() + run.end,
                starts,
                workspace: pipeline.workspace,
                place: Place { grid, start, corner, planes: count, step },
                state: State { start: state, next_plane: &mut self.rings[index].state_plane },
            };
            T::apply(stage.stage, call)?;
            planes.start += count as i64;
        }
        Ok(())
    }
}
