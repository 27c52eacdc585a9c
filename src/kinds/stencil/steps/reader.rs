//! The reads of one source in one pass.

use std::ops::Range;

use itertools::Itertools;

use super::{
    super::{problem::Problem, program::Value, scheme::Phase, stage::Sides},
    Task,
};
use crate::arrays::{
    Region,
    steps::{Step, Store},
};

pub struct Reader<'a> {
    problem: &'a Problem,
    phase: &'a Phase,
    pub value: Value,
    store: Store,
    halo: Sides,
    first_buffer: usize,
    /// The slabs read so far, which says whose turn it is among the buffers.
    slabs: u64,
    /// The planes of the tile that are yet to be read. Under `wrap` they run on past both ends of the array.
    unread: Range<i64>,
    /// The pieces of the latest slab, with their buffers.
    pub pieces: Vec<(Region, usize)>,
}

impl<'a> Reader<'a> {
    pub fn new(
        problem: &'a Problem,
        phase: &'a Phase,
        (value, store): (Value, Store),
        halo: Sides,
        first_buffer: usize,
    ) -> Self {
        Self { problem, phase, value, store, halo, first_buffer, slabs: 0, unread: 0..0, pieces: Vec::new() }
    }

    fn is_broadcast(&self, axis: usize) -> bool {
        self.problem.is_broadcast(self.store, axis)
    }

    fn thickness(&self) -> u64 {
        let stream = self.phase.stream;
        self.phase.slab().next_multiple_of(self.problem.grain(self.store, stream)).min(self.problem.shape[stream])
    }

    /// Whether a tile's halos on this axis can come from the array's far side.
    fn has_far_halos(&self, axis: usize) -> bool {
        self.problem.wraps(axis) && self.phase.tile[axis] < self.problem.shape[axis] && self.halo[axis] > 0
    }

    /// The sizes of the buffers of one slab, in the order of its pieces.
    pub fn buffer_bytes(&self) -> impl Iterator<Item = u64> + use<> {
        let sides = |(axis, &length): (usize, &u64)| {
            let (halo, has_edges) = (self.halo[axis], Some(axis) == self.phase.tiling().edge_axis());
            let near = (self.phase.tile[axis] + if has_edges { halo } else { 2 * halo }).min(length);
            match () {
                () if self.is_broadcast(axis) => vec![1],
                () if axis == self.phase.stream => vec![self.thickness()],
                () if self.has_far_halos(axis) => vec![near, halo, halo],
                () => vec![near],
            }
        };
        let itemsize = self.problem.itemsize_in(self.store);
        let pieces =
            self.problem.shape.iter().enumerate().map(sides).collect_vec().into_iter().multi_cartesian_product();
        pieces.map(move |sides| sides.into_iter().fold(itemsize, u64::saturating_mul))
    }

    /// What a tile reads of an axis across the stream. The far halos are often empty.
    fn parts(&self, axis: usize, side: &Range<u64>) -> Vec<Range<u64>> {
        let (length, halo) = (self.problem.shape[axis] as i64, self.halo[axis] as i64);
        let takes_edge = Some(axis) == self.phase.tiling().edge_axis() && side.start > 0;
        let (start, end) = (side.start as i64 + if takes_edge { halo } else { -halo }, side.end as i64 + halo);
        let within = |lap: &i64| (start - lap).clamp(0, length) as u64..(end - lap).clamp(0, length) as u64;
        [0, -length, length][..if self.has_far_halos(axis) { 3 } else { 1 }].iter().map(within).collect()
    }

    pub fn begin_tile(&mut self, tile: &Region) {
        let stream = self.phase.stream;
        let (halo, length) = (self.halo[stream] as i64, self.problem.shape[stream] as i64);
        let (start, end) = (tile[stream].start as i64 - halo, tile[stream].end as i64 + halo);
        self.unread = if self.problem.wraps(stream) { start..end } else { start.max(0)..end.min(length) };
        self.pieces.clear();
    }

    /// The position of the front at which the latest slab is used up, unless it is the last.
    pub fn lasts_until(&self) -> Option<i64> {
        (!self.unread.is_empty()).then(|| self.unread.start - self.halo[self.phase.stream] as i64)
    }

    /// Reads from the first unread plane to the end of its slab.
    pub fn read(&mut self, tile: &Region) -> Vec<Step<Task>> {
        let (stream, shape) = (self.phase.stream, &self.problem.shape);
        let (length, thickness) = (shape[stream] as i64, self.thickness() as i64);
        let start = self.unread.start.rem_euclid(length);
        let end = ((start / thickness + 1) * thickness).min(length).min(start + self.unread.end - self.unread.start);
        self.unread.start = if self.is_broadcast(stream) { self.unread.end } else { self.unread.start + end - start };

        let parts = |(axis, side)| match () {
            () if self.is_broadcast(axis) => Vec::from_iter(Some(0..shape[axis])),
            () if axis == stream => Vec::from_iter(Some(start as u64..end as u64)),
            () => self.parts(axis, side),
        };
        let pieces = tile.iter().enumerate().map(parts).multi_cartesian_product().collect_vec();
        let first = self.first_buffer + (self.slabs % self.phase.buffers) as usize * pieces.len();
        self.pieces = pieces.into_iter().zip(first..).filter(|(piece, _)| !piece.iter().any(Range::is_empty)).collect();
        self.slabs += 1;

        let lacking = if let Store::Input(field) = self.store { self.problem.fields[field].lacking_axes } else { 0 };
        let read = |(piece, buffer): &(Region, usize)| {
            let own = |axis: usize| if self.is_broadcast(axis) { 0..1 } else { piece[axis].clone() };
            Step::Read { from: self.store, region: (lacking..piece.len()).map(own).collect(), buffer: *buffer }
        };
        self.pieces.iter().map(read).collect()
    }
}
