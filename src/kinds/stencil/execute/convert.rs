//! Rows of points, from the type in which they are stored to the type in which they are computed, and back.

use bytemuck::{Pod, cast_slice_mut};
use half::f16;

use super::super::{fields::UNSIGNED_BIAS, problem::Problem, stage::Real};
pub use crate::arrays::decode::{Load, Row};
use crate::arrays::{
    Number,
    decode::{self, load, map},
    steps::Store,
};

/// Writes a row to exactly the bytes that it spans.
pub type Save<T> = fn(Row, &[T], &mut [u8]);

pub fn loader<T: Real>(problem: &Problem, store: Store) -> Load<T> {
    use Number::*;
    let Store::Input(field) = store else { return Box::new(|row, from, to| load(row, from, to, |value: T, _| value)) };
    let (stored, packing) = (problem.fields[field].stored, problem.fields[field].packing.as_ref());
    match stored {
        I64 if problem.types.holds_integers() => decode::loader(F64, None, T::from_f64),
        U64 if problem.types.holds_integers() => Box::new(|row, from, to| {
            load(row, from, to, |value: u64, _| T::from_f64(f64::from_bits(value ^ UNSIGNED_BIAS)));
        }),
        _ => decode::loader(stored, packing, T::from_f64),
    }
}

/// An output of integers comes from rank filters, so its values are whole and within its range.
pub fn saver<T: Real>(problem: &Problem, store: Store) -> Save<T> {
    use Number::*;
    /// Adding this to a whole number leaves the number in the low bits of a float64, in two's complement.
    const TO_BITS: f64 = (3u64 << 51) as f64;
    fn low_bits<T: Real>(value: T) -> u64 {
        (value.widen() + TO_BITS).to_bits()
    }
    /// Every NaN becomes the same one, since which of two an addition passes on is up to the compiler.
    fn canonical<T: Real>(value: T) -> T {
        if value.is_nan() { T::nan() } else { value }
    }
    match problem.types.output {
        _ if store != Store::Output => |row, from, to| save(row, from, to, |value: T| value),
        Bool | I8 | U8 => |row, from, to| save(row, from, to, |value| low_bits(value) as u8),
        I16 | U16 => |row, from, to| save(row, from, to, |value| low_bits(value) as u16),
        I32 | U32 => |row, from, to| save(row, from, to, |value| low_bits(value) as u32),
        I64 => |row, from, to| save(row, from, to, |value: T| value.widen().to_bits()),
        U64 => |row, from, to| save(row, from, to, |value: T| value.widen().to_bits() ^ UNSIGNED_BIAS),
        F16 => |row, from, to| save(row, from, to, |value| f16::from_f32(canonical(value).widen() as f32).to_bits()),
        F32 => |row, from, to| save(row, from, to, |value| canonical(value).widen() as f32),
        F64 => |row, from, to| save(row, from, to, |value| canonical(value).widen()),
    }
}

fn save<S: Pod, T: Real>(row: Row, from: &[T], to: &mut [u8], convert: impl Fn(T) -> S) {
    map(row.length, from, row.computed_stride, cast_slice_mut(to), row.stored_stride, |value, _| convert(value));
}
