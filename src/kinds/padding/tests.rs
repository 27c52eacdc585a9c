//! The engines against known values and against the replay, and a broken scheme for each rule.

use fastrand::Rng;
use itertools::Itertools;
use rstest::rstest;

use super::{gaps::Wanted, model::Model, *};
use crate::base::exact::whole;

const STRIP: &str = "shape: [512, 512], step: 8, arrays: {a: {keep: [256, 8]}}";
const CUBE: &str = "machine: {cache: {size: 1 KiB, ways: 2, line: 32}}, shape: [16, 16, 16], step: 4, \
    arrays: {a: {keep: [4, 4, 4]}}";
const THREE: &str = "machine: {cache: {size: 1 KiB, ways: 1, line: 32}}, shape: [64, 64], \
    arrays: {a: {keep: [3, 8]}, b: {keep: [3, 8]}, c: {keep: [1, 8], at: [1, 0]}}";
const NINE: &str = include_str!("../../../problems/padding/lattice-boltzmann.yaml");
const T3E: &str = include_str!("../../../problems/padding/direct-mapped.yaml");

fn problem(text: &str) -> Problem {
    let text = if text.contains("dtype") { text.to_owned() } else { format!("{{dtype: float64, {text}}}") };
    Problem::read(&Document::from_text("test", &text).unwrap()).unwrap()
}

fn replayed(problem: &Problem, scheme: &Scheme) -> (Option<Metrics>, Vec<String>) {
    let mut log = Log::new(u64::MAX, None);
    let metrics = problem.replay(scheme, &mut log).ok();
    (metrics, log.violations.iter().map(|broken| format!("{}: {}", broken.rule, broken.message)).collect())
}

/// The replay's count of the extra bytes, if the scheme passes.
fn counted(problem: &Problem, scheme: &Scheme) -> Option<u64> {
    let (metrics, violations) = replayed(problem, scheme);
    metrics.filter(|_| violations.is_empty())?.approx("extra_bytes").map(|bytes| bytes as u64)
}

/// The counted cost of a proved answer.
fn optimum(problem: &Problem, answer: Answer<Scheme>) -> Option<u64> {
    assert!(answer.is_proved(), "{answer:?} for {problem:?}");
    answer.scheme().map(|scheme| counted(problem, scheme).unwrap_or_else(|| panic!("{scheme:?} fails {problem:?}")))
}

fn searched(problem: &Problem) -> Option<u64> {
    optimum(problem, search::search(problem, Wanted::Least, &Budget::default()))
}

/// Boxes that fill much of a tiny cache, so that shapes and gaps both matter.
fn random_problem(random: &mut Rng, most_axes: usize, most_arrays: u64) -> Problem {
    loop {
        let [sets, ways, line] = [random.u64(2..7), random.u64(1..4), 8 << random.u8(0..3)];
        let shape = (0..random.usize(1..=most_axes)).map(|_| random.choice([2, 3, 4, 6, 8, 12]).unwrap()).collect_vec();
        let mut kept = String::new();
        let arrays = (0..random.u64(1..=most_arrays)).map(|array| {
            if kept.is_empty() || random.bool() {
                let keep = shape.iter().map(|&side: &u64| random.u64(1..=side.min(4))).collect_vec();
                let at = shape.iter().zip(&keep).map(|(side, keep)| random.u64(0..=side - keep) % 3).collect_vec();
                kept = format!("{{keep: {keep:?}, at: {at:?}}}");
            }
            format!("a{array}: {kept}")
        });
        let arrays = arrays.collect_vec().join(", ");
        let problem = problem(&format!(
            "machine: {{cache: {{size: {}, ways: {ways}, line: {line}}}}}, shape: {shape:?}, order: {}, step: {}, \
             arrays: {{{arrays}}}",
            sets * ways * line,
            random.choice(["C", "F"]).unwrap(),
            random.choice([1, 2, 4, 4]).unwrap()
        ));
        let bytes: u64 = problem.arrays.iter().map(|array| 8 * array.keep.iter().product::<u64>()).sum();
        if (problem.cache.size.0 / 3..=problem.cache.size.0).contains(&bytes) {
            return problem;
        }
    }
}

/// The whole family, with no pruning.
fn family(problem: &Problem) -> Vec<Scheme> {
    let (line, sets) = (problem.cache.line.0, problem.cache.sets());
    let slowest = problem.axes_fastest_first().pop();
    let lengths = |(axis, &side): (usize, &u64)| side..side + if Some(axis) == slowest { 1 } else { sets * line / 8 };
    let shapes = problem.shape.iter().enumerate().map(lengths).multi_cartesian_product();
    let gaps = problem.arrays[1..].iter().map(|_| (0..sets * line).step_by(line as usize)).multi_cartesian_product();
    shapes.cartesian_product(gaps.collect_vec()).map(|(shape, gaps)| Scheme { shape, gaps }).collect()
}

#[rstest]
#[case(STRIP, 8192, true)]
#[case(NINE, 64, true)]
#[case(CUBE, 13_312, true)]
#[case(THREE, 9504, true)]
#[case(T3E, 32_856, false)]
fn the_optima_equal_a_separate_brute_force(#[case] text: &str, #[case] extra_bytes: u64, #[case] milp_ends: bool) {
    let problem = problem(text);
    assert_eq!(searched(&problem), Some(extra_bytes));
    if milp_ends {
        assert_eq!(optimum(&problem, problem.milp(&Budget::default()).unwrap()), Some(extra_bytes));
    }
}

#[test]
fn the_layout_padded_by_hand_for_the_t3e_passes() {
    let scheme = Scheme { shape: vec![520, 513], gaps: vec![41_088, 41_088, 29_632, 29_632, 29_632] };
    assert_eq!(counted(&problem(T3E), &scheme), Some(343_440));
}

#[test]
fn both_engines_equal_the_best_of_all_schemes_by_the_replay() {
    let mut random = Rng::with_seed(1);
    let mut optima = Vec::new();
    while optima.len() < 500 {
        let problem = random_problem(&mut random, 4, 4);
        let way_elements = problem.cache.size.0 / problem.cache.ways.0 / 8;
        if way_elements.pow(problem.shape.len() as u32 - 1) * problem.cache.sets().pow(problem.arrays.len() as u32 - 1)
            > 600
        {
            continue;
        }
        let best = family(&problem).iter().filter_map(|scheme| counted(&problem, scheme)).min();
        assert_eq!(searched(&problem), best, "{problem:?}");
        assert_eq!(optimum(&problem, milp::solve(&problem, &Budget::default()).unwrap()), best, "{problem:?}");
        optima.push(best);
    }
    let [infeasible, padded] =
        [optima.iter().filter(|best| best.is_none()).count(), optima.iter().filter(|&&best| best > Some(32)).count()];
    assert!(infeasible >= 15 && padded >= 15, "{infeasible} infeasible, {padded} padded");
}

/// Many arrays are where the bounds on the gaps do their work. The formulas score them, as the replay would be slow.
#[test]
fn the_bounds_cut_off_no_better_gaps() {
    let mut random = Rng::with_seed(2);
    let mut with_gaps = 0;
    for _ in 0..400 {
        let problem = loop {
            let problem = random_problem(&mut random, 2, 6);
            let gaps = problem.cache.sets().pow(problem.arrays.len() as u32 - 1);
            if problem.arrays.len() >= 4 && gaps * problem.cache.sets() * problem.cache.line.0 / 8 <= 4000 {
                break problem;
            }
        };
        let model = Model::new(&problem);
        let by_cost = family(&problem).into_iter().sorted_by_cached_key(|scheme| model.extra_bytes(scheme));
        let best = by_cost.into_iter().find(|scheme| model.loads(scheme).fullest_set() <= model.ways);
        assert_eq!(searched(&problem), best.as_ref().map(|scheme| model.extra_bytes(scheme)), "{problem:?}");
        with_gaps += u32::from(best.is_some_and(|scheme| scheme.gaps.iter().any(|&gap| gap > 0)));
    }
    assert!(with_gaps >= 20, "{with_gaps} needed gaps");
}

#[test]
fn the_formulas_and_the_replay_agree_on_any_scheme() {
    let mut random = Rng::with_seed(3);
    let mut missing = 0;
    for _ in 0..500 {
        let problem = random_problem(&mut random, 4, 4);
        let model = Model::new(&problem);
        let pads = std::array::from_fn(|axis| if axis + 1 < model.axes { random.u64(0..9) } else { 0 });
        let gaps = problem.arrays[1..].iter().map(|_| random.u64(0..9)).collect_vec();
        let shape = model.shape(pads).unwrap();
        let schemes = baselines::schemes(&problem).into_iter().map(|(_, scheme)| scheme);
        for scheme in schemes.chain([model.scheme(&shape, &gaps)]) {
            let (metrics, violations) = replayed(&problem, &scheme);
            assert_eq!(metrics, Some(problem.claim(&scheme).metrics), "{problem:?} {scheme:?}");
            assert_eq!(violations.is_empty(), model.loads(&scheme).fullest_set() <= model.ways);
            missing += u32::from(!violations.is_empty());
        }
        assert!(model.least_lines(&shape) <= model.loads(&model.scheme(&shape, &gaps)).kept_lines(), "{problem:?}");
    }
    assert!((300..1700).contains(&missing), "{missing} schemes missed");
}

#[rstest]
#[case(STRIP, &[512, 511], &[], "shape: axis 1 has 511 elements, and the arrays need 512")]
#[case(STRIP, &[513, 514], &[], "shape: axis 0 is the slowest, so it must stay at 512")]
#[case(T3E, &[513, 514], &[], "shape: axis 1 is the slowest, so it must stay at 513")]
#[case(THREE, &[64, 70], &[32, 40], "alignment: the gap after b is 40 B")]
#[case(STRIP, &[512, 512], &[], "conflict: at a shift of 0 B, a[0, 0] misses in the second round: 256 lines want set 0")]
// Each box fills one of two sets until it moves, and then each has a line in both.
#[case(
    "machine: {cache: {size: 64, ways: 1, line: 32}}, shape: [4], arrays: {a: {keep: [4]}, b: {keep: [4]}}",
    &[4], &[], "conflict: at a shift of 8 B, a[0] misses in the second round: 2 lines want set 0, which holds 1"
)]
#[case("shape: [1000000, 1000000], arrays: {a: {keep: [1000000, 1000]}}", &[1_000_000; 2], &[], "conflict: the boxes hold")]
fn a_broken_scheme_names_its_rule(
    #[case] text: &str,
    #[case] shape: &[u64],
    #[case] gaps: &[u64],
    #[case] expected: &str,
) {
    let (_, violations) = replayed(&problem(text), &Scheme { shape: shape.to_vec(), gaps: gaps.to_vec() });
    assert!(violations[0].starts_with(expected), "{violations:?}");
}

#[test]
fn the_largest_boxes_fit_and_larger_ones_do_not() {
    let mut random = Rng::with_seed(4);
    let mut remedies = 0;
    while remedies < 60 {
        let problem = random_problem(&mut random, 2, 3);
        let Answer::Infeasible(reasons) = problem.search(&Budget::default()).unwrap() else { continue };
        assert_eq!(reasons[0].rule, "conflict");
        for axis in 0..problem.shape.len() {
            let longest = (1..=4).rfind(|&length| searched(&diagnose::cut(&problem, axis, length)).is_some());
            let Some(longest) = longest else { continue };
            let reason = reasons.iter().find(|reason| reason.message.contains(&format!("on axis {axis}")));
            assert_eq!(reason.and_then(|reason| reason.need.as_ref()?.as_u64()), Some(longest), "{problem:?}");
            remedies += 1;
        }
    }
}

#[rstest]
#[case([40, 40, 2048], "at most 1024 on axis 2: a keeps 1 × 1 × 1024")]
#[case([2048, 2048, 512], "at most 2 on axis 1: a keeps 1 × 2 × 512")]
fn boxes_too_large_on_every_axis_are_cut_on_several(#[case] keep: [u64; 3], #[case] remedy: &str) {
    let problem = problem(&format!(
        "machine: {{cache: {{size: 8 KiB}}}}, shape: [2048, 2048, 2048], step: 8, arrays: {{a: {{keep: {keep:?}}}}}"
    ));
    let Answer::Infeasible(reasons) = problem.search(&Budget::default()).unwrap() else { panic!("it fits") };
    assert!(reasons[0].message.contains("and the cache has 128"), "{reasons:?}");
    assert!(reasons[1].message.contains(remedy), "{reasons:?}");
}

#[test]
fn a_stopped_search_gives_a_true_bound_or_nothing() {
    let problem = problem(T3E);
    let after = |steps| problem.search(&Budget { max_steps: Some(steps), ..Budget::default() }).unwrap();
    assert_eq!(after(0), Answer::Unknown);
    let Answer::Feasible { scheme, bound } = after(2) else { panic!("{:?}", after(2)) };
    assert!(bound <= whole(32_856) && Some(32_856) <= counted(&problem, &scheme));
    assert_eq!(problem.milp(&Budget { max_steps: Some(1), ..Budget::default() }).unwrap(), Answer::Unknown);
}
