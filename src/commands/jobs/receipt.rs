//! The record that a part is done, and of what it did.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::storage::FileCount;

/// The most different notes that are kept of one array's parts.
const MOST_NOTES: usize = 3;

/// What a part did, or several together.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Receipt {
    /// What it added to the output.
    pub output: FileCount,
    pub seconds: f64,
    pub peak_memory_bytes: Option<u64>,
    pub bytes_read: u64,
    pub bytes_written: u64,
    pub clipped_values: u64,
    pub filled_values: u64,
    /// The inputs, by number, of which it found a chunk.
    pub found: Vec<usize>,
    pub notes: Vec<String>,
}

impl Receipt {
    pub fn plus(self, other: Self) -> Self {
        Self {
            output: FileCount {
                files: self.output.files + other.output.files,
                bytes: self.output.bytes + other.output.bytes,
            },
            seconds: self.seconds + other.seconds,
            peak_memory_bytes: self.peak_memory_bytes.max(other.peak_memory_bytes),
            bytes_read: self.bytes_read + other.bytes_read,
            bytes_written: self.bytes_written + other.bytes_written,
            clipped_values: self.clipped_values + other.clipped_values,
            filled_values: self.filled_values + other.filled_values,
            found: self.found.into_iter().chain(other.found).unique().collect(),
            notes: self.notes.into_iter().chain(other.notes).unique().take(MOST_NOTES).collect(),
        }
    }
}
