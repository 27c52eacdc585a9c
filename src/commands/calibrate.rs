//! Measures this machine for the array kinds, with the code that a run uses, in about 20 s.
//! It also notes the cache, for `padding`.

mod cache;
mod cores;
mod disk;

use std::path::Path;

use crate::{
    base::{
        budget::{Budget, Progress},
        error::{Error, Result},
        format::number,
        threads,
    },
    input::FORMAT_VERSION,
    kinds::{matmul, stencil},
    storage::{StagedOutput, interrupted},
};

/// The share of the time that the disk takes.
const DISK_SHARE: f64 = 0.65;

/// The text of a machine file for this machine and the storage under `folder`.
pub fn calibrate(folder: &Path, budget: &Budget) -> Result<String> {
    if !folder.is_dir() {
        return Err(Error::Input(format!("{}: there is no such folder", folder.display())));
    }
    let reached = |done| {
        budget.report(Progress::Run { done });
        if budget.is_interrupted() { Err(interrupted()) } else { Ok(()) }
    };
    let disk = disk::measure(&StagedOutput::begin(folder)?, budget, |done| reached(done * DISK_SHARE))?;

    let count = threads::host_cores().min(1024);
    let kernels = [stencil::kernel_rate, matmul::kernel_rate, cores::copy_rate, cores::decode_rate, cores::encode_rate];
    let mut rates = [0.0; 5];
    for (index, kernel) in kernels.into_iter().enumerate() {
        rates[index] = cores::on_each_of(count, kernel)?;
        reached(DISK_SHARE + (1.0 - DISK_SHARE) * (index + 1) as f64 / kernels.len() as f64)?;
    }

    let [stencil, matmul, copy, decode, encode] = rates;
    let [read, write, stencil, copy, decode, encode] =
        [disk.read, disk.write, stencil, copy, decode, encode].map(|rate| number(rate / 1e6, 3));
    let [request, file] = [disk.request, disk.file].map(|seconds| number(seconds * 1e6, 3));
    let matmul = number(matmul / 1e9, 3);
    let (largest_request, in_flight) = (disk::ROW >> 20, disk::IN_FLIGHT);
    let cache = cache::describe(Path::new(cache::FIRST_PROCESSOR));
    Ok(format!(
        "version: {FORMAT_VERSION}
description: Measured by outcore calibrate
cores: {count}
disk:
  read: {read} MB/s
  write: {write} MB/s
  request: {request} us
  file: {file} us
  largest_request: {largest_request} MiB
  in_flight: {in_flight}
  latency: 0 us
core:  # one core, while all are busy
  stencil: {stencil} MB/s
  matmul: {matmul}e9
  copy: {copy} MB/s
  decode: {decode} MB/s
  encode: {encode} MB/s
  staging: {copy} MB/s
  request: 0 us
  file: 0 us
  page: 0 us
{cache}"
    ))
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
