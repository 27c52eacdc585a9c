//! The solver's estimate of a stage in parts: each part takes its share of the scheme's time, and a little more.

use itertools::izip;

use super::{Grid, replay::PART_PICOS};
use crate::{
    arrays::{ArrayJob, OBJECTIVE, per_second},
    base::{exact::PICOS_PER_SECOND, metrics::Claim},
};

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

pub fn claimed_seconds(claim: &Claim) -> f64 {
    claim.metrics.approx(OBJECTIVE.metric).expect("a claim holds its objective")
}

/// How long a scheme's bytes take the storage that the workers share.
pub fn shared_seconds(job: &ArrayJob, claim: &Claim) -> f64 {
    let Some(shared) = &job.machine.shared else { return 0.0 };
    let claimed = |metric| claim.metrics.approx(metric).unwrap_or(0.0);
    // Scratch is never compressed.
    let stored = |bytes: f64, of_arrays: f64| {
        let of_arrays = of_arrays.min(bytes);
        bytes - of_arrays + job.shrunk_bytes(of_arrays as u128) as f64
    };
    let inputs = job.inputs.iter().map(|input| input.layout.bytes() as f64).sum();
    let outputs = job.output.arrays().iter().map(|array| array.bytes() as f64).sum();
    stored(claimed("bytes_read"), inputs) / per_second(&shared.read) as f64
        + stored(claimed("bytes_written"), outputs) / per_second(&shared.write) as f64
}

/// Shares a scheme's time among its stages, by their sizes.
pub fn stage_seconds(grids: &[Grid], seconds: f64) -> Vec<f64> {
    let all: f64 = grids.iter().map(|grid| grid.size).sum();
    grids.iter().map(|grid| seconds * grid.size / all).collect()
}

impl Estimate {
    /// For a stage that takes `seconds` uncut.
    pub fn new(grid: &Grid, sides: &[u64], seconds: f64) -> Self {
        let (mut share, mut rereading, mut parts) = (1.0, 1.0, grid.boxes(sides) as f64);
        for (&length, &side, &repeated) in
            izip!(&grid.shape, sides, &grid.repeated).filter(|(length, side, _)| side < length)
        {
            let cuts = (length.div_ceil(side) - 1) as f64;
            share *= ((side + repeated) as f64 / length as f64).min(1.0);
            rereading *= 1.0 + cuts * repeated as f64 / length as f64;
        }
        if grid.is_triangular {
            parts = (parts + parts.sqrt()) / 2.0;
            share = (2.0 * share).min(1.0);
        }
        // Each part has a first read and a last write that overlap nothing. With one block, the scheme had no overlap.
        let block_share = 1.0 / grid.blocks.max(1) as f64;
        let filling = if parts > 1.0 { seconds * block_share.min(share) * (1.0 - block_share) / 2.0 } else { 0.0 };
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
