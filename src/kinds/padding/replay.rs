//! The verifier: a cache, through which every element of the boxes goes twice at each shift.
//!
//! It works out addresses one element at a time, and finds the shifts by moving the boxes. It shares no
//! formula with the solver, so what the two both work out is repeated on purpose.

mod cache;

use std::collections::BTreeSet;

use self::cache::{Access, Cache};
use super::problem::{Array, Problem, Scheme};
use crate::{
    base::{
        exact::whole,
        format::{self, plural},
        metrics::Metrics,
    },
    sim::{Halt, Log},
};

pub fn replay(problem: &Problem, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
    check_layout(problem, scheme, log)?;
    let elements: u64 = problem.arrays.iter().map(|array| array.keep.iter().product::<u64>()).sum();
    let (kept_bytes, size) = (elements * problem.dtype.itemsize(), problem.cache.size.0);
    if kept_bytes > size {
        log.margin("conflict", whole(kept_bytes), whole(size), "bytes");
        log.violation("conflict", None, || format!("the boxes hold {kept_bytes} B, and the whole cache {size} B"));
        return Err(Halt::Broken);
    }

    let addresses = Addresses::new(problem, scheme);
    let shifts = addresses.shifts();
    log.expect(2 * u128::from(elements) * shifts.len() as u128)?;
    let mut worst = Count::default();
    for shift in shifts {
        let count = count_two_rounds(&addresses, shift, log)?;
        worst.kept_lines = worst.kept_lines.max(count.kept_lines);
        worst.fullest_set = worst.fullest_set.max(count.fullest_set);
        worst.misses = worst.misses.max(count.misses);
    }
    log.margin("conflict", whole(worst.fullest_set), whole(problem.cache.ways.0), "lines");

    let data_bytes = problem.arrays.len() as u64 * problem.shape.iter().product::<u64>() * problem.dtype.itemsize();
    Ok(Metrics::default()
        .with("extra_bytes", whole(addresses.end - data_bytes))
        .with("total_bytes", whole(addresses.end))
        .with("kept_lines", whole(worst.kept_lines))
        .with("fullest_set_lines", whole(worst.fullest_set))
        .with("misses", whole(worst.misses)))
}

/// The rules `shape` and `alignment`.
fn check_layout(problem: &Problem, scheme: &Scheme, log: &mut Log) -> Result<(), Halt> {
    let slowest = problem.axes_fastest_first().pop();
    for (axis, (padded, needed)) in scheme.shape.iter().zip(&problem.shape).enumerate() {
        if padded < needed {
            log.violation("shape", None, || format!("axis {axis} has {padded} elements, and the arrays need {needed}"));
        } else if padded > needed && Some(axis) == slowest {
            log.violation("shape", None, || {
                format!("axis {axis} is the slowest, so it must stay at {needed}, not {padded}; use `gaps` for that")
            });
        }
    }
    let line = problem.cache.line.0;
    for (array, gap) in problem.arrays.iter().zip(&scheme.gaps).filter(|(_, gap)| !gap.is_multiple_of(line)) {
        log.violation("alignment", None, || {
            format!("the gap after {} is {gap} B, which is not a whole number of lines of {line} B", array.name)
        });
    }
    if log.violations.is_empty() { Ok(()) } else { Err(Halt::Broken) }
}

#[derive(Default)]
struct Count {
    kept_lines: u64,
    fullest_set: u64,
    /// Of the second round.
    misses: u64,
}

fn count_two_rounds(addresses: &Addresses, shift: u64, log: &mut Log) -> Result<Count, Halt> {
    let problem = addresses.problem;
    let mut cache = Cache::new(&problem.cache);
    // The cache starts empty and a round never returns to a line, so each line misses once in the first round.
    let mut lines_in_set = vec![0; problem.cache.sets() as usize];
    let mut misses = 0;
    for round in 1..=2 {
        for (number, array) in problem.arrays.iter().enumerate() {
            let mut index = array.at.clone();
            loop {
                log.event()?;
                match cache.touch(number, addresses.of(number, &index) + shift) {
                    Access::Hit => {}
                    Access::Miss { set } if round == 1 => lines_in_set[set] += 1,
                    Access::Miss { set } => {
                        misses += 1;
                        log.violation("conflict", None, || {
                            let (wanted, ways) = (plural(lines_in_set[set], "line"), problem.cache.ways.0);
                            format!(
                                "at a shift of {}, {}{index:?} misses in the second round: {wanted} want set {set}, \
                                 which holds {ways}",
                                format::bytes(shift as f64),
                                array.name
                            )
                        });
                    }
                }
                if !addresses.advance(&mut index, array) {
                    break;
                }
            }
        }
    }
    let fullest_set = lines_in_set.iter().copied().fold(0, u64::max);
    Ok(Count { kept_lines: lines_in_set.iter().sum(), fullest_set, misses })
}

/// Where each element lies.
struct Addresses<'a> {
    problem: &'a Problem,
    fastest_first: Vec<usize>,
    /// In bytes, for each axis.
    strides: Vec<u64>,
    /// The first address of each array, and the one after the last array.
    starts: Vec<u64>,
    end: u64,
}

impl<'a> Addresses<'a> {
    fn new(problem: &'a Problem, scheme: &Scheme) -> Self {
        let fastest_first = problem.axes_fastest_first();
        let mut strides = vec![0; fastest_first.len()];
        let mut array_bytes = problem.dtype.itemsize();
        for &axis in &fastest_first {
            strides[axis] = array_bytes;
            array_bytes *= scheme.shape[axis];
        }
        let mut starts = vec![0];
        let mut end = array_bytes;
        for before in 0..problem.arrays.len() - 1 {
            let start = end.next_multiple_of(problem.cache.line.0) + scheme.gap_after(before);
            starts.push(start);
            end = start + array_bytes;
        }
        Self { problem, fastest_first, strides, starts, end }
    }

    fn of(&self, array: usize, index: &[u64]) -> u64 {
        self.starts[array] + index.iter().zip(&self.strides).map(|(index, stride)| index * stride).sum::<u64>()
    }

    /// Moves `index` to the next address in an array's box. Returns false after the last.
    fn advance(&self, index: &mut [u64], array: &Array) -> bool {
        for &axis in &self.fastest_first {
            index[axis] += 1;
            if index[axis] < array.at[axis] + array.keep[axis] {
                return true;
            }
            index[axis] = array.at[axis];
        }
        false
    }

    /// Every offset within a line that the loop's moves can reach.
    fn shifts(&self) -> BTreeSet<u64> {
        let mut moves = self.strides.clone();
        moves[self.fastest_first[0]] *= self.problem.step;
        let mut reached = BTreeSet::from([0]);
        let mut unexplored = vec![0];
        while let Some(shift) = unexplored.pop() {
            let next = moves.iter().map(|bytes| (shift + bytes) % self.problem.cache.line.0);
            unexplored.extend(next.filter(|&next| reached.insert(next)));
        }
        reached
    }
}
