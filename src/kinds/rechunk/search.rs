//! The corner turn's search, and what to say when nothing fits.

use super::Problem;
use crate::{
    arrays::{
        model::too_little_memory,
        turn::{self, Scheme, model::Model, search::least_buffer_bytes},
    },
    base::{budget::Budget, format},
    engine::{Answer, Reason},
    kind::Caps,
};

pub fn best(problem: &Problem) -> Option<Scheme> {
    search(problem, &Budget::default()).scheme().cloned()
}

pub fn search(problem: &Problem, budget: &Budget) -> Answer<Scheme> {
    match turn::search::search(&Model::new(problem), budget) {
        Answer::Infeasible(_) => Answer::Infeasible(vec![shortage(problem)]),
        found => found,
    }
}

/// Why no scheme fits, and what would.
pub fn shortage(problem: &Problem) -> Reason {
    let chunk = problem.volume(&problem.target.grain) * problem.itemsize;
    let what = if problem.target.chunked {
        format!("one chunk of the output ({})", format::bytes(chunk as f64))
    } else {
        "the smallest block".into()
    };
    too_little_memory(&problem.job, least_buffer_bytes(&Model::new(problem)), &what)
}

pub fn caps(problem: &Problem) -> Caps<Scheme> {
    let unlimited = problem.under(u64::MAX);
    let Some(best) = best(&unlimited) else { return Caps::Infeasible(vec![shortage(&unlimited)]) };
    Caps::Between {
        least: problem.job.cap_for(least_buffer_bytes(&Model::new(problem))),
        most: problem.job.cap_for(Model::new(&unlimited).totals(&best).buffer_bytes),
    }
}
