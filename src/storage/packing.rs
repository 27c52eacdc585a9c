//! Values packed by the CF conventions, as xarray writes and reads them.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value};

use super::{Dtype, Number, Stored, dtype::Scalar, json};

pub const FILL_VALUE: &str = "_FillValue";
pub const MISSING_VALUE: &str = "missing_value";
/// The attributes that decoding uses up.
pub const ATTRIBUTES: [&str; 5] = ["scale_factor", "add_offset", FILL_VALUE, MISSING_VALUE, "_Unsigned"];

/// A value is `stored * scale + offset`, or NaN where `stored` is among `missing`.
#[derive(Clone, Debug, PartialEq)]
pub struct Packing {
    /// The type that the stored bits stand for. netCDF 3 has no unsigned integers, and no netCDF has booleans.
    pub read_as: Number,
    pub scale: f64,
    pub offset: f64,
    /// Never holds NaN, which needs no decoding.
    pub missing: Vec<f64>,
}

impl Packing {
    /// What an array's attributes say of its values, if anything.
    pub fn read(attributes: &Map<String, Value>, dtype: &Dtype) -> Result<Option<Self>, String> {
        Self::with_fill(attributes, attributes.get(FILL_VALUE).map_or_else(Vec::new, numbers), dtype)
    }

    /// Whether decoding takes float64: beside an offset of 100,000, float32 loses steps of 0.001.
    pub fn rescales(&self) -> bool {
        (self.scale, self.offset) != (1.0, 0.0)
    }

    pub fn changes_values(&self) -> bool {
        self.rescales() || !self.missing.is_empty()
    }

    fn with_fill(attributes: &Map<String, Value>, fill: Vec<f64>, dtype: &Dtype) -> Result<Option<Self>, String> {
        let Some(stored) = dtype.number() else { return Ok(None) };
        let factor = |key| match attributes.get(key).filter(|value| !value.is_null()).map(numbers).as_deref() {
            None => Ok(None),
            Some(&[one]) => Ok(Some(one)),
            Some(_) => Err(format!("the attribute `{key}` is not one number, so the values cannot be unpacked")),
        };
        let (scale, offset) = (factor("scale_factor")?, factor("add_offset")?);
        let says = |key, word: &str| attributes.get(key).is_some_and(|value| value == word);
        let read_as = match dtype.kind {
            'i' if stored == Number::I8 && says("dtype", "bool") => Dtype::of(Number::Bool),
            'i' if says("_Unsigned", "true") => Dtype::plain('u', dtype.size()),
            'u' if says("_Unsigned", "false") => Dtype::plain('i', dtype.size()),
            _ => dtype.clone(),
        };
        // As in xarray, `_FillValue` is in the stored type and `missing_value` in the type that is read.
        let changes_sign = matches!((dtype.kind, read_as.kind), ('i', 'u') | ('u', 'i'));
        let cast = |value| read_as.cast(Scalar::Float(value)).float();
        let fill = fill.into_iter().map(|value| if changes_sign && value.is_finite() { cast(value) } else { value });
        let mut missing: Vec<f64> = fill.chain(attributes.get(MISSING_VALUE).into_iter().flat_map(numbers)).collect();
        let read_as = read_as.number().unwrap_or(stored);
        if missing.is_empty() && scale.is_none() && offset.is_none() && read_as == stored {
            return Ok(None);
        }
        missing.retain(|value| !value.is_nan());
        if dtype.kind == 'f' {
            // JSON holds 1e20, and a float32 array the nearest that it can.
            let nearest = |value| dtype.hold(Scalar::Float(value)).map(Scalar::float);
            missing.iter_mut().for_each(|value| *value = nearest(*value).unwrap_or(*value));
        }
        Ok(Some(Self { read_as, scale: scale.unwrap_or(1.0), offset: offset.unwrap_or(0.0), missing }))
    }
}

impl Stored {
    pub fn packing(&self) -> Result<Option<Packing>, String> {
        let (metadata, dtype) = (&self.metadata, &self.dtype);
        match metadata.fill.as_ref().filter(|_| metadata.fill_is_missing && dtype.number().is_some()) {
            Some(fill) => Packing::with_fill(&metadata.attributes, vec![dtype.load(fill).float()], dtype),
            None => Packing::read(&metadata.attributes, dtype),
        }
    }
}

/// In version 3, xarray gives the `_FillValue` of floats as the Base64 of a float64.
pub fn encoded_float(value: f64) -> Value {
    BASE64_STANDARD.encode(value.to_le_bytes()).into()
}

/// An attribute that holds these numbers.
pub fn attribute(values: &[Scalar]) -> Value {
    match values {
        &[one] => json::number(one),
        many => many.iter().copied().map(json::number).collect(),
    }
}

/// The numbers that an attribute holds.
pub fn scalars(value: &Value) -> Vec<Scalar> {
    let encoded = |value: &Value| BASE64_STANDARD.decode(value.as_str()?).ok()?.try_into().ok().map(f64::from_le_bytes);
    let scalar = |value| json::scalar(value).or_else(|| encoded(value).map(Scalar::Float));
    match value {
        Value::Array(values) => values.iter().filter_map(scalar).collect(),
        value => Vec::from_iter(scalar(value)),
    }
}

fn numbers(value: &Value) -> Vec<f64> {
    scalars(value).into_iter().map(Scalar::float).collect()
}
