//! `cargo bench --bench pipeline`: the whole command, search and replay, on pipelines of 256 nodes and on hard cases.

mod common;

use common::{heading, median, row};
use itertools::Itertools;

fn problem(every: &str, output_time: &str, fields: &str) -> String {
    format!(
        "{{kind: pipeline, input: {{size: 8 MiB, every: {every}}}, output: {{size: 1 MiB, time: {output_time}}}, {fields}}}"
    )
}

/// `units` a millisecond apart, then a pause that brings the mean gap to about 10 ms.
fn burst(units: usize) -> String {
    format!("{{cycle: [{}, {} ms]}}", (1..units).map(|_| "1 ms").join(", "), 9 * units)
}

fn main() {
    let floor = heading();
    let solve = |case: &str, problem: String, nodes: Option<u64>| {
        let run = median(&["solve", "-"], &problem);
        assert_eq!(run.result["scheme"]["nodes"].as_u64(), nodes, "{case}");
        assert_eq!(run.result["verification"]["verdict"].as_str(), nodes.map(|_| "passed"), "{case}");
        row(case, &run, floor);
    };
    let steady = |fields: &str| problem("10 ms", "1 ms", fields);
    let local = "mode: local, stages: [1555 ms, {cycle: [500 ms, 500 ms, 2000 ms]}]";
    solve("256 nodes, local", steady(local), Some(256));
    solve("256 nodes, local, bursts of 100", problem(&burst(100), "1 ms", "stages: [2550 ms]"), Some(256));
    let one_turn = "mode: distributed, stages: [1420 ms, {cycle: [500 ms, 500 ms, 2000 ms]}]";
    solve("256 nodes, distributed, one turn", steady(one_turn), Some(256));
    let two_turns = "mode: distributed, stages: [790 ms, 500 ms, {cycle: [500 ms, 500 ms, 2000 ms]}]";
    solve("256 nodes, distributed, two turns", steady(two_turns), Some(256));
    solve("3 nodes, bursts of 1000", problem(&burst(1000), "5 ms", "stages: [10 ms, 15 ms]"), Some(3));
    solve("infeasible: the input is too fast", problem("0.5 ms", "0 ms", "stages: [25 ms, 9 ms]"), None);
    let tight = "stages: [250 ms, {cycle: [50 ms, 50 ms, 400 ms]}], max_delay: 2 ms";
    solve("infeasible: `max_delay` is too short", steady(tight), None);
    let cycle = (0..9973).map(|unit| format!("{} ms", 1 + unit * 7919 % 40)).join(", ");
    let long = format!("stages: [{{cycle: [{cycle}]}}, {}]", ["25 ms"; 10].join(", "));
    solve("28 nodes, a period of 9,973 and 11 stages", steady(&long), Some(28));
    solve("the same, infeasible: the input is too fast", problem("0.5 ms", "0 ms", &long), None);

    let scheme =
        "{kind: pipeline, scheme: {mode: local, nodes: 1, buffers: {input: 5, node_in: 2, node_out: 2, output: 2}}}";
    let slipping = ["--set", "stages=[25.000000001 ms]", "--set", "memory=1 GiB"];
    let run = median(&[&["verify", "problems/pipeline/bursty-camera.yaml", "-"], &slipping[..]].concat(), scheme);
    assert_eq!(run.result["status"], "rejected");
    row("`verify`, a backlog that grows by 1 ps a unit", &run, floor);
}
