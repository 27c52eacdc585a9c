//! The filters of numcodecs, which are undone on reading and never written.

use half::f16;
use serde_json::Value;

use super::{TOO_LONG, shuffle::unshuffle};
use crate::storage::{
    Dtype, Number,
    dtype::Scalar,
    json::{field, setting},
};

#[derive(Clone, Debug)]
pub enum Filter {
    /// The first bytes of all elements, then their second bytes, and so on.
    Shuffle {
        itemsize: usize,
    },
    Numeric {
        stored: Dtype,
        decoded: Dtype,
        rule: Rule,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Rule {
    Cast,
    Delta,
    Scale { scale: f64, offset: f64 },
}

impl Filter {
    /// `None` is a filter that leaves nothing to undo.
    pub fn read(name: &str, configuration: &Value, dtype: &Dtype) -> Result<Option<Self>, String> {
        let numeric = |stored_key: &str, decoded_key: &str, rule| {
            let number = |key: &str, default: &Dtype| {
                let found = configuration[key].as_str().map_or_else(|| Ok(default.clone()), Dtype::parse)?;
                // Dates are differenced as the integers that they are.
                let found =
                    if "Mm".contains(found.kind) { Dtype::plain('i', 8).in_order(found.big_endian) } else { found };
                found.number().map(|_| found.clone()).ok_or(format!("the filter `{name}` is not supported on {found}"))
            };
            let decoded = number(decoded_key, dtype)?;
            Ok(Some(Self::Numeric { stored: number(stored_key, &decoded)?, decoded, rule }))
        };
        match name {
            "bitround" => Ok(None),
            "shuffle" => Ok(Some(Self::Shuffle {
                itemsize: match setting(configuration, "elementsize")? {
                    // netCDF-C's way to say the type's size.
                    Some(0) => dtype.size() as usize,
                    size => size.unwrap_or(4),
                },
            })),
            "astype" => numeric("encode_dtype", "decode_dtype", Rule::Cast),
            "quantize" => numeric("astype", "dtype", Rule::Cast),
            "delta" => numeric("astype", "dtype", Rule::Delta),
            "fixedscaleoffset" => numeric(
                "astype",
                "dtype",
                Rule::Scale { scale: field(configuration, "scale")?, offset: field(configuration, "offset")? },
            ),
            _ => Err(format!(
                "the codec `{name}` is not supported; these are: zstd, blosc, gzip, zlib, lz4, crc32c, crc32, adler32, \
                 fletcher32, shuffle, delta, fixedscaleoffset, quantize, bitround, astype"
            )),
        }
    }

    pub fn encoded_size(&self, size: u64) -> u64 {
        match self {
            Self::Shuffle { .. } => size,
            Self::Numeric { stored, decoded, .. } => (size / decoded.size()).saturating_mul(stored.size()),
        }
    }

    pub fn decode(&self, from: &[u8], to: &mut [u8]) -> Result<usize, String> {
        match self {
            &Self::Shuffle { itemsize } => {
                let to = to.get_mut(..from.len()).ok_or(TOO_LONG)?;
                unshuffle(from, to, itemsize);
                Ok(to.len())
            }
            Self::Numeric { stored, decoded, rule } => {
                let elements = from.chunks_exact(stored.size() as usize);
                let to = to.get_mut(..elements.len() * decoded.size() as usize).ok_or(TOO_LONG)?;
                // NumPy keeps a running sum in a type that holds both.
                let (mut last, number, common) = (None, stored.number(), stored.promoted(decoded));
                for (from, to) in elements.zip(to.chunks_exact_mut(decoded.size() as usize)) {
                    let value = stored.load(from);
                    let value = match (*rule, last) {
                        (Rule::Scale { scale, offset }, _) => {
                            Scalar::Float(unscale(number, value.float(), scale, offset))
                        }
                        (Rule::Delta, None) => common.cast(value),
                        (Rule::Delta, Some(Scalar::Int(last))) => common.cast(Scalar::Int(last + value.int())),
                        (Rule::Delta, Some(Scalar::Float(last))) => common.cast(Scalar::Float(last + value.float())),
                        (Rule::Cast, _) => value,
                    };
                    decoded.store(value, to);
                    last = Some(value);
                }
                Ok(to.len())
            }
        }
    }
}

/// NumPy divides stored floats in their own precision, and integers in float64.
fn unscale(stored: Option<Number>, value: f64, scale: f64, offset: f64) -> f64 {
    let round = |value: f64| match stored {
        Some(Number::F16) => f16::from_f64(value).into(),
        Some(Number::F32) => (value as f32).into(),
        _ => value,
    };
    round(round(value / round(scale)) + round(offset))
}
