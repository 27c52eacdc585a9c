//! `machine: host`, with a cache folder of its own and on this machine's own disk.
#![cfg(feature = "arrays")]

mod common;

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
};

use common::{finish, outcore, write};
use serde_json::{Value, json};

struct Host {
    top: tempfile::TempDir,
}

impl Host {
    fn new() -> Self {
        let top = tempfile::tempdir().unwrap();
        fs::create_dir(top.path().join("data")).unwrap();
        Self { top }
    }

    fn data(&self) -> PathBuf {
        self.top.path().join("data")
    }

    fn result(&self, command: &str, problem: &Value) -> Value {
        let file = tempfile::NamedTempFile::new_in(self.data()).unwrap();
        fs::write(&file, problem.to_string()).unwrap();
        let mut outcore = outcore();
        outcore.env("XDG_CACHE_HOME", self.top.path().join("cache"));
        finish(outcore.args([command, file.path().to_str().unwrap(), "--json"])).json(0)
    }

    fn kept(&self) -> PathBuf {
        let files = fs::read_dir(self.top.path().join("cache/outcore")).unwrap().map(|entry| entry.unwrap().path());
        let mut kept: Vec<_> = files.filter(|path| path.extension().is_some_and(|ending| ending == "json")).collect();
        assert_eq!(kept.len(), 1, "{kept:?}");
        kept.remove(0)
    }
}

fn copy(machine: &Value) -> Value {
    json!({"kind": "rechunk", "input": {"shape": [1 << 30], "dtype": "uint8"}, "memory": "1 GiB", "machine": machine})
}

/// A ramp of 1024 × 1024 float32, which zstd shrinks many times over.
fn ramp(folder: &Path) {
    let header = format!("{:117}\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (1024, 1024), }");
    let values = (0..1 << 20).flat_map(|index| ((index % 1024 / 16) as f32).to_le_bytes());
    let bytes: Vec<u8> =
        [&b"\x93NUMPY\x01\x00\x76\x00"[..], header.as_bytes()].concat().into_iter().chain(values).collect();
    fs::write(folder.join("ramp.npy"), bytes).unwrap();
}

#[test]
fn the_disk_is_measured_once_and_again_if_the_cache_is_damaged() {
    let (host, problem) = (Host::new(), copy(&json!("host")));
    let [first, second] = thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| host.result("solve", &problem))).map(|solving| solving.join().unwrap())
    });
    assert_eq!(first["host"], second["host"], "one of two processes measures, and the other waits for it");
    assert_eq!(first["host"]["machine"]["cores"], thread::available_parallelism().unwrap().get());
    assert_eq!(host.data().read_dir().unwrap().count(), 0, "the test files are gone");

    let mut kept: Value = serde_json::from_slice(&fs::read(host.kept()).unwrap()).unwrap();
    kept["copy"] = json!(123e6);
    fs::write(host.kept(), kept.to_string()).unwrap();
    assert_eq!(host.result("solve", &problem)["host"]["machine"]["core"]["copy"], 123_000_000);

    kept["disk"]["read"] = json!(-1);
    fs::write(host.kept(), kept.to_string()).unwrap();
    assert_ne!(host.result("solve", &problem)["host"]["machine"]["core"]["copy"], 123_000_000);
    assert_ne!(fs::read_to_string(host.kept()).unwrap(), kept.to_string());
}

#[test]
fn the_first_measurement_fits_a_small_cap() {
    let host = Host::new();
    ramp(&host.data());
    let problem =
        json!({"kind": "rechunk", "input": "ramp.npy", "output": "copy.npy", "memory": "32 MiB", "machine": "host"});
    let peak = host.result("run", &problem)["measured"]["peak_memory_bytes"].as_u64().unwrap();
    assert!(peak <= 32 << 20, "{peak}");
    assert!(host.kept().exists());
}

#[test]
fn each_kind_is_fitted_to_its_input_and_can_be_repeated() {
    let host = Host::new();
    ramp(&host.data());
    let to_zarr =
        json!({"kind": "rechunk", "input": "ramp.npy", "output": "g.zarr/ramp", "chunks": 256, "compressor": "zstd"});
    assert!(host.result("run", &to_zarr).get("host").is_none());

    let (array, mean) = ("g.zarr/ramp", json!({"mean": {"size": 3}}));
    for (mut problem, own_figure, built_in) in [
        (json!({"kind": "rechunk", "input": array, "chunks": 128}), "/core/decode", 1e9),
        (json!({"kind": "stencil", "input": array, "kernel": mean}), "/core/stencil", 200e9),
        (json!({"kind": "stencil", "input": "g.zarr", "kernel": mean}), "/core/encode", 400e6),
        (json!({"kind": "reduce", "input": array, "window": 4, "statistic": "median"}), "/reduce/ordering", 8.0),
        (json!({"kind": "reduce", "input": array, "window": [-1, 1], "statistic": "var"}), "/reduce/folding", 1.0),
        (json!({"kind": "matmul", "left": array, "right": array}), "/core/matmul", 30e9),
    ] {
        (problem["machine"], problem["memory"]) = (json!("host"), json!("256 MiB"));
        let measured = host.result("solve", &problem);
        assert!(measured["host"]["compression_ratio"].as_f64().unwrap() > 2.0, "{measured}");
        assert_ne!(measured["host"]["machine"].pointer(own_figure).unwrap().as_f64(), Some(built_in), "{problem}");

        problem.as_object_mut().unwrap().extend(measured["host"].as_object().unwrap().clone());
        let repeated = host.result("solve", &problem);
        assert!(repeated.get("host").is_none());
        assert_eq!((&repeated["scheme"], &repeated["metrics"]), (&measured["scheme"], &measured["metrics"]));
    }

    // What the problem and its machine files give lies over what is measured.
    write(&host.data(), "slow.yaml", "base: host\ndisk: {read: 1 MB/s}");
    let machine = json!({"base": "slow.yaml", "core": {"decode": "2 MB/s"}});
    let problem =
        json!({"kind": "rechunk", "input": array, "compression_ratio": 1.5, "memory": "1 GiB", "machine": machine});
    let figures = host.result("solve", &problem)["host"].take();
    let given = ["/machine/disk/read", "/machine/core/decode", "/compression_ratio"]
        .map(|key| figures.pointer(key).unwrap().as_f64());
    assert_eq!(given, [1e6, 2e6, 1.5].map(Some));
    assert_ne!(figures["machine"]["disk"]["write"], 1_500_000_000);
}

#[test]
fn a_machine_file_that_is_called_host_is_still_read() {
    let host = Host::new();
    write(&host.data(), "host", "disk: {read: 1 MB/s}");
    let result = host.result("solve", &copy(&json!("host")));
    assert!(result.get("host").is_none() && result["objective"]["value"].as_f64() > Some(1000.0), "{result}");
}
