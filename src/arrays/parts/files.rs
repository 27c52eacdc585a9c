//! What a job needs to know of an array's files, and has to say of them.

use std::path::{Path, PathBuf};

use itertools::{Itertools, izip};

use crate::{
    arrays::{ArrayJob, locate_name},
    base::{budget::Budget, error::Result},
    input::Document,
    storage::{Fingerprint, Losses, Planned, Stored},
};

/// Something that a job reads.
pub struct Source<'a> {
    /// What the plan calls it.
    pub key: String,
    /// For messages.
    pub path: &'a Path,
    array: Option<&'a Stored>,
}

impl Source<'_> {
    /// What can be told of it without looking at its files.
    pub fn outline(&self) -> String {
        let outline =
            |array: &Stored| format!("{} {:?} in {:?}", array.dtype, array.layout.shape, array.layout.grain());
        self.array.map(outline).unwrap_or_default()
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.array.map_or_else(|| vec![self.path.into()], |array| array.source.paths(&array.path))
    }

    /// How many objects of a store it may be made of.
    pub fn remote_objects(&self) -> u64 {
        let objects = |array: &Stored| match array.zarr() {
            Some(_) => izip!(&array.layout.shape, array.layout.file_sides())
                .map(|(length, side)| length.div_ceil(side))
                .product(),
            None => self.paths().len() as u64,
        };
        self.array.filter(|array| array.path.is_remote()).map_or(0, objects)
    }

    /// `problem` says how to reach a store.
    pub fn fingerprint(&self, problem: &Document, budget: &Budget) -> Result<Fingerprint> {
        let locations: Vec<_> = self.paths().iter().map(|path| locate_name(problem, &self.key, path)).try_collect()?;
        Fingerprint::of(&locations, &|| budget.is_interrupted())
    }
}

impl ArrayJob {
    /// The inputs, and any other file that the problem names.
    pub fn sources(&self) -> Result<Vec<Source<'_>>> {
        let arrays = self.inputs.iter().zip(self.stored_inputs()?);
        let arrays =
            arrays.map(|(input, array)| Source { key: input.key.clone(), path: &array.path, array: Some(array) });
        let others = self.other_files.iter().enumerate();
        Ok(arrays
            .chain(others.map(|(index, path)| Source { key: format!("file {index}"), path, array: None }))
            .collect())
    }

    pub fn planned(&self) -> &Planned {
        &self.output.planned
    }

    /// What a run has to say. `found` has the inputs of which it found a chunk.
    pub fn notes_on_run(&self, losses: Losses, found: &[usize]) -> Vec<String> {
        let empty = self.inputs.iter().enumerate().filter(|(index, _)| !found.contains(index));
        let note = |key| format!("not one chunk of `{key}` was found, so all of it was read as its fill value");
        empty.map(|(_, input)| note(&input.key)).chain(self.output.notes_on(losses)).collect()
    }
}
