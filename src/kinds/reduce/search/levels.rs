//! The search for a pyramid: a shortest path over its levels, whose first step is a corner turn.

use std::ops::Range;

use itertools::{Itertools, iproduct};

use crate::{
    arrays::{
        model::{Costs, Totals},
        turn::{
            self, Turn,
            growth::{BlockSizes, distance},
            model::Model,
        },
    },
    base::{budget::Budget, exact::Picos},
    engine::Answer,
    kinds::reduce::{
        model::levels::IntoLevels,
        problem::{LaterPass, Problem, Scheme},
    },
};

/// The best scheme for each number of levels that the turn can write, the most first.
pub fn candidates(problem: &Problem, budget: &Budget) -> Vec<Answer<Scheme>> {
    let rests = best_from_each_level(problem);
    let with_turn = |count: usize| {
        let (_, later) = rests[count].clone()?;
        let ending = IntoLevels { problem, levels: 0..count };
        let answer = turn::search::search(&Model::ending_in(&turn_for(problem, count), &ending), budget);
        Some(answer.map(|turn| Scheme { passes: turn.passes, levels: Some(count), later, ..Scheme::default() }))
    };
    let fits =
        |&count: &usize| problem.volume(0, &problem.grain_of(&(0..count))) * problem.itemsize(0) <= problem.job.room();
    (1..=problem.levels()).rev().filter(fits).filter_map(with_turn).collect()
}

fn turn_for(problem: &Problem, count: usize) -> Turn {
    let mut turn = problem.turn();
    turn.target.grain = problem.grain_of(&(0..count));
    turn
}

/// For each level, the quickest passes that write it and all those after it from its copy in scratch, if any fit.
fn best_from_each_level(problem: &Problem) -> Vec<Option<(Picos, Vec<LaterPass>)>> {
    let (costs, levels, room) = (Costs::new(&problem.job), problem.levels(), problem.job.room());
    let mut best = vec![None; levels + 1];
    best[levels] = Some((0, Vec::new()));
    for first in (1..levels).rev() {
        let ways = (first + 1..=levels).rev().filter_map(|end| {
            let (rest_time, rest): &(Picos, Vec<LaterPass>) = best[end].as_ref()?;
            let fitting = passes(problem, &costs, first..end).filter(|(_, totals)| totals.buffer_bytes <= room.into());
            let (pass, totals) = fitting.min_by_key(|(_, totals)| totals.time)?;
            Some((totals.time.saturating_add(*rest_time), [&[pass], &rest[..]].concat()))
        });
        best[first] = ways.min_by_key(|(time, _)| *time);
    }
    best
}

/// The family of later passes for some levels, with blocks near the machine's preferred size first.
fn passes<'a>(
    problem: &'a Problem,
    costs: &'a Costs,
    levels: Range<usize>,
) -> impl Iterator<Item = (LaterPass, Totals)> {
    let (first, grain, order) = (levels.start, problem.grain_of(&levels), (0..problem.rank()).collect_vec());
    let mut blocks =
        BlockSizes::starting_at(grain.clone()).grow(&problem.shape(first), &grain, &order).within(u64::MAX);
    let preferred = problem.job.machine.rechunk.preferred_block.0;
    blocks.sort_by_cached_key(|block| distance(problem.volume(first, block) * problem.itemsize(first), preferred));
    let ending = IntoLevels { problem, levels };
    iproduct!(blocks, [2, 1]).map(move |(block, buffers)| {
        let totals = ending.after_scratch(costs, &block, buffers);
        (LaterPass { block, buffers, levels: ending.levels.len() }, totals)
    })
}

/// The least that the buffers of any scheme take.
pub fn least_buffer_bytes(problem: &Problem) -> u128 {
    let (costs, levels) = (Costs::new(&problem.job), problem.levels());
    let mut least = vec![0; levels + 1];
    for first in (0..levels).rev() {
        let of_pass = |end: usize| match first {
            0 => turn::search::least_buffer_bytes(&Model::ending_in(
                &turn_for(problem, end),
                &IntoLevels { problem, levels: 0..end },
            )),
            _ => {
                IntoLevels { problem, levels: first..end }
                    .after_scratch(&costs, &problem.grain_of(&(first..end)), 1)
                    .buffer_bytes
            }
        };
        least[first] =
            (first + 1..=levels).map(|end| of_pass(end).max(least[end])).min().expect("a pass can write one level");
    }
    least[0]
}
