//! Two real loops on this processor: unpadded, with the usual advice, and with outcore's scheme.

use std::{fs, hint::black_box, time::Instant};

use serde_json::Value;

use crate::common::measure;

const COLUMN_SWEEP: &str = "{kind: padding, shape: [512, 512], dtype: uint64, arrays: {a: {keep: [512, 1]}}}";
const JACOBI: &str = include_str!("../../problems/padding/tiled-jacobi.yaml");
const JACOBI_SIDE: usize = 256;
const JACOBI_TILE: [usize; 2] = [14, 40];
const LINE_ELEMENTS: usize = 8;
const TRIALS: usize = 9;

struct Layout {
    name: &'static str,
    shape: Vec<usize>,
    gap_elements: usize,
    extra_bytes: u64,
    /// In each round, by the model.
    misses: u64,
}

/// One pass of a loop over an allocation that starts on a line. It returns how many elements it did.
type Kernel = fn(&mut [f64], &Layout) -> usize;

pub fn compare() {
    let cache = host_cache();
    println!(
        "\n{cache}\n\n| Loop | Layout | Extra bytes | Misses a round | Time an element | × ours |\n|---|---|---|---|---|---|"
    );
    for (name, problem, kernel) in
        [("column sweep", COLUMN_SWEEP, column_sweep as Kernel), ("3-D stencil", JACOBI, jacobi)]
    {
        let layouts = layouts(problem, &cache);
        let times = median_times(&layouts, kernel);
        for (layout, time) in layouts.iter().zip(&times) {
            let (nanoseconds, ratio) = (1e9 * time, time / times[times.len() - 1]);
            let Layout { name: label, shape, extra_bytes, misses, .. } = layout;
            println!("| {name} | {label}, {shape:?} | {extra_bytes} | {misses} | {nanoseconds:.2} ns | {ratio:.2} |");
        }
    }
}

/// An assignment for `--set`, from Linux's description of the first-level data cache.
fn host_cache() -> String {
    let read = |name| fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index0/{name}")).unwrap();
    let [size, ways, line] = ["size", "ways_of_associativity", "coherency_line_size"].map(read);
    assert_eq!((read("type").trim(), line.trim()), ("Data", "64"));
    format!("machine={{cache: {{size: {}iB, ways: {}, line: 64}}}}", size.trim(), ways.trim())
}

/// The baselines, and then our scheme.
fn layouts(problem: &str, cache: &str) -> Vec<Layout> {
    let result = measure(&["solve", "-", "--set", cache], problem).result;
    let lengths = |shape: &Value| serde_json::from_value::<Vec<usize>>(shape.clone()).unwrap();
    let unpadded = lengths(&serde_yaml::from_str::<Value>(problem).unwrap()["shape"]);
    let baseline = |(row, (name, more)): (usize, (&'static str, usize))| {
        let mut shape = unpadded.clone();
        *shape.last_mut().unwrap() += more;
        let [extra_bytes, misses] =
            [&result["baselines"][name], &result["misses"][row]["misses"]].map(|n| n.as_u64().unwrap());
        Layout { name, shape, gap_elements: 0, extra_bytes, misses }
    };
    let ours = Layout {
        name: "ours",
        shape: lengths(&result["scheme"]["shape"]),
        gap_elements: lengths(&result["scheme"]["gaps"]).first().map_or(0, |bytes| bytes / 8),
        extra_bytes: result["objective"]["value"].as_u64().unwrap(),
        misses: result["metrics"]["misses"].as_u64().unwrap(),
    };
    let baselines = [("unpadded", 0), ("one-element", 1), ("one-line", LINE_ELEMENTS)];
    baselines.into_iter().enumerate().map(baseline).chain([ours]).collect()
}

/// Seconds an element. The layouts take turns in one allocation, so that all meet the same pages and the same noise.
fn median_times(layouts: &[Layout], kernel: Kernel) -> Vec<f64> {
    let room = |layout: &Layout| 2 * (layout.shape.iter().product::<usize>() + LINE_ELEMENTS) + layout.gap_elements;
    let mut memory = vec![1.0_f64; layouts.iter().map(room).max().unwrap()];
    let start = memory.as_ptr().align_offset(8 * LINE_ELEMENTS);
    let mut times = vec![Vec::new(); layouts.len()];
    for _ in 0..TRIALS {
        for (layout, times) in layouts.iter().zip(&mut times) {
            let (began, mut elements) = (Instant::now(), 0);
            while began.elapsed().as_millis() < 40 {
                elements += kernel(black_box(&mut memory[start..]), black_box(layout));
            }
            times.push(began.elapsed().as_secs_f64() / elements as f64);
        }
    }
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    times.iter().map(|times| times[TRIALS / 2]).collect()
}

/// Sums each column in turn. The sums are of integers, so that the loads set the pace and not the additions.
fn column_sweep(memory: &mut [f64], layout: &Layout) -> usize {
    let [rows, stride] = layout.shape[..] else { unreachable!("two axes") };
    for column in 0..rows {
        let values = memory[column..].iter().step_by(stride).take(rows);
        black_box(values.fold(0, |sum: u64, value| sum.wrapping_add(value.to_bits())));
    }
    rows * rows
}

/// One step of the example's 7-point stencil, in tiles that run along the slowest axis.
fn jacobi(memory: &mut [f64], layout: &Layout) -> usize {
    let (row, plane) = (layout.shape[2], layout.shape[1] * layout.shape[2]);
    let (old, new) = memory.split_at_mut((JACOBI_SIDE * plane).next_multiple_of(LINE_ELEMENTS) + layout.gap_elements);
    let end = JACOBI_SIDE - 1;
    for first_row in (1..end).step_by(JACOBI_TILE[0]) {
        for first_column in (1..end).step_by(JACOBI_TILE[1]) {
            let width = JACOBI_TILE[1].min(end - first_column);
            for z in 1..end {
                for y in first_row..end.min(first_row + JACOBI_TILE[0]) {
                    let at = z * plane + y * row + first_column;
                    let [a, b, c, d, e, f, g] = [at, at - 1, at + 1, at - row, at + row, at - plane, at + plane]
                        .map(|from| &old[from..][..width]);
                    for (x, value) in new[at..][..width].iter_mut().enumerate() {
                        *value = 0.4 * a[x] + 0.1 * (b[x] + c[x] + d[x] + e[x] + f[x] + g[x]);
                    }
                }
            }
        }
    }
    (end - 1).pow(3)
}
