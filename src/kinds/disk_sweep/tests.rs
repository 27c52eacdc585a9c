//! The solver against published values, and against the replay.

use itertools::{Itertools, iproduct};
use rstest::rstest;

use super::{
    acceptable::{Mode, is_acceptable},
    model::{Model, Rule},
    *,
};
use crate::{
    base::exact::{Exact, approx},
    kind::{Options, verify},
    report::Verdict,
};

const SHALLOW_WATER: &str = "shape: [720, 880], variables: 8, depth: 3, kernel_time: 6";
const SMALLER: &str = "shape: [480, 560], variables: 5, depth: 2, kernel_time: 7.5";

fn problem(fields: &str) -> Problem {
    Problem::read(&Document::from_text("test", &format!("{{{fields}}}")).unwrap()).unwrap()
}

fn optimum(problem: &Problem) -> Option<Exact> {
    search::search(problem, &Budget::default()).scheme().map(|scheme| problem.claimed_objective(scheme))
}

/// The whole family, with no pruning.
fn family(problem: &Problem) -> Vec<Scheme> {
    let model = Model::new(problem);
    let [periods, joined, edges] = problem.ranges.bounds().map(|(least, most)| least..=most);
    let [rows, columns] =
        model.tiles.map(|tiles| (1..=tiles).map(move |blocks| tiles.div_ceil(blocks)).dedup().collect_vec());
    let scheme = |(period_slots, joined_tracks, group_edges, p, q)| {
        let slot_segments = model.slot_segments(period_slots, joined_tracks, group_edges)?;
        Some(Scheme { period_slots, joined_tracks, group_edges, slot_segments, block_tiles: [p, q] })
    };
    let candidates = iproduct!(periods, joined, edges, rows, columns).filter_map(scheme);
    candidates.filter(|&scheme| model.candidate(scheme).broken_rule().is_none()).collect()
}

/// What the replay counts of a scheme, which must pass and match the claim.
fn counted(problem: &Problem, scheme: &Scheme) -> Metrics {
    let (verification, _) = verify::replay(problem, scheme, &Options::default()).unwrap();
    verify::confirm(scheme, &problem.claim(scheme), &verification)
        .unwrap_or_else(|error| panic!("{problem:?}\n{error}"));
    assert_eq!(verification.verdict, Verdict::Passed);
    verification.metrics
}

fn random_problem(random: &mut fastrand::Rng) -> Problem {
    let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    let (sweeps, objective) =
        (pick(&["R", "C", "RC", "RRCC", "CRR", "RCCCR"]), pick(&["time", "latency", "match", "memory"]));
    let (segment, track, tile) = (pick(&["64", "100", "256"]), pick(&["997", "1200", "4096"]), pick(&["4", "5", "8"]));
    let (latency, memory) = (pick(&["0.3", "0.6", "1"]), pick(&["60 KiB", "200 KiB", "4 MiB"]));
    let mut draw = |range| random.u64(range);
    let (period, edges) = (draw(5..=9), draw(4..=7));
    problem(&format!(
        "shape: [{}, {}], variables: {}, depth: {}, kernel_time: {}.5, sweeps: {sweeps}, objective: {objective}, \
         max_latency: {latency}, memory: {memory}, \
         search: {{period_slots: [{period}, {}], joined_tracks: [1, 3], group_edges: [{edges}, {}]}}, \
         machine: {{tile: {tile}, disk: {{segment_words: {segment}, track_segments: {track}, switch_segments: {}, tracks: {}}}}}",
        draw(1..=250),
        draw(1..=250),
        draw(1..=6),
        draw(1..=5),
        draw(1..=9),
        period + 2,
        edges + 2,
        draw(0..=3),
        draw(20..=200),
    ))
}

#[rstest]
#[case(SHALLOW_WATER, "R", [Some(113.478_261), Some(0.022_227_8), Some(0.24), Some(70144.0)])]
#[case(SMALLER, "R", [Some(35.851_351), Some(0.022_203_2), Some(0.033_333_3), Some(33280.0)])]
#[case(SMALLER, "RC", [Some(46.814_286), Some(0.120_771_7), None, Some(68096.0)])]
fn optima_equal_a_separate_brute_force(#[case] mesh: &str, #[case] sweeps: &str, #[case] expected: [Option<f64>; 4]) {
    for (objective, expected) in ["time", "latency", "match", "memory"].into_iter().zip(expected) {
        let found = optimum(&problem(&format!("{mesh}, sweeps: {sweeps}, objective: {objective}")));
        assert_eq!(found.is_some(), expected.is_some(), "{objective}");
        assert!(
            found.zip(expected).is_none_or(|(found, expected)| (approx(&found) - expected).abs() < 5e-7),
            "{objective}"
        );
    }
}

#[test]
fn acceptable_group_counts_are_the_reports_table_2() {
    let table: [&[u64]; 9] = [
        &[1, 5, 6, 10],
        &[1, 3, 6, 7, 9],
        &[1, 3, 7, 8, 10],
        &[1, 3, 5, 8, 9],
        &[1, 3, 5, 6, 9, 10],
        &[1, 3, 5, 6, 7, 10],
        &[1, 3, 5, 6, 7, 8],
        &[1, 3, 5, 6, 7, 8, 9],
        &[1, 3, 5, 6, 7, 8, 9, 10],
    ];
    for ((period, published), k) in (5..).zip(table).cartesian_product([5, 6, 17]) {
        let acceptable = |mode| (1..=10).filter(|&l| is_acceptable(period, k, l, mode)).collect_vec();
        assert_eq!(acceptable(Mode::Normal), published);
        assert_eq!(acceptable(Mode::Transposed), published.iter().copied().filter(|&l| l != 2 * period).collect_vec());
    }
}

#[test]
fn acceptable_means_that_the_replay_sees_no_collision_on_full_lines() {
    for (period, k, (sweeps, mode)) in iproduct!([5, 6, 9], [4, 5, 7], [("R", Mode::Normal), ("RC", Mode::Transposed)])
    {
        for l in 1..=2 * period {
            // A turning pattern needs the same l both ways; with l = 1 it then has too few lines to meet every transition.
            let (lines, blocks) = (if mode == Mode::Normal { k + 3 } else { l * k - 2 }, l * k - 2);
            let problem = problem(&format!(
                "shape: [{lines}, {blocks}], variables: 1, depth: 1, kernel_time: 1, sweeps: {sweeps}, machine: {{tile: 1}}"
            ));
            let scheme = Scheme {
                period_slots: period,
                joined_tracks: 8,
                group_edges: k,
                slot_segments: 100,
                block_tiles: [1, 1],
            };
            let (verification, _) = verify::replay(&problem, &scheme, &Options::default()).unwrap();
            let collides = verification.violations.iter().any(|violation| violation.rule == "collision");
            assert_eq!(is_acceptable(period, k, l, mode), !collides, "T {period}, k {k}, l {l}, {mode:?}");
        }
    }
}

#[rstest]
fn the_best_scheme_by_replay_is_each_engines_answer(#[values("R", "C", "RC", "RRCC")] sweeps: &str) {
    let fields = format!(
        "shape: [120, 170], variables: 4, depth: 2, kernel_time: 7.5, sweeps: {sweeps}, max_latency: 0.6, \
         search: {{period_slots: [5, 7], joined_tracks: [1, 2], group_edges: [4, 6]}}"
    );
    let base = problem(&fields);
    let counts = family(&base).iter().map(|scheme| counted(&base, scheme)).collect_vec();
    assert!(counts.len() > 30, "{}", counts.len());
    for objective in ["time", "latency", "match"] {
        let problem = problem(&format!("{fields}, objective: {objective}"));
        let best = counts.iter().filter_map(|count| count.get(problem.objective().metric)).min().cloned();
        let milp = milp::solve(&problem, &Budget::default()).unwrap();
        assert_eq!(optimum(&problem), best, "{objective}");
        assert_eq!(milp.scheme().map(|scheme| problem.claimed_objective(scheme)), best, "{objective}");
    }
}

#[test]
fn pruning_loses_nothing_and_family_members_pass_the_replay() {
    let mut random = fastrand::Rng::with_seed(1969);
    let mut replayed = 0;
    for _ in 0..120 {
        let problem = random_problem(&mut random);
        let (model, family) = (Model::new(&problem), family(&problem));
        let best = family.iter().min_by(|a, b| model.candidate(**a).rank(&model.candidate(**b)));
        assert_eq!(search::search(&problem, &Budget::default()).scheme(), best, "{problem:?}");
        for scheme in random.choose_multiple(&family, 4) {
            counted(&problem, scheme);
            replayed += 1;
        }
    }
    assert!(replayed > 200, "{replayed}");
}

#[rstest]
#[case("memory: 64 KiB", Rule::Memory, "memory", -1.0)]
#[case("machine: {disk: {tracks: 20}}", Rule::DiskCapacity, "machine.disk.tracks", -1.0)]
#[case("max_latency: 0.01", Rule::MaxLatency, "max_latency", -2e-9)]
fn the_least_change_is_enough_and_less_is_not(
    #[case] limit: &str,
    #[case] rule: Rule,
    #[case] key: &str,
    #[case] less: f64,
) {
    let fields = format!("{SHALLOW_WATER}, search: {{period_slots: [5, 9], group_edges: [4, 16]}}, {limit}");
    let reasons = diagnose::reasons(&problem(&fields), &Budget::default());
    let need =
        reasons.iter().find(|reason| reason.rule == rule.name()).unwrap().need.clone().unwrap().as_f64().unwrap();
    let feasible_with = |value: f64| {
        let mut document = Document::from_text("test", &format!("{{{fields}}}")).unwrap();
        document.set(&format!("{key}={value}")).unwrap();
        optimum(&Problem::read(&document).unwrap()).is_some()
    };
    assert_eq!((feasible_with(need), feasible_with(need + less)), (true, false));
}

#[test]
fn limits_that_must_move_together_are_named_together() {
    let fields = "memory: 1 KiB, machine: {disk: {tracks: 4}}, search: {period_slots: [5, 6], group_edges: [4, 9]}";
    let mut problem = problem(&format!("{SMALLER}, {fields}"));
    let needs = diagnose::reasons(&problem, &Budget::default())
        .into_iter()
        .filter_map(|reason| Some((reason.rule, reason.need?.as_u64()?)));
    let [("memory", memory), ("disk-capacity", tracks)] = needs.collect_vec()[..] else { panic!("expected two needs") };
    (problem.memory, problem.machine.disk.tracks.0) = (memory, tracks);
    assert!(optimum(&problem).is_some());
}

#[rstest]
fn the_frontier_has_every_step_and_no_other(
    #[values("time", "latency", "match", "memory")] objective: &str,
    #[values("R", "RC")] sweeps: &str,
) {
    let ranges = "search: {period_slots: [5, 8], joined_tracks: [1, 4], group_edges: [4, 12]}";
    let problem = problem(&format!("{SMALLER}, sweeps: {sweeps}, objective: {objective}, max_latency: 0.5, {ranges}"));
    let Ok(Caps::Steps(steps)) = problem.caps() else { panic!("expected steps") };
    let under = |memory| problem.with_memory(memory);
    let mut before = None;
    for (memory, scheme) in steps {
        assert_eq!(search::search(&under(memory), &Budget::default()), Answer::Optimal(scheme));
        assert_eq!(optimum(&under(memory - 1)), before);
        let value = problem.claimed_objective(&scheme);
        assert!(before.is_none_or(|before| value < before));
        before = Some(value);
    }
    assert_eq!(optimum(&under(u64::MAX)), before);
}

#[test]
fn a_stopped_search_does_not_claim_a_proof() {
    let problem = problem(SHALLOW_WATER);
    let stopped = |steps| search::search(&problem, &Budget { max_steps: Some(steps), ..Budget::default() });
    assert_eq!(stopped(0), Answer::Unknown);
    let Answer::Feasible { bound, .. } = stopped(1000) else { panic!("expected an unproved scheme") };
    assert!(approx(&bound) > 50.0 && Some(bound) <= optimum(&problem));
}
