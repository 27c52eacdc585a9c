//! The solver's formulas for one mode and node count: sizes, durations, loads and busy shares.

use itertools::Itertools;
use num_integer::Integer;

use super::{
    maxplus::Time,
    problem::{Buffers, Mode, Problem, Scheme},
};
use crate::base::exact::{Exact, ratio};

/// What is the same in every mode and on any number of nodes. It takes a pass over the period, and a [`Model`] does not.
pub struct Stream<'a> {
    pub problem: &'a Problem,
    /// When each unit of the first period arrives, and how long a period lasts.
    arrivals: Vec<Time>,
    period: Time,
    /// Each unit's time on one node, over all the stages, and the sum of those.
    unit_work: Vec<Time>,
    total_work: Time,
    heaviest_unit: usize,
    /// The times to send a whole unit, and a whole result.
    whole_messages: [Time; 2],
}

impl<'a> Stream<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let mut arrivals = Vec::with_capacity(problem.period);
        let mut period = 0;
        for &gap in problem.every.0.iter().cycle().take(problem.period) {
            arrivals.push(period);
            period += gap as Time;
        }
        let mut unit_work = vec![0; problem.period];
        for stage in &problem.stages {
            unit_work.iter_mut().zip(stage.0.iter().cycle()).for_each(|(work, &time)| *work += time as Time);
        }
        let heaviest_unit = unit_work.iter().position_max().unwrap_or(0);
        let whole_messages = [problem.input_size, problem.output_size].map(|bytes| problem.message_time(bytes) as Time);
        Self { problem, arrivals, period, total_work: unit_work.iter().sum(), heaviest_unit, unit_work, whole_messages }
    }

    pub fn model(&self, mode: Mode, nodes: u64) -> Model<'_> {
        let problem = self.problem;
        let (shares, turns) = match mode {
            Mode::Local => (1, 0),
            Mode::Distributed => (nodes, problem.stages.len() - 1),
        };
        let [share_in, share_out] = [problem.input_size, problem.output_size].map(|size| size.div_ceil(shares));
        // A message's time is worked out in exact ratios, which is most of what a model costs.
        let message = |bytes| problem.message_time(bytes) as Time;
        let [deal, collect] = if shares == 1 { self.whole_messages } else { [share_in, share_out].map(message) };
        let part = if turns == 0 { 0 } else { message(share_in.div_ceil(shares)) };
        Model {
            stream: self,
            problem,
            mode,
            nodes,
            shares: shares as usize,
            stride: nodes / shares,
            turns,
            share_in,
            share_out,
            deal,
            part,
            collect,
            arrivals: &self.arrivals,
            period: self.period,
        }
    }

    /// The node count that the mean work and the mean gap suggest.
    pub fn mean_load(&self) -> Exact {
        ratio(self.total_work.max(1), self.period).ceil()
    }
}

/// Both modes in one form: a unit is cut into `shares`, and a node sees every `stride`-th unit.
pub struct Model<'a> {
    stream: &'a Stream<'a>,
    pub problem: &'a Problem,
    pub mode: Mode,
    pub nodes: u64,
    pub shares: usize,
    pub stride: u64,
    /// Corner turns for each unit.
    pub turns: usize,
    /// The bytes of a processing node's input and output buffers.
    pub share_in: u64,
    pub share_out: u64,
    /// The times of one message: to a node, within a corner turn, and from a node.
    pub deal: Time,
    pub part: Time,
    pub collect: Time,
    pub arrivals: &'a [Time],
    pub period: Time,
}

impl Model<'_> {
    pub fn scheme(&self, buffers: Buffers) -> Scheme {
        Scheme { mode: self.mode, nodes: self.nodes, buffers }
    }

    /// A node's work on a unit of the period before corner turn `turn`, or after the last turn.
    pub fn work(&self, unit: usize, turn: usize) -> Time {
        match self.mode {
            Mode::Local => self.stream.unit_work[unit],
            Mode::Distributed => Time::from((self.problem.stages[turn].of(unit) as u64 + self.nodes / 2) / self.nodes),
        }
    }

    fn unit_work(&self, unit: usize) -> Time {
        (0..=self.turns).map(|turn| self.work(unit, turn)).sum()
    }

    /// A node's time to send all its parts of one corner turn.
    pub fn turn_time(&self) -> Time {
        (self.shares as Time - 1) * self.part
    }

    /// How many units of the stream arrive before `time`.
    pub fn arrivals_before(&self, time: Time) -> Time {
        // Units with no gap after them arrive at the very end of their period, so that end belongs to it.
        let (periods, rest) = (time - 1).div_mod_floor(&self.period);
        periods * self.arrivals.len() as Time + self.arrivals.partition_point(|&arrival| arrival <= rest) as Time
    }

    /// What no number of buffers can keep up with, in words.
    pub fn bottleneck(&self) -> Option<&'static str> {
        let (units, shares) = (self.arrivals.len() as Time, self.shares as Time);
        if units * shares * self.deal > self.period {
            Some("the input node cannot send units as fast as they arrive")
        } else if units * shares * self.collect > self.period {
            Some("results cannot be collected as fast as units arrive")
        } else if units * self.problem.output_time as Time > self.period {
            Some("the output link is slower than the input")
        } else {
            self.nodes_are_overloaded().then_some("the processing nodes cannot keep up")
        }
    }

    /// The totals nearly always decide this, which spares a pass over the period for each node count.
    fn nodes_are_overloaded(&self) -> bool {
        let (units, nodes) = (self.arrivals.len() as Time, Time::from(self.nodes));
        let time_to_work = self.period - units * self.turns as Time * self.turn_time();
        // Rounding moves each share of a stage by less than a picosecond.
        let rounding = if self.shares == 1 { 0 } else { units * (self.turns as Time + 1) };
        let mean_work = self.stream.total_work / nodes;
        if mean_work - rounding > time_to_work {
            return true;
        }
        if self.classes() == 1 && mean_work + rounding < time_to_work {
            return false;
        }
        self.loads().into_iter().any(|load| load > time_to_work * Time::from(self.stride / self.classes()))
    }

    /// The heaviest unit's delay if it never had to wait for another.
    pub fn least_delay(&self) -> Time {
        let work = self.unit_work(self.stream.heaviest_unit);
        let transfers = self.shares as Time * self.deal + self.turns as Time * self.turn_time() + self.collect;
        work + transfers + self.problem.output_time as Time
    }

    /// Nodes whose numbers agree modulo this get the same units of a period.
    fn classes(&self) -> u64 {
        self.stride.gcd(&(self.arrivals.len() as u64))
    }

    /// For each class of nodes, the work of its units in a period.
    fn loads(&self) -> Vec<Time> {
        let classes = self.classes();
        let units = |first| (first as usize..self.arrivals.len()).step_by(classes as usize);
        (0..classes).map(|first| units(first).map(|unit| self.unit_work(unit)).sum()).collect()
    }

    /// The share of the time that nodes 0, 1, ... compute. The list repeats for the other nodes.
    pub fn busy_shares(&self) -> Vec<Exact> {
        self.loads()
            .into_iter()
            .map(|load| ratio(load, self.period * Time::from(self.stride / self.classes())))
            .collect_vec()
    }

    /// The bytes of one processing node's buffers.
    pub fn node_bytes(&self, buffers: &Buffers) -> u128 {
        u128::from(buffers.node_in + buffers.turn) * u128::from(self.share_in)
            + u128::from(buffers.node_out) * u128::from(self.share_out)
    }

    /// The bytes on the input node and on the output node.
    fn end_bytes(&self, buffers: &Buffers) -> [u128; 2] {
        [(buffers.input, self.problem.input_size), (buffers.output, self.problem.output_size)]
            .map(|(count, size)| u128::from(count) * u128::from(size))
    }

    pub fn peak_bytes(&self, buffers: &Buffers) -> u128 {
        self.end_bytes(buffers).into_iter().fold(self.node_bytes(buffers), u128::max)
    }

    pub fn total_bytes(&self, buffers: &Buffers) -> u128 {
        self.end_bytes(buffers).iter().sum::<u128>() + u128::from(self.nodes) * self.node_bytes(buffers)
    }
}
