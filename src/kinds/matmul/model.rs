//! The solver's formulas: what a scheme costs, without walking its blocks.

mod passes;
mod symmetric;

use passes::{Grouping, Passes};

use super::{
    axes::{Axes, Axis, Matrix},
    kernel,
    problem::{Problem, Scheme},
};
use crate::{
    arrays::{
        Layout, footprint,
        model::{Costs, Cuts, Load, Totals, Traffic, picos},
        steps::Store,
    },
    base::{exact::whole, metrics::Claim},
};

pub struct Model<'a> {
    problem: &'a Problem,
    pub costs: Costs<'a>,
    scratch: Layout,
    itemsizes: [u64; 3],
    grouping: Grouping,
}

impl<'a> Model<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        Self {
            problem,
            costs: Costs::new(&problem.job),
            scratch: problem.scratch_layout(),
            itemsizes: problem.itemsizes(),
            grouping: Grouping::new(problem),
        }
    }

    pub fn claim(&self, scheme: &Scheme) -> Claim {
        self.totals(scheme).claim(&self.problem.job).exactly("io_lower_bound_bytes", whole(self.io_lower_bound()))
    }

    /// The cost of a scheme whose inner loop is innermost, or is outermost with an inner side that [`Self::can_spill`].
    pub fn totals(&self, scheme: &Scheme) -> Totals {
        let one_pass = scheme.stays(Matrix::Output) || self.problem.is_empty();
        let (memory, rounds) = (self.buffer_bytes(scheme), self.problem.rounds(scheme));
        let alike =
            |like: Passes| self.costs.one_pass(&Load { memory, ..self.pass(scheme, &like) }, &rounds).times(like.count);
        let groups = self.grouping.passes(if one_pass { u64::MAX } else { scheme.block.inner });
        let totals = groups.into_iter().map(alike).fold(Totals::default(), Totals::then);
        Totals { scratch_bytes: u128::from((totals.passes - 1).min(2) * self.scratch.bytes()), ..totals }
    }

    pub fn buffer_bytes(&self, scheme: &Scheme) -> u128 {
        let sides = self.problem.largest(scheme.block);
        let [left, right, output] = Matrix::ALL.map(|matrix| {
            u128::from(scheme.buffers_of(matrix))
                * footprint(sides.area(matrix) * u128::from(self.itemsizes[matrix as usize]))
        });
        let buffers = match (scheme.symmetric, sides.rows == self.problem.shape.rows) {
            (false, _) => left + right + output,
            (true, true) => left + output,
            (true, false) => left + right + 2 * output,
        };
        let converted = Matrix::OPERANDS.map(|operand| self.problem.converts(operand));
        let itemsize = self.itemsizes[Matrix::Output as usize];
        buffers + u128::from(kernel::workspace(sides, itemsize, converted, self.problem.job.cores()))
    }

    /// Whether the family lets partial sums go to scratch with inner blocks of this side.
    pub fn can_spill(&self, side: u64) -> bool {
        self.grouping.is_practical(side)
    }

    fn pass(&self, scheme: &Scheme, &Passes { start, length, .. }: &Passes) -> Load {
        if self.problem.is_empty() {
            return Load::default();
        }
        if scheme.symmetric {
            return self.symmetric_pass(scheme);
        }
        let shape = Axes { inner: length, ..self.problem.shape };
        let sides = Axes::from_fn(|axis| scheme.block[axis].min(shape[axis]).max(1));
        let counts = Axes::from_fn(|axis| blocks(shape[axis], sides[axis]));
        let origin = Axes { rows: 0, inner: start, columns: 0 };
        let cuts = |matrix: Matrix, which: Which| {
            self.problem.as_stored(matrix, |axis| which.cuts(origin[axis], shape[axis], sides[axis]))
        };

        // The processor waits for a matrix that has one buffer, and for a pass's first reads and last write.
        let (mut traffic, mut stalls) = (Traffic::default(), Traffic::default());
        let mut add = |matrix, end, transfer: &dyn Fn(&[Cuts]) -> Traffic| {
            let all = transfer(&cuts(matrix, Which::All)) * sweeps(scheme.order, counts, matrix).into();
            traffic = traffic + all;
            stalls = stalls + if scheme.buffers_of(matrix) == 1 { all } else { transfer(&cuts(matrix, end)) };
        };
        for operand in Matrix::OPERANDS {
            add(operand, Which::First, &|cuts| self.transfer(operand, cuts));
        }
        if start > 0 {
            add(Matrix::Output, Which::First, &|cuts| self.fetch_sums(cuts));
        }
        if start + length < self.problem.shape.inner {
            add(Matrix::Output, Which::Last, &|cuts| self.spill_sums(cuts));
        } else {
            add(Matrix::Output, Which::Last, &|cuts| self.transfer(Matrix::Output, cuts));
        }

        self.load(self.multiplying(shape, counts), traffic, stalls)
    }

    /// All but the memory.
    fn load(&self, multiplying: u128, traffic: Traffic, stalls: Traffic) -> Load {
        let work = multiplying.saturating_add(self.handling(&traffic));
        Load { traffic, filling: picos(work, self.problem.work_per_second()), stalls, ..Load::default() }
    }

    /// Reading blocks of an operand, or writing blocks of the output.
    pub fn transfer(&self, matrix: Matrix, cuts: &[Cuts]) -> Traffic {
        match matrix {
            Matrix::Output => self.costs.write(Store::Output, self.problem.layout(matrix), cuts),
            operand => self.costs.read(self.problem.store(operand), self.problem.layout(operand), cuts),
        }
    }

    pub fn spill_sums(&self, cuts: &[Cuts]) -> Traffic {
        self.costs.write(Store::Scratch(0), &self.scratch, cuts)
    }

    pub fn fetch_sums(&self, cuts: &[Cuts]) -> Traffic {
        self.costs.read(Store::Scratch(0), &self.scratch, cuts)
    }

    /// The work of all the block products of a shape that is cut into `counts` blocks.
    pub fn multiplying(&self, shape: Axes<u64>, counts: Axes<u64>) -> u128 {
        let elements = Matrix::ALL.map(|matrix| shape.area(matrix) * u128::from(counts[matrix.absent_axis()]));
        self.work(shape.volume(), elements.iter().sum(), counts.volume())
    }

    /// No scheme takes less work.
    pub fn least_work(&self) -> u128 {
        if self.problem.is_symmetric {
            self.work(self.symmetric_multiply_adds(), 0, 1)
        } else {
            self.multiplying(self.problem.shape, Axes::from_fn(|_| 1))
        }
    }

    fn work(&self, multiply_adds: u128, elements: u128, products: u128) -> u128 {
        let prices = self.problem.prices();
        let single = prices.multiply_add * multiply_adds + prices.element * elements;
        single * u128::from(self.itemsizes[Matrix::Output as usize] / 4) + prices.product * products
    }

    /// The processor's part in transfers.
    pub fn handling(&self, traffic: &Traffic) -> u128 {
        let prices = self.problem.prices();
        traffic.requests().saturating_mul(prices.request).saturating_add(traffic.bytes().saturating_mul(prices.byte))
    }

    /// The bytes that any classical product moves within the cap, which holds M words: 2mnk/√M - 2M
    /// words, and never less than each array once. Only the second holds for a symmetric product.
    fn io_lower_bound(&self) -> u128 {
        if self.problem.is_empty() {
            return 0;
        }
        let job = &self.problem.job;
        let layouts = job.inputs.iter().map(|input| &input.layout).chain([&job.output.layout]);
        let once = layouts.map(|layout| u128::from(layout.elements() * layout.disk_itemsize())).sum();
        if self.problem.is_symmetric {
            return once;
        }
        let word = u128::from(self.itemsizes[0].min(self.itemsizes[1]));
        let memory = u128::from(self.problem.job.memory).div_ceil(word);
        let root = (memory - 1).isqrt() + 1;
        let words = (2 * self.problem.shape.volume() / root).saturating_sub(2 * memory);
        (words * word).max(once)
    }
}

/// Some of the blocks along an axis.
#[derive(Clone, Copy)]
enum Which {
    All,
    First,
    Last,
}

impl Which {
    fn cuts(self, origin: u64, length: u64, side: u64) -> Cuts {
        let (end, before_last) = (origin + length, blocks(length, side) - 1);
        let last = Cuts::one(origin + before_last * side..end);
        match self {
            Self::All => last.and(origin, side, side, before_last),
            Self::First => Cuts::one(origin..origin + side.min(length)),
            Self::Last => last,
        }
    }
}

/// The blocks along an axis. An empty axis has one, which is empty.
pub fn blocks(extent: u64, side: u64) -> u64 {
    extent.div_ceil(side).max(1)
}

/// How often a pass goes through a matrix: once for each iteration of the loop that does not index it,
/// or only once if the loops inside that one have a single block each.
pub fn sweeps(order: [Axis; 3], counts: Axes<u64>, matrix: Matrix) -> u64 {
    let absent = matrix.absent_axis();
    let mut inside = order.into_iter().rev().take_while(|&axis| axis != absent);
    if inside.any(|axis| counts[axis] > 1) { counts[absent] } else { 1 }
}
