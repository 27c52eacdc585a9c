//! The solver against the replay and against values worked by hand, and the copies against indexing.

use std::{collections::HashMap, iter};

use fastrand::Rng;
use itertools::{Itertools, iproduct, izip};
use rstest::rstest;

use super::*;
use crate::{
    arrays::{
        Dtype,
        tests::NO_OVERHEAD,
        turn::{
            Stage,
            copy::copy,
            model::{Model, Role},
            steps::{Plan, Task},
        },
    },
    arrays::{
        Region,
        model::Load,
        steps::{Step, Store},
        tiles,
    },
    base::exact::{Exact, ratio, whole},
    kind::{Options, verify},
    report::Verdict,
};

/// Round figures: a byte takes a nanosecond each way, and two to copy on the one core.
fn round_machine() -> String {
    let disk = "disk: {read: 1 GB/s, write: 1 GB/s, request: 1 ms, file: 10 ms}";
    format!("machine: {{cores: 1, {disk}, core: {{copy: 0.5 GB/s, staging: 0.5 GB/s}}, {NO_OVERHEAD}}}")
}

pub fn problem(fields: &str) -> Problem {
    Problem::read(&Document::from_text("test", &format!("{{{fields}}}")).unwrap()).unwrap()
}

pub fn scheme(passes: &[(&[u64], u64, u64)]) -> Scheme {
    let stage =
        |&(block, buffers, piece_bytes): &(&[u64], u64, u64)| Stage { block: block.to_vec(), buffers, piece_bytes };
    Scheme { passes: passes.iter().map(stage).collect() }
}

fn with_room(problem: &Problem, bytes: u64) -> Problem {
    problem.under(problem.job.least_cap(bytes.into()) as u64)
}

fn optimum(problem: &Problem) -> Option<Exact> {
    search::best(problem).map(|scheme| problem.claimed_objective(&scheme))
}

/// What the replay counts of a scheme that it passes, which must match the claim.
fn counted(problem: &Problem, scheme: &Scheme) -> Option<Metrics> {
    let (verification, _) = verify::replay(problem, scheme, &Options::default()).unwrap();
    if verification.violations.iter().any(|broken| ["memory", "whole-chunks"].contains(&broken.rule)) {
        return None;
    }
    verify::confirm(scheme, &problem.claim(scheme), &verification)
        .unwrap_or_else(|error| panic!("{}\n{error}", problem.resolved()));
    assert_eq!(verification.verdict, Verdict::Passed);
    Some(verification.metrics)
}

/// An array with these sides, flat or chunked on either side, in any order of axes, on any disk.
fn random_problem(random: &mut Rng, shape: &[u64], dtype: &str) -> Problem {
    let mut axes = (0..shape.len()).collect_vec();
    if random.bool() {
        random.shuffle(&mut axes);
    }
    let mut chunks = |axes: &[usize]| {
        let sides = axes.iter().map(|&axis| match random.u8(..4) {
            0 => 1,
            1 => shape[axis].max(1),
            _ => random.u64(1..=shape[axis] + 1),
        });
        format!("chunks: {:?}", sides.collect_vec())
    };
    let (source, target) = (chunks(&(0..shape.len()).collect_vec()), chunks(&axes));
    let source = if random.u8(..3) == 0 { "" } else { &source };
    let target = if random.u8(..3) == 0 { "output: never-written.npy" } else { &target };
    let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    let (request, file, copy) = (pick(&["0", "20 us", "10 ms"]), pick(&["0", "30 ms"]), pick(&["100 MB/s", "9 GB/s"]));
    // Requests and pieces of a few elements, which cut up even these small arrays.
    let few = |elements| elements * Dtype::parse(dtype).unwrap().size();
    let largest = if random.bool() { 8 << 20 } else { few(random.u64(1..6)) };
    let pieces = if random.bool() { "{}".into() } else { format!("{{pieces: {:?}}}", [2, 5, 300, 2000].map(few)) };
    problem(&format!(
        "input: {{shape: {shape:?}, dtype: {dtype}, {source}}}, {target}, axes: {axes:?}, memory: 1 TiB, \
         machine: {{disk: {{request: {request}, file: {file}, largest_request: {largest}}}, \
         core: {{copy: {copy}}}, rechunk: {pieces}}}"
    ))
}

/// Any scheme that writes whole chunks, in the family or not.
fn random_scheme(random: &mut Rng, problem: &Problem) -> Scheme {
    let passes = random.usize(1..=MAX_PASSES);
    let stage = |index| {
        let grain = if index + 1 == passes { problem.target.grain.clone() } else { vec![1; problem.shape.len()] };
        let block =
            izip!(&problem.shape, grain).map(|(length, grain)| grain * random.u64(1..=length / grain + 1)).collect();
        let piece = if random.bool() { random.u64(3..40) * problem.itemsize + 1 } else { 32 << 20 };
        // Rows are padded to a page, which tiny pieces would take long to fill.
        let piece_bytes = if index + 1 < passes && 4096 % problem.itemsize == 0 { piece.max(1000) } else { piece };
        Stage { block, buffers: random.u64(1..=2), piece_bytes }
    };
    Scheme { passes: (0..passes).map(stage).collect() }
}

fn random_shape(random: &mut Rng, sides: std::ops::Range<u64>) -> Vec<u64> {
    (0..random.usize(..=3)).map(|_| random.u64(sides.clone())).collect()
}

#[test]
fn claims_equal_counts_for_any_scheme() {
    let mut random = Rng::with_seed(1);
    for _ in 0..500 {
        // The widest elements pass 8 MiB a run, and so more than one request.
        let dtype = random.choice(["uint8", "float64", "S3", "S700000"]).unwrap();
        let shape = random_shape(&mut random, 0..12);
        let problem = random_problem(&mut random, &shape, dtype);
        assert!(counted(&problem, &random_scheme(&mut random, &problem)).is_some());
    }
}

/// Does the steps on arrays in memory, element by element, and returns the output.
fn done_in_memory(plan: &Plan, input: Vec<u8>) -> Vec<u8> {
    let (job, itemsize) = (&plan.problem.job, plan.problem.itemsize as usize);
    let layouts = [job.layout(Store::Input(0)).clone(), job.layout(Store::Output).clone()];
    let layouts = layouts.into_iter().chain(plan.layouts()).collect_vec();
    let mut files = layouts.iter().map(|layout| vec![0; layout.bytes() as usize]).collect_vec();
    files[0] = input;
    let places = |store, region: Region| {
        let file = match store {
            Store::Input(_) => 0,
            Store::Output => 1,
            Store::Scratch(index) => 2 + index,
        };
        let at =
            |index: Vec<u64>| izip!(index, &layouts[file].shape).fold(0, |at, (index, length)| at * length + index);
        (file, region.into_iter().multi_cartesian_product().map(|index| at(index) as usize * itemsize).collect_vec())
    };
    let mut buffers: Vec<Vec<u8>> = Vec::new();
    for step in plan.steps() {
        match step {
            Step::Pass(pass) => buffers = pass.buffers.iter().map(|&bytes| vec![0xee; bytes as usize]).collect(),
            Step::Read { from, region, buffer } => {
                let (file, places) = places(from, region);
                izip!(buffers[buffer].chunks_mut(itemsize), places)
                    .for_each(|(to, at)| to.copy_from_slice(&files[file][at..][..itemsize]));
            }
            Step::Write { buffer, to, region } => {
                let (file, places) = places(to, region);
                izip!(buffers[buffer].chunks(itemsize), places)
                    .for_each(|(from, at)| files[file][at..][..itemsize].copy_from_slice(from));
            }
            Step::Compute { task, buffers: chosen } => {
                let [from, to] = buffers.get_disjoint_mut([chosen[0], chosen[1]]).unwrap();
                copy(plan, task, from, to);
            }
        }
    }
    files.swap_remove(1)
}

#[test]
fn any_scheme_puts_every_element_in_its_place() {
    let mut random = Rng::with_seed(2);
    for case in 0..240 {
        // Elements of 30 kB make copies large enough to be shared among threads.
        let dtype = if case % 8 == 0 { "S30000" } else { random.choice(["complex128", "S3", "S12"]).unwrap() };
        let shape = random_shape(&mut random, 1..9);
        let problem = random_problem(&mut random, &shape, dtype);
        let (scheme, itemsize) = (random_scheme(&mut random, &problem), problem.itemsize as usize);
        let element = |index: &[u64]| {
            let number = izip!(index, &shape).fold(0, |at, (index, length)| at * length + index);
            number.to_le_bytes()[..3].repeat(itemsize.div_ceil(3))[..itemsize].to_vec()
        };
        let indices = |shape: &[u64]| shape.iter().map(|&length| 0..length).multi_cartesian_product().collect_vec();
        let input = indices(&shape).iter().map(|index| element(index)).concat();
        let turned = |index: &Vec<u64>| izip!(&problem.axes, index).sorted().map(|(_, &at)| at).collect_vec();
        let expected = indices(&problem.shape).iter().map(|index| element(&turned(index))).concat();
        assert!(done_in_memory(&Plan::new(&problem, &scheme), input) == expected, "{} {scheme:?}", problem.resolved());
    }
}

/// The least time that the replay counts, over every list of blocks of any shape.
///
/// A pass's buffers and piece bear on no other pass's cost, so each pass's are tried in turn.
fn best_replayed(problem: &Problem, most_passes: usize) -> Option<(Exact, usize)> {
    let shapes = problem.shape.iter().map(|&length| 1..=length).multi_cartesian_product().collect_vec();
    let time = |scheme: &Scheme| Some(counted(problem, scheme)?.get("time_seconds")?.clone());
    let best_with = |blocks: Vec<&Vec<u64>>| {
        let leanest = |&block: &&Vec<u64>| Stage { block: block.clone(), buffers: 1, piece_bytes: 64 << 10 };
        let mut scheme = Scheme { passes: blocks.iter().map(leanest).collect() };
        let mut best = time(&scheme)?;
        for (pass, buffers, piece_bytes) in iproduct!(0..blocks.len(), [1, 2], [64 << 10, 1 << 20, 8 << 20, 32 << 20]) {
            let mut other = scheme.clone();
            other.passes[pass] = Stage { block: blocks[pass].clone(), buffers, piece_bytes };
            if let Some(quicker) = time(&other).filter(|time| *time < best) {
                (best, scheme) = (quicker, other);
            }
        }
        Some((best, blocks.len()))
    };
    (1..=most_passes)
        .flat_map(|passes| vec![&shapes; passes].into_iter().multi_cartesian_product())
        .filter_map(best_with)
        .min()
}

#[test]
fn the_search_equals_the_best_of_all_schemes_replayed() {
    let mut random = Rng::with_seed(3);
    let turn = "input: {shape: [3, 3], dtype: S200000, chunks: [1, 3]}, machine: {disk: {file: 30 ms}}";
    let turns = ["chunks: [3, 1]", "chunks: [1, 3], axes: [1, 0]"].map(|to| problem(&format!("{turn}, {to}")));
    let mut problems = turns.map(|turn| with_room(&turn, 1_050_000)).to_vec();
    for _ in 0..20 {
        let shape = random.choice([&[2, 3][..], &[2, 4], &[5], &[2, 2, 2]]).unwrap();
        problems.push(with_room(&random_problem(&mut random, shape, "S200000"), random.u64(200_000..1_500_000)));
    }
    let mut winners = HashMap::new();
    for problem in problems {
        let found = search::best(&problem).map(|scheme| (problem.claimed_objective(&scheme), scheme.passes.len()));
        let passes = found.as_ref().map_or(0, |found| found.1);
        assert_eq!(found, best_replayed(&problem, passes.max(2)), "{}", problem.resolved());
        *winners.entry(passes).or_insert(0) += 1;
    }
    assert!((0..=2).all(|passes| winners.contains_key(&passes)), "{winners:?}");
}

#[rstest]
#[case("1 us", 2)]
#[case("20 us", 3)]
#[case("10 ms", 4)]
fn dearer_requests_buy_more_passes_and_the_bounds_lose_nothing(#[case] request: &str, #[case] passes: usize) {
    let turn = "input: {shape: [64, 64], dtype: S2048, chunks: [1, 64]}, chunks: [64, 1]";
    let problem = with_room(
        &problem(&format!("{turn}, machine: {{disk: {{request: {request}, file: 1 s}}, {NO_OVERHEAD}}}")),
        290_000,
    );
    let model = Model::new(&problem);
    // The quickest way to each block of a pass, from every way to do the passes before it.
    let after = |before: &HashMap<Vec<u64>, u128>, role| {
        let blocks = family::blocks(&problem, role, u64::MAX);
        let stages = blocks.iter().flat_map(|block| family::stages(&problem, block));
        let stages = stages.filter(|stage| model.buffer_bytes(role, stage) <= problem.job.room().into());
        let times = stages.flat_map(|stage| {
            let load = model.load(role, &stage, model.block_traffic(role, &stage.block));
            let time = |(written, so_far): (&Vec<u64>, &u128)| {
                let traffic =
                    load.traffic + model.asking(if written.is_empty() { 0 } else { model.cells(written, &stage) });
                let plain = model.rounds(role, &stage);
                let rounds = if written.is_empty() { plain } else { problem.rounds_after(written, &stage, plain) };
                so_far + model.costs.prices.pass(&Load { traffic, ..load }, &rounds)
            };
            before.iter().map(time).min().map(|time| (stage.block, time))
        });
        times.into_grouping_map().min()
    };
    let start = HashMap::from([(Vec::new(), 0)]);
    let open = iter::successors(Some(after(&start, Role::First)), |before| Some(after(before, Role::Middle)));
    let closed = open.take(MAX_PASSES - 1).map(|before| after(&before, Role::Last));
    let least = closed.chain([after(&start, Role::Only)]).flat_map(HashMap::into_values).min();

    let best = search::best(&problem).unwrap();
    assert_eq!((Some(model.totals(&best).time), best.passes.len()), (least, passes));
    assert!(counted(&problem, &best).is_some());
}

#[test]
fn a_corner_turn_worked_by_hand() {
    let turn = "input: {shape: [1000, 1024], dtype: float64, chunks: [100, 1024]}, chunks: [1000, 128]";
    let problem = problem(&format!("{turn}, memory: 1 GiB, {}", round_machine()));
    let millis = |thousandths: u64| ratio(thousandths, 1_000_000);
    let count = |scheme: Scheme, names: [&str; 3]| {
        let metrics = counted(&problem, &scheme).unwrap();
        names.map(|name| metrics.get(name).unwrap().clone())
    };

    // Two blocks, each of which reads all 10 chunks, then 8 chunks written: 28 files, and 3 × 8.192 MB.
    // Each write waits 2.048 ms for its first chunk to be staged.
    let twice = count(scheme(&[(&[1000, 512], 1, 1)]), ["time_seconds", "requests", "bytes_read"]);
    assert_eq!(twice, [millis(28 * 11_000 + 3 * 8192 + 2 * 2048), whole(28), whole(2 * 8_192_000)]);

    // 18 chunks, 5 rows of scratch written and 5 × 4 cells read; the array moves 4 times and is copied twice.
    // Reads go on while a chunk is staged, but for the last write's.
    let staged = scheme(&[(&[200, 1024], 1, 8 << 20), (&[1000, 256], 1, 8 << 20)]);
    let staged = count(staged, ["time_seconds", "requests", "scratch_bytes"]);
    assert_eq!(staged, [millis(18 * 11_000 + 25 * 1000 + 4 * 8192 + 2 * 2 * 8192 + 2048), whole(43), whole(8_192_000)]);

    assert_eq!(problem.baselines().get("floor"), Some(&millis(18 * 11_000 + 2 * 8192)));
    assert!(optimum(&problem) <= Some(millis(18 * 11_000 + 2 * 8192 + 2048)));

    // 2 MB holds 2 chunks of the input or 1 of the output, so the store has 5 × 8 chunks, written and read.
    // Its 5 + 8 transfers each wait for one of its chunks to be staged, and the 8 writes for one of the output's.
    let usual = with_room(&problem, 2_000_000).baselines();
    assert_eq!(
        usual.get("two-stage"),
        Some(&(millis((18 + 2 * 40) * 11_000 + 4 * 8192 + 8 * 2048) + millis(13 * 2048) / whole(5)))
    );
}

#[test]
fn the_least_cap_is_enough_and_more_never_hurts() {
    let mut random = Rng::with_seed(4);
    for _ in 0..20 {
        let shape = random_shape(&mut random, 0..300);
        let problem = random_problem(&mut random, &shape, "float64");
        let least = search::shortage(&problem.under(1)).need.unwrap().as_u64().unwrap();
        assert_eq!(optimum(&problem.under(least - 1)), None, "{}", problem.resolved());

        let Caps::Between { least: lowest, most } = search::caps(&problem) else { panic!("every array has a scheme") };
        let caps = [least, least + 5000, least + 200_000, least + 3_000_000, most].map(|cap| cap.min(most));
        let times = caps.map(|cap| optimum(&problem.under(cap)).unwrap());
        assert!(times.is_sorted_by(|less, more| less >= more), "{}", problem.resolved());
        assert_eq!((lowest, Some(&times[4])), (least, optimum(&problem).as_ref()));
        assert!(Some(&times[4]) >= problem.baselines().get("floor"));
    }
}

#[rstest]
#[case::rechunked("[0, 1]", "[4096, 64]")]
#[case::transposed("[1, 0]", "[64, 4096]")]
fn a_little_over_one_chunk_is_enough_to_read_each_chunk_once(#[case] axes: &str, #[case] chunks: &str) {
    let turn = problem(&format!(
        "input: {{shape: [4096, 4096], dtype: float64, chunks: [64, 4096]}}, axes: {axes}, chunks: {chunks}, \
         machine: {{disk: {{file: 1 s}}}}"
    ));
    let turn = with_room(&turn, (2 << 20) + (72 << 10));
    let metrics = counted(&turn, &search::best(&turn).unwrap()).unwrap();
    let passes = metrics.get("passes").unwrap();
    assert_eq!(metrics.get("bytes_read"), Some(&(passes * whole(128 << 20))));
}

#[test]
fn a_second_reading_beats_scratch_and_a_fifth_does_not() {
    let turn = problem(&format!(
        "input: {{shape: [8192, 8192], dtype: float64, chunks: [512, 8192]}}, chunks: [8192, 512], {}",
        round_machine()
    ));
    let plan = |room: u64| {
        let turn = with_room(&turn, room << 20);
        let metrics = counted(&turn, &search::best(&turn).unwrap()).unwrap();
        ["passes", "bytes_read"].map(|name| metrics.approx(name).unwrap() as u64)
    };
    assert_eq!([plan(513), plan(257), plan(127)], [[1, 512 << 20], [1, 1024 << 20], [2, 1024 << 20]]);
}

#[rstest]
#[case::petabyte("shape: [1000000, 16000, 16000], dtype: float32, chunks: [1, 4000, 4000]", "chunks: [1000000, 4, 4]")]
#[case::largest("shape: [2147483648, 2147483648], dtype: uint8, chunks: [1, 100000007]", "chunks: [99999989, 1]")]
#[case::one_long_axis("shape: [4611686018427387904], dtype: uint8, chunks: [7]", "chunks: [1000003]")]
fn the_largest_arrays_are_planned_and_their_replay_is_skipped_at_once(#[case] input: &str, #[case] output: &str) {
    let problem = problem(&format!("input: {{{input}}}, {output}, memory: 256 MiB"));
    let scheme = search::best(&problem).unwrap();
    let (verification, _) = verify::replay(&problem, &scheme, &Options::default()).unwrap();
    assert_eq!((verification.verdict, verification.events), (Verdict::Skipped, 0));
    assert!(Some(&problem.claimed_objective(&scheme)) >= problem.baselines().get("floor"));
}

#[test]
fn as_many_axes_as_an_array_may_have_are_planned_and_replayed() {
    let alternating = |first: u64| (0..32).map(|axis| if axis < 16 { 1 + (axis + first) % 2 } else { 1 }).collect_vec();
    let shape = (0..32).map(|axis| if axis < 16 { 2 } else { 1 }).collect_vec();
    let input = format!("input: {{shape: {shape:?}, dtype: S1024, chunks: {:?}}}", alternating(0));
    let problem = with_room(&problem(&format!("{input}, chunks: {:?}", alternating(1))), 4 << 20);
    let scheme = search::best(&problem).unwrap();
    assert!(scheme.passes.len() > 1 && counted(&problem, &scheme).is_some());
}

#[test]
fn a_step_reads_many_cells() {
    let turn = problem("input: {shape: [64, 64], dtype: S4096, chunks: [1, 64]}, chunks: [64, 1]");
    let plan = Plan::new(&turn, &scheme(&[(&[1, 64], 1, 1 << 20), (&[64, 1], 1, 1 << 20)]));
    let placed = plan.steps().filter_map(|step| match step {
        Step::Compute { task: Task::Place { cells, .. }, .. } => Some(cells),
        _ => None,
    });
    assert!(placed.eq(tiles(vec![0..64, 0..64], vec![64, 1])));
}
