//! The arithmetic. Rows are decoded a piece at a time into values that stay in the cache, and those go to their bins.

mod convert;
mod fold;
mod order;
mod walk;

use convert::{Conversions, Value};
use fold::{Count, Extreme, First, Folding, Mean, Sum, Variance};
use order::Ordering;
pub use walk::Walk;

use super::{problem::Problem, statistic::Statistic};

/// How many values, or results, are worked on at a time.
const PIECE: usize = 1024;

pub enum Kernel {
    Streaming(Box<dyn Accumulate>),
    Ordering(Box<dyn Reduce>),
}

pub trait Reduce: Send + Sync {
    /// Takes the statistic of the whole windows of a block, and puts the results in their places in a tile.
    fn reduce(&self, walk: &Walk, results: &mut [u8], lanes: &mut [u8]);

    /// Whether an exact result has been too large for its type.
    fn has_overflowed(&self) -> bool;
}

/// `sums` are exactly the accumulators of a tile.
pub trait Accumulate: Reduce {
    fn clear(&self, sums: &mut [u8]);
    fn add(&self, walk: &Walk, sums: &mut [u8]);
    fn merge(&self, more: &[u8], sums: &mut [u8]);

    fn finish(&self, sums: &[u8], results: &mut [u8]);
}

impl Kernel {
    pub fn new(problem: &Problem) -> Self {
        let (types, skipna) = (&problem.types, problem.fields.skipna);
        if types.is_wide {
            return Self::exact(problem, Conversions::of_integers(types));
        }
        let conversions = Conversions::of_floats(types);
        match problem.computed() {
            Statistic::Count => Folding::kernel(Count, conversions),
            Statistic::Mean if skipna => Folding::kernel(Mean::<true>, conversions),
            Statistic::Mean => Folding::kernel(Mean::<false>, conversions),
            Statistic::Var => Folding::kernel(Variance { skipna, root: false }, conversions),
            Statistic::Std => Folding::kernel(Variance { skipna, root: true }, conversions),
            Statistic::Median => Ordering::kernel(problem, conversions, order::median),
            Statistic::Quantile(share) => {
                Ordering::kernel(problem, conversions, move |all| order::quantile(all, share))
            }
            _ => Self::exact(problem, conversions),
        }
    }

    /// The statistics that integers have without rounding.
    fn exact<V: Value>(problem: &Problem, conversions: Conversions<V>) -> Self {
        let skipna = problem.fields.skipna;
        match problem.computed() {
            Statistic::Sum => Folding::kernel(Sum { skipna }, conversions),
            Statistic::Min => Folding::kernel(Extreme::<false> { skipna }, conversions),
            Statistic::Max => Folding::kernel(Extreme::<true> { skipna }, conversions),
            Statistic::First => Folding::kernel(First { skipna }, conversions),
            Statistic::Mode => Ordering::kernel(problem, conversions, order::mode),
            other => unreachable!("{other} is taken in float64"),
        }
    }

    pub fn on_blocks(&self) -> &dyn Reduce {
        match self {
            Self::Streaming(kernel) => &**kernel,
            Self::Ordering(kernel) => &**kernel,
        }
    }

    pub fn on_slabs(&self) -> &dyn Accumulate {
        match self {
            Self::Streaming(kernel) => &**kernel,
            Self::Ordering(_) => unreachable!("the replay has seen that only a statistic with accumulators streams"),
        }
    }
}
