//! The solver's formulas: what a scheme costs, without walking its blocks.

use super::{
    axes::{Axes, Axis, Matrix},
    kernel,
    problem::{Problem, Scheme},
};
use crate::{
    arrays::{
        Layout, footprint,
        model::{Costs, Cuts, Totals, Traffic, picos},
        steps::Store,
    },
    base::{
        exact::{Picos, whole},
        metrics::Claim,
    },
};

pub struct Model<'a> {
    problem: &'a Problem,
    pub costs: Costs<'a>,
    scratch: Layout,
    itemsizes: [u64; 3],
}

/// Passes that cost the same.
struct Passes {
    count: u64,
    /// The part of the inner axis that the first of them covers.
    start: u64,
    length: u64,
}

impl<'a> Model<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        Self {
            problem,
            costs: Costs::new(&problem.job),
            scratch: problem.scratch_layout(),
            itemsizes: problem.itemsizes(),
        }
    }

    pub fn claim(&self, scheme: &Scheme) -> Claim {
        self.totals(scheme).claim(&self.problem.job).exactly("io_lower_bound_bytes", whole(self.io_lower_bound()))
    }

    /// The cost of a scheme whose inner loop is innermost, or is outermost with an inner side that [`Self::can_spill`].
    pub fn totals(&self, scheme: &Scheme) -> Totals {
        let (mut time, mut traffic, mut passes) = (0 as Picos, Traffic::default(), 0);
        for like in self.passes(scheme) {
            let (pass_time, pass_traffic) = self.pass(scheme, &like);
            time = time.saturating_add(pass_time.saturating_mul(like.count.into()));
            traffic = traffic + pass_traffic * like.count.into();
            passes += like.count;
        }
        let scratch_bytes = u128::from((passes - 1).min(2) * self.scratch.bytes());
        Totals { time, traffic, passes, buffer_bytes: self.buffer_bytes(scheme), scratch_bytes }
    }

    pub fn buffer_bytes(&self, scheme: &Scheme) -> u128 {
        let sides = self.problem.largest(scheme.block);
        let buffers = Matrix::ALL.map(|matrix| {
            u128::from(scheme.buffers_of(matrix))
                * footprint(sides.area(matrix) * u128::from(self.itemsizes[matrix as usize]))
        });
        buffers.iter().sum::<u128>() + u128::from(kernel::workspace(sides, self.itemsizes, self.problem.job.cores()))
    }

    /// Whether, with inner blocks of this side, every pass but the last touches the same number of chunks.
    pub fn can_spill(&self, side: u64) -> bool {
        let chunks = [self.problem.layout(Matrix::Left).grain()[1], self.problem.layout(Matrix::Right).grain()[0]];
        side >= self.problem.shape.inner
            || chunks.into_iter().all(|chunk| side.is_multiple_of(chunk) || chunk.is_multiple_of(side))
    }

    fn passes(&self, scheme: &Scheme) -> impl Iterator<Item = Passes> {
        let extent = self.problem.shape.inner;
        let one_pass = scheme.stays(Matrix::Output) || self.problem.is_empty();
        let side = if one_pass { extent } else { scheme.block.inner.min(extent) };
        let spills = blocks(extent, side.max(1)) - 1;
        [
            Passes { count: spills.min(1), start: 0, length: side },
            Passes { count: spills.saturating_sub(1), start: side, length: side },
            Passes { count: 1, start: spills * side, length: extent - spills * side },
        ]
        .into_iter()
        .filter(|passes| passes.count > 0)
    }

    fn pass(&self, scheme: &Scheme, &Passes { start, length, .. }: &Passes) -> (Picos, Traffic) {
        if self.problem.is_empty() {
            return Default::default();
        }
        let shape = Axes { inner: length, ..self.problem.shape };
        let sides = Axes::from_fn(|axis| scheme.block[axis].min(shape[axis]).max(1));
        let counts = Axes::from_fn(|axis| blocks(shape[axis], sides[axis]));
        let origin = Axes { rows: 0, inner: start, columns: 0 };
        let cuts =
            |matrix: Matrix, which: Which| matrix.axes().map(|axis| which.cuts(origin[axis], shape[axis], sides[axis]));

        // The processor waits for a matrix that has one buffer, and for a pass's first reads and last write.
        let (mut traffic, mut stalls) = (Traffic::default(), Traffic::default());
        let mut add = |matrix, end, transfer: &dyn Fn(&[Cuts]) -> Traffic| {
            let all = transfer(&cuts(matrix, Which::All)) * sweeps(scheme.order, counts, matrix).into();
            traffic = traffic + all;
            stalls = stalls + if scheme.buffers_of(matrix) == 1 { all } else { transfer(&cuts(matrix, end)) };
        };
        for operand in [Matrix::Left, Matrix::Right] {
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

        let work = self.multiplying(shape, counts).saturating_add(self.handling(&traffic));
        let processor = picos(work, self.problem.work_per_second()).saturating_add(self.costs.disk(&stalls));
        (self.costs.pass(&traffic, processor, true), traffic)
    }

    /// Reading blocks of an operand, or writing blocks of the output.
    pub fn transfer(&self, matrix: Matrix, cuts: &[Cuts]) -> Traffic {
        match matrix {
            Matrix::Output => self.costs.write(Store::Output, self.problem.layout(matrix), cuts),
            operand => self.costs.read(operand.store(), self.problem.layout(operand), cuts),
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
        let prices = self.problem.prices();
        let single = prices.multiply_add * shape.volume() + prices.element * elements.iter().sum::<u128>();
        single * u128::from(self.itemsizes[Matrix::Output as usize] / 4) + prices.product * counts.volume()
    }

    /// The processor's part in transfers.
    pub fn handling(&self, traffic: &Traffic) -> u128 {
        let prices = self.problem.prices();
        let bytes = traffic.bytes_read.saturating_add(traffic.bytes_written);
        traffic.requests.saturating_mul(prices.request).saturating_add(bytes.saturating_mul(prices.byte))
    }

    /// The bytes that any classical product moves within the cap, which holds M words: 2mnk/√M - 2M
    /// words, and never less than each matrix once.
    fn io_lower_bound(&self) -> u128 {
        if self.problem.is_empty() {
            return 0;
        }
        let word = u128::from(self.itemsizes[0].min(self.itemsizes[1]));
        let memory = u128::from(self.problem.job.memory).div_ceil(word);
        let root = (memory - 1).isqrt() + 1;
        let words = (2 * self.problem.shape.volume() / root).saturating_sub(2 * memory);
        let once = Matrix::ALL.map(|matrix| u128::from(self.problem.layout(matrix).bytes()));
        (words * word).max(once.iter().sum())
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
