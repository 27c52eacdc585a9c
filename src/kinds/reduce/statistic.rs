//! The statistics, and the types in which each is read, computed and written.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::arrays::{Dtype, Number, Packing};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Statistic {
    Sum,
    Mean,
    Std,
    Var,
    Min,
    Max,
    Count,
    First,
    Mode,
    Median,
    /// From 0 to 1.
    Quantile(f64),
}

impl Statistic {
    /// The words of an accumulator, unless it needs all of a window's values at once.
    pub fn words(self) -> Option<u64> {
        match self {
            Self::Sum | Self::Count | Self::Min | Self::Max => Some(1),
            Self::Mean | Self::First => Some(2),
            Self::Std | Self::Var => Some(4),
            Self::Mode | Self::Median | Self::Quantile(_) => None,
        }
    }

    /// Whether its result is always one of the values.
    pub fn picks_a_value(self) -> bool {
        matches!(self, Self::Min | Self::Max | Self::First | Self::Mode)
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Quantile(share) => write!(formatter, "quantile {share}"),
            named => write!(formatter, "{}", format!("{named:?}").to_lowercase()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Types {
    /// What the input's bits stand for.
    pub read: Number,
    /// Only if it changes values.
    pub packing: Option<Packing>,
    /// Whether values are worked on as 128-bit integers, since float64 would not be exact.
    pub is_wide: bool,
    pub written: Number,
    /// What is written for NaN, where the output has a mark for missing values.
    pub missing: Option<f64>,
}

impl Types {
    /// `window` is the most values in a result, and `wanted` the problem's `dtype`.
    pub fn of(
        statistic: Statistic,
        stored: Number,
        packing: Option<Packing>,
        window: u64,
        wanted: Option<Number>,
    ) -> Self {
        let read = packing.as_ref().map_or(stored, |packing| packing.read_as);
        let packing = packing.filter(Packing::changes_values);
        let size = Dtype::of(read).size();
        let is_integer = !Dtype::of(read).is_float() && packing.is_none();
        let float = match read {
            _ if wanted.is_some() => Number::F64,
            Number::F16 if !packing.as_ref().is_some_and(Packing::rescales) => Number::F16,
            _ if read == Number::F32 || size <= 2 => Number::F32,
            _ => Number::F64,
        };
        let written = match statistic {
            Statistic::Count => Number::I64,
            Statistic::Sum if is_integer => match wanted {
                Some(Number::U64) => Number::U64,
                Some(number) if Dtype::of(number).is_float() => Number::F64,
                _ => Number::I64,
            },
            _ if statistic.picks_a_value() && packing.is_none() => read,
            _ => float,
        };
        let terms = match statistic {
            // It may be negative, which only the wide conversion checks.
            Statistic::Sum if written == Number::U64 => u64::MAX,
            Statistic::Sum => window,
            _ => statistic.picks_a_value().into(),
        };
        let is_wide = is_integer && u128::from(terms) << (8 * size) > 1 << f64::MANTISSA_DIGITS;
        Self { read, packing, is_wide, written, missing: None }
    }

    /// For results that are stored just as the values are, and so are not unpacked.
    pub fn as_stored(statistic: Statistic, stored: Number, packing: Option<Packing>) -> Self {
        let packing = packing.map(|packing| Packing { scale: 1.0, offset: 0.0, ..packing });
        let types = Self::of(statistic, stored, packing, 1, None);
        let missing = types.packing.as_ref().and_then(|packing| packing.missing.first().copied());
        Self { written: types.read, missing, ..types }
    }

    /// The bytes of a value while it is worked on.
    pub fn word(&self) -> u64 {
        if self.is_wide { 16 } else { 8 }
    }
}
