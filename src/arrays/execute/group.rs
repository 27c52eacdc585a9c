//! Runs several jobs into one Zarr group, which is published in one step.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use indexmap::IndexMap;
use itertools::Itertools;

use super::{check_before_publishing, tampered};
use crate::{
    arrays::{ArrayJob, preflight::check_room},
    base::{
        budget::Budget,
        error::{Error, Result},
        exact::{Exact, seconds_since},
        metrics::Metrics,
    },
    kind::{Execution, RunOptions},
    storage::{Hierarchy, Location, Place, StagedOutput, Stamp},
};

/// The most arrays that a note names.
const NAMED_IN_A_NOTE: usize = 3;

#[derive(Clone, Debug)]
pub struct GroupOutput {
    /// Only a run needs it.
    pub path: Option<Location>,
    pub hierarchy: Hierarchy,
    /// The files and folders that the output must not be in, or replace.
    pub inputs: Vec<PathBuf>,
}

/// One array of the group.
pub struct Member<'a> {
    pub name: &'a str,
    pub job: &'a ArrayJob,
    pub execute: Box<Execute<'a>>,
}

type Execute<'a> = dyn FnOnce(&RunOptions, &Budget) -> Result<Execution> + 'a;

impl GroupOutput {
    pub fn check_runnable(&self, jobs: &[&ArrayJob], options: &RunOptions, budget: &Budget) -> Result<()> {
        check_room(jobs, &self.place(options)?, options, budget)?;
        jobs.iter().flat_map(|job| &job.inputs).try_for_each(|input| input.watch(budget))
    }

    pub fn place(&self, options: &RunOptions) -> Result<Place> {
        let missing = || Error::Input("`run` needs `output`: the path of a Zarr group to write".into());
        let inputs = self.inputs.iter().map(AsRef::as_ref).collect::<Vec<&Path>>();
        if let Some(folder) = &options.scratch {
            Place::check_scratch(folder, &inputs)?;
        }
        let place = Place::check_group(self.path.as_ref().ok_or_else(missing)?, &inputs, options.force)?;
        Ok(place.with_scratch(options.scratch.as_deref()))
    }

    pub fn run(&self, members: Vec<Member>, options: &RunOptions, budget: &Budget) -> Result<Execution> {
        let started = Instant::now();
        let staged = StagedOutput::begin_for(self.place(options)?)?;
        let (top, jobs) = (staged.path(), members.iter().map(|member| member.job).collect_vec());
        let stamp = |name: &str| Stamp::of_contents(&top.join(name).into(), || budget.is_interrupted());
        let weight = |job: &ArrayJob| job.output.layout.bytes() as f64 + 1.0;
        let total: f64 = jobs.iter().map(|job| weight(job)).sum();

        let mut measured = IndexMap::<&str, Exact>::new();
        let mut notes = Vec::new();
        let build = || {
            self.hierarchy.begin(&top)?;
            let (mut stamps, mut done) = (Vec::new(), 0.0);
            for Member { name, job, execute } in members {
                let scratch = options.scratch.clone().or_else(|| Some(staged.folder().into()));
                let options = RunOptions { scratch, member_of_group: Some(top.join(name)), ..options.clone() };
                let execution = execute(&options, &budget.share(done / total, weight(job) / total))?;
                for (metric, value) in execution.measured.iter() {
                    let all = measured.entry(metric).or_default();
                    *all = if metric == "peak_memory_bytes" { value.max(all).clone() } else { &*all + value };
                }
                notes.extend(execution.notes.into_iter().map(|note| (name, note)));
                stamps.push((name, stamp(name)?));
                done += weight(job);
            }
            self.hierarchy.finish(&top)?;
            for (name, written) in stamps {
                if stamp(name)? != written {
                    return Err(tampered(staged.folder()));
                }
            }
            Ok(())
        };
        let built = build();
        check_before_publishing(&jobs, &staged, built, budget)?;
        let mut notes = merge_notes(notes);
        notes.extend(staged.notes());
        staged.publish(|| self.place(options))?;

        measured.insert("seconds", seconds_since(started));
        let measured = measured.into_iter().fold(Metrics::default(), |all, (metric, value)| all.with(metric, value));
        Ok(Execution { measured, notes })
    }
}

/// Gives each note once, after the arrays that it is about.
pub fn merge_notes<'a>(notes: impl IntoIterator<Item = (&'a str, String)>) -> Vec<String> {
    let mut arrays_of = IndexMap::<String, Vec<&str>>::new();
    for (array, note) in notes {
        arrays_of.entry(note).or_default().push(array);
    }
    let merged = arrays_of.into_iter().map(|(note, arrays)| {
        let named = arrays.iter().take(NAMED_IN_A_NOTE).map(|name| format!("`{name}`")).join(", ");
        match arrays.len().saturating_sub(NAMED_IN_A_NOTE) {
            0 => format!("{named}: {note}"),
            more => format!("{named} and {more} more: {note}"),
        }
    });
    merged.collect()
}
