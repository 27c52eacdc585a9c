//! The verifier's geometry: boxes of points, and which block and neighbours each rank has.

use std::fmt;

use super::problem::{Axis, MAX_AXES, Problem, Scheme};

/// A box of points, from `start` up to but not including `end`, in the domain's coordinates. Around
/// a periodic axis they run on past the domain's ends. An axis that the domain lacks is `0..1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: [i64; MAX_AXES],
    pub end: [i64; MAX_AXES],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Low,
    High,
}

/// One side of a block along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Face {
    pub axis: usize,
    pub side: Side,
}

/// A domain cut into blocks by a process grid. Ranks are numbered with the last axis fastest, as in MPI.
#[derive(Clone, Copy)]
pub struct Decomposition<'a> {
    pub axes: &'a [Axis],
    pub grid: &'a [u64],
    node_grid: &'a [u64],
}

/// Where a rank runs. Nodes, and the ranks within a node, are numbered with the last axis fastest too.
pub struct Seat {
    pub node: u64,
    /// The rank's index within the node.
    pub slot: usize,
}

/// One rank's position in the process grid, and its block.
#[derive(Clone, Copy)]
pub struct Subdomain {
    pub rank: u64,
    pub coordinates: [u64; MAX_AXES],
    pub block: Region,
}

impl Region {
    pub fn points(&self) -> u128 {
        (0..MAX_AXES).map(|axis| (self.end[axis] - self.start[axis]).max(0) as u128).product()
    }

    pub fn contains(&self, other: &Self) -> bool {
        (0..MAX_AXES).all(|axis| self.start[axis] <= other.start[axis] && other.end[axis] <= self.end[axis])
    }

    /// The same box with another extent along one axis.
    pub fn spanning(mut self, axis: usize, start: i64, end: i64) -> Self {
        (self.start[axis], self.end[axis]) = (start, end);
        self
    }
}

impl Face {
    pub fn both(axis: usize) -> [Self; 2] {
        [Side::Low, Side::High].map(|side| Self { axis, side })
    }

    pub fn opposite(self) -> Self {
        Self { side: if self.side == Side::Low { Side::High } else { Side::Low }, ..self }
    }
}

impl fmt::Display for Face {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} side of axis {}", if self.side == Side::Low { "low" } else { "high" }, self.axis)
    }
}

impl<'a> Decomposition<'a> {
    pub fn new(problem: &'a Problem, scheme: &'a Scheme) -> Self {
        Self { axes: &problem.axes, grid: &scheme.grid, node_grid: scheme.node_grid() }
    }

    pub fn seat(&self, rank: u64) -> Seat {
        if self.node_grid.iter().all(|&ranks| ranks == 1) {
            return Seat { node: rank, slot: 0 };
        }
        let (mut node, mut slot) = (0, 0);
        let mut stride: u64 = self.grid.iter().product();
        for (&ranks, &per_node) in self.grid.iter().zip(self.node_grid) {
            stride /= ranks;
            let coordinate = rank / stride % ranks;
            node = node * (ranks / per_node) + coordinate / per_node;
            slot = slot * per_node + coordinate % per_node;
        }
        Seat { node, slot: slot as usize }
    }

    /// A node's ranks, in the order of their slots.
    pub fn ranks_of(self, node: u64) -> impl Iterator<Item = Subdomain> {
        (0..self.node_grid.iter().product()).map(move |mut slot: u64| {
            let (mut node, mut rank, mut stride) = (node, 0, 1);
            for (&ranks, &per_node) in self.grid.iter().zip(self.node_grid).rev() {
                let nodes = ranks / per_node;
                rank += stride * (node % nodes * per_node + slot % per_node);
                node /= nodes;
                slot /= per_node;
                stride *= ranks;
            }
            self.subdomain(rank)
        })
    }

    pub fn subdomain(&self, rank: u64) -> Subdomain {
        let block = Region { start: [0; MAX_AXES], end: [1; MAX_AXES] };
        let (mut subdomain, mut rest) = (Subdomain { rank, coordinates: [0; MAX_AXES], block }, rank);
        for (axis, &ranks) in self.grid.iter().enumerate().rev() {
            let (coordinate, points) = (rest % ranks, self.axes[axis].points);
            // The first blocks take one each of the points that are left over.
            let cut = |before: u64| (before * (points / ranks) + before.min(points % ranks)) as i64;
            subdomain.coordinates[axis] = coordinate;
            subdomain.block = subdomain.block.spanning(axis, cut(coordinate), cut(coordinate + 1));
            rest /= ranks;
        }
        subdomain
    }

    /// Whether another rank lies across a face.
    pub fn has_neighbour(&self, subdomain: &Subdomain, face: Face) -> bool {
        self.grid[face.axis] > 1 && (self.axes[face.axis].periodic || !self.is_border(subdomain, face))
    }

    /// The rank across a face, and the shift that takes a point into that rank's coordinates.
    /// The shift is 0 except across the ends of a periodic axis.
    pub fn neighbour(&self, subdomain: &Subdomain, face: Face) -> Option<(u64, i64)> {
        let stride: u64 = self.grid[face.axis + 1..].iter().product();
        let (span, length) = (stride * (self.grid[face.axis] - 1), self.axes[face.axis].points as i64);
        self.has_neighbour(subdomain, face).then(|| match (face.side, self.is_border(subdomain, face)) {
            (Side::Low, false) => (subdomain.rank - stride, 0),
            (Side::High, false) => (subdomain.rank + stride, 0),
            (Side::Low, true) => (subdomain.rank + span, length),
            (Side::High, true) => (subdomain.rank - span, -length),
        })
    }

    fn is_border(&self, subdomain: &Subdomain, Face { axis, side }: Face) -> bool {
        subdomain.coordinates[axis] == if side == Side::Low { 0 } else { self.grid[axis] - 1 }
    }

    /// A region as `[0..4, -1..9]`.
    pub fn show(&self, region: &Region) -> String {
        let extents = (0..self.axes.len()).map(|axis| format!("{}..{}", region.start[axis], region.end[axis]));
        format!("[{}]", itertools::join(extents, ", "))
    }
}
