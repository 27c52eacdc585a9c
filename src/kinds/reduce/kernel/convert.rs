//! From stored elements to the values that are worked on, and from results to stored elements.

use std::{
    ops::Add,
    sync::atomic::{AtomicBool, Ordering},
};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use half::f16;
use multiversion::multiversion;

use super::super::statistic::Types;
use crate::arrays::{Dtype, Number, Packing};

/// float64, or a 128-bit integer where that would not be exact.
pub trait Value: Pod + PartialOrd + Add<Output = Self> + Send + Sync {
    const LEAST: Self;
    const GREATEST: Self;
    /// NaN. Integers have none, and never need one.
    const MISSING: Option<Self>;

    fn is_nan(self) -> bool;
    fn of(count: u64) -> Self;
}

impl Value for f64 {
    const LEAST: Self = Self::NEG_INFINITY;
    const GREATEST: Self = Self::INFINITY;
    const MISSING: Option<Self> = Some(f64::NAN);

    fn is_nan(self) -> bool {
        f64::is_nan(self)
    }

    fn of(count: u64) -> Self {
        count as Self
    }
}

impl Value for i128 {
    const LEAST: Self = Self::MIN;
    const GREATEST: Self = Self::MAX;
    const MISSING: Option<Self> = None;

    fn is_nan(self) -> bool {
        false
    }

    fn of(count: u64) -> Self {
        count.into()
    }
}

/// An element at any address, since a buffer starts where its file's elements do within a page.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Unaligned<S>(S);

// SAFETY: it has the bytes of its one field, and no padding.
unsafe impl<S: Pod> Zeroable for Unaligned<S> {}
// SAFETY: likewise.
unsafe impl<S: Pod> Pod for Unaligned<S> {}

type Decode<V> = Box<dyn Fn(&[u8], &mut [V]) + Send + Sync>;
/// Returns whether all the results fit the type.
type Encode<V> = Box<dyn Fn(&[V], &mut [u8]) -> bool + Send + Sync>;

pub struct Conversions<V> {
    pub decode: Decode<V>,
    encode: Encode<V>,
    pub result_size: usize,
    overflowed: AtomicBool,
}

impl<V> Conversions<V> {
    fn new(types: &Types, decode: Decode<V>, encode: Encode<V>) -> Self {
        Self { decode, encode, result_size: Dtype::of(types.written).size() as usize, overflowed: false.into() }
    }

    pub fn encode(&self, results: &[V], to: &mut [u8]) {
        if !(self.encode)(results, to) {
            self.overflowed.store(true, Ordering::Relaxed);
        }
    }

    pub fn has_overflowed(&self) -> bool {
        self.overflowed.load(Ordering::Relaxed)
    }
}

impl Conversions<f64> {
    pub fn of_floats(types: &Types) -> Self {
        let packing = types.packing.clone();
        let decode = match types.read {
            Number::Bool => unpacker(packing, |value: u8| f64::from(value != 0)),
            Number::I8 => unpacker::<i8>(packing, f64::from),
            Number::I16 => unpacker::<i16>(packing, f64::from),
            Number::I32 => unpacker::<i32>(packing, f64::from),
            Number::I64 => unpacker(packing, |value: i64| value as f64),
            Number::U8 => unpacker::<u8>(packing, f64::from),
            Number::U16 => unpacker::<u16>(packing, f64::from),
            Number::U32 => unpacker::<u32>(packing, f64::from),
            Number::U64 => unpacker(packing, |value: u64| value as f64),
            Number::F16 => unpacker(packing, |bits: u16| f16::from_bits(bits).to_f64_const()),
            Number::F32 => unpacker::<f32>(packing, f64::from),
            Number::F64 => unpacker(packing, |value: f64| value),
        };
        let missing = types.missing.unwrap_or(f64::NAN);
        let encode = match types.written {
            Number::Bool | Number::U8 => narrower(missing, |value| value.round_ties_even() as u8),
            Number::I8 => narrower(missing, |value| value.round_ties_even() as i8),
            Number::I16 => narrower(missing, |value| value.round_ties_even() as i16),
            Number::I32 => narrower(missing, |value| value.round_ties_even() as i32),
            Number::I64 => narrower(missing, |value| value.round_ties_even() as i64),
            Number::U16 => narrower(missing, |value| value.round_ties_even() as u16),
            Number::U32 => narrower(missing, |value| value.round_ties_even() as u32),
            Number::U64 => narrower(missing, |value| value.round_ties_even() as u64),
            Number::F16 => narrower(missing, |value| f16::from_f64_const(value).to_bits()),
            Number::F32 => narrower(missing, |value| value as f32),
            Number::F64 => narrower(missing, |value| value),
        };
        Self::new(types, decode, encode)
    }
}

impl Conversions<i128> {
    pub fn of_integers(types: &Types) -> Self {
        let decode = match types.read {
            Number::Bool => widener(|value: u8| i128::from(value != 0)),
            Number::I8 => widener::<i8, _>(i128::from),
            Number::I16 => widener::<i16, _>(i128::from),
            Number::I32 => widener::<i32, _>(i128::from),
            Number::I64 => widener::<i64, _>(i128::from),
            Number::U8 => widener::<u8, _>(i128::from),
            Number::U16 => widener::<u16, _>(i128::from),
            Number::U32 => widener::<u32, _>(i128::from),
            Number::U64 => widener::<u64, _>(i128::from),
            float => unreachable!("{float:?} is worked on in float64"),
        };
        let encode = match types.written {
            Number::I64 => checker(|value| i64::try_from(value).ok()),
            Number::U64 => checker(|value| u64::try_from(value).ok()),
            _ => checker(|value| Some(value as f64)),
        };
        Self::new(types, decode, encode)
    }
}

fn widener<S: Pod, V: Value>(widen: impl Fn(S) -> V + Copy + Send + Sync + 'static) -> Decode<V> {
    Box::new(move |from, to| load(from, to, widen))
}

fn unpacker<S: Pod>(packing: Option<Packing>, widen: impl Fn(S) -> f64 + Copy + Send + Sync + 'static) -> Decode<f64> {
    let Some(packing) = packing else { return widener(widen) };
    Box::new(move |from, to| {
        load(from, to, widen);
        unpack(&packing, to);
    })
}

/// Every NaN becomes `missing`, so that a chunk of them equals the fill value bit for bit.
fn narrower<S: Pod>(missing: f64, narrow: impl Fn(f64) -> S + Send + Sync + 'static) -> Encode<f64> {
    Box::new(move |from, to| {
        store(from, to, |value| narrow(if value.is_nan() { missing } else { value }));
        true
    })
}

fn checker<S: Pod>(narrow: fn(i128) -> Option<S>) -> Encode<i128> {
    Box::new(move |from, to| {
        store(from, to, |value| narrow(value).unwrap_or(S::zeroed()));
        from.iter().all(|&value| narrow(value).is_some())
    })
}

#[multiversion(targets("x86_64+avx2"))]
fn unpack(packing: &Packing, values: &mut [f64]) {
    for &missing in &packing.missing {
        values.iter_mut().for_each(|value| *value = if *value == missing { f64::NAN } else { *value });
    }
    if packing.rescales() {
        values.iter_mut().for_each(|value| *value = *value * packing.scale + packing.offset);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn load<S: Pod, V>(from: &[u8], to: &mut [V], widen: impl Fn(S) -> V) {
    let elements: &[Unaligned<S>] = cast_slice(&from[..to.len() * size_of::<S>()]);
    for (value, element) in to.iter_mut().zip(elements) {
        *value = widen(element.0);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn store<V: Copy, S: Pod>(from: &[V], to: &mut [u8], narrow: impl Fn(V) -> S) {
    let elements: &mut [Unaligned<S>] = cast_slice_mut(&mut to[..from.len() * size_of::<S>()]);
    for (&value, element) in from.iter().zip(elements) {
        *element = Unaligned(narrow(value));
    }
}
