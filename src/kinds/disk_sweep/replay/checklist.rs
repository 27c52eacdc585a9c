//! Which steps of the sweep under way have started, and which have ended.

use super::{halt, table};
use crate::{
    kinds::disk_sweep::steps::{Action, Side, Step, Sweep},
    sim::{Halt, Log},
};

/// Stands for any kernel, however long.
pub const KERNEL: Action = Action::Kernel { slots: 0 };

/// One bit for each action on a block, and on the groups of the same number.
#[derive(Clone, Copy, Default)]
struct Done {
    started: u8,
    ended: u8,
}

fn bit(action: Action) -> u8 {
    match action {
        Action::ReadBlock => 1,
        Action::Kernel { .. } => 2,
        Action::WriteBlock => 4,
        Action::WriteGroup(side) => 8 << side as u8,
        Action::ReadGroup(side) | Action::ReadEdge { side, .. } => 32 << side as u8,
    }
}

/// How many steps a sweep must take.
pub fn steps_due(sweep: &Sweep) -> u128 {
    let [lines, blocks, groups] = [sweep.lines, sweep.blocks, sweep.groups].map(u128::from);
    let reads_a_side = if sweep.transposed { blocks } else { groups };
    lines * (3 * blocks + 2 * groups) + 2 * (lines - 1) * reads_a_side
}

/// The action that reads a line's edges of this side. Its `place` is ignored.
pub fn edge_read(sweep: &Sweep, side: Side) -> Action {
    if sweep.transposed { Action::ReadEdge { side, place: 0 } } else { Action::ReadGroup(side) }
}

pub struct Checklist {
    sweep: Sweep,
    /// A line has no more groups than blocks, so one entry a block is enough.
    done: Vec<Done>,
    steps: u128,
}

impl Checklist {
    pub fn new(sweep: Sweep) -> Result<Self, Halt> {
        Ok(Self { sweep, done: table(sweep.lines * sweep.blocks)?, steps: 0 })
    }

    pub fn restart(&mut self, sweep: Sweep) {
        self.sweep = sweep;
        self.done.fill(Done::default());
        self.steps = 0;
    }

    pub fn start(&mut self, step: &Step, log: &mut Log) -> Result<(), Halt> {
        if !self.is_due(step.action, step.line, step.index) {
            return Err(halt(log, "stray-step", step, "is no part of this sweep"));
        }
        if self.started(step.action, step.line, step.index) {
            return Err(halt(log, "stray-step", step, "comes a second time"));
        }
        let entry = self.entry(step.line, step.index);
        self.done[entry].started |= bit(step.action);
        self.steps += 1;
        Ok(())
    }

    pub fn end(&mut self, step: &Step) {
        let entry = self.entry(step.line, step.index);
        self.done[entry].ended |= bit(step.action);
    }

    pub fn started(&self, action: Action, line: u64, index: u64) -> bool {
        self.done[self.entry(line, index)].started & bit(action) != 0
    }

    pub fn ended(&self, action: Action, line: u64, index: u64) -> bool {
        self.done[self.entry(line, index)].ended & bit(action) != 0
    }

    /// Stray and repeated steps were refused, so counting the steps is enough.
    pub fn is_complete(&self, sweep: usize, log: &mut Log) -> bool {
        let missing = steps_due(&self.sweep) - self.steps;
        if missing > 0
            && let Some((line, index, action)) = self.first_missing()
        {
            let step = Step { slot: 0, action, sweep, line, index };
            log.violation("incomplete", None, || {
                format!("sweep {} lacks {missing} of its steps, first {step}", sweep + 1)
            });
        }
        missing == 0
    }

    fn first_missing(&self) -> Option<(u64, u64, Action)> {
        let of_edges = [Side::Upper, Side::Lower].map(|side| [edge_read(&self.sweep, side), Action::WriteGroup(side)]);
        let actions = [Action::ReadBlock, KERNEL, Action::WriteBlock].into_iter().chain(of_edges.into_iter().flatten());
        itertools::iproduct!(1..=self.sweep.lines, 1..=self.sweep.blocks, actions)
            .find(|&(line, index, action)| self.is_due(action, line, index) && !self.started(action, line, index))
    }

    fn is_due(&self, action: Action, line: u64, index: u64) -> bool {
        let sweep = &self.sweep;
        let (wanted, count) = match action {
            Action::ReadBlock | Action::Kernel { .. } | Action::WriteBlock => (true, sweep.blocks),
            Action::WriteGroup(_) => (true, sweep.groups),
            Action::ReadGroup(side) => (!sweep.transposed && sweep.neighbour(line, side).is_some(), sweep.groups),
            Action::ReadEdge { side, .. } => (sweep.transposed && sweep.neighbour(line, side).is_some(), sweep.blocks),
        };
        wanted && (1..=sweep.lines).contains(&line) && (1..=count).contains(&index)
    }

    fn entry(&self, line: u64, index: u64) -> usize {
        ((line - 1) * self.sweep.blocks + index - 1) as usize
    }
}
