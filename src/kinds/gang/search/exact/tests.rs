//! The parts of the exact search that small problems would never reach.

use super::*;
use crate::{
    base::budget::Budget,
    kind::Kind,
    kinds::gang::tests::{proved, random_problem, replayed, seeds, steps},
};

/// The tree alone, from no timetable, and with a beam so narrow that it must branch.
fn least_by_branching(model: &Model, beam: usize) -> (Option<Timetable>, u64) {
    let mut tree = Tree::new(model, None).unwrap();
    tree.open[0].beam = beam;
    tree.explore(&mut Steps::new(Budget::default()), u64::MAX);
    (tree.best(), tree.nodes())
}

#[test]
fn branching_and_busy_periods_lose_no_timetable() {
    let mut nodes = 0;
    for seed in seeds(40) {
        let problem = random_problem(seed, 8, 6, if seed % 2 == 0 { 6 } else { 28 });
        let model = Model::new(&problem);
        let (best, visited) = least_by_branching(&model, 1);
        let branched = best.map(|timetable| replayed(&problem, &model.scheme(&problem, &timetable)));
        assert_eq!(branched, proved(&problem, problem.search(&steps(10_000_000))), "{}", problem.written);
        nodes += visited;
    }
    assert!(nodes > 100, "only {nodes} nodes");
}
