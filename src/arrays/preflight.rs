//! What a run checks before it starts: that its output may be written, and that its files and memory will fit.

use std::path::Path;

use super::{ArrayJob, check_space};
use crate::{
    base::{
        budget::Budget,
        error::{Error, Result},
        format, memory,
    },
    kind::RunOptions,
    storage::{Place, StagedOutput, limits, system},
};

/// The address space that a thread takes: Rust's default stack, a guard page and a stack for signals.
const THREAD_ADDRESSES: u128 = (2 << 20) + (64 << 10);

impl ArrayJob {
    /// Refuses what can be refused before any planning, and records the state of the inputs.
    pub fn check_runnable(&self, options: &RunOptions, budget: &Budget) -> Result<()> {
        self.prepare_stores(budget);
        check_room(&[self], &self.place(options)?, options, budget)?;
        self.inputs.iter().try_for_each(|input| input.watch(budget))
    }

    /// Where the output goes, once it is known to be safe there.
    pub fn place(&self, options: &RunOptions) -> Result<Place> {
        let paths: Vec<_> = self.stored_inputs()?.iter().flat_map(|stored| stored.source.paths(&stored.path)).collect();
        let inputs: Vec<&Path> = paths.iter().chain(&self.other_files).map(AsRef::as_ref).collect();
        if self.output.fields.output.is_none() {
            return Err(Error::Input("`run` needs `output`: the path of a .npy file or a Zarr array to write".into()));
        }
        if let Some(folder) = &options.scratch {
            Place::check_scratch(folder, &inputs)?;
        }
        Ok(Place::check(&self.output.planned, &inputs, options.force)?.with_scratch(options.scratch.as_deref()))
    }

    /// Refuses files that would not fit their file systems or, where those are tmpfs, memory.
    pub(super) fn check_files_fit(
        &self,
        output: &Path,
        scratch: &Path,
        scratch_bytes: u128,
        peak: u128,
        budget: &Budget,
    ) -> Result<()> {
        check_space(&[self], output, (scratch, scratch_bytes), budget)?;
        if scratch_bytes == 0 || !system::is_in_memory(scratch) {
            return Ok(());
        }
        // A user who puts the output itself in memory does not expect the cap to cover files.
        let (need, limit, name) = if system::is_in_memory(output) && !self.output.planned.path.is_remote() {
            (peak + scratch_bytes + self.output_space(), limits::usable_memory(), "this process may use")
        } else {
            (peak + scratch_bytes, self.memory, "the cap is")
        };
        if need <= limit.into() {
            return Ok(());
        }
        Err(Error::Stopped(format!(
            "{}: files here are held in memory, so with {} of scratch the run needs {}, and {name} {}; \
             pass --scratch with a folder on a disk",
            scratch.display(),
            format::bytes(scratch_bytes as f64),
            format::bytes_needed(need),
            format::bytes(limit as f64),
        )))
    }
}

/// Refuses, before anything is staged, outputs and scratch that would not fit.
pub(super) fn check_room(jobs: &[&ArrayJob], place: &Place, options: &RunOptions, budget: &Budget) -> Result<()> {
    let scratch = (options.scratch.as_deref().unwrap_or(place.folder()), options.scratch_bytes);
    let check = || check_space(jobs, place.folder(), scratch, budget);
    // Staging an output clears those of dead runs, which may be what fills the disk.
    check().or_else(|_| StagedOutput::begin(place.folder()).and_then(|_| check()))
}

/// Refuses a run that would pass `ulimit -v`. Met half-way, that limit can end the process with no chance to clean up.
pub(super) fn check_address_space(peak: u128, threads: usize) -> Result<()> {
    let Some(limit) = limits::address_space() else { return Ok(()) };
    let need = u128::from(memory::mapped_bytes().unwrap_or(0)) + peak + threads as u128 * THREAD_ADDRESSES;
    if need <= limit.into() {
        return Ok(());
    }
    Err(Error::Stopped(format!(
        "with the stacks of its {threads} threads the run needs {} of address space, and `ulimit -v` allows {}",
        format::bytes_needed(need),
        format::bytes(limit as f64),
    )))
}
