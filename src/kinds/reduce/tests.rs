//! The solver against the replay, and against values worked by hand. `tests/ecosystem/reduce.py` checks the arithmetic.

use fastrand::Rng;
use itertools::{Itertools, izip};
use rstest::rstest;

use super::{
    problem::{LaterPass, Split, Stream},
    *,
};
use crate::{
    arrays::tests::NO_OVERHEAD,
    arrays::turn::Stage,
    base::exact::{Exact, ratio, whole},
    kind::{Options, verify},
    report::Verdict,
};

pub fn problem(fields: &str) -> Problem {
    fields::read(&Document::from_text("test", &format!("{{{fields}}}")).unwrap()).unwrap()
}

pub fn stream(tile: &[u64], slab: &[u64], buffers: u64) -> Scheme {
    Scheme { stream: Some(Stream { tile: tile.into(), slab: slab.into(), buffers }), ..Scheme::default() }
}

pub fn turn(blocks: &[&[u64]]) -> Scheme {
    let stage = |block: &&[u64]| Stage { block: block.to_vec(), buffers: 2, piece_bytes: 1 << 20 };
    Scheme { passes: blocks.iter().map(stage).collect(), ..Scheme::default() }
}

fn best(problem: &Problem) -> Option<Scheme> {
    search::search(problem, &Budget::default()).scheme().cloned()
}

fn optimum(problem: &Problem) -> Option<Exact> {
    best(problem).map(|scheme| problem.claimed_objective(&scheme))
}

/// What the replay counts of a scheme that fits the cap, which must match the claim.
fn counted(problem: &Problem, scheme: &Scheme) -> Option<Metrics> {
    let (verification, _) = verify::replay(problem, scheme, &Options::default()).unwrap();
    if verification.violations.iter().any(|broken| broken.rule == "memory") {
        return None;
    }
    verify::confirm(scheme, &problem.claim(scheme), &verification)
        .unwrap_or_else(|error| panic!("{}\n{scheme:?}\n{error}", problem.resolved()));
    assert_eq!(verification.verdict, Verdict::Passed);
    Some(verification.metrics)
}

/// Windows, whole axes and groups, flat or chunked on either side, on any disk.
fn random_problem(random: &mut Rng, sides: std::ops::Range<u64>, statistics: &[&str]) -> Problem {
    let shape = (0..random.usize(1..=3)).map(|_| random.u64(sides.clone())).collect_vec();
    let mut window = shape.iter().map(|_| random.choice([-1, 1, 1, 2, 3, 5, 40]).unwrap()).collect_vec();
    let mut groups = String::new();
    if random.u8(..3) == 0 {
        let (axis, run) = (random.usize(..shape.len()), random.u64(1..4));
        let labels = (0..shape[axis]).map(|index| if random.u8(..5) == 0 { 2 } else { index / run % 5 }).collect_vec();
        (window[axis], groups) = (1, format!("groups: {{{axis}: {labels:?}}},"));
    }
    let mut chunks = |count: usize| format!("chunks: {:?}", (0..count).map(|_| random.u64(1..6)).collect_vec());
    let (source, target) = (chunks(shape.len()), chunks(window.iter().filter(|&&side| side != -1).count()));
    let source = if random.u8(..3) == 0 { "" } else { &source };
    let target = if random.u8(..3) == 0 { "output: never-written.npy" } else { &target };
    let mut pick = |choices: &[&str]| choices[random.usize(..choices.len())].to_owned();
    let (statistic, edge, dtype) = (pick(statistics), pick(&["partial", "trim"]), pick(&["uint8", "int64", "float32"]));
    let (request, copy, largest) =
        (pick(&["0", "20 us", "10 ms"]), pick(&["1 MB/s", "9 GB/s"]), pick(&["24", "8 MiB"]));
    problem(&format!(
        "input: {{shape: {shape:?}, dtype: {dtype}, {source}}}, {target}, window: {window:?}, {groups} edge: {edge}, \
         statistic: {statistic}, memory: 1 TiB, \
         machine: {{disk: {{request: {request}, largest_request: {largest}}}, core: {{copy: {copy}}}}}"
    ))
}

/// Any box that is made of whole grains.
fn random_box(random: &mut Rng, shape: &[u64], grain: &[u64]) -> Vec<u64> {
    izip!(shape, grain).map(|(length, grain)| grain * random.u64(1..=length / grain + 1)).collect()
}

/// Any scheme that keeps the rules, in the family or not.
fn random_scheme(random: &mut Rng, problem: &Problem) -> Scheme {
    let (shape, ones) = (problem.shape(0), vec![1; problem.rank()]);
    if problem.accumulator_bytes().is_some() && (random.bool() || !problem.can_turn()) {
        let tile = random_box(random, &problem.shape(1), &problem.output_grain());
        return stream(&tile, &random_box(random, &shape, &ones), random.u64(1..=2));
    }
    let mut grains = vec![ones; random.usize(..3)];
    grains.push(problem.turn().target.grain);
    let stage = |grain: &Vec<u64>| Stage {
        block: random_box(random, &shape, grain),
        buffers: random.u64(1..=2),
        piece_bytes: 4096,
    };
    Scheme { passes: grains.iter().map(stage).collect(), ..Scheme::default() }
}

#[test]
fn claims_equal_counts_for_any_scheme() {
    let mut random = Rng::with_seed(1);
    for _ in 0..400 {
        let problem = random_problem(&mut random, 0..12, &["sum", "var", "median"]);
        assert!(counted(&problem, &random_scheme(&mut random, &problem)).is_some());
    }
}

/// Only a job's solver splits, and it claims no time or reads.
#[test]
fn claims_equal_counts_for_any_split() {
    let mut random = Rng::with_seed(5);
    for _ in 0..300 {
        let problem = random_problem(&mut random, 0..12, &["sum", "var", "mean"]);
        let scheme = random_scheme(&mut random, &problem);
        let split =
            scheme.stream.as_ref().map(|_| Split { axis: random.usize(..problem.rank()), length: random.u64(1..14) });
        let scheme = Scheme { split, ..scheme };
        let (verification, _) = verify::replay(&problem, &scheme, &Options::default()).unwrap();
        let (claimed, case) = (problem.claim(&scheme).metrics, format!("{}\n{scheme:?}", problem.resolved()));
        assert_eq!(verification.verdict, Verdict::Passed, "{case}");
        for metric in ["peak_memory_bytes", "bytes_written", "scratch_bytes"] {
            assert_eq!(claimed.get(metric), verification.metrics.get(metric), "{metric} of {case}");
        }
    }
}

fn random_pyramid(random: &mut Rng, sides: std::ops::Range<u64>) -> Problem {
    let shape = (0..random.usize(2..=3)).map(|_| random.u64(sides.clone())).collect_vec();
    let mut each = |sides: std::ops::Range<u64>| shape.iter().map(|_| random.u64(sides.clone())).collect_vec();
    let (source, target, window) = (each(2..9), each(3..7), each(1..4));
    let mut pick = |choices: [&'static str; 2]| random.choice(choices).unwrap();
    let (statistic, edge, shards) = (pick(["mean", "mode"]), pick(["partial", "trim"]), pick(["null", "-1"]));
    problem(&format!(
        "input: {{shape: {shape:?}, dtype: uint16, chunks: {source:?}}}, chunks: {target:?}, shards: {shards}, \
         window: {window:?}, statistic: {statistic}, edge: {edge}, levels: auto, memory: 1 TiB"
    ))
}

#[test]
fn claims_equal_counts_for_any_pyramid() {
    let mut random = Rng::with_seed(4);
    for _ in 0..100 {
        let problem = random_pyramid(&mut random, 1..40);
        let (mut passes, mut first) = (Vec::new(), 0);
        while first < problem.levels() {
            let end = random.usize(first + 1..=problem.levels());
            let block = random_box(&mut random, &problem.shape(first), &problem.grain_of(&(first..end)));
            passes.push(LaterPass { block, buffers: random.u64(1..=2), levels: end - first });
            first = end;
        }
        let LaterPass { block, levels, .. } = passes.remove(0);
        assert!(counted(&problem, &Scheme { levels: Some(levels), later: passes, ..turn(&[&block]) }).is_some());
    }
}

#[test]
fn a_pyramid_reads_its_input_once() {
    let problem =
        fields::read(&Document::from_text("test", include_str!("../../../problems/reduce/pyramid.yaml")).unwrap())
            .unwrap();
    let scheme = best(&problem).unwrap();
    let metrics = counted(&problem, &scheme).unwrap();
    assert_eq!(scheme.passes.len(), 1);
    assert_eq!(
        metrics.get("bytes_read").unwrap() - metrics.get("scratch_bytes").unwrap(),
        whole(problem.input().bytes())
    );
}

#[test]
fn no_stream_of_the_family_is_counted_quicker_than_the_answer() {
    let mut random = Rng::with_seed(2);
    for _ in 0..20 {
        let problem = random_problem(&mut random, 1..7, &["mean"]);
        let problem = problem.under(problem.job.least_cap(random.u128(6..12) * 4096) as u64);
        let time = |scheme: Scheme| counted(&problem, &scheme)?.get("time_seconds").cloned();
        let streams = search::streams(&problem).map(|stream| Scheme { stream: Some(stream), ..Scheme::default() });
        let (quickest, answer) = (streams.filter_map(time).min().unwrap(), best(&problem).unwrap());
        let is_stream = answer.stream.is_some();
        let found = time(answer).unwrap();
        assert!(if is_stream { found == quickest } else { found < quickest }, "{}", problem.resolved());
    }
}

#[test]
fn the_least_cap_is_enough_and_more_never_hurts() {
    let mut random = Rng::with_seed(3);
    for case in 0..30 {
        let problem = match case % 5 {
            0 => random_pyramid(&mut random, 1..90),
            _ => random_problem(&mut random, 1..90, &["max", "std", "mode"]),
        };
        let least = search::shortage(&problem.under(1)).need.unwrap().as_u64().unwrap();
        assert_eq!(optimum(&problem.under(least - 1)), None, "{}", problem.resolved());
        let times = [least, least + 50_000, u64::MAX].map(|cap| optimum(&problem.under(cap)).unwrap());
        assert!(times[0] >= times[1] && times[1] >= times[2], "{}", problem.resolved());
    }
}

#[test]
fn a_stream_worked_by_hand() {
    // Labels 0 0 1 1 0 0 in chunks of 3: the tile of label 0 reads both chunks, and so does that of label 1.
    let problem = problem(&format!(
        "input: {{shape: [6, 1000], dtype: float64, chunks: [3, 1000]}}, groups: {{0: [0, 0, 1, 1, 0, 0]}}, \
         statistic: mean, chunks: [1, 1000], machine: {{cores: 1, core: {{copy: 0.5 GB/s}}, \
         disk: {{read: 1 GB/s, write: 1 GB/s, request: 1 ms, file: 10 ms}}, {NO_OVERHEAD}}}"
    ));
    let metrics = counted(&problem, &stream(&[1, 1000], &[6, 1000], 1)).unwrap();
    assert_eq!(metrics.get("bytes_read"), Some(&whole(4 * 24_000)));
    // Six chunks of 11 ms, 112,000 bytes at a nanosecond each, and 64,000 at two. The first tile's
    // results, of 8,000 bytes, are made while the disk reads for the second.
    assert_eq!(metrics.get("time_seconds"), Some(&ratio(66_000 + 112 + 128 - 16, 1_000_000)));
}

#[rstest]
#[case::daily_means("window: [24, 1, 1], statistic: mean", 1)]
#[case::a_mean_over_time("window: [-1, 1, 1], statistic: mean", 1)]
#[case::a_median_over_time("window: [-1, 1, 1], statistic: median", 2)]
fn maps_are_read_once(#[case] fields: &str, #[case] passes: u64) {
    let maps = "input: {shape: [8760, 181, 360], dtype: float32, chunks: [24, 181, 360]}, memory: 256 MiB";
    let problem = problem(&format!("{maps}, {fields}"));
    let metrics = counted(&problem, &best(&problem).unwrap()).unwrap();
    assert_eq!(metrics.get("passes"), Some(&whole(passes)));
    assert_eq!(metrics.get("bytes_read"), Some(&whole(passes * problem.input().bytes())));
}

#[test]
fn a_climatology_that_does_not_fit_skips_the_days_of_other_tiles() {
    let days = (0..3650).map(|day| day % 365).collect_vec();
    let problem = problem(&format!(
        "input: {{shape: [3650, 721, 1440], dtype: float32, chunks: [1, 721, 1440]}}, groups: {{0: {days:?}}}, \
         statistic: mean, memory: 256 MiB"
    ));
    let metrics = counted(&problem, &best(&problem).unwrap()).unwrap();
    assert_eq!(metrics.get("bytes_read"), Some(&whole(problem.input().bytes())));
}

#[rstest]
#[case("window: [2, 2], statistic: {quantile: 90}", "a quantile is from 0 to 1, not 90")]
#[case("window: [2, 2], statistic: {quantile: -0.1}", "a quantile is from 0 to 1")]
#[case("groups: {0: [1, 2, 3]}, statistic: mean", "`0` is 4 long, so it needs 4 labels, not 3")]
#[case("groups: {0: [1, 2, 3, 4]}, window: [2, 1], statistic: mean", "has a window too")]
#[case("groups: {0: [1, 2, 3, 4], 1: []}, statistic: mean", "only one axis")]
#[case("statistic: mean", "give `window` or `groups`")]
#[case("window: [0, 1], statistic: mean", "at least 1, or -1")]
#[case("window: [1, -1], statistic: max", "an empty axis has no max")]
fn bad_problems_are_refused(#[case] fields: &str, #[case] cause: &str) {
    let document =
        Document::from_text("test", &format!("{{input: {{shape: [4, 0], dtype: int8}}, {fields}}}")).unwrap();
    let message = fields::read(&document).err().unwrap().to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn a_window_that_no_cap_holds_is_infeasible() {
    let problem = problem("input: {shape: [1e9, 1e9], dtype: int32}, window: -1, statistic: median, memory: 1 GiB");
    let Answer::Infeasible(reasons) = search::search(&problem, &Budget::default()) else { panic!("it cannot fit") };
    assert!(reasons[0].message.contains("a whole window of"), "{}", reasons[0].message);
}
