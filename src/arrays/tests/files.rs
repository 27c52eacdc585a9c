//! Files as the Python libraries write them, and files that are broken.

use std::{io::Write, process::Command};

use rstest::rstest;
use serde_json::{Value, json};

use super::*;
use crate::base::error::Error;

pub fn write_zarr2(folder: &Path, changes: Value) {
    let mut metadata = json!({"zarr_format": 2, "shape": [100], "chunks": [100], "dtype": "|u1", "order": "C"});
    metadata.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join(".zarray"), metadata.to_string()).unwrap();
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, cause: &str) {
    match result {
        Err(Error::Input(message)) => assert!(message.contains(cause), "{message}"),
        Err(other) => panic!("{other:?}"),
        Ok(_) => panic!("accepted, in spite of: {cause}"),
    }
}

#[test]
fn python_reads_our_copies_of_its_files() {
    let Some(python) = std::env::var_os("OUTCORE_PYTHON") else {
        assert!(std::env::var_os("OUTCORE_REQUIRE_TOOLS").is_none(), "OUTCORE_PYTHON is not set");
        // Written past the harness, which hides what a passing test prints.
        writeln!(std::io::stderr(), "left out: the file formats against Python: OUTCORE_PYTHON is not set").ok();
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let script = |verb| {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ecosystem/formats.py");
        let output = Command::new(&python).args([script, verb]).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    script("make");
    let mut copies = 0;
    for input in at("in").read_dir().unwrap().map(Result::unwrap) {
        for extension in ["npy", "zarr"] {
            let name = format!("out/{}.{extension}", input.file_name().display());
            match copy(&input.path(), &at(&name)) {
                refusal if name.contains("npy-only") && extension == "zarr" => assert_refused(refusal, "write a .npy"),
                copied => copies += copied.map(|_| 1).expect(&name),
            }
        }
    }
    for group in ["xarray2.zarr", "xarray3.zarr"] {
        assert_refused(between(&at(group), &at("x.npy")), &format!("{group}/masked, "));
        for name in ["packed", "masked"] {
            copy(&at(group).join(name), &at(group).join(format!("{name}_copy"))).unwrap();
        }
    }
    for version in [2, 3] {
        let (group, unnamed) = (at(&format!("xarray{version}.zarr")), at(&format!("in/v{version}-type6.zarr")));
        copy(&at("in/line.npy"), &group.join("line")).unwrap();
        copy(&at("in/version1.npy"), &group.join("inner/cube")).unwrap();
        copy(&at("in/version1.npy"), &group.join("cube")).unwrap();
        copy(&unnamed, &group.join("unnamed")).unwrap();
        copy(&group.join("packed"), &at(&format!("new{version}.zarr/packed"))).unwrap();
        let replacing = between(&group.join("packed"), &group.join("replaced")).unwrap();
        copy_with(&replacing, true, &Budget::default(), || Ok(())).unwrap();
    }
    assert_eq!(script("check").trim(), copies.to_string());
}

#[rstest]
#[case("'<f8'", "(1000000, 1000000)", "promises 8000000000000 bytes")]
#[case("'<f8'", "(4611686018427387904, 8, 0)", "past the limit of 4 EiB")]
#[case("'<f8'", "(-1,)", "corrupt")]
#[case("'|O'", "(1,)", "Python objects")]
#[case("'<U4000000000'", "(1,)", "1 MiB")]
#[case(&"[".repeat(50_000), "(1,)", "corrupt")]
fn a_header_that_lies_is_refused(#[case] descr: &str, #[case] shape: &str, #[case] cause: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, npy_bytes(&format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"), &[0; 8]))
        .unwrap();
    assert_refused(job(&json!({"input": file.path()})), cause);
}

#[rstest]
#[case(json!({"shape": [1u64 << 63]}), "4 EiB")]
#[case(json!({"chunks": [0]}), "at least 1")]
#[case(json!({"chunks": [1, 1]}), "1 axes")]
#[case(json!({"compressor": {"id": "lzma"}}), "`lzma` is not supported")]
#[case(json!({"fill_value": "much"}), "`fill_value`")]
#[case(json!({"padding": " ".repeat(3 << 20)}), "2 MiB")]
fn metadata_that_lies_is_refused(#[case] changes: Value, #[case] cause: &str) {
    let folder = tempfile::tempdir().unwrap();
    write_zarr2(folder.path(), changes);
    assert_refused(job(&json!({"input": folder.path()})), cause);
}

#[rstest]
#[case::short(Value::Null, vec![0; 99])]
#[case::inflating(json!({"id": "zstd"}), zstd::bulk::compress(&vec![0; 10 << 20], 1).unwrap())]
#[case::too_few(json!({"id": "zstd"}), zstd::bulk::compress(&[0; 99], 1).unwrap())]
#[case::too_long(json!({"id": "zstd"}), vec![0; 1 << 20])]
#[case::blosc(json!({"id": "blosc"}), vec![2; 40])]
#[case::gzip(json!({"id": "gzip"}), vec![])]
#[case::lz4(json!({"id": "lz4"}), vec![255; 40])]
#[case::crc32c(json!({"id": "crc32c"}), vec![1; 104])]
#[case::crc32(json!({"id": "crc32"}), vec![1; 104])]
#[case::adler32(json!({"id": "adler32"}), vec![1; 104])]
#[case::fletcher32(json!({"id": "fletcher32"}), vec![1; 104])]
fn a_corrupt_chunk_is_named_and_leaves_nothing(#[case] compressor: Value, #[case] chunk: Vec<u8>) {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("in.zarr");
    write_zarr2(&input, json!({"shape": [300], "compressor": compressor}));
    fs::write(input.join("1"), chunk).unwrap();
    assert_refused(copy(&input, &folder.path().join("out.zarr")), "in.zarr/1: the chunk [1] is corrupt");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn no_damage_to_a_header_panics() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let whole = npy_bytes(
        "{'descr': [('a', '>M8[s]', (2,)), ('\\xe9', '|S3')], 'fortran_order': True, 'shape': (2L, 3)}",
        &[0; 114],
    );
    let (mut rng, mut accepted) = (fastrand::Rng::with_seed(2), 0);
    for _ in 0..2000 {
        let mut damaged = whole.clone();
        damaged[rng.usize(..110)] = if rng.bool() { rng.u8(..) } else { whole[rng.usize(..110)] };
        fs::write(&file, damaged).unwrap();
        accepted += usize::from(crate::storage::Dataset::open_array(&file.path().into()).is_ok());
    }
    assert!((1..1000).contains(&accepted), "{accepted}");
}
