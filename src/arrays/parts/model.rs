//! The solver's estimate of a stage in parts: each part takes its share of the scheme's time, and a little more.

use itertools::izip;

use super::{Grid, replay::PART_PICOS};
use crate::base::exact::PICOS_PER_SECOND;

pub const PART_SECONDS: f64 = PART_PICOS as f64 / PICOS_PER_SECOND as f64;

/// Its times are in seconds.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub parts: f64,
    pub longest_part: f64,
    /// Of all the parts together.
    pub work: f64,
    /// How many times over the parts read what the uncut stage reads.
    pub rereading: f64,
}

/// Shares a scheme's time among its stages, by their sizes.
pub fn stage_seconds(grids: &[Grid], seconds: f64) -> Vec<f64> {
    let size = |grid: &Grid| grid.shape.iter().map(|&length| length.max(1) as f64).product::<f64>();
    let all: f64 = grids.iter().map(size).sum();
    grids.iter().map(|grid| seconds * size(grid) / all).collect()
}

impl Estimate {
    /// For a stage that takes `seconds` uncut.
    pub fn new(grid: &Grid, sides: &[u64], seconds: f64) -> Self {
        let (mut share, mut rereading, mut parts) = (1.0, 1.0, grid.boxes(sides) as f64);
        for (&length, &side, &repeated) in izip!(&grid.shape, sides, &grid.repeated).filter(|(length, side, _)| side < length) {
            let cuts = (length.div_ceil(side) - 1) as f64;
            share *= ((side + repeated) as f64 / length as f64).min(1.0);
            rereading *= 1.0 + cuts * repeated as f64 / length as f64;
        }
        if grid.is_triangular {
            parts = (parts + parts.sqrt()) / 2.0;
            share = (2.0 * share).min(1.0);
        }
        // Each further part has a first read and a last write that overlap nothing.
        let filling = if parts > 1.0 { seconds / grid.blocks.max(1) as f64 / 2.0 } else { 0.0 };
        Self {
            parts,
            longest_part: seconds * share + filling + PART_SECONDS,
            work: seconds * rereading + parts * (filling + PART_SECONDS),
            rereading,
        }
    }

    /// The lesser of two bounds on handing the parts out in order.
    pub fn time(&self, workers: f64) -> f64 {
        let in_rounds = (self.parts / workers).ceil() * self.longest_part;
        in_rounds.min((self.work + (workers - 1.0) * self.longest_part) / workers)
    }
}
