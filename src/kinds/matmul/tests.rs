//! The solver against the replay, and both against figures worked by hand.

use std::collections::HashSet;

use fastrand::Rng;
use itertools::{Itertools, iproduct};
use rstest::rstest;

use super::{
    axes::{Axes, Axis},
    block_sizes::{block_sizes, square_sizes},
    model::Model,
    problem::{Problem, Scheme},
    search::ORDERS,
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

pub fn problem(text: &str) -> Problem {
    Problem::load(&Document::from_text("test", &format!("kind: matmul\n{text}")).unwrap()).unwrap()
}

/// Two float64 files on a machine with round figures.
pub fn plain([rows, inner, columns]: [u64; 3], memory: &str) -> Problem {
    problem(&format!(
        "left: {{shape: [{rows}, {inner}], dtype: float64}}\nright: {{shape: [{inner}, {columns}], dtype: float64}}\n\
         memory: {memory}\n\
         machine: {{cores: 1, core: {{matmul: 5e8}}, disk: {{read: 1 MB/s, write: 1 MB/s, request: 1 ms, file: 0}}, \
         {NO_OVERHEAD}}}"
    ))
}

/// A problem with sides of up to `longest`, and a cap that rules some of its schemes out. With a
/// `scale` over 1, that is the side of the output's chunks, in which its rows and columns are counted.
fn random_problem(random: &mut Rng, longest: u64, scale: u64) -> Problem {
    let [rows, inner, columns] = [1..=longest * scale, 0..=longest, 1..=longest * scale].map(|sides| random.u64(sides));
    // A vector has `None` for its other axis.
    let operand = |random: &mut Rng, other: Option<u64>, inner_first: bool| {
        let mut axes = Vec::from_iter(other.map(|length| (length, scale)));
        axes.insert(if inner_first { 0 } else { axes.len() }, (inner, 1));
        let shape = axes.iter().map(|&(length, _)| length).collect_vec();
        let sides = axes.iter().map(|(_, scale)| random.u64(1..=longest.div_ceil(2) * scale + 1)).collect_vec();
        let chunks = if random.bool() { format!("chunks: {sides:?}") } else { String::new() };
        let dtype = random.choice(["float32", "float64", "int8", "float16"]).unwrap();
        format!("{{shape: {shape:?}, dtype: {dtype}, {chunks}}}")
    };
    let transposes = [("null", false, false), ("left", true, false), ("right", false, true), ("both", true, true)];
    let (transpose, left_turns, right_turns) = random.choice(transposes).unwrap();
    let is_symmetric = left_turns != right_turns && random.u8(..3) > 0;
    let rows = (random.u8(..8) > 0).then_some(rows);
    let columns = if is_symmetric { rows } else { (random.u8(..8) > 0).then_some(columns) };
    let left = operand(random, rows, left_turns);
    let right = if is_symmetric { "null".into() } else { operand(random, columns, !right_turns) };
    let side = |_| if scale > 1 { scale } else { random.u64(1..=longest.div_ceil(2)) };
    let sides = rows.into_iter().chain(columns).map(side).collect_vec();
    let output = if scale > 1 || random.u8(..3) == 0 { format!("chunks: {sides:?}") } else { String::new() };
    let mut pick = |choices: &[&'static str]| *random.choice(choices).unwrap();
    let unlimited = problem(&format!(
        "left: {left}\nright: {right}\ntranspose: {transpose}\n{output}\nmemory: 1 GiB\ncompression_ratio: {}\n\
         machine: {{cores: {}, core: {{matmul: {}}}, disk: {{read: {}, write: {}, request: {}, file: {}, \
         largest_request: {}}}, matmul: {}, {}}}",
        pick(&["1", "2.3"]),
        pick(&["1", "3"]),
        pick(&["7e8", "3e10", "11e11"]),
        pick(&["7 kB/s", "3 MB/s"]),
        pick(&["3 kB/s", "9 MB/s"]),
        pick(&["0", "10 us", "4 ms"]),
        pick(&["0", "1 ms"]),
        pick(&["8 MiB", "8 B", "50 B"]),
        pick(&["{}", "{product: 0, request: 0}", "{element: 1, product: 70, request: 30, byte: 0}"]),
        pick(&[NO_OVERHEAD, ""]),
    ));
    let Caps::Between { least, most } = unlimited.caps().unwrap() else { panic!("some cap is enough") };
    unlimited.with_memory(random.u64(least..=most + (most - least) / 4))
}

/// What the replay counts of a scheme that breaks no rule.
fn replayed(problem: &Problem, scheme: &Scheme) -> Option<Metrics> {
    let mut log = Log::new(u64::MAX, None);
    let metrics = problem.replay(scheme, &mut log).ok().filter(|_| log.violations.is_empty())?;
    assert!(super::steps::at_least(problem, scheme) <= log.events.into());
    Some(claimable(&metrics))
}

fn best(problem: &Problem) -> Scheme {
    match problem.search(&Budget::default()).unwrap() {
        Answer::Optimal(scheme) => scheme,
        other => panic!("{other:?}"),
    }
}

fn time(metrics: &Metrics) -> Exact {
    metrics.get("time_seconds").unwrap().clone()
}

/// Every scheme with sides from these lists. `squares` are the sides of the symmetric ones.
fn schemes(sides: Axes<Vec<u64>>, squares: Vec<u64>, orders: Vec<[Axis; 3]>) -> Vec<Scheme> {
    let halves = iproduct!(squares, sides.inner.clone(), 1..=2)
        .map(|(side, inner, buffers)| Scheme::symmetric(side, inner, buffers));
    iproduct!(sides.rows, sides.inner, sides.columns, orders, 1..=2)
        .map(|(rows, inner, columns, order, buffers)| Scheme {
            block: Axes { rows, inner, columns },
            order,
            buffers,
            symmetric: false,
        })
        .chain(halves)
        .collect()
}

#[test]
fn the_search_finds_the_best_of_all_schemes_scored_by_the_replay() {
    let mut random = Rng::with_seed(7);
    let orders = ORDERS[0].into_iter().permutations(3).map(|order| order.try_into().unwrap()).collect_vec();
    let (mut innermost, mut buffers, mut halves) = (HashSet::new(), HashSet::new(), HashSet::new());
    for (case, scale) in [1, 20, 300].repeat(400).into_iter().enumerate() {
        let problem = random_problem(&mut random, 4, scale);
        let sides: Axes<Vec<u64>> = Axes::from_fn(|axis| {
            let unit = if axis == Axis::Inner { 1 } else { scale };
            (1..=problem.shape[axis].div_ceil(unit).max(1)).map(|side| side * unit).collect()
        });
        let squares = if problem.is_symmetric { sides.rows.clone() } else { Vec::new() };
        let times = schemes(sides, squares, orders.clone()).into_iter().filter_map(|scheme| {
            let counted = replayed(&problem, &scheme)?;
            if ORDERS.contains(&scheme.order) {
                assert_eq!(problem.claim(&scheme).metrics, counted, "{scheme:?} on {}", problem.resolved());
            }
            Some(time(&counted))
        });
        let found = best(&problem);
        assert_eq!(replayed(&problem, &found).as_ref().map(time), times.min(), "{}", problem.resolved());
        innermost.insert(found.order[2]);
        buffers.insert(found.buffers);
        halves.insert(found.symmetric);
        if case >= 120 && [innermost.len(), buffers.len(), halves.len()] == [3, 2, 2] {
            return;
        }
    }
    panic!("each matrix should stay, and each number of buffers and a symmetric scheme win, in some problem");
}

#[test]
fn the_bounds_rule_out_no_better_scheme() {
    let mut random = Rng::with_seed(8);
    for scale in [1, 10, 100].repeat(3) {
        let problem = random_problem(&mut random, 24, scale);
        let model = Model::new(&problem);
        let all = schemes(Axes::from_fn(|axis| block_sizes(&problem, axis)), square_sizes(&problem), ORDERS.into());
        let fitting = all.iter().filter(|scheme| model.buffer_bytes(scheme) <= problem.job.room().into());
        let found = best(&problem);
        assert_eq!(Some(model.totals(&found).time), fitting.map(|scheme| model.totals(scheme).time).min());
        assert_eq!(Some(problem.claim(&found).metrics), replayed(&problem, &found));
    }
}

#[test]
fn the_least_cap_is_enough_and_more_never_hurts() {
    let mut random = Rng::with_seed(9);
    for _ in 0..20 {
        let problem = random_problem(&mut random, 6, 10);
        let under = |cap| problem.with_memory(cap);
        let Caps::Between { least, most } = problem.caps().unwrap() else { panic!("some cap is enough") };
        let Answer::Infeasible(reasons) = under(least - 1).search(&Budget::default()).unwrap() else {
            panic!("it fits")
        };
        assert_eq!((reasons[0].rule, reasons[0].need.clone()), ("memory", Some(least.into())));

        let times = [least, least.midpoint(most), most, 2 * most].map(|cap| {
            let problem = under(cap);
            time(&replayed(&problem, &best(&problem)).expect("the replay passes"))
        });
        assert!(times.iter().rev().is_sorted() && times[2] == times[3], "{times:?}");
    }
}

/// 4 × 6 by 6 × 4 in blocks of 2: 12 products, and blocks of 32 bytes in 2 requests, or 2.032 ms.
/// A unit of work is 1 ns, so a product is 8 000 800 ns and handling a block is 4 000 512 ns.
#[rstest]
#[case::output_stays(ORDERS[0], 1, [24, 4], 28, [1, 0])]
#[case::output_stays_with_two_buffers(ORDERS[0], 2, [24, 4], 2 + 4, [1, 0])]
#[case::left_stays(ORDERS[2], 2, [6 + 12 + 8, 12], 6 + 3 + 2 + 3, [3, 256])]
fn a_product_worked_by_hand(
    #[case] order: [Axis; 3],
    #[case] buffers: u64,
    #[case] moved: [u64; 2],
    #[case] stalls: u64,
    #[case] passes_and_scratch: [u64; 2],
) {
    let problem = plain([4, 6, 4], "1 GiB");
    let scheme = Scheme { block: Axes::from_fn(|_| 2), order, buffers, symmetric: false };
    let ([read, written], [passes, scratch]) = (moved, passes_and_scratch);
    let nanoseconds = 12 * 8_000_800 + (read + written) * 4_000_512 + stalls * 2_032_000;
    let counted = replayed(&problem, &scheme).unwrap();
    assert_eq!(time(&counted), ratio(nanoseconds, 1_000_000_000));
    let names = ["bytes_read", "bytes_written", "requests", "passes", "scratch_bytes", "io_lower_bound_bytes"];
    let expected = [32 * read, 32 * written, 2 * (read + written), passes, scratch, 8 * (24 + 24 + 16)];
    assert_eq!(names.map(|name| counted.get(name).unwrap().clone()), expected.map(whole));
}

/// XᵀX of 6 × 4 in blocks of 2, at the same prices. Two blocks are on the diagonal and one is above it, so 9 products
/// take 60 multiply-adds, 9 × 12 elements and 3 × 4 more to mirror. They read 3 + 6 + 3 blocks and write 4.
#[rstest]
#[case(1, 16)]
#[case(2, 1 + 4)]
fn a_symmetric_product_worked_by_hand(#[case] buffers: u64, #[case] stalls: u64) {
    let problem = problem(&format!(
        "left: {{shape: [6, 4], dtype: float64}}\ntranspose: left\nmemory: 1 GiB\nmachine: {{cores: 1, \
         core: {{matmul: 5e8}}, disk: {{read: 1 MB/s, write: 1 MB/s, request: 1 ms, file: 0}}, {NO_OVERHEAD}}}"
    ));
    let nanoseconds = 9 * 8_000_000 + 2 * (2 * 60 + 32 * 120) + 16 * 4_000_512 + stalls * 2_032_000;
    let counted = replayed(&problem, &Scheme::symmetric(2, 2, buffers)).unwrap();
    assert_eq!(time(&counted), ratio(nanoseconds, 1_000_000_000));
    let names = ["bytes_read", "bytes_written", "io_lower_bound_bytes"];
    assert_eq!(names.map(|name| counted.get(name).unwrap().clone()), [12 * 32, 4 * 32, 8 * (24 + 16)].map(whole));
}

#[test]
fn a_tall_matrix_is_read_once_for_its_gram_matrix() {
    let problem = problem("left: {shape: [2000000, 1000], dtype: int8}\ntranspose: left\nmemory: 256 MiB");
    let scheme = best(&problem);
    let counted = replayed(&problem, &scheme).unwrap();
    assert!(scheme.symmetric);
    let moved = ["bytes_read", "bytes_written", "scratch_bytes"].map(|name| counted.approx(name).unwrap());
    assert_eq!(moved, [2e9, 4e6, 0.0]);
}

#[test]
fn passes_that_touch_different_numbers_of_chunks_are_costed_exactly() {
    let problem = problem(
        "left: {shape: [4, 200], dtype: float32, chunks: [2, 6]}\nright: {shape: [200, 4], dtype: int8, chunks: [10, 4]}\n\
         memory: 1 GiB\nmachine: {disk: {read: 1 kB/s}, core: {matmul: 1e6}, matmul: {request: 0}}",
    );
    for (inner, buffers) in iproduct!(1..=25, 1..=2) {
        let scheme = Scheme { block: Axes { rows: 2, inner, columns: 4 }, order: ORDERS[2], buffers, symmetric: false };
        assert_eq!(Some(problem.claim(&scheme).metrics), replayed(&problem, &scheme), "{scheme:?}");
    }
}

#[test]
fn scratch_is_open_to_inner_sides_that_cut_the_chunks() {
    let problem = problem(
        "left: {shape: [461, 8271], dtype: float32, chunks: [93, 73]}\n\
         right: {shape: [8271, 6469], dtype: float64, chunks: [8271, 6469]}\n\
         memory: 29688155\nmachine: {base: spinning-disk, cores: 3}",
    );
    let block = Axes { rows: 93, inner: 40, columns: 6469 };
    let written = replayed(&problem, &Scheme { block, order: ORDERS[2], buffers: 1, symmetric: false }).unwrap();
    assert!(time(&replayed(&problem, &best(&problem)).unwrap()) <= time(&written));
}

#[test]
fn the_lower_bound_holds_and_is_nearly_reached() {
    // 2^28 words of memory, so 2mnk/√M is 2^41 words.
    let problem = problem(
        "left: {shape: [262144, 262144], dtype: float64}\nright: {shape: [262144, 262144], dtype: float64}\n\
         memory: 2 GiB\nmachine: {disk: {read: 1 MB/s, write: 1 MB/s, request: 0}}",
    );
    let counted = replayed(
        &problem,
        &Scheme {
            block: Axes { rows: 15424, inner: 512, columns: 15424 },
            order: ORDERS[0],
            buffers: 1,
            symmetric: false,
        },
    )
    .unwrap();
    let bound = counted.approx("io_lower_bound_bytes").unwrap();
    assert_eq!(bound, 8.0 * (2f64.powi(41) - 2f64.powi(29)));
    let claim = problem.claim(&best(&problem)).metrics;
    let moved = claim.approx("bytes_read").unwrap() + claim.approx("bytes_written").unwrap();
    assert!((bound..1.1 * bound).contains(&moved), "{moved} against {bound}");
}

#[test]
fn a_free_disk_still_gets_blocks_that_multiply_quickly() {
    let problem = problem(
        "left: {shape: [8192, 8192], dtype: float64}\nright: {shape: [8192, 8192], dtype: float64}\n\
         memory: 256 MiB\nmachine: {disk: {read: 1 TB/s, write: 1 TB/s, request: 0}}",
    );
    let Axes { rows, inner, columns } = best(&problem).block;
    assert!(rows.min(inner).min(columns) >= 512, "{rows} × {inner} × {columns}");
}

/// Rows of 512 float64 are a page each, and a fault takes 5.096 ms of the disk and 2.065536 ms of the processor.
#[rstest]
#[case::all_fits("8 MiB", 2 * 512)]
#[case::a_column_fits("2 MiB", 512 * 512 * 513)]
fn paging_counts_its_faults(#[case] memory: &str, #[case] faults: u64) {
    let arithmetic = 8_000_000 + 2 * (2 * 512u64.pow(3) + 32 * 3 * 512 * 512);
    let expected = ratio(arithmetic + (faults + 512) * (5_096_000 + 2_065_536), 1_000_000_000);
    assert_eq!(plain([512; 3], memory).baselines().get("paging"), Some(&expected));
}

#[test]
fn paging_reads_the_right_again_for_each_row_when_only_a_column_fits() {
    let time = |memory| plain([1024; 3], memory).baselines().approx("paging").unwrap();
    let more_faults = (time("6 MiB") - time("9 MiB")) / 7.161_536e-3;
    assert_eq!(more_faults.round(), 1023.0 * 2048.0);
}

#[test]
fn a_search_that_is_cut_short_gives_a_scheme_and_a_bound() {
    let problem = plain([100, 100, 100], "1 GiB");
    let Answer::Feasible { scheme, bound } =
        problem.search(&Budget { max_steps: Some(1), ..Budget::default() }).unwrap()
    else {
        panic!("one step is not enough")
    };
    let optimum = problem.claimed_objective(&best(&problem));
    assert!(whole(0) < bound && bound <= optimum && optimum <= problem.claimed_objective(&scheme));
}

#[test]
fn block_sizes_follow_the_chunks() {
    let problem = problem(
        "left: {shape: [100000, 9000], dtype: float32, chunks: [1000, 1000]}\nright: {shape: [9000, 20], dtype: float32}\n\
         chunks: [250, 7]\nmemory: 1 GiB",
    );
    assert_eq!(block_sizes(&problem, Axis::Columns), [7, 14, 20]);
    assert!(block_sizes(&problem, Axis::Rows).iter().all(|side| side % if *side > 4000 { 1000 } else { 250 } == 0));
    assert!(block_sizes(&problem, Axis::Inner).ends_with(&[
        500, 512, 563, 576, 600, 640, 643, 693, 704, 750, 768, 819, 832, 896, 900, 960, 1000, 2000, 3000, 4000, 5000,
        6000, 7000, 8000, 9000
    ]));
}
