//! The block sides that the search tries along one axis.

use itertools::Itertools;

use super::{
    axes::{Axis, Matrix},
    problem::Problem,
};

/// Sizes for each doubling of the side.
const PER_DOUBLING: u64 = 8;

/// In rising order: the first 16 multiples of the output's chunk, then eight sides to each doubling,
/// and the sides that cut the axis or an operand's chunk into up to 16 equal parts.
pub fn block_sizes(problem: &Problem, axis: Axis) -> Vec<u64> {
    let extent = problem.shape[axis].max(1);
    let [left, right, output] = Matrix::ALL.map(|matrix| problem.grain(matrix, axis));

    // A side must hold whole chunks of the output, and is rounded up to whole chunks of the operands
    // once it is as long as they are.
    let units = [left, right, lcm(left, right), lcm(lcm(left, right), output)];
    let aligned = |side: u64| side.next_multiple_of(units.into_iter().filter(|&unit| unit <= side).max().unwrap_or(1));

    let geometric = std::iter::successors(Some(1u64), |&side| Some(side + ((1 << side.ilog2()) / PER_DOUBLING).max(1)));
    let parts = [extent, left, right]
        .into_iter()
        .flat_map(|length| (1..=2 * PER_DOUBLING).map(move |parts| length.div_ceil(parts)));
    let sides =
        geometric.take_while(|&side| side < extent).chain(parts).chain(units).map(|side| aligned(side.min(extent)));
    let small = (1..=2 * PER_DOUBLING).map(|chunks| output.saturating_mul(chunks));
    sides.chain(small).map(|side| side.min(extent).next_multiple_of(output).min(extent)).sorted().dedup().collect()
}

/// The sides of a symmetric scheme's square blocks, in rising order: those of the rows, rounded up to whole chunks of
/// the output both ways. There are none unless the product is symmetric.
pub fn square_sizes(problem: &Problem) -> Vec<u64> {
    if !problem.is_symmetric {
        return Vec::new();
    }
    let extent = problem.shape.rows.max(1);
    let unit = lcm(problem.grain(Matrix::Output, Axis::Rows), problem.grain(Matrix::Output, Axis::Columns)).min(extent);
    block_sizes(problem, Axis::Rows).into_iter().map(|side| side.next_multiple_of(unit).min(extent)).dedup().collect()
}

/// The least common multiple, which saturates.
pub fn lcm(a: u64, b: u64) -> u64 {
    (a / num_integer::gcd(a, b)).saturating_mul(b)
}
