//! What the processor is charged: the machine's prices, multiplied out for one window.
//!
//! The unit is a byte of the kernel's operands, whose rate `calibrate` measures. For someone's own
//! kernel it is a point.

use super::{problem::Problem, stage::MAX_AXES, window::WindowShape};
use crate::arrays::per_second;

#[derive(Clone, Copy, Debug)]
pub struct KernelCost {
    /// To take a point through one step.
    pub step: u128,
    /// To move a point into the window, or out of it.
    pub moved: u128,
    /// For each slab that is filled.
    pub slab: u128,
    pub per_second: u128,
}

impl KernelCost {
    /// The prices if every core is busy and all is in the cache. No window has lower ones.
    pub fn least(problem: &Problem) -> Self {
        if let Some(rate) = problem.kernel.own_rate() {
            return Self { step: 1, moved: 0, slab: 0, per_second: rate.into() };
        }
        let step: u64 =
            problem.kernel.stages.iter().map(|stage| stage.price(problem.figures(), problem.shape().len())).sum();
        let per_second = u128::from(problem.job.cores()) * per_second(&problem.job.machine.core.stencil);
        Self {
            step: (step * problem.itemsize()).into(),
            moved: (problem.figures().transfer.0 * problem.itemsize()).into(),
            slab: 0,
            per_second,
        }
    }

    /// Raises the least prices to those of a window.
    pub fn through(self, problem: &Problem, window: &WindowShape) -> Self {
        if problem.kernel.own_rate().is_some() {
            return self;
        }
        let (cores, bytes, figures) = (problem.job.cores(), window.bytes(problem), problem.figures());
        let is_near = window.strip_points * u128::from(problem.itemsize()) <= figures.near_cache.0.into();
        // A strip's two halos narrow from step to step, so on average it computes one.
        let widen = |price: u128, (side, halo): (u64, u64)| price + price * u128::from(halo) / u128::from(side);
        let step = window.strip.into_iter().zip(window.overlap).fold(self.step, widen);
        let gathers = window.stream_axis + 1 == problem.shape().len() && window.strip != [1; MAX_AXES];
        Self {
            moved: if gathers { self.moved * u128::from(figures.gather_slowdown.0) } else { self.moved },
            step: if is_near { step } else { step * u128::from(figures.far_slowdown.0) },
            slab: if bytes <= figures.far_cache.0 { 0 } else { u128::from(bytes) * u128::from(figures.transfer.0) },
            per_second: self.per_second / u128::from(cores) * u128::from(cores.min(window.strips)),
        }
    }
}
