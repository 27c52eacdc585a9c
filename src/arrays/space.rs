//! Whether a run's output and scratch will fit their file systems.

use std::path::Path;

use super::{Array, ArrayJob};
use crate::{
    base::{budget::Budget, error::Result},
    storage::Place,
};

/// Refuses the outputs of `jobs` in one folder, and some bytes of scratch in another, if they would not fit.
pub fn check_space(jobs: &[&ArrayJob], output: &Path, scratch: (&Path, u128), budget: &Budget) -> Result<()> {
    let check = |bytes| Place::check_space(&[(output, bytes), scratch]);
    // Counting the inputs' chunks takes time, so that waits until it can change the answer.
    check(jobs.iter().map(|job| job.output_space()).sum())
        .or_else(|_| check(jobs.iter().map(|job| sparse_output_space(job, budget)).sum::<Result<_>>()?))
}

/// An output that leaves out empty chunks is taken to be as full as its fullest input.
fn sparse_output_space(job: &ArrayJob, budget: &Budget) -> Result<u128> {
    if job.output.layout.chunks.is_none() || job.output.fields.write_empty_chunks == Some(true) {
        return Ok(job.output_space());
    }
    let mut fullest: f64 = 0.0;
    for input in &job.inputs {
        fullest = fullest.max(share_present(input, budget)?);
    }
    Ok(if fullest < 1.0 { (job.output_space() as f64 * fullest) as u128 } else { job.output_space() })
}

/// About what share of its chunks, or shards, a Zarr array has stored. Any other array counts as full, and so does one
/// that cannot be listed, as on a web server.
fn share_present(input: &Array, budget: &Budget) -> Result<f64> {
    let Some(stored) = input.stored.as_ref().filter(|stored| stored.zarr().is_some()) else { return Ok(1.0) };
    let sides = stored.layout.file_sides();
    let possible: f64 =
        stored.layout.shape.iter().zip(sides).map(|(length, side)| length.div_ceil(side) as f64).product();
    let mut files = 0.0;
    let listed = stored.path.list(&mut |_| {
        files += 1.0;
        budget.check_interrupt()
    });
    budget.check_interrupt()?;
    Ok(if listed.is_ok() { files / possible.max(1.0) } else { 1.0 })
}
