//! `gang` from the command line: traces as archives ship them, bad input, studies, reports and outside solvers.

mod common;
#[path = "../benches/gang/workloads.rs"]
mod workloads;

use std::{fs, io::Write, process::Command};

use common::{Ending, finish, optional_tool, pipe, root, run, write};
use flate2::{Compression, write::GzEncoder};
use rstest::rstest;
use serde_json::{Value, json};
use tempfile::tempdir;

const STARTER: &str = "problems/gang/starter.yaml";

/// A line of a trace. Its number, submit time, run time, allocated and requested processors, status and queue.
fn line([number, submit, time, allocated, requested, status, queue]: [f64; 7]) -> String {
    format!(
        "{number:5} {submit:6} -1 {time:5} {allocated:3} -1.00 -1 {requested:3} -1 -1 {status} 1 1 -1 {queue} -1 -1 -1\n"
    )
}

fn solve_trace(name: &str, trace: impl AsRef<[u8]>, fields: &str) -> Ending {
    let folder = tempdir().unwrap();
    write(folder.path(), name, trace);
    let problem = write(folder.path(), "problem.yaml", format!("kind: gang\ntrace: {name}\nslice: 1 min\n{fields}"));
    run(&["solve", &problem, "--json"])
}

#[test]
fn a_trace_reads_as_archives_ship_it() {
    let lines = [
        [4., 300., 90.5, -1., 8., 1., 0.],
        [1., 0., 1200., 8., 4., 1., 1.],
        [2., 10., -1., -1., 8., 5., 1.],
        [3., 20., 0., 2., 2., 0., 1.],
        [5., 30., 50., -1., -1., 1., 1.],
        // A summary with its partial executions, and partial executions alone.
        [6., 6000., 120., 2., 2., 1., -1.],
        [6., 6000., 100., 2., 2., 2., -1.],
        [6., -1., 20., 2., 2., 3., -1.],
        [7., 9000., 100., 2., 2., 2., 1.],
        [7., -1., 80., 2., 2., 4., 1.],
    ];
    let header = "; Version: 2.2\n; Note: see: this\n;\n;  MaxNodes: 2\n;  MaxProcs: 8 (4 4)\n\n";
    let trace = format!("{header}{}; the end", lines.map(line).concat());
    let mut zipped = GzEncoder::new(Vec::new(), Compression::default());
    zipped.write_all(trace.as_bytes()).unwrap();
    for (name, bytes) in [
        ("log.swf", trace.clone().into_bytes()),
        ("log.swf", format!("\u{feff}{}", trace.replace('\n', "\r\n").replace(" -1 ", "\t-1\t")).into_bytes()),
        ("log.swf.gz", zipped.finish().unwrap()),
    ] {
        let result = solve_trace(name, bytes, "classes: {quick: {weight: 10, queues: [0]}}").json(0);
        let runs = json!({"4": [[5, 7]], "1": [[0, 5], [7, 22]], "6": [[100, 102]], "7": [[150, 153]]});
        assert_eq!((&result["status"], &result["scheme"]["runs"]), (&"optimal".into(), &runs));
        let notes = [
            "Left out of the trace: 2 jobs with no run time (2, 3).",
            "Left out of the trace: 1 job with no processors (5).",
        ];
        assert_eq!(result["notes"], json!(notes));
        let quick = json!({"class": "quick", "jobs": 1, "mean_response_seconds": 120.0, "mean_slowdown": 1.0, "worst_slowdown": 1.0});
        assert_eq!((&result["classes"][0], &result["classes"][1]["worst_slowdown"]), (&quick, &1.1.into()));
    }
}

#[rstest]
#[case("; MaxProcs: 4\n", "", "log.swf:2: job 1: processors: the job needs 8, and the machine has only 4")]
#[case("; MaxProcs: -1\n", "", "`processors` is missing, and the trace's header has no `MaxProcs`")]
#[case("; MaxProcs: 8\n", "2 0 -1 5 1\n", "log.swf:3: a job's line has 18 numbers")]
#[case("; MaxProcs: 8\n", &line([1., 0., 5., 1., 1., 1., 1.]), "log.swf:3: job 1 is already on line 2")]
#[case("; MaxProcs: 8\n", &line([2., 0., 5., 1.5, 1., 1., 1.]), "log.swf:3: field 5, the allocated processors")]
fn a_bad_trace_is_refused_at_its_line(#[case] header: &str, #[case] more: &str, #[case] cause: &str) {
    solve_trace("log.swf", format!("{header}{}{more}", line([1., 0., 60., 8., 8., 1., 1.])), "").refused(cause);
}

#[rstest]
#[case("jobs.debug.processors=9", "jobs.debug.processors: the job needs 9, and the machine has only 8")]
#[case("jobs.debug.time=0", "jobs.debug.time: must be more than 0")]
#[case("jobs.debug.time=1e12", "past the limit of 4000000000")]
#[case("jobs.debug.class=interactiv", "did you mean `interactive`?")]
#[case("jobs={}", "there must be 1 to 50000 jobs")]
#[case("slice=0", "slice: must be from 1 µs")]
#[case("classes.benchmark.weight=0", "classes.benchmark.weight: must be from 0.001")]
#[case("classes={a: {queues: [1]}, b: {queues: [2, 1]}}", "queue 1 already belongs to `a`")]
#[case("trace=week.swf", "give either `jobs` or `trace`")]
fn a_bad_problem_is_refused_by_name(#[case] change: &str, #[case] cause: &str) {
    run(&["solve", STARTER, "--set", change]).refused(cause);
}

#[rstest]
#[case("climat: [[0, 20]]", "there is no job `climat`")]
#[case("climate: [[20, 0]]", "ends before it starts")]
#[case("climate: [[0, 20, 3]]", "scheme.runs.climate.0")]
#[case("climate: [0, 20]", "scheme.runs.climate.0")]
fn a_scheme_that_makes_no_sense_is_refused(#[case] runs: &str, #[case] cause: &str) {
    pipe(format!("kind: gang\nscheme: {{runs: {{{runs}}}}}"), &["verify", STARTER, "-"]).refused(cause);
}

#[test]
fn a_long_trace_gets_a_timetable_that_verifies_and_beats_the_baselines() {
    let folder = tempdir().unwrap();
    let trace = write(folder.path(), "log.swf", workloads::trace(2000, 0.5, 1));
    let classes = json!({"quick": {"weight": 10, "queues": [0]}, "default": {"max_wait": "24 h", "do_not_disturb": 2}});
    let problem =
        json!({"kind": "gang", "trace": trace, "slice": 10, "swap": 30, "max_workload": 1024, "classes": classes});
    let problem = write(folder.path(), "problem.yaml", problem.to_string());
    let report = write(folder.path(), "report.html", "");
    let solved = run(&["solve", &problem, "--json", "--max-steps", "15000", "--time-limit", "1h", "--report", &report]);
    let result = solved.json(0);
    let number = |value: &Value| value.as_f64().unwrap();
    let ours = number(&result["objective"]["value"]);
    assert!((0.3 * ours..ours).contains(&number(&result["objective"]["bound"])));
    assert!(ours < number(&result["baselines"]["priority"]));
    assert_eq!(pipe(solved.stdout, &["verify", &problem, "-", "--json"]).json(0)["objective"]["value"], ours);
    let page = fs::read_to_string(report).unwrap();
    assert!(page.contains("Processors against time: the first 400 of") && page.len() < 2_000_000);
    run(&["solve", &problem, "--engine", "milp"]).refused("`milp` takes a size of up to 10000");
}

#[test]
fn ten_jobs_are_proved_and_the_same_seed_gives_the_same_result() {
    let problem = workloads::small(10, true, 1).to_string();
    let solve = || pipe(problem.clone(), &["solve", "-", "--json", "--time-limit", "1h"]).json(0);
    assert_eq!((&solve()["status"], solve()), (&"optimal".into(), solve()));
}

#[test]
fn names_stay_text_in_the_picture() {
    let folder = tempdir().unwrap();
    let report = write(folder.path(), "report.html", "");
    let problem = "{kind: gang, processors: 1, slice: 1, classes: {<i>c: {}}, jobs: {<b>j: {processors: 1, time: 1, class: <i>c}}}";
    pipe(problem, &["solve", "-", "--json", "--report", &report]).json(0);
    let page = fs::read_to_string(report).unwrap();
    assert!(page.contains("block hue0") && !page.contains("<b>j") && !page.contains("<i>c"));
}

#[test]
fn a_study_has_a_row_for_each_case() {
    let folder = tempdir().unwrap();
    finish(common::outcore().args(["batch", "problems/gang/swap-study.yaml", "--out"]).arg(folder.path().join("out")));
    let summary = fs::read_to_string(folder.path().join("out/summary.csv")).unwrap();
    let count = |status: &str| summary.lines().filter(|row| row.contains(status)).count();
    assert_eq!((count(",optimal,"), count(",infeasible,")), (12, 4), "{summary}");
}

#[rstest]
#[case::as_it_is("swap=1 min")]
#[case::free_swaps("swap=0")]
#[case::less_workload("max_workload=12")]
#[case::undisturbed("classes.production.do_not_disturb=40 s")]
#[case::infeasible("classes={interactive: {max_wait: 0}, production: {max_wait: 0, preempt: false}, benchmark: {}}")]
fn an_outside_solver_reaches_the_same_optimum(#[case] change: &str) {
    let Some(cbc) = optional_tool("cbc") else { return };
    let folder = tempdir().unwrap();
    let program = write(folder.path(), "program.lp", "");
    let starter = root().join(STARTER);
    assert_eq!(run(&["export", starter.to_str().unwrap(), "--set", change, "--lp", &program]).code, Some(0));
    let ending = finish(Command::new(cbc).args([&program, "solve", "solution", "answer"]).current_dir(&folder));
    assert!(!ending.stdout.contains("###"), "{ending:#?}");
    let answer = fs::read_to_string(folder.path().join("answer")).unwrap();
    let solved = run(&["solve", STARTER, "--set", change, "--json"]);
    match answer.lines().next().unwrap().strip_prefix("Optimal - objective value ") {
        Some(theirs) => {
            let ours = solved.json(0)["objective"]["value"].as_f64().unwrap();
            assert!((theirs.trim().parse::<f64>().unwrap() - ours).abs() < 1e-6 * ours, "{theirs}, not {ours}");
        }
        None => assert!(answer.contains("nfeasible") && solved.json(1)["status"] == "infeasible"),
    }
}
