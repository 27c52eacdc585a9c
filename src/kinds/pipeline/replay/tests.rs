//! One broken scheme for each rule, worked by hand, and fast-forwarding against plain stepping.

use rstest::rstest;

use super::*;
use crate::{
    kind::DEFAULT_MAX_EVENTS,
    kinds::pipeline::{
        problem::Mode::{self, Distributed, Local},
        tests::{problem, random_problem, scheme, shortest_gap},
    },
};

/// At 1 byte a millisecond, a unit takes 4 ms to send and its result 2 ms.
const STREAM: &str = "machine: {network: {latency: 0, bandwidth: 1000}}, input: {size: 4, every: 10 ms}, \
                      output: {size: 2, time: 1 ms}";

fn violations(problem: &Problem, scheme: &Scheme) -> Vec<String> {
    let mut log = Log::new(DEFAULT_MAX_EVENTS, None);
    assert_ne!(replay(problem, scheme, &mut log).err(), Some(Halt::EventLimit));
    log.violations.iter().map(|broken| format!("{}: {}", broken.rule, broken.message)).collect()
}

#[rstest]
// Unit k is dealt from 19k to 19k + 4 ms, so unit 1 still holds the buffer at 20 ms.
#[case("stages: [15 ms]", Local, 1, [1, 1, 1, 0, 1], "data-loss: unit 2 is lost at 20 ms")]
#[case("stages: [5 ms]", Local, 1, [0, 1, 1, 0, 1], "deadlock: from 0 s on, unit 0 waits for a buffer in `input`")]
#[case("stages: [5 ms]", Local, 1, [1, 0, 1, 0, 1], "deadlock: from 0 s on, unit 0 waits for a buffer in `node_in`")]
#[case("stages: [5 ms]", Local, 1, [1, 1, 0, 0, 1], "deadlock: from 4 ms on, unit 0 waits for a buffer in `node_out`")]
#[case("stages: [5 ms]", Local, 1, [1, 1, 1, 0, 0], "deadlock: from 9 ms on, unit 0 waits for a buffer in `output`")]
#[case("stages: [2 ms, 2 ms]", Distributed, 2, [1, 1, 1, 0, 1], "deadlock: from 5 ms on, unit 0 waits for a buffer in `turn`")]
#[case("stages: [2 ms, 2 ms, 2 ms]", Distributed, 2, [1, 1, 1, 1, 1], "deadlock: from 7 ms on, unit 0 waits for a buffer in `turn`")]
#[case("stages: [5 ms], memory: 7", Local, 1, [2, 1, 1, 0, 1], "memory: the input node has 8 B")]
#[case("stages: [5 ms], memory: 5", Local, 1, [1, 1, 1, 0, 1], "memory: each processing node has 6 B")]
#[case("stages: [5 ms], memory: 7", Local, 1, [1, 1, 1, 0, 4], "memory: the output node has 8 B")]
#[case("stages: [5 ms], max_delay: 11 ms", Local, 1, [1, 1, 1, 0, 1], "max-delay: unit 0 leaves at 12 ms")]
#[case("stages: [5 ms], max_nodes: 2", Local, 3, [1, 1, 1, 0, 1], "max-nodes: the scheme has 3 nodes")]
#[case("stages: [5 ms]", Distributed, u64::MAX, [u64::MAX; 5], "max-nodes")]
fn a_broken_scheme_names_its_rule(
    #[case] fields: &str,
    #[case] mode: Mode,
    #[case] nodes: u64,
    #[case] counts: [u64; 5],
    #[case] expected: &str,
) {
    let found = violations(&problem(&format!("{STREAM}, {fields}")), &scheme(mode, nodes, counts));
    assert!(found.first().is_some_and(|first| first.starts_with(expected)), "{found:?}");
}

#[rstest]
// The deal and the work take exactly the gap, and each buffer is taken at the instant it is freed.
#[case("stages: [6 ms]", Local, 1, [1, 1, 1, 0, 1], 13, (6, 10))]
// Shares land at 2 and 4 ms; parts cross at 4..5 and 6..7; results go at 8..9 and 9..10 ms.
#[case("stages: [4 ms, 2 ms]", Distributed, 2, [1, 1, 1, 1, 1], 11, (3, 10))]
// Node 1 gets every heavy unit.
#[case("stages: [{cycle: [1 ms, 15 ms]}]", Local, 2, [1, 1, 1, 0, 1], 22, (15, 20))]
fn delays_and_busy_shares_are_as_worked_by_hand(
    #[case] fields: &str,
    #[case] mode: Mode,
    #[case] nodes: u64,
    #[case] counts: [u64; 5],
    #[case] milliseconds: u64,
    #[case] busiest: (u64, u64),
) {
    let mut log = Log::new(1000, None);
    let counted = replay(&problem(&format!("{STREAM}, {fields}")), &scheme(mode, nodes, counts), &mut log).unwrap();
    assert!(log.violations.is_empty(), "{:?}", log.violations);
    assert_eq!(counted.get("worst_delay_seconds"), Some(&ratio(milliseconds, 1000)));
    assert_eq!(counted.get("most_busy_share"), Some(&ratio(busiest.0, busiest.1)));
}

#[rstest]
// Unit k is dealt by 4 ms + k × (10 ms + 1 ps), which passes the next arrival once k is over 6e9.
#[case::a_picosecond_a_unit("6000000001 ps", 1, "unit 6000000002 is lost")]
// Unit k is dealt by 20k + 4 ms, and unit k + b arrives at 10(k + b) ms.
#[case::a_billion_buffers("16 ms", 1_000_000_000, "unit 2000000000 is lost")]
#[case::the_most_buffers("16 ms", u64::MAX, "unit 36893488147419103230 is lost")]
fn a_distant_loss_is_found(#[case] work: &str, #[case] input: u64, #[case] expected: &str) {
    let found = violations(&problem(&format!("{STREAM}, stages: [{work}]")), &scheme(Local, 1, [input, 1, 1, 0, 1]));
    assert!(found.last().is_some_and(|last| last.contains(expected)), "{found:?}");
}

#[test]
fn a_loss_too_distant_to_reach_still_rejects_an_overloaded_scheme() {
    let problem = problem(&format!("{STREAM}, stages: [10000000001 ps]"));
    let mut log = Log::new(50_000, None);
    replay(&problem, &scheme(Local, 1, [1_000_000_000, 2, 2, 0, 2]), &mut log).unwrap();
    assert!(log.violations[0].message.starts_with("node 0 falls 1 ps further behind"), "{:?}", log.violations);
}

#[rstest]
fn fast_forwarding_ends_in_the_state_that_stepping_reaches(#[values(false, true)] drifting: bool) {
    let (mut random, mut skipped) = (fastrand::Rng::with_seed(3), 0);
    for _ in 0..30 {
        let mut problem = random_problem(&mut random);
        problem.max_delay = Some(random.u128(1..if drifting { 100 } else { 5000 }) * 1_000_000_000);
        let mut counts = [4, 4, 4, 4, 4].map(|most| random.u64(1..most));
        counts[3] = counts[3].max(2);
        let mut scheme = scheme(if random.bool() { Local } else { Distributed }, random.u64(1..4), counts);
        let gap = if drifting { shortest_gap(&problem, &scheme).saturating_sub(5_000_000) } else { 1_000_000_000 };
        problem.every.0.fill(gap);
        let pool = [&mut scheme.buffers.input, &mut scheme.buffers.node_in];
        *pool[random.usize(..2)] += if drifting { 0 } else { random.u64(3000..6000) };

        let setup = Setup::new(&problem, &scheme);
        let [(mut skipping, mut short), (mut stepping, mut long)] =
            [0, 1].map(|_| (Simulation::new(&setup), Log::new(200_000, None)));
        if run(&mut skipping, &mut short) != Ok(None) {
            continue;
        }
        if let Some(Failure::Loss) = std::iter::repeat_with(|| stepping.step(&mut long)).find_map(Result::err) {
            assert_eq!(skipping.state, stepping.state, "{problem:?} {scheme:?}");
            assert_eq!(skipping.tally.first_late, stepping.tally.first_late, "{problem:?} {scheme:?}");
            skipped += u32::from(short.events < long.events);
        }
    }
    assert!(skipped >= 10, "only {skipped} replays skipped ahead");
}
