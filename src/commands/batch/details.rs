//! What each case chose and what it costs: the `scheme.KEY` and `metrics.KEY` columns.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::{case::Receipt, folder::Folder, study::Study};
use crate::base::error::{Error, Result};

/// A longer value, such as the order of a thousand tasks, is left to the case's result.
const MAX_CELL_BYTES: usize = 200;
const TOO_LONG: &str = "…";
const SCHEME: &str = "scheme.";
pub const METRICS: &str = "metrics.";

/// Each column's name with its cell.
pub type Details = IndexMap<String, String>;

/// A cell for each key of a result's `scheme` and `metrics`.
pub fn of(scheme: &Value, metrics: &Value) -> Details {
    let mut details = Details::new();
    for (prefix, values) in [(SCHEME, scheme), (METRICS, metrics)] {
        for (key, value) in values.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            details.insert(format!("{prefix}{key}"), cell(value));
        }
    }
    details
}

fn cell(value: &Value) -> String {
    // JSON, so that a program can read a list back even if its items hold commas.
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    if text.len() > MAX_CELL_BYTES { TOO_LONG.into() } else { text }
}

/// Every column that some case has: those of schemes and then those of metrics, each in the order first met.
pub fn columns(study: &Study, folder: &Folder) -> Result<Vec<String>> {
    let mut columns = IndexSet::new();
    for number in 0..study.cases() {
        let name = study.case(number).name;
        let row = Receipt::read(folder, &name).map_err(|cause| Error::io(&folder.state(&name), cause))?.row;
        columns.extend(row.details.unwrap_or_default().into_keys());
    }
    columns.sort_by_key(|column| column.starts_with(METRICS));
    Ok(columns.into_iter().collect())
}
