//! The solver's formulas.
//!
//! A rank's time, memory and bytes never fall when its block grows or it gains a neighbour. Along
//! most axes one position has both the largest block and the most neighbours, and its own sends
//! end no sooner than any message to it. The exception is an open axis of three or more ranks
//! whose only larger block is the first: there the first and the second position both count, and
//! the second may wait for the first. So at most 16 ranks decide everything, whatever the grid.

use num_traits::ToPrimitive;

use super::problem::{Axis, MAX_AXES, Problem, Scheme, Stencil, WORD_BYTES};
use crate::base::{
    exact::{Exact, PICOS_PER_SECOND, Picos, ratio, seconds, whole},
    metrics::Claim,
};

const MAX_CRITICAL: usize = 1 << MAX_AXES;

pub struct Model<'a> {
    problem: &'a Problem,
    latency: Picos,
    /// The time on the wire of one point.
    point_transfer: Exact,
    /// The same ratio in machine words, which are many times quicker, if it fits them.
    short_transfer: Option<(u64, u64)>,
}

/// The domain under one grid. A critical rank is a set of axes, as bits: those of `contested` on
/// which it stands at the second critical position.
pub struct GridModel<'a> {
    model: &'a Model<'a>,
    positions: [[Position; 2]; MAX_AXES],
    contested: usize,
    /// The most steps per exchange that leave no block thin. A grid that sends nothing gains nothing past 1.
    pub most_steps: u64,
}

#[derive(Clone, Copy, Default)]
struct Position {
    length: u64,
    /// To how many neighbours it sends along the axis.
    sides: u64,
    depth: u64,
}

/// The slowest rank's time for an exchange and its steps.
#[derive(Clone, Copy, Default)]
pub struct Round {
    pub plain: Picos,
    /// Never more than `plain`.
    pub overlapped: Picos,
}

impl<'a> Model<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let network = &problem.machine.network;
        let point_transfer = whole(point_bytes(problem) * PICOS_PER_SECOND) / &network.bandwidth.0;
        let short_transfer = point_transfer.numer().to_u64().zip(point_transfer.denom().to_u64());
        Self { problem, latency: network.latency.picos(), point_transfer, short_transfer }
    }

    /// The most ranks that each axis can take.
    pub fn most_ranks(&self) -> Vec<u64> {
        self.problem.axes.iter().map(|axis| (axis.points / axis.depth.max(1)).max(1)).collect()
    }

    /// The time to compute the largest block once, which no scheme on the grid beats.
    pub fn largest_block_time(&self, grid: &[u64]) -> Picos {
        let points: u64 =
            self.problem.axes.iter().zip(grid).map(|(axis, &ranks)| axis.points.div_ceil(ranks)).product();
        u128::from(points) * self.problem.point_time
    }

    /// `grid` must be within [`Model::most_ranks`].
    pub fn on_grid(&self, grid: &[u64]) -> GridModel<'_> {
        let mut positions = [[Position::default(); 2]; MAX_AXES];
        let mut contested = 0;
        let mut most_steps = u64::MAX;
        for (index, (&Axis { points, depth, periodic }, &ranks)) in self.problem.axes.iter().zip(grid).enumerate() {
            let (shorter, larger_blocks) = (points / ranks, points % ranks);
            let longest = shorter + u64::from(larger_blocks > 0);
            let at = |length, sides| Position { length, sides, depth };
            positions[index] = if ranks == 1 || depth == 0 {
                [at(longest, 0); 2]
            } else {
                most_steps = most_steps.min(shorter / depth);
                match (periodic, ranks, larger_blocks) {
                    (false, 2, _) => [at(longest, 1); 2],
                    (false, _, 1) => {
                        contested |= 1 << index;
                        [at(longest, 1), at(shorter, 2)]
                    }
                    _ => [at(longest, 2); 2],
                }
            };
        }
        GridModel { model: self, positions, contested, most_steps: if most_steps == u64::MAX { 1 } else { most_steps } }
    }

    /// The time on the wire of a message, to the nearest picosecond.
    fn transfer(&self, points: u128) -> Picos {
        match self.short_transfer.zip(u64::try_from(points).ok()) {
            Some(((picos, 1), _)) => points * u128::from(picos),
            Some(((picos, per), _)) => (points * u128::from(picos) + u128::from(per / 2)) / u128::from(per),
            None => (&self.point_transfer * whole(points)).round().to_integer().to_u128().expect("within the limits"),
        }
    }

    /// Seconds a step on one rank, whatever its memory.
    pub fn serial_time(&self) -> Exact {
        seconds(self.problem.points() * self.problem.point_time)
    }

    /// Seconds a step.
    pub fn time(&self, scheme: &Scheme) -> Exact {
        let round = self.on_grid(&scheme.grid).round(scheme.steps_per_exchange);
        seconds(if scheme.overlap { round.overlapped } else { round.plain }) * ratio(1, scheme.steps_per_exchange)
    }

    pub fn claim(&self, scheme: &Scheme) -> Claim {
        let (grid_model, steps, time) = (self.on_grid(&scheme.grid), scheme.steps_per_exchange, self.time(scheme));
        let speedup = self.serial_time() / &time;
        Claim::default()
            .exactly("time_seconds", time)
            .exactly("speedup", speedup.clone())
            .exactly("efficiency", speedup / whole(self.problem.ranks))
            .exactly("sent_bytes", whole(grid_model.sent_bytes(steps)))
            .exactly("peak_memory_bytes", whole(grid_model.memory(steps)))
    }
}

impl GridModel<'_> {
    pub fn memory(&self, steps: u64) -> u128 {
        let held = |rank| self.volume(rank, |_, at| at.widened(steps));
        2 * point_bytes(self.model.problem) * self.critical().map(held).max().unwrap_or(0)
    }

    pub fn fits(&self, steps: u64) -> bool {
        self.memory(steps) <= self.model.problem.memory.into()
    }

    /// What the busiest rank sends in one exchange.
    pub fn sent_bytes(&self, steps: u64) -> u128 {
        let along = |rank, axis| u128::from(self.position(rank, axis).sides) * self.face(rank, axis, steps);
        let sent = |rank| self.sending_axes().map(|axis| along(rank, axis)).sum();
        point_bytes(self.model.problem) * self.critical().map(sent).max().unwrap_or(0)
    }

    pub fn round(&self, steps: u64) -> Round {
        self.round_with(steps, |points| self.model.latency + self.model.transfer(points))
    }

    /// A time which, divided by `first`, is at most the time a step for any s from `first` to `last`.
    ///
    /// From two steps on, the latency's share of a step falls as s grows, and every other share
    /// rises or stays. So the latency is taken at `last` and the rest at `first`, less a
    /// picosecond for each message's rounding.
    pub fn least_round(&self, first: u64, last: u64) -> Picos {
        let latency = self.model.latency * u128::from(first) / u128::from(last);
        self.round_with(first, |points| latency + self.model.transfer(points).saturating_sub(1)).overlapped
    }

    fn round_with(&self, steps: u64, message_time: impl Fn(u128) -> Picos) -> Round {
        // When each rank may send along the next axis, and when its last halo so far has come.
        let (mut free, mut supplied) = ([0; MAX_CRITICAL], [0; MAX_CRITICAL]);
        for axis in self.sending_axes() {
            // In falling order, so that the first position's time is still that of the axis before.
            for rank in self.critical() {
                let message = message_time(self.face(rank, axis, steps));
                supplied[rank] = Picos::max(supplied[rank], free[rank & !(1 << axis)] + message);
                free[rank] += u128::from(self.position(rank, axis).sides) * message;
                if self.has_corners(steps) {
                    free[rank] = free[rank].max(supplied[rank]);
                }
            }
        }
        let point_time = self.model.problem.point_time;
        self.critical().fold(Round::default(), |slowest, rank| {
            let exchange = free[rank].max(supplied[rank]);
            let work = point_time * self.computed_points(rank, steps);
            let interior = point_time * self.volume(rank, |_, at| at.length.saturating_sub(at.sides * at.depth));
            Round {
                plain: slowest.plain.max(exchange + work),
                overlapped: slowest.overlapped.max(exchange.saturating_sub(interior) + work),
            }
        })
    }

    fn has_corners(&self, steps: u64) -> bool {
        steps > 1 || self.model.problem.stencil == Stencil::Box
    }

    /// The points in one message along `axis`.
    fn face(&self, rank: usize, axis: usize, steps: u64) -> u128 {
        self.volume(rank, |other, at| match other {
            _ if other == axis => steps * at.depth,
            _ if other < axis && self.has_corners(steps) => at.widened(steps),
            _ => at.length,
        })
    }

    /// The sum over k < `steps` of the block widened k times, which is a polynomial in k.
    fn computed_points(&self, rank: usize, steps: u64) -> u128 {
        if steps == 1 {
            return self.volume(rank, |_, at| at.length);
        }
        let mut coefficients = [0; MAX_AXES + 1];
        coefficients[0] = 1;
        for axis in 0..self.model.problem.axes.len() {
            let Position { length, sides, depth } = self.position(rank, axis);
            let mut lower = 0;
            for coefficient in &mut coefficients[..axis + 2] {
                let product = *coefficient * u128::from(length) + lower * u128::from(sides * depth);
                lower = std::mem::replace(coefficient, product);
            }
        }
        let terms = coefficients.into_iter().take_while(|&coefficient| coefficient > 0);
        terms.enumerate().map(|(power, coefficient)| coefficient * power_sum(power, steps.into())).sum()
    }

    fn volume(&self, rank: usize, length: impl Fn(usize, Position) -> u64) -> u128 {
        (0..self.model.problem.axes.len()).map(|axis| u128::from(length(axis, self.position(rank, axis)))).product()
    }

    fn position(&self, rank: usize, axis: usize) -> Position {
        self.positions[axis][rank >> axis & 1]
    }

    fn sending_axes(&self) -> impl Iterator<Item = usize> {
        (0..MAX_AXES).filter(|&axis| self.positions[axis][0].sides > 0)
    }

    /// The subsets of `contested`, in falling order.
    fn critical(&self) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(self.contested), |rank| Some(rank.checked_sub(1)? & self.contested))
    }
}

impl Position {
    fn widened(self, steps: u64) -> u64 {
        self.length + self.sides * self.depth * steps
    }
}

fn point_bytes(problem: &Problem) -> u128 {
    WORD_BYTES * u128::from(problem.variables)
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
