//! A lower bound on the makespan that is quick at any size, from levels, load and idle time.

use std::{cmp::Reverse, collections::BinaryHeap};

use itertools::Itertools;

use super::model::{BACKWARD, Direction, FORWARD, Link, Model, Time, opposite};

pub fn lower_bound(model: &Model) -> Time {
    let time = (0..model.tasks()).map(|task| model.least_time(task)).collect_vec();
    let heads = [FORWARD, BACKWARD].map(|direction| heads(model, direction));
    let level = (0..model.tasks()).map(|task| heads[FORWARD][task] + time[task] + heads[BACKWARD][task]);
    // Tasks that share a pin share its processors, whatever the others do.
    let pinned = (0..model.tasks()).filter_map(|task| Some((model.graph.tasks[task].pin.as_ref()?, task)));
    let pinned = pinned.into_group_map().into_iter().map(|(pin, tasks)| (pin.len(), tasks));
    let loads = pinned.chain([(model.processors(), (0..model.tasks()).collect())]).flat_map(|(processors, tasks)| {
        [FORWARD, BACKWARD].map(|way| load(processors, &tasks, &time, &heads[way], &heads[opposite(way)]))
    });
    level.chain(loads).max().unwrap_or(0)
}

/// A time before which each task cannot start.
///
/// A task saves an input's cost only by sharing its machine. If it shares with the k inputs that
/// would arrive last, it waits for the machine to run those, and for the next one to arrive.
pub fn heads(model: &Model, direction: Direction) -> Vec<Time> {
    let time = (0..model.tasks()).map(|task| model.least_time(task)).collect_vec();
    let width = model.machine_of.iter().dedup_with_count().map(|(size, _)| size as Time).max().unwrap_or(1);
    let mut head = vec![0; model.tasks()];
    for task in model.order(direction) {
        let inputs = &model.inputs[direction][task];
        let end = |link: &Link| head[link.task] + time[link.task];
        let (mut least, mut shared, mut first, mut work) = (Time::MAX, 0, Time::MAX, 0);
        for (arrival, input) in inputs.iter().map(|link| (end(link) + link.cost, link.task)).sorted_unstable().rev() {
            least = least.min(shared.max(arrival));
            (first, work) = (first.min(head[input]), work + time[input]);
            shared = shared.max(first + ceiling(work, width));
        }
        head[task] = least.min(shared).max(inputs.iter().map(end).max().unwrap_or(0));
    }
    head
}

/// A bound from the load of the tasks whose head is at least h, with the best h.
///
/// If those tasks use k processors, k of them come first on one and k come last. So k times the makespan is at least
/// their work, plus the k least heads, plus the k least tails. The bound is the least over k.
fn load(processors: usize, tasks: &[usize], time: &[Time], head: &[Time], tail: &[Time]) -> Time {
    let tasks = tasks.iter().copied().sorted_by_key(|&task| Reverse(head[task])).collect_vec();
    let (mut bound, mut work, mut least_tails) = (0, 0, BinaryHeap::new());
    // With many processors, looking at every set would cost more than the search gains.
    let stride = processors.div_ceil(16);
    for (index, &task) in tasks.iter().enumerate() {
        work += time[task];
        least_tails.push(tail[task]);
        if least_tails.len() > processors {
            least_tails.pop();
        }
        if (tasks.len() - 1 - index).is_multiple_of(stride) {
            let least_heads = tasks[..=index].iter().rev().map(|&task| head[task]);
            let mut total = work;
            let spans = (1..).zip(least_heads.zip(least_tails.iter().sorted_unstable())).map(|(used, (head, tail))| {
                total += head + tail;
                ceiling(total, used)
            });
            bound = bound.max(spans.min().unwrap_or(0));
        }
    }
    bound
}

fn ceiling(total: Time, shares: Time) -> Time {
    (total + shares - 1) / shares
}
