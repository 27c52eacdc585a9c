//! In a job, each pass is a stage. A part is a box of its tiles, over any stretch of the stream.

use super::{
    problem::Problem,
    replay::{fewest_events, replay_steps},
    scheme::Scheme,
    steps::{PhasePlan, Plan},
};
use crate::{
    arrays::{
        Divisible, Grid, ScratchUse,
        parts::{MAX_STAGES, replay::Walk},
        steps::Store,
    },
    base::metrics::Metrics,
    sim::{Halt, Log},
};

impl Divisible for Problem {
    fn grids(&self, scheme: &Scheme) -> Vec<Grid> {
        if self.is_empty() {
            return vec![Grid::of_blocks(&self.shape, &self.shape)];
        }
        let plan = Plan::new(self, scheme);
        (0..plan.passes().min(MAX_STAGES + 1)).map(|pass| grid(self, &plan, pass)).collect()
    }

    fn replay_parts(&self, scheme: &Scheme, parts: &Walk, log: &mut Log) -> Result<Metrics, Halt> {
        log.expect(fewest_events(self, scheme))?;
        let plan = Plan::new(self, scheme);
        replay_steps(self, &plan, parts.steps(|part| plan.steps_in(Some(part))), log)
    }

    fn easier_to_cut(&self, scheme: &Scheme) -> Option<Self> {
        let stores_edges = scheme.phases(self).iter().any(|phase| phase.edges.is_some());
        stores_edges.then(|| Self { may_store_edges: false, ..self.clone() })
    }
}

fn grid(problem: &Problem, plan: &Plan, pass: usize) -> Grid {
    let (index, route) = plan.route(pass);
    let PhasePlan { phase, segment, edge_file, .. } = &plan.phases[index];
    let (shape, stream) = (&problem.shape, phase.stream);
    let mut grid = Grid::of_blocks(shape, &phase.tile);

    let read = route.sources.iter().map(|&(_, store)| problem.grain(store, stream)).max().unwrap_or(1);
    let has_files =
        route.sinks.iter().any(|sink| sink.1 == Store::Output) && problem.job.output.layout.chunks.is_some();
    grid.unit[stream] = if has_files { 1 } else { read.min(shape[stream]) };
    grid.repeated[stream] = 2 * segment.halo(route.fused())[stream].next_multiple_of(read);
    if has_files {
        let files = problem.job.output.layout.file_sides();
        grid.keep_whole(&files[files.len() - shape.len()..]);
    }
    // Each tile waits for the edge of the one before, all along the stream.
    if let Some(edges) = phase.edges {
        grid.unit[edges.axis] = shape[edges.axis];
        grid.unit[stream] = shape[stream];
    }

    for &(_, store) in &route.sinks {
        if let Store::Scratch(file) = store {
            grid.scratch.push(ScratchUse {
                file,
                shape: shape.clone(),
                divisors: vec![1; shape.len()],
                is_private: false,
            });
        }
    }
    if let &Some(file) = edge_file {
        let shape = plan.scratch[file].shape.clone();
        grid.scratch.push(ScratchUse { file, shape, divisors: Vec::new(), is_private: true });
    }
    grid
}
