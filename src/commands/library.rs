//! The library's way in.

use std::path::Path;

use super::{AnyProblem, kinds};
use crate::{base::error::Result, input::Document, kind::Options, report::Outcome};

/// A validated problem of any kind.
pub struct Problem(Box<dyn AnyProblem>);

impl Problem {
    /// Reads a problem file. Paths in it are relative to the file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        kinds::load(&Document::open(path.as_ref())?).map(Self)
    }

    /// Reads the text of a problem file. Paths in it are relative to the current folder.
    pub fn from_yaml(text: &str) -> Result<Self> {
        kinds::load(&Document::from_text("problem", text)?).map(Self)
    }

    /// Finds the best scheme, and replays it.
    pub fn solve(&self, options: &Options) -> Result<Outcome> {
        self.0.solve(options)
    }

    /// Replays the scheme in the text of a scheme file. It calls no solver.
    pub fn verify(&self, scheme: &str, options: &Options) -> Result<Outcome> {
        self.0.verify(&Document::from_text("scheme", scheme)?, options)
    }
}
