//! A lower bound on the makespan that is quick at any size, from levels, load, idle time and shared resources.

use std::{cmp::Reverse, collections::BinaryHeap};

use itertools::Itertools;
use num_integer::Integer;

use super::model::{BACKWARD, Direction, FORWARD, Link, Model, Time, opposite};

/// Cores and memory are also counted in these parts of a machine. See [`resources`].
const COARSE_PARTS: [u64; 4] = [1, 2, 3, 4];
/// The finest count of memory, which keeps its product with a time in range.
const MOST_PARTS: u64 = 1 << 16;

/// Something of which each running task takes its `demand`, and all the machines together have `capacity`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Resource {
    pub demand: Vec<Time>,
    pub capacity: Time,
}

pub fn lower_bound(model: &Model) -> Time {
    let time = (0..model.tasks()).map(|task| model.least_time(task)).collect_vec();
    let heads = [FORWARD, BACKWARD].map(|direction| heads(model, direction));
    let level = (0..model.tasks()).map(|task| heads[FORWARD][task] + time[task] + heads[BACKWARD][task]);
    // A task counts once for each of its cores.
    let cores = (0..model.tasks()).flat_map(|task| std::iter::repeat_n(task, model.cores(task)));
    // Tasks that share a pin share its processors, whatever the others do.
    let pinned = cores.clone().filter_map(|task| Some((model.graph.tasks[task].pin.as_ref()?, task)));
    let pinned = pinned.into_group_map().into_iter().map(|(pin, tasks)| (pin.len(), tasks));
    let loads = pinned.chain([(model.processors(), cores.collect())]).flat_map(|(processors, tasks)| {
        [FORWARD, BACKWARD].map(|way| load(processors, &tasks, &time, &heads[way], &heads[opposite(way)]))
    });
    let areas = resources(model)
        .into_iter()
        .flat_map(|resource| [FORWARD, BACKWARD].map(|way| area(&resource, &time, &heads[way], &heads[opposite(way)])));
    level.chain(loads).chain(areas).max().unwrap_or(0)
}

/// Cores and memory, each counted in several ways (the dual feasible functions of Fekete and Schepers).
///
/// Cut the largest machine's amount into k + 1 equal parts, and count the whole parts that a task takes more than.
/// The tasks that run together then count at most k. For k = 1 this says that two tasks of over half cannot share.
pub fn resources(model: &Model) -> Vec<Resource> {
    if model.is_simple {
        return Vec::new();
    }
    let cores = (0..model.tasks()).map(|task| model.cores(task) as u64).collect_vec();
    let widths = (0..model.machines()).map(|machine| model.processors_of(machine).len() as u64).collect_vec();
    let mut amounts = vec![(cores, widths)];
    if let Some(limit) = model.memory_limit {
        let memory = (0..model.tasks()).map(|task| model.memory(task, model.least_time(task))).collect();
        amounts.push((memory, vec![limit; model.machines()]));
    }
    let counted = amounts.iter().flat_map(|(demands, capacities)| {
        let largest = capacities.iter().copied().max().unwrap_or(1);
        let exact_parts = largest / demands.iter().chain(capacities).fold(0, |unit: u64, amount| unit.gcd(amount));
        COARSE_PARTS.into_iter().chain([exact_parts.min(MOST_PARTS)]).map(move |parts| {
            let count =
                |&amount: &u64| (ceiling(Time::from(amount) * Time::from(parts + 1), largest.into()) - 1).max(0);
            Resource { demand: demands.iter().map(count).collect(), capacity: capacities.iter().map(count).sum() }
        })
    });
    counted.filter(|resource| resource.demand.iter().any(|&demand| demand > 0)).unique().collect()
}

/// The tasks whose head is at least h must fit their demand × time between h and their least tail, for every h.
fn area(Resource { demand, capacity }: &Resource, time: &[Time], head: &[Time], tail: &[Time]) -> Time {
    let users = (0..demand.len()).filter(|&task| demand[task] > 0);
    let (mut bound, mut area, mut least_tail) = (0, 0, Time::MAX);
    for task in users.sorted_by_key(|&task| Reverse(head[task])) {
        area += demand[task] * time[task];
        least_tail = least_tail.min(tail[task]);
        bound = bound.max(head[task] + ceiling(area, *capacity) + least_tail);
    }
    bound
}

/// A time before which each task cannot start.
///
/// A task saves an input's cost only by sharing its machine. If it shares with the k inputs that
/// would arrive last, it waits for the machine to run those, and for the next one to arrive.
pub fn heads(model: &Model, direction: Direction) -> Vec<Time> {
    let time = (0..model.tasks()).map(|task| model.least_time(task)).collect_vec();
    let width = model.widest_machine() as Time;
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
