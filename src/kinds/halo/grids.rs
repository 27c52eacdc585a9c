//! The ways to write a number of ranks as a grid.

use std::ops::ControlFlow;

use num_integer::gcd;

use super::problem::{MAX_AXES, MAX_RANKS};

/// Visits every grid of `ranks` ranks that has at most `most[axis]` on each axis.
pub fn each(ranks: u64, most: &[u64], mut visit: impl FnMut(&[u64]) -> ControlFlow<()>) -> ControlFlow<()> {
    distribute(&prime_factors(ranks), 0, &mut vec![1; most.len()], &|axis, count| count <= most[axis], &mut visit)
}

/// Visits every grid of `ranks` ranks that divides `grid` on each axis.
pub fn each_dividing(ranks: u64, grid: &[u64], mut visit: impl FnMut(&[u64]) -> ControlFlow<()>) -> ControlFlow<()> {
    let divides = |axis: usize, count| grid[axis].is_multiple_of(count);
    distribute(&prime_factors(ranks), 0, &mut [1; MAX_AXES][..grid.len()], &divides, &mut visit)
}

/// The least `key` among the grids that [`each`] visits.
pub fn least<K: Ord>(ranks: u64, most: &[u64], key: impl Fn(&[u64]) -> Option<K>) -> Option<K> {
    let mut least = None;
    let _: ControlFlow<()> = each(ranks, most, |grid| {
        least = least.take().into_iter().chain(key(grid)).min();
        ControlFlow::Continue(())
    });
    least
}

/// Distributes the prime factors among the axes. Equal primes go to axes in rising order, so no grid comes twice.
fn distribute(
    primes: &[u64],
    first_axis: usize,
    grid: &mut [u64],
    allows: &impl Fn(usize, u64) -> bool,
    visit: &mut impl FnMut(&[u64]) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let Some((&prime, rest)) = primes.split_last() else { return visit(grid) };
    for axis in first_axis..grid.len() {
        let before = grid[axis];
        if allows(axis, before * prime) {
            grid[axis] = before * prime;
            distribute(rest, if rest.last() == Some(&prime) { axis } else { 0 }, grid, allows, visit)?;
            grid[axis] = before;
        }
    }
    ControlFlow::Continue(())
}

fn prime_factors(mut number: u64) -> Vec<u64> {
    let (mut primes, mut trial) = (Vec::new(), 2);
    while trial * trial <= number {
        if number.is_multiple_of(trial) {
            primes.push(trial);
            number /= trial;
        } else {
            trial += 1;
        }
    }
    primes.extend((number > 1).then_some(number));
    primes
}

/// For a rank count that has no grid, the nearest counts below and above it that have one and leave no node part full.
pub struct Nearest {
    pub below: u64,
    pub above: Option<u64>,
    ranks: u64,
    per_node: u64,
}

impl Nearest {
    pub fn to(ranks: u64, per_node: u64, most: &[u64]) -> Self {
        // A grid that fits the sorted limits still fits them once it is sorted, so only sorted grids need trying.
        let mut most = most.to_vec();
        most.sort_unstable();
        let mut nearest = Self { below: 1, above: None, ranks, per_node };
        nearest.extend(&most, 1, 1);
        nearest
    }

    /// Tries the ways to finish a sorted grid whose axes so far hold `product` ranks, `last` of them on the latest.
    fn extend(&mut self, most: &[u64], product: u64, last: u64) {
        let (limit, rest) = (most[0], &most[1..]);
        if rest.is_empty() && self.per_node == 1 {
            // The usual case, spared the divisions below: it runs tens of millions of times.
            return self.finish(product, 1, limit);
        }
        if rest.is_empty() {
            // Either the ranks fill their nodes, or they fit on one.
            self.finish(product, self.per_node / gcd(self.per_node, product), limit);
            self.finish(product, 1, limit.min(self.per_node / product));
            return;
        }
        for count in last..=limit {
            if product * count.pow(most.len() as u32) > self.above.unwrap_or(MAX_RANKS) {
                break;
            }
            self.extend(rest, product * count, count);
        }
    }

    /// Tries the multiples of `step`, up to `limit`, on the last axis.
    #[inline(always)]
    fn finish(&mut self, product: u64, step: u64, limit: u64) {
        let count = self.ranks / product;
        self.below = self.below.max(product * (count.min(limit) / step * step));
        let next = (count + 1).next_multiple_of(step);
        if next <= limit && product * next <= self.above.unwrap_or(MAX_RANKS) {
            self.above = Some(product * next);
        }
    }
}
