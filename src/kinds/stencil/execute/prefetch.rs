//! Asks for a row of a slab before it is used.
//!
//! The rows of a narrow strip are too short for the hardware prefetcher, and waiting for
//! them would take as long as several steps.

use super::super::stage::LINE;

/// The processor fetches longer rows by itself.
const LONGEST_ROW: usize = 32 << 10;

/// Bytes that will be wanted soon. They are only a hint, and may lie anywhere.
#[derive(Clone, Copy, Default)]
pub struct Prefetch {
    address: usize,
    lines: usize,
    /// How many to ask for at a time.
    share: usize,
}

impl Prefetch {
    /// The row that lies `stride` bytes after this one, to be fetched in so many turns.
    pub fn after(row: &[u8], stride: usize, turns: usize) -> Self {
        let lines = if row.len() <= LONGEST_ROW { row.len() / LINE + 1 } else { 0 };
        Self { address: row.as_ptr().addr().wrapping_add(stride), lines, share: lines.div_ceil(turns) }
    }

    #[inline]
    pub fn fetch_some(&mut self) {
        for _ in 0..self.share.min(self.lines) {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: a prefetch reads nothing and cannot fault, and every x86-64 processor has it.
            unsafe {
                use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
                _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(self.address));
            }
            (self.address, self.lines) = (self.address.wrapping_add(LINE), self.lines - 1);
        }
    }
}
