//! The solver's formulas for the disk and the codecs, in closed form: they never walk the chunks.

use std::{
    iter::Sum,
    ops::{Add, Mul, Range},
};

use super::{ArrayJob, Layout, OBJECTIVE, per_second, steps::Store};
use crate::{
    base::{
        exact::{PICOS_PER_SECOND, Picos, seconds, whole},
        format,
        metrics::Claim,
    },
    engine::Reason,
};

/// The time for an amount at a rate, rounded up.
pub fn picos(amount: u128, per_second: u128) -> Picos {
    match amount.checked_mul(PICOS_PER_SECOND) {
        Some(scaled) => scaled.div_ceil(per_second),
        None => (whole(amount) * whole(PICOS_PER_SECOND) / whole(per_second))
            .ceil()
            .to_integer()
            .try_into()
            .unwrap_or(Picos::MAX),
    }
}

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

/// What some transfers ask of the disk and the codecs. Sums and multiples saturate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub bytes_read: u128,
    pub bytes_written: u128,
    pub requests: u128,
    pub files: u128,
    /// Of the bytes read and of those written, the ones to which `compression_ratio` applies.
    shrunk: [u128; 2],
    /// Likewise, the ones that pass through a codec.
    coded: [u128; 2],
    /// The bytes written that were converted from another type.
    converted: u128,
}

impl Traffic {
    fn combine(self, other: Self, by: impl Fn(u128, u128) -> u128) -> Self {
        Self {
            bytes_read: by(self.bytes_read, other.bytes_read),
            bytes_written: by(self.bytes_written, other.bytes_written),
            requests: by(self.requests, other.requests),
            files: by(self.files, other.files),
            shrunk: [0, 1].map(|way| by(self.shrunk[way], other.shrunk[way])),
            coded: [0, 1].map(|way| by(self.coded[way], other.coded[way])),
            converted: by(self.converted, other.converted),
        }
    }
}

impl Add for Traffic {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u128::saturating_add)
    }
}

impl Mul<u128> for Traffic {
    type Output = Self;

    fn mul(self, times: u128) -> Self {
        self.combine(self, |amount, _| amount.saturating_mul(times))
    }
}

impl Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}

/// A job's figures as integers. Each pair is for reading, then for writing.
pub struct Costs<'a> {
    job: &'a ArrayJob,
    request: Picos,
    file: Picos,
    bandwidth: [u128; 2],
    shrunk_bandwidth: [u128; 2],
    codec_rate: [u128; 2],
    conversion_rate: u128,
}

impl<'a> Costs<'a> {
    pub fn new(job: &'a ArrayJob) -> Self {
        let (disk, core) = (&job.machine.disk, &job.machine.core);
        Self {
            job,
            request: disk.request.picos(),
            file: disk.file.picos(),
            bandwidth: [&disk.read, &disk.write].map(per_second),
            shrunk_bandwidth: [&disk.read, &disk.write].map(|rate| job.shrunk_rate(rate)),
            codec_rate: [&core.decode, &core.encode].map(|rate| job.codec_rate(rate)),
            conversion_rate: job.conversion_rate(),
        }
    }

    /// One read for each box of the product of the axes' cuts.
    pub fn read(&self, store: Store, layout: &Layout, cuts: &[Cuts]) -> Traffic {
        let count = if layout.chunks.is_some() { chunked } else { flat };
        let (bytes, requests, files) = count(layout, cuts, self.job.request_bytes().into());
        let only_if = |applies: bool| [if applies { bytes } else { 0 }, 0];
        let (shrunk, coded) = (only_if(self.job.is_shrunk(store)), only_if(layout.compressed));
        Traffic { bytes_read: bytes, bytes_written: 0, requests, files, shrunk, coded, converted: 0 }
    }

    /// One write for each box of the product of the axes' cuts.
    pub fn write(&self, store: Store, layout: &Layout, cuts: &[Cuts]) -> Traffic {
        let read = self.read(store, layout, cuts);
        let (shrunk, coded) = ([0, read.shrunk[0]], [0, read.coded[0]]);
        let converted = if layout.converted_itemsize.is_some() { read.bytes_read } else { 0 };
        // Each shard is opened once more, for the checksum of its index.
        let sealed = |shard: &Vec<u64>| product(cuts.iter().zip(shard).map(|(cuts, &side)| cuts.multiples(side)));
        let shards = layout.shards.as_ref().map_or(0, sealed);
        let (requests, files) = (read.requests.saturating_add(shards), read.files.saturating_add(shards));
        Traffic { bytes_read: 0, bytes_written: read.bytes_read, requests, files, shrunk, coded, converted }
    }

    pub fn disk(&self, traffic: &Traffic) -> Picos {
        let bytes = [traffic.bytes_read, traffic.bytes_written];
        let plain = [0, 1].map(|way| picos(bytes[way] - traffic.shrunk[way], self.bandwidth[way]));
        let shrunk = [0, 1].map(|way| picos(traffic.shrunk[way], self.shrunk_bandwidth[way]));
        let fixed = [traffic.requests.saturating_mul(self.request), traffic.files.saturating_mul(self.file)];
        [plain, shrunk, fixed].into_iter().flatten().fold(0, u128::saturating_add)
    }

    pub fn codecs(&self, traffic: &Traffic) -> Picos {
        let [decoding, encoding] = [0, 1].map(|way| picos(traffic.coded[way], self.codec_rate[way]));
        decoding.saturating_add(encoding).saturating_add(picos(traffic.converted, self.conversion_rate))
    }

    /// The time of a pass whose kernel takes `work`.
    pub fn pass(&self, traffic: &Traffic, work: Picos, overlapped: bool) -> Picos {
        let (disk, processor) = (self.disk(traffic), work.saturating_add(self.codecs(traffic)));
        if overlapped { disk.max(processor) } else { disk.saturating_add(processor) }
    }

    /// The disk's time to read each input once and to write the output once.
    pub fn floor(&self) -> Picos {
        let all = |layout: &Layout| layout.whole().into_iter().map(Cuts::one).collect::<Vec<_>>();
        let inputs = self.job.inputs.iter().enumerate();
        let reads = inputs.map(|(index, input)| self.read(Store::Input(index), &input.layout, &all(&input.layout)));
        let writes = self.job.output.arrays().iter().map(|output| self.write(Store::Output, output, &all(output)));
        self.disk(&reads.chain(writes).sum())
    }
}

fn product(factors: impl Iterator<Item = u128>) -> u128 {
    factors.fold(1, u128::saturating_mul)
}

/// Bytes, requests and files.
fn chunked(layout: &Layout, cuts: &[Cuts], request_bytes: u128) -> (u128, u128, u128) {
    let chunks = product(cuts.iter().zip(layout.chunks.iter().flatten()).map(|(cuts, &chunk)| cuts.chunks(chunk)));
    let size = u128::from(layout.grain_bytes() / layout.itemsize * layout.disk_itemsize());
    (chunks.saturating_mul(size), chunks.saturating_mul(size.div_ceil(request_bytes)), chunks)
}

/// Bytes, requests and files. A box's runs end on the fastest axis that it does not cover whole.
fn flat(layout: &Layout, cuts: &[Cuts], request_bytes: u128) -> (u128, u128, u128) {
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
    (bytes, requests.saturating_add(covering.saturating_mul(step.div_ceil(request_bytes))), 0)
}

/// A whole scheme, added up over its passes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub time: Picos,
    pub traffic: Traffic,
    pub passes: u64,
    /// The footprints of the buffers, and the kernel's own memory, in the pass that has the most.
    pub buffer_bytes: u128,
    pub scratch_bytes: u128,
}

impl Totals {
    pub fn claim(&self, job: &ArrayJob) -> Claim {
        Claim::default()
            .exactly(OBJECTIVE.metric, seconds(self.time))
            .exactly("peak_memory_bytes", whole(self.buffer_bytes) + whole(job.reserve()))
            .exactly("bytes_read", whole(self.traffic.bytes_read))
            .exactly("bytes_written", whole(self.traffic.bytes_written))
            .exactly("requests", whole(self.traffic.requests))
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
