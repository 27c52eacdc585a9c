//! The solver against the replay, and against values worked out on paper.

mod nodes;

use std::ops::ControlFlow;

use itertools::Itertools;
use rstest::rstest;

use super::{model::Model, *};
use crate::{
    base::exact::{Exact, ratio, seconds, whole},
    kind::{Options, verify},
    report::Verdict,
};

/// A word takes 1 ps to send, and a message 100 ps more.
pub const ROUND_NETWORK: &str = "machine: {network: {latency: 100 ps, bandwidth: 8 TB/s}}";

pub fn problem(fields: &str) -> Problem {
    Problem::read(&Document::from_text("test", &format!("{{{fields}}}")).unwrap()).unwrap()
}

pub fn scheme(grid: &[u64], steps_per_exchange: u64, overlap: bool) -> Scheme {
    Scheme { grid: grid.to_vec(), node_grid: None, steps_per_exchange, overlap }
}

fn best(problem: &Problem) -> Option<Scheme> {
    match problem.search(&Budget::default()).unwrap() {
        Answer::Optimal(scheme) => Some(scheme),
        Answer::Infeasible(_) => None,
        stopped => panic!("{stopped:?}"),
    }
}

/// What the replay counts of a scheme that it passes, which must match the claim.
fn counted(problem: &Problem, scheme: &Scheme) -> Option<Metrics> {
    let (verification, _) = verify::replay(problem, scheme, &Options::default()).unwrap();
    (verification.verdict == Verdict::Passed).then(|| {
        verify::confirm(scheme, &problem.claim(scheme), &verification)
            .unwrap_or_else(|error| panic!("{problem:?}\n{error}"));
        verification.metrics
    })
}

fn every_grid(ranks: u64, axes: usize) -> impl Iterator<Item = Vec<u64>> {
    let divisors = (1..=ranks).filter(|&count| ranks.is_multiple_of(count)).collect_vec();
    vec![divisors; axes].into_iter().multi_cartesian_product().filter(move |grid| grid.iter().product::<u64>() == ranks)
}

fn random_problem(random: &mut fastrand::Rng) -> Problem {
    let axes = random.usize(1..=4);
    let shape = (0..axes).map(|_| random.u64(1..=[60, 26, 14, 10][axes - 1])).collect_vec();
    let mut depth = (0..axes).map(|_| [0, 1, 1, 1, 2][random.usize(..5)]).collect_vec();
    depth[random.usize(..axes)] = 1;
    let periodic = (0..axes).map(|_| random.u8(..3) == 0).collect_vec();
    let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    problem(&format!(
        "shape: {shape:?}, depth: {depth:?}, periodic: {periodic:?}, stencil: {}, variables: {}, ranks: {}, \
         point_time: {} ps, memory: {}, machine: {{network: {{latency: {} ps, bandwidth: {} GB/s}}}}",
        pick(&["star", "box"]),
        pick(&["1", "3"]),
        pick(&["1", "2", "3", "4", "5", "6", "8", "9", "12", "15", "18", "27"]),
        pick(&["1", "7", "300"]),
        pick(&["3 KiB", "20 KiB", "1 GiB", "1 GiB"]),
        pick(&["0", "20", "900", "50000"]),
        pick(&["7", "333.333333333333333333333333", "8000", "1000000"]),
    ))
}

#[test]
fn the_search_finds_the_best_of_all_replayed_schemes() {
    let mut random = fastrand::Rng::with_seed(8);
    let mut winners = Vec::new();
    for _ in 0..500 {
        let problem = random_problem(&mut random);
        let mut scored = Vec::new();
        for (grid, overlap) in every_grid(problem.ranks, problem.axes.len()).cartesian_product([false, true]) {
            for steps in 1..=30 {
                let Some(metrics) = counted(&problem, &scheme(&grid, steps, overlap)) else { break };
                let [time, sent] = ["time_seconds", "sent_bytes"].map(|name| metrics.get(name).unwrap().clone());
                scored.push((time, sent, steps, overlap, grid.clone()));
            }
        }
        let expected = scored.into_iter().min().map(|(_, _, steps, overlap, grid)| scheme(&grid, steps, overlap));
        assert_eq!(best(&problem), expected, "{problem:?}");
        winners.push(expected.map(|best| (best.steps_per_exchange > 1, best.overlap)));
    }
    assert!(winners.iter().counts().values().filter(|&&count| count >= 5).count() == 5, "every sort of answer occurs");
}

/// With one larger block at the start of each open axis, the slowest rank is not obvious.
#[test]
fn the_claim_holds_where_ranks_wait_for_larger_neighbours() {
    let mut random = fastrand::Rng::with_seed(16);
    for _ in 0..150 {
        let grid = (0..random.usize(2..=4)).map(|_| random.u64(3..=4)).collect_vec();
        let shape = grid.iter().map(|ranks| ranks * random.u64(1..=3) + 1).collect_vec();
        let problem = problem(&format!(
            "shape: {shape:?}, depth: 1, stencil: {}, ranks: {}, point_time: {} ps, \
             machine: {{network: {{latency: {} ps, bandwidth: 80 GB/s}}}}",
            ["star", "box"][random.usize(..2)],
            grid.iter().product::<u64>(),
            random.u64(1..300),
            random.u64(..50),
        ));
        assert!(counted(&problem, &scheme(&grid, 1, random.bool())).is_some());
    }
}

#[test]
fn the_bound_on_steps_drops_no_winner() {
    let mut random = fastrand::Rng::with_seed(32);
    for _ in 0..60 {
        let (shape, latency) = ([random.u64(100..1500), random.u64(1..300)], 10u64.pow(random.u32(1..9)));
        let problem = problem(&format!(
            "shape: {shape:?}, depth: 1, ranks: 6, point_time: 1 ps, \
             machine: {{network: {{latency: {latency} ps, bandwidth: {} GB/s}}}}",
            random.u64(1..90_000),
        ));
        let model = Model::new(&problem);
        let grids = every_grid(6, 2).filter(|grid| grid[1] <= shape[1]);
        let schemes =
            grids.flat_map(|grid| (1..=model.on_grid(&grid, &[1, 1]).most_steps).map(move |s| scheme(&grid, s, true)));
        assert_eq!(best(&problem).map(|best| model.time(&best)), schemes.map(|scheme| model.time(&scheme)).min());
    }
}

#[rstest]
// Two faces of 20 points and two of 10, then 200 points.
#[case::star("shape: [30, 40], periodic: true, ranks: 6", scheme(&[3, 2], 1, false), 460 + 200)]
// The second axis's faces gain two corners each.
#[case::corners("shape: [30, 40], periodic: true, ranks: 6, stencil: box", scheme(&[3, 2], 1, false), 464 + 200)]
// 8 × 18 points are computed meanwhile.
#[case::overlap("shape: [30, 40], periodic: true, ranks: 6", scheme(&[3, 2], 1, true), 460 + 200 - 144)]
// Faces of 2 × 20 and 14 × 2, then boxes of 12 × 22 and 10 × 20.
#[case::two_steps("shape: [30, 40], periodic: true, ranks: 6", scheme(&[3, 2], 2, false), 536 + 264 + 200)]
#[case::open_ends("shape: [30, 40], ranks: 2", scheme(&[1, 2], 1, false), 130 + 600)]
#[case::one_rank("shape: [30, 40], periodic: true, ranks: 1", scheme(&[1, 1], 1, false), 1200)]
// Rank 0 has 1001 points, and rank 1's message to it is that rank's first.
#[case::uneven("shape: [3001], ranks: 3", scheme(&[3], 1, false), 202 + 1000)]
fn rounds_worked_out_on_paper(#[case] fields: &str, #[case] scheme: Scheme, #[case] picos: u128) {
    let problem = problem(&format!("{fields}, depth: 1, point_time: 1 ps, {ROUND_NETWORK}"));
    let time = seconds(picos) / whole(scheme.steps_per_exchange);
    assert_eq!(counted(&problem, &scheme).unwrap().get("time_seconds"), Some(&time));
}

#[test]
fn memory_bytes_and_speedup_worked_out_on_paper() {
    let fields = "shape: [30, 40], periodic: true, ranks: 6, depth: 1, point_time: 1 ps";
    let metrics = counted(&problem(&format!("{fields}, {ROUND_NETWORK}")), &scheme(&[3, 2], 2, false)).unwrap();
    let values = ["peak_memory_bytes", "sent_bytes", "speedup", "efficiency"].map(|name| metrics.get(name).unwrap());
    assert_eq!(values, [&whole(2 * 14 * 24 * 8), &whole(136 * 8), &ratio(12, 5), &ratio(2, 5)]);
}

#[test]
fn a_slower_network_exchanges_less_often() {
    let steps = ["1 ns", "20 us", "200 us", "2 ms"].map(|latency| {
        let fields = "shape: [1000, 1000], depth: 1, ranks: 64, point_time: 1 ns";
        best(&problem(&format!("{fields}, machine: {{network: {{latency: {latency}}}}}"))).unwrap().steps_per_exchange
    });
    assert!(steps[0] == 1 && steps.is_sorted_by(|a, b| a < b), "{steps:?}");
}

#[test]
fn what_a_refusal_names_is_enough_and_nothing_nearer_is() {
    let mut random = fastrand::Rng::with_seed(64);
    let mut seen = Vec::new();
    for _ in 0..400 {
        let asked = random_problem(&mut random).with_ranks(random.u64(1..200));
        let Answer::Infeasible(reasons) = asked.search(&Budget::default()).unwrap() else { continue };
        let mut granted = asked.clone();
        for reason in &reasons {
            let need = reason.need.as_ref().unwrap().as_u64().unwrap();
            if reason.rule == "memory" {
                granted.memory = need;
                assert_eq!(best(&granted.with_memory(need - 1)), None, "{asked:?}");
            } else {
                granted.ranks = need;
                for between in need.min(asked.ranks) + 1..need.max(asked.ranks) {
                    assert_eq!(best(&Problem { memory: u64::MAX, ..asked.with_ranks(between) }), None, "{asked:?}");
                }
            }
        }
        assert!(counted(&granted, &best(&granted).unwrap()).is_some(), "{asked:?}");
        seen.push(reasons.iter().map(|reason| reason.rule).join(" and "));
    }
    assert_eq!(seen.iter().unique().sorted().collect_vec(), ["memory", "thin-block", "thin-block and memory"]);
}

#[test]
fn each_grid_comes_once() {
    let mut grids = Vec::new();
    let _ = grids::each(360, &[360, 12, 360], |grid| {
        grids.push(grid.to_vec());
        ControlFlow::Continue(())
    });
    grids.sort();
    assert_eq!(grids, every_grid(360, 3).filter(|grid| grid[1] <= 12).collect_vec());
}

#[rstest]
#[case(72, &[9, 8])]
#[case(72, &[6, 4, 3])]
#[case(361, &[19, 19, 1])]
#[case(7, &[7])]
#[case(1_000_000, &[40, 40, 25, 25])]
fn balanced_factors_are_as_close_as_can_be(#[case] ranks: u64, #[case] grid: &[u64]) {
    assert_eq!(baselines::balanced(ranks, grid.len()), grid);
}

#[test]
fn baselines_are_plain_schemes_and_left_out_if_thin() {
    let fields = format!("shape: [30, 40], depth: 1, point_time: 1 ps, {ROUND_NETWORK}");
    let six = problem(&format!("{fields}, ranks: 6"));
    let time = |grid: &[u64]| counted(&six, &scheme(grid, 1, false)).unwrap().get("time_seconds").unwrap().clone();
    assert_eq!(six.baselines(), Metrics::default().with("balanced", time(&[3, 2])).with("slabs", time(&[1, 6])));
    assert_eq!(six.with_ranks(100).baselines().iter().map(|(name, _)| name).collect_vec(), ["balanced"]);
}

#[test]
fn a_stopped_search_has_a_scheme_and_a_true_bound() {
    let problem = problem("shape: [90, 80, 70], depth: 1, ranks: 60, point_time: 1 ns");
    let within = |steps| problem.search(&Budget { max_steps: Some(steps), ..Budget::default() }).unwrap();
    let Answer::Feasible { scheme, bound } = within(3) else { panic!("three steps prove nothing") };
    let optimum: Exact = problem.claimed_objective(&best(&problem).unwrap());
    assert!(bound <= optimum && optimum < problem.claimed_objective(&scheme));
    assert_eq!(within(0), Answer::Unknown);
}

#[rstest]
#[case("shape: [1099511627776], ranks: 2, point_time: 0.9 s")]
#[case("shape: [1099511627776], ranks: 3, point_time: 1 ps")]
#[case("shape: [1099511627776, 1048576], ranks: 16, point_time: 800 ns")]
#[case("shape: [32768, 32768, 32768, 32768], ranks: 81, point_time: 1 ps")]
#[case("shape: [1, 1073741824, 1073741824], ranks: 4294967296, point_time: 800 ns, variables: 4096")]
#[case(
    "shape: [2048, 2048, 2048, 2048], ranks: 81, ranks_per_node: 27, point_time: 1 ps, variables: 4096, dtype: complex128"
)]
fn nothing_overflows_at_the_limits(#[case] fields: &str) {
    let machine = "machine: {memory: 4 EiB, network: {latency: 1e12 s, bandwidth: 1}}";
    let problem = problem(&format!("{fields}, depth: 1, periodic: true, {machine}"));
    let best = best(&problem).unwrap();
    let (verification, _) =
        verify::replay(&problem, &best, &Options { max_events: 10_000, ..Options::default() }).unwrap();
    verify::confirm(&best, &problem.claim(&best), &verification).unwrap();
}
