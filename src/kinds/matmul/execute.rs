//! The replayed steps, on real files.

use super::{
    axes::{Axes, Matrix},
    kernel::{self, Block, Float, Widened},
    problem::{Problem, Scheme},
    steps::{self, Access, Product},
};
use crate::{
    arrays::{Buffer, execute},
    base::{budget::Budget, error::Result},
    kind::{Execution, RunOptions},
    storage::interrupted,
};

pub fn execute(problem: &Problem, scheme: &Scheme, options: &RunOptions, budget: &Budget) -> Result<Execution> {
    let execute = if problem.layout(Matrix::Output).itemsize == 8 { execute_in::<f64> } else { execute_in::<f32> };
    execute(problem, scheme, options, budget)
}

fn execute_in<T: Float>(
    problem: &Problem,
    scheme: &Scheme,
    options: &RunOptions,
    budget: &Budget,
) -> Result<Execution> {
    let [left, right, output] = problem.itemsizes();
    let narrow = [left < output, right < output];
    let widened = Widened::<T>::new(problem.largest(scheme.block), narrow, problem.job.compute_threads());
    execute::run(
        &problem.job,
        &steps::scratch(problem, scheme),
        || steps::steps(problem, scheme),
        |product, buffers| multiply(&product, buffers, narrow, &widened, budget),
        options,
        budget,
    )
}

fn multiply<T: Float>(
    product: &Product,
    buffers: &mut [Buffer],
    narrow: [bool; 2],
    widened: &Widened<T>,
    budget: &Budget,
) -> Result<()> {
    let (operands, output) = buffers.split_at_mut(2);
    let operands = [0, 1].map(|side| {
        if narrow[side] { Block::Narrow(operands[side].values()) } else { Block::Plain(operands[side].values::<T>()) }
    });
    let sides = Axes::from_fn(|axis| (product.spans[axis].end - product.spans[axis].start) as usize);
    let add = product.access == Access::ReadWrite;
    // Under a large cap one product takes minutes, and Ctrl-C should not.
    let finished = kernel::multiply(sides, operands, output[0].values_mut(), add, widened, || budget.is_interrupted());
    if finished { Ok(()) } else { Err(interrupted()) }
}
