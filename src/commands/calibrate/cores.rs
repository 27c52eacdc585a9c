//! The rates of one core, measured while every core does the same.

use std::{
    hint::black_box,
    thread,
    time::{Duration, Instant},
};

use super::median;
use crate::{
    arrays::copy_box,
    base::{error::Result, threads},
};

const ROUNDS: usize = 2;
const ROUND: Duration = Duration::from_millis(400);
/// A square of float64 with this side is larger than a core's share of the cache.
const SIDE: usize = 1536;
const CHUNK_VALUES: usize = 1 << 19;

/// The mean of the cores' rates, in the better round: a disturbance only ever slows one down.
pub fn on_each_of(cores: usize, rate: fn() -> f64) -> Result<f64> {
    // Each core is a pool of its own, so that a kernel which would spread over its pool stays on one thread.
    let alone = || Ok(threads::pool(1)?.install(rate));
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

fn bytes_a_second(bytes: usize, mut work: impl FnMut()) -> f64 {
    let (started, mut rates) = (Instant::now(), Vec::new());
    while rates.is_empty() || started.elapsed() < ROUND {
        let began = Instant::now();
        work();
        rates.push(bytes as f64 / began.elapsed().as_secs_f64());
    }
    median(rates)
}

pub fn copy_rate() -> f64 {
    let (from, mut to) = (vec![1; SIDE * SIDE * 8], vec![2; SIDE * SIDE * 8]);
    bytes_a_second(from.len(), || copy_box(&[SIDE; 2], 8, &from, &[SIDE * 8, 8], black_box(&mut to), &[8, SIDE * 8]))
}

/// A smooth float32 field with noise in its low bits, like most measurements.
fn chunk() -> Vec<u8> {
    let mut noise = fastrand::Rng::with_seed(0);
    (0..CHUNK_VALUES).flat_map(|i| (280.0 + 20.0 * (i as f32 / 300.0).sin() + noise.f32()).to_le_bytes()).collect()
}

/// With zstd at its default level, which is zarr-python's choice.
fn compress(chunk: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(chunk, 0).expect("compressing in memory cannot fail")
}

pub fn encode_rate() -> f64 {
    let chunk = chunk();
    bytes_a_second(chunk.len(), || drop(black_box(compress(&chunk))))
}

pub fn decode_rate() -> f64 {
    let mut chunk = chunk();
    let stored = compress(&chunk);
    bytes_a_second(chunk.len(), || {
        zstd::bulk::decompress_to_buffer(&stored, &mut chunk).expect("this was just compressed");
    })
}
