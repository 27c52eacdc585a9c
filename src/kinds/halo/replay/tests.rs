//! One broken scheme or tampered step list for each way to break a rule.

use rstest::rstest;

use super::*;
use crate::kinds::halo::{
    decomposition::Side,
    tests::{ROUND_NETWORK, problem, scheme},
};

fn square(fields: &str) -> Problem {
    problem(&format!("shape: [12, 12], depth: 1, ranks: 9, point_time: 1 ps, {ROUND_NETWORK}, {fields}"))
}

fn first_violation(log: &Log) -> Option<String> {
    log.violations.first().map(|violation| format!("{}: {}", violation.rule, violation.message))
}

/// The first violation when the middle rank's steps are changed.
fn tampered(problem: &Problem, steps: u64, change: impl Fn(Step) -> Option<Step>) -> Option<String> {
    let (scheme, mut log) = (scheme(&[3, 3], steps, false), Log::new(1000, None));
    let program = Program::new(problem, &scheme);
    let step = |subdomain: &Subdomain, line| {
        program.step(subdomain, line).and_then(|step| if subdomain.rank == 4 { change(step) } else { Some(step) })
    };
    let ending = run(problem, &scheme, program.lines(), step, &mut log);
    assert_eq!(ending.is_ok(), log.violations.is_empty());
    first_violation(&log)
}

#[rstest]
#[case::product(scheme(&[3, 4], 1, false), "grid: a grid of 3 × 4 does not have 9 ranks")]
#[case::zero(scheme(&[0, 9], 1, false), "grid: ")]
#[case::overflow(scheme(&[u64::MAX, u64::MAX], 1, false), "grid: ")]
#[case::thin(scheme(&[9, 1], 2, false), "thin-block: along axis 0, rank 8 must send a halo 2 deep from a block of 1 point")]
#[case::huge_steps(scheme(&[3, 3], u64::MAX, false), "thin-block: ")]
#[case::memory(scheme(&[3, 3], 3, false), "memory: rank 4 needs 1.57 KiB")]
fn a_broken_scheme_names_its_rule(#[case] scheme: Scheme, #[case] expected: &str) {
    let mut log = Log::new(1000, None);
    replay(&square("memory: 1 KiB"), &scheme, &mut log).ok();
    assert!(first_violation(&log).unwrap().starts_with(expected), "{:?}", log.violations);
}

#[rstest]
#[case("ranks_per_node: 3", [3, 3], "node-grid: a node grid of 3 × 3 does not have 3 ranks")]
#[case("ranks_per_node: 3", [0, 3], "node-grid: a node grid of 0 × 3 does not have 3 ranks")]
#[case("stencil: star", [1, 3], "node-grid: a node grid of 1 × 3 does not have 1 rank")]
#[case("ranks_per_node: 9", [9, 1], "node-grid: a node grid of 9 × 1 does not divide the 3 ranks along axis 0")]
#[case("whole: [1]", [1, 1], "whole: axis 1 must stay whole, and is cut among 3 ranks")]
fn a_wrong_node_grid_or_cut_names_its_rule(#[case] fields: &str, #[case] node_grid: [u64; 2], #[case] expected: &str) {
    let scheme = Scheme { node_grid: Some(node_grid.into()), ..scheme(&[3, 3], 1, false) };
    let mut log = Log::new(1000, None);
    replay(&square(fields), &scheme, &mut log).unwrap_err();
    assert_eq!(first_violation(&log).unwrap(), expected);
}

#[test]
fn points_in_flight_may_not_be_written_over() {
    // The middle rank's halos come with the first message of each end, while its own second is on its way.
    let problem = problem(&format!("shape: [12], depth: 1, ranks: 3, point_time: 1 ps, {ROUND_NETWORK}"));
    let (scheme, mut log) = (scheme(&[3], 2, false), Log::new(1000, None));
    let program = Program::new(&problem, &scheme);
    let step = |subdomain: &Subdomain, line| program.step(subdomain, line).filter(|&step| step != Step::Flush);
    run(&problem, &scheme, program.lines(), step, &mut log).unwrap_err();
    assert!(first_violation(&log).unwrap().starts_with("stale-halo: rank 1 writes over step 0"));
}

#[test]
fn a_block_that_sends_nothing_may_still_not_be_empty() {
    let (problem, mut log) = (problem("shape: [9, 2], depth: [1, 0], ranks: 3, point_time: 1"), Log::new(1000, None));
    replay(&problem, &scheme(&[1, 3], 1, false), &mut log).unwrap_err();
    assert_eq!(first_violation(&log).unwrap(), "thin-block: along axis 1, rank 2 has no points");
}

#[rstest]
#[case::a_box("stencil: box", 1, true)]
#[case::a_deep_star("stencil: star", 2, true)]
#[case::a_star_needs_none("stencil: star", 1, false)]
fn a_missing_corner_is_stale(#[case] fields: &str, #[case] steps: u64, #[case] is_stale: bool) {
    let violation = tampered(&square(fields), steps, |step| match step {
        Step::Send { across, region } if across.axis == 1 => {
            Some(Step::Send { across, region: region.spanning(0, 4, region.end[0]) })
        }
        other => Some(other),
    });
    assert_eq!(violation.is_some(), is_stale);
    assert!(violation.is_none_or(|text| text.starts_with("stale-halo: ") && text.contains("computes step 1")));
}

const LOW: Face = Face { axis: 0, side: Side::Low };

#[rstest]
#[case::no_steps(|_| None, "rank 4 ends without its whole block")]
#[case::no_message(|step| Some(step).filter(|step| !matches!(step, Step::Send { across: LOW, .. })), "waits for a halo")]
#[case::no_last_step(|step| Some(step).filter(|step| !matches!(step, Step::Compute { step: 2, .. })), "ends without")]
#[case::no_first_step(|step| Some(step).filter(|step| !matches!(step, Step::Compute { step: 1, .. })), "computes step 2")]
#[case::shallow_halo(
    |step| Some(match step {
        Step::Send { across: LOW, region } => Step::Send { across: LOW, region: region.spanning(0, 4, 5) },
        other => other,
    }),
    "rank 1 sends"
)]
#[case::no_rim(
    |step| Some(match step {
        Step::Compute { step, region } => Step::Compute { step, region: region.spanning(0, 4, 8) },
        other => other,
    }),
    "rank 4 computes step 2"
)]
#[case::part_of_the_block(
    |step| Some(match step {
        Step::Compute { step: 2, region } => Step::Compute { step: 2, region: region.spanning(0, 4, 7) },
        other => other,
    }),
    "rank 4 ends without"
)]
fn a_tampered_step_list_is_stale(#[case] change: fn(Step) -> Option<Step>, #[case] fault: &str) {
    let violation = tampered(&square("stencil: star"), 2, change).unwrap();
    assert!(violation.starts_with("stale-halo: ") && violation.contains(fault), "{violation}");
}

#[test]
fn a_halo_in_flight_is_not_there_yet() {
    let impatient = |step| Some(step).filter(|step| matches!(step, Step::Compute { .. }));
    let violation = tampered(&square("stencil: star"), 1, impatient).unwrap();
    assert!(violation.starts_with("stale-halo: rank 4 computes step 1 of [4..8, 4..8]"), "{violation}");
}

#[rstest]
fn the_events_are_known_beforehand(#[values("false", "[true, false]")] periodic: &str, #[values(1, 3)] steps: u64) {
    let (problem, scheme) = (square(&format!("periodic: {periodic}")), scheme(&[3, 3], steps, true));
    let mut log = Log::new(1000, None);
    replay(&problem, &scheme, &mut log).unwrap();
    assert!(replay(&problem, &scheme, &mut Log::new(log.events, None)).is_ok());
    let mut short = Log::new(log.events - 1, None);
    assert_eq!((replay(&problem, &scheme, &mut short), short.events), (Err(Halt::EventLimit), 0));
}
