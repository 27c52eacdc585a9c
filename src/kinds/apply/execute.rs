//! The steps on real files.

use std::ops::Range;

use itertools::{Itertools, izip};
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::{
    problem::{Axis, Problem, Scheme},
    steps::{Plan, Task},
};
use crate::{
    arrays::{Buffer, Region, View, execute, lengths, turn::copy::copy},
    base::{budget::Budget, error::Result, format},
    kind::Execution,
};

pub fn execute(problem: &Problem, scheme: &Scheme, run: execute::Run, budget: &Budget) -> Result<Execution> {
    let turn = problem.turn();
    let plan = Plan::new(problem, scheme, &turn);
    let compute = |task, buffers: &mut [Buffer]| match (task, buffers) {
        (Task::Copy(task), [from, to]) => {
            copy(&plan.turn, task, from, to);
            Ok(())
        }
        (Task::Calls { block, parts }, [sources @ .., results]) => {
            call_on_all_cores(&plan, &block, &parts, sources, results, budget)
        }
        _ => unreachable!("the replay has seen that each task has its buffers"),
    };
    let mut execution =
        execute::run(&problem.job, &plan.layouts(), || plan.steps_in(run.part()), compute, run, budget)?;
    let cap = problem.job.memory as f64;
    if let Some(peak) = execution.measured.approx("peak_memory_bytes").filter(|&peak| peak > cap) {
        let [peak, cap] = [peak, cap].map(format::bytes);
        let advice = "unless other threads took that, the function needs a higher `workspace`";
        execution.notes.push(format!("the run passed its cap: it took {peak} of {cap}; {advice}"));
    }
    Ok(execution)
}

fn call_on_all_cores(
    plan: &Plan,
    block: &Region,
    parts: &[Region],
    sources: &[Buffer],
    results: &mut Buffer,
    budget: &Budget,
) -> Result<()> {
    let problem = plan.problem;
    let first_call = problem.results_of(&plan.scheme.call.iter().map(|&side| 0..side).collect());
    // A padded result may start before the array does, so results are counted from the start of the halo.
    let shifted = izip!(&problem.axes, problem.results_of(block));
    let shifted = shifted.map(|(axis, range)| range.start + axis.depth..range.end + axis.depth).collect_vec();
    let targets = View::new(results, &shifted, problem.job.output.layout.itemsize).into_tiles(lengths(&first_call));
    targets.par_bridge().try_for_each(|mut target| {
        budget.check_interrupt()?;
        let own = || izip!(&problem.axes, target.region());
        let padded = own().map(|(axis, range)| range.start - axis.depth..range.end + axis.depth).collect_vec();
        let unshifted = |(axis, range): (&Axis, &Range<u64>)| match axis.is_whole {
            true => 0..axis.length,
            false => range.start - axis.depth..range.end - axis.depth,
        };
        let call: Region = own().map(unshifted).collect();
        let fill = |input: usize, to: &mut [u8]| {
            for (part, from) in izip!(parts, &sources[input * parts.len()..]) {
                gather(&copies(problem, input, &call, part), from, to);
            }
        };
        problem.kernel.apply(&call, &fill, &mut |result| target.copy_from(&padded, result))
    })
}

/// How one axis of a part is copied into a call's padded block.
struct AxisCopy {
    runs: Vec<Run>,
    /// The bytes between neighbours in the part, and in the block.
    from_stride: usize,
    to_stride: usize,
}

/// Points that follow one another in both.
struct Run {
    from: usize,
    to: usize,
    length: usize,
}

fn copies(problem: &Problem, input: usize, call: &Region, part: &Region) -> Vec<AxisCopy> {
    let itemsize = problem.job.inputs[input].layout.itemsize as usize;
    let (mut from_stride, mut to_stride) = (itemsize, itemsize);
    let mut copies = Vec::new();
    for (axis, call, part) in izip!(&problem.axes, call, part).rev() {
        copies.push(AxisCopy { runs: runs(axis, call, part), from_stride, to_stride });
        from_stride *= (part.end - part.start) as usize;
        to_stride *= (call.end - call.start + 2 * axis.depth) as usize;
    }
    copies.reverse();
    copies
}

fn runs(axis: &Axis, call: &Range<u64>, part: &Range<u64>) -> Vec<Run> {
    let (first, past) = (call.start as i64 - axis.depth as i64, (call.end + axis.depth) as i64);
    let run = |point: i64, source: u64, length: u64| Run {
        from: (source - part.start) as usize,
        to: (point - first) as usize,
        length: length as usize,
    };
    let inside = part.start.max(first.max(0) as u64)..part.end.min(past as u64);
    let inside = (!inside.is_empty()).then(|| run(inside.start as i64, inside.start, inside.end - inside.start));
    let outside = (first..0).chain(axis.length as i64..past).filter_map(|point| {
        let source = axis.boundary.source(point, axis.length as i64)? as u64;
        part.contains(&source).then(|| run(point, source, 1))
    });
    inside.into_iter().chain(outside).collect()
}

fn gather(axes: &[AxisCopy], from: &[u8], to: &mut [u8]) {
    let (axis, inner) = axes.split_first().expect("an array has an axis");
    for run in &axis.runs {
        let (from, to) = (&from[run.from * axis.from_stride..], &mut to[run.to * axis.to_stride..]);
        if inner.is_empty() {
            let bytes = run.length * axis.from_stride;
            to[..bytes].copy_from_slice(&from[..bytes]);
        } else {
            for index in 0..run.length {
                gather(inner, &from[index * axis.from_stride..], &mut to[index * axis.to_stride..]);
            }
        }
    }
}
