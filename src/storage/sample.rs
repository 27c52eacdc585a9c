//! Reads and compresses a few boxes of an array while a job is planned, to learn what its codecs cost.

use std::time::Duration;

use itertools::{Itertools, izip};

use super::{
    Buffer, Codecs, IoPool, Layout, Region, Stored, View,
    dense::run_shape,
    layout::{cells, volume},
    system::thread_time,
};
use crate::base::error::{Error, Result};

const BOXES: usize = 4;
/// A box that holds one value says nothing of the rest, so further ones are tried, up to this many in all.
const TRIES: usize = 16;
/// Once there is one box, no more are read after chunks of this size have been decoded.
const MOST_DECODED: u64 = 32 << 20;
/// Its multiples spread evenly, and fall in step with no axis.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

/// What some chunks took to decode or to encode.
#[derive(Clone, Copy, Debug, Default)]
pub struct CodecWork {
    pub decoded_bytes: u64,
    pub stored_bytes: u64,
    /// Of one core, without its waiting for the disk or for other programs.
    pub time: Duration,
}

impl std::ops::AddAssign for CodecWork {
    fn add_assign(&mut self, more: Self) {
        self.decoded_bytes += more.decoded_bytes;
        self.stored_bytes += more.stored_bytes;
        self.time += more.time;
    }
}

impl Stored {
    /// Visits the same few boxes each time, spread over the array. Each has up to `elements`, which are not all equal.
    pub fn sample(&self, elements: u64, visit: &mut dyn FnMut(View) -> Result<()>) -> Result<CodecWork> {
        let (layout, mut work) = (&self.layout, CodecWork::default());
        if layout.elements() == 0 {
            return Ok(work);
        }
        let pool = IoPool::on_this_thread(self.source.memory_needs(layout).workspace_buffer)?;
        let reader = self.open()?;
        let mut buffer = Buffer::new(elements * layout.itemsize)?;
        let mut visited = 0;
        for region in boxes(layout, elements) {
            let started = thread_time();
            work.stored_bytes += reader.read(View::new(&mut buffer, &region, layout.itemsize), &pool)?;
            work.time += thread_time() - started;
            work.decoded_bytes += cells(&region, layout.grain()).count() as u64 * layout.grain_bytes();

            let bytes = &mut buffer[..(volume(&region) * layout.itemsize) as usize];
            let (itemsize, length) = (layout.itemsize as usize, bytes.len());
            if bytes[itemsize..] != bytes[..length - itemsize] {
                visit(View::new(bytes, &region, layout.itemsize))?;
                visited += 1;
            }
            if visited == BOXES || (visited > 0 && work.decoded_bytes >= MOST_DECODED) {
                break;
            }
        }
        Ok(work)
    }
}

/// Each box is a part of one chunk, or whole chunks, or a run of a flat file.
fn boxes(layout: &Layout, elements: u64) -> impl Iterator<Item = Region> {
    let sides = box_sides(layout, elements);
    let spacing = izip!(&sides, layout.grain()).map(|(&side, chunk)| side.max(chunk)).collect_vec();
    let counts = izip!(&layout.shape, &spacing).map(|(length, spacing)| length.div_ceil(*spacing)).collect_vec();
    let places: u64 = counts.iter().product();
    let place = move |turn: usize| (((turn as f64 + 0.5) * GOLDEN_RATIO).fract() * places as f64) as u64;
    (0..TRIES).map(place).unique().map(move |mut place| {
        let mut region = layout.whole();
        for axis in (0..region.len()).rev() {
            let start = place % counts[axis] * spacing[axis];
            region[axis] = start..layout.shape[axis].min(start + sides[axis]);
            place /= counts[axis];
        }
        region
    })
}

fn box_sides(layout: &Layout, elements: u64) -> Vec<u64> {
    let Some(chunk) = &layout.chunks else {
        let mut stored = layout.whole();
        if layout.fortran {
            stored.reverse();
        }
        let run = run_shape(&stored, &stored, 1, elements);
        return if layout.fortran { run.into_iter().rev().collect() } else { run };
    };
    let mut sides = izip!(chunk, &layout.shape).map(|(&chunk, &length)| chunk.min(length)).collect_vec();
    let volume = |sides: &[u64]| sides.iter().product::<u64>();
    if volume(&sides) > elements {
        while volume(&sides) > elements {
            let longest = sides.iter_mut().rev().max().expect("a box of several elements has an axis");
            *longest = longest.div_ceil(2);
        }
        return sides;
    }
    // Every chunk is a request, so a box takes only a few.
    let mut chunks = (elements / volume(&sides)).min(16);
    for (side, &length) in izip!(&mut sides, &layout.shape).rev() {
        let times = chunks.min(length.div_ceil(*side));
        *side = length.min(*side * times);
        chunks /= times;
    }
    sides
}

impl Codecs {
    /// Encodes some elements as chunks of up to `chunk_bytes`.
    pub fn try_on(&self, elements: &[u8], chunk_bytes: u64) -> Result<CodecWork> {
        let chunk_bytes = chunk_bytes.min(elements.len() as u64);
        let mut workspace = [Buffer::new(self.widest(chunk_bytes))?, Buffer::new(self.widest(chunk_bytes))?];
        // A run touches its pages once for many chunks, so that is not timed.
        workspace.iter_mut().for_each(|buffer| buffer.fill(0));
        let (started, mut stored_bytes) = (thread_time(), 0);
        for chunk in elements.chunks(chunk_bytes as usize) {
            workspace[0][..chunk.len()].copy_from_slice(chunk);
            stored_bytes += self.encode(&mut workspace, chunk.len()).map_err(Error::Stopped)?.len() as u64;
        }
        Ok(CodecWork { decoded_bytes: elements.len() as u64, stored_bytes, time: thread_time() - started })
    }
}
