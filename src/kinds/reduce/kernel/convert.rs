//! From stored elements to the values that are worked on, and from results to stored elements.

use std::{
    ops::Add,
    sync::atomic::{AtomicBool, Ordering},
};

use bytemuck::{Pod, cast_slice_mut};
use half::f16;

use super::super::statistic::Types;
use crate::arrays::{
    Dtype, Number,
    decode::{Row, load, loader, map},
};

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
        let size = Dtype::of(types.read).size() as usize;
        let load = loader(types.read, types.packing.as_ref(), |value| value);
        let decode: Decode<f64> = Box::new(move |from, to| load(Row::dense(to.len()), &from[..to.len() * size], to));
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
            Number::I8 => widener::<i8>(i128::from),
            Number::I16 => widener::<i16>(i128::from),
            Number::I32 => widener::<i32>(i128::from),
            Number::I64 => widener::<i64>(i128::from),
            Number::U8 => widener::<u8>(i128::from),
            Number::U16 => widener::<u16>(i128::from),
            Number::U32 => widener::<u32>(i128::from),
            Number::U64 => widener::<u64>(i128::from),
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

fn widener<S: Pod>(widen: impl Fn(S) -> i128 + Send + Sync + 'static) -> Decode<i128> {
    Box::new(move |from, to| {
        load(Row::dense(to.len()), &from[..to.len() * size_of::<S>()], to, |value, _| widen(value))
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

fn store<V: Copy, S: Pod>(from: &[V], to: &mut [u8], narrow: impl Fn(V) -> S) {
    map(from.len(), from, 1, cast_slice_mut(&mut to[..from.len() * size_of::<S>()]), 1, |value, _| narrow(value));
}
