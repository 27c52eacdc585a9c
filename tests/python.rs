//! Builds the Python package's wheel, and runs its tests on what that holds.
#![cfg(feature = "arrays")]

mod common;

use std::{ffi::OsStr, fs, process::Command};

#[test]
fn the_wheel_passes_its_tests() {
    let Some(interpreter) = std::env::var_os("OUTCORE_PYTHON") else {
        return common::left_out("OUTCORE_PYTHON does not name a Python with the packages of tests/ecosystem");
    };
    let folder = tempfile::tempdir().unwrap();
    let (wheels, installed) = (folder.path().join("wheels"), folder.path().join("installed"));
    let python = |arguments: &[&dyn AsRef<OsStr>]| {
        let mut command = Command::new(&interpreter);
        command.args(["-B", "-m"]).args(arguments).env("PYTHONPATH", &installed).current_dir(common::root());
        let ended = command.output().unwrap();
        let [stdout, stderr] = [&ended.stdout, &ended.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(ended.status.success(), "{stdout}{stderr}");
    };
    // These tests are small, and optimising the engine a second time would take longer than all of them.
    let quick = "--config=profile.dev.package.outcore.opt-level=0";
    python(&[&"maturin", &"build", &"--profile=dev", &quick, &"--interpreter", &interpreter, &"--out", &wheels]);
    let wheel = fs::read_dir(&wheels).unwrap().next().unwrap().unwrap().path();
    assert!(wheel.to_string_lossy().contains("-abi3-"), "{}", wheel.display());
    python(&[&"zipfile", &"--extract", &wheel, &installed]);
    python(&[&"pytest", &"--quiet", &"--basetemp", &folder.path().join("work")]);
    python(&[&"mypy.stubtest", &"outcore._outcore"]);
}
