//! The time of a pass in closed form, from its totals. `docs/pass-time.md` explains each term.
//!
//! No total is subtracted, so more bytes, requests or steps never take less time, even after rounding. The
//! searches' bounds rest on that. The waits of `matmul` are the exception, and its bound does not need it.

use super::{
    prices::{Busy, Demand, Prices, busiest, sum},
    rounds::{Parts, Rounds},
    traffic::{Flow, Traffic, Way},
};
use crate::base::exact::Picos;

/// The totals of one pass.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub traffic: Traffic,
    /// The kernel's time for putting what is read into a block, and for making what is written of that block.
    /// A kernel that does both at once may have all its time in either.
    pub filling: Picos,
    pub emptying: Picos,
    /// The part of the traffic that the kernel waits for, however many buffers the rest has.
    pub stalls: Traffic,
    /// The bytes of the buffers, and of the kernel's own memory.
    pub memory: u128,
}

/// The transfers in one direction.
struct Transfers {
    demand: Demand,
    /// The steps that they take, or 0 if they move nothing.
    steps: f64,
    handovers: f64,
}

impl Transfers {
    fn new(prices: &Prices, way: Way, flow: &Flow, steps: f64) -> Self {
        let steps = if flow.bytes() == 0 { 0.0 } else { steps };
        Self { demand: prices.demand(way, flow, steps as u128), steps, handovers: steps * prices.handover as f64 }
    }

    /// Their time if each step had the machine to itself.
    fn in_turn(&self) -> f64 {
        self.through(&[self.demand.waiting, self.demand.disk, self.demand.link, self.demand.cores])
    }

    /// A step takes as long as the slowest of these stages needs for all its pieces, and the others for one.
    fn through(&self, stages: &[Busy]) -> f64 {
        let pieces = (self.demand.pieces as f64 / self.steps.max(1.0)).max(1.0);
        let with_slowest = |slowest: usize| -> f64 {
            let time = |(index, stage): (usize, &Busy)| {
                let lanes = stage.lanes as f64;
                stage.time as f64 * (lanes / if index == slowest { pieces.min(lanes) } else { pieces })
            };
            stages.iter().enumerate().map(time).sum()
        };
        (0..stages.len()).map(with_slowest).fold(0.0, f64::max) + self.handovers
    }
}

/// The transfers in one direction, with the work that takes turns with them in their buffers.
struct Side {
    demand: Demand,
    /// The largest transfer, over the whole.
    share: f64,
    transfers: f64,
    work: f64,
    /// The two together, as far as the machine and the buffers let them overlap.
    overlapped: f64,
    /// The share of a block's transfers that the buffers let be made before its turn, or after.
    ahead: f64,
}

impl Side {
    fn new(own: &Transfers, Parts { count, share }: Parts, work: Picos, rounds: &Rounds) -> Self {
        let (demand, transfers, buffers) = (own.demand, own.in_turn(), rounds.buffers as f64);
        let busy = busiest(&demand, &Demand::default()).max(sum([demand.cores.time, work])) as f64;
        let work = work as f64;
        let overlapped = busy.max((transfers + work) / buffers);
        Self { demand, share, transfers, work, overlapped, ahead: (buffers * rounds.blocks.count / count).min(1.0) }
    }

    /// The time for which it keeps the blocks.
    fn holding(&self) -> f64 {
        (1.0 - self.ahead) * self.overlapped + self.ahead * self.work
    }

    /// With one buffer each way, only one of its transfers overlaps each of the other side's, and no work does.
    fn taking_turns(&self, larger: &Self) -> f64 {
        let shared = |own: Busy, theirs: Busy| self.ahead * own.time as f64 + theirs.time as f64;
        let together = (self.ahead * self.transfers)
            .max(larger.transfers)
            .max(shared(self.demand.disk, larger.demand.disk))
            .max(shared(self.demand.cores, larger.demand.cores));
        (1.0 - self.ahead) * self.transfers + together + self.work
    }

    /// Its part in the time of one whole block, which a pass spends on filling and draining.
    fn at_the_ends(&self, block: f64) -> f64 {
        let one = self.share.min(block);
        (block - one) * self.overlapped + one * (self.transfers + self.work) + (self.share - one) * self.transfers
    }
}

impl Prices {
    /// The time of the busiest part of the machine. The pass takes no less, and nor does one with more rounds.
    pub fn busiest(&self, load: &Load, rounds: &Rounds) -> Picos {
        let [reads, writes] = self.transfers(&load.traffic, [rounds.reads.count, rounds.writes.count]);
        busiest(&reads.demand, &writes.demand).max(on_cores(load, &reads, &writes))
    }

    pub fn pass(&self, load: &Load, rounds: &Rounds) -> Picos {
        let [reads, writes] = self.transfers(&load.traffic, [rounds.reads.count, rounds.writes.count]);
        let cores = on_cores(load, &reads, &writes);
        let busiest = busiest(&reads.demand, &writes.demand).max(cores);
        let elapsed = pipelined(load, rounds, &reads, &writes, busiest).round() as Picos;
        let stalled = sum([cores, self.stalling(load, rounds, [&reads, &writes], cores)]);
        sum([self.allocating(load.memory), elapsed.max(busiest).max(stalled)])
    }

    fn transfers(&self, traffic: &Traffic, [reads, writes]: [f64; 2]) -> [Transfers; 2] {
        [
            Transfers::new(self, Way::Read, &traffic.read, reads),
            Transfers::new(self, Way::Write, &traffic.written, writes),
        ]
    }

    /// How long the cores lie idle while the kernel waits for its stalls, and for the reads of short blocks.
    fn stalling(&self, load: &Load, rounds: &Rounds, all: [&Transfers; 2], cores: Picos) -> Picos {
        if load.stalls.bytes() == 0 {
            return 0;
        }
        let stalls = self.transfers(&load.stalls, rounds.stalls);
        let [reading, writing] =
            [0, 1].map(|way| all[way].demand.disk.time.saturating_sub(stalls[way].demand.disk.time) as f64);
        let [of_reads, of_work] = rounds.short_blocks;
        let in_short_blocks = (of_reads * reading + of_work * (writing - cores as f64)) as Picos;
        let idle = |own: Transfers| (own.in_turn().round() as Picos).saturating_sub(own.demand.cores.time);
        sum(stalls.map(idle)).saturating_add(in_short_blocks)
    }
}

fn on_cores(load: &Load, reads: &Transfers, writes: &Transfers) -> Picos {
    sum([reads.demand.cores.time, writes.demand.cores.time, load.filling, load.emptying])
}

/// All the blocks but one at the pace of the slowest cycle, and one from end to end.
fn pipelined(load: &Load, rounds: &Rounds, reads: &Transfers, writes: &Transfers, busiest: Picos) -> f64 {
    let (work, buffers) = (sum([load.filling, load.emptying]), rounds.buffers as f64);
    let is_split = load.filling > 0 && load.emptying > 0;
    let reads_are_smaller = rounds.reads.share <= rounds.writes.share;
    // Work in one part goes with the smaller transfers.
    let (filling, emptying) = match () {
        () if is_split => (load.filling, load.emptying),
        () if reads_are_smaller => (work, 0),
        () => (0, work),
    };
    let into = Side::new(reads, rounds.reads, filling, rounds);
    let out_of = Side::new(writes, rounds.writes, emptying, rounds);
    let (smaller, larger) = if reads_are_smaller { (&into, &out_of) } else { (&out_of, &into) };

    let end_to_end = into.transfers + work as f64 + out_of.transfers;
    let of_blocks = match () {
        () if is_split => into.holding() + out_of.holding(),
        () if work == 0 => end_to_end / buffers,
        () if rounds.is_staggered && rounds.buffers == 1 => end_to_end,
        () if rounds.buffers == 1 => smaller.taking_turns(larger),
        () => (larger.transfers + smaller.holding()) / buffers,
    };
    // A read's buffer also waits while the disk serves earlier writes. With two buffers and little work, two of them.
    let fetching = reads.through(&[reads.demand.waiting, reads.demand.disk]) + into.work;
    let (reading, writing) = (reads.demand.disk.time as f64, writes.demand.disk.time as f64);
    let come_in_pairs =
        rounds.buffers == 2 && rounds.reads.share == rounds.writes.share && into.work < reading + writing;
    let writes_first = match () {
        () if rounds.buffers == 1 => writing,
        () if come_in_pairs && work > 0 && !is_split => writing + writing.max(writes.handovers),
        () => writing + writes.handovers,
    };
    let delayed = (fetching + writes_first) / buffers;
    let steady = [of_blocks, delayed, into.overlapped, out_of.overlapped].into_iter().fold(busiest as f64, f64::max);
    let block = rounds.blocks.share;
    (1.0 - block) * steady + into.at_the_ends(block) + out_of.at_the_ends(block)
}
