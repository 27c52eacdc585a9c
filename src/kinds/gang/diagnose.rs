//! Why there is no timetable, and the least change that helps.

use itertools::Itertools;

use super::{
    model::{Job, Model},
    problem::{Problem, Scheme},
    search::{
        Steps,
        deadlines::{Feasibility, feasibility},
    },
};
use crate::{
    base::exact::whole,
    engine::{Answer, Reason},
};

/// The steps for each question about a changed problem.
const STEPS_PER_QUESTION: u64 = 20_000;
const NAMES_SHOWN: usize = 8;

/// The answer if a job alone passes `max_workload`.
pub fn too_wide(problem: &Problem) -> Option<Answer<Scheme>> {
    let (name, widest) = problem.jobs.iter().max_by_key(|(_, job)| job.processors)?;
    let limit = problem.max_workload.filter(|&limit| limit < widest.processors)?;
    let message = format!("`{name}` alone needs {} processors, and `max_workload` is {limit}", widest.processors);
    Some(Answer::Infeasible(vec![Reason::new("workload", message).needing(&whole(widest.processors), &whole(limit))]))
}

/// The reasons, given jobs that are proved unable to all start in time.
pub fn reasons(problem: &Problem, mut conflict: Model, steps: &mut Steps) -> Vec<Reason> {
    let mut is_possible = |model: &Model| match feasibility(model, steps, STEPS_PER_QUESTION) {
        Feasibility::Possible(_) => Some(true),
        Feasibility::Impossible => Some(false),
        Feasibility::Unknown => None,
    };
    for index in (0..conflict.jobs.len()).rev() {
        let mut fewer = conflict.clone();
        fewer.jobs.remove(index);
        if is_possible(&fewer) == Some(false) {
            conflict = fewer;
        }
    }
    let jobs = &conflict.jobs;
    let mut reason = late(problem, jobs);

    let waiting_longer =
        |extra| conflict.with_jobs(jobs.iter().map(|job| Job { latest_start: job.latest_start + extra, ..*job }));
    let one_by_one = jobs.iter().map(|job| job.time).sum();
    if let Some(extra) = least(0, one_by_one, |extra| is_possible(&waiting_longer(extra))) {
        let shortest = jobs.iter().map(|job| job.latest_start - job.submit).min().unwrap_or(0);
        let seconds = |slices| whole(slices) * &problem.slice.0;
        reason.message += &format!("; they could if each might wait {} longer", problem.duration(extra));
        reason = reason.needing(&seconds(shortest + extra), &seconds(shortest));
    }
    let mut reasons = vec![reason];

    let with_workload =
        |most: u64| Model { processors: most.min(problem.processors), max_workload: most, ..conflict.clone() };
    let (limit, all) = (conflict.max_workload, jobs.iter().map(|job| job.width).sum());
    if conflict.limits_workload()
        && is_possible(&with_workload(all)) == Some(true)
        && let Some(need) = least(limit, all, |most| is_possible(&with_workload(most)))
    {
        let message = format!("they could also if `max_workload` were {need}, and not {limit}");
        reasons.push(Reason::new("workload", message).needing(&whole(need), &whole(limit)));
    }
    reasons
}

/// That these jobs cannot all start in time.
pub fn late(problem: &Problem, jobs: &[Job]) -> Reason {
    let mut names = jobs.iter().take(NAMES_SHOWN).map(|job| format!("`{}`", problem.name(job.number))).collect_vec();
    names.extend((jobs.len() > NAMES_SHOWN).then(|| format!("{} more", jobs.len() - NAMES_SHOWN)));
    let last = names.pop().unwrap_or_default();
    Reason::new("max-wait", format!("{} and {last} cannot all start within their `max_wait`", names.join(", ")))
}

/// Bisects between a value that is too small and one that is enough, unless a question stays open.
fn least(mut too_small: u64, mut enough: u64, mut is_enough: impl FnMut(u64) -> Option<bool>) -> Option<u64> {
    while too_small + 1 < enough {
        let middle = too_small.midpoint(enough);
        if is_enough(middle)? {
            enough = middle;
        } else {
            too_small = middle;
        }
    }
    Some(enough)
}
