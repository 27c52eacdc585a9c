//! Tasks with cores and memory.

use super::*;

/// Two machines of two processors and 10 B. The second processor is slow for `wide`.
const CLUSTER: &str = "{processors: [2, 2], machine: {memory: 10}, edges: [{from: wide, to: b, time: 5}], tasks: {\
    wide: {time: [2, 3, 2, 2], cores: 2, memory: 4}, a: {time: 4, memory: 6}, b: {time: 1, memory: 6}, \
    c: {time: 0, memory: 10}}}";

#[rstest]
#[case::the_slowest_processor_counts("order: [[wide, b], [wide], [a], [c]]", [4, 11, 6])]
#[case::a_message_from_a_wide_task("order: [[b], [a, c], [wide], [wide]]", [8, 9, 6])]
#[case::the_lower_processor_gets_the_memory("order: [[c], [], [wide, a], [wide, b]]", [7, 9, 6])]
#[case::a_stated_start_comes_first("order: [[c], [], [wide, a], [wide, b]], start: {b: 2}", [7, 9, 6])]
#[case::no_length_holds_no_memory("order: [[a], [c], [wide, b], [wide]], start: {c: 1}", [4, 9, 6])]
#[case::a_wide_task_waits_for_both("order: [[a, wide], [wide, b], [c], []]", [8, 11, 6])]
fn the_replay_counts_worked_examples(#[case] scheme: &str, #[case] expected: [u64; 3]) {
    let counted = verify_written(CLUSTER, scheme).metrics;
    let counted = ["makespan_seconds", "busy_seconds", "peak_memory_bytes"].map(|name| counted.get(name).cloned());
    assert_eq!(counted, expected.map(|value| Some(whole(value))));
}

#[test]
fn a_task_that_fits_passes_one_that_waits_for_memory() {
    let problem = problem(
        "{processors: [3], machine: {memory: 10}, tasks: {a: {time: 4, memory: 6}, b: {time: 1, memory: 6}, \
         c: {time: 2, memory: 4}}}",
    );
    let order = ["a", "b", "c"].map(|name| vec![name.to_owned()]).to_vec();
    let run = replay::unlogged(&problem, &Scheme { order, start: Default::default() }).unwrap();
    assert_eq!(run.tasks.iter().map(|ran| seconds(ran.during.start)).collect_vec(), [0, 4, 0].map(whole));
    assert_eq!((run.peak_memory, run.tasks[1].held_by), (Some(10), Some(0)));
}

#[rstest]
#[case("order: [[wide, a, b, c]]", "cores", "`wide` needs 2 cores, and is on 1 processor")]
#[case("order: [[wide, a, b, c], [], [wide]]", "cores", "`wide` is on processors of machine 0 and of machine 1")]
#[case("order: [[wide, wide, a, b, c], [wide]]", "repeated-task", "`wide` is listed twice on processor 0")]
#[case(
    "order: [[wide, a, b, c], [wide], [wide]]",
    "repeated-task",
    "`wide` has its 2 cores, and is listed again on processor 2"
)]
#[case(
    "order: [[wide, b, c], [a, wide]], start: {wide: 3}",
    "overlap",
    "`wide` starts at 3 s, 1 s before `a` ends on processor 1"
)]
#[case(
    "order: [[wide, a], [wide, b, c]], start: {b: 6}",
    "memory",
    "`b` starts at 6 s, and machine 0 then holds 12 B of its 10 B"
)]
#[case(
    "order: [[wide, a, c], [b, wide]]",
    "deadlock",
    "`wide` waits behind `b` on processor 1; `b` needs `wide`, which waits behind `b` on processor 1"
)]
fn each_rule_rejects_its_own_fault_alone(#[case] scheme: &str, #[case] rule: &str, #[case] message: &str) {
    let verification = verify_written(CLUSTER, scheme);
    assert_eq!(verification.violations.iter().map(|broken| broken.rule).collect_vec(), [rule]);
    assert!(message.ends_with(&verification.violations[0].message), "{}", verification.violations[0].message);
}

#[rstest]
#[case("cores: 3", "cores", "`big` needs 3 cores of one machine, and the largest has 2 processors")]
#[case("cores: 2, pin: [1, 2]", "pin", "`big` needs 2 cores of one machine, and its `pin` allows 1")]
#[case("memory: 11", "memory", "`big` needs 11 B, and `machine.memory` is 10 B")]
fn a_task_that_no_machine_holds_is_named(#[case] needs: &str, #[case] rule: &str, #[case] message: &str) {
    let text = format!("{{processors: [2, 2], machine: {{memory: 10}}, tasks: {{a: 1, big: {{time: 0, {needs}}}}}}}");
    let problem = problem(&text);
    for answer in [problem.search(&Budget::default()), problem.milp(&Budget::default())] {
        let Ok(Answer::Infeasible(reasons)) = answer else { panic!("{answer:?}") };
        assert!(
            reasons.len() == 1 && reasons[0].rule == rule && reasons[0].message.starts_with(message),
            "{reasons:?}"
        );
    }
    assert_eq!(verify_written(&text, "order: [[a, big]]").verdict, Verdict::Failed);
}

#[test]
fn the_search_equals_an_exhaustive_search() {
    for seed in seeds(80) {
        let problem = random_cluster_problem(seed, 6);
        let optimum = optimum(&problem);
        assert_eq!(proved(&problem, problem.search(&Budget { seed, ..Budget::default() })), optimum, "seed {seed}");
        assert!(problem.baselines().iter().all(|(_, baseline)| *baseline >= optimum), "seed {seed}");
    }
}

#[test]
fn the_integer_program_equals_an_exhaustive_search() {
    for seed in seeds(120) {
        let problem = random_cluster_problem(seed, 4);
        let miss = proved(&problem, problem.milp(&Budget::default())) - optimum(&problem);
        assert!(whole(0) <= miss && miss <= problem.milp_tolerance(), "seed {seed}");
    }
}

#[test]
fn larger_graphs_replay_as_claimed() {
    for seed in seeds(6) {
        let problem = random_cluster_problem(seed, 300);
        let answer = problem.search(&Budget { max_steps: Some(40), seed, ..Budget::default() }).unwrap();
        let found = replayed(&problem, answer.scheme().unwrap());
        assert!(problem.baselines().iter().all(|(_, baseline)| found <= *baseline), "seed {seed}");
    }
}

/// 60 tasks of 1 s on two machines of 8 processors and 10 B are far too many for a tree.
#[rstest]
#[case("cores: 4", 15)]
#[case("cores: 3", 15)]
#[case("cores: 5", 30)]
#[case("memory: 3", 10)]
#[case("memory: 6", 30)]
fn the_bound_counts_how_many_tasks_fit_a_machine(#[case] needs: &str, #[case] makespan: u64) {
    let tasks = (0..60).map(|task| format!("{task}: {{time: 1, {needs}}}")).join(", ");
    let problem = problem(&format!("{{processors: [8, 8], machine: {{memory: 10}}, tasks: {{{tasks}}}}}"));
    assert_eq!(proved(&problem, problem.search(&Budget { max_steps: Some(0), ..Budget::default() })), whole(makespan));
}
