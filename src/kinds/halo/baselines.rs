//! The usual grids, each with an exchange at every step and no overlap.

use super::{
    grids,
    model::Model,
    problem::{Problem, Scheme},
};
use crate::base::metrics::Metrics;

/// A baseline that breaks a rule is left out.
pub fn times(problem: &Problem) -> Metrics {
    let (model, axes) = (Model::new(problem), problem.axes.len());
    let time = |grid: Vec<u64>| {
        let is_thick = grid.iter().zip(model.most_ranks()).all(|(&ranks, most)| ranks <= most);
        (is_thick && model.on_grid(&grid).fits(1))
            .then(|| model.time(&Scheme { grid, steps_per_exchange: 1, overlap: false }))
    };
    let slab = |cut| (0..axes).map(|axis| if axis == cut { problem.ranks } else { 1 }).collect();
    let times =
        [("balanced", time(balanced(problem.ranks, axes))), ("slabs", (0..axes).map(slab).filter_map(time).min())];
    times.into_iter().fold(Metrics::default(), |metrics, (name, time)| match time {
        Some(time) => metrics.with(name, time),
        None => metrics,
    })
}

/// Factors as close as can be, largest first.
pub fn balanced(ranks: u64, axes: usize) -> Vec<u64> {
    let spread = |grid: &[u64]| grid.is_sorted_by(|a, b| a >= b).then(|| (grid[0] - grid[axes - 1], grid.to_vec()));
    // The n-th largest factor is at most the n-th root.
    let most: Vec<_> = (1..=axes as u32).map(|n| num_integer::Roots::nth_root(&ranks, n)).collect();
    grids::least(ranks, &most, spread).expect("all the ranks can lie on the first axis").1
}
