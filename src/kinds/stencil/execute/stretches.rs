//! Shares a tile of one strip among the cores, by cutting each advance of the front into stretches.
//!
//! The first stretch goes on from where the last advance ended. Each of the others starts afresh in a copy of the
//! strip's memory, two halos early, and the last of them is the one that the next advance goes on from.

use std::ops::Range;

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::{super::stage::Real, slabs::Slabs, strip::Strip};
use crate::base::error::Result;

/// Fewer points than this are not worth handing to another thread.
const LEAST_POINTS: usize = 4096;

pub struct Copies<'a, T> {
    pub memories: Vec<&'a mut [T]>,
    /// The one that holds the strip's rings.
    pub latest: &'a mut usize,
}

impl<T: Real> Copies<'_, T> {
    pub fn advance(mut self, strip: &mut Strip, fronts: &Range<i64>, mut slabs: Slabs<T>) -> Result<()> {
        let pipeline = slabs.pipeline;
        let (stream, length) = (pipeline.grid.stream, fronts.end - fronts.start);
        // With a stretch longer than this, the next one needs no plane that an earlier advance was fed.
        let lead = 2 * pipeline.halo[stream];
        let least = (lead + 1).max((LEAST_POINTS / pipeline.grid.plane()) as i64);
        let count = (length / least).clamp(1, self.memories.len().min(rayon::current_num_threads()) as i64);
        let cuts = (1..count).map(|index| fronts.start + length / count * index).collect_vec();

        self.memories.rotate_left(*self.latest);
        *self.latest = (*self.latest + cuts.len()) % self.memories.len();
        let mut restarted = izip!(&cuts, &mut self.memories[1..])
            .map(|(&cut, memory)| strip.restarted(pipeline, cut, memory))
            .collect_vec();
        let starts = std::iter::once(fronts.start).chain(cuts.iter().map(|cut| cut - lead));
        let ends = cuts.iter().copied().chain([fronts.end]);
        let mut parts = Vec::new();
        for &cut in &cuts {
            let sinks = slabs.sinks.iter_mut().map(|view| view.split_off_front(stream, cut as u64)).collect();
            parts.push(Slabs { sinks, ..slabs });
        }
        parts.push(slabs);

        let strips = std::iter::once(&mut *strip).chain(&mut restarted);
        let jobs = izip!(strips, self.memories, starts, ends, parts).collect_vec();
        jobs.into_par_iter().try_for_each(|(strip, memory, start, end, mut slabs)| {
            strip.advance(pipeline, memory, &(start..end), &mut slabs, None)
        })?;
        if let Some(last) = restarted.pop() {
            *strip = last;
        }
        Ok(())
    }
}
