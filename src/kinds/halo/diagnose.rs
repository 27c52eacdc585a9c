//! Why no scheme works and what would, and the range over which memory matters.

use super::{
    grids::{self, Nearest},
    model::Model,
    problem::{Problem, Scheme},
    search::search,
};
use crate::{
    base::{
        budget::Budget,
        exact::whole,
        format::{self, plural},
    },
    engine::Reason,
    kind::Caps,
};

/// The most that a problem's `memory` can be.
const MAX_MEMORY: u64 = 1 << 62;

/// The reasons of an infeasible problem. It becomes feasible once every reason's `need` is met.
pub fn reasons(problem: &Problem) -> Vec<Reason> {
    if let Some(need) = least_memory(problem) {
        return vec![short_of_memory(problem, need)];
    }
    let most = Model::new(problem).most_ranks();
    let Nearest { below, above, .. } = Nearest::to(problem.ranks, problem.ranks_per_node.unwrap_or(1), &most);
    let option = |ranks: u64| {
        let need = least_memory(&problem.with_ranks(ranks)).expect("this count has a grid");
        (need > problem.memory.into(), ranks.abs_diff(problem.ranks), ranks, need)
    };
    let (lacks_memory, _, nearest, need) = above.map(option).into_iter().fold(option(below), Ord::min);

    let others = above.map_or(format!("count that can be laid out is {below}"), |above| {
        format!("counts that can be laid out are {below} and {above}")
    });
    let cuts = if problem.axes.iter().any(|axis| axis.whole) { "cuts a `whole` axis, or " } else { "" };
    let message = format!(
        "every grid of {} {cuts}leaves a block empty or thinner than its halo, since the domain takes at most {}; \
         the nearest {others}",
        plural(problem.ranks, "rank"),
        format::shape(&most),
    );
    let thin = Reason::new("thin-block", message).needing(&whole(nearest), &whole(problem.ranks));
    [thin].into_iter().chain(lacks_memory.then(|| short_of_memory(&problem.with_ranks(nearest), need))).collect()
}

fn short_of_memory(problem: &Problem, need: u128) -> Reason {
    let message = format!(
        "every grid of {} needs at least {} a rank, and `memory` is {}",
        plural(problem.ranks, "rank"),
        format::bytes_needed(need),
        format::bytes(problem.memory as f64)
    );
    Reason::new("memory", message).needing(&whole(need), &whole(problem.memory))
}

/// `None` if every grid has a thin block.
fn least_memory(problem: &Problem) -> Option<u128> {
    let model = Model::new(problem);
    grids::least(problem.ranks, &model.most_ranks(), |grid| Some(model.memory(grid, 1)))
}

pub fn caps(problem: &Problem) -> Caps<Scheme> {
    let unlimited = Problem { memory: MAX_MEMORY, ..problem.clone() };
    match search(&unlimited, &Budget::default()).scheme().zip(least_memory(problem)) {
        Some((best, least)) => {
            let most = Model::new(problem).memory(&best.grid, best.steps_per_exchange);
            Caps::Between { least: least as u64, most: most as u64 }
        }
        None => Caps::Infeasible(reasons(&unlimited)),
    }
}
