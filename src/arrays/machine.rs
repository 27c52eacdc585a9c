//! The machine of the kinds that work on arrays: one disk, and some cores.

use num_traits::ToPrimitive;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::input::{Bytes, Count, Rate, Seconds};

pub const DEFAULT_MACHINE: &str = "laptop-ssd";

pub type PerSecond = Count<1, { 1 << 62 }>;

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Machine {
    /// How many cores compute at once. A run uses no more threads than this.
    pub cores: Count<1, 1024>,
    pub disk: Disk,
    pub core: Core,
    pub matmul: MatmulFigures,
    pub rechunk: RechunkFigures,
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
