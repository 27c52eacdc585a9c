//! The exact search: every stream of the family is priced, and the turns are left to their own search.

mod levels;

use itertools::{Itertools, iproduct, izip};
use num_integer::Integer;

use super::{
    model::{self, IntoTiles, Streaming},
    problem::{Problem, Scheme, Stream},
};
use crate::{
    arrays::{
        model::too_little_memory,
        turn::{
            self, Side,
            growth::{BlockSizes, distance, toward},
            model::Model,
            smaller,
        },
    },
    base::{budget::Budget, exact::seconds, format},
    engine::{Answer, Reason},
    kind::Caps,
};

/// A stream keeps nothing of a slab, so slabs this many times smaller than a block serve as well, and start sooner.
const SLABS_TO_A_BLOCK: u64 = 4;

pub fn search(problem: &Problem, budget: &Budget) -> Answer<Scheme> {
    let answers = if problem.is_pyramid() { levels::candidates(problem, budget) } else { candidates(problem, budget) };
    let is_proved = answers.iter().all(Answer::is_proved);
    match answers.iter().filter_map(Answer::scheme).min_by_key(|scheme| model::totals(problem, scheme).time).cloned() {
        Some(scheme) if is_proved => Answer::Optimal(scheme),
        Some(scheme) => Answer::Feasible { scheme, bound: seconds(least_time(problem)) },
        None => Answer::Infeasible(vec![shortage(problem)]),
    }
}

/// The best stream, and the best turn.
fn candidates(problem: &Problem, budget: &Budget) -> Vec<Answer<Scheme>> {
    let stream =
        best_stream(problem).map(|stream| Answer::Optimal(Scheme { stream: Some(stream), ..Scheme::default() }));
    let turn = problem.can_turn().then(|| {
        let answer = turn::search::search(&Model::ending_in(&problem.turn(), &IntoTiles(problem)), budget);
        answer.map(|turn| Scheme { passes: turn.passes, ..Scheme::default() })
    });
    stream.into_iter().chain(turn).collect()
}

/// No scheme is quicker than its arithmetic alone.
fn least_time(problem: &Problem) -> u128 {
    let work = (1..=problem.binnings.len()).map(|level| model::work(problem, level)).sum();
    model::computing(problem, work)
}

fn best_stream(problem: &Problem) -> Option<Stream> {
    let (job, model) = (&problem.job, Streaming::new(problem));
    let preferred = job.machine.rechunk.preferred_block.0 / SLABS_TO_A_BLOCK;
    let fits = |stream: &Stream| job.reserve() <= job.memory && model.buffer_bytes(stream) <= job.room().into();
    streams(problem).filter(fits).min_by_key(|stream| {
        let slab_bytes = problem.volume(0, &problem.largest_slab(stream)) * problem.itemsize(0);
        (model.totals(stream).time, distance(slab_bytes, preferred), problem.volume(1, &stream.tile))
    })
}

/// The family of streams, with two buffers before one.
pub fn streams(problem: &Problem) -> impl Iterator<Item = Stream> {
    let tiles = if problem.accumulator_bytes().is_some() { tiles(problem) } else { Vec::new() };
    tiles.into_iter().flat_map(move |tile| {
        let grain = smaller(&problem.input().grain(), &problem.largest_box(0));
        let span = izip!(&problem.binning().0, &tile, &grain, problem.largest_box(0))
            .map(|(axis, tile, &chunk, length)| (tile * axis.widest).next_multiple_of(chunk).min(length))
            .collect_vec();
        let slabs = BlockSizes::starting_at(grain.clone()).grow(&span, &grain, &input_order(problem)).within(u64::MAX);
        iproduct!(slabs, [2, 1])
            .map(move |(slab, buffers)| problem.normal(&Stream { tile: tile.clone(), slab, buffers }))
    })
}

fn tiles(problem: &Problem) -> Vec<Vec<u64>> {
    let (whole, order) = (problem.largest_box(1), input_order(problem));
    let side = |grain| Side { chunked: true, grain, order: order.clone() };
    // After so many results a window and an input chunk end together. For groups that is unknown.
    let aligned = |all_groups: bool| {
        let sides = izip!(&problem.binning().0, problem.input().grain()).map(|(axis, chunk)| match axis.groups {
            Some(_) if all_groups => u64::MAX,
            Some(_) => 1,
            None => chunk / chunk.gcd(&axis.widest),
        });
        smaller(&sides.collect_vec(), &whole)
    };
    let grown = |goal| toward(&whole, &side(problem.output_grain()), &side(goal)).within(u64::MAX);
    [false, true].map(aligned).into_iter().dedup().flat_map(grown).unique().collect()
}

/// The input's axes, from the slowest to the fastest.
fn input_order(problem: &Problem) -> Vec<usize> {
    let axes = 0..problem.rank();
    if problem.input().fortran { axes.rev().collect() } else { axes.collect() }
}

/// The least that the buffers of any scheme take.
fn least_buffer_bytes(problem: &Problem) -> u128 {
    if problem.is_pyramid() {
        return levels::least_buffer_bytes(problem);
    }
    let model = Streaming::new(problem);
    let streaming = streams(problem).map(|stream| model.buffer_bytes(&stream));
    let turning = || turn::search::least_buffer_bytes(&Model::ending_in(&problem.turn(), &IntoTiles(problem)));
    streaming.chain(problem.can_turn().then(turning)).min().expect("what cannot turn can stream")
}

/// Why no scheme fits, and what would.
pub fn shortage(problem: &Problem) -> Reason {
    let chunk = format::bytes(problem.job.output.layout.grain_bytes() as f64);
    let what = match problem.accumulator_bytes() {
        _ if problem.is_pyramid() => format!("a chunk of the pyramid ({chunk}) and what is made of it"),
        Some(_) => format!("the least of the output that is written alone ({chunk}) and what goes into it"),
        None => {
            let window = problem.binning().each(|axis| axis.grain());
            format!(
                "a whole window of {} and the results that are written with its own ({chunk})",
                format::shape(&window)
            )
        }
    };
    too_little_memory(&problem.job, least_buffer_bytes(problem), &what)
}

pub fn caps(problem: &Problem) -> Caps<Scheme> {
    let unlimited = problem.under(u64::MAX);
    let answer = search(&unlimited, &Budget::default());
    let Some(best) = answer.scheme() else { return Caps::Infeasible(vec![shortage(&unlimited)]) };
    let [least, most] = [least_buffer_bytes(problem), model::totals(&unlimited, best).buffer_bytes]
        .map(|bytes| problem.job.cap_for(bytes));
    Caps::Between { least, most }
}
