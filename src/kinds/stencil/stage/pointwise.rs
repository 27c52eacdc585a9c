//! Arithmetic on shifted operands: a formula's tree, compiled to instructions over runs that fit the cache.
//!
//! Most of a formula becomes a few [chains](chain), whose running value stays in registers. Each
//! other [`Function`] is a loop of its own. Every operation is rounded as NumPy rounds it.

mod chain;
mod compile;
mod function;

use chain::Link;
pub use function::Function;

use super::{Call, LINE, Offset, Place, Real, Stage, Tap};
use crate::{arrays::StencilFigures, base::error::Result};

/// The most points that go through the instructions at once, so that temporaries stay in the nearest cache.
const PIECE: usize = 1536;
/// The room for one temporary, which begins as far into a cache line as the result does.
const TEMPORARY: usize = PIECE + LINE;

#[derive(Clone, Debug)]
pub enum Tree {
    Constant(f64),
    Tap(Tap),
    Index(usize),
    Step,
    Apply(Function, Vec<Tree>),
}

/// A place that an instruction reads or writes. The taps come first, then the result, then the temporaries.
type Slot = usize;

#[derive(Debug)]
enum Operation {
    Chain(Vec<Link>),
    Function(Function, Vec<Slot>),
    Index(usize),
    Step,
}

#[derive(Debug)]
pub struct Pointwise {
    taps: Vec<Tap>,
    temporaries: usize,
    instructions: Vec<(Operation, Slot)>,
}

impl Pointwise {
    fn apply<T: Real>(&self, call: Call<T>, run_chain: chain::Run<T>) {
        let Call { memory, target, starts, workspace, place, .. } = call;
        if let ([(Operation::Chain(links), _)], 0) = (&self.instructions[..], self.temporaries) {
            return run_chain(memory, target, starts, links);
        }
        let piece = target.len().div_ceil(target.len().div_ceil(PIECE));
        let mut slots = Vec::with_capacity(starts.len() + 1 + self.temporaries);
        for done in (0..target.len()).step_by(piece) {
            let (first, length) = (target.start + done, piece.min(target.len() - done));
            let temporary = |index| workspace + index * TEMPORARY + first % (LINE / size_of::<T>());
            slots.clear();
            slots.extend(starts.iter().map(|start| start + done));
            slots.push(first);
            slots.extend((0..self.temporaries).map(temporary));
            for (operation, slot) in &self.instructions {
                let result = slots[*slot]..slots[*slot] + length;
                match operation {
                    Operation::Chain(links) => run_chain(memory, result, &slots, links),
                    Operation::Function(function, operands) => {
                        let operand = |index: usize| slots[operands[index.min(operands.len() - 1)]];
                        function::apply(*function, memory, result, [0, 1, 2].map(operand));
                    }
                    Operation::Index(axis) => fill_indices(&mut memory[result], first - place.start, *axis, &place),
                    Operation::Step => memory[result].fill(T::from_f64(place.step as f64)),
                }
            }
        }
    }
}

/// The index along `axis` of each point, from the one that lies `offset` points into the call's first plane.
fn fill_indices<T: Real>(mut points: &mut [T], mut offset: usize, axis: usize, place: &Place) {
    let (stride, length) = (place.grid.strides[axis], place.grid.lengths[axis]);
    let side = if axis == place.grid.stream { usize::MAX } else { place.grid.sides[axis] };
    while !points.is_empty() {
        let position = offset / stride % side;
        let index = (place.corner[axis] + position as i64).rem_euclid(length);
        let count =
            if stride == 1 { (side - position).min((length - index) as usize) } else { stride - offset % stride };
        let (part, rest) = points.split_at_mut(count.min(points.len()));
        if stride == 1 {
            function::count_up(part, T::from_f64(index as f64));
        } else {
            part.fill(T::from_f64(index as f64));
        }
        (points, offset) = (rest, offset + count);
    }
}

impl Stage for Pointwise {
    fn taps(&self) -> &[Tap] {
        &self.taps
    }

    fn is_copy(&self) -> bool {
        let is_one_load =
            matches!(&self.instructions[..], [(Operation::Chain(links), _)] if matches!(links[..], [Link::Load(_)]));
        is_one_load && self.taps[0].offset == Offset::default()
    }

    fn workspace(&self, _run: u64) -> u64 {
        (self.temporaries * TEMPORARY) as u64
    }

    fn price(&self, figures: &StencilFigures, axes: usize) -> u64 {
        let read = |slot: Slot| self.taps.get(slot).map_or(1, |tap| tap.price(figures, axes));
        let price = |operation: &Operation| match operation {
            Operation::Chain(links) => links.iter().map(|link| link.price(read, figures.store.0)).sum(),
            Operation::Function(function, operands) => {
                function.price() + operands.iter().map(|&slot| read(slot)).sum::<u64>()
            }
            Operation::Index(_) | Operation::Step => 0,
        };
        self.instructions.iter().map(|(operation, _)| price(operation) + figures.store.0).sum()
    }

    fn apply_f32(&self, call: Call<f32>) -> Result<()> {
        self.apply(call, chain::run_f32);
        Ok(())
    }

    fn apply_f64(&self, call: Call<f64>) -> Result<()> {
        self.apply(call, chain::run_f64);
        Ok(())
    }
}
