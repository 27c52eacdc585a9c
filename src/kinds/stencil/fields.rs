//! The input arrays: how their shapes broadcast, and the types in which they are computed and written.

use itertools::Itertools;

use super::stage::{Domain, Levels, MAX_AXES};
use crate::{
    arrays::{Array, Dims, Number, Packing},
    base::{error::Result, format},
    input::Document,
};

/// Flipping this bit of an unsigned integer gives a signed one that sorts in the same order.
pub const UNSIGNED_BIAS: u64 = 1 << 63;
/// float32 holds every whole number up to this.
const EXACT_IN_FLOAT32: u64 = 1 << 24;

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    /// The type as which its stored values are read.
    pub stored: Number,
    itemsize: u64,
    /// How to decode them, unless they are to be taken as they are.
    pub packing: Option<Packing>,
    /// How many of the problem's first axes it does not have.
    pub lacking_axes: usize,
    /// The axes along which one of its points stands for all.
    pub is_broadcast: [bool; MAX_AXES],
}

/// An input with its name, and its key in the problem.
pub struct Named {
    pub name: String,
    pub key: String,
    pub array: Array,
}

/// The shape to which the inputs broadcast as in NumPy, and the names of its axes.
pub fn broadcast(document: &Document, inputs: &[Named]) -> Result<(Vec<u64>, Dims)> {
    let widest = inputs.iter().rev().max_by_key(|input| input.array.layout.shape.len()).expect("there is an input");
    let axes = widest.array.layout.shape.len();
    if !(1..=MAX_AXES).contains(&axes) {
        return Err(document.error(&widest.key, format!("a stencil takes 1 to {MAX_AXES} axes, not {axes}")));
    }
    let (mut shape, mut dims) = (widest.array.layout.shape.clone(), widest.array.dims.clone());
    for Named { name, key, array } in inputs {
        let (own, before) = (&array.layout.shape, format::shape(&shape));
        for ((axis, &length), dim) in (axes - own.len()..).zip(own).zip(&array.dims.0) {
            if length != 1 && shape[axis] != 1 && length != shape[axis] {
                let own = format::shape(own);
                return Err(document.error(key, format!("`{name}` is {own}, which does not broadcast with {before}")));
            }
            shape[axis] = if length == 1 { shape[axis] } else { length };
            // Two sides of equal length would hide a transposed field.
            if let Some((other, dim)) = dims.0.iter().position(|other| other == dim).zip(dim.as_ref())
                && dims.0[axis].as_ref() != Some(dim)
            {
                let why = format!(
                    "`{dim}` of `{name}` lines up with axis {axis}, and in the other fields it is axis {other}"
                );
                return Err(document.error(key, why));
            }
            dims.0[axis] = dims.0[axis].take().or_else(|| dim.clone());
        }
    }
    Ok((shape, dims))
}

impl Field {
    pub fn read(document: &Document, input: &Named, shape: &[u64], raw: bool) -> Result<Self> {
        let Named { name, key, array } = input;
        let not_real = || document.error(key, format!("a stencil takes real numbers, not {}", array.dtype));
        let stored = array.dtype.number().ok_or_else(not_real)?;
        let packing = if raw { None } else { array.packing(document)? };
        let lacking_axes = shape.len() - array.layout.shape.len();
        let is_broadcast = |axis: usize| axis < lacking_axes || array.layout.shape[axis - lacking_axes] != shape[axis];
        Ok(Self {
            name: name.clone(),
            stored: packing.as_ref().map_or(stored, |packing| packing.read_as),
            itemsize: array.dtype.size(),
            packing,
            lacking_axes,
            is_broadcast: std::array::from_fn(|axis| axis < shape.len() && is_broadcast(axis)),
        })
    }

    pub fn is_whole(&self) -> bool {
        !self.is_broadcast.contains(&true)
    }

    fn is_narrow(&self) -> bool {
        self.stored == Number::F32 || self.itemsize <= 2
    }

    fn rescales(&self) -> bool {
        self.packing.as_ref().is_some_and(Packing::rescales)
    }

    /// The least of its values and the first past the greatest, if they and the fill value are all integers.
    fn integers(&self, fill: Option<f64>) -> Option<(f64, f64)> {
        let count = 2f64.powi(8 * self.itemsize as i32);
        let (least, end) = match self.stored {
            _ if self.packing.as_ref().is_some_and(Packing::changes_values) => return None,
            Number::F16 | Number::F32 | Number::F64 => return None,
            Number::Bool => (0.0, 2.0),
            Number::U8 | Number::U16 | Number::U32 | Number::U64 => (0.0, count),
            Number::I8 | Number::I16 | Number::I32 | Number::I64 => (-count / 2.0, count / 2.0),
        };
        fill.is_none_or(|fill| fill.fract() == 0.0 && (least..end).contains(&fill)).then_some((least, end))
    }

    /// What a rank filter may assume of its values, once they are padded.
    pub fn domain(&self, types: Types, fill: Option<f64>) -> Domain {
        match self.integers(fill) {
            _ if types.holds_integers() => Domain::WideIntegers,
            Some((least, end)) if self.itemsize <= 2 => {
                Domain::Levels(Levels { least: least as i32, count: (end - least) as usize })
            }
            _ => Domain::Floats,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Types {
    /// The type in which steps are computed, and kept between passes.
    pub real: Number,
    /// The type of the results, before any `dtype`.
    pub output: Number,
}

/// What the types depend on, beside the fields.
pub struct Needs {
    pub float64: bool,
    /// Whether the kernel is made of rank filters alone.
    pub only_selects: bool,
    /// The greatest value of an `index` or of `step`.
    pub greatest_count: u64,
    pub fill: Option<f64>,
}

impl Types {
    pub fn new(fields: &[Field], needs: &Needs) -> Self {
        let is_narrow = !needs.float64 && fields.iter().all(Field::is_narrow);
        let computes_narrow =
            is_narrow && needs.greatest_count <= EXACT_IN_FLOAT32 && !fields.iter().any(Field::rescales);
        let output = match fields.iter().exactly_one() {
            Ok(field) if needs.only_selects && !needs.float64 && field.integers(needs.fill).is_some() => field.stored,
            _ if computes_narrow && fields.iter().all(|field| field.stored == Number::F16) => Number::F16,
            _ if is_narrow => Number::F32,
            _ => Number::F64,
        };
        Self { real: if computes_narrow { Number::F32 } else { Number::F64 }, output }
    }

    /// No float holds every 64-bit integer. Rank filters only compare and copy, so they take the integers' own bits.
    pub fn holds_integers(self) -> bool {
        matches!(self.output, Number::I64 | Number::U64)
    }

    /// A fill value as the window holds it.
    pub fn as_computed(self, fill: f64) -> f64 {
        match self.output {
            Number::I64 => f64::from_bits(fill as i64 as u64),
            Number::U64 => f64::from_bits(fill as u64 ^ UNSIGNED_BIAS),
            _ => fill,
        }
    }
}
