//! Raw binary: elements with no metadata, which the problem gives instead.

use std::sync::Arc;

use super::header::HeaderReader;
use crate::storage::{Dataset, Dtype, Layout, Location, Stored, flat::FlatSource};

#[derive(Clone, Debug)]
pub struct Raw {
    pub layout: Layout,
    pub dtype: Dtype,
    /// Without it, the array must be the whole file.
    pub offset: Option<u64>,
}

impl Raw {
    pub fn open(&self, path: &Location) -> Result<Dataset, String> {
        self.read(path).map_err(|why| format!("{}: {why}", path.display()))
    }

    fn read(&self, path: &Location) -> Result<Dataset, String> {
        if path.local().is_some_and(|path| path.exists() && !path.is_file()) {
            return Err("raw binary must be a plain file".into());
        }
        let (size, offset) = (HeaderReader::open(path)?.size, self.offset.unwrap_or(0));
        let end = offset.saturating_add(self.layout.bytes());
        let sizes = || format!("it has {size} bytes, and the array ends at {end}");
        if size < end {
            return Err(format!("the file is truncated, or `shape` or `dtype` is wrong: {}", sizes()));
        } else if size > end && self.offset.is_none() {
            return Err(format!("{}; check `shape` and `dtype`, or give `offset` to read a part", sizes()));
        }
        let array = Stored::new(path, self.layout.clone(), self.dtype.clone(), Arc::default(), FlatSource { offset });
        let mut dataset = Dataset::of_array(array);
        if size > end {
            dataset.notes.push(format!("the last {} bytes of {} are not read", size - end, path.display()));
        }
        Ok(dataset)
    }
}
