//! The solver's formulas: what the pass that calls the function moves, computes and holds.

use itertools::{Itertools, izip};

use super::{
    family,
    problem::{Axis, Problem, Scheme},
};
use crate::{
    arrays::{
        Boundary, footprint,
        model::{Costs, Cuts, Load, Parts, Rounds, Totals, Traffic, picos},
        per_second,
        steps::Store,
        turn::{
            Stage,
            model::{Ending, Model},
        },
    },
    base::{
        exact::{Picos, seconds},
        metrics::Metrics,
    },
};

pub fn totals(problem: &Problem, scheme: &Scheme) -> Totals {
    if scheme.passes.len() > 1 {
        return Model::ending_in(&problem.turn(), &IntoCalls(problem)).totals(&scheme.turn());
    }
    let costs = Costs::new(&problem.job);
    one_pass(problem, &costs, scheme, traffic(problem, &costs, scheme))
}

pub fn baselines(problem: &Problem) -> Metrics {
    Metrics::default().with("floor", seconds(Costs::new(&problem.job).floor()))
}

/// Depends only on the block and the rolling axis.
pub fn traffic(problem: &Problem, costs: &Costs, scheme: &Scheme) -> Traffic {
    let block = &scheme.last().block;
    let cuts = (0..block.len()).map(|axis| reads(&problem.axes[axis], block[axis], scheme.halo_read(problem, axis)));
    let cuts = cuts.collect_vec();
    let inputs = problem.job.inputs.iter().enumerate();
    let reading: Traffic = inputs.map(|(index, input)| costs.read(Store::Input(index), &input.layout, &cuts)).sum();
    reading + IntoCalls(problem).writing(costs, block)
}

pub fn one_pass(problem: &Problem, costs: &Costs, scheme: &Scheme, traffic: Traffic) -> Totals {
    let stage = scheme.last();
    let points = product(izip!(&problem.axes, &stage.block, &scheme.call).map(|(axis, &side, &call)| {
        let calls = axis.length / side * side.div_ceil(call) + (axis.length % side).div_ceil(call);
        axis.length.saturating_add(calls.saturating_mul(2 * axis.depth))
    }));
    let blocks = Parts::tiling(&problem.shape(), &stage.block);
    let load = Load {
        traffic,
        emptying: computing(problem, points),
        memory: input_bytes(problem, scheme).saturating_add(ending_bytes(problem, stage, &scheme.call)),
        ..Load::default()
    };
    costs.one_pass(&load, &Rounds::new(stage.buffers, blocks, blocks))
}

fn computing(problem: &Problem, points: u128) -> Picos {
    let job = &problem.job;
    picos(points.saturating_mul(problem.point_price()), u128::from(job.cores()) * per_second(&job.machine.core.copy))
}

/// The intervals that are read along one axis: each block with its halo, and what wraps around from the far end.
fn reads(axis: &Axis, side: u64, halo: u64) -> Cuts {
    let (length, count) = (axis.length, axis.length.div_ceil(side));
    let first_inner = halo.div_ceil(side).min(count);
    let past_inner = (length.saturating_sub(halo) / side).max(first_inner);
    let inner = (first_inner * side).saturating_sub(halo);
    let mut cuts = Cuts::default().and(inner, side + 2 * halo, side, past_inner - first_inner);
    for index in (0..first_inner).chain(past_inner..count) {
        let (start, end) = (index * side, length.min((index + 1) * side));
        let (before, after) = (halo.saturating_sub(start), (end + halo).saturating_sub(length));
        cuts = cuts.and(start + before - halo, end - start + 2 * halo - before - after, 0, 1);
        if axis.boundary == Boundary::Wrap && before.min(after) == 0 {
            cuts = cuts.and(length - before, before, 0, 1).and(0, after, 0, 1);
        }
    }
    cuts
}

/// A rolling block keeps its two neighbours too. What wraps around has buffers of its own.
fn input_bytes(problem: &Problem, scheme: &Scheme) -> u128 {
    let stage = scheme.last();
    let sides = izip!(0.., &problem.axes, &stage.block).map(|(index, axis, &side)| {
        let halo = scheme.halo_read(problem, index);
        let wraps = axis.boundary == Boundary::Wrap && halo > 0 && side < axis.length;
        [side + 2 * halo].into_iter().chain(wraps.then_some(halo)).map(|side| side.min(axis.length)).collect_vec()
    });
    let room_for = |sides: Vec<u64>| -> u128 {
        let points = product(sides);
        problem.job.inputs.iter().map(|input| footprint(points * u128::from(input.layout.itemsize))).sum()
    };
    let sets = stage.buffers + if scheme.rolling.is_some() { 2 } else { 0 };
    u128::from(sets) * sides.multi_cartesian_product().map(room_for).sum::<u128>()
}

/// The results, and the calls that run at once.
fn ending_bytes(problem: &Problem, stage: &Stage, call: &[u64]) -> u128 {
    let results = product(output_tile(problem, &stage.block)) * u128::from(problem.job.output.layout.itemsize);
    let calls = product(izip!(&stage.block, call).map(|(side, &call)| side.div_ceil(call)));
    let each = product(problem.padded(call)).saturating_mul(problem.point_bytes.into()).min(u64::MAX.into());
    u128::from(stage.buffers) * footprint(results) + calls.min(problem.job.cores().into()) * each
}

fn output_tile(problem: &Problem, block: &[u64]) -> Vec<u64> {
    let axes = izip!(&problem.axes, block, &problem.job.output.layout.shape);
    axes.map(|(axis, &side, &length)| if axis.is_whole { length } else { side }).collect()
}

fn product(sides: impl IntoIterator<Item = u64>) -> u128 {
    sides.into_iter().map(u128::from).fold(1, u128::saturating_mul)
}

/// The end of a turn that calls the function on its blocks, in calls of the preferred size.
pub struct IntoCalls<'a>(pub &'a Problem);

impl IntoCalls<'_> {
    pub fn call(&self, block: &[u64]) -> Vec<u64> {
        family::calls(self.0, block).swap_remove(0)
    }
}

impl Ending for IntoCalls<'_> {
    fn writing(&self, costs: &Costs, block: &[u64]) -> Traffic {
        let output = &self.0.job.output.layout;
        costs.write(Store::Output, output, &Cuts::grid(&output.shape, &output_tile(self.0, block)))
    }

    fn computing(&self) -> Picos {
        computing(self.0, product(self.0.shape()))
    }

    fn buffer_bytes(&self, stage: &Stage) -> u128 {
        ending_bytes(self.0, stage, &self.call(&stage.block))
    }
}
