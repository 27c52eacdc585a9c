//! The exact search: node counts in rising order, then branch and bound over the buffer counts.
//!
//! More nodes can be worse, so every count is tried. More buffers never delay anything, so a whole
//! range of counts fails if its largest counts do.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{
    model::{Model, Stream},
    problem::{Buffers, Problem, Scheme},
    recurrence::{BudgetSpent, Steady, steady_state_within},
};
use crate::{
    base::{
        budget::{Budget, Progress},
        exact::whole,
    },
    engine::Answer,
};

/// Stands for any number of buffers: no stream within the limits fills this many, and no product overflows.
const UNLIMITED: u64 = 1 << 40;

/// Counts steps against a budget. A step is one steady state.
pub struct Search<'a> {
    budget: &'a Budget,
    steps: u64,
}

/// Buffer counts after their total bytes, so that the best sorts first.
type Ranked = (u128, Buffers);

/// All counts from `least` to `most`, none of which ranks before `bound`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Range {
    bound: Ranked,
    least: Buffers,
    most: Buffers,
}

impl<'a> Search<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        Self { budget, steps: 0 }
    }

    /// The best scheme. An infeasible answer has no reasons yet.
    pub fn best(&mut self, problem: &Problem) -> Answer<Scheme> {
        let stream = Stream::new(problem);
        for nodes in 1..=problem.max_nodes {
            let mut best = None;
            let ending = problem.modes().try_for_each(|mode| self.improve(&stream.model(mode, nodes), &mut best));
            match (best, ending) {
                (Some((_, scheme)), Ok(())) => return Answer::Optimal(scheme),
                (Some((_, scheme)), Err(BudgetSpent)) => return Answer::Feasible { scheme, bound: whole(nodes) },
                (None, Err(BudgetSpent)) => return Answer::Unknown,
                (None, Ok(())) => {}
            }
        }
        Answer::Infeasible(Vec::new())
    }

    /// Any counts that work, if there are some, with their steady state.
    pub fn workable(&mut self, model: &Model) -> Result<Option<(Buffers, Steady)>, BudgetSpent> {
        self.check_budget()?;
        if is_ruled_out(model) {
            return Ok(None);
        }
        let (least, most) = useful_counts(model);
        // Only a processing node's pools compete for memory, so try the splits of it that leave none unused.
        let at = |turn, node_in| fitted(model, &Buffers { turn, node_in, ..least }, &Buffers { turn, ..most });
        let mut spans: Vec<_> = (least.turn..=most.turn).map(|turn| (turn, 1, at(turn, 1).node_in)).collect();
        while let Some((turn, first, last)) = spans.pop() {
            if first > last || self.steady_state(model, &Buffers { node_in: last, ..at(turn, first) })?.is_none() {
                continue;
            }
            let middle = first.midpoint(last);
            let buffers = Buffers { node_in: middle, ..at(turn, middle) };
            if let Some(steady) = self.steady_state(model, &buffers)? {
                return Ok(Some((Buffers { input: steady.input, ..buffers }, steady)));
            }
            spans.extend([(turn, first, middle - 1), (turn, middle + 1, last)]);
        }
        Ok(None)
    }

    /// Replaces `best` by this model's best scheme, if that has fewer bytes.
    fn improve(&mut self, model: &Model, best: &mut Option<(u128, Scheme)>) -> Result<(), BudgetSpent> {
        let Some((buffers, _)) = self.workable(model)? else { return Ok(()) };
        self.budget.report(Progress::Search { best: model.nodes as f64, bound: model.nodes as f64 });
        let mut cheapest = (model.total_bytes(&buffers), buffers);
        let rival = best.map_or(u128::MAX, |(bytes, _)| bytes);
        let ending = self.minimise_bytes(model, &mut cheapest, rival);
        if cheapest.0 < rival {
            *best = Some((cheapest.0, model.scheme(cheapest.1)));
        }
        ending
    }

    /// Best-first branch and bound, among the counts with fewer bytes than `rival`.
    fn minimise_bytes(&mut self, model: &Model, best: &mut Ranked, rival: u128) -> Result<(), BudgetSpent> {
        let (least, most) = useful_counts(model);
        let mut open = BinaryHeap::from([Reverse((Range { bound: (0, least), least, most }, None))]);
        while let Some(Reverse((Range { bound, least, most }, known))) = open.pop() {
            if bound >= *best || bound.0 >= rival {
                break;
            }
            let Some(steady) = known.map_or_else(|| self.steady_state(model, &most), |known| Ok(Some(known)))? else {
                continue;
            };
            let corner = Buffers { input: steady.input, ..most };
            if model.node_bytes(&corner) <= model.problem.memory.into() {
                *best = (*best).min((model.total_bytes(&corner), corner));
            }
            for (least, top) in halves(model, least, most).into_iter().flatten() {
                if model.node_bytes(&least) <= model.problem.memory.into() {
                    let top = fitted(model, &least, &top);
                    let range = Range { bound: lower_bound(model, &least, &top, &steady), least, most: top };
                    open.push(Reverse((range, (top == most).then_some(steady))));
                }
            }
        }
        Ok(())
    }

    fn steady_state(&mut self, model: &Model, buffers: &Buffers) -> Result<Option<Steady>, BudgetSpent> {
        self.check_budget()?;
        let steady = steady_state_within(model, buffers, model.problem.max_delay, || self.check_budget());
        self.steps += 1;
        steady
    }

    /// Fails if the budget is spent.
    pub fn check_budget(&self) -> Result<(), BudgetSpent> {
        if self.budget.is_spent(self.steps) { Err(BudgetSpent) } else { Ok(()) }
    }
}

/// Whether the formulas alone rule out every count of buffers.
pub fn is_ruled_out(model: &Model) -> bool {
    model.problem.max_delay.is_some_and(|limit| model.least_delay() as u128 > limit)
        || model.peak_bytes(&useful_counts(model).0) > model.problem.memory.into()
        || model.bottleneck().is_some()
}

/// The fewest buffers that let a unit through, and the most that can help, cut down to what the memory holds.
fn useful_counts(model: &Model) -> (Buffers, Buffers) {
    // A node sends a result before its next turn, and no node gets a whole turn ahead of another.
    let (least_turn, most_turn, node_out) = match model.turns {
        0 => (0, 0, UNLIMITED),
        1 => (1, 2, 1),
        _ => (2, 3, 1),
    };
    let [input, output] = [model.problem.input_size, model.problem.output_size]
        .map(|size| model.problem.memory.checked_div(size).map_or(UNLIMITED, |count| count.min(UNLIMITED)));
    let least = Buffers { input: 1, node_in: 1, node_out: 1, turn: least_turn, output: 1 };
    (least, fitted(model, &least, &Buffers { input, node_in: UNLIMITED, node_out, turn: most_turn, output }))
}

/// `most`, with each pool of a node cut down to what fits beside the `least` of the others.
fn fitted(model: &Model, least: &Buffers, most: &Buffers) -> Buffers {
    let spare = u128::from(model.problem.memory).checked_sub(model.node_bytes(least));
    let cut = |least: u64, most: u64, size: u64| match spare {
        Some(spare) => (spare as u64).checked_div(size).map_or(most, |more| most.min(least.saturating_add(more))),
        None => 0,
    };
    Buffers {
        node_in: cut(least.node_in, most.node_in, model.share_in),
        node_out: cut(least.node_out, most.node_out, model.share_out),
        turn: cut(least.turn, most.turn, model.share_in),
        ..*most
    }
}

/// Splits the pool whose range spans the most bytes, unless no pool has a choice left.
fn halves(model: &Model, least: Buffers, most: Buffers) -> Option<[(Buffers, Buffers); 2]> {
    type Pool = fn(&mut Buffers) -> &mut u64;
    let pools: [Pool; 4] = [|b| &mut b.output, |b| &mut b.turn, |b| &mut b.node_out, |b| &mut b.node_in];
    let count = |pool: Pool, mut buffers| *pool(&mut buffers);
    let with = |pool: Pool, mut buffers, count| {
        *pool(&mut buffers) = count;
        buffers
    };
    let open = pools.into_iter().filter(|&pool| count(pool, least) < count(pool, most));
    let pool = open.max_by_key(|&pool| model.total_bytes(&with(pool, least, count(pool, most))))?;
    // Good counts are mostly small, so a wide range is split near its low end.
    let middle = count(pool, least).midpoint(count(pool, most)).min(2 * count(pool, least));
    Some([(least, with(pool, most, middle)), (with(pool, least, middle + 1), most)])
}

/// No counts in the range rank before this, given the steady state of `most` or of larger counts.
fn lower_bound(model: &Model, least: &Buffers, most: &Buffers, steady: &Steady) -> Ranked {
    let least = Buffers { input: steady.input, ..*least };
    let downstream = |buffers: &Buffers| model.stride * buffers.node_out + buffers.output;
    let upstream = least.input + model.stride * least.node_in;
    // The backlog has to wait somewhere. What `least` has no room for is priced at the cheapest pool that can take it.
    let needed = upstream.max(steady.upstream).max(steady.overall.saturating_sub(downstream(most)));
    let anywhere = steady.overall.saturating_sub(needed + downstream(&least));
    let [input, output] = [model.problem.input_size, model.problem.output_size].map(u128::from);
    let extra = u128::from(needed - upstream) * input + u128::from(anywhere) * input.min(output);
    (model.total_bytes(&least) + extra, least)
}
