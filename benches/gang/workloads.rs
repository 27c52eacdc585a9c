//! Seeded problems and traces.

use std::fmt::Write;

use fastrand::Rng;
use serde_json::{Map, Value, json};

/// A problem on 32 processors whose work fills 80 of about 100 slices, or whose longest job does.
///
/// The seeds go through each swap of 0 to 2 slices; widths that are powers of two or any number; three weights or one;
/// and submissions over 50 slices or 10. With `rules` there is a cap on the workload, the long jobs have a
/// `do_not_disturb` and a `max_wait`, and some cannot be preempted.
pub fn small(jobs: usize, rules: bool, seed: u64) -> Value {
    let mut random = Rng::with_seed(seed);
    let [any_width, one_weight, burst] = [3, 6, 12].map(|period| seed / period % 2 == 1);
    let mut draw = |_| {
        let class = ["interactive", "batch", "benchmark", "production", "production"][random.usize(..5)];
        let width = if any_width { random.u64(1..=32) } else { 1 << random.u32(..=5) };
        let time = random.u64(1..=if class == "interactive" { 10 } else { 60 }) as f64;
        (class, width, time, random.u64(..if burst { 10 } else { 50 }))
    };
    let drawn: Vec<_> = (0..jobs).map(&mut draw).collect();
    let filled: f64 = drawn.iter().map(|&(_, width, time, _)| width as f64 * time / 32.0).sum();
    let scale = 80.0 / drawn.iter().map(|&(_, _, time, _)| time).fold(filled, f64::max);
    let job = |(number, (class, width, time, submit)): (usize, (&str, u64, f64, u64))| {
        let time = (time * scale).round().max(1.0);
        (number.to_string(), json!({"processors": width, "time": time, "submit": submit, "class": class}))
    };
    let [heavy, middle] = if one_weight { [1, 1] } else { [10, 3] };
    let mut problem = json!({
        "kind": "gang", "processors": 32, "slice": 1, "swap": seed % 3,
        "classes": {"interactive": {"weight": heavy}, "batch": {"weight": middle}, "benchmark": {}, "production": {}},
        "jobs": drawn.into_iter().enumerate().map(job).collect::<Map<_, _>>(),
    });
    if rules {
        problem["max_workload"] = 64.into();
        problem["classes"]["benchmark"] = json!({"preempt": false});
        problem["classes"]["production"] = json!({"max_wait": 60, "do_not_disturb": 0.125});
    }
    problem
}

/// An SWF trace for 256 processors, which offers them the given `load` on average, and more by day than by night.
///
/// Six jobs in ten are in queue 0 and run for 10 s to 20 min. The others are in queue 1 and run for 5 min to 8 h.
pub fn trace(jobs: usize, load: f64, seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let mut draw = |_| {
        let queue = usize::from(random.u32(..10) >= 6);
        let (shortest, longest): (f64, f64) = [(10.0, 1200.0), (300.0, 28_800.0)][queue];
        let time = (shortest * (longest / shortest).powf(random.f64())).round();
        let width: u64 = if random.u32(..4) == 0 { random.u64(1..=64) } else { 1 << random.u32(..=[6, 8][queue]) };
        (queue, time, width)
    };
    let drawn: Vec<_> = (0..jobs).map(&mut draw).collect();
    let work: f64 = drawn.iter().map(|&(_, time, width)| time * width as f64).sum();
    let mean_gap = work / 256.0 / load / jobs as f64;
    let mut text = String::from("; Version: 2.2\n; MaxProcs: 256\n");
    let mut now = 0.0;
    for (number, (queue, time, width)) in (1..).zip(drawn) {
        writeln!(text, "{number} {now:.0} -1 {time} {width} -1 -1 -1 -1 -1 1 1 1 -1 {queue} -1 -1 -1").unwrap();
        // Submissions at the peak rate, thinned by the time of day.
        loop {
            now -= (1.0 - random.f64()).ln() * mean_gap / 1.6;
            if 1.6 * random.f64() < 1.0 + 0.6 * (now * std::f64::consts::TAU / 86_400.0).sin() {
                break;
            }
        }
    }
    text
}
