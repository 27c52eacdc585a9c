//! The rules that the lists keep or break before anything runs.

use itertools::Itertools;

use super::super::problem::Problem;
use crate::{
    base::format::{bytes, bytes_needed, plural},
    sim::{Halt, Log},
};

/// The processors of each task, in rising order. Halts if the lists give the replay nothing that it could run.
pub fn processors_of_tasks(problem: &Problem, lists: &[Vec<usize>], log: &mut Log) -> Result<Vec<Vec<usize>>, Halt> {
    let graph = &problem.graph;
    let mut held = vec![Vec::new(); graph.tasks.len()];
    let mut can_run = true;
    for (processor, list) in lists.iter().enumerate() {
        for &task in list {
            let (name, cores) = (graph.name(task), graph.tasks[task].cores);
            let is_twice = held[task].last() == Some(&processor);
            if is_twice || held[task].len() == cores {
                can_run = false;
                log.violation("repeated-task", None, || match held[task][..] {
                    _ if is_twice => format!("`{name}` is listed twice on processor {processor}"),
                    [first] => format!("`{name}` is listed on processor {first}, and again on processor {processor}"),
                    _ => format!("`{name}` has its {cores} cores, and is listed again on processor {processor}"),
                });
            } else {
                held[task].push(processor);
            }
            if !graph.tasks[task].may_run_on(processor) {
                log.violation("pin", None, || {
                    let pin = graph.tasks[task].pin.iter().flatten().join(" or ");
                    format!("`{name}` is on processor {processor}, but is pinned to {pin}")
                });
            }
        }
    }
    for ((name, task), processors) in graph.tasks.iter().zip(&held) {
        let machines = processors.iter().map(|&processor| problem.machine_of[processor]).dedup().collect_vec();
        let (rule, fault) = match machines[..] {
            [] => ("missing-task", "is on no processor".to_owned()),
            [one, other, ..] => ("cores", format!("is on processors of machine {one} and of machine {other}")),
            _ if processors.len() < task.cores => (
                "cores",
                format!("needs {} cores, and is on {}", task.cores, plural(processors.len() as u64, "processor")),
            ),
            _ if task.memory > problem.memory => {
                let (need, limit) = (bytes_needed(task.memory.into()), bytes(problem.memory as f64));
                ("memory", format!("needs {need}, and a machine has {limit}"))
            }
            _ => continue,
        };
        can_run = false;
        log.violation(rule, None, || format!("`{name}` {fault}"));
    }
    if can_run { Ok(held) } else { Err(Halt::Broken) }
}
