//! `outcore calibrate`, on this machine's own disk.
#![cfg(feature = "arrays")]

mod common;

use common::{run, write};

#[test]
fn the_measured_machine_is_one_that_problems_can_use() {
    let (disk, files) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let machine = files.path().join("machine.yaml");
    let figures =
        run(&["calibrate", disk.path().to_str().unwrap(), "--out", machine.to_str().unwrap(), "--json"]).json(0);
    assert_eq!(disk.path().read_dir().unwrap().count(), 0, "the test files are gone");
    assert_eq!(figures["cores"], std::thread::available_parallelism().unwrap().get());
    let released = ["version", "disk/read", "disk/write", "disk/request", "disk/file"];
    for key in released.into_iter().chain(["core/stencil", "core/matmul", "core/copy", "core/decode", "core/encode"]) {
        assert!(figures.pointer(&format!("/{key}")).is_some_and(|figure| figure.is_number()), "{key} in {figures}");
    }

    let problem = "{kind: stencil, machine: machine.yaml, memory: 256 MiB, kernel: {mean: {size: 3}}, \
        input: {shape: [16384, 16384], dtype: float64}}";
    let result = run(&["solve", &write(files.path(), "problem.yaml", problem), "--json"]).json(0);
    let transfer = |way: &str| 2f64.powi(31) / figures["disk"][way].as_f64().unwrap();
    let (floor, transfers) = (result["baselines"]["floor"].as_f64().unwrap(), transfer("read") + transfer("write"));
    let requests = 512.0 * figures["disk"]["request"].as_f64().unwrap();
    assert!((floor / (transfers + requests) - 1.0).abs() < 1e-6, "{floor} s from {figures}");

    let strip = "{kind: padding, machine: machine.yaml, shape: [64, 64], dtype: int8, arrays: {a: {keep: [2, 2]}}}";
    let padded = run(&["solve", &write(files.path(), "strip.yaml", strip)]);
    match figures["cache"]["ways"].as_u64() {
        Some(ways) => assert!(padded.stdout.contains(&format!("the fullest set 1 of {ways}")), "{padded:?}"),
        None => padded.refused("cores"),
    }
}

#[test]
fn a_missing_folder_is_refused() {
    run(&["calibrate", "no-such-folder"]).refused("no-such-folder: there is no such folder");
}
