//! What the best scheme is compared with.

use itertools::Itertools;

use super::{
    super::{problem::Problem, program::Value},
    Model,
    cuts::with_halos,
};
use crate::{
    arrays::{
        Layout,
        model::{Cuts, Load, Parts, Rounds, Traffic, picos},
        steps::Store,
    },
    base::{
        exact::{Picos, seconds},
        metrics::Metrics,
    },
};

/// The size of the blocks in which the usual way takes a flat array.
const BLOCK_BYTES: f64 = (128 << 20) as f64;

pub fn baselines(problem: &Problem) -> Metrics {
    let model = Model::new(problem, 0..problem.program.nodes.len());
    let per_chunk = if problem.is_empty() { 0 } else { per_chunk(&model) };
    Metrics::default().with("floor", seconds(floor(&model))).with("per-chunk", seconds(per_chunk))
}

/// The storage's time to read each field that is needed once, and to write the output once.
fn floor(model: &Model) -> Picos {
    let whole = |store| model.layout(store).whole().into_iter().map(Cuts::one).collect_vec();
    let fields = (0..model.problem.fields.len())
        .filter(|&field| model.segment.sources.iter().any(|source| source.value == Value::Field(field)));
    let reads: Traffic = fields.map(Store::Input).map(|store| model.read(store, &whole(store))).sum();
    model
        .costs
        .prices
        .storage(&(reads + model.costs.write(Store::Output, model.layout(Store::Output), &whole(Store::Output))))
}

/// The usual way: a pass for each step, in which every chunk is computed from itself and its neighbours,
/// with the disk and all the cores at work together. Between steps a field is kept as the output is.
fn per_chunk(model: &Model) -> Picos {
    let Model { problem, segment, costs, least_cost, .. } = model;
    let (shape, program, output) = (&problem.shape, &problem.program, Store::Output);
    let grain = |store| {
        model
            .layout(store)
            .chunks
            .as_ref()
            .map(|_| (0..shape.len()).map(|axis| problem.grain(store, axis)).collect_vec())
    };
    let kept = Layout { shape: shape.clone(), chunks: grain(output), shards: None, ..model.layout(output).clone() };
    let block = grain(Store::Input(problem.main_field)).or_else(|| grain(output)).unwrap_or_else(|| {
        let side = (BLOCK_BYTES / problem.itemsize() as f64).powf(1.0 / shape.len() as f64);
        vec![(side + 1e-6) as u64; shape.len()]
    });
    let tiles =
        shape.iter().zip(kept.chunks.as_ref().unwrap_or(&block)).map(|(&length, &side)| Cuts::tiles(length, side));
    let written = program.outputs.iter().chain(program.carried.iter().flatten()).unique().count() as u128;
    let writes = costs.write(output, &kept, &tiles.collect_vec()) * written;

    let price = least_cost.stages.iter().sum::<u128>() + least_cost.moved * (segment.sources.len() as u128 + written);
    let kernel = picos(price.saturating_mul(kept.elements().into()), least_cost.per_second);
    let pass = |is_first: bool| {
        let reads = segment.sources.iter().map(|source| {
            let Value::Field(field) = source.value else { unreachable!("a whole step reads only fields") };
            let cut = |(axis, &length): (usize, &u64)| match problem.is_broadcast(Store::Input(field), axis) {
                true => Cuts::one(0..1),
                false => {
                    with_halos(length, block[axis].min(length), source.halo[axis].min(length), problem.wraps(axis))
                }
            };
            let cuts = shape.iter().enumerate().map(cut).collect_vec();
            match program.carried[field] {
                Some(_) if !is_first => costs.read(output, &kept, &cuts),
                _ => model.read(Store::Input(field), &cuts),
            }
        });
        let load = Load { traffic: reads.sum::<Traffic>() + writes, filling: kernel, ..Load::default() };
        let blocks = Parts::tiling(shape, &block);
        costs.prices.pass(&load, &Rounds::new(2 * problem.job.cores(), blocks, blocks))
    };
    costs.run(pass(true).saturating_add(pass(false).saturating_mul((problem.steps - 1).into())))
}
