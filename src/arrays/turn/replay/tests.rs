//! One tampered list of steps, or one broken scheme, for each way to break a rule.

use rstest::rstest;

use super::*;
use crate::{
    arrays::steps::Pass,
    kinds::rechunk::tests::{problem, scheme},
};

type Steps = Vec<Step<Task>>;

/// Elements are a page long, so that rows of scratch have no padding.
const TURN: &str = "input: {shape: [6, 8], dtype: S4096, chunks: [2, 8]}, memory: 1 GiB";

fn broken_rules(problem: &Turn, scheme: &Scheme, tamper: impl FnOnce(&mut Steps)) -> Vec<&'static str> {
    let plan = Plan::new(problem, scheme);
    let (mut steps, mut log) = (plan.steps().collect(), Log::new(u64::MAX, None));
    tamper(&mut steps);
    follow(&plan, steps.into_iter(), &mut log).ok();
    log.violations.iter().map(|broken| broken.rule).dedup().collect()
}

/// Two passes. The first has 3 blocks of a read and 2 × (pack, write), in steps 1 to 15. The second
/// has 4 blocks of 2 × (read, place) and a write, in steps 17 to 36.
fn staged(tamper: impl FnOnce(&mut Steps)) -> Vec<&'static str> {
    let scheme = scheme(&[(&[2, 8], 2, 8 * 4096), (&[6, 2], 2, 8 * 4096)]);
    broken_rules(&problem(&format!("{TURN}, chunks: [6, 2]")), &scheme, tamper)
}

fn region(step: &mut Step<Task>) -> &mut Region {
    match step {
        Step::Read { region, .. } | Step::Write { region, .. } => region,
        Step::Compute { task: Task::Pack { block: region, .. } | Task::Place { cells: region, .. }, .. } => region,
        Step::Pass(_) => panic!("a pass has no region"),
    }
}

fn task(step: &mut Step<Task>) -> &mut Task {
    let Step::Compute { task, .. } = step else { panic!("{step:?} is no copy") };
    task
}

fn sizes(step: &mut Step<Task>) -> &mut Vec<u64> {
    let Step::Pass(pass) = step else { panic!("{step:?} starts no pass") };
    &mut pass.buffers
}

#[test]
fn honest_steps_pass() {
    assert_eq!(staged(|steps| assert_eq!(steps.len(), 37)), [""; 0]);
}

#[test]
fn no_step_can_be_left_out() {
    for index in 0..37 {
        assert_ne!(staged(|steps| drop(steps.remove(index))), [""; 0], "step {index}");
    }
}

#[rstest]
#[case::nothing_is_done("unwritten", |steps: &mut Steps| steps.truncate(1))]
#[case::the_last_block_is_not_written("unwritten", |steps: &mut Steps| steps.truncate(36))]
#[case::scratch_has_a_hole("unwritten", |steps: &mut Steps| drop(steps.remove(3)))]
#[case::a_block_is_written_again("written-twice", |steps: &mut Steps| steps.push(steps[36].clone()))]
#[case::scratch_is_written_again("written-twice", |steps: &mut Steps| steps.insert(4, steps[3].clone()))]
#[case::cells_are_placed_again("written-twice", |steps: &mut Steps| steps.insert(19, steps[18].clone()))]
#[case::another_block_is_read("wrong-source", |steps: &mut Steps| region(&mut steps[1])[0] = 2..4)]
#[case::a_window_goes_to_another_row("wrong-source", |steps: &mut Steps| region(&mut steps[3])[0] = 1..2)]
#[case::a_window_goes_further_along("wrong-source", |steps: &mut Steps| region(&mut steps[3])[2] = 8..16)]
#[case::another_blocks_cells_are_read("wrong-source", |steps: &mut Steps| region(&mut steps[17])[2] = 4..8)]
#[case::other_rows_are_read("wrong-source", |steps: &mut Steps| region(&mut steps[17])[0] = 1..3)]
#[case::cells_are_read_askew("wrong-source", |steps: &mut Steps| region(&mut steps[17])[2] = 1..5)]
#[case::cells_are_read_in_part("wrong-source", |steps: &mut Steps| region(&mut steps[17])[2] = 0..3)]
#[case::cells_go_elsewhere("wrong-source", |steps: &mut Steps| region(&mut steps[18])[0] = 2..6)]
#[case::a_block_is_written_unfinished("wrong-source", |steps: &mut Steps| steps.swap(20, 21))]
#[case::a_block_is_written_elsewhere("wrong-source", |steps: &mut Steps| region(&mut steps[21])[1] = 2..4)]
#[case::a_box_that_is_no_row_is_packed("wrong-source", |steps: &mut Steps| (1..3).for_each(|at| region(&mut steps[at])[0] = 1..3))]
#[case::cells_are_taken_for_one_box("wrong-source", |steps: &mut Steps| {
    if let Task::Place { cell, .. } = task(&mut steps[18]) { *cell = vec![4, 2] }
})]
#[case::cells_leave_their_block("bounds", |steps: &mut Steps| {
    if let Task::Place { block, .. } = task(&mut steps[18]) { block[1] = 2..4 }
})]
#[case::a_read_leaves_the_array("bounds", |steps: &mut Steps| region(&mut steps[1])[0] = 5..7)]
#[case::a_piece_is_too_small("buffer", |steps: &mut Steps| sizes(&mut steps[0])[4] -= 1)]
#[case::a_block_is_too_small("buffer", |steps: &mut Steps| sizes(&mut steps[16])[0] -= 1)]
#[case::scratch_is_read_in_its_own_pass("scratch-order", |steps: &mut Steps| {
    steps.insert(16, Step::Read { from: Store::Scratch(0), region: vec![0..1, 0..1, 0..4], buffer: 1 })
})]
fn tampering_is_caught(#[case] rule: &str, #[case] tamper: fn(&mut Steps)) {
    assert_eq!(staged(tamper), [rule]);
}

#[test]
fn a_transpose_cannot_be_left_out() {
    let square = problem("input: {shape: [4, 4], dtype: int8}, axes: [1, 0], memory: 1 GiB");
    let whole = scheme(&[(&[4, 4], 1, 16)]);
    assert_eq!(broken_rules(&square, &whole, |_| {}), [""; 0]);
    let straight = |steps: &mut Steps| {
        steps.splice(1..3, [Step::Read { from: Store::Input(0), region: vec![0..4, 0..4], buffer: 0 }]);
    };
    assert_eq!(broken_rules(&square, &whole, straight), ["wrong-source"]);
    let unturned = |steps: &mut Steps| {
        if let Task::Place { order, .. } = task(&mut steps[2]) {
            *order = Order::Output;
        }
    };
    assert_eq!(broken_rules(&square, &whole, unturned), ["wrong-source"]);
}

#[test]
fn rows_that_are_packed_differently_cannot_be_read_as_one() {
    let turn = problem(&format!("{TURN}, chunks: [3, 2]"));
    let scheme = scheme(&[(&[2, 8], 1, 1 << 20), (&[3, 2], 1, 1 << 20)]);
    let together = |steps: &mut Steps| {
        region(&mut steps[11])[0] = 0..2;
        region(&mut steps[12])[0] = 0..4;
        sizes(&mut steps[10])[1] *= 2;
    };
    assert_eq!(broken_rules(&turn, &scheme, together), ["wrong-source"]);
}

#[test]
fn an_order_too_scattered_to_follow_is_rejected() {
    let line = problem("input: {shape: [4000], dtype: int8}, memory: 1 GiB");
    let every_other = |steps: &mut Steps| {
        let pairs = steps[1..].chunks(2).step_by(2).flatten().cloned();
        *steps =
            [Step::Pass(Pass { buffers: vec![1], private: 0, overlapped: false })].into_iter().chain(pairs).collect();
    };
    assert_eq!(broken_rules(&line, &scheme(&[(&[1], 1, 1)]), every_other), ["scattered"]);
}

#[test]
fn one_buffer_cannot_overlap() {
    let turn = problem(&format!("{TURN}, chunks: [6, 2]"));
    let overlapped = |steps: &mut Steps| {
        if let Step::Pass(pass) = &mut steps[0] {
            pass.overlapped = true;
        }
    };
    assert_eq!(broken_rules(&turn, &scheme(&[(&[6, 2], 1, 1)]), overlapped), ["buffer"]);
}

#[test]
fn a_block_must_be_whole_chunks_of_the_output() {
    let turn = problem(&format!("{TURN}, chunks: [6, 2]"));
    assert_eq!(broken_rules(&turn, &scheme(&[(&[6, 3], 1, 1)]), |_| {}), ["whole-chunks"]);
}

#[test]
fn the_buffers_must_fit_the_cap() {
    let turn = problem(&format!("{TURN}, chunks: [6, 2]"));
    let (one_chunk, cap) = (scheme(&[(&[6, 2], 1, 1)]), turn.job.least_cap(13 * 4096) as u64);
    assert_eq!(broken_rules(&turn.under(cap), &one_chunk, |_| {}), [""; 0]);
    assert_eq!(broken_rules(&turn.under(cap - 1), &one_chunk, |_| {}), ["memory"]);
}
