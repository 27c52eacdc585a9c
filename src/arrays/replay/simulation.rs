//! Gives each step its time on the disk and the cores, once its buffers are free. "The simulation" in
//! `docs/arrays.md` has the rules.
//!
//! An earlier step is always served first, so nothing that comes later can change when it ends. That lets the steps
//! be placed one by one as they are replayed, with nothing kept of them but the times at which things are busy.

use std::ops::Range;

use super::resource::Resource;
use crate::{
    arrays::timing::{
        prices::{Busy, Demand},
        traffic::Way,
    },
    sim::{Activity, Log, Mark, Tick},
};

/// The simulated clock stops here, so that a hopeless scheme cannot overflow its picture.
const LATEST: Tick = 1 << 110;

#[derive(Clone, Copy)]
enum Part {
    ReadsInFlight,
    WritesInFlight,
    Disk,
    LinkIn,
    LinkOut,
    Cores,
}

impl Part {
    /// Its lane in a timeline. Requests in flight have none, since they only wait.
    fn lane(self) -> Option<&'static str> {
        match self {
            Self::ReadsInFlight | Self::WritesInFlight => None,
            Self::Disk => Some("disk"),
            Self::LinkIn => Some("from the store"),
            Self::LinkOut => Some("to the store"),
            Self::Cores => Some("processor"),
        }
    }
}

#[derive(Default)]
pub struct Simulation {
    parts: [Resource; Part::Cores as usize + 1],
    /// When the last step on each buffer ends.
    free_at: Vec<Tick>,
    /// When the last read began, and the last write.
    last_begun: [Tick; 2],
    /// When the last computation ends.
    computed: Tick,
    end: Tick,
}

impl Simulation {
    /// When all the steps so far are done.
    pub fn end(&self) -> Tick {
        self.end
    }

    /// Waits for all the steps so far, and then for this long.
    pub fn pause(&mut self, time: Tick) {
        self.end = self.end.saturating_add(time).min(LATEST);
    }

    pub fn begin_pass(&mut self, buffers: usize) {
        *self = Self { free_at: vec![self.end; buffers], computed: self.end, end: self.end, ..Self::default() };
    }

    pub fn compute(&mut self, buffers: &[usize], time: Tick, log: &mut Log) {
        let ready = buffers.iter().map(|&buffer| self.free_at[buffer]).fold(self.computed, Tick::max);
        self.computed = match time {
            0 => ready,
            _ => self.serve(Part::Cores, ready, time, (Activity::Compute, &|| "compute".into()), log).end,
        };
        self.release(buffers, self.computed);
    }

    /// A transfer's pieces pass through the parts of the machine one after another, so that the parts overlap.
    pub fn transfer(&mut self, transfer: &Transfer, label: &dyn Fn() -> String, log: &mut Log) {
        let &Transfer { way, buffer, demand: Demand { waiting, disk, link, cores, pieces }, handover } = transfer;
        let (activity, codec, route) = match way {
            Way::Read => (
                Activity::Read,
                "decode",
                [(Part::ReadsInFlight, waiting), (Part::Disk, disk), (Part::LinkIn, link), (Part::Cores, cores)],
            ),
            Way::Write => (
                Activity::Write,
                "encode",
                [(Part::Cores, cores), (Part::WritesInFlight, waiting), (Part::Disk, disk), (Part::LinkOut, link)],
            ),
        };
        let begun = self.free_at[buffer].max(self.last_begun[way as usize]);
        self.last_begun[way as usize] = begun;

        // When the first piece, and the last, have left the parts so far.
        let mut first = begun.saturating_add(handover).min(LATEST);
        let mut last = first;
        for (part, Busy { time, lanes }) in route.into_iter().filter(|(_, busy)| busy.time > 0) {
            let (time, lanes, pieces) = (time.min(LATEST), Tick::from(lanes), pieces.max(1));
            let during = match part {
                Part::Cores => self.serve(part, first, time, (Activity::Compute, &|| codec.into()), log),
                _ => self.serve(part, first, time, (activity, label), log),
            };
            let one_piece = time * lanes / pieces;
            let all_pieces = one_piece.max(time);
            last = during.end.max(first + all_pieces).max(last + one_piece).min(LATEST);
            first = (first + one_piece).max(during.start + time / pieces).min(LATEST);
        }
        self.release(&[buffer], last);
    }

    fn serve(&mut self, part: Part, ready: Tick, time: Tick, (activity, label): Doing, log: &mut Log) -> Range<Tick> {
        let during = self.parts[part as usize].serve(ready, time.min(LATEST - ready), |during| {
            if let Some(lane) = part.lane() {
                log.mark(|| Mark::Span { lane: lane.into(), activity, label: label(), during });
            }
        });
        during.start.min(LATEST)..during.end.min(LATEST)
    }

    fn release(&mut self, buffers: &[usize], at: Tick) {
        buffers.iter().for_each(|&buffer| self.free_at[buffer] = at);
        self.end = self.end.max(at);
    }
}

pub struct Transfer {
    pub way: Way,
    pub buffer: usize,
    pub demand: Demand,
    /// From when it may begin until its first piece is under way.
    pub handover: Tick,
}

/// What a timeline says of a span.
type Doing<'a> = (Activity, &'a dyn Fn() -> String);
