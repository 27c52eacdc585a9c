//! Runs a scheme's steps one by one, checks them against the problem, and counts what they cost.
//!
//! The shared ledger times the transfers and holds the buffers to the cap. [`blocks`] follows what
//! the buffers hold. This file adds the processor's work, and the transfers that it waits for.

mod blocks;
mod depths;
#[cfg(test)]
mod tests;

use blocks::{Blocks, Fault};

use super::{
    axes::{Axes, Matrix},
    problem::{Problem, Scheme},
    steps::{self, Product},
};
use crate::{
    arrays::{
        replay::{Ledger, Work},
        steps::Step,
        timing::Traffic,
    },
    base::{exact::whole, metrics::Metrics},
    sim::{Halt, Log},
};

pub fn replay(
    problem: &Problem,
    scheme: &Scheme,
    steps: impl Iterator<Item = Step<Product>>,
    log: &mut Log,
) -> Result<Metrics, Halt> {
    let scratch = steps::scratch(problem, scheme);
    let mut ledger = Ledger::new(&problem.job, &scratch, problem.work_per_second());
    let mut blocks = Blocks::new(problem, scheme, scratch.len());
    let mut processor = Processor::default();
    let width = u128::from(problem.layout(Matrix::Output).itemsize / 4);
    let prices = problem.prices();
    let (rounds, mut multiply_adds) = (problem.rounds(scheme), 0);

    for step in steps {
        let mut work = 0;
        match &step {
            Step::Pass(_) => processor.end_pass(&mut ledger),
            Step::Compute { task, .. } => {
                let Axes { rows, inner, columns } = sides(problem, task);
                let is_half = scheme.symmetric && task.is_on_diagonal();
                let sums = if is_half { rows * (rows + 1) / 2 } else { rows * columns };
                let mirrors = scheme.symmetric && task.spans.inner.end == problem.shape.inner;
                let mirrored = if mirrors { rows * columns } else { 0 };
                let elements = rows * inner + inner * columns + rows * columns + mirrored;
                multiply_adds += sums * inner;
                work = prices.product + width * (prices.multiply_add * sums * inner + prices.element * elements);
            }
            Step::Read { .. } | Step::Write { .. } => {}
        }
        blocks::check_direction(&step).map_err(|fault| broken(fault, log))?;
        let moved = ledger.step(&step, Work::Filling(work), log)?;
        ledger.set_rounds(rounds);
        blocks.step(&step).map_err(|fault| broken(fault, log))?;
        ledger.work(prices.request * moved.requests() + prices.byte * moved.bytes());
        processor.step(step, moved, &mut ledger);
    }
    processor.end_pass(&mut ledger);
    blocks.finish().map_err(|fault| broken(fault, log))?;
    Ok(ledger.finish(log).with("io_lower_bound_bytes", whole(least_io(problem, multiply_adds))))
}

/// A product's sides, cut to the problem's so that no step can overflow the count.
fn sides(problem: &Problem, Product { spans, .. }: &Product) -> Axes<u128> {
    Axes::from_fn(|axis| spans[axis].end.min(problem.shape[axis]).saturating_sub(spans[axis].start).into())
}

fn broken((rule, message): Fault, log: &mut Log) -> Halt {
    log.violation(rule, None, || message);
    Halt::Broken
}

/// Finds the transfers that cannot overlap a product.
#[derive(Default)]
struct Processor {
    /// The buffers of this pass's latest product.
    busy: Option<Vec<usize>>,
    /// The writes since that product, and their buffers.
    writes: Vec<(usize, Traffic)>,
}

impl Processor {
    fn step(&mut self, step: Step<Product>, moved: Traffic, ledger: &mut Ledger) {
        match step {
            Step::Pass(_) => {}
            // A read overlaps the product before it, if there is one and it does not hold the buffer.
            Step::Read { buffer, .. } => {
                if self.busy.as_ref().is_none_or(|busy| busy.contains(&buffer)) {
                    ledger.stall(moved);
                }
            }
            // A write overlaps the product after it, if there is one and it does not need the buffer.
            Step::Write { buffer, .. } => self.writes.push((buffer, moved)),
            Step::Compute { buffers, .. } => {
                let in_the_way = self.writes.drain(..).filter(|(buffer, _)| buffers.contains(buffer));
                in_the_way.for_each(|(_, moved)| ledger.stall(moved));
                self.busy = Some(buffers);
            }
        }
    }

    fn end_pass(&mut self, ledger: &mut Ledger) {
        self.writes.drain(..).for_each(|(_, moved)| ledger.stall(moved));
        self.busy = None;
    }
}

/// The bytes that these multiply-adds need in any order: 2/√M words each, less two memories of M
/// words, and never less than each array once. Only the second holds for a symmetric product.
fn least_io(problem: &Problem, multiply_adds: u128) -> u128 {
    let word = u128::from(problem.layout(Matrix::Left).itemsize.min(problem.layout(Matrix::Right).itemsize));
    let memory = u128::from(problem.job.memory).div_ceil(word).max(1);
    let root = memory.isqrt() + u128::from(memory.isqrt().pow(2) < memory);
    let is_needed = |&matrix: &Matrix| !(problem.is_empty() || problem.is_symmetric && matrix == Matrix::Right);
    let needed = Matrix::ALL.into_iter().filter(is_needed).map(|matrix| problem.layout(matrix));
    let once: u128 = needed.map(|layout| u128::from(layout.elements()) * u128::from(layout.disk_itemsize())).sum();
    if problem.is_symmetric { once } else { once.max(word * (2 * multiply_adds / root).saturating_sub(2 * memory)) }
}
