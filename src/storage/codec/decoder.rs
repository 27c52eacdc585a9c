//! The codecs of TIFF and HDF5 that are read and never written.

use crate::storage::codec::TOO_LONG;

mod lzw;

const CUT_SHORT: &str = "it ends in the middle of a run";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decoder {
    Lzw,
    PackBits,
    Lzf,
    Predictor(Predictor),
    /// The last strip of a page may stop after the `least` bytes that are within the page.
    ShortStrip {
        least: usize,
        full: usize,
    },
}

/// TIFF stores each sample as its difference from the same sample of the pixel to its left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Predictor {
    /// Whether a row is split into its elements' first bytes, second bytes and so on, and the bytes are differenced.
    pub floating: bool,
    pub itemsize: usize,
    /// The elements of a row.
    pub row: usize,
    /// The elements of a pixel.
    pub samples: usize,
    pub big_endian: bool,
}

impl Decoder {
    /// The most that `size` bytes can grow to.
    pub fn bound(&self, size: u64) -> u64 {
        match self {
            Self::Predictor(_) | Self::ShortStrip { .. } => size,
            // LZW takes up to 12 bits a byte, and PackBits a byte more for each row.
            Self::Lzw | Self::PackBits | Self::Lzf => size.saturating_mul(2).saturating_add(16),
        }
    }

    pub fn decode(&self, from: &[u8], to: &mut [u8]) -> Result<usize, String> {
        match self {
            Self::Lzw => lzw::decode(from, to).map_err(|why| format!("LZW: {why}")),
            Self::PackBits => pack_bits(from, to).map_err(|why| format!("PackBits: {why}")),
            Self::Lzf => lzf(from, to).map_err(|why| format!("LZF: {why}")),
            Self::Predictor(predictor) => Ok(predictor.decode(from, to)?),
            &Self::ShortStrip { least, full } if (least..=full).contains(&from.len()) => {
                to[..least].copy_from_slice(&from[..least]);
                Ok(full)
            }
            Self::ShortStrip { least, .. } => Err(format!("it decodes to {} bytes, not {least}", from.len())),
        }
    }
}

fn pack_bits(mut from: &[u8], to: &mut [u8]) -> Result<usize, &'static str> {
    let mut size = 0;
    // A lone last byte is padding.
    while let [control, rest @ ..] = from
        && !rest.is_empty()
    {
        from = rest;
        match usize::from(*control) {
            128 => {}
            control @ ..128 => size += copy_literal(&mut from, control + 1, &mut to[size..])?,
            control => {
                let length = 257 - control;
                to.get_mut(size..size + length).ok_or(TOO_LONG)?.fill(*from.split_off_first().ok_or(CUT_SHORT)?);
                size += length;
            }
        }
    }
    Ok(size)
}

fn lzf(mut from: &[u8], to: &mut [u8]) -> Result<usize, &'static str> {
    let next = |from: &mut &[u8]| from.split_off_first().map(|&byte| usize::from(byte)).ok_or(CUT_SHORT);
    let mut size = 0;
    while let Ok(control) = next(&mut from) {
        let length = match control >> 5 {
            0 => {
                size += copy_literal(&mut from, control + 1, &mut to[size..])?;
                continue;
            }
            7 => 9 + next(&mut from)?,
            short => 2 + short,
        };
        let distance = ((control & 31) << 8 | next(&mut from)?) + 1;
        let start = size.checked_sub(distance).ok_or("it refers to bytes before its start")?;
        let end = Some(size + length).filter(|&end| end <= to.len()).ok_or(TOO_LONG)?;
        // A match that overlaps its own output repeats.
        while size < end {
            let piece = (size - start).min(end - size);
            to.copy_within(start..start + piece, size);
            size += piece;
        }
    }
    Ok(size)
}

fn copy_literal(from: &mut &[u8], length: usize, to: &mut [u8]) -> Result<usize, &'static str> {
    to.get_mut(..length).ok_or(TOO_LONG)?.copy_from_slice(from.split_off(..length).ok_or(CUT_SHORT)?);
    Ok(length)
}

impl Predictor {
    fn decode(&self, from: &[u8], to: &mut [u8]) -> Result<usize, &'static str> {
        let row = self.row * self.itemsize;
        let to = to.get_mut(..from.len() - from.len() % row).ok_or(TOO_LONG)?;
        for (from, to) in from.chunks_exact(row).zip(to.chunks_exact_mut(row)) {
            match self.itemsize {
                _ if self.floating => self.sum_bytes(from, to),
                1 => self.sum_elements::<1>(from, to),
                2 => self.sum_elements::<2>(from, to),
                4 => self.sum_elements::<4>(from, to),
                _ => self.sum_elements::<8>(from, to),
            }
        }
        Ok(to.len())
    }

    fn sum_elements<const N: usize>(&self, from: &[u8], to: &mut [u8]) {
        let (from, to) = (from.as_chunks::<N>().0, to.as_chunks_mut::<N>().0);
        for sample in 0..self.samples {
            let mut sum = 0u64;
            for index in (sample..from.len()).step_by(self.samples) {
                let mut bytes = [0; 8];
                if self.big_endian {
                    bytes[8 - N..].copy_from_slice(&from[index]);
                    sum = sum.wrapping_add(u64::from_be_bytes(bytes));
                    to[index].copy_from_slice(&sum.to_be_bytes()[8 - N..]);
                } else {
                    bytes[..N].copy_from_slice(&from[index]);
                    sum = sum.wrapping_add(u64::from_le_bytes(bytes));
                    to[index].copy_from_slice(&sum.to_le_bytes()[..N]);
                }
            }
        }
    }

    /// The sums run on from one byte of the elements to the next, most significant first.
    fn sum_bytes(&self, from: &[u8], to: &mut [u8]) {
        for sample in 0..self.samples {
            let mut sum = 0u8;
            for (rank, plane) in from.chunks_exact(self.row).enumerate() {
                let byte = if self.big_endian { rank } else { self.itemsize - 1 - rank };
                for index in (sample..self.row).step_by(self.samples) {
                    sum = sum.wrapping_add(plane[index]);
                    to[index * self.itemsize + byte] = sum;
                }
            }
        }
    }
}
