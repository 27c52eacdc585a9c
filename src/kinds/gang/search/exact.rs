//! Branch and bound for a few jobs, on the slices at which they end.
//!
//! At each node [`prices`] raises a bound, and [`states`] follows all that the bound leaves open. If that is too much,
//! the node is split on the job whose end the prices leave most in doubt.

mod job;
mod prices;
mod states;

use std::{ops::RangeInclusive, rc::Rc};

use prices::{Prices, Relaxation};
use states::Overflow;

use super::Steps;
use crate::kinds::gang::model::{Cost, Job, Model, Runs, Timetable, span};

pub const MAX_JOBS: usize = 20;
/// The most slices that are priced, and the most in a job's time or a swap.
const MAX_HORIZON: u64 = 4096;
/// The most slices × slices of work, each of which takes 16 bytes.
const MAX_CELLS: u64 = 1 << 22;
/// Prices are in this fraction of a cost's unit.
const SCALE: f64 = 1024.0;
/// Costs up to here stay exact in `f64` when they are scaled and priced.
const MAX_COST: Cost = 1 << 40;
/// Rounds of pricing at the root, and at a node that starts from its parent's prices.
const ROOT_ROUNDS: usize = 300;
const NODE_ROUNDS: usize = 60;
/// The most states of one slice.
const BEAM: usize = 1000;
const WIDEST_BEAM: usize = 32_000;
/// Once the open nodes hold this many prices, the search goes depth first.
const MAX_KEPT_PRICES: usize = 1 << 23;

/// A bit for each job.
type JobSet = u32;

/// The slices at which each job may end.
type Windows = Vec<RangeInclusive<usize>>;

pub struct Tree {
    /// Its time begins at the first submission, which is `offset` outside.
    model: Model,
    offset: u64,
    horizon: usize,
    best: Option<Timetable>,
    /// Only a timetable that costs less than this is of interest.
    limit: Cost,
    open: Vec<Node>,
    nodes: u64,
}

struct Node {
    /// Scaled.
    bound: f64,
    windows: Windows,
    prices: Option<Rc<Prices>>,
    beam: usize,
}

impl Tree {
    /// `None` if the problem is too large. A `known` timetable breaks no rule.
    pub fn new(model: &Model, known: Option<&[Runs]>) -> Option<Self> {
        if model.jobs.len() > MAX_JOBS {
            return None;
        }
        let offset = model.jobs[0].submit;
        let known_cost = known.map(|timetable| model.cost(timetable));
        let shift = |job: &Job| Job { submit: job.submit - offset, latest_start: job.latest_start - offset, ..*job };
        let model = model.with_jobs(model.jobs.iter().map(shift));
        let work: u64 = model.jobs.iter().map(|job| job.time).sum();
        let makespan = known.and_then(|timetable| timetable.iter().map(|runs| span(runs).end - offset).max());
        let makespan = makespan.unwrap_or(model.jobs[model.jobs.len() - 1].submit + work);
        let horizon = makespan + makespan / 8;
        if horizon.max(model.swap) > MAX_HORIZON || (horizon + model.swap) * work > MAX_CELLS {
            return None;
        }

        let latest_ends = model.latest_ends(known_cost);
        let ends = model.jobs.iter().zip(latest_ends);
        let worst = || ends.clone().map(|(job, end)| Cost::from(job.weight) * Cost::from(end - job.submit)).sum();
        let limit = Some(known_cost.unwrap_or_else(worst) + 1).filter(|&limit| limit <= MAX_COST)?;
        let windows = ends.map(|(job, end)| (job.submit + job.time) as usize..=end as usize).collect();
        let open = vec![Node { bound: 0.0, windows, prices: None, beam: BEAM }];
        let mut tree = Self { model, offset, horizon: horizon as usize, best: None, limit, open, nodes: 0 };
        if let Some(timetable) = known {
            tree.offer(timetable);
        }
        Some(tree)
    }

    /// Tells of a timetable that breaks no rule.
    pub fn offer(&mut self, timetable: &[Runs]) {
        self.keep_if_better(moved(timetable, |slice| slice - self.offset));
    }

    fn keep_if_better(&mut self, timetable: Timetable) {
        let cost = self.model.cost(&timetable);
        if cost < self.limit {
            self.limit = cost;
            self.best = Some(timetable);
            let target = self.target();
            self.open.retain(|node| node.bound <= target);
        }
    }

    pub fn best(&self) -> Option<Timetable> {
        self.best.as_ref().map(|timetable| moved(timetable, |slice| slice + self.offset))
    }

    pub fn cost(&self) -> Option<Cost> {
        self.best.as_ref().map(|_| self.limit)
    }

    pub fn bound(&self) -> Cost {
        self.open.iter().map(|node| (node.bound / SCALE).ceil() as Cost).fold(self.limit, Cost::min)
    }

    pub fn nodes(&self) -> u64 {
        self.nodes
    }

    pub fn is_exhausted(&self) -> bool {
        self.open.is_empty()
    }

    /// The highest scaled cost that is still of interest.
    fn target(&self) -> f64 {
        (self.limit - 1) as f64 * SCALE
    }

    /// Visits nodes until `allowed` steps are taken, and at least one.
    pub fn explore(&mut self, steps: &mut Steps, allowed: u64) {
        if self.is_exhausted() || steps.are_spent() {
            return;
        }
        let (model, end) = (self.model.clone(), steps.taken.saturating_add(allowed));
        let mut relaxation = Relaxation::new(&model, self.horizon);
        while let Some(node) = self.next_node(relaxation.prices().count()) {
            self.visit(node, &mut relaxation, steps);
            if steps.taken >= end || steps.are_spent() {
                return;
            }
        }
    }

    fn next_node(&mut self, prices_per_node: usize) -> Option<Node> {
        if self.open.len() * prices_per_node > MAX_KEPT_PRICES {
            return self.open.pop();
        }
        let (lowest, _) = self.open.iter().enumerate().min_by(|a, b| a.1.bound.total_cmp(&b.1.bound))?;
        Some(self.open.remove(lowest))
    }

    fn visit(&mut self, node: Node, relaxation: &mut Relaxation, steps: &mut Steps) {
        self.nodes += 1;
        let rounds = if node.prices.is_some() { NODE_ROUNDS } else { ROOT_ROUNDS };
        let ascent = relaxation.ascend(node.prices.as_deref(), &node.windows, self.target(), rounds, steps);
        if ascent.bound > self.target() {
            return;
        }
        // A pass that has dropped states proves nothing, and is worth finishing only now and then, for its timetable.
        let overflow = if self.nodes.is_power_of_two() { Overflow::Drop } else { Overflow::Stop };
        let pass = states::pass(relaxation, self.target(), node.beam, overflow, steps);
        if let Some(timetable) = pass.found {
            self.keep_if_better(timetable);
        }
        let bound = node.bound.max(ascent.bound).max(pass.least_unexplored);
        if bound > self.target() {
            return;
        }
        let prices = Some(Rc::new(relaxation.prices().clone()));
        let Some((job, cut)) = self.split(&node.windows, &ascent.ends) else {
            // Every end is fixed, so only a wider beam can decide.
            return self.open.push(Node { bound, prices, beam: WIDEST_BEAM.min(2 * node.beam), ..node });
        };
        for window in [cut + 1..=*node.windows[job].end(), *node.windows[job].start()..=cut] {
            let mut windows = node.windows.clone();
            windows[job] = window;
            self.open.push(Node { bound, windows, prices: prices.clone(), beam: node.beam });
        }
    }

    /// The job whose chosen `ends` spread the most for its weight, and the last slice of its earlier window.
    fn split(&self, windows: &Windows, ends: &[Vec<usize>]) -> Option<(usize, usize)> {
        let candidate = |(job, window): (usize, &RangeInclusive<usize>)| {
            let mean = ends[job].iter().sum::<usize>() as f64 / ends[job].len().max(1) as f64;
            let spread: f64 = ends[job].iter().map(|&end| (end as f64 - mean).abs()).sum();
            let cut = (mean as usize).clamp(*window.start(), window.end() - 1);
            (spread * self.model.jobs[job].weight as f64, job, cut)
        };
        let open = windows.iter().enumerate().filter(|(_, window)| window.start() < window.end());
        open.map(candidate).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, job, cut)| (job, cut))
    }
}

fn moved(timetable: &[Runs], shift: impl Fn(u64) -> u64) -> Timetable {
    timetable.iter().map(|runs| runs.iter().map(|run| shift(run.start)..shift(run.end)).collect()).collect()
}

#[cfg(test)]
mod tests;
