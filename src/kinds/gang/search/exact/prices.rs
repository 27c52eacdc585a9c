//! A lower bound by Lagrangian decomposition.
//!
//! Each job pays a price of its own for each slice that it holds, and picks its cheapest runs as if it were alone. Each
//! slice is paid by the dearest set of jobs that fits. In a real timetable the jobs pay no more than the slices are
//! paid, so the jobs' least costs less the slices' greatest incomes bound it from below, whatever the prices are.
//! A place in the workload is priced in the same way.
//!
//! Prices and costs are whole numbers below 2⁵³ in `f64`, so their sums are exact and their loops use vectors.

use std::ops::Range;

use super::{
    JobSet, SCALE, Windows,
    job::{CostToGo, JobState},
};
use crate::kinds::gang::{model::Model, search::Steps};

/// The volume algorithm's settings: the least weight of a new slope in the direction, and the pace, which is the share
/// of the way to the target that a round aims for. The pace rises with each gain, and falls after some rounds without.
const LEAST_BLEND: f64 = 0.05;
const FIRST_PACE: f64 = 0.1;
const FASTEST_PACE: f64 = 2.0;
const FASTER: f64 = 1.1;
const SLOWER: f64 = 0.66;
const PATIENCE: u32 = 10;
/// A round takes a step for this many entries of the jobs' tables, and for this many prices.
const CELLS_PER_STEP: usize = 10_000;
const PRICES_PER_STEP: usize = 200;
/// Keeps every sum of prices exact.
const HIGHEST_PRICE: f64 = (1u64 << 34) as f64;

const PROCESSORS: usize = 0;
const WORKLOAD: usize = 1;

/// By resource, then by job, then by slice. Slices past the horizon are free.
#[derive(Clone)]
pub struct Prices(Vec<f64>);

impl Prices {
    pub fn count(&self) -> usize {
        self.0.len()
    }
}

pub struct Relaxation<'a> {
    pub model: &'a Model,
    horizon: usize,
    pub jobs: Vec<CostToGo>,
    /// Of the processors, and of the workload if that is limited.
    capacities: Vec<u64>,
    prices: Prices,
    /// The knapsack's sets that no narrower one beats, and room to merge them.
    fronts: [Vec<Packing>; 2],
}

#[derive(Clone, Copy, Default)]
struct Packing {
    width: u64,
    income: f64,
    jobs: JobSet,
}

/// What an ascent reached.
pub struct Ascent {
    pub bound: f64,
    /// For each job, the ends that it chose in the later rounds.
    pub ends: Vec<Vec<usize>>,
}

impl<'a> Relaxation<'a> {
    pub fn new(model: &'a Model, horizon: usize) -> Self {
        let jobs = model.jobs.iter().map(|job| CostToGo::new(job, model.swap as usize, horizon)).collect();
        let mut capacities = vec![model.processors];
        capacities.extend(model.limits_workload().then_some(model.max_workload));
        let prices = Prices(vec![0.0; capacities.len() * model.jobs.len() * horizon]);
        Self { model, horizon, jobs, capacities, prices, fronts: Default::default() }
    }

    pub fn prices(&self) -> &Prices {
        &self.prices
    }

    /// Raises the bound toward `target` by the volume algorithm. It leaves the best prices in force.
    pub fn ascend(
        &mut self,
        start: Option<&Prices>,
        windows: &Windows,
        target: f64,
        rounds: usize,
        steps: &mut Steps,
    ) -> Ascent {
        self.jobs.iter_mut().zip(windows).for_each(|(job, window)| job.confine(window.clone()));
        if let Some(start) = start {
            self.prices.clone_from(start);
        }
        let cells = self.horizon * self.model.jobs.iter().map(|job| job.time as usize).sum::<usize>();
        let steps_per_round = (1 + cells / CELLS_PER_STEP + self.prices.count() / PRICES_PER_STEP) as u64;
        let mut best = self.prices.clone();
        let mut slope = vec![0.0; best.count()];
        let mut ascent = Ascent { bound: self.evaluate(&mut slope), ends: vec![Vec::new(); self.jobs.len()] };
        let mut direction = slope.clone();
        let mut pace = FIRST_PACE;
        let mut failures = 0;
        for round in 0..rounds {
            if ascent.bound > target || !steps.take(steps_per_round) {
                break;
            }
            // A target that no timetable has set may be far too high.
            let shortfall = (target + SCALE - ascent.bound).min(ascent.bound.max(SCALE));
            self.advance(&best, &direction, pace * shortfall);
            let bound = self.evaluate(&mut slope);
            let agreement: f64 = direction.iter().zip(&slope).map(|(mean, new)| mean * new).sum();
            let blend = LEAST_BLEND.max(1.0 / (round + 2) as f64);
            direction.iter_mut().zip(&slope).for_each(|(mean, new)| *mean += blend * (new - *mean));
            if bound > ascent.bound {
                ascent.bound = bound;
                best.clone_from(&self.prices);
                failures = 0;
                if agreement >= 0.0 {
                    pace = FASTEST_PACE.min(pace * FASTER);
                }
            } else {
                failures += 1;
                if failures % PATIENCE == 0 {
                    pace *= SLOWER;
                }
            }
            if 2 * round >= rounds {
                ascent.ends.iter_mut().zip(&self.jobs).for_each(|(ends, job)| ends.push(job.end));
            }
        }
        self.prices = best;
        self.evaluate(&mut slope);
        ascent
    }

    /// Moves the prices from `start` along `direction`, far enough to gain `gain` if the bound were linear.
    fn advance(&mut self, start: &Prices, direction: &[f64], gain: f64) {
        let ways = start.0.iter().zip(direction);
        let usable = ways.clone().filter(|&(&price, &way)| price > 0.0 || way > 0.0);
        let length = gain / usable.map(|(_, way)| way * way).sum::<f64>().max(1e-3);
        for (price, (start, way)) in self.prices.0.iter_mut().zip(ways) {
            // The cast rounds, without the call that `round` would be.
            *price = (start + length * way + 0.5).clamp(0.0, HIGHEST_PRICE) as i64 as f64;
        }
    }

    /// The bound at the prices in force, and its slope along each of them.
    fn evaluate(&mut self, slope: &mut [f64]) -> f64 {
        slope.fill(0.0);
        let mut bound = 0.0;
        for (index, job) in self.model.jobs.iter().enumerate() {
            let [holding, resident] = [PROCESSORS, WORKLOAD].map(|resource| self.row(resource, index));
            let costs = &mut self.jobs[index];
            costs.reprice(&self.prices.0[holding.clone()], self.prices.0.get(resident.clone()).unwrap_or_default());
            bound += costs.cost(0, JobState::new(job));
            if bound.is_infinite() {
                return bound;
            }
            let residence = costs.trace(&mut slope[holding]);
            if let Some(slope) = slope.get_mut(resident) {
                slope[residence].fill(1.0);
            }
        }
        for resource in 0..self.capacities.len() {
            for slice in 0..self.horizon {
                let dearest = self.dearest(resource, slice, JobSet::MAX);
                bound -= dearest.income;
                for job in (0..self.jobs.len()).filter(|job| dearest.jobs >> job & 1 == 1) {
                    slope[self.row(resource, job).start + slice] -= 1.0;
                }
            }
        }
        bound
    }

    fn row(&self, resource: usize, job: usize) -> Range<usize> {
        let start = (resource * self.jobs.len() + job) * self.horizon;
        start..start + self.horizon
    }

    /// The most that a slice can be paid by the jobs in `among`.
    pub fn income(&mut self, slice: usize, among: JobSet) -> f64 {
        (0..self.capacities.len()).map(|resource| self.dearest(resource, slice, among).income).sum()
    }

    /// Solves a slice's knapsack.
    fn dearest(&mut self, resource: usize, slice: usize, among: JobSet) -> Packing {
        let (capacity, first) = (self.capacities[resource], self.row(resource, 0).start + slice);
        let [front, merged] = &mut self.fronts;
        front.clear();
        front.push(Packing::default());
        for (index, job) in self.model.jobs.iter().enumerate() {
            let price = self.prices.0[first + index * self.horizon];
            if price == 0.0 || among >> index & 1 == 0 || !self.jobs[index].may_hold(slice) {
                continue;
            }
            merged.clear();
            let mut keep = |packing: Packing| match merged.last_mut() {
                Some(last) if last.income >= packing.income => {}
                Some(last) if last.width == packing.width => *last = packing,
                _ => merged.push(packing),
            };
            let mut without = front.iter().peekable();
            for packing in front.iter().take_while(|packing| packing.width + job.width <= capacity) {
                let width = packing.width + job.width;
                while let Some(narrower) = without.next_if(|other| other.width <= width) {
                    keep(*narrower);
                }
                keep(Packing { width, income: packing.income + price, jobs: packing.jobs | 1 << index });
            }
            without.copied().for_each(keep);
            std::mem::swap(front, merged);
        }
        front[front.len() - 1]
    }

    pub fn horizon(&self) -> usize {
        self.horizon
    }
}
