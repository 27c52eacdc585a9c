//! Runs every rank's messages and computations, from a common start.
//!
//! The ranks of a node keep in step: they go on to the next line of the program together.
//!
//! The steps are not trusted. A message may carry only points that its sender has, a computation
//! needs its stencil's inputs at the step before, and each rank must end with its whole block at
//! the last step.

mod frame;
mod messages;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

use frame::{Cells, Frame, reach};
use messages::{Link, Message};

use super::{
    decomposition::{Decomposition, Face, Region, Subdomain},
    problem::{Problem, Scheme, Stencil},
    steps::{Program, Step},
};
use crate::{
    base::{
        exact::{seconds, whole},
        format::{self, plural},
        metrics::Metrics,
    },
    sim::{Activity, Halt, Log, Mark, Server, Tick},
};

/// With more ranks, the marks of the first instant alone would fill the timeline.
const SHOWN_RANKS: u64 = 256;
/// Fewer where ranks share nodes, to leave room in the report for the lanes of the network links.
const SHOWN_SHARING_RANKS: u64 = 96;

pub fn replay(problem: &Problem, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
    rules::check_scheme(problem, scheme, log)?;
    let program = Program::new(problem, scheme);
    log.expect(program.events())?;
    run(problem, scheme, program.lines(), |subdomain, line| program.step(subdomain, line), log)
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
        decomposition: Decomposition::new(problem, scheme),
        last_step: scheme.steps_per_exchange,
        lines,
        steps,
        log,
        nodes: Vec::new(),
        arrivals: BTreeMap::new(),
        message_times: HashMap::new(),
        tally: Tally::default(),
    };
    for node in 0..problem.nodes() {
        replay.start(node)?;
    }
    replay.check_memory();
    while let Some((now, messages)) = replay.arrivals.pop_first() {
        messages.into_iter().try_for_each(|message| replay.deliver(message, now))?;
    }
    if let Some(stuck) = replay.first_waiting_rank() {
        return Err(replay.stale(stuck, None, "waits for a halo that no one sends".into()));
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
    /// A node that has finished is dropped.
    nodes: Vec<Option<Box<Node>>>,
    /// The messages in flight, by when they arrive. Millions share a few instants, which makes a heap slow.
    arrivals: BTreeMap<Tick, Vec<Message>>,
    /// By link and size in bytes. A grid has few sizes, and exact division is slow.
    message_times: HashMap<(Link, u128), Tick>,
    tally: Tally,
}

struct Node {
    number: u64,
    /// The next line that its ranks will run.
    line: u64,
    ranks: Box<[Rank]>,
    /// The network link that its ranks share.
    link: Server,
    network_bytes: u128,
    /// The messages that its ranks have sent, and that have not arrived.
    in_flight: usize,
    /// Whether it waits for those messages.
    is_flushing: bool,
    /// How many of its ranks wait for a halo.
    receiving: usize,
}

impl Node {
    fn must_wait(&self) -> bool {
        self.receiving > 0 || (self.is_flushing && self.in_flight > 0)
    }
}

struct Rank {
    /// Where it has the points of step 0.
    fresh: Cells,
    /// The latest time step that it has computed, and where.
    step: u64,
    computed: Region,
    /// The faces across which a message has come, as bits.
    received: u8,
    /// The bit of the face that it waits for.
    awaits: Option<u8>,
    processor: Server,
    /// For its messages within the node.
    link: Server,
    sent_bytes: u128,
}

#[derive(Default)]
struct Tally {
    finish: Tick,
    owned_points: u128,
    ranks: u64,
    most_sent_bytes: u128,
    most_network_bytes: u128,
    peak_memory: u128,
    fullest_rank: u64,
}

impl<S: Fn(&Subdomain, u64) -> Option<Step>> Replay<'_, S> {
    fn start(&mut self, number: u64) -> Result<(), Halt> {
        let mut ranks = Vec::with_capacity(self.problem.ranks_on_node() as usize);
        for subdomain in self.decomposition.ranks_of(number) {
            let memory = 2 * self.bytes(&self.frame(&subdomain).whole);
            if memory > self.tally.peak_memory {
                (self.tally.peak_memory, self.tally.fullest_rank) = (memory, subdomain.rank);
            }
            ranks.push(Rank {
                fresh: Cells::BLOCK,
                step: 0,
                computed: subdomain.block,
                received: 0,
                awaits: None,
                processor: Server::default(),
                link: Server::default(),
                sent_bytes: 0,
            });
        }
        self.nodes.push(Some(Box::new(Node {
            number,
            line: 0,
            ranks: ranks.into(),
            link: Server::default(),
            network_bytes: 0,
            in_flight: 0,
            is_flushing: false,
            receiving: 0,
        })));
        self.advance(number, 0)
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

    /// Runs a node, unless it is waiting, until it must wait or has finished.
    fn advance(&mut self, number: u64, now: Tick) -> Result<(), Halt> {
        let Some(mut node) = self.nodes[number as usize].take_if(|node| !node.must_wait()) else { return Ok(()) };
        let subdomains: Vec<_> = self.decomposition.ranks_of(number).collect();
        while node.line < self.lines && !node.must_wait() {
            self.run_line(&mut node, &subdomains, now)?;
            node.line += 1;
        }
        // Even after its last line, a node is not done until its messages have arrived.
        node.is_flushing |= node.line == self.lines;
        if node.must_wait() {
            self.nodes[number as usize] = Some(node);
            return Ok(());
        }
        self.finish(&node, &subdomains, now)
    }

    fn run_line(&mut self, node: &mut Node, subdomains: &[Subdomain], now: Tick) -> Result<(), Halt> {
        let mut outgoing = Vec::new();
        node.is_flushing = false;
        for (slot, subdomain) in subdomains.iter().enumerate() {
            match (self.steps)(subdomain, node.line) {
                Some(Step::Send { across, region }) => {
                    outgoing.push(self.prepare(subdomain, node, across, &region, now)?);
                }
                Some(Step::Flush) => node.is_flushing = true,
                Some(Step::Receive { across }) if node.ranks[slot].received & bit(across) == 0 => {
                    node.ranks[slot].awaits = Some(bit(across));
                    node.receiving += 1;
                }
                Some(Step::Compute { step: 2.., .. }) if node.in_flight > 0 => {
                    let fault = "writes over step 0 while its node is still sending it";
                    return Err(self.stale(subdomain.rank, Some(now), fault.into()));
                }
                Some(Step::Compute { step, region }) => {
                    self.compute(subdomain, &mut node.ranks[slot], step, region, now)?;
                }
                Some(Step::Receive { .. }) | None => {}
            }
        }
        self.send(node, outgoing, now);
        Ok(())
    }

    fn finish(&mut self, node: &Node, subdomains: &[Subdomain], now: Tick) -> Result<(), Halt> {
        for (rank, subdomain) in node.ranks.iter().zip(subdomains) {
            if rank.step != self.last_step || !rank.computed.contains(&subdomain.block) {
                let fault = format!("ends without its whole block at step {}", self.last_step);
                return Err(self.stale(subdomain.rank, Some(now), fault));
            }
            self.tally.finish = self.tally.finish.max(now).max(rank.processor.free_at());
            self.tally.ranks += 1;
            self.tally.owned_points += subdomain.block.points();
            self.tally.most_sent_bytes = self.tally.most_sent_bytes.max(rank.sent_bytes);
        }
        self.tally.most_network_bytes = self.tally.most_network_bytes.max(node.network_bytes);
        Ok(())
    }

    fn first_waiting_rank(&self) -> Option<u64> {
        let node = self.nodes.iter().flatten().next()?;
        let mut ranks = self.decomposition.ranks_of(node.number).zip(&node.ranks);
        ranks.find(|(_, rank)| rank.awaits.is_some()).map(|(subdomain, _)| subdomain.rank)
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
        if points > 0 && self.is_shown(self.decomposition.seat(subdomain.rank).node) {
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

    fn is_shown(&self, node: u64) -> bool {
        match self.problem.ranks_on_node() {
            1 => node < SHOWN_RANKS,
            ranks => node < (SHOWN_SHARING_RANKS / ranks).max(1),
        }
    }

    fn frame(&self, subdomain: &Subdomain) -> Frame {
        Frame::new(self.decomposition, subdomain, self.last_step)
    }

    fn bytes(&self, region: &Region) -> u128 {
        region.points() * self.problem.point_bytes
    }

    fn stale(&mut self, rank: u64, at: Option<Tick>, fault: String) -> Halt {
        self.log.violation("stale-halo", at, || format!("rank {rank} {fault}"));
        Halt::Broken
    }

    fn metrics(&self) -> Metrics {
        let time = seconds(self.tally.finish) / whole(self.last_step);
        let speedup = seconds(self.tally.owned_points * self.problem.point_time) / &time;
        let metrics = Metrics::default()
            .with("time_seconds", time)
            .with("speedup", speedup.clone())
            .with("efficiency", speedup / whole(self.tally.ranks))
            .with("sent_bytes", whole(self.tally.most_sent_bytes))
            .with("peak_memory_bytes", whole(self.tally.peak_memory));
        match self.problem.ranks_per_node {
            Some(_) => metrics.with("network_bytes", whole(self.tally.most_network_bytes)),
            None => metrics,
        }
    }
}

fn bit(face: Face) -> u8 {
    1 << (2 * face.axis + face.side as usize)
}
