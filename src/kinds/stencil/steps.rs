//! A scheme as a lazy sequence of reads, computations and writes, for the replay and for the run.

use std::{iter, ops::Range};

use itertools::Itertools;

use super::{
    problem::{Problem, Scheme},
    window::WindowShape,
};
use crate::arrays::{
    Layout, Region,
    steps::{Pass, Step, Store},
};

/// The buffer that holds the window. The output's slabs follow it, and then the input's.
const WINDOW: usize = 0;

#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    /// Empties the window, to take a tile from one step to a later one. Its buffer is the window.
    Open { tile: Region, steps: Range<u64> },
    /// Its buffers are the window, the slab, and one for each piece.
    Advance(Advance),
}

/// Feeds planes to the window, and takes planes of the last step out of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Advance {
    /// Under `wrap` these run on past both ends of the array.
    pub feed: Range<i64>,
    /// The boxes that they come from: one, unless a halo wraps round the array.
    pub pieces: Vec<Region>,
    pub emit: Range<i64>,
    /// The box that those go into.
    pub slab: Region,
}

pub fn scratch(problem: &Problem, scheme: &Scheme) -> Vec<Layout> {
    let files = if problem.is_empty() { 0 } else { (problem.steps.div_ceil(scheme.fused_steps) - 1).min(2) };
    vec![problem.scratch(); files as usize]
}

/// The sides of the strips that a tile is cut into, without their halos. That on the streamed axis is 1.
pub fn strip(problem: &Problem, scheme: &Scheme) -> Vec<u64> {
    WindowShape::new(problem, scheme.stream_axis, &scheme.tile, scheme.fused_steps).strip[..scheme.tile.len()].to_vec()
}

pub fn steps<'a>(problem: &'a Problem, scheme: &'a Scheme) -> impl Iterator<Item = Step<Task>> + Send + 'a {
    let idle = problem.is_empty().then(|| Step::Pass(Pass { buffers: Vec::new(), private: 0, overlapped: false }));
    let passes = if idle.is_some() { 0 } else { problem.steps.div_ceil(scheme.fused_steps) };
    idle.into_iter().chain((0..passes).flat_map(move |index| {
        let scratch = |pass: u64| Store::Scratch(pass as usize % 2);
        let from = if index == 0 { Store::Input(0) } else { scratch(index - 1) };
        let to = if index + 1 == passes { Store::Output } else { scratch(index) };
        let first = index * scheme.fused_steps;
        let mut sweep = Sweep::new(problem, scheme, from, to, first..problem.steps.min(first + scheme.fused_steps));
        iter::once(Step::Pass(sweep.pass())).chain(iter::from_fn(move || sweep.next_steps()).flatten())
    }))
}

/// One pass, and how far it has come.
struct Sweep<'a> {
    problem: &'a Problem,
    scheme: &'a Scheme,
    from: Store,
    to: Store,
    steps: Range<u64>,
    /// The thickness of the slabs that are read, and of those that are written.
    thickness: [i64; 2],
    /// How many of each have been finished, which says whose turn it is among the buffers.
    slabs: [u64; 2],
    tile: Option<Region>,
    /// The planes of the tile that are yet to be fed, and to be emitted.
    unfed: Range<i64>,
    unemitted: Range<i64>,
    /// The pieces of the slab that is being fed, with their buffers, and the plane at which it ends.
    pieces: Vec<(Region, usize)>,
    pieces_end: i64,
}

impl<'a> Sweep<'a> {
    fn new(problem: &'a Problem, scheme: &'a Scheme, from: Store, to: Store, steps: Range<u64>) -> Self {
        let axis = scheme.stream_axis;
        let thickness = [from, to].map(|store| {
            let grain = if matches!(store, Store::Scratch(_)) { 1 } else { problem.job.layout(store).grain()[axis] };
            scheme.tile[axis].next_multiple_of(grain).min(problem.shape()[axis]) as i64
        });
        Self {
            problem,
            scheme,
            from,
            to,
            steps,
            thickness,
            slabs: [0; 2],
            tile: None,
            unfed: 0..0,
            unemitted: 0..0,
            pieces: Vec::new(),
            pieces_end: 0,
        }
    }

    fn halo(&self, axis: usize) -> u64 {
        (self.steps.end - self.steps.start) * self.problem.kernel.depth[axis]
    }

    /// Whether a tile's halos on this axis can come from the array's far side.
    fn has_far_halos(&self, axis: usize) -> bool {
        let is_cut = axis != self.scheme.stream_axis && self.scheme.tile[axis] < self.problem.shape()[axis];
        self.problem.wraps() && is_cut && self.halo(axis) > 0
    }

    /// The sides of the buffers of one slab that is read, in the order of [`Self::parts`].
    fn piece_sides(&self) -> impl Iterator<Item = Vec<u64>> {
        let sides = |(axis, &length): (usize, &u64)| {
            let near = (self.scheme.tile[axis] + 2 * self.halo(axis)).min(length);
            match () {
                () if axis == self.scheme.stream_axis => vec![self.thickness[0] as u64],
                () if self.has_far_halos(axis) => vec![near, self.halo(axis), self.halo(axis)],
                () => vec![near],
            }
        };
        self.problem.shape().iter().enumerate().map(sides).multi_cartesian_product()
    }

    /// What a tile reads of an axis across the stream. The far halos are often empty.
    fn parts(&self, axis: usize, side: &Range<u64>) -> Vec<Range<u64>> {
        let (length, halo) = (self.problem.shape()[axis], self.halo(axis));
        let mut parts = Vec::from_iter(std::iter::once(side.start.saturating_sub(halo)..length.min(side.end + halo)));
        if self.has_far_halos(axis) {
            parts.extend([
                length - halo.saturating_sub(side.start)..length,
                0..(side.end + halo).saturating_sub(length),
            ]);
        }
        parts
    }

    fn pass(&self) -> Pass {
        let Self { problem, scheme, .. } = self;
        let bytes = |sides: Vec<u64>, store| {
            let itemsize = if matches!(store, Store::Scratch(_)) {
                problem.itemsize()
            } else {
                problem.job.layout(store).itemsize
            };
            sides.into_iter().fold(itemsize, u64::saturating_mul)
        };
        let mut slab = scheme.tile.clone();
        slab[scheme.stream_axis] = self.thickness[1] as u64;
        let window = WindowShape::new(problem, scheme.stream_axis, &scheme.tile, scheme.fused_steps);
        let mut buffers = vec![window.bytes(problem)];
        buffers.extend(iter::repeat_n(bytes(slab, self.to), scheme.buffers as usize));
        buffers.extend((0..scheme.buffers).flat_map(|_| self.piece_sides()).map(|sides| bytes(sides, self.from)));
        Pass { buffers, private: window.records(problem, scheme.fused_steps), overlapped: scheme.buffers > 1 }
    }

    /// Moves to the next tile, in C order.
    fn open(&mut self) -> Option<Step<Task>> {
        let (shape, stream) = (self.problem.shape(), self.scheme.stream_axis);
        let side = |axis: usize, start: u64| {
            start..if axis == stream { shape[axis] } else { shape[axis].min(start + self.scheme.tile[axis]) }
        };
        let mut tile: Region = (0..shape.len()).map(|axis| side(axis, 0)).collect();
        if let Some(last) = &self.tile {
            let moved = (0..shape.len()).rfind(|&axis| last[axis].end < shape[axis])?;
            tile[..moved].clone_from_slice(&last[..moved]);
            tile[moved] = side(moved, last[moved].end);
        }
        let overrun = if self.problem.wraps() { self.halo(stream) as i64 } else { 0 };
        self.unemitted = 0..shape[stream] as i64;
        self.unfed = -overrun..self.unemitted.end + overrun;
        self.tile = Some(tile.clone());
        Some(Step::Compute { task: Task::Open { tile, steps: self.steps.clone() }, buffers: vec![WINDOW] })
    }

    /// Reads from the first unfed plane to the end of its slab.
    fn read(&mut self, tile: &Region) -> Vec<Step<Task>> {
        let length = self.unemitted.end;
        let start = self.unfed.start.rem_euclid(length);
        let end = ((start / self.thickness[0] + 1) * self.thickness[0]).min(length);
        self.pieces_end = self.unfed.end.min(self.unfed.start + end - start);
        let planes = start as u64..(start + self.pieces_end - self.unfed.start) as u64;

        let parts =
            |(axis, side)| if axis == self.scheme.stream_axis { vec![planes.clone()] } else { self.parts(axis, side) };
        let pieces = tile.iter().enumerate().map(parts).multi_cartesian_product().collect_vec();
        let first = 1 + self.scheme.buffers as usize + (self.slabs[0] % self.scheme.buffers) as usize * pieces.len();
        self.pieces = pieces.into_iter().zip(first..).filter(|(piece, _)| !piece.iter().any(Range::is_empty)).collect();
        self.pieces.iter().cloned().map(|(region, buffer)| Step::Read { from: self.from, region, buffer }).collect()
    }

    /// Goes on until the slab that is being fed is used up, or the one that is being filled is full.
    fn next_steps(&mut self) -> Option<Vec<Step<Task>>> {
        if self.unemitted.is_empty() {
            return Some(vec![self.open()?]);
        }
        let mut slab = self.tile.clone()?;
        let mut steps = if self.pieces.is_empty() && !self.unfed.is_empty() { self.read(&slab) } else { Vec::new() };

        let slab_start = self.unemitted.start - self.unemitted.start % self.thickness[1];
        let slab_end = self.unemitted.end.min(slab_start + self.thickness[1]);
        slab[self.scheme.stream_axis] = slab_start as u64..slab_end as u64;
        let lag = self.halo(self.scheme.stream_axis) as i64;
        let feed = self.unfed.start..self.pieces_end.min(slab_end + lag);
        let ready = if feed.end == self.unfed.end { slab_end } else { feed.end - lag };
        let emit = self.unemitted.start..ready.max(self.unemitted.start);
        (self.unfed.start, self.unemitted.start) = (feed.end, emit.end);

        let buffer = 1 + (self.slabs[1] % self.scheme.buffers) as usize;
        let (pieces, sources): (_, Vec<_>) = self.pieces.iter().cloned().unzip();
        let task = Task::Advance(Advance { feed, pieces, emit, slab: slab.clone() });
        steps.push(Step::Compute { task, buffers: [WINDOW, buffer].into_iter().chain(sources).collect() });
        if self.unfed.start == self.pieces_end && !self.pieces.is_empty() {
            self.pieces.clear();
            self.slabs[0] += 1;
        }
        if self.unemitted.start == slab_end {
            steps.push(Step::Write { buffer, to: self.to, region: slab });
            self.slabs[1] += 1;
        }
        Some(steps)
    }
}
