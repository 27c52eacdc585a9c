//! Rows of points, from the type in which they are stored to the type in which they are computed, and back.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::f16;
use multiversion::multiversion;

use super::super::{fields::UNSIGNED_BIAS, problem::Problem, stage::Real};
use crate::arrays::{Number, Packing, steps::Store};

/// Points that lie evenly spaced in a buffer and in a ring. The strides count points.
#[derive(Clone, Copy)]
pub struct Row {
    pub length: usize,
    pub buffer_stride: usize,
    pub ring_stride: usize,
}

/// Reads a row that begins at the start of both slices.
pub type Load<T> = Box<dyn Fn(Row, &[u8], &mut [T]) + Send + Sync>;
/// Writes a row to exactly the bytes that it spans.
pub type Save<T> = fn(Row, &[T], &mut [u8]);

pub fn loader<T: Real>(problem: &Problem, store: Store) -> Load<T> {
    use Number::*;
    let Store::Input(field) = store else { return Box::new(|row, from, to| load(row, from, to, |value: T, _| value)) };
    let (stored, packing) = (problem.fields[field].stored, problem.fields[field].packing.as_ref());
    match stored {
        I64 if problem.types.holds_integers() => decoder(f64::from_bits, None),
        U64 if problem.types.holds_integers() => decoder(|value: u64| f64::from_bits(value ^ UNSIGNED_BIAS), None),
        Bool => decoder(|value: u8| f64::from(value != 0), packing),
        I8 => decoder(|value: i8| value.into(), packing),
        I16 => decoder(|value: i16| value.into(), packing),
        I32 => decoder(|value: i32| value.into(), packing),
        I64 => decoder(|value: i64| value as f64, packing),
        U8 => decoder(|value: u8| value.into(), packing),
        U16 => decoder(|value: u16| value.into(), packing),
        U32 => decoder(|value: u32| value.into(), packing),
        U64 => decoder(|value: u64| value as f64, packing),
        F16 => decoder(|bits: u16| f16::from_bits(bits).to_f64_const(), packing),
        F32 => decoder(|value: f32| value.into(), packing),
        F64 => decoder(|value: f64| value, packing),
    }
}

fn decoder<S: Pod, T: Real>(
    widen: impl Fn(S) -> f64 + Copy + Send + Sync + 'static,
    packing: Option<&Packing>,
) -> Load<T> {
    let Some(&Packing { scale, offset, ref missing, .. }) = packing.filter(|packing| packing.changes_values()) else {
        return Box::new(move |row, from, to| load(row, from, to, |value, _| T::from_f64(widen(value))));
    };
    let missing = missing.clone();
    Box::new(move |row, from, to| {
        load(row, from, to, |value, _| T::from_f64(widen(value) * scale + offset));
        for &missing in &missing {
            load(row, from, to, |value, decoded| if widen(value) == missing { T::nan() } else { decoded });
        }
    })
}

fn load<S: Pod, T: Real>(row: Row, from: &[u8], to: &mut [T], convert: impl Fn(S, T) -> T) {
    map(row.length, cast_slice(from), row.buffer_stride, to, row.ring_stride, convert);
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
    map(row.length, from, row.ring_stride, cast_slice_mut(to), row.buffer_stride, |value, _| convert(value));
}

/// Sets each point of `to` from the point of `from`, and from what it was.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2"))]
fn map<A: Copy, B: Copy>(
    length: usize,
    from: &[A],
    from_stride: usize,
    to: &mut [B],
    to_stride: usize,
    convert: impl Fn(A, B) -> B,
) {
    if from_stride == 1 && to_stride == 1 {
        for (to, &from) in to[..length].iter_mut().zip(&from[..length]) {
            *to = convert(from, *to);
        }
    } else {
        for index in 0..length {
            to[index * to_stride] = convert(from[index * from_stride], to[index * to_stride]);
        }
    }
}
