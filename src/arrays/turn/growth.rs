//! The block shapes that a search tries.
//!
//! An array has far too many block shapes to try, so blocks come from *growth sequences*. In one, each block
//! lengthens one axis of the block before it, by a half or less or by one chunk. That gives about two blocks for each
//! doubling of the volume, however many axes there are. No sequence depends on the cap, so more memory never hurts.

use itertools::{Itertools, izip};
use num_integer::Integer;

use super::problem::Side;

pub type Block = Vec<u64>;

/// From one side's grain to a box that covers the other's, then evenly to their least common
/// multiple, on which nothing is read twice, and then to the whole array.
pub fn toward(whole: &[u64], own: &Side, other: &Side) -> BlockSizes {
    let each = |combine: fn(u64, u64) -> u64| {
        izip!(&own.grain, &other.grain, whole)
            .map(|(&own, &other, &length)| combine(own, other).min(length))
            .collect_vec()
    };
    let covering = each(|own, other| other.next_multiple_of(own));
    let common = each(|own, other| (own / own.gcd(&other)).saturating_mul(other));
    BlockSizes::starting_at(own.grain.clone())
        .grow(&covering, &own.grain, &other.order)
        .grow_evenly(&common, &own.grain, &other.grain)
        .grow(whole, &common, &other.order)
}

/// How far apart two sizes are, as a ratio in 1024ths.
pub fn distance(one: u64, other: u64) -> u128 {
    u128::from(one.max(other)) * 1024 / u128::from(one.min(other).max(1))
}

pub struct BlockSizes(Vec<Block>);

impl BlockSizes {
    pub fn starting_at(first: Block) -> Self {
        Self(vec![first])
    }

    /// Lengthens each axis to `goal` in turn, the fastest of `order` first.
    pub fn grow(self, goal: &[u64], grain: &[u64], order: &[usize]) -> Self {
        self.take(order.iter().rev().flat_map(|&axis| sides(goal[axis], grain[axis]).map(move |side| (axis, side))))
    }

    /// Lengthens all axes to `goal` together, so that each spans about as many of `unit` as the others.
    pub fn grow_evenly(self, goal: &[u64], grain: &[u64], unit: &[u64]) -> Self {
        let growths =
            (0..goal.len()).rev().flat_map(|axis| sides(goal[axis], grain[axis]).map(move |side| (axis, side)));
        self.take(growths.sorted_by_key(|&(axis, side)| side / unit[axis]))
    }

    fn take(mut self, growths: impl Iterator<Item = (usize, u64)>) -> Self {
        for (axis, side) in growths {
            if let Some(last) = self.0.last().filter(|last| last[axis] < side) {
                self.0.push([&last[..axis], &[side], &last[axis + 1..]].concat());
            }
        }
        self
    }

    /// Those of at most `most` elements.
    pub fn within(mut self, most: u64) -> Vec<Block> {
        self.0.retain(|block| block.iter().product::<u64>() <= most);
        self.0
    }
}

/// In rising order, the least multiples of `grain` that cut `length` into ..., 24, 16, 12, 8, 7, ..., 2 and 1 parts.
fn sides(length: u64, grain: u64) -> impl Iterator<Item = u64> {
    let grains = length.div_ceil(grain);
    let many = (3..=grains.ilog2() + 1).rev().flat_map(|power| [3 << (power - 1), 1 << power]);
    many.chain((1..8).rev()).map(move |parts| length.min(grains.div_ceil(parts) * grain))
}
