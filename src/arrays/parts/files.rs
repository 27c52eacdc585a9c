//! What a job needs to know of an array's files, and has to say of them.

use std::path::PathBuf;

use crate::{
    arrays::ArrayJob,
    base::{budget::Budget, error::Result},
    storage::{Fingerprint, Losses, Planned, Stored},
};

/// Something that a job reads.
pub struct Source<'a> {
    /// What the plan calls it.
    pub key: String,
    /// For messages.
    pub path: &'a std::path::Path,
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

    pub fn fingerprint(&self, budget: &Budget) -> Result<Fingerprint> {
        Fingerprint::of(&self.paths(), &|| budget.is_interrupted())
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
