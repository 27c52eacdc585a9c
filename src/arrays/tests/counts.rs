//! The formulas, the replay and the real run agree.

use itertools::Itertools;
use rstest::rstest;
use serde_json::json;

use super::*;
use crate::{
    arrays::{
        model::{Costs, Cuts, Load, Rounds, picos},
        replay::{Ledger, Work},
    },
    base::exact::{PICOS_PER_SECOND, ratio, whole},
    sim::{Log, Timeline},
    storage::dense_strides,
};

const WORK_RATE: u128 = 7_000;

fn replayed(job: &ArrayJob, scratch: &[Layout], steps: &[Step<()>]) -> (Metrics, Vec<&'static str>) {
    let mut log = Log::new(u64::MAX, Some(Timeline::new(100)));
    let mut ledger = Ledger::new(job, scratch, WORK_RATE);
    steps.iter().try_for_each(|step| ledger.step(step, Work::Filling(1), &mut log).map(drop)).ok();
    (claimable(&ledger.finish(&mut log)), log.violations.iter().map(|broken| broken.rule).dedup().collect())
}

fn no_overhead() -> serde_json::Value {
    serde_yaml::from_str::<serde_json::Value>(NO_OVERHEAD).unwrap()["overhead"].take()
}

#[test]
fn a_hand_worked_copy() {
    let disk = json!({"read": "1 kB/s", "write": "500 B/s", "request": "1 s", "file": "10 s"});
    let machine = json!({"disk": disk, "cores": 1, "core": {"staging": "48 B/s"}, "overhead": no_overhead()});
    let input = json!({"shape": [4, 5], "dtype": "int32"});
    let job = job(&json!({"input": input, "chunks": [4, 3], "machine": machine})).unwrap();
    let (counted, _) = replayed(&job, &[], &copy_steps(&job, &DIRECT, &[4, 3]));
    // 80 bytes are read in 8 runs, and written as 2 padded chunks of 48. The disk waits while the first is staged.
    let disk = whole(8 + 2 + 2 * 10) + ratio(80, 1000) + ratio(96, 500);
    assert_eq!(counted.get("time_seconds"), Some(&(disk + whole(1) + ratio(picos(2, WORK_RATE), PICOS_PER_SECOND))));
}

#[test]
fn a_hand_worked_copy_into_shards_of_another_type() {
    let disk = json!({"read": "1 kB/s", "write": "500 B/s", "request": "1 s", "file": "10 s"});
    let machine = json!({"disk": disk, "cores": 2, "core": {"copy": "100 B/s"}, "overhead": no_overhead()});
    let input = json!({"shape": [10], "dtype": "float64"});
    let job = job(&json!({"input": input, "chunks": 3, "shards": 6, "dtype": "uint16", "machine": machine})).unwrap();
    let mut steps = copy_steps(&job, &DIRECT, &[12]);
    steps[0] = Step::Pass(Pass { buffers: vec![80], ..Pass::default() });
    // One read of 80 bytes. 4 chunks of 6 bytes are converted and appended, and 2 shards are sealed.
    let disk = whole(1 + (4 + 2) * (1 + 10)) + ratio(80, 1000) + ratio(24, 500);
    // The disk waits while one core converts the first chunk.
    let processor = ratio(6, 100) + ratio(picos(1, WORK_RATE), PICOS_PER_SECOND);
    assert_eq!(replayed(&job, &[], &steps).0.get("time_seconds"), Some(&(disk + processor)));
}

#[test]
fn the_formulas_equal_the_count_for_any_encoding() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..200 {
        let shape = (0..rng.usize(0..4)).map(|_| rng.u64(1..30)).collect_vec();
        let chunks = shape.iter().map(|_| rng.u64(1..7)).collect_vec();
        let mut multiples = || chunks.iter().map(|side| side * rng.u64(1..5)).collect_vec();
        let (shards, tile) = (multiples(), multiples());
        let mut problem = json!({"input": {"shape": shape, "dtype": "int16"}, "memory": "1 GB"});
        problem["dtype"] = json!(rng.choice(["uint8", "int16", "float64"]));
        if rng.u8(..4) > 0 {
            problem["chunks"] = json!(chunks);
            problem["shards"] = json!(rng.bool().then_some(shards));
            problem["compressor"] = json!(rng.choice(["none", "zstd"]));
        }
        let job = job(&problem).unwrap();
        let pass = Pass { buffers: vec![job.output.layout.bytes()], ..Pass::default() };
        let writes = tiles(job.output.layout.whole(), tile.clone());
        let writes = writes.map(|region| Step::Write { buffer: 0, to: Store::Output, region });
        let steps = [Step::Pass(pass.clone())].into_iter().chain(writes).collect_vec();

        let cuts = shape.iter().zip(tile).map(|(&length, side)| Cuts::tiles(length, side)).collect_vec();
        let costs = Costs::new(&job);
        let traffic = costs.write(Store::Output, &job.output.layout, &cuts);
        let load = Load { traffic, memory: footprint(pass.buffers[0].into()), ..Load::default() };
        let totals = costs.one_pass(&load, &Rounds::ONE);
        assert_eq!(replayed(&job, &[], &steps), (totals.claim(&job).metrics, vec![]), "{problem}");
    }
}

#[test]
fn a_description_is_planned_like_the_files_that_it_describes() {
    let folder = tempfile::tempdir().unwrap();
    files::write_zarr2(folder.path(), json!({"shape": [1 << 24], "chunks": [1 << 20], "compressor": {"id": "zstd"}}));
    let described =
        json!({"shape": [1 << 24], "chunks": [1 << 20], "dtype": "uint8", "dims": ["x"], "compressor": "zstd"});
    let real = job(&json!({"input": folder.path(), "chunks": [-1], "memory": "1 GB"})).unwrap();
    let planned = job(&json!({"input": described, "chunks": {"x": -1}, "memory": "1 GB"})).unwrap();
    assert_eq!((&planned.inputs[0].layout, &planned.output.layout), (&real.inputs[0].layout, &real.output.layout));
    // Only the files' metadata is unknown.
    assert!(real.reserve().abs_diff(planned.reserve()) <= 16 << 10);
}

#[test]
fn the_formulas_equal_the_count_for_any_overlapping_boxes() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..400 {
        let shape = (0..rng.usize(0..4)).map(|_| rng.u64(1..12)).collect_vec();
        let chunks = rng.bool().then(|| shape.iter().map(|_| rng.u64(1..7)).collect_vec());
        let input = json!({"shape": shape, "chunks": chunks, "dtype": rng.choice(["uint8", "V1000000"])});
        let itemsize = if input["dtype"] == "uint8" { 1 } else { 1_000_000 };
        let machine = json!({"disk": {"largest_request": rng.u64(itemsize..12 * itemsize)}});
        let problem = json!({"input": input, "compression_ratio": 1.7, "memory": "1 TB", "machine": machine});
        let mut job = job(&problem).unwrap();
        job.inputs[0].layout.fortran = rng.bool();
        let series = shape.iter().map(|&extent| {
            let (length, stride) = (rng.u64(1..=extent + 3).min(extent), rng.u64(1..5));
            let start = rng.u64(0..=extent - length);
            (start, length, stride, (extent - length - start) / stride + 1)
        });
        let series = series.collect_vec();

        let layout = &job.inputs[0].layout;
        let ranges = series.iter().map(|&(start, length, stride, count)| {
            (0..count).map(move |i| start + i * stride..start + i * stride + length).chain(std::iter::once(0..1))
        });
        let reads =
            ranges.multi_cartesian_product().map(|region| Step::Read { from: Store::Input(0), region, buffer: 0 });
        let pass = Pass { buffers: vec![layout.bytes()], private: 5, overlapped: rng.bool() };
        let work = Step::Compute { task: (), buffers: vec![0] };
        let steps = [Step::Pass(pass.clone()), work].into_iter().chain(reads).collect_vec();

        let cuts =
            series.iter().map(|&(start, length, stride, count)| Cuts::one(0..1).and(start, length, stride, count));
        let costs = Costs::new(&job);
        let traffic = costs.read(Store::Input(0), layout, &cuts.collect_vec());
        let memory = footprint(layout.bytes().into()) + 5;
        let load = Load { traffic, filling: picos(1, WORK_RATE), memory, ..Load::default() };
        let totals = costs.one_pass(&load, &Rounds::ONE);
        assert_eq!(replayed(&job, &[], &steps), (totals.claim(&job).metrics, vec![]), "{input} {series:?}");
    }
}

#[test]
fn a_petabyte_is_priced_without_walking_it() {
    let job = job(&json!({"input": {"shape": [1u64 << 50], "chunks": [3], "dtype": "uint8"}})).unwrap();
    let traffic = Costs::new(&job).read(Store::Input(0), &job.inputs[0].layout, &[Cuts::tiles(1 << 50, 2)]);
    // Every third pair lies across two chunks.
    assert_eq!(traffic.requests(), (1 << 49) + ((1 << 49) + 1) / 3);
}

#[rstest]
#[case::large_runs(&[700, 2051], &[600, 2051], &[300, 2051])]
#[case::aligned_strips(&[40, 4096], &[16, 2048], &[40, 1024])]
#[case::ragged(&[9, 31, 17], &[4, 7, 5], &[2, 31, 3])]
fn a_round_trip_through_scratch_and_zarr_moves_what_was_counted(
    #[case] shape: &[u64],
    #[case] chunks: &[u64],
    #[case] tile: &[u64],
) {
    let folder = tempfile::tempdir().unwrap();
    let [first, middle, last] = ["a.npy", "b.zarr", "c.npy"].map(|name| folder.path().join(name));
    let data = random_npy(&first, shape);
    let scratch = [Layout::flat(shape.into(), 4)];
    let legs = [
        (json!({"input": first, "output": middle, "chunks": chunks}), chunks),
        (json!({"input": middle, "output": last}), tile),
    ];
    for (problem, tile) in legs {
        let job = job(&problem).unwrap();
        let steps = copy_steps(&job, &[Store::Input(0), Store::Scratch(0), Store::Output], tile);
        let (options, budget) = (RunOptions::default(), Budget::default());
        let Execution { measured, .. } = execute::run(
            &job,
            &scratch,
            || steps.iter().cloned(),
            |(), _| Ok(()),
            execute::Run::Whole(&options),
            &budget,
        )
        .unwrap();
        let (counted, broken) = replayed(&job, &scratch, &steps);
        assert_eq!(broken, [""; 0]);
        for metric in ["bytes_read", "bytes_written"] {
            assert_eq!(measured.get(metric), counted.get(metric));
        }
    }
    assert!(fs::read(last).unwrap()[4096..] == data);
    assert_eq!(folder.path().read_dir().unwrap().count(), 3);
}

#[rstest]
#[case("memory", Step::Pass(Pass { buffers: vec![1 << 30], ..Pass::default() }))]
#[case("buffer", Step::Compute { task: (), buffers: vec![1] })]
#[case("buffer", Step::Compute { task: (), buffers: vec![0, 0] })]
#[case("buffer", Step::Read { from: Store::Input(0), region: vec![0..8, 0..8], buffer: 0 })]
#[case("bounds", Step::Read { from: Store::Input(0), region: vec![0..1, 7..9], buffer: 0 })]
#[case("bounds", Step::Write { buffer: 0, to: Store::Input(0), region: vec![0..4, 0..4] })]
#[case("bounds", Step::Read { from: Store::Output, region: vec![0..4, 0..4], buffer: 0 })]
#[case("whole-chunks", Step::Write { buffer: 0, to: Store::Output, region: vec![0..4, 0..3] })]
#[case("scratch-order", Step::Read { from: Store::Scratch(0), region: vec![0..1, 0..1], buffer: 0 })]
fn each_rule_rejects_its_step(#[case] rule: &str, #[case] step: Step<()>) {
    let job =
        job(&json!({"input": {"shape": [8, 8], "chunks": [4, 4], "dtype": "uint8"}, "memory": "48 MiB"})).unwrap();
    let steps = [Step::Pass(Pass { buffers: vec![16], ..Pass::default() }), step];
    assert_eq!(replayed(&job, &[Layout::flat(vec![8, 8], 1)], &steps).1, [rule]);
}

#[test]
fn the_least_cap_is_enough_and_one_byte_less_is_not() {
    let folder = tempfile::tempdir().unwrap();
    files::write_zarr2(folder.path(), json!({"shape": [1 << 22], "chunks": [1 << 22], "compressor": {"id": "zstd"}}));
    let job = job(&json!({"input": folder.path()})).unwrap();
    for buffers in (0..60).map(|step| 1 + step * step * 99_991) {
        let least = job.least_cap(buffers.into()) as u64;
        assert!(job.with_memory(least).room() >= buffers && job.with_memory(least - 1).room() < buffers);
    }
}

#[rstest]
fn a_box_is_copied_with_its_axes_in_any_order(#[values(1, 3, 8)] itemsize: usize) {
    let shape = [3, 70, 33];
    let from = (0..itemsize * 3 * 70 * 33).map(|byte| (byte % 251) as u8).collect_vec();
    for axes in (0..3).permutations(3) {
        let permuted = |values: &[usize]| axes.iter().map(|&axis| values[axis]).collect_vec();
        let (turned, strides) = (permuted(&shape), permuted(&dense_strides(&shape, itemsize)));
        let mut to = vec![0; from.len()];
        copy_box(&turned, itemsize, &from, &strides, &mut to, &dense_strides(&turned, itemsize));
        let indices = turned.iter().map(|&length| 0..length).multi_cartesian_product();
        let expected =
            indices.flat_map(|index| &from[(0..3).map(|axis| index[axis] * strides[axis]).sum()..][..itemsize]);
        assert!(expected.eq(&to), "{axes:?}");
    }
}

#[test]
fn few_computations_wait_when_each_has_many_buffers() {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    let folder = tempfile::tempdir().unwrap();
    random_npy(&folder.path().join("in.npy"), &[0]);
    let job = between(&folder.path().join("in.npy"), &folder.path().join("out.npy")).unwrap();
    let (made, mut most_ahead) = (AtomicUsize::new(0), 0);
    let steps = || {
        let computations = (0..300).inspect(|&task| made.store(task, SeqCst));
        let pass = Step::Pass(Pass { buffers: vec![1; 100], private: 0, overlapped: false });
        std::iter::once(pass).chain(computations.map(|task| Step::Compute { task, buffers: (0..100).collect() }))
    };
    let kernel = |task: usize, _: &mut [Buffer]| {
        // Gives the steps time to run as far ahead as they may.
        std::thread::sleep(std::time::Duration::from_millis(if task == 0 { 200 } else { 0 }));
        most_ahead = most_ahead.max(made.load(SeqCst) - task);
        Ok(())
    };
    execute::run(&job, &[], steps, kernel, execute::Run::Whole(&RunOptions::default()), &Budget::default()).unwrap();
    assert!(most_ahead <= 21, "{most_ahead}");
}
