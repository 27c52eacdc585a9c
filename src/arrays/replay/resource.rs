//! A part of the machine that serves earlier steps first, and later ones in the gaps that those leave.

use std::{collections::VecDeque, ops::Range};

use crate::sim::Tick;

/// How many gaps are kept for later steps. The oldest is then closed, so that memory does not grow with the job.
const MOST_GAPS: usize = 1024;

#[derive(Default)]
pub struct Resource {
    /// In order, with a gap between each two.
    busy: VecDeque<Range<Tick>>,
}

impl Resource {
    /// Gives a step the first `time` that is free from `ready` on, and returns its first moment and its last.
    /// `served` gets each unbroken stretch of it.
    pub fn serve(&mut self, ready: Tick, time: Tick, mut served: impl FnMut(Range<Tick>)) -> Range<Tick> {
        let first = self.busy.partition_point(|busy| busy.end < ready);
        let (mut now, mut left, mut start) = (ready, time, None);
        let mut joined_from = ready;
        loop {
            let next = self.busy.get(first).cloned();
            let gap = next.as_ref().map_or(left, |busy| busy.start.saturating_sub(now).min(left));
            if gap > 0 {
                start.get_or_insert(now);
                served(now..now.saturating_add(gap));
                (now, left) = (now.saturating_add(gap), left - gap);
            }
            let end = now;
            if let Some(busy) = next.filter(|busy| busy.start <= now) {
                self.busy.remove(first);
                (joined_from, now) = (joined_from.min(busy.start), busy.end);
            }
            if left == 0 {
                self.keep(first, joined_from..now);
                return start.unwrap_or(ready)..end;
            }
        }
    }

    fn keep(&mut self, index: usize, busy: Range<Tick>) {
        self.busy.insert(index, busy);
        if self.busy.len() > MOST_GAPS + 1 {
            self.busy[1].start = self.busy[0].start;
            self.busy.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_gets_the_first_free_ticks() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let (mut resource, mut is_taken) = (Resource::default(), [false; 400]);
            for _ in 0..30 {
                let (ready, time) = (random.u128(..150), random.u128(1..8));
                let expected: Vec<Tick> =
                    (ready..).filter(|&tick| !is_taken[tick as usize]).take(time as usize).collect();
                let mut ticks = Vec::new();
                let during = resource.serve(ready, time, |stretch| ticks.extend(stretch));
                assert_eq!((&ticks, during), (&expected, expected[0]..expected[expected.len() - 1] + 1));
                ticks.iter().for_each(|&tick| is_taken[tick as usize] = true);
            }
        }
    }

    #[test]
    fn only_the_latest_gaps_are_kept() {
        let mut resource = Resource::default();
        for step in 0..5000 {
            resource.serve(2 * step, 1, drop);
        }
        assert_eq!(resource.busy.len(), MOST_GAPS + 1);
        assert_eq!(resource.serve(0, 1, drop).start, 2 * (4999 - MOST_GAPS as Tick) + 1);
    }
}
