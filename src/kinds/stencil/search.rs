//! The exact search: best first over the tilings, by a lower bound on their time.
//!
//! Thicker slabs never take longer and never need less memory, so for each tiling and number of
//! buffers only the thickest that fits is costed.

use itertools::Itertools;

use super::{
    family,
    model::{Model, Passes, Tiling, across},
    problem::{Problem, Scheme},
};
use crate::{
    arrays::{model::too_little_memory, steps::Store},
    base::{
        budget::Budget,
        exact::{Picos, seconds},
    },
    engine::Answer,
};

/// A tiling that may fit, and the least that its passes can take.
struct Candidate<'a> {
    tiling: Tiling<'a>,
    bound: Picos,
    /// The disk's part of the bound.
    disk: Picos,
}

/// The order of schemes: a tie in time goes to the one that spares the disk, and then to less memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    time: Picos,
    disk: Picos,
    memory: u128,
}

impl Rank {
    fn of(model: &Model, scheme: &Scheme) -> Self {
        let totals = model.totals(scheme);
        Self { time: totals.time, disk: model.costs.disk(&totals.traffic), memory: totals.buffer_bytes }
    }
}

/// A step of the budget is one tiling costed.
pub fn search(problem: &Problem, budget: &Budget) -> Answer<Scheme> {
    if problem.is_empty() {
        let idle = Scheme { stream_axis: 0, tile: vec![1; problem.shape().len()], fused_steps: 1, buffers: 1 };
        let fits = problem.job.least_cap(0) <= problem.job.memory.into();
        return if fits { Answer::Optimal(idle) } else { refusal(problem) };
    }
    let (model, room) = (Model::new(problem), u128::from(problem.job.room()));
    let (tiles, fusions) = (all_tiles(problem), family::fusions(problem.steps));
    let mut all = Vec::new();
    for (stream, tile) in &tiles {
        if budget.is_spent(0) {
            return Answer::Unknown;
        }
        all.extend(candidates(&model, *stream, tile, &fusions, room));
    }

    let mut best: Option<(Rank, Scheme)> = None;
    for (costed, candidate) in all.into_iter().sorted_by_key(|candidate| (candidate.bound, candidate.disk)).enumerate()
    {
        if best.as_ref().is_some_and(|(rank, _)| (rank.time, rank.disk) < (candidate.bound, candidate.disk)) {
            break;
        }
        if budget.is_spent(costed as u64) {
            return match best {
                Some((rank, _)) if rank.time <= candidate.bound => break,
                Some((_, scheme)) => Answer::Feasible { scheme, bound: seconds(candidate.bound) },
                None => Answer::Unknown,
            };
        }
        for scheme in thickest(&model, candidate.tiling, room) {
            if best.as_ref().is_some_and(|(least, _)| Rank::of(&model, &scheme).time > least.time) {
                continue;
            }
            let scheme = thinnest_as_fast(&model, scheme);
            let rank = Rank::of(&model, &scheme);
            if best.as_ref().is_none_or(|(least, _)| rank < *least) {
                best = Some((rank, scheme));
            }
        }
    }
    best.map_or_else(|| refusal(problem), |(_, scheme)| Answer::Optimal(with_spare_buffers(&model, scheme, room)))
}

fn all_tiles(problem: &Problem) -> Vec<(usize, Vec<u64>)> {
    let along = |stream| family::tiles(problem, stream).into_iter().map(move |tile| (stream, tile));
    (0..problem.shape().len()).flat_map(along).collect()
}

/// The bound leaves out idle cores, the cache, requests beyond the fewest and what is read only to fill a chunk.
fn candidates<'a>(model: &Model, stream: usize, tile: &'a [u64], fusions: &[u64], room: u128) -> Vec<Candidate<'a>> {
    let problem = model.problem;
    let tilings = fusions.iter().map(|&fused| Tiling { stream, tile, fused });
    let tilings =
        tilings.take_while(|&tiling| family::holds_halos(problem, tiling) && least_window(problem, tiling) <= room);
    let tilings = tilings.collect_vec();
    let most = tilings.last().map_or(0, |tiling| tiling.fused as usize);
    let points = model.points(stream, tile).take(most + 1).collect_vec();
    let computed = points.iter().scan(0, |sum, points| Some(std::mem::replace(sum, *sum + points))).collect_vec();

    let reads = [Store::Input(0), Store::Scratch(0)].map(|store| model.least_traffic(store, false));
    let writes = [Store::Output, Store::Scratch(0)].map(|store| model.least_traffic(store, true));

    let candidate = |tiling: Tiling<'a>| {
        let mut candidate = Candidate { tiling, bound: 0, disk: 0 };
        for Passes { count, from, to, steps } in model.passes(tiling.fused) {
            let fed = points[steps as usize];
            let ([point, input], [_, output]) =
                (reads[usize::from(from != Store::Input(0))], writes[usize::from(to != Store::Output)]);
            let mut read = point * fed;
            (read.requests, read.files) = (input.requests, input.files);
            let kernel = model.kernel_time(&model.least_cost, fed, computed[steps as usize], 0);
            let (disk, kernel) =
                (model.costs.disk(&(read + output)), kernel.saturating_add(model.costs.codecs(&(read + output))));
            candidate.bound = candidate.bound.saturating_add(disk.max(kernel).saturating_mul(count.into()));
            candidate.disk = candidate.disk.saturating_add(disk.saturating_mul(count.into()));
        }
        candidate
    };
    tilings.into_iter().map(candidate).collect()
}

/// Fewer bytes than the window takes: its rings without their halos.
fn least_window(problem: &Problem, tiling: Tiling) -> u128 {
    let planes = (2 * problem.kernel.depth[tiling.stream]).min(problem.shape()[tiling.stream]);
    let points: u64 = across(tiling).map(|axis| tiling.tile[axis]).product();
    u128::from(points) * u128::from(planes * tiling.fused * problem.itemsize())
}

/// For one buffer and for two, the scheme with the thickest slabs that fit. More buffers save no time.
fn thickest<'a>(model: &'a Model, tiling: Tiling<'a>, room: u128) -> impl Iterator<Item = Scheme> + 'a {
    let (window, slabs) = (model.window(tiling), family::slabs(model.problem.shape()[tiling.stream]));
    [1, 2].into_iter().filter_map(move |buffers| {
        let fits = |&slab: &u64| {
            model.buffer_bytes(tiling, &window, slab, buffers) <= room
                && family::can_overlap(model, tiling, slab, buffers)
        };
        let slab = fits(&slabs[0]).then(|| slabs[slabs.partition_point(fits) - 1])?;
        Some(scheme(tiling, slab, buffers))
    })
}

/// The same scheme with the thinnest slabs that cost nothing and still fill a request.
fn thinnest_as_fast(model: &Model, thickest: Scheme) -> Scheme {
    let (tiling, least) = (Tiling::from(&thickest), Rank::of(model, &thickest));
    let plane_bytes = across(tiling).map(|axis| u128::from(tiling.tile[axis])).product::<u128>()
        * u128::from(model.problem.itemsize());
    let slabs = family::slabs(thickest.tile[thickest.stream_axis]);
    let is_too_thin = |&slab: &u64| {
        u128::from(slab) * plane_bytes < model.problem.job.request_bytes().into()
            || Rank::of(model, &scheme(tiling, slab, thickest.buffers)) > least
    };
    scheme(tiling, slabs[slabs.partition_point(is_too_thin).min(slabs.len() - 1)], thickest.buffers)
}

/// Spare buffers ride out a disk that is slow now and then, which the model does not see.
fn with_spare_buffers(model: &Model, best: Scheme, room: u128) -> Scheme {
    let (tiling, slab) = (Tiling::from(&best), best.tile[best.stream_axis]);
    let bytes = |buffers| model.buffer_bytes(tiling, &model.window(tiling), slab, buffers);
    let most = room.min(bytes(best.buffers) + family::SPARE_BYTES);
    let more = (best.buffers..=family::MOST_BUFFERS).rfind(|&buffers| bytes(buffers) <= most);
    scheme(tiling, slab, more.filter(|_| best.buffers > 1).unwrap_or(best.buffers))
}

pub fn scheme(tiling: Tiling, slab: u64, buffers: u64) -> Scheme {
    let mut tile = tiling.tile.to_vec();
    tile[tiling.stream] = slab;
    Scheme { stream_axis: tiling.stream, tile, fused_steps: tiling.fused, buffers }
}

/// The least that any scheme of the family takes beside the reserve.
pub fn least_buffer_bytes(problem: &Problem) -> u128 {
    if problem.is_empty() {
        return 0;
    }
    let (model, fusions, mut least) = (Model::new(problem), family::fusions(problem.steps), u128::MAX);
    // From the smallest tiles up, so that most of the rest are passed over.
    for (stream, tile) in all_tiles(problem).iter().rev() {
        for tiling in fusions.iter().map(|&fused| Tiling { stream: *stream, tile, fused }) {
            if !family::holds_halos(problem, tiling) || least_window(problem, tiling) >= least {
                break;
            }
            least = least.min(model.buffer_bytes(tiling, &model.window(tiling), 1, 1));
        }
    }
    least
}

fn refusal(problem: &Problem) -> Answer<Scheme> {
    let what = "the smallest tile with its halos";
    Answer::Infeasible(vec![too_little_memory(&problem.job, least_buffer_bytes(problem), what)])
}
