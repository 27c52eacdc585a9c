//! The exact search. Each run of stages that may share a pass is solved by itself, and a shortest path through
//! those runs says where to split a step.

mod bound;
mod phase;

use itertools::Itertools;
use phase::{Found, Rank};

use super::{
    family,
    model::Model,
    problem::Problem,
    scheme::{Phase, Scheme, Tiling},
};
use crate::{
    arrays::model::too_little_memory,
    base::{
        budget::Budget,
        exact::{Picos, seconds},
    },
    engine::Answer,
};

/// A step of the budget is one tiling costed.
pub fn search(problem: &Problem, budget: &Budget) -> Answer<Scheme> {
    let ends = family::phase_ends(problem);
    let (last, stages) = (ends.len() - 1, problem.program.nodes.len());
    if problem.is_empty() {
        let idle =
            Tiling { stream: 0, tile: &vec![1; problem.shape.len()], fused: 1, edges: None }.phase(0..stages, 1, 1);
        let fits = problem.job.least_cap(0) <= problem.job.memory.into();
        return if fits { Answer::Optimal(Scheme::of(&[idle])) } else { refusal(problem) };
    }
    let mut costed = 0;
    let whole = phase::search(&Model::new(problem, 0..stages), Picos::MAX, budget, &mut costed);
    // No phase of a split step is of use if it alone takes longer than that.
    let limit = whole.best.as_ref().map_or(Picos::MAX, |(rank, _)| rank.time);

    // For the stages before each end: the best phases, and the least time that any could take.
    let mut best: Vec<Option<(Rank, Vec<Phase>)>> = vec![None; ends.len()];
    let mut bounds = vec![Picos::MAX; ends.len()];
    (best[0], bounds[0]) = (Some((Rank::default(), Vec::new())), 0);
    let mut is_complete = true;
    for [from, to] in (0..ends.len()).array_combinations() {
        let Found { best: own, bound, is_stopped } = match (from, to) == (0, last) {
            true => whole.clone(),
            false => {
                let limit = limit.saturating_sub(bounds[from]);
                phase::search(&Model::new(problem, ends[from]..ends[to]), limit, budget, &mut costed)
            }
        };
        is_complete &= !is_stopped;
        bounds[to] = bounds[to].min(bounds[from].saturating_add(bound));
        if let (Some((before, phases)), Some((rank, phase))) = (&best[from], own)
            && best[to].as_ref().is_none_or(|(least, _)| before.then(rank) < *least)
        {
            best[to] = Some((before.then(rank), [&phases[..], &[phase]].concat()));
        }
    }
    match &best[last] {
        Some((rank, phases)) if is_complete || rank.time <= bounds[last] => Answer::Optimal(Scheme::of(phases)),
        Some((_, phases)) => Answer::Feasible { scheme: Scheme::of(phases), bound: seconds(bounds[last]) },
        None if is_complete => refusal(problem),
        None => Answer::Unknown,
    }
}

/// The least that any scheme of the family takes beside the reserve.
pub fn least_buffer_bytes(problem: &Problem) -> u128 {
    if problem.is_empty() {
        return 0;
    }
    let ends = family::phase_ends(problem);
    let mut least = vec![u128::MAX; ends.len()];
    least[0] = 0;
    for [from, to] in (0..ends.len()).array_combinations() {
        let own = phase::least_buffer_bytes(&Model::new(problem, ends[from]..ends[to]));
        least[to] = least[to].min(least[from].max(own));
    }
    least[ends.len() - 1]
}

fn refusal(problem: &Problem) -> Answer<Scheme> {
    let what = "the smallest tile with its halos";
    Answer::Infeasible(vec![too_little_memory(&problem.job, least_buffer_bytes(problem), what)])
}
