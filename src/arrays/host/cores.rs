//! The rates of one core, measured while every core does the same.

use std::{
    hint::black_box,
    thread,
    time::{Duration, Instant},
};

use super::Effort;
use crate::{
    arrays::{Buffer, copy_box},
    base::{error::Result, threads},
    storage::PAGE,
};

const ROUNDS: usize = 2;
/// With more threads than this, each one's share of the memory would fit its cache.
const MOST_COPYING_THREADS: usize = 8;
/// The float64 values in a row of a chunk.
const ROW: usize = 64;

/// The mean of the cores' rates, in the better round: a disturbance only ever slows one down.
pub fn on_each_of(cores: usize, rate: &(dyn Fn() -> Result<f64> + Sync)) -> Result<f64> {
    // Each core is a pool of its own, so that a kernel which would spread over its pool stays on one thread.
    let alone = || threads::pool(1)?.install(rate);
    let mut best = 1f64;
    for _ in 0..ROUNDS {
        let total: Result<f64> = thread::scope(|scope| {
            let started = (0..cores).map(|_| threads::spawn(scope, alone)).collect::<Result<Vec<_>>>()?;
            started.into_iter().map(threads::join).sum()
        });
        best = best.max(total? / cores as f64);
    }
    Ok(best)
}

/// The median rate of doing some work again and again for so long.
pub fn bytes_a_second(bytes: usize, time: Duration, mut work: impl FnMut()) -> f64 {
    let (started, mut rates) = (Instant::now(), Vec::new());
    while rates.is_empty() || started.elapsed() < time {
        let began = Instant::now();
        work();
        rates.push(bytes as f64 / began.elapsed().as_secs_f64());
    }
    median(rates)
}

pub(super) fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// `copy` takes a square of float64 with some side from one buffer to another.
pub(super) fn copy_rate(effort: Effort, copy: fn(usize, &[u8], &mut [u8])) -> Result<f64> {
    let cores = threads::host_cores().min(MOST_COPYING_THREADS);
    // An odd number of rows of a chunk, so that a column does not fall into one set of the cache.
    let side = (((effort.memory as usize / cores / 16).isqrt() / ROW).saturating_sub(1) | 1) * ROW;
    on_each_of(cores, &|| {
        let (mut from, mut to) = (Buffer::new((8 * side * side) as u64)?, Buffer::new((8 * side * side) as u64)?);
        from.fill(1);
        to.fill(2);
        Ok(bytes_a_second(from.len(), effort.time_limit / 2, || copy(side, &from, black_box(&mut to))))
    })
}

pub(super) fn transposing(side: usize, from: &[u8], to: &mut [u8]) {
    copy_box(&[side; 2], 8, from, &[side * 8, 8], to, &[8, side * 8]);
}

/// Into chunks that are as tall as the square.
pub(super) fn by_rows(side: usize, from: &[u8], to: &mut [u8]) {
    for (index, chunk) in to.chunks_exact_mut(side * ROW * 8).enumerate() {
        copy_box(&[side, ROW], 8, &from[index * ROW * 8..], &[side * 8, 8], chunk, &[ROW * 8, 8]);
    }
}

/// The seconds for each page of a new buffer, when a run's two directions each touch theirs.
pub(super) fn page_time(effort: Effort) -> Result<f64> {
    let mut buffer = Buffer::new(effort.memory)?;
    let started = Instant::now();
    black_box(&mut buffer).iter_mut().step_by(PAGE).for_each(|byte| *byte = 1);
    Ok(started.elapsed().as_secs_f64() / (buffer.len() / PAGE * threads::host_cores().min(2)) as f64)
}
