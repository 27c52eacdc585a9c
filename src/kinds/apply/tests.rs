//! The solver against the replay, and the replay against tampered steps. The Python tests check the values.

use std::sync::Arc;

use itertools::Itertools;
use rstest::rstest;

use super::{
    problem::Axis,
    steps::{Plan, Task},
    *,
};
use crate::{
    arrays::{Array, Boundary, Region, Target, Values, Wanted, steps::Step, turn::Stage},
    kind::{Options, verify},
};

struct NeverCalled;

impl Kernel for NeverCalled {
    fn apply(
        &self,
        _: &Region,
        _: &(dyn Fn(usize, &mut [u8]) + Sync),
        _: &mut (dyn FnMut(&[u8]) + Send),
    ) -> Result<()> {
        unreachable!("these tests run nothing")
    }
}

fn problem(axes: Vec<Axis>, input_chunks: &[u64], output_chunks: &[u64]) -> Problem {
    let shape = axes.iter().map(|axis| axis.length).collect_vec();
    let input = serde_json::json!({"shape": shape, "dtype": "float32", "chunks": input_chunks});
    let document = Document::from_value("problem", &serde_json::json!({"input": input, "chunks": output_chunks}));
    let document = document.unwrap();
    let output = WithOutput::<fields::Fields>::read(&document).unwrap().output;
    let input = Array::read(&document, "input", &document.field("input").unwrap()).unwrap();
    let dtype = input.dtype.clone();
    let wanted = Wanted { fields: &output, shape, dtype, like: &input, axes: None, values: Values::Computed };
    let target = Target::plan(&document, wanted).unwrap();
    let job = ArrayJob::read(&document, vec![input], target, None, None).unwrap().with_memory(1 << 30);
    let (kernel, written) = (Arc::new(NeverCalled), serde_json::Map::new());
    Problem { job, axes, kernel, rate: 50_000_000, workspace: 2.0, point_bytes: 12, written }
}

fn padded(length: u64, depth: u64, boundary: Boundary) -> Axis {
    Axis { length, depth, boundary, is_whole: false }
}

fn confirm(problem: &Problem, scheme: &Scheme) {
    let (verification, _) = verify::replay(problem, scheme, &Options::default()).unwrap();
    verify::confirm(scheme, &problem.claim(scheme), &verification).unwrap();
}

#[test]
fn the_replay_counts_what_the_solver_says_of_each_single_pass() {
    use Boundary::*;
    let mut random = fastrand::Rng::with_seed(1);
    let mut rolled = 0;
    for _ in 0..30 {
        let rank = random.usize(1..=3);
        let boundaries = [Reflect, Mirror, Nearest, Wrap, Constant];
        let mut axis = |_| padded(random.u64(1..20), random.u64(0..7), random.choice(boundaries).unwrap());
        let axes = (0..rank).map(&mut axis).collect();
        let [input, output] = [(); 2].map(|()| (0..rank).map(|_| random.u64(2..9)).collect_vec());
        let problem = problem(axes, &input, &output);
        for (scheme, _) in random.choose_multiple(search::single_passes(&problem), 12) {
            confirm(&problem, &scheme);
            rolled += usize::from(scheme.rolling.is_some());
        }
    }
    assert!(rolled > 10);
}

#[test]
fn maps_are_turned_where_series_would_read_them_again_and_again() {
    let time = Axis { is_whole: true, ..padded(2000, 0, Boundary::Reflect) };
    let space = padded(500, 0, Boundary::Reflect);
    let problem = problem(vec![time, space, space], &[1, 500, 500], &[2000, 10, 10]).under(128 << 20);
    let answer = problem.search(&Budget::default()).unwrap();
    assert_eq!(answer.scheme().unwrap().passes.len(), 2);
    confirm(&problem, answer.scheme().unwrap());
}

type Steps = Vec<Step<Task>>;

/// The steps are the pass, 2 × (read, read, calls, write) around two of (read, calls, write), with the far end second.
#[rstest]
#[case::untouched(|_: &mut Steps| {}, None)]
#[case::not_read(|steps: &mut Steps| drop(steps.remove(2)), Some("wrong-source"))]
#[case::not_called(|steps: &mut Steps| drop(steps.remove(3)), Some("wrong-source"))]
#[case::no_far_end(leave_out_the_far_end, Some("halo"))]
#[case::refilled_in_use(|steps: &mut Steps| steps.insert(4, steps[1].clone()), Some("buffer"))]
#[case::written_twice(|steps: &mut Steps| steps.insert(4, steps[4].clone()), Some("written-twice"))]
#[case::not_written(|steps: &mut Steps| drop(steps.pop()), Some("unwritten"))]
#[case::little_workspace(set_less_aside, Some("memory"))]
fn tampered_steps(#[case] tamper: fn(&mut Steps), #[case] rule: Option<&str>) {
    let problem = problem(vec![padded(16, 1, Boundary::Wrap)], &[4], &[4]);
    let scheme =
        Scheme { passes: vec![Stage { block: vec![4], buffers: 2, piece_bytes: 16 }], call: vec![2], rolling: None };
    assert_eq!(broken_rules(&problem, &scheme, tamper), Vec::from_iter(rule));
}

#[rstest]
#[case::neighbours_thinner_than_the_halo(padded(16, 5, Boundary::Nearest), Some(0), "halo")]
#[case::rolling_around_the_end(padded(16, 1, Boundary::Wrap), Some(0), "halo")]
#[case::a_whole_axis_cut(Axis { is_whole: true, ..padded(16, 0, Boundary::Reflect) }, None, "whole-axes")]
fn broken_schemes(#[case] axis: Axis, #[case] rolling: Option<usize>, #[case] rule: &str) {
    let scheme = Scheme { passes: vec![Stage { block: vec![4], buffers: 1, piece_bytes: 16 }], call: vec![4], rolling };
    assert_eq!(broken_rules(&problem(vec![axis], &[4], &[4]), &scheme, |_| {}), [rule]);
}

fn broken_rules(problem: &Problem, scheme: &Scheme, tamper: fn(&mut Steps)) -> Vec<&'static str> {
    let turn = problem.turn();
    let plan = Plan::new(problem, scheme, &turn);
    let (mut steps, mut log) = (plan.steps().collect(), Log::new(u64::MAX, None));
    tamper(&mut steps);
    replay::follow(&plan, steps.into_iter(), &mut log).ok();
    log.violations.iter().map(|broken| broken.rule).collect()
}

fn leave_out_the_far_end(steps: &mut Steps) {
    let Step::Compute { task: Task::Calls { parts, .. }, buffers } = &mut steps[3] else { panic!("the first calls") };
    parts.remove(1);
    buffers.remove(1);
}

fn set_less_aside(steps: &mut Steps) {
    let Step::Pass(pass) = &mut steps[0] else { panic!("a pass") };
    pass.private -= 1;
}
