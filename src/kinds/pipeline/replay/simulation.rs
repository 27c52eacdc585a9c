//! The pipeline in motion: each job starts as soon as it has its data, an empty buffer and a free worker.

use super::{
    marks::Gauge,
    setup::Setup,
    state::{Node, Pool, State},
};
use crate::sim::{Halt, Log, Queue, Tick};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    /// The input node sends a unit, or a share of one.
    Deal,
    /// A node computes.
    Work(usize),
    /// A node sends one part of a corner turn.
    Part(usize),
    /// A node sends a result to the output node.
    Collect,
    /// The output link takes a result away.
    Leave,
}

/// Why the stream went no further.
pub enum Failure {
    Loss,
    Halt(Halt),
}

impl From<Halt> for Failure {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

/// Which way a comparison or a race between jobs went, and by how much.
#[derive(Clone, Copy)]
pub struct Branch {
    pub outcome: usize,
    pub margin: i128,
}

/// Statistics, which never affect what happens next.
#[derive(Default)]
pub struct Tally {
    pub worst_delay: i128,
    pub most_input: i128,
    /// The first unit that passed `max_delay`, and when it left.
    pub first_late: Option<(i128, i128)>,
    pub busy: Vec<i128>,
}

pub struct Simulation<'a> {
    pub setup: &'a Setup<'a>,
    pub state: State,
    pub tally: Tally,
    /// The branches taken so far. They are recorded only while a stretch is tried for skipping.
    pub branches: Option<Vec<Branch>>,
    /// The buffers held in each kind of pool, if the timeline is being drawn.
    pub levels: Option<[i128; 5]>,
    queue: Queue<Job>,
    next_arrival: i128,
    /// For each node, the senders that are waiting for one of its turn buffers.
    waiting: Vec<Vec<usize>>,
}

impl<'a> Simulation<'a> {
    pub fn new(setup: &'a Setup<'a>) -> Self {
        Self::resume(setup, State { nodes: vec![Node::default(); setup.nodes], ..State::default() })
    }

    pub fn resume(setup: &'a Setup<'a>, state: State) -> Self {
        let mut jobs =
            vec![(state.deal_ends, Job::Deal), (state.collect_ends, Job::Collect), (state.leave_ends, Job::Leave)];
        let mut waiting = vec![Vec::new(); setup.nodes];
        for (at, node) in state.nodes.iter().enumerate() {
            jobs.extend([(node.work_ends, Job::Work(at)), (node.part_ends, Job::Part(at))]);
            let has_output = (node.outbox.freed, node.sending) < (node.outbox.filled, node.working);
            if has_output && node.sending + 1 < setup.jobs && node.part_ends.is_none() {
                waiting[(at + node.sent) % setup.nodes].push(at);
            }
        }
        let mut queue = Queue::default();
        for (end, job) in jobs {
            end.into_iter().for_each(|end| queue.push(end as Tick, job));
        }
        let tally = Tally { busy: vec![0; setup.nodes], ..Tally::default() };
        let next_arrival = setup.arrival(state.input.taken);
        Self { setup, state, tally, branches: None, levels: None, queue, next_arrival, waiting }
    }

    /// Runs until one more round of units has arrived.
    pub fn run_round(&mut self, log: &mut Log) -> Result<(), Failure> {
        let last = self.state.input.taken + self.setup.round;
        while self.state.input.taken < last {
            self.step(log)?;
        }
        Ok(())
    }

    /// Lets one unit in, and runs until nothing moves.
    pub fn run_alone(&mut self, log: &mut Log) -> Result<(), Halt> {
        if self.arrive(log) {
            while let Some((end, job)) = self.queue.pop() {
                log.event()?;
                self.finish(job, end, log);
            }
        }
        Ok(())
    }

    /// One event. Jobs end before a unit arrives at the same instant, so that it can take what they free.
    pub fn step(&mut self, log: &mut Log) -> Result<(), Failure> {
        log.event()?;
        match self.queue.pop_due(self.next_arrival as Tick) {
            Some((end, job)) => self.finish(job, end, log),
            None if self.arrive(log) => {}
            None => return Err(Failure::Loss),
        }
        Ok(())
    }

    fn arrive(&mut self, log: &mut Log) -> bool {
        self.record_branch(0, self.next_arrival - self.state.now);
        self.state.now = self.next_arrival;
        if !self.has_room(self.state.input, self.setup.buffers.input) {
            return false;
        }
        let input = &mut self.state.input;
        input.taken += 1;
        input.filled += 1;
        self.tally.most_input = self.tally.most_input.max(input.held());
        self.next_arrival = self.setup.arrival(input.taken);
        self.draw_level(Gauge::Input, 1, log);
        self.try_deal(log);
        true
    }

    fn try_deal(&mut self, log: &mut Log) {
        let State { input, deal_to, deal_ends, .. } = self.state;
        if deal_ends.is_none()
            && self.less(input.freed, input.filled)
            && self.has_room(self.state.nodes[deal_to].inbox, self.setup.buffers.node_in)
        {
            self.state.nodes[deal_to].inbox.taken += 1;
            self.draw_level(Gauge::NodeIn, 1, log);
            self.state.deal_ends = self.start(Job::Deal, self.setup.deal_time, log);
        }
    }

    fn try_work(&mut self, at: usize, log: &mut Log) {
        let Node { inbox, turn, outbox, working, work_ends, .. } = self.state.nodes[at];
        let is_last = working + 1 == self.setup.jobs;
        let (read, filled) = match working {
            0 => (outbox.filled, inbox.filled),
            _ => (self.turn_number(outbox.filled, working - 1), turn.filled),
        };
        if work_ends.is_none()
            && self.less(read, filled)
            && (!is_last || self.has_room(outbox, self.setup.buffers.node_out))
        {
            if is_last {
                self.state.nodes[at].outbox.taken += 1;
                self.draw_level(Gauge::NodeOut, 1, log);
            }
            let time = self.setup.work_time(self.setup.unit(at, outbox.filled), working);
            self.tally.busy[at] += time;
            self.state.nodes[at].work_ends = self.start(Job::Work(at), time, log);
        }
    }

    /// A node sends its jobs' outputs in the order in which it made them.
    fn try_send(&mut self, at: usize, log: &mut Log) {
        let Node { outbox, working, sending, sent, part_ends, .. } = self.state.nodes[at];
        if sending + 1 == self.setup.jobs {
            return self.try_collect(log);
        }
        if part_ends.is_some() || !(self.less(outbox.freed, outbox.filled) || sending < working) {
            return;
        }
        let to = (at + sent) % self.setup.nodes;
        let turn = self.state.nodes[to].turn;
        if !self.less(self.turn_number(outbox.freed, sending), turn.taken) {
            if !self.has_room(turn, self.setup.buffers.turn) {
                return self.waiting[to].push(at);
            }
            self.state.nodes[to].turn.taken += 1;
            self.state.nodes[to].parts.push_back(0);
            self.draw_level(Gauge::Turn, 1, log);
        }
        let time = if to == at { 0 } else { self.setup.part_time };
        self.state.nodes[at].part_ends = self.start(Job::Part(at), time, log);
    }

    fn try_collect(&mut self, log: &mut Log) {
        let State { output, collect_from, collect_ends, .. } = self.state;
        let Node { outbox, sending, .. } = self.state.nodes[collect_from];
        let has_first_share = self.setup.has_first_share(collect_from);
        if collect_ends.is_none()
            && sending + 1 == self.setup.jobs
            && self.less(outbox.freed, outbox.filled)
            && (!has_first_share || self.has_room(output, self.setup.buffers.output))
        {
            if has_first_share {
                self.state.output.taken += 1;
                self.draw_level(Gauge::Output, 1, log);
            }
            self.state.collect_ends = self.start(Job::Collect, self.setup.collect_time, log);
        }
    }

    fn try_leave(&mut self, log: &mut Log) {
        let State { output, leave_ends, .. } = self.state;
        if leave_ends.is_none() && self.less(output.freed, output.filled) {
            self.state.leave_ends = self.start(Job::Leave, self.setup.problem.output_time as i128, log);
        }
    }

    fn start(&mut self, job: Job, time: i128, log: &mut Log) -> Option<i128> {
        let end = self.state.now + time;
        self.queue.push(end as Tick, job);
        self.draw_job(job, end, log);
        Some(end)
    }

    fn finish(&mut self, job: Job, end: Tick, log: &mut Log) {
        let winner = match job {
            Job::Deal => 2,
            Job::Collect => 3,
            Job::Leave => 4,
            Job::Work(at) => 5 + 2 * at,
            Job::Part(at) => 6 + 2 * at,
        };
        self.record_branch(winner, end as i128 - self.state.now);
        self.state.now = end as i128;
        match job {
            Job::Deal => self.finish_deal(log),
            Job::Work(at) => self.finish_work(at, log),
            Job::Part(at) => self.finish_part(at, log),
            Job::Collect => self.finish_collect(log),
            Job::Leave => self.finish_leave(log),
        }
    }

    fn finish_deal(&mut self, log: &mut Log) {
        let to = self.state.deal_to;
        self.state.deal_ends = None;
        self.state.deal_to = (to + 1) % self.setup.nodes;
        self.state.nodes[to].inbox.filled += 1;
        if self.setup.has_last_share(to) {
            self.state.input.freed += 1;
            self.draw_level(Gauge::Input, -1, log);
        }
        self.try_work(to, log);
        self.try_deal(log);
    }

    fn finish_work(&mut self, at: usize, log: &mut Log) {
        let node = &mut self.state.nodes[at];
        let job = node.working;
        node.work_ends = None;
        node.working = (job + 1) % self.setup.jobs;
        if node.working == 0 {
            node.outbox.filled += 1;
            self.free_source(at, job, log);
        }
        self.try_send(at, log);
        self.try_work(at, log);
    }

    fn finish_part(&mut self, at: usize, log: &mut Log) {
        let Node { outbox, sending, sent, .. } = self.state.nodes[at];
        let to = (at + sent) % self.setup.nodes;
        let buffer = (self.turn_number(outbox.freed, sending) - self.state.nodes[to].turn.filled) as usize;
        self.record_branch(buffer, 0);
        let target = &mut self.state.nodes[to];
        target.parts[buffer] += 1;
        if target.parts.pop_front_if(|parts| *parts == self.setup.nodes).is_some() {
            target.turn.filled += 1;
            self.try_work(to, log);
        }

        let node = &mut self.state.nodes[at];
        node.part_ends = None;
        node.sent = (sent + 1) % self.setup.nodes;
        if node.sent == 0 {
            node.sending += 1;
            self.free_source(at, sending, log);
        }
        self.try_send(at, log);
    }

    /// Gives back the buffer that a job read.
    fn free_source(&mut self, at: usize, job: usize, log: &mut Log) {
        if job == 0 {
            self.state.nodes[at].inbox.freed += 1;
            self.draw_level(Gauge::NodeIn, -1, log);
            return self.try_deal(log);
        }
        self.state.nodes[at].turn.freed += 1;
        self.draw_level(Gauge::Turn, -1, log);
        let mut senders = std::mem::take(&mut self.waiting[at]);
        // Sorted, so that what happens next depends on the state and not on the order in which they began to wait.
        senders.sort_unstable();
        senders.dedup();
        senders.into_iter().for_each(|sender| self.try_send(sender, log));
    }

    fn finish_collect(&mut self, log: &mut Log) {
        let from = self.state.collect_from;
        self.state.collect_ends = None;
        self.state.collect_from = (from + 1) % self.setup.nodes;
        self.state.nodes[from].outbox.freed += 1;
        self.state.nodes[from].sending = 0;
        self.draw_level(Gauge::NodeOut, -1, log);
        if self.setup.has_last_share(from) {
            self.state.output.filled += 1;
            self.try_leave(log);
        }
        self.try_work(from, log);
        self.try_send(from, log);
        self.try_collect(log);
    }

    fn finish_leave(&mut self, log: &mut Log) {
        let (unit, now) = (self.state.output.freed, self.state.now);
        let delay = now - self.setup.arrival(unit);
        self.tally.worst_delay = self.tally.worst_delay.max(delay);
        if self.setup.problem.max_delay.is_some_and(|limit| self.less(limit as i128, delay)) {
            self.tally.first_late.get_or_insert((unit, now));
        }
        self.state.leave_ends = None;
        self.state.output.freed += 1;
        self.draw_level(Gauge::Output, -1, log);
        self.try_leave(log);
        self.try_collect(log);
    }

    /// The number, within the whole stream, of the corner turn that follows `job` of `unit`.
    fn turn_number(&self, unit: i128, job: usize) -> i128 {
        unit * (self.setup.jobs as i128 - 1) + job as i128
    }

    fn has_room(&mut self, pool: Pool, buffers: u64) -> bool {
        self.less(pool.held(), buffers.into())
    }

    /// Every comparison of counts or times goes through here, so that `branches` misses none.
    fn less(&mut self, a: i128, b: i128) -> bool {
        self.record_branch(usize::from(a < b), (a - b).abs());
        a < b
    }

    fn record_branch(&mut self, outcome: usize, margin: i128) {
        if let Some(branches) = &mut self.branches {
            branches.push(Branch { outcome, margin });
        }
    }
}
