//! Many files as one dataset, joined along a dimension or stacked along a new one.
//!
//! The first file says what there is. Each of the others is checked against it, and leaves only a small part behind
//! for each variable, so that memory allows for very many files.

mod adjustment;
mod coordinates;
mod glob;
mod source;
mod time;
mod variable;

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use coordinates::{Ends, Fixed};
pub use glob::{expand, expand_url};
use itertools::Itertools;
use rayon::prelude::*;
use variable::{Joining, Piece, Rule};

use super::{
    Contents, Dataset, Location, Raw, Stored, Variable,
    dataset::{PHONY, split},
    formats::IsWanted,
};
use crate::base::{error::Error, threads};

/// Files that are opened at once. Most of the time for each goes to waiting on the disk.
const THREADS: usize = 8;
/// Files whose findings are held at once.
const BATCH: usize = 128;

#[derive(Clone, Debug)]
pub struct Files {
    /// There is at least one.
    pub paths: Arc<[Location]>,
    pub axis: JoinAxis,
    /// Whether the user gave their order, and not a pattern.
    pub listed: bool,
    /// What each holds, if they are raw binary.
    pub raw: Option<Raw>,
    /// Once it is set, no further file is opened.
    pub interrupt: Arc<AtomicBool>,
}

#[derive(Clone, Debug)]
pub enum JoinAxis {
    /// The name of a dimension, or the number of an axis.
    Along(String),
    /// The name of a new first axis.
    Stack(String),
}

/// What is to be found in each file.
struct Survey<'a> {
    first: &'a Dataset,
    rules: Vec<Rule<'a>>,
    /// The rule of the joined coordinate, if its order is checked.
    ordered: Option<usize>,
    fixed: Vec<Fixed<'a>>,
    /// The only variables that are needed, if not all are.
    wanted: Option<HashSet<&'a str>>,
}

struct Findings {
    /// One for each rule.
    pieces: Vec<Result<Piece, String>>,
    ends: Option<Ends>,
    /// The variables that should be joined, and that the first file lacks.
    strangers: Vec<String>,
}

impl Files {
    /// The whole dataset, or only these variables and their coordinates.
    pub fn open(&self, variables: Option<&[String]>) -> Result<Dataset, String> {
        let whole = self.open_file(&self.paths[0], &|_| true)?;
        let mut joined = whole.clone();
        let survey = variables.map_or(Ok(()), |names| joined.select(names)).and_then(|()| {
            let selection = variables.map(|_| &joined);
            self.survey(&whole, selection)
        });
        let survey = survey.map_err(|why| format!("{}: {why}", self.paths[0].display()))?;

        let mut joinings = survey.rules.iter().map(|rule| Joining::new(rule, &self.paths)).collect_vec();
        let mut ends = Vec::new();
        let pool = threads::pool(THREADS.min(self.paths.len())).map_err(|cause| cause.to_string())?;
        for batch in self.paths.chunks(BATCH) {
            let found: Vec<_> = pool.install(|| batch.par_iter().map(|path| self.examine(path, &survey)).collect());
            for (path, findings) in batch.iter().zip(found) {
                let findings = findings?;
                joinings.iter_mut().zip(findings.pieces).for_each(|(joining, piece)| joining.push(piece));
                ends.extend(survey.ordered.map(|_| findings.ends));
                for name in findings.strangers {
                    let why = || format!("{} has no `{name}`, and {} has", self.paths[0].display(), path.display());
                    joined.variables.entry(name.clone()).or_insert_with(|| Variable::unknown(why()));
                }
            }
        }
        for (index, (rule, joining)) in survey.rules.iter().zip(joinings).enumerate() {
            let variable = joining.finish(&mut joined.notes).unwrap_or_else(Variable::unknown);
            if survey.ordered == Some(index) {
                coordinates::check_order(rule.path, &variable, &ends, &self.paths)?;
            }
            joined.variables[rule.path] = variable;
        }
        joined.notes = joined.notes.into_iter().unique().collect();
        Ok(joined)
    }

    /// The array that each file is, or its `variable`.
    pub fn open_array(&self, variable: Option<&String>) -> Result<(Stored, Vec<String>), String> {
        let joined = self.open(variable.map(std::slice::from_ref))?;
        if variable.is_none() && !joined.is_array() {
            let arrays = joined.list_arrays(Path::new(""));
            return Err(format!("{} is a dataset, not an array; in `variable`, {arrays}", self.paths[0].display()));
        }
        let member = joined.into_member(variable.map_or("", |name| name.trim_start_matches('/')));
        member.expect("it was selected").into_array(Path::new(""))
    }

    fn open_file(&self, path: &Location, wanted: IsWanted) -> Result<Dataset, String> {
        if self.interrupt.load(Ordering::Relaxed) {
            return Err(Error::Cancelled.to_string());
        }
        self.raw.as_ref().map_or_else(|| Dataset::open_some(path, wanted), |raw| raw.open(path))
    }

    fn survey<'a>(&self, first: &'a Dataset, selection: Option<&Dataset>) -> Result<Survey<'a>, String> {
        let is_selected = |path: &str| selection.is_none_or(|selection| selection.variables.contains_key(path));
        let selected = || first.variables.iter().filter(|(path, _)| is_selected(path));
        let (dimension, by_number) = self.dimension(selected().map(|(_, variable)| variable))?;
        let owners = owners_of_bounds(first);
        let shared = shared_by_a_stack(first, &owners);
        let mut survey = Survey { first, rules: Vec::new(), ordered: None, fixed: Vec::new(), wanted: None };
        for (path, variable) in selected().filter(|(_, variable)| !matches!(variable.contents, Contents::Unreadable(_)))
        {
            let (axis, new_name) = match &self.axis {
                JoinAxis::Stack(name) => ((!shared.contains(&**path)).then_some(0), Some(name.clone())),
                JoinAxis::Along(_) => {
                    let is_joined = |&axis: &usize| match by_number {
                        Some(number) if dimension.is_none() => axis == number,
                        _ => variable.dimension(axis) == dimension,
                    };
                    ((0..variable.shape.len()).find(is_joined), None)
                }
            };
            if let Some(axis) = axis {
                let is_coordinate =
                    Some(split(path).1) == dimension && variable.shape.len() == usize::from(new_name.is_none());
                if is_coordinate && !(self.listed && by_number.is_some()) {
                    survey.ordered.get_or_insert(survey.rules.len());
                }
                survey.rules.push(Rule::new(first, path, owners.get(&**path).copied(), axis, new_name));
            } else if first.is_dimension_coordinate(path) {
                survey.fixed.push(Fixed::read(path, variable)?);
            }
        }
        let needed = selected().flat_map(|(path, _)| [Some(&**path), owners.get(&**path).copied()]);
        survey.wanted = selection.map(|_| needed.flatten().collect());
        Ok(survey)
    }

    /// The name of the joined dimension if it has a real one, and its number if it was given as one.
    fn dimension<'a>(
        &'a self,
        variables: impl Iterator<Item = &'a Variable> + Clone,
    ) -> Result<(Option<&'a str>, Option<usize>), String> {
        let names = variables.clone().flat_map(Variable::dimensions).unique().collect_vec();
        match &self.axis {
            JoinAxis::Stack(name) if names.contains(&&**name) => {
                Err(format!("`{name}` is a dimension already; join the files `along` it"))
            }
            JoinAxis::Stack(name) => Ok((Some(name), None)),
            JoinAxis::Along(name) if names.contains(&&**name) => Ok((Some(name), None)),
            JoinAxis::Along(name) => {
                let widest = variables.max_by_key(|variable| variable.shape.len());
                let rank = widest.map_or(0, |variable| variable.shape.len() as i64);
                let Some(number) = name.parse().ok().filter(|number| (-rank..rank).contains(number)) else {
                    let known = if names.is_empty() { format!("{rank} axes without names") } else { names.join(", ") };
                    return Err(format!("there is no dimension `{name}`, only {known}; `stack` makes a new one"));
                };
                let axis = number.rem_euclid(rank) as usize;
                let name = widest.and_then(|variable| variable.dimension(axis));
                Ok((name.filter(|name| !name.starts_with(PHONY)), Some(axis)))
            }
        }
    }

    fn examine(&self, path: &Location, survey: &Survey) -> Result<Findings, String> {
        let dataset = self.open_file(path, &|name| survey.wanted.as_ref().is_none_or(|all| all.contains(name)))?;
        let pair = Pair { first: &self.paths[0], other: path };
        if dataset.is_array() != survey.first.is_array() {
            return Err(format!("{pair} cannot be joined: only one of them is a single array"));
        }
        let pieces = survey.rules.iter().map(|rule| rule.piece(&dataset, pair)).collect_vec();
        let ends = match survey.ordered.map(|index| (survey.rules[index].path, &pieces[index])) {
            Some((_, Err(why))) => return Err(why.clone()),
            Some((name, Ok(_))) => Ends::read(&dataset.variables[name])?,
            None => None,
        };
        survey.fixed.iter().try_for_each(|fixed| fixed.check(&dataset, pair))?;
        let is_joined = |variable: &Variable| match &self.axis {
            JoinAxis::Along(name) => variable.dimensions().contains(&&**name),
            JoinAxis::Stack(_) => true,
        };
        let strangers = dataset.variables.into_iter().filter(|(name, variable)| {
            survey.wanted.is_none() && !survey.first.variables.contains_key(name) && is_joined(variable)
        });
        Ok(Findings { pieces, ends, strangers: strangers.map(|(name, _)| name).collect() })
    }
}

/// For each variable of bounds, the coordinate that it bounds, whose units it has.
fn owners_of_bounds(dataset: &Dataset) -> HashMap<&str, &str> {
    let owners = dataset.variables.iter().filter_map(|(path, variable)| {
        let bounds = variable.text("bounds").or(variable.text("climatology"))?;
        Some((dataset.resolve(path, bounds)?, path.as_str()))
    });
    owners.collect()
}

/// The variables that describe the axes which the files already have.
fn shared_by_a_stack<'a>(dataset: &'a Dataset, owners: &HashMap<&str, &str>) -> HashSet<&'a str> {
    let mut shared = HashSet::new();
    for (path, variable) in &dataset.variables {
        let has_axes = |path: &&str| !dataset.variables[*owners.get(path).unwrap_or(path)].shape.is_empty();
        shared.extend(dataset.coordinates_of(path).filter(has_axes));
        shared.extend(variable.text("grid_mapping").and_then(|name| dataset.resolve(path, name)));
    }
    shared
}

/// The first file and another, for a message on how they differ.
#[derive(Clone, Copy)]
struct Pair<'a> {
    first: &'a Path,
    other: &'a Path,
}

impl std::fmt::Display for Pair<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} and {}", self.first.display(), self.other.display())
    }
}

impl Pair<'_> {
    /// The other file's variable at a path of the first's.
    fn counterpart<'a>(self, dataset: &'a Dataset, path: &str) -> Result<&'a Variable, String> {
        match dataset.variables.get(path) {
            Some(Variable { contents: Contents::Unreadable(why), .. }) => {
                Err(format!("{}: {why}", self.other.join(path).display()))
            }
            Some(found) => Ok(found),
            None => Err(format!("{} has no `{path}`, and {} has", self.other.display(), self.first.display())),
        }
    }
}
