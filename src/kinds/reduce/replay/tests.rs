//! One tampered list of steps, or one broken scheme, for each way to break a rule.

use itertools::Itertools;
use rstest::rstest;

use super::*;
use crate::kinds::reduce::{
    problem::LaterPass,
    tests::{problem, stream, turn},
};

type Steps = Vec<Step<Task>>;

const INPUT: &str = "input: {shape: [8, 4], dtype: float32, chunks: [2, 4]}, memory: 1 GiB";

fn broken_rules(fields: &str, scheme: &Scheme, tamper: impl FnOnce(&mut Steps)) -> Vec<&'static str> {
    let problem = problem(&format!("{INPUT}, {fields}"));
    let turn = problem.turn();
    let plan = Plan::new(&problem, scheme, &turn);
    let (mut steps, mut log) = (plan.steps().collect(), Log::new(u64::MAX, None));
    tamper(&mut steps);
    follow(&plan, steps.into_iter(), &mut log).ok();
    log.violations.iter().map(|broken| broken.rule).dedup().collect()
}

/// Two tiles, in steps 1 to 7 and 8 to 14: a clear, 2 × (read, add), a finish and a write.
#[rstest]
#[case::untouched(|_: &mut Steps| {}, None)]
#[case::added_twice(|steps: &mut Steps| steps.insert(3, steps[3].clone()), Some("counted-twice"))]
#[case::not_added(|steps: &mut Steps| drop(steps.remove(5)), Some("incomplete"))]
#[case::cleared_half_way(|steps: &mut Steps| steps.insert(4, steps[1].clone()), Some("incomplete"))]
#[case::not_read(|steps: &mut Steps| drop(steps.remove(4)), Some("wrong-source"))]
#[case::not_cleared(|steps: &mut Steps| drop(steps.remove(8)), Some("wrong-source"))]
#[case::not_finished(|steps: &mut Steps| drop(steps.remove(6)), Some("wrong-source"))]
#[case::another_tiles_slab(add_a_slab_of_the_second_tile, Some("wrong-source"))]
#[case::written_twice(|steps: &mut Steps| steps.push(steps[7].clone()), Some("written-twice"))]
#[case::not_written(|steps: &mut Steps| drop(steps.pop()), Some("unwritten"))]
#[case::few_accumulators(shrink_the_last_buffer, Some("buffer"))]
fn tampered_streams(
    #[values("window: [4, 1]", "groups: {0: [0, 0, 1, 1, 0, 0, 1, 1]}")] bins: &str,
    #[case] tamper: fn(&mut Steps),
    #[case] rule: Option<&str>,
) {
    let fields = format!("{bins}, statistic: mean, chunks: [1, 4]");
    assert_eq!(broken_rules(&fields, &stream(&[1, 4], &[2, 4], 2), tamper), Vec::from_iter(rule));
}

/// Two stretches of a clear, 2 × (read, add) and a write, in steps 1 to 6 and 7 to 12. Step 13 begins the second pass:
/// a clear, 2 × (read, merge), a finish and a write.
#[rstest]
#[case::untouched(|_: &mut Steps| {}, None)]
#[case::saved_too_early(|steps: &mut Steps| drop(steps.drain(4..6)), Some("incomplete"))]
#[case::saved_as_another_stretch(|steps: &mut Steps| region(&mut steps[6])[0] = 1..2, Some("wrong-source"))]
#[case::saved_with_the_next_stretch(|steps: &mut Steps| drop(steps.drain(6..8)), Some("wrong-source"))]
#[case::saved_as_fewer_results(|steps: &mut Steps| region(&mut steps[6])[2] = 0..2, Some("wrong-source"))]
#[case::saved_twice(save_the_first_stretch_again, Some("written-twice"))]
#[case::not_saved(|steps: &mut Steps| drop(steps.remove(12)), Some("unwritten"))]
#[case::merged_twice(|steps: &mut Steps| steps.insert(16, steps[16].clone()), Some("counted-twice"))]
#[case::not_read(|steps: &mut Steps| drop(steps.remove(17)), Some("counted-twice"))]
#[case::not_merged(|steps: &mut Steps| drop(steps.remove(18)), Some("incomplete"))]
#[case::not_cleared(|steps: &mut Steps| drop(steps.remove(14)), Some("wrong-source"))]
#[case::read_in_part(|steps: &mut Steps| region(&mut steps[15])[2] = 0..2, Some("wrong-source"))]
#[case::overlapped_with_one_buffer(overlap_the_merges, Some("buffer"))]
fn tampered_splits(
    #[values("window: [8, 1]", "groups: {0: [0, 1, 1, 0, 1, 0, 0, 1]}")] bins: &str,
    #[case] tamper: fn(&mut Steps),
    #[case] rule: Option<&str>,
) {
    let scheme = Scheme { split: Some(Split { axis: 0, length: 4 }), ..stream(&[2, 4], &[2, 4], 1) };
    assert_eq!(broken_rules(&format!("{bins}, statistic: mean"), &scheme, tamper), Vec::from_iter(rule));
}

fn region(step: &mut Step<Task>) -> &mut Region {
    let (Step::Read { region, .. } | Step::Write { region, .. }) = step else { panic!("a transfer") };
    region
}

fn save_the_first_stretch_again(steps: &mut Steps) {
    steps.splice(7..7, steps[1..7].to_vec());
}

fn overlap_the_merges(steps: &mut Steps) {
    let Step::Pass(pass) = &mut steps[13] else { panic!("a pass") };
    pass.overlapped = true;
}

fn add_a_slab_of_the_second_tile(steps: &mut Steps) {
    steps[2] = steps[9].clone();
    let (Step::Read { region, .. }, Step::Compute { task: Task::Add { slab, .. }, .. }) =
        (steps[9].clone(), &mut steps[3])
    else {
        panic!("a read and an add")
    };
    *slab = region;
}

fn shrink_the_last_buffer(steps: &mut Steps) {
    let Step::Pass(pass) = &mut steps[0] else { panic!("a pass") };
    *pass.buffers.last_mut().unwrap() -= 1;
}

/// One tile, of 2 × (read, reduce) and a write.
#[rstest]
#[case::untouched(|_: &mut Steps| {}, None)]
#[case::not_reduced(|steps: &mut Steps| drop(steps.remove(4)), Some("wrong-source"))]
#[case::reduced_twice(|steps: &mut Steps| steps.insert(2, steps[2].clone()), Some("written-twice"))]
#[case::not_read(|steps: &mut Steps| drop(steps.remove(3)), Some("wrong-source"))]
fn tampered_turns(#[case] tamper: fn(&mut Steps), #[case] rule: Option<&str>) {
    let fields = "window: [4, 1], statistic: median, chunks: [2, 4]";
    assert_eq!(broken_rules(fields, &turn(&[&[4, 4]]), tamper), Vec::from_iter(rule));
}

/// A group's results need all of its axis, so no part of that axis is a whole number of groups, not even none of it.
#[test]
fn an_empty_part_of_a_grouped_axis_is_not_reduced() {
    let reduce_nothing_first = |steps: &mut Steps| {
        let mut extra = steps[1..3].to_vec();
        let [Step::Read { region, .. }, Step::Compute { task: Task::Reduce { block, .. }, .. }] = &mut extra[..] else {
            panic!("a read and a reduction")
        };
        (region[0], block[0]) = (0..0, 0..0);
        steps.splice(1..1, extra);
    };
    let (fields, scheme) = ("groups: {0: [0, 0, 0, 0, 1, 1, 1, 1]}, statistic: mode", turn(&[&[8, 4]]));
    assert_eq!(broken_rules(fields, &scheme, |_| {}), [""; 0]);
    assert_eq!(broken_rules(fields, &scheme, reduce_nothing_first), ["whole-windows"]);
}

/// Two blocks of a read, a reduction and two writes, in steps 1 to 8, and then a pass that reads and writes level 1.
#[rstest]
#[case::untouched(|_: &mut Steps| {}, None)]
#[case::not_reduced(|steps: &mut Steps| drop(steps.remove(2)), Some("wrong-source"))]
#[case::not_put_in_scratch(|steps: &mut Steps| drop(steps.remove(4)), Some("unwritten"))]
#[case::not_written(|steps: &mut Steps| drop(steps.remove(3)), Some("unwritten"))]
#[case::in_the_wrong_level(write_level_1_as_level_0, Some("wrong-source"))]
fn tampered_pyramids(#[case] tamper: fn(&mut Steps), #[case] rule: Option<&str>) {
    let later = vec![LaterPass { block: vec![4, 2], buffers: 1, levels: 1 }];
    let scheme = Scheme { levels: Some(1), later, ..turn(&[&[4, 4]]) };
    assert_eq!(broken_rules("window: 2, statistic: mean, chunks: 2, levels: 2", &scheme, tamper), Vec::from_iter(rule));
}

fn write_level_1_as_level_0(steps: &mut Steps) {
    let Some(Step::Write { region, .. }) = steps.last_mut() else { panic!("a write") };
    region[0] = 0..1;
}

#[rstest]
#[case("window: [4, 1], statistic: median", turn(&[&[6, 4]]), "whole-windows")]
#[case("groups: {0: [0, 0, 0, 0, 1, 1, 1, 1]}, statistic: mode", turn(&[&[4, 4]]), "whole-windows")]
#[case("window: [4, 1], statistic: sum, chunks: [2, 4]", stream(&[1, 4], &[2, 4], 1), "whole-chunks")]
fn broken_schemes(#[case] fields: &str, #[case] scheme: Scheme, #[case] rule: &str) {
    assert_eq!(broken_rules(fields, &scheme, |_| {}), [rule]);
}
