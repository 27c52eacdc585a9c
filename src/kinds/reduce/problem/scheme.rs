//! The decisions, and which of them make sense for a problem.

use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Problem;
use crate::{
    arrays::turn::{self, Stage},
    base::{error::Result, format::plural},
    input::Document,
};

/// It has either `stream` or `passes`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Scheme {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stream: Option<Stream>,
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
