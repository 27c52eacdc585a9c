//! Whether a few jobs can all start within their `max_wait`.
//!
//! Jobs without one can run after all the others, so they never stand in the way. Nor does the rest of a job after its
//! shortest first run, unless the workload is limited.

use itertools::Itertools;

use super::{
    Steps,
    exact::{MAX_JOBS, Tree},
};
use crate::kinds::gang::model::{Model, NEVER, Timetable, span};

/// Orders of first runs that are tried in one step.
const ORDERS_PER_STEP: u64 = 32;

pub enum Feasibility {
    Possible(Timetable),
    Impossible,
    Unknown,
}

/// A late job, and the jobs with a `max_wait` that are nearest to it in `timetable`, in order of submission.
pub fn rivals(model: &Model, timetable: &Timetable, late: usize) -> Vec<usize> {
    let job = &model.jobs[late];
    let distance = |&index: &usize| {
        let (submit, end) = (model.jobs[index].submit, span(&timetable[index]).end);
        let apart = job.submit.saturating_sub(end).max(submit.saturating_sub(job.latest_start));
        (index != late, apart, submit.abs_diff(job.submit))
    };
    let limited = model.jobs.iter().positions(|job| job.latest_start != NEVER);
    limited.sorted_by_key(distance).take(MAX_JOBS).sorted().collect()
}

/// Decides it in about `allowed` steps, if it can.
pub fn feasibility(model: &Model, steps: &mut Steps, allowed: u64) -> Feasibility {
    let mut first_runs =
        FirstRuns { model, starts: vec![None; model.jobs.len()], tries_left: allowed * ORDERS_PER_STEP, steps };
    match first_runs.extend(0) {
        Some(false) => return Feasibility::Impossible,
        Some(true) if !model.limits_workload() => return Feasibility::Possible(first_runs.timetable()),
        _ => {}
    }
    let Some(mut tree) = Tree::new(model, None) else { return Feasibility::Unknown };
    let end = steps.taken + allowed;
    while tree.cost().is_none() && !tree.is_exhausted() && steps.taken < end && !steps.are_spent() {
        tree.explore(steps, 0);
    }
    match tree.best() {
        Some(timetable) => Feasibility::Possible(timetable),
        None if tree.is_exhausted() => Feasibility::Impossible,
        None => Feasibility::Unknown,
    }
}

/// A search of the orders in which the shortest first runs can start. Its cost does not depend on the slices.
struct FirstRuns<'a> {
    model: &'a Model,
    starts: Vec<Option<u64>>,
    tries_left: u64,
    steps: &'a mut Steps,
}

impl FirstRuns<'_> {
    /// Whether the jobs without a start can follow the last, which was at `now`. `None` if the steps ran out.
    fn extend(&mut self, now: u64) -> Option<bool> {
        self.tries_left = self.tries_left.checked_sub(1)?;
        if self.tries_left.is_multiple_of(ORDERS_PER_STEP) && !self.steps.take(1) {
            return None;
        }
        let jobs = &self.model.jobs;
        let unstarted = self.starts.iter().positions(Option::is_none);
        let mut options = unstarted.map(|index| (index, self.earliest_start(index, now))).collect_vec();
        if options.iter().any(|&(index, start)| start > jobs[index].latest_start) {
            return Some(false);
        }
        let ends = options.iter().map(|&(index, start)| start + jobs[index].shortest_first_run(self.model.swap));
        let Some(soonest_end) = ends.min() else { return Some(true) };
        // To start later than that would leave a gap in which another job could have had its whole run.
        options.retain(|&(_, start)| start < soonest_end);
        options.sort_by_key(|&(index, _)| jobs[index].latest_start);
        for (index, start) in options {
            self.starts[index] = Some(start);
            if self.extend(start)? {
                return Some(true);
            }
            self.starts[index] = None;
        }
        Some(false)
    }

    fn earliest_start(&self, index: usize, now: u64) -> u64 {
        let Model { processors, swap, ref jobs, .. } = *self.model;
        let mut start = now.max(jobs[index].submit);
        loop {
            let started = jobs.iter().zip(&self.starts);
            let ends = started.filter_map(|(job, &begun)| Some((begun? + job.shortest_first_run(swap), job.width)));
            let running = ends.filter(|&(end, _)| end > start);
            if running.clone().map(|(_, width)| width).sum::<u64>() + jobs[index].width <= processors {
                return start;
            }
            start = running.map(|(end, _)| end).min().expect("a job fits the empty machine");
        }
    }

    /// The first runs, and then the rest of each job alone.
    fn timetable(&self) -> Timetable {
        let Model { swap, ref jobs, .. } = *self.model;
        let starts = self.starts.iter().flatten();
        let first_runs = jobs.iter().zip(starts).map(|(job, &start)| start..start + job.shortest_first_run(swap));
        let mut now = first_runs.clone().map(|run| run.end).max().unwrap_or(0);
        let mut timetable = Timetable::new();
        for (job, first) in jobs.iter().zip(first_runs) {
            let is_whole = first.end - first.start == job.time;
            let rest = if is_whole { 0 } else { swap + job.time - job.least_work };
            timetable.push([first, now..now + rest].into_iter().filter(|run| !run.is_empty()).collect());
            now += rest;
        }
        timetable
    }
}
