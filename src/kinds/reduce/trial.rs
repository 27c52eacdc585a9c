//! For `machine: host`: times the statistic on a corner of the array, and sets its price to match.

use itertools::Itertools;

use super::{
    execute::compute,
    kernel::Kernel,
    problem::{Problem, Scheme},
    steps::{Plan, Task},
};
use crate::{
    arrays::{
        Buffer, Region, lengths, per_second,
        steps::{Pass, Step, Store},
        turn::{growth::BlockSizes, problem::fit},
    },
    base::error::Result,
    input::Document,
};

/// The values of the corner, unless one window has more.
const VALUES: u64 = 1 << 21;
/// A window of more values than this would take too long.
const MOST_VALUES: u64 = 1 << 24;

pub fn fit_host(mut problem: Problem, document: &Document) -> Result<Problem> {
    if !problem.job.is_on_host() || problem.binnings.is_empty() || !problem.can_turn() {
        return Ok(problem);
    }
    let block: Region = corner(&problem).into_iter().map(|side| 0..side).collect();
    let tile = problem.binning().bins_of(&block);
    let [values, results] = [&block, &tile].map(|region| lengths(region).iter().product::<u64>());
    if values.max(results) > MOST_VALUES {
        return Ok(problem);
    }
    let bytes = [values * problem.itemsize(0), results * problem.itemsize(1)];
    let (turn, scheme) = (problem.turn(), Scheme::default());
    let (plan, kernel) = (Plan::new(&problem, &scheme, &turn), Kernel::new(&problem));
    // Sums of noise may overflow where the input's do not, which is no fault here.
    let timed = |task, buffers: &mut [Buffer]| compute(&plan, &kernel, task, buffers).or(Ok(()));
    let seconds = problem.job.time_kernel(&steps(&problem, block, tile, bytes), timed)?;

    let copy_rate = problem.job.compute_threads() as f64 * per_second(&problem.job.machine.core.copy) as f64;
    let copies = (seconds * copy_rate - bytes[1] as f64) / bytes[0] as f64;
    let key = if problem.computed().words().is_some() { "reduce.folding" } else { "reduce.ordering" };
    problem.job.set_measured(document, key, copies)?;
    Ok(problem)
}

/// Whole windows or, where values are added as they come, whole rows.
fn corner(problem: &Problem) -> Vec<u64> {
    let (binning, order) = (problem.binning(), (0..problem.rank()).collect_vec());
    let extent = binning.each(|axis| axis.extent);
    if problem.accumulator_bytes().is_some() {
        let some_of_a_window = binning.each(|axis| axis.grain().min(axis.extent).min(8));
        return fit(&extent, &some_of_a_window, &order, VALUES);
    }
    let window = binning.each(|axis| axis.grain().min(axis.extent));
    BlockSizes::starting_at(window.clone()).grow(&extent, &window, &order).within(VALUES).pop().unwrap_or(window)
}

/// The buffers are the values, the results, and the accumulators or the lanes.
fn steps(problem: &Problem, block: Region, tile: Region, bytes: [u64; 2]) -> Vec<Step<Task>> {
    let results: u64 = lengths(&tile).iter().product();
    let third = problem.accumulator_bytes().map_or(problem.lane_bytes(), |each| each * results);
    let mut steps = vec![
        Step::Pass(Pass { buffers: vec![bytes[0], bytes[1], third], ..Pass::default() }),
        Step::Read { from: Store::Input(0), region: block.clone(), buffer: 0 },
    ];
    let tasks = match problem.accumulator_bytes() {
        None => vec![(Task::Reduce { level: 0, block, tile }, vec![0, 1, 2])],
        Some(_) => vec![
            (Task::Clear { tile: tile.clone() }, vec![2]),
            (Task::Add { slab: block, tile: tile.clone() }, vec![0, 2]),
            (Task::Finish { tile }, vec![2, 1]),
        ],
    };
    steps.extend(tasks.into_iter().map(|(task, buffers)| Step::Compute { task, buffers }));
    steps
}
