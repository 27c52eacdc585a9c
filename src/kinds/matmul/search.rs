//! The exact search: every scheme of the family is costed, or ruled out by a lower bound.

use itertools::iproduct;

use super::{
    axes::{
        Axes,
        Axis::{self, Columns, Inner, Rows},
        Matrix,
    },
    block_sizes::{block_sizes, square_sizes},
    model::{self, Model},
    problem::{Problem, Scheme},
};
use crate::{
    arrays::model::{Cuts, Totals, Traffic, picos, too_little_memory},
    base::{
        budget::Budget,
        exact::{PICOS_PER_SECOND, seconds},
    },
    engine::Answer,
    kind::Caps,
};

/// With the inner loop in the middle, a scheme moves no less than with that loop outermost, in the
/// same memory and in more passes, so it is never faster.
pub const ORDERS: [[Axis; 3]; 4] =
    [[Rows, Columns, Inner], [Columns, Rows, Inner], [Inner, Rows, Columns], [Inner, Columns, Rows]];

/// A bound is computed in floats, and rules a scheme out only by more than their error.
const SAFELY: f64 = 1.0 - 1e-12;

/// Of equally fast schemes, the one in the least memory. A step is one pair of sides for the output's block,
/// or one side for a symmetric scheme's.
pub fn search(problem: &Problem, budget: &Budget) -> Answer<Scheme> {
    let model = Model::new(problem);
    let sizes = Axes::from_fn(|axis| block_sizes(problem, axis));
    let (smallest, room) = (smallest(problem, &model), u128::from(problem.job.room()));
    if problem.job.least_cap(model.buffer_bytes(&smallest)) > problem.job.memory.into() {
        let reason = too_little_memory(&problem.job, model.buffer_bytes(&smallest), "the smallest blocks");
        return Answer::Infeasible(vec![reason]);
    }
    if problem.is_empty() {
        return Answer::Optimal(smallest);
    }

    let bounds = Bounds::new(problem, &model, &sizes);
    let can_spill: Vec<bool> = sizes.inner.iter().map(|&side| model.can_spill(side)).collect();
    let mut best = Best { scheme: smallest, totals: model.totals(&smallest) };
    let cut_short = |best: Best| Answer::Feasible {
        scheme: best.scheme,
        bound: seconds(picos(model.least_work(), problem.work_per_second())),
    };

    let squares = square_sizes(problem);
    for (step, &side) in (0..).zip(squares.iter().rev()) {
        if budget.is_spent(step) {
            return cut_short(best);
        }
        let schemes = iproduct!(sizes.inner.iter().rev(), [1, 2])
            .map(|(&inner, buffers)| Scheme::symmetric(side, inner, buffers));
        for scheme in schemes.filter(|scheme| model.buffer_bytes(scheme) <= room) {
            // A shorter inner side only adds to the work.
            if picos(model.symmetric_multiplying(scheme.block), problem.work_per_second()) > best.totals.time {
                break;
            }
            best.consider(scheme, &model);
        }
    }

    let descending = |axis| (0..sizes[axis].len()).rev();
    for (step, (rows, columns)) in (squares.len() as u64..).zip(iproduct!(descending(Rows), descending(Columns))) {
        if budget.is_spent(step) {
            return cut_short(best);
        }
        let sides = |inner| Axes { rows: sizes.rows[rows], inner, columns: sizes.columns[columns] };
        let fitting = sizes.inner.partition_point(|&inner| model.buffer_bytes(&leanest(sides(inner))) <= room);
        for inner in (0..fitting).rev() {
            let block = sides(sizes.inner[inner]);
            let cut = bounds.cut(Axes { rows, inner, columns });
            // A shorter inner side only adds to the work.
            if cut.multiplying * SAFELY > best.totals.time as f64 {
                break;
            }
            for order in ORDERS.into_iter().filter(|order| order[2] == Inner || can_spill[inner]) {
                for buffers in [1, 2] {
                    let scheme = Scheme { block, order, buffers, symmetric: false };
                    if cut.bound(&scheme) * SAFELY <= best.totals.time as f64 && model.buffer_bytes(&scheme) <= room {
                        best.consider(scheme, &model);
                    }
                }
            }
        }
    }
    Answer::Optimal(best.scheme)
}

struct Best {
    scheme: Scheme,
    totals: Totals,
}

impl Best {
    fn consider(&mut self, scheme: Scheme, model: &Model) {
        let totals = model.totals(&scheme);
        if (totals.time, totals.buffer_bytes) < (self.totals.time, self.totals.buffer_bytes) {
            *self = Self { scheme, totals };
        }
    }
}

pub fn caps(problem: &Problem) -> Caps<Scheme> {
    let model = Model::new(problem);
    let cap = |problem: &Problem, scheme| problem.job.least_cap(model.buffer_bytes(&scheme));
    let smallest = smallest(problem, &model);
    let unlimited = Problem { job: problem.job.with_memory(u64::MAX), ..problem.clone() };
    match search(&unlimited, &Budget::default()) {
        Answer::Infeasible(reasons) => Caps::Infeasible(reasons),
        answer => {
            let fastest = *answer.scheme().expect("nothing stops the search");
            // Both fit the unlimited cap.
            Caps::Between { least: cap(problem, smallest) as u64, most: cap(problem, fastest) as u64 }
        }
    }
}

/// The scheme that needs the least memory.
fn smallest(problem: &Problem, model: &Model) -> Scheme {
    let block = Axes::from_fn(|axis| block_sizes(problem, axis)[0]);
    let squares = square_sizes(problem).into_iter().map(|side| Scheme::symmetric(side, block.inner, 1));
    let schemes = std::iter::once(leanest(block)).chain(squares);
    schemes.min_by_key(|scheme| model.buffer_bytes(scheme)).expect("there is a first")
}

/// Of the schemes that compute the whole output with these sides, one in the least memory.
fn leanest(block: Axes<u64>) -> Scheme {
    Scheme { block, order: ORDERS[0], buffers: 1, symmetric: false }
}

/// A lower bound on the picoseconds that some transfers take of the disk and of the processor.
#[derive(Clone, Copy)]
struct Load {
    disk: f64,
    /// The cores' part in the transfers themselves, and that which the kernel is charged.
    cores: f64,
    handling: f64,
}

/// The load of going once through a matrix, for each pair of block sizes on its two axes.
type Table = Vec<Vec<Load>>;

/// Tables from which a lower bound on a scheme's time takes a few multiplications.
struct Bounds<'a> {
    problem: &'a Problem,
    model: &'a Model<'a>,
    counts: Axes<Vec<u64>>,
    matrices: [Table; 3],
    /// Writing all the partial sums to scratch, and reading them back.
    spill: Table,
    picos_per_work: f64,
}

/// What the bound needs to know of one choice of sides.
struct Cut {
    counts: Axes<u64>,
    multiplying: f64,
    matrices: [Load; 3],
    spill: Load,
}

impl<'a> Bounds<'a> {
    fn new(problem: &'a Problem, model: &'a Model, sizes: &Axes<Vec<u64>>) -> Self {
        let picos_per_work = PICOS_PER_SECOND as f64 / problem.work_per_second() as f64;
        // Each of these is the sum of up to six terms that were rounded up.
        let unrounded = |time: u128| time.saturating_sub(6) as f64;
        let load = |traffic: Traffic| Load {
            disk: unrounded(model.costs.prices.disk(&traffic)),
            cores: unrounded(model.costs.prices.cores(&traffic)),
            handling: model.handling(&traffic) as f64 * picos_per_work,
        };
        let table = |matrix: Matrix, transfer: &dyn Fn(&[Cuts]) -> Traffic| -> Table {
            let [down, across] = matrix.axes();
            let cell = |a, b| {
                let tiles = |axis| Cuts::tiles(problem.shape[axis], if axis == down { a } else { b });
                load(transfer(&problem.as_stored(matrix, tiles)))
            };
            sizes[down].iter().map(|&a| sizes[across].iter().map(|&b| cell(a, b)).collect()).collect()
        };
        let counts = |axis| sizes[axis].iter().map(|&side| model::blocks(problem.shape[axis], side)).collect();
        Self {
            problem,
            model,
            counts: Axes::from_fn(counts),
            matrices: Matrix::ALL.map(|matrix| table(matrix, &|cuts| model.transfer(matrix, cuts))),
            spill: table(Matrix::Output, &|cuts| model.spill_sums(cuts) + model.fetch_sums(cuts)),
            picos_per_work,
        }
    }

    fn cut(&self, choice: Axes<usize>) -> Cut {
        let counts = Axes::from_fn(|axis| self.counts[axis][choice[axis]]);
        let look_up = |table: &Table, matrix| {
            let [down, across] = choice.of(matrix);
            table[down][across]
        };
        Cut {
            counts,
            multiplying: self.model.multiplying(self.problem.shape, counts) as f64 * self.picos_per_work,
            matrices: Matrix::ALL.map(|matrix| look_up(&self.matrices[matrix as usize], matrix)),
            spill: look_up(&self.spill, Matrix::Output),
        }
    }
}

impl Cut {
    /// The time if all the passes were one, and the processor did not wait for its first reads and last write.
    fn bound(&self, scheme: &Scheme) -> f64 {
        let spills = if scheme.stays(Matrix::Output) { 0 } else { self.counts.inner - 1 };
        let in_pass = Axes { inner: self.counts.inner - spills, ..self.counts };
        let (mut disk, mut cores, mut stalled, mut work) = (0.0, 0.0, 0.0, self.multiplying);
        let mut add = |matrix, load: Load, times: u64| {
            disk += times as f64 * load.disk;
            cores += times as f64 * load.cores;
            stalled += times as f64 * if scheme.buffers_of(matrix) == 1 { load.disk } else { 0.0 };
            work += times as f64 * load.handling;
        };
        for matrix in Matrix::ALL {
            add(matrix, self.matrices[matrix as usize], model::sweeps(scheme.order, in_pass, matrix));
        }
        add(Matrix::Output, self.spill, spills);
        disk.max(work + cores.max(stalled))
    }
}
