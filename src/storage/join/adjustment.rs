//! Brings the stored values of files that differ to one type and one meaning.

use itertools::Itertools;

use super::time::{Shift, TimeUnits};
use crate::storage::{Dtype, Number, Packing, Stored, dtype::Scalar};

/// How xarray stores a time that is missing.
const NOT_A_TIME: i128 = i64::MIN as i128;

/// What the stored values of one file stand for.
#[derive(Debug, PartialEq)]
pub struct Meaning {
    packing: Option<Packing>,
    /// Whether xarray would decode them to float32, and in float32.
    is_single: bool,
    time: Option<TimeUnits>,
}

impl Meaning {
    pub fn of(array: &Stored, float32_packing: bool, time: Option<TimeUnits>) -> Result<Self, String> {
        let (dtype, attributes) = (&array.dtype, &array.metadata.attributes);
        let packing = array.packing()?.filter(|it| it.changes_values() || Some(it.read_as) != dtype.number());
        let is_single = if attributes.contains_key("scale_factor") || attributes.contains_key("add_offset") {
            float32_packing && (dtype.kind == 'f' || dtype.size() != 4)
        } else {
            dtype.size() <= if dtype.kind == 'f' { 4 } else { 2 }
        };
        Ok(Self { packing, is_single, time: time.filter(|_| dtype.number().is_some()) })
    }
}

/// The type and the meaning of the whole.
#[derive(Debug)]
pub struct Common {
    pub dtype: Dtype,
    /// Whether the values are unpacked, with NaN for the missing ones.
    pub decodes: bool,
    /// The units that times move to if the files' differ, and their name if it is not the first file's.
    pub time: Option<(TimeUnits, Option<&'static str>)>,
}

impl Common {
    /// The type that holds the values of both, if there is one.
    pub fn dtype_for(a: &Dtype, b: &Dtype) -> Option<Dtype> {
        if a.clone().native() == b.clone().native() {
            Some(a.clone())
        } else if a.number().and(b.number()).is_some() {
            Some(a.promoted(b).native())
        } else {
            (a.kind == b.kind && "SU".contains(a.kind)).then(|| if a.size() < b.size() { b } else { a }.clone())
        }
    }

    /// Any two of the types must have a [common](Self::dtype_for) one.
    pub fn of<'a>(parts: impl Iterator<Item = (&'a Dtype, &'a Meaning)>) -> Self {
        let (dtypes, meanings): (Vec<&Dtype>, Vec<&Meaning>) = parts.unzip();
        let times = meanings.iter().filter_map(|meaning| meaning.time).dedup().collect_vec();
        let time = (times.len() > 1).then(|| TimeUnits::common(&times));
        let common =
            dtypes.iter().dedup().fold(dtypes[0].clone(), |all, own| Self::dtype_for(&all, own).unwrap_or(all));
        // A packing that all share can stay, unless its numbers are about to change.
        let is_reinterpreted = |packing: &Packing| Some(packing.read_as) != common.number();
        let decodes = match meanings.iter().map(|meaning| &meaning.packing).all_equal_value() {
            Ok(Some(packing)) => time.is_some() && (packing.rescales() || is_reinterpreted(packing)),
            Ok(None) => false,
            Err(_) => true,
        };
        let dtype = match time {
            None if decodes && meanings.iter().all(|meaning| meaning.is_single) => Dtype::of(Number::F32),
            None if !decodes => common,
            Some(_) if !decodes && common.kind != 'f' => Dtype::of(Number::I64),
            _ => Dtype::of(Number::F64),
        };
        // An element grows in its place, so it cannot get narrower.
        let dtype = if dtypes.iter().any(|own| own.size() > dtype.size()) { Dtype::of(Number::F64) } else { dtype };
        Self { dtype, decodes, time }
    }

    /// The fill value of the whole, from the first file's.
    pub fn fill(&self, from: &Dtype, fill: Option<&[u8]>) -> Option<Vec<u8>> {
        let mut element = vec![0; self.dtype.size() as usize];
        if self.decodes {
            self.dtype.store(Scalar::Float(f64::NAN), &mut element);
        } else {
            element[..from.size() as usize].copy_from_slice(fill?);
            let cast = Adjustment { from: from.clone(), to: &self.dtype, packing: None, decodes: None, shift: None };
            cast.apply(&mut element).ok()?;
        }
        Some(element)
    }

    /// `None` if a file's elements are right as they are.
    pub fn adjustment<'a>(&'a self, from: &Dtype, meaning: &'a Meaning) -> Option<Adjustment<'a>> {
        let shift = self.time.zip(meaning.time).and_then(|((common, _), own)| own.shift_to(common));
        let packing = meaning.packing.as_ref();
        let decodes =
            packing.filter(|_| self.decodes).map(|_| if meaning.is_single { Number::F32 } else { Number::F64 });
        let from = match packing.filter(|_| self.decodes) {
            Some(packing) => Dtype::of(packing.read_as).in_order(from.big_endian),
            None => from.clone(),
        };
        let changes = from != self.dtype || decodes.is_some() || shift.is_some();
        changes.then_some(Adjustment { from, to: &self.dtype, packing, decodes, shift })
    }
}

/// From one file's elements to the whole's.
pub struct Adjustment<'a> {
    from: Dtype,
    to: &'a Dtype,
    packing: Option<&'a Packing>,
    /// The precision in which the packing is undone, if it is.
    decodes: Option<Number>,
    shift: Option<Shift>,
}

impl Adjustment<'_> {
    /// Each place has the size of the new type, and starts with an element of the old.
    pub fn apply(&self, places: &mut [u8]) -> Result<(), &'static str> {
        let (narrow, wide) = (self.from.size() as usize, self.to.size() as usize);
        let only_moves_bytes = self.from.number().is_none() || self.from.clone().native() == self.to.clone().native();
        if only_moves_bytes && self.decodes.is_none() && self.shift.is_none() {
            if narrow < wide {
                places.chunks_exact_mut(wide).for_each(|place| place[narrow..].fill(0));
            }
            if self.from.big_endian != self.to.big_endian {
                self.to.swap_bytes(places);
            }
            return Ok(());
        }
        match (self.from.number(), self.to.number(), self.shift) {
            (Some(Number::I16), Some(Number::F32), None) if self.decodes.is_some() => {
                self.unpack_int16(places, |value| (value as f32).to_ne_bytes());
            }
            (Some(Number::I16), Some(Number::F64), None) if self.decodes.is_some() => {
                self.unpack_int16(places, f64::to_ne_bytes);
            }
            _ => {
                for place in places.chunks_exact_mut(wide) {
                    self.to.store(self.convert(self.from.load(&place[..narrow]))?, place);
                }
            }
        }
        Ok(())
    }

    /// Nearly all packed data is of this type, so it has a loop of its own.
    fn unpack_int16<const N: usize>(&self, places: &mut [u8], bytes_of: impl Fn(f64) -> [u8; N]) {
        for place in places.as_chunks_mut::<N>().0 {
            let bytes = [place[0], place[1]];
            let stored = if self.from.big_endian { i16::from_be_bytes(bytes) } else { i16::from_le_bytes(bytes) };
            *place = bytes_of(self.unpack(stored.into()));
        }
    }

    fn is_missing(&self, stored: f64) -> bool {
        self.packing.is_some_and(|packing| packing.missing.contains(&stored))
    }

    #[inline]
    fn unpack(&self, stored: f64) -> f64 {
        match (self.packing, self.decodes) {
            _ if self.is_missing(stored) => f64::NAN,
            (Some(it), Some(Number::F32)) => (stored as f32 * it.scale as f32 + it.offset as f32).into(),
            (Some(it), _) => stored * it.scale + it.offset,
            (None, _) => stored,
        }
    }

    fn convert(&self, stored: Scalar) -> Result<Scalar, &'static str> {
        let value = if self.decodes.is_some() { Scalar::Float(self.unpack(stored.float())) } else { stored };
        let Some(Shift { factor, offset }) = self.shift.filter(|_| !self.is_missing(stored.float())) else {
            return Ok(value);
        };
        match value {
            Scalar::Int(NOT_A_TIME) => Ok(value),
            Scalar::Int(count) => match i64::try_from(count * factor + offset) {
                Ok(moved) => Ok(Scalar::Int(moved.into())),
                Err(_) => Err("a time does not fit 64 bits when it is counted from the first file's date"),
            },
            Scalar::Float(count) => Ok(Scalar::Float(count * factor as f64 + offset as f64)),
        }
    }
}
