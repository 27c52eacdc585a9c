//! Everything that decides what a pipeline does next. Buffers are used in order, so counters are enough.

use std::collections::VecDeque;

use itertools::{Itertools, izip};

use super::setup::Setup;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub now: i128,
    pub input: Pool,
    pub output: Pool,
    /// The nodes whose turn it is to be dealt to, and to be collected from.
    pub deal_to: usize,
    pub collect_from: usize,
    /// When each job under way will end.
    pub deal_ends: Option<i128>,
    pub collect_ends: Option<i128>,
    pub leave_ends: Option<i128>,
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub inbox: Pool,
    pub turn: Pool,
    pub outbox: Pool,
    /// The parts that have come to each of the turn buffers that are still filling, oldest first.
    pub parts: VecDeque<usize>,
    /// The job that the processor is at, and the one whose output is next to be sent.
    pub working: usize,
    pub sending: usize,
    /// How many parts of that output have gone. Part 0 is the node's own.
    pub sent: usize,
    pub work_ends: Option<i128>,
    pub part_ends: Option<i128>,
}

/// How many times a buffer of the pool has been taken, filled and given back.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pool {
    pub taken: i128,
    pub filled: i128,
    pub freed: i128,
}

impl Pool {
    pub fn held(&self) -> i128 {
        self.taken - self.freed
    }
}

impl State {
    /// Whether this state equals `earlier`, shifted by one round.
    pub fn repeats(&self, earlier: &Self, setup: &Setup) -> bool {
        let mut counts = izip!(self.counts(), earlier.counts(), Self::rounds(setup));
        counts.all(|(now, then, round)| now - then == round) && self.is_in_step(earlier, setup)
    }

    /// Whether both are at the same place in every cycle and rotation, with the same jobs under way.
    pub fn is_aligned(&self, other: &Self, setup: &Setup) -> bool {
        let place = |node: &Node| (node.working, node.sending, node.sent);
        (self.deal_to, self.collect_from) == (other.deal_to, other.collect_from)
            && izip!(&self.nodes, &other.nodes).all(|(a, b)| place(a) == place(b) && a.parts == b.parts)
            && izip!(self.ends(), other.ends()).all(|(a, b)| a.is_some() == b.is_some())
            && izip!(self.counts(), other.counts(), Self::rounds(setup))
                .all(|(a, b, round)| (a - b) % round.max(1) == 0)
    }

    /// Whether they are aligned, and each job has the same time left in both.
    pub fn is_in_step(&self, other: &Self, setup: &Setup) -> bool {
        let left = |state: &Self, end: Option<i128>| end.map(|end| end - state.now);
        izip!(self.ends(), other.ends()).all(|(a, b)| left(self, a) == left(other, b)) && self.is_aligned(other, setup)
    }

    /// Applies the change from the aligned state `earlier` to this one, `times` more times.
    pub fn extrapolated(&self, earlier: &Self, times: i128) -> Self {
        let on = |now: i128, then: i128| now + times * (now - then);
        let end = |now: Option<i128>, then: Option<i128>| now.zip(then).map(|(now, then)| on(now, then));
        let pool = |now: Pool, then: Pool| Pool {
            taken: on(now.taken, then.taken),
            filled: on(now.filled, then.filled),
            freed: on(now.freed, then.freed),
        };
        let node = |(now, then): (&Node, &Node)| Node {
            inbox: pool(now.inbox, then.inbox),
            turn: pool(now.turn, then.turn),
            outbox: pool(now.outbox, then.outbox),
            work_ends: end(now.work_ends, then.work_ends),
            part_ends: end(now.part_ends, then.part_ends),
            ..now.clone()
        };
        Self {
            now: on(self.now, earlier.now),
            input: pool(self.input, earlier.input),
            output: pool(self.output, earlier.output),
            deal_ends: end(self.deal_ends, earlier.deal_ends),
            collect_ends: end(self.collect_ends, earlier.collect_ends),
            leave_ends: end(self.leave_ends, earlier.leave_ends),
            nodes: izip!(&self.nodes, &earlier.nodes).map(node).collect_vec(),
            ..*self
        }
    }

    /// In a state where nothing moves, the pool that the first unit is waiting for.
    pub fn stuck_at(&self) -> Option<&'static str> {
        let node = &self.nodes[0];
        let waits = [
            (self.input.taken == 0, "input"),
            (node.inbox.taken == 0, "node_in"),
            (node.outbox.taken == 0 && node.sending < node.working, "turn"),
            (node.outbox.taken == 0, "node_out"),
            (self.output.taken == 0, "output"),
        ];
        waits.into_iter().find_map(|(waiting, pool)| waiting.then_some(pool))
    }

    pub fn ends(&self) -> impl Iterator<Item = Option<i128>> {
        let nodes = self.nodes.iter().flat_map(|node| [node.work_ends, node.part_ends]);
        [self.deal_ends, self.collect_ends, self.leave_ends].into_iter().chain(nodes)
    }

    fn counts(&self) -> impl Iterator<Item = i128> {
        let nodes = self.nodes.iter().flat_map(|node| [node.inbox, node.turn, node.outbox]);
        [self.input, self.output].into_iter().chain(nodes).flat_map(|pool| [pool.taken, pool.filled, pool.freed])
    }

    /// What one round adds to each of the counts, when nothing falls behind.
    fn rounds(setup: &Setup) -> impl Iterator<Item = i128> {
        let units = setup.node_round();
        let node = [units, units * (setup.jobs as i128 - 1), units];
        [setup.round; 2].into_iter().chain(node.into_iter().cycle()).flat_map(|round| [round; 3])
    }
}
