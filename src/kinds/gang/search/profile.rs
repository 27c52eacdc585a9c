//! What the jobs placed so far use over time, and where one more ends soonest.

use std::{collections::BTreeMap, ops::Range};

use crate::kinds::gang::model::{Job, Model, Runs, span};

#[derive(Clone, Copy, Default, PartialEq)]
struct Level {
    processors: u64,
    workload: u64,
}

pub struct Profile<'a> {
    model: &'a Model,
    limits_workload: bool,
    /// Each level holds until the next, which differs from it. The first is at 0, and the last is empty.
    levels: BTreeMap<u64, Level>,
}

impl<'a> Profile<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self { model, limits_workload: model.limits_workload(), levels: BTreeMap::from([(0, Level::default())]) }
    }

    pub fn add(&mut self, job: &Job, runs: &Runs) {
        self.count(runs, |amount| *amount += job.width);
    }

    pub fn remove(&mut self, job: &Job, runs: &Runs) {
        self.count(runs, |amount| *amount -= job.width);
    }

    fn count(&mut self, runs: &Runs, change: impl Fn(&mut u64)) {
        for run in runs {
            self.change(run.clone(), |level| change(&mut level.processors));
        }
        if self.limits_workload && !runs.is_empty() {
            self.change(span(runs), |level| change(&mut level.workload));
        }
    }

    fn change(&mut self, during: Range<u64>, change: impl Fn(&mut Level)) {
        let edges = [during.start, during.end];
        for edge in edges {
            self.levels.insert(edge, self.level_at(edge));
        }
        self.levels.range_mut(during).for_each(|(_, level)| change(level));
        for edge in edges {
            if edge > 0 && self.level_at(edge - 1) == self.levels[&edge] {
                self.levels.remove(&edge);
            }
        }
    }

    fn level_at(&self, slice: u64) -> Level {
        *self.levels.range(..=slice).next_back().expect("there is a level at 0").1
    }

    /// The runs that end the job soonest, if each but the last does about a `most_runs`-th of its work or more.
    pub fn place(&self, job: &Job, most_runs: u64) -> Runs {
        let least_work = job.least_work.max(job.time / most_runs);
        // A first run of less work than the swap that it causes gains nothing, unless it meets `max_wait`.
        let runs = self.fill_gaps(job, least_work.max(self.model.swap + 1), least_work);
        if job.lateness(&runs) == 0 { runs } else { self.fill_gaps(job, job.least_work, least_work) }
    }

    /// Takes each gap that has room for the least work of a first run, or of a later one.
    fn fill_gaps(&self, job: &Job, least_first_work: u64, least_later_work: u64) -> Runs {
        let Model { processors, max_workload, swap, .. } = *self.model;
        let mut runs = Runs::new();
        let mut left = job.time;
        let mut gap_start = None;
        let later = self.levels.range(job.submit + 1..).map(|(&at, &level)| (at, level));
        for (at, level) in [(job.submit, self.level_at(job.submit))].into_iter().chain(later) {
            let (moving_in, least_work) =
                if runs.is_empty() { (0, least_first_work) } else { (swap, least_later_work) };
            if gap_start.is_some_and(|start| start + moving_in + left <= at) {
                break;
            }
            if level.workload + job.width > max_workload {
                // The job cannot be resident here, so it must start later.
                runs.clear();
                left = job.time;
                gap_start = None;
            } else if level.processors + job.width <= processors {
                gap_start.get_or_insert(at);
            } else if let Some(start) = gap_start.take().filter(|start| start + moving_in + least_work + swap <= at) {
                left -= at - start - moving_in - swap;
                runs.push(start..at);
            }
        }
        let start = gap_start.expect("the last level is empty");
        runs.push(start..start + left + if runs.is_empty() { 0 } else { swap });
        runs
    }
}
