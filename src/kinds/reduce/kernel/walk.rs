//! Takes the elements of a buffer to their bins.
//!
//! The results are cut into *segments* along the last axis. Each thread has whole segments, and goes through all the
//! rows of one before the next, so that its accumulators stay in the cache.

use std::ops::Range;

use itertools::izip;

use super::{
    super::bins::{Axis, Binning},
    PIECE,
    convert::{Conversions, Value},
};
use crate::arrays::Region;

/// Fewer elements than this are not worth handing to another thread.
const LEAST_SHARE: u64 = 1 << 15;
/// So that a thread which the disk's threads hold up does not keep the rest waiting.
const SHARES_PER_THREAD: u64 = 4;
/// How far ahead the rows of a segment are asked of the memory.
const PREFETCH_BYTES: usize = 2048;
const CACHE_LINE: usize = 64;

pub struct Walk<'a> {
    axes: &'a [Axis],
    bytes: &'a [u8],
    itemsize: usize,
    /// The box that the bytes are, and the box of results that they go into.
    region: &'a Region,
    tile: &'a Region,
    /// The results within the tile that the region may have elements for.
    touched: Region,
}

/// Neighbouring results along the last axis.
pub struct Segment {
    /// The bin on each other axis.
    outer: Vec<u64>,
    pub bins: Range<u64>,
}

/// How a walk is cut into segments, and those into the shares of threads.
struct Cut {
    length: u64,
    per_row: u64,
    per_share: u64,
    /// The bytes that each result has in the tile's buffer.
    width: usize,
}

impl<'a> Walk<'a> {
    pub fn new(binning: &'a Binning, bytes: &'a [u8], itemsize: u64, region: &'a Region, tile: &'a Region) -> Self {
        let touched =
            izip!(binning.bins_of(region), tile).map(|(own, tile)| own.start.max(tile.start)..own.end.min(tile.end));
        Self { axes: &binning.0, bytes, itemsize: itemsize as usize, region, tile, touched: touched.collect() }
    }

    /// Visits, on all threads, segments of at most `longest` results, each with its bytes of the tile's buffer.
    /// `start` makes what a thread needs for its share.
    pub fn for_each_segment<S>(
        &self,
        (buffer, width): (&mut [u8], usize),
        longest: usize,
        start: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, &Segment, &mut [u8]) + Sync,
    ) {
        if self.touched.iter().any(Range::is_empty) {
            return;
        }
        let results: u64 = self.touched.iter().map(length).product();
        let elements: u64 = self.region.iter().map(length).product();
        let shares = (elements / LEAST_SHARE).clamp(1, SHARES_PER_THREAD * rayon::current_num_threads() as u64);
        let row = length(&self.touched[self.last()]);
        let per_row = row.div_ceil(results.div_ceil(shares).min(longest as u64));
        let length = row.div_ceil(per_row);
        let per_row = row.div_ceil(length);
        let segments = results / row * per_row;
        let cut = Cut { length, per_row, per_share: segments.div_ceil(shares), width };
        self.share_out(&cut, 0..segments, (buffer, 0), &|segments, (buffer, first)| {
            let (mut own, mut segment) = (start(), self.blank_segment());
            for index in segments {
                let at = self.locate(&cut, index, &mut segment) - first;
                visit(&mut own, &segment, &mut buffer[at..][..self::length(&segment.bins) as usize * width]);
            }
        });
    }

    /// Halves the segments, and with them a part of the buffer, which is given with the byte at which it starts.
    fn share_out(
        &self,
        cut: &Cut,
        segments: Range<u64>,
        (buffer, first): Part,
        work: &(dyn Fn(Range<u64>, Part) + Sync),
    ) {
        if length(&segments) <= cut.per_share {
            return work(segments, (buffer, first));
        }
        let middle = segments.start.midpoint(segments.end);
        let at = self.locate(cut, middle, &mut self.blank_segment());
        let (near, far) = buffer.split_at_mut(at - first);
        rayon::join(
            || self.share_out(cut, segments.start..middle, (near, first), work),
            || self.share_out(cut, middle..segments.end, (far, at), work),
        );
    }

    fn last(&self) -> usize {
        self.axes.len() - 1
    }

    fn blank_segment(&self) -> Segment {
        Segment { outer: vec![0; self.last()], bins: 0..0 }
    }

    /// Finds the segment with this number, and returns the byte of the tile's buffer at which it starts.
    fn locate(&self, cut: &Cut, index: u64, segment: &mut Segment) -> usize {
        let last = self.last();
        let start = self.touched[last].start + index % cut.per_row * cut.length;
        segment.bins = start..self.touched[last].end.min(start + cut.length);
        let (mut rest, mut offset, mut stride) =
            (index / cut.per_row, start - self.tile[last].start, length(&self.tile[last]));
        for (bin, touched, tile) in izip!(&mut segment.outer, &self.touched[..last], &self.tile[..last]).rev() {
            *bin = touched.start + rest % length(touched);
            rest /= length(touched);
            offset += (*bin - tile.start) * stride;
            stride *= length(tile);
        }
        offset as usize * cut.width
    }

    /// Decodes all that the buffer has for a segment into `values`, a piece of a row at a time, and visits each piece.
    pub fn for_each_piece<V: Value>(
        &self,
        segment: &Segment,
        conversions: &Conversions<V>,
        values: &mut [V; PIECE],
        mut visit: impl FnMut(Piece<V>),
    ) {
        let (axis, held) = (&self.axes[self.last()], &self.region[self.last()]);
        let span = axis.span(&segment.bins);
        let columns = span.start.max(held.start)..span.end.min(held.end);
        let row_bytes = PIECE.min(columns.end.saturating_sub(columns.start) as usize) * self.itemsize;
        let (rows_ahead, mut previous) = (PREFETCH_BYTES.div_ceil(row_bytes.max(CACHE_LINE)) as u64, None);
        self.for_each_row(&segment.outer, 0, [0, 0], &mut |[in_buffer, in_array]| {
            // Rows lie far apart, mostly at even steps, which the processor does not foresee.
            if let Some(previous) = previous.replace(in_buffer) {
                let row = in_buffer + (in_buffer - previous) * rows_ahead;
                let start = (row * length(held) + columns.start - held.start) as usize * self.itemsize;
                prefetch(self.bytes.get(start..start + row_bytes).unwrap_or_default());
            }
            for column in columns.clone().step_by(PIECE) {
                let values = &mut values[..PIECE.min((columns.end - column) as usize)];
                let element = in_buffer * length(held) + column - held.start;
                (conversions.decode)(&self.bytes[element as usize * self.itemsize..], values);
                visit(Piece {
                    axis,
                    first_bin: segment.bins.start,
                    column,
                    position: in_array * axis.extent + column,
                    values,
                });
            }
        });
    }

    /// Visits the rows of these bins, each by its number in the buffer and in the whole array.
    fn for_each_row(&self, bins: &[u64], axis: usize, row: [u64; 2], visit: &mut impl FnMut([u64; 2])) {
        let Some(&bin) = bins.get(axis) else { return visit(row) };
        let (own, held) = (&self.axes[axis], &self.region[axis]);
        for index in own.members(bin, held) {
            let row = [row[0] * length(held) + index - held.start, row[1] * own.extent + index];
            self.for_each_row(bins, axis + 1, row, visit);
        }
    }
}

type Part<'a> = (&'a mut [u8], usize);

/// Neighbouring values of one row.
pub struct Piece<'a, V> {
    axis: &'a Axis,
    /// The first bin of the segment.
    first_bin: u64,
    /// Where the first value is in its row, and in the whole array in C order.
    column: u64,
    position: u64,
    values: &'a [V],
}

impl<V> Piece<'_, V> {
    /// Calls `add` with the state of each of the segment's bins, some values that belong there, and the position of the
    /// first. The two commonest windows have loops of their own, which the compiler turns into vector code.
    #[inline(always)]
    pub fn spread<S>(&self, states: &mut [S], mut add: impl FnMut(&mut S, &[V], u64)) {
        if let Some(groups) = &self.axis.groups {
            for (value, &bin, position) in
                izip!(self.values.chunks(1), &groups.bin_of[self.column as usize..], self.position..)
            {
                if let Some(state) =
                    u64::from(bin).checked_sub(self.first_bin).and_then(|bin| states.get_mut(bin as usize))
                {
                    add(state, value, position);
                }
            }
            return;
        }
        let side = self.axis.widest;
        if side == 1 {
            return spread_windows(
                &mut states[(self.column - self.first_bin) as usize..],
                self.values,
                1,
                self.position,
                add,
            );
        }
        let mut states = &mut states[(self.column / side - self.first_bin) as usize..];
        let (head, rest) =
            self.values.split_at(self.values.len().min((self.column.next_multiple_of(side) - self.column) as usize));
        if !head.is_empty() {
            add(&mut states[0], head, self.position);
            states = &mut states[1..];
        }
        match (side, self.position + head.len() as u64) {
            (2, position) => spread_windows(states, rest, 2, position, add),
            (_, position) => spread_windows(states, rest, side as usize, position, add),
        }
    }
}

/// `values` start with a window.
#[inline(always)]
fn spread_windows<S, V>(
    states: &mut [S],
    values: &[V],
    side: usize,
    position: u64,
    mut add: impl FnMut(&mut S, &[V], u64),
) {
    let windows = values.chunks_exact(side);
    let (whole, rest) = (windows.len(), windows.remainder());
    for (index, (state, window)) in states.iter_mut().zip(windows).enumerate() {
        add(state, window, position + (index * side) as u64);
    }
    if !rest.is_empty() {
        add(&mut states[whole], rest, position + (whole * side) as u64);
    }
}

fn prefetch(bytes: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    for line in bytes.chunks(CACHE_LINE) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, and it changes no memory.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast()) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = bytes;
}

fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}
