//! An array within a file of NetCDF, HDF5 or TIFF. The formats say where its elements lie, and it is read here.

mod index;

use std::{io, sync::Arc};

pub use index::{ChunkIndex, Entry, Filter, place};

use super::{
    attributes::Attributes,
    header::{HeaderReader, product},
};
use crate::{
    base::error::Result,
    storage::{
        ArrayReader, ArraySource, Contents, Dtype, IoPool, Layout, Location, MemoryNeeds, Metadata, Stored, Variable,
        View,
        bytes::{Object, ReadAt},
        chunked::ChunkReader,
        dense::DenseBlock,
        flat::FlatReader,
    },
};

/// Shorter reads go through the page cache, whose reading ahead joins them up.
const SHORT_READ: usize = 128 << 10;

#[derive(Debug)]
pub enum Placement {
    /// In C order from this offset on.
    Contiguous(u64),
    /// Each index along the first `axes` is a *plane*, which is in C order.
    Planes {
        axes: usize,
        offsets: Offsets,
    },
    Chunked(ChunkIndex),
    /// In C order within the metadata.
    Inline(Vec<u8>),
    Unwritten,
}

#[derive(Debug)]
pub enum Offsets {
    Even { first: u64, stride: u64 },
    Listed(Vec<u64>),
}

/// What a format finds out about an array's elements.
pub struct Elements {
    pub dtype: Dtype,
    pub fill: Option<Vec<u8>>,
    /// The shape of a chunk, if they are placed in chunks.
    pub chunks: Option<Vec<u64>>,
    pub placement: Placement,
}

impl Elements {
    pub fn plain(dtype: Dtype, placement: Placement) -> Self {
        Self { dtype, fill: None, chunks: None, placement }
    }

    /// Fails unless the file holds all that the placement says.
    pub fn checked(self, file: &HeaderReader, shape: &[u64]) -> Result<Self, String> {
        let layout = self.layout(shape).checked()?;
        if self.fill.as_ref().is_some_and(|fill| fill.len() as u64 != layout.itemsize) {
            return Err("it is corrupt: its fill value is not one element".into());
        }
        match &self.placement {
            _ if layout.elements() == 0 => {}
            Placement::Contiguous(offset) => _ = file.extent(*offset, layout.bytes())?,
            Placement::Planes { axes, offsets } => {
                let planes = product(&shape[..*axes]);
                file.extent(offsets.of(planes - 1), layout.bytes() / planes)?;
            }
            Placement::Inline(bytes) if bytes.len() as u64 != layout.bytes() => {
                return Err(format!(
                    "it is corrupt: its shape takes {} bytes, and it has {}",
                    layout.bytes(),
                    bytes.len()
                ));
            }
            Placement::Chunked(_) | Placement::Inline(_) | Placement::Unwritten => {}
        }
        Ok(self)
    }

    fn layout(&self, shape: &[u64]) -> Layout {
        let compressed = matches!(&self.placement, Placement::Chunked(index) if index.has_filters());
        Layout { chunks: self.chunks.clone(), compressed, ..Layout::flat(shape.into(), self.dtype.size()) }
    }
}

/// What a format finds out about a variable besides its elements.
pub struct Declaration {
    pub shape: Vec<u64>,
    pub dimensions: Vec<String>,
    pub attributes: Attributes,
}

impl Declaration {
    pub fn with_contents(self, contents: Contents) -> Variable {
        let dimension_names = Some(self.dimensions.into_iter().map(Some).collect());
        let metadata = Metadata { dimension_names, attributes: self.attributes.values, ..Metadata::default() };
        let float32_packing = self.attributes.float32_packing;
        Variable { shape: self.shape, metadata: metadata.into(), contents, float32_packing }
    }

    /// The elements must be [checked](Elements::checked).
    pub fn with_elements(self, file: &HeaderReader, elements: Elements) -> Variable {
        let mut variable = self.with_contents(Contents::Strings(Vec::new()));
        let layout = elements.layout(&variable.shape);
        Arc::make_mut(&mut variable.metadata).fill = elements.fill;
        variable.contents = Contents::Array(Box::new(Stored {
            path: Location::clone(&file.path),
            layout,
            dtype: elements.dtype,
            metadata: variable.metadata.clone(),
            source: Arc::new(elements.placement),
            stamp: file.stamp,
        }));
        variable
    }
}

impl Offsets {
    fn of(&self, plane: u64) -> u64 {
        match self {
            Self::Even { first, stride } => first.saturating_add(plane.saturating_mul(*stride)),
            Self::Listed(offsets) => offsets[plane as usize],
        }
    }
}

impl ArraySource for Placement {
    fn open<'a>(&'a self, array: &'a Stored) -> Result<Box<dyn ArrayReader + 'a>> {
        let layout = &array.layout;
        let fill = || array.metadata.fill.clone().unwrap_or_else(|| vec![0; layout.itemsize as usize]);
        let file = || {
            let object = array.path.open()?;
            Result::<_>::Ok(Object { bytes: Arc::new(CachingShortReads(object.bytes)), ..object })
        };
        Ok(match self {
            &Self::Contiguous(offset) => Box::new(FlatReader::new(file()?, offset, layout)),
            Self::Planes { axes, offsets } => Box::new(PlaneReader { object: file()?, axes: *axes, offsets, layout }),
            Self::Chunked(index) => Box::new(ChunkReader::new(index.locator(file()?, layout, fill()), layout)),
            Self::Inline(bytes) => Box::new(InlineReader { bytes, layout }),
            Self::Unwritten => Box::new(FillReader(fill())),
        })
    }

    fn memory_needs(&self, layout: &Layout) -> MemoryNeeds {
        let resident = match self {
            Self::Chunked(index) => return index.memory_needs(layout),
            Self::Planes { offsets: Offsets::Listed(offsets), .. } => offsets.capacity() * size_of::<u64>(),
            Self::Inline(bytes) => bytes.len(),
            _ => 0,
        };
        MemoryNeeds { resident: resident as u64, ..MemoryNeeds::default() }
    }
}

struct PlaneReader<'a> {
    object: Object,
    axes: usize,
    offsets: &'a Offsets,
    layout: &'a Layout,
}

impl ArrayReader for PlaneReader<'_> {
    fn read(&self, view: View, pool: &IoPool) -> Result<u64> {
        let mut plane = self.layout.shape.clone();
        plane[..self.axes].fill(1);
        pool.share(view.into_cells(plane), |(index, part)| {
            let mut bounds = self.layout.whole();
            bounds[..self.axes].clone_from_slice(&part.region()[..self.axes]);
            let place = index.iter().zip(&self.layout.shape[..self.axes]).fold(0, |at, (i, length)| at * length + i);
            let block = DenseBlock { offset: self.offsets.of(place), bounds };
            pool.share(block.split(part), |mut run| block.read(&self.object, &run.region().clone(), &mut run, pool))
        })
    }
}

struct InlineReader<'a> {
    bytes: &'a [u8],
    layout: &'a Layout,
}

impl ArrayReader for InlineReader<'_> {
    fn read(&self, mut view: View, _: &IoPool) -> Result<u64> {
        if self.layout.elements() > 0 {
            view.copy_from(&self.layout.whole(), self.bytes);
        }
        Ok(0)
    }
}

struct FillReader(Vec<u8>);

impl ArrayReader for FillReader {
    fn read(&self, mut view: View, _: &IoPool) -> Result<u64> {
        view.fill(&self.0);
        Ok(0)
    }

    fn found_no_chunk(&self) -> bool {
        true
    }
}

/// Strips and records are often a few kilobytes, and direct I/O would wait on the disk for each.
struct CachingShortReads(Arc<dyn ReadAt>);

impl ReadAt for CachingShortReads {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        if into.len() < SHORT_READ { self.0.read_index_at(offset, into) } else { self.0.read_at(offset, into) }
    }

    fn read_index_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        self.0.read_index_at(offset, into)
    }
}
