//! `stencil` at the command line: plans, refusals, the memory cap, and runs that go wrong.
#![cfg(feature = "arrays")]

#[path = "common/arrays.rs"]
mod arrays;
mod common;

use std::{
    collections::BTreeMap,
    fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use arrays::{python, read_npy, run_with_peak, write_npy, write_zarr};
use common::{finish, outcore, pipe, root, write};
use rstest::rstest;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};
use walkdir::WalkDir;

const MIB: u64 = 1 << 20;

fn solve(name: &str) -> Value {
    let result = common::run(&["solve", &format!("problems/stencil/{name}.yaml"), "--json"]).json(0);
    assert_eq!((&result["status"], &result["verification"]["verdict"]), (&json!("optimal"), &json!("passed")));
    result["metrics"].clone()
}

#[rstest]
#[case::thin_chunks("thin-chunks", 860 * 1024 * 1024 * 4, 256 * MIB)]
#[case::deep_halo("deep-halo", 2 * 5 * 4, 64 * MIB)]
fn cases_from_bug_reports_are_read_once_inside_their_cap(#[case] name: &str, #[case] bytes: u64, #[case] cap: u64) {
    let metrics = solve(name);
    assert_eq!((&metrics["passes"], &metrics["bytes_read"]), (&json!(1), &json!(bytes)));
    assert!(metrics["peak_memory_bytes"].as_u64().unwrap() <= cap);
}

#[test]
fn a_wide_gaussian_reads_its_image_at_most_once_for_each_axis() {
    let metrics = solve("wide-gaussian");
    assert!(metrics["bytes_read"].as_u64().unwrap() <= 2 * 30000 * 30000 * 4);
    assert!(metrics["peak_memory_bytes"].as_u64().unwrap() <= 1024 * MIB);
}

#[test]
fn a_solved_scheme_verifies_and_fails_under_a_lower_cap() {
    let (folder, problem) = (tempdir().unwrap(), "problems/stencil/heat.yaml");
    let solved = common::run(&["solve", problem, "--json"]);
    let scheme = write(folder.path(), "scheme.json", &solved.stdout);
    let verified = common::run(&["verify", problem, &scheme, "--json"]).json(0);
    assert_eq!(verified["objective"]["value"], solved.json(0)["objective"]["value"]);

    let cap = format!("memory={}", solved.json(0)["metrics"]["peak_memory_bytes"].as_u64().unwrap() - 1);
    let rejected = common::run(&["verify", problem, &scheme, "--json", "--set", &cap]).json(1);
    assert_eq!(rejected["verification"]["violations"][0]["rule"], "memory");
}

#[test]
fn the_frontier_falls_from_the_least_cap() {
    let problem =
        "{kind: stencil, input: {shape: [30, 200], dtype: float32}, kernel: {mean: {size: 3}}, steps: 4, memory: 1}";
    let least = pipe(problem, &["solve", "-", "--json"]).json(1)["reasons"][0]["need"].clone();
    let frontier = pipe(problem, &["frontier", "-", "--json", "--points", "4"]).json(0);
    let points = frontier["points"].as_array().unwrap();
    assert!(points.len() > 1 && points[0]["memory_bytes"] == least, "{frontier}");
}

#[rstest]
#[case("kernel: {}", "give one of `weights`")]
#[case("kernel: {mean: {size: 3}, gaussian: {sigma: 1}}", "give one of `weights`")]
#[case("kernel: {depth: 1}", "`depth` with `rate`")]
#[case("kernel: {mean: {sigma: 4}}", "`mean` has no such option")]
#[case("kernel: {formula: y}", "line 1, column 1: unknown name `y`")]
#[case("kernel: {formula: x}, keep: y", "`y` is neither a field nor assigned")]
#[case("kernel: {formula: x}, steps: 5, snapshots: 2", "must divide")]
#[case("kernel: {formula: x}, constants: {x: 1}", "a field has this name too")]
#[case("kernel: {formula: x}, fields: {u: a.npy}", "not both")]
#[case("kernel: {formula: x}, boundary: [wrap]", "the array has 2 axes")]
#[case("kernel: {mean: {size: [3, 3, 3]}}", "the array has 2 axes")]
#[case("kernel: {gaussian: {sigma: -1}}", "must be from 0 to 8192")]
#[case("kernel: {gaussian: {sigma: .nan}}", "must be from 0 to 8192")]
#[case("kernel: {weights: [1, 2, 1]}", "the array has 2 axes, and the weights have 1")]
#[case("kernel: {weights: [[1, 2]]}", "an odd number")]
#[case("kernel: {weights: [[1, 2, 1], [1], [1, 2, 1]]}", "ragged")]
#[case("kernel: {weights: [[]]}", "empty")]
#[case("kernel: {weights: [[.inf]]}", "finite")]
#[case("kernel: {mean: {size: 3}}, steps: 0", "at least 1")]
#[case("kernel: {mean: {size: 3}}, fill: 1", "only `boundary: constant`")]
#[case("kernel: {mean: {size: 3}}, boundary: periodic", "wrap")]
#[case("kernel: {mean: {size: 3}}, objective: memory", "time")]
fn a_bad_field_is_refused_with_its_cause(#[case] fields: &str, #[case] cause: &str) {
    pipe(format!("{{kind: stencil, input: {{shape: [9, 9], dtype: float32}}, {fields}}}"), &["solve", "-"])
        .refused(cause);
}

#[rstest]
#[case("{shape: [], dtype: float32}", "1 to 5 axes")]
#[case("{shape: [2, 2, 2, 2, 2, 2], dtype: float32}", "1 to 5 axes")]
#[case("{shape: [9], dtype: complex64}", "real numbers")]
fn an_array_that_has_no_stencil_is_refused(#[case] input: &str, #[case] cause: &str) {
    pipe(format!("{{kind: stencil, input: {input}, kernel: {{mean: {{size: 3}}}}}}"), &["solve", "-"]).refused(cause);
}

#[rstest]
#[case("{shape: [9], dtype: uint8}", "`mask` is 9, which does not broadcast with 9 × 8")]
#[case("{shape: [9, 8], dtype: uint8, dims: [x, y]}", "`x` of `mask` lines up with axis 0")]
fn fields_that_do_not_line_up_are_refused(#[case] mask: &str, #[case] cause: &str) {
    let fields = format!("{{u: {{shape: [9, 8], dtype: float32, dims: [y, x]}}, mask: {mask}}}");
    pipe(format!("{{kind: stencil, fields: {fields}, kernel: {{formula: u * mask}}}}"), &["solve", "-"]).refused(cause);
}

#[rstest]
#[case("stream_axis: 0, tile: [1, 9], fused_steps: 1, buffers: 1, edges: {axis: 1, through: memory}", "cut into tiles")]
#[case(
    "stream_axis: 0, tile: [1, 9], fused_steps: 1, buffers: 1, splits: [{first_stage: 2, stream_axis: 0, tile: [1, 9], buffers: 1}]",
    "a step has 2 stages"
)]
#[case("stream_axis: 2, tile: [1, 9], fused_steps: 1, buffers: 1", "stream_axis")]
#[case("stream_axis: 0, tile: [1], fused_steps: 1, buffers: 1", "a side for each")]
#[case("stream_axis: 0, tile: [0, 9], fused_steps: 1, buffers: 1", "must be from 1 to 9")]
#[case("stream_axis: 0, tile: [1, 9], fused_steps: 21, buffers: 1", "must be from 1 to 20")]
#[case("stream_axis: 0, tile: [1, 9], fused_steps: 1, buffers: 1e18", "must be from 1 to 8")]
#[case("stream_axis: 0, tile: [1, 3], fused_steps: 10, buffers: 1", "wraps more than once")]
fn a_scheme_that_makes_no_sense_is_refused(#[case] scheme: &str, #[case] cause: &str) {
    let folder = tempdir().unwrap();
    let scheme = write(folder.path(), "scheme.yaml", format!("{{kind: stencil, scheme: {{{scheme}}}}}"));
    let problem =
        "{kind: stencil, input: {shape: [9, 9], dtype: uint8}, kernel: {mean: {size: 3}}, steps: 20, boundary: wrap}";
    pipe(problem, &["verify", "-", &scheme]).refused(cause);
}

#[test]
fn a_kernel_of_ones_own_plans_but_does_not_run() {
    let problem = "{kind: stencil, input: {shape: [1000, 1000], dtype: float32}, kernel: {depth: [1, 1], rate: 5e3}}";
    assert_eq!(
        pipe(problem, &["solve", "-", "--json"]).json(0)["objective"]["value"].as_f64().map(f64::floor),
        Some(200.0)
    );
    pipe(problem, &["run", "-"]).refused("can be planned");
}

fn noise(points: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    let block: Vec<f32> = (0..100_003).map(|_| random.f32()).collect();
    let mut values = block.repeat(points / block.len() + 1);
    values.truncate(points);
    values
}

fn run_in(folder: &Path, fields: &str) -> Command {
    let mut command = outcore();
    command.args(["run", &write(folder, "problem.yaml", format!("{{kind: stencil, {fields}}}")), "--force", "--json"]);
    command
}

/// The first two are cases from bug reports, cut down. Each array is about as large as the cap.
#[rstest]
#[case::thin_chunks(&[48, 512, 512], Some([1, 512, 512]), "{mean: {size: [5, 1, 1]}}")]
#[case::flat(&[3, 2048, 2048], None, "{weights: [[[1]], [[0]], [[1]]]}")]
fn the_whole_process_stays_under_48_mib(
    #[case] shape: &[usize],
    #[case] chunks: Option<[usize; 3]>,
    #[case] kernel: &str,
) {
    let (folder, values) = (tempdir().unwrap(), noise(shape.iter().product()));
    let format = if chunks.is_some() { "zarr" } else { "npy" };
    let input = folder.path().join(format!("in.{format}"));
    match chunks {
        Some(chunks) => write_zarr(&input, shape, &chunks, &values, true),
        None => write_npy(&input, shape, &values),
    }
    drop(values);
    // With more cores it is quicker to read the thin chunks again, several at a time.
    let machine = "memory: 48 MiB, machine: {cores: 2}";
    let fields = format!("input: in.{format}, output: out.{format}, kernel: {kernel}, {machine}");
    let (ending, peak) = run_with_peak(&mut run_in(folder.path(), &fields));
    assert_eq!(ending.json(0)["metrics"]["bytes_read"], 48 * MIB);
    assert!(peak <= 48 * MIB, "{peak}");
}

/// Reading so many weights takes more than the window does.
#[test]
fn a_long_problem_file_counts_against_the_cap() {
    let folder = tempdir().unwrap();
    write_npy(folder.path().join("in.npy"), &[2, 2], &[1f32; 4]);
    let fields = format!("input: in.npy, output: out.npy, kernel: {{weights: {:?}}}", vec![vec![1; 501]; 501]);
    let under = |cap: u64| run_in(folder.path(), &format!("{fields}, machine: {{cores: 1}}, memory: {cap}"));
    let cap = finish(&mut under(32 * MIB)).json(1)["reasons"][0]["need"].as_u64().unwrap();
    let (ending, peak) = run_with_peak(&mut under(cap));
    assert!(ending.code == Some(0) && peak <= cap, "{peak} of {cap}");
    assert_eq!(read_npy::<f32>(folder.path().join("out.npy")).1, [501.0 * 501.0; 4]);
}

/// A point source spreads to the product of two bells.
#[test]
fn a_gaussian_wider_than_the_array_runs() {
    let (folder, mut values) = (tempdir().unwrap(), vec![0f32; 101 * 101]);
    values[50 * 101 + 50] = 1.0;
    write_npy(folder.path().join("in.npy"), &[101, 101], &values);
    let fields = "input: in.npy, output: out.npy, kernel: {gaussian: {sigma: 100}}, boundary: constant, memory: 48 MiB";
    finish(&mut run_in(folder.path(), fields)).json(0);
    let (_, values) = read_npy::<f32>(folder.path().join("out.npy"));
    let centre = 1.0 / (2.0 * std::f32::consts::PI * 100.0 * 100.0);
    assert!(
        (values[50 * 101 + 50] / centre - 1.0).abs() < 1e-3 && (values[0] / centre - (-0.25f32).exp()).abs() < 1e-3
    );
}

/// An input, the output of an earlier run, and a problem of so many steps that would replace it.
fn rerun(steps: u64) -> (TempDir, Command) {
    let folder = tempdir().unwrap();
    write_zarr(folder.path().join("in.zarr"), &[400, 400], &[100, 100], &noise(400 * 400), true);
    write_npy(folder.path().join("out.npy"), &[3], &[1f32, 2., 3.]);
    let fields =
        format!("input: in.zarr, output: out.npy, kernel: {{mean: {{size: 9}}}}, steps: {steps}, memory: 64 MiB");
    let command = run_in(folder.path(), &fields);
    (folder, command)
}

/// Every entry under a folder, with the contents of the files.
fn snapshot(folder: &TempDir) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let paths = WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
}

/// Sends a signal once the run has begun its draft.
fn signal_mid_run(folder: &TempDir, command: &mut Command, signal: i32) -> Child {
    common::heed_hang_up(command);
    let entries = || fs::read_dir(folder).unwrap().count();
    let (before, mut child) = (entries(), command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    while entries() == before {
        assert!(child.try_wait().unwrap().is_none(), "the run ended before it could be stopped");
        std::thread::sleep(Duration::from_millis(5));
    }
    std::thread::sleep(Duration::from_millis(100));
    // SAFETY: the process is our own child, which has not been waited for.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
    child
}

#[rstest]
fn a_signal_leaves_everything_as_it_was(#[values(libc::SIGINT, libc::SIGHUP)] signal: i32) {
    let (folder, mut command) = rerun(20_000);
    let before = snapshot(&folder);
    assert_eq!(signal_mid_run(&folder, &mut command, signal).wait().unwrap().code(), Some(3));
    assert!(snapshot(&folder) == before);
}

#[test]
fn kill_9_harms_nothing_and_the_next_run_clears_up() {
    let (folder, mut command) = rerun(20_000);
    let before = snapshot(&folder);
    assert_eq!(signal_mid_run(&folder, &mut command, libc::SIGKILL).wait().unwrap().code(), None);
    let after = snapshot(&folder);
    assert!(after.len() > before.len() && before.iter().all(|(path, contents)| after[path] == *contents));

    finish(&mut run_in(folder.path(), "input: in.zarr, output: out.npy, kernel: {mean: {size: 3}}")).json(0);
    assert!(snapshot(&folder).keys().eq(before.keys()));
    assert_eq!(read_npy::<f32>(folder.path().join("out.npy")).0, [400, 400]);
}

#[test]
fn a_full_disk_leaves_everything_as_it_was() {
    let (folder, mut command) = rerun(1);
    let (before, limit) = (snapshot(&folder), libc::rlimit { rlim_cur: 300_000, rlim_max: 300_000 });
    // SAFETY: `setrlimit` is safe to call between `fork` and `exec`.
    unsafe {
        command.pre_exec(move || {
            if libc::setrlimit(libc::RLIMIT_FSIZE, &limit) == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
        })
    };
    let ending = finish(&mut command);
    assert!(ending.code == Some(3) && ending.stderr.contains("too large"), "{ending:?}");
    assert!(snapshot(&folder) == before);
}

#[test]
fn a_corrupt_chunk_is_named_and_leaves_everything_as_it_was() {
    let (folder, mut command) = rerun(1);
    fs::write(folder.path().join("in.zarr/c/3/2"), b"not zstd").unwrap();
    let before = snapshot(&folder);
    finish(&mut command).refused("c/3/2");
    assert!(snapshot(&folder) == before);
}

#[test]
fn numpy_zarr_and_xarray_agree_with_us() {
    let (folder, script) = (tempdir().unwrap(), root().join("tests/ecosystem/stencil.py"));
    let arguments = json!([script, env!("CARGO_BIN_EXE_outcore")]);
    python(folder.path(), &format!("import runpy, sys\nsys.argv = {arguments}\nrunpy.run_path(sys.argv[0])"));
}
