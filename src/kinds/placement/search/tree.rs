//! Depth-first branch and bound: first a processor for every task, then the order on each.
//!
//! Every branch splits the schedules in two, so none is met twice. When no schedule has a task on a
//! processor, none has its twin on an interchangeable one either, and the second branch drops those too.

use itertools::Itertools;

use super::{
    super::model::{BACKWARD, FORWARD, Schedule, Time},
    State,
    small::{Set, Small, members},
    windows::{Node, Propagator},
};

/// A tree stops for good once its stack holds this many pairs of head and tail, which is 128 MiB.
const MAX_WINDOWS: usize = 1 << 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// No schedule both meets the deadline and beats the best one.
    Exhausted,
    Paused,
}

#[derive(Clone, Copy)]
enum Decision {
    Place { task: usize, here: usize },
    Order { first: usize, second: usize },
}

pub struct Tree<'a> {
    small: &'a Small<'a>,
    propagator: Propagator<'a>,
    /// The first `depth` nodes are still to be explored, from the top. The rest are kept for their allocations.
    stack: Vec<Node>,
    depth: usize,
    /// How many nodes were refuted while each task was the last one placed.
    failures: Vec<Time>,
    last_placed: usize,
}

impl<'a> Tree<'a> {
    pub fn new(small: &'a Small) -> Self {
        Self {
            small,
            propagator: Propagator::new(small),
            stack: vec![Node::root(small)],
            depth: 1,
            failures: vec![0; small.tasks],
            last_placed: 0,
        }
    }

    pub fn restart(&mut self) {
        (self.stack[0], self.depth) = (Node::root(self.small), 1);
    }

    /// Explores up to `nodes` more nodes. Until a restart, `deadline` must not rise from call to call.
    pub fn explore(&mut self, state: &mut State, deadline: Time, nodes: u64) -> Ending {
        for _ in 0..nodes {
            if self.depth == 0 || self.depth * self.small.times.len() > MAX_WINDOWS || !state.step() {
                break;
            }
            self.visit(state, deadline.min(state.best.makespan - 1));
        }
        if self.depth == 0 { Ending::Exhausted } else { Ending::Paused }
    }

    fn visit(&mut self, state: &mut State, deadline: Time) {
        if self.propagator.tighten(&mut self.stack[self.depth - 1], deadline).is_err() {
            self.failures[self.last_placed] += 1;
            self.depth -= 1;
            return;
        }
        let node = &self.stack[self.depth - 1];
        if let Some(decision) = self.placement(node).or_else(|| self.ordering(node, true)) {
            return self.branch(decision);
        }
        let schedule = self.earliest_schedule(node);
        state.offer(&schedule);
        // A node that held a good schedule stays, since it may hold a better one.
        if schedule.makespan > deadline {
            match self.ordering(node, false) {
                Some(decision) => self.branch(decision),
                None => self.depth -= 1,
            }
        }
    }

    /// Replaces the top node with one that denies `decision`, and above it one that takes it.
    fn branch(&mut self, decision: Decision) {
        if self.stack.len() == self.depth {
            self.stack.push(Node::default());
        }
        let [denied, taken] = self.stack.get_disjoint_mut([self.depth - 1, self.depth]).expect("both are there");
        taken.copy(denied);
        self.depth += 1;
        match decision {
            Decision::Place { task, here } => {
                self.last_placed = task;
                taken.open[task] = 1 << here;
                taken.used |= 1 << here;
                taken.placed |= 1 << task;
                let processors = self.small.interchangeable(here, denied.used);
                members(self.small.twins[task] & !denied.placed).for_each(|twin| denied.open[twin] &= !processors);
                if denied.open.contains(&0) {
                    self.depth -= 1;
                    self.stack.swap(self.depth - 1, self.depth);
                }
            }
            Decision::Order { first, second } => {
                taken.order(first, second);
                denied.order(second, first);
            }
        }
    }

    /// A task's head, time and tail on a processor.
    fn window(&self, node: &Node, task: usize, here: usize) -> [Time; 3] {
        let at = task * self.small.processors.len() + here;
        [node.head[FORWARD][at], self.small.times[at], node.head[BACKWARD][at]]
    }

    /// Places a task where its path is shortest. Long tasks on long paths go first, as do those that have
    /// often failed, since a refutation near the root saves the most.
    fn placement(&self, node: &Node) -> Option<Decision> {
        let path = |task: usize, here: usize| self.window(node, task, here).into_iter().sum::<Time>();
        let urgency = |&task: &usize| {
            let weight = |here| path(task, here) + self.window(node, task, here)[1];
            members(node.open[task]).map(weight).min().unwrap_or(0).saturating_mul(1 + self.failures[task])
        };
        let task = (0..self.small.tasks).filter(|&task| node.processor(task).is_none()).max_by_key(urgency)?;
        let here = members(node.open[task]).min_by_key(|&here| path(task, here))?;
        Some(Decision::Place { task, here })
    }

    /// Orders two tasks that share a processor. Picks the pair whose path is longest even in its better order.
    fn ordering(&self, node: &Node, must_overlap: bool) -> Option<Decision> {
        let pair = |(one, other): (usize, usize)| {
            let here = node.processor(one).filter(|_| node.open[one] == node.open[other])?;
            let is_ordered = (node.earlier[FORWARD][one] | node.earlier[BACKWARD][one]) >> other & 1 == 1;
            let [[head, time, tail], [other_head, other_time, other_tail]] =
                [one, other].map(|task| self.window(node, task, here));
            let overlaps = head < other_head + other_time && other_head < head + time;
            let (ahead, behind) = (head + other_tail, other_head + tail);
            let (first, second) = if ahead <= behind { (one, other) } else { (other, one) };
            let path = ahead.min(behind) + time + other_time;
            (!is_ordered && (overlaps || !must_overlap)).then_some((path, Decision::Order { first, second }))
        };
        let pairs = (0..self.small.tasks).flat_map(|one| (0..one).map(move |other| (one, other)));
        pairs.filter_map(pair).max_by_key(|&(path, _)| path).map(|(_, decision)| decision)
    }

    /// The schedule that keeps a node's processors and orders, and otherwise goes by the heads.
    fn earliest_schedule(&self, node: &Node) -> Schedule {
        let processors = (0..self.small.tasks).filter_map(|task| node.processor(task)).collect_vec();
        let mut left = Set::MAX >> (Set::BITS as usize - self.small.tasks);
        let sequence = std::iter::from_fn(|| {
            let ready = members(left).filter(|&task| node.earlier[FORWARD][task] & left == 0);
            ready.min_by_key(|&task| self.window(node, task, processors[task])).inspect(|task| left &= !(1 << task))
        });
        let sequence = sequence.collect();
        self.small.model.schedule(sequence, processors.iter().map(|&here| self.small.processors[here]).collect())
    }
}
