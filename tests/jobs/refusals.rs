//! What a job refuses, and that it loses nothing by it.

use std::fs;

use super::{COPY, Case, STEPS, arrays, common, files, names};

#[test]
fn parts_and_the_end_wait_for_earlier_stages() {
    let case = Case::new(STEPS);
    let stages = case.plan(2);
    case.work_through(&[stages[0] - 1]);
    let lacking = format!("stage 0 is unfinished: it lacks 1 of its {} parts", stages[0]);
    common::finish(&mut case.worker(1, 0)).refused(&lacking);
    case.run(&["job", "finish", "job"]).refused(&lacking);
    common::finish(&mut case.worker(0, stages[0])).refused("the parts of stage 0 count from 0");
    common::finish(&mut case.worker(stages.len(), 0)).refused("the stages count from 0");
    case.assert_nothing_to_read();
}

#[test]
fn a_changed_input_is_refused_by_name() {
    let case = Case::new(COPY);
    let stages = case.plan(1);
    case.work_through(&[stages[0] - 1]);
    let chunk = case.path("a.zarr/c/3/0");
    let original = fs::read(&chunk).unwrap();
    let change = || fs::copy(case.path("a.zarr/c/4/0"), &chunk).unwrap();
    let changed = "a.zarr: this input has changed since the job was planned";

    change();
    common::finish(&mut case.worker(0, stages[0] - 1)).refused(changed);
    case.run(&["run", "job.yaml", "--set", "workers=1", "--job", "job"]).refused(changed);
    // An input this small is known by its bytes.
    fs::write(&chunk, &original).unwrap();
    case.work_through(&stages);
    change();
    case.run(&["job", "finish", "job"]).refused(changed);
    case.assert_nothing_to_read();

    arrays::write_zarr(case.path("a.zarr"), &[8, 48], &[4, 48], &[1.0f32; 8 * 48], false);
    case.run(&["job", "finish", "job"]).refused(changed);
}

#[test]
fn a_large_input_is_known_by_its_times() {
    let case = Case::new(COPY);
    let write = |value: f32| arrays::write_npy(case.path("large.npy"), &[600, 600], &vec![value; 360_000]);
    write(1.0);
    case.succeed(&["job", "new", "job.yaml", "job", "--set", "input=large.npy", "--set", "chunks=[300, 300]"]);
    write(2.0);
    common::finish(&mut case.worker(0, 0)).refused("large.npy: this input has changed");
}

#[test]
fn a_changed_problem_is_refused_by_its_key() {
    let case = Case::new(COPY);
    case.plan(2);
    let before = files(&case.path("job"));
    case.run(&["run", "job.yaml", "--job", "job"]).refused("workers: this has changed since the job in job");
    case.run(&["job", "new", "job.yaml", "job", "--set", "workers=2", "--set", "chunks=[4, 4]"])
        .refused("chunks: this has changed");
    assert!(files(&case.path("job")) == before);
}

#[test]
fn a_plan_that_is_edited_or_newer_is_refused() {
    let case = Case::new(COPY);
    case.plan(2);
    let plan = fs::read_to_string(case.path("job/plan.json")).unwrap();
    for (text, cause) in [
        (plan.replace("\"workers\": 2", "\"workers\": 3"), "has been changed since it was replayed"),
        (plan.replacen("\"version\": 1", "\"version\": 2", 1), "reads jobs of version 1, not 2"),
        (plan[..100].into(), "plan.json: EOF"),
    ] {
        fs::write(case.path("job/plan.json"), text).unwrap();
        common::finish(&mut case.worker(0, 0)).refused(cause);
    }
}

#[test]
fn a_job_takes_no_folder_that_has_another_use() {
    let case = Case::new(COPY);
    fs::create_dir_all(case.path("mine/scratch")).unwrap();
    fs::write(case.path("mine/scratch/notes.txt"), "mine").unwrap();
    let before = files(case.folder.path());
    for (folder, cause) in [
        ("mine", "needs an empty folder, and this holds scratch/notes.txt"),
        ("a.zarr/job", "inside an input"),
        ("out.zarr/job", "cannot hold one another"),
        ("job.yaml", "cannot be a folder"),
    ] {
        case.run(&["run", "job.yaml", "--job", folder]).refused(cause);
    }
    case.run(&["job", "status", "mine"]).refused("there is no job here");
    assert!(files(case.folder.path()) == before);
}

#[test]
fn only_what_can_be_a_job_becomes_one() {
    let case = Case::new("kind: rechunk, input: a.zarr");
    let new = |settings: &[&str]| {
        let flags = settings.iter().flat_map(|&setting| ["--set", setting]);
        case.run(&["job", "new", "job.yaml", "job"].into_iter().chain(flags).collect::<Vec<_>>())
    };
    new(&["workers=2", "output=out.npy"]).refused("several workers need a Zarr output");
    new(&["workers=0"]).refused("workers");
    new(&["output=plain.zarr"]).refused("pass --force");
    assert_eq!(new(&["memory=1 MiB"]).code, Some(1));
    fs::write(case.path("halo.yaml"), case.run(&["new", "halo"]).stdout).unwrap();
    case.run(&["job", "new", "halo.yaml", "job"]).refused("`halo` has no jobs");
    assert!(!case.path("job").exists());
}

#[test]
fn an_unfinished_output_that_lost_a_chunk_is_never_published() {
    let case = Case::new(COPY);
    case.work_through(&case.plan(2));
    let hidden = names(case.folder.path()).into_iter().find(|name| name.starts_with(".outcore-job-")).unwrap();
    fs::remove_file(case.path(&hidden).join("partial/c/1/1")).unwrap();
    let ending = case.run(&["job", "finish", "job"]);
    assert!(
        ending.code == Some(3) && ending.stderr.contains("something has changed the unfinished output"),
        "{ending:?}"
    );
    case.assert_nothing_to_read();
}

#[test]
fn lost_scratch_is_an_error_and_never_a_fill_value() {
    let case = Case::new(STEPS);
    case.work_through(&case.plan(2)[..1]);
    fs::remove_dir_all(case.path("job/scratch/0")).unwrap();
    let ending = common::finish(&mut case.worker(1, 0));
    assert!(ending.code == Some(3) && ending.stderr.contains("job/scratch/0/"), "{ending:?}");
}

#[test]
fn an_output_that_exists_is_replaced_only_by_force() {
    let case = Case::new(COPY);
    case.work_through(&case.plan(2));
    arrays::write_zarr(case.path("out.zarr"), &[1], &[1], &[1u8], false);
    case.run(&["job", "finish", "job"]).refused("pass --force");
    case.succeed(&["job", "finish", "job", "--force"]);
    case.assert_finished("job");
}
