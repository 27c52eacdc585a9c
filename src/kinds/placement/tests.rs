//! The engines against published values, an exhaustive search and the replay.

mod cluster;
mod oracle;

use fastrand::Rng;
use itertools::Itertools;
use rstest::rstest;

pub use self::oracle::{optimum, random_cluster_problem, random_problem};
use super::*;
use crate::{
    base::exact::{ratio, whole},
    kind::{Options, verify},
    report::{Verdict, Verification},
};

const HEFT: &str = include_str!("../../../problems/placement/heft.yaml");
const SERVERNET: &str = include_str!("../../../problems/placement/merge-sort-servernet.yaml");
const TCP: &str = include_str!("../../../problems/placement/merge-sort-tcp.yaml");

pub fn problem(text: &str) -> Problem {
    Problem::load(&Document::from_text("test", text).unwrap()).unwrap()
}

/// The seeds of a property test. `OUTCORE_CASES=100` runs a hundred times as many.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("OUTCORE_CASES").map_or(1, |factor| factor.parse().unwrap())
}

/// The makespan that the replay counts, which must match the claim.
fn replayed(problem: &Problem, scheme: &Scheme) -> Exact {
    let (verification, _) = verify::replay(problem, scheme, &Options::default()).unwrap();
    verify::confirm(scheme, &problem.claim(scheme), &verification).unwrap();
    assert_eq!(verification.verdict, Verdict::Passed);
    verification.metrics.get("makespan_seconds").unwrap().clone()
}

fn proved(problem: &Problem, answer: Result<Answer<Scheme>>) -> Exact {
    match answer.unwrap() {
        Answer::Optimal(scheme) => replayed(problem, &scheme),
        other => panic!("not proved: {other:?} for {}", problem.written),
    }
}

#[rstest]
#[case(HEFT, whole(73))]
#[case(SERVERNET, ratio(22_800_137, 1_000_000_000))]
#[case(TCP, ratio(42_000_137, 1_000_000_000))]
fn both_engines_reach_the_published_optima(#[case] text: &str, #[case] expected: Exact) {
    let problem = problem(text);
    assert_eq!(proved(&problem, problem.search(&Budget::default())), expected);
    assert!(proved(&problem, problem.milp(&Budget::default())) - expected <= problem.milp_tolerance());
}

#[rstest]
#[case(HEFT, "heft", whole(80))]
#[case(HEFT, "one-processor", whole(127))]
#[case(SERVERNET, "response-time", ratio(26_200_137, 1_000_000_000))]
#[case(TCP, "response-time", ratio(42_000_137, 1_000_000_000))]
fn the_baselines_reach_their_published_values(#[case] text: &str, #[case] name: &str, #[case] expected: Exact) {
    assert_eq!(problem(text).baselines().get(name), Some(&expected));
}

#[test]
fn an_interrupt_during_the_baselines_leaves_no_answer() {
    let budget = Budget::default();
    budget.interrupt.store(true, std::sync::atomic::Ordering::Relaxed);
    assert_eq!(problem(HEFT).search(&budget).unwrap(), Answer::Unknown);
}

#[test]
fn pins_can_rule_out_one_processor() {
    let problem = problem("{processors: 2, tasks: {a: {time: 1, pin: 0}, b: {time: 1, pin: 1}}}");
    assert_eq!(problem.baselines().iter().map(|(name, _)| name).collect_vec(), ["response-time", "heft"]);
}

#[test]
fn the_search_equals_an_exhaustive_one_and_its_bound_holds_wherever_it_stops() {
    for seed in seeds(150) {
        let problem = random_problem(seed, 7);
        let optimum = optimum(&problem);
        assert_eq!(proved(&problem, problem.search(&Budget { seed, ..Budget::default() })), optimum, "seed {seed}");
        let best_baseline = problem.baselines().iter().map(|(_, value)| value.clone()).min().unwrap();
        for steps in [0, 3, 30, 50, 70] {
            let answer = problem.search(&Budget { max_steps: Some(steps), ..Budget::default() }).unwrap();
            let found = replayed(&problem, answer.scheme().unwrap());
            assert!(found <= best_baseline && (steps > 0 || found == best_baseline), "seed {seed}");
            match answer {
                Answer::Feasible { bound, .. } => assert!(bound <= optimum && bound < found, "seed {seed}"),
                _ => assert_eq!(found, optimum, "seed {seed}"),
            }
        }
    }
}

#[test]
fn the_integer_program_equals_an_exhaustive_search() {
    for seed in seeds(60) {
        let problem = random_problem(seed, 7);
        let miss = proved(&problem, problem.milp(&Budget::default())) - optimum(&problem);
        assert!(whole(0) <= miss && miss <= problem.milp_tolerance(), "seed {seed}");
    }
}

#[test]
fn larger_graphs_replay_as_claimed_and_repeat_with_their_seed() {
    for seed in seeds(12) {
        let problem = random_problem(seed, 90);
        let budget = Budget { max_steps: Some(150), seed, ..Budget::default() };
        let answer = problem.search(&budget).unwrap();
        let found = replayed(&problem, answer.scheme().unwrap());
        assert!(problem.baselines().iter().all(|(_, baseline)| found <= *baseline), "seed {seed}");
        assert_eq!(problem.search(&budget).unwrap(), answer, "seed {seed}");
    }
}

#[test]
fn picoseconds_beside_millennia_stay_exact() {
    let problem = problem(
        "{processors: 2, tasks: {a: 3e11, b: 3e11, c: 2e11, d: 2e11, e: 2e11, f: 1 ps, g: 1 ps, h: 1 ps}, \
         edges: [{from: f, to: a, time: 1e12}]}",
    );
    assert_eq!(proved(&problem, problem.search(&Budget::default())), whole(600_000_000_000u64) + seconds(2));
}

#[test]
fn spare_processors_do_not_stand_in_the_way_of_a_proof() {
    let problem = problem(&SERVERNET.replace("[2, 2]", "1024"));
    let few = self::problem(&SERVERNET.replace("[2, 2]", "10"));
    assert_eq!(proved(&problem, problem.search(&Budget::default())), proved(&few, few.search(&Budget::default())));
}

const DIAMOND: &str = "{processors: [2, 1], tasks: {a: 1, b: [2, 2, 5], c: 3, d: {time: 1, pin: [0, 1]}}, edges: [\
    {from: a, to: b, time: 4}, {from: a, to: c, time: 2}, {from: b, to: d}, {from: c, to: d, time: 1}]}";

fn verify_written(text: &str, scheme: &str) -> Verification {
    let scheme = Document::from_text("test", &format!("scheme: {{{scheme}}}")).unwrap().field("scheme").unwrap();
    let problem = problem(text);
    assert!(!problem.describe(&scheme, &Metrics::default()).is_empty());
    verify::replay(&problem, &scheme, &Options::default()).unwrap().0
}

#[rstest]
#[case::one_processor("order: [[a, b, c, d]]", 7, 0)]
#[case::one_machine("order: [[a, b, d], [c], []]", 5, 0)]
#[case::two_machines("order: [[a, b, d], [], [c]]", 8, 2)]
#[case::a_slower_processor("order: [[a, c, d], [], [b]]", 11, 2)]
#[case::a_start_just_in_time("order: [[a, b, d], [], [c]], start: {c: 3, b: 1}", 8, 2)]
#[case::a_late_start("order: [[a, b, d], [], [c]], start: {c: 10}", 15, 2)]
fn the_replay_counts_worked_examples(#[case] scheme: &str, #[case] makespan: u64, #[case] messages: u64) {
    let counted = verify_written(DIAMOND, scheme).metrics;
    assert_eq!(counted.get("makespan_seconds"), Some(&whole(makespan)));
    assert_eq!(counted.get("messages"), Some(&whole(messages)));
}

#[rstest]
#[case("order: []", "missing-task", "`a` is on no processor")]
#[case("order: [[a, b, d]]", "missing-task", "`c` is on no processor")]
#[case("order: [[a, b, c, d], [b]]", "repeated-task", "`b` is listed on processor 0, and again on processor 1")]
#[case("order: [[a, b, c], [], [d]]", "pin", "`d` is on processor 2, but is pinned to 0 or 1")]
#[case("order: [[a, b, c, d]], start: {c: 2}", "overlap", "`c` starts at 2 s, 1 s before `b` ends on processor 0")]
#[case(
    "order: [[a, b, d], [], [c]], start: {c: 2.999999999999}",
    "early-start",
    "`c` starts at 3 s, 1 ps before its input from `a` arrives"
)]
#[case("order: [[b, a, c, d]]", "deadlock", "`b` needs `a`, which waits behind `b` on processor 0")]
#[case(
    "order: [[d, a], [b, c]]",
    "deadlock",
    "`d` needs `b`, which waits on processor 1; `b` needs `a`, which waits behind `d` on processor 0"
)]
fn each_rule_rejects_its_own_fault_alone(#[case] scheme: &str, #[case] rule: &str, #[case] message: &str) {
    let verification = verify_written(DIAMOND, scheme);
    assert_eq!(verification.verdict, Verdict::Failed);
    assert_eq!(verification.violations.iter().map(|broken| broken.rule).dedup().collect_vec(), [rule]);
    assert_eq!(verification.violations[0].message, message);
}

#[test]
fn any_written_scheme_is_rejected_or_no_better_than_the_optimum() {
    let mut passed = 0;
    for seed in seeds(200) {
        let problem = if seed % 2 == 0 { random_problem(seed, 5) } else { random_cluster_problem(seed, 5) };
        let mut random = Rng::with_seed(seed);
        let optimum = optimum(&problem);
        for _ in 0..20 {
            let mut scheme = Scheme { order: vec![Vec::new(); problem.processors()], start: Default::default() };
            for (name, task) in &problem.graph.tasks {
                let first = random.usize(..=problem.processors() - task.cores);
                for list in &mut scheme.order[first..first + task.cores] {
                    list.insert(random.usize(..=list.len()), name.clone());
                }
                if random.u8(..6) == 0 {
                    scheme.start.insert(name.clone(), crate::input::Seconds(ratio(random.u8(..40), 1000)));
                }
            }
            let (verification, _) = verify::replay(&problem, &scheme, &Options::default()).unwrap();
            assert!(!problem.describe(&scheme, &verification.metrics).is_empty());
            if let Some(makespan) = verification.metrics.get("makespan_seconds") {
                assert!(*makespan >= optimum && verification.violations.is_empty(), "seed {seed}: {scheme:?}");
                passed += 1;
            }
        }
    }
    assert!(passed > 100);
}
