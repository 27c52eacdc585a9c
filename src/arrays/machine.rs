//! The machine of the kinds that work on arrays: one disk, perhaps an object store, and some cores.

use num_traits::ToPrimitive;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::input::{Bytes, Count, Decimal, Rate, Seconds};

pub const DEFAULT_MACHINE: &str = "laptop-ssd";

pub type PerSecond = Count<1, { 1 << 62 }>;

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Machine {
    /// How many cores compute at once. A run uses no more threads than this.
    pub cores: Count<1, 1024>,
    pub disk: Disk,
    pub store: ObjectStore,
    pub core: Core,
    pub overhead: Overhead,
    pub matmul: MatmulFigures,
    pub rechunk: RechunkFigures,
    pub reduce: ReduceFigures,
    pub stencil: StencilFigures,
    /// For a job: what the storage gives all workers together. Default: no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared: Option<SharedStorage>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SharedStorage {
    /// The bandwidth of reading, for all workers together.
    pub read: Rate,
    /// The bandwidth of writing, for all workers together.
    pub write: Rate,
}

/// A transfer costs `request` + its size / the bandwidth, and `file` more if it is a chunk.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Disk {
    /// The bandwidth of reading, past the page cache.
    pub read: Rate,
    /// The bandwidth of writing, past the page cache.
    pub write: Rate,
    /// The fixed cost of one request, a seek included.
    pub request: Seconds,
    /// The cost of opening or making one file.
    pub file: Seconds,
    /// The most that one request moves. A longer transfer pays for several.
    pub largest_request: Bytes,
    /// How many requests a run keeps under way in each direction.
    pub in_flight: Count<1, 64>,
    /// How long a request waits beyond its costs. The disk serves the others that are in flight meanwhile.
    pub latency: Seconds,
}

/// An object store, as one machine reaches it.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ObjectStore {
    /// The bandwidth of reading.
    pub read: Rate,
    /// The bandwidth of writing, which goes on beside reading.
    pub write: Rate,
    /// How long a request waits. The others that are in flight go on meanwhile.
    pub latency: Seconds,
    /// How many requests can be under way in each direction.
    pub in_flight: Count<1, 1024>,
}

/// What a run takes besides moving and computing.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Overhead {
    /// To check the inputs, make the files and start the threads.
    pub start: Seconds,
    /// To get 4 KiB of new memory for a pass.
    pub page: Seconds,
    /// What each read or write of a buffer takes of its device's time, and of one core's.
    pub step: Seconds,
    /// From when a buffer is free until its read or write is under way. Only that buffer waits.
    pub handover: Seconds,
    /// To sync and publish the output.
    pub sync: Seconds,
}

/// What a reduction takes for a value, in copies of that value, to the nearest sixteenth.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReduceFigures {
    /// To add it to a sum, a mean, a variance or the like.
    pub folding: Decimal,
    /// To put it in order, for a median, a quantile or a mode.
    pub ordering: Decimal,
}

/// What a product costs besides its multiply-adds, in the time of one float32 operation at full speed.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MatmulFigures {
    /// To fetch and pack, or to store, four bytes of one of a block product's three blocks.
    pub element: Count<0, { 1 << 16 }>,
    /// To start a block product on all cores.
    pub product: Count<0, { 1 << 32 }>,
    /// To make a request of the disk.
    pub request: Count<0, { 1 << 32 }>,
    /// To copy a byte on its way to or from the disk.
    pub byte: Count<0, { 1 << 16 }>,
}

/// The sizes that suit a machine's caches, which guide the search of `rechunk`.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RechunkFigures {
    /// The sizes of piece to try.
    pub pieces: [Bytes; 4],
    /// Among blocks that cost the same, the one nearest this size is chosen.
    pub preferred_block: Bytes,
}

/// What one core does in a second, while all are busy.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Core {
    /// Bytes of operands through a stencil's kernel, from the cache.
    pub stencil: Rate,
    /// Floating-point operations of a float64 matrix product. A multiply-add is two.
    pub matmul: PerSecond,
    /// Bytes copied between buffers, with a change of axes.
    pub copy: Rate,
    /// Bytes that come out of the decompressor.
    pub decode: Rate,
    /// Bytes that go into the compressor.
    pub encode: Rate,
    /// Bytes copied row by row between a chunk and a buffer.
    pub staging: Rate,
    /// The core's own time in making a request.
    pub request: Seconds,
    /// The core's own time in opening or making a file.
    pub file: Seconds,
    /// The core's own time for each 4 KiB that a request moves.
    pub page: Seconds,
}

/// The prices of a stencil's work, in operands, and the sizes of the caches at which they change.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StencilFigures {
    /// To read an operand that is shifted along the last axis. Any other costs 1.
    pub shifted: Count<1, 1024>,
    /// To store a stage's result.
    pub store: Count<1, 1024>,
    /// To move a point between main memory and the cache.
    pub transfer: Count<0, 1024>,
    /// How many times more that costs when the last axis is streamed.
    pub gather_slowdown: Count<1, 1024>,
    /// Tiles are cut into strips until each fits in this.
    pub strip_cache: Bytes,
    /// A larger strip is computed `far_slowdown` times more slowly.
    pub near_cache: Bytes,
    /// How many times more a stage costs outside the near cache.
    pub far_slowdown: Count<1, 1024>,
    /// A larger window comes back from main memory for every slab.
    pub far_cache: Bytes,
}

/// A rate in whole bytes, at least one.
pub fn per_second(rate: &Rate) -> u128 {
    rate.0.round().to_integer().to_u128().unwrap_or(u128::MAX).max(1)
}
