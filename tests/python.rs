//! Builds the Python package's wheel, and runs its tests on what that holds.
#![cfg(feature = "arrays")]

mod common;

use std::{ffi::OsStr, fs, process::Command};

const SET_BY_CARGO: [&str; 3] = ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];

#[test]
fn the_wheel_passes_its_tests() {
    let Some(interpreter) = std::env::var_os("OUTCORE_PYTHON") else {
        return common::left_out("OUTCORE_PYTHON does not name a Python with the packages of tests/ecosystem");
    };
    common::optional_tool("weed");
    let folder = tempfile::tempdir().unwrap();
    let (wheels, installed) = (folder.path().join("wheels"), folder.path().join("installed"));
    let python = |arguments: &[&dyn AsRef<OsStr>]| {
        let mut command = Command::new(&interpreter);
        command.args(["-B", "-m"]).args(arguments).env("PYTHONPATH", &installed).current_dir(common::root());
        // Cargo sets these for a test. Some build scripts watch them, and would have everything built again.
        for (name, _) in std::env::vars().filter(|(name, _)| SET_BY_CARGO.iter().any(|start| name.starts_with(start))) {
            command.env_remove(name);
        }
        let ended = command.output().unwrap();
        let [stdout, stderr] = [&ended.stdout, &ended.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(ended.status.success(), "{stdout}{stderr}");
    };
    // With the wheel's features the library is built already. Otherwise optimising it would take longer than the tests.
    let mut build: Vec<&dyn AsRef<OsStr>> = vec![&"maturin", &"build", &"--profile=dev", &"--out", &wheels];
    build.extend_from_slice(&[&"--interpreter", &interpreter]);
    if !cfg!(feature = "object-stores") {
        build.push(&"--config=profile.dev.package.outcore.opt-level=0");
    }
    python(&build);
    let wheel = fs::read_dir(&wheels).unwrap().next().unwrap().unwrap().path();
    assert!(wheel.to_string_lossy().contains("-abi3-"), "{}", wheel.display());
    python(&[&"zipfile", &"--extract", &wheel, &installed]);
    python(&[&"pytest", &"--quiet", &"--basetemp", &folder.path().join("work")]);
    python(&[&"mypy.stubtest", &"outcore._outcore"]);
}
