//! Rows of elements, from the type and the packing in which they are stored to the float in which they are computed.

use bytemuck::{Pod, cast_slice};
use half::f16;
use multiversion::multiversion;

use super::{Number, Packing};

/// Elements that lie evenly spaced both as stored and as computed. The strides count elements.
#[derive(Clone, Copy)]
pub struct Row {
    pub length: usize,
    pub stored_stride: usize,
    pub computed_stride: usize,
}

impl Row {
    pub fn dense(length: usize) -> Self {
        Self { length, stored_stride: 1, computed_stride: 1 }
    }
}

/// Reads a row that begins at the start of both slices.
pub type Load<T> = Box<dyn Fn(Row, &[u8], &mut [T]) + Send + Sync>;

/// Values are unpacked in float64, with NaN for those that are missing, and then go through `round`.
pub fn loader<T: Pod>(
    stored: Number,
    packing: Option<&Packing>,
    round: impl Fn(f64) -> T + Copy + Send + Sync + 'static,
) -> Load<T> {
    use Number::*;
    match stored {
        Bool => decoder(|value: u8| f64::from(value != 0), packing, round),
        I8 => decoder(|value: i8| value.into(), packing, round),
        I16 => decoder(|value: i16| value.into(), packing, round),
        I32 => decoder(|value: i32| value.into(), packing, round),
        I64 => decoder(|value: i64| value as f64, packing, round),
        U8 => decoder(|value: u8| value.into(), packing, round),
        U16 => decoder(|value: u16| value.into(), packing, round),
        U32 => decoder(|value: u32| value.into(), packing, round),
        U64 => decoder(|value: u64| value as f64, packing, round),
        F16 => decoder(|bits: u16| f16::from_bits(bits).to_f64_const(), packing, round),
        F32 => decoder(|value: f32| value.into(), packing, round),
        F64 => decoder(|value: f64| value, packing, round),
    }
}

fn decoder<S: Pod, T: Pod>(
    widen: impl Fn(S) -> f64 + Copy + Send + Sync + 'static,
    packing: Option<&Packing>,
    round: impl Fn(f64) -> T + Copy + Send + Sync + 'static,
) -> Load<T> {
    let Some(&Packing { scale, offset, ref missing, .. }) = packing.filter(|packing| packing.changes_values()) else {
        return Box::new(move |row, from, to| load(row, from, to, |value, _| round(widen(value))));
    };
    let missing = missing.clone();
    // Adding -0.0 changes nothing, where adding 0.0 would lose the sign of a zero.
    let offset = if offset == 0.0 { -0.0 } else { offset };
    Box::new(move |row, from, to| {
        load(row, from, to, |value, _| round(widen(value) * scale + offset));
        for &missing in &missing {
            load(row, from, to, |value, decoded| if widen(value) == missing { round(f64::NAN) } else { decoded });
        }
    })
}

pub fn load<S: Pod, T: Pod>(row: Row, from: &[u8], to: &mut [T], convert: impl Fn(S, T) -> T) {
    map(row.length, cast_slice(from), row.stored_stride, to, row.computed_stride, convert);
}

/// Sets each element of `to` from the element of `from`, and from what it was.
pub fn map<A: Copy, B: Copy>(
    length: usize,
    from: &[A],
    from_stride: usize,
    to: &mut [B],
    to_stride: usize,
    convert: impl Fn(A, B) -> B,
) {
    if from_stride == 1 && to_stride == 1 {
        return map_dense(&from[..length], &mut to[..length], convert);
    }
    for index in 0..length {
        to[index * to_stride] = convert(from[index * from_stride], to[index * to_stride]);
    }
}

/// Only this loop gains from wider vectors, so only it is compiled for each of them.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2"))]
fn map_dense<A: Copy, B: Copy>(from: &[A], to: &mut [B], convert: impl Fn(A, B) -> B) {
    for (to, &from) in to.iter_mut().zip(from) {
        *to = convert(from, *to);
    }
}
