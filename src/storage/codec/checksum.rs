//! Four bytes before or after a chunk, by which damage to it shows.

use serde_json::Value;

#[derive(Clone, Copy, Debug)]
pub struct Checksum {
    sum: fn(&[u8]) -> u32,
    is_first: bool,
}

impl Checksum {
    pub const BYTES: usize = 4;

    pub const CRC32C: Self = Self { sum: crc32c::crc32c, is_first: false };

    /// `None` is a name that is no checksum's.
    pub fn read(name: &str, configuration: &Value) -> Option<Self> {
        let (sum, usual_location): (fn(&[u8]) -> u32, _) = match name {
            "crc32c" => (crc32c::crc32c, "end"),
            "crc32" => (libdeflater::crc32, "start"),
            "adler32" => (libdeflater::adler32, "start"),
            "fletcher32" => (fletcher32, "end"),
            _ => return None,
        };
        Some(Self { sum, is_first: configuration["location"].as_str().unwrap_or(usual_location) == "start" })
    }

    /// The data without its checksum, if the two match.
    pub fn verify<'a>(&self, stored: &'a [u8]) -> Option<&'a [u8]> {
        let (sum, data) = if self.is_first {
            stored.split_first_chunk()?
        } else {
            stored.split_last_chunk().map(|(data, sum)| (sum, data))?
        };
        (u32::from_le_bytes(*sum) == (self.sum)(data)).then_some(data)
    }

    /// Copies the data with its checksum, and returns their size.
    pub fn attach(&self, data: &[u8], to: &mut [u8]) -> usize {
        let (data_at, sum_at) = if self.is_first { (Self::BYTES, 0) } else { (0, data.len()) };
        to[data_at..][..data.len()].copy_from_slice(data);
        to[sum_at..][..Self::BYTES].copy_from_slice(&(self.sum)(data).to_le_bytes());
        data.len() + Self::BYTES
    }
}

/// As HDF5 has it: over big-endian words, with sums in ones' complement, so that only zeros sum to zero.
fn fletcher32(data: &[u8]) -> u32 {
    let reduce = |sum: u64| if sum == 0 { 0 } else { (sum - 1) % 0xffff + 1 };
    let (mut low, mut high) = (0, 0);
    for block in data.chunks(1 << 16) {
        let (words, odd) = block.as_chunks();
        for word in words.iter().copied().chain(odd.first().map(|&byte| [byte, 0])) {
            low += u64::from(u16::from_be_bytes(word));
            high += low;
        }
        (low, high) = (reduce(low), reduce(high));
    }
    (high << 16 | low) as u32
}
