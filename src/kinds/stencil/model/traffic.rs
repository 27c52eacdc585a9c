//! What a pass asks of the disk and the codecs.

use itertools::Itertools;

use super::{
    super::{route::Route, scheme::Through, stage::Sides},
    Model, Tiled, cuts,
};
use crate::arrays::{
    Layout,
    model::{Cuts, Traffic},
    steps::Store,
};

impl Model<'_> {
    /// `cuts` has an item for each of the problem's axes, of which a field that is broadcast may lack the first.
    pub(super) fn read(&self, store: Store, cuts: &[Cuts]) -> Traffic {
        let layout = self.layout(store);
        self.costs.read(store, layout, &cuts[cuts.len() - layout.shape.len()..])
    }

    /// The least that a pass can ask of a store: the traffic of one point, and that of the whole array at once.
    pub fn least_traffic(&self, store: Store, is_written: bool) -> [Traffic; 2] {
        let layout = self.layout(store);
        let point = Layout { compressed: layout.compressed, ..Layout::flat(Vec::new(), layout.itemsize) };
        let mut all = layout.whole().into_iter().map(Cuts::one).collect_vec();
        all[..layout.shape.len().saturating_sub(self.problem.shape.len())].fill(Cuts::one(0..1));
        [(&point, &[][..]), (layout, &all)].map(|(layout, cuts)| {
            if is_written { self.costs.write(store, layout, cuts) } else { self.costs.read(store, layout, cuts) }
        })
    }
}

impl Tiled<'_> {
    pub(super) fn traffic(&self, route: &Route, slab: u64) -> Traffic {
        let Self { model, tiling, .. } = *self;
        let reads = route.sources.iter().zip(&model.segment.sources).map(|(&(_, store), source)| {
            self.reads(store, &model.segment.widened(&source.halo, route.fused() - 1), slab)
        });
        let side = |axis| if axis == tiling.stream { self.filled_thickness(route, slab) } else { tiling.tile[axis] };
        let tiles = model.problem.shape.iter().enumerate().map(|(axis, &length)| Cuts::tiles(length, side(axis)));
        // The output may have axes for its members and its snapshots, of which a sink writes one index.
        let cuts = std::iter::repeat_n(Cuts::one(0..1), 2).chain(tiles).collect_vec();
        let writes = route.sinks.iter().map(|&(_, store)| {
            let layout = model.layout(store);
            model.costs.write(store, layout, &cuts[cuts.len() - layout.shape.len()..])
        });
        reads.chain(writes).sum::<Traffic>() + self.edge_traffic(route, slab)
    }

    fn reads(&self, store: Store, halo: &Sides, slab: u64) -> Traffic {
        let Self { model, tiling, .. } = *self;
        let (problem, stream, thickness) = (model.problem, tiling.stream, self.thickness(store, slab));
        let mut repeats = 1;
        let mut cut = |(axis, &length): (usize, &u64)| {
            let side = tiling.tile[axis];
            if problem.is_broadcast(store, axis) {
                repeats *= if axis == stream { 1 } else { length.div_ceil(side) };
                Cuts::one(0..1)
            } else if axis == stream {
                Cuts::tiles(length, thickness.unwrap_or(length))
            } else if Some(axis) == tiling.edge_axis() {
                cuts::with_edges(length, side, halo[axis], problem.wraps(axis))
            } else {
                cuts::with_halos(length, side, halo[axis], problem.wraps(axis))
            }
        };
        let mut reads = problem.shape.iter().enumerate().map(&mut cut).collect_vec();
        let mut traffic = model.read(store, &reads);

        if let Some(thickness) = thickness.filter(|_| problem.wraps(stream)) {
            let (length, overrun) = (problem.shape[stream], halo[stream]);
            reads[stream] = cuts::both_ends(length, overrun % length, thickness);
            traffic = traffic * u128::from(1 + 2 * (overrun / length)) + model.read(store, &reads);
        }
        traffic * u128::from(repeats)
    }

    fn edge_traffic(&self, route: &Route, slab: u64) -> Traffic {
        let Self { model, tiling, .. } = *self;
        if !tiling.edges_go(Through::Scratch) {
            return Traffic::default();
        }
        let (row, store) = (self.window.edge_row() as u64, Store::Scratch(0));
        let layout = Layout::flat(vec![self.window.fronts, row], model.problem.itemsize());
        let cuts = [Cuts::tiles(model.fronts(tiling.stream, route.fused()), slab), Cuts::one(0..row)];
        (model.costs.read(store, &layout, &cuts) + model.costs.write(store, &layout, &cuts)) * model.handovers(tiling)
    }
}
