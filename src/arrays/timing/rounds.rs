//! How finely a scheme cuts a pass. It follows from the sides of the scheme's boxes alone.

use std::ops::Mul;

/// The parts into which something is cut.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parts {
    pub count: f64,
    /// The largest part, over the whole.
    pub share: f64,
}

impl Parts {
    pub const ONE: Self = Self { count: 1.0, share: 1.0 };

    /// The boxes with these sides that tile an array.
    pub fn tiling(shape: &[u64], sides: &[u64]) -> Self {
        shape.iter().zip(sides).map(|(&length, &side)| Self::along(length, side)).fold(Self::ONE, Mul::mul)
    }

    pub fn along(length: u64, side: u64) -> Self {
        let (length, side) = (length.max(1), side.clamp(1, length.max(1)));
        Self { count: length.div_ceil(side) as f64, share: side as f64 / length as f64 }
    }

    pub fn coarser(self, other: Self) -> Self {
        if other.share > self.share { other } else { self }
    }
}

/// Each part of the one, cut as the other is.
impl Mul for Parts {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self { count: self.count * other.count, share: self.share * other.share }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rounds {
    /// The buffers that reads take in turn, and likewise writes.
    pub buffers: u64,
    pub reads: Parts,
    /// A block is what must all be read before any of it is written. No read is larger.
    pub blocks: Parts,
    pub writes: Parts,
    /// Whether writes come due in the middle of a read's computation, and not at its end.
    pub is_staggered: bool,
    /// How many reads, and how many writes, the kernel stops for however many buffers the others have.
    pub stalls: [f64; 2],
    /// Where short blocks at an array's edge read as much as full ones: their share of the reads, and of the work.
    pub short_blocks: [f64; 2],
}

impl Rounds {
    /// A pass that reads everything, computes, and then writes everything.
    pub const ONE: Self = Self {
        buffers: 1,
        reads: Parts::ONE,
        blocks: Parts::ONE,
        writes: Parts::ONE,
        is_staggered: false,
        stalls: [1.0; 2],
        short_blocks: [0.0; 2],
    };

    /// A pass whose block is the larger of a read and a write.
    pub fn new(buffers: u64, reads: Parts, writes: Parts) -> Self {
        Self { buffers, reads, blocks: reads.coarser(writes), writes, ..Self::ONE }
    }
}
