//! The layout of the file between two passes.
//!
//! The file has a *row* for each block of the pass that writes it. The blocks of the pass that
//! reads it cut each such block into *cells*, and so does a grid of slices where cells would be too
//! large for one request. A row holds its block's cells one after another in C order, each of them
//! dense and in C order, and then padding. So the writer goes straight through the file, and the
//! reader takes each cell in one request.

use std::ops::Range;

use itertools::izip;

use super::problem::{Stage, Turn, smaller};
use crate::arrays::{Layout, Region};

/// Rows start on whole pages, which direct I/O writes without a copy.
const PAGE_BYTES: u64 = 4096;

#[derive(Clone, Debug)]
pub struct Scratch {
    shape: Vec<u64>,
    /// The blocks of the pass that writes the file, those of the pass that reads it, and the slices.
    pub written: Vec<u64>,
    pub read: Vec<u64>,
    pub slices: Vec<u64>,
    /// The elements of a row, with its padding.
    pub row: u64,
    /// An axis for each axis of the grid of written blocks, and a last one along the row.
    pub layout: Layout,
}

impl Scratch {
    /// The files between the passes, in order.
    pub fn between(problem: &Turn, stages: &[Stage]) -> Vec<Self> {
        stages.windows(2).map(|pair| Self::new(problem, &pair[0].block, &pair[1])).collect()
    }

    fn new(problem: &Turn, written: &[u64], reader: &Stage) -> Self {
        let row = Self::row(problem, written);
        Self {
            shape: problem.shape.clone(),
            written: written.to_vec(),
            read: reader.block.clone(),
            slices: Self::slices(problem, written, reader),
            row,
            layout: Layout::flat([problem.grid(written), vec![row]].concat(), problem.itemsize),
        }
    }

    pub fn row(problem: &Turn, written: &[u64]) -> u64 {
        let page = if PAGE_BYTES.is_multiple_of(problem.itemsize) { PAGE_BYTES / problem.itemsize } else { 1 };
        problem.volume(written).next_multiple_of(page)
    }

    pub fn slices(problem: &Turn, written: &[u64], reader: &Stage) -> Vec<u64> {
        let cell = smaller(written, &reader.block);
        problem.slices(&cell, &vec![1; cell.len()], &problem.target.order, problem.request(reader))
    }

    /// The size of the file, unless it is past the limit on arrays.
    pub fn bytes(problem: &Turn, written: &[u64]) -> Option<u64> {
        let rows = problem.grid(written).iter().product();
        Layout::flat(vec![rows, Self::row(problem, written)], problem.itemsize).checked().ok().map(|file| file.bytes())
    }

    /// The part of an axis that the row with this index holds.
    pub fn span(&self, axis: usize, index: u64) -> Range<u64> {
        index * self.written[axis]..self.shape[axis].min((index + 1) * self.written[axis])
    }

    /// The cell of a written block in which an element of its row lies, and how far into the cell.
    /// There is none in the padding.
    pub fn cell_at(&self, block: &[Range<u64>], mut offset: u64) -> Option<(Region, u64)> {
        // Along each axis in turn, `extent` elements of the row remain to choose from.
        let mut extent: u64 = block.iter().map(|range| range.end - range.start).product();
        if offset >= extent {
            return None;
        }
        let narrow = |(range, &read, &slice): (&Range<u64>, &u64, &u64)| {
            let layer = extent / (range.end - range.start);
            let at = range.start + offset / layer;
            let (read_start, slice_start) = (at - at % read, at - at % slice);
            let cell =
                range.start.max(read_start).max(slice_start)..range.end.min(read_start + read).min(slice_start + slice);
            offset -= (cell.start - range.start) * layer;
            extent = (cell.end - cell.start) * layer;
            cell
        };
        let cell = izip!(block, &self.read, &self.slices).map(narrow).collect();
        Some((cell, offset))
    }
}
