//! Plans that are tampered with, each rejected under its rule's name, and times that are worked by hand.

use std::{cell::RefCell, ops::Range};

use itertools::Itertools;
use rstest::rstest;

use super::{job, schedule::Schedule};
use crate::{
    arrays::{
        Grid, ScratchUse,
        parts::replay::{ArrayParts, replay},
        steps::{Part, Pass, Step, Store},
        tests::NO_OVERHEAD,
    },
    base::metrics::Metrics,
    input::Document,
    kind::Kind,
    sim::Log,
};

/// Two stages of four parts each, the second of which writes shards.
const TURN: [&str; 2] = [
    "kind: rechunk, input: {shape: [8, 8], dtype: uint8, chunks: [1, 8]}, chunks: [8, 1], shards: [8, 2]",
    "passes: [{block: [1, 8], buffers: 1}, {block: [8, 1], buffers: 1}], parts: [[2, 8], [8, 2]]",
];
/// Three stages of two parts each, with two scratch files that take turns.
const STEPS: [&str; 2] = [
    "kind: stencil, input: {shape: [8, 8], dtype: float32}, kernel: {mean: {size: 3}}, steps: 3",
    "stream_axis: 0, tile: [2, 8], fused_steps: 1, buffers: 1, parts: [[4, 8], [4, 8], [4, 8]]",
];
const PRODUCT: [&str; 2] = [
    "kind: matmul, left: {shape: [8, 8], dtype: float32}, right: {shape: [8, 8], dtype: float32}",
    "block: {rows: 2, inner: 4, columns: 4}, order: [inner, rows, columns], buffers: 1, parts: [[4, 8]]",
];
/// One part of two tiles, the first of which leaves an edge in scratch for the second.
const EDGES: [&str; 2] = [
    "kind: stencil, input: {shape: [8, 8], dtype: float32}, kernel: {mean: {size: 3}}",
    "stream_axis: 0, tile: [2, 4], fused_steps: 1, buffers: 1, edges: {axis: 1, through: scratch}, parts: [[8, 8]]",
];
/// Two stretches, which a second stage merges.
const SPLIT: [&str; 2] = [
    "kind: reduce, input: {shape: [8, 8], dtype: float32}, statistic: mean, window: [-1, 1]",
    "stream: {tile: [1, 8], slab: [2, 8], buffers: 1}, split: {axis: 0, length: 4}, parts: [[1, 1, 8], [1, 8]]",
];

type Tamper = fn(&mut Vec<Part>, &mut Vec<Grid>);

/// The time, or the first rule that is broken.
fn replayed([problem, scheme]: [&str; 2], workers: u64, tamper: Tamper) -> Result<f64, &'static str> {
    let problem = job(&format!("{problem}, memory: 1 GiB"));
    let job = problem.job().unwrap();
    let scheme = job.read_scheme(&Document::from_text("scheme", &format!("scheme: {{{scheme}}}")).unwrap()).unwrap();
    let schedule = Schedule::new(job, &scheme);
    let own = &schedule.arrays[0];
    let (mut parts, mut grids) =
        ((0..own.grids.len()).flat_map(|stage| own.parts(stage)).collect_vec(), own.grids.clone());
    tamper(&mut parts, &mut grids);

    let array = ArrayParts {
        name: "",
        job: own.member.array.job(),
        grids: &grids,
        parts,
        replay: Box::new(|parts, log| own.member.array.replay_parts(&own.scheme, parts, log)),
    };
    let mut log = Log::new(u64::MAX, None);
    let counted = replay(&[array], workers, &mut log);
    match log.violations.first() {
        Some(violation) => Err(violation.rule),
        None => Ok(counted.unwrap().approx("time_seconds").unwrap()),
    }
}

#[rstest]
#[case::an_overlap_in_the_output(TURN, |parts: &mut Vec<Part>, _: &mut _| parts[4].region[1] = 0..4, "written-twice")]
#[case::an_overlap_in_scratch(TURN, |parts: &mut Vec<Part>, _: &mut _| parts[0].region[0] = 0..3, "written-twice")]
#[case::an_overlap_along_the_stream(STEPS, |parts: &mut Vec<Part>, _: &mut _| parts[4].region[0] = 0..5, "written-twice")]
#[case::a_product_twice(PRODUCT, |parts: &mut Vec<Part>, _: &mut _| parts.push(parts[0].clone()), "added-once")]
#[case::a_gap_in_the_output(TURN, |parts: &mut Vec<Part>, _: &mut _| drop(parts.remove(5)), "unwritten")]
#[case::a_gap_in_scratch(TURN, |parts: &mut Vec<Part>, _: &mut _| drop(parts.remove(1)), "unwritten")]
#[case::a_gap_along_the_stream(STEPS, |parts: &mut Vec<Part>, _: &mut _| parts[4].region[0] = 0..3, "unwritten")]
#[case::a_gap_between_steps(STEPS, |parts: &mut Vec<Part>, _: &mut _| parts[0].region[0] = 0..3, "stale-halo")]
#[case::a_gap_in_a_product(PRODUCT, |parts: &mut Vec<Part>, _: &mut _| drop(parts.pop()), "complete")]
#[case::a_stretch_left_out(SPLIT, |parts: &mut Vec<Part>, _: &mut _| drop(parts.remove(1)), "unwritten")]
#[case::a_stretch_twice(SPLIT, |parts: &mut Vec<Part>, _: &mut _| parts.insert(0, parts[0].clone()), "written-twice")]
#[case::a_shard_shared(TURN, |parts: &mut Vec<Part>, _: &mut _| {
    parts[4].region[1] = 0..1;
    parts[5].region[1] = 1..4;
}, "whole-shards")]
#[case::a_read_of_its_own_stage(TURN, |_: &mut _, grids: &mut Vec<Grid>| grids[1].scratch = grids[0].scratch.clone(), "earlier-stage")]
#[case::a_read_of_private_scratch(TURN, |_: &mut _, grids: &mut Vec<Grid>| grids[0].scratch[0].is_private = true, "earlier-stage")]
#[case::sums_that_other_parts_would_see(PRODUCT, |_: &mut _, grids: &mut Vec<Grid>| grids[0].scratch[0].is_private = false, "earlier-stage")]
#[case::a_write_outside_its_piece(STEPS, |_: &mut _, grids: &mut Vec<Grid>| grids[0].scratch[0].divisors[0] = 2, "own-piece")]
#[case::an_edge_that_another_part_stored(EDGES, |parts: &mut Vec<Part>, _: &mut _| {
    *parts = [0..4, 4..8].map(|columns| Part { stage: 0, region: vec![0..8, columns] }).into();
}, "earlier-stage")]
#[case::results_merged_twice(SPLIT, |parts: &mut Vec<Part>, _: &mut _| parts.push(parts[2].clone()), "written-twice")]
fn a_broken_plan_is_rejected(#[case] plan: [&str; 2], #[case] tamper: Tamper, #[case] rule: &str) {
    assert!(replayed(plan, 2, |_, _| {}).is_ok());
    assert_eq!(replayed(plan, 2, tamper), Err(rule));
}

/// The parts of a stage take equally long, so four of them take four, two, two and one round.
#[test]
fn workers_take_the_parts_in_rounds() {
    let [one, two, three, four, nine] = [1, 2, 3, 4, 9].map(|workers| replayed(TURN, workers, |_, _| {}).unwrap());
    assert!((one / four - 4.0).abs() < 0.05 && (two / four - 2.0).abs() < 0.05, "{one} {two} {four}");
    assert_eq!((three, nine), (two, four));
}

/// Parts of 6, 3, 6 and 3 s, and 10 ms each, which read 6000 bytes and write as many.
#[rstest]
#[case::one_worker(1, "", "", 18.04)]
#[case::the_third_part_goes_to_the_second_worker(2, "", "", 9.02)]
#[case::the_fourth_part_waits(3, "", "", 6.02)]
#[case::the_longest_part(4, "", "", 6.01)]
#[case::storage_to_spare(4, "shared: {read: 6000, write: 6000}", "", 6.01)]
#[case::full_storage(4, "shared: {read: 500, write: 2000}", "", 12.0 + 3.0)]
#[case::stored_bytes(4, "shared: {read: 500, write: 2000}", ", compression_ratio: 2", 6.0 + 1.5)]
fn times_worked_by_hand(#[case] workers: u64, #[case] shared: &str, #[case] ratio: &str, #[case] seconds: f64) {
    let problem = format!(
        "kind: rechunk, input: {{shape: [2, 3000], dtype: uint8, chunks: [1, 1000]}}, chunks: [1, 1000]{ratio}, \
         machine: {{disk: {{read: 1000, write: 500, request: 0, file: 0}}, {NO_OVERHEAD}, {shared}}}"
    );
    let scheme = "passes: [{block: [1, 1000], buffers: 1}], parts: [[1, 2000]]";
    assert_eq!(replayed([&problem, scheme], workers, |_, _| {}), Ok(seconds));
}

/// Each array has one part, which takes 1 s to read and 2 s to write.
#[rstest]
#[case::one_after_the_other(1, 6.02)]
#[case::side_by_side(2, 3.01)]
fn the_arrays_of_a_dataset_share_the_workers(#[case] workers: u64, #[case] seconds: f64) {
    let problem = job(&format!(
        "kind: rechunk, input: {{shape: [1000], dtype: uint8, chunks: [1000]}}, chunks: [1000], memory: 1 GiB, \
         machine: {{disk: {{read: 1000, write: 500, request: 0, file: 0}}, {NO_OVERHEAD}}}"
    ));
    let job = problem.job().unwrap();
    let scheme = Document::from_text("scheme", "scheme: {passes: [{block: [1000], buffers: 1}], parts: [[1000]]}");
    let scheme = job.read_scheme(&scheme.unwrap()).unwrap();
    let schedule = Schedule::new(job, &scheme);
    let own = &schedule.arrays[0];
    let arrays = ["a", "b"].map(|name| ArrayParts {
        name,
        job: own.member.array.job(),
        grids: &own.grids,
        parts: own.parts(0).collect(),
        replay: Box::new(|parts, log| own.member.array.replay_parts(&own.scheme, parts, log)),
    });
    let [one, both] = [1, 2].map(|count| replay(&arrays[..count], workers, &mut Log::new(u64::MAX, None)).unwrap());
    let counts = ["time_seconds", "bytes_read", "bytes_written", "requests"].map(|name| both.approx(name).unwrap());
    assert_eq!(counts, [seconds, 2000.0, 2000.0, 4.0]);
    assert_eq!(both.get("peak_memory_bytes"), one.get("peak_memory_bytes"));
}

fn pass() -> Step<()> {
    Step::Pass(Pass::default())
}

fn read(columns: Range<u64>) -> Step<()> {
    Step::Read { from: Store::Scratch(0), region: vec![0..8, columns], buffer: 0 }
}

fn write(columns: Range<u64>) -> Step<()> {
    Step::Write { buffer: 0, to: Store::Scratch(0), region: vec![0..8, columns] }
}

/// Steps that no kind would give, with no kind's replay behind them. The plan has the stages 0 and 1 write one file.
#[rstest]
#[case::the_latest_stage(false, vec![(0, vec![pass(), write(0..8)]), (1, vec![pass(), write(0..8)]), (2, vec![pass(), read(0..8)])], None)]
#[case::pieces_that_were_removed(false, vec![(0, vec![pass(), write(0..8)]), (2, vec![pass(), read(0..8)])], Some("earlier-stage"))]
#[case::stages_out_of_order(false, vec![(1, vec![pass(), write(0..8)]), (0, vec![pass(), write(0..8)]), (2, vec![pass(), read(0..8)])], Some("earlier-stage"))]
#[case::a_write_that_the_plan_lacks(false, vec![(2, vec![pass(), write(0..8)])], Some("own-piece"))]
#[case::its_own_writes(true, vec![(0, vec![pass(), write(0..5), write(3..8), pass(), read(0..8)])], None)]
#[case::more_than_its_own_writes(true, vec![(0, vec![pass(), write(0..8)]), (0, vec![pass(), write(0..7), read(0..8)])], Some("earlier-stage"))]
#[case::half_in_pieces_that_were_removed(false, vec![(0, vec![pass(), write(0..4)]), (1, vec![pass(), write(4..8)]), (2, vec![pass(), read(0..8)])], Some("earlier-stage"))]
#[case::one_piece_for_two_parts(false, vec![(0, vec![pass(), write(0..4)]), (0, vec![pass(), write(4..8)])], Some("own-piece"))]
#[case::a_read_past_its_private_piece(true, vec![(0, vec![pass(), write(0..8), read(0..9)])], Some("own-piece"))]
#[case::no_pass(false, vec![(0, vec![pass()]), (0, vec![write(0..8)])], Some("own-buffers"))]
fn steps_are_held_to_the_plan(
    #[case] is_private: bool,
    #[case] stages_and_steps: Vec<(usize, Vec<Step<()>>)>,
    #[case] rule: Option<&str>,
) {
    let problem = job(&format!("{}, memory: 1 GiB", TURN[0]));
    let mut grids = vec![Grid::of_blocks(&[8, 8], &[8, 8]); 3];
    let scratch = ScratchUse { file: 0, shape: vec![8, 8], divisors: Vec::new(), is_private };
    grids[..2].iter_mut().for_each(|grid| grid.scratch.push(scratch.clone()));
    let array = ArrayParts {
        name: "",
        job: problem.job().unwrap().arrays.jobs()[0],
        grids: &grids,
        parts: stages_and_steps.iter().map(|&(stage, _)| Part { stage, region: vec![0..8, 0..8] }).collect(),
        replay: Box::new(|parts, _| {
            let steps = RefCell::new(stages_and_steps.iter());
            parts.steps(|_| steps.borrow_mut().next().unwrap().1.iter().cloned()).for_each(drop);
            Ok(Metrics::default())
        }),
    };
    let mut log = Log::new(u64::MAX, None);
    replay(&[array], 1, &mut log).ok();
    assert_eq!(log.violations.first().map(|broken| broken.rule), rule);
}
