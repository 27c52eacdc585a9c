//! Plans that are tampered with, each rejected under its rule's name, and times that are worked by hand.

use itertools::Itertools;
use rstest::rstest;

use super::{job, schedule::Schedule};
use crate::{
    arrays::{
        Grid,
        parts::replay::{ArrayParts, replay},
        steps::Part,
    },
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
