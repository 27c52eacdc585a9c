//! The passes of a scheme, in groups that cost the same.
//!
//! Passes between the first and the last differ only in how many chunks of each operand they touch along the inner
//! axis. That is one of two numbers for each operand, in a pattern that repeats, so one period of it is enough.

use std::{cell::RefCell, collections::HashMap};

use indexmap::IndexMap;

use super::{
    super::{
        axes::{Axis, Matrix},
        block_sizes::lcm,
        problem::Problem,
    },
    blocks,
};

/// The family leaves out inner sides for which more passes than this would have to be looked at.
const LONGEST_PATTERN: u64 = 1 << 14;

#[derive(Clone, Copy)]
pub struct Passes {
    pub count: u64,
    /// The part of the inner axis that the first of them covers.
    pub start: u64,
    pub length: u64,
}

pub struct Grouping {
    extent: u64,
    /// Each operand's chunk along the inner axis.
    chunks: [u64; 2],
    /// The groups for each side that the search has asked about.
    known: RefCell<HashMap<u64, Vec<Passes>>>,
}

impl Grouping {
    pub fn new(problem: &Problem) -> Self {
        let chunks = Matrix::OPERANDS.map(|operand| problem.grain(operand, Axis::Inner));
        Self { extent: problem.shape.inner, chunks, known: RefCell::default() }
    }

    pub fn is_practical(&self, side: u64) -> bool {
        blocks(self.extent, side).min(self.period(side)) <= LONGEST_PATTERN
    }

    /// With a pass for each inner block of this side.
    pub fn passes(&self, side: u64) -> Vec<Passes> {
        if side >= self.extent {
            return vec![Passes { count: 1, start: 0, length: self.extent }];
        }
        self.known.borrow_mut().entry(side).or_insert_with(|| self.group(side)).clone()
    }

    fn group(&self, side: u64) -> Vec<Passes> {
        let (last, period) = (blocks(self.extent, side) - 1, self.period(side));
        let mut between = IndexMap::new();
        for index in (1..last).take(period as usize) {
            let start = index * side;
            let touched = self.chunks.map(|chunk| (start + side - 1) / chunk - start / chunk);
            let group = between.entry(touched).or_insert(Passes { count: 0, start, length: side });
            group.count += (last - index).div_ceil(period);
        }
        let ends = [0, last * side].map(|start| Passes { count: 1, start, length: side.min(self.extent - start) });
        between.into_values().chain(ends).collect()
    }

    /// The passes after which the numbers of chunks repeat.
    fn period(&self, side: u64) -> u64 {
        let own = |chunk: u64| if chunk.is_multiple_of(side) { 1 } else { chunk / num_integer::gcd(chunk, side) };
        lcm(own(self.chunks[0]), own(self.chunks[1]))
    }
}
