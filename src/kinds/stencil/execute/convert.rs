//! Rows of points, from the type in which they are stored to the type in which they are computed, and back.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::f16;
use multiversion::multiversion;

use super::super::stage::Real;
use crate::arrays::{Number, Packing};

/// Points that lie evenly spaced in a buffer and in a ring. The strides count points.
#[derive(Clone, Copy)]
pub struct Row {
    pub length: usize,
    pub buffer_stride: usize,
    pub ring_stride: usize,
}

/// Reads a row that begins at the start of both slices.
pub type Load<T> = Box<dyn Fn(Row, &[u8], &mut [T]) + Send + Sync>;

pub fn loader<T: Real>(stored: Number, packing: Option<&Packing>) -> Load<T> {
    use Number::*;
    match packing.map_or(stored, |packing| packing.read_as) {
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
            load(row, from, to, |value, decoded| if widen(value) == missing { T::from_f64(f64::NAN) } else { decoded });
        }
    })
}

fn load<S: Pod, T: Real>(row: Row, from: &[u8], to: &mut [T], convert: impl Fn(S, T) -> T) {
    map(row.length, cast_slice(from), row.buffer_stride, to, row.ring_stride, convert);
}

/// Writes a row as floats of `item` bytes, to exactly the bytes that it spans. Every NaN becomes the same
/// one, since which of two an addition passes on is up to the compiler.
pub fn store<T: Real>(row: Row, from: &[T], to: &mut [u8], itemsize: usize) {
    let Row { length, buffer_stride, ring_stride } = row;
    let nan = T::from_f64(f64::NAN);
    let canonical = |value: T| if value.to_f64().is_nan() { nan } else { value };
    match itemsize {
        2 => {
            let narrow = |value, _| f16::from_f32(canonical(value).to_f64() as f32).to_bits();
            map(length, from, ring_stride, cast_slice_mut(to), buffer_stride, narrow);
        }
        _ if itemsize == size_of::<T>() => {
            map(length, from, ring_stride, cast_slice_mut(to), buffer_stride, |value, _| canonical(value));
        }
        _ => map(length, from, ring_stride, cast_slice_mut(to), buffer_stride, |value, _| {
            canonical(value).to_f64() as f32
        }),
    }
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
