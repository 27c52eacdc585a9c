//! The solver against the replay, and both against values worked by hand.

use std::collections::HashMap;

use itertools::{Itertools, iproduct};
use rstest::rstest;

use super::{
    family,
    model::Model,
    problem::Problem,
    scheme::{Edges, Phase, Scheme, Through, Tiling},
    search,
};
use crate::{
    arrays::tests::{NO_OVERHEAD, claimable},
    base::{
        budget::Budget,
        exact::{Exact, ratio, whole},
        metrics::Metrics,
    },
    engine::Answer,
    input::Document,
    kind::{Caps, Kind, MemoryCapped},
    sim::Log,
};

pub fn problem(fields: &str) -> Problem {
    Problem::read(&Document::from_text("test", &format!("{{kind: stencil, {fields}}}")).unwrap()).unwrap()
}

pub fn plain(stream_axis: usize, tile: &[u64], fused_steps: u64, buffers: u64) -> Scheme {
    Scheme { stream_axis, tile: tile.into(), fused_steps, buffers, edges: None, splits: Vec::new() }
}

fn solve(problem: &Problem) -> Scheme {
    match search::search(problem, &Budget::default()) {
        Answer::Optimal(scheme) => scheme,
        other => panic!("{other:?}"),
    }
}

/// What the replay counts, unless the scheme passes the cap.
fn count(problem: &Problem, scheme: &Scheme) -> Option<Metrics> {
    let mut log = Log::new(u64::MAX, None);
    let metrics = problem.replay(scheme, &mut log);
    assert!(log.violations.iter().all(|broken| broken.rule == "memory"), "{scheme:?} {:?} {problem:?}", log.violations);
    metrics.ok().map(|counted| claimable(&counted)).filter(|_| log.violations.is_empty())
}

fn time(metrics: &Metrics) -> Exact {
    metrics.get("time_seconds").unwrap().clone()
}

fn caps(problem: &Problem) -> (u64, u64) {
    let Ok(Caps::Between { least, most }) = problem.caps() else { panic!("some cap is enough") };
    (least, most)
}

fn random_problem(seed: u64) -> Problem {
    let mut random = fastrand::Rng::with_seed(seed);
    let axes = random.usize(1..=3);
    let mut list = |most: u64, least| format!("{:?}", (0..axes).map(|_| random.u64(least..=most)).collect::<Vec<_>>());
    let (shape, chunks, output_chunks, depth) = (list([40, 14, 5][axes - 1], 1), list(6, 1), list(6, 2), list(2, 0));
    let input_chunks = if random.bool() { format!(", chunks: {chunks}") } else { String::new() };
    let output = match random.u8(..3) {
        0 => format!("chunks: {output_chunks},"),
        1 => "output: out.npy,".into(),
        _ => String::new(),
    };
    let own = format!("{{depth: {depth}, rate: {}}}", 10u64.pow(random.u32(4..9)));
    let dtype = random.choice(["int16", "float16", "float64"]).unwrap();
    let array = format!("{{shape: {shape}, dtype: {dtype}{input_chunks}}}");
    let boundary = (0..axes).map(|_| random.choice(["wrap", "reflect", "constant"]).unwrap()).join(", ");
    let (steps, snapshots) =
        random.choice([(1, ""), (2, ""), (3, ""), (5, ""), (4, "snapshots: 2,"), (3, "snapshots: 1,")]).unwrap();
    let mut shift = || format!("{:?}", (0..axes).map(|_| random.i32(-1..=1)).collect_vec());
    let formula = format!("a = u{} * m{} + v; v = v{} - u; u = a{} + a", shift(), shift(), shift(), shift());
    let mask: Vec<u64> = serde_json::from_str(&shape).unwrap();
    let mask = mask.iter().skip(random.usize(..axes)).map(|&side| if random.bool() { side } else { 1 }).collect_vec();
    let keep = if output.contains("npy") || random.bool() { "u" } else { "[a, v]" };
    let work = match random.u8(..4) {
        0 => format!("input: {array}, kernel: {own}"),
        1 => format!("input: {array}, kernel: {{mean: {{size: 3}}}}"),
        _ => format!(
            "fields: {{m: {{shape: {mask:?}, dtype: uint8}}, u: {array}, v: {{shape: {shape}, dtype: float32}}}}, \
             kernel: {{formula: '{formula}'}}, keep: {keep}"
        ),
    };
    let disk =
        random.choice(["{request: 1 us, read: 10 MB/s}", "{request: 0 s, file: 0 s, write: 1 MB/s}", "{}"]).unwrap();
    // Caches this small put the arrays here on both sides of each price.
    let [near, far] = [(); 2].map(|()| 1u64 << random.u32(8..17));
    let stencil = format!("{{near_cache: {near}, far_cache: {far}, transfer: {}}}", random.u8(..40));
    let overhead = random.choice([NO_OVERHEAD, "overhead: {step: 1 us, handover: 20 us}"]).unwrap();
    problem(&format!(
        "{work}, {output} {snapshots} steps: {steps}, \
         boundary: [{boundary}], compression_ratio: 1.5, memory: 1 GiB, \
         machine: {{cores: 3, disk: {disk}, core: {{stencil: 1 GB/s}}, stencil: {stencil}, {overhead}}}"
    ))
}

fn every_phase(problem: &Problem, stages: std::ops::Range<usize>) -> Vec<Phase> {
    let (model, mut phases) = (Model::new(problem, stages.clone()), Vec::new());
    for (stream, &length) in problem.shape.iter().enumerate() {
        for (tile, fused) in iproduct!(family::tiles(&model, stream), family::fusions(&model)) {
            let passes = model.passes(fused);
            let tilings =
                family::edges(&model, stream, &tile).map(|edges| Tiling { stream, tile: &tile, fused, edges });
            for (tiling, slab, buffers) in iproduct!(tilings, family::slabs(length), family::BUFFERS) {
                if family::holds_halos(&model, tiling) && family::allows(&model.tiled(tiling, &passes)) {
                    phases.push(tiling.phase(stages.clone(), slab, buffers));
                }
            }
        }
    }
    phases
}

/// Every scheme that does not split a step, and for each way of splitting one, `around`'s choice of the other
/// phases with every choice of each phase in turn. Phases share nothing, so a best scheme has no better neighbour.
fn every_scheme(problem: &Problem, around: &[Phase]) -> Vec<Scheme> {
    let ends = family::phase_ends(problem);
    let (inner, stages) = (&ends[1..ends.len() - 1], ends[ends.len() - 1]);
    let mut schemes = Vec::new();
    for splits in inner.iter().copied().powerset() {
        let runs = [vec![0], splits, vec![stages]].concat().into_iter().tuple_windows().map(|(from, to)| from..to);
        let choices = runs.map(|stages| every_phase(problem, stages)).collect_vec();
        let held =
            choices.iter().map(|own| around.iter().find(|phase| phase.stages == own[0].stages).unwrap_or(&own[0]));
        let held = held.cloned().collect_vec();
        for (index, phase) in
            choices.iter().enumerate().flat_map(|(index, own)| own.iter().map(move |phase| (index, phase)))
        {
            schemes.push(Scheme::of(&[&held[..index], std::slice::from_ref(phase), &held[index + 1..]].concat()));
        }
    }
    schemes
}

#[test]
fn claims_equal_counts_and_the_search_finds_the_best_that_the_replay_scores() {
    for seed in 0..12 {
        let problem = random_problem(seed);
        let (least, most) = caps(&problem);
        let mut counts = HashMap::new();
        for cap in [least, least.midpoint(most), most, 1 << 30] {
            let capped = problem.with_memory(cap);
            let (found, mut best) = (solve(&capped), None);
            for scheme in every_scheme(&problem, &found.phases(&problem)) {
                let counted = counts.entry(format!("{scheme:?}")).or_insert_with(|| {
                    let counted = count(&problem, &scheme).unwrap();
                    assert_eq!(problem.claim(&scheme).metrics, counted, "seed {seed}: {scheme:?}");
                    counted
                });
                if counted.get("peak_memory_bytes").unwrap() - whole(problem.job.reserve()) <= whole(capped.job.room())
                {
                    best = best.into_iter().chain([time(counted)]).min();
                }
            }
            assert_eq!(count(&capped, &found).as_ref().map(time), best, "seed {seed}, cap {cap}");
        }
    }
}

/// Here every combination of phases is scored.
#[test]
fn the_search_finds_the_best_of_all_splits() {
    let problem = problem(
        "input: {shape: [4, 4], dtype: float32}, kernel: {mean: {size: 7}}, memory: 1 GiB, boundary: wrap, \
         machine: {core: {stencil: 1 kB/s}, stencil: {gather_slowdown: 1, transfer: 0}}",
    );
    let splits =
        iproduct!(every_phase(&problem, 0..1), every_phase(&problem, 1..2)).map(|(first, second)| vec![first, second]);
    let all = splits.chain(every_phase(&problem, 0..2).into_iter().map(|whole| vec![whole]));
    let best = all.map(|phases| time(&count(&problem, &Scheme::of(&phases)).unwrap())).min();
    assert_eq!(count(&problem, &solve(&problem)).as_ref().map(time), best);
}

#[test]
fn a_wide_gaussian_takes_no_longer_than_one_run_for_each_axis() {
    let seconds = |dtype: &str, sigma: &str| {
        let problem = problem(&format!(
            "input: {{shape: [2850, 2450, 3100], dtype: {dtype}, chunks: [285, 245, 310]}}, \
             kernel: {{gaussian: {{sigma: {sigma}}}}}, memory: 6 GB"
        ));
        problem.claimed_objective(&solve(&problem))
    };
    let apart = seconds("uint8", "[50, 0, 0]") + seconds("float32", "[0, 50, 0]") + seconds("float32", "[0, 0, 50]");
    assert!(seconds("uint8", "50") <= apart * ratio(11, 10));
}

/// Four tiles of 25 columns take 8 steps. Each step keeps 2 columns, for 100 + 8 positions of the front.
#[rstest]
#[case(Through::Memory, 0)]
#[case(Through::Scratch, 3 * 16 * 108 * 4)]
fn stored_edges_read_and_compute_nothing_twice(#[case] through: Through, #[case] edge_bytes: u64) {
    let problem =
        problem("input: {shape: [100, 100], dtype: float32}, kernel: {depth: 1, rate: 1000}, steps: 8, memory: 1 GiB");
    let scheme = Scheme { edges: Some(Edges { axis: 1, through }), ..plain(0, &[10, 25], 8, 2) };
    let counted = count(&problem, &scheme).unwrap();
    assert_eq!([counted.get("bytes_read"), counted.get("bytes_written")], [Some(&whole(40_000 + edge_bytes)); 2]);
    assert_eq!(time(&counted).floor(), whole(80));
}

#[test]
fn a_field_that_is_only_read_never_goes_to_scratch() {
    let array = "{shape: [10, 10], dtype: float32}";
    let problem =
        problem(&format!("fields: {{u: {array}, c: {array}}}, kernel: {{formula: 'u = c * u[1,0]'}}, steps: 3"));
    let counted = count(&problem, &plain(0, &[10, 10], 1, 1)).unwrap();
    assert_eq!([counted.get("bytes_read"), counted.get("bytes_written")], [Some(&whole(2400)), Some(&whole(1200))]);
}

#[test]
fn a_refusal_names_a_cap_that_is_enough_and_one_byte_less_is_not() {
    for seed in 0..60 {
        let problem = random_problem(seed);
        let answer = |cap| search::search(&problem.with_memory(cap), &Budget::default());
        let Answer::Infeasible(reasons) = answer(1) else { panic!("one byte is enough") };
        let need = reasons[0].need.as_ref().unwrap().as_u64().unwrap();
        assert_eq!((reasons[0].rule, need), ("memory", caps(&problem).0));
        assert!(count(&problem.with_memory(need), answer(need).scheme().unwrap()).is_some(), "seed {seed}");
        assert!(matches!(answer(need - 1), Answer::Infeasible(_)), "seed {seed}");
    }
}

#[rstest]
#[case::heat("input: {shape: [1e7, 12500000], dtype: float64}, kernel: {mean: {size: 3}}, steps: 1e6")]
#[case::five_axes(
    "input: {shape: [900, 800, 700, 600, 500], dtype: int16, chunks: [7, 8, 9, 10, 11]}, kernel: {mean: {size: 3}}, steps: 1e6, boundary: wrap"
)]
#[case::a_line("input: {shape: [1e15], dtype: uint8}, kernel: {gaussian: {sigma: 8000}}, steps: 1e9, boundary: wrap")]
#[case::the_slowest_machine(
    "input: {shape: [1e9, 1e9], dtype: uint8}, output: a.npy, kernel: {depth: 32768, rate: 1}, steps: 1e9"
)]
fn more_memory_never_hurts_a_petabyte(#[case] fields: &str) {
    let problem = problem(fields);
    let times = [0, 4, 12].map(|shift| {
        let capped = problem.with_memory(caps(&problem).0 << shift);
        capped.claimed_objective(&solve(&capped))
    });
    assert!(times.is_sorted_by(|less, more| less >= more), "{times:?}");
}

/// Two tiles of 100 × 50 bytes. Each pass of two steps reads 100 rows of 52 twice, and writes 100 rows of 50
/// twice. It computes 100 × 51 and 100 × 50 points a tile.
#[test]
fn a_scheme_worked_by_hand() {
    let problem = problem(&format!(
        "input: {{shape: [100, 100], dtype: float32}}, kernel: {{depth: 1, rate: 10100}}, steps: 4, memory: 1 GiB, \
         machine: {{disk: {{read: 41600, write: 20000, request: 10 ms}}, {NO_OVERHEAD}}}"
    ));
    let scheme = |buffers| plain(0, &[10, 50], 2, buffers);
    let counted = count(&problem, &scheme(1)).unwrap();
    for (name, value) in
        [("bytes_read", 83_200), ("bytes_written", 80_000), ("requests", 800), ("scratch_bytes", 40_000)]
    {
        assert_eq!(counted.get(name), Some(&whole(value)), "{name}");
    }
    // A pass takes 1 s to read, 2 s to write, 4 s for its requests, and 2 s to compute.
    assert_eq!(time(&counted), whole(2 * (7 + 2)));
    // With two buffers the disk waits only for the last of 20 slabs to be computed.
    assert_eq!(time(&count(&problem, &scheme(2)).unwrap()), whole(2) * (whole(7) + ratio(2, 20)));
}

#[test]
fn sixteen_steps_take_one_pass_where_the_usual_way_takes_sixteen() {
    let problem = Problem::read(&Document::from_text("heat", Problem::STARTER).unwrap()).unwrap();
    let (counted, baselines) = (count(&problem, &solve(&problem)).unwrap(), problem.baselines());
    assert_eq!((counted.get("passes"), counted.get("bytes_read")), (Some(&whole(1)), Some(&whole(1u64 << 31))));
    assert!(time(&counted) < baselines.get("floor").unwrap() * ratio(11, 10));
    assert!(*baselines.get("per-chunk").unwrap() > baselines.get("floor").unwrap() * whole(16));
}

#[test]
fn a_search_that_is_cut_short_gives_a_true_bound() {
    let problem = problem(
        "input: {shape: [4000, 4000, 4000], dtype: float32}, kernel: {mean: {size: 3}}, steps: 50, memory: 64 MiB",
    );
    let best = problem.claimed_objective(&solve(&problem));
    let stopped = |steps| search::search(&problem, &Budget { max_steps: Some(steps), ..Budget::default() });
    assert_eq!(stopped(0), Answer::Unknown);
    let Answer::Feasible { scheme, bound } = (1..).map(stopped).find(|answer| *answer != Answer::Unknown).unwrap()
    else {
        panic!("the first scheme found is proved best")
    };
    assert!(bound <= best && best <= problem.claimed_objective(&scheme));
}

#[test]
fn a_search_heeds_an_interrupt_and_a_deadline() {
    let problem = problem("input: {shape: [400, 400], dtype: float32}, kernel: {mean: {size: 3}}, memory: 64 MiB");
    let interrupted = Budget { interrupt: std::sync::Arc::new(true.into()), ..Budget::default() };
    let late = Budget { deadline: Some(std::time::Instant::now()), ..Budget::default() };
    assert_eq!([interrupted, late].map(|budget| search::search(&problem, &budget)), [Answer::Unknown, Answer::Unknown]);
}

#[test]
fn spare_memory_is_left_alone_and_tiles_without_halos_do_not_overlap() {
    let problem =
        problem("input: {shape: [5000, 50000], dtype: float64, chunks: [5000, 100]}, kernel: {mean: {size: [3, 1]}}");
    let [tight, roomy] = [128 << 20, 1 << 30].map(|cap| problem.with_memory(cap));
    let claims = [&tight, &roomy].map(|problem| problem.claim(&solve(problem)).metrics);
    assert_eq!(time(&claims[0]), time(&claims[1]));
    assert!(*claims[1].get("peak_memory_bytes").unwrap() <= whole(128u64 << 20));

    let scheme = plain(0, &[5000, 100], 1, 2);
    let summary = format!("{:?}", roomy.describe(&scheme, &claims[1]));
    assert!(summary.contains("stream 500 tiles along"), "{summary}");
}

#[rstest]
fn an_empty_array_takes_no_time(
    #[values("[5, 0]", "[0, 5]", "[0, 0]")] shape: &str,
    #[values("reflect", "mirror", "nearest", "wrap", "constant")] boundary: &str,
) {
    let kernel = "{weights: [[1], [2], [1]]}";
    let problem = problem(&format!(
        "input: {{shape: {shape}, dtype: int8}}, kernel: {kernel}, boundary: {boundary}, machine: {{{NO_OVERHEAD}}}"
    ));
    assert_eq!(time(&count(&problem, &solve(&problem)).unwrap()), whole(0));
}

#[test]
fn fused_steps_share_out_evenly() {
    let fusions = |steps: u64| {
        let problem =
            problem(&format!("input: {{shape: [9], dtype: int8}}, kernel: {{mean: {{size: 3}}}}, steps: {steps}"));
        family::fusions(&Model::new(&problem, 0..1))
    };
    assert_eq!(fusions(10), [1, 2, 3, 4, 5, 10]);
    assert_eq!(fusions(1 << 20).last(), Some(&1024));
}
