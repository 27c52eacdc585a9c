//! Finds a chunk's bytes through the index of its shard.

use std::{collections::HashSet, ops::Range, path::PathBuf, sync::Mutex};

use itertools::{Itertools, izip};
use serde_json::Value;

use crate::{
    base::error::Result,
    storage::{
        bytes::Object,
        corrupt,
        json::{field, named},
    },
};

/// An entry of the index is an offset and a length.
pub const ENTRY: u64 = 16;
const MAX_CHUNKS: u64 = 1 << 32;
/// Other readers load an index whole, and this makes it 256 MiB.
const MAX_CHUNKS_WRITTEN: u64 = 1 << 24;
/// An index is read and written this many bytes at a time.
pub const INDEX_PIECE: usize = 16 << 10;
const MAX_REMEMBERED: usize = 1024;

#[derive(Clone, Debug)]
pub struct Sharding {
    /// The chunks of a shard along each axis.
    grid: Vec<u64>,
    /// The axes of the index, from the slowest to the fastest.
    order: Vec<usize>,
    index_first: bool,
    big_endian: bool,
    checksum: bool,
}

impl Sharding {
    /// The codec sees a shard with its axes in `order`, and gives the chunks' shape that way too.
    pub fn read(shard: &[u64], order: &[usize], configuration: &Value) -> Result<Self, String> {
        let chunk: Vec<u64> = field(configuration, "chunk_shape")?;
        let uneven = "the chunks do not divide their shard";
        if shard.len() != order.len() || chunk.len() != order.len() {
            return Err(uneven.into());
        }
        let mut grid = shard.to_vec();
        for (&axis, &side) in order.iter().zip(&chunk) {
            if shard[axis] == 0 || shard[axis].checked_rem(side) != Some(0) {
                return Err(uneven.into());
            }
            grid[axis] /= side;
        }
        if grid.iter().fold(1u64, |count, &along| count.saturating_mul(along)) > MAX_CHUNKS {
            return Err(format!("a shard is past the limit of {MAX_CHUNKS} chunks"));
        }
        let codecs: Vec<Value> = field(configuration, "index_codecs")?;
        let (bytes, checksum) = match codecs.iter().map(named).collect_vec()[..] {
            [("bytes", bytes)] => (bytes, false),
            [("bytes", bytes), ("crc32c", _)] => (bytes, true),
            _ => return Err("a shard's index may have only the codecs `bytes` and `crc32c`".into()),
        };
        let (index_first, big_endian) = (configuration["index_location"] == "start", bytes["endian"] == "big");
        Ok(Self { grid, order: order.into(), index_first, big_endian, checksum })
    }

    /// As [`super::shard_writer`] makes it. The shard must be whole chunks.
    pub fn to_write(shard: &[u64], chunk: &[u64]) -> Result<Self, String> {
        let grid: Vec<u64> = shard.iter().zip(chunk).map(|(shard, chunk)| shard / chunk).collect();
        if grid.iter().fold(1u64, |count, &along| count.saturating_mul(along)) > MAX_CHUNKS_WRITTEN {
            return Err(format!("an output's shard is past the limit of {MAX_CHUNKS_WRITTEN} chunks"));
        }
        Ok(Self { order: (0..grid.len()).collect(), grid, index_first: true, big_endian: false, checksum: true })
    }

    pub fn shard(&self, chunk: &[u64]) -> Vec<u64> {
        chunk.iter().zip(&self.grid).map(|(side, along)| side * along).collect()
    }

    pub fn chunks(&self, shard: &[u64]) -> Vec<u64> {
        shard.iter().zip(&self.grid).map(|(side, along)| side / along).collect()
    }

    /// Which entry of its shard's index is a chunk's.
    pub fn position(&self, chunk: &[u64]) -> u64 {
        self.order.iter().fold(0, |position, &axis| position * self.grid[axis] + chunk[axis] % self.grid[axis])
    }

    pub fn shard_of(&self, chunk: &[u64]) -> Vec<u64> {
        chunk.iter().zip(&self.grid).map(|(index, along)| index / along).collect()
    }

    /// How many chunks of a shard lie within an array that has so many along each axis.
    pub fn chunks_within(&self, shard: &[u64], chunks: impl Iterator<Item = u64>) -> u64 {
        izip!(shard, &self.grid, chunks).map(|(index, &along, all)| along.min(all - index * along)).product()
    }

    pub fn entries(&self) -> u64 {
        self.grid.iter().product()
    }
}

pub fn index_checksum(shard: &Object, start: u64, length: u64) -> Result<u32> {
    let (mut piece, mut sum) = (vec![0; INDEX_PIECE], 0);
    for at in (0..length).step_by(INDEX_PIECE) {
        piece.truncate((length - at) as usize);
        shard.read_index(start + at, &mut piece)?;
        sum = crc32c::crc32c_append(sum, &piece);
    }
    Ok(sum)
}

/// Remembers the shards whose index was lately found to match its checksum.
#[derive(Default)]
pub struct Shards {
    checked: Mutex<HashSet<PathBuf>>,
}

impl Shards {
    /// The bytes of a shard that hold a chunk, unless the chunk is missing.
    pub fn look_up(&self, sharding: &Sharding, shard: &Object, chunk: &[u64]) -> Result<Option<Range<u64>>> {
        let (path, size) = (&shard.path, shard.size);
        let read = |bytes: &mut [u8], at| shard.read_index(at, bytes);
        let length = sharding.entries() * ENTRY;
        let before = size.checked_sub(length + if sharding.checksum { 4 } else { 0 });
        let before = before.ok_or_else(|| corrupt(path, "the shard is truncated: it is shorter than its index"))?;
        let start = if sharding.index_first { 0 } else { before };

        let checked = || self.checked.lock().expect("no holder panics");
        if sharding.checksum && !checked().contains(path) {
            let (sum, mut stated) = (index_checksum(shard, start, length)?, [0; 4]);
            read(&mut stated, start + length)?;
            if sum != u32::from_le_bytes(stated) {
                return Err(corrupt(path, "the shard is truncated or corrupt: its index fails its checksum"));
            }
            let mut checked = checked();
            if checked.len() == MAX_REMEMBERED {
                checked.clear();
            }
            checked.insert(path.into());
        }

        let mut entry = [[0; 8]; 2];
        read(entry.as_flattened_mut(), start + sharding.position(chunk) * ENTRY)?;
        match entry.map(if sharding.big_endian { u64::from_be_bytes } else { u64::from_le_bytes }) {
            [u64::MAX, u64::MAX] => Ok(None),
            [offset, length] if offset.saturating_add(length) <= size => Ok(Some(offset..offset + length)),
            _ => {
                Err(corrupt(path, format!("the shard is truncated or corrupt: the chunk {chunk:?} lies past its end")))
            }
        }
    }
}
