//! Schemes of every form, cut at random and done in a random order, give the bytes that a plain run of them gives.

use std::{collections::BTreeMap, fs, path::Path};

use fastrand::Rng;
use itertools::{Itertools, izip};
use rstest::rstest;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::{
    commands::{
        jobs::{self, Request, load::as_job},
        kinds,
    },
    input::Document,
    kind::{Options, RunOptions},
    report::Verdict,
};

const ROUNDS: u64 = 3;

fn write_npy(path: &Path, shape: &[u64], random: &mut Rng) {
    let lengths = shape.iter().map(|length| format!("{length},")).join("");
    let header = format!("{:117}\n", format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({lengths}), }}"));
    let values = (0..shape.iter().product()).flat_map(|_: u64| random.f32().to_le_bytes()).collect_vec();
    fs::write(path, [&b"\x93NUMPY\x01\x00\x76\x00"[..], header.as_bytes(), &values].concat()).unwrap();
}

fn document(folder: &Path, fields: &str) -> Document {
    Document::from_text("problem", &format!("{{memory: 256 MiB, machine: {{cores: 2}}, {fields}}}"))
        .unwrap()
        .relative_to(folder)
}

fn run(document: &Document, scheme: Option<&Document>) {
    let outcome = kinds::load(document).unwrap().run(scheme, &Options::default(), &RunOptions::default()).unwrap();
    assert_eq!(outcome.verdict(), Some(Verdict::Passed), "{:?}", outcome.violations());
}

/// Each file of an output. A shard's chunks are in no fixed order, so they are taken out of it first.
fn contents(folder: &Path, name: &str, has_shards: bool) -> BTreeMap<String, Vec<u8>> {
    if has_shards {
        run(&document(folder, &format!("kind: rechunk, input: {name}, output: copy-{name}")), None);
        return contents(folder, &format!("copy-{name}"), false);
    }
    let top = folder.join(name);
    let files = WalkDir::new(&top).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    let read = |path: &Path| (path.strip_prefix(&top).unwrap().display().to_string(), fs::read(path).unwrap());
    files.map(|file| read(file.path())).collect()
}

#[rstest]
#[case::one_pass(&[13, 10], "zarr", "rechunk, input: a.npy, chunks: [3, 4], shards: [6, 4]", "passes: [{block: [3, 4], buffers: 2}]")]
#[case::a_transpose(&[13, 10], "npy", "rechunk, input: a.npy, axes: [1, 0]", "passes: [{block: [4, 3], buffers: 1}]")]
#[case::three_passes(&[13, 10, 3], "zarr", "rechunk, input: a.npy, axes: [1, 0, 2], chunks: [2, 13, 1]",
    "passes: [{block: [10, 2, 3], buffers: 2}, {block: [4, 5, 2], buffers: 1}, {block: [2, 13, 1], buffers: 2}]")]
#[case::no_axes(&[], "zarr", "rechunk, input: a.npy", "passes: [{block: [], buffers: 1}]")]
#[case::no_elements(&[0, 4], "zarr", "rechunk, input: a.npy", "passes: [{block: [1, 4], buffers: 1}]")]
#[case::a_line(&[90], "npy", "stencil, input: a.npy, kernel: {mean: {size: 19}}, steps: 3",
    "stream_axis: 0, tile: [8], fused_steps: 2, buffers: 2")]
#[case::wrapped(&[21, 12], "zarr", "stencil, input: a.npy, kernel: {gaussian: {sigma: 0.6}}, steps: 5, boundary: wrap, chunks: [3, 6]",
    "stream_axis: 0, tile: [4, 6], fused_steps: 2, buffers: 2")]
#[case::along_the_last_axis(&[9, 20], "zarr", "stencil, input: a.npy, kernel: {median: {size: 3}}, steps: 4, snapshots: 2, \
    boundary: mirror, chunks: [3, 2], shards: [3, 4]", "stream_axis: 1, tile: [3, 4], fused_steps: 1, buffers: 1")]
#[case::stored_edges(&[6, 12, 9], "npy", "stencil, input: a.npy, kernel: {mean: {size: 3}}, steps: 2, boundary: constant",
    "stream_axis: 0, tile: [2, 4, 3], fused_steps: 2, buffers: 1, edges: {axis: 1, through: scratch}")]
#[case::two_fields(&[17, 6], "zarr", "stencil, fields: {u: a.npy, v: a.npy}, steps: 3, chunks: [2, 3], boundary: nearest, \
    kernel: {formula: \"u = u + v[1,0] - v[0,-1]\\nv = v * u[-2,0]\"}", "stream_axis: 0, tile: [4, 3], fused_steps: 1, buffers: 2")]
#[case::split_steps(&[15, 14], "npy", "stencil, input: a.npy, kernel: {gaussian: {sigma: 1}}, steps: 2",
    "stream_axis: 0, tile: [4, 7], fused_steps: 1, buffers: 1, splits: [{first_stage: 1, stream_axis: 1, tile: [5, 2], buffers: 2}]")]
#[case::windows(&[20, 9], "zarr", "reduce, input: a.npy, statistic: std, window: [3, 2], chunks: [2, 2]",
    "stream: {tile: [2, 2], slab: [2, 9], buffers: 2}")]
#[case::split_sums(&[20, 9], "zarr", "reduce, input: a.npy, statistic: var, window: [-1, 2], chunks: [2]",
    "stream: {tile: [1, 2], slab: [2, 9], buffers: 2}, split: {axis: 0, length: 3}")]
#[case::medians(&[20, 9], "zarr", "reduce, input: a.npy, statistic: median, window: [-1, 1], chunks: [2]",
    "passes: [{block: [4, 9], buffers: 1}, {block: [20, 1], buffers: 2}]")]
#[case::a_pyramid(&[37, 50], "zarr", "reduce, input: a.npy, statistic: mean, window: [2, 2], levels: 4, chunks: [4, 4]",
    "passes: [{block: [8, 8], buffers: 2}], levels: 2, later: [{block: [4, 4], buffers: 1, levels: 1}, {block: [4, 4], buffers: 1, levels: 1}]")]
#[case::sums_that_stay(&[11, 11], "zarr", "matmul, left: a.npy, right: a.npy, chunks: [2, 3]",
    "block: {rows: 2, inner: 4, columns: 3}, order: [columns, rows, inner], buffers: 2")]
#[case::sums_in_scratch(&[11, 11], "npy", "matmul, left: a.npy, right: a.npy",
    "block: {rows: 3, inner: 3, columns: 4}, order: [rows, inner, columns], buffers: 2")]
#[case::half_and_mirrored(&[7, 14], "zarr", "matmul, left: a.npy, right: a.npy, transpose: left, chunks: [2, 2], shards: [2, 4]",
    "block: {rows: 2, inner: 4, columns: 2}, order: [rows, columns, inner], buffers: 1, symmetric: true")]
fn any_cut_gives_the_plain_runs_bytes(
    #[case] shape: &[u64],
    #[case] ending: &str,
    #[case] fields: &str,
    #[case] scheme: &str,
) {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(1));
    let (folder, options, has_shards) = (folder.path(), &Options::default(), fields.contains("shards"));
    write_npy(&folder.join("a.npy"), shape, &mut random);
    let problem = |name: &str| document(folder, &format!("output: {name}.{ending}, kind: {fields}"));
    let kind = fields.split(',').next().unwrap();
    let scheme = Document::from_text("scheme", &format!("{{kind: {kind}, scheme: {{{scheme}}}}}")).unwrap();
    run(&problem("plain"), Some(&scheme));
    let expected = contents(folder, &format!("plain.{ending}"), has_shards);

    for round in 0..ROUNDS {
        let (document, job_folder) = (problem(&format!("cut{round}")), folder.join(format!("job{round}")));
        let loaded = kinds::load(&as_job(&document)).unwrap();
        let array = &loaded.job().unwrap().arrays.members[0].array;
        let mut cut: Value = array.read_scheme(&scheme).unwrap();
        let mut side = |(&unit, &length): (&u64, &u64)| unit * random.u64(1..=length.div_ceil(unit).div_ceil(2).max(1));
        let sides =
            array.grids(&cut).into_iter().map(|grid| izip!(&grid.unit, &grid.shape).map(&mut side).collect_vec());
        cut["parts"] = json!(sides.collect_vec());
        let cut = Document::from_value("scheme", &json!({"kind": kind, "scheme": cut})).unwrap();

        let request =
            Request { document: &document, scheme: Some(&cut), folder: &job_folder, force: false, load: &kinds::load };
        let planned = jobs::plan(&request, options).unwrap();
        assert_eq!(planned.verdict(), Some(Verdict::Passed), "{:?} in {}", planned.violations(), planned.scheme);
        for (stage, mut parts) in jobs::status(&job_folder, None).unwrap().missing.into_iter().enumerate() {
            random.shuffle(&mut parts);
            for part in parts {
                assert!(jobs::work(&job_folder, None, stage, part, &kinds::load, options).unwrap().measured.is_some());
            }
        }
        jobs::finish(&job_folder, false, &kinds::load, options).unwrap();
        assert!(contents(folder, &format!("cut{round}.{ending}"), has_shards) == expected, "{}", planned.scheme);
    }
}

/// These statistics do not round, so stretches that are merged give the bytes of an unsplit run.
#[rstest]
#[case("statistic: max, window: [-1, 1]")]
#[case("statistic: first, window: [5, 2], edge: trim")]
#[case("statistic: count, groups: {0: [3, 1, 1, 2, 3, 3, 1, 2, 2, 1, 3, 1]}")]
fn a_split_stream_gives_the_unsplit_results(#[case] fields: &str) {
    let folder = tempfile::tempdir().unwrap();
    write_npy(&folder.path().join("a.npy"), &[12, 5], &mut Rng::with_seed(2));
    let problem =
        |name: &str| document(folder.path(), &format!("kind: reduce, input: a.npy, output: {name}.npy, {fields}"));
    run(&problem("plain"), None);
    for (axis, length) in [(0, 1), (0, 4), (0, 7), (0, 99), (1, 2)] {
        let scheme =
            format!("stream: {{tile: [2, 2], slab: [3, 4], buffers: 2}}, split: {{axis: {axis}, length: {length}}}");
        let (name, scheme) = (format!("split-{axis}-{length}"), format!("{{kind: reduce, scheme: {{{scheme}}}}}"));
        run(&problem(&name), Some(&Document::from_text("scheme", &scheme).unwrap()));
        assert!(contents(folder.path(), &format!("{name}.npy"), false) == contents(folder.path(), "plain.npy", false));
    }
}
