//! Depth-first branch and bound: first a processor for every task, then the order on each.
//!
//! Every branch splits the schedules in two, so none is met twice. When no schedule has a task on a
//! processor, none has its twin on an interchangeable one either, and the second branch drops those too.

mod branching;

use itertools::Itertools;

use super::{
    super::{
        model::{FORWARD, Time},
        schedule::Schedule,
    },
    forest::{Ending, Explore},
    node::Node,
    packing::{self, Packing},
    sequencing::Moves,
    small::{Set, Small, members},
    state::State,
    windows::{Propagator, Refuted},
};

/// The subtrees of a tree share room for this many pairs of head and tail, which is 128 MiB. One that has used up
/// its share stops for good.
const MAX_WINDOWS: usize = 1 << 22;
/// The depth that a subtree should have room for.
const USUAL_DEPTH: usize = 512;
/// A node's propagation takes about as long as this many moves of the packing search.
const MOVES_PER_STEP: u64 = 128;
/// The limits on the moves at one node. The upper one keeps it to a fraction of a second.
const FEWEST_MOVES: u64 = 200;
const MOST_MOVES: u64 = 1 << 21;

#[derive(Clone, Copy, PartialEq)]
pub enum Strategy {
    /// Places long tasks on long paths first.
    LongestFirst,
    /// Places first the tasks that can come first or last on a processor, since they decide its idle time. Each node
    /// then tries to pack the others, and follows the packing that it finds.
    Packing,
}

#[derive(Clone, Copy)]
enum Decision {
    Place { task: usize, here: usize },
    Order { first: usize, second: usize },
}

#[derive(Clone)]
pub struct Tree<'a> {
    small: &'a Small<'a>,
    strategy: Strategy,
    propagator: Propagator<'a>,
    /// The first `depth` nodes are still to be explored, from the top. The rest are kept for their allocations.
    stack: Vec<Node>,
    depth: usize,
    /// How many nodes were refuted while each task was the last one placed.
    failures: Vec<Time>,
    last_placed: usize,
    /// The moves that the packing search may take at the root.
    moves: u64,
    /// The processor of each task in the last packing, if one was found.
    hint: Vec<usize>,
}

impl Explore for Tree<'_> {
    fn explore(&mut self, state: &mut State, deadline: Time, steps: u64) -> Ending {
        let until = state.steps.saturating_add(steps);
        let deepest = MAX_WINDOWS / self.most_subtrees() / self.small.times.len();
        while (1..=deepest).contains(&self.depth) && state.steps < until && state.step() {
            self.visit(state, deadline.min(state.best.makespan - 1));
        }
        if self.depth == 0 { Ending::Exhausted } else { Ending::Paused }
    }

    fn restart(&mut self, steps: u64) {
        self.stack[0] = Node::root(self.small);
        self.depth = 1;
        // The root may take an eighth of the run.
        self.moves = MOST_MOVES.min(steps * MOVES_PER_STEP / 8);
    }

    fn split(&mut self) -> Option<Self> {
        if self.depth < 2 {
            return None;
        }
        let mut stack = std::mem::take(&mut self.stack);
        let part = Self { stack: vec![stack.remove(0)], depth: 1, ..self.clone() };
        self.stack = stack;
        self.depth -= 1;
        Some(part)
    }

    fn most_subtrees(&self) -> usize {
        (MAX_WINDOWS / USUAL_DEPTH / self.small.times.len()).max(1)
    }
}

impl<'a> Tree<'a> {
    pub fn new(small: &'a Small, strategy: Strategy) -> Self {
        Self {
            small,
            strategy,
            propagator: Propagator::new(small),
            stack: vec![Node::root(small)],
            depth: 1,
            failures: vec![0; small.tasks],
            last_placed: 0,
            moves: 0,
            hint: Vec::new(),
        }
    }

    fn visit(&mut self, state: &mut State, deadline: Time) {
        let outcome = self.propagator.tighten(&mut self.stack[self.depth - 1], deadline);
        if outcome.and_then(|()| self.pack(state, deadline)).is_err() {
            self.failures[self.last_placed] += 1;
            self.depth -= 1;
            return;
        }
        let node = &self.stack[self.depth - 1];
        if let Some(decision) = self.decide(node) {
            return self.branch(decision);
        }
        let schedule = self.earliest_schedule(node);
        state.offer(&schedule);
        // A node that held a good schedule stays, since it may hold a better one.
        if schedule.makespan > deadline {
            match self.ordering(node, |_, _| true) {
                Some(decision) => self.branch(decision),
                None => self.depth -= 1,
            }
        }
    }

    /// Tries to pack the top node. Each time that this gives up, the nodes below get half as many moves.
    fn pack(&mut self, state: &mut State, deadline: Time) -> Result<(), Refuted> {
        let node = &mut self.stack[self.depth - 1];
        if self.strategy != Strategy::Packing || node.unplaced() == 0 {
            return Ok(());
        }
        let granted = self.moves.unbounded_shr(node.stalls).max(FEWEST_MOVES);
        let mut moves = Moves(granted);
        let packing = packing::pack(self.small, node, deadline, &self.hint, &mut moves);
        state.steps += (granted - moves.0) / MOVES_PER_STEP;
        match packing {
            Packing::Found(processor) => self.hint = processor,
            Packing::Impossible => return Err(Refuted),
            Packing::Unknown => {
                node.stalls += 1;
                self.hint.clear();
            }
        }
        Ok(())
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

    /// The schedule that keeps a node's processors and orders, and otherwise goes by the heads.
    fn earliest_schedule(&self, node: &Node) -> Schedule {
        let processors = (0..self.small.tasks).filter_map(|task| node.processor(task)).collect_vec();
        let mut left = Set::MAX >> (Set::BITS as usize - self.small.tasks);
        let sequence = std::iter::from_fn(|| {
            let ready = members(left).filter(|&task| node.earlier[FORWARD][task] & left == 0);
            ready
                .min_by_key(|&task| node.window(self.small, task, processors[task]))
                .inspect(|task| left &= !(1 << task))
        });
        let sequence = sequence.collect();
        self.small.model.schedule(sequence, processors.iter().map(|&here| self.small.processors[here]).collect())
    }
}
