//! For `machine: host`: times one block product of the problem's own types, and sets `core.matmul` to match.

use itertools::Itertools;

use super::{
    axes::Axes,
    execute,
    model::Model,
    problem::{Problem, Scheme},
    search::ORDERS,
    steps,
};
use crate::{base::error::Result, input::Document};

/// The sides of the product, or less if the problem's are shorter or the cap is small.
const SIDES: [u64; 3] = [1024, 512, 256];

pub fn fit_host(mut problem: Problem, document: &Document) -> Result<Problem> {
    if !problem.job.is_on_host() || problem.shape.volume() == 0 {
        return Ok(problem);
    }
    for side in SIDES {
        let small = Problem { shape: problem.largest(Axes::from_fn(|_| side)), ..problem.clone() };
        let scheme = Scheme { block: small.shape, order: ORDERS[0], buffers: 1, symmetric: false };
        let seconds = execute::time(&small, &scheme, &steps::steps(&small, &scheme).collect_vec())?;
        if seconds.is_finite() {
            // Work is in float32 operations, of which a core does twice its `matmul` in a second.
            let work = Model::new(&small).multiplying(small.shape, Axes::from_fn(|_| 1)) as f64;
            let rate = work / seconds / (2 * problem.job.compute_threads()) as f64;
            problem.job.set_measured(document, "core.matmul", rate.round())?;
            break;
        }
    }
    Ok(problem)
}
