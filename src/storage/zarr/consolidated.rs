//! A group's consolidated metadata: a copy of the metadata of all that is below it.
//!
//! Readers trust it over the arrays' own, so they would miss a new array and misread a replaced one.
//! It is edited as text, one entry at a time, in memory that does not grow with its size.

use std::{
    collections::BTreeSet,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
};

use serde_json::Value;

use super::{Version, outline::Members, v2, v3};
use crate::{
    base::error::{Error, Result},
    storage::{Location, json},
};

pub struct Consolidated {
    file: Location,
    version: Version,
}

/// A span of the file, and the text that takes its place.
type Edit = (Range<u64>, String);

impl Consolidated {
    pub fn of(group: &Location, version: Version) -> Self {
        Self { file: group.join(if version == Version::Two { v2::CONSOLIDATED } else { v3::FILE }), version }
    }

    /// Refuses a file that could not be updated.
    pub fn check(&self) -> Result<(), String> {
        self.edits("", &[]).map(drop)
    }

    /// Adds or replaces the entries of the array or group at `path`, given as the name and text of each of its files.
    ///
    /// Nothing is done if the group has no consolidated metadata, or if that does not list the parent of `path`.
    pub fn enter(&self, path: &str, files: &[(&str, String)]) -> Result<()> {
        let edits = self.edits(path, files).map_err(Error::Input)?;
        if edits.is_empty() {
            return Ok(());
        }
        self.file.put_with(&mut |out| {
            let mut old = self.file.reader()?;
            let mut copied = 0;
            for (span, text) in &edits {
                io::copy(&mut old.by_ref().take(span.start - copied), out)?;
                out.write_all(text.as_bytes())?;
                copied = old.seek(SeekFrom::Start(span.end))?;
            }
            io::copy(&mut old, out).map(drop)
        })
    }

    /// The paths of all the groups and arrays that it lists, unless there is none.
    pub fn members(&self) -> io::Result<Option<BTreeSet<String>>> {
        let Some(mut entries) = self.entries()? else { return Ok(None) };
        let mut paths = BTreeSet::new();
        while let Some(entry) = entries.next_member()? {
            paths.insert(if self.version == Version::Two { parent(&entry.key).into() } else { entry.key });
        }
        Ok(Some(paths))
    }

    fn entries(&self) -> io::Result<Option<Members>> {
        let keys: &[&str] = match self.version {
            Version::Two => &["metadata"],
            Version::Three => &["consolidated_metadata", "metadata"],
        };
        if json::is_there(&self.file).map_err(io::Error::other)? { Members::of(&self.file, keys) } else { Ok(None) }
    }

    fn edits(&self, path: &str, files: &[(&str, String)]) -> Result<Vec<Edit>, String> {
        let entries = self.entries();
        let edits = entries.and_then(|entries| entries.map_or(Ok(Vec::new()), |found| self.place(found, path, files)));
        edits.map_err(|why| format!("cannot update the consolidated metadata in {}: {why}", self.file.display()))
    }

    fn place(&self, mut entries: Members, path: &str, files: &[(&str, String)]) -> io::Result<Vec<Edit>> {
        let key_of = |path: &str, file: &str| match self.version {
            Version::Two => format!("{path}/{file}"),
            Version::Three => path.into(),
        };
        let mut new: Vec<_> = files.iter().map(|(file, text)| (key_of(path, file), text)).collect();
        let parent_key = key_of(parent(path), v2::GROUP);
        let mut lists_parent = parent(path).is_empty();
        let mut edits = Vec::new();
        let opening = entries.position();
        let (mut last, mut last_sibling) = (None, None);
        while let Some(entry) = entries.next_member()? {
            lists_parent |= entry.key == parent_key;
            last = Some(entry.value.end);
            let owner = if self.version == Version::Two { parent(&entry.key) } else { &entry.key };
            if parent(owner) == parent(path) {
                last_sibling = last;
            }
            if let Some(index) = new.iter().position(|(key, _)| *key == entry.key) {
                edits.push((entry.value, new.remove(index).1.clone()));
            }
        }
        // zarr-python expects the members of a group to be listed together.
        let after = last_sibling.or(last);
        for (index, (key, text)) in new.into_iter().enumerate() {
            let comma = if after.is_some() || index > 0 { "," } else { "" };
            let at = after.unwrap_or(opening);
            edits.push((at..at, format!("{comma}{}:{text}", json::text(&Value::String(key)))));
        }
        edits.sort_by_key(|(span, _)| span.start);
        Ok(if lists_parent { edits } else { Vec::new() })
    }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}
