//! Running a job from the library: results, progress, cancellation and errors.
#![cfg(feature = "arrays")]

#[path = "common/arrays.rs"]
mod arrays;
mod common;

use std::{
    error::Error as _,
    fs, io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use arrays::{read_npy, write_npy, write_zarr};
use outcore::{Engine, Error, Options, Problem, Progress, RunOptions, Status};
use rstest::{fixture, rstest};
use serde_json::json;
use tempfile::TempDir;

#[fixture]
fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    write_npy(folder.path().join("in.npy"), &[2, 3], &[1u8, 2, 3, 4, 5, 6]);
    folder
}

fn transposition(folder: &TempDir, memory: &str) -> Problem {
    let [input, output] = ["in.npy", "out.npy"].map(|name| folder.path().join(name));
    let fields = json!({"kind": "rechunk", "input": input, "output": output, "axes": [1, 0], "memory": memory});
    Problem::from_value(&fields).unwrap()
}

fn entries(folder: &TempDir) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[rstest]
fn a_run_writes_its_output_and_reports_its_progress(folder: TempDir) {
    let shares = Arc::new(Mutex::new(Vec::new()));
    let mut options = Options::default();
    let heard = shares.clone();
    options.on_progress(move |progress| {
        if let Progress::Run { done, .. } = progress {
            heard.lock().unwrap().push(done);
        }
    });
    let problem = transposition(&folder, "64 MiB");
    let outcome = problem.run(&options, &RunOptions::default()).unwrap();
    assert_eq!(read_npy::<u8>(folder.path().join("out.npy")), (vec![3, 2], vec![1, 4, 2, 5, 3, 6]));
    assert_eq!(shares.lock().unwrap().iter().copied().reduce(f64::max), Some(1.0));

    let (scheme, mut run) = (outcome.scheme_yaml().unwrap(), RunOptions::default());
    assert!(matches!(problem.run_scheme(&scheme, &options, &run), Err(Error::Input(why)) if why.contains("exists")));
    run.force = true;
    assert_eq!(problem.run_scheme(&scheme, &options, &run).unwrap().status(), Status::Feasible);
}

#[rstest]
fn an_infeasible_run_writes_nothing(folder: TempDir) {
    let outcome = transposition(&folder, "1 MiB").run(&Options::default(), &RunOptions::default()).unwrap();
    assert_eq!((outcome.status(), entries(&folder)), (Status::Infeasible, 1));
}

#[cfg(target_os = "linux")]
#[rstest]
fn the_callers_memory_is_no_part_of_the_peak(folder: TempDir) {
    let own_data = std::hint::black_box(vec![1u8; 256 << 20]);
    let outcome = transposition(&folder, "64 MiB").run(&Options::default(), &RunOptions::default()).unwrap();
    assert!(json!(outcome)["measured"]["peak_memory_bytes"].as_u64().unwrap() < 64 << 20);
    drop(own_data);
}

#[rstest]
fn a_run_that_is_cancelled_half_way_leaves_nothing(folder: TempDir) {
    let flag = Arc::new(AtomicBool::new(false));
    let mut options = Options::default();
    options.cancel_on(flag.clone());
    options.on_progress(move |progress| {
        flag.fetch_or(matches!(progress, Progress::Run { done, .. } if done > 0.0), Ordering::Relaxed);
    });
    let ending = transposition(&folder, "64 MiB").run(&options, &RunOptions::default());
    assert!(matches!(ending, Err(Error::Cancelled)), "{ending:?}");
    assert_eq!(entries(&folder), 1);
}

#[test]
fn an_engine_that_fails_does_not_set_the_callers_flag() {
    let tasks: serde_json::Map<_, _> = (0..100).map(|task| (format!("t{task}"), json!(task + 1))).collect();
    let too_large_for_milp =
        Problem::from_value(&json!({"kind": "placement", "processors": 3, "tasks": tasks})).unwrap();
    let flag = Arc::new(AtomicBool::new(false));
    let mut options = Options::default();
    options.engine = Some(Engine::Both);
    options.cancel_on(flag.clone());
    assert!(matches!(too_large_for_milp.solve(&options), Err(Error::Input(_))));
    assert!(!flag.load(Ordering::Relaxed));
}

#[rstest]
fn a_failed_read_keeps_its_cause(folder: TempDir) {
    let [input, output] = ["in.zarr", "out.npy"].map(|name| folder.path().join(name));
    write_zarr(&input, &[2], &[2], &[1u8, 2], false);
    let chunk = input.join("c/0");
    fs::remove_file(&chunk).and_then(|()| std::os::unix::fs::symlink(&chunk, &chunk)).unwrap();
    let problem = Problem::from_value(&json!({"kind": "rechunk", "input": input, "output": output})).unwrap();
    let error = problem.run(&Options::default(), &RunOptions::default()).unwrap_err();
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error());
    assert_eq!(cause, Some(libc::ELOOP), "{error:?}");
}

#[test]
fn a_mistake_in_a_value_names_its_key_and_no_line() {
    let fields = json!({"kind": "halo", "shape": [8, "wide"], "depth": 1, "ranks": 2, "point_time": 1});
    let Err(Error::Input(message)) = Problem::from_value(&fields) else { panic!("it was accepted") };
    assert!(message.starts_with("problem: shape.1: "), "{message}");
}
