//! The solver's formulas: the memory and the time of a scheme, in closed form.
//!
//! They hold for the family's schemes, in which no halo is deeper than a tile that it borders.

use std::ops::Range;

use super::{
    kernel_cost::KernelCost,
    problem::{Problem, Scheme},
    stage::MAX_AXES,
    window::WindowShape,
};
use crate::{
    arrays::{
        Layout, footprint,
        model::{Costs, Cuts, Totals, Traffic, picos},
        steps::Store,
    },
    base::exact::Picos,
};

pub struct Model<'a> {
    pub problem: &'a Problem,
    pub costs: Costs<'a>,
    pub least_cost: KernelCost,
    scratch: Layout,
}

/// Passes that all cost the same.
#[derive(Clone, Copy)]
pub struct Passes {
    pub count: u64,
    pub from: Store,
    pub to: Store,
    pub steps: u64,
}

/// The decisions that fix the window and the kernel's work, whatever the slabs and the buffers.
#[derive(Clone, Copy)]
pub struct Tiling<'a> {
    pub stream: usize,
    /// Its side on the streamed axis is not used.
    pub tile: &'a [u64],
    pub fused: u64,
}

impl<'a> From<&'a Scheme> for Tiling<'a> {
    fn from(scheme: &'a Scheme) -> Self {
        Self { stream: scheme.stream_axis, tile: &scheme.tile, fused: scheme.fused_steps }
    }
}

impl<'a> Model<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        Self {
            problem,
            costs: Costs::new(&problem.job),
            least_cost: KernelCost::least(problem),
            scratch: problem.scratch(),
        }
    }

    pub fn layout(&self, store: Store) -> &Layout {
        if matches!(store, Store::Scratch(_)) { &self.scratch } else { self.problem.job.layout(store) }
    }

    pub fn window(&self, tiling: Tiling) -> WindowShape {
        WindowShape::new(self.problem, tiling.stream, tiling.tile, tiling.fused)
    }

    /// The first pass, those between, and the last.
    pub fn passes(&self, fused: u64) -> impl Iterator<Item = Passes> + use<> {
        let (earlier, scratch) = ((self.problem.steps - 1) / fused, Store::Scratch(0));
        let (from, steps) =
            (if earlier == 0 { Store::Input(0) } else { scratch }, self.problem.steps - earlier * fused);
        let kinds = [
            Passes { count: earlier.min(1), from: Store::Input(0), to: scratch, steps: fused },
            Passes { count: earlier.saturating_sub(1), from: scratch, to: scratch, steps: fused },
            Passes { count: 1, from, to: Store::Output, steps },
        ];
        kinds.into_iter().filter(|passes| passes.count > 0)
    }

    /// The planes of a slab of a store.
    pub fn thickness(&self, store: Store, stream: usize, slab: u64) -> u64 {
        let Layout { shape, chunks, .. } = self.layout(store);
        chunks.as_ref().map_or(slab, |chunks| slab.div_ceil(chunks[stream]) * chunks[stream]).min(shape[stream])
    }

    /// The bytes that the fullest pass takes beside the reserve.
    pub fn buffer_bytes(&self, tiling: Tiling, window: &WindowShape, slab: u64, buffers: u64) -> u128 {
        let Self { problem, .. } = self;
        let slabs = self.passes(tiling.fused).map(|Passes { from, to, steps, .. }| {
            let [read, written] =
                [from, to].map(|store| self.thickness(store, tiling.stream, slab) * self.layout(store).itemsize);
            let points: u64 = across(tiling).map(|axis| tiling.tile[axis]).product();
            self.piece_bytes(tiling, steps, 0, read.into()) + footprint(u128::from(points) * u128::from(written))
        });
        let window = footprint(window.bytes(problem).into()) + u128::from(window.records(problem, tiling.fused));
        window + u128::from(buffers) * slabs.max().unwrap_or(0)
    }

    /// The buffers of one slab that is read, given their `bytes` on the axes before `axis`.
    fn piece_bytes(&self, tiling: Tiling, steps: u64, axis: usize, bytes: u128) -> u128 {
        let Some(&length) = self.problem.shape().get(axis) else { return footprint(bytes) };
        let with_side = |side: u64| self.piece_bytes(tiling, steps, axis + 1, bytes * u128::from(side));
        let (side, halo) = (tiling.tile[axis], steps * self.problem.kernel.depth[axis]);
        match () {
            () if axis == tiling.stream => with_side(1),
            () if self.problem.wraps() && side < length => with_side(length.min(side + 2 * halo)) + 2 * with_side(halo),
            () => with_side(length.min(side + 2 * halo)),
        }
    }

    /// Item `n` is the points, over all tiles, of the step that comes `n` before the last of a pass.
    pub fn points(&self, stream: usize, tile: &[u64]) -> impl Iterator<Item = u128> + use<> {
        // For each axis: its length, the kernel's depth, the halos that are whole, and the room for one that is not.
        let mut axes = [(1, 0, 0, 0); MAX_AXES];
        for (axis, &length) in self.problem.shape().iter().enumerate() {
            let tiles = if axis == stream { 1 } else { length.div_ceil(tile[axis]) };
            let (halos, last_tile) = match tiles {
                _ if self.problem.wraps() && (axis == stream || tiles > 1) => (2 * tiles, 0),
                1 => (0, 0),
                _ => (2 * tiles - 3, length - (tiles - 1) * tile[axis]),
            };
            axes[axis] = (length, self.problem.kernel.depth[axis], halos, last_tile);
        }
        (0..).map(move |steps: u64| {
            let side =
                |(length, depth, halos, last_tile)| length + halos * steps * depth + u64::min(steps * depth, last_tile);
            axes.into_iter().map(side).map(u128::from).product()
        })
    }

    /// The processor's time for a pass that feeds and computes so many points, and fills so many slabs.
    pub fn kernel_time(&self, cost: &KernelCost, fed: u128, computed: u128, slabs: u64) -> Picos {
        let moves = (fed + u128::from(self.problem.input().elements())).saturating_mul(cost.moved);
        let work = computed.saturating_mul(cost.step).saturating_add(moves);
        picos(work.saturating_add(cost.slab.saturating_mul(slabs.into())), cost.per_second)
    }

    /// The slabs that a pass reads from a store, or writes to it.
    pub fn slabs(&self, tiling: Tiling, store: Store, slab: u64) -> u64 {
        let shape = self.problem.shape();
        let tiles: u64 = across(tiling).map(|axis| shape[axis].div_ceil(tiling.tile[axis])).product();
        tiles * shape[tiling.stream].div_ceil(self.thickness(store, tiling.stream, slab))
    }

    pub fn traffic(&self, tiling: Tiling, slab: u64, Passes { from, to, steps, .. }: Passes) -> Traffic {
        let (shape, depth, stream) = (self.problem.shape(), &self.problem.kernel.depth, tiling.stream);
        let cuts = |steps: u64| -> Vec<Cuts> {
            let cut = |axis: usize| match axis == stream {
                true => Cuts::default(),
                false => with_halos(shape[axis], tiling.tile[axis], steps * depth[axis], self.problem.wraps()),
            };
            (0..shape.len()).map(cut).collect()
        };
        let (mut reads, mut writes, length) = (cuts(steps), cuts(0), shape[stream]);
        let thickness = self.thickness(from, stream, slab);
        reads[stream] = Cuts::tiles(length, thickness);
        writes[stream] = Cuts::tiles(length, self.thickness(to, stream, slab));

        let overrun = if self.problem.wraps() { steps * depth[stream] } else { 0 };
        let laps = u128::from(1 + 2 * (overrun / length));
        let traffic =
            self.costs.read(from, self.layout(from), &reads) * laps + self.costs.write(to, self.layout(to), &writes);
        match overrun % length {
            0 => traffic,
            rest => {
                reads[stream] = and_slabs(Cuts::tiles(rest, thickness), length - rest..length, thickness);
                traffic + self.costs.read(from, self.layout(from), &reads)
            }
        }
    }

    /// The least that a pass can ask of a store: the traffic of one point, and that of the whole array at once.
    pub fn least_traffic(&self, store: Store, is_written: bool) -> [Traffic; 2] {
        let layout = self.layout(store);
        let point = Layout { compressed: layout.compressed, ..Layout::flat(Vec::new(), layout.itemsize) };
        [&point, layout].map(|layout| {
            let all: Vec<_> = layout.whole().into_iter().map(Cuts::one).collect();
            if is_written { self.costs.write(store, layout, &all) } else { self.costs.read(store, layout, &all) }
        })
    }

    pub fn totals(&self, scheme: &Scheme) -> Totals {
        let mut totals = Totals { passes: 1, ..Totals::default() };
        if self.problem.is_empty() {
            return totals;
        }
        let (tiling, slab) = (Tiling::from(scheme), scheme.tile[scheme.stream_axis]);
        let window = self.window(tiling);
        let cost = self.least_cost.through(self.problem, &window);
        for passes in self.passes(tiling.fused) {
            let (traffic, count) = (self.traffic(tiling, slab, passes), u128::from(passes.count));
            let mut points = self.points(tiling.stream, tiling.tile);
            let computed = points.by_ref().take(passes.steps as usize).sum();
            let kernel =
                self.kernel_time(&cost, points.next().unwrap_or(0), computed, self.slabs(tiling, passes.to, slab));
            let time = self.costs.pass(&traffic, kernel, scheme.buffers > 1);
            totals.time = totals.time.saturating_add(time.saturating_mul(count));
            totals.traffic = totals.traffic + traffic * count;
        }
        totals.passes = self.problem.steps.div_ceil(tiling.fused);
        totals.buffer_bytes = self.buffer_bytes(tiling, &window, slab, scheme.buffers);
        totals.scratch_bytes = u128::from((totals.passes - 1).min(2)) * u128::from(self.scratch.bytes());
        totals
    }

    /// The usual way: a pass for each step, in which every chunk is computed from itself and its neighbours,
    /// with the disk and all the cores at work together. A flat array is taken in blocks of at most 128 MiB.
    pub fn per_chunk(&self) -> Picos {
        let Self { problem, costs, .. } = self;
        let (shape, output) = (problem.shape(), problem.output());
        let block = problem.input().chunks.clone().or_else(|| output.chunks.clone()).unwrap_or_else(|| {
            let side = ((128 << 20) as f64 / problem.itemsize() as f64).powf(1.0 / shape.len() as f64);
            vec![(side + 1e-6) as u64; shape.len()]
        });
        let cuts = |steps: u64, block: &[u64]| -> Vec<Cuts> {
            let cut = |axis: usize| {
                let halo = shape[axis].min(steps * problem.kernel.depth[axis]);
                with_halos(shape[axis], block[axis].min(shape[axis]), halo, problem.wraps())
            };
            (0..shape.len()).map(cut).collect()
        };
        let (reads, writes) = (cuts(1, &block), cuts(0, output.chunks.as_ref().unwrap_or(&block)));
        let points = u128::from(output.elements());
        let (kernel, write) =
            (self.kernel_time(&self.least_cost, points, points, 0), costs.write(Store::Output, output, &writes));
        // Between steps the array is kept as the output is.
        let pass = |from| costs.pass(&(costs.read(from, self.layout(from), &reads) + write), kernel, true);
        pass(Store::Input(0)).saturating_add(pass(Store::Output).saturating_mul((problem.steps - 1).into()))
    }
}

pub fn across(tiling: Tiling) -> impl DoubleEndedIterator<Item = usize> + use<> {
    let stream = tiling.stream;
    (0..tiling.tile.len()).filter(move |&axis| axis != stream)
}

/// The intervals that the tiles of an axis read. A halo that wraps is an interval of its own.
fn with_halos(length: u64, side: u64, halo: u64, wraps: bool) -> Cuts {
    if side == length || halo == 0 {
        return Cuts::tiles(length, side);
    }
    let tiles = length.div_ceil(side);
    let inner_start = halo.div_ceil(side).min(tiles);
    let inner_end = ((length - halo) / side).max(inner_start);
    let mut cuts = Cuts::default();
    if inner_start < inner_end {
        cuts = cuts.and(inner_start * side - halo, side + 2 * halo, side, inner_end - inner_start);
    }
    for tile in (0..inner_start).chain(inner_end..tiles) {
        let (start, end) = (tile * side, length.min((tile + 1) * side));
        let (below, above) = (halo.saturating_sub(start), (end + halo).saturating_sub(length));
        cuts = and_one(cuts, start + below - halo..end + halo - above);
        if wraps {
            cuts = and_one(and_one(cuts, length - below..length), 0..above);
        }
    }
    cuts
}

/// Adds `planes`, cut at the multiples of `thickness`.
fn and_slabs(cuts: Cuts, planes: Range<u64>, thickness: u64) -> Cuts {
    let start = planes.start.next_multiple_of(thickness).min(planes.end);
    let whole = (planes.end - start) / thickness;
    let cuts = and_one(and_one(cuts, planes.start..start), start + whole * thickness..planes.end);
    cuts.and(start, thickness, thickness, whole)
}

fn and_one(cuts: Cuts, interval: Range<u64>) -> Cuts {
    cuts.and(interval.start, interval.end - interval.start, 0, 1)
}
