//! A stage makes one array from others: each of its points from the points nearby in its operands.
//!
//! The window, the search and the replay know a stage only through [`Stage`], so a new filter is a new
//! implementation and nothing else. A stage never sees the array's edges: its operands come padded.

mod sum;
mod weights;

use std::{
    fmt::Debug,
    ops::{Add, Mul, Range},
};

pub use weights::Weights;

use crate::{arrays::StencilFigures, base::error::Result};

pub const MAX_AXES: usize = 5;
/// The bytes of a cache line, and of the widest vector.
pub const LINE: usize = 64;

/// A number of points on each axis. Axes that the array lacks come last.
pub type Sides = [u64; MAX_AXES];
pub type Offset = [i32; MAX_AXES];

/// A point that a stage reads: in which of its operands, and where, counted from the point that it computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tap {
    pub operand: usize,
    pub offset: Offset,
}

pub trait Stage: Debug + Send + Sync {
    /// The points whose addresses each [`Call`] is to give.
    fn taps(&self) -> &[Tap];

    /// How far it reads into an operand along each axis, to either side.
    fn reach(&self, operand: usize) -> Sides {
        let taps = || self.taps().iter().filter(|tap| tap.operand == operand);
        std::array::from_fn(|axis| taps().map(|tap| tap.offset[axis].unsigned_abs().into()).max().unwrap_or(0))
    }

    /// The points of working memory that it needs on each core, for a call of at most `run` points.
    fn workspace(&self, _run: u64) -> u64 {
        0
    }

    /// The work of one point of an array of so many axes, in operands.
    fn price(&self, figures: &StencilFigures, axes: usize) -> u64;

    /// A point's bits must depend on its operands alone, and never on where its run begins or ends.
    fn apply_f32(&self, call: Call<f32>) -> Result<()>;
    fn apply_f64(&self, call: Call<f64>) -> Result<()>;
}

/// A run of points to compute. All its addresses are indices of `memory`.
///
/// A run goes from the first point that is wanted to the last, in C order. So it also covers the halos
/// between its rows, where the operands may hold anything and the result is not used.
pub struct Call<'a, T> {
    pub memory: &'a mut [T],
    /// Where the result goes. No operand overlaps it.
    pub target: Range<usize>,
    /// For each tap, the operand of the run's first point. Those of the later points follow it.
    pub starts: &'a [usize],
}

/// A type that stages compute in.
pub trait Real: bytemuck::Pod + Send + Sync + PartialOrd + Add<Output = Self> + Mul<Output = Self> {
    fn from_f64(value: f64) -> Self;
    fn to_f64(self) -> f64;
    fn apply(stage: &dyn Stage, call: Call<Self>) -> Result<()>;
    /// Sets point `i` of `target` to the sum of `weight * memory[start + i]`, in the order given.
    fn weighted_sum(memory: &mut [Self], target: Range<usize>, starts: &[usize], weights: &[Self]);
}

macro_rules! real {
    ($float:ty, $apply:ident, $sum:ident) => {
        impl Real for $float {
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }

            fn apply(stage: &dyn Stage, call: Call<Self>) -> Result<()> {
                stage.$apply(call)
            }

            fn weighted_sum(memory: &mut [Self], target: Range<usize>, starts: &[usize], weights: &[Self]) {
                sum::$sum(memory, target, starts, weights);
            }
        }
    };
}

real!(f32, apply_f32, sum_f32);
real!(f64, apply_f64, sum_f64);

/// The price of reading these taps once and storing one result.
fn price_of_taps(taps: &[Tap], figures: &StencilFigures, axes: usize) -> u64 {
    // An operand that is shifted along the last axis straddles two cache lines.
    let read = |tap: &Tap| if tap.offset[axes - 1] == 0 { 1 } else { figures.shifted.0 };
    figures.store.0 + taps.iter().map(read).sum::<u64>()
}
