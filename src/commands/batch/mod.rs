//! Many problems at once: solved on all cores, resumable, and shared among machines by shards.
//!
//! A case is identified by its number in the [`Study`], and its outcome is kept only on disk, in
//! its receipt. So memory does not grow with the cases, and a summary can gather what other
//! processes solved.

mod case;
mod details;
mod find;
mod folder;
mod index;
mod study;
mod summary;

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;

use crate::{
    base::error::{Error, Result},
    kind::Options,
};
use case::Row;
use folder::Folder;
use study::Study;

pub struct Batch {
    study: Study,
    folder: Folder,
    shard: Option<Shard>,
}

/// Every `count`th case, from `index`.
#[derive(Clone, Copy)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

/// How the cases ended.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub cases: usize,
    pub optimal: usize,
    pub feasible: usize,
    pub infeasible: usize,
    pub unknown: usize,
    pub errors: usize,
    pub reused: usize,
    #[serde(skip)]
    pub exit_code: u8,
}

impl Batch {
    /// Finds the cases, and makes sure that `out` can take the results.
    pub fn prepare(paths: &[PathBuf], overrides: &[String], out: &Path, shard: Option<Shard>) -> Result<Self> {
        let study = Study::gather(paths, overrides)?;
        Ok(Self { study, folder: Folder::open(out)?, shard })
    }

    /// The numbers of the cases that this process does.
    pub fn case_numbers(&self) -> impl ExactSizeIterator<Item = usize> + use<> {
        let Shard { index, count } = self.shard.unwrap_or(Shard { index: 0, count: 1 });
        (index..self.study.cases()).step_by(count)
    }

    /// Solves what is not solved yet, calling `finished` after each case. Unless this is a shard, then writes the summary.
    pub fn run(&self, options: &Options, reports: bool, jobs: usize, finished: impl Fn() + Sync) -> Result<Counts> {
        let workers = rayon::ThreadPoolBuilder::new().num_threads(jobs.min(self.case_numbers().len()).max(1)).build();
        let workers = workers.map_err(|cause| Error::Stopped(format!("cannot start {jobs} jobs: {cause}")))?;
        let update = |number| {
            let (row, reused) = case::update(&self.study.case(number), &self.folder, options, reports)?;
            finished();
            Ok(Counts::of(&row, reused))
        };
        let counts = workers.install(|| {
            self.case_numbers().par_bridge().map(update).try_reduce(Counts::default, |a, b| Ok(a.plus(b)))
        })?;
        if self.shard.is_none() {
            let details = details::columns(&self.study, &self.folder)?;
            summary::write(&self.study, &self.folder, &details)?;
            index::write(&self.study, &self.folder, &details, &counts)?;
        }
        Ok(counts)
    }
}

impl Counts {
    fn of(row: &Row, reused: bool) -> Self {
        let is = |status: &str| usize::from(row.status == status);
        Self {
            cases: 1,
            optimal: is("optimal"),
            feasible: is("feasible"),
            infeasible: is("infeasible"),
            unknown: is("unknown"),
            errors: is(case::ERROR),
            reused: reused.into(),
            exit_code: row.exit_code,
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            cases: self.cases + other.cases,
            optimal: self.optimal + other.optimal,
            feasible: self.feasible + other.feasible,
            infeasible: self.infeasible + other.infeasible,
            unknown: self.unknown + other.unknown,
            errors: self.errors + other.errors,
            reused: self.reused + other.reused,
            exit_code: self.exit_code.max(other.exit_code),
        }
    }

    /// `12 cases: 10 optimal, 2 infeasible`.
    pub fn in_words(&self) -> String {
        let endings = [
            (self.optimal, "optimal"),
            (self.feasible, "feasible"),
            (self.infeasible, "infeasible"),
            (self.unknown, "unknown"),
            (self.errors, "with errors"),
        ];
        let endings = endings.iter().filter(|(count, _)| *count > 0).map(|(count, ending)| format!("{count} {ending}"));
        let cases = crate::base::format::plural(self.cases as u64, "case");
        if self.cases == 0 { cases } else { format!("{cases}: {}", itertools::join(endings, ", ")) }
    }
}
