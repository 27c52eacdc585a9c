//! What the processor is charged: the machine's prices, multiplied out for one window.
//!
//! The unit is a byte of the kernel's operands, whose rate `calibrate` measures. For someone's own
//! kernel it is a point.

use itertools::izip;

use super::{
    problem::Problem,
    program::Node,
    scheme::Tiling,
    segment::{Member, Segment},
    stage::MAX_AXES,
    window::WindowShape,
};
use crate::arrays::per_second;

#[derive(Clone, Debug)]
pub struct KernelCost {
    /// To take a point through each stage.
    pub stages: Vec<u128>,
    /// To move a point between a slab and the window, and between a stored edge and the window.
    pub moved: u128,
    pub handed_on: u128,
    /// For each slab that is filled.
    pub slab: u128,
    pub per_second: u128,
}

impl KernelCost {
    /// The prices if every core is busy and all is in the cache. No window has lower ones.
    pub fn least(problem: &Problem, segment: &Segment) -> Self {
        let (itemsize, figures) = (u128::from(problem.itemsize()), problem.figures());
        let nodes = &problem.program.nodes[segment.stages.clone()];
        let prices = nodes.iter().map(|node| u128::from(node.stage.price(figures, problem.shape.len())));
        if let Some(rate) = problem.own_rate {
            return Self { stages: prices.collect(), moved: 0, handed_on: 0, slab: 0, per_second: rate.into() };
        }
        let moved = u128::from(figures.transfer.0) * itemsize;
        let per_second = u128::from(problem.job.cores()) * per_second(&problem.job.machine.core.stencil);
        Self { stages: prices.map(|price| price * itemsize).collect(), moved, handed_on: moved, slab: 0, per_second }
    }

    /// Raises the least prices to those of a window.
    pub fn through(&self, problem: &Problem, segment: &Segment, tiling: Tiling, window: &WindowShape) -> Self {
        if problem.own_rate.is_some() {
            return self.clone();
        }
        let (cores, bytes, figures) = (problem.job.cores(), window.bytes(problem), problem.figures());
        let is_near = window.strip_points * u128::from(problem.itemsize()) <= figures.near_cache.0.into();
        let (widest, outermost) = (segment.halo(tiling.fused), tiling.across().find(|&axis| window.plane[axis] > 1));
        let stage = |(&price, node, result): (&u128, &Node, &Member)| {
            let widen = |price: u128, axis: usize| {
                // On the outermost axis the two halos narrow from step to step. On the others a run covers them whole.
                let narrowing = 2 * result.halo[axis] + (tiling.fused - 1) * segment.depth[axis];
                let halos = if Some(axis) == outermost { narrowing } else { 2 * widest[axis] };
                price + price * u128::from(halos) / u128::from(window.strip[axis])
            };
            let is_far = !is_near && node.operands.iter().any(|(_, reach)| reach[tiling.stream] > 0);
            let price = tiling.across().filter(|&axis| window.strip[axis] < tiling.tile[axis]).fold(price, widen);
            if is_far { price * u128::from(figures.far_slowdown.0) } else { price }
        };
        let gathers = tiling.stream + 1 == problem.shape.len() && window.strip != [1; MAX_AXES];
        let stages: Vec<u128> =
            izip!(&self.stages, &problem.program.nodes[segment.stages.clone()], &segment.results).map(stage).collect();
        // Where two stretches meet, both compute the halos, which narrow from step to step.
        let seam_planes = |result: &Member| {
            tiling.fused * (2 * result.halo[tiling.stream] + (tiling.fused - 1) * segment.depth[tiling.stream])
        };
        let seams = if window.stretches == 1 {
            0
        } else {
            let seam: u128 =
                izip!(&stages, &segment.results).map(|(price, result)| price * u128::from(seam_planes(result))).sum();
            seam * u128::from((window.stretches - 1) * window.strip.iter().product::<u64>())
        };
        let refetched =
            if bytes <= figures.far_cache.0 { 0 } else { u128::from(bytes) * u128::from(figures.transfer.0) };
        Self {
            stages,
            moved: if gathers { self.moved * u128::from(figures.gather_slowdown.0) } else { self.moved },
            handed_on: self.handed_on,
            slab: refetched + seams,
            per_second: self.per_second / u128::from(cores) * u128::from(cores.min(window.shares())),
        }
    }
}
