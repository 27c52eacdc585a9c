//! `cargo bench --bench padding`: how long a proof takes, and what padding gains on this processor.

mod common;
#[path = "padding/kernels.rs"]
mod kernels;

use std::ops::Range;

use common::{heading, launch, median, row};
use fastrand::Rng;
use itertools::Itertools;

const CASES: usize = 100;
const TARGET_SECONDS: f64 = 0.1;
const TIME_LIMIT: &str = "0.5s";

/// Up to 3 axes and 8 arrays on a first-level cache, whose boxes hold this percentage of its bytes.
fn random_problem(random: &mut Rng, percent: &Range<u64>) -> String {
    loop {
        let ways = if random.bool() { 8 } else { 12 };
        let (dtype, itemsize) = if random.bool() { ("float32", 4) } else { ("float64", 8) };
        let line_elements = 64 / itemsize;
        let sides = [128, 192, 256, 500, 512, 513, 1024];
        let shape = (0..random.usize(2..=3)).map(|_| random.choice(sides).unwrap()).collect_vec();
        let random_box = |random: &mut Rng| {
            let planes = (shape.len() == 3).then(|| random.u64(1..=5));
            planes.into_iter().chain([random.u64(1..=64), line_elements * random.u64(1..=8)]).collect_vec()
        };
        let different = (0..random.u8(1..=3)).map(|_| random_box(random)).collect_vec();
        let boxes = (0..random.u8(1..=8)).map(|_| random.choice(&different).unwrap()).collect_vec();
        let bytes: u64 = boxes.iter().map(|keep| itemsize * keep.iter().product::<u64>()).sum();
        if percent.contains(&(100 * bytes / (ways * 4096))) {
            let arrays =
                boxes.iter().enumerate().map(|(number, keep)| format!("a{number}: {{keep: {keep:?}}}")).join(", ");
            return format!(
                "{{kind: padding, machine: {{cache: {{size: {} KiB, ways: {ways}}}}}, shape: {shape:?}, dtype: {dtype}, \
                 step: {}, arrays: {{{arrays}}}}}",
                4 * ways,
                if random.bool() { 1 } else { line_elements }
            );
        }
    }
}

fn seeded_problems() {
    println!(
        "\n| Boxes, of the cache | Proved in 100 ms | Proved in {TIME_LIMIT} | Infeasible | With no scheme | Median time |"
    );
    println!("|---|---|---|---|---|---|");
    for percent in [5..25, 25..50, 50..70, 70..85, 85..101] {
        let mut random = Rng::with_seed(percent.start);
        let solve = |_| launch(&["solve", "-", "--time-limit", TIME_LIMIT], &random_problem(&mut random, &percent)).0;
        let runs = (0..CASES).map(solve).sorted_by(|a, b| a.seconds.total_cmp(&b.seconds)).collect_vec();
        let proved = runs.iter().filter(|run| run.result["proved_by"][0] == "search").collect_vec();
        let quick = proved.iter().filter(|run| run.seconds <= TARGET_SECONDS).count();
        let [infeasible, unknown] =
            ["infeasible", "unknown"].map(|status| runs.iter().filter(|run| run.result["status"] == status).count());
        let (share, median) = (format!("{}–{}%", percent.start, percent.end.min(100)), 1e3 * runs[CASES / 2].seconds);
        println!("| {share} | {quick} | {} | {infeasible} | {unknown} | {median:.1} ms |", proved.len());
    }
}

fn main() {
    let floor = heading();
    for name in ["column-strip", "lattice-boltzmann", "tiled-jacobi", "direct-mapped"] {
        let run = median(&["solve", &format!("problems/padding/{name}.yaml")], "");
        assert_eq!(run.result["status"], "optimal", "{name}");
        row(&format!("`{name}`"), &run, floor);
    }
    seeded_problems();
    kernels::compare();
}
