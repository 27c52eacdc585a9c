//! The rates of zstd on one core, for a machine file that is not made for any one input.

use std::{hint::black_box, time::Duration};

use crate::arrays::host::cores::bytes_a_second;

const ROUND: Duration = Duration::from_millis(400);
const CHUNK_VALUES: usize = 1 << 19;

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
    bytes_a_second(chunk.len(), ROUND, || drop(black_box(compress(&chunk))))
}

pub fn decode_rate() -> f64 {
    let mut chunk = chunk();
    let stored = compress(&chunk);
    bytes_a_second(chunk.len(), ROUND, || {
        zstd::bulk::decompress_to_buffer(&stored, &mut chunk).expect("this was just compressed");
    })
}
