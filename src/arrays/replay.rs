//! The part of a replay that the array kinds share: it checks each step against the buffers and the
//! arrays, and counts what the step costs. What a buffer holds is for the kind to track.

mod picture;

use std::ops::Range;

use itertools::{Itertools, izip};
use picture::Picture;

use super::{
    ArrayJob, Layout, OBJECTIVE, footprint, per_second,
    steps::{Pass, Step, Store},
};
use crate::{
    base::{
        exact::{PICOS_PER_SECOND, seconds, whole},
        format,
        metrics::Metrics,
    },
    sim::{Halt, Log, PassCount, Tick},
};

/// The things that take time, each of which is counted apart.
#[derive(Clone, Copy)]
enum Meter {
    Read,
    ShrunkRead,
    Written,
    ShrunkWritten,
    Requests,
    Files,
    Decoded,
    Encoded,
    Converted,
    Work,
}

const METERS: usize = Meter::Work as usize + 1;
/// The meters before this one are the disk's, and the rest the processor's.
const FIRST_OF_PROCESSOR: usize = Meter::Decoded as usize;

#[derive(Clone, Copy, Default)]
struct Readings([u128; METERS]);

impl Readings {
    fn add(&mut self, meter: Meter, amount: u128) {
        self.0[meter as usize] = self.0[meter as usize].saturating_add(amount);
    }

    fn absorb(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, more)| *own = own.saturating_add(more));
    }

    fn of(&self, meters: &[Meter]) -> crate::base::exact::Exact {
        meters.iter().map(|&meter| whole(self.0[meter as usize])).sum()
    }
}

/// What one step cost.
#[derive(Clone, Copy, Default)]
pub struct Tally(Readings);

impl Tally {
    pub fn requests(&self) -> u128 {
        self.0.0[Meter::Requests as usize]
    }

    /// Read and written.
    pub fn bytes(&self) -> u128 {
        self.0.0[..Meter::Requests as usize].iter().sum()
    }
}

pub struct Ledger<'a> {
    job: &'a ArrayJob,
    scratch: Vec<Layout>,
    /// For each meter, so many picoseconds for so many units.
    prices: [(Tick, u128); METERS],
    pass: Pass,
    passes: u64,
    /// For each scratch file, the pass that last wrote it and the one that last read it.
    scratch_use: Vec<[Option<u64>; 2]>,
    reread: Vec<usize>,
    this_pass: Readings,
    /// The transfers of this pass that the processor waits for.
    stalls: Readings,
    earlier_passes: Readings,
    time: Tick,
    peak: u128,
    picture: Picture,
}

impl<'a> Ledger<'a> {
    /// `work_per_second` is the whole machine's rate, in the units in which the kind counts its work.
    pub fn new(job: &'a ArrayJob, scratch: &[Layout], work_per_second: u128) -> Self {
        let (disk, core) = (&job.machine.disk, &job.machine.core);
        let rate = |per_second| (PICOS_PER_SECOND, per_second);
        let prices = [
            rate(per_second(&disk.read)),
            rate(job.shrunk_rate(&disk.read)),
            rate(per_second(&disk.write)),
            rate(job.shrunk_rate(&disk.write)),
            (disk.request.picos(), 1),
            (disk.file.picos(), 1),
            rate(job.codec_rate(&core.decode)),
            rate(job.codec_rate(&core.encode)),
            rate(job.conversion_rate()),
            rate(work_per_second),
        ];
        Self {
            job,
            scratch: scratch.to_vec(),
            prices,
            pass: Pass::default(),
            passes: 0,
            scratch_use: vec![[None; 2]; scratch.len()],
            reread: Vec::new(),
            this_pass: Readings::default(),
            stalls: Readings::default(),
            earlier_passes: Readings::default(),
            time: 0,
            peak: job.reserve().into(),
            picture: Picture::default(),
        }
    }

    /// Checks and counts a step. If this succeeds, its buffers exist and its region is within its array.
    pub fn step<T>(&mut self, step: &Step<T>, work: u128, log: &mut Log) -> Result<Tally, Halt> {
        log.event()?;
        let buffers = step.buffers();
        if let Some(missing) = buffers.iter().find(|&&buffer| buffer >= self.pass.buffers.len()) {
            return broken(log, "buffer", format!("a step uses buffer {missing}, which its pass does not have"));
        }
        if buffers.len() > 1 && !buffers.iter().all_unique() {
            return broken(log, "buffer", format!("a computation takes the same buffer twice, among {buffers:?}"));
        }
        let mut cost = Readings::default();
        match step {
            Step::Pass(pass) => {
                self.end_pass(log);
                self.begin_pass(pass, log);
                return Ok(Tally::default());
            }
            Step::Compute { .. } => cost.add(Meter::Work, work),
            Step::Read { from, region, buffer } => cost = self.transfer(*from, region, *buffer, false, log)?,
            Step::Write { buffer, to, region } => cost = self.transfer(*to, region, *buffer, true, log)?,
        }
        self.this_pass.absorb(&cost);
        if log.timeline.is_some() {
            self.picture.draw(step, self.price(&cost), log);
        }
        Ok(Tally(cost))
    }

    /// Changes the rate for the work of this pass, and of those that follow.
    pub fn set_work_rate(&mut self, work_per_second: u128) {
        self.prices[Meter::Work as usize].1 = work_per_second;
    }

    /// Lets a scratch file be read in the pass that writes it. The kind must then check their order itself.
    pub fn allow_rereading(&mut self, scratch: usize) {
        self.reread.push(scratch);
    }

    /// Makes the processor wait for a transfer of this pass, although the pass is overlapped.
    pub fn stall(&mut self, transfer: Tally) {
        self.stalls.absorb(&transfer.0);
    }

    /// Counts work that belongs to no computation.
    pub fn work(&mut self, work: u128) {
        self.this_pass.add(Meter::Work, work);
    }

    pub fn finish(mut self, log: &mut Log) -> Metrics {
        self.end_pass(log);
        let readings = &self.earlier_passes;
        Metrics::default()
            .with(OBJECTIVE.metric, seconds(self.time))
            .with("peak_memory_bytes", whole(self.peak))
            .with("bytes_read", readings.of(&[Meter::Read, Meter::ShrunkRead]))
            .with("bytes_written", readings.of(&[Meter::Written, Meter::ShrunkWritten]))
            .with("requests", readings.of(&[Meter::Requests]))
            .with("passes", whole(self.passes))
            .with("scratch_bytes", self.scratch.iter().map(|layout| whole(layout.bytes())).sum())
    }

    fn begin_pass(&mut self, pass: &Pass, log: &mut Log) {
        let (reserve, cap) = (self.job.reserve(), self.job.memory);
        let buffers: u128 = pass.buffers.iter().map(|&bytes| footprint(bytes.into())).sum();
        let held = buffers + u128::from(pass.private) + u128::from(reserve);
        self.passes += 1;
        self.peak = self.peak.max(held);
        if !log.margin("memory", whole(held), whole(cap), "bytes") {
            log.violation("memory", Some(self.time), || {
                let (held, reserve, cap) =
                    (format::bytes_needed(held), format::bytes(reserve as f64), format::bytes(cap as f64));
                format!("pass {} takes {held}, with {reserve} in reserve, and the cap is {cap}", self.passes)
            });
        }
        self.picture.begin_pass(pass, self.time, held, log);
        self.pass = pass.clone();
    }

    fn end_pass(&mut self, log: &mut Log) {
        let readings = std::mem::take(&mut self.this_pass);
        let [disk, processor] = self.price(&readings);
        let stalls = std::mem::take(&mut self.stalls);
        let processor = processor.saturating_add(self.price(&stalls)[0]);
        let elapsed = if self.pass.overlapped { disk.max(processor) } else { disk.saturating_add(processor) };
        self.time = self.time.saturating_add(elapsed);
        self.earlier_passes.absorb(&readings);
        if let Some(passes) = log.passes.as_mut().filter(|_| self.passes > 0) {
            let stored = |plain: Meter, shrunk: Meter| {
                readings.0[plain as usize].saturating_add(self.job.shrunk_bytes(readings.0[shrunk as usize]))
            };
            passes.push(PassCount {
                time: elapsed,
                stored_bytes_read: stored(Meter::Read, Meter::ShrunkRead),
                stored_bytes_written: stored(Meter::Written, Meter::ShrunkWritten),
            });
        }
        self.picture.end_pass(log);
    }

    /// The disk's time, and the processor's. Each meter is rounded up to a picosecond.
    fn price(&self, readings: &Readings) -> [Tick; 2] {
        let mut times = [0u128; 2];
        for (meter, (amount, (picos, units))) in readings.0.into_iter().zip(self.prices).enumerate() {
            let rest = (amount % units).saturating_mul(picos).div_ceil(units);
            let time = &mut times[usize::from(meter >= FIRST_OF_PROCESSOR)];
            *time = time.saturating_add((amount / units).saturating_mul(picos)).saturating_add(rest);
        }
        times
    }

    fn transfer(
        &mut self,
        store: Store,
        region: &[Range<u64>],
        buffer: usize,
        writing: bool,
        log: &mut Log,
    ) -> Result<Readings, Halt> {
        let what = || format!("a {} of {region:?} in {}", if writing { "write" } else { "read" }, name(store));
        let found = match store {
            Store::Input(index) => self.job.inputs.get(index).map(|input| (&input.layout, region)).filter(|_| !writing),
            Store::Output => self.job.output.locate(region).filter(|_| writing),
            Store::Scratch(index) => self.scratch.get(index).map(|layout| (layout, region)),
        };
        let Some((layout, region)) = found else { return broken(log, "bounds", format!("{} is not possible", what())) };
        let inside = |(range, &length): (&Range<u64>, &u64)| range.start <= range.end && range.end <= length;
        if region.len() != layout.shape.len() || !region.iter().zip(&layout.shape).all(inside) {
            return broken(log, "bounds", format!("{} leaves its shape, {}", what(), format::shape(&layout.shape)));
        }
        let bytes = region.iter().map(|range| range.end - range.start).product::<u64>() * layout.itemsize;
        if bytes > self.pass.buffers[buffer] {
            let size = self.pass.buffers[buffer];
            return broken(log, "buffer", format!("{} takes {bytes} bytes, and buffer {buffer} has {size}", what()));
        }
        if let Store::Scratch(index) = store
            && !self.reread.contains(&index)
        {
            let (uses, now) = (&mut self.scratch_use[index], Some(self.passes));
            uses[usize::from(!writing)] = now;
            if uses[0] == uses[1] || uses[0].is_none() {
                log.violation("scratch-order", None, || format!("{} needs a pass between writing and reading", what()));
            }
        }

        let mut cost = Readings::default();
        if bytes == 0 {
            return Ok(cost);
        }
        let (pieces, piece) = match &layout.chunks {
            Some(chunks) => {
                let cuts = |(range, chunk, &length): (&Range<u64>, &u64, &u64)| {
                    range.start % chunk != 0 || (range.end % chunk != 0 && range.end != length)
                };
                if writing && izip!(region, chunks, &layout.shape).any(cuts) {
                    log.violation("whole-chunks", None, || {
                        format!("{} cuts its chunks of {}", what(), format::shape(chunks))
                    });
                }
                let along =
                    region.iter().zip(chunks).map(|(range, chunk)| (range.end - 1) / chunk - range.start / chunk + 1);
                let touched = along.product::<u64>();
                cost.add(Meter::Files, touched.into());
                (touched, layout.grain_bytes())
            }
            None => {
                let run = run_bytes(layout, region);
                (bytes / run, run)
            }
        };
        if let Some(shard) = layout.shards.as_ref().filter(|_| writing) {
            // The write of a shard's first corner pays for opening it once more, to checksum its index.
            let corners = |(range, &side): (&Range<u64>, &u64)| range.end.div_ceil(side) - range.start.div_ceil(side);
            let sealed = region.iter().zip(shard).map(corners).product::<u64>();
            cost.add(Meter::Files, sealed.into());
            cost.add(Meter::Requests, sealed.into());
        }
        let piece = piece / layout.itemsize * layout.disk_itemsize();
        let moved = u128::from(pieces) * u128::from(piece);
        cost.add(Meter::Requests, u128::from(pieces) * u128::from(piece).div_ceil(self.job.request_bytes().into()));
        let [plain, shrunk, coded] = if writing {
            [Meter::Written, Meter::ShrunkWritten, Meter::Encoded]
        } else {
            [Meter::Read, Meter::ShrunkRead, Meter::Decoded]
        };
        cost.add(if self.job.is_shrunk(store) { shrunk } else { plain }, moved);
        cost.add(coded, if layout.compressed { moved } else { 0 });
        cost.add(Meter::Converted, if layout.converted_itemsize.is_some() { moved } else { 0 });
        Ok(cost)
    }
}

/// How far a region of a flat file goes on before its first gap.
fn run_bytes(layout: &Layout, region: &[Range<u64>]) -> u64 {
    let axes = region.len();
    let mut run = layout.itemsize;
    for axis in (0..axes).map(|fastest| if layout.fortran { fastest } else { axes - 1 - fastest }) {
        run *= region[axis].end - region[axis].start;
        if region[axis] != (0..layout.shape[axis]) {
            break;
        }
    }
    run
}

fn name(store: Store) -> String {
    match store {
        Store::Input(0) => "the input".into(),
        Store::Input(index) => format!("input {}", index + 1),
        Store::Output => "the output".into(),
        Store::Scratch(index) => format!("scratch file {}", index + 1),
    }
}

fn broken<T>(log: &mut Log, rule: &'static str, message: String) -> Result<T, Halt> {
    log.violation(rule, None, || message);
    Err(Halt::Broken)
}
