//! The part of a replay that the array kinds share: it checks each step against the buffers and the
//! arrays, counts what the step costs, and simulates it. What a buffer holds is for the kind to track.

pub mod boxes;
mod resource;
mod simulation;

use std::{mem, ops::Range};

use itertools::{Itertools, izip};
use simulation::{Simulation, Transfer};

use super::{
    ArrayJob, Layout, OBJECTIVE, footprint,
    steps::{Pass, Step, Store},
    timing::{Flow, Load, Moved, Prices, Rounds, Traffic, Way, prices::picos},
};
use crate::{
    base::{
        exact::{seconds, whole},
        format,
        metrics::Metrics,
    },
    sim::{Halt, Log, Mark, PassCount, Tick},
};

/// The metric that only a replay gives.
pub const SIMULATED: &str = "simulated_seconds";

/// What a computation asks of the cores, in the units in which the kind counts its work.
#[derive(Clone, Copy)]
pub enum Work {
    /// It puts what was read into a block, and may also make what is written.
    Filling(u128),
    /// It makes what is written of a block that is whole.
    Emptying(u128),
}

/// The counts of the pass that is under way.
#[derive(Default)]
struct Tally {
    traffic: Traffic,
    stalls: Traffic,
    filling: u128,
    emptying: u128,
    /// The work that belongs to no computation, and that the simulation is yet to get.
    loose_work: u128,
    memory: u128,
    rounds: Option<Rounds>,
    /// On the simulated clock.
    began: Tick,
}

pub struct Ledger<'a> {
    job: &'a ArrayJob,
    scratch: Vec<Layout>,
    prices: Prices,
    work_per_second: u128,
    pass: Pass,
    passes: u64,
    /// For each scratch file, the pass that last wrote it and the one that last read it.
    scratch_use: Vec<[Option<u64>; 2]>,
    reread: Vec<usize>,
    this_pass: Tally,
    earlier_passes: Traffic,
    /// By the formula, from the counts of each pass.
    time: Tick,
    peak: u128,
    simulation: Simulation,
}

impl<'a> Ledger<'a> {
    /// `work_per_second` is the whole machine's rate, in the units in which the kind counts its work.
    pub fn new(job: &'a ArrayJob, scratch: &[Layout], work_per_second: u128) -> Self {
        let (prices, mut simulation) = (Prices::new(job), Simulation::default());
        simulation.pause(prices.start);
        Self {
            job,
            scratch: scratch.to_vec(),
            time: prices.start,
            prices,
            work_per_second,
            pass: Pass::default(),
            passes: 0,
            scratch_use: vec![[None; 2]; scratch.len()],
            reread: Vec::new(),
            this_pass: Tally::default(),
            earlier_passes: Traffic::default(),
            peak: job.reserve().into(),
            simulation,
        }
    }

    /// Checks and counts a step, and returns what it moved. If this succeeds, its buffers exist and its region is
    /// within its array. Only a computation has `work`.
    pub fn step<T>(&mut self, step: &Step<T>, work: Work, log: &mut Log) -> Result<Traffic, Halt> {
        log.event()?;
        let buffers = step.buffers();
        if let Some(missing) = buffers.iter().find(|&&buffer| buffer >= self.pass.buffers.len()) {
            return broken(log, "buffer", format!("a step uses buffer {missing}, which its pass does not have"));
        }
        if buffers.len() > 1 && !buffers.iter().all_unique() {
            return broken(log, "buffer", format!("a computation takes the same buffer twice, among {buffers:?}"));
        }
        match step {
            Step::Pass(pass) => {
                self.end_pass(log);
                self.begin_pass(pass, log);
            }
            Step::Compute { .. } => self.compute(buffers, work, log),
            Step::Read { from, region, buffer } => return self.transfer(Way::Read, *from, region, *buffer, log),
            Step::Write { buffer, to, region } => return self.transfer(Way::Write, *to, region, *buffer, log),
        }
        Ok(Traffic::default())
    }

    /// Says how the scheme cuts the pass that has begun. Only the formula uses this, and the simulation does not.
    pub fn set_rounds(&mut self, rounds: Rounds) {
        self.this_pass.rounds = Some(rounds);
    }

    /// Changes the rate for the work of this pass, and of those that follow.
    pub fn set_work_rate(&mut self, work_per_second: u128) {
        self.work_per_second = work_per_second;
    }

    /// Lets a scratch file be read in the pass that writes it. The kind must then check their order itself.
    pub fn allow_rereading(&mut self, scratch: usize) {
        self.reread.push(scratch);
    }

    /// Counts a transfer of this pass as one that the processor waits for.
    pub fn stall(&mut self, transfer: Traffic) {
        self.this_pass.stalls = self.this_pass.stalls + transfer;
    }

    /// Counts work that belongs to no computation. The simulation adds it to the next one.
    pub fn work(&mut self, work: u128) {
        let tally = &mut self.this_pass;
        tally.filling = tally.filling.saturating_add(work);
        tally.loose_work = tally.loose_work.saturating_add(work);
    }

    pub fn finish(mut self, log: &mut Log) -> Metrics {
        self.end_pass(log);
        self.simulation.pause(self.prices.sync);
        let traffic = &self.earlier_passes;
        Metrics::default()
            .with(OBJECTIVE.metric, seconds(self.time.saturating_add(self.prices.sync)))
            .with(SIMULATED, seconds(self.simulation.end()))
            .with("peak_memory_bytes", whole(self.peak))
            .with("bytes_read", whole(traffic.read.bytes()))
            .with("bytes_written", whole(traffic.written.bytes()))
            .with("requests", whole(traffic.requests()))
            .with("passes", whole(self.passes))
            .with("scratch_bytes", self.scratch.iter().map(|layout| whole(layout.bytes())).sum())
    }

    fn begin_pass(&mut self, pass: &Pass, log: &mut Log) {
        let (reserve, cap, now) = (self.job.reserve(), self.job.memory, self.simulation.end());
        let buffers: u128 = pass.buffers.iter().map(|&bytes| footprint(bytes.into())).sum();
        self.this_pass.memory = buffers + u128::from(pass.private);
        let held = self.this_pass.memory + u128::from(reserve);
        self.this_pass.began = now;
        self.passes += 1;
        self.peak = self.peak.max(held);
        if !log.margin("memory", whole(held), whole(cap), "bytes") {
            log.violation("memory", Some(now), || {
                let (held, reserve, cap) =
                    (format::bytes_needed(held), format::bytes(reserve as f64), format::bytes(cap as f64));
                format!("pass {} takes {held}, with {reserve} in reserve, and the cap is {cap}", self.passes)
            });
        }
        log.mark(|| Mark::Level { gauge: "memory".into(), unit: "bytes", at: now, value: held });
        self.simulation.pause(self.prices.allocating(self.this_pass.memory));
        self.simulation.begin_pass(pass.buffers.len());
        self.pass = pass.clone();
    }

    fn end_pass(&mut self, log: &mut Log) {
        self.compute(&[], Work::Filling(0), log);
        let Tally { traffic, stalls, filling, emptying, memory, rounds, began, .. } = mem::take(&mut self.this_pass);
        let [filling, emptying] = [filling, emptying].map(|work| picos(work, self.work_per_second));
        let load = Load { traffic, filling, emptying, stalls, memory };
        self.time = self.time.saturating_add(self.prices.pass(&load, &rounds.unwrap_or(Rounds::ONE)));
        self.earlier_passes = self.earlier_passes + traffic;
        if let Some(passes) = log.passes.as_mut().filter(|_| self.passes > 0) {
            passes.push(PassCount {
                time: self.simulation.end() - began,
                stored_bytes_read: traffic.read.stored_bytes(self.job),
                stored_bytes_written: traffic.written.stored_bytes(self.job),
            });
        }
    }

    fn compute(&mut self, buffers: &[usize], work: Work, log: &mut Log) {
        let tally = &mut self.this_pass;
        let (total, amount) = match work {
            Work::Filling(amount) => (&mut tally.filling, amount),
            Work::Emptying(amount) => (&mut tally.emptying, amount),
        };
        *total = total.saturating_add(amount);
        let amount = amount.saturating_add(mem::take(&mut tally.loose_work));
        self.simulation.compute(buffers, picos(amount, self.work_per_second), log);
    }

    fn transfer(
        &mut self,
        way: Way,
        store: Store,
        region: &[Range<u64>],
        buffer: usize,
        log: &mut Log,
    ) -> Result<Traffic, Halt> {
        let flow = self.count(store, region, buffer, way == Way::Write, log)?;
        let transfer =
            Transfer { way, buffer, demand: self.prices.demand(way, &flow, 1), handover: self.prices.handover };
        let label = || format!("{} {region:?} of {}", if way == Way::Read { "read" } else { "write" }, name(store));
        self.simulation.transfer(&transfer, &label, log);
        let moved = Traffic::one_way(way, flow);
        self.this_pass.traffic = self.this_pass.traffic + moved;
        Ok(moved)
    }

    /// Checks a transfer, and counts what it moves.
    fn count(
        &mut self,
        store: Store,
        region: &[Range<u64>],
        buffer: usize,
        writing: bool,
        log: &mut Log,
    ) -> Result<Flow, Halt> {
        let has_levels = store == Store::Output && !self.job.output.members.is_empty();
        let what = || {
            let action = if writing { "write" } else { "read" };
            match region.split_first().filter(|_| has_levels) {
                Some((level, within)) => format!("a {action} of {within:?} in level {} of the output", level.start),
                None => format!("a {action} of {region:?} in {}", name(store)),
            }
        };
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

        if bytes == 0 {
            return Ok(Flow::default());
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
                (along.product::<u64>(), layout.grain_bytes())
            }
            None => {
                let run = run_bytes(layout, region);
                (bytes / run, run)
            }
        };
        let (pieces, piece) = (u128::from(pieces), u128::from(piece / layout.itemsize * layout.disk_itemsize()));
        let requests = pieces * piece.div_ceil(self.job.request_bytes().into());
        let mut moved = match layout.chunks {
            Some(_) => Moved { bytes: pieces * piece, requests, files: pieces, pieces },
            None => Moved { bytes: pieces * piece, requests, files: 0, pieces: requests },
        };
        if let Some(shard) = layout.shards.as_ref().filter(|_| writing) {
            // The write of a shard's first corner pays for opening it once more, to checksum its index.
            let corners = |(range, &side): (&Range<u64>, &u64)| range.end.div_ceil(side) - range.start.div_ceil(side);
            let sealed = u128::from(region.iter().zip(shard).map(corners).product::<u64>());
            moved.files += sealed;
            moved.requests += sealed;
        }
        Ok(Flow::of(self.job, store, layout, moved))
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
