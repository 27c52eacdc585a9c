//! For `machine: host`: times the problem's own stages on a few of its strips, and sets `core.stencil` to match.

use itertools::Itertools;

use super::{
    execute,
    model::Model,
    problem::Problem,
    scheme::{Phase, Scheme},
    search,
    steps::{PhasePlan, Plan},
};
use crate::{
    arrays::{per_second, steps::Step},
    base::{
        budget::Budget,
        error::Result,
        exact::{approx, seconds},
    },
    input::Document,
};

/// How long a trial should take at the machine's usual rate.
const TRIAL_SECONDS: f64 = 0.01;
/// The points of one of its slabs.
const SLAB_POINTS: u64 = 1 << 20;
/// The tilings that are costed in the search for a scheme to try.
const SEARCH_STEPS: u64 = 200;

pub fn fit_host(mut problem: Problem, document: &Document) -> Result<Problem> {
    if !problem.job.is_on_host() || problem.own_rate.is_some() || problem.is_empty() {
        return Ok(problem);
    }
    let answer = search::search(&problem, &Budget { max_steps: Some(SEARCH_STEPS), ..Budget::default() });
    let Some(scheme) = answer.scheme() else { return Ok(problem) };
    let plan = Plan::new(&problem, scheme);
    let (mut predicted, mut measured) = (0.0, 0.0);
    for (index, own) in plan.phases.iter().enumerate() {
        let whole = kernel_seconds(&problem, &own.phase);
        let (small, phases) = shrunk(&problem, scheme, own, whole);
        let small_plan = Plan::new(&small, &Scheme::of(&phases));
        let mut passes = 0;
        let steps = small_plan.steps().filter(|step| {
            passes += usize::from(matches!(step, Step::Pass(_)));
            passes == index + 1
        });
        let took = execute::time(&small, &small_plan, &steps.collect_vec())?;
        predicted += whole;
        measured += whole * took / kernel_seconds(&small, &phases[index]);
    }
    let rate = per_second(&problem.job.machine.core.stencil) as f64 * predicted / measured;
    problem.job.set_measured(document, "core.stencil", rate)?;
    Ok(problem)
}

/// The kernel's time in one pass, by the model.
fn kernel_seconds(problem: &Problem, phase: &Phase) -> f64 {
    let model = Model::new(problem, phase.stages.clone());
    let mut passes = model.passes(phase.fused);
    passes.truncate(1);
    approx(&seconds(model.tiled(phase.tiling(), &passes).work().least_time(&passes)))
}

/// One pass over flat arrays that have a few strips for each core, and are not much longer than the pass's halo.
fn shrunk(problem: &Problem, scheme: &Scheme, own: &PhasePlan, whole_seconds: f64) -> (Problem, Vec<Phase>) {
    let PhasePlan { phase, segment, window, .. } = own;
    let mut small = Problem { steps: phase.fused, snapshots: None, ..problem.clone() };
    small.job.machine.cores.0 = problem.job.compute_threads() as u64;
    let mut strips = 2 * small.job.cores();
    for axis in phase.tiling().across().rev() {
        let taken = strips.min(phase.tile[axis].div_ceil(window.strip[axis]));
        small.shape[axis] = phase.tile[axis].min(taken * window.strip[axis]);
        strips = strips.div_ceil(taken);
    }
    let plane: u64 = phase.tiling().across().map(|axis| small.shape[axis]).product();
    let points = problem.scratch().elements() as f64 * TRIAL_SECONDS / whole_seconds;
    let length = (points as u64 / plane).max(2 * segment.halo(phase.fused)[phase.stream] + 4);
    small.shape[phase.stream] = length.min(problem.shape[phase.stream]);
    let layouts = small.job.inputs.iter_mut().map(|input| &mut input.layout).chain([&mut small.job.output.layout]);
    layouts.for_each(|layout| layout.chunks = None);

    let mut tile = small.shape.clone();
    tile[phase.stream] = (SLAB_POINTS / plane).clamp(1, tile[phase.stream]);
    let alike = |other: Phase| Phase { stream: phase.stream, tile: tile.clone(), buffers: 1, edges: None, ..other };
    let phases = scheme.phases(problem).into_iter().map(alike).collect();
    (small, phases)
}
