//! The script of `job slurm`, on a real Slurm of one node that `.ci/slurm` starts.

use std::{
    fs,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use super::{COPY, Case, common};

/// A name that would do harm wherever it was not quoted.
const FOLDER: &str = "it's $(touch pwned) \"a\" `job`;\n\\ é";

#[test]
fn the_script_does_the_job_on_slurm() {
    if std::env::var_os("OUTCORE_SLURM_CONF").is_none() {
        return common::left_out("OUTCORE_SLURM_CONF does not name the configuration that `.ci/slurm start` prints");
    }
    let case =
        Case::new("kind: stencil, input: a.zarr, kernel: {mean: {size: 3}}, steps: 2, snapshots: 1, chunks: [32, 48]");
    case.succeed(&["job", "new", "job.yaml", FOLDER, "--set", "workers=2", "--set", "machine.cores=1"]);
    fs::write(case.path("job.sh"), case.run(&["job", "slurm", FOLDER]).stdout).unwrap();

    let mut bash = Command::new("bash");
    bash.args(["job.sh", "--output=log-%j.txt"]).current_dir(&case.folder);
    let submitted = common::finish(bash.env("SLURM_CONF", std::env::var_os("OUTCORE_SLURM_CONF").unwrap()));
    assert_eq!((submitted.code, submitted.stdout.lines().count()), (Some(0), 3), "{submitted:?}");
    let deadline = Instant::now() + Duration::from_secs(180);
    while super::names(&case.path(FOLDER)) != ["finished.json", "plan.json"]
        || super::names(case.folder.path())[0].starts_with('.')
    {
        assert!(Instant::now() < deadline, "{:?}", case.run(&["job", "status", FOLDER]));
        thread::sleep(Duration::from_millis(200));
    }
    case.assert_finished(FOLDER);
    assert!(!case.path("pwned").exists());
}

/// Slurm's arrays are limited to a thousand tasks, which a real test could not wait for.
#[test]
fn tasks_share_the_parts_of_a_large_stage() {
    let case = Case::new(COPY);
    let metadata = fs::read_to_string(case.path("a.zarr/zarr.json")).unwrap();
    fs::write(case.path("a.zarr/zarr.json"), metadata.replace("[64,48]", "[20000,48]")).unwrap();
    fs::write(
        case.path("scheme.yaml"),
        "{kind: rechunk, scheme: {passes: [{block: [8, 48], buffers: 1}], parts: [[8, 48]]}}",
    )
    .unwrap();
    case.succeed(&["job", "new", "job.yaml", "job", "--scheme", "scheme.yaml", "--set", "workers=7"]);
    let script = case.run(&["job", "slurm", "job"]).stdout;
    for expected in ["--array=0-999%7 ", "$(seq \"$SLURM_ARRAY_TASK_ID\" 1000 2499)", "--cpus-per-task=2 --mem=64M"] {
        assert!(script.contains(expected), "{script}");
    }
}
