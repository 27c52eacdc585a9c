//! A script that submits a job to Slurm: an array for each stage, each waiting for the one before, and then the end.

use std::{os::unix::ffi::OsStrExt, path::Path};

use super::{Status, plan::Plan};

/// Slurm's `MaxArraySize` allows this many unless a site raises it. A task then does several parts.
const MOST_TASKS: u64 = 1000;
/// A task's time limit is this many times the plan's estimate, and these minutes more.
const TIME_FACTOR: f64 = 4.0;
const SPARE_MINUTES: u64 = 10;
/// How many parts' receipts and files `finish` is taken to get through in a minute.
const PARTS_FINISHED_A_MINUTE: u64 = 100;

pub fn script(plan: &Plan, status: &Status, folder: &Path, program: &Path) -> String {
    let (program, folder, mebibytes) = (quoted(program), quoted(folder), plan.memory_bytes.div_ceil(1 << 20));
    let (cores, workers) = (plan.cores, plan.workers);
    let mut script = format!(
        r#"#!/bin/bash
# Submits what is left of an outcore job. Any arguments go to every sbatch, as in: bash job.sh --partition=long
set -euo pipefail
export OUTCORE={program}
export OUTCORE_JOB={folder}
options=("$@")
last=

submit() {{
    last=$(sbatch --parsable --export=ALL --kill-on-invalid-dep=yes ${{last:+"--dependency=afterok:$last"}} \
        --nodes=1 --ntasks=1 --cpus-per-task={cores} --mem={mebibytes}M "$@" ${{options[@]+"${{options[@]}}"}})
    last=${{last%%;*}}
    echo "submitted $last"
}}

"#
    );
    for (index, stage) in plan.stages.iter().enumerate().filter(|(index, _)| !status.missing[*index].is_empty()) {
        let tasks = stage.parts.min(MOST_TASKS.max(workers));
        let seconds = stage.parts.div_ceil(tasks) as f64 * stage.longest_part_seconds;
        let minutes = (TIME_FACTOR * seconds / 60.0).ceil() as u64 + SPARE_MINUTES;
        let (last_task, last_part) = (tasks - 1, stage.parts - 1);
        script += &format!(
            r#"submit --job-name=outcore-stage-{index} --array=0-{last_task}%{workers} --time={minutes} --wrap='
    for part in $(seq "$SLURM_ARRAY_TASK_ID" {tasks} {last_part}); do
        "$OUTCORE" job work "$OUTCORE_JOB" --stage {index} --part "$part" || exit
    done'
"#
        );
    }
    let minutes = plan.stages.iter().map(|stage| stage.parts).sum::<u64>() / PARTS_FINISHED_A_MINUTE + SPARE_MINUTES;
    script
        + &format!(
            "submit --job-name=outcore-finish --time={minutes} --wrap='\"$OUTCORE\" job finish \"$OUTCORE_JOB\"'\n"
        )
}

/// One word for Bash, in printable ASCII whatever the path holds.
fn quoted(path: &Path) -> String {
    format!("$'{}'", path.as_os_str().as_bytes().escape_ascii())
}
