//! The ways to write a number of ranks as a grid.

use std::ops::ControlFlow;

/// Visits every grid of `ranks` ranks that has at most `most[axis]` on each axis.
pub fn each(ranks: u64, most: &[u64], mut visit: impl FnMut(&[u64]) -> ControlFlow<()>) -> ControlFlow<()> {
    distribute(&prime_factors(ranks), 0, &mut vec![1; most.len()], most, &mut visit)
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
    most: &[u64],
    visit: &mut impl FnMut(&[u64]) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let Some((&prime, rest)) = primes.split_last() else { return visit(grid) };
    for axis in first_axis..grid.len() {
        let before = grid[axis];
        if before * prime <= most[axis] {
            grid[axis] = before * prime;
            distribute(rest, if rest.last() == Some(&prime) { axis } else { 0 }, grid, most, visit)?;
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

/// For a rank count that has no grid, the nearest counts below and above it that have one.
pub struct Nearest {
    pub below: u64,
    pub above: Option<u64>,
}

impl Nearest {
    pub fn to(ranks: u64, most: &[u64]) -> Self {
        // A grid that fits the sorted limits still fits them once it is sorted, so only sorted grids need trying.
        let mut most = most.to_vec();
        most.sort_unstable();
        let mut nearest = Self { below: 1, above: None };
        nearest.extend(ranks, &most, 1, 1);
        nearest
    }

    /// Tries the ways to finish a sorted grid whose axes so far hold `product` ranks, `last` of them on the latest.
    fn extend(&mut self, ranks: u64, most: &[u64], product: u64, last: u64) {
        let (limit, rest) = (most[0], &most[1..]);
        if rest.is_empty() {
            let count = ranks / product;
            self.below = self.below.max(product * count.min(limit));
            if count < limit {
                let above = product * (count + 1);
                self.above = Some(self.above.map_or(above, |least| least.min(above)));
            }
            return;
        }
        for count in last..=limit {
            self.extend(ranks, rest, product * count, count);
            if product * count.pow(most.len() as u32) > ranks {
                break;
            }
        }
    }
}
