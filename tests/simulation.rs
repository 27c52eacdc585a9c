//! The solver's time against the replay's simulation, on seeded problems of a realistic size.
//!
//! `OUTCORE_CASES=10` runs ten times as many, and `--nocapture` shows each.
#![cfg(feature = "arrays")]

use fastrand::Rng;
use outcore::{Options, Problem, Status};
use rstest::rstest;
use serde_json::{Value, json};

const CASES: u64 = 24;
/// Nine in ten must be within the first, and all within the second.
const USUAL_ERROR: f64 = 0.05;
const WORST_ERROR: f64 = 0.25;

fn pick(random: &mut Rng, choices: Value) -> Value {
    random.choice(choices.as_array().unwrap()).unwrap().clone()
}

fn machine(random: &mut Rng) -> Value {
    let fast = json!({"read": "5 GB/s", "write": "3 GB/s", "request": "10 us", "file": "40 us", "latency": "200 us"});
    let remote =
        json!({"read": "400 MB/s", "write": "300 MB/s", "request": "20 us", "latency": "3 ms", "in_flight": 8});
    let mut machine = pick(random, json!([{}, {"base": "spinning-disk"}, {"disk": fast}, {"disk": remote}]));
    machine["cores"] = pick(random, json!([2, 4, 16]));
    machine["core"] = pick(random, json!([{}, {"request": "15 us", "file": "60 us", "encode": "1 GB/s"}]));
    machine
}

/// A flat file, or chunks of one of these shapes, which may be compressed.
fn array(random: &mut Rng, shape: &[u64], chunks: Value) -> Value {
    let mut array = json!({"shape": shape, "dtype": pick(random, json!(["uint16", "float32", "float64"]))});
    if random.u8(..4) > 0 {
        array["chunks"] = pick(random, chunks);
        array["compressor"] = pick(random, json!([null, "zstd"]));
    }
    array
}

fn volume(random: &mut Rng) -> Value {
    let shape = [random.u64(300..1500), random.u64(400..900), random.u64(400..900)];
    array(random, &shape, json!([[64, 64, 64], [100, 100, 100], [4, shape[1], shape[2]], [16, 256, 256]]))
}

fn matrix(random: &mut Rng, rows: u64, columns: u64) -> Value {
    array(random, &[rows, columns], json!([[512, 512], [1000, 1000], [64, columns]]))
}

fn stencil(random: &mut Rng) -> Value {
    let [rows, columns] = [(); 2].map(|()| random.u64(8000..30_000));
    let input = if random.bool() { volume(random) } else { matrix(random, rows, columns) };
    let kernel = pick(random, json!([{"mean": {"size": 3}}, {"gaussian": {"sigma": 2}}, {"median": {"size": 3}}]));
    json!({"kind": "stencil", "input": input, "kernel": kernel, "steps": pick(random, json!([1, 1, 4, 16]))})
}

fn rechunk(random: &mut Rng) -> Value {
    let chunks = pick(random, json!([[-1, 16, 16], [64, 64, 64], [1, -1, -1], [128, 32, -1]]));
    let axes = pick(random, json!([[0, 1, 2], [0, 1, 2], [2, 1, 0]]));
    json!({"kind": "rechunk", "input": volume(random), "chunks": chunks, "axes": axes})
}

fn reduce(random: &mut Rng) -> Value {
    let mut problem = json!({"kind": "reduce", "input": volume(random)});
    problem["statistic"] = pick(random, json!(["mean", "median"]));
    problem["window"] = pick(random, json!([[-1, 1, 1], [24, 1, 1], [2, 2, 2], [1, -1, -1]]));
    if problem["window"] == json!([2, 2, 2]) && random.bool() {
        (problem["levels"], problem["chunks"], problem["statistic"]) = (json!(4), json!(64), json!("mean"));
    }
    problem
}

fn matmul(random: &mut Rng) -> Value {
    let [rows, inner, columns] = [(); 3].map(|()| random.u64(1000..12_000));
    match random.u8(..4) {
        0 => json!({"kind": "matmul", "left": matrix(random, 20 * rows, inner / 4), "transpose": "left"}),
        _ => json!({"kind": "matmul", "left": matrix(random, rows, inner), "right": matrix(random, inner, columns)}),
    }
}

#[rstest]
#[case::stencil(stencil)]
#[case::rechunk(rechunk)]
#[case::reduce(reduce)]
#[case::matmul(matmul)]
fn the_chosen_scheme_takes_about_as_long_as_its_simulation(#[case] kind: fn(&mut Rng) -> Value) {
    let cases = CASES * std::env::var("OUTCORE_CASES").map_or(1, |factor| factor.parse().unwrap());
    let (mut misses, mut worst) = (Vec::new(), 0.0);
    for seed in 0..cases {
        let mut random = Rng::with_seed(seed);
        let mut problem = kind(&mut random);
        problem["machine"] = machine(&mut random);
        problem["memory"] = pick(&mut random, json!(["128 MiB", "256 MiB", "1 GiB", "8 GiB"]));
        problem["compression_ratio"] = pick(&mut random, json!([1, 1, 2.5]));
        let outcome = Problem::from_yaml(&problem.to_string()).unwrap().solve(&Options::default()).unwrap();
        assert_eq!(outcome.status(), Status::Optimal, "{problem}");
        let result = json!(outcome);
        let simulated = result["verification"]["metrics"]["simulated_seconds"].as_f64().unwrap();
        let error = outcome.objective().unwrap() / simulated - 1.0;
        let line = format!("{:+.1}% of {simulated:.2} s, seed {seed}: {problem} {}", 100.0 * error, result["scheme"]);
        println!("{line}");
        worst = error.abs().max(worst);
        if error.abs() > USUAL_ERROR {
            misses.push(line);
        }
    }
    let is_near = 10 * misses.len() as u64 <= cases && worst < WORST_ERROR;
    assert!(is_near, "{} of {cases} are out:\n{}", misses.len(), misses.join("\n"));
}
