//! Reads an array in chunks. A format says where each chunk lies and how it is coded, and the rest is done here.

use std::{
    ops::Range,
    sync::atomic::{AtomicBool, Ordering},
};

use super::{
    ArrayReader, Codecs, IoPool, Layout, Region, View,
    bytes::Object,
    corrupt,
    dense::DenseBlock,
    layout::{cell_bounds, permuted, volume},
};
use crate::base::error::Result;

pub trait ChunkLocator: Sync {
    /// Finds the chunk with this index in the grid. `bounds` is its box at full size. `None` was never written.
    fn locate(&self, index: &[u64], bounds: Region) -> Result<Option<StoredChunk<'_>>>;

    /// The element of which a chunk that was never written consists.
    fn fill(&self) -> &[u8];
}

pub struct StoredChunk<'a> {
    pub object: Object,
    /// Its bytes within the object.
    pub extent: Range<u64>,
    pub codecs: &'a Codecs,
    /// The box that it decodes to. A format that stores no padding cuts this down to the array.
    pub bounds: Region,
    /// Its axes, from the slowest to the fastest.
    pub order: &'a [usize],
}

impl StoredChunk<'_> {
    /// Fills a view that lies within the chunk, on this thread, and returns the bytes read.
    fn read(&self, index: &[u64], view: View, pool: &IoPool) -> Result<u64> {
        let (bounds, mut view) = (permuted(&self.bounds, self.order), view.permuted(self.order));
        let covers = |(outer, inner): (&Range<u64>, &Range<u64>)| outer.start <= inner.start && inner.end <= outer.end;
        assert!(bounds.iter().zip(view.region()).all(covers), "a chunk covers its part of the array");

        let (stored, expected) = (self.extent.end - self.extent.start, volume(&bounds) * view.itemsize());
        let bad_chunk = |why| corrupt(&self.object.path, format!("the chunk {index:?} is corrupt: {why}"));
        if self.codecs.is_empty() {
            if stored != expected {
                return Err(bad_chunk(format!("it holds {stored} bytes, not {expected}")));
            }
            let block = DenseBlock { offset: self.extent.start, bounds };
            return block.read(&self.object, &block.bounds, &mut view, pool);
        }
        if stored > self.codecs.widest(expected) {
            return Err(bad_chunk(format!("{stored} bytes are too many for a chunk of {expected}")));
        }
        let mut workspace = pool.workspace();
        workspace[0].align_with(self.extent.start);
        self.object.read(self.extent.start, &mut workspace[0][..stored as usize])?;
        let _permit = pool.codec_permit();
        match view.contiguous(&bounds) {
            Some(place) => self.codecs.decode_into(&mut workspace, stored as usize, place).map_err(bad_chunk)?,
            None => {
                let decoded = self.codecs.decode(&mut workspace, stored as usize, expected).map_err(bad_chunk)?;
                view.copy_from(&bounds, decoded);
            }
        }
        Ok(stored)
    }
}

pub struct ChunkReader<'a, L> {
    locator: L,
    layout: &'a Layout,
    found_any: AtomicBool,
}

impl<'a, L> ChunkReader<'a, L> {
    pub fn new(locator: L, layout: &'a Layout) -> Self {
        Self { locator, layout, found_any: AtomicBool::new(false) }
    }
}

impl<L: ChunkLocator> ArrayReader for ChunkReader<'_, L> {
    fn read(&self, view: View, pool: &IoPool) -> Result<u64> {
        for_each_chunk(self.layout, view, pool, |index, bounds, mut part| {
            let Some(chunk) = self.locator.locate(index, bounds)? else {
                part.fill(self.locator.fill());
                return Ok(0);
            };
            self.found_any.store(true, Ordering::Relaxed);
            chunk.read(index, part, pool)
        })
    }

    fn found_no_chunk(&self) -> bool {
        self.layout.elements() > 0 && !self.found_any.load(Ordering::Relaxed)
    }
}

/// Shares the chunks that a view touches among threads, and adds up the bytes that they moved. `transfer` gets a
/// chunk's index, its box at full size, and its part of the view. It may take a workspace if the layout is compressed.
pub fn for_each_chunk(
    layout: &Layout,
    view: View,
    pool: &IoPool,
    transfer: impl Fn(&[u64], Region, View) -> Result<u64> + Sync,
) -> Result<u64> {
    let chunk = layout.grain();
    let parts = view.into_cells(chunk.clone());
    let transfer = |(index, part): (Vec<u64>, View)| transfer(&index, cell_bounds(&index, &chunk), part);
    if layout.compressed { pool.share_coding(parts, transfer) } else { pool.share(parts, transfer) }
}
