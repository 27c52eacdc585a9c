//! The corner turn: an array passes through memory in other blocks than it is stored in. `rechunk` writes those
//! blocks out, and `reduce` takes statistics of them.
//!
//! A scheme is a list of passes. Each pass tiles the array with *blocks*, and holds one block at a
//! time, or two. The first reads its blocks from the input and the last hands them to an ending.
//! Between two passes lies one [`scratch`] file, which is written in order and read back in
//! *cells*, the boxes that a block of the one pass has in common with a block of the next. Large
//! cells mean few requests; where memory is too small for that, a further pass makes them larger.
//! `docs/rechunk.md` has the model and the rules.
//!
//! [`family`], [`model`] and [`search`] calculate. [`steps`] and [`replay`] count the same
//! quantities again on purpose, and [`copy`] moves the elements.

pub mod copy;
pub mod describe;
pub mod family;
pub mod growth;
pub mod model;
pub mod problem;
pub mod replay;
mod scratch;
pub mod search;
pub mod steps;

pub use problem::{MAX_PASSES, Scheme, Side, Stage, Turn, smaller};
