//! A small array that was worked out while planning, such as a new coordinate.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    ArrayReader, ArraySource, Dtype, IoPool, Layout, Location, MemoryNeeds, Metadata, Number, Stamp, Stored, View,
    volume,
};
use crate::base::error::Result;

#[derive(Debug)]
struct Inline(Vec<i64>);

impl Stored {
    /// Integers along one dimension.
    pub fn inline(dimension: &str, values: Vec<i64>) -> Self {
        let dtype = Dtype::of(Number::I64);
        let layout = Layout::flat(vec![values.len() as u64], dtype.size());
        let metadata = Metadata { dimension_names: Some(vec![Some(dimension.into())]), ..Metadata::default() };
        Self::new(&Path::new(dimension).into(), layout, dtype, Arc::new(metadata), Inline(values))
    }
}

impl ArraySource for Inline {
    fn open<'a>(&'a self, _array: &'a Stored) -> Result<Box<dyn ArrayReader + 'a>> {
        Ok(Box::new(self))
    }

    fn memory_needs(&self, layout: &Layout) -> MemoryNeeds {
        MemoryNeeds { resident: layout.bytes(), ..MemoryNeeds::default() }
    }

    fn paths(&self, _path: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    fn stamp_metadata(&self, _path: &Location) -> Stamp {
        Stamp::default()
    }

    fn stamp_contents(&self, _path: &Location, _is_interrupted: &dyn Fn() -> bool) -> Result<Stamp> {
        Ok(Stamp::default())
    }
}

impl ArrayReader for &Inline {
    fn read(&self, mut view: View, _pool: &IoPool) -> Result<u64> {
        let all = 0..self.0.len() as u64;
        view.copy_from(&[all], bytemuck::cast_slice(&self.0));
        Ok(volume(view.region()) * view.itemsize())
    }
}
