//! What to branch on. Any choice here is correct, and only the size of the tree depends on it.

use itertools::Itertools;

use super::{
    super::{
        super::model::{BACKWARD, FORWARD, Time, opposite},
        node::Node,
        small::members,
    },
    Decision, Strategy, Tree,
};

impl Tree<'_> {
    /// The next decision, unless every task is placed and none overlaps another when all start at their heads.
    pub(super) fn decide(&self, node: &Node) -> Option<Decision> {
        let unplaced = node.unplaced();
        let overlap = |direction: usize, pair: [usize; 2], here: usize| {
            let [(start, end), (other_start, other_end)] = pair.map(|task| {
                let [head, time, tail] = node.window(self.small, task, here);
                let start = if direction == FORWARD { head } else { tail };
                (start, start + time)
            });
            start < other_end && other_start < end
        };
        // The order of two tasks moves the heads of those that follow them, and the packing depends on those.
        let delays_unplaced = |pair: [usize; 2], here: usize| {
            [FORWARD, BACKWARD].into_iter().any(|direction| {
                let followers = &node.earlier[opposite(direction)];
                (followers[pair[0]] | followers[pair[1]]) & unplaced != 0 && overlap(direction, pair, here)
            })
        };
        let task = match self.strategy {
            _ if unplaced == 0 => return self.ordering(node, |pair, here| overlap(FORWARD, pair, here)),
            Strategy::LongestFirst => members(unplaced).max_by_key(|&task| self.urgency(node, task))?,
            Strategy::Packing => match self.ordering(node, delays_unplaced) {
                Some(decision) => return Some(decision),
                None => self.outermost(node)?,
            },
        };
        let shortest_path = || members(node.open[task]).min_by_key(|&here| self.path(node, task, here));
        Some(Decision::Place { task, here: self.hint.get(task).copied().or_else(shortest_path)? })
    }

    fn path(&self, node: &Node, task: usize, here: usize) -> Time {
        node.window(self.small, task, here).into_iter().sum()
    }

    /// High for long tasks on long paths, and for those that have often failed, since a refutation near the root
    /// saves the most.
    fn urgency(&self, node: &Node, task: usize) -> Time {
        let weight = |here| self.path(node, task, here) + node.window(self.small, task, here)[1];
        members(node.open[task]).map(weight).min().unwrap_or(0).saturating_mul(1 + self.failures[task])
    }

    /// The unplaced task that the fewest others could precede, or the fewest could follow.
    fn outermost(&self, node: &Node) -> Option<usize> {
        let margins = |task: usize| {
            let windows = members(node.open[task]).map(|here| node.window(self.small, task, here));
            windows.fold((0, 0), |(head, tail), window| (window[0].max(head), window[2].max(tail)))
        };
        let tasks = members(node.unplaced()).map(|task| (task, margins(task))).collect_vec();
        let rank = |(head, tail): (Time, Time)| {
            let before = tasks.iter().filter(|(_, other)| other.0 <= head).count();
            before.min(tasks.iter().filter(|(_, other)| other.1 <= tail).count())
        };
        tasks.iter().min_by_key(|&&(task, margins)| (rank(margins), -self.urgency(node, task))).map(|&(task, _)| task)
    }

    /// Orders two tasks that share a processor. Of the pairs that `matter`, picks the one whose path is longest even
    /// in its better order.
    pub(super) fn ordering(&self, node: &Node, matter: impl Fn([usize; 2], usize) -> bool) -> Option<Decision> {
        let pair = |(one, other): (usize, usize)| {
            let is_ordered = (node.earlier[FORWARD][one] | node.earlier[BACKWARD][one]) >> other & 1 == 1;
            let here = node.processor(one).filter(|_| node.open[one] == node.open[other] && !is_ordered)?;
            let [[head, time, tail], [other_head, other_time, other_tail]] =
                [one, other].map(|task| node.window(self.small, task, here));
            let (ahead, behind) = (head + other_tail, other_head + tail);
            let (first, second) = if ahead <= behind { (one, other) } else { (other, one) };
            let path = ahead.min(behind) + time + other_time;
            matter([one, other], here).then_some((path, Decision::Order { first, second }))
        };
        let placed = (0..self.small.tasks).filter(|&task| node.processor(task).is_some());
        let pairs = placed.flat_map(|one| (0..one).map(move |other| (one, other)));
        pairs.filter_map(pair).max_by_key(|&(path, _)| path).map(|(_, decision)| decision)
    }
}
