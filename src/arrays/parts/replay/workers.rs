//! The time of one stage: each part, in order, goes to the worker that is free first.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::{
    arrays::{SharedStorage, per_second},
    base::exact::{PICOS_PER_SECOND, whole},
    sim::{Activity, Log, Mark, PassCount, Tick},
};

/// What a part takes besides its steps: to open its files, to sync them, and to write its receipt.
pub const PART_PICOS: Tick = PICOS_PER_SECOND / 100;
/// A picture shows no more workers than this.
const LANES: usize = 64;

/// The stage begins at `start`, which only places it in the picture.
pub fn stage_time(
    parts: &[PassCount],
    workers: u64,
    shared: Option<&SharedStorage>,
    start: Tick,
    log: &mut Log,
) -> Tick {
    let mut free: BinaryHeap<_> = (0..parts.len().min(workers as usize)).map(|worker| Reverse((0, worker))).collect();
    let mut last_end: Tick = 0;
    for (index, part) in parts.iter().enumerate() {
        let Reverse((begin, worker)): Reverse<(Tick, usize)> = free.pop().expect("there is a worker");
        let end = begin.saturating_add(part.time).saturating_add(PART_PICOS);
        free.push(Reverse((end, worker)));
        last_end = last_end.max(end);
        if worker < LANES {
            log.mark(|| Mark::Span {
                lane: format!("worker {worker}"),
                activity: Activity::Compute,
                label: format!("part {index}"),
                during: start.saturating_add(begin)..start.saturating_add(end),
            });
        }
    }
    let Some(SharedStorage { read, write }) = shared else { return last_end };
    let all: PassCount = parts.iter().copied().sum();
    let moving = |bytes: u128, rate| {
        let picos = whole(bytes) * whole(PICOS_PER_SECOND) / whole(per_second(rate));
        picos.ceil().to_integer().try_into().unwrap_or(Tick::MAX)
    };
    last_end.max(moving(all.stored_bytes_read, read).saturating_add(moving(all.stored_bytes_written, write)))
}
