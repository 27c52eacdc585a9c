//! The tasks that no machine can hold. If there are none, running the tasks one after another is a schedule.

use itertools::Itertools;

use super::{graph::Task, problem::Problem};
use crate::{
    base::{
        exact::whole,
        format::{bytes, bytes_needed, plural},
    },
    engine::Reason,
};

/// For each rule that some task cannot keep, the task that needs the most.
pub fn obstacles(problem: &Problem) -> Vec<Reason> {
    let tasks = || problem.graph.tasks.iter();
    let machines = problem.machine_of.iter().dedup_with_count();
    let width = machines.map(|(processors, _)| processors).max().unwrap_or(1);
    let pinned_width = |task: &Task| {
        let machines = task.pin.as_ref()?.iter().map(|&processor| problem.machine_of[processor]);
        machines.dedup_with_count().map(|(processors, _)| processors).max()
    };
    let mut reasons = Vec::new();

    let too_wide = tasks().filter(|(_, task)| task.cores > width);
    if let Some((name, task, others)) = neediest(too_wide, |task| task.cores as u64) {
        let (cores, processors) = (task.cores, plural(width as u64, "processor"));
        let message = format!(
            "`{name}` needs {cores} cores of one machine, and the largest has {processors}{others}; `processors: \
             [{cores}]` is one machine of {cores}"
        );
        reasons.push(Reason::new("cores", message).needing(&whole(cores), &whole(width)));
    }
    let pinned_apart = tasks().filter(|(_, task)| pinned_width(task).is_some_and(|most| most < task.cores));
    if let Some((name, task, others)) = neediest(pinned_apart, |task| task.cores as u64) {
        let (cores, most) = (task.cores, pinned_width(task).unwrap_or(0));
        let message = format!("`{name}` needs {cores} cores of one machine, and its `pin` allows {most}{others}");
        reasons.push(Reason::new("pin", message).needing(&whole(cores), &whole(most)));
    }
    let too_large = tasks().filter(|(_, task)| task.memory > problem.memory);
    if let Some((name, task, others)) = neediest(too_large, |task| task.memory) {
        let (need, limit) = (bytes_needed(task.memory.into()), bytes(problem.memory as f64));
        let message = format!("`{name}` needs {need}, and `machine.memory` is {limit}{others}");
        reasons.push(Reason::new("memory", message).needing(&whole(task.memory), &whole(problem.memory)));
    }
    reasons
}

/// The first of the tasks that need the most, and a remark on the others.
fn neediest<'a>(
    tasks: impl Iterator<Item = (&'a String, &'a Task)> + Clone,
    need: impl Fn(&Task) -> u64,
) -> Option<(&'a String, &'a Task, String)> {
    let (name, task) = tasks.clone().min_by_key(|(_, task)| std::cmp::Reverse(need(task)))?;
    let others = match tasks.count() as u64 - 1 {
        0 => String::new(),
        count => format!(" (too little for {} as well)", plural(count, "other task")),
    };
    Some((name, task, others))
}
