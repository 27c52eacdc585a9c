//! Changes the type of elements on their way to the disk.
//!
//! To an integer it rounds to nearest, ties to even, and saturates. NaN becomes the fill value.

use std::ops::AddAssign;

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use half::f16;
use multiversion::multiversion;

use super::{Dtype, Number, dtype::Scalar};

/// Elements go through the nearest cache, this many at a time.
const BATCH: usize = 256;

#[derive(Clone, Debug)]
pub struct Conversion {
    pub from: Dtype,
    pub to: Dtype,
    /// Values that mark missing data and that the new type cannot hold. They count as NaN.
    pub missing: Vec<f64>,
    /// What NaN becomes in a type that has none.
    pub fill: Scalar,
    /// An element of the old type, for the part of a chunk that lies past the array.
    pub padding: Vec<u8>,
}

/// How many values a conversion could not keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    /// Outside the new type's range.
    pub clipped: u64,
    /// NaN, in a type that has none.
    pub filled: u64,
}

impl AddAssign for Losses {
    fn add_assign(&mut self, more: Self) {
        self.clipped += more.clipped;
        self.filled += more.filled;
    }
}

impl Conversion {
    /// Both types must be real numbers.
    pub fn new(from: Dtype, to: Dtype) -> Self {
        Self { padding: vec![0; from.size() as usize], from, to, missing: Vec::new(), fill: Scalar::Int(0) }
    }

    /// Leaves `from` in any state.
    pub fn apply(&self, from: &mut [u8], to: &mut [u8]) -> Losses {
        if !self.from.is_native() {
            self.from.swap_bytes(from);
        }
        let losses = self.apply_natively(from, to);
        if !self.to.is_native() {
            self.to.swap_bytes(to);
        }
        losses
    }

    fn apply_natively(&self, from: &[u8], to: &mut [u8]) -> Losses {
        use Number::*;
        match self.from.number().expect("checked when the output was planned") {
            Bool => self.through(from, to, |value: u8| f64::from(value != 0)),
            I8 => self.through(from, to, |value: i8| f64::from(value)),
            I16 => self.through(from, to, |value: i16| f64::from(value)),
            I32 => self.through(from, to, |value: i32| f64::from(value)),
            I64 => self.through(from, to, |value: i64| i128::from(value)),
            U8 => self.through(from, to, |value: u8| f64::from(value)),
            U16 => self.through(from, to, |value: u16| f64::from(value)),
            U32 => self.through(from, to, |value: u32| f64::from(value)),
            U64 => self.through(from, to, |value: u64| i128::from(value)),
            F16 => self.through(from, to, |bits: u16| f16::from_bits(bits).to_f64_const()),
            F32 => self.through(from, to, |value: f32| f64::from(value)),
            F64 => self.through(from, to, |value: f64| value),
        }
    }

    fn through<S: Pod, W: Wide>(&self, from: &[u8], to: &mut [u8], widen: impl Fn(S) -> W) -> Losses {
        let (mut batch, mut losses) = ([W::NAN; BATCH], Losses::default());
        for (from, to) in from.chunks(BATCH * size_of::<S>()).zip(to.chunks_mut(BATCH * self.to.size() as usize)) {
            let batch = &mut batch[..from.len() / size_of::<S>()];
            for (value, element) in batch.iter_mut().zip(from.chunks_exact(size_of::<S>())) {
                *value = widen(pod_read_unaligned(element));
            }
            for &missing in &self.missing {
                batch.iter_mut().filter(|value| value.float() == missing).for_each(|value| *value = W::NAN);
            }
            losses += self.narrow(batch, to);
        }
        losses
    }

    fn narrow<W: Wide>(&self, batch: &[W], to: &mut [u8]) -> Losses {
        macro_rules! integer {
            ($type:ty) => {
                store(batch, to, Some(self.fill.int() as $type), |value| value.integer::<$type>())
            };
        }
        let overflows = |value: W, is_infinite: bool| is_infinite && value.float().is_finite();
        match self.to.number().expect("checked when the output was planned") {
            Number::Bool => {
                store(batch, to, Some(self.fill.int() as u8), |value| (u8::from(value.float() != 0.0), false))
            }
            Number::I8 => integer!(i8),
            Number::I16 => integer!(i16),
            Number::I32 => integer!(i32),
            Number::I64 => integer!(i64),
            Number::U8 => integer!(u8),
            Number::U16 => integer!(u16),
            Number::U32 => integer!(u32),
            Number::U64 => integer!(u64),
            Number::F16 => store(batch, to, None, |value| {
                let half = f16::from_f64_const(value.float());
                (half.to_bits(), overflows(value, half.is_infinite()))
            }),
            Number::F32 => {
                store(batch, to, None, |value| (value.single(), overflows(value, value.single().is_infinite())))
            }
            Number::F64 => store(batch, to, None, |value| (value.float(), false)),
        }
    }
}

/// `narrow` also says whether the value was out of range.
#[multiversion(targets("x86_64+avx2"))]
fn store<W: Wide, T: Pod>(batch: &[W], to: &mut [u8], fill: Option<T>, narrow: impl Fn(W) -> (T, bool)) -> Losses {
    let mut losses = Losses::default();
    for (&value, element) in batch.iter().zip(to.chunks_exact_mut(size_of::<T>())) {
        let (narrowed, is_clipped) = narrow(value);
        let fill = fill.filter(|_| value.float().is_nan());
        losses.clipped += u64::from(is_clipped && fill.is_none());
        losses.filled += u64::from(fill.is_some());
        element.copy_from_slice(bytes_of(&fill.unwrap_or(narrowed)));
    }
    losses
}

/// A type that holds every value of the stored one exactly: `i128` for 64-bit integers, and `f64` for the rest.
trait Wide: Copy {
    const NAN: Self;
    fn float(self) -> f64;
    fn single(self) -> f32;
    /// The nearest integer of that type, and whether the value lay outside its range.
    fn integer<T: Integer>(self) -> (T, bool);
}

impl Wide for f64 {
    const NAN: Self = f64::NAN;

    #[inline(always)]
    fn float(self) -> f64 {
        self
    }

    #[inline(always)]
    fn single(self) -> f32 {
        self as f32
    }

    #[inline(always)]
    fn integer<T: Integer>(self) -> (T, bool) {
        let rounded = self.round_ties_even();
        // One past the top is a power of two, which a float holds exactly.
        (T::from_float(rounded), rounded < T::LEAST as f64 || rounded >= (T::MOST + 1) as f64)
    }
}

impl Wide for i128 {
    const NAN: Self = i128::MIN;

    fn float(self) -> f64 {
        if self == Self::NAN { f64::NAN } else { self as f64 }
    }

    fn single(self) -> f32 {
        if self == Self::NAN { f32::NAN } else { self as f32 }
    }

    fn integer<T: Integer>(self) -> (T, bool) {
        let nearest = self.clamp(T::LEAST, T::MOST);
        (T::from_wide(nearest), nearest != self)
    }
}

trait Integer {
    const LEAST: i128;
    const MOST: i128;
    /// Saturates.
    fn from_float(value: f64) -> Self;
    fn from_wide(value: i128) -> Self;
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Integer for $type {
            const LEAST: i128 = <$type>::MIN as i128;
            const MOST: i128 = <$type>::MAX as i128;

            #[inline(always)]
            fn from_float(value: f64) -> Self {
                value as Self
            }

            fn from_wide(value: i128) -> Self {
                value as Self
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 u8 u16 u32 u64);
