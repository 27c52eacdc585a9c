//! Does parts. A part writes drafts, which no other process sees; syncs them; moves them into place; and only then
//! writes its receipt. So it may be killed at any moment, and done any number of times.

use std::{path::PathBuf, sync::OnceLock, thread, time::Instant};

use serde::Serialize;

use super::{
    Load,
    folder::JobFolder,
    open::OpenJob,
    plan::{Plan, Scrutiny},
    receipt::Receipt,
    schedule::{ArraySchedule, Schedule},
};
use crate::{
    arrays::{
        Region, ScratchUse,
        execute::{Assignment, PartScratch, PartTotals},
        steps::Part,
    },
    base::{
        budget::{Budget, Progress},
        error::Result,
        memory, threads,
    },
    kind::Options,
    storage::{Location, Pieces, StagedOutput},
};

#[derive(Serialize)]
pub struct Worked {
    pub stage: usize,
    pub part: u64,
    /// What this process did, unless it left the part to another that had done it.
    pub measured: Option<Receipt>,
}

/// A part that has been carried out, and is yet to be put in place.
struct Draft {
    stage: usize,
    index: u64,
    array: usize,
    output: StagedOutput,
    /// Each piece of scratch, and where it belongs.
    pieces: Vec<(PathBuf, Location)>,
    /// Holds those pieces.
    _scratch: Option<StagedOutput>,
    receipt: Receipt,
    started: Instant,
}

/// The scratch that a part reads and writes.
struct ScratchFiles {
    /// Each by its number.
    files: Vec<(usize, PartScratch)>,
    /// What it writes for later stages, and where that belongs.
    pieces: Vec<(PathBuf, Location)>,
}

pub fn one_part(folder: JobFolder, stage: usize, index: u64, load: Load, options: &Options) -> Result<Worked> {
    let plan = folder.plan()?;
    match plan.stages.get(stage) {
        None => {
            return Err(folder.refuse(format!("the stages count from 0 to {}, not to {stage}", plan.stages.len() - 1)));
        }
        Some(own) if index >= own.parts => {
            return Err(
                folder.refuse(format!("the parts of stage {stage} count from 0 to {}, not to {index}", own.parts - 1))
            );
        }
        Some(_) => {}
    }
    let attempt = || {
        if folder.is_done(stage, index)? {
            return Ok(None);
        }
        stage.checked_sub(1).map_or(Ok(()), |earlier| folder.check_complete(&plan, earlier))?;
        let job = OpenJob::open(folder.clone(), plan.clone(), load)?;
        let (schedule, budget) = (job.schedule(), options.budget(job.problem()));
        job.check_inputs(Scrutiny::Quick, &budget)?;
        let part =
            schedule.parts(stage).nth(index as usize).ok_or_else(|| folder.refuse("the scheme lacks this part"))?;
        budget.report(Progress::Run { done: 0.0 });
        memory::release_code_pages();
        job.commit(&schedule, job.carry_out(&schedule, index, part, &budget)?)
    };
    let measured = unless_done_elsewhere(&folder, &plan, (stage, index), attempt())?;
    Ok(Worked { stage, part: index, measured })
}

/// A slow copy of a part may find its files gone, and may leave some after the job has cleared its own.
fn unless_done_elsewhere<T>(
    folder: &JobFolder,
    plan: &Plan,
    (stage, index): (usize, u64),
    attempt: Result<Option<T>>,
) -> Result<Option<T>> {
    if folder.finished()?.is_some() {
        // This fails while another copy is still writing, and that one then clears the rest.
        folder.clear(plan).ok();
        return Ok(None);
    }
    match attempt {
        Err(_) if folder.is_done(stage, index)? => Ok(None),
        attempt => attempt,
    }
}

impl OpenJob {
    /// Does every part that is not done. Each is synced while the next of its stage is under way.
    pub fn work_through(&self, budget: &Budget) -> Result<()> {
        let (status, schedule) = (self.status()?, self.schedule());
        let weights = self.plan.stages.iter().map(|stage| stage.longest_part_seconds);
        let total: f64 = weights.zip(&status.missing).map(|(weight, missing)| weight * missing.len() as f64).sum();
        let mut done = 0.0;
        budget.report(Progress::Run { done });
        memory::release_code_pages();
        for (stage, missing) in status.missing.iter().enumerate() {
            let weight = self.plan.stages[stage].longest_part_seconds / total;
            let parts = (0..).zip(schedule.parts(stage)).filter(|(index, _)| missing.binary_search(index).is_ok());
            thread::scope(|scope| {
                let mut committing = None;
                for (index, part) in parts {
                    let draft = self.carry_out(&schedule, index, part, &budget.share(done, weight));
                    done += weight;
                    committing.take().map(threads::join).transpose()?;
                    let schedule = &schedule;
                    committing = Some(threads::spawn(scope, move || {
                        let attempt = draft.and_then(|draft| self.commit(schedule, draft));
                        unless_done_elsewhere(&self.folder, &self.plan, (stage, index), attempt).map(drop)
                    })?);
                }
                committing.map_or(Ok(()), threads::join)
            })?;
        }
        Ok(())
    }

    fn carry_out(
        &self,
        schedule: &Schedule,
        index: u64,
        (array, part): (usize, Part),
        budget: &Budget,
    ) -> Result<Draft> {
        let (started, own, stage) = (Instant::now(), &schedule.arrays[array], part.stage);
        let (grid, job_output) = (&own.grids[stage], self.folder.output(&self.plan)?);
        let output = job_output.draft()?;
        let scratch_draft = (!grid.scratch.is_empty()).then(|| self.folder.scratch_draft()).transpose()?;
        let ScratchFiles { files: scratch, pieces } = self.scratch_files(own, array, &part, scratch_draft.as_ref());

        let path = job_output.path_for_part(own.member.array.job().planned(), &output);
        let assignment = Assignment { part, output: path, scratch, totals: OnceLock::new() };
        let notes = own.member.array.execute_part(&own.scheme, &assignment, budget)?.notes;
        let PartTotals { bytes_read, bytes_written, peak_memory_bytes, losses, found } =
            assignment.totals.into_inner().expect("the part is done");
        let receipt = Receipt {
            peak_memory_bytes,
            bytes_read,
            bytes_written,
            clipped_values: losses.clipped,
            filled_values: losses.filled,
            found,
            notes,
            ..Receipt::default()
        };
        Ok(Draft { stage, index, array, output, pieces, _scratch: scratch_draft, receipt, started })
    }

    /// `draft` is where the part writes, if its stage has scratch.
    fn scratch_files(
        &self,
        own: &ArraySchedule,
        array: usize,
        part: &Part,
        draft: Option<&StagedOutput>,
    ) -> ScratchFiles {
        let stage = part.stage;
        let pieces_of = |stage: usize, written: &ScratchUse| Pieces {
            folder: self.folder.scratch(stage, array, written.file),
            sides: written.piece_sides(&own.grids[stage], &own.sides[stage]),
        };

        // The latest that earlier stages wrote of each file.
        let mut files: Vec<(usize, PartScratch)> = Vec::new();
        for (earlier, grid) in own.grids[..stage].iter().enumerate().rev() {
            for written in grid.scratch.iter().filter(|written| !written.is_private) {
                if files.iter().all(|(file, _)| *file != written.file) {
                    files.push((written.file, PartScratch::Earlier(pieces_of(earlier, written))));
                }
            }
        }
        let (mut pieces, is_first) = (Vec::new(), part.region.iter().all(|range| range.start == 0));
        for (written, draft) in own.grids[stage].scratch.iter().zip(draft.into_iter().cycle()) {
            let replaced = files.iter().position(|(file, _)| *file == written.file).map(|at| files.remove(at));
            if let Some((_, PartScratch::Earlier(old))) = replaced.filter(|_| is_first) {
                // A plain run would write over it now. If this fails, it goes when the job ends.
                old.folder.delete_all().ok();
            }
            let piece: Region = written.piece(&own.grids[stage], &part.region);
            let path = draft.folder().join(written.file.to_string());
            if !written.is_private && !piece.iter().any(|range| range.is_empty()) {
                pieces.push((path.clone(), pieces_of(stage, written).location(&piece)));
            }
            files.push((written.file, PartScratch::Own(piece, path)));
        }
        ScratchFiles { files, pieces }
    }

    fn commit(&self, schedule: &Schedule, mut draft: Draft) -> Result<Option<Receipt>> {
        if self.folder.is_done(draft.stage, draft.index)? {
            return Ok(None);
        }
        let member = schedule.arrays[draft.array].member;
        draft.pieces.iter().try_for_each(|(piece, place)| place.put_file(piece))?;
        let output = self.folder.output(&self.plan)?;
        draft.receipt.output = output.commit(member.array.job().planned(), member.name(), &draft.output)?;
        draft.receipt.seconds = draft.started.elapsed().as_secs_f64();
        self.folder.put_receipt(draft.stage, draft.index, &draft.receipt)?;
        Ok(Some(draft.receipt))
    }
}
