//! Real runs of each array kind, codec and mix of types stay under their cap, on this host's cores.
//!
//! `OUTCORE_CAP_RUNS=400 cargo test --release --test memory_cap -- --nocapture` makes the sweep longer, and prints
//! the largest share of a cap that any run took.
#![cfg(feature = "arrays")]

#[path = "common/arrays.rs"]
mod arrays;
mod common;

use std::{ffi::CString, fs, io::Write, path::Path, process::Command};

use fastrand::Rng;
use flate2::{Compression, write};
use itertools::Itertools;
use serde_json::{Value, json};

const KINDS: [&str; 4] = ["rechunk", "stencil", "matmul", "reduce"];
/// `npy` is no codec, but the other format.
const CODECS: [&str; 10] =
    ["zstd", "blosc-lz4", "npy", "gzip", "blosc-zstd", "lz4", "none", "blosc-blosclz", "zlib", "blosc-zlib"];
/// A case is made smaller until it takes no more requests than this.
const MOST_REQUESTS: f64 = 3000.0;

/// An input with noisy values. All its chunks are links to one file, which makes it quick to write.
#[derive(Debug)]
struct Input {
    codec: &'static str,
    level: i32,
    dtype: &'static str,
    chunks: [usize; 2],
    fortran: bool,
}

impl Input {
    fn random(random: &mut Rng, codec: &'static str, dtypes: &[&'static str]) -> Self {
        let chunks = [(); 2].map(|()| *random.choice(&[50, 128, 250, 500, 700]).unwrap());
        Self { codec, level: random.i32(1..=3), dtype: random.choice(dtypes).unwrap(), chunks, fortran: random.bool() }
    }

    fn itemsize(&self) -> usize {
        self.dtype[2..].parse().unwrap()
    }

    fn values(&self, count: usize) -> Vec<u8> {
        let mut random = Rng::with_seed(0);
        let mut bytes = Vec::new();
        for _ in 0..count {
            let value = random.u8(..16);
            match self.dtype {
                "<f4" => bytes.extend(f32::from(value).to_le_bytes()),
                ">f4" => bytes.extend(f32::from(value).to_be_bytes()),
                "<f8" => bytes.extend(f64::from(value).to_le_bytes()),
                _ => bytes.extend(&u64::from(value).to_le_bytes()[..self.itemsize()]),
            }
        }
        bytes
    }

    /// Returns the name of what it wrote.
    fn write(&self, folder: &Path, stem: &str, [rows, columns]: [usize; 2]) -> String {
        if self.codec == "npy" {
            let order = if self.fortran { "True" } else { "False" };
            let text = format!("{{'descr': '{}', 'fortran_order': {order}, 'shape': ({rows}, {columns})}}", self.dtype);
            let header = [&b"\x93NUMPY\x01\x00\x76\x00"[..], format!("{text:117}\n").as_bytes()].concat();
            fs::write(folder.join(format!("{stem}.npy")), [header, self.values(columns).repeat(rows)].concat())
                .unwrap();
            return format!("{stem}.npy");
        }
        let (compressor, chunk) = self.encode(self.values(self.chunks[0] * self.chunks[1]));
        let metadata = json!({
            "zarr_format": 2, "shape": [rows, columns], "chunks": self.chunks, "dtype": self.dtype, "fill_value": 0,
            "compressor": compressor, "filters": null, "order": if self.fortran { "F" } else { "C" },
        });
        let array = folder.join(format!("{stem}.zarr"));
        fs::create_dir(&array).unwrap();
        fs::write(array.join(".zarray"), metadata.to_string()).unwrap();
        fs::write(array.join("0.0"), chunk).unwrap();
        let grid = (0..rows.div_ceil(self.chunks[0])).cartesian_product(0..columns.div_ceil(self.chunks[1]));
        for (row, column) in grid.skip(1) {
            fs::hard_link(array.join("0.0"), array.join(format!("{row}.{column}"))).unwrap();
        }
        format!("{stem}.zarr")
    }

    /// The compressor's metadata, and the stored bytes.
    fn encode(&self, plain: Vec<u8>) -> (Value, Vec<u8>) {
        let mut stored = Vec::new();
        match self.codec {
            "none" => return (Value::Null, plain),
            "zstd" => stored = zstd::bulk::compress(&plain, self.level).unwrap(),
            "gzip" => write::GzEncoder::new(&mut stored, Compression::fast()).write_all(&plain).unwrap(),
            "zlib" => write::ZlibEncoder::new(&mut stored, Compression::fast()).write_all(&plain).unwrap(),
            "lz4" => return (json!({"id": "lz4"}), lz4(&plain)),
            _ => {
                let library = self.codec.strip_prefix("blosc-").unwrap();
                let level = if matches!(library, "zstd" | "zlib") { self.level } else { 3 * self.level };
                let metadata = json!({"id": "blosc", "cname": library, "clevel": level, "shuffle": 1});
                return (metadata, blosc(&plain, library, level, self.itemsize()));
            }
        }
        (json!({"id": self.codec, "level": self.level}), stored)
    }
}

fn lz4(plain: &[u8]) -> Vec<u8> {
    let (size, mut block) = (plain.len() as i32, vec![0u8; 2 * plain.len()]);
    // SAFETY: the function keeps within the two lengths that it is given.
    let length =
        unsafe { lz4_sys::LZ4_compress_default(plain.as_ptr().cast(), block.as_mut_ptr().cast(), size, 2 * size) };
    [&size.to_le_bytes(), &block[..length as usize]].concat()
}

fn blosc(plain: &[u8], library: &str, level: i32, itemsize: usize) -> Vec<u8> {
    let (library, mut stored) = (CString::new(library).unwrap(), vec![0u8; 2 * plain.len()]);
    let (from, to) = (plain.as_ptr().cast(), stored.as_mut_ptr().cast());
    // SAFETY: the function keeps within the two lengths that it is given.
    let length = unsafe {
        blosc_src::blosc_compress_ctx(level, 1, itemsize, plain.len(), from, to, stored.len(), library.as_ptr(), 0, 1)
    };
    stored[..length as usize].to_vec()
}

/// Writes the inputs of a case, whose sides are divided by `shrink`, and returns its problem without a cap.
fn problem(case: usize, shrink: usize, folder: &Path) -> Value {
    let mut random = Rng::with_seed(case as u64);
    let (kind, codec) = (KINDS[case % KINDS.len()], CODECS[case / KINDS.len() % CODECS.len()]);
    let [rows, inner, columns] = [(); 3].map(|()| random.usize(900..2200).div_ceil(shrink));
    let cores = std::thread::available_parallelism().unwrap().get();
    let mut problem = json!({"kind": kind, "output": "out.zarr", "machine": {"cores": cores}});
    if kind == "matmul" {
        let codecs = [codec, random.choice(CODECS).unwrap()];
        let dtypes = ["<f4", ">f4", "<f8", "|i1", "<i2", "<f2", "<i8"];
        let [left, right] = codecs.map(|codec| Input::random(&mut random, codec, &dtypes));
        let transpose = *random.choice(&[None, Some("left"), Some("right"), Some("both")]).unwrap();
        let [left_turns, right_turns] = ["left", "right"].map(|side| [Some(side), Some("both")].contains(&transpose));
        problem["left"] = left.write(folder, "left", if left_turns { [inner, rows] } else { [rows, inner] }).into();
        // Without `right`, the product is symmetric.
        if left_turns == right_turns || random.u8(..3) == 0 {
            let shape = if right_turns { [columns, inner] } else { [inner, columns] };
            problem["right"] = right.write(folder, "right", shape).into();
        }
        problem["transpose"] = json!(transpose);
        problem["precision"] = json!(random.choice([None, None, Some("float64")]));
    } else {
        let input = Input::random(&mut random, codec, &["|u1", "<i2", "<f4", ">f4", "<f8"]);
        problem["input"] = input.write(folder, "in", [rows, columns]).into();
    }
    if kind == "stencil" {
        problem["kernel"] = json!({"mean": {"size": random.choice([3, 5, 9])}});
        problem["steps"] = random.usize(1..=3).into();
    } else if kind == "reduce" {
        problem["statistic"] = json!(random.choice(["mean", "std", "median", "mode"]));
        problem["window"] = json!(random.choice([[-1, 1], [24, 1], [2, 2], [1, -1]]));
        if problem["window"] == json!([2, 2]) && problem["statistic"] != "std" {
            problem["levels"] = 4.into();
            return problem;
        }
    } else if kind == "rechunk" && random.bool() {
        problem["axes"] = json!([1, 0]);
    }
    if random.u8(..4) == 0 {
        problem["output"] = "out.npy".into();
    } else if kind == "rechunk" {
        problem["chunks"] = json!(random.choice([[2000, 30], [40, 1500], [300, 300], [700, 700]]));
    }
    problem["dtype"] = json!(random.choice([None, None, Some("uint8"), Some("float64")]));
    if problem["output"] == "out.zarr" && random.bool() {
        problem["shards"] = json!({"0": -1});
        problem["compressor"] = json!(random.choice(["none", "zstd", "gzip", "blosc"]));
    }
    problem
}

fn command(name: &str, problem: &Value, folder: &Path) -> Command {
    fs::write(folder.join("problem.yaml"), problem.to_string()).unwrap();
    let mut command = common::outcore();
    command.current_dir(folder).args([name, "problem.yaml", "--json"]);
    command
}

/// The share of its cap that a run took.
fn share_of_cap(problem: &Value, folder: &Path) -> f64 {
    let (ending, watched) = arrays::run_with_peak(&mut command("run", problem, folder));
    let measured = ending.json(0)["measured"]["peak_memory_bytes"].as_u64().unwrap();
    watched.max(measured) as f64 / problem["memory"].as_f64().unwrap()
}

/// A problem and its share of the cap, which is the least that will do for a third of the cases.
fn run_case(case: usize) -> (f64, Value) {
    let above_least = Rng::with_seed(!case as u64).choice([0, 0, 1 << 20, 4 << 20, 12 << 20, 30 << 20]).unwrap();
    for shrink in (0..).map(|halvings| 1 << halvings) {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut problem = problem(case, shrink, folder.path());
        let solve = |problem: &Value| common::finish(command("solve", problem, folder.path()).arg("--max-events=1"));
        problem["memory"] = 1.into();
        problem["memory"] = (solve(&problem).json(1)["reasons"][0]["need"].as_u64().unwrap() + above_least).into();
        if solve(&problem).json(0)["metrics"]["requests"].as_f64().unwrap() <= MOST_REQUESTS {
            return (share_of_cap(&problem, folder.path()), problem);
        }
    }
    unreachable!("an array of one element takes few requests")
}

#[test]
fn no_run_passes_its_cap() {
    let runs = std::env::var("OUTCORE_CAP_RUNS").map_or(KINDS.len() * CODECS.len(), |runs| runs.parse().unwrap());
    let results = (0..runs).map(|case| (case, run_case(case)));
    let (case, (share, problem)) = results.max_by(|(_, a), (_, b)| a.0.total_cmp(&b.0)).unwrap();
    println!("The worst of {runs} runs took {:.1}% of its cap. It is case {case}: {problem}", 100.0 * share);
    assert!(share <= 1.0);
}

#[test]
fn many_products_of_mixed_types_leave_no_gaps_in_the_heap() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let left = Input { codec: "npy", level: 0, dtype: "<f4", chunks: [0, 0], fortran: true };
    let right = Input { codec: "zstd", level: 1, dtype: "<f8", chunks: [500, 500], fortran: false };
    let problem = json!({
        "kind": "matmul", "output": "out.zarr", "memory": 56 << 20, "machine": {"cores": 2},
        "left": left.write(folder.path(), "left", [2000, 3000]),
        "right": right.write(folder.path(), "right", [3000, 2500]),
    });
    let share = share_of_cap(&problem, folder.path());
    assert!(share <= 1.0, "{share}");
}
