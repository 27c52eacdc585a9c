//! The decisions, and which of them make sense for a problem.

use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Problem;
use crate::{
    arrays::{
        Layout,
        turn::{self, Stage},
    },
    base::{error::Result, format::plural},
    input::Document,
};

/// It has either `stream` or `passes`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Scheme {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stream: Option<Stream>,
    /// For a job, which could otherwise have no more parts than the output has chunks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<Split>,
    /// A corner turn, whose last pass reduces its blocks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passes: Vec<Stage>,
    /// Of a pyramid, how many levels that last pass writes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub levels: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub later: Vec<LaterPass>,
}

/// A pass that writes further levels of a pyramid. The pass before has left the first of them in scratch.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct LaterPass {
    pub block: Vec<u64>,
    pub buffers: u64,
    pub levels: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Stream {
    /// The box of the output that has accumulators.
    pub tile: Vec<u64>,
    /// The box of the input that is read at a time.
    pub slab: Vec<u64>,
    /// 1, or 2 to overlap the disk with the processor.
    pub buffers: u64,
}

/// Cuts an axis of the input into stretches. A stream adds each to accumulators of its own, and then merges those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Split {
    pub axis: usize,
    pub length: u64,
}

impl Split {
    pub fn count(self, problem: &Problem) -> u64 {
        problem.binning().0[self.axis].extent.div_ceil(self.length).max(1)
    }

    /// The last may reach past the axis.
    pub fn stretch(self, index: u64) -> Range<u64> {
        index * self.length..(index + 1).saturating_mul(self.length)
    }

    /// The accumulators of all the results, for each stretch.
    pub fn scratch(self, problem: &Problem) -> Layout {
        let accumulator = problem.accumulator_bytes().expect("only such a statistic streams");
        Layout::flat([vec![self.count(problem)], problem.shape(1)].concat(), accumulator)
    }

    fn admit(self, problem: &Problem, scheme: &Scheme) -> Result<(), String> {
        if scheme.stream.is_none() || problem.accumulator_bytes().is_none() {
            return Err("only a `stream` can be split".into());
        }
        if self.axis >= problem.rank() || self.length == 0 {
            return Err("`axis` is one of the input's, counted from 0, and `length` is at least 1".into());
        }
        self.scratch(problem).checked().map(drop)
    }
}

impl Scheme {
    pub fn turn(&self) -> turn::Scheme {
        turn::Scheme { passes: self.passes.clone() }
    }

    /// Each later pass, with the levels that it writes.
    pub fn later_passes(&self) -> impl Iterator<Item = (Range<usize>, &LaterPass)> {
        self.later.iter().scan(self.levels.unwrap_or(0), |end, pass| {
            *end += pass.levels;
            Some((*end - pass.levels..*end, pass))
        })
    }

    pub fn admit(&self, problem: &Problem, document: &Document) -> Result<()> {
        self.split
            .map_or(Ok(()), |split| split.admit(problem, self))
            .map_err(|why| document.error("scheme.split", why))?;
        let counts = self.levels.into_iter().chain(self.later.iter().map(|pass| pass.levels)).collect_vec();
        let is_complete = counts.iter().copied().fold(0, usize::saturating_add) == problem.levels();
        if !problem.is_pyramid() && !counts.is_empty() {
            return Err(document.error("scheme", "only a pyramid has `levels` and `later`"));
        } else if problem.is_pyramid() && (self.levels.is_none() || counts.contains(&0) || !is_complete) {
            let why =
                format!("`levels` and those of `later` must each be at least 1, and add up to {}", problem.levels());
            return Err(document.error("scheme", why));
        }
        for (index, pass) in self.later.iter().enumerate() {
            admit_box(problem, document, &format!("scheme.later.{index}.block"), &pass.block)?;
            admit_buffers(document, &format!("scheme.later.{index}.buffers"), pass.buffers)?;
        }
        match &self.stream {
            Some(_) if !self.passes.is_empty() => Err(document.error("scheme", "give `stream` or `passes`, not both")),
            Some(_) if problem.accumulator_bytes().is_none() => {
                Err(document.error("scheme.stream", "this problem needs whole windows in memory: give `passes`"))
            }
            Some(Stream { tile, slab, buffers }) => {
                admit_box(problem, document, "scheme.stream.tile", tile)?;
                admit_box(problem, document, "scheme.stream.slab", slab)?;
                admit_buffers(document, "scheme.stream.buffers", *buffers)
            }
            None if !problem.can_turn() => Err(document.error("scheme", "there are no values to turn: give `stream`")),
            None => self.turn().admit(&problem.turn(), document),
        }
    }
}

fn admit_box(problem: &Problem, document: &Document, key: &str, sides: &[u64]) -> Result<()> {
    if sides.len() == problem.rank() && !sides.contains(&0) {
        return Ok(());
    }
    Err(document.error(key, format!("give {} of at least 1, like the input", plural(problem.rank() as u64, "side"))))
}

fn admit_buffers(document: &Document, key: &str, buffers: u64) -> Result<()> {
    if (1..=2).contains(&buffers) { Ok(()) } else { Err(document.error(key, "must be 1 or 2")) }
}
