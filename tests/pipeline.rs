//! `pipeline`, as a user meets it.

mod common;

use std::fs;

use common::{pipe, run};
use itertools::Itertools;
use rstest::rstest;
use serde_json::json;

const CAMERA: &str = "problems/pipeline/bursty-camera.yaml";
const RADAR: &str = "problems/pipeline/radar.yaml";

#[rstest]
#[case(CAMERA, "local")]
#[case(RADAR, "distributed")]
fn what_solve_writes_verify_accepts(#[case] problem: &str, #[case] mode: &str) {
    let solved = run(&["solve", problem, "--json"]);
    let result = solved.json(0);
    assert_eq!((&result["status"], &result["scheme"]["mode"]), (&json!("optimal"), &json!(mode)));
    let verified = pipe(solved.stdout, &["verify", problem, "-", "--json"]).json(0);
    assert_eq!(verified["objective"]["value"], result["scheme"]["nodes"]);
    assert_eq!(verified["verification"]["metrics"], result["metrics"]);
}

#[test]
fn the_mean_load_is_not_enough_for_the_camera() {
    let result = run(&["solve", CAMERA, "--json"]).json(0);
    // 580 ms of work arrive every 200 ms.
    assert_eq!(result["baselines"], json!({"mean-load": 3}));
    assert_eq!(result["mean_load"][0]["loses_data"], true);
    let shown = run(&["solve", CAMERA]).stdout;
    assert!(shown.contains("mean-load: 3 nodes, but with two buffers in every pool it loses data"), "{shown}");

    let doubled =
        "{kind: pipeline, scheme: {mode: local, nodes: 3, buffers: {input: 2, node_in: 2, node_out: 2, output: 2}}}";
    let verified = pipe(doubled, &["verify", CAMERA, "-", "--json"]).json(1);
    assert_eq!(verified["verification"]["violations"][0]["rule"], "data-loss");
}

#[test]
fn each_node_has_its_busy_share() {
    let stream = "{kind: pipeline, input: {size: 1 KiB, every: 10 ms}, output: {size: 1}, mode: local, \
                  stages: [{cycle: [10 ms, 36 ms]}], max_nodes: 3}";
    let result = pipe(stream, &["solve", "-", "--json"]).json(0);
    assert_eq!(result["busy"], json!([{"first_node": 0, "last_node": 2, "step": 1, "busy_share": 23.0 / 30.0}]));
    let result = pipe(stream, &["solve", "-", "--json", "--set", "stages.0.cycle.1=16 ms"]).json(0);
    let shares = result["busy"].as_array().unwrap().iter().map(|row| row["busy_share"].as_f64().unwrap());
    assert_eq!(shares.collect_vec(), [0.5, 0.8]);
}

#[test]
fn a_load_that_nothing_carries_names_a_rate_that_works() {
    let solve = |every: &str, code| {
        let every = format!("input.every={every}");
        run(&["solve", RADAR, "--json", "--set", "max_delay=1 s", "--set", "mode=local", "--set", &every]).json(code)
    };
    let reason = &solve("5 ms", 1)["reasons"][0];
    let (cause, shortest) = reason["message"].as_str().unwrap().rsplit_once(" is ").unwrap();
    assert!(cause.contains("the input node cannot send units as fast as they arrive"), "{cause}");
    assert_eq!(solve(shortest, 0)["status"], "optimal");
    assert_eq!(solve(&reason["need"].to_string(), 0)["status"], "optimal");
}

#[test]
fn more_memory_buys_fewer_nodes() {
    let frontier = run(&["frontier", CAMERA, "--json", "--set", "max_nodes=32"]).json(0);
    let points = frontier["points"].as_array().unwrap();
    assert!(points.len() > 1 && points.iter().all(|point| point["verification"]["verdict"] == "passed"));
    let less = format!("memory={}", points[0]["memory_bytes"].as_u64().unwrap() - 1);
    run(&["solve", CAMERA, "--json", "--set", "max_nodes=32", "--set", &less]).json(1);
}

#[test]
fn the_report_shows_the_buffer_levels_and_the_nodes() {
    let folder = tempfile::tempdir().unwrap();
    let [report, trace] = ["report.html", "trace.json"].map(|name| folder.path().join(name).display().to_string());
    run(&["solve", RADAR, "--json", "--report", &report, "--trace", &trace]).json(0);
    for text in [report, trace].map(|path| fs::read_to_string(path).unwrap()) {
        assert!(["turn, all nodes", "node 1", "unit 0, stage 1"].iter().all(|part| text.contains(part)));
    }
}

#[rstest]
#[case("input.every=0 ms", "input.every: units cannot all arrive at once")]
#[case("input.every={cycle: [0, 0.1 ps]}", "input.every: units cannot all arrive at once")]
#[case("input.every={cycle: []}", "input.every.cycle: a cycle needs at least one time")]
#[case("input.every=[1 ms, 2 ms]", "input.every: a list is not allowed here")]
#[case("input.size=0", "input.size: a unit is at least 1 byte")]
#[case("machine.network.bandwidth=0", "a rate must be from 1 B/s")]
#[case("machine.network.bandwidth=1", "input.size: sending it over this network is past the limit")]
#[case("stages=[]", "stages: a pipeline has 1 to 64 stages")]
#[case("stages=[1e7 s]", "stages.0: this time is past the limit")]
#[case("max_nodes=0", "max_nodes: must be at least 1")]
#[case("objective=time", "nodes")]
fn bad_input_names_its_cause(#[case] assignment: &str, #[case] cause: &str) {
    run(&["solve", CAMERA, "--set", assignment]).refused(cause);
}

#[test]
fn a_long_combined_period_is_refused() {
    let stages = [37, 41].map(|length| format!("{{cycle: [{}]}}", vec!["1 ms"; length].join(", "))).join(", ");
    run(&["solve", CAMERA, "--set", &format!("stages=[{stages}]")]).refused("12136 units, past the limit of 10000");
}

#[rstest]
#[case("mode: local, nodes: 0", "scheme.nodes: must be at least 1")]
#[case("mode: distributed, nodes: 4", "scheme.mode")]
fn a_scheme_that_makes_no_sense_is_bad_input(#[case] fields: &str, #[case] cause: &str) {
    let scheme =
        format!("{{kind: pipeline, scheme: {{{fields}, buffers: {{input: 1, node_in: 1, node_out: 1, output: 1}}}}}}");
    pipe(scheme, &["verify", CAMERA, "-"]).refused(cause);
}
