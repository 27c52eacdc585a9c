//! Runs under a host's limits: on address space, on disk space, and on file systems that hold files in memory
//! or whose locks do not hold.
#![cfg(all(feature = "arrays", target_os = "linux"))]

#[path = "common/arrays.rs"]
mod arrays;
mod common;

use std::{
    fs,
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use arrays::{read_npy, write_npy, write_zarr};
use common::{Ending, finish, left_out, optional_tool, outcore};
use tempfile::TempDir;

/// A folder on the disk that the build is on, since the usual one for temporary files may be in memory.
fn folder() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

fn command(name: &str, folder: &Path, problem: &str) -> Command {
    fs::write(folder.join("problem.yaml"), problem).unwrap();
    let mut command = outcore();
    command.current_dir(folder).args([name, "problem.yaml", "--json"]);
    command
}

fn with_address_space(mut command: Command, mebibytes: u64) -> Ending {
    let limit = libc::rlimit { rlim_cur: mebibytes << 20, rlim_max: mebibytes << 20 };
    // SAFETY: `setrlimit` is safe to call between `fork` and `exec`.
    finish(unsafe {
        command.pre_exec(move || {
            libc::setrlimit(libc::RLIMIT_AS, &limit);
            Ok(())
        })
    })
}

#[track_caller]
fn assert_stopped(ending: &Ending, cause: &str) {
    assert!(ending.code == Some(3) && ending.stderr.contains(cause), "{ending:#?}");
}

#[test]
fn under_ulimit_v_a_run_is_whole_or_stops_cleanly() {
    let folder = folder();
    let values: Vec<u32> = (0..250_000).collect();
    write_zarr(folder.path().join("in.zarr"), &[500, 500], &[100, 100], &values, true);
    let problem = "{kind: rechunk, input: in.zarr, output: out.npy, memory: 32 MiB, machine: {cores: 2}}";
    let mut codes = Vec::new();
    for mebibytes in (48..=160).step_by(8) {
        let ending = with_address_space(command("run", folder.path(), problem), mebibytes);
        if ending.code == Some(0) {
            assert_eq!(read_npy::<u32>(folder.path().join("out.npy")).1, values);
            fs::remove_file(folder.path().join("out.npy")).unwrap();
        } else {
            assert_stopped(&ending, "ulimit -v");
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
        codes.push(ending.code);
    }
    assert_eq!((codes[0], codes[codes.len() - 1]), (Some(3), Some(0)));
}

#[test]
fn the_default_cap_is_half_of_ulimit_v() {
    let folder = folder();
    let one_chunk = "{kind: rechunk, input: {shape: [1000000000], chunks: [1000000000], dtype: uint8}}";
    let solve = command("solve", folder.path(), one_chunk);
    assert_eq!(with_address_space(solve, 200).json(1)["reasons"][0]["limit"], 100 << 20);
}

#[test]
fn a_thread_that_cannot_start_is_exit_3() {
    let folder = folder();
    write_npy(folder.path().join("in.npy"), &[1], &[1u8]);
    let run = command("run", folder.path(), "{kind: rechunk, input: in.npy, output: out.npy}");
    let [mut calibrate, mut both] = [(); 2].map(|()| outcore());
    calibrate.arg("calibrate").arg(folder.path());
    let sweep = "{kind: disk-sweep, shape: [48, 56], variables: 1, depth: 1, kernel_time: 7.5}";
    let sweep = common::write(folder.path(), "sweep.yaml", sweep);
    both.args(["solve", &sweep, "--engine", "both"]);
    for mut command in [run, calibrate, both] {
        command.env("RUST_MIN_STACK", (1u64 << 40).to_string());
        assert_stopped(&with_address_space(command, 4096), "cannot start a thread");
    }
}

/// Writes the metadata of a float64 array, and none of its chunks.
fn write_empty(folder: &Path, side: u64, chunks: [u64; 2]) {
    let metadata = serde_json::json!({
        "zarr_format": 2, "shape": [side, side], "chunks": chunks, "dtype": "<f8", "fill_value": 7,
        "compressor": null, "filters": null, "order": "C",
    });
    fs::create_dir(folder.join("in.zarr")).unwrap();
    fs::write(folder.join("in.zarr/.zarray"), metadata.to_string()).unwrap();
}

#[test]
fn an_output_that_cannot_fit_is_refused_before_a_replay_that_would_take_days() {
    let folder = folder();
    write_empty(folder.path(), 100_000_000, [100, 100]);
    let problem = "{kind: stencil, input: in.zarr, output: out.zarr, kernel: {mean: {size: 3}}, memory: 64 MiB, \
                   write_empty_chunks: true}";
    assert_stopped(&finish(&mut command("run", folder.path(), problem)), "not enough space: the run needs 71.06 PiB");
}

/// The output alone would fit, since it is taken to be as empty as the input.
#[test]
fn so_is_scratch_that_cannot_fit_beside_a_sparse_output() {
    let folder = folder();
    write_empty(folder.path(), 10_000_000, [1, 10_000_000]);
    let problem = "{kind: rechunk, input: in.zarr, output: out.zarr, chunks: [-1, 1], memory: 1 GiB}";
    let plan = finish(command("solve", folder.path(), problem).args(["--max-events", "1"])).json(0);
    let scratch = plan["metrics"]["scratch_bytes"].as_f64().unwrap();
    let ending = finish(&mut command("run", folder.path(), problem));
    assert_stopped(&ending, "not enough space");
    let (number, unit) = ending.stderr.split("needs ").nth(1).unwrap().split_once(' ').unwrap();
    let need = number.parse::<f64>().unwrap() * 2f64.powi(if unit.starts_with("PiB") { 50 } else { 40 });
    assert!(scratch > 7e14 && (1.0..1.01).contains(&(need / scratch)), "{scratch}: {}", ending.stderr);
}

#[test]
fn an_input_without_any_chunk_gets_a_note() {
    let folder = folder();
    write_empty(folder.path(), 2, [1, 2]);
    let run =
        || finish(command("run", folder.path(), "{kind: rechunk, input: in.zarr, output: out.npy}").arg("--force"));
    let notes = run().json(0)["notes"].to_string();
    assert!(notes.contains("not one chunk of `input` was found"), "{notes}");
    assert_eq!(read_npy::<f64>(folder.path().join("out.npy")).1, [7.0; 4]);

    fs::write(folder.path().join("in.zarr/1.0"), [0; 16]).unwrap();
    assert!(!run().json(0)["notes"].to_string().contains("chunk"));
}

#[test]
fn scratch_in_memory_counts_against_the_cap() {
    let Ok(scratch) = tempfile::tempdir_in("/dev/shm") else { return left_out("there is no /dev/shm") };
    let folder = folder();
    write_empty(folder.path(), 1500, [10, 1500]);
    let scheme = "{kind: rechunk, scheme: {passes: [{block: [100, 1500], buffers: 1, piece_bytes: 65536}, \
                  {block: [1500, 100], buffers: 1, piece_bytes: 65536}]}}";
    fs::write(folder.path().join("scheme.yaml"), scheme).unwrap();
    let run = |cap: &str| {
        let problem = format!("{{kind: rechunk, input: in.zarr, output: out.zarr, chunks: [1500, 10], memory: {cap}}}");
        finish(
            command("run", folder.path(), &problem).args(["--scheme", "scheme.yaml", "--scratch"]).arg(scratch.path()),
        )
    };
    assert_stopped(&run("32 MiB"), "files here are held in memory");
    run("48 MiB").json(0);
}

#[test]
fn where_every_lock_succeeds_a_live_run_is_left_alone() {
    let Some(compiler) = optional_tool("cc") else { return };
    let (folder, tools) = (folder(), folder());
    let source = common::write(tools.path(), "flock.c", "int flock(int file, int operation) { return 0; }");
    let library = tools.path().join("flock.so");
    assert!(Command::new(compiler).args(["-shared", "-fPIC", &source, "-o"]).arg(&library).status().unwrap().success());
    write_npy(folder.path().join("in.npy"), &[1000, 1000], &vec![1f32; 1_000_000]);

    let slow = "{kind: stencil, input: in.npy, output: slow.zarr, kernel: {mean: {size: 3}}, steps: 100000}";
    let mut slow = command("run", folder.path(), slow);
    let mut slow = slow.env("LD_PRELOAD", &library).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let staged = loop {
        assert!(slow.try_wait().unwrap().is_none(), "the first run ended before the second began");
        let mut paths = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path().join("partial"));
        match paths.find(|path| path.exists()) {
            Some(staged) => break staged,
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    };
    let mut quick = command("run", folder.path(), "{kind: rechunk, input: in.npy, output: quick.npy}");
    let ending = finish(quick.env("LD_PRELOAD", &library));
    let was_kept = staged.exists();
    slow.kill().and_then(|()| slow.wait()).unwrap();
    assert!(was_kept);
    assert!(ending.json(0)["notes"].to_string().contains("another run's unfinished output"), "{ending:#?}");
}
