//! `compressor: auto`: what it chooses, and that a saved scheme repeats the choice.
#![cfg(feature = "arrays")]

#[path = "common/arrays.rs"]
mod arrays;
mod common;

use std::{fs, path::Path};

use arrays::{read_zarr, write_npy, write_zarr};
use common::{pipe, run, write};
use rstest::rstest;
use serde_json::{Value, json};
use tempfile::TempDir;
use walkdir::WalkDir;

const SHAPE: [usize; 3] = [32, 64, 96];
const COPY: &str = "kind: rechunk\ninput: in.zarr\nchunks: [32, 16, 96]\noutput: out.zarr\ncompressor: auto\n";

/// A slope under a camera's noise, whose high bytes compress well once they are shuffled together.
fn counts() -> Vec<u16> {
    let mut noise = fastrand::Rng::with_seed(1);
    (0..SHAPE.iter().product()).map(|index: usize| 1000 + (index % 96) as u16 * 4 + noise.u16(..32)).collect()
}

/// A few values that differ in every byte, in runs that repeat. Shuffling would only hide that.
fn codes() -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<[u64; 3]> = (0..200).map(|_| [(); 3].map(|()| random.u64(..))).collect();
    (0..SHAPE.iter().product::<usize>() / 3).flat_map(|_| words[random.usize(..200)]).collect()
}

fn folder_with<T: arrays::Element>(values: &[T]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    write_zarr(folder.path().join("in.zarr"), &SHAPE, &[8, 64, 96], values, true);
    folder
}

fn last_codec(array: &Path) -> Value {
    let metadata: Value = serde_json::from_slice(&fs::read(array.join("zarr.json")).unwrap()).unwrap();
    metadata["codecs"].as_array().unwrap().last().unwrap().clone()
}

fn size(folder: &Path) -> f64 {
    let files = WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().metadata().unwrap());
    files.filter(|file| file.is_file()).map(|file| file.len() as f64).sum()
}

#[rstest]
#[case::shuffled(folder_with(&counts()), "blosc")]
#[case::plain(folder_with(&codes()), "zstd")]
fn the_choice_follows_the_data_and_stays_near_zstds_size(#[case] folder: TempDir, #[case] name: &str) {
    let (problem, output) = (write(folder.path(), "problem.yaml", COPY), folder.path().join("out.zarr"));
    let result = run(&["run", &problem, "--json"]).json(0);
    assert!(result["scheme"]["compressor"][name].is_object(), "{result:#}");
    assert_eq!(last_codec(&output)["name"], name);
    let chosen = size(&output);
    run(&["run", &problem, "--set", "compressor=zstd", "--force", "--json"]).json(0);
    assert!(chosen <= 1.1 * size(&output), "{chosen} against {}", size(&output));
}

#[test]
fn a_slow_disk_gets_a_smaller_output_than_a_slow_processor() {
    let folder = folder_with(&counts());
    let problem = write(folder.path(), "problem.yaml", COPY);
    let size_with = |figure| {
        run(&["run", &problem, "--set", figure, "--force", "--json"]).json(0);
        size(&folder.path().join("out.zarr"))
    };
    assert!(
        size_with("machine={base: laptop-ssd, disk: {write: 1 MB/s}}")
            < size_with("machine={base: laptop-ssd, core: {encode: 1 MB/s}}")
    );
}

#[test]
fn a_scheme_has_the_last_word() {
    let folder = folder_with(&counts());
    let problem = write(folder.path(), "problem.yaml", COPY);
    let mut result = run(&["solve", &problem, "--json"]).json(0);
    let save = |result: &Value| write(folder.path(), "scheme.json", result.to_string());
    assert_eq!(run(&["verify", &problem, &save(&result), "--json"]).json(0)["scheme"], result["scheme"]);

    result["scheme"]["compressor"] = json!({"zstd": {"level": 2, "checksum": false}});
    assert_eq!(run(&["run", &problem, "--scheme", &save(&result), "--json"]).json(0)["scheme"], result["scheme"]);
    let output = folder.path().join("out.zarr");
    assert_eq!(last_codec(&output)["configuration"]["level"], 2);
    assert_eq!(read_zarr::<u16>(&output).1, counts());

    for (written, cause) in [("auto", "name zstd"), ("none", "name zstd"), ("lzma", "lzma")] {
        result["scheme"]["compressor"] = written.into();
        let ending = run(&["verify", &problem, &save(&result)]);
        ending.refused("scheme.compressor");
        ending.refused(cause);
    }
}

#[rstest]
#[case("kind: stencil\ninput: in.zarr\nkernel: {gaussian: {sigma: 1}}", "")]
#[case("kind: stencil\ninput: in.zarr\nkernel: {max: {size: 3}}\nsteps: 2\nsnapshots: 1", "")]
#[case("kind: reduce\ninput: in.zarr\nwindow: [2, 2, 2]\nstatistic: mean\nlevels: 3", "2")]
#[case("kind: matmul\nleft: matrix.npy\nright: matrix.npy\ntranspose: right", "")]
fn every_kind_takes_it(#[case] job: &str, #[case] member: &str) {
    let folder = folder_with(&counts());
    write_npy(folder.path().join("matrix.npy"), &[48, 96], &counts()[..48 * 96]);
    let problem = write(folder.path(), "problem.yaml", format!("{job}\noutput: out.zarr\ncompressor: auto\n"));
    let result = run(&["run", &problem, "--json"]).json(0);
    let codec = last_codec(&folder.path().join("out.zarr").join(member));
    let chosen = &result["scheme"]["compressor"][codec["name"].as_str().unwrap()];
    assert!(chosen.is_object() && chosen["cname"] == codec["configuration"]["cname"], "{codec} and {result:#}");
}

#[test]
fn each_variable_of_a_dataset_has_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let group = folder.path().join("in.zarr");
    write_zarr(group.join("counts"), &SHAPE, &SHAPE, &counts(), false);
    write_zarr(group.join("codes"), &SHAPE, &SHAPE, &codes(), false);
    fs::write(group.join("zarr.json"), json!({"zarr_format": 3, "node_type": "group"}).to_string()).unwrap();
    let problem = write(folder.path(), "problem.yaml", COPY);
    let mut result = run(&["solve", &problem, "--json"]).json(0);
    assert!(result["scheme"]["arrays"]["codes"]["compressor"]["zstd"].is_object(), "{result:#}");

    result["scheme"]["arrays"]["codes"]["compressor"] = "gzip".into();
    let scheme = write(folder.path(), "scheme.json", result.to_string());
    run(&["run", &problem, "--scheme", &scheme, "--json"]).json(0);
    let names = ["codes", "counts"].map(|name| last_codec(&folder.path().join("out.zarr").join(name))["name"].clone());
    assert_eq!(names, ["gzip", "blosc"]);
}

#[test]
fn without_a_sample_it_is_blosc_with_zstd() {
    let expected = json!({"blosc": {"cname": "zstd", "clevel": 1, "shuffle": "shuffle", "blocksize": 524288}});
    let described = "kind: rechunk\ninput: {shape: [9, 9], dtype: uint8, chunks: [3, 3]}\ncompressor: auto";
    assert_eq!(pipe(described, &["solve", "-", "--json"]).json(0)["scheme"]["compressor"], expected);
    let constant = folder_with(&vec![7u8; SHAPE.iter().product()]);
    let problem = write(constant.path(), "problem.yaml", COPY);
    assert_eq!(run(&["solve", &problem, "--json"]).json(0)["scheme"]["compressor"], expected);

    let as_input = "kind: rechunk\ninput: {shape: [9], dtype: uint8, chunks: [3], compressor: auto}";
    pipe(as_input, &["solve", "-"]).refused("`auto` is for an output");
}
