//! The exact search: every single pass of the family is priced, and the turns are left to their own search.

use itertools::iproduct;

use super::{
    family,
    model::{self, IntoCalls},
    problem::{Problem, Scheme},
};
use crate::{
    arrays::{
        model::{Costs, Totals, too_little_memory},
        turn::{self, Stage, growth::distance, model::Model},
    },
    base::{budget::Budget, exact::seconds},
    engine::{Answer, Reason},
    kind::Caps,
};

pub fn search(problem: &Problem, budget: &Budget) -> Answer<Scheme> {
    let job = &problem.job;
    let fits = |totals: &Totals| job.reserve() <= job.memory && totals.buffer_bytes <= job.room().into();
    let mut best = single_passes(problem).into_iter().filter(|(_, totals)| fits(totals)).min_by_key(|it| it.1.time);
    let mut is_proved = true;
    if problem.can_turn() {
        let ending = IntoCalls(problem);
        let answer = turn::search::search(&Model::ending_in(&problem.turn(), &ending), budget);
        is_proved = answer.is_proved();
        let turned = answer.scheme().map(|turn| {
            let call = ending.call(&turn.passes[turn.passes.len() - 1].block);
            let scheme = Scheme { passes: turn.passes.clone(), call, rolling: None };
            let totals = model::totals(problem, &scheme);
            (scheme, totals)
        });
        best = best.into_iter().chain(turned).min_by_key(|(_, totals)| totals.time);
    }
    match best {
        Some((scheme, _)) if is_proved => Answer::Optimal(scheme),
        Some((scheme, _)) => Answer::Feasible { scheme, bound: seconds(0) },
        None => Answer::Infeasible(vec![shortage(problem)]),
    }
}

/// In the order that breaks ties: blocks near the machine's preferred size first, and two buffers before one.
pub fn single_passes(problem: &Problem) -> Vec<(Scheme, Totals)> {
    let (job, costs) = (&problem.job, Costs::new(&problem.job));
    let bytes = |block: &[u64]| block.iter().product::<u64>() * job.inputs[0].layout.itemsize;
    let mut blocks = family::blocks(problem);
    blocks.sort_by_key(|block| distance(bytes(block), job.machine.rechunk.preferred_block.0));
    let mut priced = Vec::new();
    for block in blocks {
        let calls = family::calls(problem, &block);
        for rolling in family::rolling_axes(problem, &block) {
            let mut traffic = None;
            for (buffers, call) in iproduct!([2, 1], &calls) {
                let passes = vec![Stage { block: block.clone(), buffers, piece_bytes: bytes(&block) }];
                let scheme = Scheme { passes, call: call.clone(), rolling };
                let traffic = *traffic.get_or_insert_with(|| model::traffic(problem, &costs, &scheme));
                let totals = model::one_pass(problem, &costs, &scheme, traffic);
                priced.push((scheme, totals));
            }
        }
    }
    priced
}

/// The least that the buffers of any scheme take.
fn least_buffer_bytes(problem: &Problem) -> u128 {
    let turning = || turn::search::least_buffer_bytes(&Model::ending_in(&problem.turn(), &IntoCalls(problem)));
    let single = single_passes(problem).into_iter().map(|(_, totals)| totals.buffer_bytes);
    single.chain(problem.can_turn().then(turning)).min().expect("the family has a block")
}

fn shortage(problem: &Problem) -> Reason {
    let what = "one chunk of the output, all that the function needs for it, and its workspace";
    too_little_memory(&problem.job, least_buffer_bytes(problem), what)
}

pub fn caps(problem: &Problem) -> Caps<Scheme> {
    let unlimited = problem.under(u64::MAX);
    let answer = search(&unlimited, &Budget::default());
    let Some(best) = answer.scheme() else { return Caps::Infeasible(vec![shortage(&unlimited)]) };
    let most = problem.job.cap_for(model::totals(&unlimited, best).buffer_bytes);
    Caps::Between { least: problem.job.cap_for(least_buffer_bytes(problem)), most }
}
