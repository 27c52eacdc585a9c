//! The trees, the packing and the local search, each alone. Together, any would hide the others' faults.

use fastrand::Rng;
use itertools::Itertools;

use super::{
    super::{
        baselines,
        problem::Problem,
        tests::{optimum, problem, random_cluster_problem, random_problem, seeds},
    },
    node::Node,
    packing::Packing,
    sequencing::Moves,
    windows::Propagator,
    *,
};
use crate::base::exact::Exact;

/// A state that knows no schedule yet.
fn blank<'a>(model: &'a Model) -> State<'a> {
    State::new(model, Schedule { makespan: 1 << 40, ..baselines::best(model) }, -1, &Budget::default())
}

/// The best schedule of a local search of about this many sweeps.
fn walk(model: &Model, seed: u64, sweeps: u64) -> Time {
    let mut state = State::new(model, baselines::best(model), 0, &Budget::default());
    let mut walkers = Walkers::new(model, seed);
    for _ in 0..4 {
        state.take_turn(walkers.jobs(state.best.makespan, sweeps / 4));
    }
    state.best.makespan
}

/// The optimum that a tree proves, split as finely as it can be. It must also find it with no slack to spare.
fn prove_alone(model: &Model, mut tree: impl Explore) -> Exact {
    tree.restart(1000);
    let mut state = blank(model);
    let mut parts = vec![tree.clone()];
    while let Some(mut part) = parts.pop() {
        if part.explore(&mut state, Time::MAX, 3) == Ending::Paused {
            parts.extend(part.split());
            parts.push(part);
        }
    }
    let least = state.best.makespan;
    let mut state = blank(model);
    tree.explore(&mut state, least, u64::MAX);
    assert_eq!(state.best.makespan, least);
    model.seconds(least)
}

#[test]
fn each_tree_equals_an_exhaustive_search() {
    for seed in seeds(120) {
        let problem = random_problem(seed + (1 << 32), 7);
        let (model, optimum) = (&Model::new(&problem), optimum(&problem));
        let small = &Small::new(model).unwrap();
        for strategy in [Strategy::LongestFirst, Strategy::Packing] {
            assert_eq!(prove_alone(model, Tree::new(small, strategy)), optimum, "seed {seed}");
        }
    }
}

#[test]
fn with_cores_and_memory_the_tree_equals_an_exhaustive_search_and_the_bound_holds() {
    let mut short_of_memory = 0;
    for seed in seeds(200) {
        let problem = random_cluster_problem(seed + (1 << 32), 6);
        let (model, optimum) = (&Model::new(&problem), optimum(&problem));
        let small = &Small::new(model).unwrap();
        assert_eq!(prove_alone(model, chronological::Tree::new(&Modes::new(small).unwrap())), optimum, "seed {seed}");
        assert!(model.seconds(bound::lower_bound(model)) <= optimum, "seed {seed}");
        short_of_memory += u32::from(model.memory_limit.is_some());
    }
    assert!(short_of_memory > 70);
}

/// A fork, a join or both, with cheap edges.
fn fork_or_join(seed: u64, middle: usize, processors: usize) -> Problem {
    let mut random = Rng::with_seed(seed);
    let (has_source, has_sink) = [(true, false), (false, true), (true, true)][random.usize(..3)];
    let longest = [4, 30][random.usize(..2)];
    let tasks = (0..middle).map(|task| format!("{task}: {}", random.u32(2..=longest))).join(", ");
    let mut edges = Vec::new();
    for task in 0..middle {
        edges.extend(has_source.then(|| format!("{{from: a, to: {task}, time: {}}}", random.u32(..6))));
        edges.extend(has_sink.then(|| format!("{{from: {task}, to: z, time: {}}}", random.u32(..6))));
    }
    problem(&format!("{{processors: {processors}, tasks: {{a: 3, z: 2, {tasks}}}, edges: [{}]}}", edges.join(", ")))
}

#[test]
fn packing_loses_no_optimum_of_a_larger_fork_or_join() {
    for seed in seeds(20) {
        let problem = fork_or_join(seed, 9, 3 + seed as usize % 2);
        let model = &Model::new(&problem);
        let small = &Small::new(model).unwrap();
        let [plain, packing] = [Strategy::LongestFirst, Strategy::Packing].map(|way| Tree::new(small, way));
        assert_eq!(prove_alone(model, packing), prove_alone(model, plain), "seed {seed}");
    }
}

/// Whether any order of the jobs, each a head, a time and a tail, meets the deadline.
fn any_order_fits(jobs: &[[Time; 3]], now: Time, deadline: Time) -> bool {
    jobs.is_empty()
        || jobs.iter().enumerate().any(|(index, [head, time, tail])| {
            let end = now.max(*head) + time;
            end + tail <= deadline && any_order_fits(&[&jobs[..index], &jobs[index + 1..]].concat(), end, deadline)
        })
}

#[test]
fn tasks_pack_just_when_some_assignment_fits_their_windows() {
    let mut refuted = 0;
    for seed in seeds(150) {
        let problem = if seed % 2 == 0 { fork_or_join(seed, 5, 3) } else { random_problem(seed, 6) };
        let model = &Model::new(&problem);
        let small = &Small::new(model).unwrap();
        let deadline = walk(model, seed, 40) - Time::from(seed % 3 > 0);
        let mut node = Node::root(small);
        if Propagator::new(small).tighten(&mut node, deadline).is_err() {
            continue;
        }
        let width = small.processors.len();
        let fits = |processor: &[usize]| {
            (0..width).all(|here| {
                let places = processor.iter().positions(|&there| there == here).map(|task| task * width + here);
                let jobs = places.map(|at| [node.head[0][at], small.times[at], node.head[1][at]]).collect_vec();
                any_order_fits(&jobs, 0, deadline)
            })
        };
        match packing::pack(small, &node, deadline, &[], &mut Moves(u64::MAX)) {
            Packing::Found(processor) => assert!(fits(&processor), "seed {seed}"),
            Packing::Impossible => {
                let choices = node.open.iter().map(|&open| small::members(open).collect_vec());
                assert!(!choices.multi_cartesian_product().any(|processor| fits(&processor)), "seed {seed}");
                refuted += 1;
            }
            Packing::Unknown => panic!("seed {seed}: the moves have no limit"),
        }
    }
    assert!(refuted >= 5, "{refuted}");
}

/// Some rules take effect only with more tasks than an exhaustive search can handle.
#[test]
fn no_bound_refutes_a_schedule_that_the_local_search_found() {
    for seed in seeds(40) {
        let problem = random_problem(seed, 20);
        let model = &Model::new(&problem);
        let (known, small) = (walk(model, seed, 200), Small::new(model).unwrap());
        for strategy in [Strategy::LongestFirst, Strategy::Packing] {
            let mut state = blank(model);
            let ending = Tree::new(&small, strategy).explore(&mut state, known, 300);
            assert!(ending == Ending::Paused || state.best.makespan <= known, "seed {seed}");
        }
        assert!(bound::lower_bound(model) <= known, "seed {seed}");

        let problem = random_cluster_problem(seed, 20);
        let model = &Model::new(&problem);
        assert!(bound::lower_bound(model) <= walk(model, seed, 100), "seed {seed}");
    }
}

#[test]
fn the_local_search_reaches_most_optima_that_the_baselines_miss() {
    for generate in [random_problem, random_cluster_problem] {
        let (mut missed, mut reached) = (0, 0);
        for seed in seeds(150) {
            let problem = generate(seed, 6);
            let (model, optimum) = (&Model::new(&problem), optimum(&problem));
            if model.seconds(baselines::best(model).makespan) > optimum {
                missed += 1;
                reached += u32::from(model.seconds(walk(model, seed, 300)) == optimum);
            }
        }
        assert!(missed >= 10 && 10 * reached >= 9 * missed, "{reached} of {missed}");
    }
}

#[test]
fn the_result_does_not_depend_on_the_threads() {
    for problem in [fork_or_join(3, 40, 7), random_cluster_problem(5, 30), random_problem(2, 200)] {
        let model = &Model::new(&problem);
        let [one, many] = [1, 5].map(|threads| {
            let budget = Budget { max_steps: Some(2500), ..Budget::default() };
            let mut state = State { threads, ..State::new(model, baselines::best(model), 0, &budget) };
            search(&mut state);
            (state.best, state.bound, state.steps)
        });
        assert_eq!(one, many);
    }
}
