//! Element types and fill values, as Zarr's metadata spells them.

use base64::{Engine, prelude::BASE64_STANDARD};
use itertools::Itertools;
use serde_json::{Value, json};

use super::Version;
use crate::storage::{
    Dtype,
    json::{self, field, named},
};

/// The version 3 names that zarr-python gives to the types with a length or a unit.
const SIZED: [(&str, char); 3] = [("fixed_length_utf32", 'U'), ("null_terminated_bytes", 'S'), ("raw_bytes", 'V')];
const TIMED: [(&str, char); 2] = [("numpy.datetime64", 'M'), ("numpy.timedelta64", 'm')];

pub fn separator(written: &Value, default: &'static str) -> Result<&'static str, String> {
    let known = [".", "/"].into_iter().find(|separator| written == separator);
    known.or(written.is_null().then_some(default)).ok_or("the chunk key separator is neither . nor /".into())
}

pub fn from_data_type(data_type: &Value, big_endian: bool) -> Result<Dtype, String> {
    let (name, configuration) = named(data_type);
    let kind_in = |table: &[(&str, char)]| table.iter().find(|known| known.0 == name).map(|known| known.1);
    let dtype = if let Some(kind) = kind_in(&SIZED) {
        Dtype::plain(kind, field(configuration, "length_bytes")?).checked()?
    } else if let Some(kind) = kind_in(&TIMED) {
        Dtype::parse(&match (
            field::<String>(configuration, "unit")?.replace('μ', "u"),
            field(configuration, "scale_factor")?,
        ) {
            (unit, _) if unit == "generic" => format!("{kind}8"),
            (unit, 1u64) => format!("{kind}8[{unit}]"),
            (unit, scale) => format!("{kind}8[{scale}{unit}]"),
        })?
    } else if name == "struct" || name == "structured" {
        let fields: Vec<Value> = field(configuration, "fields")?;
        let descr = fields.iter().map(|field| {
            let (name, inner) =
                if field.is_object() { (&field["name"], &field["data_type"]) } else { (&field[0], &field[1]) };
            Ok(json!([name, from_data_type(inner, big_endian)?.descr()]))
        });
        Dtype::from_descr(&descr.collect::<Result<_, String>>()?)?
    } else {
        let plain = Dtype::parse(name).ok().filter(|dtype| dtype.name() == Some(name));
        plain.ok_or_else(|| format!("the data type `{name}` is not supported: elements must have a fixed size"))?
    };
    Ok(dtype.in_order(big_endian))
}

/// The types of which a record is made, at any depth and in order, or else the type itself.
fn leaves(dtype: &Dtype) -> Vec<Dtype> {
    let fields = dtype.plain_fields();
    fields.map_or_else(|| vec![dtype.clone()], |fields| fields.iter().flat_map(|(_, inner)| leaves(inner)).collect())
}

pub fn is_big_endian(dtype: &Dtype) -> bool {
    leaves(dtype).iter().any(|leaf| leaf.big_endian)
}

/// The version 3 form of a type, if it has one.
///
/// Records are `struct` if the fill value is spelled for that. Otherwise they go by the older name
/// `structured`, which zarr-python reads before 3.2 too, but only as little-endian.
pub fn data_type(dtype: &Dtype, fill_value: &Value) -> Option<Value> {
    let has_one_order = leaves(dtype).iter().filter(|leaf| leaf.word() > 1).map(|leaf| leaf.big_endian).all_equal();
    spell_type(dtype, fill_value.is_object() || is_big_endian(dtype)).filter(|_| has_one_order)
}

fn spell_type(dtype: &Dtype, as_struct: bool) -> Option<Value> {
    let name_in =
        |table: &[(&'static str, char)]| table.iter().find(|known| known.1 == dtype.kind).map(|known| known.0);
    let (name, configuration) = if dtype.fields.is_some() {
        let fields = dtype.plain_fields()?.into_iter().map(|(name, inner)| {
            let inner = spell_type(&inner, as_struct)?;
            Some(if as_struct { json!({"name": name, "data_type": inner}) } else { json!([name, inner]) })
        });
        (if as_struct { "struct" } else { "structured" }, json!({"fields": fields.collect::<Option<Value>>()?}))
    } else if let Some(name) = name_in(&SIZED) {
        (name, json!({"length_bytes": dtype.size()}))
    } else if let Some(name) = name_in(&TIMED) {
        let written = dtype.unit.as_deref().unwrap_or("generic");
        let unit = written.trim_start_matches(|c: char| c.is_ascii_digit());
        (name, json!({"unit": unit, "scale_factor": written[..written.len() - unit.len()].parse().unwrap_or(1u64)}))
    } else {
        return dtype.name().map(Value::from);
    };
    Some(json!({"name": name, "configuration": configuration}))
}

/// An element as a fill value.
pub fn fill_value(element: &[u8], dtype: &Dtype, version: Version) -> Value {
    let part = |kind, size| Dtype::plain(kind, size).in_order(dtype.big_endian);
    match dtype.kind {
        'b' => (element[0] != 0).into(),
        'i' | 'u' => json::number(dtype.load(element)),
        'M' | 'm' => json::number(part('i', 8).load(element)),
        // A long double can have no other.
        'f' if element.len() > 8 => 0.0.into(),
        'f' => {
            let value = dtype.load(element).float();
            json::not_finite(value).map_or(value.into(), Value::from)
        }
        'c' => {
            let half = part('f', dtype.size() / 2);
            element.chunks(element.len() / 2).map(|bytes| fill_value(bytes, &half, version)).collect()
        }
        'U' => {
            let codes = element.chunks(4).map(|code| part('u', 4).load(code).int() as u32);
            codes.filter_map(char::from_u32).collect::<String>().trim_end_matches('\0').into()
        }
        'S' => {
            let length = element.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            BASE64_STANDARD.encode(&element[..length]).into()
        }
        _ => {
            let mut bytes = element.to_vec();
            swap_for_fill_value(&mut bytes, dtype, version);
            BASE64_STANDARD.encode(bytes).into()
        }
    }
}

/// Version 3 gives a record's bytes as little-endian, whatever the chunks are.
fn swap_for_fill_value(mut element: &mut [u8], dtype: &Dtype, version: Version) {
    for leaf in leaves(dtype) {
        let bytes = element.split_off_mut(..leaf.size() as usize).expect("the fields make up the record");
        if leaf.big_endian && version == Version::Three {
            leaf.swap_bytes(bytes);
        }
    }
}

/// A fill value as an element. Version 2 may give none, which reads as zeros, or as NaT.
pub fn fill(value: &Value, dtype: &Dtype, version: Version) -> Result<Vec<u8>, String> {
    let mut element = vec![0; dtype.size() as usize];
    set(&mut element, value, dtype, version)
        .map(|()| element)
        .ok_or_else(|| format!("the metadata's `fill_value` is not a value of the type {dtype}"))
}

/// Writes a value into an element of zeros.
fn set(element: &mut [u8], value: &Value, dtype: &Dtype, version: Version) -> Option<()> {
    let mut start_with = |bytes: &[u8]| element.get_mut(..bytes.len()).map(|start| start.copy_from_slice(bytes));
    match (dtype.kind, value) {
        ('M' | 'm', _) if value == "NaT" || value.is_null() => set(element, &i64::MIN.into(), dtype, version),
        _ if value.is_null() || value == 0 => Some(()),
        ('S' | 'V', Value::String(text)) => {
            start_with(&BASE64_STANDARD.decode(text).ok()?)?;
            swap_for_fill_value(element, dtype, version);
            Some(())
        }
        ('V', Value::Object(_)) => {
            let mut rest = element;
            for (name, inner) in dtype.plain_fields()? {
                set(rest.split_off_mut(..inner.size() as usize)?, &value[name], &inner, version)?;
            }
            Some(())
        }
        ('U', Value::String(text)) => {
            let code = if dtype.big_endian { u32::to_be_bytes } else { u32::to_le_bytes };
            start_with(&text.chars().flat_map(|c| code(c.into())).collect::<Vec<_>>())
        }
        ('c', Value::Array(parts)) if parts.len() == 2 => {
            let half = Dtype::plain('f', dtype.size() / 2).in_order(dtype.big_endian);
            let mut halves = element.chunks_mut(half.size() as usize).zip(parts);
            halves.try_for_each(|(bytes, part)| set(bytes, part, &half, version))
        }
        ('f', Value::String(text)) if text.starts_with("0x") => {
            let bits = Dtype::plain('u', dtype.size()).in_order(dtype.big_endian);
            set(element, &u64::from_str_radix(&text[2..], 16).ok()?.into(), &bits, version)
        }
        ('b' | 'i' | 'u' | 'f' | 'M' | 'm', _) if element.len() <= 8 => {
            json::scalar(value).map(|value| dtype.store(value, element))
        }
        _ => json::float(value).filter(|&value| value == 0.0).map(drop),
    }
}
