//! The exact search: a shortest path, with a block for each pass.
//!
//! A pass's time depends on its own decisions and on the block of the pass before, and on nothing
//! else. So only the quickest way to each block need be kept, and a way is dropped once a lower
//! bound shows that it cannot win. Ties go to fewer passes, and then to the family's order.

use itertools::{Itertools, izip};

use super::{
    family,
    model::{Model, Role},
    problem::{MAX_PASSES, Scheme, Stage},
};
use crate::{
    arrays::model::{Rounds, Traffic},
    base::{
        budget::Budget,
        exact::{Picos, seconds},
    },
    engine::Answer,
};

/// A block, with the ways to do its pass that fit the cap.
struct Candidate {
    role: Role,
    /// The blocks along each axis.
    grid: Vec<u64>,
    traffic: [Traffic; 2],
    ways: Vec<Way>,
    /// The least of the ways' two bounds.
    least_disk: Picos,
    least_time: Picos,
}

struct Way {
    stage: Stage,
    rounds: Rounds,
    /// What the pass takes at least, before the disk's time for cells is added.
    disk: Picos,
    /// What it takes with any cells at least, or exactly if it reads none.
    time: Picos,
}

/// The first passes of a scheme.
struct Route<'a> {
    time: Picos,
    stages: Vec<&'a Stage>,
    /// The grid of the last pass's blocks.
    grid: &'a [u64],
}

/// A step of the budget is one block, tried after all the routes so far. Why nothing fits is for the kind to say.
pub fn search(model: &Model, budget: &Budget) -> Answer<Scheme> {
    let scheme = |route: &Route| (route.time, Scheme { passes: route.stages.iter().copied().cloned().collect() });
    let mut best = starts(&candidates(model, Role::Only)).first().map(scheme);
    let to_beat = |best: &Option<(Picos, Scheme)>| best.as_ref().map_or(Picos::MAX, |(time, _)| *time);

    let (firsts, lasts) = (candidates(model, Role::First), candidates(model, Role::Last));
    let middles = std::cell::LazyCell::new(|| candidates(model, Role::Middle));
    let last_pass = lasts.iter().map(|last| last.least_time).min().unwrap_or(Picos::MAX);
    let mut routes = starts(&firsts);
    let two_passes = routes.first().map_or(Picos::MAX, |first| first.time.saturating_add(last_pass));
    let bound = seconds(to_beat(&best).min(two_passes));
    let mut steps = 0;
    let mut stop = |best: &Option<(Picos, Scheme)>| {
        steps += 1;
        let (_, scheme) = best.as_ref().filter(|_| budget.is_spent(steps))?;
        Some(Answer::Feasible { scheme: scheme.clone(), bound: bound.clone() })
    };
    for passes in 2..=MAX_PASSES {
        if passes > 2 {
            let limit = to_beat(&best).saturating_sub(last_pass);
            routes.retain(|route| route.time.saturating_add(model.least_middle_pass()) < limit);
            if routes.is_empty() {
                break;
            }
            let mut longer = Vec::new();
            for middle in middles.iter() {
                if let Some(answer) = stop(&best) {
                    return answer;
                }
                longer.extend(extend(model, &routes, middle, limit));
            }
            routes = longer;
            routes.sort_by_key(|route| route.time);
        }
        for last in &lasts {
            if let Some(answer) = stop(&best) {
                return answer;
            }
            best = extend(model, &routes, last, to_beat(&best)).as_ref().map(scheme).or(best);
        }
    }
    best.map_or_else(|| Answer::Infeasible(Vec::new()), |(_, scheme)| Answer::Optimal(scheme))
}

fn candidates(model: &Model, role: Role) -> Vec<Candidate> {
    let (problem, room) = (model.problem, model.problem.job.room());
    let candidate = |block: Vec<u64>| {
        let traffic = model.block_traffic(role, &block);
        let way = |stage| {
            let (prices, rounds) = (&model.costs.prices, model.rounds(role, &stage));
            let mut load = model.load(role, &stage, traffic);
            if role.reads_scratch() {
                load.traffic.read = load.traffic.read.finely_cut();
            }
            let disk = prices.disk(&load.traffic).saturating_add(prices.allocating(load.memory));
            Way { disk, time: prices.pass(&load, &rounds), stage, rounds }
        };
        let fitting = family::stages(problem, &block).filter(|stage| model.buffer_bytes(role, stage) <= room.into());
        let ways = fitting.map(way).collect_vec();
        Some(Candidate {
            role,
            grid: problem.grid(&block),
            traffic,
            least_disk: ways.iter().map(|way| way.disk).min()?,
            least_time: ways.iter().map(|way| way.time).min()?,
            ways,
        })
    };
    let fits_at_all = problem.job.reserve() <= problem.job.memory;
    family::blocks(problem, role, room / problem.itemsize)
        .into_iter()
        .filter(|_| fits_at_all)
        .filter_map(candidate)
        .collect()
}

/// The quickest first pass with each block, the quickest of all first.
fn starts(candidates: &[Candidate]) -> Vec<Route<'_>> {
    let routes = candidates.iter().filter_map(|Candidate { grid, ways, .. }| {
        let way = ways.iter().min_by_key(|way| way.time)?;
        Some(Route { time: way.time, stages: vec![&way.stage], grid })
    });
    routes.sorted_by_key(|route| route.time).collect()
}

/// The quickest of the sorted routes once a pass with this block is added, if it takes less than `limit`.
fn extend<'a>(model: &Model, routes: &[Route<'a>], next: &'a Candidate, mut limit: Picos) -> Option<Route<'a>> {
    let request = model.costs.prices.disk(&model.asking(1));
    let asking = |cells: u64| request.saturating_mul(cells.into());
    let mut best = None;
    for route in routes {
        if route.time.saturating_add(next.least_time) >= limit {
            break;
        }
        // A lower bound: along each axis there are at least as many cells as the finer grid has blocks.
        let least = asking(izip!(route.grid, &next.grid).map(|(&one, &other)| one.max(other)).product());
        if route.time.saturating_add(next.least_disk).saturating_add(least) >= limit {
            continue;
        }
        let written = &route.stages[route.stages.len() - 1].block;
        for way in &next.ways {
            let may_win =
                |asking: Picos| route.time.saturating_add(way.time.max(way.disk.saturating_add(asking))) < limit;
            let Some(cells) = may_win(least).then(|| model.cells(written, &way.stage)) else { continue };
            if may_win(asking(cells)) {
                let mut load = model.load(next.role, &way.stage, next.traffic);
                load.traffic = load.traffic + model.asking(cells);
                let rounds = model.problem.rounds_after(written, &way.stage, way.rounds);
                let time = route.time.saturating_add(model.costs.prices.pass(&load, &rounds));
                if time < limit {
                    (limit, best) = (time, Some((route, &way.stage)));
                }
            }
        }
    }
    best.map(|(route, stage)| Route { time: limit, stages: [&route.stages[..], &[stage]].concat(), grid: &next.grid })
}

/// The least that the buffers of any scheme take.
pub fn least_buffer_bytes(model: &Model) -> u128 {
    let problem = model.problem;
    let least = |role, most| {
        let blocks = family::blocks(problem, role, most);
        let stages = blocks.iter().flat_map(|block| family::stages(problem, block));
        stages.map(|stage| model.buffer_bytes(role, &stage)).min().unwrap_or(u128::MAX)
    };
    let alone = least(Role::Only, problem.volume(&problem.target.grain));
    let most = u64::try_from(alone / u128::from(problem.itemsize)).unwrap_or(u64::MAX);
    alone.min(least(Role::First, most).max(least(Role::Last, most)))
}
