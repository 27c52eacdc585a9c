//! What a kind says in order to take a whole dataset as its `input`.

use serde_json::{Map, Value};

use super::Divisible;
use crate::{base::error::Result, input::Document, storage::Dataset};

/// A kind that reads one array at `input` and writes one, so that it can do so for each variable of a dataset.
pub trait DatasetKind: Divisible {
    /// The keys, at any depth of a problem, whose value may be a mapping by dimension name that picks what to work on.
    const DIMENSION_KEYS: &[&str] = &[];

    /// Whether `variables` always drops the other variables. Otherwise that takes `others: drop`.
    const SELECTS_VARIABLES: bool = false;

    /// The variable to take in the dataset's place, if the problem is one that has a single array as its input.
    fn only_variable(
        _document: &Document,
        _dataset: &Dataset,
        _variables: Option<&[String]>,
    ) -> Result<Option<String>> {
        Ok(None)
    }

    /// Drops or adds variables, before any is planned. `variables` is the problem's field.
    fn prepare(_document: &Document, _dataset: &mut Dataset, _variables: Option<&[String]>) -> Result<()> {
        Ok(())
    }

    /// What to do with a variable. `fields` are the problem's, cut down to the variable's own dimensions.
    fn treat(variable: &VariableFacts, _fields: &mut Map<String, Value>) -> Treatment {
        if variable.is_picked { Treatment::Work } else { Treatment::Copy }
    }
}

pub struct VariableFacts {
    /// Whether `variables` names it or, without that field, it is numeric data along a dimension that the problem names.
    pub is_picked: bool,
    pub is_float: bool,
    pub dimensions: Vec<String>,
}

pub enum Treatment {
    /// Solve and run the kind's own problem for it.
    Work,
    /// Carry it along, as `rechunk` would.
    Copy,
}
