//! `placement` from the command line.

mod common;
#[path = "../benches/placement/graphs.rs"]
#[allow(dead_code, reason = "the benchmark uses the rest")]
mod graphs;

use std::{fs, process::Command};

use common::{pipe, run, write};
use rstest::rstest;
use serde_json::json;
use tempfile::tempdir;

const HEFT: &str = "problems/placement/heft.yaml";
const GENOMES: &str = "problems/placement/genomes.yaml";
const SERVERNET: &str = "problems/placement/merge-sort-servernet.yaml";
const TCP: &str = "problems/placement/merge-sort-tcp.yaml";

/// Names that YAML, a terminal, a page or an LP file could take for something else.
const ODD_NAMES: &str = "digraph { node [Weight=2] edge [Weight=1]\n\
    1.10 -> { 1.1 \"a.b\" \"null\" \"<<\" } -> \"End\"\n\
    \"say \\\"x\\\": #1\" -> \"<b>&\" -> \"two\nlines\u{1b}[2J\" \"\" [Weight=1] }";

fn chains(tasks: usize) -> String {
    let task = |task: usize| format!("  t{task}: {} ms\n", 10 + task * 37 % 91);
    let edge = |to: usize| format!("  - {{from: t{}, to: t{to}, time: {} ms}}\n", to / 3, to * 53 % 400);
    let (listed, edges): (String, String) = ((0..tasks).map(task).collect(), (1..tasks).map(edge).collect());
    format!("kind: placement\nprocessors: 16\ntasks:\n{listed}edges:\n{edges}")
}

#[test]
fn the_heft_example_is_proved_by_both_engines() {
    let result = run(&["solve", HEFT, "--engine", "both", "--time-limit", "10 min", "--json"]).json(0);
    assert_eq!(result["objective"], json!({"name": "makespan", "value": 73, "unit": "seconds", "bound": 73}));
    assert_eq!(result["proved_by"], json!(["search", "milp"]));
    assert_eq!(result["baselines"]["heft"], 80);
}

#[test]
fn the_text_shows_the_processors_the_chain_and_the_gains() {
    let text = run(&["solve", SERVERNET]).stdout;
    for expected in ["optimal", "makespan 22.8 ms", "processor 3", "critical chain", "1.8 ms of messages", "13% less"] {
        assert!(text.contains(expected), "no `{expected}` in:\n{text}");
    }
}

#[test]
fn a_large_graph_with_no_time_gets_the_best_baseline_on_one_screen() {
    let result = pipe(chains(2000), &["solve", "-", "--time-limit", "0", "--json"]).json(0);
    let baselines = result["baselines"].as_object().unwrap().values().map(|value| value.as_f64().unwrap());
    assert_eq!(result["objective"]["value"].as_f64(), baselines.reduce(f64::min));
    assert_eq!((&result["status"], &result["verification"]["verdict"]), (&json!("feasible"), &json!("passed")));
    let text = pipe(chains(2000), &["solve", "-", "--max-steps", "0"]).stdout;
    assert!(text.lines().count() <= 32 && text.contains("and 4 more processors"), "{text}");
}

#[test]
fn a_scheme_with_odd_names_verifies_as_yaml_and_as_json() {
    let folder = tempdir().unwrap();
    write(folder.path(), "tasks.dot", format!("\u{feff}{ODD_NAMES}"));
    let problem = write(folder.path(), "problem.yaml", "{kind: placement, processors: 3, graph: tasks.dot}");
    let yaml = write(folder.path(), "scheme.yaml", "");
    let solved = run(&["solve", &problem, "--out", &yaml, "--json"]);
    for scheme in [yaml, write(folder.path(), "result.json", &solved.stdout)] {
        let verified = run(&["verify", &problem, &scheme, "--json"]).json(0);
        assert_eq!(verified["objective"]["value"], solved.json(0)["objective"]["value"]);
    }
    assert!(!run(&["solve", &problem]).stdout.contains('\u{1b}'));
}

#[test]
fn a_written_scheme_is_counted_rejected_or_refused() {
    let verify = |order: &str| pipe(format!("{{kind: placement, scheme: {order}}}"), &["verify", TCP, "-", "--json"]);
    let counted = verify("{order: [[0, 1a, 1b, 2a, 2b, 2c, 2d, 3a, 3b, 4]]}").json(0);
    assert_eq!(counted["objective"]["value"], 0.084000184);
    let rejected = verify("{order: [[0, 1a, 1b, 2a, 2b, 2c, 2d, 3a, 4, 3b]]}").json(1);
    assert_eq!(rejected["verification"]["violations"][0]["rule"], "deadlock");
    verify("{order: [[0, 1aa]]}").refused("scheme.order.0.1: there is no task `1aa`; did you mean `1a`?");
    verify("{order: [[], [], [], [], []]}").refused("5 lists for 4 processors");
    verify("{order: [], start: {x.y: 0}}").refused("there is no task `x.y`");
}

#[rstest]
#[case("tasks:\n  a: 1\n  b.c:", ":5: tasks.b.c: the task has no time")]
#[case("tasks: {a: {pin: 0}}", "tasks.a: the key `time` is missing")]
#[case("tasks: {a: -1 ms}", "tasks.a: must not be negative")]
#[case("tasks: {a: [1]}", "tasks.a: 1 time for 2 processors")]
#[case("tasks: {a: {time: 1, pin: 2}}", "`pin` names processor 2, but they count from 0 to 1")]
#[case("tasks: {a: {time: 1, pin: []}}", "`pin` allows no processor")]
#[case("tasks: {a: {time: 1, cores: 0}}", "tasks.a.cores: ")]
#[case("tasks: {a: {time: 1, cores: 200001}}", "cores add up to more than the limit of 200000")]
#[case("tasks: {}", "there must be 1 to 20000 tasks, not 0")]
#[case("", "`tasks` or `graph` is missing")]
#[case("tasks: {a: 1}\ngraph: tasks.dot", ":4: graph: give either")]
#[case("graph: absent.dot", "absent.dot: ")]
#[case("graph: Cargo.toml", "Cargo.toml:1: expected `digraph`")]
#[case("tasks: {sort: 1}\nedges: [{from: sort, to: srot}]", ":4: edges.0: there is no task `srot`; did you mean")]
#[case("tasks: {a: 1, b: 1}\nedges:\n- {from: a, to: b}\n- {from: a, to: b}", ":6: edges.1: the edge `a` -> `b` is")]
#[case("tasks: {a: 1, b: 1}\nedges:\n- {from: a, to: b}\n- {from: b, to: a}", ":6: edges.1: the edges form a cycle")]
#[case("tasks: {a: 1, b: 1}\nedges: [{from: a, to: b, size: 1, time: 1}]", "either `size` or `time`")]
#[case("tasks: {a: 1}\nobjective: time", "`time` is not one of makespan")]
fn a_fault_in_the_problem_is_named(#[case] fields: &str, #[case] cause: &str) {
    pipe(format!("kind: placement\nprocessors: 2\n{fields}"), &["solve", "-"]).refused(cause);
}

#[test]
fn sizes_past_a_limit_are_refused() {
    run(&["solve", HEFT, "--set", "processors=1025"]).refused("past the limit of 1024");
    run(&["solve", HEFT, "--set", "processors=[1000, 1000]"]).refused("2000 processors are past the limit of 1024");
    pipe(chains(25), &["solve", "-", "--engine", "both"]).refused("`milp` takes up to 24 tasks on 16 processors");
}

#[test]
fn a_size_costs_the_latency_and_its_time_on_the_wire() {
    let problem = "{kind: placement, processors: 2, machine: {network: {latency: 1 ms, bandwidth: 2 MB/s}}, \
        tasks: {a: {time: 0, pin: 0}, b: {time: 0, pin: 1}}, edges: [{from: a, to: b, size: 6 kB}]}";
    assert_eq!(pipe(problem, &["solve", "-", "--json"]).json(0)["objective"]["value"], 0.004);
}

#[test]
fn a_size_in_a_dot_file_costs_its_time_and_one_that_is_no_quantity_gets_a_note() {
    let folder = tempdir().unwrap();
    let problem = "{kind: placement, processors: 2, graph: tasks.dot, machine: {network: {bandwidth: 1 kB/s}}}";
    let problem = write(folder.path(), "problem.yaml", problem);
    let solve = |size: &str| {
        write(folder.path(), "tasks.dot", format!("digraph{{node[Weight=1]; a->b[size={size}]; a->c[size={size}]}}"));
        run(&["solve", &problem, "--json"]).json(0)
    };
    assert_eq!(solve("800000")["objective"]["value"], 3);
    let result = solve("big");
    assert_eq!(result["objective"]["value"], 2);
    assert!(result["notes"][0].as_str().unwrap().contains("tasks.dot:1: the `size` of `a` -> `b` is ignored"));
}

#[rstest]
#[case(b"digraph { charset=latin1; caf\xe9 [Weight=1, label=\"th\xe9\"] }", Some("café"))]
#[case(b"digraph { caf\xe9 [Weight=1]\r\ngraph [charset=\"ISO-8859-1\"] }", Some("café"))]
#[case(b"digraph { charset=big5; \"\xb3\x5c\" [Weight=1] }", Some("許"))]
#[case("digraph { charset=latin1; café [Weight=1] }".as_bytes(), Some("café"))]
#[case(b"digraph { /* charset=latin1 */ caf\xe9 [Weight=1] }", None)]
fn a_dot_file_is_read_in_the_charset_that_it_states(#[case] bytes: &[u8], #[case] name: Option<&str>) {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("tasks.dot"), bytes).unwrap();
    let problem = write(folder.path(), "problem.yaml", "{kind: placement, processors: 1, graph: tasks.dot}");
    let ending = run(&["solve", &problem, "--json"]);
    match name {
        Some(name) => assert_eq!(ending.json(0)["scheme"]["order"], json!([[name]])),
        None => ending.refused("tasks.dot:1: this is not UTF-8"),
    }
}

#[test]
fn a_workflow_with_cores_and_memory_is_solved_verified_and_drawn() {
    let folder = tempdir().unwrap();
    let [scheme, page] = ["scheme.yaml", "report.html"].map(|name| folder.path().join(name).display().to_string());
    let solved = run(&["solve", GENOMES, "--out", &scheme, "--report", &page, "--json"]).json(0);
    assert_eq!((&solved["status"], &solved["objective"]["value"]), (&json!("optimal"), &json!(80 * 60)));
    let verified = run(&["verify", GENOMES, &scheme, "--json"]).json(0);
    assert_eq!(verified["verification"]["metrics"], solved["verification"]["metrics"]);
    let page = fs::read_to_string(page).unwrap();
    assert!(page.contains("stem hue2") && page.contains(">align</text>"));

    let roomy = run(&["solve", GENOMES, "--set", "machine.memory=64 GiB", "--json"]).json(0);
    assert_eq!(roomy["objective"]["value"], 65 * 60);
    let cramped = run(&["solve", GENOMES, "--set", "machine.memory=16 GiB", "--json"]).json(1);
    assert_eq!(cramped["status"], "infeasible");
    assert!(cramped["reasons"][0]["message"].as_str().unwrap().starts_with("`align-1` needs 20 GiB"));
    run(&["export", GENOMES, "--set", "processors=4", "--lp", &scheme]).refused("`merge` needs 4 cores");
}

#[test]
fn a_tasks_memory_with_a_fraction_needs_a_unit() {
    let solve = |memory: &str| {
        let problem = format!("{{kind: placement, processors: 1, tasks: {{a: {{time: 1, memory: {memory}}}}}}}");
        pipe(problem, &["solve", "-", "--json"])
    };
    solve("0.5").refused("tasks.a.memory: `0.5` has no unit");
    solve("1.5").refused("write one like 1.5 GiB");
    for (memory, bytes) in [("0.5 GiB", 1 << 29), ("2.5e3", 2500), ("333333.33", 333_333)] {
        assert_eq!(solve(memory).json(0)["metrics"]["peak_memory_bytes"], bytes);
    }
}

/// A tree that is split below its first, uninformed branches takes over 90,000 steps for this graph.
#[test]
fn the_tree_learns_where_to_branch_before_it_is_split() {
    let folder = tempdir().unwrap();
    write(folder.path(), "tasks.dot", graphs::dot("stencil", 40, 0.1, 40_064));
    let problem = write(folder.path(), "problem.yaml", "{kind: placement, processors: 4, graph: tasks.dot}");
    let result = run(&["solve", &problem, "--max-steps", "20000", "--time-limit", "1 h", "--json"]).json(0);
    assert_eq!((&result["status"], &result["objective"]["value"]), (&json!("optimal"), &json!(594)));
}

#[test]
fn labels_are_shown_and_names_go_in_the_scheme() {
    let folder = tempdir().unwrap();
    write(folder.path(), "tasks.dot", "digraph { node [time=1] 1 [label=\"read\\nrows\"] 1 -> 2 }");
    let problem = write(folder.path(), "problem.yaml", "{kind: placement, processors: 1, graph: tasks.dot}");
    assert!(run(&["solve", &problem]).stdout.contains("read rows → 2"));
    assert_eq!(run(&["solve", &problem, "--json"]).json(0)["scheme"]["order"], json!([["1", "2"]]));
}

#[test]
fn long_names_that_differ_at_the_end_can_be_told_apart() {
    let name = |chunk: u8| format!("\"('sum-aggregate-{}', 0, {chunk})\"", "5f".repeat(55));
    let folder = tempdir().unwrap();
    let page = folder.path().join("report.html");
    let problem = format!("{{kind: placement, processors: 1, tasks: {{{}: 1, {}: 1}}}}", name(7), name(8));
    let text = pipe(problem, &["solve", "-", "--report", page.to_str().unwrap()]).stdout;
    let page = fs::read_to_string(page).unwrap();
    for end in [", 0, 7)", ", 0, 8)"] {
        assert!(text.contains(end), "{text}");
        assert!(page.contains(&format!("{end}: 1 s from")));
    }
}

#[rstest]
fn an_outside_solver_reaches_the_same_makespan(
    #[values("heft", "servernet", "tcp", "microseconds", "names", "genomes")] case: &str,
    #[values("cbc", "glpsol")] solver: &str,
) {
    let Some(tool) = common::optional_tool(solver) else { return };
    let folder = tempdir().unwrap();
    write(folder.path(), "tasks.dot", ODD_NAMES);
    let problem = match case {
        "heft" => HEFT.into(),
        "servernet" => SERVERNET.into(),
        "tcp" => TCP.into(),
        "genomes" => GENOMES.into(),
        "names" => write(folder.path(), "problem.yaml", "{kind: placement, processors: 2, graph: tasks.dot}"),
        _ => write(folder.path(), "problem.yaml", chains(8).replace(" ms", " us").replace(": 16\n", ": 3\n")),
    };
    let program = write(folder.path(), "program.lp", "");
    assert_eq!(run(&["export", &problem, "--lp", &program]).code, Some(0));
    let text = fs::read_to_string(program).unwrap();
    assert!(["missing_task_", "overlap_", "early_start_"].iter().all(|rule| text.contains(&format!("\n {rule}"))));

    let (arguments, before_value) = match solver {
        "cbc" => ("program.lp increment 0 solve solution answer", "Optimal - objective value "),
        _ => ("--lp program.lp --output answer", "INTEGER OPTIMAL\nObjective:  objective = "),
    };
    let ending = common::finish(Command::new(tool).args(arguments.split(' ')).current_dir(folder.path()));
    // CBC marks what it cannot read with `###`, and carries on.
    assert!(!ending.stdout.contains("###"), "{ending:#?}");
    let answer = fs::read_to_string(folder.path().join("answer")).unwrap();
    let theirs: f64 = answer.split_once(before_value).unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    let ours = run(&["solve", &problem, "--json"]).json(0)["objective"]["value"].as_f64().unwrap();
    assert!((theirs - ours).abs() <= 1e-5 * ours, "{theirs}, not {ours}");
}
