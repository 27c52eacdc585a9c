//! The solver's formulas for the disk and the codecs, in closed form: they never walk the chunks.

use std::ops::Range;

pub use super::timing::{Load, Parts, Rounds, Traffic, prices::picos};
use super::{
    ArrayJob, Layout, OBJECTIVE,
    steps::Store,
    timing::{Flow, Moved, Prices, Way},
};
use crate::{
    base::{
        exact::{Picos, seconds, whole},
        format,
        metrics::Claim,
    },
    engine::Reason,
};

/// The intervals into which transfers cut one axis. They may overlap, and must lie within it.
#[derive(Clone, Debug, Default)]
pub struct Cuts(Vec<Series>);

/// `count` intervals of one length, each `stride` after the one before.
#[derive(Clone, Copy, Debug)]
struct Series {
    start: u128,
    length: u128,
    stride: u128,
    count: u128,
}

impl Cuts {
    pub fn tiles(extent: u64, tile: u64) -> Self {
        let (count, rest) = (extent / tile, extent % tile);
        Self::default().and(0, tile, tile, count).and(extent - rest, rest, 0, 1)
    }

    /// The cuts of each axis, where boxes of one size tile an array.
    pub fn grid(shape: &[u64], tile: &[u64]) -> Vec<Self> {
        shape.iter().zip(tile).map(|(&extent, &side)| Self::tiles(extent, side)).collect()
    }

    pub fn one(range: Range<u64>) -> Self {
        Self::default().and(range.start, range.end - range.start, 0, 1)
    }

    pub fn and(mut self, start: u64, length: u64, stride: u64, count: u64) -> Self {
        if length > 0 && count > 0 {
            self.0.push(Series {
                start: start.into(),
                length: length.into(),
                stride: stride.into(),
                count: count.into(),
            });
        }
        self
    }

    fn sum(&self, each: impl Fn(&Series) -> u128) -> u128 {
        self.0.iter().map(each).fold(0, u128::saturating_add)
    }

    fn elements(&self) -> u128 {
        self.sum(|series| series.count * series.length)
    }

    /// The multiples of `side` that each interval holds, added up.
    fn multiples(&self, side: u64) -> u128 {
        self.sum(|&Series { start, length, stride, count }| {
            let below = |end| floor_sum(count, side.into(), stride, end + u128::from(side) - 1);
            below(start + length) - below(start)
        })
    }

    /// The chunks that each interval touches, added up.
    fn chunks(&self, chunk: u64) -> u128 {
        self.sum(|&Series { start, length, stride, count }| {
            let indices = |first| floor_sum(count, chunk.into(), stride, first);
            indices(start + length - 1) - indices(start) + count
        })
    }
}

/// The sum of ⌊(`slope` i + `offset`) / `divisor`⌋ for i below `count`, by Euclid's steps.
fn floor_sum(count: u128, divisor: u128, slope: u128, offset: u128) -> u128 {
    if count == 0 {
        return 0;
    }
    let whole_parts = slope / divisor * (count * (count - 1) / 2) + offset / divisor * count;
    let (slope, offset) = (slope % divisor, offset % divisor);
    let top = slope * count + offset;
    whole_parts + floor_sum(top / divisor, slope, divisor, top % divisor)
}

/// What a job's transfers come to, and their prices.
pub struct Costs<'a> {
    job: &'a ArrayJob,
    pub prices: Prices,
}

impl<'a> Costs<'a> {
    pub fn new(job: &'a ArrayJob) -> Self {
        Self { job, prices: Prices::new(job) }
    }

    /// One read for each box of the product of the axes' cuts.
    pub fn read(&self, store: Store, layout: &Layout, cuts: &[Cuts]) -> Traffic {
        self.traffic(Way::Read, store, layout, self.moved(layout, cuts))
    }

    /// One write for each box of the product of the axes' cuts.
    pub fn write(&self, store: Store, layout: &Layout, cuts: &[Cuts]) -> Traffic {
        let mut moved = self.moved(layout, cuts);
        // Each shard is opened once more, for the checksum of its index.
        let sealed = |shard: &Vec<u64>| product(cuts.iter().zip(shard).map(|(cuts, &side)| cuts.multiples(side)));
        let shards = layout.shards.as_ref().map_or(0, sealed);
        (moved.requests, moved.files) = (moved.requests.saturating_add(shards), moved.files.saturating_add(shards));
        self.traffic(Way::Write, store, layout, moved)
    }

    /// Plain bytes of a flat file, in a number of requests that the caller has worked out.
    pub fn flat(&self, way: Way, store: Store, bytes: u128, requests: u128) -> Traffic {
        let moved = Moved { bytes, requests, files: 0, pieces: requests };
        self.traffic(way, store, &Layout::flat(Vec::new(), 1), moved)
    }

    fn moved(&self, layout: &Layout, cuts: &[Cuts]) -> Moved {
        let count = if layout.chunks.is_some() { chunked } else { flat };
        count(layout, cuts, self.job.request_bytes().into())
    }

    fn traffic(&self, way: Way, store: Store, layout: &Layout, moved: Moved) -> Traffic {
        Traffic::one_way(way, Flow::of(self.job, store, layout, moved))
    }

    /// A pass by itself.
    pub fn one_pass(&self, load: &Load, rounds: &Rounds) -> Totals {
        let time = self.prices.pass(load, rounds);
        Totals { time, traffic: load.traffic, passes: 1, buffer_bytes: load.memory, scratch_bytes: 0 }
    }

    /// A whole run whose passes take this long.
    pub fn run(&self, passes: Picos) -> Picos {
        passes.saturating_add(self.prices.start).saturating_add(self.prices.sync)
    }

    /// The storage's time to read each input once and to write the output once.
    pub fn floor(&self) -> Picos {
        let all = |layout: &Layout| layout.whole().into_iter().map(Cuts::one).collect::<Vec<_>>();
        let inputs = self.job.inputs.iter().enumerate();
        let reads = inputs.map(|(index, input)| self.read(Store::Input(index), &input.layout, &all(&input.layout)));
        let writes = self.job.output.arrays().iter().map(|output| self.write(Store::Output, output, &all(output)));
        self.prices.storage(&reads.chain(writes).sum())
    }
}

fn product(factors: impl Iterator<Item = u128>) -> u128 {
    factors.fold(1, u128::saturating_mul)
}

fn chunked(layout: &Layout, cuts: &[Cuts], request_bytes: u128) -> Moved {
    let chunks = product(cuts.iter().zip(layout.chunks.iter().flatten()).map(|(cuts, &chunk)| cuts.chunks(chunk)));
    let size = u128::from(layout.grain_bytes() / layout.itemsize * layout.disk_itemsize());
    let requests = chunks.saturating_mul(size.div_ceil(request_bytes));
    Moved { bytes: chunks.saturating_mul(size), requests, files: chunks, pieces: chunks }
}

/// A box's runs end on the fastest axis that it does not cover whole.
fn flat(layout: &Layout, cuts: &[Cuts], request_bytes: u128) -> Moved {
    // Over the axes so far, from the fastest: the bytes of one step along the next, the boxes that
    // cover them all, and the requests of those that do not.
    let (mut step, mut covering, mut requests) = (u128::from(layout.disk_itemsize()), 1u128, 0u128);
    for position in 0..cuts.len() {
        let axis = if layout.fortran { position } else { cuts.len() - 1 - position };
        let (cuts, extent) = (&cuts[axis], u128::from(layout.shape[axis]));
        let ending = cuts.sum(|series| {
            if series.length == extent { 0 } else { series.count * (series.length * step).div_ceil(request_bytes) }
        });
        requests = requests.saturating_mul(cuts.elements()).saturating_add(covering.saturating_mul(ending));
        covering = covering.saturating_mul(cuts.sum(|series| if series.length == extent { series.count } else { 0 }));
        step *= extent;
    }
    let bytes = product(cuts.iter().map(Cuts::elements)).saturating_mul(layout.disk_itemsize().into());
    let requests = requests.saturating_add(covering.saturating_mul(step.div_ceil(request_bytes)));
    Moved { bytes, requests, files: 0, pieces: requests }
}

/// A whole scheme, added up over its passes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Without the run's start and final sync.
    pub time: Picos,
    pub traffic: Traffic,
    pub passes: u64,
    /// The footprints of the buffers, and the kernel's own memory, in the pass that has the most.
    pub buffer_bytes: u128,
    pub scratch_bytes: u128,
}

impl Totals {
    /// These passes, and then those.
    pub fn then(self, next: Self) -> Self {
        Self {
            time: self.time.saturating_add(next.time),
            traffic: self.traffic + next.traffic,
            passes: self.passes + next.passes,
            buffer_bytes: self.buffer_bytes.max(next.buffer_bytes),
            scratch_bytes: self.scratch_bytes + next.scratch_bytes,
        }
    }

    /// The same passes, so many times over.
    pub fn times(self, count: u64) -> Self {
        let (time, traffic) = (self.time.saturating_mul(count.into()), self.traffic * count.into());
        Self { time, traffic, passes: self.passes * count, ..self }
    }

    pub fn claim(&self, job: &ArrayJob) -> Claim {
        Claim::default()
            .exactly(OBJECTIVE.metric, seconds(Costs::new(job).run(self.time)))
            .exactly("peak_memory_bytes", whole(self.buffer_bytes) + whole(job.reserve()))
            .exactly("bytes_read", whole(self.traffic.read.bytes()))
            .exactly("bytes_written", whole(self.traffic.written.bytes()))
            .exactly("requests", whole(self.traffic.requests()))
            .exactly("passes", whole(self.passes))
            .exactly("scratch_bytes", whole(self.scratch_bytes))
    }
}

/// Why nothing fits, with the least cap that would do. `what` is what the least buffers hold.
pub fn too_little_memory(job: &ArrayJob, least_buffer_bytes: u128, what: &str) -> Reason {
    let least = job.least_cap(least_buffer_bytes);
    let [cap, buffers, reserve] =
        [job.memory.into(), least_buffer_bytes, least - least_buffer_bytes].map(|size| format::bytes(size as f64));
    let message = format!(
        "{cap} is too little: the least cap that would do is {}, with {buffers} for {what} and {reserve} in reserve",
        format::bytes_needed(least)
    );
    Reason::new("memory", message).needing(&whole(least), &whole(job.memory))
}
