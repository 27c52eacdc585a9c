//! The caller's function, and the trial from which a plan learns what it gives and takes.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::{arrays::Region, base::error::Result};

/// The key at which a document is supplied with an `Arc<dyn Function>`.
pub const FUNCTION: &str = "func";

/// A function from blocks to a block, of which nothing is known yet.
pub trait Function: Send + Sync {
    /// Tries it on a block that is made by repeating `samples`, one of each input. `setup` is JSON that says what the
    /// blocks are like. Returns what was found, as the JSON of a `Trial`, and the function bound to that setup.
    fn prepare(&self, setup: &str, samples: &[Vec<u8>]) -> Result<(String, Arc<dyn Kernel>)>;
}

/// A function that is ready for one problem's blocks. Several threads call it at once.
pub trait Kernel: Send + Sync {
    /// Computes a region. `fill` writes an input's padded block, but for points past a constant boundary. `receive`
    /// gets the padded result.
    fn apply(
        &self,
        region: &Region,
        fill: &(dyn Fn(usize, &mut [u8]) + Sync),
        receive: &mut (dyn FnMut(&[u8]) + Send),
    ) -> Result<()>;
}

#[derive(Deserialize)]
pub struct Trial {
    /// The result's type, as in the header of a `.npy` file.
    pub descr: Value,
    /// The result's sides.
    pub sides: Vec<u64>,
    pub seconds: f64,
    /// The bytes of the blocks that the function was given.
    pub given: u64,
    /// The most bytes that were in use at once, with those.
    pub peak: u64,
}
