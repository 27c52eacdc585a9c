//! Bounds the jobs of each busy period apart from the others.
//!
//! However the jobs are divided, the least costs of the parts add up to a lower bound. If the best timetables of the
//! parts do not meet, together they reach it. So a part that runs into the next is joined to it.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    ops::Range,
};

use itertools::Itertools;

use super::{Steps, exact::Tree, local::Local};
use crate::kinds::gang::{
    bound::lower_bound,
    model::{Cost, Model, Timetable, span},
};

pub struct Periods<'a> {
    model: &'a Model,
    /// The jobs that may not begin a period.
    joined: HashSet<usize>,
    /// The searches under way, by their jobs.
    trees: HashMap<Range<usize>, Tree>,
}

struct Period {
    jobs: Range<usize>,
    cost: Cost,
    bound: Cost,
}

impl<'a> Periods<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self { model, joined: HashSet::new(), trees: HashMap::new() }
    }

    /// Returns a bound on the whole cost. Unless `turn` is 0, no job may be late: it then searches the small periods
    /// for a number of steps that suits a turn of that many moves, and gives `local` what it finds.
    pub fn raise_bound(&mut self, local: &mut Local, steps: &mut Steps, turn: u64) -> Cost {
        let model = self.model;
        let mut periods = self.divide(local.timetable());
        let mut earlier = std::mem::take(&mut self.trees);
        let mut small = Vec::new();
        let mut large_gap = 0;
        for period in periods.iter_mut().filter(|period| turn > 0 && period.bound < period.cost) {
            let known = &local.timetable()[period.jobs.clone()];
            let new = || Tree::new(&model.with_jobs(model.jobs[period.jobs.clone()].iter().copied()), Some(known));
            match earlier.remove(&period.jobs).or_else(new) {
                Some(mut tree) => {
                    tree.offer(known);
                    small.push((period, tree));
                }
                None => large_gap += period.cost - period.bound,
            }
        }

        // Where most of the gap is out of the exact search's reach, the time is better spent on moves.
        let small_gap: Cost = small.iter().map(|(period, _)| period.cost - period.bound).sum();
        let allowed = (8.0 * turn as f64 * small_gap as f64 / (small_gap + 8 * large_gap).max(1) as f64) as u64;
        let (share, end) = (allowed / small.len().max(1) as u64, steps.taken + allowed);
        small.sort_by_key(|(period, tree)| (tree.nodes(), Reverse(period.cost - period.bound)));
        for (period, mut tree) in small {
            if steps.taken < end {
                tree.explore(steps, share);
            }
            period.bound = period.bound.max(tree.bound());
            if let Some(better) = tree.best().filter(|_| tree.cost() < Some(period.cost)) {
                self.adopt(local, period.jobs.clone(), better);
            }
            self.trees.insert(period.jobs.clone(), tree);
        }
        periods.iter().map(|period| period.bound).sum()
    }

    fn divide(&self, timetable: &Timetable) -> Vec<Period> {
        let model = self.model;
        let periods = model.busy_periods(timetable.iter().map(|runs| span(runs).end)).into_iter();
        let join = |first: Range<usize>, next: Range<usize>| {
            if self.joined.contains(&next.start) { Ok(first.start..next.end) } else { Err((first, next)) }
        };
        let period = |jobs: Range<usize>| {
            let cost = jobs.clone().map(|index| model.jobs[index].cost(&timetable[index])).sum();
            Period { cost, bound: lower_bound(&model.jobs[jobs.clone()], model.processors), jobs }
        };
        periods.coalesce(join).map(period).collect()
    }

    fn adopt(&mut self, local: &mut Local, jobs: Range<usize>, better: Timetable) {
        let next_submit = self.model.jobs.get(jobs.end).map_or(u64::MAX, |job| job.submit);
        if better.iter().all(|runs| span(runs).end <= next_submit) {
            local.replace(jobs, better);
        } else {
            self.joined.insert(jobs.end);
        }
    }
}
