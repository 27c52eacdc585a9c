//! The replayed steps, on real files.

use super::{
    axes::Axes,
    kernel::{self, Block, Float},
    problem::{Problem, Scheme},
    steps::{self, Access, Product},
};
use crate::{
    arrays::{Buffer, execute},
    engine::Budget,
    error::Result,
    kinds::{Execution, RunOptions},
    storage::interrupted,
};

pub fn execute(problem: &Problem, scheme: &Scheme, options: &RunOptions, budget: &Budget) -> Result<Execution> {
    let [left, right, output] = problem.items();
    let narrow = [left < output, right < output];
    let multiply = if output == 8 { multiply::<f64> } else { multiply::<f32> };
    execute::run(
        &problem.setting,
        &steps::scratch(problem, scheme),
        || steps::steps(problem, scheme),
        |product, buffers| multiply(&product, buffers, narrow, budget),
        options,
        budget,
    )
}

fn multiply<T: Float>(product: &Product, buffers: &mut [Buffer], narrow: [bool; 2], budget: &Budget) -> Result<()> {
    let (operands, output) = buffers.split_at_mut(2);
    let operands = [0, 1].map(|side| {
        if narrow[side] { Block::Narrow(operands[side].values()) } else { Block::Plain(operands[side].values::<T>()) }
    });
    let sides = Axes::from_fn(|axis| (product.spans[axis].end - product.spans[axis].start) as usize);
    let add = product.access == Access::ReadWrite;
    // Under a large cap one product takes minutes, and Ctrl-C should not.
    let finished = kernel::multiply(sides, operands, output[0].values_mut(), add, || budget.is_interrupted());
    if finished { Ok(()) } else { Err(interrupted()) }
}
