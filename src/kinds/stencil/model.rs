//! The solver's formulas: the memory and the time of a phase, in closed form.
//!
//! They hold for the family's schemes, in which no halo is deeper than a tile that it overlaps.

mod baselines;
mod cuts;
mod points;
mod slabbed;
mod traffic;

pub use baselines::baselines;
use itertools::Itertools;
pub use points::Points;
use slabbed::{Memory, Slabbed};

use super::{
    kernel_cost::KernelCost,
    problem::Problem,
    route::{Groups, Route},
    scheme::{Scheme, Through, Tiling},
    segment::Segment,
    stage::Sides,
    window::WindowShape,
};
use crate::{
    arrays::{
        Layout, footprint,
        model::{Costs, Load, Totals, picos},
        steps::Store,
    },
    base::exact::Picos,
};

/// The formulas for one run of stages.
pub struct Model<'a> {
    pub problem: &'a Problem,
    pub segment: Segment,
    pub costs: Costs<'a>,
    pub least_cost: KernelCost,
    /// Each halo that a stage has, with the stages that have it.
    halos: Vec<(Sides, Vec<usize>)>,
    scratch: Layout,
}

/// Passes that all cost the same, and the route of one of them.
pub struct Passes {
    pub count: u64,
    pub route: Route,
}

/// A tiling, with all that does not depend on its slabs and buffers.
pub struct Tiled<'a> {
    pub model: &'a Model<'a>,
    pub tiling: Tiling<'a>,
    pub passes: &'a [Passes],
    pub window: WindowShape,
    /// The bytes of the window and of the kernel's records.
    fixed_bytes: u128,
}

/// The prices of a tiling, and the work of each kind of pass apart from that for its slabs.
pub struct Work(KernelCost, Vec<u128>);

impl Work {
    /// The processor's time, without the slabs' work and the codecs.
    pub fn least_time(&self, passes: &[Passes]) -> Picos {
        let time =
            |(passes, &work): (&Passes, &u128)| picos(work, self.0.per_second).saturating_mul(passes.count.into());
        passes.iter().zip(&self.1).map(time).fold(0, Picos::saturating_add)
    }
}

impl<'a> Model<'a> {
    pub fn new(problem: &'a Problem, stages: std::ops::Range<usize>) -> Self {
        let segment = Segment::new(problem, stages);
        let halos = segment.results.iter().enumerate().map(|(stage, result)| (result.halo, stage)).into_group_map();
        Self {
            problem,
            costs: Costs::new(&problem.job),
            least_cost: KernelCost::least(problem, &segment),
            halos: halos.into_iter().collect(),
            scratch: problem.scratch(),
            segment,
        }
    }

    pub fn layout(&self, store: Store) -> &Layout {
        if matches!(store, Store::Scratch(_)) { &self.scratch } else { self.problem.job.layout(store) }
    }

    /// The first pass, the last, the others that end at a snapshot, and the rest.
    pub fn passes(&self, fused: u64) -> Vec<Passes> {
        let groups = Groups::new(self.problem, fused);
        let (count, per_period) = (groups.count, groups.per_period);
        let between = count.saturating_sub(2);
        let snapshots = if per_period == 1 { between } else { count / per_period - 1 };
        let kinds = [
            (1, 0),
            (count.min(2) - 1, count - 1),
            (snapshots, (per_period - 1).max(1)),
            (between - snapshots, if per_period == 2 { 2 } else { 1 }),
        ];
        let passes =
            |(count, group)| Passes { count, route: groups.route(self.problem, &self.segment, group, |_, _| 0) };
        kinds.into_iter().filter(|&(count, _)| count > 0).map(passes).collect()
    }

    pub fn tiled(&'a self, tiling: Tiling<'a>, passes: &'a [Passes]) -> Tiled<'a> {
        let window = WindowShape::new(self.problem, &self.segment, tiling);
        let records = window.records(self.problem, &self.segment, tiling.fused);
        let fixed_bytes = footprint(window.bytes(self.problem).into()) + u128::from(records);
        Tiled { model: self, tiling, passes, window, fixed_bytes }
    }

    /// Item `n` is the work of the stages of `n` fused steps, over all tiles.
    pub fn computed(&self, cost: &KernelCost, points: &Points, most_steps: u64) -> Vec<u128> {
        let price = |stages: &[usize]| stages.iter().map(|&stage| cost.stages[stage]).sum::<u128>();
        let prices = self.halos.iter().map(|(halo, stages)| (halo, price(stages))).collect_vec();
        let mut sums = vec![0u128];
        for later_steps in 0..most_steps {
            let works = prices
                .iter()
                .map(|&(halo, price)| points.with(&self.segment.widened(halo, later_steps)).saturating_mul(price));
            sums.push(works.fold(sums[later_steps as usize], u128::saturating_add));
        }
        sums
    }

    /// The points that a pass moves into the window from slabs, and out of it to slabs.
    pub fn moved(&self, points: &Points, route: &Route) -> u128 {
        let fed = self
            .segment
            .sources
            .iter()
            .map(|source| points.with(&self.segment.widened(&source.halo, route.fused() - 1)));
        fed.fold(route.sinks.len() as u128 * u128::from(self.scratch.elements()), u128::saturating_add)
    }

    /// How often a pass hands an edge from one tile to the next.
    pub fn handovers(&self, tiling: Tiling) -> u128 {
        let tiles = |axis: usize| self.problem.shape[axis].div_ceil(tiling.tile[axis]);
        let along = |edge: usize| tiling.across().map(|axis| tiles(axis) - u64::from(axis == edge)).product::<u64>();
        tiling.edge_axis().map_or(0, along).into()
    }

    /// The positions of the front in a pass of so many steps.
    pub fn fronts(&self, stream: usize, steps: u64) -> u64 {
        let ends = if self.problem.wraps(stream) { 2 } else { 1 };
        self.problem.shape[stream] + ends * self.segment.halo(steps)[stream]
    }
}

impl Tiled<'_> {
    /// The planes of a slab of a store, or `None` if the store is broadcast along the stream.
    fn thickness(&self, store: Store, slab: u64) -> Option<u64> {
        let (problem, stream) = (self.model.problem, self.tiling.stream);
        (!problem.is_broadcast(store, stream))
            .then(|| slab.next_multiple_of(problem.grain(store, stream)).min(problem.shape[stream]))
    }

    /// The slabs that a pass fills have the thickness that its outputs need.
    fn filled_thickness(&self, route: &Route, slab: u64) -> u64 {
        route.sinks.iter().filter_map(|&(_, store)| self.thickness(store, slab)).max().unwrap_or(slab)
    }

    fn slabs(&self, thickness: u64) -> u64 {
        let (shape, tiling) = (&self.model.problem.shape, self.tiling);
        let tiles: u64 = tiling.across().map(|axis| shape[axis].div_ceil(tiling.tile[axis])).product();
        tiles * shape[tiling.stream].div_ceil(thickness)
    }

    /// The bytes that the fullest pass takes beside the reserve.
    pub fn buffer_bytes(&self, slab: u64, buffers: u64) -> u128 {
        let each = self.passes.iter().map(|passes| self.memory(&passes.route, slab).with(buffers));
        each.max().unwrap_or(self.fixed_bytes)
    }

    fn memory(&self, route: &Route, slab: u64) -> Memory {
        let Self { model, tiling, .. } = *self;
        let plane: u64 = tiling.across().map(|axis| tiling.tile[axis]).product();
        let edge = |fronts: u64| {
            footprint(self.window.edge_row().saturating_mul(u128::from(fronts * model.problem.itemsize())))
        };
        let itemsize = |store| u128::from(model.layout(store).itemsize);
        let filled = u128::from(plane * self.filled_thickness(route, slab));
        let written: u128 = route.sinks.iter().map(|&(_, store)| footprint(filled * itemsize(store))).sum();
        let read = route.sources.iter().zip(&model.segment.sources).map(|(&(_, store), source)| {
            let bytes = u128::from(self.thickness(store, slab).unwrap_or(1)) * itemsize(store);
            self.piece_bytes(store, &model.segment.widened(&source.halo, route.fused() - 1), 0, bytes)
        });
        let (whole_edge, edge_parts) = match tiling.edges.map(|edges| edges.through) {
            Some(Through::Memory) => (edge(model.fronts(tiling.stream, route.fused())), 0),
            Some(Through::Scratch) => (0, edge(slab).saturating_mul(2)),
            None => (0, 0),
        };
        Memory {
            fixed: self.fixed_bytes.saturating_add(whole_edge),
            for_each_buffer: edge_parts.saturating_add(written + read.sum::<u128>()),
        }
    }

    /// The buffers of one slab that is read, given their `bytes` on the axes before `axis`.
    fn piece_bytes(&self, store: Store, halos: &Sides, axis: usize, bytes: u128) -> u128 {
        let (problem, tiling) = (self.model.problem, self.tiling);
        let Some(&length) = problem.shape.get(axis) else { return footprint(bytes) };
        let with_side = |side: u64| self.piece_bytes(store, halos, axis + 1, bytes * u128::from(side));
        let (side, halo) = (tiling.tile[axis], halos[axis]);
        let near = length.min(side + if Some(axis) == tiling.edge_axis() { halo } else { 2 * halo });
        match () {
            () if axis == tiling.stream || problem.is_broadcast(store, axis) => with_side(1),
            () if problem.wraps(axis) && side < length => with_side(near) + 2 * with_side(halo),
            () => with_side(near),
        }
    }

    pub fn work(&self) -> Work {
        let Self { model, tiling, .. } = *self;
        let (cost, points) = (
            model.least_cost.through(model.problem, &model.segment, tiling, &self.window),
            Points::new(model.problem, tiling),
        );
        let computed = model.computed(&cost, &points, tiling.fused);
        let of_pass = |Passes { route, .. }: &Passes| {
            let rows = 2 * model.handovers(tiling) * u128::from(model.fronts(tiling.stream, route.fused()));
            let edges = rows.saturating_mul(self.window.edge_row()).saturating_mul(cost.handed_on);
            let moves = model.moved(&points, route).saturating_mul(cost.moved);
            computed[route.fused() as usize].saturating_add(moves).saturating_add(edges)
        };
        let passes = self.passes.iter().map(of_pass).collect();
        Work(cost, passes)
    }

    pub fn slabbed(&self, Work(cost, works): &Work, slab: u64) -> Slabbed<'_> {
        let of_pass = |(Passes { route, .. }, work): (&Passes, &u128)| {
            let slabs = cost.slab.saturating_mul(self.slabs(self.filled_thickness(route, slab)).into());
            let filling = picos(work.saturating_add(slabs), cost.per_second);
            let load = Load { traffic: self.traffic(route, slab), filling, ..Load::default() };
            (
                load,
                self.tiling.rounds(self.model.problem, &self.model.segment, route, slab, 1),
                self.memory(route, slab),
            )
        };
        Slabbed { tiled: self, each: self.passes.iter().zip(works).map(of_pass).collect() }
    }

    fn scratch_bytes(&self) -> u128 {
        let Self { model, tiling, .. } = *self;
        let groups = Groups::new(model.problem, tiling.fused);
        let files: u64 =
            model.segment.stages.clone().map(|stage| groups.files(model.problem, &model.segment, stage)).sum();
        let edges = if tiling.edges_go(Through::Scratch) { self.window.edge_bytes(model.problem) } else { 0 };
        u128::from(files) * u128::from(model.scratch.bytes()) + edges
    }
}

/// A whole scheme. Its phases take their turns, so their times add up and their memory does not.
pub fn totals(problem: &Problem, scheme: &Scheme) -> Totals {
    if problem.is_empty() {
        return Totals { passes: 1, ..Totals::default() };
    }
    scheme.phases(problem).iter().fold(Totals::default(), |sum, phase| {
        let model = Model::new(problem, phase.stages.clone());
        let passes = model.passes(phase.fused);
        let tiled = model.tiled(phase.tiling(), &passes);
        let own = tiled.slabbed(&tiled.work(), phase.slab()).totals(phase.buffers);
        sum.then(Totals { scratch_bytes: tiled.scratch_bytes(), ..own })
    })
}
