//! Seeded problems, and their optima by an exhaustive search that shares nothing with the solver.

use fastrand::Rng;
use itertools::Itertools;

use super::{Problem, problem};
use crate::base::exact::{Exact, Picos, seconds};

/// A graph with any of: shared machines, mixed speeds, pins, zero costs, twins, and times of unlike sizes.
pub fn random_problem(seed: u64, most_tasks: usize) -> Problem {
    let shapes: [&[usize]; 10] =
        [&[1], &[1, 1], &[1, 1], &[1, 1, 1], &[1, 1, 1], &[2], &[2, 1], &[1, 2, 1], &[2, 2], &[1, 1, 1, 1]];
    generate(seed, most_tasks, &shapes, false)
}

/// The same with cores and memory, on machines of 10 B.
pub fn random_cluster_problem(seed: u64, most_tasks: usize) -> Problem {
    generate(seed, most_tasks, &[&[2], &[3], &[4], &[2, 1], &[2, 2], &[2, 2], &[1, 3]], true)
}

fn generate(seed: u64, most_tasks: usize, shapes: &[&[usize]], has_needs: bool) -> Problem {
    let mut random = Rng::with_seed(seed);
    let machines = shapes[random.usize(..shapes.len())];
    let (processors, count) = (machines.iter().sum(), random.usize(1..=most_tasks).max(random.usize(1..=most_tasks)));
    let mut pick = |choices: &[u32]| choices[random.usize(..choices.len())];
    let (least_time, most_time, most_cost) = (pick(&[0, 1, 1]), pick(&[2, 9, 50]), pick(&[0, 2, 10, 10, 60]));
    let (mixed, pinned, density, tiny) =
        (pick(&[0, 0, 2, 10]), pick(&[0, 0, 3]), pick(&[1, 3, 6]), pick(&[0, 0, 0, 3]));
    let speeds = (0..processors).map(|_| pick(&[1, 1, 1, 1, 2])).collect_vec();
    let (wide, most_memory) = if has_needs { (pick(&[0, 4, 7]), pick(&[0, 7, 10, 10])) } else { (0, 0) };

    let mut tasks: Vec<(String, Vec<(usize, u32)>)> = Vec::new();
    for task in 0..count {
        if task > 0 && random.u32(..5) == 0 {
            tasks.push(tasks[task - 1].clone());
            continue;
        }
        let (time, is_mixed) = (random.u32(least_time..=most_time), random.u32(..10) < mixed);
        let unit = if random.u32(..10) < tiny && !has_needs { "ns" } else { "ms" };
        let time = |speed: &u32| format!("{} {unit}", if is_mixed { random.u32(..=most_time) } else { time * speed });
        let mut text = format!("time: [{}]", speeds.iter().map(time).join(", "));
        // Processors of one machine that the task is sure to fit.
        let mut home = Vec::new();
        if has_needs {
            let machine = random.usize(..machines.len());
            let cores = if random.u32(..10) < wide { random.usize(1..=machines[machine]) } else { 1 };
            let first: usize = machines[..machine].iter().sum();
            home = random.choose_multiple(first..first + machines[machine], cores);
            text += &format!(", cores: {cores}, memory: {}", random.u32(..=most_memory));
        }
        if random.u32(..10) < pinned {
            home.extend([random.usize(..processors), random.usize(..processors)]);
            text += &format!(", pin: {home:?}");
        }
        let input = |from| (random.u32(..10) < density).then(|| (from, random.u32(..=most_cost)));
        tasks.push((text, (task.saturating_sub(20)..task).filter_map(input).collect()));
    }
    let edges = tasks.iter().enumerate().flat_map(|(to, (_, inputs))| {
        inputs.iter().map(move |(from, cost)| format!("{{from: {from}, to: {to}, time: {cost} ms}}"))
    });
    let mut listed = tasks.iter().enumerate().map(|(task, (text, _))| format!("{task}: {{{text}}}")).collect_vec();
    random.shuffle(&mut listed);
    problem(&format!(
        "{{processors: {machines:?}, machine: {{memory: 10}}, tasks: {{{}}}, edges: [{}]}}",
        listed.join(", "),
        { edges }.join(", ")
    ))
}

pub fn optimum(problem: &Problem) -> Exact {
    let choices = problem.graph.tasks.values().map(|task| {
        let allowed = (0..problem.processors()).filter(|&here| task.may_run_on(here));
        let is_on_one_machine = |held: &Vec<usize>| held.iter().map(|&here| problem.machine_of[here]).all_equal();
        allowed.combinations(task.cores).filter(is_on_one_machine).collect_vec()
    });
    let choices = choices.collect_vec();
    seconds(exhaust(problem, &choices, &mut vec![None; choices.len()], 0, Picos::MAX))
}

#[derive(Clone, Copy)]
struct Placed<'a> {
    held: &'a [usize],
    machine: usize,
    end: Picos,
    memory: u64,
}

/// The least makespan of all ways to add the other tasks in order of start, or `best` if that is less.
fn exhaust<'a>(
    problem: &Problem,
    choices: &'a [Vec<Vec<usize>>],
    placed: &mut [Option<Placed<'a>>],
    last_start: Picos,
    mut best: Picos,
) -> Picos {
    let graph = &problem.graph;
    let so_far = placed.iter().flatten().map(|other| other.end).max().unwrap_or(0);
    if so_far >= best || placed.iter().all(Option::is_some) {
        return so_far.min(best);
    }
    for (task, held) in choices.iter().enumerate().flat_map(|(task, all)| all.iter().map(move |held| (task, held))) {
        if placed[task].is_some() {
            continue;
        }
        let machine = problem.machine_of[held[0]];
        let neighbours = || placed.iter().flatten().filter(|other| other.machine == machine);
        let free =
            neighbours().filter(|other| other.held.iter().any(|here| held.contains(here))).map(|other| other.end);
        let mut inputs = graph.inputs[task].iter().map(|&edge| graph.edges[edge]);
        let ready = inputs.try_fold(free.max().unwrap_or(0), |at, edge| {
            let input = placed[edge.from]?;
            Some(at.max(if input.machine == machine { input.end } else { input.end + edge.time }))
        });
        let Some(mut start) = ready else { continue };
        let time = held.iter().map(|&here| graph.tasks[task].time_on(here)).max().unwrap();
        let memory = if time > 0 { graph.tasks[task].memory } else { 0 };
        let unfinished = |at: Picos| neighbours().filter(move |other| other.end > at);
        while memory > 0 && memory + unfinished(start).map(|other| other.memory).sum::<u64>() > problem.memory {
            start = unfinished(start).map(|other| other.end).min().unwrap();
        }
        if start >= last_start && start + time < best {
            placed[task] = Some(Placed { held, machine, end: start + time, memory });
            best = exhaust(problem, choices, placed, start, best);
            placed[task] = None;
        }
    }
    best
}
