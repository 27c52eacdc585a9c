//! Exact numbers. Feasibility is decided, and claims are compared, in these; floats are for display.

use std::time::Instant;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::ToPrimitive;

pub type Exact = BigRational;

/// A time in whole picoseconds.
pub type Picos = u128;

pub const PICOS_PER_SECOND: Picos = 1_000_000_000_000;

pub fn whole(n: impl Into<BigInt>) -> Exact {
    Exact::from_integer(n.into())
}

pub fn ratio(numerator: impl Into<BigInt>, denominator: impl Into<BigInt>) -> Exact {
    Exact::new(numerator.into(), denominator.into())
}

pub fn seconds(time: Picos) -> Exact {
    ratio(time, PICOS_PER_SECOND)
}

pub fn seconds_since(start: Instant) -> Exact {
    ratio(start.elapsed().as_nanos(), 1_000_000_000)
}

/// The nearest float.
pub fn approx(value: &Exact) -> f64 {
    value.to_f64().unwrap_or(f64::NAN)
}

/// An integer where the value is one and JSON can hold it, else the nearest float.
pub fn json(value: &Exact) -> serde_json::Value {
    let integer = value.is_integer().then(|| value.numer().to_i128()).flatten();
    integer.and_then(serde_json::Number::from_i128).map_or_else(|| approx(value).into(), Into::into)
}
