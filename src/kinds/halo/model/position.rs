//! The nodes and ranks along one axis that can be the slowest.

use crate::kinds::halo::problem::Axis;

/// A rank's share of one axis.
#[derive(Clone, Copy, PartialEq)]
pub struct Position {
    pub length: u64,
    /// To how many neighbours it sends along the axis.
    pub sides: u64,
    pub depth: u64,
}

/// A node's share of one axis.
#[derive(Clone, Copy)]
pub struct NodePosition {
    /// The lengths and the sides of a row of its ranks, added up.
    pub total: Position,
    /// Its critical ranks: the same one twice, unless the first is longer and the second has more neighbours.
    pub ranks: [Position; 2],
    /// On how many sides another node lies.
    pub network_sides: u64,
    /// The most neighbours that one of its ranks has within the node.
    pub intranode_sides: u64,
}

impl Position {
    /// The length with the halos for `steps` steps.
    pub fn widened(self, steps: u64) -> u64 {
        self.length + self.sides * self.depth * steps
    }

    /// The length that a step can compute without a halo.
    pub fn interior(self) -> u64 {
        self.length.saturating_sub(self.sides * self.depth)
    }
}

impl NodePosition {
    /// Stands in for the axes that a domain of fewer than four lacks.
    pub const ABSENT_AXIS: Self = Self::silent(1, 1);

    /// On an axis along which nothing is sent.
    const fn silent(total_length: u64, longest: u64) -> Self {
        let total = Position { length: total_length, sides: 0, depth: 0 };
        Self { total, ranks: [Position { length: longest, ..total }; 2], network_sides: 0, intranode_sides: 0 }
    }

    /// The one or two critical nodes of an axis with `ranks` ranks, `per_node` of them to a node.
    pub fn critical(axis: &Axis, ranks: u64, per_node: u64) -> (Self, Option<Self>) {
        let (shorter, larger_blocks) = (axis.points / ranks, axis.points % ranks);
        let length = |first: u64, count: u64| count * shorter + larger_blocks.saturating_sub(first).min(count);
        if ranks == 1 || axis.depth == 0 {
            return (Self::silent(length(0, per_node), length(0, 1)), None);
        }
        // The neighbours that a row of ranks lacks at the ends of an open axis.
        let borders = |first: u64, count: u64| match axis.periodic {
            true => 0,
            false => u64::from(first == 0) + u64::from(first + count == ranks),
        };
        let row = |first, count| Position {
            length: length(first, count),
            sides: 2 * count - borders(first, count),
            depth: axis.depth,
        };
        let node_from = |first| {
            let (rank, next) = (row(first, 1), row(first + u64::from(per_node > 1), 1));
            let holds_ring = axis.periodic && per_node == ranks;
            Self {
                total: row(first, per_node),
                ranks: match (rank.length > next.length, next.sides > rank.sides) {
                    (true, true) => [rank, next],
                    (false, true) => [next; 2],
                    (_, false) => [rank; 2],
                },
                network_sides: if per_node == ranks { 0 } else { 2 - borders(first, per_node) },
                intranode_sides: if holds_ring { 2 } else { (per_node - 1).min(2) },
            }
        };
        if axis.periodic || ranks < 3 * per_node {
            return (node_from(0), None);
        }
        let (first, second) = (node_from(0), node_from(per_node));
        if first.total.length > second.total.length { (first, Some(second)) } else { (second, None) }
    }

    pub fn has_two_critical_ranks(&self) -> bool {
        self.ranks[0] != self.ranks[1]
    }
}
