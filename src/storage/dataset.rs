//! What a file or a folder holds, in terms that all formats share: groups, and variables with named dimensions.
//!
//! A member is known by its path from the top, such as `model/t2m`. The top group has the empty path, and so has the
//! array of a format that holds nothing else.

use std::{collections::HashSet, path::Path, sync::Arc};

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::{Metadata, Stored};

/// How netCDF starts the names that it makes up for the axes of plain HDF5 arrays.
pub const PHONY: &str = "phony_dim_";
/// The attributes in which a variable names those that describe it.
const REFERENCES: [&str; 4] = ["coordinates", "bounds", "climatology", "grid_mapping"];
/// Strings of any length are held in memory.
pub const MAX_STRINGS: u64 = 1 << 20;
const MAX_LISTED: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct Dataset {
    /// The attributes of each group, which comes before the groups in it.
    pub groups: IndexMap<String, Map<String, Value>>,
    pub variables: IndexMap<String, Variable>,
    /// What was left out or changed on the way.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub shape: Vec<u64>,
    pub metadata: Arc<Metadata>,
    pub contents: Contents,
    /// Whether the attributes that pack it are float32, which JSON cannot say.
    pub(super) float32_packing: bool,
}

#[derive(Clone, Debug)]
pub enum Contents {
    Array(Box<Stored>),
    /// Of any lengths, in C order.
    Strings(Vec<String>),
    /// Why it cannot be read. That is an error only for a job that needs it.
    Unreadable(String),
}

impl From<Stored> for Variable {
    fn from(array: Stored) -> Self {
        Self::new(array.layout.shape.clone(), array.metadata.clone(), Contents::Array(array.into()))
    }
}

impl Variable {
    pub(super) fn new(shape: Vec<u64>, metadata: Arc<Metadata>, contents: Contents) -> Self {
        Self { shape, metadata, contents, float32_packing: false }
    }

    /// One that is unreadable, with not even its shape known.
    pub(super) fn unknown(why: String) -> Self {
        Self::new(Vec::new(), Arc::default(), Contents::Unreadable(why))
    }

    pub fn dimension(&self, axis: usize) -> Option<&str> {
        self.metadata.dimension_names.as_ref()?.get(axis)?.as_deref()
    }

    /// The dimensions that have names.
    pub fn dimensions(&self) -> impl Iterator<Item = &str> {
        (0..self.shape.len()).filter_map(|axis| self.dimension(axis))
    }

    /// An attribute that is text.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.metadata.attributes.get(key)?.as_str()
    }

    pub fn array(&self) -> Result<&Stored, String> {
        match &self.contents {
            Contents::Array(array) => Ok(array),
            Contents::Strings(_) => {
                Err("its strings have no fixed size, so only its whole dataset can be copied".into())
            }
            Contents::Unreadable(why) => Err(why.clone()),
        }
    }
}

impl Dataset {
    /// A top group with these attributes.
    pub(super) fn new(attributes: Map<String, Value>) -> Self {
        Self { groups: [(String::new(), attributes)].into(), ..Self::default() }
    }

    pub(super) fn of_array(array: impl Into<Variable>) -> Self {
        Self { variables: [(String::new(), array.into())].into(), ..Self::default() }
    }

    pub fn is_array(&self) -> bool {
        self.groups.is_empty()
    }

    /// The path of the variable that `name` means to the one at `user`: it is in the same group, or in one above.
    pub fn resolve(&self, user: &str, name: &str) -> Option<&str> {
        let groups = std::iter::successors(Some(split(user).0), |group| (!group.is_empty()).then(|| split(group).0));
        let mut paths = groups.map(|group| child(group, name.trim_start_matches('/')));
        paths.find_map(|path| self.variables.get_key_value(&path)).map(|(path, _)| path.as_str())
    }

    /// Whether a variable is the coordinate of a dimension, whose name it has.
    pub fn is_dimension_coordinate(&self, path: &str) -> bool {
        self.variables.get(path).is_some_and(|variable| variable.dimension(0) == Some(split(path).1))
    }

    /// The paths of the coordinates, bounds and grid mapping that a variable names.
    pub fn coordinates_of<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a str> {
        let variable = &self.variables[path];
        let named = REFERENCES.iter().filter_map(|key| variable.text(key)).flat_map(str::split_whitespace);
        let names = variable.dimensions().chain(named.map(|name| name.trim_end_matches(':')));
        names.filter_map(move |name| self.resolve(path, name))
    }

    /// The paths of the variables that describe others: coordinates, bounds and grid mappings.
    pub fn describing(&self) -> HashSet<&str> {
        let mut describing: HashSet<_> = self.variables.keys().flat_map(|path| self.coordinates_of(path)).collect();
        // xarray lists in a group's attribute the coordinates that no variable names.
        for (group, attributes) in &self.groups {
            let listed = attributes.get("coordinates").and_then(Value::as_str).unwrap_or_default();
            describing.extend(listed.split_whitespace().filter_map(|name| self.resolve(&format!("{group}/"), name)));
        }
        describing
    }

    /// Drops these variables, and their names from the attributes that refer to them.
    pub fn remove(&mut self, paths: &[String]) {
        let gone: HashSet<&str> = paths.iter().map(String::as_str).collect();
        let before = self.clone();
        let forget = |user: &str, attributes: &mut Map<String, Value>| {
            let is_gone = |name: &str| before.resolve(user, name).is_some_and(|path| gone.contains(path));
            attributes.retain(|key, value| match value.as_str().filter(|_| REFERENCES.contains(&key.as_str())) {
                Some(names) if names.split_whitespace().any(is_gone) => {
                    *value = names.split_whitespace().filter(|name| !is_gone(name)).join(" ").into();
                    value != ""
                }
                _ => true,
            });
        };
        self.variables.retain(|path, _| !gone.contains(path.as_str()));
        self.groups.iter_mut().for_each(|(group, attributes)| forget(&format!("{group}/"), attributes));
        for (path, variable) in &mut self.variables {
            forget(path, &mut Arc::make_mut(&mut variable.metadata).attributes);
            if let Contents::Array(array) = &mut variable.contents {
                array.metadata = variable.metadata.clone();
            }
        }
    }

    /// Keeps only these variables, their coordinates, and the coordinates of those.
    pub fn select(&mut self, names: &[String]) -> Result<(), String> {
        let mut pending = names.iter().map(|name| name.trim_start_matches('/')).collect_vec();
        if let Some(missing) = pending.iter().find(|name| !self.variables.contains_key(**name)) {
            return Err(format!("there is no variable `{missing}`; {}", self.list_arrays(Path::new(""))));
        }
        let mut kept = HashSet::new();
        while let Some(path) = pending.pop() {
            if kept.insert(path.to_owned()) {
                pending.extend(self.coordinates_of(path));
            }
        }
        self.variables.retain(|path, _| kept.contains(path));
        Ok(())
    }

    /// The group or the array at a path, as a dataset of its own.
    pub fn into_member(mut self, member: &str) -> Option<Self> {
        if member.is_empty() {
            return Some(self);
        } else if let Some(variable) = self.variables.swap_remove(member) {
            return Some(Self { notes: self.notes, ..Self::of_array(variable) });
        }
        let groups = self.groups.into_iter().filter_map(|(path, group)| Some((within(member, &path)?.into(), group)));
        let variables = self.variables.into_iter().filter_map(|(path, it)| Some((within(member, &path)?.into(), it)));
        let found = Self { groups: groups.collect(), variables: variables.collect(), notes: self.notes };
        (!found.groups.is_empty()).then_some(found)
    }

    /// The dataset's one array, and the notes. `path` is where it came from, for a message that lists the choices.
    pub fn into_array(self, path: &Path) -> Result<(Stored, Vec<String>), String> {
        let Some(variable) = self.variables.get("") else {
            return Err(format!("this is a dataset, not an array; {}", self.list_arrays(path)));
        };
        let mut array = variable.array()?.clone();
        // Made-up names would only clash with those of other arrays.
        if variable.dimensions().next().is_some() && variable.dimensions().all(|name| name.starts_with(PHONY)) {
            Arc::make_mut(&mut array.metadata).dimension_names = None;
        }
        Ok((array, self.notes))
    }

    pub fn list_arrays(&self, top: &Path) -> String {
        let listed = self.variables.keys().take(MAX_LISTED).map(|path| top.join(path).display().to_string()).join(", ");
        match self.variables.len() {
            _ if self.is_array() => "it is one array".into(),
            0 => "it holds no arrays".into(),
            1..=MAX_LISTED => format!("name one of its arrays: {listed}"),
            _ => format!("name one of its arrays: {listed}, and more"),
        }
    }
}

pub fn child(group: &str, name: &str) -> String {
    if group.is_empty() { name.into() } else { format!("{group}/{name}") }
}

/// A member's group and its name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// A path as seen from `top`, if it is that or lies below it.
pub fn within<'a>(top: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(top)?;
    if top.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}
