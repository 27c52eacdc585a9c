//! One strip of the window: planes go in at the first ring, through every stage, and out at the last.

use std::{ops::Range, sync::Arc};

use super::{
    super::{
        kernel::Boundary,
        problem::Problem,
        stage::{Call, MAX_AXES, Offset, Real, Stage},
        window::WindowShape,
    },
    prefetch::Prefetch,
};
use crate::base::error::Result;

/// What all the strips of a pass have in common.
pub struct Pipeline<T> {
    pub stream: usize,
    pub lengths: [i64; MAX_AXES],
    /// Between neighbours in a ring. That of the streamed axis is the size of a plane.
    pub strides: [usize; MAX_AXES],
    sides: [u64; MAX_AXES],
    boundary: Boundary,
    fill: T,
    batch: i64,
    /// The slots of a strip's memory that its rings share, if they take one plane at a time.
    shared_slots: Range<usize>,
    /// The taps of each stage: the offset along the stream, and the offset within a plane.
    taps: Vec<Vec<(i64, isize)>>,
    stages: Vec<Arc<dyn Stage>>,
    levels: Vec<Level>,
}

/// A ring's place in the pipeline. It is read by one stage, or emitted if it is the last.
struct Level {
    /// Where it begins and how many planes it has: in a strip's memory if it takes batches, and
    /// otherwise in the strip's table of slots.
    start: usize,
    capacity: i64,
    stage: usize,
    /// How far its stage reaches, and how far all the stages from here on do.
    depth: [i32; MAX_AXES],
    halo: [i32; MAX_AXES],
}

impl Level {
    /// A plane's place in the table of slots, where `capacity` is a power of two.
    fn entry(&self, plane: i64) -> usize {
        self.start + (plane & (self.capacity - 1)) as usize
    }
}

impl<T: Real> Pipeline<T> {
    pub fn new(problem: &Problem, stream: usize, window: &WindowShape, steps: u64) -> Self {
        let (mut strides, mut points) = ([0; MAX_AXES], 1);
        for axis in (0..MAX_AXES).rev() {
            strides[axis] = points;
            points *= window.plane[axis] as usize;
        }
        strides[stream] = points;

        let stages = &problem.kernel.stages;
        let per_axis = |values: &[u64]| std::array::from_fn(|axis| values.get(axis).map_or(0, |&value| value as i32));
        let mut halo: [i32; MAX_AXES] = per_axis(&problem.kernel.depth).map(|depth| depth * steps as i32);
        // A plane of the fill value comes first, to stand for those past the stream's ends.
        let (first_slot, is_batched) = (usize::from(problem.boundary == Boundary::Constant), window.batch > 1);
        let mut start = if is_batched { first_slot * points } else { 0 };
        let depths =
            problem.kernel.reaches.iter().cycle().take(steps as usize * stages.len()).map(|reach| per_axis(reach));
        let level = |(index, depth): (usize, [i32; MAX_AXES])| {
            let planes = window.ring(depth[stream] as u64) as usize;
            let capacity = if is_batched { planes } else { (planes + 1).next_power_of_two() };
            let level = Level { start, capacity: capacity as i64, stage: index % stages.len(), depth, halo };
            start += if is_batched { capacity * points } else { capacity };
            halo = std::array::from_fn(|axis| halo[axis] - depth[axis]);
            level
        };
        let levels = depths.chain([[0; MAX_AXES]]).enumerate().map(level).collect();

        let flatten = |offset: Offset| -> isize {
            (0..MAX_AXES)
                .filter(|&axis| axis != stream)
                .map(|axis| offset[axis] as isize * strides[axis] as isize)
                .sum()
        };
        let taps = stages
            .iter()
            .map(|stage| stage.taps().iter().map(|tap| (tap.offset[stream].into(), flatten(tap.offset))).collect());
        Self {
            stream,
            lengths: std::array::from_fn(|axis| problem.shape().get(axis).map_or(1, |&length| length as i64)),
            strides,
            sides: window.plane,
            boundary: problem.boundary,
            fill: T::from_f64(problem.fill),
            batch: window.batch as i64,
            shared_slots: if is_batched { 0..0 } else { first_slot..window.planes as usize },
            taps: taps.collect(),
            stages: stages.clone(),
            levels,
        }
    }

    /// The stages of all the fused steps.
    pub fn stages(&self) -> usize {
        self.levels.len() - 1
    }

    fn plane(&self) -> usize {
        self.strides[self.stream]
    }
}

/// A box whose sides may run past the array's ends.
pub type Extent = [Range<i64>; MAX_AXES];

pub struct Strip {
    /// The points that this strip emits.
    interior: Extent,
    /// The point at the beginning of a plane.
    corner: [i64; MAX_AXES],
    /// The axes on which the strip computes points past the array's ends, as `wrap` needs where the far
    /// side is in another strip. On the others it pads its planes with copies of their own points.
    runs_on: [bool; MAX_AXES],
    /// Whether a halo meets an edge that needs such copies.
    is_at_edge: bool,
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
    /// From the first point of a plane that is needed to the last.
    run: Range<usize>,
}

/// Where planes come from and go to. `ring` begins at the first point of `extent`. Each says
/// where the last row of the next plane will be.
pub trait Ends<T> {
    fn load(&self, extent: &Extent, ring: &mut [T]) -> Prefetch;
    fn store(&self, extent: &Extent, ring: &[T]) -> Prefetch;
    fn is_interrupted(&self) -> bool;
}

impl Strip {
    pub fn new<T: Real>(pipeline: &Pipeline<T>, interior: Extent, memory: &mut [T]) -> Self {
        let Pipeline { stream, lengths, levels, .. } = pipeline;
        let runs_on = std::array::from_fn(|axis| {
            pipeline.boundary == Boundary::Wrap && (axis == *stream || interior[axis] != (0..lengths[axis]))
        });
        let (mut corner, mut is_at_edge) = ([0; MAX_AXES], false);
        for axis in (0..MAX_AXES).filter(|axis| axis != stream) {
            let halo = i64::from(levels[0].halo[axis]);
            corner[axis] = interior[axis].start - halo;
            if !runs_on[axis] {
                is_at_edge |= corner[axis] < 0 || interior[axis].end + halo > lengths[axis];
                let deepest = levels.iter().map(|level| level.depth[axis]).max().unwrap_or(0);
                corner[axis] = corner[axis].max(-i64::from(deepest));
            }
        }
        if pipeline.boundary == Boundary::Constant {
            memory[..pipeline.plane()].fill(pipeline.fill);
        }
        let free: Vec<_> = pipeline.shared_slots.clone().rev().map(|slot| slot * pipeline.plane()).collect();
        let entries = levels.last().filter(|_| !free.is_empty()).map_or(0, |last| last.start + last.capacity as usize);
        let mut strip =
            Self { interior, corner, runs_on, is_at_edge, rings: Vec::new(), slots: vec![0; entries], free };
        let ring = |level: &Level| {
            let extent = strip.extent(pipeline, level);
            let (planes, last) = (extent[*stream].clone(), extent.clone().map(|side| side.end - 1));
            let run = strip.offset(pipeline, extent.map(|side| side.start))..strip.offset(pipeline, last) + 1;
            Ring { needed: planes.start, oldest: planes.start, planes, run }
        };
        strip.rings = levels.iter().map(ring).collect();
        strip
    }

    /// The points of a level that the interior depends on.
    fn extent<T>(&self, pipeline: &Pipeline<T>, level: &Level) -> Extent {
        std::array::from_fn(|axis| {
            let halo = i64::from(level.halo[axis]);
            let (start, end) = (self.interior[axis].start - halo, self.interior[axis].end + halo);
            if self.runs_on[axis] { start..end } else { start.max(0)..end.min(pipeline.lengths[axis]) }
        })
    }

    /// A point's place within its plane.
    fn offset<T>(&self, pipeline: &Pipeline<T>, point: [i64; MAX_AXES]) -> usize {
        let across = (0..MAX_AXES).filter(|&axis| axis != pipeline.stream);
        across.map(|axis| (point[axis] - self.corner[axis]) as usize * pipeline.strides[axis]).sum()
    }

    /// Where a plane of a ring begins in the strip's memory.
    #[inline]
    fn slot<T: Real>(&self, pipeline: &Pipeline<T>, index: usize, plane: i64) -> usize {
        let level = &pipeline.levels[index];
        match pipeline.batch {
            1 => self.slots[level.entry(plane)],
            _ => level.start + (plane - self.rings[index].oldest) as usize * pipeline.plane(),
        }
    }

    /// Takes in the planes before `fed`, and gives out those in `emit`. Each round moves every ring on
    /// by a batch, so what one stage writes is still in the cache when the next reads it.
    pub fn advance<T: Real>(
        &mut self,
        pipeline: &Pipeline<T>,
        memory: &mut [T],
        fed: i64,
        emit: &Range<i64>,
        ends: &impl Ends<T>,
    ) -> Result<()> {
        let (stream, last) = (pipeline.stream, self.rings.len() - 1);
        let (mut emitted, mut starts, mut prefetch) = (emit.start, Vec::new(), [Prefetch::default(); 2]);
        while (self.rings[0].planes.start < fed || emitted < emit.end) && !ends.is_interrupted() {
            let mut available = fed;
            for (index, level) in pipeline.levels.iter().enumerate() {
                let next = self.rings[index].planes.start;
                let wanted = self.rings[index].planes.end.min(emit.end + i64::from(level.halo[stream]));
                let mut planes = next..available.min(wanted).min(next + pipeline.batch);
                if !planes.is_empty() {
                    self.make_room(pipeline, memory, index, &planes);
                }
                while !planes.is_empty() {
                    let slot = self.slot(pipeline, index, planes.start);
                    let count = match index {
                        0 => {
                            let mut extent = self.extent(pipeline, level);
                            extent[stream] = planes.clone();
                            prefetch[0] = ends.load(&extent, &mut memory[slot + self.rings[0].run.start..]);
                            planes.end - planes.start
                        }
                        _ => self.compute(pipeline, memory, index, &planes, slot, &mut starts)?,
                    };
                    if self.is_at_edge && index < last {
                        self.pad(pipeline, index, &mut memory[slot..slot + count as usize * pipeline.plane()]);
                    }
                    planes.start += count;
                }
                self.rings[index].planes.start = planes.start;
                if index > 0 {
                    prefetch.iter_mut().for_each(Prefetch::fetch_some);
                    self.release(pipeline, index - 1, planes.start);
                }
                let is_done = self.rings[index].planes.is_empty();
                available = if is_done { i64::MAX } else { planes.start - i64::from(level.depth[stream]) };
            }
            let mut extent = self.interior.clone();
            extent[stream] = emitted..self.rings[last].planes.start;
            if !extent[stream].is_empty() {
                prefetch[1] =
                    ends.store(&extent, &memory[self.slot(pipeline, last, emitted) + self.rings[last].run.start..]);
                emitted = extent[stream].end;
                self.release(pipeline, last, emitted);
            }
        }
        Ok(())
    }

    /// A single plane takes the slot that was freed last, which is still in the nearest cache. A batch
    /// must follow the planes before it, so a ring that is full slides back.
    #[inline]
    fn make_room<T: Real>(&mut self, pipeline: &Pipeline<T>, memory: &mut [T], index: usize, planes: &Range<i64>) {
        let (level, ring) = (&pipeline.levels[index], &mut self.rings[index]);
        if pipeline.batch == 1 {
            self.slots[level.entry(planes.start)] = self.free.pop().expect("the window has two planes to spare");
        } else if planes.end - ring.oldest > level.capacity {
            let at = |plane: i64| level.start + (plane - ring.oldest) as usize * pipeline.plane();
            memory.copy_within(at(ring.needed)..at(planes.start), level.start);
            ring.oldest = ring.needed;
        }
    }

    /// Frees the planes of a ring that the next stage no longer needs, now that it has reached plane `reader`.
    #[inline]
    fn release<T>(&mut self, pipeline: &Pipeline<T>, index: usize, reader: i64) {
        let (level, ring) = (&pipeline.levels[index], &mut self.rings[index]);
        let needed = (reader - i64::from(level.depth[pipeline.stream])).clamp(ring.needed, ring.planes.start);
        if pipeline.batch == 1 {
            self.free.extend((ring.needed..needed).map(|plane| self.slots[level.entry(plane)]));
        }
        ring.needed = needed;
    }

    /// Computes as many of `planes` as are contiguous in memory, and returns their number. This covers the points
    /// between the rows too, whose values nothing uses.
    #[inline]
    fn compute<T: Real>(
        &self,
        pipeline: &Pipeline<T>,
        memory: &mut [T],
        index: usize,
        planes: &Range<i64>,
        slot: usize,
        starts: &mut Vec<usize>,
    ) -> Result<i64> {
        let (stream, run, source) = (pipeline.stream, &self.rings[index].run, &pipeline.levels[index - 1]);
        let (depth, length) = (i64::from(source.depth[stream]), pipeline.lengths[stream]);
        let inner = if self.runs_on[stream] { planes.clone() } else { depth..planes.end.min(length - depth) };
        let is_inner = inner.contains(&planes.start);
        let count = if is_inner { inner.end - planes.start } else { 1 };

        let taps = &pipeline.taps[source.stage];
        starts.clear();
        for &(along, across) in taps {
            let plane = planes.start + along;
            let plane = if is_inner { Some(plane) } else { pipeline.boundary.source(plane, length) };
            let slot = plane.map_or(0, |plane| self.slot(pipeline, index - 1, plane));
            starts.push((slot + run.start).wrapping_add_signed(across));
        }
        let target = slot + run.start..slot + (count as usize - 1) * pipeline.plane() + run.end;
        T::apply(&*pipeline.stages[source.stage], Call { memory, target, starts })?;
        Ok(count)
    }

    /// Writes the points past the array's edges that the next stage reads. One axis after another
    /// gives the corners too, as `numpy.pad` does.
    fn pad<T: Real>(&self, pipeline: &Pipeline<T>, index: usize, planes: &mut [T]) {
        let (level, next) = (&pipeline.levels[index], &pipeline.levels[index + 1]);
        for axis in
            (0..MAX_AXES).filter(|&axis| level.depth[axis] > 0 && axis != pipeline.stream && !self.runs_on[axis])
        {
            let (length, stride) = (pipeline.lengths[axis], pipeline.strides[axis]);
            let (depth, halo) = (i64::from(level.depth[axis]), i64::from(next.halo[axis]));
            let below = (self.interior[axis].start - halo).max(0) - depth..0;
            let above = length..(self.interior[axis].end + halo).min(length) + depth;
            let at = |point: i64| (point - self.corner[axis]) as usize * stride;
            for ghost in below.chain(above) {
                let (to, from) = (at(ghost), pipeline.boundary.source(ghost, length).map(at));
                for line in planes.chunks_exact_mut(pipeline.sides[axis] as usize * stride) {
                    match from {
                        Some(from) if stride == 1 => line[to] = line[from],
                        Some(from) => line.copy_within(from..from + stride, to),
                        None => line[to..to + stride].fill(pipeline.fill),
                    }
                }
            }
        }
    }
}
