//! Runs every rank's messages and computations, from a common start.
//!
//! The steps are not trusted. A message may carry only points that its sender has, a computation
//! needs its stencil's inputs at the step before, and each rank must end with its whole block at
//! the last step.

mod frame;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use frame::{Cells, Frame, reach};
use num_traits::ToPrimitive;

use super::{
    decomposition::{Decomposition, Face, Region, Subdomain},
    problem::{Problem, Scheme, Stencil, WORD_BYTES},
    steps::{Program, Step},
};
use crate::{
    base::{
        exact::{PICOS_PER_SECOND, seconds, whole},
        format::{self, plural},
        metrics::Metrics,
    },
    sim::{Activity, Halt, Log, Mark, Queue, Server, Tick},
};

/// With more ranks, the marks of the first instant alone would fill the timeline.
const SHOWN_RANKS: u64 = 256;

pub fn replay(problem: &Problem, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
    check_blocks(problem, scheme, log)?;
    let program = Program::new(problem, scheme);
    log.expect(program.events())?;
    run(problem, scheme, program.lines(), |subdomain, line| program.step(subdomain, line), log)
}

fn check_blocks(problem: &Problem, scheme: &Scheme, log: &mut Log) -> Result<(), Halt> {
    if scheme.grid.iter().try_fold(1u64, |product, &ranks| product.checked_mul(ranks)) != Some(problem.ranks) {
        let (grid, ranks) = (format::shape(&scheme.grid), plural(problem.ranks, "rank"));
        log.violation("grid", None, || format!("a grid of {grid} does not have {ranks}"));
        return Err(Halt::Broken);
    }
    // Larger blocks come first, so the last rank's is the thinnest along every axis.
    let last = Decomposition { axes: &problem.axes, grid: &scheme.grid }.subdomain(problem.ranks - 1);
    for axis in (0..problem.axes.len()).filter(|&axis| scheme.grid[axis] > 1) {
        let length = (last.block.end[axis] - last.block.start[axis]) as u64;
        let halo = u128::from(scheme.steps_per_exchange) * u128::from(problem.axes[axis].depth);
        if !log.margin("thin-block", whole(halo.max(1)), whole(length), "points") {
            let fault = match length {
                0 => "has no points".into(),
                _ => format!("must send a halo {halo} deep from a block of {}", plural(length, "point")),
            };
            log.violation("thin-block", None, || format!("along axis {axis}, rank {} {fault}", last.rank));
        }
    }
    if log.violations.is_empty() { Ok(()) } else { Err(Halt::Broken) }
}

/// Runs lines `0..lines` of `steps` on every rank.
fn run(
    problem: &Problem,
    scheme: &Scheme,
    lines: u64,
    steps: impl Fn(&Subdomain, u64) -> Option<Step>,
    log: &mut Log,
) -> Result<Metrics, Halt> {
    let mut replay = Replay {
        problem,
        decomposition: Decomposition { axes: &problem.axes, grid: &scheme.grid },
        last_step: scheme.steps_per_exchange,
        lines,
        steps,
        log,
        ranks: Vec::new(),
        in_flight: Queue::default(),
        message_times: HashMap::new(),
        tally: Tally::default(),
    };
    for rank in 0..problem.ranks {
        replay.start(rank)?;
    }
    replay.check_memory();
    while let Some((now, sender)) = replay.in_flight.pop() {
        replay.deliver(sender, now)?;
    }
    if let Some(stuck) = replay.ranks.iter().position(Option::is_some) {
        return Err(replay.stale(stuck as u64, None, "waits for a halo that no one sends".into()));
    }
    Ok(replay.metrics())
}

struct Replay<'a, S> {
    problem: &'a Problem,
    decomposition: Decomposition<'a>,
    last_step: u64,
    lines: u64,
    steps: S,
    log: &'a mut Log,
    /// A rank that has finished is dropped.
    ranks: Vec<Option<Box<Rank>>>,
    /// Senders, by when their message arrives. The message is the sender's current line.
    in_flight: Queue<u64>,
    /// By size in bytes. A grid has few sizes, and exact division is slow.
    message_times: HashMap<u128, Tick>,
    tally: Tally,
}

struct Rank {
    line: u64,
    /// Where it has the points of step 0.
    fresh: Cells,
    /// The latest time step that it has computed, and where.
    step: u64,
    computed: Region,
    /// The faces across which a message has come, as bits.
    received: u8,
    is_receiving: bool,
    processor: Server,
    sent_bytes: u128,
}

#[derive(Default)]
struct Tally {
    finish: Tick,
    owned_points: u128,
    most_sent_bytes: u128,
    peak_memory: u128,
    fullest_rank: u64,
}

impl<S: Fn(&Subdomain, u64) -> Option<Step>> Replay<'_, S> {
    fn start(&mut self, rank: u64) -> Result<(), Halt> {
        let subdomain = self.decomposition.subdomain(rank);
        let memory = 2 * self.bytes(&self.frame(&subdomain).whole);
        if memory > self.tally.peak_memory {
            (self.tally.peak_memory, self.tally.fullest_rank) = (memory, rank);
        }
        self.ranks.push(Some(Box::new(Rank {
            line: 0,
            fresh: Cells::BLOCK,
            step: 0,
            computed: subdomain.block,
            received: 0,
            is_receiving: false,
            processor: Server::default(),
            sent_bytes: 0,
        })));
        self.advance(&subdomain, 0)
    }

    fn check_memory(&mut self) {
        let (need, rank, memory) = (self.tally.peak_memory, self.tally.fullest_rank, self.problem.memory);
        if !self.log.margin("memory", whole(need), whole(memory), "bytes") {
            let (need, memory) = (format::bytes_needed(need), format::bytes(memory as f64));
            self.log.violation("memory", Some(0), || {
                format!("rank {rank} needs {need} for two copies of its block with halos, and has {memory}")
            });
        }
    }

    /// Runs a rank until it must wait or has finished.
    fn advance(&mut self, subdomain: &Subdomain, now: Tick) -> Result<(), Halt> {
        let mut rank = self.ranks[subdomain.rank as usize].take().expect("only a running rank advances");
        while rank.line < self.lines {
            let must_wait = match (self.steps)(subdomain, rank.line) {
                Some(Step::Send { across, region }) => {
                    self.send(subdomain, &mut rank, across, &region, now).map(|()| true)
                }
                Some(Step::Receive { across }) => {
                    rank.is_receiving = rank.received & bit(across) == 0;
                    Ok(rank.is_receiving)
                }
                Some(Step::Compute { step, region }) => {
                    self.compute(subdomain, &mut rank, step, region, now).map(|()| false)
                }
                None => Ok(false),
            };
            if must_wait? {
                self.ranks[subdomain.rank as usize] = Some(rank);
                return Ok(());
            }
            rank.line += 1;
        }
        if rank.step != self.last_step || !rank.computed.contains(&subdomain.block) {
            let fault = format!("ends without its whole block at step {}", self.last_step);
            return Err(self.stale(subdomain.rank, Some(now), fault));
        }
        self.tally.finish = self.tally.finish.max(now).max(rank.processor.free_at());
        self.tally.owned_points += subdomain.block.points();
        self.tally.most_sent_bytes = self.tally.most_sent_bytes.max(rank.sent_bytes);
        Ok(())
    }

    fn send(
        &mut self,
        subdomain: &Subdomain,
        rank: &mut Rank,
        across: Face,
        region: &Region,
        now: Tick,
    ) -> Result<(), Halt> {
        self.log.event()?;
        let from = subdomain.rank;
        let Some((to, _)) = self.decomposition.neighbour(subdomain, across) else {
            self.log.violation("grid", Some(now), || format!("rank {from} has no neighbour on the {across}"));
            return Err(Halt::Broken);
        };
        // Step 2 is written over step 0.
        if rank.step > 1 || !self.frame(subdomain).holds(rank.fresh, region) {
            let fault = format!("sends {} without having all of it at step 0", self.decomposition.show(region));
            return Err(self.stale(from, Some(now), fault));
        }
        let bytes = self.bytes(region);
        let arrival = now + self.message_time(bytes);
        rank.sent_bytes += bytes;
        self.in_flight.push(arrival, from);
        if from < SHOWN_RANKS {
            let link = || format!("rank {from} link");
            let label = || format!("{} to rank {to}, {across}", format::bytes(bytes as f64));
            self.log.mark(|| Mark::Span {
                lane: link(),
                activity: Activity::Send,
                label: label(),
                during: now..arrival,
            });
            if to < SHOWN_RANKS {
                self.log.mark(|| Mark::Message {
                    from: link(),
                    to: format!("rank {to}"),
                    label: label(),
                    during: now..arrival,
                });
            }
        }
        Ok(())
    }

    fn deliver(&mut self, sender: u64, now: Tick) -> Result<(), Halt> {
        let from = self.decomposition.subdomain(sender);
        let rank = self.ranks[sender as usize].as_mut().expect("a sender waits for its message to go");
        let Some(Step::Send { across, region }) = (self.steps)(&from, rank.line) else {
            unreachable!("a rank is in flight only at a send")
        };
        rank.line += 1;

        let (receiver, shift) = self.decomposition.neighbour(&from, across).expect("checked when sent");
        let (to, axis) = (self.decomposition.subdomain(receiver), across.axis);
        let filled =
            self.frame(&to).filled_by(&region.spanning(axis, region.start[axis] + shift, region.end[axis] + shift));
        if let Some(rank) = &mut self.ranks[receiver as usize] {
            rank.fresh.add(filled);
            rank.received |= bit(across.opposite());
            if rank.is_receiving {
                self.advance(&to, now)?;
            }
        }
        self.advance(&from, now)
    }

    fn compute(
        &mut self,
        subdomain: &Subdomain,
        rank: &mut Rank,
        step: u64,
        region: Region,
        now: Tick,
    ) -> Result<(), Halt> {
        self.log.event()?;
        if region.points() == 0 {
            return Ok(());
        }
        if let Some(inputs) = self.missing_inputs(subdomain, rank, step, region) {
            let (region, inputs) = (self.decomposition.show(&region), self.decomposition.show(&inputs));
            let fault = format!("computes step {step} of {region} without all of {inputs} at the step before");
            return Err(self.stale(subdomain.rank, Some(now), fault));
        }
        let done = if rank.step == step && region.contains(&rank.computed) { rank.computed.points() } else { 0 };
        let points = region.points() - done;
        let during = rank.processor.serve(now, points * self.problem.point_time);
        (rank.step, rank.computed) = (step, region);
        if subdomain.rank < SHOWN_RANKS && points > 0 {
            self.log.mark(|| Mark::Span {
                lane: format!("rank {}", subdomain.rank),
                activity: Activity::Compute,
                label: format!("step {step}, {}", plural(points, "point")),
                during,
            });
        }
        Ok(())
    }

    /// A box that the stencil reads to compute a region, and that the rank does not have at the step before.
    fn missing_inputs(&self, subdomain: &Subdomain, rank: &Rank, step: u64, region: Region) -> Option<Region> {
        let is_missing = |inputs: &Region| match step {
            1 => rank.step > 1 || !self.frame(subdomain).holds(rank.fresh, inputs),
            _ => rank.step + 1 != step || !rank.computed.contains(inputs),
        };
        let (axes, widen) =
            (0..self.decomposition.axes.len(), |region, axis| reach(self.decomposition, region, axis, 1));
        match self.problem.stencil {
            Stencil::Star => axes.map(|axis| widen(region, axis)).find(is_missing),
            Stencil::Box => Some(axes.fold(region, widen)).filter(is_missing),
        }
    }

    fn message_time(&mut self, bytes: u128) -> Tick {
        let network = &self.problem.machine.network;
        *self.message_times.entry(bytes).or_insert_with(|| {
            let on_wire = whole(bytes) / &network.bandwidth.0 * whole(PICOS_PER_SECOND);
            network.latency.picos() + on_wire.round().to_integer().to_u128().expect("within the limits")
        })
    }

    fn frame(&self, subdomain: &Subdomain) -> Frame {
        Frame::new(self.decomposition, subdomain, self.last_step)
    }

    fn bytes(&self, region: &Region) -> u128 {
        region.points() * u128::from(self.problem.variables) * WORD_BYTES
    }

    fn stale(&mut self, rank: u64, at: Option<Tick>, fault: String) -> Halt {
        self.log.violation("stale-halo", at, || format!("rank {rank} {fault}"));
        Halt::Broken
    }

    fn metrics(&self) -> Metrics {
        let time = seconds(self.tally.finish) / whole(self.last_step);
        let speedup = seconds(self.tally.owned_points * self.problem.point_time) / &time;
        Metrics::default()
            .with("time_seconds", time)
            .with("speedup", speedup.clone())
            .with("efficiency", speedup / whole(self.ranks.len()))
            .with("sent_bytes", whole(self.tally.most_sent_bytes))
            .with("peak_memory_bytes", whole(self.tally.peak_memory))
    }
}

fn bit(face: Face) -> u8 {
    1 << (2 * face.axis + face.side as usize)
}
