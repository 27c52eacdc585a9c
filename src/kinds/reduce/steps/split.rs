//! The steps of a stream that is split: each stretch of one axis gets accumulators of its own, which are then merged.

use std::{iter, ops::Range};

use itertools::Itertools;

use super::{Plan, Steps, Stretches, Task, slabs, whole};
use crate::{
    arrays::{
        Region,
        steps::{Part, Pass, Step, Store},
        tiles,
    },
    kinds::reduce::problem::{Split, Stream},
};

const SUMS: Store = Store::Scratch(0);

impl Plan<'_> {
    pub(super) fn split_stream(&self, stream: Stream, split: Split, part: Option<&Part>) -> Steps<'_> {
        match part {
            Some(Part { stage: 0, region }) => self.add_stretches(stream, split, region.clone()),
            Some(Part { region, .. }) => self.merge(&stream, split, region.clone()),
            None => {
                let merging = self.merge(&stream, split, whole(&self.problem.shape(1)));
                Box::new(self.add_stretches(stream, split, split.scratch(self.problem).whole()).chain(merging))
            }
        }
    }

    fn sums_bytes(&self, stream: &Stream) -> u64 {
        let accumulator = self.problem.accumulator_bytes().expect("only such a statistic streams");
        self.problem.volume(1, &stream.tile).saturating_mul(accumulator)
    }

    /// `region` is of the scratch file. The buffers are the slabs and the accumulators.
    fn add_stretches(&self, stream: Stream, split: Split, region: Region) -> Steps<'_> {
        let (problem, count) = (self.problem, stream.buffers as usize);
        let buffers = [self.bytes(0, &problem.largest_slab(&stream)), self.sums_bytes(&stream)];
        let buffers = buffers.into_iter().flat_map(|bytes| iter::repeat_n(bytes, count)).collect();
        let pass = Pass { buffers, private: 0, overlapped: count > 1 };

        let mut stretches = Stretches::default();
        let each_tile = tiles(region, [&[1], &stream.tile[..]].concat()).zip((count..2 * count).cycle());
        let steps = each_tile.flat_map(move |(region, sums)| {
            let (own, tile) = (split.stretch(region[0].start), region[1..].to_vec());
            let mut stretches = stretches.of(problem, &tile);
            let within = stretches[split.axis].iter().map(|range| range.start.max(own.start)..range.end.min(own.end));
            stretches[split.axis] = within.filter(|range| !range.is_empty()).collect();
            let clear = Step::Compute { task: Task::Clear { tile: tile.clone() }, buffers: vec![sums] };
            let adds = slabs(problem, &stream, stretches, tile, sums);
            iter::once(clear).chain(adds).chain([Step::Write { buffer: sums, to: SUMS, region }])
        });
        Box::new(iter::once(Step::Pass(pass)).chain(super::in_turn(steps, count)))
    }

    /// `region` is of the results. The buffers are a stretch's accumulators, those of all, and the results.
    fn merge(&self, stream: &Stream, split: Split, region: Region) -> Steps<'_> {
        let buffers = vec![self.sums_bytes(stream), self.sums_bytes(stream), self.bytes(1, &stream.tile)];
        let stretches = split.count(self.problem);
        let steps = tiles(region, stream.tile.clone()).flat_map(move |tile| {
            let clear = Step::Compute { task: Task::Clear { tile: tile.clone() }, buffers: vec![1] };
            let finish = Step::Compute { task: Task::Finish { tile: tile.clone() }, buffers: vec![1, 2] };
            let save = self.save(2, &tile);
            let merges = (0..stretches).flat_map(move |index| {
                let region = iter::once(Range { start: index, end: index + 1 }).chain(tile.clone()).collect_vec();
                let merge = Step::Compute { task: Task::Merge { tile: tile.clone() }, buffers: vec![0, 1] };
                [Step::Read { from: SUMS, region, buffer: 0 }, merge]
            });
            iter::once(clear).chain(merges).chain([finish, save])
        });
        Box::new(iter::once(Step::Pass(Pass { buffers, private: 0, overlapped: false })).chain(steps))
    }
}
