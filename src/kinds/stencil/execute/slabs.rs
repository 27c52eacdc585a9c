//! The two ends of the window: boxes of points from the slabs that were read, and into the slab to be written.

use std::{marker::PhantomData, ops::Range};

use super::{
    super::stage::{MAX_AXES, Real},
    convert::{self, Load, Row},
    prefetch::Prefetch,
    strip::{Ends, Extent, Pipeline},
};
use crate::{arrays::Region, base::budget::Budget};

/// A box of the array, dense and in C order.
pub struct Frame {
    extent: Extent,
    strides: [usize; MAX_AXES],
    itemsize: usize,
}

pub fn extent(region: &Region) -> Extent {
    std::array::from_fn(|axis| region.get(axis).map_or(0..1, |side| side.start as i64..side.end as i64))
}

impl Frame {
    pub fn new(region: &Region, itemsize: u64) -> Self {
        let extent = extent(region);
        let strides = std::array::from_fn(|axis| extent[axis + 1..].iter().map(count).product());
        Self { extent, strides, itemsize: itemsize as usize }
    }

    fn bytes(&self) -> usize {
        self.strides[0] * count(&self.extent[0]) * self.itemsize
    }
}

fn count(side: &Range<i64>) -> usize {
    (side.end - side.start) as usize
}

/// The slab that is being filled, which all the strips write at once.
pub struct SharedSlab<'a> {
    frame: Frame,
    start: *mut u8,
    borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: the pointer is only written through, under the contract of `new`.
unsafe impl Sync for SharedSlab<'_> {}

impl<'a> SharedSlab<'a> {
    /// # Safety
    /// Boxes that different threads store must not overlap.
    pub unsafe fn new(frame: Frame, bytes: &'a mut [u8]) -> Self {
        Self { start: bytes[..frame.bytes()].as_mut_ptr(), frame, borrow: PhantomData }
    }
}

pub struct Slabs<'a, T> {
    pub pipeline: &'a Pipeline<T>,
    pub load: &'a Load<T>,
    pub pieces: Vec<(Frame, &'a [u8])>,
    pub slab: SharedSlab<'a>,
    pub budget: &'a Budget,
}

impl<T: Real> Slabs<'_, T> {
    fn prefetch(&self, frame: &Frame, row: &[u8]) -> Prefetch {
        Prefetch::after(row, frame.strides[self.pipeline.stream] * frame.itemsize, self.pipeline.stages())
    }

    /// Visits each box of `wanted` that a frame has, by the axes from `axis` on. `part` holds the sides so far.
    fn for_each_part(
        &self,
        frame: &Frame,
        wanted: &Extent,
        axis: usize,
        part: &mut Part,
        visit: &mut impl FnMut(&Part),
    ) {
        if axis == MAX_AXES {
            return visit(part);
        }
        // Under `wrap` a piece stands at every whole length from its place.
        let (length, held, side) = (self.pipeline.lengths[axis], &frame.extent[axis], &wanted[axis]);
        let is_inside = side.start >= 0 && side.end <= length;
        let laps = if is_inside { 0..=0 } else { side.start.div_euclid(length)..=(side.end - 1).div_euclid(length) };
        for shift in laps.map(|lap| lap * length) {
            let (start, end) = (side.start.max(held.start + shift), side.end.min(held.end + shift));
            if start < end {
                part.sides[axis] = (end - start) as usize;
                part.in_buffer[axis] = (start - shift - held.start) as usize;
                part.in_ring[axis] = (start - side.start) as usize;
                self.for_each_part(frame, wanted, axis + 1, part, visit);
            }
        }
    }
}

impl<T: Real> Ends<T> for Slabs<'_, T> {
    fn load(&self, extent: &Extent, ring: &mut [T]) -> Prefetch {
        let mut prefetch = Prefetch::default();
        for (frame, bytes) in &self.pieces {
            self.for_each_part(frame, extent, 0, &mut Part::default(), &mut |part| {
                part.for_each_row(
                    part.row(&frame.strides, false),
                    &frame.strides,
                    &self.pipeline.strides,
                    |row, from, to| {
                        let bytes = &bytes[from * frame.itemsize..]
                            [..((row.length - 1) * row.buffer_stride + 1) * frame.itemsize];
                        (self.load)(row, bytes, &mut ring[to..]);
                        prefetch = self.prefetch(frame, bytes);
                    },
                );
            });
        }
        prefetch
    }

    fn store(&self, extent: &Extent, ring: &[T]) -> Prefetch {
        let SharedSlab { frame, start, .. } = &self.slab;
        let is_inside =
            extent.iter().zip(&frame.extent).all(|(side, held)| held.start <= side.start && side.end <= held.end);
        assert!(is_inside, "the replay keeps what is emitted inside its slab");
        let in_buffer = std::array::from_fn(|axis| (extent[axis].start - frame.extent[axis].start) as usize);
        let part = Part { sides: extent.each_ref().map(count), in_buffer, in_ring: [0; MAX_AXES] };
        let (row, mut prefetch) = (part.row(&frame.strides, true), Prefetch::default());
        part.for_each_row(row, &frame.strides, &self.pipeline.strides, |row, to, from| {
            // SAFETY: the row is contiguous and inside the frame, and no other thread stores its points.
            let bytes =
                unsafe { std::slice::from_raw_parts_mut(start.add(to * frame.itemsize), row.length * frame.itemsize) };
            convert::store(row, &ring[from..], bytes, frame.itemsize);
            prefetch = self.prefetch(frame, bytes);
        });
        prefetch
    }

    fn is_interrupted(&self) -> bool {
        self.budget.is_interrupted()
    }
}

/// A box to copy, and where it begins on each side.
#[derive(Default)]
struct Part {
    sides: [usize; MAX_AXES],
    in_buffer: [usize; MAX_AXES],
    in_ring: [usize; MAX_AXES],
}

type Strides = [usize; MAX_AXES];

impl Part {
    /// The axis along which to copy: the last that has more than one point, if it need not be contiguous or is.
    fn row(&self, buffer: &Strides, is_contiguous: bool) -> Option<usize> {
        self.sides.iter().rposition(|&side| side > 1).filter(|&axis| !is_contiguous || buffer[axis] == 1)
    }

    /// Visits each row with its offsets in the buffer and in the ring.
    fn for_each_row(
        &self,
        along: Option<usize>,
        buffer: &Strides,
        ring: &Strides,
        mut visit: impl FnMut(Row, usize, usize),
    ) {
        let row = along.map_or(Row { length: 1, buffer_stride: 1, ring_stride: 1 }, |axis| Row {
            length: self.sides[axis],
            buffer_stride: buffer[axis],
            ring_stride: ring[axis],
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
