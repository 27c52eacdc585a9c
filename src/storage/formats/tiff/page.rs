//! One page of a TIFF file: its pixels' type, and its strips or tiles, which are both *segments*.

use std::ops::Range;

use super::directory::Directory;
use crate::storage::{
    Dtype, Layout,
    codec::decoder::{Decoder, Predictor},
    formats::{
        header::product,
        in_file::{ChunkIndex, Entry, Filter},
    },
};

const WIDTH: u64 = 256;
const HEIGHT: u64 = 257;
const BITS_PER_SAMPLE: u64 = 258;
const COMPRESSION: u64 = 259;
const PHOTOMETRIC: u64 = 262;
const FILL_ORDER: u64 = 266;
const STRIP_OFFSETS: u64 = 273;
const SAMPLES_PER_PIXEL: u64 = 277;
const ROWS_PER_STRIP: u64 = 278;
const STRIP_SIZES: u64 = 279;
const PLANAR_CONFIGURATION: u64 = 284;
const PREDICTOR: u64 = 317;
const TILE_WIDTH: u64 = 322;
const TILE_HEIGHT: u64 = 323;
const TILE_OFFSETS: u64 = 324;
const TILE_SIZES: u64 = 325;
const SAMPLE_FORMAT: u64 = 339;
const CHROMA_SUBSAMPLING: u64 = 530;
const DEPTH: u64 = 32997;
const METAMORPH_PLANES: u64 = 33629;

const UNCOMPRESSED: u64 = 1;
/// No compression that is read here shrinks its input by more.
const MAX_RATIO: u64 = 1 << 16;
const CONVERT: &str = "save it again with tifffile";

/// What the pages of one array have in common.
#[derive(Clone, PartialEq)]
pub struct Geometry {
    pub names: Vec<&'static str>,
    pub shape: Vec<u64>,
    /// The shape of a segment.
    pub segment: Vec<u64>,
    pub dtype: Dtype,
    /// Unlike tiles, strips are not padded at the end of the page.
    pub has_strips: bool,
    compression: u64,
    predictor: u64,
    big_endian: bool,
}

pub struct Page {
    pub geometry: Geometry,
    /// A segment that was never written is empty.
    pub segments: Vec<Range<u64>>,
}

impl Page {
    pub fn read(directory: &Directory) -> Result<Self, String> {
        let geometry = Geometry::read(directory)?;
        refuse_unusual(directory)?;
        let tags = if geometry.has_strips { [STRIP_OFFSETS, STRIP_SIZES] } else { [TILE_OFFSETS, TILE_SIZES] };
        let (offsets, sizes) = (directory.integers(tags[0])?, directory.integers(tags[1])?);
        let expected = geometry.shape.iter().zip(&geometry.segment).map(|(length, &step)| length.div_ceil(step));
        let expected: u64 = expected.product();
        if offsets.len() as u64 != expected || sizes.len() != offsets.len() {
            return Err(format!("a page is corrupt: it needs {expected} strips or tiles, and has {}", offsets.len()));
        }
        let segment = |(offset, size)| directory.tiff.file.extent(offset, if offset == 0 { 0 } else { size });
        let segments: Vec<_> = offsets.into_iter().zip(sizes).map(segment).collect::<Result<_, _>>()?;
        let largest = segments.iter().map(|extent| extent.end - extent.start).max().unwrap_or(0);
        let claimed = product(&geometry.segment) * geometry.dtype.size();
        // Only tiles are left out in practice, and they are small.
        if largest.max(if geometry.has_strips { 0 } else { 1 << 10 }).saturating_mul(MAX_RATIO) < claimed {
            return Err(format!("a page is corrupt: {largest} bytes cannot hold a strip or tile of {claimed}"));
        }
        Ok(Self { geometry, segments })
    }

    /// Where the pixels start, if they lie as they are in one piece.
    pub fn dense_offset(&self) -> Option<u64> {
        let geometry = &self.geometry;
        let is_plain = geometry.has_strips && geometry.compression == UNCOMPRESSED && geometry.predictor == 1;
        let is_one_piece = self.segments.windows(2).all(|pair| pair[0].end == pair[1].start);
        let (start, end) = (self.segments.first()?.start, self.segments.last()?.end);
        (is_plain && is_one_piece && end - start == geometry.bytes()).then_some(start)
    }
}

fn refuse_unusual(directory: &Directory) -> Result<(), String> {
    let is_ycbcr = directory.integer(PHOTOMETRIC)? == Some(6);
    let unusual = if is_ycbcr && directory.integers(CHROMA_SUBSAMPLING)? != [1, 1] {
        "subsampled colour, as in JPEG,"
    } else if directory.integer(FILL_ORDER)? == Some(2) {
        "a reversed order of bits"
    } else if directory.integer(DEPTH)?.is_some_and(|depth| depth > 1) {
        "a volume within one page"
    } else if directory.has(METAMORPH_PLANES) {
        "MetaMorph's STK"
    } else {
        return Ok(());
    };
    Err(format!("{unusual} is not supported: {CONVERT}"))
}

impl Geometry {
    fn read(directory: &Directory) -> Result<Self, String> {
        let length = |tag, default: Option<u64>| {
            let found = directory.integer(tag)?.or(default).filter(|&length| length > 0);
            found.ok_or_else(|| format!("a page is corrupt: its tag {tag} is missing or zero"))
        };
        let (height, width) = (length(HEIGHT, None)?, length(WIDTH, None)?);
        let has_strips = !directory.has(TILE_WIDTH);
        let mut axes = if has_strips {
            vec![("y", height, length(ROWS_PER_STRIP, Some(height))?.min(height)), ("x", width, width)]
        } else {
            vec![("y", height, length(TILE_HEIGHT, None)?), ("x", width, length(TILE_WIDTH, None)?)]
        };
        match length(SAMPLES_PER_PIXEL, Some(1))? {
            1 => {}
            samples if directory.integer(PLANAR_CONFIGURATION)? == Some(2) => axes.insert(0, ("sample", samples, 1)),
            samples => axes.push(("sample", samples, samples)),
        }
        let (names, shape, segment): (_, Vec<u64>, Vec<u64>) = axes.into_iter().collect();
        let big_endian = directory.tiff.big_endian;
        let dtype = dtype(length(SAMPLE_FORMAT, Some(1))?, length(BITS_PER_SAMPLE, Some(1))?)?.in_order(big_endian);
        Layout { chunks: Some(segment.clone()), ..Layout::flat(shape.clone(), dtype.size()) }.checked()?;
        let compression = length(COMPRESSION, Some(UNCOMPRESSED))?;
        let predictor = directory.integer(PREDICTOR)?.unwrap_or(1).max(1);
        Ok(Self { names, shape, segment, dtype, has_strips, compression, predictor, big_endian })
    }

    pub fn bytes(&self) -> u64 {
        product(&self.shape) * self.dtype.size()
    }

    /// The values of one pixel, such as 3 for RGB.
    pub fn samples(&self) -> u64 {
        self.names.iter().position(|&name| name == "sample").map_or(1, |axis| self.shape[axis])
    }

    /// The index of the segments of pages that all have this geometry.
    pub fn index(&self, pages: &[&Page]) -> Result<ChunkIndex, String> {
        let y = self.names.iter().position(|&name| name == "y").expect("a page has a y axis");
        let (height, rows) = (self.shape[y], self.segment[y]);
        let full = product(&self.segment) * self.dtype.size();
        let mut filters = self.filters(y + 1)?;
        let ends_short = self.has_strips && height % rows != 0;
        if ends_short {
            let least = (full / rows * (height % rows)) as usize;
            filters.insert(0, Filter::Decoder(Decoder::ShortStrip { least, full: full as usize }));
        }
        let segments = (0..).zip(pages.iter().flat_map(|page| &page.segments));
        let entries = segments.filter(|(_, extent)| !extent.is_empty()).map(|(place, extent)| {
            // Only the last strip of a page goes through that first filter.
            let skipped = ends_short && (place + 1) % height.div_ceil(rows) != 0;
            let end = if self.compression == UNCOMPRESSED { extent.end.min(extent.start + full) } else { extent.end };
            Entry::new(place, extent.start..end, skipped.into())
        });
        ChunkIndex::new(filters, entries.collect::<Result<_, _>>()?)
    }

    /// `x` is the place of that axis.
    fn filters(&self, x: usize) -> Result<Vec<Filter>, String> {
        let predictor = |floating| {
            let (row, samples) = (product(&self.segment[x..]) as usize, product(&self.segment[x + 1..]) as usize);
            let (itemsize, big_endian) = (self.dtype.size() as usize, self.big_endian);
            Filter::Decoder(Decoder::Predictor(Predictor { floating, itemsize, row, samples, big_endian }))
        };
        let predictor = match (self.predictor, self.dtype.kind) {
            (1, _) => None,
            (2, 'i' | 'u' | 'f') => Some(predictor(false)),
            (3, 'f') => Some(predictor(true)),
            (other, _) => return Err(format!("the predictor {other} is not supported on {}: {CONVERT}", self.dtype)),
        };
        let compression = match self.compression {
            UNCOMPRESSED => None,
            5 => Some(Filter::Decoder(Decoder::Lzw)),
            32773 => Some(Filter::Decoder(Decoder::PackBits)),
            8 | 32946 => Some(Filter::Named("zlib")),
            50000 | 34926 => Some(Filter::Named("zstd")),
            other => return Err(unsupported(other)),
        };
        Ok(predictor.into_iter().chain(compression).collect())
    }
}

fn dtype(format: u64, bits: u64) -> Result<Dtype, String> {
    let kind = match (format, bits) {
        (1 | 4, 8 | 16 | 32 | 64) => 'u',
        (2, 8 | 16 | 32 | 64) => 'i',
        (3, 16 | 32 | 64) => 'f',
        (6, 64 | 128) => 'c',
        _ => return Err(format!("{bits}-bit samples of format {format} are not supported: {CONVERT} in whole bytes")),
    };
    Ok(Dtype::plain(kind, bits / 8))
}

fn unsupported(compression: u64) -> String {
    let name = match compression {
        2..=4 => "CCITT",
        6 | 7 | 34892 => "JPEG",
        33003..=33005 | 34712 => "JPEG 2000",
        34887 => "LERC",
        34925 => "LZMA",
        34933 => "PNG",
        50001 => "WebP",
        50002 | 52546 => "JPEG XL",
        _ => "this",
    };
    format!(
        "{name} compression (number {compression}) is not supported; these are: deflate, LZW, PackBits, zstd. \
         To convert it, {CONVERT}"
    )
}
