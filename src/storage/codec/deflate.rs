//! gzip and zlib, a whole chunk at a time, through libdeflate.

use libdeflate_sys::{
    libdeflate_alloc_decompressor, libdeflate_free_decompressor, libdeflate_gzip_decompress_ex,
    libdeflate_result_LIBDEFLATE_INSUFFICIENT_SPACE as TOO_LONG, libdeflate_result_LIBDEFLATE_SUCCESS as SUCCESS,
    libdeflate_zlib_decompress_ex,
};
use libdeflater::{CompressionLvl, Compressor};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wrapper {
    Gzip,
    Zlib,
}

#[derive(Clone, Copy, Debug)]
pub struct Deflate {
    pub wrapper: Wrapper,
    pub level: i32,
}

impl Deflate {
    /// Covers the encoder's tables up to level 9.
    pub const ENCODER_BYTES: u64 = 1 << 20;

    /// Any negative level stands for zlib's default.
    pub fn new(wrapper: Wrapper, level: i32) -> Self {
        Self { wrapper, level: if level < 0 { 6 } else { level.min(9) } }
    }

    pub fn encode(&self, from: &[u8], to: &mut [u8]) -> Option<usize> {
        let mut encoder = Compressor::new(CompressionLvl::new(self.level).ok()?);
        match self.wrapper {
            Wrapper::Gzip => encoder.gzip_compress(from, to).ok(),
            Wrapper::Zlib => encoder.zlib_compress(from, to).ok(),
        }
    }

    pub fn decode(&self, mut from: &[u8], to: &mut [u8]) -> Result<usize, &'static str> {
        let mut size = 0;
        loop {
            let (read, written) = self.decode_member(from, &mut to[size..])?;
            from = &from[read..];
            size += written;
            // A gzip file may be several, one after another.
            if self.wrapper == Wrapper::Zlib || from.is_empty() {
                return Ok(size);
            }
        }
    }

    /// The bytes read and written. The safe wrapper does not tell the first.
    fn decode_member(&self, from: &[u8], to: &mut [u8]) -> Result<(usize, usize), &'static str> {
        let decompress = match self.wrapper {
            Wrapper::Gzip => libdeflate_gzip_decompress_ex,
            Wrapper::Zlib => libdeflate_zlib_decompress_ex,
        };
        let (source, target) = (from.as_ptr().cast(), to.as_mut_ptr().cast());
        let (mut read, mut written) = (0, 0);
        // SAFETY: the decoder is checked, used once and freed, and keeps within the two lengths that it is given.
        let result = unsafe {
            let decoder = libdeflate_alloc_decompressor();
            assert!(!decoder.is_null(), "out of memory");
            let result = decompress(decoder, source, from.len(), target, to.len(), &mut read, &mut written);
            libdeflate_free_decompressor(decoder);
            result
        };
        match result {
            SUCCESS => Ok((read, written)),
            TOO_LONG => Err("it decodes to more than a chunk"),
            _ => Err("its deflate stream is damaged"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_member_of_a_gzip_file_is_read() {
        let (gzip, mut buffer) = (Deflate::new(Wrapper::Gzip, 1), [0; 100]);
        let first = gzip.encode(b"one, ", &mut buffer).unwrap();
        let both = first + gzip.encode(b"two", &mut buffer[first..]).unwrap();
        let mut text = [0; 8];
        assert_eq!((gzip.decode(&buffer[..both], &mut text), &text), (Ok(8), b"one, two"));
        assert!(gzip.decode(&buffer[..both - 1], &mut text).is_err());
        assert!(gzip.decode(&buffer[..both], &mut text[..7]).is_err());
    }
}
