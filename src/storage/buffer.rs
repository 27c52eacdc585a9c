//! Memory that a disk can fill directly.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

use super::system;
use crate::base::{
    error::{Error, Result},
    format,
};

pub const PAGE: usize = 4096;

/// Zeroed bytes in pages of their own, which go back to the system when dropped.
///
/// Direct I/O needs a byte to have the same offset in its page in memory as on disk, and NumPy starts its
/// elements 128 bytes into a page. So a buffer has a spare page, within which its start can move.
pub struct Buffer {
    pages: MmapMut,
    start: usize,
    length: usize,
}

impl Buffer {
    pub fn new(bytes: u64) -> Result<Self> {
        let pages = MmapMut::map_anon(Self::footprint(bytes.into()) as usize).map_err(|cause| {
            Error::Stopped(format!("cannot get {} of memory: {cause}", format::bytes(bytes as f64)))
        })?;
        system::prefer_huge_pages(&pages);
        Ok(Self { pages, start: 0, length: bytes as usize })
    }

    /// The memory that a buffer of this size takes.
    pub const fn footprint(bytes: u128) -> u128 {
        if bytes == 0 { 0 } else { (bytes.div_ceil(PAGE as u128) + 1).saturating_mul(PAGE as u128) }
    }

    /// Moves the start to where `offset` falls in its page. The contents do not move with it.
    pub(super) fn align_with(&mut self, offset: u64) {
        self.start = if self.length == 0 { 0 } else { (offset % PAGE as u64) as usize };
    }

    pub fn values_mut<T: Pod>(&mut self) -> &mut [T] {
        let whole = self.length - self.length % size_of::<T>();
        bytemuck::cast_slice_mut(&mut self[..whole])
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.pages[self.start..][..self.length]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.pages[self.start..][..self.length]
    }
}
