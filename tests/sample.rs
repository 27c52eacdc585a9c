//! `sample`, and the first job that a new user runs on it.
#![cfg(feature = "arrays")]

mod common;

use std::fs;

use common::{finish, outcore, write};

#[test]
fn a_sample_is_an_array_that_a_job_runs_on() {
    let folder = tempfile::tempdir().unwrap();
    let there = |args: &[&str]| finish(outcore().current_dir(&folder).args(args));
    assert_eq!(there(&["sample", "plate.npy", "--side", "64"]).stdout, "plate.npy: 64 × 64 float64, 32 KiB\n");
    write(folder.path(), "max.yaml", "{kind: reduce, input: plate.npy, output: max.npy, window: 64, statistic: max}");
    there(&["run", "max.yaml", "--json"]).json(0);
    let hottest = f64::from_le_bytes(*fs::read(folder.path().join("max.npy")).unwrap().last_chunk().unwrap());
    assert!((100.0..101.0).contains(&hottest), "{hottest}");
}

#[test]
fn a_sample_replaces_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let there = |args: &[&str]| finish(outcore().current_dir(&folder).args(args));
    let mine = write(folder.path(), "mine.npy", "mine");
    there(&["sample", "mine.npy"]).refused("this exists");
    there(&["sample", "plate.zarr"]).refused("must end in .npy");
    there(&["sample", "plate.npy", "--side", "131073"]).refused("131072");
    assert_eq!(fs::read_to_string(mine).unwrap(), "mine");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}
