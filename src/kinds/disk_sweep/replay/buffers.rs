//! Memory: what each step needs to find there, and how much is held at once.

use super::{
    checklist::{Checklist, KERNEL, edge_read},
    fit::{NEXT_BLOCK_SLOTS, Sizes},
    groups::Grouping,
    halt, log_violation,
};
use crate::{
    base::{
        exact::{Exact, whole},
        format,
    },
    kinds::disk_sweep::{
        problem::Scheme,
        steps::{Action, Side, Step, Sweep},
    },
    sim::{Halt, Log, Mark, Pool, Tick},
};

const SIDES: [Side; 2] = [Side::Upper, Side::Lower];

pub struct Buffers {
    sweep: Sweep,
    sizes: Sizes,
    grouping: Grouping,
    word_bytes: u128,
    words: Pool,
    /// The step that first brought memory to its peak.
    fullest: Option<Step>,
}

impl Buffers {
    pub fn new(scheme: &Scheme, sweep: Sweep, sizes: Sizes, word_bytes: u64, log: &mut Log) -> Self {
        let mut words = Pool::default();
        words.take(sizes.kept);
        let grouping = Grouping { edges: scheme.group_edges };
        let buffers = Self { sweep, sizes, grouping, word_bytes: word_bytes.into(), words, fullest: None };
        buffers.mark(0, log);
        buffers
    }

    pub fn restart(&mut self, sweep: Sweep, sizes: Sizes, slot: Tick, log: &mut Log) {
        self.words.release(self.sizes.kept);
        self.words.take(sizes.kept);
        (self.sweep, self.sizes) = (sweep, sizes);
        self.mark(slot, log);
    }

    /// The slots from a kernel's start until it needs the next block. A stencil too deep for the
    /// timetable has been reported under `depth`, and is not reported again for every kernel.
    pub fn reach(&self) -> Tick {
        self.sizes.reach_slots.max(NEXT_BLOCK_SLOTS)
    }

    /// Checks that a step finds what it needs, and takes the buffers that it opens.
    pub fn start(&mut self, step: &Step, checklist: &Checklist, log: &mut Log) -> Result<(), Halt> {
        let words = match step.action {
            Action::ReadBlock => self.sizes.block_buffer,
            Action::ReadGroup(_) => self.sizes.group_buffer,
            Action::ReadEdge { .. } => self.sizes.edge_buffer,
            Action::Kernel { .. } => self.start_kernel(step, checklist, log)?,
            Action::WriteBlock if checklist.ended(KERNEL, step.line, step.index) => 0,
            Action::WriteBlock => return Err(halt(log, "early-write", step, "comes before its kernel has ended")),
            Action::WriteGroup(side) => self.start_group_write(step, side, checklist, log)?,
        };
        if words > 0 {
            if self.words.held() + words > self.words.peak() {
                self.fullest = Some(*step);
            }
            self.words.take(words);
            self.mark(step.slot, log);
        }
        Ok(())
    }

    /// Returns the words of the output groups that the kernel opens.
    fn start_kernel(&self, step: &Step, checklist: &Checklist, log: &mut Log) -> Result<u128, Halt> {
        let Step { line, index: block, .. } = *step;
        if !checklist.ended(Action::ReadBlock, line, block) {
            return Err(halt(log, "missing-input", step, "starts without its block"));
        }
        if block > 1 && !checklist.started(KERNEL, line, block - 1) {
            return Err(halt(log, "missing-input", step, "starts without the kept edge of the block before"));
        }
        let mut words = 0;
        for side in SIDES {
            let group = self.grouping.group(side, block);
            if let Some(neighbour) = self.sweep.neighbour(line, side)
                && !checklist.ended(
                    edge_read(&self.sweep, side),
                    line,
                    if self.sweep.transposed { block } else { group },
                )
            {
                return Err(halt(log, "missing-input", step, &format!("starts without line {neighbour}'s edge")));
            }
            if !self.reuses_buffer(line, side) && self.grouping.members(side, group, self.sweep.blocks).start == block {
                words += self.sizes.group_buffer;
            }
        }
        Ok(words)
    }

    /// Returns the words of an empty group that has no buffer yet.
    fn start_group_write(&self, step: &Step, side: Side, checklist: &Checklist, log: &mut Log) -> Result<u128, Halt> {
        let Step { line, index: group, .. } = *step;
        let members = self.grouping.members(side, group, self.sweep.blocks);
        if let Some(block) = members.clone().find(|&block| !checklist.ended(KERNEL, line, block)) {
            return Err(halt(log, "early-write", step, &format!("comes before block {block} has its new edge")));
        }
        let reused = self.reuses_buffer(line, side);
        if reused && !checklist.ended(Action::ReadGroup(side), line, group) {
            return Err(halt(log, "early-write", step, "comes before the read whose buffer it reuses"));
        }
        Ok(if members.is_empty() && !reused { self.sizes.group_buffer } else { 0 })
    }

    /// Whether a line's new edges of this side replace those of a group that it read.
    fn reuses_buffer(&self, line: u64, side: Side) -> bool {
        !self.sweep.transposed && self.sweep.neighbour(line, side).is_some()
    }

    pub fn reach_next_block(&self, kernel: &Step, checklist: &Checklist, log: &mut Log) -> Result<(), Halt> {
        if kernel.index < self.sweep.blocks && !checklist.ended(Action::ReadBlock, kernel.line, kernel.index + 1) {
            return Err(halt(log, "missing-input", kernel, "starts, and reaches the next block before that is read"));
        }
        Ok(())
    }

    /// Gives back the buffers that a step was the last to use.
    pub fn end(&mut self, step: &Step, log: &mut Log) {
        let words = match step.action {
            Action::WriteBlock => self.sizes.block_buffer,
            Action::WriteGroup(_) => self.sizes.group_buffer,
            Action::Kernel { .. } if self.sweep.transposed => SIDES
                .iter()
                .filter_map(|&side| self.sweep.neighbour(step.line, side))
                .map(|_| self.sizes.edge_buffer)
                .sum(),
            _ => return,
        };
        self.words.release(words);
        self.mark(step.end(), log);
    }

    /// The most bytes held at once, checked against `limit` under the rule `memory`.
    pub fn peak_bytes(&self, limit: u64, log: &mut Log) -> Exact {
        let peak = self.words.peak() * self.word_bytes;
        if !log.margin("memory", whole(peak), whole(limit), "bytes")
            && let Some(step) = &self.fullest
        {
            let (need, limit) = (format::bytes_needed(peak), format::bytes(limit as f64));
            log_violation(log, "memory", step, || format!("brings the buffers to {need}; the limit is {limit}"));
        }
        whole(peak)
    }

    fn mark(&self, at: Tick, log: &mut Log) {
        log.mark(|| Mark::Level {
            gauge: "memory".into(),
            unit: "bytes",
            at,
            value: self.words.held() * self.word_bytes,
        });
    }
}
