//! `cargo bench --bench limits`: how soon, and in how little memory, input past a limit is refused.

mod common;

use std::{fs, path::Path};

use common::{heading, launch, row};

const MESH: &str = "kind: disk-sweep\nvariables: 8\ndepth: 3\n";

fn refused(case: &str, problem: &str, floor: f64) {
    let (run, complaint) = launch(&["solve", "-"], problem);
    assert!(run.result.is_null() && complaint.starts_with("error: "), "{case} was not refused");
    row(case, &run, floor);
}

fn main() {
    let floor = heading();
    let folder = tempfile::tempdir().unwrap();
    // A child's peak size starts from its parent's, so each problem is made only when its turn comes.
    let cases: [(&str, &dyn Fn() -> String); 13] = [
        ("a size of 2⁶³", &|| format!("{MESH}kernel_time: 6\nshape: [9223372036854775808, 8]")),
        ("a range up to 4 billion", &|| {
            format!("{MESH}kernel_time: 6\nshape: [8, 8]\nsearch: {{group_edges: [4, 4e9]}}")
        }),
        ("NaN", &|| format!("{MESH}kernel_time: .nan\nshape: [8, 8]")),
        ("a `.npy` header that claims 8 TB", &|| lying_npy(folder.path())),
        ("Zarr metadata that claims 2¹²⁶ elements", &|| lying_zarr(folder.path())),
        ("50,000 nested brackets", &|| format!("a: {}", "[".repeat(50_000))),
        ("a 20,000-item list aliased 20,000 times", &|| {
            format!("a: &a [{}1]\nb: [{}1]", "1,".repeat(20_000), "*a,".repeat(20_000))
        }),
        ("20,000 mappings aliased 20,000 times", &|| {
            format!("a: &a [{}1]\nb: [{}1]", "{a: 1},".repeat(20_000), "*a,".repeat(20_000))
        }),
        ("4 million values in 8 MB", &|| format!("a: [{}1]", "1,".repeat(4_000_000))),
        ("1.2 million values in 300,000 mappings", &|| format!("a: [{}1]", "{a: [1]},".repeat(300_000))),
        ("a million values in 250,000 mappings, under an unknown key", &|| {
            format!("kind: halo\na: [{}1]", "{a: [1]},".repeat(249_000))
        }),
        ("400,000 tasks", &|| {
            let tasks: String = (0..400_000).map(|task| format!("  t{task}: 1.5\n")).collect();
            format!("kind: placement\nprocessors: 2\ntasks:\n{tasks}")
        }),
        ("a cycle of 800,000 times", &|| {
            let ends = "input: {size: 1, every: 1}\noutput: {size: 1}";
            format!("kind: pipeline\n{ends}\nstages: [{{cycle: [{}1]}}]", "1.5 ms, ".repeat(800_000))
        }),
    ];
    cases.iter().for_each(|(case, problem)| refused(case, &problem(), floor));
}

fn lying_npy(folder: &Path) -> String {
    let header = "{'descr': '<f8', 'fortran_order': False, 'shape': (1000000, 1000000), }\n";
    fs::write(folder.join("a.npy"), [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat())
        .unwrap();
    format!("{{kind: rechunk, input: {:?}}}", folder.join("a.npy"))
}

fn lying_zarr(folder: &Path) -> String {
    let side = 1u64 << 63;
    let metadata = serde_json::json!({
        "zarr_format": 2, "shape": [side, side], "chunks": [1, 1], "dtype": "<f8", "order": "C",
        "compressor": null, "filters": null, "fill_value": 0,
    });
    fs::write(folder.join(".zarray"), metadata.to_string()).unwrap();
    format!("{{kind: rechunk, input: {folder:?}}}")
}
