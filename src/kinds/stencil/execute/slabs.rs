//! The two ends of the window: boxes of points from the slabs that were read, and into the slabs to be written.

use std::ops::Range;

use super::{
    super::{
        problem::Problem,
        stage::{MAX_AXES, Real},
    },
    convert::{Load, Row, Save},
    pipeline::Pipeline,
    prefetch::Prefetch,
    strip::Extent,
};
use crate::{
    arrays::{Region, View, steps::Store},
    base::budget::Budget,
};

/// In points.
type Strides = [usize; MAX_AXES];

/// A box of a source in a buffer, in C order. Along an axis on which the source is broadcast, its stride is 0.
pub struct Piece<'a> {
    extent: Extent,
    strides: Strides,
    itemsize: usize,
    bytes: &'a [u8],
}

pub fn extent(region: &Region) -> Extent {
    std::array::from_fn(|axis| region.get(axis).map_or(0..1, |side| side.start as i64..side.end as i64))
}

fn count(side: &Range<i64>) -> usize {
    (side.end - side.start) as usize
}

impl<'a> Piece<'a> {
    pub fn new(problem: &Problem, store: Store, region: &Region, bytes: &'a [u8]) -> Self {
        let (extent, mut strides, mut points) = (extent(region), [0; MAX_AXES], 1);
        for axis in (0..region.len()).rev().filter(|&axis| !problem.is_broadcast(store, axis)) {
            strides[axis] = points;
            points *= count(&extent[axis]);
        }
        Self { extent, strides, itemsize: problem.itemsize_in(store) as usize, bytes }
    }
}

/// What one strip is fed from, and what it fills.
pub struct Slabs<'a, T> {
    pub pipeline: &'a Pipeline<'a, T>,
    pub loads: &'a [Load<T>],
    pub saves: &'a [Save<T>],
    /// The pieces of each source.
    pub pieces: &'a [Vec<Piece<'a>>],
    /// The strip's own part of each sink's slab.
    pub sinks: Vec<View<'a>>,
    pub budget: &'a Budget,
}

impl<T: Real> Slabs<'_, T> {
    /// Visits each box of `wanted` that a piece has, by the axes from `axis` on. `part` holds the sides so far.
    fn for_each_part(
        &self,
        piece: &Piece,
        wanted: &Extent,
        axis: usize,
        part: &mut Part,
        visit: &mut impl FnMut(&Part),
    ) {
        if axis == MAX_AXES {
            return visit(part);
        }
        // Under `wrap` a piece stands at every whole length from its place.
        let (length, held, side) = (self.pipeline.grid.lengths[axis], &piece.extent[axis], &wanted[axis]);
        let is_inside = side.start >= 0 && side.end <= length;
        let laps = if is_inside { 0..=0 } else { side.start.div_euclid(length)..=(side.end - 1).div_euclid(length) };
        for shift in laps.map(|lap| lap * length) {
            let (start, end) = (side.start.max(held.start + shift), side.end.min(held.end + shift));
            if start < end {
                part.sides[axis] = (end - start) as usize;
                part.in_buffer[axis] = (start - shift - held.start) as usize;
                part.in_ring[axis] = (start - side.start) as usize;
                self.for_each_part(piece, wanted, axis + 1, part, visit);
            }
        }
    }

    /// `ring` begins at the first point of `extent`. Returns where the last row of the next plane will be.
    pub fn load(&self, source: usize, extent: &Extent, ring: &mut [T]) -> Prefetch {
        let (grid, mut prefetch) = (&self.pipeline.grid, Prefetch::default());
        for piece @ &Piece { ref strides, itemsize, bytes, .. } in &self.pieces[source] {
            self.for_each_part(piece, extent, 0, &mut Part::default(), &mut |part| {
                part.for_each_row(part.last_long_axis(), strides, &grid.strides, |row, from, to| {
                    let bytes = &bytes[from * itemsize..][..((row.length - 1) * row.stored_stride + 1) * itemsize];
                    (self.loads[source])(row, bytes, &mut ring[to..]);
                    prefetch = Prefetch::after(bytes, strides[grid.stream] * itemsize, self.turns());
                });
            });
        }
        prefetch
    }

    /// The same for a sink.
    pub fn save(&mut self, sink: usize, extent: &Extent, ring: &[T]) -> Prefetch {
        let (turns, grid, view) = (self.turns(), &self.pipeline.grid, &mut self.sinks[sink]);
        let (held, itemsize) = (self::extent(view.region()), view.itemsize() as usize);
        let is_inside = extent.iter().zip(&held).all(|(side, held)| held.start <= side.start && side.end <= held.end);
        assert!(is_inside, "the replay keeps what is emitted inside its slab");
        let in_buffer = std::array::from_fn(|axis| (extent[axis].start - held[axis].start) as usize);
        let part = Part { sides: extent.each_ref().map(count), in_buffer, in_ring: [0; MAX_AXES] };
        let (start, strides) = view.as_raw_parts();
        let strides = std::array::from_fn(|axis| strides.get(axis).map_or(0, |stride| stride / itemsize));
        let (along, mut prefetch) = (part.last_long_axis().filter(|&axis| strides[axis] == 1), Prefetch::default());
        part.for_each_row(along, &strides, &grid.strides, |row, to, from| {
            // SAFETY: the row is contiguous and inside the view, which is borrowed.
            let bytes = unsafe { std::slice::from_raw_parts_mut(start.add(to * itemsize), row.length * itemsize) };
            (self.saves[sink])(row, &ring[from..], bytes);
            prefetch = Prefetch::after(bytes, strides[grid.stream] * itemsize, turns);
        });
        prefetch
    }

    /// The stages of all the fused steps, between which a prefetch is spread.
    fn turns(&self) -> usize {
        (self.pipeline.levels.len() - self.loads.len()).max(1)
    }
}

/// A box to copy, and where it begins on each side.
#[derive(Default)]
struct Part {
    sides: [usize; MAX_AXES],
    in_buffer: [usize; MAX_AXES],
    in_ring: [usize; MAX_AXES],
}

impl Part {
    fn last_long_axis(&self) -> Option<usize> {
        self.sides.iter().rposition(|&side| side > 1)
    }

    /// Visits each row with its offsets in the buffer and in the ring.
    fn for_each_row(
        &self,
        along: Option<usize>,
        buffer: &Strides,
        ring: &Strides,
        mut visit: impl FnMut(Row, usize, usize),
    ) {
        let row = along.map_or(Row { length: 1, stored_stride: 1, computed_stride: 1 }, |axis| Row {
            length: self.sides[axis],
            stored_stride: buffer[axis],
            computed_stride: ring[axis],
        });
        let outer = along.unwrap_or(MAX_AXES);
        let offset =
            |point: &[usize; MAX_AXES], strides: &Strides| (0..MAX_AXES).map(|a| point[a] * strides[a]).sum::<usize>();
        let (first_in_buffer, first_in_ring) = (offset(&self.in_buffer, buffer), offset(&self.in_ring, ring));
        let mut point = [0; MAX_AXES];
        loop {
            visit(row, first_in_buffer + offset(&point, buffer), first_in_ring + offset(&point, ring));
            let Some(moved) = (0..outer).rfind(|&axis| point[axis] + 1 < self.sides[axis]) else { return };
            point[moved] += 1;
            point[moved + 1..].fill(0);
        }
    }
}
