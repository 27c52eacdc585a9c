//! A node of the tree: the decisions so far, and what follows from them.

use itertools::Itertools;

use super::{
    super::model::{BACKWARD, FORWARD, Time},
    small::{Set, Small, members},
};

#[derive(Clone, Default)]
pub struct Node {
    /// The processors still open to each task.
    pub open: Vec<Set>,
    /// The processors on which a branching decision has placed a task.
    pub used: Set,
    /// The tasks that a decision has placed.
    pub placed: Set,
    /// At how many nodes on the way here the packing search gave up.
    pub stalls: u32,
    /// Heads and tails: by direction, then task, then processor.
    pub head: [Vec<Time>; 2],
    /// The tasks that end before each one starts, by direction. It is transitive.
    pub earlier: [Vec<Set>; 2],
}

impl Node {
    pub fn root(small: &Small) -> Self {
        let (zeros, nothing) = (vec![0; small.times.len()], vec![0; small.tasks]);
        let (head, earlier) = ([zeros.clone(), zeros], [nothing.clone(), nothing]);
        let mut root = Self { open: small.allowed.clone(), used: 0, placed: 0, stalls: 0, head, earlier };
        small.model.graph.edges.iter().for_each(|edge| root.order(edge.from, edge.to));
        root
    }

    /// Copies `other` into the memory that this node already has.
    pub fn copy(&mut self, other: &Self) {
        self.open.clone_from(&other.open);
        self.stalls = other.stalls;
        (self.used, self.placed) = (other.used, other.placed);
        for direction in [FORWARD, BACKWARD] {
            self.head[direction].clone_from(&other.head[direction]);
            self.earlier[direction].clone_from(&other.earlier[direction]);
        }
    }

    pub fn order(&mut self, first: usize, second: usize) {
        let before = self.earlier[FORWARD][first] | 1 << first;
        let after = self.earlier[BACKWARD][second] | 1 << second;
        members(after).for_each(|task| self.earlier[FORWARD][task] |= before);
        members(before).for_each(|task| self.earlier[BACKWARD][task] |= after);
    }

    /// A task's head, time and tail on a processor.
    pub fn window(&self, small: &Small, task: usize, here: usize) -> [Time; 3] {
        let at = task * small.processors.len() + here;
        [self.head[FORWARD][at], small.times[at], self.head[BACKWARD][at]]
    }

    /// The tasks to which several processors are still open.
    pub fn unplaced(&self) -> Set {
        self.open.iter().positions(|open| !open.is_power_of_two()).map(|task| 1 << task).sum()
    }

    /// A task's processor, once only one is open to it.
    pub fn processor(&self, task: usize) -> Option<usize> {
        self.open[task].is_power_of_two().then(|| self.open[task].trailing_zeros() as usize)
    }
}
