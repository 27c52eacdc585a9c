//! The library's entry point.

use std::path::Path;

use serde::Serialize;

use super::{AnyProblem, kinds};
use crate::{
    base::{
        error::{Error, Result},
        memory,
    },
    input::Document,
    kind::{Options, RunOptions},
    report::Outcome,
};

/// A validated problem of any kind.
pub struct Problem(Box<dyn AnyProblem>);

impl Problem {
    /// Reads a problem file. Paths in it are relative to the file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::load(Document::open(path.as_ref())).map_err(as_released)
    }

    /// Reads the text of a problem file. Paths in it are relative to the current folder.
    pub fn from_yaml(text: &str) -> Result<Self> {
        Self::load(Document::from_text("problem", text)).map_err(as_released)
    }

    /// Takes a map or a struct with the fields of a problem file. Paths in it are relative to the current folder.
    ///
    /// ```
    /// let fields = serde_json::json!({"kind": "halo", "shape": [512, 512], "depth": 1, "ranks": 4, "point_time": "2 ns"});
    /// assert!(outcore::Problem::from_value(&fields).is_ok());
    /// ```
    pub fn from_value(fields: &impl Serialize) -> Result<Self> {
        Self::load(Document::from_value("problem", fields))
    }

    fn load(document: Result<Document>) -> Result<Self> {
        kinds::load(&document?).map(Self)
    }

    /// Finds the best scheme, and replays it.
    pub fn solve(&self, options: &Options) -> Result<Outcome> {
        self.0.solve(options).map_err(as_released)
    }

    /// Replays the scheme in the text of a scheme file. It calls no solver.
    pub fn verify(&self, scheme: &str, options: &Options) -> Result<Outcome> {
        self.0.verify(&Document::from_text("scheme", scheme)?, options).map_err(as_released)
    }

    /// Finds the best scheme, replays it, and does the job on real files. If it is infeasible, nothing is run.
    ///
    /// The problem's `memory` is what the call may add to the process's resident size.
    pub fn run(&self, options: &Options, run: &RunOptions) -> Result<Outcome> {
        self.0.run(None, &inside_this_process(options), run)
    }

    /// The same with the scheme in the text of a scheme file. If the replay rejects it, nothing is run.
    pub fn run_scheme(&self, scheme: &str, options: &Options, run: &RunOptions) -> Result<Outcome> {
        self.0.run(Some(&Document::from_text("scheme", scheme)?), &inside_this_process(options), run)
    }
}

fn inside_this_process(options: &Options) -> Options {
    Options { memory_in_use: memory::resident_bytes().unwrap_or(0), ..options.clone() }
}

/// The calls of release 0.1.0 keep to the variants of that release.
fn as_released(error: Error) -> Error {
    match error {
        Error::Io { .. } => Error::Stopped(error.to_string()),
        other => other,
    }
}
