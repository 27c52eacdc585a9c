//! The usual grids, each with an exchange at every step and no overlap.

use super::{grids, model::Model, problem::Problem};
use crate::base::metrics::Metrics;

/// A baseline that breaks a rule is left out.
pub fn times(problem: &Problem) -> Metrics {
    let (model, axes) = (Model::new(problem), problem.axes.len());
    let time = |grid: Vec<u64>| {
        let is_thick = grid.iter().zip(model.most_ranks()).all(|(&ranks, most)| ranks <= most);
        let scheme = problem.plain_scheme(&grid, &consecutive(problem.ranks_on_node(), &grid));
        (is_thick && model.memory(&grid, 1) <= problem.memory.into()).then(|| model.time(&scheme))
    };
    let slab = |cut| (0..axes).map(|axis| if axis == cut { problem.ranks } else { 1 }).collect();
    let times =
        [("balanced", balanced_grid(problem).and_then(time)), ("slabs", (0..axes).map(slab).filter_map(time).min())];
    times.into_iter().fold(Metrics::default(), |metrics, (name, time)| match time {
        Some(time) => metrics.with(name, time),
        None => metrics,
    })
}

/// The node grid that takes as much of each axis as it can, from the last. Where consecutive ranks
/// form a block, which is how a launcher fills nodes by default, it is that block.
fn consecutive(mut ranks: u64, grid: &[u64]) -> Vec<u64> {
    let mut node_grid = grid.to_vec();
    for count in node_grid.iter_mut().rev() {
        *count = num_integer::gcd(*count, ranks);
        ranks /= *count;
    }
    node_grid
}

/// What `MPI_Dims_create` is asked for when the `whole` axes are fixed at one rank.
fn balanced_grid(problem: &Problem) -> Option<Vec<u64>> {
    let free_axes = problem.axes.iter().filter(|axis| !axis.whole).count();
    let mut factors = balanced(problem.ranks, free_axes.max(1)).into_iter();
    let grid: Vec<u64> =
        problem.axes.iter().map(|axis| if axis.whole { Some(1) } else { factors.next() }).collect::<Option<_>>()?;
    (grid.iter().product::<u64>() == problem.ranks).then_some(grid)
}

/// Factors as close as can be, largest first.
pub fn balanced(ranks: u64, axes: usize) -> Vec<u64> {
    let spread = |grid: &[u64]| grid.is_sorted_by(|a, b| a >= b).then(|| (grid[0] - grid[axes - 1], grid.to_vec()));
    // The n-th largest factor is at most the n-th root.
    let most: Vec<_> = (1..=axes as u32).map(|n| num_integer::Roots::nth_root(&ranks, n)).collect();
    grids::least(ranks, &most, spread).expect("all the ranks can lie on the first axis").1
}
