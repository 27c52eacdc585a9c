//! `cargo bench --bench placement [-- PART...]`: the whole command, on generated graphs.
//!
//! A part is a number of tasks, `packing`, `workflow` or `limits`. Each number counts the proofs, and compares the answers with
//! HEFT and with the bound.

mod common;
#[path = "placement/graphs.rs"]
mod graphs;

use common::{Measurement, measure};
use graphs::SHAPES;
use itertools::{Itertools, iproduct};

const PARTS: [&str; 10] = ["10", "16", "21", "30", "40", "100", "1000", "packing", "workflow", "limits"];
const RATIOS: [f64; 3] = [0.1, 1.0, 10.0];
const PROCESSORS: [usize; 3] = [2, 4, 8];

struct Case {
    shape: &'static str,
    ratio: f64,
    run: Measurement,
}

impl Case {
    fn is_proved(&self) -> bool {
        self.run.result["status"] == "optimal"
    }

    /// By what share the answer is below HEFT's, and the bound below the answer.
    fn gain_and_gap(&self) -> [f64; 2] {
        let [heft, value, bound] = ["/baselines/heft", "/objective/value", "/objective/bound"]
            .map(|path| self.run.result.pointer(path).unwrap().as_f64().unwrap());
        [1.0 - value / heft, 1.0 - bound / value]
    }
}

fn solve(graph: &str, processors: impl serde::Serialize, time_limit: &str) -> Measurement {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("graph.dot");
    std::fs::write(&path, graph).unwrap();
    let problem = serde_json::json!({"kind": "placement", "processors": processors, "graph": path});
    let run = measure(&["solve", "-", "--time-limit", time_limit], &problem.to_string());
    assert_eq!(run.result["verification"]["verdict"], "passed");
    run
}

/// One graph for each shape, ratio and number of processors.
fn suite(tasks: usize, time_limit: &str) -> Vec<Case> {
    let case = |(seed, (shape, ratio, processors))| {
        let graph = graphs::dot(shape, tasks, ratio, 1000 * tasks as u64 + seed);
        Case { shape, ratio, run: solve(&graph, processors, time_limit) }
    };
    (0..).zip(iproduct!(SHAPES, RATIOS, PROCESSORS)).map(case).collect()
}

fn summary(cases: &[&Case]) -> String {
    let mean =
        |which: usize| 100.0 * cases.iter().map(|case| case.gain_and_gap()[which]).sum::<f64>() / cases.len() as f64;
    let proved = cases.iter().filter(|case| case.is_proved()).count();
    format!("{proved} of {} | {:.1}% | {:.1}%", cases.len(), mean(0), mean(1))
}

fn report(tasks: usize) {
    let time_limit = match tasks {
        ..40 => "2 s",
        40..100 => "10 s",
        _ => "0.5 s",
    };
    let cases = suite(tasks, time_limit);
    let times = cases.iter().map(|case| case.run.seconds).sorted_by(f64::total_cmp).collect_vec();
    let memory = cases.iter().map(|case| case.run.mebibytes).fold(0.0, f64::max);
    println!("\n| Tasks | Limit | Proved | Mean gain over HEFT | Mean gap | Median time | Longest | Peak memory |");
    println!("|---|---|---|---|---|---|---|---|");
    let (median, longest) = (1e3 * times[times.len() / 2], 1e3 * times[times.len() - 1]);
    let all = summary(&cases.iter().collect_vec());
    println!("| {tasks} | {time_limit} | {all} | {median:.0} ms | {longest:.0} ms | {memory:.0} MiB |");

    println!("\n| {tasks} tasks | Proved | Mean gain over HEFT | Mean gap |\n|---|---|---|---|");
    for shape in SHAPES {
        println!("| {shape} | {} |", summary(&cases.iter().filter(|case| case.shape == shape).collect_vec()));
    }
    for ratio in RATIOS {
        println!("| ratio {ratio} | {} |", summary(&cases.iter().filter(|case| case.ratio == ratio).collect_vec()));
    }
}

/// The graphs that are nearest to a bin packing: forks, joins and trees with cheap edges.
fn packing() {
    let all = iproduct!(&SHAPES[..5], [21, 30], [2, 4, 6, 8, 16], 0..3);
    let case = |(seed, (&shape, tasks, processors, _))| Case {
        shape,
        ratio: 0.1,
        run: solve(&graphs::dot(shape, tasks, 0.1, seed), processors, "2 s"),
    };
    let cases = (9000..).zip(all).map(case).collect_vec();
    println!("\n| Packing | Proved | Mean gain over HEFT | Mean gap |\n|---|---|---|---|");
    for &shape in &SHAPES[..5] {
        println!("| {shape} | {} |", summary(&cases.iter().filter(|case| case.shape == shape).collect_vec()));
    }
    println!("| all | {} |", summary(&cases.iter().collect_vec()));
}

fn workflow() {
    print_heading();
    for shape in ["series-parallel", "stencil"] {
        let graph = graphs::with_cores_and_memory(&graphs::dot(shape, 5000, 0.1, 1), 5000, 1);
        print_row(&format!("{shape}, 5,000 tasks"), "8 × 16", "5 s", solve(&graph, [16; 8], "5 s"));
    }
}

fn print_heading() {
    println!("\n| Graph | Processors | Limit | Whole command | Gain over HEFT | Gap | Peak memory |");
    println!("|---|---|---|---|---|---|---|");
}

fn print_row(name: &str, processors: &str, time_limit: &str, run: Measurement) {
    let case = Case { shape: "", ratio: 0.0, run };
    let ([gain, gap], Measurement { seconds, mebibytes, .. }) = (case.gain_and_gap().map(|x| 100.0 * x), case.run);
    println!("| {name} | {processors} | {time_limit} | {seconds:.2} s | {gain:.1}% | {gap:.1}% | {mebibytes:.0} MiB |");
}

fn limits() {
    print_heading();
    // 20,000 tasks that each need the 25 before the last 500, which is just under the limit on edges.
    let edge = |(to, back): (usize, usize)| format!("{} -> {to} [Weight={}]\n", to - 500 - back, 1 + to * back % 97);
    let nodes = (0..20_000).map(|task| format!("{task} [Weight={}]\n", 10 + task * 37 % 91));
    let densest = format!("digraph {{\n{}}}", nodes.chain(iproduct!(525..20_000, 0..25).map(edge)).join(""));
    for (name, graph, processors, time_limit) in [
        ("random, 10,000 tasks", &graphs::dot("random", 10_000, 10.0, 1), 8, "2 s"),
        ("stencil, 10,000 tasks", &graphs::dot("stencil", 10_000, 10.0, 1), 64, "2 s"),
        ("20,000 tasks, 486,875 edges", &densest, 1024, "0 s"),
        ("20,000 tasks, 486,875 edges", &densest, 1024, "10 s"),
    ] {
        print_row(name, &processors.to_string(), time_limit, solve(graph, processors, time_limit));
    }
}

fn main() {
    let asked = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect_vec();
    for part in if asked.is_empty() { PARTS.map(String::from).to_vec() } else { asked } {
        match part.as_str() {
            "packing" => packing(),
            "workflow" => workflow(),
            "limits" => limits(),
            tasks => report(tasks.parse().expect("a number of tasks, `packing`, `workflow` or `limits`")),
        }
    }
}
