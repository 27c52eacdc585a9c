//! How an array is cut up on disk: all that a plan needs to know of it.

use std::ops::Range;

use itertools::izip;

use crate::base::format;

pub const MAX_AXES: usize = 32;
const MAX_BYTES: u64 = 1 << 62;

/// A box of an array. In a buffer it is dense and in C order.
pub type Region = Vec<Range<u64>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub shape: Vec<u64>,
    /// The bytes of one element.
    pub itemsize: u64,
    /// The bytes of an element on disk, if it is converted on its way there.
    pub converted_itemsize: Option<u64>,
    /// The chunks, which for a sharded array are the inner ones. Without them it is one flat file.
    pub chunks: Option<Vec<u64>>,
    pub shards: Option<Vec<u64>>,
    /// Whether a flat file has its first axis varying fastest.
    pub fortran: bool,
    /// Whether chunks pass through codecs.
    pub compressed: bool,
}

impl Layout {
    /// One file in C order.
    pub fn flat(shape: Vec<u64>, itemsize: u64) -> Self {
        Self {
            shape,
            itemsize,
            converted_itemsize: None,
            chunks: None,
            shards: None,
            fortran: false,
            compressed: false,
        }
    }

    /// Refuses sizes that later arithmetic could not hold.
    pub fn checked(self) -> Result<Self, String> {
        let (axes, itemsize) = (self.shape.len(), self.itemsize);
        let fits = |lengths: &[u64]| {
            let bytes = lengths.iter().try_fold(itemsize, |bytes, &length| bytes.checked_mul(length.max(1)));
            bytes.is_some_and(|bytes| bytes <= MAX_BYTES)
        };
        match &self.chunks {
            _ if axes > MAX_AXES => Err(format!("{axes} axes are past the limit of {MAX_AXES}")),
            _ if !fits(&self.shape) => {
                Err(format!("an array of {} is past the limit of 4 EiB", format::shape(&self.shape)))
            }
            Some(chunks) if chunks.len() != axes => {
                Err(format!("the array has {axes} axes, and its chunks have {}", chunks.len()))
            }
            Some(chunks) if chunks.contains(&0) => Err("a chunk must be at least 1 long on every axis".into()),
            Some(chunks) if !fits(chunks) => {
                Err(format!("a chunk of {} is past the limit of 4 EiB", format::shape(chunks)))
            }
            _ => Ok(self),
        }
    }

    pub fn elements(&self) -> u64 {
        self.shape.iter().product()
    }

    pub fn disk_itemsize(&self) -> u64 {
        self.converted_itemsize.unwrap_or(self.itemsize)
    }

    pub fn bytes(&self) -> u64 {
        self.elements() * self.itemsize
    }

    /// The least box that can be moved alone: a chunk, or one element of a flat file.
    pub fn grain(&self) -> Vec<u64> {
        self.chunks.clone().unwrap_or_else(|| vec![1; self.shape.len()])
    }

    /// The box that one file holds, if the array has several: a shard, or a chunk.
    pub fn file_sides(&self) -> Vec<u64> {
        self.shards.clone().unwrap_or_else(|| self.grain())
    }

    pub fn grain_bytes(&self) -> u64 {
        self.chunks.iter().flatten().product::<u64>() * self.itemsize
    }

    pub fn whole(&self) -> Region {
        self.shape.iter().map(|&length| 0..length).collect()
    }
}

pub fn lengths(region: &[Range<u64>]) -> Vec<u64> {
    region.iter().map(|range| range.end - range.start).collect()
}

pub fn volume(region: &[Range<u64>]) -> u64 {
    region.iter().map(|range| range.end - range.start).product()
}

/// The box that two have in common, unless it is empty.
pub fn overlap(one: &[Range<u64>], other: &[Range<u64>]) -> Option<Region> {
    let ranges = one.iter().zip(other).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end));
    ranges.map(|range| (!range.is_empty()).then_some(range)).collect()
}

/// Something given for each axis, with axis `i` taken from axis `order[i]`.
pub fn permuted<T: Clone>(each: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&axis| each[axis].clone()).collect()
}

/// The box of the cell with this index, in a grid of boxes of the size `cell`.
pub fn cell_bounds(index: &[u64], cell: &[u64]) -> Region {
    index.iter().zip(cell).map(|(index, side)| index * side..(index + 1) * side).collect()
}

/// The index and the box of each cell of such a grid that a region touches, in C order.
pub fn cells(region: &[Range<u64>], cell: Vec<u64>) -> impl Iterator<Item = (Vec<u64>, Region)> + Send + use<> {
    let touched = |(range, &side): (&Range<u64>, &u64)| {
        if range.is_empty() { 0..0 } else { range.start / side..range.end.div_ceil(side) }
    };
    tiles(region.iter().zip(&cell).map(touched).collect(), vec![1; region.len()]).map(move |one| {
        let index: Vec<u64> = one.iter().map(|range| range.start).collect();
        let bounds = cell_bounds(&index, &cell);
        (index, bounds)
    })
}

/// Cuts a region into boxes of the size `tile`, in C order. The last box of an axis may be short.
pub fn tiles(region: Region, tile: Vec<u64>) -> impl Iterator<Item = Region> + Clone + Send {
    let first = region.iter().all(|range| !range.is_empty()).then(|| region.iter().map(|range| range.start).collect());
    let (bounds, steps) = (region.clone(), tile.clone());
    let corners = std::iter::successors(first, move |corner: &Vec<u64>| {
        let axis = (0..corner.len()).rfind(|&axis| bounds[axis].end - corner[axis] > steps[axis])?;
        let rewound = bounds[axis + 1..].iter().map(|range| range.start);
        Some(corner[..axis].iter().copied().chain([corner[axis] + steps[axis]]).chain(rewound).collect())
    });
    corners.map(move |corner| {
        izip!(corner, &tile, &region).map(|(start, &step, range)| start..start + step.min(range.end - start)).collect()
    })
}
