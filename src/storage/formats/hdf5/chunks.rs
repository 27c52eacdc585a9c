//! Where the elements of an HDF5 array lie, and through which filters they went.

use hdf5_reader::{
    Dataset, Hdf5File,
    btree_v1::{self, BTreeV1Key},
    chunk_index::{self, ChunkEntry},
    error::Error,
    extensible_array::collect_extensible_array_chunk_entries_storage as extensible_array,
    fixed_array::collect_fixed_array_chunk_entries_storage as fixed_array,
    io::Cursor,
    messages::{
        HdfMessage,
        filter_pipeline::FilterDescription,
        layout::{ChunkIndexing, DataLayout},
    },
};
use itertools::{Itertools, izip};

use super::{explain, types};
use crate::storage::{
    Dtype, Layout, Region,
    codec::decoder::Decoder,
    formats::{
        header::{HeaderReader, product},
        in_file::{ChunkIndex, Elements, Entry, Filter, Placement, place},
    },
    tiles,
};

/// The library takes far more memory for a chunk than our index does, so it is asked for this many at a time.
const BATCH: u64 = 1 << 14;
/// A grid of more batches than this is nearly empty, and is better listed at once.
const MAX_BATCHES: u64 = 1 << 10;

pub fn locate(reader: &HeaderReader, file: &Hdf5File, array: &Dataset, shape: &[u64]) -> Result<Elements, String> {
    let dtype = types::of_array(array)?;
    if array.ndim() == 0 && array.num_elements().is_ok_and(|count| count == 0) {
        return Err("it has no shape and no elements".into());
    }
    let bytes = Layout::flat(shape.into(), dtype.size()).checked()?.bytes();
    let header = file.get_or_parse_header(array.address()).map_err(explain)?;
    let mut layout = None;
    let mut fill = None;
    let mut filters = &[][..];
    for message in &header.messages {
        match message {
            HdfMessage::DataLayout(message) => layout = Some(&message.layout),
            HdfMessage::FillValue(message) => fill = message.value.clone().or(fill),
            HdfMessage::FilterPipeline(message) => filters = &message.filters,
            HdfMessage::ExternalFiles(_) => return Err("its elements are in external files: read those as raw".into()),
            _ => {}
        }
    }
    let chunks: Option<Vec<u64>> = array.chunks().map(|chunk| chunk.into_iter().map(u64::from).collect());
    Layout { chunks: chunks.clone(), ..Layout::flat(shape.into(), dtype.size()) }.checked()?;
    let placement = match layout.ok_or("it does not say where its elements are")? {
        DataLayout::Compact { data } => Placement::Inline(data.clone()),
        &DataLayout::Contiguous { address, .. } if is_undefined(file, address) => Placement::Unwritten,
        &DataLayout::Contiguous { size, .. } if size != bytes => {
            return Err(format!("it is corrupt: its shape takes {bytes} bytes, and it has {size}"));
        }
        DataLayout::Contiguous { address, .. } => {
            Placement::Contiguous(address.saturating_add(file.superblock().base_address))
        }
        DataLayout::Chunked { address, chunk_indexing, .. } => {
            let filters = filters.iter().map(|description| filter(description, &dtype)).try_collect()?;
            let chunk = array.chunks().unwrap_or_default();
            let stored = StoredIndex { file, array, address: *address, kind: chunk_indexing.as_ref(), chunk };
            Placement::Chunked(ChunkIndex::new(filters, stored.read(reader, shape, dtype.size())?)?)
        }
    };
    Elements { dtype, fill, chunks, placement }.checked(reader, shape)
}

fn is_undefined(file: &Hdf5File, address: u64) -> bool {
    Cursor::is_undefined_offset(address, file.superblock().offset_size)
}

fn filter(description: &FilterDescription, dtype: &Dtype) -> Result<Filter, String> {
    Ok(match description.id {
        1 => Filter::Named("zlib"),
        2 => Filter::Shuffle { itemsize: description.client_data.first().map_or(dtype.size(), |&size| size.into()) },
        3 => Filter::Named("fletcher32"),
        32000 => Filter::Decoder(Decoder::Lzf),
        32001 => Filter::Named("blosc"),
        32015 => Filter::Named("zstd"),
        _ => return Err(unsupported(description)),
    })
}

fn unsupported(filter: &FilterDescription) -> String {
    let name = match filter.id {
        4 => "szip",
        5 => "nbit",
        6 => "scaleoffset",
        307 => "bzip2",
        32004 => "LZ4",
        32008 => "bitshuffle",
        32013 => "ZFP",
        32026 => "Blosc2",
        _ => filter.name.as_deref().unwrap_or("without a name"),
    };
    format!(
        "the filter {name} (number {}) is not supported; these are: deflate, shuffle, fletcher32, zstd, Blosc, LZF. \
         `h5repack -f GZIP=1` converts it",
        filter.id
    )
}

/// The index of an array's chunks, in one of the six forms that a file may give it.
struct StoredIndex<'a> {
    file: &'a Hdf5File,
    array: &'a Dataset,
    address: u64,
    kind: Option<&'a ChunkIndexing>,
    chunk: Vec<u32>,
}

impl StoredIndex<'_> {
    /// The chunks that were written, with their places in an array of `shape`.
    fn read(&self, reader: &HeaderReader, shape: &[u64], itemsize: u64) -> Result<Vec<Entry>, String> {
        let mut found = Vec::new();
        if is_undefined(self.file, self.address) || self.array.shape().contains(&0) {
            return Ok(found);
        }
        let chunk = self.chunk.iter().map(|&length| u64::from(length)).collect_vec();
        for batch in self.batches(&chunk) {
            for entry in self.entries(batch, itemsize).map_err(explain)? {
                let corner = entry.offsets.iter().take(chunk.len());
                if corner.len() < chunk.len() || corner.clone().zip(&chunk).any(|(start, step)| start % step != 0) {
                    return Err("its index of chunks is corrupt".into());
                }
                // An array that has shrunk may still list chunks past its end.
                if corner.clone().zip(self.array.shape()).all(|(start, length)| start < length) {
                    // Only filtered chunks are sure to have their size in the index.
                    let size = if entry.size == 0 { product(&chunk) * itemsize } else { entry.size };
                    let offset = entry.address.saturating_add(self.file.superblock().base_address);
                    let place = place(corner.zip(&chunk).map(|(start, step)| start / step), shape, &chunk);
                    found.push(Entry::new(place, reader.extent(offset, size)?, entry.filter_mask)?);
                }
            }
        }
        Ok(found)
    }

    /// Boxes of the grid of chunks that together cover it. `None` is all of it.
    fn batches(&self, chunk: &[u64]) -> Vec<Option<Region>> {
        let grid = izip!(self.array.shape(), chunk).map(|(length, &step)| length.div_ceil(step)).collect_vec();
        if !(BATCH..BATCH * MAX_BATCHES).contains(&product(&grid)) {
            return vec![None];
        }
        let tile = (1..=grid.len()).map(|inner| (BATCH / product(&grid[inner..])).max(1)).collect();
        tiles(grid.iter().map(|&count| 0..count).collect(), tile).map(Some).collect()
    }

    fn entries(&self, batch: Option<Region>, itemsize: u64) -> Result<Vec<ChunkEntry>, Error> {
        let corners: Option<(Vec<u64>, Vec<u64>)> =
            batch.map(|batch| batch.iter().map(|range| (range.start, range.end - 1)).unzip());
        let bounds = corners.as_ref().map(|(first, last)| (&first[..], &last[..]));
        let (storage, address, chunk) = (self.file.storage(), self.address, &self.chunk);
        let (offsets, lengths) = (self.file.superblock().offset_size, self.file.superblock().length_size);
        let (shape, rank) = (self.array.shape(), chunk.len() as u32);
        // The indexes that are arrays have a place for each chunk that there could ever be.
        let most = self.array.max_dims().unwrap_or(shape);
        match self.kind {
            None => {
                let leaves = btree_v1::collect_btree_v1_leaves_storage;
                leaves(storage, address, offsets, lengths, Some(rank), chunk, bounds)?.into_iter().map(leaf).collect()
            }
            Some(&ChunkIndexing::SingleChunk { filtered_size, filters }) => {
                Ok(vec![chunk_index::single_chunk_entry(address, filtered_size, filters, chunk.len())])
            }
            Some(ChunkIndexing::Implicit) => chunk_index::collect_implicit_chunk_entries(
                address,
                most,
                chunk,
                itemsize as usize,
                bounds,
                storage.len(),
            ),
            Some(ChunkIndexing::FixedArray { .. }) => {
                fixed_array(storage, address, offsets, lengths, most, chunk, bounds)
            }
            Some(ChunkIndexing::ExtensibleArray { .. }) => {
                extensible_array(storage, address, offsets, lengths, shape, Some(most), chunk, bounds)
            }
            Some(ChunkIndexing::BTreeV2) => {
                chunk_index::collect_v2_chunk_entries_storage(storage, address, offsets, lengths, rank, chunk, bounds)
            }
        }
    }
}

fn leaf((key, address): (BTreeV1Key, u64)) -> Result<ChunkEntry, Error> {
    match key {
        BTreeV1Key::RawData { chunk_size, filter_mask, offsets } => {
            Ok(ChunkEntry { address, size: chunk_size.into(), filter_mask, offsets })
        }
        BTreeV1Key::Group { .. } => Err(Error::InvalidBTreeSignature),
    }
}
