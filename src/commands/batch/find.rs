//! Finds the problem files among the paths on the command line.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

use super::folder::holds_results;
use crate::{
    base::error::{Error, Result},
    input::Document,
};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
/// Files that mark a Zarr store, which is skipped: its JSON is metadata, and it may hold millions of chunks.
const ZARR_SIGNS: [&str; 3] = ["zarr.json", ".zarray", ".zgroup"];

pub struct Found {
    pub path: PathBuf,
    /// The path from the folder that was given, or the name of a file that was given.
    pub within: PathBuf,
    was_given: bool,
    pub document: Result<Document>,
}

/// The problem files among the paths and under them, in order, each once.
pub fn problems(paths: &[PathBuf]) -> Vec<Found> {
    let mut found = paths.iter().flat_map(|path| files(path)).unique_by(|found| canonical(&found.path)).collect_vec();
    let machines = found.iter().flat_map(|found| &found.document).flat_map(machines_named).collect();
    found.retain(|found| found.is_problem(&machines));
    found
}

fn files(given: &Path) -> Vec<Found> {
    if !given.is_dir() {
        let within = given.file_name().unwrap_or_default().into();
        return vec![Found { path: given.into(), within, was_given: true, document: Document::open(given) }];
    }
    let is_wanted = |entry: &DirEntry| {
        let (path, hidden) = (entry.path(), entry.file_name().as_encoded_bytes().starts_with(b"."));
        let wanted = if entry.file_type().is_dir() {
            !ZARR_SIGNS.iter().any(|sign| path.join(sign).exists()) && !holds_results(path)
        } else {
            path.extension()
                .is_some_and(|found| EXTENSIONS.iter().any(|extension| found.eq_ignore_ascii_case(extension)))
        };
        entry.depth() == 0 || (wanted && !hidden)
    };
    let entries = WalkDir::new(given).sort_by_file_name().into_iter().filter_entry(is_wanted);
    let found = |entry: Result<DirEntry, walkdir::Error>| {
        let (path, document) = match entry {
            Ok(entry) if entry.file_type().is_dir() => return None,
            Ok(entry) => (entry.path().to_owned(), Document::open(entry.path())),
            Err(cause) => (cause.path().unwrap_or(given).to_owned(), Err(Error::Input(cause.to_string()))),
        };
        Some(Found { within: path.strip_prefix(given).unwrap_or(&path).into(), path, was_given: false, document })
    };
    entries.filter_map(found).collect()
}

impl Found {
    /// A study's folder also holds its machines, schemes and results. Any other file counts as a problem, even if invalid.
    fn is_problem(&self, machines: &HashSet<PathBuf>) -> bool {
        let Ok(document) = &self.document else { return true };
        let has = |key| document.raw(key).is_some();
        let is_machine = !has("kind") && machines.contains(&canonical(&self.path));
        !is_machine && (self.was_given || !has("scheme"))
    }
}

/// The files that a document may use as a machine or build on.
fn machines_named(document: &Document) -> Vec<PathBuf> {
    let varied = ["machine", "machine.base"].map(|key| document.raw("vary").and_then(|vary| vary[key].as_array()));
    let machines = [document.raw("machine"), document.raw("base")]
        .into_iter()
        .flatten()
        .chain(varied.into_iter().flatten().flatten());
    machines
        .filter_map(|machine| machine.as_str().or(machine["base"].as_str()))
        .map(|name| canonical(&document.path(name)))
        .collect()
}

fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
