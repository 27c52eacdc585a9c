//! `export --lp`: outside solvers read the file, and reach the optimum that `solve` reports.

mod common;

use std::{fs, path::Path, process::Command};

use rstest::rstest;
use tempfile::tempdir;

const SHALLOW_WATER: &str = "shape: [720, 880]\nvariables: 8\ndepth: 3\nkernel_time: 6";
const SMALLER: &str = "shape: [480, 560]\nvariables: 5\ndepth: 2\nkernel_time: 7.5";
const ODD_MACHINE: &str = "shape: [131, 97]\nvariables: 3\ndepth: 2\nkernel_time: 5.25\nmax_latency: 0.4\n\
    search: {period_slots: [5, 8], joined_tracks: [1, 3], group_edges: [4, 9]}\n\
    machine: {tile: 3, word: 4 B, disk: {segment_words: 50, track_segments: 601, switch_segments: 1, tracks: 60}}";
/// Here the time and its lower bound differ by whole numbers, so their difference is rounding error.
const CANCELLING: &str = "shape: [55, 20]\nvariables: 10\ndepth: 1\nkernel_time: 5\nmemory: 189840\n\
    search: {period_slots: [7, 11], joined_tracks: [1, 5], group_edges: [5, 8]}\n\
    machine: {tile: 5, disk: {segment_words: 175, track_segments: 678, tracks: 64}}";

/// Writes the problem and its program into `folder`, and returns the problem's path.
fn export(folder: &Path, fields: &str) -> String {
    let problem = common::write(folder, "problem.yaml", format!("kind: disk-sweep\n{fields}"));
    let ending = common::finish(common::outcore().args(["export", &problem, "--lp"]).arg(folder.join("program.lp")));
    assert_eq!(ending.code, Some(0), "{ending:#?}");
    problem
}

/// The optimum of the program in `folder`, or `None` if the solver proves that there is none.
fn outside_optimum(solver: &Path, folder: &Path) -> Option<f64> {
    // The arguments, then the words in the answer's file for an optimum, before its value, and for a proof of none.
    let (arguments, optimal, before_value, infeasible) = if solver.ends_with("cbc") {
        (["program.lp", "solve", "solution", "answer"], "Optimal", "objective value ", "nfeasible")
    } else {
        (["--lp", "program.lp", "--output", "answer"], "INTEGER OPTIMAL", "objective = ", "EMPTY")
    };
    let ending = common::finish(Command::new(solver).args(arguments).current_dir(folder));
    // CBC marks a name or a line that it cannot read with `###`, and carries on.
    assert!(ending.code == Some(0) && !ending.stdout.contains("###"), "{ending:#?}");
    let answer = fs::read_to_string(folder.join("answer")).unwrap();
    if !answer.contains(optimal) {
        assert!(answer.contains(infeasible), "{ending:#?}");
        return None;
    }
    Some(answer.split_once(before_value).unwrap().1.split_whitespace().next().unwrap().parse().unwrap())
}

#[rstest]
#[case::rows(SHALLOW_WATER, "R")]
#[case::columns(CANCELLING, "C")]
#[case::mixed(SMALLER, "RC")]
#[case::uneven(ODD_MACHINE, "RRC")]
#[case::no_track_at_all(&format!("{SHALLOW_WATER}\nmemory: 1 KiB"), "R")]
fn an_outside_solver_reaches_the_same_optimum(
    #[case] mesh: &str,
    #[case] sweeps: &str,
    #[values("cbc", "glpsol")] solver: &str,
) {
    let Some(solver) = common::optional_tool(solver) else { return };
    for objective in ["time", "latency", "match", "memory"] {
        let folder = tempdir().unwrap();
        let problem = export(folder.path(), &format!("{mesh}\nsweeps: {sweeps}\nobjective: {objective}"));
        let solved = common::run(&["solve", &problem, "--json", "--engine", "search"]);
        match outside_optimum(&solver, folder.path()) {
            Some(theirs) => {
                let ours = solved.json(0)["objective"]["value"].as_f64().unwrap();
                assert!((theirs - ours).abs() <= 1e-6 * ours.max(1.0), "{objective}: {theirs}, not {ours}");
            }
            None => assert_eq!(solved.json(1)["status"], "infeasible", "{objective}"),
        }
    }
}

#[test]
fn the_rows_are_named_after_the_rules() {
    let folder = tempdir().unwrap();
    export(folder.path(), &format!("{ODD_MACHINE}\nsweeps: RC"));
    let program = fs::read_to_string(folder.path().join("program.lp")).unwrap();
    let rows = "block_fit track_fit edge_fit_by_rows edge_address_by_columns depth_along_by_rows kernel_overrun \
        collision_by_columns memory disk_capacity max_latency";
    for row in rows.split(' ') {
        assert!(program.contains(&format!("\n {row}: ")), "no row {row}");
    }
}

#[rstest]
#[case("shape: [512, 512], step: 8, arrays: {a: {keep: [256, 8]}}", [32_768, 8, 64], Some(8192))]
#[case("shape: [16, 16, 16], step: 4, arrays: {a: {keep: [4, 4, 4]}}", [1024, 2, 32], Some(13_312))]
#[case("shape: [64, 64], arrays: {a: {keep: [3, 8]}, b: {keep: [3, 8]}, c: {keep: [1, 8], at: [1, 0]}}", [1024, 1, 32], Some(9504))]
#[case("shape: [64], step: 4, arrays: {a: {keep: [8]}, b: {keep: [8]}, c: {keep: [4]}}", [256, 1, 32], Some(128))]
#[case::no_scheme("shape: [4], arrays: {a: {keep: [2]}, b: {keep: [2]}}", [96, 1, 32], None)]
fn an_outside_solver_pads_as_we_do(
    #[case] fields: &str,
    #[case] cache: [u64; 3],
    #[case] extra_bytes: Option<u32>,
    #[values("cbc", "glpsol")] solver: &str,
) {
    let Some(solver) = common::optional_tool(solver) else { return };
    let (folder, [size, ways, line]) = (tempdir().unwrap(), cache);
    let problem = format!(
        "{{kind: padding, dtype: float64, machine: {{cache: {{size: {size}, ways: {ways}, line: {line}}}}}, {fields}}}"
    );
    let program = folder.path().join("program.lp");
    common::pipe(problem, &["export", "-", "--json", "--lp", program.to_str().unwrap()]).json(0);
    assert_eq!(outside_optimum(&solver, folder.path()).map(f64::round), extra_bytes.map(f64::from));
}
