//! A run publishes nothing if its inputs or its own files change under it, or if work is left undone.

use std::{fs::File, os::unix::fs::FileExt, path::PathBuf, sync::Once};

use rstest::rstest;
use tempfile::TempDir;

use super::*;
use crate::{base::error::Error, kind::Execution};

type Change = fn(&Path);

/// A folder with `data/in.npy`, and `data/in.zarr` in 600 chunks: more steps than a run reads ahead.
fn inputs() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let (npy, zarr) = (folder.path().join("data/in.npy"), folder.path().join("data/in.zarr"));
    fs::create_dir(folder.path().join("data")).unwrap();
    random_npy(&npy, &[30, 40]);
    let problem = serde_json::json!({"input": npy, "output": zarr, "chunks": [1, 2], "memory": "1 GiB"});
    copy_with(&job(&problem).unwrap(), false, &Budget::default(), || Ok(())).unwrap();
    // File times move in ticks of up to 10 ms.
    std::thread::sleep(std::time::Duration::from_millis(20));
    folder
}

/// Copies, and calls `change` once while it does.
fn copy_while(job: &ArrayJob, change: impl Fn() + Sync) -> Result<Execution> {
    let once = Once::new();
    copy_with(job, false, &Budget::default(), || {
        once.call_once(&change);
        Ok(())
    })
}

#[track_caller]
fn assert_stopped(ending: Result<Execution>, cause: &str, folder: &TempDir) {
    assert!(matches!(&ending, Err(error) if error.exit_code() == 3 && error.to_string().contains(cause)), "{ending:?}");
    let mut names = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    assert!(names.all(|name| name.as_encoded_bytes().starts_with(b"data")), "something was left");
}

fn rename(path: &Path) {
    fs::rename(path, path.with_added_extension("moved")).unwrap();
}

fn replace(file: &Path) {
    let other = file.with_added_extension("new");
    fs::copy(file, &other).unwrap();
    fs::rename(other, file).unwrap();
}

/// Changes the last byte, and hides that as well as a program can.
fn rewrite(path: &Path) {
    let file = File::options().write(true).open(path).unwrap();
    let before = file.metadata().unwrap();
    file.write_all_at(b" ", before.len() - 1).unwrap();
    file.set_modified(before.modified().unwrap()).unwrap();
}

fn truncate(file: &Path) {
    File::options().write(true).open(file).unwrap().set_len(3).unwrap();
}

fn remove(path: &Path) {
    fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).unwrap();
}

#[rstest]
#[case("in.npy", "in.npy", rename)]
#[case("in.npy", "in.npy", replace)]
#[case("in.npy", "in.npy", rewrite)]
#[case("in.npy", "in.npy", truncate)]
#[case("in.zarr", "in.zarr", rename)]
#[case("in.zarr", "", rename)]
#[case("in.zarr", "in.zarr/zarr.json", rewrite)]
#[case("in.zarr", "in.zarr/c/29", remove)]
#[case("in.zarr", "in.zarr/c/29/19", remove)]
#[case("in.zarr", "in.zarr/c/29/19", truncate)]
#[case("in.zarr", "in.zarr/c/0/0", rewrite)]
#[case("in.zarr", "in.zarr/c/0/0", replace)]
fn an_input_that_changes_stops_the_run(
    #[case] input: &str,
    #[case] changed: &str,
    #[case] change: Change,
    #[values(false, true)] while_planning: bool,
) {
    let folder = inputs();
    let data = folder.path().join("data");
    let job = between(&data.join(input), &folder.path().join("out.zarr")).unwrap();
    job.check_runnable(&RunOptions::default(), &Budget::default()).unwrap();
    let change = || change(&data.join(changed).components().collect::<PathBuf>());
    let ending = if while_planning {
        change();
        copy_while(&job, || ())
    } else {
        copy_while(&job, change)
    };
    assert_stopped(ending, "was changed or moved during the run", &folder);
}

fn draft_in(folder: &TempDir) -> PathBuf {
    let mut paths = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.find(|path| !path.ends_with("data")).unwrap()
}

#[rstest]
#[case("out.npy", "", remove)]
#[case("out.npy", "partial", replace)]
#[case("out.npy", "partial", remove)]
#[case("out.zarr", "", remove)]
#[case("out.zarr", "partial", remove)]
#[case("out.zarr", "partial/c/0", remove)]
#[case("out.zarr", "partial/c/0/0", remove)]
#[case("out.zarr", "partial/c/0/0", truncate)]
fn an_unfinished_output_that_changes_stops_the_run(
    #[case] output: &str,
    #[case] changed: &str,
    #[case] change: Change,
) {
    let folder = inputs();
    let job = between(&folder.path().join("data/in.zarr"), &folder.path().join(output)).unwrap();
    let row = [1, 40];
    let steps = || {
        // The change has a pass to itself, so that no write is under way.
        let mut steps = copy_steps(&job, &DIRECT, &row);
        steps.retain(|step| !matches!(step, Step::Compute { .. }));
        let pass = steps[0].clone();
        steps.splice(21..21, [pass.clone(), Step::Compute { task: (), buffers: vec![] }, pass]);
        steps.into_iter()
    };
    let kernel = |(), _: &mut [Buffer]| {
        change(&draft_in(&folder).join(changed).components().collect::<PathBuf>());
        Ok(())
    };
    let ending =
        execute::run(&job, &[], steps, kernel, execute::Run::Whole(&RunOptions::default()), &Budget::default());
    assert_stopped(ending, ".outcore-draft-", &folder);
}

#[test]
fn steps_that_leave_part_of_the_output_unwritten_publish_nothing() {
    let folder = inputs();
    let output = folder.path().join("out.npy");
    let job = between(&folder.path().join("data/in.npy"), &output).unwrap();
    let steps = || copy_steps(&job, &DIRECT, &[10, 40]).into_iter().take(7);
    let ending =
        execute::run(&job, &[], steps, |(), _| Ok(()), execute::Run::Whole(&RunOptions::default()), &Budget::default());
    assert!(matches!(&ending, Err(Error::Bug(message)) if message.contains("800 of the output's 1200")), "{ending:?}");
    assert!(!output.exists());
}
