//! The tree and the local search, each alone. Together, either would hide the other's faults.

use super::{
    super::{
        baselines,
        tests::{optimum, random_problem, seeds},
    },
    *,
};

/// A state that knows no schedule yet.
fn blank<'a>(model: &'a Model) -> State<'a> {
    let best = Schedule { makespan: 1 << 40, ..baselines::best(model) };
    State { model, budget: Budget::default(), steps: 0, best, bound: 0 }
}

#[test]
fn the_tree_finds_the_optimum_with_no_slack_to_spare() {
    for seed in seeds(200) {
        let problem = random_problem(seed + (1 << 32), 7);
        let model = &Model::new(&problem);
        let small = Small::new(model).unwrap();
        let search_by = |deadline| {
            let mut state = blank(model);
            Tree::new(&small).explore(&mut state, deadline, u64::MAX);
            state.best.makespan
        };
        let least = search_by(Time::MAX);
        assert_eq!(model.seconds(least), optimum(&problem), "seed {seed}");
        assert_eq!(search_by(least), least, "seed {seed}");
    }
}

/// Some rules take effect only with more tasks than an exhaustive search can handle.
#[test]
fn no_bound_refutes_a_schedule_that_the_local_search_found() {
    for seed in seeds(40) {
        let problem = random_problem(seed, 20);
        let model = &Model::new(&problem);
        let (mut found, mut state) = (State { best: baselines::best(model), ..blank(model) }, blank(model));
        Local::new(model, seed).run(&mut found, 200);
        let known = found.best.makespan;
        let ending = Tree::new(&Small::new(model).unwrap()).explore(&mut state, known, 300);
        assert!(ending == Ending::Paused || state.best.makespan <= known, "seed {seed}");
        assert!(bound::lower_bound(model) <= known, "seed {seed}");
    }
}

#[test]
fn the_local_search_reaches_most_optima_that_the_baselines_miss() {
    let (mut missed, mut reached) = (0, 0);
    for seed in seeds(150) {
        let problem = random_problem(seed, 6);
        let (model, optimum) = (&Model::new(&problem), optimum(&problem));
        let mut state = State { best: baselines::best(model), ..blank(model) };
        if model.seconds(state.best.makespan) > optimum {
            Local::new(model, seed).run(&mut state, 300);
            missed += 1;
            reached += u32::from(model.seconds(state.best.makespan) == optimum);
        }
    }
    assert!(missed >= 10 && 10 * reached >= 9 * missed, "{reached} of {missed}");
}
