//! What the usual alternatives take, at the same prices.

use super::{
    axes::{Axes, Matrix},
    model::Model,
    problem::Problem,
};
use crate::{
    arrays::{
        model::{Load, Rounds, picos},
        steps::Store,
        timing::Way,
    },
    base::{
        exact::{Picos, seconds},
        metrics::Metrics,
    },
};

const PAGE: u128 = 4096;

pub fn baselines(problem: &Problem) -> Metrics {
    let model = Model::new(problem);
    let [floor, paging] = if problem.is_empty() { [0; 2] } else { [model.costs.floor(), paging(problem, &model)] };
    Metrics::default().with("floor", seconds(floor)).with("paging", seconds(paging))
}

/// The textbook loops, in which each element of the output is a row of the left times a column of
/// the right, on matrices in C order. The whole cap is a cache of pages that evicts the least
/// recently used, and each page fault is a request. The arithmetic runs at the library's speed.
fn paging(problem: &Problem, model: &Model) -> Picos {
    let Axes { rows, inner, columns } = Axes::from_fn(|axis| u128::from(problem.shape[axis]));
    let [left, right, output] = Matrix::ALL.map(|matrix| u128::from(problem.layout(matrix).bytes()).div_ceil(PAGE));
    let (left_row, right_column) = (left.div_ceil(rows), right.min(inner));
    let frames = u128::from(problem.job.memory) / PAGE;
    let faults = if left_row + right + output.div_ceil(rows) <= frames {
        left + right
    } else if left_row + right_column < frames {
        // The pages of one column serve its neighbours too, but none lasts until the next row.
        left + rows * right
    } else {
        rows * columns * (left_row + right_column)
    };

    let costs = &model.costs;
    let traffic = costs.flat(Way::Read, Store::Scratch(0), faults * PAGE, faults)
        + costs.flat(Way::Write, Store::Scratch(0), output * PAGE, output);
    let work = model.multiplying(problem.shape, Axes::from_fn(|_| 1)) + model.handling(&traffic);
    let load = Load { traffic, filling: picos(work, problem.work_per_second()), ..Load::default() };
    costs.run(costs.prices.pass(&load, &Rounds::ONE))
}
