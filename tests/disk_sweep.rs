//! The 1969 report's tables, and the frontier, from the command line.

mod common;

use common::{pipe, run};
use rstest::rstest;
use serde_json::json;

const EXAMPLE: &str = "problems/disk-sweep/shallow-water.yaml";

#[test]
fn the_survey_is_the_reports_table_4() {
    let published = [
        "20 × 20 0",
        "28 × 32 270 5.21–59.43 55, 100, 100",
        "30 × 40 154 5.83–44.00 48, 99, 100",
        "35 × 35 27 6.00–48.00 41, 100, 100",
        "47 × 47 89 5.16–28.37 35, 85, 100",
        "45 × 55 405 5.10–24.44 29, 79, 97",
        "55 × 65 497 5.09–17.09 23, 73, 94",
        "60 × 70 400 5.11–14.00 36, 94, 100",
        "90 × 70 507 5.10–11.91 33, 88, 98",
        "60 × 110 675 5.08–12.27 29, 78, 96",
        "90 × 110 567 5.07–11.02 33, 83, 95",
    ];
    let shown = run(&["disk-sweep", "survey"]).stdout;
    assert!(shown.contains("400, 800, 1200 quadrant words"));
    let rows = shown.lines().skip(1).map(|line| {
        let mut cells: Vec<_> = line.split_whitespace().collect();
        let collisions: u32 = cells.pop().unwrap().parse().unwrap();
        (cells.join(" "), collisions)
    });
    let (rows, collisions): (Vec<_>, Vec<_>) = rows.unzip();
    assert_eq!(rows, published);
    assert_eq!(collisions.iter().sum::<u32>(), 42);
}

#[test]
fn the_survey_takes_any_meshes() {
    let meshes =
        run(&["disk-sweep", "survey", "--tiles", "110x90", "--tiles", "1x1", "--json"]).json(0)["meshes"].take();
    assert_eq!((&meshes[0]["tiles"], &meshes[0]["solutions"]), (&json!([110, 90]), &json!(567)));
    assert_eq!(meshes[0]["memory_percent"]["400"].as_f64().map(f64::round), Some(33.0));
    assert_eq!((&meshes[1]["solutions"], &meshes[1]["real_period"]), (&json!(0), &json!(null)));
}

#[rstest]
#[case("5", json!({"normal": {"5": [1, 5, 6, 10]}, "transposed": {"5": [1, 5, 6]}}))]
#[case::the_reports_fault("4", json!({"normal": {"5": [1, 5, 6]}, "transposed": {"5": [1, 5, 6]}}))]
fn the_table_depends_on_the_group_size(#[case] group_edges: &str, #[case] expected: serde_json::Value) {
    assert_eq!(
        run(&["disk-sweep", "table", "--periods", "5", "--group-edges", group_edges, "--json"]).json(0),
        expected
    );
}

#[rstest]
#[case(&["table", "--periods", "13-5"], "rising range")]
#[case(&["table", "--periods", "5-4000000000"], "within 5-1024")]
#[case(&["table", "--group-edges", "3"], "3 is not in 4")]
#[case(&["survey", "--tiles", "90"], "such as 90x110")]
#[case(&["survey", "--tiles", "0x9"], "from 1 to")]
fn bad_flags_are_refused(#[case] args: &[&str], #[case] cause: &str) {
    run(&[&["disk-sweep"], args].concat()).refused(cause);
}

#[test]
fn the_frontier_runs_from_the_least_memory_to_the_best_time() {
    let frontier = run(&["frontier", EXAMPLE, "--set", "memory=1 KiB", "--json"]).json(0);
    let points = frontier["points"].as_array().unwrap();
    assert_eq!((&frontier["exact"], &points[0]["memory_bytes"]), (&json!(true), &json!(70144)));
    assert!(points.iter().all(|point| point["verification"]["verdict"] == "passed"));
    let unlimited = run(&["solve", EXAMPLE, "--engine", "search", "--set", "memory=1 TiB", "--json"]).json(0);
    assert_eq!(points.last().unwrap()["objective"], unlimited["objective"]);
}

#[test]
fn a_frontier_with_no_points_says_why() {
    let problem =
        "{kind: disk-sweep, shape: [720, 880], variables: 8, depth: 3, kernel_time: 6, machine: {disk: {tracks: 9}}}";
    assert_eq!(pipe(problem, &["frontier", "-", "--json"]).json(1)["reasons"][0]["rule"], "disk-capacity");
}

#[rstest]
#[case::slots_overfill_the_track("slot_segments: 58", "kernel_time=6", "track-fit")]
#[case::the_kernel_is_too_slow("slot_segments: 52", "kernel_time=7.2", "kernel-overrun")]
fn a_timetable_that_cannot_be_kept_has_no_time(#[case] slot: &str, #[case] kernel: &str, #[case] rule: &str) {
    let scheme = format!(
        "{{kind: disk-sweep, scheme: {{period_slots: 6, joined_tracks: 1, group_edges: 4, block_tiles: [5, 5], {slot}}}}}"
    );
    let result = pipe(scheme.clone(), &["verify", EXAMPLE, "-", "--set", kernel, "--json"]).json(1);
    assert_eq!(result["verification"]["violations"][0]["rule"], rule);
    let metrics: Vec<_> = result["verification"]["metrics"].as_object().unwrap().keys().collect();
    assert_eq!(metrics, ["real_period", "match", "peak_memory_bytes", "tracks"]);
    let shown = pipe(scheme, &["verify", EXAMPLE, "-", "--set", kernel]).stdout;
    assert!(!shown.contains('%') && shown.contains("28 of 48 tracks"), "{shown}");
}

#[test]
fn a_lone_line_of_many_groups_has_no_negative_latency() {
    let scheme = "{kind: disk-sweep, scheme: {period_slots: 5, joined_tracks: 1, group_edges: 4, slot_segments: 63, \
                  block_tiles: [1, 1]}}";
    let result = pipe(scheme, &["verify", EXAMPLE, "-", "--set", "shape=[8, 880]", "--json"]).json(0);
    assert_eq!(result["verification"]["metrics"]["latency_line_change"], 0);
}

#[test]
fn the_report_labels_its_shares_and_keeps_its_notes_under_the_replay() {
    let folder = tempfile::tempdir().unwrap();
    let report = folder.path().join("report.html");
    run(&["solve", EXAMPLE, "--json", "--report", report.to_str().unwrap()]).json(0);
    let page = std::fs::read_to_string(report).unwrap();
    assert!(page.contains("busy 87.2% of the time") && page.contains("91.1% of slots") && !page.contains("% in use"));
    assert!(page.find("passed: ").unwrap() < page.find("tracks: 28 counted").unwrap());
}

/// The result of `verify` for one line of `survey --list`.
fn verify_listed(line: &str, kernel_time: &str) -> serde_json::Value {
    let flags = line.split('#').nth(1).unwrap().split_whitespace();
    let args: Vec<_> = ["verify", EXAMPLE, "-", "--json", "--set", kernel_time].into_iter().chain(flags).collect();
    serde_json::from_str(&pipe(line, &args).stdout).unwrap()
}

#[test]
fn a_listed_collision_can_be_replayed() {
    let listed = run(&["disk-sweep", "survey", "--list"]).stdout;
    assert_eq!(listed.lines().count(), 3591);
    let colliding: Vec<_> = listed.lines().filter(|line| line.ends_with("collides")).collect();
    assert_eq!(colliding.len(), 42);
    let collides = |line: &&&str| {
        let result = verify_listed(line, "kernel_time=1");
        result["verification"]["violations"].as_array().unwrap().iter().any(|broken| broken["rule"] == "collision")
    };
    assert_eq!(colliding.iter().filter(collides).count(), 42);
}

#[test]
fn the_list_gives_the_manuals_best_of_1969() {
    let listed = run(&["disk-sweep", "survey", "--tiles", "30x40", "--list"]).stdout;
    let results =
        listed.lines().filter(|line| line.contains("variables=8")).map(|line| verify_listed(line, "kernel_time=10"));
    let shares = results
        .filter(|result| result["status"] == "feasible")
        .map(|result| result["verification"]["metrics"]["busy_share"].as_f64().unwrap());
    assert_eq!(format!("{:.3}", shares.fold(0.0, f64::max)), "0.802");
    let solutions = run(&["disk-sweep", "survey", "--tiles", "30x40", "--list", "--json"]).json(0)["solutions"].take();
    assert_eq!((solutions.as_array().unwrap().len(), &solutions[0]["shape"]), (154, &json!([240, 320])));
}
