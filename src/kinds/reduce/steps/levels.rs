//! The steps of a pyramid.

use std::{iter, ops::Range};

use super::{Plan, Steps, Task, whole};
use crate::{
    arrays::{
        Region,
        steps::{Part, Pass, Step, Store},
        tiles,
    },
    kinds::reduce::problem::LaterPass,
};

/// What a pass does with each block of the first of its levels.
struct Ending<'a> {
    plan: &'a Plan<'a>,
    levels: Range<usize>,
    buffers: usize,
    /// The scratch file for the level after them.
    file: usize,
    blocks_done: usize,
}

impl Plan<'_> {
    pub(super) fn pyramid(&self, count: usize, part: Option<&Part>) -> Steps<'_> {
        let mut later = self.scheme.later_passes().zip(self.turn.scratch.len()..);
        if let Some(Part { stage, region }) = part
            && let Some(index) = stage.checked_sub(self.turn.stages.len())
        {
            let ((levels, pass), file) = later.nth(index).expect("the scheme has this stage");
            return Box::new(self.later(levels, pass, file, region.clone()));
        }

        let last = self.turn.stages.last().expect("a pyramid starts with a turn");
        let files = self.turn.scratch.len();
        let mut ending =
            Ending { plan: self, levels: 0..count, buffers: last.buffers as usize, file: files, blocks_done: 0 };
        let first = self.turn_ending_in(part, ending.buffer_sizes(&last.block), move |block, buffer, lanes| {
            ending.steps(block, buffer, lanes)
        });
        if part.is_some() {
            return first;
        }
        let later = later.flat_map(|((levels, pass), file)| {
            let region = whole(&self.problem.shape(levels.start));
            self.later(levels, pass, file, region)
        });
        Box::new(first.chain(later))
    }

    /// A pass whose blocks come from a scratch file.
    fn later(
        &self,
        levels: Range<usize>,
        pass: &LaterPass,
        file: usize,
        region: Region,
    ) -> impl Iterator<Item = Step<Task>> {
        let (first, count) = (levels.start, pass.buffers as usize);
        let mut ending = Ending { plan: self, levels, buffers: count, file: file + 1, blocks_done: 0 };
        let buffers = [vec![self.bytes(first, &pass.block); count], ending.buffer_sizes(&pass.block)].concat();
        let blocks = tiles(region, pass.block.clone()).zip((0..count).cycle());
        let steps = blocks.flat_map(move |(block, buffer)| {
            let read = Step::Read { from: Store::Scratch(file), region: block.clone(), buffer };
            iter::once(read).chain(ending.steps(block, buffer, count))
        });
        iter::once(Step::Pass(Pass { buffers, private: 0, overlapped: count > 1 })).chain(steps)
    }
}

impl Ending<'_> {
    /// The lanes, and then the buffers of each level that is made.
    fn buffer_sizes(&self, block: &[u64]) -> Vec<u64> {
        let made = self.plan.problem.boxes(&self.levels, block).into_iter().skip(1);
        let sizes = made.flat_map(|(level, sides)| iter::repeat_n(self.plan.bytes(level, &sides), self.buffers));
        iter::once(self.plan.problem.lane_bytes()).chain(sizes).collect()
    }

    /// Each level is reduced before it is written, so that the next need not wait for the write.
    fn steps(&mut self, mut block: Region, mut buffer: usize, lanes: usize) -> Vec<Step<Task>> {
        let problem = self.plan.problem;
        let (mut steps, mut free) = (Vec::new(), lanes + 1 + self.blocks_done % self.buffers);
        self.blocks_done += 1;
        for level in self.levels.clone() {
            let region = iter::once(level as u64..level as u64 + 1).chain(block.clone()).collect();
            let save = Step::Write { buffer, to: Store::Output, region };
            let tile = problem.binnings.get(level).map(|binning| binning.bins_of(&block));
            let Some(tile) = tile.filter(|tile| !tile.iter().any(Range::is_empty)) else {
                steps.push(save);
                return steps;
            };
            let task = Task::Reduce { level, block, tile: tile.clone() };
            steps.extend([Step::Compute { task, buffers: vec![buffer, free, lanes] }, save]);
            (block, buffer) = (tile, free);
            free += self.buffers;
        }
        steps.push(Step::Write { buffer, to: Store::Scratch(self.file), region: block });
        steps
    }
}
