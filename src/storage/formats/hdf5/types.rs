//! The element types and the attributes of HDF5, in NumPy's terms.

use hdf5_reader::{Attribute, ByteOrder, CompoundField, Dataset, Datatype, StringSize, VarLenKind};
use itertools::Itertools;
use serde_json::{Value, json};

use super::explain;
use crate::storage::{
    Dtype,
    formats::{
        attributes::{self, Attributes},
        header::{product, unsigned},
    },
};

/// What netCDF and the dimension scales keep for themselves.
const HIDDEN: [&str; 8] = [
    "CLASS",
    "NAME",
    "DIMENSION_LIST",
    "REFERENCE_LIST",
    "_Netcdf4Dimid",
    "_Netcdf4Coordinates",
    "_NCProperties",
    "_nc3_strict",
];

pub fn is_string(datatype: &Datatype) -> bool {
    matches!(datatype, Datatype::VarLen { kind: VarLenKind::String, .. })
}

/// The type of an array's elements.
pub fn of_array(array: &Dataset) -> Result<Dtype, String> {
    let dtype = dtype(array.dtype())?;
    if matches!(array.dtype(), Datatype::FixedPoint { .. } | Datatype::FloatingPoint { .. })
        && !has_usual_bits(&array.raw_datatype().map_err(explain)?, &dtype)
    {
        return Err("its numbers have an unusual layout of bits, such as bfloat16: convert them with h5py".into());
    }
    Ok(dtype)
}

/// The library drops the part of a type's message that says which bits mean what.
fn has_usual_bits(message: &[u8], dtype: &Dtype) -> bool {
    let field = |start: usize, length| message.get(start..start + length).map(|bytes| unsigned(bytes, false));
    let uses_all_bits = field(8, 2) == Some(0) && field(10, 2) == Some(8 * dtype.size());
    let exponent_bias = match (dtype.kind, dtype.size()) {
        ('f', 2) => 15,
        ('f', 4) => 127,
        ('f', _) => 1023,
        _ => return uses_all_bits,
    };
    uses_all_bits && field(16, 4) == Some(exponent_bias)
}

fn dtype(datatype: &Datatype) -> Result<Dtype, String> {
    let number = |kind: char, size: &u8, order: &ByteOrder| {
        Dtype::parse(&format!("{}{kind}{size}", if *order == ByteOrder::BigEndian { '>' } else { '<' }))
    };
    match datatype {
        Datatype::FixedPoint { size, signed, byte_order } => number(if *signed { 'i' } else { 'u' }, size, byte_order),
        Datatype::Bitfield { size, byte_order } => number('u', size, byte_order),
        Datatype::FloatingPoint { size, byte_order } => number('f', size, byte_order),
        Datatype::String { size: StringSize::Fixed(size), .. } => Dtype::parse(&format!("S{size}")),
        Datatype::Opaque { size, .. } => Dtype::parse(&format!("V{size}")),
        Datatype::Enum { base, members } => {
            let is_bool = members.iter().map(|member| (&*member.name, &*member.value)).eq(H5PY_BOOL);
            if is_bool { Dtype::parse("bool") } else { dtype(base) }
        }
        Datatype::Compound { size, fields } => record(fields, (*size).into()),
        Datatype::Array { .. } => Err("its elements are arrays themselves: save them along an axis instead".into()),
        Datatype::Reference { .. } => Err("its elements are references to other objects".into()),
        Datatype::String { .. } | Datatype::VarLen { .. } => Err("its elements have no fixed size".into()),
    }
}

const H5PY_BOOL: [(&str, &[u8]); 2] = [("FALSE", &[0]), ("TRUE", &[1])];

/// A structured type, with nameless fields for its gaps as in NumPy, or h5py's complex numbers.
fn record(fields: &[CompoundField], size: u64) -> Result<Dtype, String> {
    if let [real, imaginary] = fields
        && (&*real.name, &*imaginary.name, real.byte_offset) == ("r", "i", 0)
        && real.datatype == imaginary.datatype
        && let Datatype::FloatingPoint { size: half @ (4 | 8), byte_order } = real.datatype
        && size == 2 * u64::from(half)
    {
        return Ok(Dtype::plain('c', size).in_order(byte_order == ByteOrder::BigEndian));
    }
    let gap = |from: u64, to: u64| match to.checked_sub(from) {
        Some(length) => Ok((length > 0).then(|| json!(["", format!("|V{length}")]))),
        None => Err("the fields of its type overlap"),
    };
    let mut descr = Vec::new();
    let mut end = 0;
    for field in fields.iter().sorted_by_key(|field| field.byte_offset) {
        descr.extend(gap(end, field.byte_offset.into())?);
        let (inner, shape) = match &field.datatype {
            Datatype::Array { base, dims } => (dtype(base)?, &dims[..]),
            other => (dtype(other)?, &[][..]),
        };
        descr.push(match shape {
            [] => json!([field.name, inner.descr()]),
            _ => json!([field.name, inner.descr(), shape]),
        });
        end = product(shape).saturating_mul(inner.size()).saturating_add(field.byte_offset.into());
    }
    descr.extend(gap(end, size)?);
    Dtype::from_descr(&descr.into())
}

/// The attributes that netCDF shows. One that JSON cannot hold is left out with a note.
pub fn attributes(all: &[Attribute], owner: &str, notes: &mut Vec<String>) -> Attributes {
    let mut found = Attributes::default();
    for attribute in all.iter().filter(|attribute| !HIDDEN.contains(&attribute.name.as_str())) {
        let name = attribute.name.clone();
        if let Some(texts) = texts(attribute) {
            found.insert(name, texts.into_iter().map(Value::from).collect());
        } else if numbers(attribute).is_none_or(|(dtype, bytes)| found.insert_numbers(name, &dtype, bytes).is_err()) {
            notes.push(format!("the attribute `{}` of /{owner} is left out: JSON cannot hold it", attribute.name));
        }
    }
    found
}

pub fn numbers(attribute: &Attribute) -> Option<(Dtype, &[u8])> {
    let dtype = dtype(&attribute.datatype).ok().filter(|dtype| dtype.number().is_some())?;
    let bytes = attribute.raw_data.get(..product(&attribute.shape).saturating_mul(dtype.size()) as usize)?;
    Some((dtype, bytes))
}

pub fn texts(attribute: &Attribute) -> Option<Vec<String>> {
    let count = product(&attribute.shape) as usize;
    match (&attribute.datatype, &attribute.decoded_strings) {
        // This is how netCDF stores an empty text.
        (Datatype::String { .. }, _) if count == 0 => Some(vec![String::new()]),
        (&Datatype::String { size: StringSize::Fixed(size), .. }, _) => {
            Some(attribute.raw_data.chunks(size as usize).take(count).map(attributes::text).collect())
        }
        (_, Some(decoded)) => Some(decoded.clone()),
        // The library gives the bytes of a lone string that is not UTF-8.
        (datatype, None) => (is_string(datatype) && count == 1).then(|| vec![attributes::text(&attribute.raw_data)]),
    }
}
