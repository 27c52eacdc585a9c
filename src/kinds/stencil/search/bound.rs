//! Lower bounds on the memory and the time of a tiling, which are much quicker to work out than the model.

use super::super::{
    model::{Model, Passes, Points},
    scheme::{Through, Tiling},
};
use crate::{
    arrays::{
        model::{Traffic, picos},
        steps::Store,
    },
    base::exact::Picos,
};

/// A tiling that may fit, and the least that its passes can take.
pub struct Candidate<'a> {
    pub tiling: Tiling<'a>,
    pub passes: &'a [Passes],
    pub time: Picos,
}

/// The least traffic of a kind of pass.
struct Floor {
    /// That which no tiling changes.
    fixed: Traffic,
    /// For each source, that of a point which is fed. A source that is broadcast is all in `fixed`.
    per_point: Vec<Traffic>,
}

pub struct Bounds<'a> {
    model: &'a Model<'a>,
    fusions: Vec<(&'a [Passes], Vec<Floor>)>,
    /// The traffic of a point of an edge that goes through scratch.
    edge_point: Traffic,
}

impl<'a> Bounds<'a> {
    pub fn new(model: &'a Model, fusions: &'a [(u64, Vec<Passes>)]) -> Self {
        let floor = |Passes { route, .. }: &Passes| {
            let mut fixed: Traffic = route.sinks.iter().map(|&(_, store)| model.least_traffic(store, true)[1]).sum();
            let mut per_point = Vec::new();
            for &(_, store) in &route.sources {
                let [point, whole] = model.least_traffic(store, false);
                if model.layout(store).shape == model.problem.shape {
                    fixed = fixed + whole.without_bytes();
                    per_point.push(point.without_requests());
                } else {
                    fixed = fixed + whole;
                    per_point.push(Traffic::default());
                }
            }
            Floor { fixed, per_point }
        };
        let fusions = fusions.iter().map(|(_, passes)| (&passes[..], passes.iter().map(floor).collect())).collect();
        let edge_point = [false, true].map(|is_written| model.least_traffic(Store::Scratch(0), is_written)[0]);
        Self { model, fusions, edge_point: edge_point.into_iter().sum::<Traffic>().without_requests() }
    }

    /// `tilings` differ only in their fused steps, which are the first few of the fusions. The bound leaves out idle
    /// cores, strips, the cache, requests beyond the fewest and what is read only to fill a chunk.
    pub fn of(&self, tilings: &[Tiling<'a>]) -> Vec<Candidate<'a>> {
        let Some(&most) = tilings.last() else { return Vec::new() };
        let (model, cost, points) = (self.model, &self.model.least_cost, Points::new(self.model.problem, most));
        let (computed, handovers) = (model.computed(cost, &points, most.fused), model.handovers(most));

        let candidate = |(&tiling, &(passes, ref floors)): (&Tiling<'a>, &(&'a [Passes], Vec<Floor>))| {
            let mut candidate = Candidate { tiling, passes, time: 0 };
            let edges = handovers.saturating_mul(least_edge_points(model, tiling));
            for (Passes { count, route }, floor) in passes.iter().zip(floors) {
                let mut traffic =
                    floor.fixed + self.edge_point * if tiling.edges_go(Through::Scratch) { edges } else { 0 };
                for (source, &point) in model.segment.sources.iter().zip(&floor.per_point) {
                    traffic = traffic + point * points.with(&model.segment.widened(&source.halo, route.fused() - 1));
                }
                let moves =
                    model.moved(&points, route).saturating_add(edges.saturating_mul(2)).saturating_mul(cost.moved);
                let kernel = picos(computed[route.fused() as usize].saturating_add(moves), cost.per_second);
                let prices = &model.costs.prices;
                let busiest = prices.storage(&traffic).max(kernel.saturating_add(prices.cores(&traffic)));
                candidate.time = candidate.time.saturating_add(busiest.saturating_mul((*count).into()));
            }
            candidate
        };
        tilings.iter().zip(&self.fusions).map(candidate).collect()
    }
}

fn tile_points(tiling: Tiling) -> u128 {
    tiling.across().map(|axis| u128::from(tiling.tile[axis])).product()
}

/// Fewer points than a tile's stored edge has: those without any halo.
fn least_edge_points(model: &Model, tiling: Tiling) -> u128 {
    let Some(axis) = tiling.edge_axis() else { return 0 };
    let width: u64 = model.segment.kept(axis, tiling.fused).map(|(kept, count)| kept * count).sum();
    tile_points(tiling) / u128::from(tiling.tile[axis])
        * u128::from(model.problem.shape[tiling.stream])
        * u128::from(width)
}

/// Fewer bytes than the window and an edge in memory take. More fused steps never make it less.
pub fn least_bytes(model: &Model, tiling: Tiling) -> u128 {
    let length = model.problem.shape[tiling.stream];
    let planes: u64 =
        model.segment.kept(tiling.stream, tiling.fused).map(|(kept, count)| kept.min(length) * count).sum();
    let edge = if tiling.edges_go(Through::Memory) { least_edge_points(model, tiling) } else { 0 };
    (tile_points(tiling) * u128::from(planes) + edge) * u128::from(model.problem.itemsize())
}
