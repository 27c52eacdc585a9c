//! What splitting adds to a stream. Only a job's search does that, and a job's time is what its replay counts.

use super::super::problem::{Problem, Split, Stream};
use crate::{
    arrays::{OBJECTIVE, footprint, per_second},
    base::{
        exact::{Exact, ratio, whole},
        metrics::Claim,
    },
};

/// `unsplit` is the claim of the stream alone.
pub fn claim(problem: &Problem, stream: &Stream, split: Split, unsplit: Claim) -> Claim {
    let (stream, scratch, disk) = (problem.normal(stream), split.scratch(problem), &problem.job.machine.disk);
    let room_for = |level, sides: &[u64], itemsize: u64| {
        footprint(u128::from(problem.volume(level, sides)) * u128::from(itemsize))
    };
    let slab = room_for(0, &problem.largest_slab(&stream), problem.itemsize(0));
    let (sums, results) = (room_for(1, &stream.tile, scratch.itemsize), room_for(1, &stream.tile, problem.itemsize(1)));
    let buffers = (u128::from(stream.buffers) * (slab + sums)).max(2 * sums + results);

    let bytes = scratch.bytes();
    let more = |metric, amount: Exact| unsplit.metrics.get(metric).expect("a stream claims it") + amount;
    let moving = ratio(bytes, per_second(&disk.write)) + ratio(bytes, per_second(&disk.read));
    Claim::default()
        .about(OBJECTIVE.metric, more(OBJECTIVE.metric, moving))
        .exactly("peak_memory_bytes", whole(buffers) + whole(problem.job.reserve()))
        .exactly("bytes_written", more("bytes_written", whole(bytes)))
        .exactly("scratch_bytes", whole(bytes))
        .about("bytes_read", more("bytes_read", whole(bytes)))
        .about("requests", more("requests", whole(2 * split.count(problem))))
}
