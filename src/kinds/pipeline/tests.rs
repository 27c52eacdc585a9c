//! The solver against the replay.

use std::cell::Cell;

use fastrand::Rng;
use itertools::{Itertools, iproduct};
use rstest::rstest;

use super::{
    problem::{Buffers, Cycle, Mode::*},
    *,
};
use crate::{
    engine::Reason,
    input::Seconds,
    kind::{Options, verify},
    report::Verdict,
};

pub fn problem(fields: &str) -> Problem {
    Problem::read(&Document::from_text("test", &format!("{{{fields}}}")).unwrap()).unwrap()
}

pub fn scheme(mode: Mode, nodes: u64, [input, node_in, node_out, turn, output]: [u64; 5]) -> Scheme {
    Scheme { mode, nodes, buffers: Buffers { input, node_in, node_out, turn, output } }
}

/// Whole milliseconds, so that many events fall on one instant.
pub fn random_problem(random: &mut Rng) -> Problem {
    let mut cycle = |most: u64, last: u64| {
        let mut times = (0..random.u8(1..4)).map(|_| random.u64(0..most) * u64::from(random.u8(..4) > 0)).collect_vec();
        *times.last_mut().unwrap() += last;
        format!("{{cycle: [{} ms]}}", times.iter().join(" ms, "))
    };
    let (every, stages) = (cycle(20, 4), [cycle(20, 0), cycle(12, 0), cycle(12, 0)]);
    let stages = stages[..random.usize(1..4)].join(", ");
    let [latency, bandwidth] = [random.choice([0, 0, 500]), random.choice([2000, 4000, 100_000])].map(Option::unwrap);
    problem(&format!(
        "machine: {{network: {{latency: {latency} us, bandwidth: {bandwidth}}}}}, stages: [{stages}], \
         input: {{size: {}, every: {every}}}, output: {{size: {}, time: {} ms}}",
        random.u64(4..9),
        random.u64(4..9),
        random.u64(0..8)
    ))
}

/// The shortest even gap that a scheme keeps up with.
pub fn shortest_gap(problem: &Problem, scheme: &Scheme) -> u128 {
    let (mut problem, mut low, mut high) = (problem.clone(), 1u128, 1 << 40);
    while low < high {
        let gap = low.midpoint(high);
        problem.every.0.fill(gap);
        let steady =
            recurrence::steady_state(&Stream::new(&problem).model(scheme.mode, scheme.nodes), &scheme.buffers, None);
        if steady.is_some() { high = gap } else { low = gap + 1 }
    }
    high
}

/// What the replay counts of a scheme, if it passes.
fn counted(problem: &Problem, scheme: &Scheme) -> Option<Metrics> {
    let (verification, _) =
        verify::replay(problem, scheme, &Options { max_events: 1_000_000, ..Options::default() }).unwrap();
    assert_ne!(verification.verdict, Verdict::Skipped, "{problem:?} {scheme:?}");
    (verification.verdict == Verdict::Passed).then_some(verification.metrics)
}

/// The best scheme, whose claim the replay must match.
fn solved(problem: &Problem) -> Result<Scheme, Vec<Reason>> {
    match problem.search(&Budget::default()).unwrap() {
        Answer::Optimal(scheme) => {
            assert_eq!(counted(problem, &scheme), Some(problem.claim(&scheme).metrics), "{problem:?} {scheme:?}");
            Ok(scheme)
        }
        Answer::Infeasible(reasons) => Err(reasons),
        other => panic!("{other:?}"),
    }
}

/// Every scheme that fits in the memory, best first.
fn family(problem: &Problem, nodes: u64) -> Vec<Scheme> {
    let schemes = problem.modes().flat_map(|mode| {
        let stream = Stream::new(problem);
        let model = stream.model(mode, nodes);
        let counts = |size: u64| 1..=problem.memory / size;
        let turns = if model.turns == 0 { 0..=0 } else { counts(model.share_in) };
        let [input, node_in, node_out, output] =
            [problem.input_size, model.share_in, model.share_out, problem.output_size].map(counts);
        let all = iproduct!(input, node_in, node_out, turns, output).map(|counts| scheme(mode, nodes, counts.into()));
        let fitting = all.filter(|scheme| model.node_bytes(&scheme.buffers) <= problem.memory.into());
        fitting.map(|scheme| (model.total_bytes(&scheme.buffers), scheme)).collect_vec()
    });
    schemes.sorted_by_key(|&(bytes, scheme)| (bytes, scheme.mode, scheme.buffers)).map(|(_, scheme)| scheme).collect()
}

#[test]
fn the_recurrence_and_the_replay_agree_on_any_scheme() {
    let (mut random, mut passed) = (Rng::with_seed(1), 0);
    for _ in 0..2000 {
        let problem = random_problem(&mut random);
        let mut counts = [8, 4, 4, 5, 4].map(|most| random.u64(1..most));
        counts[3] = counts[3].max(problem.stages.len() as u64 - 1);
        let scheme = scheme(if random.u8(..3) == 0 { Local } else { Distributed }, random.u64(1..7), counts);
        let stream = Stream::new(&problem);
        let model = stream.model(scheme.mode, scheme.nodes);
        let steady = recurrence::steady_state(&model, &scheme.buffers, None);
        let claimed = steady.map(|_| problem.claim(&scheme).metrics);
        assert_eq!(claimed, counted(&problem, &scheme), "{problem:?} {scheme:?}");
        assert!(steady.is_none() || model.bottleneck().is_none(), "{problem:?} {scheme:?}");
        passed += u32::from(steady.is_some());
    }
    assert!((400..1600).contains(&passed), "{passed} passed");
}

#[test]
fn they_agree_to_the_picosecond_on_the_fastest_input() {
    let (mut random, mut rejected) = (Rng::with_seed(6), 0);
    for _ in 0..60 {
        let mut problem = random_problem(&mut random);
        let mut counts = [6, 4, 4, 4, 4].map(|most| random.u64(1..most));
        counts[3] = counts[3].max(problem.stages.len() as u64 - 1);
        let scheme = scheme(if random.bool() { Local } else { Distributed }, random.u64(1..5), counts);
        let gap = shortest_gap(&problem, &scheme);
        problem.every.0.fill(gap);
        assert_eq!(counted(&problem, &scheme), Some(problem.claim(&scheme).metrics), "{problem:?} {scheme:?}");
        problem.every.0.fill(gap - 1);
        let (verification, _) =
            verify::replay(&problem, &scheme, &Options { max_events: 30_000, ..Options::default() }).unwrap();
        assert_ne!(verification.verdict, Verdict::Passed, "{problem:?} {scheme:?}");
        rejected += u32::from(verification.verdict == Verdict::Failed);
    }
    assert!(rejected >= 40, "{rejected} rejected");
}

#[rstest]
fn the_search_equals_the_best_that_the_replay_passes(
    #[values(None, Some(Local), Some(Distributed))] mode: Option<Mode>,
) {
    let (mut random, mut feasible) = (Rng::with_seed(2), 0);
    for _ in 0..40 {
        let max_delay = (random.u8(..3) == 0).then(|| random.u128(20..60) * 1_000_000_000);
        let problem =
            Problem { mode, max_delay, max_nodes: 3, memory: random.u64(12..22), ..random_problem(&mut random) };
        let best = (1..=3).flat_map(|nodes| family(&problem, nodes)).find(|scheme| counted(&problem, scheme).is_some());
        assert_eq!(Search::new(&Budget::default()).best(&problem).scheme(), best.as_ref(), "{problem:?}");
        feasible += u32::from(best.is_some());
    }
    assert!((10..40).contains(&feasible), "{feasible} feasible");
}

/// Long bursts leave many ways to share a backlog among the pools, which is where the bounds do their work.
#[test]
fn the_bounds_cut_off_no_better_counts() {
    let (mut random, mut feasible) = (Rng::with_seed(4), 0);
    for _ in 0..60 {
        let mut problem = Problem { max_nodes: 2, memory: random.u64(30..50), ..random_problem(&mut random) };
        let burst = [vec![random.u128(0..4) * 1_000_000_000; 11], vec![random.u128(80..200) * 1_000_000_000]];
        (problem.every, problem.period) = (Cycle(burst.concat()), 12);
        let works = |scheme: &Scheme| {
            recurrence::steady_state(&Stream::new(&problem).model(scheme.mode, scheme.nodes), &scheme.buffers, None)
                .is_some()
        };
        if let Some(found) = Search::new(&Budget::default()).best(&problem).scheme() {
            assert_eq!(family(&problem, found.nodes).into_iter().find(works), Some(*found), "{problem:?}");
            feasible += 1;
        }
    }
    assert!(feasible >= 20, "{feasible} feasible");
}

#[test]
fn one_buffer_fewer_fails_and_so_do_fewer_nodes() {
    let (mut random, mut feasible) = (Rng::with_seed(5), 0);
    for _ in 0..200 {
        let problem = Problem { max_nodes: 12, ..random_problem(&mut random) };
        let Answer::Optimal(best) = Search::new(&Budget::default()).best(&problem) else { continue };
        let Buffers { input, node_in, node_out, turn, output } = best.buffers;
        let counts = [input, node_in, node_out, turn, output];
        assert!(counted(&problem, &best).is_some());
        for pool in (0..5).filter(|&pool| counts[pool] > 0) {
            let mut fewer = counts;
            fewer[pool] -= 1;
            assert_eq!(counted(&problem, &scheme(best.mode, best.nodes, fewer)), None, "{problem:?} {fewer:?}");
        }
        for (mode, nodes) in iproduct!([Local, Distributed], 1..best.nodes) {
            assert_eq!(counted(&problem, &scheme(mode, nodes, [40; 5])), None, "{problem:?} {mode:?} {nodes}");
        }
        feasible += 1;
    }
    assert!(feasible >= 80, "{feasible} feasible");
}

#[test]
fn one_node_more_can_lose_data() {
    let problem = problem(
        "input: {size: 1 KiB, every: 10 ms}, output: {size: 1 KiB}, stages: [{cycle: [5 ms, 5 ms, 40 ms]}], mode: local",
    );
    assert_eq!(solved(&problem).unwrap().nodes, 2);
    assert!(counted(&problem, &scheme(Local, 2, [9, 9, 9, 0, 9])).is_some());
    assert!(counted(&problem, &scheme(Local, 3, [1000, 1000, 1000, 0, 1000])).is_none());
}

#[test]
fn a_picosecond_too_much_costs_a_node() {
    let nodes = |work: &str| {
        let fields =
            format!("input: {{size: 1 KiB, every: 10 ms}}, output: {{size: 1}}, stages: [{work}], mode: local");
        solved(&problem(&fields)).unwrap().nodes
    };
    assert_eq!([nodes("70 ms"), nodes("70.000000001 ms")], [7, 8]);
}

#[rstest]
#[case("every: 10 ms}, stages: [95 ms], max_nodes: 9", &["max-nodes"])]
#[case("every: 10 ms}, stages: [25 ms], memory: 8.5 MiB, mode: local", &["memory"])]
#[case("every: 10 ms}, stages: [25 ms, 9 ms], max_delay: 1 ms, max_nodes: 64", &["max-delay"])]
#[case("every: 0.5 ms}, stages: [25 ms, 9 ms]", &["data-loss"])]
#[case("every: 0.5 ms}, stages: [25 ms], memory: 1 MiB, max_delay: 1 ms, mode: local", &["data-loss", "memory", "max-delay"])]
fn the_nearest_value_works_and_a_nearer_one_does_not(#[case] fields: &str, #[case] rules: &[&str]) {
    let problem = problem(&format!("output: {{size: 1 MiB}}, input: {{size: 8 MiB, {fields}"));
    let reasons = solved(&problem).unwrap_err();
    assert_eq!(reasons.iter().map(|reason| reason.rule).collect_vec(), rules);
    let changed = |short: Option<&str>| {
        let mut changed = problem.clone();
        for reason in &reasons {
            let (need, less) = (reason.need.as_ref().unwrap(), u64::from(short == Some(reason.rule)));
            let time = || need.to_string().parse::<Seconds>().unwrap().picos() - u128::from(less);
            match reason.rule {
                "max-nodes" => changed.max_nodes = need.as_u64().unwrap() - less,
                "memory" => changed.memory = need.as_u64().unwrap() - less,
                "max-delay" => changed.max_delay = Some(time()),
                _ => changed.every = Cycle(vec![time()]),
            }
        }
        changed
    };
    solved(&changed(None)).unwrap();
    for rule in rules {
        assert_eq!(Search::new(&Budget::default()).best(&changed(Some(rule))), Answer::Infeasible(Vec::new()));
    }
}

#[test]
fn a_stopped_search_keeps_the_scheme_that_it_has() {
    let problem = problem("input: {size: 8 MiB, every: 10 ms}, output: {size: 1 MiB}, stages: [25 ms]");
    let after = |steps| problem.search(&Budget { max_steps: Some(steps), ..Budget::default() }).unwrap();
    assert_eq!(after(0), Answer::Unknown);
    let Answer::Feasible { scheme, bound } = after(3) else { panic!("{:?}", after(3)) };
    assert_eq!((scheme.nodes, bound), (3, whole(3)));
    assert_eq!(counted(&problem, &scheme), Some(problem.claim(&scheme).metrics));
}

/// A period of 9,973 units and 11 stages.
fn long_period(every: &str, limits: &str) -> Problem {
    let mut random = Rng::with_seed(7);
    let cycle = (0..9973).map(|_| format!("{} ms", random.u8(1..40))).join(", ");
    let others = ["25 ms"; 10].join(", ");
    problem(&format!(
        "input: {{size: 8 MiB, every: {every}}}, output: {{size: 1 MiB}}, stages: [{{cycle: [{cycle}]}}, {others}], {limits}"
    ))
}

#[rstest]
#[case("10 ms", "max_nodes: 20, mode: local", "max-nodes")]
#[case("0.5 ms", "mode: local", "data-loss")]
#[case("10 ms", "max_delay: 1 ms, mode: local", "max-delay")]
#[case("10 ms", "memory: 1 MiB, mode: local", "memory")]
fn a_long_period_is_diagnosed_in_few_steps(#[case] every: &str, #[case] limits: &str, #[case] rule: &str) {
    let answer = long_period(every, limits).search(&Budget { max_steps: Some(60), ..Budget::default() }).unwrap();
    let Answer::Infeasible(reasons) = answer else { panic!("{answer:?}") };
    assert_eq!((reasons[0].rule, reasons[0].need.is_some()), (rule, true));
}

#[test]
fn the_budget_is_heeded_inside_one_steady_state() {
    let problem = long_period("10 ms", "mode: distributed");
    let (stream, asked) = (Stream::new(&problem), Cell::new(0));
    let check_budget = || if asked.replace(asked.get() + 1) < 5 { Ok(()) } else { Err(recurrence::BudgetSpent) };
    let buffers = scheme(Distributed, 64, [9; 5]).buffers;
    assert!(recurrence::steady_state_within(&stream.model(Distributed, 64), &buffers, None, check_budget).is_err());
    assert_eq!(asked.get(), 6);

    let interrupted = Budget { interrupt: std::sync::Arc::new(true.into()), ..Budget::default() };
    assert_eq!(baseline::Trial::new(&long_period("10 ms", "mode: local"), &interrupted).loses_data, None);
}

/// Later sweeps skip the units that nothing has delayed, which short periods hardly show.
#[test]
fn the_recurrence_and_the_replay_agree_on_longer_periods() {
    let (mut random, mut passed) = (Rng::with_seed(8), 0);
    for _ in 0..300 {
        let mut problem = random_problem(&mut random);
        problem.every = Cycle((0..60).map(|_| random.u128(0..5).pow(3) * 1_000_000_000).collect());
        problem.period = 60;
        let scheme = scheme(
            if random.bool() { Local } else { Distributed },
            random.u64(1..5),
            [12, random.u64(1..4), random.u64(1..4), random.u64(2..4), random.u64(1..4)],
        );
        let steady =
            recurrence::steady_state(&Stream::new(&problem).model(scheme.mode, scheme.nodes), &scheme.buffers, None);
        assert_eq!(
            steady.map(|_| problem.claim(&scheme).metrics),
            counted(&problem, &scheme),
            "{problem:?} {scheme:?}"
        );
        passed += u32::from(steady.is_some());
    }
    assert!((100..295).contains(&passed), "{passed} passed");
}
