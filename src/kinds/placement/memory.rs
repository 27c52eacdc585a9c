//! The memory that a schedule in the making uses on each machine, over time.

use std::ops::Range;

use super::model::{Model, Time};

/// A search for room covers this many of the latest changes, and two more for each processor. Covering all of them
/// would make a schedule's cost quadratic in the tasks.
const LOOK_BACK: usize = 128;

pub struct MemoryUse {
    limit: u64,
    look_back: usize,
    /// For each machine, the times at which its use changes, each with the use from then on. The last use is 0.
    changes: Vec<Vec<(Time, u64)>>,
}

impl MemoryUse {
    pub fn new(model: &Model) -> Self {
        match model.memory_limit {
            Some(limit) => Self {
                limit,
                look_back: LOOK_BACK + 2 * model.widest_machine(),
                changes: vec![vec![(0, 0)]; model.machines()],
            },
            None => Self { limit: 0, look_back: 0, changes: Vec::new() },
        }
    }

    /// The earliest start, from `ready` on, at which a machine has `bytes` to spare for this long.
    pub fn fit(&self, machine: usize, ready: Time, length: Time, bytes: u64) -> Time {
        if bytes == 0 {
            return ready;
        }
        let changes = &self.changes[machine];
        let changes = &changes[changes.len().saturating_sub(self.look_back)..];
        let mut start = ready.max(changes[0].0);
        let current = changes.partition_point(|&(at, _)| at <= start) - 1;
        for (&(from, used), &(until, _)) in changes[current..].iter().zip(&changes[current + 1..]) {
            if from >= start + length {
                break;
            }
            if used + bytes > self.limit {
                start = until;
            }
        }
        start
    }

    /// Takes `bytes` for a time that [`Self::fit`] found.
    pub fn reserve(&mut self, machine: usize, span: Range<Time>, bytes: u64) {
        if bytes == 0 {
            return;
        }
        let changes = &mut self.changes[machine];
        let [first, last] = [span.start, span.end].map(|time| {
            let index = changes.partition_point(|&(at, _)| at < time);
            if changes.get(index).is_none_or(|&(at, _)| at != time) {
                changes.insert(index, (time, changes[index - 1].1));
            }
            index
        });
        changes[first..last].iter_mut().for_each(|(_, used)| *used += bytes);
    }
}
