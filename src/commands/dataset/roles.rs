//! Which of a dataset's variables are data, which describe others, and which a problem works on.

use std::collections::HashSet;

use itertools::Itertools;

use super::fields::{self, Fields};
use crate::{
    arrays::DatasetKind,
    base::error::Result,
    input::{Document, alternatives},
    storage::{Dataset, Variable, ome},
};

/// What each variable is to the problem.
pub struct Roles<'a> {
    pub dataset: &'a Dataset,
    /// The variables that describe others: coordinates, bounds, grid mappings and an image's labels.
    describing: HashSet<&'a str>,
    pub picked: HashSet<String>,
}

impl<'a> Roles<'a> {
    pub fn of<K: DatasetKind>(
        document: &Document,
        dataset: &'a Dataset,
        fields: &Fields,
        variables: Option<Vec<String>>,
    ) -> Result<Self> {
        let names = || dataset.variables.keys().map(String::as_str);
        let mut describing = dataset.describing();
        if ome::is_ome(dataset) {
            describing.extend(names().filter(|name| name.split('/').any(|part| part == "labels")));
        }
        let mut roles = Self { dataset, describing, picked: HashSet::new() };

        let named = fields::named_dimensions(fields, K::DIMENSION_KEYS);
        let known = dataset.variables.values().flat_map(Variable::dimensions).unique().collect_vec();
        let cut = fields::dimensions_cut(fields);
        if let Some((key, name)) = named.iter().chain(&cut).find(|(_, name)| !known.contains(&name.as_str())) {
            let why = format!("the dataset has no dimension `{name}`; {}", alternatives(name, "dimensions", &known));
            return Err(document.error(key, why));
        }
        for (key, rank) in fields::listed_cuts(fields) {
            if !names().any(|name| roles.is_data(name) && dataset.variables[name].shape.len() == rank) {
                return Err(
                    document.error(key, format!("no variable has {rank} axes: give the sides by dimension name"))
                );
            }
        }

        let is_named = |dimension: &str| named.iter().any(|(_, name)| name == dimension);
        let by_default = |name: &&str| {
            let variable = &dataset.variables[*name];
            let has_dimension =
                if named.is_empty() { !variable.shape.is_empty() } else { variable.dimensions().any(is_named) };
            roles.is_data(name) && has_dimension
        };
        let picked: HashSet<String> = match variables {
            Some(listed) => listed.iter().map(|name| name.trim_start_matches('/').into()).collect(),
            None => names().filter(by_default).map(Into::into).collect(),
        };
        if !K::SELECTS_VARIABLES {
            if picked.is_empty() {
                return Err(document.error("input", "the dataset has no numeric variable to work on"));
            }
            if let Some(name) = picked.iter().find(|name| dataset.variables[*name].array().is_err()) {
                return Err(document.error("variables", format!("`{name}` holds strings, not numbers")));
            }
        }
        roles.picked = picked;
        Ok(roles)
    }

    pub fn is_data(&self, name: &str) -> bool {
        let is_numeric = self.dataset.variables[name].array().is_ok_and(|array| array.dtype.number().is_some());
        is_numeric && !self.describing.contains(name)
    }
}
