//! What `run` computes: equal to a naive reference, and the same bits under every scheme.
#![cfg(feature = "arrays")]

#[path = "common/arrays.rs"]
mod arrays;
mod common;

use std::path::Path;

use arrays::{read_npy, read_zarr, write_npy, write_zarr};
use fastrand::Rng;
use itertools::Itertools;
use rstest::rstest;
use serde_json::{Value, json};

const BOUNDARIES: [&str; 5] = ["reflect", "mirror", "nearest", "wrap", "constant"];
const FILL: f64 = 0.75;

/// A weight, and its offset on each axis.
type Tap = (f64, Vec<i64>);

/// Folds an index back one edge at a time.
fn inside(mut index: i64, length: i64, boundary: &str) -> Option<i64> {
    while !(0..length).contains(&index) {
        index = match (boundary, index < 0) {
            ("constant", _) => return None,
            ("wrap", below) => index + if below { length } else { -length },
            ("reflect", true) => -1 - index,
            ("reflect", false) => 2 * length - 1 - index,
            ("mirror", true) if length > 1 => -index,
            ("mirror", false) if length > 1 => 2 * length - 2 - index,
            _ => index.clamp(0, length - 1),
        };
    }
    Some(index)
}

fn correlate(values: &[f64], shape: &[usize], taps: &[Tap], boundary: &str) -> Vec<f64> {
    let at = |point: &[i64], offset: &[i64]| {
        let index = (0..shape.len()).try_fold(0, |flat, axis| {
            let length = shape[axis] as i64;
            Some(flat * length + inside(point[axis] + offset[axis], length, boundary)?)
        });
        index.map_or(FILL, |index| values[index as usize])
    };
    let points = shape.iter().map(|&length| 0..length as i64).multi_cartesian_product();
    points.map(|point| taps.iter().map(|(weight, offset)| weight * at(&point, offset)).sum()).collect()
}

/// A kernel as it is written, and the correlations of one step.
fn random_kernel(random: &mut Rng, axes: usize, most_depth: i64) -> (Value, Vec<Vec<Tap>>) {
    let depths = (0..axes).map(|_| random.i64(0..=most_depth)).collect_vec();
    let along = |axis: usize, height: &dyn Fn(f64) -> f64| -> Vec<Tap> {
        let line = -depths[axis]..=depths[axis];
        let total: f64 = line.clone().map(|x| height(x as f64)).sum();
        line.map(|x| (height(x as f64) / total, (0..axes).map(|other| if other == axis { x } else { 0 }).collect()))
            .collect()
    };
    match random.u8(..4) {
        0 => {
            let sizes = depths.iter().map(|depth| 2 * depth + 1).collect_vec();
            (json!({"mean": {"size": sizes}}), (0..axes).map(|axis| along(axis, &|_| 1.0)).collect())
        }
        1 => {
            let sigmas = depths.iter().map(|&depth| depth as f64 / 4.0).collect_vec();
            let bell = |axis: usize| along(axis, &|x| (-0.5 * (x / sigmas[axis].max(1e-9)).powi(2)).exp());
            (json!({"gaussian": {"sigma": sigmas}}), (0..axes).map(bell).collect())
        }
        _ => {
            let offsets = depths.iter().map(|&depth| -depth..=depth).multi_cartesian_product().collect_vec();
            let mut weight = || if random.usize(..offsets.len()) < 7 { (random.f64() - 0.3) / 2.0 } else { 0.0 };
            let weights = offsets.iter().map(|_| weight()).collect_vec();
            let nest =
                |items: Vec<Value>, depth: &i64| items.chunks(2 * *depth as usize + 1).map(|row| json!(row)).collect();
            let nested = depths.iter().rev().fold(weights.iter().map(|weight| json!(weight)).collect(), nest);
            let taps = weights.into_iter().zip(offsets).filter(|(weight, _)| *weight != 0.0).collect();
            (json!({"weights": nested[0]}), vec![taps])
        }
    }
}

/// Runs a problem, by a scheme or by the best one, and checks the bytes moved against the replay's.
fn run(folder: &Path, problem: &Value, scheme: Option<Value>) {
    let mut args = vec![
        "run".into(),
        common::write(folder, "problem.json", problem.to_string()),
        "--force".into(),
        "--json".into(),
    ];
    if let Some(scheme) = scheme {
        let scheme = json!({"kind": "stencil", "scheme": scheme}).to_string();
        args.extend(["--scheme".into(), common::write(folder, "scheme.json", scheme)]);
    }
    let result = common::finish(common::outcore().args(args)).json(0);
    for bytes in ["bytes_read", "bytes_written"] {
        assert_eq!(result["measured"][bytes], result["verification"]["metrics"][bytes], "{bytes} of {problem}");
    }
}

fn check_random_case(seed: u64, shape: &[usize], most_depth: i64) {
    let (mut random, folder) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
    let (folder, axes) = (folder.path(), shape.len());
    let (boundary, steps) = (BOUNDARIES[seed as usize % 5], random.usize(1..=4));
    let (kernel, stages) = random_kernel(&mut random, axes, most_depth);
    let mut values = (0..shape.iter().product()).map(|_: usize| random.f64()).collect_vec();
    if random.u8(..4) == 0 {
        let hole = random.usize(..values.len());
        values[hole] = f64::NAN;
    }

    let mut chunks = || shape.iter().map(|&length| random.usize(length.div_ceil(3)..=length)).collect_vec();
    let (input_chunks, output_chunks) = (chunks(), chunks());
    let [input, output] = [("in.npy", "in.zarr"), ("out.npy", "out.zarr")]
        .map(|(flat, chunked)| if random.u8(..3) == 0 { chunked } else { flat });
    let mut problem = json!({
        "kind": "stencil", "input": input, "output": output, "kernel": kernel, "steps": steps, "boundary": boundary, "memory": "1 GiB",
    });
    match input {
        "in.npy" => write_npy(folder.join(input), shape, &values),
        _ => write_zarr(folder.join(input), shape, &input_chunks, &values, false),
    }
    if output == "out.zarr" {
        problem["chunks"] = json!(output_chunks);
    }
    if boundary == "constant" {
        problem["fill"] = json!(FILL);
    }
    let result =
        || if output == "out.npy" { read_npy::<f64>(folder.join(output)) } else { read_zarr(folder.join(output)) };

    run(folder, &problem, None);
    let (output_shape, best) = result();
    let expected = stages.iter().cycle().take(stages.len() * steps);
    let expected = expected.fold(values, |values, taps| correlate(&values, shape, taps, boundary));
    let agree = |(ours, theirs): (&f64, &f64)| (ours - theirs).abs() < 1e-12 || (ours.is_nan() && theirs.is_nan());
    assert!(output_shape == shape && best.iter().zip_eq(&expected).all(agree), "seed {seed}: {shape:?} {problem}");

    for cores in [1, 5] {
        let (stream, fused) = (random.usize(..axes), random.usize(1..=steps));
        let mut side = |axis: usize| match (shape[axis], random.usize(shape[axis].div_ceil(4)..=shape[axis])) {
            (_, side) if axis == stream => side.div_ceil(random.usize(1..=3)),
            (length, _) if boundary == "wrap" && fused * most_depth as usize > length => length,
            (length, side) if output == "out.zarr" => side.next_multiple_of(output_chunks[axis]).min(length),
            (_, side) => side,
        };
        let tile = (0..axes).map(&mut side).collect_vec();
        let scheme = json!({"stream_axis": stream, "tile": tile, "fused_steps": fused, "buffers": random.u8(1..=3)});
        problem["machine"] = json!({"cores": cores});
        run(folder, &problem, Some(scheme.clone()));
        let bits = |values: &[f64]| values.iter().map(|value| value.to_bits()).collect_vec();
        assert!(bits(&result().1) == bits(&best), "seed {seed}: {shape:?} {problem} {scheme}");
    }
}

#[rstest]
fn small_arrays_with_halos_that_may_be_deeper(#[values(1, 2, 3, 4, 5)] axes: usize) {
    for seed in (0..10).map(|case| 1000 * axes as u64 + case) {
        let mut random = Rng::with_seed(!seed);
        let shape = (0..axes).map(|_| random.usize(1..=[30, 14, 8, 5, 4][axes - 1])).collect_vec();
        check_random_case(seed, &shape, [9, 5, 3, 2, 1][axes - 1]);
    }
}

/// Large enough for several strips, for rings that turn, and for rings that slide.
#[rstest]
#[case(1, &[20_000])]
#[case(2, &[7, 2400])]
#[case(3, &[300, 70])]
#[case(4, &[6, 45, 70])]
fn arrays_that_outgrow_the_window(#[case] case: u64, #[case] shape: &[usize]) {
    (0..5).for_each(|seed| check_random_case(100 * case + seed, shape, 1 + i64::from(shape.len() < 3)));
}

/// On several cores a narrow array is shared out along its length. The slabs end at odd places.
#[rstest]
#[case(&[140_000], json!({"weights": [0.25, 0.5, 0.0, 0.125, 0.125]}))]
#[case(&[140_000], json!({"mean": {"size": 41}}))]
#[case(&[50_000, 3], json!({"max": {"size": [19, 3]}}))]
fn a_long_narrow_array_has_the_same_bits_on_any_number_of_cores(#[case] shape: &[usize], #[case] kernel: Value) {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(1));
    let values = (0..shape.iter().product()).map(|_: usize| random.f32()).collect_vec();
    write_npy(folder.path().join("in.npy"), shape, &values);
    let tile = [&[shape[0] / 5 - 7], &shape[1..]].concat();
    let scheme = json!({"stream_axis": 0, "tile": tile, "fused_steps": 2, "buffers": 2});
    for boundary in ["reflect", "wrap", "constant"] {
        let [one, several] = [(1, Some(scheme.clone())), (3, (boundary != "constant").then(|| scheme.clone()))].map(
            |(cores, scheme)| {
                let problem = json!({
                    "kind": "stencil", "input": "in.npy", "output": "out.npy", "kernel": kernel, "steps": 3,
                    "boundary": boundary, "machine": {"base": "laptop-ssd", "cores": cores},
                });
                run(folder.path(), &problem, scheme);
                read_npy::<f32>(folder.path().join("out.npy")).1
            },
        );
        assert!(one == several, "{boundary}");
    }
}

#[test]
fn one_axis_is_planned_on_all_cores() {
    let seconds = |cores: u64| {
        let problem = json!({
            "kind": "stencil", "input": {"shape": [1 << 26], "dtype": "float64"}, "kernel": {"mean": {"size": 3}},
            "steps": 1000, "memory": "1 GiB", "machine": {"base": "laptop-ssd", "cores": cores},
        });
        common::pipe(problem.to_string(), &["solve", "-", "--json"]).json(0)["objective"]["value"].as_f64().unwrap()
    };
    assert!(seconds(1) > 3.5 * seconds(4));
}

/// Each row reflects to `c b a | a b c d e | e d c`, and the two rows to `b b a | a b | b a a`.
#[test]
fn a_halo_deeper_than_the_array_gives_the_padded_result() {
    let folder = tempfile::tempdir().unwrap();
    write_npy(folder.path().join("in.npy"), &[2, 5], &[0f32, 7., 14., 21., 28., 70., 77., 84., 91., 98.]);
    let problem = json!({"kind": "stencil", "input": "in.npy", "output": "out.npy", "kernel": {"mean": {"size": 7}}});
    run(folder.path(), &problem, None);
    let expected = [49., 51., 54., 57., 59., 39., 41., 44., 47., 49.];
    let (_, values) = read_npy::<f32>(folder.path().join("out.npy"));
    assert!(values.iter().zip_eq(expected).all(|(ours, theirs)| (ours - theirs).abs() < 1e-4), "{values:?}");
}

#[rstest]
fn an_empty_array_gives_an_empty_array(#[values(&[0][..], &[3, 0, 2][..])] shape: &[usize]) {
    let folder = tempfile::tempdir().unwrap();
    write_npy::<f64>(&folder.path().join("in.npy"), shape, &[]);
    let problem =
        json!({"kind": "stencil", "input": "in.npy", "output": "out.npy", "kernel": {"mean": {"size": 3}}, "steps": 9});
    run(folder.path(), &problem, None);
    assert_eq!(read_npy::<f64>(folder.path().join("out.npy")), (shape.to_vec(), Vec::new()));
}
