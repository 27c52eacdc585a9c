//! `rechunk` through the command line: plans at full size, refusals, and runs on real files.
#![cfg(feature = "arrays")]

#[path = "common/arrays.rs"]
mod arrays;
mod common;

use std::{fs, path::Path};

use arrays::{read_npy, read_zarr, run_with_peak, write_npy, write_zarr};
use common::{outcore, pipe, run, write};
use itertools::Itertools;
use rstest::rstest;
use serde_json::{Value, json};

const TURN: &str = "kind: rechunk\ninput: {shape: [600, 800, 30], dtype: float32, chunks: [1, 800, 30]}\n";
const FORTY_YEARS: &str = "problems/rechunk/forty-years-hourly.yaml";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn names_in(folder: &Path) -> Vec<String> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).sorted().collect()
}

#[test]
fn a_stack_that_fits_in_memory_takes_one_pass_and_no_scratch() {
    let result = run(&["solve", "problems/rechunk/fits-in-memory.yaml", "--json"]).json(0);
    assert_eq!((&result["status"], &result["verification"]["verdict"]), (&json!("optimal"), &json!("passed")));
    let counted =
        ["passes", "scratch_bytes", "bytes_read"].map(|name| number(&result["verification"]["metrics"][name]));
    assert_eq!(counted, [1.0, 0.0, 16e9]);
    assert!(number(&result["objective"]["value"]) < 1.5 * number(&result["baselines"]["floor"]), "{result:#}");
}

/// Only the plan is wanted here: the test of every example replays this case.
#[test]
fn forty_years_beat_two_stage_on_a_spinning_disk() {
    let result = run(&["solve", FORTY_YEARS, "--set", "machine=spinning-disk", "--max-events", "1", "--json"]).json(0);
    let metrics = &result["metrics"];
    assert!(number(&metrics["peak_memory_bytes"]) <= 500e6 && number(&metrics["passes"]) <= 3.0, "{result:#}");
    assert!(5.0 * number(&result["objective"]["value"]) < number(&result["baselines"]["two-stage"]), "{result:#}");
}

#[rstest]
#[case("chunks: [600, 8]", "the array has 3 axes, and this list has 2")]
#[case("chunks: [600, 0, 3]", "must be at least 1")]
#[case("chunks: [600, 8, 3]\noutput: out.npy", "a .npy output has no chunks")]
#[case("axes: [1, 0]", "must list each of the input's axes once, such as [2, 1, 0]")]
#[case("axes: [0, 1, 3]", "no axis 3: its axes are 0 to 2, or -3 to -1")]
#[case("axes: [0, 1, -4]", "no axis -4")]
#[case("axes: [0, 1, -9223372036854775808]", "no axis -9223372036854775808")]
#[case("axes: [2, 1, -1]", "axis 2 is listed twice")]
#[case("objective: memory", "time")]
fn a_bad_field_is_refused(#[case] field: &str, #[case] cause: &str) {
    pipe(format!("{TURN}{field}"), &["solve", "-"]).refused(cause);
}

#[rstest]
#[case("[]", "from 1 to 4 passes, not 0")]
#[case("[{block: [600, 800], buffers: 1}]", "a block has 3 sides")]
#[case("[{block: [600, 0, 30], buffers: 1}]", "at least 1 long")]
#[case("[{block: [600, 800, 30], buffers: 3}]", "must be 1 or 2")]
#[case("[{block: [600, 800, 30], buffers: 1, piece_bytes: 0}]", "must be at least 1")]
fn a_scheme_that_makes_no_sense_is_refused(#[case] passes: &str, #[case] cause: &str) {
    let folder = tempfile::tempdir().unwrap();
    let scheme = write(folder.path(), "scheme.yaml", format!("kind: rechunk\nscheme: {{passes: {passes}}}"));
    pipe(TURN, &["verify", "-", &scheme]).refused(cause);
}

#[test]
fn a_chunk_too_large_is_refused_before_any_work_with_the_cap_that_would_do() {
    let folder = tempfile::tempdir().unwrap();
    let values = (0..2048 * 1024).collect_vec();
    write_npy::<u64>(folder.path().join("in.npy"), &[2048, 1024], &values);
    let problem =
        write(folder.path(), "p.yaml", "kind: rechunk\ninput: in.npy\noutput: out.zarr\nchunks: [2048, 1000]");
    let under =
        |cap: u64| run_with_peak(outcore().args(["run", &problem, "--json", "--set", &format!("memory={cap}")]));

    let reason = under(24 << 20).0.json(1)["reasons"][0].take();
    assert!(reason["message"].as_str().unwrap().contains("one chunk of the output"), "{reason}");
    let least = reason["need"].as_u64().unwrap();
    assert_eq!(under(least - 1).0.json(1)["status"], "infeasible");
    assert_eq!(names_in(folder.path()), ["in.npy", "p.yaml"]);

    let (ending, peak) = under(least);
    assert!(ending.code == Some(0) && peak <= least, "{peak} of {least}: {ending:?}");
    assert!(read_zarr::<u64>(folder.path().join("out.zarr")).1 == values);
}

/// The two cases from bug reports, scaled down: 16 MB that fit the cap, and 91 MB that do not.
#[rstest]
#[case::the_stack_in_one_pass([100, 200, 200], [1, 200, 200], [100, 16, 16], false, 1)]
#[case::the_years_through_scratch([2170, 73, 144], [31, 73, 144], [2170, 10, 10], false, 2)]
#[case::compressed([2170, 73, 144], [31, 73, 144], [2170, 10, 10], true, 2)]
fn a_run_keeps_to_its_cap_and_its_plan(
    #[case] shape: [usize; 3],
    #[case] from: [usize; 3],
    #[case] to: [usize; 3],
    #[case] zstd: bool,
    #[case] passes: u64,
) {
    let [folder, scratch] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let values = (0..shape.iter().product::<usize>() as u32).collect_vec();
    write_zarr(folder.path().join("in.zarr"), &shape, &from, &values, zstd);
    let fields = format!("kind: rechunk\ninput: in.zarr\noutput: out.zarr\nchunks: {to:?}\nmemory: 48 MiB");
    let problem = write(folder.path(), "p.yaml", fields);
    let (ending, peak) = run_with_peak(outcore().args(["run", &problem, "--json", "--scratch"]).arg(scratch.path()));

    let result = ending.json(0);
    assert!(peak <= 48 << 20, "{peak}");
    assert_eq!(result["metrics"]["passes"], passes);
    for name in ["bytes_read", "bytes_written"].into_iter().filter(|_| !zstd) {
        assert_eq!(result["measured"][name], result["verification"]["metrics"][name]);
    }
    assert!(read_zarr::<u32>(folder.path().join("out.zarr")) == (shape.to_vec(), values));
    assert_eq!(names_in(folder.path()), ["in.zarr", "out.zarr", "p.yaml"]);
    assert_eq!(names_in(scratch.path()), [""; 0]);
}

#[test]
fn a_transpose_is_the_same_under_every_cap() {
    let folder = tempfile::tempdir().unwrap();
    let (rows, columns) = (1201, 1499);
    write_npy::<u32>(folder.path().join("in.npy"), &[rows, columns], &(0..(rows * columns) as u32).collect_vec());
    let expected =
        (0..columns).cartesian_product(0..rows).map(|(column, row)| (row * columns + column) as u32).collect_vec();
    let problem = write(folder.path(), "p.yaml", "kind: rechunk\ninput: in.npy\noutput: out.npy\naxes: [-1, 0]");

    let mut passes = Vec::new();
    for cap in ["memory=23 MiB", "memory=26 MiB", "memory=1 GiB"] {
        let result = run(&["run", &problem, "--force", "--json", "--set", cap]).json(0);
        assert!(read_npy::<u32>(folder.path().join("out.npy")) == (vec![columns, rows], expected.clone()), "{cap}");
        passes.push(number(&result["metrics"]["passes"]));
    }
    assert!(passes[0] > 1.0 && passes[2] == 1.0, "{passes:?}");
}

#[test]
fn a_corrupt_chunk_leaves_neither_output_nor_scratch() {
    let folder = tempfile::tempdir().unwrap();
    write_zarr::<u32>(folder.path().join("in.zarr"), &[40, 40], &[4, 40], &(0..1600).collect_vec(), false);
    fs::write(folder.path().join("in.zarr/c/7/0"), "short").unwrap();
    let problem = write(folder.path(), "p.yaml", "kind: rechunk\ninput: in.zarr\noutput: out.zarr\nchunks: [40, 4]");
    let passes = "[{block: [4, 40], buffers: 2}, {block: [40, 4], buffers: 2}]";
    let scheme = write(folder.path(), "s.yaml", format!("kind: rechunk\nscheme: {{passes: {passes}}}"));
    run(&["run", &problem, "--scheme", &scheme]).refused("c/7/0");
    assert_eq!(names_in(folder.path()), ["in.zarr", "p.yaml", "s.yaml"]);
}

#[test]
fn the_frontier_falls_from_the_least_cap_to_the_optimum() {
    let problem = format!("{TURN}chunks: [600, 8, 3]");
    let least =
        pipe(problem.clone(), &["solve", "-", "--set", "memory=1", "--json"]).json(1)["reasons"][0]["need"].take();
    let best = pipe(problem.clone(), &["solve", "-", "--json"]).json(0)["objective"]["value"].take();
    let frontier = pipe(problem, &["frontier", "-", "--points", "6", "--json"]).json(0);
    let points = frontier["points"].as_array().unwrap();
    assert_eq!((&points[0]["memory_bytes"], &points[points.len() - 1]["objective"]["value"]), (&least, &best));
    assert!(points.len() > 2 && points.iter().all(|point| point["verification"]["verdict"] == "passed"));
}

#[test]
fn the_report_draws_the_chunks_and_the_blocks() {
    let folder = tempfile::tempdir().unwrap();
    let report = folder.path().join("report.html");
    run(&["solve", "problems/rechunk/maps-to-series.yaml", "--json", "--report", report.to_str().unwrap()]).json(0);
    let page = fs::read_to_string(report).unwrap();
    for label in ["Input chunks", "24 × 360 a block", "Pass 2", "Output chunks", "8760 × 10 a block"] {
        assert!(page.contains(label), "{label}");
    }
}

#[test]
fn runs_equal_numpy() {
    arrays::python(tempfile::tempdir().unwrap().path(), include_str!("ecosystem/rechunk.py"));
}

#[rstest]
#[case("out.npy", "./out.npy")]
#[case("out.zarr", "out.zarr/zarr.json")]
fn a_report_never_lands_on_the_output(#[case] output: &str, #[case] report: &str) {
    let folder = tempfile::tempdir().unwrap();
    write_npy(folder.path().join("in.npy"), &[2], &[1u8, 2]);
    fs::write(folder.path().join("p.yaml"), format!("{{kind: rechunk, input: in.npy, output: {output}}}")).unwrap();
    let ending = common::finish(outcore().args(["run", "p.yaml", "--report", report]).current_dir(&folder));
    assert!(ending.code == Some(2) && ending.stderr.contains("the problem's `output`"), "{}", ending.stderr);
    assert_eq!(names_in(folder.path()), ["in.npy", "p.yaml"]);
}
