//! A group of arrays, written as if they were one array whose first axis runs over them.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::{Map, Value};

use super::{Hierarchy, Zarr};
use crate::{
    base::error::Result,
    storage::{
        ArrayTarget, ArrayWriter, Codecs, Compression, IoPool, Layout, Location, Losses, MemoryNeeds, Planned, View,
    },
};

#[derive(Debug)]
struct Stack {
    group: Hierarchy,
    members: Vec<(String, Planned)>,
}

impl Zarr {
    /// The members must be Zarr arrays of one version.
    pub fn plan_stack(
        path: Location,
        layout: Layout,
        members: Vec<(String, Planned)>,
        attributes: Map<String, Value>,
    ) -> Result<Planned, String> {
        let first = members[0].1.clone();
        let group = Hierarchy::one_group(first.zarr().expect("the members are Zarr arrays").version, attributes)?;
        Ok(Planned { path, layout, metadata: Arc::default(), target: Arc::new(Stack { group, members }), ..first })
    }
}

impl ArrayTarget for Stack {
    fn create<'a>(&'a self, _array: &'a Planned, staged: &Path) -> Result<Box<dyn ArrayWriter + 'a>> {
        self.group.begin(staged)?;
        let writers = self.members.iter().map(|(name, member)| member.create(&staged.join(name)));
        Ok(Box::new(Writer { stack: self, folder: staged.into(), writers: writers.collect::<Result<_>>()? }))
    }

    fn group(&self) -> Option<&Hierarchy> {
        Some(&self.group)
    }

    fn memory_needs(&self, _layout: &Layout) -> MemoryNeeds {
        self.members.iter().map(|(_, member)| member.memory_needs()).fold(MemoryNeeds::default(), |all, own| {
            MemoryNeeds {
                resident: all.resident + own.resident,
                workspace_buffer: all.workspace_buffer.max(own.workspace_buffer),
                library: all.library.max(own.library),
            }
        })
    }

    fn codecs(&self) -> Option<&Codecs> {
        self.members[0].1.target.codecs()
    }

    fn recompressed(&self, _array: &Planned, compression: &Compression) -> Result<Arc<dyn ArrayTarget>, String> {
        let mut members = self.members.clone();
        for (_, member) in &mut members {
            *member = member.recompressed(compression)?;
        }
        Ok(Arc::new(Self { group: self.group.clone(), members }))
    }
}

struct Writer<'a> {
    stack: &'a Stack,
    folder: PathBuf,
    writers: Vec<Box<dyn ArrayWriter + 'a>>,
}

impl ArrayWriter for Writer<'_> {
    fn write(&self, view: View, pool: &IoPool) -> Result<u64> {
        let mut layer: Vec<_> = view.region().iter().map(|side| (side.end - side.start).max(1)).collect();
        layer[0] = 1;
        let write =
            |layer: View| self.writers[layer.region()[0].start as usize].write(layer.without_first_axis(), pool);
        view.into_tiles(layer).map(write).sum()
    }

    fn seal(&self) -> Result<()> {
        self.writers.iter().try_for_each(|writer| writer.seal())
    }

    fn write_metadata(&self) -> Result<()> {
        self.writers.iter().try_for_each(|writer| writer.write_metadata())
    }

    fn sync(&self) -> Result<()> {
        self.writers.iter().try_for_each(|writer| writer.sync())?;
        self.stack.group.finish(&self.folder)
    }

    fn is_intact(&self) -> bool {
        self.writers.iter().all(|writer| writer.is_intact())
    }

    fn losses(&self) -> Losses {
        let mut losses = Losses::default();
        self.writers.iter().for_each(|writer| losses += writer.losses());
        losses
    }
}
