//! Where the chunks of an array lie in its file, in little memory: a job may hold the indexes of 100,000 files.

use std::ops::Range;

use itertools::Itertools;
use serde_json::json;

use crate::{
    base::error::Result,
    storage::{
        Codecs, Dtype, Layout, MemoryNeeds, Region,
        bytes::Object,
        chunked::{ChunkLocator, StoredChunk},
        codec::decoder::Decoder,
    },
};

/// Each filter has a bit in a chunk's mask, and any mask may occur.
const MAX_FILTERS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub enum Filter {
    Shuffle {
        itemsize: u64,
    },
    /// A codec of Zarr that needs no settings to decode.
    Named(&'static str),
    Decoder(Decoder),
}

#[derive(Debug)]
pub struct ChunkIndex {
    /// In the order in which they encode.
    filters: Box<[Filter]>,
    /// The chunks that were written, in order of their places.
    entries: Box<[Entry]>,
    /// Each mask that some chunk has.
    masks: Box<[u8]>,
}

#[derive(Debug)]
pub struct Entry {
    /// Its place in the grid, in C order.
    place: u64,
    offset: u64,
    size: u32,
    /// A bit for each filter that this chunk did not go through.
    skipped: u8,
}

impl Entry {
    pub fn new(place: u64, extent: Range<u64>, skipped: u32) -> Result<Self, String> {
        let size = u32::try_from(extent.end - extent.start).map_err(|_| "a chunk is past the limit of 4 GiB")?;
        Ok(Self { place, offset: extent.start, size, skipped: skipped as u8 })
    }
}

/// The place in C order of the chunk with this index.
pub fn place(index: impl IntoIterator<Item = u64>, shape: &[u64], chunk: &[u64]) -> u64 {
    let counts = shape.iter().zip(chunk).map(|(length, &step)| length.div_ceil(step));
    index.into_iter().zip(counts).fold(0, |place, (index, count)| place * count + index)
}

impl ChunkIndex {
    pub fn new(filters: Vec<Filter>, mut entries: Vec<Entry>) -> Result<Self, String> {
        if filters.len() > MAX_FILTERS {
            return Err(format!("it is past the limit of {MAX_FILTERS} filters"));
        }
        entries.sort_unstable_by_key(|entry| entry.place);
        if entries.windows(2).any(|pair| pair[0].place == pair[1].place) {
            return Err("its index of chunks is corrupt: it lists a chunk twice".into());
        }
        let masks = entries.iter().map(|entry| entry.skipped).dedup().unique().collect();
        Ok(Self { filters: filters.into(), entries: entries.into(), masks })
    }

    pub(super) fn has_filters(&self) -> bool {
        !self.filters.is_empty()
    }

    fn codecs(&self, skipped: u8) -> Codecs {
        let mut codecs = Codecs::default();
        for (_, filter) in self.filters.iter().enumerate().filter(|(bit, _)| skipped >> bit & 1 == 0) {
            let (name, settings) = match *filter {
                Filter::Shuffle { itemsize } => ("shuffle", json!({"elementsize": itemsize})),
                Filter::Named(name) => (name, json!({})),
                Filter::Decoder(decoder) => {
                    codecs.push_decoder(decoder);
                    continue;
                }
            };
            codecs.push(name, &settings, &settings, &Dtype::plain('u', 1)).expect("these are a few known codecs");
        }
        codecs
    }

    pub(super) fn memory_needs(&self, layout: &Layout) -> MemoryNeeds {
        let resident = size_of_val(&*self.entries) + size_of_val(&*self.filters);
        MemoryNeeds { resident: resident as u64, ..self.codecs(0).memory_needs(layout.grain_bytes(), false) }
    }

    pub(super) fn locator<'a>(&'a self, object: Object, layout: &'a Layout, fill: Vec<u8>) -> Locator<'a> {
        let chains = self.masks.iter().map(|&mask| self.codecs(mask)).collect();
        let order = (0..layout.shape.len()).collect();
        Locator { index: self, object, shape: &layout.shape, chunk: layout.grain(), order, chains, fill }
    }
}

pub(super) struct Locator<'a> {
    index: &'a ChunkIndex,
    object: Object,
    shape: &'a [u64],
    chunk: Vec<u64>,
    order: Vec<usize>,
    /// The codecs for each of the index's masks.
    chains: Vec<Codecs>,
    fill: Vec<u8>,
}

impl ChunkLocator for Locator<'_> {
    fn locate(&self, index: &[u64], bounds: Region) -> Result<Option<StoredChunk<'_>>> {
        let (entries, wanted) = (&self.index.entries, place(index.iter().copied(), self.shape, &self.chunk));
        let Ok(found) = entries.binary_search_by_key(&wanted, |entry| entry.place) else { return Ok(None) };
        let Entry { offset, size, skipped, .. } = entries[found];
        let chain = self.index.masks.iter().position(|&mask| mask == skipped).expect("every mask is listed");
        let extent = offset..offset + u64::from(size);
        Ok(Some(StoredChunk {
            object: self.object.clone(),
            extent,
            codecs: &self.chains[chain],
            bounds,
            order: &self.order,
        }))
    }

    fn fill(&self) -> &[u8] {
        &self.fill
    }
}
