//! A rank's block with its halos, divided into cells to track which of them hold data.

use crate::kinds::halo::{
    decomposition::{Decomposition, Region, Subdomain},
    problem::MAX_AXES,
};

/// Each axis of a frame has three parts: the low halo, the block and the high halo. A cell is a
/// choice of one part on each axis, and this is a set of the 81 cells, as bits.
#[derive(Clone, Copy)]
pub struct Cells(u128);

impl Cells {
    /// The middle cell.
    pub const BLOCK: Self = Self(1 << (3u32.pow(MAX_AXES as u32) / 2));

    pub fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

pub struct Frame {
    block: Region,
    pub whole: Region,
}

impl Frame {
    /// The block with all the points that it depends on over `steps` steps.
    pub fn new(decomposition: Decomposition, subdomain: &Subdomain, steps: u64) -> Self {
        let whole = (0..decomposition.axes.len())
            .fold(subdomain.block, |region, axis| reach(decomposition, region, axis, steps));
        Self { block: subdomain.block, whole }
    }

    /// Whether every point of a region lies in one of the `fresh` cells.
    pub fn holds(&self, fresh: Cells, region: &Region) -> bool {
        let touched = self.cells(|axis, start, end| region.start[axis].max(start) < region.end[axis].min(end));
        self.whole.contains(region) && touched.0 & !fresh.0 == 0
    }

    /// The cells that a region fills. A cell that is only partly filled is left out.
    pub fn filled_by(&self, region: &Region) -> Cells {
        self.cells(|axis, start, end| region.start[axis] <= start && end <= region.end[axis])
    }

    /// The cells whose part on every axis passes a test.
    fn cells(&self, passes: impl Fn(usize, i64, i64) -> bool) -> Cells {
        let (mut cells, mut stride) = (1, 1);
        for axis in 0..MAX_AXES {
            let cuts = [self.whole.start[axis], self.block.start[axis], self.block.end[axis], self.whole.end[axis]];
            let parts = (0..3).filter(|&part| passes(axis, cuts[part], cuts[part + 1]));
            cells = parts.fold(0, |wider, part| wider | cells << (part * stride));
            stride *= 3;
        }
        Cells(cells)
    }
}

/// A region with all that it depends on along one axis over `steps` steps.
pub fn reach(decomposition: Decomposition, region: Region, axis: usize, steps: u64) -> Region {
    let along = decomposition.axes[axis];
    if decomposition.grid[axis] == 1 {
        // The rank has the whole axis, and wraps around it by indexing.
        return region.spanning(axis, 0, along.points as i64);
    }
    let by = (steps * along.depth) as i64;
    let (start, end) = (region.start[axis] - by, region.end[axis] + by);
    if along.periodic {
        region.spanning(axis, start, end)
    } else {
        region.spanning(axis, start.max(0), end.min(along.points as i64))
    }
}
