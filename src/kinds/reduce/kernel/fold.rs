//! The statistics that take their values one by one, in any order.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use multiversion::multiversion;
use rayon::prelude::*;

use super::{
    Accumulate, Kernel, PIECE, Reduce,
    convert::{Conversions, Value},
    walk::{Piece, Segment, Walk},
};

/// A long run of values goes to this many accumulators in turn, so that no addition waits for the one before.
const INTERLEAVED: usize = 8;

pub trait Fold<V>: Send + Sync + 'static {
    type State: Pod + Send + Sync;

    fn empty(&self) -> Self::State;
    /// `position` is that of the value in the whole array, in C order.
    fn add(&self, state: Self::State, value: V, position: u64) -> Self::State;
    fn merge(&self, one: Self::State, other: Self::State) -> Self::State;
    fn result(&self, state: Self::State) -> V;
}

pub struct Folding<F, V> {
    fold: F,
    conversions: Conversions<V>,
}

impl<F: Fold<V>, V: Value> Folding<F, V> {
    pub fn kernel(fold: F, conversions: Conversions<V>) -> Kernel {
        Kernel::Streaming(Box::new(Self { fold, conversions }))
    }

    fn add_segment(&self, walk: &Walk, segment: &Segment, values: &mut [V; PIECE], states: &mut [F::State]) {
        walk.for_each_piece(segment, &self.conversions, values, |piece| add_piece(&self.fold, &piece, states));
    }

    fn write(&self, states: &[F::State], values: &mut [V; PIECE], results: &mut [u8]) {
        values.iter_mut().zip(states).for_each(|(value, &state)| *value = self.fold.result(state));
        self.conversions.encode(&values[..states.len()], results);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn add_piece<F: Fold<V>, V: Value>(fold: &F, piece: &Piece<V>, states: &mut [F::State]) {
    piece.spread(
        states,
        #[inline(always)]
        |state, values, mut position| {
            let (mut own, mut rest) = (*state, values);
            if values.len() >= 4 * INTERLEAVED {
                let (mut partial, runs) = ([fold.empty(); INTERLEAVED], values.as_chunks::<INTERLEAVED>());
                for run in runs.0 {
                    for index in 0..INTERLEAVED {
                        partial[index] = fold.add(partial[index], run[index], position + index as u64);
                    }
                    position += INTERLEAVED as u64;
                }
                own = partial.into_iter().fold(own, |own, part| fold.merge(own, part));
                rest = runs.1;
            }
            for (index, &value) in rest.iter().enumerate() {
                own = fold.add(own, value, position + index as u64);
            }
            *state = own;
        },
    );
}

impl<F: Fold<V>, V: Value> Reduce for Folding<F, V> {
    fn reduce(&self, walk: &Walk, results: &mut [u8], _lanes: &mut [u8]) {
        let (empty, size) = (self.fold.empty(), self.conversions.result_size);
        let start = || ([V::zeroed(); PIECE], [empty; PIECE]);
        walk.for_each_segment((results, size), PIECE, start, |(values, states), segment, results| {
            let states = &mut states[..results.len() / size];
            states.fill(empty);
            self.add_segment(walk, segment, values, states);
            self.write(states, values, results);
        });
    }

    fn has_overflowed(&self) -> bool {
        self.conversions.has_overflowed()
    }
}

impl<F: Fold<V>, V: Value> Accumulate for Folding<F, V> {
    fn clear(&self, sums: &mut [u8]) {
        cast_slice_mut(sums)
            .par_chunks_mut(64 * PIECE)
            .for_each(|states: &mut [F::State]| states.fill(self.fold.empty()));
    }

    fn add(&self, walk: &Walk, sums: &mut [u8]) {
        let start = || [V::zeroed(); PIECE];
        walk.for_each_segment((sums, size_of::<F::State>()), PIECE, start, |values, segment, states| {
            self.add_segment(walk, segment, values, cast_slice_mut(states));
        });
    }

    fn merge(&self, more: &[u8], sums: &mut [u8]) {
        let pairs = cast_slice_mut::<u8, F::State>(sums).iter_mut().zip(cast_slice(more));
        pairs.for_each(|(state, &more)| *state = self.fold.merge(*state, more));
    }

    fn finish(&self, sums: &[u8], results: &mut [u8]) {
        let results = results.par_chunks_mut(PIECE * self.conversions.result_size);
        let pieces = cast_slice::<u8, F::State>(sums).par_chunks(PIECE).zip(results).with_min_len(16);
        pieces.for_each(|(states, results)| self.write(states, &mut [V::zeroed(); PIECE], results));
    }
}

pub struct Sum {
    pub skipna: bool,
}

impl<V: Value> Fold<V> for Sum {
    type State = V;

    fn empty(&self) -> V {
        V::zeroed()
    }

    fn add(&self, sum: V, value: V, _position: u64) -> V {
        sum + if self.skipna & value.is_nan() { V::zeroed() } else { value }
    }

    fn merge(&self, one: V, other: V) -> V {
        one + other
    }

    fn result(&self, sum: V) -> V {
        sum
    }
}

pub struct Count;

impl Fold<f64> for Count {
    type State = f64;

    fn empty(&self) -> f64 {
        0.0
    }

    fn add(&self, count: f64, value: f64, _position: u64) -> f64 {
        count + if value.is_nan() { 0.0 } else { 1.0 }
    }

    fn merge(&self, one: f64, other: f64) -> f64 {
        one + other
    }

    fn result(&self, count: f64) -> f64 {
        count
    }
}

/// It has a form for each `skipna`, since without the test the loop over pairs becomes vector code.
pub struct Mean<const SKIPNA: bool>;

impl<const SKIPNA: bool> Fold<f64> for Mean<SKIPNA> {
    /// The sum and the count.
    type State = [f64; 2];

    fn empty(&self) -> [f64; 2] {
        [0.0; 2]
    }

    fn add(&self, [sum, count]: [f64; 2], value: f64, _position: u64) -> [f64; 2] {
        let is_skipped = SKIPNA & value.is_nan();
        [sum + if is_skipped { 0.0 } else { value }, count + if is_skipped { 0.0 } else { 1.0 }]
    }

    fn merge(&self, one: [f64; 2], other: [f64; 2]) -> [f64; 2] {
        [one[0] + other[0], one[1] + other[1]]
    }

    fn result(&self, [sum, count]: [f64; 2]) -> f64 {
        sum / count
    }
}

/// By Welford's method, on the distances from the first value, so that a large mean costs no digits.
pub struct Variance {
    pub skipna: bool,
    /// Whether the result is the standard deviation.
    pub root: bool,
}

impl Fold<f64> for Variance {
    /// The count, the origin, the mean from there, and the sum of the squared distances from the mean.
    type State = [f64; 4];

    fn empty(&self) -> [f64; 4] {
        [0.0; 4]
    }

    fn add(&self, state: [f64; 4], value: f64, _position: u64) -> [f64; 4] {
        let [count, origin, mean, squares] = state;
        let origin = if count == 0.0 { value } else { origin };
        let shifted = value - origin;
        let moved = mean + (shifted - mean) / (count + 1.0);
        let added = [count + 1.0, origin, moved, squares + (shifted - mean) * (shifted - moved)];
        if self.skipna & value.is_nan() { state } else { added }
    }

    fn merge(&self, one: [f64; 4], other: [f64; 4]) -> [f64; 4] {
        let ([count, origin, mean, squares], [more, other_origin, other_mean, other_squares]) = (one, other);
        if count == 0.0 || more == 0.0 {
            return if count == 0.0 { other } else { one };
        }
        let (gap, share) = ((other_origin - origin) + (other_mean - mean), more / (count + more));
        [count + more, origin, mean + gap * share, squares + other_squares + gap * gap * count * share]
    }

    fn result(&self, [count, _, _, squares]: [f64; 4]) -> f64 {
        if self.root { (squares / count).sqrt() } else { squares / count }
    }
}

/// The least value, or the greatest.
pub struct Extreme<const IS_MAX: bool> {
    pub skipna: bool,
}

impl<V: Value, const IS_MAX: bool> Fold<V> for Extreme<IS_MAX> {
    type State = V;

    fn empty(&self) -> V {
        V::MISSING.filter(|_| self.skipna).unwrap_or(if IS_MAX { V::LEAST } else { V::GREATEST })
    }

    fn add(&self, best: V, value: V, _position: u64) -> V {
        let is_better = if IS_MAX { value > best } else { value < best };
        // With `skipna` anything replaces NaN, and without it NaN replaces anything.
        let replaces = if self.skipna { best.is_nan() } else { value.is_nan() };
        if is_better | replaces { value } else { best }
    }

    fn merge(&self, one: V, other: V) -> V {
        self.add(one, other, 0)
    }

    fn result(&self, best: V) -> V {
        best
    }
}

pub struct First {
    pub skipna: bool,
}

impl<V: Value> Fold<V> for First {
    /// The value and its position, since slabs need not come in the order of a window's elements.
    type State = [V; 2];

    fn empty(&self) -> [V; 2] {
        [V::MISSING.unwrap_or(V::zeroed()), V::GREATEST]
    }

    fn add(&self, first: [V; 2], value: V, position: u64) -> [V; 2] {
        if self.skipna & value.is_nan() { first } else { self.merge(first, [value, V::of(position)]) }
    }

    fn merge(&self, one: [V; 2], other: [V; 2]) -> [V; 2] {
        if other[1] < one[1] { other } else { one }
    }

    fn result(&self, [value, _]: [V; 2]) -> V {
        value
    }
}
