//! A quick lower bound for any number of jobs, from their mean busy times.
//!
//! A job ends at least half its time after the mean of the moments at which it works. The weighted sum of those means
//! is least on one machine as fast as all the processors together, which always serves the job with the most weight for
//! its area. That machine flatters a narrow job. So only a part of each weight is counted there, and the rest at the
//! job's own time: any parts give a bound, and they are adjusted to raise it.

use std::{cmp::Reverse, collections::BinaryHeap};

use itertools::Itertools;

use super::model::{Cost, Job};

/// A weight is divided into this many parts.
const PARTS: u128 = 1 << 15;
const ROUNDS: u32 = 16;

/// The jobs are in order of submission.
pub fn lower_bound(jobs: &[Job], processors: u64) -> Cost {
    let alone: Cost = jobs.iter().map(Job::least_cost).sum();
    // Jobs of over half the machine run one at a time, so among themselves they may as well take all of it.
    let wide = jobs.iter().filter(|job| 2 * job.width > processors).map(|job| Job { width: processors, ..*job });
    alone + least_delay(jobs, processors).max(least_delay(&wide.collect_vec(), processors))
}

/// A bound on the cost beyond that on an empty machine.
fn least_delay(jobs: &[Job], processors: u64) -> Cost {
    let mut shares = jobs.iter().map(|job| job.width as f64 / processors as f64).collect_vec();
    let mut best = 0;
    for round in 0..ROUNDS {
        let weight = |(job, share): (&Job, &f64)| u128::from(job.weight) * (share * PARTS as f64) as u128;
        let weights = jobs.iter().zip(&shares).map(weight).collect_vec();
        let delays = delays(jobs, processors, &weights);
        best = best.max(weights.iter().zip(&delays).map(|(&weight, delay)| weight as i128 * delay).sum());
        let pace = 4.0 / f64::from(round + 2);
        for ((share, delay), job) in shares.iter_mut().zip(delays).zip(jobs) {
            let in_half_times = delay as f64 / (job.time * processors) as f64;
            *share = (*share * (pace * in_half_times.min(1.0)).exp()).min(1.0);
        }
    }
    (best as u128).div_ceil(2 * PARTS * u128::from(processors))
}

/// How much later than on an empty real machine each job's mean busy time is on the fast one, rounded down.
///
/// The fast machine's time is in processors × slices, and the result in halves of those.
fn delays(jobs: &[Job], processors: u64, weights: &[u128]) -> Vec<i128> {
    let area = |index: usize| u128::from(jobs[index].width * jobs[index].time);
    let ranked = (0..jobs.len()).sorted_unstable_by(|&a, &b| (area(a) * weights[b]).cmp(&(area(b) * weights[a])));
    let mut ranks = vec![0; jobs.len()];
    ranked.enumerate().for_each(|(rank, index)| ranks[index] = rank);
    let arrival = |job: &Job| u128::from(job.submit * processors);

    let mut left = (0..jobs.len()).map(area).collect_vec();
    // For each job, twice the sum of the times since its submission at which it is served.
    let mut moments = vec![0; jobs.len()];
    let mut ready = BinaryHeap::new();
    for (index, job) in jobs.iter().enumerate() {
        ready.push(Reverse((ranks[index], index)));
        let (mut now, next_arrival) = (arrival(job), jobs.get(index + 1).map_or(u128::MAX, arrival));
        while let Some(&Reverse((_, served))) = ready.peek().filter(|_| now < next_arrival) {
            let amount = left[served].min(next_arrival - now);
            moments[served] += amount * (2 * (now - arrival(&jobs[served])) + amount);
            left[served] -= amount;
            now += amount;
            if left[served] == 0 {
                ready.pop();
            }
        }
    }
    let delay =
        |(index, job): (usize, &Job)| (moments[index] / area(index)) as i128 - i128::from(job.time * processors);
    jobs.iter().enumerate().map(delay).collect()
}
