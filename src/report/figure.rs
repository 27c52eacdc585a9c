//! What a kind gives to be shown: plain data, which the renderers escape and lay out.

use std::ops::Range;

use serde::Serialize;

use crate::sim::Activity;

/// One line of a summary. An empty label continues the line above.
#[derive(Clone, Debug)]
pub struct Line {
    pub label: String,
    pub text: String,
}

impl Line {
    pub fn new(label: impl Into<String>, text: impl Into<String>) -> Self {
        Self { label: label.into(), text: text.into() }
    }
}

/// Lines of a program, which are shown as they are.
#[derive(Clone, Debug)]
pub struct Code {
    /// In lower case, this is its key in the JSON result.
    pub language: &'static str,
    pub text: String,
}

/// Rows with the same keys, which end in their unit where they have one.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Table {
    /// The table's key in the JSON result.
    #[serde(skip)]
    pub key: &'static str,
    pub rows: Vec<serde_json::Map<String, serde_json::Value>>,
}

#[derive(Clone, Debug)]
pub struct Figure {
    pub title: String,
    pub plot: Plot,
}

#[derive(Clone, Debug)]
pub enum Plot {
    /// A track seen from above: `slots` equal slots, then a dead share of the circle.
    Ring { slots: u64, dead: f64, used: Vec<RingSlot> },
    /// Named amounts side by side. The unit `share` shows them in percent.
    Bars { unit: &'static str, bars: Vec<(String, f64)> },
    /// Rows of columns on one scale: how many of `unit` each numbered `holder` has, against a limit.
    Loads { holder: &'static str, unit: &'static str, limit: u64, rows: Vec<(String, Vec<u64>)> },
    /// Named series of points on shared axes.
    Curves { x: Scale, y: Scale, series: Vec<(String, Vec<(f64, f64)>)> },
    /// Processors against time.
    Matrix(Matrix),
    /// Rectangles side by side, each cut into blocks.
    Grids(Vec<Grid>),
    /// The same, where the blocks are as even as can be.
    Splits(Vec<Split>),
}

/// Blocks that take some of the `rows` for a time, in seconds.
#[derive(Clone, Debug)]
pub struct Matrix {
    pub rows: u64,
    pub during: Range<f64>,
    /// What a block does while it is not working.
    pub overhead: &'static str,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub label: String,
    /// The blocks of a group share a colour.
    pub group: String,
    pub rows: Range<u64>,
    pub during: Range<f64>,
    pub working: Range<f64>,
}

#[derive(Clone, Debug)]
pub struct RingSlot {
    pub slot: u64,
    pub activity: Activity,
    pub label: String,
}

#[derive(Clone, Debug)]
pub struct Scale {
    pub label: String,
    /// `bytes`, `seconds`, another plural noun, or empty.
    pub unit: &'static str,
    pub logarithmic: bool,
}

/// Two axes of an array or a domain, as `[rows, columns]`. The last block of an axis may be short.
#[derive(Clone, Debug)]
pub struct Grid {
    pub label: String,
    pub shape: [u64; 2],
    pub block: [u64; 2],
}

/// Two axes of a domain, as `[rows, columns]`, each cut into a number of blocks that differ by a point at most.
#[derive(Clone, Debug)]
pub struct Split {
    pub label: String,
    pub shape: [u64; 2],
    pub blocks: [u64; 2],
}
