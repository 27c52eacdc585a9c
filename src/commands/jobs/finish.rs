//! Ends a job: adds up its receipts, publishes its output, and removes the rest. After a kill it can be done again.

use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::{
    Load, Status,
    folder::JobFolder,
    open::OpenJob,
    plan::{Plan, Scrutiny},
    receipt::Receipt,
};
use crate::{
    arrays::execute::group::merge_notes,
    base::{
        budget::Budget,
        error::Result,
        exact::{ratio, whole},
        metrics::Metrics,
        threads,
    },
    kind::Options,
    storage::{Location, Losses},
};

/// Receipts that are read at once, since each may wait for a server.
const READERS: usize = 8;

#[derive(Serialize)]
pub struct Finished {
    #[serde(flatten)]
    pub status: Status,
    pub measured: Metrics,
    pub notes: Vec<String>,
}

pub fn job(folder: JobFolder, force: bool, load: Load, options: &Options) -> Result<Finished> {
    let plan = folder.plan()?;
    if let Some(totals) = folder.finished()? {
        return clear(&folder, &plan, totals);
    }
    check_all_done(&folder, &plan)?;
    let job = OpenJob::open(folder, plan, load)?;
    job.finish(force, &options.budget(job.problem()))
}

fn check_all_done(folder: &JobFolder, plan: &Plan) -> Result<()> {
    match folder.status(plan)?.missing.iter().find_position(|missing| !missing.is_empty()) {
        Some((stage, missing)) => Err(folder.unfinished(plan, stage, missing)),
        None => Ok(()),
    }
}

fn clear(folder: &JobFolder, plan: &Plan, totals: Receipt) -> Result<Finished> {
    // A slow copy of a part may be adding files. It clears them itself when it finds the job finished.
    folder.clear(plan).or_else(|_| folder.clear(plan)).or_else(|_| folder.clear(plan))?;
    let mut measured = Metrics::default().with("worker_time_seconds", ratio((totals.seconds * 1e6) as u64, 1_000_000));
    if let Some(peak) = totals.peak_memory_bytes {
        measured = measured.with("peak_memory_bytes", whole(peak));
    }
    if plan.problem.contains_key("dtype") {
        measured = measured.with("clipped_values", whole(totals.clipped_values));
    }
    let measured =
        measured.with("bytes_read", whole(totals.bytes_read)).with("bytes_written", whole(totals.bytes_written));
    Ok(Finished { status: folder.status(plan)?, measured, notes: totals.notes })
}

impl OpenJob {
    /// Every part must be done.
    pub fn finish(&self, force: bool, budget: &Budget) -> Result<Finished> {
        let (arrays, output) = (&self.problem().arrays, self.folder.output(&self.plan)?);
        let path: &Location = match &arrays.group {
            Some(group) => group.path.as_ref().expect("a job has an output"),
            None => &arrays.jobs()[0].planned().path,
        };
        if let Some(totals) = self.folder.finished()? {
            if path.local().is_some_and(|path| !path.exists()) {
                return Err(self
                    .folder
                    .refuse("this job has finished, and its output is gone; start anew, in an empty folder"));
            }
            return clear(&self.folder, &self.plan, totals);
        }
        let totals = self.add_up_receipts()?;
        if !output.is_published(path)? {
            self.check_inputs(Scrutiny::EveryFile, budget)?;
            self.with_output_parts(force, &|parts| output.publish(parts, totals.output))?;
        }
        self.folder.put_finished(&totals)?;
        clear(&self.folder, &self.plan, totals)
    }

    fn add_up_receipts(&self) -> Result<Receipt> {
        let (schedule, readers) = (self.schedule(), threads::pool(READERS)?);
        let mut of_arrays = vec![Receipt::default(); schedule.arrays.len()];
        for stage in 0..schedule.stages() {
            let mut first = 0;
            for (array, total) in schedule.arrays.iter().zip(&mut of_arrays) {
                let parts = first..first + array.parts(stage).count() as u64;
                first = parts.end;
                let read = |part| {
                    let receipt = self.folder.receipt(stage, part)?;
                    receipt.ok_or_else(|| self.folder.unfinished(&self.plan, stage, &[part]))
                };
                let add = |one: Receipt, other| -> Result<_> { Ok(one.plus(other)) };
                let sum = readers.install(|| parts.into_par_iter().map(read).try_reduce(Receipt::default, add))?;
                *total = std::mem::take(total).plus(sum);
            }
        }

        let notes = schedule.arrays.iter().zip(&of_arrays).flat_map(|(array, total)| {
            let losses = Losses { clipped: total.clipped_values, filled: total.filled_values };
            let notes = array.member.array.job().notes_on_run(losses, &total.found);
            notes.into_iter().chain(total.notes.clone()).map(|note| (array.member.name(), note))
        });
        let is_dataset = self.problem().arrays.group.is_some();
        let notes = if is_dataset { merge_notes(notes) } else { notes.map(|(_, note)| note).collect() };
        Ok(Receipt { notes, found: Vec::new(), ..of_arrays.into_iter().fold(Receipt::default(), Receipt::plus) })
    }
}
