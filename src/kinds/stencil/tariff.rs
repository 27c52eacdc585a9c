//! What the processor is charged: the prices that the solver multiplies out.
//!
//! The unit is a byte of the kernel's operands, whose rate `calibrate` measures. For someone's own
//! kernel it is a point.

use super::{
    kernel::{MAX_AXES, Tap},
    problem::Problem,
    window::Window,
};
use crate::arrays::per_second;

/// What storing a stage's sum costs, in operands.
const STORE_OPERANDS: u64 = 2;
/// What moving a point between main memory and the cache costs, in operands.
const MOVE_OPERANDS: u64 = 32;
/// How many times more it costs when the last axis is streamed, and so a plane's points lie apart in a slab.
const GATHER_SLOWDOWN: u64 = 16;
/// A strip that is larger than this is computed from the far caches, and so many times more slowly.
const NEAR_CACHE_BYTES: u128 = 4 << 20;
const FAR_SLOWDOWN: u64 = 3;
/// A window that is larger than this comes back from main memory for every slab.
const FAR_CACHE_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Tariff {
    /// To take a point through one step.
    pub step: u128,
    /// To move a point into the window, or out of it.
    pub moved: u128,
    /// For each slab that is filled.
    pub slab: u128,
    pub per_second: u128,
}

/// The operands of one point of a stage. One that is shifted along the last axis straddles two cache lines.
pub fn operands(taps: &[Tap], axes: usize) -> u64 {
    STORE_OPERANDS + taps.iter().map(|tap| if tap.offset[axes - 1] == 0 { 1 } else { 2 }).sum::<u64>()
}

impl Tariff {
    /// The prices if every core is busy and all is in the cache. No window has lower ones.
    pub fn least(problem: &Problem) -> Self {
        if let Some(rate) = problem.kernel.own_rate() {
            return Self { step: 1, moved: 0, slab: 0, per_second: rate.into() };
        }
        let step: u64 = problem.kernel.stages.iter().map(|stage| operands(&stage.taps, problem.shape().len())).sum();
        let per_second = u128::from(problem.job.cores()) * per_second(&problem.job.machine.core.stencil);
        Self {
            step: (step * problem.itemsize()).into(),
            moved: (MOVE_OPERANDS * problem.itemsize()).into(),
            slab: 0,
            per_second,
        }
    }

    /// Raises the least prices to those of a window.
    pub fn through(self, problem: &Problem, window: &Window) -> Self {
        if problem.kernel.own_rate().is_some() {
            return self;
        }
        let (cores, bytes) = (problem.job.cores(), window.bytes(problem));
        let is_near = window.strip_points * u128::from(problem.itemsize()) <= NEAR_CACHE_BYTES;
        // A strip's two halos narrow from step to step, so on average it computes one.
        let widen = |price: u128, (side, halo): (u64, u64)| price + price * u128::from(halo) / u128::from(side);
        let step = window.strip.into_iter().zip(window.overlap).fold(self.step, widen);
        let gathers = window.stream_axis + 1 == problem.shape().len() && window.strip != [1; MAX_AXES];
        Self {
            moved: if gathers { self.moved * u128::from(GATHER_SLOWDOWN) } else { self.moved },
            step: if is_near { step } else { step * u128::from(FAR_SLOWDOWN) },
            slab: if bytes <= FAR_CACHE_BYTES { 0 } else { u128::from(bytes) * u128::from(MOVE_OPERANDS) },
            per_second: self.per_second / u128::from(cores) * u128::from(cores.min(window.strips)),
        }
    }
}
