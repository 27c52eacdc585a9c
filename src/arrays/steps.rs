//! The steps of an array job. One stream of them is replayed, and then run.
//!
//! They are written in plain order, as if one thread did them all. Reads, computations and writes
//! then overlap as far as their buffers allow: a step waits only for earlier steps on its own.

use super::Region;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Store {
    Input(usize),
    Output,
    /// A flat array in C order. What one pass writes there, only later passes may read.
    Scratch(usize),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pass {
    /// The size of each buffer, in bytes.
    pub buffers: Vec<u64>,
    /// Bytes that the kernel allocates for itself.
    pub private: u64,
    /// Whether the pass is double-buffered.
    pub overlapped: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step<T> {
    /// Waits for all earlier steps, and replaces their buffers with zeroed ones.
    Pass(Pass),
    /// The region lands at the start of the buffer, and the rest of the buffer becomes undefined.
    Read { from: Store, region: Region, buffer: usize },
    /// The task has these buffers, which must be distinct, to itself.
    Compute { task: T, buffers: Vec<usize> },
    /// The region is taken from the start of the buffer. It must cover whole chunks.
    Write { buffer: usize, to: Store, region: Region },
}

/// A box of one stage of a job. Its steps begin with a [`Step::Pass`], and so take nothing over from another's.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub stage: usize,
    pub region: Region,
}

impl<T> Step<T> {
    /// What it reads or writes.
    pub fn store(&self) -> Option<Store> {
        match *self {
            Self::Read { from: store, .. } | Self::Write { to: store, .. } => Some(store),
            Self::Pass(_) | Self::Compute { .. } => None,
        }
    }

    pub fn buffers(&self) -> &[usize] {
        match self {
            Self::Pass(_) => &[],
            Self::Read { buffer, .. } | Self::Write { buffer, .. } => std::slice::from_ref(buffer),
            Self::Compute { buffers, .. } => buffers,
        }
    }
}
