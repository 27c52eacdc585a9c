//! Reads the metadata of a file, trusting none of the offsets and lengths that it gives.

use std::{ops::Range, sync::Arc};

use crate::storage::{Location, Stamp, bytes::ReadAt, location::cause};

/// The most that one piece of metadata may take, such as an attribute or a table of offsets.
pub const MAX_PIECE: u64 = 32 << 20;

#[derive(Clone)]
pub struct HeaderReader {
    pub path: Arc<Location>,
    pub size: u64,
    /// The state of the file before any of it was read.
    pub stamp: Stamp,
    file: Arc<dyn ReadAt>,
}

impl HeaderReader {
    pub fn open(path: &Location) -> Result<Self, String> {
        let stamp = Stamp::of_metadata(path);
        let file = path.open().map_err(cause)?;
        Ok(Self { path: path.clone().into(), size: file.size, stamp, file: file.bytes })
    }

    /// Refuses bytes that are past the end of the file.
    pub fn extent(&self, offset: u64, length: u64) -> Result<Range<u64>, String> {
        match offset.saturating_add(length) {
            end if end <= self.size => Ok(offset..end),
            end => Err(format!("the file is truncated or corrupt: it needs {end} bytes, and has {}", self.size)),
        }
    }

    pub fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>, String> {
        self.extent(offset, length)?;
        check_piece(length)?;
        let mut bytes = vec![0; length as usize];
        self.file.read_index_at(offset, &mut bytes).map_err(|cause| cause.to_string())?;
        Ok(bytes)
    }

    /// As many of these bytes as the file has.
    pub fn read_up_to(&self, offset: u64, length: u64) -> Result<Vec<u8>, String> {
        self.read(offset, length.min(self.size.saturating_sub(offset)))
    }
}

pub fn check_piece(length: u64) -> Result<(), String> {
    if length > MAX_PIECE { Err(format!("{length} bytes of metadata are past the limit of 32 MiB")) } else { Ok(()) }
}

/// An unsigned integer of up to 8 bytes.
pub fn unsigned(bytes: &[u8], big_endian: bool) -> u64 {
    let push = |value: u64, &byte| value << 8 | u64::from(byte);
    if big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rfold(0, push) }
}

/// A product that stops at the largest integer, which no file is long enough to hold.
pub fn product(lengths: &[u64]) -> u64 {
    lengths.iter().fold(1, |product, &length| product.saturating_mul(length))
}
