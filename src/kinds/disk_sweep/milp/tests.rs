//! The engine against known optima, against `search`, and the rows against the exact rules.

use std::time::Instant;

use fastrand::Rng;
use itertools::iproduct;
use rstest::rstest;

use super::{super::search::search, bounds::Case, *};
use crate::{
    base::exact::{Exact, approx, ratio},
    engine::program::Outcome,
    input::Document,
};

const SHALLOW_WATER: &str = "shape: [720, 880]\nvariables: 8\ndepth: 3\nkernel_time: 6";
const SMALLER: &str = "shape: [480, 560]\nvariables: 5\ndepth: 2\nkernel_time: 7.5";
const GOALS: [&str; 4] = ["time", "latency", "match", "memory"];

fn problem(fields: &str) -> Problem {
    Problem::read(&Document::from_text("test", &format!("kind: disk-sweep\n{fields}")).unwrap()).unwrap()
}

fn objective(problem: &Problem, scheme: Scheme) -> Exact {
    Model::new(problem).candidate(scheme).objective()
}

/// A small problem on a made-up machine, with limits drawn so that each rule often binds.
fn random_fields(rng: &mut Rng) -> String {
    let mut range = |from: std::ops::RangeInclusive<u64>, width: u64| {
        let least = rng.u64(from);
        [least, least + rng.u64(0..=width)]
    };
    let (periods, joins, edges) = (range(5..=8, 3), range(1..=2, 2), range(4..=6, 4));
    let tile = rng.choice([1, 2, 3, 8]).unwrap();
    let shape = [(); 2].map(|()| rng.u64(1..=50 * tile));
    let segment = rng.u64(tile * tile..=12 * tile * tile);
    let latency = if rng.u8(0..3) == 0 { format!("max_latency: 0.{:02}", rng.u8(5..90)) } else { String::new() };
    format!(
        "shape: {shape:?}\nvariables: {}\ndepth: {}\nkernel_time: {}.{}\nsweeps: {}\nobjective: {}\nmemory: {}\n{latency}\n\
         search: {{period_slots: {periods:?}, joined_tracks: {joins:?}, group_edges: {edges:?}}}\n\
         machine: {{tile: {tile}, disk: {{segment_words: {segment}, track_segments: {}, switch_segments: {}, tracks: {}}}}}",
        rng.u64(1..=6),
        rng.u64(1..=3),
        rng.u64(1..=12),
        rng.choice([0, 0, 25, 5]).unwrap(),
        rng.choice(["R", "C", "R", "C", "RC", "RRC", "RCCC", "RRCC"]).unwrap(),
        rng.choice(GOALS).unwrap(),
        (8 * segment * rng.u64(30..60)) << rng.u64(0..6),
        rng.choice([360, 601, 1200, 2048]).unwrap(),
        rng.u64(0..=3),
        rng.u64(15..30) << rng.u64(0..4),
    )
}

#[rstest]
#[case(SHALLOW_WATER, "R", [Some(113.478261), Some(0.0222278), Some(0.24), Some(70144.0)])]
#[case(SMALLER, "R", [Some(35.851351), Some(0.0222032), Some(0.0333333), Some(33280.0)])]
#[case(SMALLER, "RC", [Some(46.814286), Some(0.1207717), None, Some(68096.0)])]
fn reaches_the_optima_of_a_separate_brute_force(
    #[case] mesh: &str,
    #[case] sweeps: &str,
    #[case] optima: [Option<f64>; 4],
) {
    for (goal, optimum) in GOALS.into_iter().zip(optima) {
        let problem = problem(&format!("{mesh}\nsweeps: {sweeps}\nobjective: {goal}"));
        match (solve(&problem, &Budget::default()).unwrap(), optimum) {
            (Answer::Optimal(scheme), Some(optimum)) => {
                let value = approx(&objective(&problem, scheme));
                assert!((value - optimum).abs() < 1e-6, "{goal}: {value}");
            }
            (Answer::Infeasible(_), None) => {}
            (answer, _) => panic!("{goal}: {answer:?}"),
        }
    }
}

#[test]
fn picks_the_same_scheme_as_search() {
    let mut rng = Rng::with_seed(311);
    let mut feasible = 0;
    for _ in 0..200 {
        let fields = random_fields(&mut rng);
        let problem = problem(&fields);
        let answer = solve(&problem, &Budget::default()).unwrap();
        assert_eq!(answer.scheme(), search(&problem, &Budget::default()).scheme(), "{fields}");
        feasible += usize::from(matches!(answer, Answer::Optimal(_)));
    }
    assert!((60..190).contains(&feasible), "{feasible} of the problems were feasible");
}

/// With no bound to narrow them and no exact check behind them, the rows must be the rules.
#[test]
fn the_rows_alone_admit_just_the_family_at_its_true_cost() {
    let mut rng = Rng::with_seed(1969);
    let mut first_broken = Vec::new();
    for _ in 0..150 {
        let fields = random_fields(&mut rng);
        let problem = problem(&fields);
        let model = Model::new(&problem);
        let bounds = Bounds::new(&model);
        let sizes = [0, 1].map(|axis| model.tight_sizes(axis));
        let tracks = rng.choose_multiple(Track::all(&model), 3);
        let cases = tracks
            .iter()
            .map(|&track| Case { track, sizes: [1..=8, 1..=8], floor: 0.0, least_time: 0.0 })
            .collect_vec();
        let small = |axis: usize| sizes[axis].iter().copied().filter(|&size| size <= 8);
        for (track, p, q) in rng.choose_multiple(iproduct!(&tracks, small(0), small(1)), 8) {
            let candidate = model.candidate(track.scheme([p, q]));
            let mut formulation = Formulation::new(&model, &bounds, &cases);
            formulation.fix(candidate.scheme);
            match (formulation.program.solve(&Budget::default()).unwrap(), candidate.broken_rule()) {
                (Outcome::Optimal(solution), None) => {
                    let (value, exact) = (formulation.value(&solution), approx(&candidate.objective()));
                    assert!((value - exact).abs() <= bounds.tolerance(exact), "{value}, not {exact}\n{fields}");
                }
                (Outcome::Infeasible, Some(_)) => {}
                (_, rule) => panic!("the rows disagree with {rule:?} on {:?}\n{fields}", candidate.scheme),
            }
            first_broken.push(candidate.broken_rule());
        }
    }
    // Every rule but `track-fit`, which fixes b, and none at all.
    assert_eq!(first_broken.into_iter().unique().count(), 10);
}

#[test]
fn a_limit_missed_by_less_than_the_solvers_tolerance_is_still_missed() {
    let mut problem = problem(&format!("{SHALLOW_WATER}\nobjective: latency"));
    let best = *solve(&problem, &Budget::default()).unwrap().scheme().unwrap();
    let least = objective(&problem, best);
    problem.max_latency = Some(least.clone());
    assert_eq!(solve(&problem, &Budget::default()).unwrap(), Answer::Optimal(best));
    problem.max_latency = Some(least - ratio(1, 10_u64.pow(18)));
    assert_eq!(solve(&problem, &Budget::default()).unwrap(), Answer::Infeasible(Vec::new()));
}

#[test]
fn a_spent_budget_gives_a_true_bound_or_nothing() {
    let problem = problem(&format!("{SHALLOW_WATER}\nobjective: latency"));
    let within = |budget| solve(&problem, &budget).unwrap();
    let optimum = objective(&problem, *within(Budget::default()).scheme().unwrap());
    let mut stopped_with_a_scheme = 0;
    for steps in 1..12 {
        if let Answer::Feasible { scheme, bound } = within(Budget { max_steps: Some(steps), ..Budget::default() }) {
            assert!(Exact::default() < bound && bound <= optimum && optimum <= objective(&problem, scheme));
            stopped_with_a_scheme += 1;
        }
    }
    assert!(stopped_with_a_scheme > 0);
    assert_eq!(within(Budget { deadline: Some(Instant::now()), ..Budget::default() }), Answer::Unknown);
    assert_eq!(within(Budget { interrupt: std::sync::Arc::new(true.into()), ..Budget::default() }), Answer::Unknown);
}

#[test]
fn an_export_past_the_limit_is_refused() {
    let problem = problem(SHALLOW_WATER);
    assert!(program_within(&problem, EASY_EXPORT).is_ok());
    assert!(
        matches!(program_within(&problem, 100), Err(Error::Input(message)) if message.contains("narrow the ranges"))
    );
}

/// Hundreds of tracks need the same least memory here, and only the time tells them apart.
#[test]
fn a_wide_tie_takes_few_programs() {
    let problem = problem(
        "shape: [335, 1872]\nvariables: 1\ndepth: 1\nkernel_time: 7.82\nsweeps: C\nmemory: 109873\n\
         objective: memory\nmachine: {disk: {tracks: 445}}",
    );
    let answer = solve(&problem, &Budget { max_steps: Some(300), ..Budget::default() }).unwrap();
    assert_eq!(answer, search(&problem, &Budget::default()));
}
