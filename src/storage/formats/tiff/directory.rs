//! The chain of directories in a TIFF or BigTIFF file: one for each page, with its tags.

use std::{cell::Cell, collections::HashSet};

use crate::storage::formats::{
    attributes,
    header::{HeaderReader, unsigned},
};

const RATIONAL: u64 = 5;

pub struct Tiff<'a> {
    pub file: &'a HeaderReader,
    pub big_endian: bool,
    /// The bytes of an offset: 4, or 8 in BigTIFF.
    width: u64,
    /// What may still be read. Directories that share their tables could else make a small file take any time and memory.
    allowance: Cell<u64>,
}

pub struct Directory<'a> {
    pub tiff: &'a Tiff<'a>,
    /// Each is a tag, a type, a count, and the values or their offset.
    entries: Vec<u8>,
}

impl<'a> Tiff<'a> {
    pub fn open(file: &'a HeaderReader) -> Result<Self, String> {
        let start = file.read(0, 4)?;
        let big_endian = start.starts_with(b"MM");
        let width = if unsigned(&start[2..], big_endian) == 43 { 8 } else { 4 };
        Ok(Self { file, big_endian, width, allowance: Cell::new(file.size.saturating_mul(4)) })
    }

    /// Visits the directories in their order.
    pub fn each_directory(&self, mut visit: impl FnMut(&Directory) -> Result<(), String>) -> Result<(), String> {
        let count_width = if self.width == 8 { 8 } else { 2 };
        let mut offset = self.integer(self.width, self.width)?;
        let mut visited = HashSet::new();
        while offset != 0 {
            if !visited.insert(offset) {
                return Err("the file is corrupt: its pages go round in a circle".into());
            }
            let length = self.integer(offset, count_width)?.saturating_mul(self.entry_bytes());
            let mut entries = self.read(offset + count_width, length.saturating_add(self.width))?;
            offset = unsigned(&entries.split_off(length as usize), self.big_endian);
            visit(&Directory { tiff: self, entries })?;
        }
        Ok(())
    }

    fn entry_bytes(&self) -> u64 {
        4 + 2 * self.width
    }

    fn integer(&self, offset: u64, width: u64) -> Result<u64, String> {
        Ok(unsigned(&self.read(offset, width)?, self.big_endian))
    }

    fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>, String> {
        let bytes = self.file.read(offset, length)?;
        let left = self.allowance.get().checked_sub(length).ok_or("the file is corrupt: its pages overlap")?;
        self.allowance.set(left);
        Ok(bytes)
    }
}

impl Directory<'_> {
    pub fn has(&self, tag: u64) -> bool {
        self.entry(tag).is_some()
    }

    /// The values of a tag, of which an absent tag has none. A fraction is two.
    pub fn integers(&self, tag: u64) -> Result<Vec<u64>, String> {
        let (width, bytes) = self.values(tag)?;
        Ok(bytes.chunks_exact(width).map(|value| unsigned(value, self.tiff.big_endian)).collect())
    }

    /// The value of a tag, which may be repeated for each sample.
    pub fn integer(&self, tag: u64) -> Result<Option<u64>, String> {
        match self.integers(tag)?.split_first() {
            Some((first, rest)) if rest.iter().any(|value| value != first) => {
                Err(format!("samples of different types (tag {tag}) are not supported: convert the file with tifffile"))
            }
            found => Ok(found.map(|(first, _)| *first)),
        }
    }

    pub fn text(&self, tag: u64) -> Result<String, String> {
        Ok(attributes::text(&self.values(tag)?.1))
    }

    fn entry(&self, tag: u64) -> Option<&[u8]> {
        let mut entries = self.entries.chunks_exact(self.tiff.entry_bytes() as usize);
        entries.find(|entry| unsigned(&entry[..2], self.tiff.big_endian) == tag)
    }

    /// The bytes of one value, and all the values.
    fn values(&self, tag: u64) -> Result<(usize, Vec<u8>), String> {
        let Some(entry) = self.entry(tag) else { return Ok((1, Vec::new())) };
        let integer = |bytes| unsigned(bytes, self.tiff.big_endian);
        let (kind, (count, inline)) = (integer(&entry[2..4]), entry[4..].split_at(self.tiff.width as usize));
        let width = match kind {
            1 | 2 | 6 | 7 => 1,
            3 | 8 => 2,
            4 | RATIONAL | 9 | 13 => 4,
            16..=18 => 8,
            _ => return Err(format!("the file is corrupt: the tag {tag} has the type {kind}")),
        };
        let length = integer(count).saturating_mul(if kind == RATIONAL { 2 * width } else { width });
        let bytes = match inline.get(..length as usize) {
            Some(bytes) => bytes.to_vec(),
            None => self.tiff.read(integer(inline), length)?,
        };
        Ok((width as usize, bytes))
    }
}
