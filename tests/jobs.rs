//! Jobs, as users run them: in any order, twice over, killed, and on Slurm.
#![cfg(feature = "arrays")]

#[path = "common/arrays.rs"]
mod arrays;
mod common;
#[path = "jobs/refusals.rs"]
mod refusals;
#[path = "jobs/slurm.rs"]
mod slurm;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use common::Ending;
use fastrand::Rng;
use itertools::Itertools;
use rstest::rstest;
use tempfile::TempDir;
use walkdir::WalkDir;

/// On a disk this slow, small arrays are worth cutting into parts.
const SLOW: &str = "machine: {cores: 2, disk: {read: 10 kB/s, write: 10 kB/s}}";
const COPY: &str = "kind: rechunk, input: a.zarr, chunks: [8, 16]";
/// Three stages, the last of which reuses the scratch file of the first.
const STEPS: &str = "kind: stencil, input: a.zarr, kernel: {mean: {size: 3}}, steps: 4, snapshots: 1, chunks: [16, 48]";

/// A folder with the inputs, the problem `job.yaml` whose output is `out.zarr`, and a plain run's `plain.zarr`.
struct Case {
    folder: TempDir,
}

impl Case {
    fn new(fields: &str) -> Self {
        let case = Self { folder: tempfile::tempdir().unwrap() };
        let mut random = Rng::with_seed(7);
        let values = (0..64 * 48).map(|_| random.u8(1..).into()).collect::<Vec<f32>>();
        arrays::write_zarr(case.path("a.zarr"), &[64, 48], &[4, 48], &values, true);
        for name in ["u", "inner/v"] {
            arrays::write_zarr(case.path("set.zarr").join(name), &[64, 48], &[4, 48], &values, false);
        }
        for group in ["set.zarr", "set.zarr/inner"] {
            fs::write(case.path(group).join("zarr.json"), r#"{"zarr_format": 3, "node_type": "group"}"#).unwrap();
        }
        fs::write(case.path("job.yaml"), format!("{{{fields}, output: out.zarr, memory: 64 MiB, {SLOW}}}")).unwrap();
        case.succeed(&["run", "job.yaml", "--set", "output=plain.zarr"]);
        case
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = common::outcore();
        command.current_dir(&self.folder).args(args);
        command
    }

    fn run(&self, args: &[&str]) -> Ending {
        common::finish(&mut self.command(args))
    }

    #[track_caller]
    fn succeed(&self, args: &[&str]) -> serde_json::Value {
        self.run(&[args, &["--json"]].concat()).json(0)
    }

    /// Makes the job in `job`, and returns the parts of each stage.
    fn plan(&self, workers: u64) -> Vec<u64> {
        let result = self.succeed(&["job", "new", "job.yaml", "job", "--set", &format!("workers={workers}")]);
        result["stages"].as_array().unwrap().iter().map(|stage| stage["parts"].as_u64().unwrap()).collect()
    }

    fn worker(&self, stage: usize, part: u64) -> Command {
        self.command(&["job", "work", "job", "--json", "--stage", &stage.to_string(), "--part", &part.to_string()])
    }

    fn work_through(&self, stages: &[u64]) {
        for (stage, &parts) in stages.iter().enumerate() {
            (0..parts).for_each(|part| drop(common::finish(&mut self.worker(stage, part)).json(0)));
        }
    }

    /// The output is the plain run's, and nothing else is left but the job's record.
    #[track_caller]
    fn assert_finished(&self, job: &str) {
        assert!(files(&self.path("out.zarr")) == files(&self.path("plain.zarr")));
        assert_eq!(names(&self.path(job)), ["finished.json", "plan.json"]);
        assert_eq!(names(self.folder.path()).into_iter().find(|name| name.starts_with('.')), None);
    }

    /// There is no output, and no metadata by which a reader could open the unfinished one.
    #[track_caller]
    fn assert_nothing_to_read(&self) {
        assert!(!self.path("out.zarr").exists());
        for name in names(self.folder.path()).into_iter().filter(|name| name.starts_with('.')) {
            assert_eq!(files(&self.path(&name)).into_keys().find(|file| file.ends_with("zarr.json")), None);
        }
    }
}

fn names(folder: &Path) -> Vec<String> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).sorted().collect()
}

fn files(top: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let found = WalkDir::new(top).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    found.map(|file| (file.path().strip_prefix(top).unwrap().into(), fs::read(file.path()).unwrap())).collect()
}

fn start(mut command: Command) -> Child {
    command.stdout(Stdio::null()).spawn().unwrap()
}

#[rstest]
#[case::a_transpose("kind: rechunk, input: a.zarr, axes: [1, 0], chunks: [12, 16], dtype: int8")]
#[case::steps(STEPS)]
#[case::windows("kind: reduce, input: a.zarr, statistic: median, window: [4, 2], chunks: [4, 6]")]
#[case::a_pyramid("kind: reduce, input: a.zarr, statistic: max, window: [2, 2], levels: 3, chunks: [4, 24]")]
#[case::a_product("kind: matmul, left: a.zarr, right: a.zarr, transpose: right, chunks: [16, 16]")]
#[case::a_dataset("kind: rechunk, input: set.zarr, chunks: [16, 8], compressor: auto")]
fn each_part_twice_at_once_in_any_order(#[case] fields: &str) {
    let (case, mut random) = (Case::new(fields), Rng::with_seed(3));
    let stages = case.plan(3);
    assert!(stages[0] > 1, "{stages:?}");
    for (stage, &parts) in stages.iter().enumerate() {
        let mut order = (0..parts).collect_vec();
        random.shuffle(&mut order);
        for part in order {
            let copies = [(); 2].map(|()| start(case.worker(stage, part)));
            assert_eq!(copies.map(|mut copy| copy.wait().unwrap().code()), [Some(0); 2]);
        }
        case.assert_nothing_to_read();
    }
    let status = case.succeed(&["job", "status", "job"]);
    assert!(status["stages"].as_array().unwrap().iter().all(|stage| stage["done"] == stage["parts"]));
    let finished = case.succeed(&["job", "finish", "job"]);
    case.assert_finished("job");

    let plain = case.succeed(&["run", "job.yaml", "--set", "output=again.zarr"]);
    assert_eq!(finished["notes"], plain["notes"]);
    assert_eq!(finished["measured"]["clipped_values"], plain["measured"]["clipped_values"]);
    assert!(common::finish(&mut case.worker(0, 0)).json(0)["measured"].is_null());
    assert_eq!(case.succeed(&["job", "finish", "job"]), finished);
}

/// The moments are spread over a whole run's time, so they fall in planning, in parts and in finishing.
#[test]
fn a_run_goes_on_after_fifty_kills() {
    let (case, mut random) = (Case::new(STEPS), Rng::with_seed(9));
    let run = || case.command(&["run", "job.yaml", "--job", "job"]);
    let start_anew = || ["job", "out.zarr"].map(|name| fs::remove_dir_all(case.path(name)).unwrap());
    let started = Instant::now();
    assert!(start(run()).wait().unwrap().success());
    let (whole_run, mut kills) = (started.elapsed(), 0);
    start_anew();
    while kills < 50 {
        let mut child = start(run());
        thread::sleep(whole_run.mul_f64(random.f64() * 0.5));
        child.kill().unwrap();
        match child.wait().unwrap().code() {
            None => kills += 1,
            code => {
                assert_eq!(code, Some(0));
                case.assert_finished("job");
                start_anew();
            }
        }
        assert!(!case.path("out.zarr").exists() || files(&case.path("out.zarr")) == files(&case.path("plain.zarr")));
    }
    assert!(start(run()).wait().unwrap().success());
    case.assert_finished("job");
}

#[test]
fn a_run_does_only_the_parts_that_are_left() {
    let case = Case::new(COPY);
    let parts = case.plan(1)[0];
    case.work_through(&[parts - 1]);
    // The receipts of the parts that are done count too, and no part is done again.
    let receipt = case.path("job/receipts/0/0.json");
    let mut marked: serde_json::Value = serde_json::from_slice(&fs::read(&receipt).unwrap()).unwrap();
    marked["seconds"] = 1e6.into();
    fs::write(receipt, marked.to_string()).unwrap();
    let result = case.succeed(&["run", "job.yaml", "--set", "workers=1", "--job", "job"]);
    assert!(result["measured"]["worker_time_seconds"].as_f64().unwrap() > 1e6);
    assert_eq!(result["stages"], serde_json::json!([{"parts": parts, "done": parts}]));
    case.assert_finished("job");
}

/// A copy of a part is stopped at some moment, and goes on only after the job has finished.
#[test]
fn a_slow_copy_that_ends_after_the_job_harms_nothing() {
    let signal = |child: &Child, signal| {
        // SAFETY: the process is this test's own child, and has not been waited for.
        assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
    };
    let case = Case::new(STEPS);
    let stages = case.plan(2);
    let mut stopped = Vec::new();
    for (stage, &parts) in stages.iter().enumerate() {
        let started = Instant::now();
        common::finish(&mut case.worker(stage, 0)).json(0);
        let part_time = started.elapsed();
        for share in [0.4, 0.6, 0.8] {
            let copy = start(case.worker(stage, 1));
            thread::sleep(Duration::mul_f64(part_time, share));
            signal(&copy, libc::SIGSTOP);
            stopped.push(copy);
        }
        (1..parts).for_each(|part| drop(common::finish(&mut case.worker(stage, part)).json(0)));
    }
    case.succeed(&["job", "finish", "job"]);
    for mut copy in stopped {
        signal(&copy, libc::SIGCONT);
        assert!(copy.wait().unwrap().success());
    }
    case.assert_finished("job");
}

#[test]
fn one_worker_may_write_a_npy_file() {
    let case = Case::new("kind: stencil, input: a.zarr, kernel: {max: {size: 3}}");
    case.succeed(&["run", "job.yaml", "--set", "output=plain.npy"]);
    let result = case.succeed(&["run", "job.yaml", "--set", "output=out.npy", "--job", "job"]);
    assert!(result["stages"][0]["parts"].as_u64().unwrap() > 1);
    assert_eq!(fs::read(case.path("out.npy")).unwrap(), fs::read(case.path("plain.npy")).unwrap());
}

#[test]
fn each_worker_stays_under_its_cap() {
    const CAP: u64 = 32 << 20;
    let case = Case::new(COPY);
    let values = (0..4096 * 4096).collect::<Vec<u32>>();
    arrays::write_zarr(case.path("large.zarr"), &[4096, 4096], &[16, 4096], &values, false);
    let fields = "kind: rechunk, input: large.zarr, output: out.zarr, chunks: [4096, 16], machine: {cores: 2}";
    fs::write(case.path("job.yaml"), format!("{{{fields}, memory: {CAP}}}")).unwrap();
    for (stage, parts) in case.plan(2).into_iter().enumerate() {
        for part in 0..parts {
            let (ending, peak) = arrays::run_with_peak(&mut case.worker(stage, part));
            assert!(ending.code == Some(0) && peak <= CAP, "{peak} in {ending:?}");
        }
    }
    let (ending, peak) = arrays::run_with_peak(&mut case.command(&["job", "finish", "job"]));
    assert!(ending.code == Some(0) && peak <= CAP, "{peak} in {ending:?}");
    assert!(arrays::read_zarr::<u32>(case.path("out.zarr")).1 == values);

    let (ending, peak) = arrays::run_with_peak(&mut case.command(&["run", "job.yaml", "--force", "--job", "alone"]));
    assert!(ending.code == Some(0) && peak <= CAP, "{peak} in {ending:?}");
}

/// The fixture is a corner turn that stopped within its second stage. It is never to be edited.
#[test]
fn a_stored_job_of_version_1_goes_on_in_another_folder() {
    let case = Case { folder: tempfile::tempdir().unwrap() };
    for (name, bytes) in files(&common::root().join("tests/fixtures/job-v1")) {
        let path = case.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let stages = serde_json::json!([{"parts": 2, "done": 2}, {"parts": 3, "done": 1}]);
    assert_eq!(case.succeed(&["job", "status", "job"])["stages"], stages);
    common::finish(&mut case.worker(1, 2)).json(0);
    case.succeed(&["run", "problem.yaml", "--job", "job"]);
    assert_eq!(arrays::read_zarr::<u16>(case.path("out.zarr")), (vec![4, 6], (1..=24).collect()));
    assert_eq!(names(case.folder.path()), ["a.npy", "job", "out.zarr", "problem.yaml"]);
}
