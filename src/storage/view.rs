//! Exclusive access to a box of an array that is held in a buffer.
//!
//! Boxes interleave in memory, so slices cannot share them out among threads. A [`View`] can be cut into views that
//! do not overlap, each of which goes to a thread of its own. All that is unsafe about that is in this file.

use std::{marker::PhantomData, ops::Range, slice};

use itertools::izip;

use super::{
    Region, dense_strides,
    layout::{cells, overlap, permuted, volume},
    strided::copy_raw,
    tiles,
};

/// Two invariants hold: each element of `region` lies in the buffer, and no other view or borrow reaches it.
pub struct View<'a> {
    region: Region,
    itemsize: usize,
    /// In bytes.
    strides: Vec<usize>,
    /// The region's first element.
    start: *mut u8,
    buffer: PhantomData<&'a mut [u8]>,
}

// SAFETY: like `&mut [u8]`, a view is the only way to its bytes.
unsafe impl Send for View<'_> {}

impl<'a> View<'a> {
    /// The start of `buffer`, as `region` dense and in C order.
    pub fn new(buffer: &'a mut [u8], region: &[Range<u64>], itemsize: u64) -> Self {
        assert!(bytes_of(region, itemsize) <= buffer.len(), "the region overflows its buffer");
        let (itemsize, start) = (itemsize as usize, buffer.as_mut_ptr());
        let strides = dense_strides(&sides(region), itemsize);
        Self { region: region.into(), itemsize, strides, start, buffer: PhantomData }
    }

    pub fn region(&self) -> &Region {
        &self.region
    }

    pub fn itemsize(&self) -> u64 {
        self.itemsize as u64
    }

    /// The same elements, with axis `i` being what was axis `order[i]`.
    pub fn permuted(self, order: &[usize]) -> Self {
        let axes = self.region.len();
        assert!(order.len() == axes && (0..axes).all(|axis| order.contains(&axis)), "the order names each axis once");
        Self { region: permuted(&self.region, order), strides: permuted(&self.strides, order), ..self }
    }

    /// Cuts the view into boxes of the size `tile` from its first element on, in C order.
    pub fn into_tiles(self, tile: Vec<u64>) -> impl Iterator<Item = Self> + Send + use<'a> {
        assert!(tile.len() == self.region.len() && !tile.contains(&0), "a tile has a side for each axis");
        // SAFETY: tiles do not overlap, and `self` is given up.
        tiles(self.region.clone(), tile).map(move |tile| unsafe { self.part(tile) })
    }

    /// Cuts the view along a grid of `cell` that starts at the array's origin, and gives each part its cell's index.
    pub fn into_cells(self, cell: Vec<u64>) -> impl Iterator<Item = (Vec<u64>, Self)> + Send + use<'a> {
        assert_eq!(cell.len(), self.region.len());
        cells(&self.region, cell).map(move |(index, bounds)| {
            let part = overlap(&bounds, &self.region).expect("the region touches the cell");
            // SAFETY: cells do not overlap, and `self` is given up.
            (index, unsafe { self.part(part) })
        })
    }

    /// Takes away the part of the view that lies before `end` on an axis.
    pub fn split_off_front(&mut self, axis: usize, end: u64) -> Self {
        let (mut front, mut back) = (self.region.clone(), self.region.clone());
        (front[axis].end, back[axis].start) = (end, end);
        // SAFETY: the two do not overlap, and `self` is given up for the second.
        unsafe {
            let (front, back) = (self.part(front), self.part(back));
            *self = back;
            front
        }
    }

    /// The same elements, as a box of an array that starts at `origin` on an axis.
    pub fn counted_from(mut self, axis: usize, origin: u64) -> Self {
        let range = &mut self.region[axis];
        assert!(origin <= range.start, "the view lies within that array");
        *range = range.start - origin..range.end - origin;
        self
    }

    pub fn without_first_axis(mut self) -> Self {
        assert_eq!(self.region.remove(0).count(), 1, "the axis has one element");
        self.strides.remove(0);
        self
    }

    /// The first `itemsize` bytes of each element.
    pub fn narrowed(&mut self, itemsize: u64) -> View<'_> {
        assert!(itemsize <= self.itemsize(), "an element lies within its place");
        View { region: self.region.clone(), itemsize: itemsize as usize, strides: self.strides.clone(), ..*self }
    }

    /// Visits all the elements, as many at a time as lie together.
    pub fn try_for_each_run<E>(&mut self, mut visit: impl FnMut(&mut [u8]) -> Result<(), E>) -> Result<(), E> {
        let (sides, mut run) = (sides(&self.region), vec![1; self.region.len()]);
        let axes = izip!(&mut run, &sides, dense_strides(&sides, self.itemsize), &self.strides).rev();
        for (length, &side, ..) in axes.take_while(|&(_, &side, dense, &actual)| side == 1 || dense == actual) {
            *length = side.max(1) as u64;
        }
        tiles(self.region.clone(), run).try_for_each(|run| visit(self.contiguous(&run).expect("a run lies together")))
    }

    /// # Safety
    /// While the part lives, nothing else may reach its elements.
    unsafe fn part(&self, region: Region) -> Self {
        assert!(self.holds(&region), "a part lies within its view");
        let start = self.address_of(&region);
        Self { region, itemsize: self.itemsize, strides: self.strides.clone(), start, buffer: PhantomData }
    }

    /// The first element and the strides in bytes, for a library that takes those. It must keep within the region.
    pub fn as_raw_parts(&mut self) -> (*mut u8, &[usize]) {
        (self.start, &self.strides)
    }

    /// The bytes of a box, if the view holds them all, together and in C order.
    pub fn contiguous(&mut self, bounds: &[Range<u64>]) -> Option<&mut [u8]> {
        let sides = sides(bounds);
        let mut axes = izip!(&sides, dense_strides(&sides, self.itemsize), &self.strides);
        let found = self.holds(bounds) && axes.all(|(&side, dense, &actual)| side == 1 || dense == actual);
        // SAFETY: these bytes are the box's and no others, the box is within the view, and the view is borrowed.
        found.then(|| unsafe { slice::from_raw_parts_mut(self.address_of(bounds), bytes_of(bounds, self.itemsize())) })
    }

    /// Copies in what the view has in common with the dense box `bounds`, whose elements are `bytes`.
    pub fn copy_from(&mut self, bounds: &[Range<u64>], bytes: &[u8]) {
        let Some((common, strides)) = self.common(bounds, bytes) else { return };
        let (from, to) = (bytes[offset(bounds, &strides, &common)..].as_ptr(), self.address_of(&common));
        // SAFETY: the common box is within both.
        unsafe { copy_raw(&sides(&common), self.itemsize, from, &strides, to, &self.strides) }
    }

    /// Builds the dense box `bounds` in `bytes`, with the element `padding` wherever it passes the view.
    pub fn copy_to(&self, bounds: &[Range<u64>], bytes: &mut [u8], padding: &[u8]) {
        if !self.holds(bounds) {
            repeat(padding, bytes);
        }
        let Some((common, strides)) = self.common(bounds, bytes) else { return };
        let (from, to) = (self.address_of(&common), bytes[offset(bounds, &strides, &common)..].as_mut_ptr());
        // SAFETY: the common box is within both.
        unsafe { copy_raw(&sides(&common), self.itemsize, from, &self.strides, to, &strides) }
    }

    pub fn fill(&mut self, element: &[u8]) {
        assert_eq!(element.len(), self.itemsize);
        if volume(&self.region) > 0 {
            let (sides, repeated) = (sides(&self.region), vec![0; self.region.len()]);
            // SAFETY: this writes the view's own elements, and with strides of 0 it reads only `element`.
            unsafe { copy_raw(&sides, self.itemsize, element.as_ptr(), &repeated, self.start, &self.strides) }
        }
    }

    pub fn holds(&self, bounds: &[Range<u64>]) -> bool {
        assert_eq!(bounds.len(), self.region.len());
        izip!(bounds, &self.region).all(|(inner, outer)| outer.start <= inner.start && inner.end <= outer.end)
    }

    fn address_of(&self, bounds: &[Range<u64>]) -> *mut u8 {
        self.start.wrapping_add(offset(&self.region, &self.strides, bounds))
    }

    /// The overlap with a dense box, and that box's strides.
    fn common(&self, bounds: &[Range<u64>], bytes: &[u8]) -> Option<(Region, Vec<usize>)> {
        assert_eq!((bounds.len(), bytes.len()), (self.region.len(), bytes_of(bounds, self.itemsize())));
        Some((overlap(bounds, &self.region)?, dense_strides(&sides(bounds), self.itemsize)))
    }
}

/// Panics rather than wrap around, since the checks of bounds rest on it.
fn bytes_of(region: &[Range<u64>], itemsize: u64) -> usize {
    let bytes = region.iter().try_fold(itemsize, |bytes, range| bytes.checked_mul(range.end.checked_sub(range.start)?));
    bytes.and_then(|bytes| bytes.try_into().ok()).expect("the box fits in memory")
}

pub(super) fn sides(region: &[Range<u64>]) -> Vec<usize> {
    region.iter().map(|range| (range.end - range.start) as usize).collect()
}

/// The byte at which the box `inner` starts within `outer`.
pub(super) fn offset(outer: &[Range<u64>], strides: &[usize], inner: &[Range<u64>]) -> usize {
    izip!(outer, strides, inner).map(|(outer, stride, inner)| (inner.start - outer.start) as usize * stride).sum()
}

/// Fills `bytes` with copies of an element, doubling the filled part each time.
fn repeat(element: &[u8], bytes: &mut [u8]) {
    bytes[..element.len()].copy_from_slice(element);
    let mut filled = element.len();
    while filled < bytes.len() {
        bytes.copy_within(..filled.min(bytes.len() - filled), filled);
        filled *= 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REGION: [Range<u64>; 2] = [1..4, 3..7];

    #[test]
    fn cells_share_out_every_element_once() {
        let mut buffer = [0; 13];
        for (index, mut cell) in View::new(&mut buffer, &REGION, 1).into_cells(vec![2, 5]) {
            cell.fill(&[(10 * index[0] + index[1] + 1) as u8]);
        }
        assert_eq!(buffer, [1, 1, 2, 2, 11, 11, 12, 12, 11, 11, 12, 12, 0]);
    }

    #[test]
    fn a_part_reaches_none_of_its_neighbours() {
        let mut buffer = [0; 12];
        let mut left = View::new(&mut buffer, &REGION, 1).into_tiles(vec![3, 2]).next().unwrap();
        assert!(left.contiguous(&[1..3, 3..5]).is_none() && left.contiguous(&[1..2, 3..6]).is_none());
        left.permuted(&[1, 0]).copy_from(&[3..7, 1..4], &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
        assert_eq!(buffer, [1, 4, 0, 0, 2, 5, 0, 0, 3, 6, 0, 0]);
    }

    #[test]
    #[should_panic(expected = "overflows its buffer")]
    fn a_region_must_fit_its_buffer() {
        View::new(&mut [0; 23], &REGION, 2);
    }

    #[test]
    #[should_panic(expected = "each axis once")]
    fn no_axis_may_stand_for_two() {
        View::new(&mut [0; 12], &REGION, 1).permuted(&[0, 0]);
    }
}
