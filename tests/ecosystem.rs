//! Our reading and writing of files, against the libraries that people use on the same files.
#![cfg(feature = "arrays")]

mod common;

use std::process::Command;

use rstest::rstest;

#[rstest]
#[case::chunks("OUTCORE_PYTHON", "chunks.py")]
#[case::conventions("OUTCORE_PYTHON", "conventions.py")]
#[case::graphs("OUTCORE_PYTHON", "graphs.py")]
#[case::filters("OUTCORE_PYTHON", "filters.py")]
#[case::formulas("OUTCORE_PYTHON", "formulas.py")]
#[case::groups("OUTCORE_PYTHON", "groups.py")]
#[case::datasets("OUTCORE_PYTHON", "datasets.py")]
#[case::reduce("OUTCORE_PYTHON", "reduce.py")]
#[case::reduce_datasets("OUTCORE_PYTHON", "reduce_datasets.py")]
#[case::pyramids("OUTCORE_PYTHON", "pyramids.py")]
#[case::outputs("OUTCORE_PYTHON", "outputs.py")]
#[case::read_hdf5("OUTCORE_PYTHON", "read_hdf5.py")]
#[case::read_netcdf("OUTCORE_PYTHON", "read_netcdf.py")]
#[case::read_tiff("OUTCORE_PYTHON", "read_tiff.py")]
#[case::many_files("OUTCORE_PYTHON", "many_files.py")]
#[case::damaged_files("OUTCORE_PYTHON", "damaged_files.py")]
#[case::zarr_2_18("OUTCORE_PYTHON_ZARR_2", "zarr_2_18.py")]
fn python_agrees(#[case] variable: &str, #[case] script: &str) {
    run_script(variable, script);
}

/// The script starts an S3 server on the loopback address, and stops it.
#[test]
fn object_stores() {
    if cfg!(not(feature = "object-stores")) {
        common::pipe("{kind: rechunk, input: 's3://data/a.zarr'}", &["solve", "-"]).refused("feature `object-stores`");
        common::left_out("this build lacks the feature `object-stores`");
    } else if ["weed", "openssl"].into_iter().all(|tool| common::optional_tool(tool).is_some()) {
        run_script("OUTCORE_PYTHON", "object_stores.py");
    }
}

fn run_script(variable: &str, script: &str) {
    let Some(interpreter) = std::env::var_os(variable) else {
        return common::left_out(&format!("{variable} does not name a Python with the packages of tests/ecosystem"));
    };
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(interpreter);
    command.arg("-B").arg(common::root().join("tests/ecosystem").join(script));
    let ending = common::finish(command.env("OUTCORE", env!("CARGO_BIN_EXE_outcore")).current_dir(&folder));
    assert_eq!(ending.code, Some(0), "{}{}", ending.stdout, ending.stderr);
}
