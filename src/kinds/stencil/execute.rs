//! Runs the replayed steps on real files: the tasks, on every core.

mod convert;
mod prefetch;
mod slabs;
mod strip;

use std::{hint::black_box, ops::Range, time::Instant};

use convert::Load;
use itertools::Itertools;
use rayon::prelude::*;
use slabs::{Frame, SharedSlab, Slabs};
use strip::{Pipeline, Strip};

use super::{
    problem::{Problem, Scheme},
    stage::{LINE, Real},
    steps::{self, Advance, Task},
    window::WindowShape,
};
use crate::{
    arrays::{Buffer, Number, Region, execute::run},
    base::{budget::Budget, error::Result},
    kind::{Execution, RunOptions},
    storage::interrupted,
};

pub fn execute(problem: &Problem, scheme: &Scheme, options: &RunOptions, budget: &Budget) -> Result<Execution> {
    match problem.real {
        Number::F32 => execute_in::<f32>(problem, scheme, options, budget),
        _ => execute_in::<f64>(problem, scheme, options, budget),
    }
}

fn execute_in<T: Real>(problem: &Problem, scheme: &Scheme, options: &RunOptions, budget: &Budget) -> Result<Execution> {
    let mut tile: Option<Tile<T>> = None;
    let compute = |task, buffers: &mut [Buffer]| {
        match task {
            Task::Open { tile: region, steps } => {
                // The last tile's records go before the next one's are made.
                tile = None;
                tile = Some(Tile::open(problem, scheme, &region, steps, buffers[0].values_mut()));
            }
            Task::Advance(advance) => {
                tile.as_mut().expect("the replay saw it opened").advance(&advance, buffers, budget)?;
            }
        }
        // An interrupted task has left its slab unfinished.
        if budget.is_interrupted() { Err(interrupted()) } else { Ok(()) }
    };
    run(&problem.job, &steps::scratch(problem, scheme), || steps::steps(problem, scheme), compute, options, budget)
}

/// The tile that is in the window.
struct Tile<T> {
    pipeline: Pipeline<T>,
    strips: Vec<Strip>,
    strip_points: usize,
    load: Load<T>,
    /// The bytes of a point that is fed, and of one that is emitted.
    itemsizes: [u64; 2],
}

impl<T: Real> Tile<T> {
    fn open(problem: &Problem, scheme: &Scheme, region: &Region, steps: Range<u64>, memory: &mut [T]) -> Self {
        let stream = scheme.stream_axis;
        let window = WindowShape::new(problem, stream, &scheme.tile, scheme.fused_steps);
        let pipeline = Pipeline::new(problem, stream, &window, steps.end - steps.start);
        let cut = |(axis, side): (usize, &Range<u64>)| {
            let width = if axis == stream { side.end } else { window.strip[axis] };
            side.clone().step_by(width as usize).map(|start| start..side.end.min(start + width)).collect_vec()
        };
        let (interiors, strip_points) =
            (region.iter().enumerate().map(cut).multi_cartesian_product(), window.strip_points as usize);
        let strip = |(interior, memory)| Strip::new(&pipeline, slabs::extent(&interior), memory);
        let strips = interiors.zip(memory.chunks_exact_mut(strip_points)).map(strip).collect();

        let (load, fed) = match steps.start {
            0 => (convert::loader(problem.stored, problem.packing.as_ref()), problem.input().itemsize),
            _ => (convert::loader(problem.real, None), problem.itemsize()),
        };
        let emitted = if steps.end == problem.steps { problem.output().itemsize } else { problem.itemsize() };
        Self { pipeline, strips, strip_points, load, itemsizes: [fed, emitted] }
    }

    fn advance(&mut self, advance: &Advance, buffers: &mut [Buffer], budget: &Budget) -> Result<()> {
        let [window, slab, sources @ ..] = buffers else { unreachable!("the replay saw its buffers") };
        let pieces = advance.pieces.iter().map(|piece| Frame::new(piece, self.itemsizes[0]));
        let ends = Slabs {
            pipeline: &self.pipeline,
            load: &self.load,
            pieces: pieces.zip(sources.iter().map(|source| &**source)).collect(),
            // SAFETY: a strip stores only its own interior, and the interiors partition the tile.
            slab: unsafe { SharedSlab::new(Frame::new(&advance.slab, self.itemsizes[1]), slab) },
            budget,
        };
        let strips = self.strips.par_iter_mut().zip(window.values_mut().par_chunks_exact_mut(self.strip_points));
        strips.try_for_each(|(strip, memory)| {
            strip.advance(&self.pipeline, memory, advance.feed.end, &advance.emit, &ends)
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
