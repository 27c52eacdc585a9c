//! What a reduction does with each variable of a dataset.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::{
    Problem,
    fields::{Labels, read_groups},
};
use crate::{
    arrays::{DatasetKind, Treatment, VariableFacts},
    base::error::Result,
    input::Document,
    storage::{
        Dataset, Stored,
        dataset::{child, split},
        ome,
    },
};

/// The most variables that the note on those left out names.
const NAMED_IN_A_NOTE: usize = 10;

impl DatasetKind for Problem {
    const DIMENSION_KEYS: &[&str] = &["window", "groups"];

    /// A pyramid is of the variable that is named, of an image's finest level, or of the only one that could be an image.
    fn only_variable(document: &Document, dataset: &Dataset, variables: Option<&[String]>) -> Result<Option<String>> {
        if document.raw("levels").is_none_or(Value::is_null) {
            return Ok(None);
        }
        let describing = dataset.describing();
        let is_image = |path: &&String| dataset.variables[*path].shape.len() > 1 && !describing.contains(path.as_str());
        let candidates: Vec<String> = match variables {
            Some(listed) => listed.iter().map(|name| name.trim_start_matches('/').into()).collect(),
            None if ome::is_ome(dataset) => ome::finest_levels(dataset),
            None => dataset.variables.keys().filter(is_image).cloned().collect(),
        };
        candidates.into_iter().exactly_one().map(Some).map_err(|_| {
            let why = format!("a pyramid is made of one array: in `variables`, {}", dataset.list_arrays("".as_ref()));
            document.error("levels", why)
        })
    }

    /// Drops the variables that would no longer fit their dimensions, and gives a grouped one its labels.
    fn prepare(document: &Document, dataset: &mut Dataset, variables: Option<&[String]>) -> Result<()> {
        if document.raw("window").is_some_and(|window| !window.is_object() && !window.is_null()) {
            return Err(document.error("window", "for a dataset, give the sides by dimension name, such as {time: 24}"));
        }
        let window: IndexMap<String, i64> = document.field::<Option<_>>("window")?.unwrap_or_default();
        let groups: IndexMap<String, Labels> = document.field::<Option<_>>("groups")?.unwrap_or_default();
        let mut labels = Vec::new();
        for (dimension, given) in &groups {
            let mut lengths = dataset.variables.iter().filter_map(|(path, variable)| {
                let axis = (0..variable.shape.len()).find(|&axis| variable.dimension(axis) == Some(dimension))?;
                Some((path, variable.shape[axis]))
            });
            if let Some((user, length)) = lengths.next() {
                let path = dataset.resolve(user, dimension).map_or_else(|| child(split(user).0, dimension), Into::into);
                labels.push((path, Stored::inline(dimension, read_groups(document, given, dimension, length)?.labels)));
            }
        }

        let describing = dataset.describing();
        let bounds = dataset.variables.iter().flat_map(|(path, variable)| {
            ["bounds", "climatology"].into_iter().filter_map(|key| dataset.resolve(path, variable.text(key)?))
        });
        let bounds: HashSet<&str> = bounds.collect();
        let is_gone = |dimension: &str| groups.contains_key(dimension) || window.get(dimension) == Some(&-1);
        let changes = |dimension: &str| is_gone(dimension) || window.get(dimension).is_some_and(|&side| side != 1);
        let no_longer_fits = |path: &&String| {
            let variable = &dataset.variables[*path];
            let is_listed = variables.map(|listed| listed.iter().any(|name| name.trim_start_matches('/') == *path));
            let is_numeric = variable.array().is_ok_and(|array| array.dtype.number().is_some());
            let is_reduced = match describing.contains(path.as_str()) {
                true => is_numeric && !bounds.contains(path.as_str()) && !variable.dimensions().any(is_gone),
                false => is_numeric && is_listed.is_none(),
            };
            variable.dimensions().any(changes) && !is_reduced && is_listed != Some(true)
        };
        let dropped: Vec<String> = dataset.variables.keys().filter(no_longer_fits).cloned().collect();
        let is_expected = |path: &str| dataset.is_dimension_coordinate(path) && is_gone(split(path).1);
        let missed = dropped.iter().filter(|path| !is_expected(path)).map(|path| format!("`{path}`")).collect_vec();
        if !missed.is_empty() {
            let more = if missed.len() > NAMED_IN_A_NOTE { " and more" } else { "" };
            let named = missed.iter().take(NAMED_IN_A_NOTE).join(", ");
            dataset.notes.push(format!("left out, since they lie along a dimension that is reduced: {named}{more}"));
        }
        dataset.remove(&dropped);
        dataset.variables.extend(labels.into_iter().map(|(path, labels)| (path, labels.into())));
        Ok(())
    }

    /// A coordinate that is still there has windows, and takes the mean of each.
    fn treat(variable: &VariableFacts, fields: &mut Map<String, Value>) -> Treatment {
        let window = fields.get("window").and_then(Value::as_object).cloned().unwrap_or_default();
        let side = |name: &str| window.get(name).and_then(Value::as_str).and_then(|side| side.parse::<i64>().ok());
        for key in ["chunks", "shards"] {
            if let Some(Value::Object(by_name)) = fields.get_mut(key) {
                by_name.retain(|name, _| side(name) != Some(-1));
            }
        }
        if variable.is_picked {
            return Treatment::Work;
        } else if window.keys().all(|name| side(name) == Some(1)) {
            return Treatment::Copy;
        }
        fields.shift_remove("raw");
        fields.insert("statistic".into(), "mean".into());
        fields.insert("skipna".into(), "true".into());
        fields.extend((!variable.is_float).then(|| ("dtype".into(), "float64".into())));
        Treatment::Work
    }
}
