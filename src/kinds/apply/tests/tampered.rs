//! Each rule of the replay, against steps that break it.

use rstest::rstest;

use super::{padded, problem};
use crate::{
    arrays::{
        Boundary, Region,
        steps::{Pass, Step, Store},
        turn::Stage,
    },
    kinds::apply::{
        problem::{Axis, Problem, Scheme},
        replay,
        steps::{Plan, Task},
    },
    sim::Log,
};

type Steps = Vec<Step<Task>>;
type Tamper = fn(&mut Steps);

/// The steps are the pass, 2 × (read, read, calls, write) around two of (read, calls, write), with the far end second.
#[rstest]
#[case::untouched(|_: &mut Steps| {}, None)]
#[case::not_read(|steps: &mut Steps| drop(steps.remove(2)), Some("wrong-source"))]
#[case::not_called(|steps: &mut Steps| drop(steps.remove(3)), Some("wrong-source"))]
#[case::read_elsewhere(|steps: &mut Steps| region(&mut steps[5])[0] = 4..10, Some("wrong-source"))]
#[case::no_far_end(|steps: &mut Steps| leave_out_part(&mut steps[3], 1), Some("halo"))]
#[case::wrong_far_end(|steps: &mut Steps| read_instead(steps, 2, 0, 14..15), Some("halo"))]
#[case::short_halo_before(|steps: &mut Steps| read_instead(steps, 5, 0, 4..9), Some("halo"))]
#[case::short_halo_after(|steps: &mut Steps| read_instead(steps, 5, 0, 3..8), Some("halo"))]
#[case::refilled_in_use(|steps: &mut Steps| steps.insert(4, steps[1].clone()), Some("buffer"))]
#[case::results_refilled_in_use(reuse_the_buffer_of_results, Some("buffer"))]
#[case::written_twice(|steps: &mut Steps| steps.insert(4, steps[4].clone()), Some("written-twice"))]
#[case::written_elsewhere(|steps: &mut Steps| region(&mut steps[4])[0] = 4..8, Some("wrong-source"))]
#[case::block_left_out(|steps: &mut Steps| drop(steps.drain(11..)), Some("unwritten"))]
#[case::not_written(|steps: &mut Steps| drop(steps.pop()), Some("unwritten"))]
#[case::block_past_the_end(|steps: &mut Steps| region(&mut steps[13])[0] = 12..17, Some("bounds"))]
#[case::block_with_another_axis(|steps: &mut Steps| region(&mut steps[3]).push(0..1), Some("bounds"))]
#[case::little_workspace(|steps: &mut Steps| first_pass(steps).private -= 1, Some("memory"))]
#[case::little_room_for_results(shrink_the_results_and_stop_before_writing, Some("buffer"))]
fn one_axis(#[case] tamper: Tamper, #[case] rule: Option<&str>) {
    let problem = problem(vec![padded(16, 1, Boundary::Wrap)], &[4], &[4]);
    let scheme = Scheme { passes: vec![stage(&[4], 2)], call: vec![2], rolling: None };
    assert_eq!(broken_rules(&problem, &scheme, tamper), Vec::from_iter(rule));
}

/// The first block has four parts: its own, two edges and the far corner.
#[rstest]
#[case::untouched(|_: &mut Steps| {}, None)]
#[case::no_corner(|steps: &mut Steps| leave_out_part(&mut steps[5], 3), Some("halo"))]
#[case::short_edge(|steps: &mut Steps| read_instead(steps, 2, 0, 1..5), Some("halo"))]
fn two_axes(#[case] tamper: Tamper, #[case] rule: Option<&str>) {
    let problem = problem(vec![padded(12, 1, Boundary::Wrap); 2], &[4, 4], &[4, 4]);
    let scheme = Scheme { passes: vec![stage(&[4, 4], 1)], call: vec![4, 4], rolling: None };
    assert_eq!(broken_rules(&problem, &scheme, tamper), Vec::from_iter(rule));
}

/// The steps are the pass, two reads of each input, and the first calls, which take all four.
#[rstest]
#[case::untouched(|_: &mut Steps| {}, None)]
#[case::gap_inside_the_block(
    |steps: &mut Steps| [1, 3].into_iter().for_each(|read| read_instead(steps, read, 0, 0..3)),
    Some("halo")
)]
#[case::inputs_swapped(|steps: &mut Steps| calls(&mut steps[5]).1.swap(0, 2), Some("wrong-source"))]
#[case::an_input_left_out(|steps: &mut Steps| drop(calls(&mut steps[5]).1.drain(2..4)), Some("buffer"))]
fn rolling_over_two_inputs(#[case] tamper: Tamper, #[case] rule: Option<&str>) {
    let mut problem = problem(vec![padded(16, 1, Boundary::Nearest)], &[4], &[4]);
    problem.job.inputs.push(problem.job.inputs[0].clone());
    let scheme = Scheme { passes: vec![stage(&[4], 1)], call: vec![4], rolling: Some(0) };
    assert_eq!(broken_rules(&problem, &scheme, tamper), Vec::from_iter(rule));
}

#[rstest]
#[case::untouched(|_: &mut Steps| {}, None)]
#[case::block_not_whole(|steps: &mut Steps| drop(steps.remove(first_calls(steps) - 1)), Some("wrong-source"))]
#[case::input_written_as_results(|steps: &mut Steps| drop(steps.remove(first_calls(steps))), Some("wrong-source"))]
fn a_corner_turn(#[case] tamper: Tamper, #[case] rule: Option<&str>) {
    let time = Axis { is_whole: true, ..padded(8, 0, Boundary::Reflect) };
    let problem = problem(vec![time, padded(8, 0, Boundary::Reflect)], &[2, 8], &[8, 2]);
    let scheme = Scheme { passes: vec![stage(&[2, 8], 1), stage(&[8, 2], 1)], call: vec![8, 2], rolling: None };
    assert_eq!(broken_rules(&problem, &scheme, tamper), Vec::from_iter(rule));
}

#[rstest]
#[case::neighbours_thinner_than_the_halo(padded(16, 5, Boundary::Nearest), Some(0), "halo")]
#[case::rolling_around_the_end(padded(16, 1, Boundary::Wrap), Some(0), "halo")]
#[case::a_whole_axis_cut(Axis { is_whole: true, ..padded(16, 0, Boundary::Reflect) }, None, "whole-axes")]
fn broken_schemes(#[case] axis: Axis, #[case] rolling: Option<usize>, #[case] rule: &str) {
    let scheme = Scheme { passes: vec![stage(&[4], 1)], call: vec![4], rolling };
    assert_eq!(broken_rules(&problem(vec![axis], &[4], &[4]), &scheme, |_| {}), [rule]);
}

#[rstest]
#[case::whole(16, None)]
#[case::cut(8, Some("whole-axes"))]
fn a_call_has_all_of_a_whole_axis(#[case] call: u64, #[case] rule: Option<&str>) {
    let problem = problem(vec![Axis { is_whole: true, ..padded(16, 0, Boundary::Reflect) }], &[4], &[4]);
    let scheme = Scheme { passes: vec![stage(&[16], 1)], call: vec![call], rolling: None };
    assert_eq!(broken_rules(&problem, &scheme, |_| {}), Vec::from_iter(rule));
}

fn stage(block: &[u64], buffers: u64) -> Stage {
    Stage { block: block.into(), buffers, piece_bytes: 64 }
}

fn broken_rules(problem: &Problem, scheme: &Scheme, tamper: Tamper) -> Vec<&'static str> {
    let turn = problem.turn();
    let plan = Plan::new(problem, scheme, &turn);
    let (mut steps, mut log) = (plan.steps().collect(), Log::new(u64::MAX, None));
    tamper(&mut steps);
    replay::follow(&plan, steps.into_iter(), &mut log).ok();
    log.violations.iter().map(|broken| broken.rule).collect()
}

fn first_pass(steps: &mut Steps) -> &mut Pass {
    let Step::Pass(pass) = &mut steps[0] else { panic!("a pass") };
    pass
}

fn first_calls(steps: &[Step<Task>]) -> usize {
    steps.iter().position(|step| matches!(step, Step::Compute { task: Task::Calls { .. }, .. })).unwrap()
}

fn region(step: &mut Step<Task>) -> &mut Region {
    match step {
        Step::Read { region, .. } | Step::Write { region, .. } => region,
        Step::Compute { task: Task::Calls { block, .. }, .. } => block,
        _ => panic!("a step with a region"),
    }
}

/// The parts and the buffers.
fn calls(step: &mut Step<Task>) -> (&mut Vec<Region>, &mut Vec<usize>) {
    let Step::Compute { task: Task::Calls { parts, .. }, buffers } = step else { panic!("calls") };
    (parts, buffers)
}

fn leave_out_part(step: &mut Step<Task>, part: usize) {
    let (parts, buffers) = calls(step);
    parts.remove(part);
    buffers.remove(part);
}

/// Changes a read along one axis, and tells the next calls of it, so that only their need of points is unmet.
fn read_instead(steps: &mut Steps, read: usize, axis: usize, range: std::ops::Range<u64>) {
    let Step::Read { from: Store::Input(_), region, .. } = &mut steps[read] else { panic!("a read") };
    let before = region.clone();
    region[axis] = range.clone();
    let next = read + first_calls(&steps[read..]);
    calls(&mut steps[next]).0.iter_mut().filter(|part| **part == before).for_each(|part| part[axis] = range.clone());
}

fn reuse_the_buffer_of_results(steps: &mut Steps) {
    let results = *calls(&mut steps[3]).1.last().unwrap();
    *calls(&mut steps[6]).1.last_mut().unwrap() = results;
}

fn shrink_the_results_and_stop_before_writing(steps: &mut Steps) {
    let results = *calls(&mut steps[3]).1.last().unwrap();
    first_pass(steps).buffers[results] -= 1;
    steps.truncate(4);
}
