//! `halo` from the command line: the cases from bug reports, refusals, scaling and the frontier.

mod common;

use common::{Ending, pipe, run};
use rstest::rstest;
use serde_json::{Value, json};

const WEATHER: &str = "problems/halo/weather.yaml";
const SQUARE: &str = "problems/halo/periodic-square.yaml";
const LONG_BOX: &str = "problems/halo/long-box.yaml";
const SLOW: &str = "problems/halo/slow-network.yaml";
const NODES: &str = "problems/halo/shared-nodes.yaml";

fn solve(problem: &str, overrides: &[&str]) -> Ending {
    let flags = overrides.iter().flat_map(|assignment| ["--set", assignment]);
    run(&["solve", problem, "--json"].into_iter().chain(flags).collect::<Vec<_>>())
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[rstest]
#[case(SQUARE, "ranks=72", json!([8, 9]))]
#[case(SQUARE, "ranks=25", json!([5, 5]))]
#[case(SQUARE, "ranks=361", json!([19, 19]))]
#[case(LONG_BOX, "ranks=3", json!([1, 1, 3]))]
#[case(LONG_BOX, "ranks=9", json!([1, 1, 9]))]
fn the_cases_from_bug_reports(
    #[case] problem: &str,
    #[case] ranks: &str,
    #[case] grid: Value,
    #[values("stencil=star", "stencil=box")] stencil: &str,
) {
    let result = solve(problem, &[ranks, stencil]).json(0);
    assert_eq!(result["scheme"]["grid"], grid);
    assert_eq!([&result["status"], &result["verification"]["verdict"]], ["optimal", "passed"]);
}

#[rstest]
#[case("ranks=1e6", 1000)]
#[case("ranks=4294967296", 65536)]
fn a_million_ranks_and_more_are_planned_without_a_replay(#[case] ranks: &str, #[case] side: u64) {
    let flags = ["--set", "shape=[65536000, 65536000]", "--set", "memory=1 TiB", "--set", ranks, "--max-events", "1e6"];
    let result = run(&[&["solve", SQUARE, "--json"], &flags[..]].concat()).json(0);
    assert_eq!(result["scheme"]["grid"], json!([side, side]));
    assert_eq!([&result["status"], &result["verification"]["verdict"]], ["optimal", "skipped"]);
    assert_eq!(result["verification"]["events"], 0);
}

#[rstest]
#[case::too_many("ranks=1e9", 7200 * 7200)]
#[case::a_prime("ranks=7207", 7206)]
#[case::a_large_prime("ranks=4294967291", 7200 * 7200)]
fn ranks_that_the_domain_cannot_take_are_infeasible(#[case] ranks: &str, #[case] nearest: u64) {
    let result = solve(SQUARE, &[ranks]).json(1);
    assert_eq!([&result["status"], &result["reasons"][0]["rule"]], ["infeasible", "thin-block"]);
    assert_eq!(result["reasons"][0]["need"], nearest);
    assert_eq!(solve(SQUARE, &[&format!("ranks={nearest}")]).json(0)["status"], "optimal");
}

#[rstest]
#[case("ranks=0", "ranks: must be at least 1")]
#[case("ranks=1e10", "past the limit of 4294967296")]
#[case("shape=[]", "expected 1 to 4 axes, found 0")]
#[case("shape=[2, 2, 2, 2, 2]", "expected 1 to 4 axes, found 5")]
#[case("shape=[0, 5]", "must be at least 1")]
#[case("shape=[1e10, 1e10]", "past the limit of 2^60 points")]
#[case("depth=0", "must be at least 1 on some axis")]
#[case("depth=[1, 1, 1]", "a list of 2")]
#[case("periodic=[true]", "a list of 2")]
#[case("variables=0", "must be at least 1")]
#[case("point_time=0", "must be at least 1 ps")]
#[case("point_time=1e9 s", "past the limit of 1e12 s")]
#[case("memory=0", "must be at least 1 byte")]
#[case("scaling=[]", "expected 1 to 64 rank counts")]
#[case("scaling=[1, 0]", "must be at least 1")]
#[case("scaling=[1e9]", "grown 1000000000 times")]
#[case("machine.network.bandwidth=0", "a rate must be from 1 B/s")]
#[case("ranks_per_node=16", "72 ranks do not fill nodes of 16; the nearest counts that do are 64 and 80")]
#[case("ranks_per_node=5000", "past the limit of 4096")]
#[case("whole=[2]", "there is no axis 2")]
#[case("whole=[0, 0]", "axis 0 is listed twice")]
#[case("dtype=float", "is not one of bool, int8")]
#[case("dtype=[]", "one for each variable")]
fn bad_input_is_refused(#[case] assignment: &str, #[case] cause: &str) {
    solve(SQUARE, &[assignment]).refused(cause);
}

#[test]
fn ranks_share_their_nodes_memory_and_get_an_order() {
    let result = solve(NODES, &[]).json(0);
    assert_eq!(result["scheme"]["grid"][2], 1);
    assert_eq!(result["rank_order"].as_array().unwrap().len(), 12);
    let limit = |overrides: &[&str]| solve(NODES, overrides).json(1)["reasons"][0]["limit"].take();
    assert_eq!([limit(&["machine.memory=4800"]), limit(&["memory=4800"])], [100, 4800]);

    solve(NODES, &["scaling=[48, 50]"]).refused("scaling.1: 50 ranks do not fill nodes of 48");
    let table = solve(NODES, &["scaling=[4, 576]"]).json(0)["scaling"].take();
    assert_eq!([&table[0]["node_grid"], &table[1]["node_grid"]], [&table[0]["grid"], &result["scheme"]["node_grid"]]);
    pipe("{kind: halo, scheme: {grid: [24, 24, 1]}}", &["verify", NODES, "-"]).refused("`node_grid` is missing");
}

#[test]
fn a_long_rank_order_is_cut_short_in_the_text_alone() {
    let text = run(&["solve", NODES, "--set", "ranks_per_node=2"]).stdout;
    assert!(text.contains("224 more in the JSON result"), "{text}");
    assert_eq!(solve(NODES, &["ranks_per_node=2"]).json(0)["rank_order"][287]["node"], 287);
}

#[rstest]
fn a_result_verifies_with_the_same_value(#[values(WEATHER, NODES)] problem: &str) {
    let solved = solve(problem, &[]);
    let verified = pipe(solved.stdout.clone(), &["verify", problem, "-", "--json"]).json(0);
    assert_eq!(verified["verification"]["metrics"], solved.json(0)["metrics"]);
}

#[test]
fn a_written_scheme_is_scored_rejected_or_refused() {
    let verify = |scheme| pipe(format!("{{kind: halo, scheme: {scheme}}}"), &["verify", SQUARE, "-", "--json"]);
    // Faces of 600 and 1200 points, twice each, then 720,000 points.
    assert_eq!(verify("{grid: [6, 12]}").json(0)["objective"]["value"], 295.204e-6);
    assert_eq!(verify("{grid: [0, 12]}").json(1)["verification"]["violations"][0]["rule"], "grid");
    verify("{grid: [72]}").refused("expected 2 counts");
    verify("{grid: [6, 12], steps_per_exchange: 0}").refused("must be at least 1");
}

#[test]
fn each_scaling_row_is_the_optimum_at_its_rank_count() {
    let table = solve(SLOW, &["scaling=[1, 16, 1009]"]).json(0)["scaling"].take();
    let speedup = |overrides: &[&str]| solve(SLOW, overrides).json(0)["metrics"]["speedup"].take();
    assert_eq!((&table[0]["strong_speedup"], &table[0]["serial_fraction"]), (&json!(1), &Value::Null));
    assert_eq!(table[1]["strong_speedup"], speedup(&["ranks=16"]));
    assert_eq!(table[1]["scaled_speedup"], speedup(&["ranks=16", "shape=[16000, 1000]"]));
    let serial = number(&table[1]["serial_fraction"]);
    assert!((1.0 / (serial + (1.0 - serial) / 16.0) - number(&table[1]["strong_speedup"])).abs() < 1e-9);
    // A prime past both sides fits only the grown domain.
    assert!(table[2]["strong_speedup"].is_null() && table[2]["scaled_speedup"].is_number());
}

#[test]
fn the_frontier_runs_from_the_least_memory_to_the_optimum() {
    let frontier = run(&["frontier", SLOW, "--json"]).json(0);
    let points = frontier["points"].as_array().unwrap();
    assert!(points.len() > 3);
    assert_eq!(points[0]["memory_bytes"], solve(SLOW, &["memory=1"]).json(1)["reasons"][0]["need"]);
    assert_eq!(points[points.len() - 1]["scheme"], solve(SLOW, &[]).json(0)["scheme"]);
}

#[test]
fn the_report_has_the_grid_and_the_curves_and_the_trace_has_messages() {
    let folder = tempfile::tempdir().unwrap();
    let [report, trace] = ["report.html", "trace.json"].map(|name| folder.path().join(name).display().to_string());
    assert_eq!(run(&["solve", WEATHER, "--report", &report, "--trace", &trace]).code, Some(0));
    let [report, trace] = [report, trace].map(|path| std::fs::read_to_string(path).unwrap());
    assert!(report.contains("The grid of") && report.contains("Speed-up over one rank"));
    assert!(trace.contains("rank 71") && trace.contains("low side of axis 0"));
}

#[test]
fn the_report_and_the_trace_show_the_nodes() {
    let folder = tempfile::tempdir().unwrap();
    let [report, trace] = ["report.html", "trace.json"].map(|name| folder.path().join(name).display().to_string());
    assert_eq!(run(&["solve", NODES, "--report", &report, "--trace", &trace]).code, Some(0));
    let [report, trace] = [report, trace].map(|path| std::fs::read_to_string(path).unwrap());
    assert!(report.contains("The nodes, in a grid of") && report.contains("Rank order"));
    assert!(trace.contains("node 0 network") && trace.contains("rank 0 link"));
}
