//! The usual ways to place a task graph.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
};

use itertools::Itertools;

use super::{
    list,
    model::{BACKWARD, Direction, FORWARD, Model, Time, opposite},
    schedule::{Schedule, Timetable},
};

/// Each baseline by name, worked out as it is asked for. There is no `one-processor` where pins or cores rule it out.
pub fn all(model: &Model) -> impl Iterator<Item = (&'static str, Schedule)> {
    type Rule = fn(&Model) -> Option<Schedule>;
    let rules: [(_, Rule); 3] = [
        ("response-time", |model| Some(response_time(model))),
        ("heft", |model| Some(heft(model, FORWARD))),
        ("one-processor", one_processor),
    ];
    rules.into_iter().filter_map(|(name, rule)| Some((name, rule(model)?)))
}

pub fn best(model: &Model) -> Schedule {
    all(model).map(|(_, schedule)| schedule).min_by_key(|schedule| schedule.makespan).expect("two or three")
}

/// Takes tasks as their last predecessor ends, ties in file order. Each goes to the processor with the
/// least (unfinished tasks there) × (its time) + (the cost of its inputs from other machines). A task of
/// several cores takes each machine's best processors, and judges the machine by the worst of them.
fn response_time(model: &Model) -> Schedule {
    let mut processor = vec![0; model.total_cores()];
    let mut timetable = Timetable::new(model, FORWARD);
    let mut sequence = Vec::new();
    let mut unfinished = vec![VecDeque::<Time>::new(); model.processors()];
    let mut saved = vec![0; model.processors()];
    let mut awaited = model.inputs[FORWARD].iter().map(Vec::len).collect_vec();
    let mut ready: BinaryHeap<_> =
        awaited.iter().positions(|&count| count == 0).map(|task| Reverse((0, task))).collect();
    while let Some(Reverse((now, task))) = ready.pop() {
        // The cost of the remote inputs is that of all inputs, which is the same everywhere, less the local ones'.
        saved.fill(0);
        for link in &model.inputs[FORWARD][task] {
            saved[model.machine_of[processor[link.task]]] += link.cost;
        }
        let mut response = |here: usize| {
            while unfinished[here].pop_front_if(|end| *end <= now).is_some() {}
            unfinished[here].len() as Time * model.time(task, here) - saved[model.machine_of[here]]
        };
        if model.cores(task) == 1 {
            let best = model.allowed(task).iter().min_by_key(|&&here| response(here));
            processor[task] = *best.expect("a task has a processor");
        } else {
            let best_of = |processors: &[usize]| {
                processors.iter().map(|&here| (response(here), here)).k_smallest(model.cores(task)).collect_vec()
            };
            let best = model.by_machine(model.allowed(task)).map(best_of).min_by_key(|best| best.last().copied());
            let chosen = best.expect("a task has a machine");
            model.places(task).zip(chosen).for_each(|(place, (_, here))| processor[place] = here);
        }
        timetable.add(task, &processor);
        model.places(task).for_each(|place| unfinished[processor[place]].push_back(timetable.end[task]));
        sequence.push(task);
        for next in model.inputs[BACKWARD][task].iter().map(|link| link.task) {
            awaited[next] -= 1;
            if awaited[next] == 0 {
                let last_end = model.inputs[FORWARD][next].iter().map(|link| timetable.end[link.task]).max();
                ready.push(Reverse((last_end.unwrap_or(0), next)));
            }
        }
    }
    model.schedule(sequence, processor)
}

/// Heterogeneous Earliest Finish Time (Topcuoglu, Hariri and Wu, 2002), with insertion.
pub fn heft(model: &Model, direction: Direction) -> Schedule {
    // Ranks are means over the processors, kept whole by multiplying by their number.
    let processors = model.processors() as Time;
    let squares: Time = model.machine_of.iter().dedup_with_count().map(|(size, _)| (size * size) as Time).sum();
    let mean_cost = |cost: Time| cost * (processors * processors - squares) / (processors - 1).max(1);
    let mean_time = |task: usize| model.total_time(task) * processors / model.allowed(task).len() as Time;
    let mut sequence = model.order(direction).collect_vec();
    let mut rank = vec![0; model.tasks()];
    for &task in sequence.iter().rev() {
        let onward = model.inputs[opposite(direction)][task].iter().map(|link| mean_cost(link.cost) + rank[link.task]);
        rank[task] = mean_time(task) + onward.max().unwrap_or(0);
    }
    sequence.sort_by_key(|&task| Reverse(rank[task]));
    list::earliest_finish(model, direction, &sequence)
}

/// Everything on the fastest processor that every task may use.
fn one_processor(model: &Model) -> Option<Schedule> {
    if model.total_cores() > model.tasks() {
        return None;
    }
    let mut totals = vec![(0, 0); model.processors()];
    for task in 0..model.tasks() {
        for &here in model.allowed(task) {
            totals[here] = (totals[here].0 + 1, totals[here].1 + model.time(task, here));
        }
    }
    let open_to_all = (0..model.processors()).filter(|&here| totals[here].0 == model.tasks());
    let here = open_to_all.min_by_key(|&here| totals[here].1)?;
    Some(model.schedule(model.graph.order.clone(), vec![here; model.tasks()]))
}
