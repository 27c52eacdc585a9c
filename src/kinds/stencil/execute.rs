//! Runs the replayed steps on real files: the tasks, on every core.

mod convert;
mod pipeline;
mod prefetch;
mod slabs;
mod stretches;
mod strip;

use std::{hint::black_box, ops::Range, sync::Arc, time::Instant};

use itertools::Itertools;
use pipeline::Pipeline;
use rayon::prelude::*;
use slabs::{Piece, Slabs};
use strip::{Edge, Strip};

use super::{
    problem::Problem,
    scheme::Scheme,
    stage::{LINE, Real},
    steps::{Advance, PhasePlan, Plan, Route, Task},
};
use crate::{
    arrays::{
        Buffer, Number, Region, View,
        execute::{self, Run},
        steps::Step,
        tiles,
    },
    base::{budget::Budget, error::Result},
    kind::Execution,
};

pub fn execute(problem: &Problem, scheme: &Scheme, run: Run, budget: &Budget) -> Result<Execution> {
    let plan = Plan::new(problem, scheme);
    match problem.types.real {
        Number::F32 => execute_in::<f32>(problem, &plan, run, budget),
        _ => execute_in::<f64>(problem, &plan, run, budget),
    }
}

fn execute_in<T: Real>(problem: &Problem, plan: &Plan, run: Run, budget: &Budget) -> Result<Execution> {
    let compute = kernel::<T>(problem, plan, budget);
    execute::run(&problem.job, &plan.scratch, || plan.steps_in(run.part()), compute, run, budget)
}

/// The seconds that the computations among some steps take.
pub fn time(problem: &Problem, plan: &Plan, steps: &[Step<Task>]) -> Result<f64> {
    let budget = Budget::default();
    match problem.types.real {
        Number::F32 => problem.job.time_kernel(steps, kernel::<f32>(problem, plan, &budget)),
        _ => problem.job.time_kernel(steps, kernel::<f64>(problem, plan, &budget)),
    }
}

fn kernel<'a, T: Real>(
    problem: &'a Problem,
    plan: &'a Plan,
    budget: &Budget,
) -> impl FnMut(Task, &mut [Buffer]) -> Result<()> {
    let mut tile: Option<Tile<T>> = None;
    move |task, buffers: &mut [Buffer]| {
        match task {
            Task::Open { tile: region, phase, route } => {
                // The last tile's records go before the next one's are made.
                tile = None;
                tile = Some(Tile::open(problem, &plan.phases[phase], &region, route, buffers[0].values_mut()));
            }
            Task::Advance(advance) => {
                tile.as_mut().expect("the replay saw it opened").advance(&advance, buffers, budget)?
            }
        }
        // An interrupted task has left its slab unfinished.
        budget.check_interrupt()
    }
}

/// The tile that is in the window.
struct Tile<'a, T> {
    problem: &'a Problem,
    plan: &'a PhasePlan,
    route: Arc<Route>,
    pipeline: Pipeline<'a, T>,
    strips: Vec<Strip>,
    /// A strip's sides, with the whole length of the stream.
    strip_sides: Vec<u64>,
    /// Which of the window's copies of a lone strip has got furthest.
    latest_copy: usize,
    loads: Vec<convert::Load<T>>,
    saves: Vec<convert::Save<T>>,
}

impl<'a, T: Real> Tile<'a, T> {
    fn open(problem: &'a Problem, plan: &'a PhasePlan, region: &Region, route: Arc<Route>, memory: &mut [T]) -> Self {
        let pipeline = Pipeline::new(problem, plan, &route);
        let mut strip_sides = plan.window.strip[..region.len()].to_vec();
        strip_sides[plan.phase.stream] = problem.shape[plan.phase.stream];
        let memories = memory.chunks_exact_mut(plan.window.strip_points as usize);
        let strip = |(interior, memory): (Region, _)| Strip::new(&pipeline, slabs::extent(&interior), memory);
        Self {
            strips: tiles(region.clone(), strip_sides.clone()).zip(memories).map(strip).collect(),
            loads: route.sources.iter().map(|&(_, store)| convert::loader(problem, store)).collect(),
            saves: route.sinks.iter().map(|&(_, store)| convert::saver(problem, store)).collect(),
            problem,
            plan,
            route,
            pipeline,
            strip_sides,
            latest_copy: 0,
        }
    }

    fn advance(&mut self, advance: &Advance, buffers: &mut [Buffer], budget: &Budget) -> Result<()> {
        let Self { problem, plan, route, pipeline, strips, strip_sides, latest_copy, loads, saves } = self;
        let (window, buffers) = buffers.split_first_mut().expect("the replay saw its buffers");
        let (sinks, buffers) = buffers.split_at_mut(route.sinks.len());
        let (edge, sources) = buffers.split_at_mut(usize::from(advance.edge.is_some()));

        let pieces_of = |&(value, store)| {
            let own = advance.pieces.iter().zip(&*sources).filter(|((source, _), _)| *source == value);
            own.map(|((_, region), bytes)| Piece::new(problem, store, region, bytes)).collect_vec()
        };
        let pieces = route.sources.iter().map(pieces_of).collect_vec();
        let views = sinks.iter_mut().zip(&route.sinks);
        let views = views.map(|(buffer, &(_, store))| View::new(buffer, &advance.slab, problem.itemsize_in(store)));
        let slabs = |sinks| Slabs { pipeline, loads, saves, pieces: &pieces, sinks, budget };
        let memories = window.values_mut().chunks_exact_mut(plan.window.strip_points as usize);
        if plan.window.stretches > 1 {
            let copies = stretches::Copies { memories: memories.collect(), latest: latest_copy };
            return copies.advance(&mut strips[0], &advance.fronts, slabs(views.collect()));
        }

        let mut views = views.map(|view| view.into_tiles(strip_sides.clone())).collect_vec();
        // A strip's part of the stored edge is in one piece.
        let mut edges = edge.first_mut().zip(advance.edge.as_ref()).map(|(buffer, Range { start, end })| {
            let parts = buffer.values_mut().chunks_exact_mut(plan.window.edge_points as usize * (end - start) as usize);
            parts.map(|points| Edge { first_front: *start, points })
        });
        let jobs = strips.iter_mut().zip(memories).map(|(strip, memory)| {
            let sinks = views.iter_mut().filter_map(Iterator::next).collect();
            (strip, memory, sinks, edges.as_mut().and_then(Iterator::next))
        });
        jobs.collect_vec().into_par_iter().try_for_each(|(strip, memory, sinks, edge)| {
            strip.advance(pipeline, memory, &advance.fronts, &mut slabs(sinks), edge)
        })
    }
}

/// The bytes of operands a second that one core sums, for `calibrate`: a five-point kernel on rows
/// that take turns as the rings of a strip do.
pub fn kernel_rate() -> f64 {
    const ROW: usize = 1056;
    /// At the default prices: three weights in line, two that are shifted, and a store.
    const OPERANDS: usize = 3 + 2 * 2 + 2;
    const RINGS: usize = 16;
    let mut memory = vec![1.0f64; (2 * RINGS + 2) * ROW + LINE];
    let skip = memory.as_ptr().align_offset(LINE);
    let row = |index: usize| skip + index * ROW + 1;
    let mut rings: [_; RINGS] = std::array::from_fn(|ring| [row(2 * ring + 2), row(2 * ring + 3)]);
    let (mut newest, mut spare) = (row(0), row(1));
    let (start, mut rounds) = (Instant::now(), 0);
    while start.elapsed().as_millis() < 300 {
        for kept in &mut rings {
            let [above, centre] = *kept;
            let starts = [above, centre - 1, centre, centre + 1, newest];
            f64::weighted_sum(black_box(&mut memory), spare..spare + ROW - 2, &starts, &[0.2; 5]);
            (*kept, newest, spare) = ([centre, newest], spare, above);
        }
        rounds += 1;
    }
    let operands = OPERANDS * (ROW - 2) * RINGS * rounds;
    (operands * size_of::<f64>()) as f64 / start.elapsed().as_secs_f64()
}
