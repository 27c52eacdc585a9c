//! The shared layer, tried with the simplest job: a copy, box by box.

mod changes;
mod counts;
mod damage;
mod files;
mod outputs;
mod simulation;

use std::{fs, path::Path};

use super::{
    steps::{Pass, Step, Store},
    *,
};
use crate::{
    base::{budget::Budget, error::Result, metrics::Metrics},
    input::Document,
    kind::{Execution, RunOptions},
};

/// A part of a machine, for times that are worked out by hand.
pub const NO_OVERHEAD: &str = "overhead: {start: 0, page: 0, step: 0, handover: 0, sync: 0}";

/// What a replay counted, less what no solver claims.
pub fn claimable(counted: &Metrics) -> Metrics {
    let others = counted.iter().filter(|&(name, _)| name != replay::SIMULATED);
    others.fold(Metrics::default(), |all, (name, value)| all.with(name, value.clone()))
}

/// Reads `input`, the output's fields, `memory`, `compression_ratio` and `machine`.
fn job(problem: &serde_json::Value) -> Result<ArrayJob> {
    job_of(&Document::from_text("problem", &problem.to_string())?)
}

fn job_of(document: &Document) -> Result<ArrayJob> {
    let input = Array::read(document, "input", &document.field("input")?)?;
    let (fields, shape, dtype) = (&OutputFields::read(document)?, input.layout.shape.clone(), input.dtype.clone());
    let wanted = TargetSpec { fields, shape, dtype, like: &input, axes: None, values: Values::Copied };
    let output = Target::plan(document, wanted)?;
    ArrayJob::read(document, vec![input], output, document.field("memory")?, document.field("compression_ratio")?)
}

fn between(input: &Path, output: &Path) -> Result<ArrayJob> {
    job(&serde_json::json!({"input": input, "output": output, "memory": "1 GiB"}))
}

/// A pass for each pair of neighbours in `route`.
fn copy_steps(job: &ArrayJob, route: &[Store], tile: &[u64]) -> Vec<Step<()>> {
    let layout = &job.output.layout;
    let mut steps = Vec::new();
    for hop in route.windows(2) {
        let buffers = vec![tile.iter().product::<u64>() * layout.itemsize; 3];
        steps.push(Step::Pass(Pass { buffers, private: 0, overlapped: true }));
        for (region, buffer) in tiles(layout.whole(), tile.into()).zip((0..3).cycle()) {
            steps.push(Step::Read { from: hop[0], region: region.clone(), buffer });
            steps.push(Step::Compute { task: (), buffers: vec![buffer] });
            steps.push(Step::Write { buffer, to: hop[1], region });
        }
    }
    steps
}

const DIRECT: [Store; 2] = [Store::Input(0), Store::Output];

fn copy_with(
    job: &ArrayJob,
    force: bool,
    budget: &Budget,
    kernel: impl Fn() -> Result<()> + Sync,
) -> Result<Execution> {
    let layout = &job.output.layout;
    let tile = layout.chunks.clone().unwrap_or_else(|| layout.shape.iter().map(|length| length / 2 + 1).collect());
    let steps = || copy_steps(job, &DIRECT, &tile).into_iter();
    execute::run(
        job,
        &[],
        steps,
        |(), _| kernel(),
        execute::Run::Whole(&RunOptions { force, ..RunOptions::default() }),
        budget,
    )
}

fn copy(input: &Path, output: &Path) -> Result<Execution> {
    copy_with(&between(input, output)?, false, &Budget::default(), || Ok(()))
}

fn npy_bytes(header: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{header:117}\n");
    [&b"\x93NUMPY\x01\x00"[..], &(header.len() as u16).to_le_bytes(), header.as_bytes(), data].concat()
}

/// Writes random `uint32`, and returns their bytes.
fn random_npy(path: &Path, shape: &[u64]) -> Vec<u8> {
    let mut data = vec![0; 4 * shape.iter().product::<u64>() as usize];
    fastrand::Rng::with_seed(data.len() as u64).fill(&mut data);
    fs::write(path, npy_bytes(&format!("{{'descr': '<u4', 'fortran_order': False, 'shape': {shape:?}}}"), &data))
        .unwrap();
    data
}
