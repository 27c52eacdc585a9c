//! An output appears whole or not at all, and replaces only what it may.

use std::{os::unix::fs::symlink, sync::atomic::Ordering};

use rstest::rstest;
use serde_json::json;
use walkdir::WalkDir;

use super::*;
use crate::{base::error::Error, storage::StagedOutput};

/// Every path under a folder, with the contents of the files.
fn snapshot(folder: &Path) -> Vec<(std::path::PathBuf, Option<Vec<u8>>)> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.map(|entry| (entry.path().into(), fs::read(entry.path()).ok())).collect()
}

#[rstest]
#[case("in.npy", "old.zarr", false, "pass --force")]
#[case("in.npy", "in.npy", true, "this is an input")]
#[case("in.npy", "link.npy", true, "this is an input")]
#[case("old.zarr", "old.zarr/inner", true, "inside one")]
#[case("linked.zarr", "old.zarr", true, "holds the input")]
#[case("cluttered.zarr/mine.npy", "cluttered.zarr", true, "holds the input")]
#[case("in.npy", "cluttered.zarr", true, "also holds")]
#[case("in.npy", "group.zarr", true, "a Zarr group")]
#[case("in.npy", "folder.zarr", true, "not a Zarr array")]
#[case("in.npy", "notes.npy", true, "not a .npy file")]
#[case("in.npy", "missing/out.npy", true, "does not exist")]
#[case("in.npy", "missing/out.zarr", true, "does not exist")]
#[case("in.npy", "missing.zarr/out.npy", true, "does not exist")]
#[case("in.npy", "old.zarr/inner", true, "inside a Zarr array")]
#[case("old.zarr", "three.zarr/inner", true, "the group is Zarr 3 and the output Zarr 2")]
#[case("in.npy", "group.zarr/inner", true, "cannot update the consolidated metadata")]
fn only_an_array_that_is_no_input_is_replaced(
    #[case] input: &str,
    #[case] output: &str,
    #[case] force: bool,
    #[case] cause: &str,
) {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    ["old.zarr", "linked.zarr", "cluttered.zarr"].iter().for_each(|name| files::write_zarr2(&at(name), json!({})));
    ["group.zarr", "folder.zarr", "three.zarr"].iter().for_each(|name| fs::create_dir(at(name)).unwrap());
    ["group.zarr/.zgroup", "group.zarr/.zmetadata", "notes.npy", "old.zarr/0"]
        .iter()
        .for_each(|name| fs::write(at(name), [b' '; 100]).unwrap());
    fs::write(at("three.zarr/zarr.json"), r#"{"zarr_format": 3, "node_type": "group"}"#).unwrap();
    random_npy(&at("in.npy"), &[5]);
    random_npy(&at("cluttered.zarr/mine.npy"), &[5]);
    symlink(at("in.npy"), at("link.npy")).unwrap();
    symlink(at("old.zarr/0"), at("linked.zarr/0")).unwrap();

    let before = snapshot(folder.path());
    let refusal = copy_with(&between(&at(input), &at(output)).unwrap(), force, &Budget::default(), || Ok(()));
    assert!(matches!(&refusal, Err(Error::Input(message)) if message.contains(cause)), "{refusal:?}");
    assert_eq!(snapshot(folder.path()), before);
}

#[rstest]
fn the_earlier_output_stays_until_the_new_one_is_whole(#[values("out.npy", "out.zarr")] name: &str) {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.npy"), folder.path().join(name));
    random_npy(&input, &[3, 3]);
    copy(&input, &output).unwrap();
    random_npy(&input, &[40, 50]);
    let (before, job) = (snapshot(folder.path()), between(&input, &output).unwrap());

    let budget = Budget::default();
    let endings = [
        copy_with(&job, true, &budget, || Err(Error::Stopped("disk full".into()))),
        copy_with(&job, true, &budget, || panic!("on purpose")),
        copy_with(&job, true, &budget, || {
            budget.interrupt.store(true, Ordering::Relaxed);
            Ok(())
        }),
    ];
    assert_eq!(endings.map(|ending| ending.unwrap_err().exit_code()), [3, 70, 3]);
    assert_eq!(snapshot(folder.path()), before);

    copy_with(&job, true, &Budget::default(), || Ok(())).unwrap();
    assert_eq!(between(&output, &input).unwrap().inputs[0].layout.shape, [40, 50]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_new_group_appears_only_with_its_array() {
    let folder = tempfile::tempdir().unwrap();
    let (input, group) = (folder.path().join("in.npy"), folder.path().join("new.zarr"));
    random_npy(&input, &[3, 3]);
    let job = between(&input, &group.join("heat")).unwrap();
    copy_with(&job, false, &Budget::default(), || Err(Error::Stopped("disk full".into()))).unwrap_err();
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);

    copy_with(&job, false, &Budget::default(), || Ok(())).unwrap();
    let refusal = between(&group, &input).unwrap_err().to_string();
    assert!(refusal.contains("a Zarr group") && refusal.ends_with("new.zarr/heat"), "{refusal}");
}

#[test]
fn only_this_machines_dead_drafts_are_cleared() {
    let folder = tempfile::tempdir().unwrap();
    let live = StagedOutput::begin(folder.path()).unwrap();
    let dead = live.folder().with_added_extension("dead");
    // Its run may hold a lock that does not reach this machine.
    let foreign = folder.path().join(".outcore-draft-0123456789abcdef-remote");
    [&dead, &foreign].iter().for_each(|draft| fs::create_dir_all(draft.join("partial")).unwrap());

    let notes: Vec<_> = StagedOutput::begin(folder.path()).unwrap().notes().collect();
    assert!(matches!(&notes[..], [note] if note.starts_with(foreign.to_str().unwrap())), "{notes:?}");
    assert!(live.is_intact() && foreign.exists() && !dead.exists());
}

#[test]
fn an_output_too_large_for_the_disk_is_never_started() {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("in.zarr");
    files::write_zarr2(&input, json!({"shape": [1u64 << 60]}));
    let refusal = copy(&input, &folder.path().join("out.npy")).unwrap_err();
    assert!(refusal.to_string().contains("needs 1 EiB"), "{refusal}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}
