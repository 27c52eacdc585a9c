//! The solver's formulas.
//!
//! Time, memory and bytes never fall when a block grows or gains a neighbour. So along most axes one
//! node has both the largest blocks and the most neighbours, and its own sends end no sooner than
//! any message to it. The exception is an open axis, where the first node may have larger blocks
//! than the second but has one neighbour fewer. Then both are *critical*, and the second may wait
//! for the first. The same holds for the first two ranks in a node. So whatever the grid, at most 16
//! nodes, and 16 ranks in each, can be the slowest.

mod link;
mod position;

use link::LinkCost;
use position::{NodePosition, Position};

use super::problem::{MAX_AXES, Problem, Scheme, Stencil};
use crate::base::{
    exact::{Exact, Picos, ratio, seconds, whole},
    metrics::Claim,
};

const MAX_CRITICAL: usize = 1 << MAX_AXES;

pub struct Model<'a> {
    problem: &'a Problem,
    network: LinkCost,
    intranode: LinkCost,
}

/// The formulas for one grid and one node grid.
///
/// A critical node is named by a set of bits: the axes on which it is the second node, not the first.
/// So is a critical rank within its node.
pub struct GridModel<'a> {
    model: &'a Model<'a>,
    /// The first and the second critical node on each axis.
    nodes: [[NodePosition; 2]; MAX_AXES],
    /// The axes that have a second critical node, as bits.
    contested: usize,
    /// The most steps per exchange that leave no block thin. A grid that sends nothing gains nothing past 1.
    pub most_steps: u64,
}

/// The slowest rank's time for an exchange and its steps.
#[derive(Clone, Copy, Default)]
pub struct Round {
    pub plain: Picos,
    /// Never more than `plain`.
    pub overlapped: Picos,
}

/// Where a rank, or a node's ranks taken together, stand on each axis.
type Positions = [Position; MAX_AXES];

impl<'a> Model<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let cost = |link| LinkCost::new(link, problem.point_bytes);
        Self { problem, network: cost(&problem.machine.network), intranode: cost(&problem.machine.intranode) }
    }

    /// The most ranks that each axis can take.
    pub fn most_ranks(&self) -> Vec<u64> {
        let axes = self.problem.axes.iter();
        axes.map(|axis| if axis.whole { 1 } else { (axis.points / axis.depth.max(1)).max(1) }).collect()
    }

    /// The time to compute the largest block once, which no scheme on the grid beats.
    pub fn largest_block_time(&self, grid: &[u64]) -> Picos {
        let points: u64 =
            self.problem.axes.iter().zip(grid).map(|(axis, &ranks)| axis.points.div_ceil(ranks)).product();
        u128::from(points) * self.problem.point_time
    }

    /// `grid` must be within [`Model::most_ranks`], and `node_grid` must divide it.
    pub fn on_grid(&self, grid: &[u64], node_grid: &[u64]) -> GridModel<'_> {
        let mut nodes = [[NodePosition::ABSENT_AXIS; 2]; MAX_AXES];
        let mut contested = 0;
        for (index, axis) in self.problem.axes.iter().enumerate() {
            let (first, second) = NodePosition::critical(axis, grid[index], node_grid[index]);
            nodes[index] = [first, second.unwrap_or(first)];
            contested |= usize::from(second.is_some()) << index;
        }
        let cut_axes = self.problem.axes.iter().zip(grid).filter(|&(axis, &ranks)| ranks > 1 && axis.depth > 0);
        let most_steps = cut_axes.map(|(axis, &ranks)| axis.points / ranks / axis.depth).min().unwrap_or(1);
        GridModel { model: self, nodes, contested, most_steps }
    }

    /// The most that a rank holds, which does not depend on the node grid.
    pub fn memory(&self, grid: &[u64], steps: u64) -> u128 {
        self.on_grid(grid, &[1; MAX_AXES]).memory(steps)
    }

    /// Seconds a step on one rank, whatever its memory.
    pub fn serial_time(&self) -> Exact {
        seconds(self.problem.points() * self.problem.point_time)
    }

    /// Seconds a step.
    pub fn time(&self, scheme: &Scheme) -> Exact {
        let round = self.on_grid(&scheme.grid, scheme.node_grid()).round(scheme.steps_per_exchange);
        seconds(if scheme.overlap { round.overlapped } else { round.plain }) * ratio(1, scheme.steps_per_exchange)
    }

    pub fn claim(&self, scheme: &Scheme) -> Claim {
        let grid_model = self.on_grid(&scheme.grid, scheme.node_grid());
        let (steps, time) = (scheme.steps_per_exchange, self.time(scheme));
        let speedup = self.serial_time() / &time;
        let claim = Claim::default()
            .exactly("time_seconds", time)
            .exactly("speedup", speedup.clone())
            .exactly("efficiency", speedup / whole(self.problem.ranks))
            .exactly("sent_bytes", whole(grid_model.sent_bytes(steps)))
            .exactly("peak_memory_bytes", whole(grid_model.memory(steps)));
        match self.problem.ranks_per_node {
            Some(_) => claim.exactly("network_bytes", whole(grid_model.network_bytes(steps))),
            None => claim,
        }
    }
}

impl GridModel<'_> {
    fn memory(&self, steps: u64) -> u128 {
        let held = |rank: Positions| volume(|axis| rank[axis].widened(steps));
        2 * self.model.problem.point_bytes * self.critical_ranks().map(held).max().unwrap_or(0)
    }

    pub fn fits(&self, steps: u64) -> bool {
        self.memory(steps) <= self.model.problem.memory.into()
    }

    /// What the busiest rank sends in one exchange, on both links.
    pub fn sent_bytes(&self, steps: u64) -> u128 {
        let along = |rank: Positions, axis: usize| u128::from(rank[axis].sides) * self.face(&[rank], axis, steps);
        let sent = |rank| self.sending_axes().map(|axis| along(rank, axis)).sum();
        self.model.problem.point_bytes * self.critical_ranks().map(sent).max().unwrap_or(0)
    }

    /// What the busiest node sends over the network in one exchange.
    pub fn network_bytes(&self, steps: u64) -> u128 {
        let along = |node, axis| u128::from(self.node(node, axis).network_sides) * self.node_face(node, axis, steps);
        let sent = |node| self.sending_axes().map(|axis| along(node, axis)).sum();
        self.model.problem.point_bytes * subsets(self.contested).map(sent).max().unwrap_or(0)
    }

    pub fn round(&self, steps: u64) -> Round {
        self.round_with(steps, |link, points| link.latency + link.transfer(points))
    }

    /// A time which, divided by `first`, is at most the time a step for any s from `first` to `last`.
    ///
    /// From two steps on, the latency's share of a step falls as s grows, and every other share
    /// rises or stays. So the latency is taken at `last` and the rest at `first`, less a
    /// picosecond for each message's rounding.
    pub fn least_round(&self, first: u64, last: u64) -> Picos {
        let least_time = |link: &LinkCost, points| {
            link.latency * u128::from(first) / u128::from(last) + link.transfer(points).saturating_sub(1)
        };
        self.round_with(first, least_time).overlapped
    }

    fn round_with(&self, steps: u64, message_time: impl Fn(&LinkCost, u128) -> Picos) -> Round {
        let exchanges = self.exchange_times(steps, message_time);
        let point_time = self.model.problem.point_time;
        let mut slowest = Round::default();
        for node in subsets(self.contested) {
            for rank in self.ranks_of(node) {
                let work = point_time * computed_points(&rank, steps);
                let interior = point_time * volume(|axis| rank[axis].interior());
                slowest.plain = slowest.plain.max(exchanges[node] + work);
                slowest.overlapped = slowest.overlapped.max(exchanges[node].saturating_sub(interior) + work);
            }
        }
        slowest
    }

    /// When each critical node's exchange is over.
    fn exchange_times(&self, steps: u64, message_time: impl Fn(&LinkCost, u128) -> Picos) -> [Picos; MAX_CRITICAL] {
        // When each node may start the next axis, and when its last halo so far has come.
        let (mut free, mut supplied) = ([0; MAX_CRITICAL], [0; MAX_CRITICAL]);
        for axis in self.sending_axes() {
            // The second node comes before the first, whose `free` is then still its start of this axis.
            for node in subsets(self.contested) {
                let NodePosition { network_sides, intranode_sides, .. } = *self.node(node, axis);
                let mut busy = 0;
                if network_sides > 0 {
                    let transfer = message_time(&self.model.network, self.node_face(node, axis, steps));
                    supplied[node] = Picos::max(supplied[node], free[node & !(1 << axis)] + transfer);
                    busy = u128::from(network_sides) * transfer;
                }
                if intranode_sides > 0 {
                    let ranks = [0, usize::MAX].map(|rank| self.rank(node, rank));
                    let message = message_time(&self.model.intranode, self.face(&ranks, axis, steps));
                    busy = busy.max(u128::from(intranode_sides) * message);
                }
                free[node] += busy;
                if self.has_corners(steps) {
                    free[node] = free[node].max(supplied[node]);
                }
            }
        }
        std::array::from_fn(|node| free[node].max(supplied[node]))
    }

    fn has_corners(&self, steps: u64) -> bool {
        steps > 1 || self.model.problem.stencil == Stencil::Box
    }

    /// The points in the largest message along `axis`, from a rank that has any of `choices` on each axis.
    fn face(&self, choices: &[Positions], axis: usize, steps: u64) -> u128 {
        let extent = |other: usize, at: Position| match other {
            _ if other == axis => steps * at.depth,
            _ if other < axis && self.has_corners(steps) => at.widened(steps),
            _ => at.length,
        };
        volume(|other| choices.iter().map(|choice| extent(other, choice[other])).max().unwrap_or(0))
    }

    /// The points in all the messages that cross one face of a node.
    fn node_face(&self, node: usize, axis: usize, steps: u64) -> u128 {
        self.face(&[std::array::from_fn(|other| self.node(node, other).total)], axis, steps)
    }

    fn node(&self, node: usize, axis: usize) -> &NodePosition {
        &self.nodes[axis][node >> axis & 1]
    }

    fn rank(&self, node: usize, rank: usize) -> Positions {
        std::array::from_fn(|axis| self.node(node, axis).ranks[rank >> axis & 1])
    }

    fn ranks_of(&self, node: usize) -> impl Iterator<Item = Positions> {
        let contested = (0..MAX_AXES).map(|axis| usize::from(self.node(node, axis).has_two_critical_ranks()) << axis);
        subsets(contested.sum()).map(move |rank| self.rank(node, rank))
    }

    fn critical_ranks(&self) -> impl Iterator<Item = Positions> {
        subsets(self.contested).flat_map(|node| self.ranks_of(node))
    }

    fn sending_axes(&self) -> impl Iterator<Item = usize> {
        (0..MAX_AXES).filter(|&axis| self.nodes[axis][0].total.sides > 0)
    }
}

/// The subsets of a set of bits, in falling order.
fn subsets(bits: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(bits), move |subset| Some(subset.checked_sub(1)? & bits))
}

fn volume(extent: impl Fn(usize) -> u64) -> u128 {
    (0..MAX_AXES).map(|axis| u128::from(extent(axis))).product()
}

/// The sum over k < `steps` of the block widened k times, which is a polynomial in k.
fn computed_points(rank: &Positions, steps: u64) -> u128 {
    if steps == 1 {
        return volume(|axis| rank[axis].length);
    }
    let mut coefficients = [0; MAX_AXES + 1];
    coefficients[0] = 1;
    for (axis, &Position { length, sides, depth }) in rank.iter().enumerate() {
        let mut lower = 0;
        for coefficient in &mut coefficients[..axis + 2] {
            let product = *coefficient * u128::from(length) + lower * u128::from(sides * depth);
            lower = std::mem::replace(coefficient, product);
        }
    }
    let terms = coefficients.into_iter().take_while(|&coefficient| coefficient > 0);
    terms.enumerate().map(|(power, coefficient)| coefficient * power_sum(power, steps.into())).sum()
}

/// The sum of k^power over k < n, by Faulhaber's formulas.
fn power_sum(power: usize, n: u128) -> u128 {
    let triangle = n * (n - 1) / 2;
    match power {
        0 => n,
        1 => triangle,
        2 => triangle * (2 * n - 1) / 3,
        3 => triangle * triangle,
        _ => power_sum(2, n) * (6 * triangle - 1) / 5,
    }
}
