//! The sum, the least or the greatest of a window's points.
//!
//! A long line of n points is folded in two levels: blocks of about √n points, each of which many windows
//! share, and then those blocks. Unlike a running sum, that groups every point's terms in the same way
//! wherever a tile begins, keeps a NaN to its own windows, and uses whole vectors along any axis.

use std::ops::Range;

use multiversion::multiversion;

use super::{Call, LINE, MAX_AXES, Offset, Ordered, Real, Stage, Tap, price_of_taps};
use crate::{arrays::StencilFigures, base::error::Result};

/// A line of more points is folded in two levels.
pub const LONGEST_PLAIN_LINE: usize = 15;
/// The points whose extremes stay in registers while the operands pass.
const LANES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extreme {
    pub is_greatest: bool,
    pub skips_nan: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Combine {
    /// The sum, with each term multiplied by this.
    Sum(f64),
    Extreme(Extreme),
    /// The extreme of 64-bit integers, whose bits lie in the place of float64.
    IntegerExtreme(Extreme),
}

#[derive(Debug)]
pub struct Fold {
    combine: Combine,
    taps: Vec<Tap>,
    blocks: Option<Blocks>,
}

#[derive(Clone, Copy, Debug)]
struct Blocks {
    axis: usize,
    length: usize,
    count: usize,
}

impl Blocks {
    /// From the start of the first block to that of the last.
    fn span(self) -> usize {
        (self.count - 1) * self.length
    }
}

impl Fold {
    pub fn new(combine: Combine, offsets: &[Offset]) -> Self {
        let points = offsets.len();
        let follows = |axis: usize, pair: &[Offset]| {
            (0..MAX_AXES).all(|other| pair[1][other] - pair[0][other] == i32::from(other == axis))
        };
        let line = (0..MAX_AXES).find(|&axis| offsets.windows(2).all(|pair| follows(axis, pair)));
        let blocks = line.filter(|_| points > LONGEST_PLAIN_LINE).and_then(|axis| {
            let length = (2..points).min_by_key(|length| length + points / length + points % length)?;
            Some(Blocks { axis, length, count: points / length })
        });
        Self { combine, taps: offsets.iter().map(|&offset| Tap { operand: 0, offset }).collect(), blocks }
    }

    /// Folds one level. A sum is scaled in the last.
    fn level<T: Real>(&self, memory: &mut [T], target: Range<usize>, starts: &[usize], is_last: bool) {
        match self.combine {
            Combine::Sum(scale) => {
                let weights = vec![T::from_f64(if is_last { scale } else { 1.0 }); starts.len()];
                T::weighted_sum(memory, target, starts, &weights);
            }
            Combine::Extreme(extreme) => find_extremes(extreme, memory, target, starts),
            Combine::IntegerExtreme(extreme) => {
                find_extremes::<i64>(extreme, bytemuck::cast_slice_mut(memory), target, starts);
            }
        }
    }

    fn apply<T: Real>(&self, call: Call<T>) {
        let Some(blocks) = self.blocks else { return self.level(call.memory, call.target, call.starts, true) };
        if blocks.axis == call.place.grid.stream && call.place.planes < self.taps.len() {
            return self.apply_across_calls(call, blocks);
        }
        // All the operands lie evenly spaced, so the blocks of the whole run are one longer run.
        let Call { memory, target, starts, workspace, place, .. } = call;
        let (stride, first) = (place.grid.strides[blocks.axis], workspace + target.start % (LINE / size_of::<T>()));
        self.level(memory, first..first + target.len() + blocks.span() * stride, &starts[..blocks.length], false);
        let whole = (0..blocks.count).map(|block| first + block * blocks.length * stride);
        let terms: Vec<_> = whole.chain(starts[blocks.count * blocks.length..].iter().copied()).collect();
        self.level(memory, target, &terms, true);
    }

    /// Along the stream, each plane adds one block to a ring that lasts from call to call.
    fn apply_across_calls<T: Real>(&self, call: Call<T>, blocks: Blocks) {
        let Call { memory, target, starts, place, state, .. } = call;
        let (plane, span) = (place.grid.plane(), blocks.span() as i64);
        let (offset, length) = (target.start - place.start, target.len() - (place.planes - 1) * plane);
        let block = |index: i64| state.start + index.rem_euclid(span + 1) as usize * plane + offset;
        let mut terms = Vec::new();
        for (index, shift) in (place.corner[blocks.axis]..).zip((0..place.planes).map(|done| done * plane)) {
            for new in index.max(*state.next_plane)..=index + span {
                terms.clear();
                terms.extend(starts[(new - index) as usize..][..blocks.length].iter().map(|start| start + shift));
                self.level(memory, block(new)..block(new) + length, &terms, false);
            }
            *state.next_plane = index + span + 1;
            terms.clear();
            terms.extend((index..=index + span).step_by(blocks.length).map(block));
            terms.extend(starts[blocks.count * blocks.length..].iter().map(|start| start + shift));
            self.level(memory, target.start + shift..target.start + shift + length, &terms, true);
        }
    }
}

impl Stage for Fold {
    fn taps(&self) -> &[Tap] {
        &self.taps
    }

    fn workspace(&self, run: u64) -> u64 {
        self.blocks.map_or(0, |_| run.saturating_mul(2).saturating_add(LINE as u64))
    }

    fn state_planes(&self, stream: usize) -> u64 {
        self.blocks.filter(|blocks| blocks.axis == stream).map_or(0, |blocks| blocks.span() as u64 + 1)
    }

    fn price(&self, figures: &StencilFigures, axes: usize) -> u64 {
        let Some(Blocks { axis, length, count }) = self.blocks else { return price_of_taps(&self.taps, figures, axes) };
        let reads = (length + count + self.taps.len() % length) as u64;
        2 * figures.store.0 + reads * if axis + 1 == axes { figures.shifted.0 } else { 1 }
    }

    fn apply_f32(&self, call: Call<f32>) -> Result<()> {
        self.apply(call);
        Ok(())
    }

    fn apply_f64(&self, call: Call<f64>) -> Result<()> {
        self.apply(call);
        Ok(())
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2"))]
fn find_extremes<K: Ordered>(extreme: Extreme, memory: &mut [K], target: Range<usize>, starts: &[usize]) {
    macro_rules! replace_if {
        (|$old:ident, $new:ident| $is_better:expr) => {
            fold(memory, target, starts, |$old: K, $new: K| if $is_better { $new } else { $old })
        };
    }
    match (extreme.is_greatest, extreme.skips_nan) {
        (false, false) => replace_if!(|old, new| (new < old) | new.is_missing()),
        (false, true) => replace_if!(|old, new| (new < old) | old.is_missing()),
        (true, false) => replace_if!(|old, new| (new > old) | new.is_missing()),
        (true, true) => replace_if!(|old, new| (new > old) | old.is_missing()),
    }
}

#[inline(always)]
fn fold<K: Copy>(memory: &mut [K], target: Range<usize>, starts: &[usize], combine: impl Fn(K, K) -> K) {
    let Some(last_block) = target.len().checked_sub(LANES) else {
        for (at, result) in target.enumerate() {
            memory[result] =
                starts[1..].iter().fold(memory[starts[0] + at], |old, start| combine(old, memory[start + at]));
        }
        return;
    };
    // The blocks after the first begin on a cache line, and the last overlaps the one before it.
    let second = LANES - memory[target.start..].as_ptr().addr() % LINE / size_of::<K>();
    let mut at = 0;
    loop {
        let operands = |start: usize| memory[start + at..].first_chunk::<LANES>().expect("a run lies in its window");
        let mut extremes = *operands(starts[0]);
        // Taking the operands in pairs halves the chain of choices that wait for one another.
        for pair in starts[1..].chunks(2) {
            let (first, second) = (operands(pair[0]), operands(pair[pair.len() - 1]));
            for lane in 0..LANES {
                extremes[lane] = combine(extremes[lane], combine(first[lane], second[lane]));
            }
        }
        memory[target.start + at..][..LANES].copy_from_slice(&extremes);
        if at == last_block {
            return;
        }
        at = last_block.min(if at == 0 { second } else { at + LANES });
    }
}
