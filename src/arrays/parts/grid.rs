//! Where one stage of a scheme may be cut, and what each part then owns.

use itertools::izip;
use num_integer::Integer;

use crate::arrays::{Region, tiles};

/// A stage works through a box of this shape. Its parts tile that box, and are numbered in C order.
#[derive(Clone, Debug)]
pub struct Grid {
    pub shape: Vec<u64>,
    /// A part's side is a multiple of this, or the whole axis.
    pub unit: Vec<u64>,
    /// For each axis, about how much a cut makes the stage do twice, as a length.
    pub repeated: Vec<u64>,
    /// About how many blocks or slabs follow one another. A part cannot overlap its first and last with anything.
    pub blocks: u128,
    /// Its share of the scheme's time is in proportion to this.
    pub size: f64,
    /// Whether parts below the diagonal are left out, since the others write their mirror images.
    pub is_triangular: bool,
    pub scratch: Vec<ScratchUse>,
}

/// A scratch file that a stage writes. Each part writes a box of it, which is its *piece*.
#[derive(Clone, Debug)]
pub struct ScratchUse {
    pub file: usize,
    pub shape: Vec<u64>,
    /// How much of each axis of the stage makes one index of the file. Any further axes are whole in every piece.
    pub divisors: Vec<u64>,
    /// Whether a part reads its own piece back, and no other part reads it.
    pub is_private: bool,
}

impl Grid {
    /// A stage that takes one block after another.
    pub fn of_blocks(shape: &[u64], block: &[u64]) -> Self {
        let unit: Vec<u64> = izip!(block, shape).map(|(&side, &length)| side.min(length).max(1)).collect();
        Self {
            blocks: izip!(shape, &unit).map(|(&length, &side)| u128::from(length.div_ceil(side))).product(),
            shape: shape.into(),
            unit,
            repeated: vec![0; shape.len()],
            size: shape.iter().map(|&length| length.max(1) as f64).product(),
            is_triangular: false,
            scratch: Vec::new(),
        }
    }

    /// Forbids any cut through a box of this size.
    pub fn keep_whole(&mut self, sides: &[u64]) {
        for (unit, &side, &length) in izip!(&mut self.unit, sides, &self.shape) {
            *unit = (*unit / Integer::gcd(&*unit, &side)).saturating_mul(side).min(length).max(1);
        }
    }

    /// The regions of the parts, in order. A stage with nothing to do still has one.
    pub fn regions(&self, sides: &[u64]) -> impl Iterator<Item = Region> + use<> {
        let whole: Region = self.shape.iter().map(|&length| 0..length).collect();
        let (idle, is_triangular) = (self.shape.contains(&0).then(|| whole.clone()), self.is_triangular);
        let has_work = move |region: &Region| !is_triangular || region[0].start < region[1].end;
        tiles(whole, sides.into()).filter(has_work).chain(idle)
    }

    /// How many boxes with these sides tile the stage, which is at least as many as it has parts.
    pub fn boxes(&self, sides: &[u64]) -> u64 {
        let counts = izip!(&self.shape, sides).map(|(&length, &side)| length.div_ceil(side));
        counts.fold(1, u64::saturating_mul).max(1)
    }
}

impl ScratchUse {
    /// The sides of the pieces, when the parts have these.
    pub fn piece_sides(&self, grid: &Grid, sides: &[u64]) -> Vec<u64> {
        let mut piece: Vec<u64> = self.shape.iter().map(|&length| length.max(1)).collect();
        for (piece, &side, &length, divisor) in izip!(&mut piece, sides, &grid.shape, &self.divisors) {
            if side < length {
                *piece = side.div_ceil(*divisor);
            }
        }
        piece
    }

    /// The piece of the part with this region. It may be empty.
    pub fn piece(&self, grid: &Grid, region: &Region) -> Region {
        let mut piece: Region = self.shape.iter().map(|&length| 0..length).collect();
        for (piece, range, &length, divisor) in izip!(&mut piece, region, &grid.shape, &self.divisors) {
            let end = if range.end < length { piece.end.min(range.end / divisor) } else { piece.end };
            *piece = end.min(range.start / divisor)..end;
        }
        piece
    }
}
