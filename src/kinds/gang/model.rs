//! The problem as the solver sees it, and the formulas of its claim.

use std::ops::Range;

use itertools::Itertools;
use num_integer::Integer;
use num_traits::ToPrimitive;

use super::problem::{Problem, RESPONSE, Scheme};
use crate::{
    base::{
        exact::{Exact, ratio, whole},
        metrics::Claim,
    },
    engine::Answer,
};

/// The `latest_start` of a job that may wait for ever.
pub const NEVER: u64 = u64::MAX;

/// The sum over jobs of weight × response, in slices.
pub type Cost = u128;
/// A job's runs, in order.
pub type Runs = Vec<Range<u64>>;
/// The runs of each job of a model.
pub type Timetable = Vec<Runs>;

#[derive(Clone, Debug)]
pub struct Model {
    /// No more than `max_workload`, which limits them too.
    pub processors: u64,
    pub max_workload: u64,
    pub swap: u64,
    /// In order of submission.
    pub jobs: Vec<Job>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Job {
    /// Its place in the problem.
    pub number: usize,
    pub width: u64,
    pub time: u64,
    pub submit: u64,
    pub weight: u64,
    pub latest_start: u64,
    /// The least work of a run that is not the last, from 1 to `time`. At `time` the job is never preempted.
    pub least_work: u64,
}

impl Job {
    pub fn cost(&self, runs: &Runs) -> Cost {
        Cost::from(self.weight) * Cost::from(span(runs).end - self.submit)
    }

    /// Its cost on an empty machine.
    pub fn least_cost(&self) -> Cost {
        Cost::from(self.weight) * Cost::from(self.time)
    }

    /// By how much its first start is past its `max_wait`.
    pub fn lateness(&self, runs: &Runs) -> u64 {
        span(runs).start.saturating_sub(self.latest_start)
    }

    pub fn shortest_first_run(&self, swap: u64) -> u64 {
        self.time.min(self.least_work + swap)
    }
}

/// From a job's first start to its end.
pub fn span(runs: &Runs) -> Range<u64> {
    runs[0].start..runs[runs.len() - 1].end
}

impl Model {
    pub fn new(problem: &Problem) -> Self {
        let unit = problem.jobs.values().fold(0, |unit: u64, job| unit.gcd(&problem.classes[job.class].weight));
        let jobs = problem.jobs.values().enumerate().map(|(number, job)| {
            let class = &problem.classes[job.class];
            let protected = (class.do_not_disturb.numer() * job.processors).div_ceil(class.do_not_disturb.denom());
            Job {
                number,
                width: job.processors,
                time: job.time,
                submit: job.submit,
                weight: class.weight / unit,
                latest_start: class.max_wait.map_or(NEVER, |wait| job.submit + wait),
                least_work: protected.to_u64().filter(|_| class.preempt).unwrap_or(job.time).clamp(1, job.time),
            }
        });
        let max_workload = problem.max_workload.unwrap_or(u64::MAX);
        let jobs = jobs.sorted_by_key(|job| job.submit).collect();
        Self { processors: problem.processors.min(max_workload), max_workload, swap: problem.swap, jobs }
    }

    /// The same machine with other jobs, which are in order of submission.
    pub fn with_jobs(&self, jobs: impl IntoIterator<Item = Job>) -> Self {
        Self { jobs: jobs.into_iter().collect(), ..*self }
    }

    /// Whether the jobs could pass `max_workload`.
    pub fn limits_workload(&self) -> bool {
        self.max_workload < self.jobs.iter().map(|job| job.width).sum()
    }

    pub fn cost(&self, timetable: &[Runs]) -> Cost {
        self.jobs.iter().zip(timetable).map(|(job, runs)| job.cost(runs)).sum()
    }

    pub fn lateness(&self, timetable: &[Runs]) -> Cost {
        self.jobs.iter().zip(timetable).map(|(job, runs)| Cost::from(job.lateness(runs))).sum()
    }

    /// Divides the jobs wherever one is submitted after all those before it have ended.
    pub fn busy_periods(&self, ends: impl Iterator<Item = u64>) -> Vec<Range<usize>> {
        let mut periods: Vec<Range<usize>> = Vec::new();
        let mut busy_until = 0;
        for (index, (job, end)) in self.jobs.iter().zip(ends).enumerate() {
            match periods.last_mut() {
                Some(period) if job.submit < busy_until => period.end += 1,
                _ => periods.push(index..index + 1),
            }
            busy_until = busy_until.max(end);
        }
        periods
    }

    /// The latest end of each job in a best timetable, given the cost of any timetable if one is known.
    pub fn latest_ends(&self, known: Option<Cost>) -> Vec<u64> {
        // After the last submission a best timetable has no empty slice, so at worst the runs follow one another.
        let held =
            |job: &Job| Cost::from(job.time) + 2 * Cost::from(self.swap) * Cost::from((job.time - 1) / job.least_work);
        let serial = Cost::from(self.jobs[self.jobs.len() - 1].submit) + self.jobs.iter().map(held).sum::<Cost>();
        let spare = known.map(|cost| cost - self.jobs.iter().map(Job::least_cost).sum::<Cost>());
        let latest = |job: &Job| {
            let affordable = spare.map(|spare| Cost::from(job.submit + job.time) + spare / Cost::from(job.weight));
            affordable.map_or(serial, |end| end.min(serial)).try_into().unwrap_or(u64::MAX)
        };
        self.jobs.iter().map(latest).collect()
    }

    /// A cost as the objective, in seconds.
    pub fn response(&self, problem: &Problem, cost: Cost) -> Exact {
        ratio(cost, self.jobs.iter().map(|job| job.weight).sum::<u64>()) * &problem.slice.0
    }

    pub fn scheme(&self, problem: &Problem, timetable: &Timetable) -> Scheme {
        let in_file_order = self.jobs.iter().zip(timetable).sorted_by_key(|(job, _)| job.number);
        let written = |(job, runs): (&Job, &Runs)| {
            (problem.name(job.number).to_owned(), runs.iter().map(|run| [run.start, run.end]).collect())
        };
        Scheme { runs: in_file_order.map(written).collect() }
    }

    /// A timetable, given that none costs less than `bound`.
    pub fn answer(&self, problem: &Problem, timetable: &Timetable, bound: Cost) -> Answer<Scheme> {
        let scheme = self.scheme(problem, timetable);
        if bound == self.cost(timetable) {
            Answer::Optimal(scheme)
        } else {
            Answer::Feasible { scheme, bound: self.response(problem, bound) }
        }
    }
}

pub fn claim(problem: &Problem, scheme: &Scheme) -> Claim {
    let model = Model::new(problem);
    let runs = |job: &Job| scheme.runs[problem.name(job.number)].iter().map(|&[start, end]| start..end).collect();
    let timetable: Timetable = model.jobs.iter().map(runs).collect();
    let makespan = timetable.iter().map(|runs| span(runs).end).max().unwrap_or(0) - model.jobs[0].submit;
    let share = |area: u128| ratio(area, u128::from(problem.processors) * u128::from(makespan));
    let work = model.jobs.iter().map(|job| u128::from(job.width * job.time)).sum();
    let preemptions = timetable.iter().map(|runs| runs.len() as u128 - 1);
    let moved: u128 =
        model.jobs.iter().zip(preemptions.clone()).map(|(job, count)| u128::from(job.width) * count).sum();
    Claim::default()
        .exactly(RESPONSE, model.response(problem, model.cost(&timetable)))
        .exactly("makespan_seconds", whole(makespan) * &problem.slice.0)
        .exactly("utilization", share(work))
        .exactly("swap_share", share(2 * u128::from(model.swap) * moved))
        .exactly("preemptions", whole(preemptions.sum::<u128>()))
}
