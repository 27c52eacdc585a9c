//! Orders in which to place jobs.

use fastrand::Rng;
use itertools::{Itertools, iproduct};

use crate::kinds::gang::model::{Job, Model, NEVER};

/// By due date: a job's submission, and then a grace that grows with its size and falls with its weight.
///
/// The smallest job first is nearly best for narrow jobs, but leaves a wide one no gap until the machine drains.
#[derive(Clone, Copy)]
pub struct Ranking {
    /// At 0 the order is that of submission. When it is large, the smallest job goes first.
    patience: f64,
    /// How much a job's width counts toward its size, from 0 to 1.
    width_power: f64,
    /// The longest grace, as a multiple of the job's `max_wait`.
    wait_share: f64,
    /// The range of the logarithm of a random factor on each grace.
    noise: f64,
}

impl Ranking {
    pub const USUAL: Self = Self { patience: 32.0, width_power: 0.0, wait_share: 1.0, noise: 0.0 };

    /// The likeliest come first.
    pub fn all(model: &Model) -> impl Iterator<Item = Self> + use<> {
        let is_limited = model.jobs.iter().any(|job| job.latest_start != NEVER);
        let wait_shares = if is_limited { &[1.0, 0.5, 0.0][..] } else { &[1.0] };
        let ranking = |(width_power, &wait_share, patience)| Self { patience, width_power, wait_share, noise: 0.0 };
        iproduct!([0.0, 0.25, 0.5], wait_shares, [32.0, 8.0, 128.0, 1024.0]).map(ranking)
    }

    pub fn random(random: &mut Rng) -> Self {
        let wait_share = if random.bool() { f64::MAX } else { random.f64() };
        Self { patience: 1024_f64.powf(random.f64()), width_power: random.f64().powi(2), wait_share, noise: 2.0 }
    }

    pub fn sort(self, model: &Model, jobs: Vec<usize>, random: &mut Rng) -> Vec<usize> {
        let lightest = jobs.iter().map(|&index| model.jobs[index].weight).min().unwrap_or(1);
        let mut due = |job: &Job| {
            let share = job.width as f64 / model.processors as f64;
            let size = job.time as f64 * share.powf(self.width_power) * lightest as f64 / job.weight as f64;
            let grace = self.patience * size * (self.noise * random.f64()).exp();
            let max_wait = (job.latest_start != NEVER).then(|| (job.latest_start - job.submit) as f64);
            job.submit as f64 + max_wait.map_or(grace, |wait| grace.min(self.wait_share * wait))
        };
        let dated = jobs.into_iter().map(|index| (due(&model.jobs[index]), index));
        dated.sorted_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, index)| index).collect()
    }
}
