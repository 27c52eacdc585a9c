//! Each rule against a scheme that breaks it and no other, and the counts against values worked by hand.

use itertools::Itertools;
use rstest::rstest;

use super::*;
use crate::kinds::gang::tests::problem;

const PROBLEM: &str = "{processors: 8, slice: 1 min, swap: 50 s, max_workload: 13,
    classes: {production: {max_wait: 179 s, do_not_disturb: 10 s}, benchmark: {preempt: false, weight: 0.5}, default: {weight: 10}},
    jobs: {
        climate: {processors: 8, time: 20 min, class: production},
        debug: {processors: 4, time: 61 s, submit: 121 s},
        bench: {processors: 2, time: 2 min, class: benchmark}}}";

fn run(climate: &str, debug: &str, bench: &str) -> (Result<Metrics, Halt>, Log) {
    let scheme = format!("runs: {{climate: [{climate}], debug: [{debug}], bench: [{bench}]}}");
    let mut log = Log::new(u64::MAX, None);
    (replay(&problem(PROBLEM), &serde_yaml::from_str(&scheme).unwrap(), &mut log), log)
}

#[test]
fn the_counts_are_those_worked_by_hand() {
    let (counted, log) = run("[5, 24], [0, 3]", "[3, 5]", "[24, 26]");
    let expected = Metrics::default()
        .with(RESPONSE, ratio(60 * (2 * 24 + 20 * 2 + 26), 23))
        .with("makespan_seconds", whole(26 * 60))
        .with("utilization", ratio(160 + 8 + 4, 8 * 26))
        .with("swap_share", ratio(16, 8 * 26))
        .with("preemptions", whole(1));
    assert_eq!((counted, log.events), (Ok(expected), 8));
}

#[rstest]
#[case("processors", "[0, 3], [5, 24]", "[4, 6]", "[24, 26]")]
#[case("early", "[2, 22]", "[0, 2]", "[24, 26]")]
#[case::too_little("work", "[0, 3], [5, 23]", "[3, 5]", "[24, 26]")]
#[case::too_much("work", "[0, 3], [5, 24]", "[3, 5]", "[24, 27]")]
#[case::no_runs("work", "[0, 20]", "", "[24, 26]")]
#[case::overlapping_runs("work", "[0, 20]", "[20, 22], [21, 23]", "[24, 26]")]
#[case::a_last_run_that_only_swaps("work", "[0, 20]", "[20, 23], [23, 24]", "[24, 26]")]
#[case("no-preempt", "[0, 20]", "[20, 22]", "[24, 26], [26, 28]")]
#[case("do-not-disturb", "[0, 2], [5, 25]", "[3, 5]", "[25, 27]")]
#[case("max-wait", "[3, 23]", "[23, 25]", "[0, 2]")]
#[case("workload", "[0, 3], [5, 24]", "[3, 5]", "[3, 5]")]
fn a_broken_rule_is_named(#[case] rule: &str, #[case] climate: &str, #[case] debug: &str, #[case] bench: &str) {
    let (counted, log) = run(climate, debug, bench);
    assert_eq!(log.violations.iter().map(|violation| violation.rule).dedup().collect_vec(), [rule]);
    assert_eq!(counted, Err(Halt::Broken));
}

#[test]
fn the_events_follow_the_runs_and_not_the_slices() {
    let (counted, log) = run("[2, 22]", "[22, 24]", &format!("[{}, {}]", u64::MAX - 2, u64::MAX));
    assert_eq!((counted.is_ok(), log.events), (true, 6));
}
