//! The chunks and shards of a Zarr output, from what the problem gives and what the input has.

use itertools::izip;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::Layout;

/// The size of the chunks that an output gets when nothing suggests any.
const DEFAULT_CHUNK_BYTES: u64 = 4 << 20;

/// The length of a chunk or shard along one axis, or -1 for the whole axis.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(inline, extend("minimum" = -1, "not" = {"const": 0}))]
pub struct Side(i64);

impl<'de> Deserialize<'de> for Side {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match i64::deserialize(deserializer)? {
            side @ (-1 | 1..) => Ok(Self(side)),
            side => Err(de::Error::custom(format!("must be at least 1, or -1 for the whole axis, not {side}"))),
        }
    }
}

impl Side {
    pub(super) fn of(length: u64) -> Self {
        Self(length as i64)
    }

    fn along(self, length: u64) -> u64 {
        u64::try_from(self.0).unwrap_or(length.max(1))
    }
}

/// An axis that is not given keeps the input's side. If the input has none, it gets one that divides its shard.
pub fn chunks(
    array: &Layout,
    given: &[Option<Side>],
    inherited: Option<&[u64]>,
    shards: Option<&[Option<Side>]>,
) -> Vec<u64> {
    let fixed = |axis: usize| given[axis].map(|side| side.along(array.shape[axis])).or(inherited.map(|own| own[axis]));
    let axes = 0..array.shape.len();
    let mut room = axes.clone().filter_map(fixed).fold(DEFAULT_CHUNK_BYTES / array.itemsize, |room, side| room / side);
    let mut chunks = array.shape.clone();
    // Whole lines, then whole planes and so on, as far as they fit.
    for axis in axes.rev() {
        if let Some(side) = fixed(axis) {
            chunks[axis] = side;
            continue;
        }
        let length = array.shape[axis].max(1);
        let shard = shards.and_then(|shards| shards[axis]).map(|side| side.along(length));
        chunks[axis] = match shard.filter(|&shard| shard < length) {
            Some(shard) => (1..=shard.min(room)).rfind(|side| shard % side == 0).unwrap_or(1),
            // Equal pieces leave the least padding in the last one.
            None => length.div_ceil(length.div_ceil(room.max(1))),
        };
        room /= chunks[axis];
    }
    chunks
}

/// An axis that is not given keeps the input's side, or else is one chunk.
///
/// That side, and one that covers its axis, are rounded up to whole chunks. Any other must be whole chunks.
pub fn shards(
    shape: &[u64],
    chunks: &[u64],
    given: &[Option<Side>],
    inherited: Option<&[u64]>,
) -> Result<Vec<u64>, String> {
    let side = |(axis, (&length, &chunk, given)): (usize, (&u64, &u64, &Option<Side>))| match given
        .map(|side| side.along(length))
    {
        None => Ok(inherited.map_or(chunk, |own| own[axis].next_multiple_of(chunk))),
        Some(side) if side >= length || side % chunk == 0 => Ok(side.next_multiple_of(chunk)),
        Some(side) => Err(format!(
            "a shard is made of whole chunks, and on axis {axis} its {side} is no multiple of their {chunk}: try {}, \
                 or other `chunks`",
            side.next_multiple_of(chunk)
        )),
    };
    izip!(shape, chunks, given).enumerate().map(side).collect()
}
