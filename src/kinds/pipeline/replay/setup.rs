//! What stays fixed during a replay: who gets what, and how long each job takes.

use itertools::iproduct;
use num_integer::Integer;

use crate::{
    base::exact::Picos,
    kinds::pipeline::problem::{Buffers, Mode, Problem, Scheme},
};

pub struct Setup<'a> {
    pub problem: &'a Problem,
    pub buffers: Buffers,
    pub nodes: usize,
    pub distributed: bool,
    /// A node's jobs for each unit that it gets. All but the last end in a corner turn.
    pub jobs: usize,
    pub share_in: u64,
    pub share_out: u64,
    pub deal_time: i128,
    pub part_time: i128,
    pub collect_time: i128,
    /// The units after which the cycles and the rotation all start again, and the time that they take to arrive.
    pub round: i128,
    pub round_time: i128,
    /// The arrivals of one cycle of gaps, and of the unit after them.
    arrivals: Vec<i128>,
}

impl<'a> Setup<'a> {
    pub fn new(problem: &'a Problem, scheme: &Scheme) -> Self {
        let (nodes, distributed) = (scheme.nodes as usize, scheme.mode == Mode::Distributed);
        let share = |size: u64| if distributed { size.div_ceil(scheme.nodes) } else { size };
        let message = |size| problem.message_time(size) as i128;
        let mut arrivals = vec![0];
        for &gap in &problem.every.0 {
            arrivals.push(arrivals[arrivals.len() - 1] + gap as i128);
        }
        let setup = Self {
            problem,
            buffers: scheme.buffers,
            nodes,
            distributed,
            jobs: if distributed { problem.stages.len() } else { 1 },
            share_in: share(problem.input_size),
            share_out: share(problem.output_size),
            deal_time: message(share(problem.input_size)),
            part_time: message(share(share(problem.input_size))),
            collect_time: message(share(problem.output_size)),
            round: if distributed { problem.period } else { problem.period.lcm(&nodes) } as i128,
            round_time: 0,
            arrivals,
        };
        Self { round_time: setup.arrival(setup.round), ..setup }
    }

    pub fn arrival(&self, unit: i128) -> i128 {
        let gaps = self.arrivals.len() - 1;
        let (cycles, rest) = unit.div_mod_floor(&(gaps as i128));
        cycles * self.arrivals[gaps] + self.arrivals[rest as usize]
    }

    /// How many units each node gets in a round.
    pub fn node_round(&self) -> i128 {
        if self.distributed { self.round } else { self.round / self.nodes as i128 }
    }

    /// Which unit of the stream is the `nth` that a node gets.
    pub fn unit(&self, node: usize, nth: i128) -> i128 {
        if self.distributed { nth } else { nth * self.nodes as i128 + node as i128 }
    }

    /// Whether `node` has the first share of a unit.
    pub fn has_first_share(&self, node: usize) -> bool {
        !self.distributed || node == 0
    }

    /// Whether `node` has the last share of a unit.
    pub fn has_last_share(&self, node: usize) -> bool {
        !self.distributed || node + 1 == self.nodes
    }

    pub fn work_time(&self, unit: i128, job: usize) -> i128 {
        let unit = unit.rem_euclid(self.problem.period as i128) as usize;
        let (stages, nodes) = (&self.problem.stages, self.nodes as Picos);
        let time = if self.distributed {
            let (share, rest) = stages[job].of(unit).div_rem(&nodes);
            share + Picos::from(2 * rest >= nodes)
        } else {
            stages.iter().map(|stage| stage.of(unit)).sum()
        };
        time as i128
    }

    /// Each worker, with the time that its jobs for one round add up to.
    pub fn jobs_of_a_round(&self) -> impl Iterator<Item = (String, i128)> {
        let transfers = self.node_round() * self.nodes as i128;
        let ends = [
            ("the input node", transfers * self.deal_time),
            ("the collection", transfers * self.collect_time),
            ("the output link", self.round * self.problem.output_time as i128),
        ];
        let nodes = (0..self.nodes).map(|node| {
            let jobs = iproduct!(0..self.node_round(), 0..self.jobs);
            (format!("node {node}"), jobs.map(|(nth, job)| self.work_time(self.unit(node, nth), job)).sum())
        });
        ends.into_iter().map(|(worker, time)| (worker.to_owned(), time)).chain(nodes)
    }

    pub fn messages_per_unit(&self) -> u128 {
        ((self.jobs - 1) * self.nodes * (self.nodes - 1)) as u128
    }
}
