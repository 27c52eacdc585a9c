//! A stage makes one array from others: each of its points from the points nearby in its operands.
//!
//! The window, the search and the replay know a stage only through [`Stage`], so a new filter is a new
//! implementation and nothing else. A stage never sees the array's edges: its operands come padded.

mod fold;
mod pointwise;
mod rank;
mod sum;
mod unknown;
mod weights;

use std::{fmt::Debug, ops::Range};

pub use fold::{Combine, Extreme, Fold, LONGEST_PLAIN_LINE};
pub use pointwise::{Function, Pointwise, Tree};
pub use rank::{Choice, Domain, Levels, Rank};
pub use unknown::Unknown;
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

impl Tap {
    /// An operand that is shifted along the last axis straddles two cache lines.
    fn price(&self, figures: &StencilFigures, axes: usize) -> u64 {
        if self.offset[axes - 1] == 0 { 1 } else { figures.shifted.0 }
    }
}

pub trait Stage: Debug + Send + Sync {
    /// The points whose addresses each [`Call`] is to give.
    fn taps(&self) -> &[Tap];

    /// How far it reads into an operand along each axis, to either side.
    fn reach(&self, operand: usize) -> Sides {
        let taps = || self.taps().iter().filter(|tap| tap.operand == operand);
        std::array::from_fn(|axis| taps().map(|tap| tap.offset[axis].unsigned_abs().into()).max().unwrap_or(0))
    }

    /// Whether its result is just its operand, so that the window need not compute it.
    fn is_copy(&self) -> bool {
        false
    }

    /// The points of working memory that it needs in each strip, for a call of at most `run` points.
    fn workspace(&self, _run: u64) -> u64 {
        0
    }

    /// The planes that it keeps for itself from call to call, in each strip and each fused step.
    fn state_planes(&self, _stream: usize) -> u64 {
        0
    }

    /// The bytes of its own tables, beside its taps.
    fn records(&self) -> u64 {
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
    /// The workspace runs from here to the end of the memory. It begins on a cache line, and holds anything.
    pub workspace: usize,
    pub place: Place<'a>,
    pub state: State<'a>,
}

/// Which points of the array a call computes.
pub struct Place<'a> {
    pub grid: &'a Grid,
    /// The address of the first plane, and the point there. Under `wrap` that may lie past the array's ends.
    pub start: usize,
    pub corner: [i64; MAX_AXES],
    /// If there are several, they follow one another in memory, and so do those of the operands.
    pub planes: usize,
    pub step: u64,
}

/// How a strip lays out its planes.
pub struct Grid {
    pub stream: usize,
    /// The array's shape.
    pub lengths: [i64; MAX_AXES],
    /// A plane's sides, with halos and padding. That on the streamed axis is 1.
    pub sides: [usize; MAX_AXES],
    /// Between neighbours. That of the streamed axis is the size of a plane.
    pub strides: [usize; MAX_AXES],
}

impl Grid {
    pub fn plane(&self) -> usize {
        self.strides[self.stream]
    }
}

/// The planes of [`Stage::state_planes`].
pub struct State<'a> {
    pub start: usize,
    /// For the stage to note how far they have got. A tile begins with `i64::MIN`.
    pub next_plane: &'a mut i64,
}

/// A type that rank filters compare.
pub trait Ordered: bytemuck::Pod + PartialOrd {
    const GREATEST: Self;
    /// NaN, in a type that has one.
    const MISSING: Self;

    fn is_missing(self) -> bool;
    fn mean(self, other: Self) -> Self;
}

impl Ordered for i64 {
    const GREATEST: Self = Self::MAX;
    const MISSING: Self = 0;

    #[inline(always)]
    fn is_missing(self) -> bool {
        false
    }

    fn mean(self, other: Self) -> Self {
        self.midpoint(other)
    }
}

/// A type that stages compute in.
pub trait Real: Ordered + num_traits::Float + Send + Sync {
    fn from_f64(value: f64) -> Self;
    fn widen(self) -> f64;
    fn apply(stage: &dyn Stage, call: Call<Self>) -> Result<()>;
    /// Sets point `i` of `target` to the sum of `weight * memory[start + i]`, in the order given.
    fn weighted_sum(memory: &mut [Self], target: Range<usize>, starts: &[usize], weights: &[Self]);
}

macro_rules! real {
    ($float:ty, $apply:ident, $sum:ident) => {
        impl Ordered for $float {
            const GREATEST: Self = Self::INFINITY;
            const MISSING: Self = Self::NAN;

            #[inline(always)]
            fn is_missing(self) -> bool {
                self.is_nan()
            }

            fn mean(self, other: Self) -> Self {
                self.midpoint(other)
            }
        }

        impl Real for $float {
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn widen(self) -> f64 {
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
    figures.store.0 + taps.iter().map(|tap| tap.price(figures, axes)).sum::<u64>()
}

/// The memory on both sides of a target.
struct Operands<'a, T> {
    before: &'a [T],
    after: &'a [T],
    target: Range<usize>,
}

impl<'a, T> Operands<'a, T> {
    /// As many points as the target has.
    #[inline(always)]
    fn run(&self, start: usize) -> &'a [T] {
        let points =
            if start < self.target.start { &self.before[start..] } else { &self.after[start - self.target.end..] };
        &points[..self.target.len()]
    }
}

/// A target to write, and the rest of the memory to read.
#[inline(always)]
fn split<T>(memory: &mut [T], target: Range<usize>) -> (&mut [T], Operands<'_, T>) {
    let (before, rest) = memory.split_at_mut(target.start);
    let (results, after) = rest.split_at_mut(target.len());
    (results, Operands { before, after, target })
}
