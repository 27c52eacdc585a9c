//! A scheme as a lazy sequence of steps.
//!
//! A block is attached read-only by a `Read` of an operand, read-write by a `Read` of partial sums,
//! and write-only by the product that starts its sum. A `Write` releases a sum; an operand's block is
//! released when its buffer is next filled. In a symmetric scheme, the product that completes a sum also mirrors it.

use std::ops::Range;

use itertools::iproduct;

use super::{
    axes::{Axes, Axis, Matrix},
    kernel,
    problem::{Problem, Scheme},
};
use crate::arrays::{
    Layout, Region,
    steps::{Part, Pass, Step, Store},
};

/// Multiplies the blocks in a step's first two buffers into its third. A symmetric scheme's has a fourth, for the
/// mirror image.
#[derive(Clone, Debug, PartialEq)]
pub struct Product {
    pub spans: Axes<Range<u64>>,
    pub access: Access,
}

impl Product {
    pub fn is_on_diagonal(&self) -> bool {
        self.spans.rows == self.spans.columns
    }
}

/// How a product uses the output's buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It replaces what was there, without looking.
    WriteOnly,
    /// It adds to what is there.
    ReadWrite,
}

/// The blocks along each axis. With an inner size of 0, one empty product gives each block its zeros.
pub fn counts(problem: &Problem, scheme: &Scheme) -> Axes<u64> {
    let counts = Axes::from_fn(|axis| problem.shape[axis].div_ceil(scheme.block[axis]));
    Axes { inner: counts.inner.max(1), ..counts }
}

pub fn products(problem: &Problem, scheme: &Scheme) -> u128 {
    let counts = counts(problem, scheme);
    if !scheme.symmetric {
        return counts.volume();
    }
    (counts.area(Matrix::Output) + u128::from(counts.rows)) / 2 * u128::from(counts.inner)
}

/// A lower bound on the number of steps: each product moves two blocks that the one before did not have. If an
/// operand is empty, or serves as both, it may move only one.
pub fn at_least(problem: &Problem, scheme: &Scheme) -> u128 {
    products(problem, scheme) * if problem.shape.inner > 0 && !scheme.symmetric { 3 } else { 2 }
}

/// The files that take turns to hold the partial sums: a pass reads one and writes the other.
pub fn scratch(problem: &Problem, scheme: &Scheme) -> Vec<Layout> {
    let spills = if scheme.stays(Matrix::Output) || problem.is_empty() { 0 } else { counts(problem, scheme).inner - 1 };
    vec![problem.scratch_layout(); spills.min(2) as usize]
}

pub fn steps(problem: &Problem, scheme: &Scheme) -> impl Iterator<Item = Step<Product>> + Send + use<> {
    steps_in(problem, scheme, None)
}

/// The steps of one part of a job, which is a box of the output, or else all of them.
pub fn steps_in(
    problem: &Problem,
    scheme: &Scheme,
    part: Option<&Part>,
) -> impl Iterator<Item = Step<Product>> + Send + use<> {
    let pass = pass(problem, scheme);
    let counts = counts(problem, scheme);
    let [outer, middle, innermost] = scheme.order.map(|axis| {
        let (position, side) = (problem.output_axes.iter().position(|&own| own == axis), scheme.block[axis]);
        match part.zip(position).map(|(part, position)| &part.region[position]) {
            Some(range) => range.start / side..range.end.div_ceil(side),
            None => 0..counts[axis],
        }
    });
    let places = Axes::from_fn(|axis| scheme.order.iter().take_while(|&&other| other != axis).count());
    let symmetric = scheme.symmetric;
    let middle = move |outer: u64| if symmetric { middle.start.max(outer)..middle.end } else { middle.clone() };
    let indices = if problem.is_empty() { 0..0 } else { outer }
        .flat_map(move |a| iproduct!(middle(a), innermost.clone()).map(move |(b, c)| [a, b, c]))
        .map(move |loops| Axes::from_fn(|axis| loops[places[axis]]));

    let mut walk =
        Walk { problem: problem.clone(), scheme: *scheme, pass: pass.clone(), previous: None, turns: [0; 3] };
    std::iter::once(Step::Pass(pass)).chain(indices.flat_map(move |index| walk.visit(index)))
}

/// The buffers of the left matrix, then those of the right, then the output's, and last that for any mirror image.
fn pass(problem: &Problem, scheme: &Scheme) -> Pass {
    let (sides, itemsizes) = (problem.largest(scheme.block), problem.itemsizes());
    let [left, right, output] = Matrix::ALL.map(|matrix| sides.area(matrix) as u64 * itemsizes[matrix as usize]);
    // With all of the output on the diagonal, nothing goes in the right's buffers or the mirror image's.
    let is_all_diagonal = scheme.symmetric && counts(problem, scheme).rows == 1;
    let (right, mirror) = if is_all_diagonal { (0, 0) } else { (right, output) };
    let mut buffers = Vec::new();
    for (matrix, bytes) in Matrix::ALL.into_iter().zip([left, right, output]) {
        buffers.extend(std::iter::repeat_n(bytes, scheme.buffers_of(matrix) as usize));
    }
    buffers.extend(scheme.symmetric.then_some(mirror));
    let converted = Matrix::OPERANDS.map(|operand| problem.converts(operand));
    let private = kernel::workspace(sides, itemsizes[Matrix::Output as usize], converted, problem.job.cores());
    Pass { buffers, private, overlapped: true }
}

/// The state of the three loops.
struct Walk {
    problem: Problem,
    scheme: Scheme,
    pass: Pass,
    /// The block indices of the last product.
    previous: Option<Axes<u64>>,
    /// Which of its buffers each matrix is using.
    turns: [u64; 3],
}

impl Walk {
    /// One block product, with what must be attached before it and released after it.
    fn visit(&mut self, index: Axes<u64>) -> Vec<Step<Product>> {
        let mut steps = Vec::with_capacity(6);
        let spills = !self.scheme.stays(Matrix::Output);
        let mut previous = self.previous.replace(index);
        // Partial sums can be read back only once the pass that wrote them is over.
        if previous.take_if(|previous| spills && previous.inner != index.inner).is_some() {
            steps.push(Step::Pass(self.pass.clone()));
        }

        let spans = Axes::from_fn(|axis| self.span(axis, index[axis]));
        let (starts_sum, ends_sum) = (index.inner == 0, spans.inner.end == self.problem.shape.inner);
        let symmetric = self.scheme.symmetric;
        let on_diagonal = symmetric && index.rows == index.columns;
        for matrix in Matrix::ALL {
            let is_needless = match matrix {
                Matrix::Left if symmetric => false,
                Matrix::Right if symmetric => on_diagonal,
                _ => previous.is_some_and(|previous| previous.of(matrix) == index.of(matrix)),
            };
            if is_needless {
                continue;
            }
            let turn = &mut self.turns[matrix as usize];
            *turn = (*turn + 1) % self.scheme.buffers_of(matrix);
            let from = match matrix {
                Matrix::Output => (!starts_sum).then(|| partial_sums(index.inner - 1)),
                operand => (!spans.inner.is_empty()).then(|| self.problem.store(operand)),
            };
            steps.extend(from.map(|from| Step::Read {
                from,
                region: self.region(matrix, &spans),
                buffer: self.buffer(matrix),
            }));
        }

        let release = (ends_sum || spills).then(|| Step::Write {
            buffer: self.buffer(Matrix::Output),
            to: if ends_sum { Store::Output } else { partial_sums(index.inner) },
            region: self.region(Matrix::Output, &spans),
        });
        let mirror = self.pass.buffers.len() - 1;
        let release_mirror = (symmetric && ends_sum && !on_diagonal).then(|| Step::Write {
            buffer: mirror,
            to: Store::Output,
            region: vec![spans.columns.clone(), spans.rows.clone()],
        });
        let task = Product { spans, access: if starts_sum { Access::WriteOnly } else { Access::ReadWrite } };
        let buffers = Matrix::ALL.into_iter().map(|matrix| self.buffer(matrix)).chain(symmetric.then_some(mirror));
        steps.push(Step::Compute { task, buffers: buffers.collect() });
        steps.extend(release);
        steps.extend(release_mirror);
        steps
    }

    fn region(&self, matrix: Matrix, spans: &Axes<Range<u64>>) -> Region {
        self.problem.as_stored(matrix, |axis| spans[axis].clone())
    }

    fn span(&self, axis: Axis, index: u64) -> Range<u64> {
        let start = index * self.scheme.block[axis];
        start..start + self.scheme.block[axis].min(self.problem.shape[axis] - start)
    }

    fn buffer(&self, matrix: Matrix) -> usize {
        let before: u64 = Matrix::ALL[..matrix as usize].iter().map(|&other| self.scheme.buffers_of(other)).sum();
        (before + self.turns[matrix as usize]) as usize
    }
}

/// Where the sums wait after the inner block with this index.
fn partial_sums(index: u64) -> Store {
    Store::Scratch((index % 2) as usize)
}
