//! `matmul` from the command line: plans, refusals, and runs on real files.
#![cfg(feature = "arrays")]

#[path = "common/arrays.rs"]
mod arrays;
mod common;

use std::path::Path;

use arrays::{read_npy, read_zarr, run_with_peak, write_npy, write_zarr};
use common::{Ending, outcore, pipe, run, write};
use fastrand::Rng;
use itertools::{Itertools, iproduct};
use rstest::rstest;
use serde_json::{Value, json};

const SQUARE: &str = "problems/matmul/square.yaml";

fn described(shape: &[u64]) -> Value {
    json!({"shape": shape, "dtype": "float64"})
}

fn solve(left: Value, right: Value, memory: impl Into<Value>) -> Ending {
    let problem = json!({"kind": "matmul", "left": left, "right": right, "memory": memory.into()});
    pipe(problem.to_string(), &["solve", "-", "--json"])
}

fn verify(scheme: &str) -> Ending {
    let folder = tempfile::tempdir().unwrap();
    run(&["verify", SQUARE, &write(folder.path(), "scheme.yaml", format!("kind: matmul\nscheme: {scheme}")), "--json"])
}

/// Small whole numbers, whose sums are exact in any order.
fn whole_numbers(random: &mut Rng, count: usize) -> Vec<f32> {
    (0..count).map(|_| random.i8(-4..=4).into()).collect()
}

fn widened(values: &[f32]) -> Vec<f64> {
    values.iter().copied().map(f64::from).collect()
}

fn element(left: &[f32], right: &[f32], [_, inner, columns]: [usize; 3], row: usize, column: usize) -> f64 {
    (0..inner).map(|at| f64::from(left[row * inner + at] * right[at * columns + column])).sum()
}

/// Writes an operand in a random format and type, and returns its name and whether it is float64.
fn store(random: &mut Rng, folder: &Path, stem: &str, shape: [usize; 2], values: &[f32]) -> (String, bool) {
    let (chunked, double) = (random.bool(), random.bool());
    let name = format!("{stem}.{}", if chunked { "zarr" } else { "npy" });
    let (path, chunks) = (folder.join(&name), shape.map(|_| random.usize(3..=16)));
    match (chunked, double) {
        (true, true) => write_zarr(&path, &shape, &chunks, &widened(values), false),
        (true, false) => write_zarr(&path, &shape, &chunks, values, false),
        (false, true) => write_npy(&path, &shape, &widened(values)),
        (false, false) => write_npy(&path, &shape, values),
    }
    (name, double)
}

#[track_caller]
fn assert_moved_what_was_replayed(result: &Value) {
    for key in ["bytes_read", "bytes_written"] {
        assert_eq!(result["measured"][key], result["verification"]["metrics"][key], "{key} of {}", result["scheme"]);
    }
}

#[test]
fn the_plan_is_proved_replayed_and_set_beside_its_bounds() {
    let ending = run(&["solve", SQUARE, "--json"]);
    let result = ending.json(0);
    assert_eq!((&result["status"], &result["verification"]["verdict"]), (&json!("optimal"), &json!("passed")));
    let number = |pointer| result.pointer(pointer).and_then(Value::as_f64).unwrap();
    let time = number("/objective/value");
    assert!(number("/baselines/floor") < time && 10.0 * time < number("/baselines/paging"));
    assert_eq!(number("/metrics/io_lower_bound_bytes"), 3.0 * 8.0 * 8192.0 * 8192.0);
    assert!(run(&["solve", SQUARE]).stdout.contains("× the lower bound of 1.5 GiB"));

    let folder = tempfile::tempdir().unwrap();
    let verified = run(&["verify", SQUARE, &write(folder.path(), "scheme.json", ending.stdout), "--json"]).json(0);
    assert_eq!(verified["objective"]["value"], time);
}

#[test]
fn the_report_draws_the_blocks() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("report.html");
    assert_eq!(run(&["solve", SQUARE, "--report", page.to_str().unwrap()]).code, Some(0));
    let page = std::fs::read_to_string(page).unwrap();
    assert_eq!(page.matches("8192 × 8192 in all").count(), 3);
}

#[test]
fn more_memory_buys_time() {
    let frontier = run(&["frontier", SQUARE, "--points", "4", "--json"]).json(0);
    let times =
        frontier["points"].as_array().unwrap().iter().map(|point| point["objective"]["value"].as_f64().unwrap());
    assert_eq!(times.tuple_windows().filter(|(before, after)| after < before).count(), 3);
}

#[test]
fn a_petabyte_is_planned_and_its_replay_skipped() {
    let side = described(&[12_000_000; 2]);
    let result = solve(side.clone(), side, "1 GiB").json(0);
    assert_eq!((&result["status"], &result["verification"]["verdict"]), (&json!("optimal"), &json!("skipped")));
    assert_eq!(result["verification"]["events"], 0);
}

#[test]
fn too_little_memory_names_the_least_cap() {
    let chunked = json!({"shape": [8000, 8000], "dtype": "float64", "chunks": [4000, 4000]});
    let under = |cap: u64| solve(chunked.clone(), chunked.clone(), cap);
    let refusal = under(64 << 20).json(1);
    assert_eq!((&refusal["status"], &refusal["reasons"][0]["rule"]), (&json!("infeasible"), &json!("memory")));
    let least = refusal["reasons"][0]["need"].as_u64().unwrap();
    assert_eq!([under(least).code, under(least - 1).code], [Some(0), Some(1)]);
}

#[rstest]
#[case::mismatched(described(&[3, 4]), described(&[5, 6]), "`right` must have 4 rows")]
#[case::a_short_vector(described(&[3, 4]), described(&[3]), "`right` must have 4 elements; `transpose: left` would fit")]
#[case::right_transposed(described(&[3, 4]), described(&[5, 4]), "4 rows; `transpose: right` would fit")]
#[case::both_transposed(described(&[3, 4]), described(&[5, 3]), "4 rows; `transpose: both` would fit")]
#[case::either_transposed(described(&[3, 4]), described(&[3, 4]), "`transpose: left` or `transpose: right` would fit")]
#[case::no_right(described(&[3, 3]), Value::Null, "missing field `right`")]
#[case::a_stack(described(&[2, 3, 4]), described(&[4, 5]), "a matrix has 2 axes, and this has 3")]
#[case::complex(described(&[3, 4]), json!({"shape": [4, 5], "dtype": "complex128"}), "a product takes real numbers")]
#[case::too_much_work(described(&[1 << 25; 2]), described(&[1 << 25; 2]), "past the limit of 2^72")]
#[case::too_large_an_output(described(&[1 << 40, 0]), described(&[0, 1 << 40]), "past the limit of 4 EiB")]
fn a_product_that_makes_no_sense_is_refused(#[case] left: Value, #[case] right: Value, #[case] cause: &str) {
    solve(left, right, "1 GiB").refused(cause);
}

#[rstest]
#[case("{block: {rows: 0, inner: 1, columns: 1}, order: [rows, columns, inner], buffers: 1}", "at least 1 long")]
#[case("{block: {rows: 1, inner: 1, columns: 1}, order: [rows, rows, inner], buffers: 1}", "name each of rows")]
#[case("{block: {rows: 1, inner: 1, columns: 1}, order: [rows, columns, inner], buffers: 3}", "must be 1 or 2")]
#[case(
    "{block: {rows: 1, inner: 1, columns: 1}, order: [rows, columns, inner], buffers: 1, symmetric: true}",
    "not of one array and its own transpose"
)]
fn a_scheme_that_makes_no_sense_is_refused(#[case] scheme: &str, #[case] cause: &str) {
    verify(scheme).refused(cause);
}

#[test]
fn extreme_blocks_are_rejected_or_skipped() {
    let cubes = |side: u64| {
        verify(&format!(
            "{{block: {{rows: {side}, inner: {side}, columns: {side}}}, order: [rows, inner, columns], buffers: 2}}"
        ))
    };
    assert_eq!(cubes(u64::MAX).json(1)["verification"]["violations"][0]["rule"], "memory");
    assert_eq!(cubes(1).json(3)["verification"]["verdict"], "skipped");
}

#[test]
fn any_scheme_gives_the_product_and_moves_what_was_replayed() {
    let mut random = Rng::with_seed(1);
    for case in 0..60 {
        let folder = tempfile::tempdir().unwrap();
        let shape @ [rows, inner, columns] =
            [(); 3].map(|()| if random.u8(..12) == 0 { 0 } else { random.usize(1..=30) });
        let (left, right) = (whole_numbers(&mut random, rows * inner), whole_numbers(&mut random, inner * columns));
        let (left_name, left_double) = store(&mut random, folder.path(), "left", [rows, inner], &left);
        let (right_name, right_double) = store(&mut random, folder.path(), "right", [inner, columns], &right);
        let chunks = random.bool().then(|| [(); 2].map(|()| random.usize(3..=8)));
        let output = folder.path().join(if chunks.is_some() { "out.zarr" } else { "out.npy" });
        let problem = json!({
            "kind": "matmul", "left": left_name, "right": right_name, "output": output, "chunks": chunks, "memory": "64 MiB"
        });

        let [down, across] = chunks.unwrap_or([3, 5]).map(|chunk| chunk * random.usize(1..=4));
        let mut order = ["rows", "inner", "columns"];
        random.shuffle(&mut order);
        let block = json!({"rows": down, "inner": random.usize(4..=16), "columns": across});
        let scheme = json!({"kind": "matmul", "scheme": {"block": block, "order": order, "buffers": random.u8(1..=2)}});
        let mut command = outcore();
        command.args(["run", &write(folder.path(), "problem.json", problem.to_string()), "--json"]);
        if case % 4 > 0 {
            command.args(["--scheme", &write(folder.path(), "scheme.json", scheme.to_string())]);
        }
        let result = common::finish(&mut command).json(0);

        let single = |(shape, values): (_, Vec<f32>)| (shape, widened(&values));
        let found = match (chunks.is_some(), left_double || right_double) {
            (true, true) => read_zarr(&output),
            (true, false) => single(read_zarr(&output)),
            (false, true) => read_npy(&output),
            (false, false) => single(read_npy(&output)),
        };
        let expected = iproduct!(0..rows, 0..columns).map(|(row, column)| element(&left, &right, shape, row, column));
        assert_eq!(found, (vec![rows, columns], expected.collect()), "{problem} {scheme}");
        // From `.npy` files alone, a Zarr output is compressed.
        if chunks.is_none() || left_name.ends_with("zarr") || right_name.ends_with("zarr") {
            assert_moved_what_was_replayed(&result);
        }
    }
}

#[rstest]
#[case::square([1800, 1800, 1800])]
#[case::a_long_inner_axis([24, 300_000, 24])]
#[case::a_short_inner_axis([3000, 3, 3000])]
fn a_product_larger_than_the_cap_stays_under_it(#[case] shape: [usize; 3]) {
    let (mut random, folder, [rows, inner, columns]) = (Rng::with_seed(2), tempfile::tempdir().unwrap(), shape);
    let (left, right) = (whole_numbers(&mut random, rows * inner), whole_numbers(&mut random, inner * columns));
    write_npy(folder.path().join("left.npy"), &[rows, inner], &widened(&left));
    write_npy(folder.path().join("right.npy"), &[inner, columns], &right);
    let problem = "{kind: matmul, left: left.npy, right: right.npy, output: out.npy, memory: 48 MiB}";
    let (ending, peak) =
        run_with_peak(outcore().args(["run", &write(folder.path(), "problem.yaml", problem), "--json"]));
    let result = ending.json(0);
    assert!(peak <= result["metrics"]["peak_memory_bytes"].as_u64().unwrap().min(48 << 20), "{peak} bytes: {result}");
    assert_moved_what_was_replayed(&result);

    let (_, found) = read_npy::<f64>(&folder.path().join("out.npy"));
    for (row, column) in (0..rows).map(|row| (row, random.usize(..columns))) {
        assert_eq!(found[row * columns + column], element(&left, &right, shape, row, column));
    }
}

#[test]
fn the_gram_matrix_of_bytes_larger_than_the_cap_reads_them_once() {
    let (folder, [rows, columns]) = (tempfile::tempdir().unwrap(), [300_000, 200]);
    let mut random = Rng::with_seed(3);
    let pattern = (0..1000 * columns).map(|_| random.i8(-4..=4)).collect_vec();
    std::fs::write(folder.path().join("x.bin"), bytemuck::cast_slice::<i8, u8>(&pattern).repeat(rows / 1000)).unwrap();
    let x = json!({"path": "x.bin", "shape": [rows, columns], "dtype": "int8"});
    let problem =
        json!({"kind": "matmul", "left": x, "right": x, "transpose": "left", "output": "out.npy", "memory": "32 MiB"});
    let (ending, peak) =
        run_with_peak(outcore().args(["run", &write(folder.path(), "problem.json", problem.to_string()), "--json"]));
    let result = ending.json(0);
    assert_eq!(result["measured"]["bytes_read"], rows * columns);

    let (_, found) = read_npy::<f32>(&folder.path().join("out.npy"));
    for (row, column) in (0..columns).map(|row| (row, random.usize(..columns))) {
        let sum: f32 = pattern.chunks(columns).map(|line| f32::from(line[row] * line[column])).sum();
        assert_eq!(found[row * columns + column], sum * (rows / 1000) as f32);
    }
    assert!(peak <= 32 << 20, "{peak} bytes: {result}");
}

#[test]
fn runs_equal_numpy() {
    let folder = tempfile::tempdir().unwrap();
    arrays::python(folder.path(), include_str!("ecosystem/matmul.py"));
}
