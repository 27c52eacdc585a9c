//! `cargo bench --bench gang [-- PART...]`: the whole command, on seeded problems and traces.
//!
//! A part is a number of jobs, for which it counts the proofs, or `traces`, `limits` or `replay`.

mod common;
#[path = "gang/workloads.rs"]
mod workloads;

use common::{Measurement, launch, measure, median};
use itertools::Itertools;
use serde_json::{Value, json};

const PARTS: [&str; 4] = ["10", "traces", "limits", "replay"];
const SEEDS: u64 = 48;
const BASELINES: [&str; 3] = ["first-come", "backfill", "priority"];

fn proofs(jobs: usize) {
    println!(
        "\n| Jobs | Rules | Proved optimal | Proved infeasible | Median | Nine in ten | Widest gap | Peak memory |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for rules in [false, true] {
        let solve =
            |seed| measure(&["solve", "-", "--time-limit", "2s"], &workloads::small(jobs, rules, seed).to_string());
        let runs = (0..SEEDS).map(solve).sorted_by(|a, b| a.seconds.total_cmp(&b.seconds)).collect_vec();
        let [optimal, infeasible] =
            ["optimal", "infeasible"].map(|status| runs.iter().filter(|run| run.result["status"] == status).count());
        let [half, most] = [runs.len() / 2, runs.len() * 9 / 10].map(|place| 1e3 * runs[place].seconds);
        let gap = runs.iter().filter_map(|run| gap(&run.result)).fold(0.0, f64::max);
        let memory = runs.iter().map(|run| run.mebibytes).fold(0.0, f64::max);
        let rules = if rules { "all" } else { "none" };
        println!(
            "| {jobs} | {rules} | {optimal} of {SEEDS} | {infeasible} | {half:.0} ms | {most:.0} ms | {gap:.1}% | {memory:.0} MiB |"
        );
    }
}

/// By how many percent the bound is below the answer.
fn gap(result: &Value) -> Option<f64> {
    Some(100.0 * (1.0 - result["objective"]["bound"].as_f64()? / result["objective"]["value"].as_f64()?))
}

/// Each case is a number of jobs, a load, and the rules: none, on waits and preemption, or those and on the workload.
fn traces(cases: &[(usize, f64, &str)]) {
    println!("\n| Jobs | Load | Rules | Whole command | Peak memory | `first-come` | `backfill` | `priority` | Gap |");
    println!("|---|---|---|---|---|---|---|---|---|");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.swf");
    for &(jobs, load, rules) in cases {
        std::fs::write(&path, workloads::trace(jobs, load, 1)).unwrap();
        let mut problem = json!({
            "kind": "gang", "trace": path, "slice": "10 s", "swap": "30 s",
            "classes": {"interactive": {"weight": 10, "queues": [0]}, "batch": {"queues": [1]}},
        });
        if rules != "none" {
            problem["classes"]["batch"] = json!({"queues": [1], "max_wait": "24 h", "do_not_disturb": "2 s"});
        }
        if rules == "all" {
            problem["max_workload"] = 1024.into();
        }
        let (Measurement { seconds, mebibytes, result }, complaint) = launch(&["solve", "-"], &problem.to_string());
        print!("| {jobs} | {:.0}% | {rules} | {seconds:.1} s | {mebibytes:.0} MiB | ", 100.0 * load);
        if result["status"] == "unknown" {
            println!("no timetable | | | |");
            continue;
        }
        assert_eq!(result["verification"]["verdict"], "passed", "{complaint}");
        let ours = result["objective"]["value"].as_f64().unwrap();
        let ratio =
            |name| result["baselines"][name].as_f64().map_or("late".into(), |theirs| format!("{:.2}×", theirs / ours));
        println!("{} | {:.0}% |", BASELINES.map(ratio).join(" | "), gap(&result).unwrap());
    }
}

/// Verifies 10,000 jobs, one after another, at two lengths.
fn replay() {
    println!("\n| Runs | Slices | `verify` |\n|---|---|---|");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scheme.json");
    for time in [1, 1_000_000_000_u64] {
        let each =
            |value: &dyn Fn(u64) -> Value| Value::from_iter((0..10_000).map(|job| (job.to_string(), value(job))));
        let jobs = each(&|_| json!({"processors": 1, "time": time}));
        let runs = each(&|job| json!([[job * time, (job + 1) * time]]));
        std::fs::write(&path, json!({"kind": "gang", "scheme": {"runs": runs}}).to_string()).unwrap();
        let problem = json!({"kind": "gang", "processors": 1, "slice": 1, "jobs": jobs});
        let run = median(&["verify", "-", path.to_str().unwrap()], &problem.to_string());
        assert_eq!(run.result["status"], "feasible");
        println!("| 10,000 | {:e} | {:.0} ms |", 10_000 * time, 1e3 * run.seconds);
    }
}

fn main() {
    let asked = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect_vec();
    for part in if asked.is_empty() { PARTS.map(String::from).to_vec() } else { asked } {
        match part.as_str() {
            "traces" => {
                traces(&[(20_000, 0.4, "none"), (20_000, 0.8, "none"), (20_000, 0.8, "waits"), (20_000, 0.6, "all")])
            }
            "limits" => traces(&[(20_000, 0.8, "all"), (50_000, 0.8, "none"), (50_000, 100.0, "none")]),
            "replay" => replay(),
            jobs => proofs(jobs.parse().expect("a number of jobs, `traces`, `limits` or `replay`")),
        }
    }
}
